//! Reads HCL 1, in which the CLI's settings are written, and JSON, which is nearly a subset of it.
//!
//! Keys may be quoted and repeated, `=` is optional before a brace, and commas and line breaks
//! mean nothing.

use std::iter::Peekable;
use std::path::Path;
use std::{slice, vec};

use undrift_core::gap::Problem;

use crate::config::syntax::lexer::{Bracket, Kind, Lexer};
use crate::config::syntax::syntax_error;

/// The deepest nesting of blocks, labels and lists.
const MAX_SETTINGS_DEPTH: usize = 32;

pub(super) enum Item {
    Text(String),
    List(Vec<Item>),
    /// In the order written. A block's labels are objects of one field.
    Object(Vec<(String, Item)>),
}

pub(super) fn parse(path: &Path, text: &str) -> Result<Item, Problem> {
    let file = tokens(text).and_then(|tokens| {
        let mut parser = Parser { tokens: tokens.into_iter().peekable(), end: text.len() };
        if parser.eat(Kind::Open(Bracket::Brace)) {
            parser.object(Some(Bracket::Brace), 0)
        } else {
            parser.object(None, 0)
        }
    });
    file.map_err(|offset| syntax_error(path, text, offset, "invalid CLI configuration"))
}

impl Item {
    pub(super) fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The elements of a list, or else this alone.
    pub(super) fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            other => slice::from_ref(other),
        }
    }

    /// The fields of an object, or of each object in a list.
    pub(super) fn fields(&self) -> impl Iterator<Item = (&str, &Self)> {
        let fields = self.items().iter().flat_map(|item| match item {
            Self::Object(fields) => fields.as_slice(),
            _ => &[],
        });
        fields.map(|(name, value)| (name.as_str(), value))
    }

    pub(super) fn all(&self, wanted: &str) -> impl Iterator<Item = &Self> {
        self.fields().filter(move |(name, _)| *name == wanted).map(|(_, value)| value)
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.fields().filter(|field| field.0 == name).last()?.1.as_text()
    }
}

/// Words and strings are both [`Kind::Word`].
struct Token {
    kind: Kind,
    text: String,
    offset: usize,
}

/// Errors, here and below, are the offset of the fault.
fn tokens(text: &str) -> Result<Vec<Token>, usize> {
    let mut lexer = Lexer::new(text);
    let mut tokens: Vec<Token> = Vec::new();
    while let Some(token) = lexer.next() {
        let offset = token.bytes.start;
        let (kind, content) = match token.kind {
            Kind::Newline | Kind::Comment | Kind::Symbol(b',') => continue,
            Kind::Open(bracket @ (Bracket::Quote | Bracket::Heredoc)) => {
                let depth = lexer.depth();
                let mut close = token.bytes.clone();
                while lexer.depth() >= depth {
                    close = lexer.next().ok_or(offset)?.bytes;
                }
                let inner = &text[token.bytes.end..close.start];
                match bracket {
                    Bracket::Quote if close.is_empty() => return Err(offset),
                    Bracket::Quote => {
                        let unescaped = serde_json::from_str(&text[offset..close.end]);
                        (Kind::Word, unescaped.unwrap_or_else(|_| inner.to_owned()))
                    }
                    _ => (Kind::Word, inner.trim().to_owned()),
                }
            }
            // Bare keys and numbers may hold dots.
            Kind::Word | Kind::Symbol(b'.') => match tokens.last_mut() {
                Some(last)
                    if last.kind == Kind::Word && last.offset + last.text.len() == offset =>
                {
                    last.text.push_str(&text[token.bytes]);
                    continue;
                }
                _ => (Kind::Word, text[token.bytes].to_owned()),
            },
            other => (other, String::new()),
        };
        tokens.push(Token { kind, text: content, offset });
    }
    Ok(tokens)
}

struct Parser {
    tokens: Peekable<vec::IntoIter<Token>>,
    end: usize,
}

impl Parser {
    fn eat(&mut self, kind: Kind) -> bool {
        self.tokens.next_if(|token| token.kind == kind).is_some()
    }

    fn offset(&mut self) -> usize {
        self.tokens.peek().map_or(self.end, |token| token.offset)
    }

    fn word(&mut self) -> Result<String, usize> {
        let word = self.tokens.next_if(|token| token.kind == Kind::Word);
        word.map(|token| token.text).ok_or_else(|| self.offset())
    }

    /// Reads fields up to the closing bracket, or without one up to the end.
    fn object(&mut self, close: Option<Bracket>, depth: usize) -> Result<Item, usize> {
        let mut fields = Vec::new();
        while !close.map_or(self.tokens.peek().is_none(), |close| self.eat(Kind::Close(close))) {
            fields.push(self.field(depth + 1)?);
        }
        Ok(Item::Object(fields))
    }

    fn field(&mut self, depth: usize) -> Result<(String, Item), usize> {
        let name = self.word()?;
        let assigned = self.eat(Kind::Symbol(b'=')) || self.eat(Kind::Symbol(b':'));
        let is_label =
            !assigned && self.tokens.peek().is_some_and(|token| token.kind == Kind::Word);
        if is_label && depth < MAX_SETTINGS_DEPTH {
            return Ok((name, Item::Object(vec![self.field(depth + 1)?])));
        }
        Ok((name, self.value(depth + 1)?))
    }

    fn value(&mut self, depth: usize) -> Result<Item, usize> {
        if depth > MAX_SETTINGS_DEPTH {
            Err(self.offset())
        } else if self.eat(Kind::Open(Bracket::Brace)) {
            self.object(Some(Bracket::Brace), depth)
        } else if self.eat(Kind::Open(Bracket::Square)) {
            let mut items = Vec::new();
            while !self.eat(Kind::Close(Bracket::Square)) {
                items.push(self.value(depth + 1)?);
            }
            Ok(Item::List(items))
        } else {
            self.word().map(Item::Text)
        }
    }
}
