use super::*;

#[tokio::test]
async fn workspaces_are_read_from_their_directories() {
    let stack =
        Stack::new("local", json!({"path": "states/main.tfstate", "workspace_dir": "spaces"}));
    stack.apply(&["default", "prod"]);
    stack.sandbox.write("spaces/never-applied/notes.txt", "").unwrap();
    stack.assert_holds(&["default", "prod"]).await;

    let state = stack.read("prod").await.unwrap();
    assert_eq!(state.instances[0].address.to_string(), "terraform_data.marker");
    assert!(state.instances[0].provider.source.is_builtin());
}

#[tokio::test]
async fn two_paths_to_one_file_are_one_location() {
    let mut stack = Stack::new("local", json!({}));
    let location = stack.open().await.location("default");
    stack.settings = json!({"path": "a/../terraform.tfstate"});
    assert_eq!(stack.open().await.location("default"), location);
}

#[tokio::test]
async fn an_empty_file_is_not_a_missing_one() {
    let stack = Stack::new("local", json!({}));
    stack.assert_holds(&[]).await;
    stack.sandbox.write("terraform.tfstate", "").unwrap();
    assert_eq!(stack.failure("default").await.code, GapCode::StateUnreadable);
}
