//! Runs `terragrunt render`, and answers for the `tofu` that it takes itself to be calling.
//!
//! For a dependency's outputs, Terragrunt runs `init` and `output`. A real `init` writes to some
//! backends, and knows nothing of the user's read-only roles. So `stand_in.sh` leaves a question in
//! a private directory instead, and prints the answer that appears beside it.

use std::convert::Infallible;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use serde_json::{Map, Value, json};
use undrift_access::process;
use undrift_core::Environment;
use undrift_core::gap::{GapCode, Problem};

use super::code::unprepared;
use super::rendered::Rendered;
use super::{Dependency, Outputs, RenderRequest};
use crate::tool::shadow::private_dir;

const STAND_IN: &str = include_str!("stand_in.sh");
const POLL: Duration = Duration::from_millis(25);
/// How many characters of Terragrunt's own words a problem quotes.
const QUOTED: usize = 300;

/// How the `TG_` variables begin that would make Terragrunt write, or print something else.
const DROPPED_OPTIONS: [&str; 12] = [
    "ALL",
    "BACKEND_",
    "CONFIG",
    "DEPENDENCY_FETCH",
    "FETCH_DEPENDENCY",
    "FILTER",
    "DEBUG",
    "INPUTS_DEBUG",
    "LOG_",
    "PROVIDER_CACHE",
    "RENDER_",
    "WORKING_DIR",
];

pub(super) async fn render(
    request: &RenderRequest<'_>,
    read_outputs: impl AsyncFn(Dependency) -> Result<Outputs, Problem>,
) -> Result<Rendered, Problem> {
    let (dir, env) = (request.dir, request.fetch.env);
    let program = super::program(env)?;
    let io = |error: io::Error| unprepared(dir, &error);
    let private = private_dir(env.get("TMPDIR").map(Path::new)).map_err(io)?;
    let stand_in = private.path().join("tofu");
    fs::write(&stand_in, STAND_IN).map_err(io)?;
    fs::set_permissions(&stand_in, Permissions::from_mode(0o700)).map_err(io)?;

    let mut command = process::command(&program, &without_options(env));
    command.current_dir(dir).env("TMPDIR", private.path());
    command.env("UNDRIFT_PID", std::process::id().to_string());
    command.args(["render", "--json", "--non-interactive", "--no-color", "--log-format=json"]);
    command.args(["--disable-bucket-update", "--backend-require-bootstrap"]);
    command.arg("--tf-path").arg(&stand_in);
    command.arg("--download-dir").arg(private.path().join("downloads"));
    let output = tokio::select! {
        output = process::run(&mut command) => output,
        Err(problem) = answer(private.path(), env, read_outputs) => {
            let cause = format!("cannot read the outputs of a dependency: {}", problem.cause);
            return Err(Problem { cause, ..problem });
        }
    };

    let failed = |why: &str| {
        Problem::new(
            GapCode::InvalidConfig,
            format!("`terragrunt render` failed: {why}"),
            format!("run it in {} to see the whole message", dir.display()),
        )
    };
    let output = output.map_err(|error| failed(&error.to_string()))?;
    match complaint(&String::from_utf8_lossy(&output.stderr), output.status.success()) {
        Some(why) => Err(failed(&why)),
        None if !output.status.success() => Err(failed(&output.status.to_string())),
        None => Rendered::find(&output.stdout).ok_or_else(|| failed("it printed no configuration")),
    }
}

fn without_options(env: &Environment) -> Environment {
    let mut env = env.clone();
    env.retain(|name, _| {
        let option = name.strip_prefix("TG_").or_else(|| name.strip_prefix("TERRAGRUNT_"));
        !option.is_some_and(|option| DROPPED_OPTIONS.iter().any(|it| option.starts_with(it)))
    });
    env
}

/// Answers the stand-in's questions until one cannot be answered.
async fn answer(
    private: &Path,
    env: &Environment,
    read_outputs: impl AsyncFn(Dependency) -> Result<Outputs, Problem>,
) -> Result<Infallible, Problem> {
    let io = |error: io::Error| unprepared(private, &error);
    loop {
        tokio::time::sleep(POLL).await;
        let files: Vec<_> = private.read_dir().map_err(io)?.flatten().map(|it| it.path()).collect();
        for question in files.iter().filter(|it| it.extension().is_some_and(|it| it == "question"))
        {
            let asked = dependency(&fs::read_to_string(question).map_err(io)?, env);
            let outputs = read_outputs(asked).await?.into_iter().map(|(name, value)| {
                (name, json!({"sensitive": false, "type": implied_type(&value), "value": value}))
            });
            fs::write(question, outputs.collect::<Value>().to_string()).map_err(io)?;
            fs::rename(question, question.with_extension("answer")).map_err(io)?;
        }
    }
}

fn dependency(question: &str, env: &Environment) -> Dependency {
    let mut words = question.split('\0');
    let dir = words.next().unwrap_or_default().into();
    let mut env = env.clone();
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"] {
        env.extend(words.next().filter(|it| !it.is_empty()).map(|it| (name.into(), it.into())));
    }
    let settings = words.filter_map(|word| word.strip_prefix("-backend-config="));
    Dependency { dir, backend_config: settings.map(str::to_owned).collect(), env }
}

/// A type, as `output -json` spells it, that holds this value.
fn implied_type(value: &Value) -> Value {
    match value {
        Value::Null | Value::String(_) => "string".into(),
        Value::Bool(_) => "bool".into(),
        Value::Number(_) => "number".into(),
        Value::Array(items) => json!(["tuple", items.iter().map(implied_type).collect::<Value>()]),
        Value::Object(fields) => {
            let types = fields.iter().map(|(name, field)| (name.clone(), implied_type(field)));
            json!(["object", types.collect::<Map<_, _>>()])
        }
    }
}

/// What went wrong, without the source lines and values that Terragrunt quotes.
///
/// `render` also succeeds when it has left out inputs that it could not evaluate, or has put mocks
/// in the place of outputs that it could not read. Only its log says so.
fn complaint(stderr: &str, succeeded: bool) -> Option<String> {
    let log: Vec<Value> =
        stderr.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let at = |level: &'static str| {
        log.iter().filter(move |it| it["level"] == level).filter_map(|it| it["msg"].as_str())
    };
    let diagnostic =
        at("error").find_map(|message| message.strip_prefix("Error: ")).map(|summary| {
            let place = at("error").find_map(|message| message.trim_start().strip_prefix("on "));
            place.map_or_else(|| summary.to_owned(), |place| format!("{place} {summary}"))
        });
    let mocked = at("warn").find(|message| message.contains("fallback to mock outputs"));
    let mocked = mocked.and_then(|message| message.split(", fallback").next());
    let last = at("error").next_back().filter(|_| !succeeded).and_then(|message| {
        message.lines().find(|line| !line.is_empty() && !line.ends_with("occurred:"))
    });
    let why = mocked.map(str::to_owned).or(diagnostic).or(last.map(str::to_owned))?;
    Some(why.chars().take(QUOTED).collect())
}
