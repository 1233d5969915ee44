//! `undrift scan`.

use std::time::Duration;

use undrift_engine::{ScanOptions, Status};

use crate::args::{Format, ScanArgs};
use crate::exit::Exit;
use crate::progress::Bar;
use crate::report::{self, json, text};

pub(super) async fn run(args: &ScanArgs) -> Exit {
    let options = ScanOptions {
        selection: args.which.selection(),
        plans: args.plan.clone(),
        states: args.state.clone(),
        unapplied: args.unapplied,
        who: false,
        audit_logs: Vec::new(),
        engine: args.engine,
        exceptions: args.exceptions.clone(),
        ledger: args.ledger.place.clone(),
        fail_on: args.fail_on.map(|threshold| threshold.0),
        timeout: args.timeout.map(Duration::from_secs),
        run_id: args.run_id.clone(),
    };
    let outcome = undrift_engine::scan(&options, &Bar::start()).await;

    outcome.error.iter().for_each(report::print_error);
    let printed = match args.output.format {
        Format::Json => report::print(&json::scan(&outcome)),
        Format::Text if outcome.error.is_some() => Exit::Failure,
        Format::Text => report::print(&text::scan(&outcome, args.show_suppressed)),
    };
    match outcome.status() {
        Status::Failed | Status::Incomplete => Exit::Failure,
        _ if printed == Exit::Success && outcome.crosses_threshold() => Exit::Drift,
        Status::Drift | Status::Clean => printed,
    }
}
