//! Starts a provider's process, and sees to it that the process does not outlive us.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, LazyLock, Mutex, mpsc};
use std::time::Duration;

use rustix::process::{Pid, Signal};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::oneshot;
use undrift_core::Environment;
use undrift_core::gap::{GapCode, Problem};

use crate::client::{Client, Protocol};
use crate::lock;
use crate::log::Log;
use crate::store::Build;

const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(60);
const MAX_HANDSHAKE_BYTES: u64 = 4096;
/// A socket's whole path may have 104 bytes on macOS, and go-plugin picks a name of up to 16.
const MAX_TEMP_DIR_BYTES: usize = 64;
const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

/// The surroundings of a provider's process. It inherits no other environment variable.
#[derive(Clone, PartialEq, Eq)]
pub struct Launch {
    pub env: Environment,
    pub working_dir: Option<PathBuf>,
    pub cache_dir: PathBuf,
}

/// A running provider. Dropping it kills the provider and whatever that has started.
pub(crate) struct Process {
    pub(crate) client: Client,
    pub(crate) log: Arc<Log>,
    group: Group,
}

/// The leader of a process group. It is reaped only after the group has been signalled, so its id
/// cannot have gone to another process by then.
struct Group(Mutex<Option<Child>>);

impl Process {
    pub(crate) async fn start(build: &Build, launch: &Launch) -> Result<Self, Problem> {
        let failed = |why: String| {
            let hint = format!(
                "check that {} is a provider built for this platform, and that it may be run",
                build.path.display()
            );
            Problem::new(GapCode::ProviderFailed, format!("{build} did not start: {why}"), hint)
        };
        // Removed once we are connected: the socket takes calls with live credentials from anyone.
        let sockets = socket_folder()
            .map_err(|error| failed(format!("no folder for its socket: {error}")))?;
        let (reader, writer) = io::pipe().map_err(|error| failed(error.to_string()))?;
        let log = Log::follow(reader, &build.source).map_err(|error| failed(error.to_string()))?;

        let mut command = Command::new(&build.path);
        command.env_clear().envs(environment(build, launch));
        command.env("PLUGIN_UNIX_SOCKET_DIR", sockets.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(writer);
        if let Some(folder) = &launch.working_dir {
            command.current_dir(folder);
        }
        let mut child = spawn(command).await.map_err(|error| failed(error.to_string()))?;
        let stdout = child.stdout.take();
        let group = Group(Mutex::new(Some(child)));

        let why = match tokio::time::timeout(HANDSHAKE_DEADLINE, handshake(stdout)).await {
            Ok(Ok(client)) => return Ok(Self { client, log, group }),
            Ok(Err(why)) => why.to_owned(),
            Err(_) => format!("it sent no handshake within {} s", HANDSHAKE_DEADLINE.as_secs()),
        };
        Err(failed(match group.end().await.and_then(|status| status.code()) {
            Some(code) => format!("{why} (exit status {code})"),
            None => why,
        }))
    }

    /// Kills the process. Nothing is lost by that, as it has only been reading.
    pub(crate) async fn end(&self) -> Option<ExitStatus> {
        self.group.end().await
    }
}

impl Group {
    fn kill(&self) -> Option<Child> {
        let child = lock(&self.0).take()?;
        let leader = Pid::from_raw(child.id()?.try_into().ok()?)?;
        let _ = rustix::process::kill_process_group(leader, Signal::KILL);
        Some(child)
    }

    async fn end(&self) -> Option<ExitStatus> {
        self.kill()?.wait().await.ok()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

fn socket_folder() -> io::Result<TempDir> {
    let usual = std::env::temp_dir();
    let fits = usual.is_absolute() && usual.as_os_str().len() <= MAX_TEMP_DIR_BYTES;
    tempfile::Builder::new()
        .prefix("undrift-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(if fits { &usual } else { Path::new("/tmp") })
}

fn environment(build: &Build, launch: &Launch) -> Environment {
    let mut env = launch.env.clone();
    // These would send the log, secrets and all, to a file, or change how the plugin listens.
    let ours = [
        "TF_LOG",
        "TF_ACC",
        "TF_REATTACH",
        "PLUGIN_CLIENT_CERT",
        "PLUGIN_MULTIPLEX",
        "PLUGIN_UNIX_SOCKET",
    ];
    env.retain(|name, _| !ours.iter().any(|prefix| name.starts_with(prefix)));
    let own_log = format!("TF_LOG_PROVIDER_{}", build.source.name.to_uppercase().replace('-', "_"));
    let settings = [
        ("TF_PLUGIN_MAGIC_COOKIE", MAGIC_COOKIE),
        ("PLUGIN_PROTOCOL_VERSIONS", "5,6"),
        // The provider's HTTP exchanges are our evidence; the SDK's own chatter is not.
        ("TF_LOG", "DEBUG"),
        (&own_log, "DEBUG"),
        ("TF_LOG_SDK", "OFF"),
    ];
    // A provider's start is mostly the collection of garbage. This trades some memory for that time.
    env.entry("GOGC".into()).or_insert_with(|| "200".into());
    env.extend(settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
    env
}

/// Spawns from a thread that lasts as long as we do, because Linux sends the parent-death signal
/// when the spawning thread ends, not the process.
async fn spawn(mut command: Command) -> io::Result<Child> {
    type Job = Box<dyn FnOnce() + Send>;
    static SPAWNER: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
        let (sender, jobs) = mpsc::channel::<Job>();
        let thread = std::thread::Builder::new().name("provider-spawner".to_owned());
        // If there is no thread, the channel is closed and every spawn says so.
        let _ = thread.spawn(move || jobs.into_iter().for_each(|job| job()));
        sender
    });

    command.process_group(0).kill_on_drop(true);
    #[cfg(target_os = "linux")]
    die_with_us(&mut command);
    let runtime = tokio::runtime::Handle::current();
    let (sender, child) = oneshot::channel();
    let _ = SPAWNER.send(Box::new(move || {
        let _entered = runtime.enter();
        let _ = sender.send(spawn_when_closed(&mut command));
    }));
    child.await.map_err(|_| io::Error::other("no thread could be started"))?
}

/// A binary that was unpacked a moment ago is busy for as long as any child that was forked during
/// the writing has not yet called `exec`.
fn spawn_when_closed(command: &mut Command) -> io::Result<Child> {
    for _ in 0..50 {
        match command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                std::thread::sleep(Duration::from_millis(20));
            }
            result => return result,
        }
    }
    command.spawn()
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "only the child itself can ask for a parent-death signal")]
fn die_with_us(command: &mut Command) {
    let parent = rustix::process::getpid();
    let arm = move || {
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        let in_time = rustix::process::getppid() == Some(parent);
        if in_time { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) }
    };
    // SAFETY: between fork and exec, `arm` makes two system calls. It neither allocates nor locks.
    unsafe { command.pre_exec(arm) };
}

/// Reads the line that says where the provider listens, and connects. What the line holds is not
/// quoted, since the binary may have printed anything.
async fn handshake(stdout: Option<ChildStdout>) -> Result<Client, &'static str> {
    const SILENT: &str = "it ended without a handshake";
    let mut stdout = BufReader::new(stdout.ok_or(SILENT)?);
    let mut line = Vec::new();
    let _ = (&mut stdout).take(MAX_HANDSHAKE_BYTES).read_until(b'\n', &mut line).await;
    tokio::spawn(async move { tokio::io::copy_buf(&mut stdout, &mut tokio::io::sink()).await });

    let line = String::from_utf8_lossy(&line);
    let (protocol, socket) = match line.trim().split('|').collect::<Vec<_>>()[..] {
        [""] => return Err(SILENT),
        ["1", "5", "unix", socket, "grpc", ..] => (Protocol::V5, socket),
        ["1", "6", "unix", socket, "grpc", ..] => (Protocol::V6, socket),
        ["1", _, _, _, ..] => return Err("it speaks neither plugin protocol 5 nor 6"),
        _ => return Err("its first output is not a plugin handshake"),
    };
    let client = Client::connect(Path::new(socket), protocol).await;
    let client = client.ok_or("its socket refused the connection")?;
    tokio::spawn(client.clone().drain_output());
    Ok(client)
}
