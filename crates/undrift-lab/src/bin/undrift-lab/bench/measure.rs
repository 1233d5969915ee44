//! The cost of one run: its time, the memory of every process that it starts, and its load on moto.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use undrift_lab::aws::Moto;
use undrift_lab::procfs::Process;

const RSS_INTERVAL: Duration = Duration::from_millis(50);

/// Reading PSS walks page tables, which would slow the side with more processes if it were done at
/// every sample. So it is read at this interval, and whenever the RSS has grown past its last peak
/// by a twentieth.
const PSS_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy)]
pub(super) struct Cost {
    pub(super) seconds: f64,
    pub(super) rss_mib: f64,
    pub(super) pss_mib: f64,
    pub(super) requests: f64,
    pub(super) moto_seconds: f64,
}

pub(super) fn measure(moto: &Moto, run: impl FnOnce() -> Result<()>) -> Result<Cost> {
    // moto logs a line for each request. Counting those keeps a proxy out of the measurement.
    let requests = || moto.daemon().log().matches(" HTTP/1.1").count();
    let moto_time = || Process(moto.daemon().id()).cpu_time();
    let (requests_before, moto_time_before) = (requests(), moto_time());
    let bystanders = Process(std::process::id()).descendants();
    let is_done = AtomicBool::new(false);

    thread::scope(|scope| {
        let sampler = scope.spawn(|| peak_memory(&bystanders, &is_done));
        let start = Instant::now();
        let outcome = run();
        let seconds = start.elapsed().as_secs_f64();
        is_done.store(true, Ordering::Relaxed);
        let (rss, pss) = sampler.join().map_err(|_| anyhow!("the memory sampler panicked"))?;
        outcome.map(|()| Cost {
            seconds,
            rss_mib: rss as f64 / 1024.0,
            pss_mib: pss as f64 / 1024.0,
            requests: (requests() - requests_before) as f64,
            moto_seconds: (moto_time() - moto_time_before).as_secs_f64(),
        })
    })
}

/// The highest sums of RSS and of PSS, in KiB, over this process's descendants other than the
/// bystanders.
fn peak_memory(bystanders: &[Process], is_done: &AtomicBool) -> (u64, u64) {
    let (mut peak_rss, mut peak_pss) = (0, 0);
    let (mut pss_read_at, mut pss_due_above) = (Instant::now(), 0);
    while !is_done.load(Ordering::Relaxed) {
        let mut tree = Process(std::process::id()).descendants();
        tree.retain(|process| !bystanders.contains(process));
        let rss: u64 = tree.iter().map(|process| process.rss()).sum();
        peak_rss = peak_rss.max(rss);
        if rss > pss_due_above || pss_read_at.elapsed() >= PSS_INTERVAL {
            peak_pss = peak_pss.max(tree.iter().map(|process| process.pss()).sum());
            (pss_read_at, pss_due_above) = (Instant::now(), peak_rss + peak_rss / 20);
        }
        thread::sleep(RSS_INTERVAL);
    }
    (peak_rss, peak_pss)
}
