//! Medians, their ratios, and the targets that they must meet.

use std::{fs, thread};

use undrift_lab::{shop, tools};

use super::PLANS_AT_ONCE;
use super::measure::Cost;

const COLD_SPEED_UP: f64 = 6.0;
const WARM_SPEED_UP: f64 = 10.0;
const MEMORY_SHARE: f64 = 0.5;

#[derive(Debug, Default)]
pub(super) struct Results {
    pub(super) peer: Vec<Cost>,
    pub(super) cold: Vec<Cost>,
    pub(super) warm: Vec<Cost>,
}

pub(super) struct Verdict {
    pub(super) text: String,
    pub(super) is_met: bool,
}

impl Results {
    pub(super) fn table(&self) -> String {
        let peer = median(&self.peer);
        let row = |name: &str, runs: &[Cost]| {
            let Cost { seconds, rss_mib, pss_mib, requests, moto_seconds } = median(runs);
            let times = runs.iter().map(|run| run.seconds);
            let (fastest, slowest) =
                (times.clone().fold(f64::MAX, f64::min), times.fold(0.0, f64::max));
            format!(
                "| {name} | {seconds:.2} s ({fastest:.2} to {slowest:.2}) | {:.1}x | {rss_mib:.0} MiB ({:.0}%) \
                 | {pss_mib:.0} MiB ({:.0}%) | {requests:.0} | {moto_seconds:.2} s |\n",
                peer.seconds / seconds,
                100.0 * rss_mib / peer.rss_mib,
                100.0 * pss_mib / peer.pss_mib,
            )
        };
        [
            "| | Wall time (range) | Speed-up | Peak RSS | Peak PSS | Requests | moto's CPU time |\n".to_owned(),
            "|---|---|---|---|---|---|---|\n".to_owned(),
            row(&format!("`tofu plan -refresh-only`, {PLANS_AT_ONCE} at once"), &self.peer),
            row("`undrift scan`, cold", &self.cold),
            row("`undrift scan`, warm", &self.warm),
        ]
        .concat()
    }

    /// Memory must meet its target by both measures, since RSS counts the peer's shared pages once
    /// for each process.
    pub(super) fn verdicts(&self) -> Vec<Verdict> {
        let peer = median(&self.peer);
        let sides = [
            ("cold", median(&self.cold), COLD_SPEED_UP),
            ("warm", median(&self.warm), WARM_SPEED_UP),
        ];
        let judge = |(name, cost, target): (&str, Cost, f64)| {
            let speed_up = peer.seconds / cost.seconds;
            let share = f64::max(cost.rss_mib / peer.rss_mib, cost.pss_mib / peer.pss_mib);
            let (percent, limit) = (100.0 * share, 100.0 * MEMORY_SHARE);
            [
                Verdict {
                    text: format!("{name}, {speed_up:.1} times faster (target: at least {target})"),
                    is_met: speed_up >= target,
                },
                Verdict {
                    text: format!(
                        "{name}, {percent:.0}% of the memory by the worse measure (target: under {limit}%)"
                    ),
                    is_met: share < MEMORY_SHARE,
                },
            ]
        };
        sides.into_iter().flat_map(judge).collect()
    }
}

/// A sentence on what was measured, and on what.
pub(super) fn setting(stacks: u64, repeats: u64) -> String {
    let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpus
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(": "))
        .map(|it| it.1);
    format!(
        "{stacks} stacks, {} resources; medians of {repeats}. OpenTofu {}, AWS provider {}, moto {}; {} cores of {}.",
        stacks * shop::RESOURCES,
        tools::OPENTOFU.version(),
        tools::AWS.version(),
        tools::MOTO.version(),
        thread::available_parallelism().map_or(1, usize::from),
        model.unwrap_or(std::env::consts::ARCH),
    )
}

/// The median of each figure on its own.
fn median(runs: &[Cost]) -> Cost {
    let of = |figure: fn(&Cost) -> f64| {
        let mut values: Vec<f64> = runs.iter().map(figure).collect();
        values.sort_by(f64::total_cmp);
        values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
    };
    Cost {
        seconds: of(|run| run.seconds),
        rss_mib: of(|run| run.rss_mib),
        pss_mib: of(|run| run.pss_mib),
        requests: of(|run| run.requests),
        moto_seconds: of(|run| run.moto_seconds),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_are_judged_on_medians_and_on_the_worse_measure_of_memory() {
        let cost = |seconds, pss_mib| Cost {
            seconds,
            rss_mib: pss_mib + 500.0,
            pss_mib,
            requests: 1.0,
            moto_seconds: 1.0,
        };
        let results = Results {
            peer: vec![Cost { rss_mib: 4000.0, ..cost(60.0, 1000.0) }],
            cold: vec![cost(9.0, 500.0), cost(50.0, 500.0), cost(10.0, 500.0)],
            warm: vec![cost(6.0, 499.0), cost(6.2, 499.0)],
        };
        let met: Vec<bool> = results.verdicts().iter().map(|verdict| verdict.is_met).collect();
        assert_eq!(met, [true, false, false, true]);
    }
}
