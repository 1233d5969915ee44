//! The shape of a resource or of a provider's settings, as the provider describes it.

use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Schema {
    /// Rises when the provider changes how the resource is laid out in state.
    pub version: u64,
    pub block: Block,
}

/// Named attributes. Nested blocks, nested attribute types and object types all end up here, as a
/// value's shape is the same whichever syntax sets it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Block {
    pub attributes: BTreeMap<String, Attribute>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Attribute {
    pub ty: Type,
    pub required: bool,
    pub optional: bool,
    pub computed: bool,
    pub sensitive: bool,
    pub write_only: bool,
    /// Set for a nested block, which is sent to the provider empty, not null, when it is unset.
    pub nesting: Option<Nesting>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Nesting {
    Single,
    /// Like `Single`, but never null.
    Group,
    List,
    Set,
    Map,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Type {
    /// Decided by the value. Also stands in where no schema is at hand.
    #[default]
    Dynamic,
    Bool,
    Number,
    String,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(Block),
}
