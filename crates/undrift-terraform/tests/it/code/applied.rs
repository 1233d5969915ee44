//! What code declares, beside what the real `tofu` recorded when it applied that code.

use undrift_lab::Sandbox;
use undrift_terraform::state;

use super::{Stack, show};

#[test]
fn declared_inputs_equal_those_that_tofu_applied() {
    let sandbox = Sandbox::new().unwrap();
    let mut stack = Stack::new(&[
        (
            "network/main.tf",
            r#"
            output "zones" { value = toset(["b", "a"]) }
            output "vpc" { value = { id = "vpc-1", ranges = tolist(["10.0.0.0/16"]) } }"#,
        ),
        (
            "main.tf",
            r#"
            variable "password" { sensitive = true }
            data "terraform_remote_state" "network" {
              backend = "local"
              config  = { path = "network/terraform.tfstate" }
            }
            locals { network = data.terraform_remote_state.network.outputs }
            resource "terraform_data" "login" { input = { user = "app", password = var.password } }
            module "zone" {
              source   = "./zone"
              for_each = local.network.zones
              settings = { name = each.key, range = local.network.vpc.ranges[0] }
            }
            resource "terraform_data" "summary" {
              input = {
                ids   = { for name, zone in module.zone : name => zone.ids }
                zones = [for key, zone in local.network.zones : key]
                login = terraform_data.login.input
              }
            }"#,
        ),
        ("terraform.tfvars", "password = \"fake-password\""),
        (
            "zone/main.tf",
            r#"
            variable "settings" { type = object({ name = string, range = string, subnets = optional(number, 2) }) }
            resource "terraform_data" "subnet" {
              count = var.settings.subnets
              input = "${path.module} ${var.settings.name} ${cidrsubnet(var.settings.range, 8, count.index)}"
            }
            output "ids" { value = terraform_data.subnet[*].id }"#,
        ),
    ]);
    sandbox.apply(stack.path().join("network")).unwrap();
    sandbox.apply(stack.path()).unwrap();
    let recorded = std::fs::read(stack.path().join("terraform.tfstate")).unwrap();
    stack.state = state::parse(&recorded, "the test's state").unwrap();

    let managed: Vec<_> = stack
        .state
        .instances
        .iter()
        .filter(|it| it.address.type_name == "terraform_data")
        .collect();
    assert_eq!(managed.len(), 6);
    for instance in managed {
        let declared = stack.ask(|it| it.resource(&instance.address)).unwrap();
        assert_eq!(
            show(declared.arguments.field("input")),
            instance.attributes["input"]["value"],
            "{}",
            instance.address
        );
        let marked = instance.sensitive.iter().filter(|path| path.root() == "input");
        assert_eq!(
            Vec::from_iter(&declared.sensitive),
            Vec::from_iter(marked),
            "{}",
            instance.address
        );
    }
}
