//! Runs a command on its threads, beside one that watches the clock and tells of long phases.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::options::{Event, RunOptions};
use crate::backend::cpu::Cpu;
use crate::error::{Error, Result, bad_input};
use crate::report::duration;
use crate::setting::TIME;
use crate::watch::Watch;

const TICK: Duration = Duration::from_millis(25);
/// Shorter phases pass in silence.
const TOLD_AFTER: Duration = Duration::from_millis(700);
/// Sampling keeps to `--time` by itself. Anything but the report that has not ended this long after it is stopped.
const OVERTIME: Duration = Duration::from_secs(1);

/// `work` gets options whose `stop` is set by the caller's, and by the end of the time allowed.
pub fn on_threads<T: Send>(given: &RunOptions, work: impl FnOnce(&Cpu, &RunOptions) -> Result<T> + Send) -> Result<T> {
    let (watch, mut options) = (Arc::new(Watch::default()), given.clone());
    (options.stop, options.watch) = (watch.stop.clone(), watch.clone());
    watch.stop.store(given.stop.load(Ordering::Relaxed), Ordering::Relaxed);
    let (outcome, cut_short) = std::thread::scope(|scope| {
        let (running, ended) = mpsc::channel::<()>();
        let watcher = scope.spawn(|| supervise(given, &watch, ended));
        // A caller on a rayon thread would start its other tasks while it waited for ours, until its stack ran out.
        let outcome =
            scope.spawn(|| given.engine.with_cpu(given.threads, |cpu| cpu.install(|| work(cpu, &options)))).join();
        drop(running);
        let outcome = outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        (outcome, watcher.join().ok().flatten())
    });
    match (outcome, cut_short.zip(given.time)) {
        (Err(Error::Interrupted), Some((phase, time))) if !given.stop.load(Ordering::Relaxed) => Err(bad_input!(
            "{TIME} of {} ran out while {phase}, before anything was sampled; allow more",
            duration(time.as_secs_f64())
        )),
        (outcome, _) => outcome,
    }
}

/// Gives the phase in which the time ran out, if it did.
fn supervise(options: &RunOptions, watch: &Watch, ended: mpsc::Receiver<()>) -> Option<&'static str> {
    let (mut cut_short, mut telling) = (None, false);
    for tick in (0u64..).take_while(|_| ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout)) {
        let phase = watch.current();
        if options.time.is_some_and(|time| watch.elapsed() > time.saturating_add(OVERTIME)) {
            cut_short.get_or_insert(phase.as_ref().map_or("preparing the run", |phase| phase.what));
        }
        let interrupted = options.stop.load(Ordering::Relaxed);
        watch.interrupted.store(interrupted, Ordering::Relaxed);
        watch.stop.store(interrupted || cut_short.is_some(), Ordering::Relaxed);
        match phase.filter(|phase| telling || phase.started.elapsed() > TOLD_AFTER) {
            Some(phase) if tick % 8 == 0 => {
                options.tell(Event::Working { phase: phase.what, share_done: phase.share_done() });
                telling = true;
            }
            None if std::mem::take(&mut telling) => options.tell(Event::Worked),
            _ => {}
        }
    }
    if telling {
        options.tell(Event::Worked);
    }
    cut_short
}
