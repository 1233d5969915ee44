//! Evaluates expressions.

use std::collections::BTreeMap;
use std::slice;

use super::scope::Scope;
use super::value::{Data, Fields, MAX_VALUE_BYTES, Marks, Outcome, SequenceKind, Unknown, Value};
use super::{Evaluator, operators};
use crate::config::syntax::{Access, Expr, For, Loop, Part};

/// The stack that one level of evaluation may need, and how much is added when it runs short.
const STACK_MARGIN_BYTES: usize = 512 << 10;
const STACK_GROWTH_BYTES: usize = 8 << 20;

impl<'a> Evaluator<'a> {
    pub(super) fn expr(&self, expr: &Expr, scope: &Scope<'_, 'a>) -> Value {
        self.spend(1);
        if let Expr::Literal(value) = expr {
            return value.clone();
        }
        if let Some(unknown) = self.exhausted() {
            return unknown.into();
        }
        // Without this, `element(aws_subnet.all[*].id, count.index)` would take quadratic time.
        let key = (scope.module.id, std::ptr::from_ref(expr).addr());
        let worth_keeping = scope.lasting && scope.level > 0 && may_be_costly(expr);
        if worth_keeping && let Some(value) = self.invariants.borrow().get(&key) {
            return value.clone();
        }
        let read_before = self.outermost_read.replace(usize::MAX);
        let value = self.deeper(|| self.compute(expr, scope));
        let read = self.outermost_read.get();
        self.outermost_read.set(read.min(read_before));
        if worth_keeping && read > scope.level {
            self.invariants.borrow_mut().insert(key, value.clone());
        }
        value
    }

    /// Recurses, counting the depth and growing the stack if it must.
    pub(super) fn deeper(&self, evaluate: impl FnOnce() -> Value) -> Value {
        self.depth.set(self.depth.get() + 1);
        let value = stacker::maybe_grow(STACK_MARGIN_BYTES, STACK_GROWTH_BYTES, evaluate);
        self.depth.set(self.depth.get() - 1);
        value
    }

    fn compute(&self, expr: &Expr, scope: &Scope<'_, 'a>) -> Value {
        let value = |expr| self.expr(expr, scope);
        match expr {
            Expr::Literal(value) => value.clone(),
            Expr::Name(name) => self.name(name, &[], scope),
            Expr::Traverse(source, accesses) => match source.as_ref() {
                Expr::Name(name) => self.name(name, accesses, scope),
                source => self.access(value(source), accesses, scope),
            },
            Expr::Template(parts) => self.template(parts, scope),
            Expr::Tuple(items) => Value::tuple(items.iter().map(value)).bounded(),
            Expr::Object(fields) => {
                let entries = fields.iter().map(|(key, field)| (value(key), value(field)));
                let (keys, values): (Vec<_>, Vec<_>) = entries.unzip();
                let object = Value::derive(&keys, || {
                    let fields =
                        keys.iter().zip(values).map(|(key, it)| Ok((key.text()?.to_string(), it)));
                    Ok(Value::object(fields.collect::<Outcome<Fields>>()?))
                });
                object.bounded()
            }
            Expr::Call { name, arguments, expand_last } => {
                self.call(name, arguments, *expand_last, scope)
            }
            Expr::Unary(operator, operand) => operators::unary(*operator, value(operand)),
            Expr::Binary(operator, operands) => {
                operators::binary(*operator, value(&operands[0]), || value(&operands[1]))
            }
            Expr::Conditional(parts) => {
                let [condition, yes, no] = parts.each_ref().map(value);
                operators::choose(condition, yes, no)
            }
            Expr::For(spec) => self.for_expr(spec, scope).bounded(),
        }
    }

    fn name(&self, name: &str, accesses: &[Access], scope: &Scope<'_, 'a>) -> Value {
        let (value, rest) = match scope.bound(name) {
            Some((value, level)) => {
                self.outermost_read.set(self.outermost_read.get().min(level));
                (value.clone(), accesses)
            }
            None if scope.sealed => return Unknown::invalid("a name is not defined here").into(),
            None => self.reference(name, accesses, scope),
        };
        self.access(value, rest, scope)
    }

    pub(super) fn access(
        &self,
        source: Value,
        accesses: &[Access],
        scope: &Scope<'_, 'a>,
    ) -> Value {
        accesses.iter().fold(source, |source, access| match access {
            Access::Attribute(name) => operators::attribute(source, name),
            Access::Index(key) => operators::index(source, self.expr(key, scope)),
            Access::Splat(each) => Value::rearrange(slice::from_ref(&source), || {
                let (kind, items) = match &source.data {
                    Data::Unknown(unknown) => return Err(unknown.clone()),
                    Data::Null => (SequenceKind::Tuple, &[][..]),
                    Data::Sequence(SequenceKind::Tuple, all) => {
                        (SequenceKind::Tuple, &all.items[..])
                    }
                    Data::Sequence(_, all) => (SequenceKind::List, &all.items[..]),
                    _ => (SequenceKind::Tuple, slice::from_ref(&source)),
                };
                self.spend(items.len());
                Ok(Value::sequence(
                    kind,
                    items.iter().map(|it| self.access(it.clone(), each, scope)).collect(),
                ))
            }),
        })
    }

    fn for_expr(&self, spec: &For, scope: &Scope<'_, 'a>) -> Value {
        // The values that decide the result's shape, and then its contents.
        let (mut deciding, mut entries) = (Vec::new(), Vec::new());
        let collection = self.repeat(&spec.over, scope, &mut |scope| {
            if let Some(condition) = &spec.condition {
                let condition = operators::to_boolean(self.expr(condition, scope));
                let keep = matches!(condition.data, Data::Bool(true));
                deciding.push(condition);
                if !keep {
                    return;
                }
            }
            let key = spec.key.as_ref().map(|key| self.expr(key, scope));
            deciding.extend(key.clone());
            entries.push((key, self.expr(&spec.value, scope)));
        });
        deciding.push(collection);
        Value::derive(&deciding, || {
            if spec.key.is_none() {
                return Ok(Value::tuple(entries.into_iter().map(|(_, value)| value)));
            }
            let mut groups: BTreeMap<String, Vec<Value>> = BTreeMap::new();
            for (key, value) in entries.into_iter().filter_map(|(key, value)| Some((key?, value))) {
                groups.entry(key.text()?.to_string()).or_default().push(value);
            }
            let field = |(key, mut group): (String, Vec<Value>)| match group.len() {
                _ if spec.grouped => Ok((key, Value::tuple(group))),
                1 => Ok((key, group.remove(0))),
                _ => Err(Unknown::invalid("a `for` expression gives one key twice")),
            };
            Ok(Value::object(groups.into_iter().map(field).collect::<Outcome<Fields>>()?))
        })
    }

    /// Visits each element. Gives null with the collection's marks, or why it could not be done.
    fn repeat(
        &self,
        over: &Loop,
        scope: &Scope<'_, 'a>,
        visit: &mut dyn FnMut(&Scope<'_, 'a>),
    ) -> Value {
        let collection = [self.expr(&over.collection, scope)];
        Value::rearrange(&collection, || {
            for (key, value) in collection[0].entries()? {
                self.spend(1);
                self.exhausted().map_or(Ok(()), Err)?;
                let inner = scope.with(&over.value, &value);
                visit(&over.key.as_ref().map_or(inner, |name| inner.with(name, &key)));
            }
            Ok(Value::null())
        })
    }

    fn template(&self, parts: &[Part], scope: &Scope<'_, 'a>) -> Value {
        let mut rendering = Rendering::default();
        self.render(parts, scope, &mut rendering);
        let Rendering { text, unknowns, marks } = rendering;
        let value = Unknown::join(&unknowns).map_or_else(|| text.into(), Value::from);
        self.spend_on(&value);
        value.marked(&Marks::join(&marks)).bounded()
    }

    fn render(&self, parts: &[Part], scope: &Scope<'_, 'a>, out: &mut Rendering) {
        for part in parts {
            if out.text.len() > MAX_VALUE_BYTES {
                return;
            }
            match part {
                Part::Text(text) => out.text.push_str(text),
                Part::Value(expr) => {
                    let value = [self.expr(expr, scope)];
                    let text = Value::derive(&value, || Ok(Data::String(value[0].text()?).into()));
                    out.text.push_str(text.as_str().unwrap_or_default());
                    out.note(text);
                }
                Part::If(condition, yes, no) => {
                    let condition = operators::to_boolean(self.expr(condition, scope));
                    if let Data::Bool(holds) = condition.data {
                        self.render(if holds { yes } else { no }, scope, out);
                    }
                    out.note(condition);
                }
                Part::For(over, body) => {
                    let outcome =
                        self.repeat(over, scope, &mut |scope| self.render(body, scope, out));
                    out.note(outcome);
                }
            }
        }
    }
}

#[derive(Default)]
struct Rendering {
    text: String,
    unknowns: Vec<Unknown>,
    marks: Vec<Marks>,
}

impl Rendering {
    fn note(&mut self, value: Value) {
        self.unknowns.extend(value.as_unknown().cloned());
        self.marks.push(value.marks);
    }
}

fn may_be_costly(expr: &Expr) -> bool {
    match expr {
        Expr::Call { .. } | Expr::For(_) | Expr::Conditional(_) => true,
        Expr::Traverse(_, accesses) => matches!(accesses.last(), Some(Access::Splat(_))),
        _ => false,
    }
}
