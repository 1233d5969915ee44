//! Starting and ending providers, and the cache of their schemas.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result};
use serde_json::json;
use undrift_core::gap::GapCode;
use undrift_lab::process::wait_for;
use undrift_lab::procfs::Process;
use undrift_lab::{Sandbox, tools};
use undrift_plugin::{Build, MethodKind, Provider, Store, platform};

use crate::{PATIENCE, launch, request, state};

/// A build whose binary is this shell script, in which `$RANDOM_PROVIDER` is the real provider.
async fn scripted(sandbox: &mut Sandbox, script: &str) -> Result<Build> {
    sandbox.set_env("RANDOM_PROVIDER", tools::RANDOM.provider_binary()?.to_string_lossy());
    let mirror = sandbox.home().join("mirror");
    let package = format!("registry.terraform.io/hashicorp/random/1.0.0/{}", platform());
    let path = sandbox.write(
        mirror.join(package).join("terraform-provider-random"),
        format!("#!/bin/sh\n{script}\n"),
    )?;
    fs::set_permissions(path, Permissions::from_mode(0o755))?;
    find(sandbox).await
}

/// As a new run would, with nothing in memory.
async fn find(sandbox: &Sandbox) -> Result<Build> {
    let request = request(
        sandbox,
        "random",
        vec![MethodKind::FilesystemMirror(sandbox.home().join("mirror"))],
    )?;
    Ok(Store::new(sandbox.cache()).find(&request).await?)
}

const NOTE_START: &str = r#"echo $$ >> started; exec "$RANDOM_PROVIDER""#;

fn started(sandbox: &Sandbox) -> Result<Vec<Process>> {
    sandbox.read("started")?.lines().map(|id| Ok(Process(id.parse()?))).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn schemas_cost_no_extra_start_and_a_damaged_cache_is_fetched_again() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let build = scripted(&mut sandbox, NOTE_START).await?;
    let (store, launch) = (Store::new(sandbox.cache()), launch(&sandbox));
    let (cold, _) =
        tokio::try_join!(store.schemas(&build, &launch), store.schemas(&build, &launch))?;
    let _provider = Provider::start(&build, launch.clone()).await?;
    let warm = store.schemas(&find(&sandbox).await?, &launch).await?;
    assert_eq!(started(&sandbox)?.len(), 1);
    let password = warm.resource("random_password").context("no schema")?;
    assert!(password.block.attributes["result"].sensitive);
    assert_eq!(cold.resource("random_password"), Some(password));

    let file = &tools::files_under(&sandbox.cache())?[0];
    let mut content = fs::read(file)?;
    content[1000] ^= 1;
    fs::write(file, content)?;
    let again = store.schemas(&find(&sandbox).await?, &launch).await?;
    assert!(again.resource_types().eq(cold.resource_types()));
    assert_eq!(started(&sandbox)?.len(), 2);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_provider_and_its_children_end_on_shutdown_and_on_drop() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let script = format!(
        r#"ls -ld "$PLUGIN_UNIX_SOCKET_DIR" > folder; sleep 600 & echo $! >> started; {NOTE_START}"#
    );
    let build = scripted(&mut sandbox, &script).await?;
    let first = Provider::start(&build, launch(&sandbox)).await?;
    let second = Provider::start(&build, launch(&sandbox)).await?;
    assert!(sandbox.read("folder")?.starts_with("drwx------"));
    let processes = started(&sandbox)?;
    assert_eq!(processes.iter().filter(|it| it.is_running()).count(), 4);

    first.configure(&json!({}), PATIENCE).await?;
    first.shutdown().await;
    drop(second);
    wait_for("the providers to end", || processes.iter().all(|it| !it.is_running()).then_some(()))?;
    let late = first.read(&state(&first, "random_pet", &json!({"id": "a"}))).await;
    assert_eq!(late.err().map(|problem| problem.code), Some(GapCode::ProviderFailed));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_provider_outlives_the_thread_that_started_it_and_is_revived_when_killed() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let (build, launch) = (scripted(&mut sandbox, NOTE_START).await?, launch(&sandbox));
    let runtime = tokio::runtime::Handle::current();
    let thread = std::thread::spawn(move || runtime.block_on(Provider::start(&build, launch)));
    let provider = thread.join().ok().context("the thread panicked")??;

    // Spawned, so that this also holds the futures to being `Send`.
    tokio::spawn(async move {
        provider.configure(&json!({}), PATIENCE).await?;
        let attributes = json!({"id": "a", "length": 2});
        let request = state(&provider, "random_pet", &attributes);
        provider.read(&request).await?;
        let [process] = started(&sandbox)?[..] else { anyhow::bail!("it was started twice") };
        let id = rustix::process::Pid::from_raw(process.0.try_into()?).context("no id")?;
        rustix::process::kill_process(id, rustix::process::Signal::KILL)?;
        let (reading, exchanges) = provider.read_witnessed(&request).await?;
        assert!(reading.live == Some(reading.recorded) && exchanges.is_empty());
        assert_eq!(started(&sandbox)?.len(), 2);
        Ok(())
    })
    .await?
}

#[tokio::test(flavor = "multi_thread")]
async fn a_binary_that_is_no_provider_is_reported_without_its_output() -> Result<()> {
    for (script, expected) in [
        ("echo hunter2 >&2; exit 3", "it ended without a handshake (exit status 3)"),
        ("echo hunter2; sleep 600", "its first output is not a plugin handshake"),
        ("yes hunter2 | tr -d '\\n'", "its first output is not a plugin handshake"),
        ("echo '1|4|unix|hunter2|netrpc'; sleep 600", "it speaks neither plugin protocol 5 nor 6"),
    ] {
        let mut sandbox = Sandbox::new()?;
        let build = scripted(&mut sandbox, script).await?;
        let problem =
            Provider::start(&build, launch(&sandbox)).await.err().context("it started")?;
        assert_eq!(
            problem.cause,
            format!("provider hashicorp/random 1.0.0 did not start: {expected}")
        );
    }
    Ok(())
}
