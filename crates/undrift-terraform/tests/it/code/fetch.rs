//! Fetching modules, from local git repositories and a loopback registry written from the protocol's
//! documentation.

use std::io::{Cursor, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::{Arc, Mutex};

use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use undrift_lab::http::{Response, Server};
use undrift_lab::process::run;
use undrift_terraform::cli_config;
use undrift_terraform::modules::{FetchOptions, Fetcher};

use super::Stack;

/// A root that calls one module with each of these arguments, as `m0`, `m1` and so on.
fn calling(arguments: &[String]) -> Stack {
    let call = |(number, arguments)| format!("module \"m{number}\" {{\n{arguments}\n}}\n");
    let mut stack = Stack::of(&arguments.iter().enumerate().map(call).collect::<String>());
    let home = stack.path().join("home").display().to_string();
    stack.set_env("HOME", &home);
    stack.set_env("PATH", &std::env::var("PATH").unwrap());
    stack.set_env("GIT_CONFIG_NOSYSTEM", "1");
    stack.module_cache = Some(stack.path().join("cache"));
    stack
}

fn source(text: impl AsRef<str>) -> String {
    format!("source = \"{}\"", text.as_ref())
}

fn module(version: &str) -> String {
    format!("resource \"a_b\" \"c\" {{ version = \"{version}\" }}\n")
}

async fn fetch_with(fetcher: &Fetcher, stack: &Stack) -> Vec<String> {
    let cli = cli_config::read(&stack.env).unwrap();
    let options =
        FetchOptions { env: &stack.env, cache: stack.module_cache.clone().unwrap(), cli: &cli };
    let problems = assert_send(fetcher.fetch(stack.path(), &options)).await;
    problems.iter().map(|problem| stack.shorten(&problem.cause)).collect()
}

async fn fetch(stack: &Stack) -> Vec<String> {
    fetch_with(&Fetcher::default(), stack).await
}

fn assert_send<T: Send>(value: T) -> T {
    value
}

fn versions(stack: &Stack, count: usize) -> Value {
    (0..count)
        .map(|number| stack.arguments(&format!("module.m{number}.a_b.c"))["version"].take())
        .collect()
}

struct Repository(Stack);

impl Repository {
    fn new() -> Self {
        let repository = Self(Stack::new(&[]));
        repository.git(&["init", "--quiet", "--initial-branch=main"]);
        repository
    }

    fn git(&self, arguments: &[&str]) -> String {
        let mut command = Command::new("git");
        command.env_clear().env("PATH", std::env::var("PATH").unwrap()).current_dir(self.0.path());
        command.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        run(command.args(arguments)).unwrap().trim().to_owned()
    }

    fn commit(&self, name: &str, text: &str) -> String {
        self.0.write(name, text);
        self.git(&["add", "."]);
        self.git(&["commit", "--quiet", "--message=change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    fn source(&self, rest: &str) -> String {
        format!("git::file://{}{rest}", self.0.path().display())
    }
}

#[tokio::test]
async fn fixed_refs_are_fetched_once_and_branches_each_run() {
    let repository = Repository::new();
    let first = repository.commit("vpc/main.tf", &module("first"));
    repository.git(&["tag", "--annotate", "--message=release", "v1.0.0"]);
    repository.git(&["tag", "v1"]);
    repository.commit("vpc/main.tf", &module("second"));
    let refs = ["v1.0.0", &first, &first[..8], "v1", "main&depth=1", ""];
    let stack = calling(&refs.map(|name| source(repository.source(&format!("//vpc?ref={name}")))));
    assert_eq!(stack.load().unwrap().unavailable_modules().len(), 6);
    let run = Fetcher::default();
    assert_eq!(tokio::join!(fetch_with(&run, &stack), fetch(&stack)), (vec![], vec![]));
    let fetched = json!(["first", "first", "first", "first", "second", "second"]);
    assert_eq!(versions(&stack, 6), fetched);

    repository.commit("vpc/main.tf", &module("third"));
    repository.git(&["tag", "--force", "v1.0.0"]);
    repository.git(&["tag", "--force", "v1"]);
    fetch_with(&run, &stack).await;
    assert_eq!(versions(&stack, 6), fetched);
    fetch(&stack).await;
    let refreshed = json!(["first", "first", "first", "third", "third", "third"]);
    assert_eq!(versions(&stack, 6), refreshed);

    drop(repository);
    assert!(fetch(&stack).await.is_empty());
    assert_eq!(versions(&stack, 6), refreshed);
}

#[tokio::test]
async fn a_fetched_module_has_its_own_modules_and_files_and_no_hook_runs() {
    let (outer, inner) = (Repository::new(), Repository::new());
    inner.commit("note.txt", "inner");
    inner.commit(
        "main.tf",
        "resource \"a_b\" \"c\" { all = [path.module, file(\"${path.module}/note.txt\")] }",
    );
    outer.commit("a/main.tf", "module \"b\" { source = \"../b\" }");
    outer.commit("b/main.tf", &format!("module \"c\" {{ {} }}", source(inner.source(""))));
    let mut stack = calling(&[source("git@git.invalid:acme/outer.git//a")]);
    let (home, outer_path) = (stack.env["HOME"].clone(), outer.0.path().display());
    stack.write("home/.gitconfig", format!(
        "[url \"file://{outer_path}\"]\ninsteadOf = ssh://git@git.invalid/acme/outer.git\n[core]\nhooksPath = {home}\nsshCommand = false\n"
    ));
    stack.write("home/post-checkout", format!("#!/bin/sh\ntouch {home}/ran\n"));
    std::fs::set_permissions(format!("{home}/post-checkout"), PermissionsExt::from_mode(0o755))
        .unwrap();
    stack.set_env("GIT_DIR", &format!("{home}/elsewhere"));
    assert_eq!(fetch(&stack).await, [""; 0]);
    assert_eq!(
        stack.arguments("module.m0.module.b.module.c.a_b.c")["all"],
        json!([".terraform/modules/m0.b.c", "inner"])
    );
    assert!(
        !stack.path().join("home/ran").exists() && !stack.path().join("home/elsewhere").exists()
    );
}

#[tokio::test]
async fn a_failure_names_the_call_and_no_password() {
    let repository = Repository::new();
    repository.commit("main.tf", &module("first"));
    let server =
        Server::start(|_| Response::new(401, "").with_header("WWW-Authenticate", "Basic")).unwrap();
    let stack = calling(&[
        source(repository.source("?ref=none")),
        source(repository.source("/none")),
        source(format!("git::http://me:hunter2@{}/a.git", server.address())),
        source(format!("http://{}/a.zip?token=hunter2", server.address())),
    ]);
    let problems = fetch(&stack).await;
    let expected =
        [(1, "no such `ref`"), (4, "no such repository"), (7, "refused"), (10, "HTTP 401")];
    assert_eq!(problems.len(), expected.len());
    for (cause, (line, why)) in problems.iter().zip(expected) {
        assert!(
            cause.starts_with(&format!("main.tf:{line}: "))
                && cause.contains(why)
                && !cause.contains("hunter2"),
            "{cause}"
        );
    }
}

fn zip(name: &str, text: &str) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(text.as_bytes()).unwrap();
    archive.finish().unwrap().into_inner()
}

/// As a forge makes one: everything under one folder. Here the code is behind a link.
fn tarball(text: &str) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Default::default()));
    let mut header = tar::Header::new_gnu();
    header.set_size(text.len() as u64);
    archive.append_data(&mut header, "acme-vpc-abc/shared/code", text.as_bytes()).unwrap();
    header.set_size(0);
    header.set_entry_type(tar::EntryType::Symlink);
    archive.append_link(&mut header, "acme-vpc-abc/main.tf", "shared/code").unwrap();
    archive.into_inner().unwrap().finish().unwrap()
}

#[tokio::test]
async fn a_registry_gives_the_newest_version_that_fits() {
    let repository = Repository::new();
    repository.commit("vpc/main.tf", &module("git"));
    let store = Server::start(|request| match request.header("authorization") {
        None => Response::new(200, zip("main.tf", &module("zip"))),
        Some(_) => Response::new(400, "the token was sent to another origin"),
    })
    .unwrap();
    let (git, store_url, requests) =
        (repository.source("//vpc"), store.url(), Arc::new(Mutex::new(Vec::new())));
    let log = Arc::clone(&requests);
    let registry = Server::start(move |request| {
        log.lock().unwrap().push(request.path().to_owned());
        let listed =
            ["1.0.0", "1.10.0", "1.2.0", "2.0.0", "3.0.0-rc1"].map(|it| json!({"version": it}));
        match request.path().trim_start_matches("/v1/acme/vpc/aws/") {
            "/files/vpc" => Response::new(200, tarball(&module("tarball"))),
            _ if request.header("authorization") != Some("Bearer fake-token") => {
                Response::new(404, "")
            }
            "versions" => Response::json(200, &json!({"modules": [{"versions": listed}]})),
            "1.0.0/download" => Response::new(204, "").with_header("X-Terraform-Get", &git),
            "1.10.0/download" => Response::new(204, "")
                .with_header("X-Terraform-Get", "/files/vpc//*?archive=tar.gz"),
            "2.0.0/download" => Response::json(
                200,
                &json!({"location": "./vpc.zip", "use_registry_credentials": true}),
            ),
            "2.0.0/vpc.zip" => Response::new(302, "").with_header("Location", &store_url),
            _ => Response::new(404, ""),
        }
    })
    .unwrap();
    let call = |version: &str| {
        format!("{}\nversion = \"{version}\"", source("registry.invalid/acme/vpc/aws"))
    };
    let mut stack = calling(&["1.0.0", "~> 1.1", ">= 1", "4"].map(call));
    let services = format!(
        "host \"registry.invalid\" {{ services = {{ \"modules.v1\" = \"{}/v1\" }} }}",
        registry.url()
    );
    stack.write("home/.terraformrc", services);
    assert_eq!(fetch(&stack).await.len(), 4);

    stack.set_env("TF_TOKEN_registry_invalid", "fake-token");
    let unfit = "main.tf:13: cannot fetch registry.invalid/acme/vpc/aws: no published version fits its `version`";
    assert_eq!(fetch(&stack).await, [unfit]);
    assert_eq!(versions(&stack, 3), json!(["git", "tarball", "zip"]));

    requests.lock().unwrap().clear();
    fetch(&stack).await;
    assert_eq!(*requests.lock().unwrap(), ["/v1/acme/vpc/aws/versions"; 3]);
}

#[tokio::test]
async fn archives_are_verified_and_kept_inside_the_cache() {
    let good = zip("vpc/main.tf", &module("zip"));
    let checksum = hex::encode(Sha256::digest(&good));
    let server = Server::start(move |request| match request.target.as_str() {
        "/good.zip" => Response::new(200, good.clone()),
        "/page?terraform-get=1" => Response::new(
            200,
            "<html><meta name=\"terraform-get\" content=\"./good.zip//vpc\"></html>",
        ),
        "/climbs.zip" => Response::new(200, zip("../../../escaped.tf", "")),
        "/cut.tgz" => Response::new(200, &tarball(&module("cut"))[..60]),
        _ => Response::new(200, "a login page"),
    })
    .unwrap();
    let paths = [
        &format!("good.zip//vpc?checksum=sha256:{checksum}"),
        "page",
        "good.zip?checksum=sha256:00",
        "climbs.zip",
        "cut.tgz",
        "other.zip",
    ];
    let stack = calling(&paths.map(|path| source(format!("{}/{path}", server.url()))));
    let problems = fetch(&stack).await;
    assert_eq!(versions(&stack, 2), json!(["zip", "zip"]));
    assert_eq!(problems.len(), 4);
    for (cause, why) in
        problems.iter().zip(["`checksum`", "leads out", "cannot be unpacked", "not an archive"])
    {
        assert!(cause.contains(why), "{cause}");
    }
    assert!(!stack.path().join("cache/escaped.tf").exists());
}
