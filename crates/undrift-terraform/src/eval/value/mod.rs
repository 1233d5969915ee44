//! The values that expressions give.
//!
//! An unknown is a value like any other, so it stays where it arose. So is an error: an unknown
//! that [`Unknown::fails`]. Collections are shared and carry a summary of their contents, which
//! makes copying a value, and asking what is in it, take constant time.

mod convert;
mod json;
mod marks;
mod number;
mod order;
mod types;
mod unknown;

use std::collections::BTreeMap;
use std::sync::Arc;

use icu_normalizer::ComposingNormalizerBorrowed;
use undrift_core::address::InstanceKey;

pub(crate) use self::convert::{collect_list, collect_map, collect_set, unify};
pub(crate) use self::marks::Marks;
pub(crate) use self::number::Number;
pub(crate) use self::types::Type;
pub use self::unknown::Missing;
pub(crate) use self::unknown::Unknown;

/// Roughly the most memory that one computed value would take if nothing in it were shared.
pub(crate) const MAX_VALUE_BYTES: usize = 64 << 20;
pub(crate) const MAX_VALUE_DEPTH: usize = 128;
/// The most elements that `count`, `setproduct` and the like may make.
pub(crate) const MAX_ELEMENTS: usize = 100_000;

pub(crate) type Outcome<T = Value> = Result<T, Unknown>;
pub(crate) type Fields = BTreeMap<String, Value>;

#[derive(Clone)]
pub(crate) struct Value {
    pub(crate) data: Data,
    /// These hold for everything inside the value too.
    pub(crate) marks: Marks,
}

#[derive(Clone)]
pub(crate) enum Data {
    Unknown(Unknown),
    Null,
    Bool(bool),
    Number(Number),
    String(Arc<str>),
    Sequence(SequenceKind, Arc<Collection<Vec<Value>>>),
    Mapping(MappingKind, Arc<Collection<Fields>>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SequenceKind {
    Tuple,
    List,
    Set,
    /// Any of the three: state's JSON does not say which.
    Untyped,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MappingKind {
    Object,
    Map,
    /// Either of the two.
    Untyped,
    /// A recorded resource, which may lack attributes that a newer provider has.
    Resource,
}

pub(crate) struct Collection<T> {
    pub(crate) items: T,
    summary: Summary,
}

struct Summary {
    bytes: usize,
    depth: usize,
    unknown: Option<Unknown>,
    marks: Marks,
}

impl Value {
    pub(crate) fn null() -> Self {
        Data::Null.into()
    }

    /// A set's items must already be in order and distinct: see [`collect_set`].
    pub(crate) fn sequence(kind: SequenceKind, items: Vec<Self>) -> Self {
        let summary = Summary::of(items.iter(), 0);
        Data::Sequence(kind, Arc::new(Collection { items, summary })).into()
    }

    pub(crate) fn mapping(kind: MappingKind, items: Fields) -> Self {
        let summary = Summary::of(items.values(), items.keys().map(String::len).sum());
        Data::Mapping(kind, Arc::new(Collection { items, summary })).into()
    }

    pub(crate) fn tuple(items: impl IntoIterator<Item = Self>) -> Self {
        Self::sequence(SequenceKind::Tuple, items.into_iter().collect())
    }

    /// The items must be of one type: see [`collect_list`].
    pub(crate) fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::sequence(SequenceKind::List, items.into_iter().map(Into::into).collect())
    }

    pub(crate) fn object(fields: impl IntoIterator<Item = (String, Self)>) -> Self {
        Self::mapping(MappingKind::Object, fields.into_iter().collect())
    }

    /// The result of an operation that needs its inputs in full.
    pub(crate) fn derive(inputs: &[Self], compute: impl FnOnce() -> Outcome) -> Self {
        let result = match Unknown::join(inputs.iter().filter_map(Self::unknown_within)) {
            Some(unknown) => unknown.into(),
            None => compute().unwrap_or_else(Self::from),
        };
        result.marked(&Marks::join(inputs.iter().flat_map(Self::all_marks)))
    }

    /// The result of an operation that only moves the parts of its inputs about, so that unknowns
    /// and marks can travel with those parts.
    pub(crate) fn rearrange(inputs: &[Self], compute: impl FnOnce() -> Outcome) -> Self {
        if inputs.iter().any(Self::fails) {
            return Self::derive(inputs, compute);
        }
        match compute() {
            Ok(result) => result.marked(&Marks::join(inputs.iter().map(|input| &input.marks))),
            Err(unknown) => {
                let others = inputs.iter().filter_map(Self::as_unknown);
                let unknown =
                    Unknown::join([&unknown].into_iter().chain(others)).unwrap_or(unknown);
                Self::from(unknown).marked(&Marks::join(inputs.iter().flat_map(Self::all_marks)))
            }
        }
    }

    #[must_use]
    pub(crate) fn marked(mut self, marks: &Marks) -> Self {
        self.marks = Marks::join([&self.marks, marks]);
        self
    }

    #[must_use]
    pub(crate) fn sensitive(mut self, sensitive: bool) -> Self {
        self.marks.sensitive |= sensitive;
        self
    }

    /// The marks of the value and of all that is in it.
    pub(crate) fn all_marks(&self) -> impl Iterator<Item = &Marks> {
        [&self.marks].into_iter().chain(self.summary().map(|summary| &summary.marks))
    }

    pub(crate) fn as_unknown(&self) -> Option<&Unknown> {
        match &self.data {
            Data::Unknown(unknown) => Some(unknown),
            _ => None,
        }
    }

    pub(crate) fn unknown_within(&self) -> Option<&Unknown> {
        self.as_unknown().or_else(|| self.summary()?.unknown.as_ref())
    }

    /// Whether Terraform would certainly have stopped with an error.
    pub(crate) fn fails(&self) -> bool {
        self.unknown_within().is_some_and(Unknown::fails)
    }

    /// Turns errors into plain unknowns, which `try` does not catch. `place` says where they arose.
    #[must_use]
    pub(crate) fn settled(self, place: &dyn Fn() -> String) -> Self {
        if !self.fails() {
            return self;
        }
        let settled = match &self.data {
            Data::Unknown(unknown) => unknown.settled(&place()).into(),
            _ => self.map_items(|item| item.clone().settled(place)),
        };
        settled.marked(&self.marks)
    }

    /// A collection of the same kind with each item replaced. Not for changing a set's contents.
    pub(crate) fn map_items(&self, mut change: impl FnMut(&Self) -> Self) -> Self {
        match &self.data {
            Data::Sequence(kind, all) => {
                Self::sequence(*kind, all.items.iter().map(change).collect())
            }
            Data::Mapping(kind, all) => {
                let fields = all.items.iter().map(|(key, item)| (key.clone(), change(item)));
                Self::mapping(*kind, fields.collect())
            }
            _ => self.clone(),
        }
    }

    /// The value, or an unknown if it is past the limits of size or depth.
    #[must_use]
    pub(crate) fn bounded(self) -> Self {
        if self.bytes() > MAX_VALUE_BYTES || self.depth() > MAX_VALUE_DEPTH {
            return Self::from(Unknown::too_large()).marked(&Marks::join(self.all_marks()));
        }
        self
    }

    pub(crate) fn bytes(&self) -> usize {
        const PER_VALUE: usize = 16;
        match &self.data {
            Data::String(text) => PER_VALUE + text.len(),
            _ => self.summary().map_or(0, |summary| summary.bytes).saturating_add(PER_VALUE),
        }
    }

    /// How many items a collection has if it was just made, and none if it is another's.
    pub(crate) fn unshared_items(&self) -> usize {
        match &self.data {
            Data::Sequence(_, all) if Arc::strong_count(all) == 1 => all.items.len(),
            Data::Mapping(_, all) if Arc::strong_count(all) == 1 => all.items.len(),
            _ => 0,
        }
    }

    fn depth(&self) -> usize {
        self.summary().map_or(0, |summary| summary.depth)
    }

    fn summary(&self) -> Option<&Summary> {
        match &self.data {
            Data::Sequence(_, all) => Some(&all.summary),
            Data::Mapping(_, all) => Some(&all.summary),
            _ => None,
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.data, Data::Null)
    }

    pub(crate) fn is_sequence(&self, wanted: SequenceKind) -> bool {
        matches!(self.data, Data::Sequence(kind, _) if kind == wanted)
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        match &self.data {
            Data::String(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn as_key(&self) -> Option<InstanceKey> {
        match &self.data {
            Data::String(name) => Some(InstanceKey::Name(name.to_string())),
            Data::Number(index) => Some(InstanceKey::Index(index.integer().ok()?.try_into().ok()?)),
            _ => None,
        }
    }

    /// Why this value will not do where `expected` is needed.
    pub(crate) fn is_not(&self, expected: &str) -> Unknown {
        let found = match &self.data {
            Data::Unknown(unknown) => return unknown.clone(),
            Data::Null => "null",
            Data::Bool(_) => "a boolean",
            Data::Number(_) => "a number",
            Data::String(_) => "a string",
            Data::Sequence(SequenceKind::Set, _) => "a set",
            Data::Sequence(..) => "a list",
            Data::Mapping(..) => "an object",
        };
        Unknown::invalid(format!("{expected} is needed, not {found}"))
    }

    /// As a string, with the conversions that Terraform makes unasked.
    pub(crate) fn text(&self) -> Outcome<Arc<str>> {
        match &self.data {
            Data::String(text) => Ok(Arc::clone(text)),
            Data::Bool(value) => Ok(value.to_string().into()),
            Data::Number(number) => Ok(number.decimal()?.into()),
            _ => Err(self.is_not("a string")),
        }
    }

    pub(crate) fn number(&self) -> Outcome<Number> {
        match &self.data {
            Data::Number(number) => Ok(*number),
            Data::String(text) => Number::parse(text),
            _ => Err(self.is_not("a number")),
        }
    }

    pub(crate) fn integer(&self) -> Outcome<i128> {
        self.number()?.integer()
    }

    pub(crate) fn natural(&self) -> Outcome<usize> {
        self.integer()?.try_into().map_err(|_| Unknown::invalid("a number is out of range"))
    }

    pub(crate) fn boolean(&self) -> Outcome<bool> {
        match (&self.data, self.as_str()) {
            (Data::Bool(value), _) => Ok(*value),
            (_, Some("true" | "1")) => Ok(true),
            (_, Some("false" | "0")) => Ok(false),
            _ => Err(self.is_not("a boolean")),
        }
    }

    pub(crate) fn items(&self) -> Outcome<&[Self]> {
        match &self.data {
            Data::Sequence(_, all) => Ok(&all.items),
            _ => Err(self.is_not("a list")),
        }
    }

    /// Like [`Self::items`], where a set will not do.
    pub(crate) fn ordered_items(&self) -> Outcome<&[Self]> {
        if self.is_sequence(SequenceKind::Set) { Err(self.is_not("a list")) } else { self.items() }
    }

    pub(crate) fn fields(&self) -> Outcome<&Fields> {
        match &self.data {
            Data::Mapping(_, all) => Ok(&all.items),
            _ => Err(self.is_not("an object")),
        }
    }

    /// The keys and values that `for` visits, each with the collection's marks.
    pub(crate) fn entries(&self) -> Outcome<Vec<(Self, Self)>> {
        let entry =
            |key: Self, item: &Self| (key.marked(&self.marks), item.clone().marked(&self.marks));
        match &self.data {
            Data::Mapping(_, all) => {
                Ok(all.items.iter().map(|(key, item)| entry(key.as_str().into(), item)).collect())
            }
            Data::Sequence(kind, all) => {
                let maybe_set = *kind == SequenceKind::Untyped && order::could_be_set(&all.items);
                let doubt = maybe_set.then(|| {
                    Unknown::because("state does not say whether a collection is a list or a set")
                });
                let entries = all.items.iter().enumerate().map(|(index, item)| match &doubt {
                    Some(doubt) => entry(doubt.clone().into(), item),
                    None if *kind == SequenceKind::Set => entry(item.clone(), item),
                    None => entry(index.into(), item),
                });
                Ok(entries.collect())
            }
            _ => Err(self.is_not("a collection")),
        }
    }
}

impl Summary {
    fn of<'v>(items: impl Iterator<Item = &'v Value> + Clone, key_bytes: usize) -> Self {
        Self {
            bytes: items.clone().map(Value::bytes).fold(key_bytes, usize::saturating_add),
            depth: 1 + items.clone().map(Value::depth).max().unwrap_or(0),
            unknown: Unknown::join(items.clone().filter_map(Value::unknown_within)),
            marks: Marks::join(items.flat_map(Value::all_marks)),
        }
    }
}

impl From<Data> for Value {
    fn from(data: Data) -> Self {
        Self { data, marks: Marks::default() }
    }
}

impl From<Unknown> for Value {
    fn from(unknown: Unknown) -> Self {
        Data::Unknown(unknown).into()
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Data::Bool(value).into()
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Data::Number(number).into()
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Number::from(number as i128).into()
    }
}

/// Terraform keeps every string in Unicode's composed form.
impl From<&str> for Value {
    fn from(text: &str) -> Self {
        if text.is_ascii() {
            return Data::String(text.into()).into();
        }
        Data::String(ComposingNormalizerBorrowed::new_nfc().normalize(text).into()).into()
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&InstanceKey> for Value {
    fn from(key: &InstanceKey) -> Self {
        match key {
            InstanceKey::Index(index) => Number::from(i128::from(*index)).into(),
            InstanceKey::Name(name) => name.as_str().into(),
        }
    }
}
