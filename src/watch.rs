//! Lets long work that is not sampling say how far it has got, and give up when told to.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// A phase whose results can be left out goes on for this long, even once the caller has asked to stop.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Watch {
    /// Set by the caller, or by the end of the time allowed.
    pub stop: Arc<AtomicBool>,
    /// Set by the caller alone.
    pub interrupted: AtomicBool,
    /// What the time allowed counts from. Reading inputs and opening devices come before it.
    started: Mutex<Option<Instant>>,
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
    /// What can be left out is left out after this long, stop or no stop.
    pub limit: Duration,
    cut_short: AtomicBool,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Watch {
    pub fn elapsed(&self) -> Duration {
        lock(&self.started).map_or(Duration::ZERO, |started| started.elapsed())
    }

    pub fn start_clock(&self) {
        *lock(&self.started) = Some(Instant::now());
    }

    /// `what` completes "while …". Give 0 for `steps` if their number is not known.
    pub fn begin(&self, what: &'static str, steps: usize) -> Phase<'_> {
        let progress = Arc::new(Progress { what, started: Instant::now(), steps: steps as u64, done: 0.into() });
        lock(&self.phases).push(progress.clone());
        Phase { watch: self, progress, limit: Duration::MAX, cut_short: false.into() }
    }

    /// A phase of one step that cannot look at the stop flag. See [`abandonable`].
    pub fn in_one_step<T: Send + 'static>(
        &self,
        what: &'static str,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let _phase = self.begin(what, 0);
        abandonable(&self.stop, |_| Ok(work()))
    }

    /// One that stops with this one, for the steps of a phase that shows their progress as a whole.
    pub fn silent(&self) -> Self {
        Self { stop: self.stop.clone(), ..Self::default() }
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

    /// For work that can be left out: `None` once the caller has asked to stop, or the limit has passed.
    /// The end of the time allowed leaves nothing out, since programs rely on a timed run's report being whole.
    pub fn if_time<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let limit = if self.watch.interrupted.load(Ordering::Relaxed) { GRACE.min(self.limit) } else { self.limit };
        if self.progress.started.elapsed() > limit {
            self.cut_short.store(true, Ordering::Relaxed);
        }
        (!self.was_cut_short()).then(work)
    }

    /// Whether [`Self::if_time`] has left anything out.
    pub fn was_cut_short(&self) -> bool {
        self.cut_short.load(Ordering::Relaxed)
    }
}

impl Drop for Phase<'_> {
    fn drop(&mut self) {
        lock(&self.watch.phases).retain(|other| !Arc::ptr_eq(other, &self.progress));
    }
}

/// Does work with long steps that cannot be cut short, such as factorisations, on a thread of its own.
/// After a stop the caller waits no longer. The thread ends at its next look at the flag that it is given.
pub fn abandonable<T: Send + 'static>(
    stop: &AtomicBool,
    work: impl FnOnce(&AtomicBool) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (abandoned, (sender, outcome)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
    let flag = abandoned.clone();
    let worker = std::thread::Builder::new()
        .spawn(move || drop(sender.send(work(&flag))))
        .map_err(|error| Error::Device(format!("cannot start a thread: {error}")))?;
    while !stop.load(Ordering::Relaxed) {
        match outcome.recv_timeout(Duration::from_millis(20)) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                std::panic::resume_unwind(worker.join().expect_err("only a panic sends nothing"))
            }
        }
    }
    abandoned.store(true, Ordering::Relaxed);
    Err(Error::Interrupted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_ends_the_wait_for_a_step_that_does_not_end_and_tells_its_thread() {
        let (stop, (release, released), (tell, told)) =
            (Arc::new(AtomicBool::new(false)), mpsc::channel(), mpsc::channel());
        let from_inside = stop.clone();
        let outcome = abandonable(&stop, move |abandoned| {
            from_inside.store(true, Ordering::Relaxed);
            released.recv().unwrap();
            tell.send(abandoned.load(Ordering::Relaxed)).unwrap();
            Ok(())
        });
        assert!(matches!(outcome, Err(Error::Interrupted)));
        release.send(()).unwrap();
        assert!(told.recv().unwrap());
    }
}
