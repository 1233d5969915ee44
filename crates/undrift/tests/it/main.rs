//! The real binary, on real providers and emulators. docs/testing.md says how to add a test.

mod accounts;
mod assessments;
mod azure;
mod bad_input;
mod checkout;
mod cluster;
mod code_changes;
mod command_line;
mod direct;
mod encryption;
mod engines;
mod estates;
mod failures;
mod fresh_checkout;
mod google;
mod kubernetes;
mod provider_binaries;
mod provider_blocks;
mod provider_inputs;
mod s3_backend;
mod stacks;
mod supervision;
mod terragrunt;
mod triage;
