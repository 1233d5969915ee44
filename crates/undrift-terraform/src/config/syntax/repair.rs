//! Parses the valid HCL that hcl-edit refuses, by respelling it.
//!
//! Terraform lets an object name a key twice, allows a line break or a comment anywhere inside
//! brackets, and lets a line of a heredoc start with its delimiter. hcl-edit also reads an empty
//! heredoc as running on to the next one of the same name.

use std::borrow::Cow;

use hcl_edit::parser::Error;

use super::lexer::{Bracket, Kind, Lexer};

/// The most repeated object keys in one file. Each costs another parse.
const MAX_REPEATED_KEYS: usize = 64;

/// hcl-edit recurses for each of its 64 levels of nesting, with large frames in a debug build.
const PARSER_STACK_BYTES: usize = 8 << 20;

/// The text that was given to the parser.
pub(super) struct Respelled<'t> {
    pub(super) text: Cow<'t, str>,
    /// Where bytes were inserted and how many, in the order in which it was done.
    insertions: Vec<(usize, usize)>,
}

pub(super) struct Refusal {
    pub(super) offset: usize,
    pub(super) message: String,
}

/// Parses `text`, and hands the tree to `lower`.
pub(super) fn parse<T, U>(
    text: &str,
    parser: fn(&str) -> Result<T, Error>,
    is_template: bool,
    lower: impl FnOnce(&T, &Respelled<'_>) -> U,
) -> Result<U, Refusal> {
    stacker::maybe_grow(PARSER_STACK_BYTES, PARSER_STACK_BYTES, || {
        let mut source = Respelled { text: Cow::Borrowed(text), insertions: Vec::new() };
        if text.contains("<<") {
            source.text = Cow::Owned(respell(text, is_template, mend_heredocs));
        }
        let mut joined = false;
        loop {
            let error = match parser(&source.text) {
                Ok(tree) => return Ok(lower(&tree, &source)),
                Err(error) => error,
            };
            let offset = error.location().offset();
            if error.message().contains("redefined object key") && source.wrap_key(offset) {
                continue;
            }
            if joined {
                let message = error.message().replace('\n', " ");
                return Err(Refusal { offset: source.original(offset), message });
            }
            joined = true;
            source.text = Cow::Owned(respell(&source.text, is_template, join_lines));
        }
    })
}

impl Respelled<'_> {
    /// The offset in the user's text.
    pub(super) fn original(&self, offset: usize) -> usize {
        self.insertions.iter().rev().fold(offset, |offset, &(at, length)| {
            if offset > at { offset.saturating_sub(length).max(at) } else { offset }
        })
    }

    /// Puts the key at `offset` in parentheses, after which the parser takes it for another key.
    fn wrap_key(&mut self, offset: usize) -> bool {
        let Some(rest) = self.text.get(offset..) else { return false };
        let mut lexer = Lexer::new(rest);
        let mut tokens = 0;
        let mut last = None;
        while let Some(token) = lexer.next() {
            if lexer.depth() == 0 && matches!(token.kind, Kind::Symbol(b'=' | b':')) {
                break;
            }
            tokens += 1;
            last = Some(token);
        }
        let Some(last) = last.filter(|_| self.insertions.len() < 2 * MAX_REPEATED_KEYS) else {
            return false;
        };
        let bare = tokens == 1 && last.kind == Kind::Word;
        let (open, close) = if bare { ("(\"", "\")") } else { ("(", ")") };
        for (at, bracket) in [(offset + last.bytes.end, close), (offset, open)] {
            self.text.to_mut().insert_str(at, bracket);
            self.insertions.push((at, bracket.len()));
        }
        true
    }
}

/// Applies a change under which every byte keeps its offset.
fn respell(text: &str, is_template: bool, change: fn(&str) -> String) -> String {
    // The lexer starts in code, so a bare template is read as a heredoc that never ends.
    let prefix = if is_template { "<<no-such-line-ends-this\n" } else { "" };
    change(&format!("{prefix}{text}")).split_off(prefix.len())
}

/// Makes each empty heredoc a string, and changes the first letter of a delimiter that also occurs
/// inside its heredoc.
fn mend_heredocs(text: &str) -> String {
    let mut renamed = text.to_owned();
    let mut open = Vec::new();
    for token in Lexer::new(text) {
        if token.kind == Kind::Open(Bracket::Heredoc) {
            open.push(token.bytes);
        } else if token.kind == Kind::Close(Bracket::Heredoc)
            && let Some(start) = open.pop()
        {
            let (body, delimiter) =
                (&text[start.end..token.bytes.start], text[token.bytes.clone()].trim());
            if body.trim_start_matches('\r') == "\n" {
                let whole = start.start..token.bytes.end;
                renamed.replace_range(
                    whole.clone(),
                    &("\"\"".to_owned() + &" ".repeat(whole.len() - 2)),
                );
                continue;
            }
            let Some(rest) = delimiter.get(1..).filter(|_| body.contains(delimiter)) else {
                continue;
            };
            if let Some(unused) =
                ('A'..='Z').map(|first| format!("{first}{rest}")).find(|it| !body.contains(it))
            {
                for end in [start.end, token.bytes.end] {
                    renamed.replace_range(end - unused.len()..end, &unused);
                }
            }
        }
    }
    renamed
}

/// Blanks the line breaks and comments that have no meaning.
fn join_lines(source: &str) -> String {
    let mut bytes = source.as_bytes().to_vec();
    let mut ignoring = Vec::new();
    let mut previous = Kind::Newline;
    let mut after_brace = 0;
    for token in Lexer::new(source) {
        match token.kind {
            Kind::Open(bracket) => {
                ignoring.push(bracket != Bracket::Brace);
                after_brace = token.bytes.end;
            }
            Kind::Close(_) => drop(ignoring.pop()),
            Kind::Word if previous == Kind::Open(Bracket::Brace) => {
                let rest = source[token.bytes.end..].trim_start();
                let is_loop = &source[token.bytes.clone()] == "for"
                    && rest.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '#');
                if let (true, Some(innermost)) = (is_loop, ignoring.last_mut()) {
                    *innermost = true;
                    bytes[after_brace..token.bytes.start].fill(b' ');
                }
            }
            Kind::Newline if previous == Kind::Close(Bracket::Heredoc) => {}
            Kind::Newline | Kind::Comment => {
                if ignoring.last() == Some(&true) {
                    let start = token.bytes.start;
                    let carriage_return = start > 0 && bytes[start - 1] == b'\r';
                    bytes[start - usize::from(carriage_return)..token.bytes.end].fill(b' ');
                }
                continue;
            }
            _ => {}
        }
        previous = token.kind;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
