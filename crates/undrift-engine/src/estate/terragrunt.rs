//! Makes a Terragrunt unit a root like any other, when the user allows it.

use std::sync::Arc;

use undrift_core::gap::{GapCode, Problem};
use undrift_terraform::backend::DEFAULT_WORKSPACE;
use undrift_terraform::cli_config;
use undrift_terraform::discover::Role;
use undrift_terraform::modules::FetchOptions;
use undrift_terraform::terragrunt::{self, Dependency, Outputs, RenderRequest, Unit};

use super::module;
use super::roots::{Inputs, Root};
use crate::context::Context;

/// Rendering may take this many times as long as one read, since it reads other states.
const READS_PER_UNIT: u32 = 5;

/// Why a unit cannot be rendered, as far as that is known without trying.
pub(crate) fn obstacle(context: &Context, root: &Root) -> Option<Problem> {
    if context.selection.allow_exec || context.settings.terragrunt {
        return root.problem.clone().or_else(|| terragrunt::program(&root.inputs.env).err());
    }
    Some(Problem::new(
        GapCode::ExecNotAllowed,
        "it is a Terragrunt unit, and rendering one can run commands from the repository",
        "pass --allow-exec, or set `terragrunt = true` in undrift.toml",
    ))
}

/// A unit with its rendered code and inputs, or with a problem. Any other root is left as it is.
pub(super) async fn render(context: &Context, mut root: Root) -> Root {
    if root.role == Role::Terragrunt {
        match unit(context, &root).await {
            Ok(unit) => adopt(context, &mut root, Arc::new(unit)),
            Err(problem) => root.problem = Some(problem),
        }
    }
    root
}

async fn unit(context: &Context, root: &Root) -> Result<Unit, Problem> {
    obstacle(context, root).map_or(Ok(()), Err)?;
    let env = &root.inputs.env;
    let request = RenderRequest {
        dir: &root.code_dir,
        fetcher: &context.modules,
        fetch: &FetchOptions { env, cache: module::cache(context), cli: &cli_config::read(env)? },
        deadline: context.timeout.saturating_mul(READS_PER_UNIT),
    };
    terragrunt::render(&request, async |dependency| outputs(context, root, dependency).await).await
}

/// Reads a dependency's state, with the overrides for the backend of the unit that needs it.
async fn outputs(context: &Context, of: &Root, dependency: Dependency) -> Result<Outputs, Problem> {
    let Dependency { dir, backend_config, env } = dependency;
    let inputs = Inputs { backend_config, env, ..Inputs::default() };
    let root = Root { code_dir: dir.clone(), dir, inputs, ..of.clone() };
    let config = module::load(context, &root, false).await?;
    let backend = context.backends.open(&module::backend(context, &root, &config)?).await?;
    let workspace = root.inputs.env.get("TF_WORKSPACE").filter(|name| !name.is_empty());
    Ok(backend.read(workspace.map_or(DEFAULT_WORKSPACE, String::as_str)).await?.outputs)
}

/// The unit's inputs come first, so that the user's settings and flags beat them.
fn adopt(context: &Context, root: &mut Root, unit: Arc<Unit>) {
    let inputs = &mut root.inputs;
    for item in inputs.var_files.iter_mut().chain(&mut inputs.backend_config) {
        if item.starts_with("../") {
            *item = root.code_dir.join(&*item).to_string_lossy().into_owned();
        }
    }
    inputs.var_files.splice(..0, unit.var_files.iter().cloned());
    inputs.assignments.splice(..0, unit.vars.iter().cloned());
    inputs.backend_config.splice(..0, unit.backend_config.iter().cloned());
    inputs.env.clone_from(&unit.env);
    root.code_dir = unit.dir().to_owned();
    if let Ok(mut units) = context.units.lock() {
        units.push(Arc::clone(&unit));
    }
    root.unit = Some(unit);
}
