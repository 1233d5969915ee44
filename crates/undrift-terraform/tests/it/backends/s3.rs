use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use undrift_lab::aws::{Fault, Moto, Proxy};
use undrift_lab::http::{ClosedPort, Response};

use super::*;

pub(super) static MOTO: LazyLock<Moto> = LazyLock::new(|| Moto::start().unwrap());

/// A stack with a bucket of its own, reached through a proxy of its own.
pub(super) fn stack(bucket: &str, objects: &[(&str, &str)]) -> (Stack, Proxy) {
    MOTO.api().call("s3", "create_bucket", json!({"Bucket": bucket})).unwrap();
    for (key, body) in objects {
        MOTO.api()
            .call("s3", "put_object", json!({"Bucket": bucket, "Key": key, "Body": body}))
            .unwrap();
    }
    let proxy = MOTO.proxy().unwrap();
    let mut stack =
        Stack::new("s3", json!({"bucket": bucket, "key": "app.tfstate", "use_path_style": true}));
    stack.sandbox.set_env("AWS_ENDPOINT_URL", proxy.url());
    (stack, proxy)
}

#[tokio::test]
async fn workspaces_are_read_with_reads_alone() {
    let others =
        [("ws/prod/other.tfstate", "{}"), ("ws/held/app one.tfstate.tflock", "{}"), ("ws/", "")];
    let (mut stack, proxy) = stack("written", &others);
    stack.settings["key"] = "app one.tfstate".into();
    stack.settings["workspace_key_prefix"] = "ws".into();
    stack.apply(&["default", "prod"]);
    proxy.reset();
    stack.assert_holds(&["default", "prod"]).await;
    assert!(proxy.calls().iter().all(|call| call.method == "GET"));
}

#[tokio::test]
async fn every_page_of_a_listing_is_read() {
    let states = ["a", "b", "c"].map(|name| (format!("env:/{name}/app.tfstate"), state_of(name)));
    let (stack, proxy) = stack("paged", &states.each_ref().map(|(key, body)| (&**key, &**body)));
    let moto = MOTO.url().trim_start_matches("http://").parse().unwrap();
    proxy.intercept(move |call| {
        let mut request = call.request.clone();
        request.query("list-type")?;
        request.target.push_str("&max-keys=1");
        Some(undrift_lab::http::send(moto, &request).unwrap().into())
    });
    stack.assert_holds(&["a", "b", "c"]).await;
}

#[tokio::test]
async fn a_bucket_in_another_region_is_followed() {
    let (stack, proxy) = stack("elsewhere", &[("app.tfstate", &state_of("default"))]);
    proxy.intercept(|call| {
        let moved = Response::new(301, "").with_header("x-amz-bucket-region", "eu-west-1");
        (call.region != "eu-west-1").then(|| moved.into())
    });
    stack.assert_holds(&["default"]).await;
}

#[tokio::test]
async fn a_customer_key_is_sent_with_its_digest() {
    let (mut stack, proxy) = stack("customer-key", &[("app.tfstate", &state_of("default"))]);
    stack.sandbox.set_env("AWS_SSE_CUSTOMER_KEY", format!("{}=", "A".repeat(43)));
    stack.read("default").await.unwrap();
    let request = &proxy.calls()[0].request;
    let digest = request.header("x-amz-server-side-encryption-customer-key-md5");
    assert_eq!(digest, Some("cLyPS3KoaSFGi/joRB3OUQ=="));
}

#[tokio::test]
async fn only_a_definite_not_found_is_a_missing_state() {
    let (mut stack, proxy) = stack("faults", &[("app.tfstate", &state_of("default"))]);
    let once = AtomicBool::new(true);
    proxy.inject(move |_| once.swap(false, Ordering::SeqCst), Fault::Throttle);
    stack.read("default").await.unwrap();

    proxy.inject(|_| true, Fault::Deny);
    assert_eq!(stack.failure("default").await.code, GapCode::AccessDenied);
    assert_eq!(stack.open().await.workspaces().await.unwrap_err().code, GapCode::AccessDenied);

    proxy.reset();
    proxy.intercept(|_| Some(Response::new(404, "not an S3 server").into()));
    assert_eq!(stack.failure("default").await.code, GapCode::ReadFailed);

    proxy.reset();
    stack.settings["bucket"] = "mistyped".into();
    assert_eq!(stack.failure("default").await.code, GapCode::BackendConfig);

    let closed = ClosedPort::reserve().unwrap();
    stack.settings["endpoints"] = json!({"s3": closed.url()});
    assert_eq!(stack.failure("default").await.code, GapCode::Unreachable);
}

#[tokio::test]
async fn a_folder_of_other_objects_can_be_read() {
    use undrift_access::buckets::Buckets;

    let (stack, _proxy) = stack("lent", &[("logs/a b.json", "[]"), ("other", "")]);
    let env = stack.sandbox.environment().clone();
    let folders = undrift_terraform::backend::Folders { backends: Default::default(), env };
    let (bucket, prefix) = folders.open("s3://lent/logs/?use_path_style=true").unwrap();
    assert_eq!(bucket.keys(&prefix).await.unwrap(), ["logs/a b.json"]);
    assert_eq!(bucket.object("logs/a b.json").await.unwrap().unwrap(), b"[]");
    assert!(folders.open("ftp://lent/logs").is_err() && folders.open("azurerm://account").is_err());
}
