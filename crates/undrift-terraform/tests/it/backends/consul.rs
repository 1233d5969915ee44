use undrift_lab::http::{Request, send};
use undrift_lab::stores::Store;

use super::*;

#[tokio::test]
async fn states_are_read_whole_or_from_their_chunks() {
    let consul = Store::consul().unwrap();
    let mut stack = Stack::new("consul", json!({"path": "team/app", "gzip": true}));
    stack.sandbox.set_env("CONSUL_HTTP_ADDR", consul.address().to_string());
    stack.apply(&["default", "prod"]);
    let padding = json!({"output": {"padding": {"value": noise(1_200_000), "sensitive": true}}});
    stack.sandbox.write("padding.tf.json", padding.to_string()).unwrap();
    stack.sandbox.tofu(".", &["apply", "-auto-approve"]).unwrap();
    stack.assert_holds(&["default", "prod"]).await;

    let chunks = Request::new("DELETE", "/v1/kv/team/app-env:prod/?recurse");
    assert_eq!(send(consul.address(), &chunks).unwrap().status, 200);
    assert_eq!(stack.failure("prod").await.code, GapCode::StateUnreadable);
}
