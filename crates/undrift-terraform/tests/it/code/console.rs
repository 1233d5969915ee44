//! Evaluates a table of expressions with both undrift and the real `tofu console`.

use std::fmt::Write;
use std::fs::File;

use base64::Engine;
use serde_json::Value;
use undrift_lab::Sandbox;
use undrift_lab::process::run;

use super::{Stack, show};

/// Expressions, one to a line. An indented line continues the one before, as does a heredoc.
const EXPRESSIONS: &str = include_str!("console/expressions.txt");

#[test]
fn expressions_give_what_tofu_gives() {
    let expressions = expressions();
    let mut code = String::from("locals {\n");
    for (number, expression) in expressions.iter().enumerate() {
        writeln!(code, "e{number} = try([\n{expression}\n], \"fails\")").unwrap();
    }
    let all: Vec<String> =
        (0..expressions.len()).map(|number| format!("local.e{number}")).collect();
    writeln!(code, "all = [{}]\n}}", all.join(", ")).unwrap();
    let stack = Stack::new(&[
        ("main.tf", &code),
        ("inputs.tf", include_str!("console/inputs.tf")),
        ("probe.tf", "resource \"terraform_data\" \"probe\" {\n input = local.all\n}"),
        ("files/a.txt", "alpha\n"),
        ("files/script.tftpl", "cat <<EOF\nEOF\ncat <<END\nEND ${a}\nEND\n"),
        ("files/deep/b.txt", "beta"),
        ("files/deep/.c.json", "{}"),
        (
            "files/list.tftpl",
            "  %{ for i, x in items ~}\n  ${i}=${upper(x)} $${kept}\n%{ endfor ~}\n\n%{ if flag }yes%{ else }no%{ endif }\n",
        ),
        ("question", "base64encode(jsonencode(local.all))\n"),
    ]);

    let sandbox = Sandbox::new().unwrap();
    let mut tofu = sandbox.tofu_command(stack.path()).unwrap();
    let question = File::open(stack.path().join("question")).unwrap();
    let answer = run(tofu.arg("console").stdin(question)).unwrap();
    let json = base64::prelude::BASE64_STANDARD
        .decode(answer.trim().lines().last().unwrap().trim_matches('"'));
    let theirs: Vec<Value> = serde_json::from_slice(&json.unwrap()).unwrap();
    let ours = stack.ask(|it| it.resource(&"terraform_data.probe".parse().unwrap())).unwrap();
    let ours = show(ours.arguments.field("input"));

    assert_eq!(theirs.len(), expressions.len());
    let differences: Vec<String> = (theirs.iter().enumerate())
        .filter(|(number, theirs)| ours[number] != **theirs)
        .map(|(number, theirs)| {
            format!("{}\n  tofu: {theirs}\n  ours: {}", expressions[number], ours[number])
        })
        .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

fn expressions() -> Vec<String> {
    let mut found: Vec<String> = Vec::new();
    let mut in_heredoc = false;
    for line in EXPRESSIONS.lines() {
        match found.last_mut() {
            Some(last) if in_heredoc || line.starts_with(' ') => write!(last, "\n{line}").unwrap(),
            _ if line.is_empty() || line.starts_with('#') => {}
            _ => found.push(line.to_owned()),
        }
        in_heredoc = line.contains("<<EOT")
            || line.contains("<<-EOT")
            || (in_heredoc && line.trim() != "EOT");
    }
    found
}
