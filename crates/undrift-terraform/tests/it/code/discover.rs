//! Telling roots from modules.

use std::os::unix::fs::symlink;

use undrift_terraform::discover::directories;

use super::Stack;

const BACKEND: &str = "terraform {\n  backend \"s3\" {}\n}\n";
const RESOURCE: &str = "resource \"a_b\" \"c\" {}\n";

fn roles(repository: &Stack) -> Vec<String> {
    let found = directories(repository.path()).unwrap().into_iter();
    found.map(|it| repository.shorten(&format!("{} {:?}", it.path.display(), it.role))).collect()
}

#[test]
fn a_root_has_a_backend_or_a_state() {
    let repository = Stack::new(&[
        (".gitignore", "*.tfstate\nlocal\n"),
        ("cloud/main.tofu", "terraform {\r\n  cloud {\r\n  }\r\n}\r\n"),
        ("json/main.tf.json", r#"{"terraform": [{"backend": {"gcs": {}}}]}"#),
        ("local/main.tf", RESOURCE),
        ("local/terraform.tfstate", "{}"),
        ("modules/called/main.tf", RESOURCE),
        ("modules/values/main.tf", "output \"a\" { value = 1 }"),
        ("s3/backend.tf", BACKEND),
        ("s3/main.tf", "module \"m\" { source = \"../modules/called\" }"),
        ("workspaces/main.tf", RESOURCE),
        ("workspaces/terraform.tfstate.d/prod/terraform.tfstate", "{}"),
    ]);
    assert_eq!(
        roles(&repository),
        [
            "cloud Root",
            "json Root",
            "local Root",
            "modules/called Module",
            "modules/values Module",
            "s3 Root",
            "workspaces Root"
        ]
    );
}

#[test]
fn words_in_comments_strings_and_other_blocks_make_no_root() {
    let code = "# terraform { backend \"s3\" {} }\n/* terraform {\n backend \"s3\" {}\n} */\n\
        resource \"a_b\" \"c\" {\n backend {}\n a = \"}${\"{\"} \\\" $${\"\n b = <<-EOT\n}\nterraform {\n backend \"s3\" {\n  EOT\n}\n";
    assert_eq!(roles(&Stack::new(&[("a/main.tf", code)])), ["a Unscanned"]);
}

#[test]
fn broken_code_that_may_hide_a_backend_is_a_root() {
    let repository = Stack::new(&[
        ("called/main.tf", "resource {"),
        ("cut/main.tf", "module \"m\" {\n source = \"../called\"\n a = \"x\n"),
        ("json/main.tf.json", "{\"terraform\": "),
        ("merge/main.tf", "<<<<<<< HEAD\nlocals {}\n=======\n>>>>>>> other\n"),
        ("prose/main.tf", "this is not code\n"),
    ]);
    assert_eq!(
        roles(&repository),
        ["called Module", "cut Root", "json Root", "merge Root", "prose Root"]
    );
}

#[test]
fn tools_folders_are_passed_over_and_links_to_files_are_followed() {
    let repository = Stack::new(&[
        ("a/.terraform/modules/m/main.tf", BACKEND),
        ("a/main.tf", RESOURCE),
        ("backend.shared", BACKEND),
        ("build/CACHEDIR.TAG", ""),
        ("build/copy/main.tf", BACKEND),
        ("node_modules/x/main.tf", BACKEND),
    ]);
    symlink("../backend.shared", repository.path().join("a/backend.tf")).unwrap();
    symlink("..", repository.path().join("a/loop")).unwrap();
    assert_eq!(roles(&repository), ["a Root"]);
}

#[test]
fn a_terragrunt_file_that_others_include_is_no_unit() {
    let repository = Stack::new(&[
        ("live/terragrunt.hcl", "remote_state {\n}\n"),
        (
            "live/vpc/terragrunt.hcl",
            "include {\n}\nterraform {\n source = \"../../modules//vpc\"\n}\ninputs = {}\n",
        ),
        ("modules/vpc/main.tf", RESOURCE),
    ]);
    assert_eq!(roles(&repository), ["live/vpc Terragrunt", "modules/vpc Module"]);
}

#[test]
fn a_path_that_does_not_exist_is_an_error() {
    assert!(directories(&Stack::new(&[]).path().join("none")).unwrap_err().cause.contains("none"));
}
