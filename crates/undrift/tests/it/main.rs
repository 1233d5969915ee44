//! The real binary, on real providers and emulators. docs/testing.md says how to add a test.

mod azure;
mod bad_input;
mod checkout;
mod command_line;
mod direct;
mod engines;
mod estates;
mod failures;
mod google;
mod kubernetes;
mod provider_binaries;
mod provider_blocks;
mod s3_backend;
mod supervision;
mod triage;
