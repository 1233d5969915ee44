//! A fake of as much of Google Cloud's REST APIs as the real provider needs to create and read
//! buckets, topics and firewall rules, with the IAM policies of the first two.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::http::{Request, Response, Server};
use crate::{Sandbox, lock, tools};

pub const PROJECT: &str = "lab-project";
const PROJECT_NUMBER: &str = "123456789012";
const CREATED: &str = "2026-01-01T00:00:00.000Z";

/// One empty project. Objects are named by the path of their `GET`, such as `/storage/v1/b/assets`.
#[derive(Debug)]
pub struct Google {
    server: Server,
    project: Arc<Mutex<Project>>,
}

#[derive(Debug, Default)]
struct Project {
    objects: BTreeMap<String, Value>,
    /// By the path of the object that each guards.
    policies: BTreeMap<String, Value>,
    denied: BTreeSet<String>,
    /// Counts writes to policies, and so makes their etags.
    revision: u32,
    writes: Vec<String>,
}

impl Google {
    pub fn start() -> Result<Self> {
        let project = Arc::<Mutex<Project>>::default();
        let served = Arc::clone(&project);
        let server = Server::start(move |request| lock(&served).answer(request))?;
        Ok(Self { server, project })
    }

    /// Installs the provider, and points it at this fake. It also asks for the caller's identity and
    /// for a metadata server, and the sandbox turns both away.
    pub fn connect(&self, sandbox: &mut Sandbox) -> Result<()> {
        tools::GOOGLE.install()?;
        sandbox.set_env("GOOGLE_OAUTH_ACCESS_TOKEN", "fake-google-token");
        for service in ["compute", "pubsub", "storage"] {
            let variable = format!("GOOGLE_{}_CUSTOM_ENDPOINT", service.to_uppercase());
            sandbox.set_env(&variable, format!("{}/{service}/v1/", self.server.url()));
        }
        Ok(())
    }

    /// Changes an object, as someone in the console would.
    pub fn edit(&self, path: &str, change: impl FnOnce(&mut Value)) -> Result<()> {
        change(lock(&self.project).objects.get_mut(path).with_context(|| format!("no {path}"))?);
        Ok(())
    }

    /// Adds a member to a role in an object's IAM policy.
    pub fn grant(&self, path: &str, role: &str, member: &str) -> Result<()> {
        let mut project = lock(&self.project);
        let mut policy = project.policies.get(path).with_context(|| format!("no {path}"))?.clone();
        let mut bindings = policy["bindings"].as_array().cloned().unwrap_or_default();
        let same = |it: &&mut Value| it["role"] == role && it.get("condition").is_none();
        match bindings.iter_mut().find(same).and_then(|it| it["members"].as_array_mut()) {
            Some(members) => members.push(member.into()),
            None => bindings.push(json!({ "role": role, "members": [member] })),
        }
        policy["bindings"] = bindings.into();
        project.set_policy(path, policy);
        Ok(())
    }

    pub fn delete(&self, path: &str) -> Result<()> {
        lock(&self.project).objects.remove(path).map(drop).with_context(|| format!("no {path}"))
    }

    /// Refuses every later request about an object.
    pub fn deny(&self, path: &str) {
        lock(&self.project).denied.insert(path.to_owned());
    }

    /// The requests other than `GET` since the last call.
    pub fn take_writes(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.project).writes)
    }
}

impl Project {
    fn answer(&mut self, request: &Request) -> Response {
        let (method, whole) = (request.method.as_str(), request.path());
        if method != "GET" {
            self.writes.push(format!("{method} {whole}"));
        }
        let guarded = ["/iam", ":getIamPolicy", ":setIamPolicy"]
            .into_iter()
            .find_map(|suffix| whole.strip_suffix(suffix));
        let path = guarded.unwrap_or(whole);
        if self.denied.contains(path) {
            let message = "User not authorized to perform this action.";
            return error(403, "PERMISSION_DENIED", message);
        }
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let found = match (method, guarded) {
            (_, Some(_)) if !self.objects.contains_key(path) => None,
            ("GET", Some(_)) => self.policies.get(path).cloned(),
            // Pub/Sub wraps the policy, and Cloud Storage does not.
            (_, Some(_)) => {
                Some(self.set_policy(path, body.get("policy").unwrap_or(&body).clone()))
            }
            ("GET", None) => self.objects.get(path).cloned(),
            _ => self.create(method, path, body),
        };
        match found {
            Some(object) => Response::json(200, &object),
            None => error(404, "NOT_FOUND", &format!("Resource not found (resource={path}).")),
        }
    }

    /// Stores an object with the fields that its service fills in, and gives that service's answer.
    fn create(&mut self, method: &str, path: &str, mut object: Value) -> Option<Value> {
        let name = object["name"].as_str().unwrap_or_default().to_owned();
        let segments: Vec<&str> = path.split('/').skip(1).collect();
        let member = format!("{path}/{name}");
        let link = format!("https://www.googleapis.com{member}");
        let (path, filled, bindings) = match (method, &segments[..]) {
            ("POST", ["storage", "v1", "b"]) => {
                let filled = json!({
                    "id": name, "selfLink": link, "projectNumber": PROJECT_NUMBER,
                    "storageClass": "STANDARD", "timeCreated": CREATED, "updated": CREATED,
                });
                let [owners, editors, viewers] =
                    ["Owner", "Editor", "Viewer"].map(|role| format!("project{role}:{PROJECT}"));
                let bindings = json!([
                    { "role": "roles/storage.legacyBucketOwner", "members": [editors, owners] },
                    { "role": "roles/storage.legacyBucketReader", "members": [viewers] },
                ]);
                (member, filled, bindings)
            }
            ("PUT", ["pubsub", "v1", "projects", PROJECT, "topics", _]) => {
                object["name"] = segments[2..].join("/").into();
                (path.to_owned(), json!({}), json!([]))
            }
            ("POST", ["compute", "v1", "projects", PROJECT, "global", "firewalls"]) => {
                let network = object["network"].as_str()?.rsplit('/').next()?;
                let global = link.rsplitn(3, '/').last()?;
                object["network"] = format!("{global}/networks/{network}").into();
                let filled = json!({
                    "selfLink": link, "creationTimestamp": CREATED, "direction": "INGRESS",
                    "priority": 1000, "disabled": false,
                });
                (member, filled, json!([]))
            }
            _ => return None,
        };
        for (field, value) in filled.as_object()? {
            object.as_object_mut()?.entry(field).or_insert(value.clone());
        }
        self.set_policy(&path, json!({ "bindings": bindings }));
        self.objects.insert(path, object.clone());
        // Compute Engine answers with an operation.
        let operation = json!({ "name": "operation-1", "status": "DONE", "targetLink": link });
        Some(if segments[0] == "compute" { operation } else { object })
    }

    fn set_policy(&mut self, path: &str, mut policy: Value) -> Value {
        self.revision += 1;
        policy["etag"] = format!("{:08}", self.revision).into();
        self.policies.insert(path.to_owned(), policy.clone());
        policy
    }
}

fn error(code: u16, status: &str, message: &str) -> Response {
    Response::json(
        code,
        &json!({ "error": { "code": code, "message": message, "status": status } }),
    )
}
