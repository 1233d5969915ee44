//! States that the real `tofu` encrypted.

use anyhow::Result;
use undrift_lab::Sandbox;

use crate::checkout::{Checkout, assert_clean, assert_gaps};

const PASSPHRASE: &str = "a fake passphrase of some length";

/// Applies a stack whose key comes from the key provider `KIND.main`.
fn encrypted(kind: &str, arguments: &str, estate: &Sandbox) -> Result<Checkout> {
    let code = format!(
        r#"variable "passphrase" {{ default = null }}
        resource "terraform_data" "one" {{}}
        terraform {{
          encryption {{
            key_provider "{kind}" "main" {{
              {arguments}
            }}
            method "aes_gcm" "main" {{ keys = key_provider.{kind}.main }}
            state {{ method = method.aes_gcm.main }}
          }}
        }}"#
    );
    estate.write("vault/main.tf", code)?;
    estate.apply("vault")?;
    Checkout::of(&[estate])
}

#[test]
fn a_passphrase_needs_no_tool() -> Result<()> {
    let mut estate = Sandbox::new()?;
    estate.set_env("TF_VAR_passphrase", PASSPHRASE);
    let mut checkout =
        encrypted("pbkdf2", "passphrase = var.passphrase\niterations = 200000", &estate)?;
    assert_gaps(&checkout.scan(&[])?, &["state_encrypted"]);
    checkout.set_env("TF_VAR_passphrase", PASSPHRASE);
    assert_clean(&checkout.scan(&[])?, 1);
    Ok(())
}

#[test]
fn a_key_from_a_command_needs_the_tool_and_permission() -> Result<()> {
    let estate = Sandbox::new()?;
    let key = format!("{}=", "A".repeat(43));
    let script = format!(
        r#": > "$HOME/it-ran"
        echo '{{"magic": "OpenTofu-External-Key-Provider", "version": 1}}'
        case $(cat) in
        *external_data*\{{*) echo '{{"keys": {{"encryption_key": "{key}", "decryption_key": "{key}"}}, "meta": {{"external_data": {{}}}}}}' ;;
        *) echo '{{"keys": {{"encryption_key": "{key}"}}, "meta": {{"external_data": {{}}}}}}' ;;
        esac"#
    );
    estate.write("vault/key.sh", script)?;
    let mut checkout = encrypted("external", "command = [\"sh\", \"key.sh\"]", &estate)?;
    let scan = checkout.scan(&["--allow-exec"])?;
    assert_gaps(&scan, &["state_encrypted"]);
    assert!(scan.shows("`tofu`"), "{scan}");

    checkout.expose_tofu()?;
    for engine in ["direct", "plan", "auto"] {
        assert_gaps(&checkout.scan(&["--engine", engine])?, &["exec_not_allowed"]);
    }
    assert!(!checkout.home().join("it-ran").exists());
    assert_clean(&checkout.scan(&["--allow-exec"])?, 1);
    Ok(())
}
