//! How much work fits in one submission. Work is counted in multiply-adds, or their like in time.

use std::time::Duration;

pub struct Pace {
    /// Work a second. It is measured by the host's clock, and so errs on the slow side.
    speed: f64,
    slowest: f64,
    /// How long a dispatch or a submission should take at most.
    seconds: f64,
    /// Submissions that may be unfinished, which bounds the work that a stopped run leaves behind.
    pub most_queued: usize,
}

impl Pace {
    /// A desktop's watchdog allows two seconds, and our estimates of work are rough. A software
    /// adapter has no watchdog.
    pub fn new(software: bool) -> Self {
        let (slowest, seconds, most_queued) = if software { (2e8, 20.0, 8) } else { (2e10, 0.04, 64) };
        Self { speed: slowest, slowest, seconds, most_queued }
    }

    #[cfg(test)]
    pub fn fixed(work: f64, most_queued: usize) -> Self {
        Self { speed: work, slowest: f64::INFINITY, seconds: 1.0, most_queued }
    }

    pub fn work_at_once(&self) -> f64 {
        self.speed * self.seconds
    }

    pub fn observe(&mut self, work: f64, took: Duration) {
        if self.slowest.is_finite() {
            self.speed = (work / took.as_secs_f64().max(1e-6)).max(self.slowest);
        }
    }
}
