//! Writes a unit's `remote_state` as the backend and encryption settings that it stands for.

use serde_json::{Map, Value};
use undrift_core::gap::Problem;

use super::code::Code;
use super::rendered::{Rendered, literal};

const BACKEND_FILE: &str = "terragrunt.tfbackend";

/// Without `generate`, the settings complete the code's own backend block. Then this returns the
/// file to give as `-backend-config`.
pub(super) fn write(code: &mut Code, rendered: &Rendered) -> Result<Option<String>, Problem> {
    let Some(state) = &rendered.remote_state else { return Ok(None) };
    let settings = state.config.iter().flatten();
    let settings = body(settings.filter(|(name, _)| !is_for_bootstrap(&state.backend, name)));
    let Some(file) = &state.generate else {
        code.generate(BACKEND_FILE, &settings, true)?;
        return Ok(Some(BACKEND_FILE.to_owned()));
    };
    let kind = literal(&state.backend.as_str().into());
    let encryption = state.encryption.as_ref().and_then(encryption).unwrap_or_default();
    let text = format!("terraform {{\nbackend {kind} {{\n{settings}}}\n{encryption}}}\n");
    code.generate(&file.path, &text, file.if_exists != "skip")?;
    Ok(None)
}

fn encryption(settings: &Map<String, Value>) -> Option<String> {
    let kind = settings.get("key_provider")?.as_str()?;
    let keys = body(settings.iter().filter(|(name, _)| *name != "key_provider"));
    Some(format!(
        "encryption {{\nkey_provider \"{kind}\" \"default\" {{\n{keys}}}\n\
         method \"aes_gcm\" \"default\" {{ keys = key_provider.{kind}.default }}\n\
         state {{ method = method.aes_gcm.default }}\n\
         plan {{ method = method.aes_gcm.default }}\n}}\n"
    ))
}

fn body<'a>(settings: impl Iterator<Item = (&'a String, &'a Value)>) -> String {
    let line = |(name, value): (&String, &Value)| match (name.as_str(), value) {
        ("workspaces" | "exec", Value::Object(block)) => {
            format!("{name} {{\n{}}}\n", body(block.iter()))
        }
        // Terragrunt still takes the lock table under its first name.
        ("lock_table", _) => format!("dynamodb_table = {}\n", literal(value)),
        _ => format!("{name} = {}\n", literal(value)),
    };
    settings.filter(|(_, value)| !value.is_null()).map(line).collect()
}

/// Whether a setting tells Terragrunt how to create the bucket, and is unknown to the backend.
fn is_for_bootstrap(backend: &str, name: &str) -> bool {
    let prefixes: &[&str] = match backend {
        "s3" => &[
            "accesslogging_",
            "bucket_sse_",
            "disable_aws_client_checksums",
            "disable_bucket_update",
            "dynamodb_table_tags",
            "enable_lock_table_ssencryption",
            "s3_bucket_tags",
            "skip_accesslogging_",
            "skip_bucket_",
        ],
        "gcs" => &[
            "enable_bucket_policy_only",
            "gcs_bucket_labels",
            "location",
            "project",
            "skip_bucket_",
        ],
        _ => &[],
    };
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}
