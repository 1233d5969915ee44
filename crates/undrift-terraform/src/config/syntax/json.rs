//! Reads HCL's JSON form.
//!
//! JSON does not say what is a block. The language's own blocks are known here; a provider's are
//! not, so they stay objects and lists unless they hold a `dynamic` block.

use std::fmt;
use std::path::Path;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use undrift_core::gap::Problem;

use super::{Attribute, Block, Body, Expr, Span, parse_template, syntax_error};
use crate::eval::value::{Number, Unknown, Value};

/// The deepest nesting of objects and arrays.
const MAX_JSON_DEPTH: usize = 64;

/// What a body holds, which decides the keys that are blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    Module,
    Terraform,
    Backend,
    Encryption,
    Resource,
    /// A provider's arguments and blocks.
    Arguments,
    Dynamic,
    /// Attributes only, whose strings are templates.
    Templates,
    /// Attributes only, whose strings are taken as they are.
    Literals,
}

impl Layout {
    /// The number of labels and the layout of the block of this name, if it is one.
    fn block(self, name: &str) -> Option<(usize, Self)> {
        Some(match (self, name) {
            (Self::Module, "resource" | "data" | "ephemeral") => (2, Self::Resource),
            (Self::Module, "provider") => (1, Self::Arguments),
            (Self::Module, "module") => (1, Self::Resource),
            (Self::Module, "variable") => (1, Self::Literals),
            (Self::Module, "output") => (1, Self::Templates),
            (Self::Module, "locals" | "moved") => (0, Self::Templates),
            (Self::Module, "terraform") => (0, Self::Terraform),
            (Self::Terraform, "backend") => (1, Self::Backend),
            (Self::Terraform, "cloud") => (0, Self::Backend),
            (Self::Terraform, "required_providers") => (0, Self::Literals),
            (Self::Terraform, "encryption") => (0, Self::Encryption),
            (Self::Backend, "workspaces") | (Self::Resource, "lifecycle") => (0, Self::Templates),
            (Self::Encryption, "key_provider" | "method") => (2, Self::Templates),
            (Self::Encryption, "state" | "fallback") => (0, Self::Encryption),
            (Self::Resource | Self::Arguments, "dynamic") => (1, Self::Dynamic),
            (Self::Dynamic, "content") => (0, Self::Arguments),
            _ => return None,
        })
    }
}

pub(super) fn parse(path: &Path, text: &str, layout: Layout) -> Result<Body, Problem> {
    let root: &RawValue = serde_json::from_str(text).map_err(|error| {
        let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        let what = if error.is_eof() { "the JSON is cut off" } else { "invalid JSON" };
        syntax_error(path, text, offset, what)
    })?;
    let reader = Reader { path, text, file: Span::of_file(path, text) };
    let mut body = Body::default();
    for object in reader.objects(root)? {
        let part = reader.body(object, layout, 0)?;
        body.attributes.extend(part.attributes);
        body.blocks.extend(part.blocks);
    }
    Ok(body)
}

/// Works on slices of the text, since they tell where each value is.
struct Reader<'t> {
    path: &'t Path,
    text: &'t str,
    file: Span,
}

impl<'t> Reader<'t> {
    fn body(&self, json: &'t RawValue, layout: Layout, depth: usize) -> Result<Body, Problem> {
        self.check_depth(json, depth)?;
        let mut body = Body::default();
        for (name, value) in self.read::<Fields<'t>>(json, "an object")?.0 {
            let shape = layout.block(&name).or_else(|| {
                let nested = matches!(layout, Layout::Resource | Layout::Arguments)
                    && holds_dynamic(value, depth);
                nested.then_some((0, Layout::Arguments))
            });
            match shape {
                _ if name == "//" => {}
                Some(shape) => {
                    self.blocks(&name, &[], value, shape, depth + 1, &mut body.blocks)?
                }
                None => {
                    let expr = self.expr(value, layout != Layout::Literals, depth + 1)?;
                    body.attributes.push(Attribute { name, expr, span: self.span(value) });
                }
            }
        }
        Ok(body)
    }

    fn blocks(
        &self,
        kind: &str,
        labels: &[String],
        json: &'t RawValue,
        shape: (usize, Layout),
        depth: usize,
        found: &mut Vec<Block>,
    ) -> Result<(), Problem> {
        for object in self.objects(json)? {
            if labels.len() == shape.0 {
                let (kind, labels) = (kind.to_owned(), labels.to_vec());
                let body = self.body(object, shape.1, depth)?;
                found.push(Block { kind, labels, body, span: self.span(object) });
                continue;
            }
            for (label, inner) in self.read::<Fields<'t>>(object, "an object")?.0 {
                self.blocks(kind, &[labels, &[label]].concat(), inner, shape, depth + 1, found)?;
            }
        }
        Ok(())
    }

    fn expr(&self, json: &'t RawValue, templates: bool, depth: usize) -> Result<Expr, Problem> {
        self.check_depth(json, depth)?;
        // A string that is no template is only an error where Terraform would evaluate it.
        let string = |text: &str| match templates.then(|| parse_template(text)) {
            Some(Some(template)) => template,
            Some(None) => {
                Expr::Literal(Unknown::invalid("a string is not a valid template").into())
            }
            None => Expr::Literal(text.into()),
        };
        let inner = |json| self.expr(json, templates, depth + 1);
        Ok(match json.get().as_bytes() {
            [b'{', ..] => {
                let fields = self.read::<Fields<'t>>(json, "an object")?.0.into_iter();
                let fields = fields.map(|(key, value)| Ok((string(&key), inner(value)?)));
                Expr::Object(fields.collect::<Result<_, Problem>>()?)
            }
            [b'[', ..] => {
                let items = self.read::<Vec<&RawValue>>(json, "an array")?;
                Expr::Tuple(items.into_iter().map(inner).collect::<Result<_, _>>()?)
            }
            [b'"', ..] => string(&self.read::<String>(json, "a valid string")?),
            b"null" => Expr::Literal(Value::null()),
            b"true" => Expr::Literal(true.into()),
            b"false" => Expr::Literal(false.into()),
            _ => Expr::Literal(Number::parse(json.get()).map_or_else(Value::from, Value::from)),
        })
    }

    /// Wherever one object may stand, so may an array of them, or null.
    fn objects(&self, json: &'t RawValue) -> Result<Vec<&'t RawValue>, Problem> {
        match json.get().as_bytes() {
            [b'[', ..] => self.read(json, "an array"),
            b"null" => Ok(Vec::new()),
            _ => Ok(vec![json]),
        }
    }

    fn read<T: Deserialize<'t>>(&self, json: &'t RawValue, expected: &str) -> Result<T, Problem> {
        serde_json::from_str(json.get())
            .map_err(|_| self.error(json, &format!("expected {expected}")))
    }

    fn check_depth(&self, json: &RawValue, depth: usize) -> Result<(), Problem> {
        if depth > MAX_JSON_DEPTH {
            return Err(self.error(json, &format!("nested over {MAX_JSON_DEPTH} levels deep")));
        }
        Ok(())
    }

    fn span(&self, json: &RawValue) -> Span {
        let start = json.get().as_ptr().addr() - self.text.as_ptr().addr();
        self.file.at(start..start + json.get().len())
    }

    fn error(&self, json: &RawValue, what: &str) -> Problem {
        syntax_error(self.path, self.text, self.span(json).bytes.start, what)
    }
}

fn holds_dynamic(json: &RawValue, depth: usize) -> bool {
    let text = json.get();
    if depth > MAX_JSON_DEPTH || !text.contains("\"dynamic\"") {
        return false;
    }
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) {
        return items.into_iter().any(|item| holds_dynamic(item, depth + 1));
    }
    serde_json::from_str::<Fields<'_>>(text).is_ok_and(|fields| {
        fields.0.into_iter().any(|(key, value)| {
            (key == "dynamic" && value.get().contains("\"for_each\""))
                || holds_dynamic(value, depth + 1)
        })
    })
}

/// An object's fields in order, with repeated keys kept, since each may be another block.
struct Fields<'t>(Vec<(String, &'t RawValue)>);

impl<'t> Deserialize<'t> for Fields<'t> {
    fn deserialize<D: Deserializer<'t>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'t> Visitor<'t> for Fields<'t> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'t>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
