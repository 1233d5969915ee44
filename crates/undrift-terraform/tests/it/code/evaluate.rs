//! What resources declare: references, instances, unknowns and secrets.

use serde_json::json;
use undrift_core::path::AttrPath;

use super::{Stack, show};

#[test]
fn an_unknown_spoils_only_what_depends_on_it() {
    let stack = Stack::new(&[
        (
            "main.tf",
            r#"
            variable "unset" {}
            module "m" {
              source = "./m"
              input  = { region = "eu", token = var.unset }
            }
            resource "a_b" "c" {
              merged   = merge(module.m.settings, { more = uuid() })
              listed   = [for key, value in module.m.settings : key]
              decided  = [var.unset && false, module.m.settings != null, length([var.unset])]
              chosen   = var.unset ? 1 : 1
              template = "a${var.unset}"
              set      = toset(["a", var.unset])
              wrong    = [1, {}.a]
            }"#,
        ),
        (
            "m/main.tf",
            r#"
            variable "input" { type = object({ region = string, token = string, size = optional(number, 3) }) }
            output "settings" { value = var.input }
            output "other" { value = timestamp() }"#,
        ),
    ]);
    let expected = json!({
        "merged": {"more": "?", "region": "eu", "size": 3, "token": "?"},
        "listed": ["region", "size", "token"],
        "decided": [false, true, 1],
        "chosen": "?", "template": "?", "set": "?", "wrong": [1, "?"],
    });
    assert_eq!(stack.arguments("a_b.c"), expected);
    assert_eq!(stack.why("a_b.c", "template"), "variable `unset` has no value");
    assert_eq!(stack.why("a_b.c", "wrong"), "there is no attribute `a` (main.tf:14)");
}

#[test]
fn try_catches_errors_but_never_guesses_past_an_unknown() {
    let mut stack = Stack::of(
        r#"
        variable "unset" {}
        locals {
          partly = { a = var.unset, b = 1 }
          broken = {}.a
        }
        resource "a_b" "none" { count = 0 }
        resource "a_b" "unapplied" { count = 1 }
        resource "a_b" "old" {}
        resource "a_b" "c" {
          unknown = [
            try(var.unset, 0), can(var.unset.a), try({ a = var.unset.a }, 0), try(local.broken, 0),
            try(a_b.unapplied[0].id, 0), try(a_b.old.newer, 0), lookup(a_b.old, "newer", 0),
            try(file("generated"), 0), try(provider::a::b(), 0), try(var.unset ? {}.a : 1, 0),
          ]
          known = [try(a_b.none[0].id, 0), try(local.partly.c, 0), try(a_b.old.tags.x, 0), try(local.partly, 0).b]
        }"#,
    );
    stack.record("a_b.old", json!({"tags": {}}));
    assert_eq!(stack.arguments("a_b.c"), json!({"unknown": vec!["?"; 10], "known": [0, 0, 0, 1]}));
}

#[test]
fn references_read_state_through_moves_and_prefer_live_data() {
    let mut stack = Stack::of(
        r#"
        variable "unset" {}
        resource "a_b" "new" { for_each = toset(["x"]) }
        resource "a_b" "some" { count = var.unset }
        data "a_b" "d" {}
        moved {
          from = a_b.old
          to   = a_b.new["x"]
        }
        resource "a_b" "c" {
          ids  = [a_b.new["x"].id, a_b.some[*].id, data.a_b.d.id]
          keys = [[for key, zone in a_b.new.x.sorted : key], [for key, zone in a_b.new.x.unsorted : key]]
        }"#,
    );
    stack.record("a_b.old", json!({"id": "moved", "sorted": ["a", "b"], "unsorted": ["b", "a"]}));
    stack.record("a_b.some[1]", json!({"id": "second"}));
    stack.record("a_b.some[0]", json!({"id": "deposed"})).deposed = Some("1".to_owned());
    stack.record("a_b.some[0]", json!({"id": "first"}));
    stack.record("data.a_b.d", json!({"id": "recorded"}));
    let expected =
        json!({"ids": ["moved", ["first", "second"], "recorded"], "keys": [["?", "?"], [0, 1]]});
    assert_eq!(stack.arguments("a_b.c"), expected);
    stack.data.insert("data.a_b.d".parse().unwrap(), json!({"id": "live"}));
    assert_eq!(stack.arguments("a_b.c")["ids"][2], "live");
    assert_eq!(stack.arguments("a_b.old"), json!({}));
    assert!(stack.ask(|it| it.resource(&"a_b.gone".parse().unwrap())).is_none());
}

#[test]
fn instances_have_their_own_keys_even_when_the_code_has_dropped_them() {
    let stack = Stack::new(&[
        (
            "main.tf",
            r#"
            module "m" {
              source   = "./m"
              for_each = { eu = 2 }
              name     = each.key
              size     = each.value
            }"#,
        ),
        (
            "m/main.tf",
            r#"
            variable "name" {}
            variable "size" {}
            resource "a_b" "c" {
              count      = var.size
              depends_on = []
              name       = format("%s-%d", var.name, count.index)
              size       = var.size
              provisioner "local-exec" { command = "true" }
            }"#,
        ),
    ]);
    assert_eq!(stack.arguments("module.m[\"eu\"].a_b.c[1]"), json!({"name": "eu-1", "size": 2}));
    assert_eq!(stack.arguments("module.m[\"us\"].a_b.c[5]"), json!({"name": "us-5", "size": "?"}));
}

#[test]
fn modules_may_take_each_others_outputs() {
    let stack = Stack::new(&[
        (
            "main.tf",
            r#"
            module "a" {
              source = "./m"
              count  = 2
              input  = module.b["x"].own
            }
            module "b" {
              source   = "./m"
              for_each = toset(["x"])
              input    = join("+", module.a[*].own)
            }
            module "off" {
              source = "./m"
              lifecycle { enabled = false }
            }
            resource "a_b" "c" { all = [module.a[1].echo, module.b, length(module.a), module.off, try(module.a[2].own, 0)] }"#,
        ),
        (
            "m/main.tf",
            "variable \"input\" {}\noutput \"own\" { value = path.module }\noutput \"echo\" { value = var.input }",
        ),
    ]);
    assert_eq!(
        stack.arguments("a_b.c")["all"],
        json!(["m", {"x": {"own": "m", "echo": "m+m"}}, 2, null, 0])
    );
}

#[test]
fn dynamic_blocks_join_the_written_ones_in_order() {
    let stack = Stack::of(
        r#"
        variable "unset" {}
        resource "a_b" "c" {
          rule { port = 1 }
          dynamic "rule" {
            for_each = { web = [80, 443] }
            iterator = group
            content {
              dynamic "port" {
                for_each = group.value
                content { name = "${group.key}-${port.key}-${port.value}" }
              }
            }
          }
          dynamic "none" {
            for_each = []
            content {}
          }
          doubtful {}
          dynamic "doubtful" {
            for_each = var.unset
            content {}
          }
        }"#,
    );
    let rules = json!([{"port": 1}, {"port": [{"name": "web-0-80"}, {"name": "web-1-443"}]}]);
    assert_eq!(stack.arguments("a_b.c"), json!({"rule": rules, "doubtful": "?"}));
    let declared = stack.ask(|it| it.resource(&"a_b.c".parse().unwrap())).unwrap();
    assert_eq!((declared.location.line, declared.argument_locations["rule"].line), (3, 4));
}

#[test]
fn whatever_is_made_from_a_secret_is_sensitive() {
    let mut stack = Stack::new(&[
        (
            "main.tf",
            r#"
            variable "secret" {
              default   = { key = "hunter2" }
              sensitive = true
            }
            module "m" { source = "./m" }
            resource "a_b" "db" {}
            resource "a_b" "c" {
              json    = jsonencode({ a = [var.secret.key] })
              output  = "x${module.m.out}"
              picked  = [for value in flatten([[sensitive(["a"])]]) : upper(value)][0]
              public  = [nonsensitive(var.secret.key), a_b.db.host, lookup({ a = 1, b = var.secret }, "a")]
              tags    = merge({ team = "pay" }, { dsn = "${a_b.db.host}:${a_b.db.login[0].password}" })
              unknown = tonumber(var.secret.key)
              login { password = try(var.secret["key"], "") }
            }"#,
        ),
        ("m/main.tf", "output \"out\" {\n value = 1\n sensitive = true\n}"),
    ]);
    stack.record("a_b.db", json!({"host": "db", "login": [{"password": "hunter2"}]})).sensitive =
        vec![AttrPath::attribute("login").index(0).key("password")];
    let declared = stack.ask(|it| it.resource(&"a_b.c".parse().unwrap())).unwrap();
    let paths: Vec<String> = declared.sensitive.iter().map(ToString::to_string).collect();
    assert_eq!(paths, ["json", "login[0].password", "output", "picked", "tags.dsn", "unknown"]);
    assert!(!format!("{declared:?}").contains("hunter2"));
}

#[test]
fn cycles_and_runaway_code_are_unknown() {
    let chain = |name: &str, length: usize, step: &str| -> String {
        let link = |n: usize| {
            format!("{name}{n} = {}\n", step.replace('@', &format!("local.{name}{}", n - 1)))
        };
        format!("{name}0 = \"xx\"\n") + &(1..=length).map(link).collect::<String>()
    };
    let locals = [
        chain("long", 500, "@"),
        chain("deep", 3000, "@"),
        chain("wide", 40, "[@, @]"),
        chain("text", 40, "\"${@}${@}\""),
    ];
    let stack = Stack::new(&[
        ("self.tftpl", "a${templatefile(\"self.tftpl\", {})}"),
        (
            "main.tf",
            &format!(
                r#"locals {{
          a = local.b
          b = local.a
          {}
        }}
        resource "a_b" "c" {{
          long = local.long500
          others = [local.a, local.deep3000, jsonencode(local.wide40), templatefile("self.tftpl", {{}})]
        }}
        resource "a_b" "text" {{ a = local.text40 }}
        resource "a_b" "slow" {{ a = [for a in range(999) : [for b in range(999) : "${{a}}${{b}}${{local.text19}}" == ""]] }}"#,
                locals.concat()
            ),
        ),
    ]);
    let (config, variables) = (stack.load().unwrap(), Default::default());
    let evaluator = undrift_terraform::eval::Evaluator::new(&config, &variables, stack.context());
    let arguments =
        |address: &str| show(&evaluator.resource(&address.parse().unwrap()).unwrap().arguments);
    assert_eq!(arguments("a_b.c"), json!({"long": "xx", "others": vec!["?"; 4]}));
    assert_eq!(arguments("a_b.text"), json!({"a": "?"}));
    assert_eq!(arguments("a_b.slow"), json!({"a": "?"}));
}

/// If work that is the same for every instance were repeated, this would take hours.
#[test]
fn ten_thousand_instances_refer_to_ten_thousand_others() {
    let mut stack = Stack::of(
        r#"
        resource "a_b" "net" { count = 10000 }
        resource "a_b" "host" {
          for_each = { for index, net in a_b.net : net.id => index }
          direct   = a_b.net[each.value].id
          splat    = element(a_b.net[*].id, each.value)
          found    = lookup({ for net in a_b.net : net.id => upper(net.id) }, each.key)
        }"#,
    );
    for index in 0..10_000 {
        stack.record(&format!("a_b.net[{index}]"), json!({"id": format!("n{index}")}));
    }
    stack.ask(|evaluator| {
        for index in 0..10_000 {
            let declared =
                evaluator.resource(&format!("a_b.host[\"n{index}\"]").parse().unwrap()).unwrap();
            let id = format!("n{index}");
            assert_eq!(
                show(&declared.arguments),
                json!({"direct": id, "splat": id, "found": id.to_uppercase()})
            );
        }
    });
}
