//! What discovery needs to know of a directory's files, read from their tokens alone.

use std::path::Path;

use crate::config::syntax::lexer::{Bracket, Kind, Lexer};
use crate::config::syntax::{self, Layout};

#[derive(Default)]
pub(super) struct Outline {
    pub(super) backend: bool,
    /// Whether the backend block is `{}`, as it is where Terragrunt fills it in.
    pub(super) empty_backend: bool,
    /// Whether it has providers, resources or module calls.
    pub(super) deploys: bool,
    /// Whether it has Terragrunt's `include`.
    pub(super) includes: bool,
    /// Whether a file is so damaged that it could hide a backend.
    pub(super) broken: bool,
    /// The sources of module calls, and of Terragrunt's `terraform` block.
    pub(super) sources: Vec<String>,
}

impl Outline {
    /// `None` if there are no files.
    pub(super) fn of<'n>(dir: &Path, names: impl Iterator<Item = &'n str>) -> Option<Self> {
        let mut outline: Option<Self> = None;
        for name in names {
            let (outline, path) = (outline.get_or_insert_default(), dir.join(name));
            match syntax::read_text(&path) {
                Ok(text) if name.ends_with(".json") => outline.add_json(&path, &text),
                Ok(text) => outline.add_native(&text),
                Err(_) => outline.broken = true,
            }
        }
        outline
    }

    fn add_json(&mut self, path: &Path, text: &str) {
        let Ok(body) = syntax::parse(path, text, Layout::Module) else {
            self.broken = true;
            return;
        };
        for block in &body.blocks {
            self.add_block(&block.kind);
            for inner in &block.body.blocks {
                self.add_inner(&block.kind, &inner.kind, None);
            }
            let source = block.body.attribute("source").and_then(|source| source.expr.as_text());
            self.add_inner(&block.kind, "source", source);
        }
    }

    fn add_native(&mut self, text: &str) {
        let mut lexer = Lexer::new(text);
        let (mut block, mut at_start, mut in_header) = ("", true, false);
        while let Some(token) = lexer.next() {
            let word = &text[token.bytes.clone()];
            match (token.kind, lexer.depth()) {
                (Kind::Comment, _) => continue,
                (Kind::Word, 0) if at_start => {
                    (block, in_header) = (word, true);
                    self.add_block(word);
                }
                (Kind::Word, 1) if at_start => {
                    let line = text[token.bytes.end..].split('\n').next().unwrap_or_default();
                    self.empty_backend |=
                        word == "backend" && line.replace(' ', "").contains("\"{}");
                    self.add_inner(block, word, line.split('"').nth(1));
                }
                (Kind::Open(Bracket::Brace), 1) => in_header = false,
                // At the top level there are only blocks, each opened on its first line.
                (Kind::Newline, 0) => self.broken |= in_header,
                (Kind::Symbol(_), 0) => self.broken = true,
                _ => {}
            }
            at_start = matches!(token.kind, Kind::Newline | Kind::Open(Bracket::Brace));
        }
        self.broken |= in_header || !lexer.balanced();
    }

    fn add_block(&mut self, kind: &str) {
        self.deploys |= matches!(kind, "provider" | "resource" | "module");
        self.includes |= kind == "include";
    }

    fn add_inner(&mut self, block: &str, name: &str, text: Option<&str>) {
        match (block, name) {
            ("terraform", "backend" | "cloud") => self.backend = true,
            ("module" | "terraform", "source") => self.sources.extend(text.map(str::to_owned)),
            _ => {}
        }
    }
}
