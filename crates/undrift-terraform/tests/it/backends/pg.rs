use undrift_lab::stores::Postgres;

use super::*;

#[tokio::test]
async fn workspaces_are_read_from_their_rows() {
    let server = Postgres::start().unwrap();
    let mut stack =
        Stack::new("pg", json!({"conn_str": server.url(), "schema_name": "team \"a\"; --"}));
    stack.apply(&["default", "prod"]);
    stack.assert_holds(&["default", "prod"]).await;
    let location = stack.open().await.location("prod");
    assert!(!location.contains(Postgres::PASSWORD));

    stack.settings["conn_str"] =
        format!("host=127.0.0.1 port={} sslmode=disable", server.port()).into();
    assert_eq!(stack.open().await.location("prod"), location);
    assert_eq!(stack.failure("prod").await.code, GapCode::CredentialsRefused);
    let saved = format!("elsewhere:*:*:*:no\n127.0.0.1:*:*:postgres:{}", Postgres::PASSWORD);
    stack.sandbox.write(stack.sandbox.home().join(".pgpass"), saved).unwrap();
    stack.assert_holds(&["default", "prod"]).await;
    assert_eq!(stack.failure("' OR ''='").await.code, GapCode::StateMissing);

    stack.settings["schema_name"] = "mistyped".into();
    assert_eq!(stack.failure("prod").await.code, GapCode::BackendConfig);
}
