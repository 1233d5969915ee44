//! A progress bar on standard error. It draws nothing unless that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub(crate) struct Bar(ProgressBar);

impl Bar {
    pub(crate) fn start() -> Self {
        let bar = Self(ProgressBar::new(0).with_finish(ProgressFinish::AndClear));
        bar.style("{spinner} reading code and state");
        if !bar.0.is_hidden() {
            bar.0.enable_steady_tick(Duration::from_millis(100));
        }
        bar
    }

    fn style(&self, template: &str) {
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.0.set_style(style.progress_chars("=> "));
        }
    }
}

impl undrift_engine::Progress for Bar {
    fn expect(&self, steps: usize) {
        if steps > 0 {
            self.0.inc_length(steps as u64);
            self.style("{spinner} checking [{bar:30}] {pos}/{len}");
        }
    }

    fn advance(&self, steps: usize) {
        self.0.inc(steps as u64);
    }
}
