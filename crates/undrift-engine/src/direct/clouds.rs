//! What particular providers need, in order to only read and to be shared.

use serde_json::{Value, json};
use undrift_core::Environment;
use undrift_core::address::{ProviderAddress, ProviderSource};
use undrift_core::declared::Declared;
use undrift_core::gap::{GapCode, Problem};
use undrift_plugin::Schemas;

use crate::estate::stack::{Item, Stack};
use crate::settings::overrides::last_role;

/// By default the AWS provider tries 25 times, over more than an hour.
const AWS_ATTEMPTS: u8 = 4;

pub(super) fn is_aws(source: &ProviderSource) -> bool {
    source.name == "aws"
}

fn is_google(source: &ProviderSource) -> bool {
    matches!(source.name.as_str(), "google" | "google-beta")
}

/// Whether a resource's id holds its project or subscription, so that no read can look elsewhere.
pub(super) fn ids_name_their_place(source: &ProviderSource) -> bool {
    is_google(source) || source.name == "azurerm"
}

/// Whether a provider's resources are nothing but their state, so that they cannot drift.
pub(crate) fn lives_only_in_state(source: &ProviderSource) -> bool {
    source.is_builtin()
        || (source.namespace == "hashicorp"
            && matches!(source.name.as_str(), "null" | "random" | "tls"))
}

/// Drops what only matters to writing, before anybody tries to evaluate it, and limits a role to
/// reading. Default tags would also split one identity into a process for each stack.
pub(super) fn restrict(source: &ProviderSource, block: &mut Declared) {
    let Declared::Object(arguments) = block else {
        return;
    };
    let unused: &[&str] = match source.name.as_str() {
        "aws" => &["default_tags", "max_retries", "tag_policy_compliance"],
        "azurerm" => &[
            "skip_provider_registration",
            "resource_provider_registrations",
            "resource_providers_to_register",
        ],
        _ if is_google(source) => &[
            "default_labels",
            "add_terraform_attribution_label",
            "terraform_attribution_label_addition_strategy",
        ],
        _ => &[],
    };
    arguments.retain(|name, _| !unused.contains(&name.as_str()));

    if let Some(role) = last_role(arguments).filter(|_| is_aws(source)) {
        let arn = role.get("role_arn").and_then(|arn| arn.known().ok()).unwrap_or_default();
        let partition = arn.as_str().and_then(|arn| arn.split(':').nth(1)).unwrap_or("aws");
        // Session policies add up, so one from the code could give back the right to write.
        role.remove("policy");
        role.insert(
            "policy_arns".into(),
            (&json!([format!("arn:{partition}:iam::aws:policy/ReadOnlyAccess")])).into(),
        );
    }
}

/// For a plan, the root's own azurerm blocks are rewritten not to register anything. One in a module
/// or in JSON is not, so it must not ask to.
pub(super) fn refuse_registration(
    stack: &Stack,
    provider: &ProviderAddress,
    block: &Declared,
) -> Result<(), Problem> {
    let is = |name: &str, harmless: Value| {
        block.field(name).known().is_ok_and(|value| value.is_null() || value == harmless)
    };
    let registers = !(is("resource_provider_registrations", "none".into())
        && is("resource_providers_to_register", json!([]))
        && is("skip_provider_registration", true.into()));
    let has_json = || {
        let mut files = stack
            .root
            .iter()
            .flat_map(|root| std::fs::read_dir(&root.code_dir))
            .flatten()
            .flatten();
        files.any(|file| {
            [".tf.json", ".tofu.json"]
                .iter()
                .any(|end| file.file_name().to_string_lossy().ends_with(end))
        })
    };
    if provider.source.name == "azurerm"
        && registers
        && (!provider.module.0.is_empty() || has_json())
    {
        let cause = format!(
            "a plan would let provider {} register resource providers, which is a write",
            super::identity::name(provider)
        );
        return Err(Problem::new(
            GapCode::PlanFailed,
            cause,
            "use the direct engine, or move the block to a .tf file of the root",
        ));
    }
    Ok(())
}

pub(super) fn prepare_environment(source: &ProviderSource, env: &mut Environment) {
    if source.name == "azurerm" {
        env.retain(|name, _| {
            !matches!(
                name.as_str(),
                "ARM_SKIP_PROVIDER_REGISTRATION" | "ARM_RESOURCE_PROVIDER_REGISTRATIONS"
            )
        });
    }
}

/// Adds the settings that we insist on, and for a state without code, those that it implies.
pub(super) fn complete(
    source: &ProviderSource,
    schemas: &Schemas,
    stack: &Stack,
    items: &[&Item],
    config: &mut Value,
) {
    let Some(config) = config.as_object_mut() else {
        return;
    };
    let has = |name: &str| schemas.provider().block.attributes.contains_key(name);
    let mut implied = |name: &str, value: Option<&String>| {
        if let (None, Some(value)) = (&stack.config, value) {
            config.entry(name).or_insert(value.as_str().into());
        }
    };
    let account = items.iter().find_map(|item| item.scope.account.as_ref());
    match source.name.as_str() {
        "aws" => {
            implied("region", items.iter().find_map(|item| item.scope.region.as_ref()));
            config.insert("max_retries".into(), AWS_ATTEMPTS.into());
        }
        "azurerm" => {
            implied("subscription_id", account);
            config.entry("features").or_insert(json!([{}]));
            // Otherwise configuring the provider registers resource providers, which is a write.
            if has("resource_provider_registrations") {
                config.insert("resource_provider_registrations".into(), "none".into());
            } else {
                config.insert("skip_provider_registration".into(), true.into());
            }
        }
        _ if is_google(source) => implied("project", account),
        _ => {}
    }
}

/// The settings that decide whether two blocks can share a process.
///
/// From version 6 the AWS provider reads each resource in the region that its state holds. A state
/// from an earlier version holds none, and in another region its resources would read as gone.
pub(super) fn shared_settings(
    source: &ProviderSource,
    schemas: &Schemas,
    stack: &Stack,
    items: &[&Item],
    config: &Value,
) -> Value {
    let has_region = |type_name: &str| {
        schemas
            .resource(type_name)
            .is_some_and(|schema| schema.block.attributes.contains_key("region"))
    };
    let names_own_region = |item: &&Item| {
        !has_region(&item.address.type_name)
            || stack.instance(item).attributes["region"]
                .as_str()
                .is_some_and(|region| !region.is_empty())
    };
    let mut shared = config.clone();
    if is_aws(source)
        && has_region("aws_vpc")
        && !items.is_empty()
        && items.iter().all(names_own_region)
        && let Some(region) = config["region"].as_str()
    {
        let partition = ["cn-", "us-gov-", "us-iso-", "us-isob-", "us-isof-", "eu-isoe-", "eusc-"]
            .into_iter()
            .find(|prefix| region.starts_with(prefix));
        shared["region"] = json!({"any in": partition});
    }
    shared
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_is_refused_where_a_modules_azurerm_block_would_register() {
        let refused = |module: &str, block: Value| {
            let provider = format!("{module}provider.azurerm").parse().unwrap();
            refuse_registration(&Stack::default(), &provider, &(&block).into()).is_err()
        };
        assert!(refused("module.a.", json!({"resource_providers_to_register": ["Microsoft.Web"]})));
        assert!(refused("module.a.", json!({"resource_provider_registrations": "all"})));
        assert!(!refused("module.a.", json!({"resource_provider_registrations": "none"})));
        assert!(!refused("", json!({"resource_provider_registrations": "all"})));
    }
}
