//! Lets long work that is not sampling say how far it has got, and give up when told to.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

pub struct Watch {
    pub stop: Arc<AtomicBool>,
    /// What `--time` counts from.
    started: Mutex<Instant>,
    /// Innermost last.
    phases: Mutex<Vec<Arc<Progress>>>,
}

pub struct Progress {
    pub what: &'static str,
    pub started: Instant,
    /// 0 if it is not known.
    steps: u64,
    done: AtomicU64,
}

/// A phase of work, which lasts until this is dropped.
pub struct Phase<'a> {
    watch: &'a Watch,
    progress: Arc<Progress>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Default for Watch {
    fn default() -> Self {
        Self { stop: Arc::default(), started: Mutex::new(Instant::now()), phases: Mutex::default() }
    }
}

impl Watch {
    pub fn elapsed(&self) -> Duration {
        lock(&self.started).elapsed()
    }

    pub fn restart(&self) {
        *lock(&self.started) = Instant::now();
    }

    /// `what` completes "while …". Give 0 for `steps` if their number is not known.
    pub fn begin(&self, what: &'static str, steps: usize) -> Phase<'_> {
        let progress = Arc::new(Progress { what, started: Instant::now(), steps: steps as u64, done: 0.into() });
        lock(&self.phases).push(progress.clone());
        Phase { watch: self, progress }
    }

    pub fn current(&self) -> Option<Arc<Progress>> {
        lock(&self.phases).last().cloned()
    }
}

impl Progress {
    pub fn share_done(&self) -> Option<f64> {
        (self.steps > 0).then(|| (self.done.load(Ordering::Relaxed) as f64 / self.steps as f64).min(1.0))
    }
}

impl Phase<'_> {
    /// Counts some steps as done, and fails if the work is to stop.
    pub fn advance(&self, steps: usize) -> Result<()> {
        self.progress.done.fetch_add(steps as u64, Ordering::Relaxed);
        if self.watch.stop.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}

impl Drop for Phase<'_> {
    fn drop(&mut self) {
        lock(&self.watch.phases).retain(|other| !Arc::ptr_eq(other, &self.progress));
    }
}
