//! How much work fits in one submission. Work is counted in multiply-adds, or their like in time.

use std::time::Instant;

#[derive(Clone)]
pub struct Pace {
    /// Work a second. It is measured by the host's clock, and so errs on the slow side.
    speed: f64,
    speeds: [f64; 2],
    /// How long a dispatch or a submission should take at most.
    seconds: f64,
    /// Submissions that may be unfinished, which bounds the work that a stopped run leaves behind.
    pub most_queued: usize,
    /// When the device was last seen to finish a batch. One queued behind it starts no earlier.
    pub last_finished: Instant,
}

impl Pace {
    /// A desktop's watchdog allows two seconds, and our estimates of work are rough. A software
    /// adapter has no watchdog, and Mesa's blocks a submission, deaf to a stop, until the last is done.
    pub fn new(software: bool) -> Self {
        let (speeds, seconds, most_queued) = if software { ([2e8, 1e11], 60.0, 1) } else { ([2e10, 1e15], 0.04, 128) };
        Self { speed: speeds[0], speeds, seconds, most_queued, last_finished: Instant::now() }
    }

    #[cfg(test)]
    pub fn fixed(work: f64) -> Self {
        Self { speed: work, speeds: [work; 2], seconds: 1.0, most_queued: 16, ..Self::new(true) }
    }

    /// Starts again from the slowest speed.
    pub fn restart(&mut self) {
        self.speed = self.speeds[0];
    }

    pub fn speed(&self) -> f64 {
        self.speed
    }

    pub fn work_at_once(&self) -> f64 {
        self.speed * self.seconds
    }

    /// Unless it is `exact`, the time is only an upper bound, and cannot show that the device is slower.
    pub fn observe(&mut self, work: f64, since: Instant, exact: bool) {
        let speed = (work / since.elapsed().as_secs_f64().max(1e-6)).clamp(self.speeds[0], self.speeds[1]);
        self.speed = if exact { speed } else { self.speed.max(speed) };
    }
}
