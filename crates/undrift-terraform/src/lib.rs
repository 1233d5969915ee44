//! Terraform's own files: code, backends, states and plans. Knows nothing of plugins.

pub mod backend;
pub mod plan;
pub mod state;
pub mod text;
pub mod tool;
