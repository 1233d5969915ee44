//! Credentials and HTTP, against moto and small servers on loopback.

#![expect(clippy::unwrap_used, reason = "a helper's failure is the test's")]

mod aws;
mod http;
