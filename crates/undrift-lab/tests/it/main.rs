//! The lab against its real parts. A fault that clients do not recognise would make other tests
//! pass for nothing.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use anyhow::Result;
use serde_json::json;
use undrift_lab::aws::{Fault, Moto};
use undrift_lab::http::{self, ClosedPort, Reply, Request, Server};
use undrift_lab::process::{Daemon, run, wait_for};
use undrift_lab::procfs::Process;
use undrift_lab::{Kube, Sandbox, tools};

#[test]
fn accounts_and_regions_are_separate() -> Result<()> {
    let moto = Moto::start()?;
    let elsewhere = moto.api().in_account("222222222222").in_region("eu-west-1");
    let topic = elsewhere.call("sns", "create_topic", json!({ "Name": "alerts" }))?;
    assert_eq!(topic["TopicArn"], "arn:aws:sns:eu-west-1:222222222222:alerts");
    assert_eq!(moto.api().call("sns", "list_topics", json!({}))?["Topics"], json!([]));
    let error =
        moto.api().call("sns", "get_topic_attributes", json!({ "TopicArn": "none" })).unwrap_err();
    assert!(error.to_string().starts_with("sns get_topic_attributes failed"), "{error}");
    Ok(())
}

#[test]
fn an_sdk_understands_the_faults_of_each_protocol() -> Result<()> {
    const CLIENT: &str = "
import boto3, botocore.exceptions
for service, operation in [('ec2', 'describe_vpcs'), ('s3', 'list_buckets'), ('iam', 'list_roles'),
        ('logs', 'describe_log_groups'), ('lambda', 'list_functions'), ('sts', 'get_caller_identity')]:
    try:
        print(getattr(boto3.client(service), operation)()['Account'])
    except botocore.exceptions.ClientError as error:
        print(error.response['Error']['Code'])
";
    let moto = Moto::start()?;
    let proxy = moto.proxy()?;
    proxy.inject(|call| call.service != "sts", Fault::Deny);
    let mut sandbox = Sandbox::new()?;
    sandbox.use_aws(&proxy.url())?;
    sandbox.set_env("AWS_DEFAULT_REGION", "us-east-1");

    let printed = run(sandbox.command(tools::MOTO.bin("python")?).args(["-c", CLIENT]))?;
    assert_eq!(
        printed.lines().collect::<Vec<_>>().join(" "),
        "UnauthorizedOperation AccessDenied AccessDenied AccessDeniedException AccessDeniedException 123456789012"
    );
    let calls = proxy.calls();
    assert_eq!(calls[0].to_string(), "ec2 DescribeVpcs");
    assert_eq!(calls[1].to_string(), "s3 GET /");
    assert_eq!(calls[3].to_string(), "logs DescribeLogGroups");
    assert!(calls.iter().all(|call| call.is_read() && call.access_key == "test"));
    Ok(())
}

#[test]
fn tofu_applies_from_the_mirror_and_reaches_nothing_else() -> Result<()> {
    tools::RANDOM.install()?;
    let sandbox = Sandbox::new()?;
    sandbox.write("pet/main.tf", r#"resource "random_pet" "name" { length = 3 }"#)?;
    sandbox.apply("pet")?;
    assert_eq!(sandbox.attributes("pet", "random_pet.name")?["length"], 3);
    assert!(sandbox.plan_json("pet", &[])?.contains("no-op"));
    assert!(sandbox.command("tofu").output().is_err(), "tofu is on the PATH");
    assert_eq!(sandbox.stray_requests(), [""; 0]);

    let root = sandbox.root();
    drop(sandbox);
    assert!(!root.exists());
    Ok(())
}

#[test]
fn a_cut_connection_and_a_closed_port_are_errors() -> Result<()> {
    let server = Server::start(|_| Reply::Cut)?;
    assert!(http::send(server.address(), &Request::new("GET", "/")).is_err());
    let closed = ClosedPort::reserve()?;
    assert!(TcpStream::connect(closed.url().trim_start_matches("http://")).is_err());
    Ok(())
}

/// Runs itself again as the owner, and kills that process.
#[test]
fn a_daemon_ends_when_its_owner_is_killed() -> Result<()> {
    const IS_OWNER: &str = "UNDRIFT_LAB_IS_OWNER";
    if std::env::var_os(IS_OWNER).is_some() {
        let spawner = std::thread::spawn(|| Daemon::spawn(Command::new("sleep").arg("600")));
        let daemon = spawner.join().unwrap()?;
        eprintln!("{}", daemon.id());
        return Ok(std::io::stdin().read_line(&mut String::new()).map(drop)?);
    }

    let mut owner = Command::new(std::env::current_exe()?);
    owner
        .args(["--exact", "a_daemon_ends_when_its_owner_is_killed", "--nocapture"])
        .env(IS_OWNER, "1");
    let mut owner =
        owner.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let daemon =
        Process(BufReader::new(owner.stderr.take().unwrap()).lines().next().unwrap()?.parse()?);
    assert!(daemon.is_running(), "the daemon ended with the thread that started it");
    owner.kill()?;
    owner.wait()?;
    wait_for("the daemon to end", || (!daemon.is_running()).then_some(()))
}

#[test]
fn the_api_server_keeps_objects() -> Result<()> {
    let kube = Kube::start()?;
    let made = kube.request(
        "POST",
        "/api/v1/namespaces/default/configmaps",
        json!({ "metadata": { "name": "a" } }),
    )?;
    assert_eq!(made["metadata"]["name"], "a");
    Ok(())
}
