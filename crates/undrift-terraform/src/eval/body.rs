//! Evaluates a block's body to an object, without a schema.

use std::collections::BTreeMap;

use super::Evaluator;
use super::scope::Scope;
use super::value::{Unknown, Value};
use crate::config::syntax::{Attribute, Block, Body, Word};

impl<'a> Evaluator<'a> {
    /// Nested blocks become a list under their name. A `dynamic` block that gives none adds no
    /// field, since to Terraform that is the same as writing none.
    pub(super) fn body(&self, body: &Body, scope: &Scope<'_, 'a>) -> Value {
        let mut groups: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
        for block in &body.blocks {
            let made = match block.kind.as_str() {
                "dynamic" => {
                    self.dynamic(block, scope).settled(&|| block.span.location().to_string())
                }
                _ => Value::tuple([labelled(&block.labels, self.body(&block.body, scope))]),
            };
            groups.entry(block.produces()).or_default().push(made);
        }
        let blocks = groups.into_iter().filter_map(|(name, lists)| {
            let all = Value::rearrange(&lists, || {
                let lists = lists.iter().map(Value::items).collect::<Result<Vec<_>, _>>()?;
                Ok(Value::tuple(lists.concat()))
            });
            (!all.items().is_ok_and(<[_]>::is_empty)).then(|| (name.to_owned(), all))
        });
        let attributes =
            body.attributes.iter().map(|it| (it.name.clone(), self.attribute(it, scope)));
        Value::object(attributes.chain(blocks))
    }

    pub(super) fn attribute(&self, attribute: &Attribute, scope: &Scope<'_, 'a>) -> Value {
        self.expr(&attribute.expr, scope).settled(&|| attribute.span.location().to_string())
    }

    /// The list of the blocks that a `dynamic` block gives.
    fn dynamic(&self, block: &Block, scope: &Scope<'_, 'a>) -> Value {
        let iterator =
            block.body.attribute("iterator").map(|name| name.expr.words().unwrap_or_default());
        let name = match iterator.as_deref() {
            Some([Word::Name(name)]) => name,
            _ => block.label(0),
        };
        let parts = block.body.attribute("for_each").zip(block.body.blocks_of("content").next());
        let Some((for_each, content)) = parts else {
            return Unknown::invalid("a dynamic block needs `for_each` and `content`").into();
        };
        let collection = [self.attribute(for_each, scope)];
        let blocks = Value::rearrange(&collection, || {
            let mut blocks = Vec::new();
            for (key, value) in collection[0].entries()? {
                self.spend(1);
                self.exhausted().map_or(Ok(()), Err)?;
                let item = Value::object([("key".to_owned(), key), ("value".to_owned(), value)]);
                blocks.push(self.body(&content.body, &scope.with(name, &item)));
            }
            Ok(Value::tuple(blocks))
        });
        blocks.bounded()
    }
}

/// Each label is the only key of an object around the body, as in the JSON form.
fn labelled(labels: &[String], body: Value) -> Value {
    labels.iter().rev().fold(body, |inner, label| Value::object([(label.clone(), inner)]).bounded())
}
