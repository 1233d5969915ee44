use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use undrift_core::declared::Declared;
use undrift_terraform::tool::{self, PlanKind, PlanRequest};

use super::*;

const PASSPHRASE: &str = "correct horse battery staple";

/// A stack that `tofu` has applied under these key providers, with the one named `main`.
fn encrypted(key_providers: &str, method: &str) -> Stack {
    let stack = Stack::new("local", json!({}));
    let code = format!(
        "terraform {{\nencryption {{\n{key_providers}\n\
         method \"aes_gcm\" \"main\" {{\nkeys = key_provider.pbkdf2.main\n{method}\n}}\n\
         state {{ method = method.aes_gcm.main }}\nplan {{ method = method.aes_gcm.main }}\n}}\n}}\n\
         variable \"passphrase\" {{}}"
    );
    stack.sandbox.write("encryption.tf", code).unwrap();
    stack.sandbox.write("terraform.tfvars", format!("passphrase = {PASSPHRASE:?}")).unwrap();
    stack.apply(&["default"]);
    stack
}

async fn read_with(stack: &Stack, key_providers: Value, method: Value) -> Result<State, Problem> {
    let block =
        json!({"key_provider": {"pbkdf2": key_providers}, "method": {"aes_gcm": {"main": method}}});
    let spec = BackendSpec { encryption: Some(Declared::from(&block)), ..stack.spec() };
    Backends::new().open(&spec).await?.read("default").await
}

#[tokio::test]
async fn the_right_passphrase_opens_a_state_and_nothing_else_does() {
    let stack = encrypted(r#"key_provider "pbkdf2" "main" { passphrase = var.passphrase }"#, "");
    let with =
        |passphrase| read_with(&stack, json!({"main": {"passphrase": passphrase}}), json!({}));
    assert_eq!(with(PASSPHRASE).await.unwrap().outputs["workspace"], "default");
    assert_eq!(with("wrong").await.err().unwrap().code, GapCode::StateEncrypted);
    assert_eq!(stack.failure("default").await.code, GapCode::StateEncrypted);

    let mut bare = Stack::new("local", json!({}));
    let settings = format!(
        r#"key_provider "pbkdf2" "main" {{ passphrase = "{PASSPHRASE}" }}
        method "aes_gcm" "main" {{ keys = key_provider.pbkdf2.main }}"#
    );
    bare.sandbox.set_env("TF_ENCRYPTION", settings);
    let path = stack.sandbox.path("terraform.tfstate");
    assert_eq!(bare.resolve(&path.to_string_lossy()).await.unwrap(), ["default"]);

    let mut file: Value =
        serde_json::from_str(&stack.sandbox.read("terraform.tfstate").unwrap()).unwrap();
    let endless = json!({"salt": "AA==", "iterations": u32::MAX, "hash_function": "sha512", "key_length": 32});
    file["meta"]["key_provider.pbkdf2.main"] = BASE64_STANDARD.encode(endless.to_string()).into();
    stack.sandbox.write("terraform.tfstate", file.to_string()).unwrap();
    assert!(with(PASSPHRASE).await.err().unwrap().cause.contains("iterations"));
}

#[tokio::test]
async fn every_option_of_the_key_and_the_method_is_followed() {
    let key = "key_provider \"pbkdf2\" \"main\" {\npassphrase = var.passphrase\nkey_length = 24\n\
               hash_function = \"sha256\"\niterations = 200000\nencrypted_metadata_alias = \"ours\"\n}";
    let stack = encrypted(key, "aad = [1, 2]");
    let keys = json!({
        "new": {"passphrase": "not in use yet"},
        "renamed": {"passphrase": PASSPHRASE, "encrypted_metadata_alias": "ours"},
    });
    assert_eq!(read_with(&stack, keys, json!({"aad": [1, 2]})).await.unwrap().instances.len(), 1);
}

#[tokio::test]
async fn other_keys_are_left_to_the_tool() {
    let keys = "key_provider \"pbkdf2\" \"base\" {\npassphrase = var.passphrase\niterations = 200000\n}\n\
                key_provider \"pbkdf2\" \"main\" {\nchain = key_provider.pbkdf2.base\niterations = 200000\n}";
    let mut stack = encrypted(keys, "");
    let chained =
        read_with(&stack, json!({"main": {"chain": "key_provider.pbkdf2.base"}}), json!({})).await;
    assert_eq!(chained.err().unwrap().code, GapCode::StateEncrypted);

    stack.sandbox.expose_tofu().unwrap();
    std::fs::rename(stack.sandbox.path("terraform.tfvars"), stack.sandbox.path("keys.tfvars"))
        .unwrap();
    let request = PlanRequest {
        dir: stack.sandbox.root(),
        env: stack.sandbox.environment().clone(),
        workspace: "default".into(),
        var_files: vec!["keys.tfvars".into()],
        vars: Vec::new(),
        backend_config: Vec::new(),
        kind: PlanKind::RefreshOnly,
        deadline: Duration::from_secs(600),
    };
    assert_eq!(tool::pull_state(&request).await.unwrap().outputs["workspace"], "default");
    assert_eq!(tool::plan(&request).await.unwrap().plan.resources.len(), 1);
}
