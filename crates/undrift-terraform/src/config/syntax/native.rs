//! Turns hcl-edit's tree of the native syntax into ours.

use std::path::Path;

use hcl_edit::expr::{Expression, ForExpr, ObjectKey, TraversalOperator};
use hcl_edit::structure::{self, Structure};
use hcl_edit::{Decorated, Span as _, parser};
use undrift_core::gap::Problem;

use super::repair::{self, Respelled};
use super::template::{self, Form};
use super::{Access, Attribute, Block, Body, Expr, For, Loop, Span, syntax_error};
use crate::eval::value::{Number, Unknown, Value};

/// The most steps in one reference. Splats nest, so this bounds the depth of the tree.
const MAX_ACCESSES: usize = 128;

pub(super) fn parse(path: &Path, text: &str) -> Result<Body, Problem> {
    let file = Span::of_file(path, text);
    repair::parse(text, parser::parse_body, false, |tree, source| body(tree, source, &file))
        .map_err(|refusal| {
            let what = hidden_fault(text, refusal.offset).unwrap_or(&refusal.message);
            syntax_error(path, text, refusal.offset, what)
        })
}

pub(crate) fn parse_expression(text: &str) -> Option<Expr> {
    // Parentheses allow the comments and line breaks that Terraform allows around an expression.
    let wrapped = format!("({text}\n)");
    let lower = |tree: &Expression, source: &Respelled<'_>| {
        tree.as_parenthesis().map(|inner| expr(inner.inner(), &source.text))
    };
    repair::parse(&wrapped, parser::parse_expr, false, lower).ok().flatten()
}

pub(crate) fn parse_template(text: &str) -> Option<Expr> {
    if !text.contains("${") && !text.contains("%{") {
        return Some(Expr::Literal(text.into()));
    }
    repair::parse(text, parser::parse_template, true, |tree, source| {
        template::lower(tree, Form::Bare, &source.text)
    })
    .ok()
}

/// Names a fault that an editor does not show.
fn hidden_fault(text: &str, offset: usize) -> Option<&'static str> {
    if text.contains('\r') && !text.contains('\n') {
        return Some("lines end with a carriage return alone");
    }
    let found = text.get(offset..)?.chars().next().filter(|c| !c.is_ascii_whitespace())?;
    let invisible =
        found.is_control() || found.is_whitespace() || matches!(found, '\u{200b}' | '\u{feff}');
    invisible.then_some("an invisible character, such as a no-break space, is not allowed here")
}

fn body(tree: &structure::Body, source: &Respelled<'_>, file: &Span) -> Body {
    let mut lowered = Body::default();
    for item in tree {
        // The attribute of a one-line block has no span of its own.
        let bytes = item.span().or_else(|| {
            let attribute = item.as_attribute()?;
            Some(attribute.key.span()?.start..attribute.value.span()?.end)
        });
        let bytes = bytes.unwrap_or_default();
        let span = file.at(source.original(bytes.start)..source.original(bytes.end));
        match item {
            Structure::Attribute(attribute) => lowered.attributes.push(Attribute {
                name: attribute.key.as_str().to_owned(),
                expr: expr(&attribute.value, &source.text),
                span,
            }),
            Structure::Block(block) => lowered.blocks.push(Block {
                kind: block.ident.as_str().to_owned(),
                labels: block.labels.iter().map(|label| label.as_str().to_owned()).collect(),
                body: body(&block.body, source, file),
                span,
            }),
        }
    }
    lowered
}

pub(super) fn expr(tree: &Expression, text: &str) -> Expr {
    let lower = |tree| expr(tree, text);
    match tree {
        Expression::Null(_) => Expr::Literal(Value::null()),
        Expression::Bool(value) => Expr::Literal((*value.value()).into()),
        Expression::Number(number) => {
            let written = number.span().and_then(|bytes| text.get(bytes)).unwrap_or_default();
            let number =
                Number::parse(written).or_else(|_| Number::parse(&number.value().to_string()));
            Expr::Literal(number.map_or_else(Value::from, Value::from))
        }
        Expression::String(string) => Expr::Literal(string.as_str().into()),
        Expression::Array(items) => Expr::Tuple(items.iter().map(lower).collect()),
        Expression::Object(fields) => Expr::Object(
            fields
                .iter()
                .map(|(key, value)| {
                    let key = match key {
                        ObjectKey::Ident(name) => Expr::Literal(name.as_str().into()),
                        ObjectKey::Expression(Expression::Null(_)) => Expr::Literal("null".into()),
                        ObjectKey::Expression(key) => lower(key),
                    };
                    (key, lower(value.expr()))
                })
                .collect(),
        ),
        Expression::StringTemplate(quoted) => template::lower(quoted, Form::Quoted, text),
        Expression::HeredocTemplate(heredoc) => {
            let before = heredoc.template.span().and_then(|bytes| text.get(..bytes.start));
            let marker = before.unwrap_or_default().trim_end();
            let flush = marker.ends_with(&format!("<<-{}", heredoc.delimiter.as_str()));
            template::lower(&heredoc.template, if flush { Form::Flush } else { Form::Bare }, text)
        }
        Expression::Parenthesis(inner) => lower(inner.inner()),
        Expression::Variable(name) => Expr::Name(name.as_str().to_owned()),
        Expression::Conditional(choice) => Expr::Conditional(Box::new(
            [&choice.cond_expr, &choice.true_expr, &choice.false_expr].map(lower),
        )),
        Expression::FuncCall(call) => {
            let parts = call.name.namespace.iter().chain([&call.name.name]);
            let name = parts.map(|part| part.as_str()).collect::<Vec<_>>().join("::");
            Expr::Call {
                name: name.strip_prefix("core::").unwrap_or(&name).to_owned(),
                arguments: call.args.iter().map(lower).collect(),
                expand_last: call.args.expand_final(),
            }
        }
        Expression::Traversal(traversal) if traversal.operators.len() > MAX_ACCESSES => {
            Expr::Literal(Unknown::because("a reference has too many steps").into())
        }
        Expression::Traversal(traversal) => {
            let mut lowered = lower(&traversal.expr);
            let mut rest = traversal.operators.as_slice();
            while !rest.is_empty() {
                lowered = Expr::Traverse(Box::new(lowered), accesses(&mut rest, text));
            }
            lowered
        }
        Expression::UnaryOp(unary) => {
            Expr::Unary(*unary.operator.value(), Box::new(lower(&unary.expr)))
        }
        Expression::BinaryOp(binary) => Expr::Binary(
            *binary.operator.value(),
            Box::new([&binary.lhs_expr, &binary.rhs_expr].map(lower)),
        ),
        Expression::ForExpr(tree) => Expr::For(Box::new(for_expr(tree, text))),
    }
}

/// Takes operators up to the end of the first splat.
fn accesses(rest: &mut &[Decorated<TraversalOperator>], text: &str) -> Vec<Access> {
    let mut lowered = Vec::new();
    while let Some(operator) = rest.split_off_first() {
        lowered.push(match operator.value() {
            TraversalOperator::GetAttr(name) => Access::Attribute(name.as_str().to_owned()),
            TraversalOperator::Index(key) => Access::Index(expr(key, text)),
            TraversalOperator::LegacyIndex(index) => {
                Access::Index(Expr::Literal(Number::from(i128::from(*index.value())).into()))
            }
            TraversalOperator::FullSplat(_) => {
                let mut each = Vec::new();
                while !rest.is_empty() {
                    each.extend(accesses(rest, text));
                }
                Access::Splat(each)
            }
            // The old `.*` applies only the dotted steps that follow it to each element.
            TraversalOperator::AttrSplat(_) => {
                let dotted = |operator: &&Decorated<TraversalOperator>| {
                    use TraversalOperator::{GetAttr, LegacyIndex};
                    matches!(operator.value(), GetAttr(_) | LegacyIndex(_))
                };
                let (mut each, after) = rest.split_at(rest.iter().take_while(dotted).count());
                *rest = after;
                lowered.push(Access::Splat(accesses(&mut each, text)));
                break;
            }
        });
    }
    lowered
}

fn for_expr(tree: &ForExpr, text: &str) -> For {
    For {
        over: Loop {
            key: tree.intro.key_var.as_ref().map(|name| name.as_str().to_owned()),
            value: tree.intro.value_var.as_str().to_owned(),
            collection: expr(&tree.intro.collection_expr, text),
        },
        key: tree.key_expr.as_ref().map(|key| expr(key, text)),
        value: expr(&tree.value_expr, text),
        grouped: tree.grouping,
        condition: tree.cond.as_ref().map(|condition| expr(&condition.expr, text)),
    }
}
