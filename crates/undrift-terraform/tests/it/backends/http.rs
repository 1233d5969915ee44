use std::sync::Mutex;

use undrift_lab::http::{Response, Server};

use super::*;

#[tokio::test]
async fn the_one_state_is_read_with_a_password() {
    let stored = Mutex::new(None);
    let server = Server::start(move |request| {
        let mut stored = stored.lock().unwrap();
        if (request.header("authorization"), request.header("x-team"))
            != (Some("Basic Y2k6cHc="), Some("a"))
        {
            return Response::new(401, "");
        }
        if request.method == "POST" {
            *stored = Some(request.body.clone());
        }
        stored.clone().map_or(Response::new(404, ""), |state| Response::new(200, state))
    })
    .unwrap();
    let address = format!("{}/state?sig=hunter2", server.url());
    let mut stack = Stack::new(
        "http",
        json!({"address": address, "username": "ci", "headers": {"x-team": "a"}}),
    );
    let refusal = stack.failure("default").await;
    assert_eq!(refusal.code, GapCode::CredentialsRefused);
    assert!(!refusal.cause.contains("hunter2"), "{refusal}");

    stack.sandbox.set_env("TF_HTTP_PASSWORD", "pw");
    assert!(stack.open().await.workspaces().await.unwrap().is_empty());
    assert_eq!(stack.failure("default").await.code, GapCode::StateMissing);
    stack.apply(&["default"]);
    assert_eq!(stack.open().await.workspaces().await.unwrap(), ["default"]);
    assert_eq!(stack.read("default").await.unwrap().outputs["workspace"], "default");
    assert_eq!(stack.failure("prod").await.code, GapCode::BackendConfig);
}
