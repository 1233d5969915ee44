//! Lowers templates, applying the `~` markers and the indentation rule of `<<-`.
//!
//! hcl-edit's own removal of indentation differs from Terraform's around blank lines and
//! directives, so the text between the markers is taken from the source again.

use std::vec;

use hcl_edit::Span as _;
use hcl_edit::template::{Directive, Element, Strip, Template};

use super::native::expr;
use super::{Expr, Loop, Part};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Quoted,
    /// A template file, a JSON string, or a `<<` heredoc.
    Bare,
    /// A `<<-` heredoc.
    Flush,
}

/// A template laid flat, in the order in which it is written.
enum Piece {
    /// Line by line, because a `~` reaches no further than the line beside it.
    Text(Vec<String>),
    Marker(Strip),
}

pub(super) fn lower(tree: &Template, form: Form, source: &str) -> Expr {
    if let Some(Element::Interpolation(only)) = tree.as_single_element() {
        return expr(&only.expr, source);
    }
    let mut pieces = Vec::new();
    flatten(tree, form, source, &mut pieces);
    strip(&mut pieces);
    if form == Form::Flush {
        unindent(&mut pieces);
    }
    let texts: Vec<String> = pieces
        .into_iter()
        .filter_map(|piece| match piece {
            Piece::Text(lines) => Some(lines.concat()),
            Piece::Marker(_) => None,
        })
        .collect();
    let parts = parts(tree, source, &mut texts.into_iter());
    match parts.as_slice() {
        [Part::Text(text)] => Expr::Literal(text.as_str().into()),
        _ => Expr::Template(parts),
    }
}

fn flatten(tree: &Template, form: Form, source: &str, pieces: &mut Vec<Piece>) {
    for element in tree {
        let mut section = |marker: Strip, inner: Option<&Template>| {
            pieces.push(Piece::Marker(marker));
            if let Some(inner) = inner {
                flatten(inner, form, source, pieces);
            }
        };
        match element {
            Element::Literal(literal) => {
                let written = literal.span().and_then(|bytes| source.get(bytes));
                pieces.push(Piece::Text(lines(written.unwrap_or(literal), form)));
            }
            Element::Interpolation(interpolation) => section(interpolation.strip, None),
            Element::Directive(directive) => match directive.as_ref() {
                Directive::If(choice) => {
                    section(choice.if_expr.strip, Some(&choice.if_expr.template));
                    if let Some(otherwise) = &choice.else_expr {
                        section(otherwise.strip, Some(&otherwise.template));
                    }
                    section(choice.endif_expr.strip, None);
                }
                Directive::For(repeat) => {
                    section(repeat.for_expr.strip, Some(&repeat.for_expr.template));
                    section(repeat.endfor_expr.strip, None);
                }
            },
        }
    }
}

fn lines(written: &str, form: Form) -> Vec<String> {
    if form == Form::Quoted && written.contains('\\') {
        let quoted = hcl_edit::parser::parse_expr(&format!("\"{written}\"")).ok();
        return vec![quoted.as_ref().and_then(|text| text.as_str()).unwrap_or(written).to_owned()];
    }
    let text = written.replace("$${", "${").replace("%%{", "%{");
    text.split_inclusive('\n').map(str::to_owned).collect()
}

fn strip(pieces: &mut [Piece]) {
    for position in 1..pieces.len() {
        match &mut pieces[position - 1..=position] {
            [Piece::Text(lines), Piece::Marker(marker)] if marker.strip_start() => {
                if let Some(line) = lines.last_mut() {
                    line.truncate(line.trim_end().len());
                }
            }
            [Piece::Marker(marker), Piece::Text(lines)] if marker.strip_end() => {
                if let Some(line) = lines.first_mut() {
                    *line = line.trim_start().to_owned();
                }
            }
            _ => {}
        }
    }
}

/// Blank lines neither count towards the indentation nor lose theirs.
fn unindent(pieces: &mut [Piece]) {
    let mut indented = Vec::new();
    let mut at_line_start = true;
    for piece in pieces {
        match piece {
            Piece::Marker(_) if at_line_start => return,
            Piece::Marker(_) => {}
            Piece::Text(lines) => {
                for line in lines {
                    let starts = std::mem::replace(&mut at_line_start, line.ends_with('\n'));
                    if starts && !(at_line_start && line.trim().is_empty()) {
                        indented.push(line);
                    }
                }
            }
        }
    }
    let width = |line: &&mut String| line.chars().take_while(|c| c.is_whitespace()).count();
    let least = indented.iter().map(width).min().unwrap_or(0);
    for line in indented {
        *line = line.chars().skip(least).collect();
    }
}

fn parts(tree: &Template, source: &str, texts: &mut vec::IntoIter<String>) -> Vec<Part> {
    let part = |element: &Element| match element {
        Element::Literal(_) => Part::Text(texts.next().unwrap_or_default()),
        Element::Interpolation(interpolation) => Part::Value(expr(&interpolation.expr, source)),
        Element::Directive(directive) => match directive.as_ref() {
            Directive::If(choice) => Part::If(
                expr(&choice.if_expr.cond_expr, source),
                parts(&choice.if_expr.template, source, texts),
                choice.else_expr.iter().flat_map(|it| parts(&it.template, source, texts)).collect(),
            ),
            Directive::For(repeat) => {
                let head = &repeat.for_expr;
                let over = Loop {
                    key: head.key_var.as_ref().map(|name| name.as_str().to_owned()),
                    value: head.value_var.as_str().to_owned(),
                    collection: expr(&head.collection_expr, source),
                };
                Part::For(over, parts(&head.template, source, texts))
            }
        },
    };
    tree.iter().map(part).collect()
}
