//! What the user sees. Data goes to standard output, and everything else to standard error.

pub(crate) mod json;
pub(crate) mod stacks;
mod style;
pub(crate) mod text;
mod tracking;
pub(crate) mod trends;
pub(crate) mod triage;
mod value;
mod who;

use std::io::{ErrorKind, Write};

use undrift_core::gap::Problem;

use self::style::{HINT, WORST, paint};
use crate::exit::Exit;

/// Writes to standard output, with colour only if that is a terminal.
pub(crate) fn print(report: &str) -> Exit {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(report.as_bytes()).and_then(|()| stdout.flush()) {
        // A reader such as `head` has all that it wants.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            let _ = writeln!(
                anstream::stderr(),
                "{}: cannot write the report: {error}",
                paint(WORST, "error")
            );
            Exit::Failure
        }
        _ => Exit::Success,
    }
}

pub(crate) fn print_error(problem: &Problem) {
    let (error, hint) = (paint(WORST, "error"), paint(HINT, "hint"));
    let (cause, advice) = (style::plain(&problem.cause), style::plain(&problem.hint));
    let _ = writeln!(anstream::stderr(), "{error}: {cause}\n{hint}: {advice}");
}
