use undrift_lab::http::{Response, Server};

use super::*;

/// The states `a`, `b` and `c`, and what lies around states without being one.
const FILES: [(&str, Option<&str>); 6] = [
    ("live/a.tfstate", Some("a")),
    ("live/a.tfstate.backup", Some("old")),
    ("live/a.tfstate.tflock", None),
    ("live/eu/b.tfstate", Some("b")),
    ("live/eu/b.tfstate.lock.info", None),
    ("other/[c].tfstate", Some("c")),
];

async fn assert_globs(stack: &Stack, base: &str) {
    for (pattern, names) in [
        ("live/a.tfstate", &["a"][..]),
        ("live/*", &["a"]),
        ("live/**", &["a", "b"]),
        ("**/?.tfstate", &["a", "b"]),
        ("other/[c].tfstate", &["c"]),
    ] {
        assert_eq!(stack.resolve(&format!("{base}/{pattern}")).await.unwrap(), names, "{pattern}");
    }
    for pattern in ["live/*.json", "absent/*", "absent"] {
        let problem = stack.resolve(&format!("{base}/{pattern}")).await.unwrap_err();
        assert_eq!(problem.code, GapCode::StateMissing, "{pattern}");
    }
}

#[tokio::test]
async fn a_glob_finds_files() {
    let stack = Stack::new("local", json!({}));
    for (path, name) in FILES.into_iter().chain([("live/.terraform/terraform.tfstate", None)]) {
        stack.sandbox.write(path, name.map(state_of).unwrap_or_default()).unwrap();
    }
    assert_globs(&stack, &stack.sandbox.root().to_string_lossy()).await;
}

#[tokio::test]
async fn a_glob_finds_objects() {
    let objects = FILES.map(|(key, name)| (key, name.map(state_of).unwrap_or_default()));
    let objects: Vec<_> =
        objects.iter().map(|(key, body)| (*key, &**body)).chain([("live/eu/", "")]).collect();
    let (stack, proxy) = s3::stack("globbed", &objects);
    assert_globs(&stack, "s3://globbed").await;

    stack.resolve("s3://globbed/live/a.tfstate?region=eu-north-1").await.unwrap();
    assert_eq!(proxy.calls().pop().unwrap().region, "eu-north-1");
}

#[tokio::test]
async fn an_address_is_fetched_as_it_is() {
    let server = Server::start(|request| Response::new(200, state_of(&request.target))).unwrap();
    let stack = Stack::new("local", json!({}));
    assert_eq!(stack.resolve(&format!("{}/a?b=*", server.url())).await.unwrap(), ["/a?b=*"]);
}

#[tokio::test]
async fn a_malformed_uri_is_refused() {
    let stack = Stack::new("local", json!({}));
    for uri in [
        "ftp://me:hunter2@host/a",
        "s3://bucket",
        "azurerm://account/key",
        "tfcloud://acme/",
        "a/[b*",
    ] {
        let problem = stack.resolve(uri).await.unwrap_err();
        assert_eq!(problem.code, GapCode::BackendConfig, "{uri}");
        assert!(!problem.cause.contains("hunter2"));
    }
}
