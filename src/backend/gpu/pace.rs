//! How much work fits in one submission. Work is counted in multiply-adds, or their like in time.

use std::time::Duration;

pub struct Pace {
    /// Work a second. It is measured by the host's clock, and so errs on the slow side.
    speed: f64,
    speeds: [f64; 2],
    /// How long a dispatch or a submission should take at most.
    seconds: f64,
    /// Trials are recorded together until they fill this long. More would gain nothing, and so
    /// only a fast card is asked for gigabytes.
    flight_seconds: f64,
    /// Submissions that may be unfinished, which bounds the work that a stopped run leaves behind.
    pub most_queued: usize,
}

impl Pace {
    /// A desktop's watchdog allows two seconds, and our estimates of work are rough. A software
    /// adapter has no watchdog.
    pub fn new(software: bool) -> Self {
        if software {
            Self { speed: 2e8, speeds: [2e8, 1e11], seconds: 20.0, flight_seconds: 60.0, most_queued: 8 }
        } else {
            Self { speed: 2e10, speeds: [2e10, 1e15], seconds: 0.04, flight_seconds: 0.03, most_queued: 64 }
        }
    }

    #[cfg(test)]
    pub fn fixed(work: f64) -> Self {
        Self { speed: work, speeds: [work; 2], seconds: 1.0, flight_seconds: 1.0, most_queued: 16 }
    }

    pub fn work_at_once(&self) -> f64 {
        self.speed * self.seconds
    }

    pub fn work_of_a_flight(&self) -> f64 {
        self.speed * self.flight_seconds
    }

    pub fn observe(&mut self, work: f64, took: Duration) {
        self.speed = (work / took.as_secs_f64().max(1e-6)).clamp(self.speeds[0], self.speeds[1]);
    }
}
