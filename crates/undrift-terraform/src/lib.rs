//! Terraform's own files: code, backends, states and plans. Knows nothing of plugins.

pub mod plan;
pub mod state;
pub mod text;
