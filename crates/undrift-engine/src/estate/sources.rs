//! Stacks that the command line names outright: saved plans, and states with no code beside them.

use std::path::Path;
use std::sync::Arc;

use futures::{StreamExt, stream};
use undrift_core::gap::Problem;
use undrift_terraform::backend::DEFAULT_WORKSPACE;
use undrift_terraform::plan::{self, Plan};
use undrift_terraform::{state, text};

use super::module::{self, blocking};
use super::roots::Root;
use super::stack::Stack;
use super::{AT_ONCE, Estate, fit};
use crate::context::Context;
use crate::{Engine, ScanOptions, planned};

impl Estate {
    pub(super) async fn add_sources(&mut self, context: &Context, options: &ScanOptions) {
        let plans =
            stream::iter(&options.plans).map(|path| saved_plan(context, path, options.unapplied));
        let states = stream::iter(&options.states).map(|uri| loose_states(context, uri));
        let mut stacks: Vec<Stack> = plans.buffered(AT_ONCE).collect().await;
        stacks.extend(states.buffered(AT_ONCE).concat().await);
        for (at, mut stack) in stacks.into_iter().enumerate() {
            // Two plans of one root module go by their files.
            if self.stacks.iter().any(|other| other.name == stack.name) {
                let file = options.plans.get(at).map(|path| context.relative(path));
                stack.name = file.map_or(stack.name, |file| file.to_string_lossy().into_owned());
            }
            self.stacks.push(stack);
        }
    }
}

async fn saved_plan(context: &Context, path: &Path, unapplied: bool) -> Stack {
    let loose = Stack::loose(source_name(context, path));
    let plan = match read(context, path, plan::parse).await {
        Ok(plan) => plan,
        Err(problem) => return Stack { problem: Some(problem), ..loose },
    };
    let stack = with_code(context, path, &plan).await.unwrap_or(loose);
    let mut stack = planned::adopt(stack, &plan, Engine::Plan).await;
    if unapplied {
        let found = planned::unapplied(&stack, &plan);
        stack.observed.iter_mut().for_each(|observed| observed.add_unapplied(found.clone()));
    }
    stack
}

/// A plan's JSON does not carry `ignore_changes`, so look for its code: beside the file, and where
/// the user is.
async fn with_code(context: &Context, path: &Path, plan: &Plan) -> Option<Stack> {
    let here = &context.selection.working_dir;
    let beside = here.join(path).parent().and_then(|dir| dir.canonicalize().ok());
    let state = planned::state(plan, 0);
    for dir in beside.iter().chain([here]).chain(&context.selection.paths) {
        let mut root = Root::at(context, dir);
        root.inputs.values.clone_from(&plan.variables);
        // The plan holds every variable's value, and the files may not be at hand.
        root.inputs.var_files.clear();
        let Ok(config) = module::load(context, &root, false).await else {
            continue;
        };
        if fit(&config, &state) * 2 > plan.resources.len() {
            let variables = module::variables(&root, &root.inputs, &config).ok().map(Arc::new)?;
            let workspace =
                root.inputs.env.get("TF_WORKSPACE").map_or(DEFAULT_WORKSPACE, String::as_str);
            let (config, variables) = (Some(config), Some(variables));
            return Some(Stack {
                selected: true,
                config,
                variables,
                ..Stack::of_root(&root, workspace)
            });
        }
    }
    None
}

async fn loose_states(context: &Context, uri: &str) -> Vec<Stack> {
    let state = read(context, Path::new(uri), state::parse).await;
    vec![Stack::loose(source_name(context, Path::new(uri))).with_state(state).await]
}

async fn read<T: Send + 'static>(
    context: &Context,
    path: &Path,
    parse: fn(&[u8], &str) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let name = source_name(context, path);
    let path = if path == Path::new("-") {
        path.to_owned()
    } else {
        context.selection.working_dir.join(path)
    };
    blocking(move || parse(&text::read_input(&path)?, &name)).await
}

fn source_name(context: &Context, path: &Path) -> String {
    if path == Path::new("-") {
        "standard input".into()
    } else {
        context.relative(path).to_string_lossy().into_owned()
    }
}
