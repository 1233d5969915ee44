//! What undrift knows and decides, free of I/O and of the clock.

pub mod address;
pub mod declared;
pub mod gap;
pub mod path;
pub mod schema;

/// Environment variables, passed explicitly because each stack may have its own.
pub type Environment = std::collections::BTreeMap<String, String>;
