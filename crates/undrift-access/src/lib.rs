//! Cloud credentials, signed HTTP and retries. Knows nothing of findings.
//!
//! Everything here follows an [`Environment`](undrift_core::Environment) that the caller passes,
//! because each stack may have its own. The vendors' credential libraries read only the
//! process's, which is why they are not used.

pub mod aws;
mod cache;
pub mod http;
pub mod process;
mod secret;
pub mod settings;
pub mod xml;

pub use secret::Secret;
