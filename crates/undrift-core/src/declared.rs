//! What code says about a resource or a provider, as far as it could be evaluated.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::path::{AttrPath, Step};

/// The block that declares one resource instance.
#[derive(Debug, Clone, PartialEq)]
pub struct Declaration {
    pub location: Location,
    /// Where each top-level argument, or the first nested block of each name, is written.
    pub argument_locations: BTreeMap<String, Location>,
    pub ignore_changes: IgnoreChanges,
    /// An object of the arguments and nested blocks that are written, without meta-arguments.
    pub arguments: Declared,
    /// Arguments built from a value that the code marks as sensitive.
    pub sensitive: Vec<AttrPath>,
}

/// A line in one of the user's files.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    pub file: PathBuf,
    /// Counted from 1.
    pub line: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum IgnoreChanges {
    All,
    Paths(Vec<AttrPath>),
}

/// A value of which any part may be unknown.
///
/// It is evaluated without a schema: the nested blocks of one name, `dynamic` ones included, are a
/// list of objects, and a scalar has whichever type the code gave it.
#[derive(Clone, PartialEq)]
pub enum Declared {
    /// Could not be evaluated. The text says why, and holds no value from the code.
    Unknown(String),
    /// Null, a boolean, a number or a string.
    Scalar(Value),
    List(Vec<Declared>),
    Object(BTreeMap<String, Declared>),
}

impl Declared {
    const NULL: &Self = &Self::Scalar(Value::Null);

    /// The attribute of that name: null if it is not written, unknown if the whole is unknown.
    pub fn field(&self, name: &str) -> &Self {
        match self {
            Self::Unknown(_) => self,
            Self::Object(fields) => fields.get(name).unwrap_or(Self::NULL),
            _ => Self::NULL,
        }
    }

    /// Like [`Self::field`], along a path.
    pub fn get(&self, path: &AttrPath) -> &Self {
        path.0.iter().fold(self, |value, step| match (step, value) {
            (_, Self::Unknown(_)) => value,
            (Step::Index(index), Self::List(items)) => items.get(*index).unwrap_or(Self::NULL),
            (Step::Index(_), _) => Self::NULL,
            // A block that the schema allows only once is an object in state, but a list here.
            (Step::Key(key), Self::List(items)) if items.len() == 1 => items[0].field(key),
            (Step::Key(key), _) => value.field(key),
        })
    }

    pub fn is_null(&self) -> bool {
        self == Self::NULL
    }

    /// The value as JSON, or the first part of it that is unknown.
    pub fn known(&self) -> Result<Value, Unevaluated> {
        let within = |step: Step| {
            move |mut unknown: Unevaluated| {
                unknown.path.0.insert(0, step);
                unknown
            }
        };
        match self {
            Self::Unknown(why) => Err(Unevaluated { path: AttrPath::default(), why: why.clone() }),
            Self::Scalar(value) => Ok(value.clone()),
            Self::List(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| item.known().map_err(within(Step::Index(index))))
                .collect(),
            Self::Object(fields) => fields
                .iter()
                .map(|(key, field)| {
                    Ok((key.clone(), field.known().map_err(within(Step::Key(key.clone())))?))
                })
                .collect(),
        }
    }
}

/// The part of a [`Declared`] value that could not be evaluated.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{path}` cannot be evaluated: {why}")]
pub struct Unevaluated {
    pub path: AttrPath,
    pub why: String,
}

impl From<&Value> for Declared {
    fn from(value: &Value) -> Self {
        match value {
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(fields) => Self::Object(
                fields.iter().map(|(key, field)| (key.clone(), field.into())).collect(),
            ),
            scalar => Self::Scalar(scalar.clone()),
        }
    }
}

/// Shows the shape only, because code holds secrets.
impl fmt::Debug for Declared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown(why) => write!(f, "unknown({why})"),
            Self::Scalar(_) => f.write_str("_"),
            Self::List(items) => items.fmt(f),
            Self::Object(fields) => fields.fmt(f),
        }
    }
}

impl Default for IgnoreChanges {
    fn default() -> Self {
        Self::Paths(Vec::new())
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}
