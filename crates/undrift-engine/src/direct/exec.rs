//! Keeps commands from the repository from running, unless the user allows it.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use undrift_core::address::{ProviderAddress, ProviderSource};
use undrift_core::declared::Declared;
use undrift_core::gap::{GapCode, Problem};

use super::{clouds, identity};
use crate::context::Context;
use crate::estate::stack::Stack;

/// No kubeconfig or AWS configuration is larger.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// Whether running commands is what the provider is for.
pub(super) fn runs_commands(source: &ProviderSource) -> bool {
    matches!(source.name.as_str(), "external" | "shell" | "toolbox")
}

pub(super) fn refuse_provider(
    context: &Context,
    stack: &Stack,
    provider: &ProviderAddress,
) -> Result<(), Problem> {
    let runs = runs_commands(&provider.source)
        .then(|| format!("the `{}` provider runs a command", provider.source.name));
    refuse(context, stack, provider, runs)
}

/// Refuses an `exec` block, and a file in the repository that names a command for credentials.
pub(crate) fn refuse_in_block(
    context: &Context,
    stack: &Stack,
    provider: &ProviderAddress,
    block: &Declared,
) -> Result<(), Problem> {
    let dir = stack.root.as_ref().map_or(&context.selection.working_dir, |root| &root.code_dir);
    refuse(context, stack, provider, command_in(context, dir, block))
}

/// Refuses state encryption in which the tool would run a command, for the key or the cipher.
pub(crate) fn refuse_in_encryption(context: &Context, stack: &Stack) -> Result<(), Problem> {
    let encryption = stack.encryption();
    let is_external = |kind: &&str| !encryption.field(kind).field("external").is_null();
    let in_backend = stack.root.as_ref().map(|root| context.settings.for_backend(&root.name));
    let allowed = context.selection.allow_exec || in_backend.is_some_and(|it| it.allow_exec());
    match ["key_provider", "method"].into_iter().find(is_external).filter(|_| !allowed) {
        Some(kind) => Err(Problem::new(
            GapCode::ExecNotAllowed,
            format!("the `external` {kind} of its state's encryption runs a command"),
            "pass --allow-exec, or set `allow_exec` for `backend` in undrift.toml",
        )),
        None => Ok(()),
    }
}

/// A plan configures every provider and reads every data source.
pub(crate) fn refuse_in_plan(context: &Context, stack: &Stack) -> Result<(), Problem> {
    refuse_in_encryption(context, stack)?;
    let (Some(config), data) = (&stack.config, BTreeMap::new()) else {
        return Ok(());
    };
    for need in config.requirements() {
        let provider = ProviderAddress::default_for(need.source);
        refuse_provider(context, stack, &provider)?;
    }
    // The tool would fetch what we could not look into.
    if let Some((_, problem)) =
        config.unavailable_modules().into_iter().next().filter(|_| !context.selection.allow_exec)
    {
        return Err(problem);
    }
    for provider in config.provider_blocks() {
        // The overrides play no part in a plan, so an `unset` there hides nothing.
        if let Some(Ok(block)) = stack.evaluator(&data).map(|code| code.provider(&provider)) {
            refuse_in_block(context, stack, &provider, &block)?;
            clouds::refuse_registration(stack, &provider, &block)?;
        }
    }
    Ok(())
}

fn refuse(
    context: &Context,
    stack: &Stack,
    provider: &ProviderAddress,
    cause: Option<String>,
) -> Result<(), Problem> {
    let allowed = context.selection.allow_exec
        || context.settings.for_provider(&stack.name, provider).allow_exec();
    let hint = || {
        format!(
            "pass --allow-exec, or set `allow_exec` for `{}` in undrift.toml",
            identity::name(provider)
        )
    };
    cause
        .filter(|_| !allowed)
        .map_or(Ok(()), |cause| Err(Problem::new(GapCode::ExecNotAllowed, cause, hint())))
}

fn command_in(context: &Context, dir: &Path, value: &Declared) -> Option<String> {
    match value {
        Declared::Object(fields) => {
            let exec = fields
                .get("exec")
                .filter(|exec| !exec.is_null() && **exec != Declared::List(Vec::new()));
            let exec = exec.map(|_| "its `exec` block runs a command".to_owned());
            exec.or_else(|| fields.values().find_map(|field| command_in(context, dir, field)))
        }
        Declared::List(items) => items.iter().find_map(|item| command_in(context, dir, item)),
        Declared::Scalar(path) => {
            let path =
                dir.join(path.as_str()?).canonicalize().ok().filter(|path| path.is_file())?;
            let in_repository =
                path.starts_with(&context.root) || path.starts_with(context.code_root());
            let mut bytes = Vec::new();
            std::fs::File::open(&path)
                .ok()
                .filter(|_| in_repository)?
                .take(MAX_FILE_BYTES)
                .read_to_end(&mut bytes)
                .ok()?;
            let text = String::from_utf8_lossy(&bytes);
            let runs = ["credential_process", "exec:", "\"exec\"", "cmd-path", "\"executable\""]
                .iter()
                .any(|word| text.contains(word));
            runs.then(|| format!("{} names a command for credentials", path.display()))
        }
        Declared::Unknown(_) => None,
    }
}
