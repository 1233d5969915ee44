//! Variables, backends, encryption, lock files and the CLI's own configuration.

use std::collections::BTreeMap;

use serde_json::json;
use undrift_terraform::cli_config::{self, Method};
use undrift_terraform::eval::{BackendOverride, Evaluator};
use undrift_terraform::lockfile;
use undrift_terraform::variables::{self, Inputs};

use super::{Stack, show};

#[test]
fn each_source_of_variables_beats_those_before_it() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i"];
    let declarations =
        names.map(|name| format!("variable \"{name}\" {{ default = \"default\" }}\n")).concat();
    let code =
        format!("{declarations}resource \"a_b\" \"c\" {{ all = [var.{}] }}", names.join(", var."));
    let from = |start: usize, value: &str| -> BTreeMap<String, String> {
        names[start..]
            .iter()
            .chain(&["undeclared"])
            .map(|name| (name.to_string(), value.to_owned()))
            .collect()
    };
    let hcl = |start, value| {
        from(start, value)
            .iter()
            .map(|(name, it)| format!("{name} = \"{it}\"\n"))
            .collect::<String>()
    };
    let mut stack = Stack::new(&[
        ("main.tf", &code),
        ("terraform.tfvars", &hcl(2, "tfvars")),
        ("terraform.tfvars.json", &json!(from(3, "json")).to_string()),
        ("a.auto.tfvars.json", &json!(from(4, "${auto}")).to_string()),
        ("b.auto.tfvars", &hcl(5, "later")),
        ("env/prod.tfvars", &hcl(6, "file")),
    ]);
    stack.env =
        from(1, "env").into_iter().map(|(name, value)| (format!("TF_VAR_{name}"), value)).collect();
    let inputs = Inputs {
        env: &stack.env,
        files: &["env/prod.tfvars".into()],
        assignments: &Vec::from_iter(from(7, "assigned")),
        values: &[("i".to_owned(), json!([1]))].into(),
    };
    let config = stack.load().unwrap();
    let variables = variables::collect(stack.path(), &config, &inputs).unwrap();
    let declared =
        Evaluator::new(&config, &variables, stack.context()).resource(&"a_b.c".parse().unwrap());
    let expected =
        json!(["default", "env", "tfvars", "json", "${auto}", "later", "file", "assigned", [1]]);
    assert_eq!(show(declared.unwrap().arguments.field("all")), expected);
}

const TYPED: &str = r#"
    variable "untyped" { default = "" }
    variable "size" {
      type     = number
      default  = 1
      nullable = false
    }
    variable "rules" { type = list(object({ port = number, open = optional(bool, false) })) }
    resource "a_b" "c" { all = [var.untyped, var.size, var.rules] }"#;

#[test]
fn values_are_converted_to_their_types() {
    let mut stack = Stack::new(&[("main.tf", TYPED), ("terraform.tfvars", "size = null")]);
    stack.set_env("TF_VAR_untyped", "[1]");
    stack.set_env("TF_VAR_rules", "[{ port = \"80\" }]");
    assert_eq!(stack.arguments("a_b.c")["all"], json!(["[1]", 1, [{"port": 80, "open": false}]]));
}

#[test]
fn a_value_that_does_not_fit_is_located_and_not_quoted() {
    for line in
        ["size = \"hunter2\"", "rules = [{ open = true }]", "size = hunter2", "size = \"hunter2"]
    {
        let stack = Stack::new(&[("main.tf", TYPED), ("terraform.tfvars", &format!("\n{line}"))]);
        let cause = stack.shorten(&stack.variables(&stack.load().unwrap()).unwrap_err().cause);
        assert!(cause.starts_with("terraform.tfvars:2:") && !cause.contains("hunter2"), "{cause}");
    }
}

#[test]
fn a_git_crypt_file_makes_unknown_what_it_could_have_set() {
    let stack = Stack::new(&[
        ("main.tf", TYPED),
        ("terraform.tfvars", "\0GITCRYPT\0x"),
        ("a.auto.tfvars", "size = 2"),
    ]);
    assert_eq!(stack.arguments("a_b.c")["all"], json!(["?", 2, "?"]));
    assert!(
        stack.why("a_b.c", "all").contains("terraform.tfvars, which is encrypted with git-crypt")
    );
}

#[test]
fn a_partial_backend_is_completed_in_order() {
    let code = "locals { key = \"app\" }\nterraform {\n backend \"s3\" {\n key = local.key\n region = \"a\"\n }\n}";
    let stack = Stack::new(&[
        ("main.tf", code),
        ("prod.s3.tfbackend", "bucket = \"file\"\nregion = \"b\""),
    ]);
    let pair = |name: &str, value: &str| BackendOverride::Pair(name.to_owned(), value.to_owned());
    let overrides = [
        BackendOverride::File("prod.s3.tfbackend".into()),
        pair("bucket", "[pair]"),
        pair("assume_role", "{ role_arn = \"r\" }"),
    ];
    let backend = stack.ask(|it| it.backend(&overrides)).unwrap().unwrap();
    assert_eq!((backend.kind.as_str(), backend.location.line), ("s3", 3));
    assert_eq!(
        show(&backend.settings),
        json!({"key": "app", "region": "b", "bucket": "[pair]", "assume_role": {"role_arn": "r"}})
    );
    assert!(stack.ask(|it| it.backend(&[BackendOverride::File("none".into())])).is_err());
    assert_eq!(Stack::of("").ask(|it| it.backend(&[])), Ok(None));
}

#[test]
fn encryption_is_merged_with_the_environment() {
    let mut stack = Stack::of(
        r#"
        variable "phrase" { default = "from code" }
        terraform {
          encryption {
            key_provider "pbkdf2" "k" {
              passphrase = var.phrase
              iterations = 1
            }
            method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
            state {
              method = method.aes_gcm.m
              fallback { method = method.unencrypted["old"] }
            }
          }
        }"#,
    );
    let expected = json!({
        "key_provider": {"pbkdf2": {"k": {"passphrase": "from code", "iterations": 2}}},
        "method": {"aes_gcm": {"m": {"keys": "key_provider.pbkdf2.k"}}, "unencrypted": {"old": {}}},
        "state": {"method": "method.aes_gcm.m", "fallback": [{"method": "method.unencrypted.old"}]},
    });
    for text in [
        "key_provider \"pbkdf2\" \"k\" { iterations = 2 }\nmethod \"unencrypted\" \"old\" {}",
        r#"{"key_provider": {"pbkdf2": {"k": {"iterations": 2}}}, "method": {"unencrypted": {"old": {}}}}"#,
    ] {
        stack.set_env("TF_ENCRYPTION", text);
        assert_eq!(show(&stack.ask(|it| it.encryption()).unwrap().unwrap()), expected);
    }
    assert_eq!(Stack::of("").ask(|it| it.encryption()), Ok(None));
}

#[test]
fn a_lock_file_gives_versions_and_hashes() {
    let stack = Stack::new(&[]);
    assert_eq!(lockfile::read(stack.path()), Ok(Vec::new()));
    let lock = "provider \"registry.opentofu.org/hashicorp/aws\" {\n version = \"6.1.0\"\n hashes = [\n \"h1:a\",\n \"zh:b\",\n ]\n}";
    stack.write(".terraform.lock.hcl", lock);
    let locked = lockfile::read(stack.path()).unwrap().remove(0);
    assert_eq!(
        (locked.source.name, locked.version, locked.hashes.join(" ")),
        ("aws".into(), "6.1.0".into(), "h1:a zh:b".into())
    );
    stack.write(".terraform.lock.hcl", lock.replace("6.1.0", "../6"));
    assert!(lockfile::read(stack.path()).unwrap_err().cause.contains(".terraform.lock.hcl:1"));
}

#[test]
fn the_cli_configuration_is_read_from_all_its_places() {
    let mut home = Stack::new(&[
        (
            ".terraformrc",
            r#"
            plugin_cache_dir = "$HOME/plugins" // a comment
            disable_checkpoint = true
            credentials "App.Terraform.io" { token = "from-file" }
            credentials "my-host.example" { token = "overridden" }
            host "example.com" { services = { "modules.v1" = "https://example.com/m/", providers.v1 = "/p/", } }
            provider_installation { filesystem_mirror { path = "/mirror", "include" = ["example.com/*/*", "acme/*"] }
              dev_overrides { "acme/dev" = "/src" }
              network_mirror { url = "https://mirror.example/" }
              direct { exclude = ["*/*/aws"] } }"#,
        ),
        (
            ".terraform.d/credentials.tfrc.json",
            r#"{"credentials": {"tfe.example:8443": {"token": "from-login"}}}"#,
        ),
    ]);
    assert!(cli_config::read(&home.env).unwrap().installation.is_empty());
    let dir = home.path().display().to_string();
    home.set_env("HOME", &dir);
    home.set_env("TF_TOKEN_my__host_example", "from-env");
    let config = cli_config::read(&home.env).unwrap();
    assert_eq!(config.plugin_cache_dir, Some(home.path().join("plugins")));
    let tokens = ["app.terraform.io", "my-host.example:443", "tfe.example:8443", "tfe.example"]
        .map(|host| config.token(host));
    assert_eq!(tokens, [Some("from-file"), Some("from-env"), Some("from-login"), None]);
    assert_eq!(
        Vec::from_iter(config.services["example.com"].values()),
        ["https://example.com/m/", "/p/"]
    );
    let methods: Vec<&Method> = config.installation.iter().map(|it| &it.method).collect();
    let mirrors = (
        Method::FilesystemMirror("/mirror".into()),
        Method::NetworkMirror("https://mirror.example/".into()),
    );
    assert_eq!(methods, [&mirrors.0, &mirrors.1, &Method::Direct]);
    let serving = |source: &str| {
        Vec::from_iter(config.installation.iter().map(|it| it.serves(&source.parse().unwrap())))
    };
    assert_eq!(
        [serving("acme/aws"), serving("hashicorp/tls")],
        [[true, true, false], [false, true, true]]
    );
    assert!(!format!("{config:?}").contains("from-"));

    home.set_env("TF_CLI_CONFIG_FILE", &format!("{dir}/other.rc"));
    assert_eq!(cli_config::read(&home.env).unwrap().token("app.terraform.io"), None);
    home.write("other.rc", "credentials \"a\" {\n token = \"hunter2\n}");
    assert_eq!(
        home.shorten(&cli_config::read(&home.env).unwrap_err().cause),
        "other.rc:2:10: invalid CLI configuration"
    );
}
