//! One spelling for each value, chosen by its type and by what is known about its path.

use std::sync::LazyLock;

use ipnet::IpNet;
use serde_json::{Map, Value};

use crate::knowledge::{Entry, Facts, Form, Spelling};
use crate::path::{AttrPath, Step};
use crate::schema::{Attribute, Block, Type};
use crate::{policy, value};

/// Where in a resource a value sits, and what that says about it.
#[derive(Clone)]
pub(super) struct Place<'a> {
    pub facts: &'a Facts,
    pub path: AttrPath,
    shape: Shape<'a>,
    /// The innermost attribute that the schema describes.
    pub attribute: Option<&'a Attribute>,
    /// The value is an entry of a map, whose keys are the user's.
    pub in_map: bool,
}

#[derive(Clone, Copy)]
enum Shape<'a> {
    Block(&'a Block),
    Typed(&'a Type),
    /// No schema. An object is taken for a block at the top and in a list, and else for a map.
    Untyped {
        block: bool,
    },
    /// Inside embedded JSON, where null, empty and absent may mean different things.
    Json,
}

impl<'a> Place<'a> {
    pub(super) fn root(facts: &'a Facts, block: Option<&'a Block>) -> Self {
        let shape = block.map_or(Shape::Untyped { block: true }, Shape::Block);
        Self { facts, path: AttrPath::default(), shape, attribute: None, in_map: false }
    }

    pub(super) fn field(&self, name: &str) -> Self {
        let untyped = Shape::Untyped { block: false };
        let (shape, attribute, in_map) = match self.shape {
            Shape::Block(block) => match block.attributes.get(name) {
                Some(attribute) => (Shape::of(&attribute.ty), Some(attribute), false),
                None => (untyped, None, false),
            },
            Shape::Typed(Type::Map(entry)) => (Shape::of(entry), self.attribute, true),
            Shape::Untyped { block } => (untyped, self.attribute, !block),
            Shape::Typed(_) => (untyped, self.attribute, true),
            Shape::Json => (Shape::Json, self.attribute, true),
        };
        Self { facts: self.facts, path: self.path.key(name), shape, attribute, in_map }
    }

    pub(super) fn item(&self, index: usize) -> Self {
        let shape = match self.shape {
            Shape::Typed(Type::List(item) | Type::Set(item)) => Shape::of(item),
            Shape::Json => Shape::Json,
            _ => Shape::Untyped { block: true },
        };
        Self { path: self.path.index(index), shape, ..*self }
    }

    /// The place that `path` leads to from here.
    pub(super) fn at(&self, path: &AttrPath) -> Self {
        path.0.iter().fold(self.clone(), |place, step| match step {
            Step::Key(name) => place.field(name),
            Step::Index(index) => place.item(*index),
        })
    }

    /// The same place, for the JSON that its string holds.
    pub(super) fn embedded(&self) -> Self {
        Self { shape: Shape::Json, ..self.clone() }
    }

    pub(super) fn is_json(&self) -> bool {
        matches!(self.shape, Shape::Json)
    }

    pub(super) fn is_unordered(&self) -> bool {
        matches!(self.shape, Shape::Typed(Type::Set(_))) || self.unordered_by().is_some()
    }

    pub(super) fn unordered_by(&self) -> Option<&'static Spelling> {
        let entries = self.facts.spelling.iter().copied();
        entries.filter(|entry| entry.form == Form::Unordered).find(|entry| entry.names(&self.path))
    }

    /// The entry that says how the strings here are spelled.
    pub(super) fn spelling(&self) -> Option<&'static Spelling> {
        let entries = self.facts.spelling.iter().copied();
        entries.filter(|entry| entry.form != Form::Unordered).find(|entry| entry.covers(&self.path))
    }

    /// A value that is equal for all spellings of `value`. Only good for comparing.
    pub(super) fn canonical(&self, value: &Value) -> Value {
        let canonical = match value {
            Value::Null | Value::Bool(_) => value.clone(),
            Value::Number(number) if number.is_f64() => match number.as_f64() {
                Some(float) if float.fract() == 0.0 && float.abs() < 9e15 => (float as i64).into(),
                _ => value.clone(),
            },
            Value::Number(_) => value.clone(),
            // That a key is there says something, even with nothing behind it.
            Value::String(text) if text.is_empty() && self.in_map => return value.clone(),
            Value::String(text) => match self.document(value) {
                Some(Document::Policy(tidy)) => return policy::meaning(&tidy),
                Some(Document::Json(json)) => return [self.embedded().canonical(&json)].into(),
                None => self.canonical_text(text).into(),
            },
            Value::Array(items) => {
                let item = self.item(0);
                let mut items: Vec<_> = items.iter().map(|value| item.canonical(value)).collect();
                if self.is_unordered() {
                    items.sort_by_cached_key(Value::to_string);
                }
                items.into()
            }
            Value::Object(fields) => fields
                .iter()
                .map(|(name, field)| (name, self.field(name).canonical(field)))
                .filter(|(_, field)| self.is_json() || !field.is_null())
                .collect(),
        };
        if !self.is_json() && value::is_empty(&canonical) { Value::Null } else { canonical }
    }

    /// The JSON that a string holds, in its tidy form.
    pub(super) fn document(&self, value: &Value) -> Option<Document> {
        // JSON inside JSON is left as text, which bounds the depth.
        let json = value::embedded_json(value).filter(|_| !self.is_json())?;
        Some(match self.spelling().map(|entry| entry.form) {
            Some(Form::ContainerDefinitions) => Document::Json(tidy_containers(&json)),
            _ => policy::tidy(&json).map_or(Document::Json(json), Document::Policy),
        })
    }

    fn canonical_text(&self, text: &str) -> String {
        match self.spelling().map(|entry| entry.form) {
            Some(Form::CaseInsensitive) => text.to_lowercase(),
            Some(Form::DnsName) => text.trim_end_matches('.').to_lowercase(),
            Some(Form::Protocol) => super::protocol_name(text),
            Some(Form::Trimmed) => text.trim().to_owned(),
            Some(Form::SelfLink) => text[text.find("projects/").unwrap_or(0)..].to_owned(),
            _ if is_azure_id(text) => text.to_lowercase(),
            _ => text.parse::<IpNet>().map_or_else(|_| text.to_owned(), |range| range.to_string()),
        }
    }
}

impl<'a> Shape<'a> {
    fn of(ty: &'a Type) -> Self {
        match ty {
            Type::Object(block) => Self::Block(block),
            Type::Dynamic => Self::Untyped { block: false },
            ty => Self::Typed(ty),
        }
    }
}

pub(super) enum Document {
    Policy(Value),
    Json(Value),
}

impl Document {
    pub(super) fn into_value(self) -> Value {
        let (Self::Policy(value) | Self::Json(value)) = self;
        value
    }
}

/// The one spelling of a value about whose place nothing is known.
pub(super) fn spelling_of(value: &Value) -> Value {
    static NONE: LazyLock<Facts> = LazyLock::new(Facts::default);
    Place::root(&NONE, None).canonical(value)
}

/// Azure answers with whichever case the caller, or its own last writer, used.
pub(super) fn is_azure_id(text: &str) -> bool {
    ["/subscriptions/", "/providers/microsoft."].iter().any(|prefix| {
        text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    })
}

/// ECS and Batch reorder containers and their named lists, and fill in defaults. A command's order
/// matters, so other lists stay as they are.
fn tidy_containers(json: &Value) -> Value {
    fn sorted(items: &[Value]) -> Value {
        let mut items: Vec<Value> = items.iter().map(tidy_containers).collect();
        items.sort_by_cached_key(|item| (item["name"].to_string(), item.to_string()));
        items.into()
    }
    let fields = match json {
        Value::Array(containers) => return sorted(containers),
        Value::Object(fields) => fields,
        other => return other.clone(),
    };
    let mut tidy = Map::new();
    for (name, field) in fields {
        let field = match (name.as_str(), field) {
            ("essential", Value::Bool(true)) => continue,
            ("protocol", _) if field == "tcp" => continue,
            ("cpu" | "hostPort", _) if field == 0 => continue,
            ("hostPort", _) if *field == json["containerPort"] => continue,
            ("environment" | "secrets" | "portMappings", Value::Array(items)) => sorted(items),
            _ => value::pruned(field),
        };
        if !value::is_empty(&field) {
            tidy.insert(name.clone(), field);
        }
    }
    tidy.into()
}
