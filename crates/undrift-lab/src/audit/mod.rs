//! Audit records in the clouds' documented shapes, and a fake of the APIs that serve them.
//!
//! No emulator keeps an audit log, so a test writes the records that its calls would have left.

mod api;
mod records;
mod shop;

pub use api::AuditApi;
pub use records::*;
pub use shop::shop_records;
