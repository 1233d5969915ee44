//! HCP Terraform cannot run here, so this is a fake of its documented API, which `tofu` accepts.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use undrift_lab::Tunnel;
use undrift_lab::http::{Request, Response, Server};

use super::*;

const HOST: &str = "tfe-1.example.invalid";
const ARCHIVE: &str = "archive.example.invalid";

/// One organization, whose workspaces' ids are their names. Its pages hold one workspace each.
#[derive(Default)]
struct Fake {
    states: BTreeMap<String, Option<Vec<u8>>>,
    has_throttled: bool,
}

impl Fake {
    fn answer(&mut self, request: &Request) -> Response {
        let path: Vec<_> =
            request.path().trim_start_matches("/api/v2").split('/').skip(1).collect();
        match (&path[..], request.header("authorization")) {
            ([".well-known", _], _) => {
                Response::json(200, &json!({"tfe.v2": "/api/v2/", "tfe.v2.1": "/api/v2/"}))
            }
            (["signed", name], None) => Response::new(200, self.states[*name].clone().unwrap()),
            (["signed", _], Some(_)) => Response::new(400, "the token was sent to another host"),
            (_, Some("Bearer fake-token")) => self.api(&path, request).unwrap_or_else(|| {
                Response::json(404, &json!({"errors": [{"status": "404", "title": "not found"}]}))
            }),
            _ => Response::json(
                401,
                &json!({"errors": [{"status": "401", "title": "unauthorized"}]}),
            ),
        }
    }

    fn api(&mut self, path: &[&str], request: &Request) -> Option<Response> {
        let sent: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let sent = &sent["data"]["attributes"];
        let resource =
            |kind, id: &str, attributes| json!({"type": kind, "id": id, "attributes": attributes});
        let data = match (&*request.method, path) {
            (_, ["ping"]) => {
                return Some(Response::new(204, "").with_header("TFP-API-Version", "2.5"));
            }
            (_, ["organizations", "acme", "entitlement-set"]) => {
                resource("entitlement-sets", "e", json!({}))
            }
            ("GET", ["organizations", "acme", "workspaces"]) => return Some(self.list(request)),
            ("POST", ["organizations", "acme", "workspaces"]) => {
                self.states.insert(sent["name"].as_str()?.to_owned(), None);
                self.workspace(sent["name"].as_str()?)?
            }
            (_, ["organizations", "acme", "projects"]) => {
                json!([resource("projects", "prj-1", json!({"name": "shop"}))])
            }
            (
                _,
                ["organizations", "acme", "workspaces", name] | ["workspaces", name, "actions", _],
            ) => self.workspace(name)?,
            ("POST", ["workspaces", name, "state-versions"]) => {
                let Some(state) = sent["state"].as_str() else {
                    let error = json!({"title": "param is missing or the value is empty: state"});
                    return Some(Response::json(422, &json!({"errors": [error]})));
                };
                self.states.insert(name.to_string(), BASE64_STANDARD.decode(state).ok());
                resource("state-versions", name, json!({}))
            }
            (_, ["workspaces", name, "current-state-version"]) => {
                self.states.get(*name)?.as_ref()?;
                let link = format!("https://{HOST}/api/v2/state-versions/{name}/hosted_state");
                resource("state-versions", name, json!({"hosted-state-download-url": link}))
            }
            (_, ["state-versions", name, "hosted_state"]) => {
                return Some(
                    Response::new(302, "")
                        .with_header("Location", &format!("https://{ARCHIVE}/signed/{name}")),
                );
            }
            (_, ["workspaces", name @ ("app-dev" | "app-prod"), "current-assessment-result"]) => {
                resource("assessment-results", name, json!({"succeeded": *name == "app-prod"}))
            }
            (_, ["assessment-results", "app-prod", "json-output"]) => {
                let change = json!({"actions": ["delete"], "before": {"id": "1"}, "after": null});
                let drift =
                    json!({"mode": "managed", "type": "aws_vpc", "name": "a", "change": change});
                return Some(Response::json(
                    200,
                    &json!({"format_version": "1.2", "resource_drift": [drift]}),
                ));
            }
            _ => return None,
        };
        Some(Response::json(200, &json!({"data": data})))
    }

    /// The workspaces named `app-*` have the tag `app` and `team=a`, and `app-prod` is in the project.
    fn list(&mut self, request: &Request) -> Response {
        if !std::mem::replace(&mut self.has_throttled, true) {
            return Response::new(429, "").with_header("X-RateLimit-Reset", "0.05");
        }
        let selected = |name: &&String| {
            let is = |filter, value| {
                request.query(filter).is_none_or(|it| it == value && name.starts_with("app-"))
            };
            name.contains(&request.query("search[name]").unwrap_or_default())
                && is("search[tags]", "app")
                && is("filter[tagged][0][value]", "a")
                && request
                    .query("filter[project][id]")
                    .is_none_or(|id| id == "prj-1" && *name == "app-prod")
        };
        let all: Vec<_> =
            self.states.keys().filter(selected).map(|name| self.workspace(name)).collect();
        let page: usize = request.query("page[number]").map_or(1, |number| number.parse().unwrap());
        let pages = json!({"current-page": page, "total-pages": all.len(), "next-page": (page < all.len()).then_some(page + 1)});
        Response::json(
            200,
            &json!({"data": Vec::from_iter(all.get(page - 1)), "meta": {"pagination": pages}}),
        )
    }

    fn workspace(&self, name: &str) -> Option<Value> {
        let version =
            self.states.get(name)?.as_ref().map(|_| json!({"type": "state-versions", "id": name}));
        Some(json!({
            "type": "workspaces", "id": name,
            "attributes": {"name": name, "execution-mode": "local", "terraform-version": "latest"},
            "relationships": {"current-state-version": {"data": version}},
        }))
    }
}

#[tokio::test]
async fn workspaces_are_selected_by_prefix_name_or_tag() {
    let others = [("app-new".into(), None), ("not-app-x".into(), Some(state_of("x").into()))];
    let fake = Arc::new(Mutex::new(Fake { states: others.into(), ..Fake::default() }));
    let served = Arc::clone(&fake);
    let server = Server::start(move |request| served.lock().unwrap().answer(request)).unwrap();
    let tunnel = Tunnel::start(&[(HOST, server.address()), (ARCHIVE, server.address())]).unwrap();
    let settings =
        |workspaces| json!({"hostname": HOST, "organization": "acme", "workspaces": [workspaces]});
    let mut stack = Stack::new("remote", settings(json!({"prefix": "app-"})));
    tunnel.serve(&mut stack.sandbox);
    let variable = "TF_TOKEN_tfe__1_example_invalid";
    assert!(stack.failure("prod").await.hint.contains(variable));
    stack.sandbox.set_env(variable, "fake-token");
    stack.sandbox.write(".terraform/environment", "new").unwrap();
    stack.apply(&["dev", "prod"]);
    fake.lock().unwrap().has_throttled = false;

    let backend = stack.open().await;
    assert_eq!(backend.workspaces().await.unwrap(), ["dev", "prod"]);
    assert_eq!(backend.read("prod").await.unwrap().outputs["workspace"], "prod");
    assert_eq!(stack.failure("new").await.code, GapCode::StateMissing);
    assert_eq!(stack.failure("hidden").await.code, GapCode::AccessDenied);
    let uri = format!("tfcloud://acme/app-*?hostname={HOST}");
    assert_eq!(stack.resolve(&uri).await.unwrap(), ["dev", "prod"]);
    assert_eq!(stack.resolve(&backend.location("prod")).await.unwrap(), ["prod"]);

    let plan = backend.assessment("prod").await.unwrap();
    assert!(plan.resources[0].live.is_none());
    for (workspace, words) in [("dev", "failed its last"), ("new", "has no health assessment")] {
        assert!(backend.assessment(workspace).await.err().unwrap().cause.contains(words));
    }

    for (kind, workspaces, names) in [
        ("remote", json!({"name": "app-prod"}), &["default"][..]),
        ("cloud", json!({"name": "app-prod"}), &["app-prod"]),
        ("cloud", json!({"tags": ["app"]}), &["app-dev", "app-prod"]),
        ("cloud", json!({"tags": {"team": "a"}}), &["app-dev", "app-prod"]),
        ("cloud", json!({"tags": ["app"], "project": "shop"}), &["app-prod"]),
    ] {
        (stack.kind, stack.settings) = (kind, settings(workspaces));
        let selected = stack.open().await;
        assert_eq!(selected.workspaces().await.unwrap(), names);
        assert_eq!(selected.location(names.last().unwrap()), backend.location("prod"));
    }
    stack.settings["token"] = "revoked".into();
    assert_eq!(stack.failure("app-prod").await.code, GapCode::CredentialsRefused);
}
