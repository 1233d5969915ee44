//! HCP Terraform's health assessments as a source. The service is a fake of its documented API, and
//! the assessment is a refresh-only plan by the real `tofu`.

use anyhow::Result;
use serde_json::json;
use undrift_lab::Tunnel;
use undrift_lab::http::{Request, Response, Server};

use crate::checkout::{Checkout, assert_drift, assert_gaps};
use crate::cluster::{self, config_map, tamper_with};

const HOST: &str = "tfe.example.invalid";

fn answer(request: &Request, state: &str, assessment: &str) -> Response {
    let data = |attributes| {
        Response::json(200, &json!({ "data": { "id": "app", "attributes": attributes } }))
    };
    match request.path().trim_start_matches("/api/v2") {
        "/.well-known/terraform.json" => Response::json(200, &json!({ "tfe.v2": "/api/v2/" })),
        _ if request.header("authorization") != Some("Bearer fake-token") => Response::new(401, ""),
        "/organizations/acme/workspaces/app" => {
            let version = json!({ "current-state-version": { "data": { "id": "sv" } } });
            let workspace =
                json!({ "id": "app", "attributes": { "name": "app" }, "relationships": version });
            Response::json(200, &json!({ "data": workspace }))
        }
        "/workspaces/app/current-state-version" => {
            data(json!({ "hosted-state-download-url": format!("https://{HOST}/api/v2/state") }))
        }
        "/state" => Response::new(200, state),
        "/workspaces/app/current-assessment-result" => data(json!({ "succeeded": true })),
        "/assessment-results/app/json-output" => Response::new(200, assessment),
        _ => Response::new(404, ""),
    }
}

#[test]
fn an_assessment_is_judged_with_a_token_from_the_cli_configuration_alone() -> Result<()> {
    let estate = cluster::sandbox()?;
    estate.write("app/main.tf", config_map("assessed", ""))?;
    estate.apply("app")?;
    tamper_with("assessed")?;
    let (state, plan) =
        (estate.read("app/terraform.tfstate")?, estate.plan_json("app", &["-refresh-only"])?);
    let server = Server::start(move |request| answer(request, &state, &plan))?;
    let tunnel = Tunnel::start(&[(HOST, server.address())])?;

    let mut checkout = Checkout::of(&[])?;
    tunnel.serve(&mut checkout);
    let cloud =
        format!("hostname = {HOST:?}\norganization = \"acme\"\nworkspaces {{ name = \"app\" }}");
    checkout.write("app/cloud.tf", format!("terraform {{\ncloud {{\n{cloud}\n}}\n}}"))?;
    checkout.write("app/main.tf", config_map("assessed", ""))?;
    assert_gaps(&checkout.scan(&["--engine", "assessment"])?, &["credentials_refused"]);

    let login = format!("credentials {HOST:?} {{ token = \"fake-token\" }}");
    checkout.write(&checkout.environment()["TF_CLI_CONFIG_FILE"], login)?;
    let scan = checkout.scan(&["--engine", "assessment"])?;
    assert_drift(&scan, &["changed kubernetes_config_map_v1.assessed"]);
    assert_eq!(scan.list("stacks")[0]["engine"], "assessment");
    Ok(())
}
