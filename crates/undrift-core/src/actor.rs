//! Who made a change, as an audit log tells it.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::finding::{Origin, words};

/// The longest text that an actor holds in any one field, in characters.
pub const MAX_TEXT: usize = 256;

/// One call in an audit log, and its caller. It holds none of the call's parameters.
///
/// Callers choose their own session names, so all text here is untrusted. It has been through
/// [`bounded`], and still needs escaping for HTML or Markdown.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    /// What an allow-list would name: a role's or user's ARN, an email address or an object id.
    pub principal: String,
    /// The person or job behind the principal.
    pub name: Option<String>,
    pub time: Timestamp,
    /// The call, such as `AuthorizeSecurityGroupIngress`.
    pub event: String,
    pub event_id: Option<String>,
    pub via: Via,
    pub confidence: Certainty,
    pub origin: Origin,
    pub source_ip: Option<String>,
    /// Equal for calls made with one sign-in or one set of temporary credentials.
    pub session: Option<String>,
}

impl Actor {
    /// What to call the actor in a sentence.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.principal)
    }
}

words! {
    /// The tool that made a call. Callers can disguise it, so it is a hint.
    Via {
        Console = "console",
        Cli = "cli",
        /// Terraform or OpenTofu, whose providers say the same.
        Terraform = "terraform",
        Sdk = "sdk",
        CloudFormation = "cloudformation",
        /// One of the cloud's own services.
        Service = "service",
        Unknown = "unknown",
    }
}

words! {
    /// How sure it is that a call caused a finding.
    Certainty {
        /// The call wrote to the resource, and nothing says which attribute.
        Low = "low",
        /// The call can change the attribute, but its values do not show that it did.
        Medium = "medium",
        /// The call holds the changed values, or is the only one that can have made the change.
        High = "high",
    }
}

/// Untrusted text, cut to [`MAX_TEXT`] and without the characters that steer a terminal.
pub fn bounded(text: &str) -> String {
    let steers = |c: char| {
        c.is_control()
            || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut shown = text.chars().map(|c| if steers(c) { char::REPLACEMENT_CHARACTER } else { c });
    let mut kept: String = shown.by_ref().take(MAX_TEXT).collect();
    if shown.next().is_some() {
        kept.pop();
        kept.push('…');
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untrusted_text_is_short_and_inert() {
        assert_eq!(bounded("zoë@example.com"), "zoë@example.com");
        assert_eq!(bounded("a\u{1b}[2J\n\u{202e}b"), "a\u{fffd}[2J\u{fffd}\u{fffd}b");
        let long = bounded(&"é".repeat(10_000));
        assert_eq!((long.chars().count(), long.ends_with('…')), (MAX_TEXT, true));
    }
}
