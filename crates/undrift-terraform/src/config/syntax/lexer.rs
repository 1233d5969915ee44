//! Splits HCL into tokens without parsing it: much faster than the parser, and it does not stop
//! at a fault. Strings and heredocs are brackets around their interpolations, so nothing recurses.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// An identifier or a number.
    Word,
    Open(Bracket),
    Close(Bracket),
    Newline,
    Comment,
    Symbol(u8),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bracket {
    Brace,
    Square,
    Round,
    Quote,
    Heredoc,
    /// `${ }` or `%{ }`.
    Interpolation,
}

#[derive(Clone)]
pub(crate) struct Token {
    pub(crate) kind: Kind,
    pub(crate) bytes: Range<usize>,
}

pub(crate) struct Lexer<'t> {
    text: &'t str,
    at: usize,
    open: Vec<Bracket>,
    /// The closing word of each open heredoc.
    delimiters: Vec<&'t str>,
    mismatched: bool,
}

impl<'t> Lexer<'t> {
    pub(crate) fn new(text: &'t str) -> Self {
        Self { text, at: 0, open: Vec::new(), delimiters: Vec::new(), mismatched: false }
    }

    /// How many brackets are open.
    pub(crate) fn depth(&self) -> usize {
        self.open.len()
    }

    /// Whether every bracket, string and comment so far was closed in order.
    pub(crate) fn balanced(&self) -> bool {
        self.open.is_empty() && !self.mismatched
    }

    fn rest(&self) -> &'t [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn line_length(&self) -> usize {
        self.rest().iter().position(|&byte| byte == b'\n').unwrap_or(self.rest().len())
    }

    fn emit(&mut self, kind: Kind, length: usize) -> Option<Token> {
        match kind {
            Kind::Open(bracket) => self.open.push(bracket),
            Kind::Close(bracket) => self.mismatched |= self.open.pop() != Some(bracket),
            _ => {}
        }
        self.at += length;
        Some(Token { kind, bytes: self.at - length..self.at })
    }

    fn in_template(&mut self, bracket: Bracket) -> Option<Token> {
        let quoted = bracket == Bracket::Quote;
        loop {
            if !quoted && self.text.as_bytes()[self.at - 1] == b'\n' {
                let line = &self.text[self.at..self.at + self.line_length()];
                if self.delimiters.last() == Some(&line.trim()) {
                    self.delimiters.pop();
                    return self.emit(Kind::Close(bracket), line.trim_end().len());
                }
            }
            match self.rest() {
                [] => return None,
                [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => self.at += 3,
                [b'$' | b'%', b'{', ..] => return self.emit(Kind::Open(Bracket::Interpolation), 2),
                [b'\\', _, ..] if quoted => self.at += 2,
                [b'"', ..] if quoted => return self.emit(Kind::Close(bracket), 1),
                [b'\n', ..] if quoted => {
                    self.mismatched = true;
                    return self.emit(Kind::Close(bracket), 0);
                }
                _ => self.at += 1,
            }
        }
    }

    fn in_code(&mut self) -> Option<Token> {
        self.at += self.rest().iter().take_while(|byte| b" \t\r".contains(byte)).count();
        let (kind, length) = match self.rest() {
            [] => return None,
            [b'\n', ..] => (Kind::Newline, 1),
            [b'#', ..] | [b'/', b'/', ..] => (Kind::Comment, self.line_length()),
            [b'/', b'*', ..] => {
                let end = self.text[self.at + 2..].find("*/");
                self.mismatched |= end.is_none();
                (Kind::Comment, end.map_or(self.rest().len(), |end| end + 4))
            }
            [b'<', b'<', next, ..] if word_length(&[*next]) > 0 => {
                let start = 2 + usize::from(*next == b'-');
                let end = start + word_length(&self.rest()[start..]);
                self.delimiters.push(&self.text[self.at + start..self.at + end]);
                (Kind::Open(Bracket::Heredoc), end)
            }
            [b'"', ..] => (Kind::Open(Bracket::Quote), 1),
            [b'{', ..] => (Kind::Open(Bracket::Brace), 1),
            [b'[', ..] => (Kind::Open(Bracket::Square), 1),
            [b'(', ..] => (Kind::Open(Bracket::Round), 1),
            [b'}', ..] if self.open.last() == Some(&Bracket::Interpolation) => {
                (Kind::Close(Bracket::Interpolation), 1)
            }
            [b'}', ..] => (Kind::Close(Bracket::Brace), 1),
            [b']', ..] => (Kind::Close(Bracket::Square), 1),
            [b')', ..] => (Kind::Close(Bracket::Round), 1),
            rest @ [first, ..] => match word_length(rest) {
                0 => (Kind::Symbol(*first), 1),
                length => (Kind::Word, length),
            },
        };
        self.emit(kind, length)
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        match self.open.last() {
            Some(&bracket @ (Bracket::Quote | Bracket::Heredoc)) => self.in_template(bracket),
            _ => self.in_code(),
        }
    }
}

fn word_length(bytes: &[u8]) -> usize {
    let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | 0x80..);
    bytes.iter().take_while(in_word).count()
}
