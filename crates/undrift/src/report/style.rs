//! Colours, and the care that text from outside needs on a terminal.

use anstyle::{AnsiColor, Style};
use undrift_core::finding::Severity;

pub(super) const STRONG: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const WORST: Style = AnsiColor::Red.on_default().bold();
pub(super) const BAD: Style = AnsiColor::Red.on_default();
pub(super) const WARNING: Style = AnsiColor::Yellow.on_default();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const HINT: Style = AnsiColor::Cyan.on_default();

pub(super) fn of(severity: Severity) -> Style {
    match severity {
        Severity::Critical => WORST,
        Severity::High => BAD,
        Severity::Medium => WARNING,
        Severity::Low => HINT,
    }
}

pub(super) fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", plain(text))
}

/// `text` with the characters spelled out that would move the cursor or reorder the line, and with
/// nothing that a CI runner would take for a command.
pub(super) fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            plain.extend(c.escape_default());
        } else {
            plain.push(c);
        }
    }
    let plain = plain.replace("##[", "#\\#[").replace("##vso[", "#\\#vso[");
    if plain.trim_start().starts_with("::") { format!("\\{plain}") } else { plain }
}

/// "1 stack", "2 stacks".
pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
