//! How and where a run is done. None of this is part of an experiment's identity.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::engine::Engine;
use crate::backend::Backend;
use crate::error::{Error, Result, require};
use crate::report::figure_options::FigureOptions;
use crate::setting::{SHARD, TIME};
use crate::watch::Watch;

pub const MAX_SHARDS: u64 = 1 << 20;
pub const USUAL_CHECKPOINT: Duration = Duration::from_secs(3);

/// Where a run's files go.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Destination {
    /// Nowhere: the report is only returned.
    #[default]
    Memory,
    /// This folder. If it holds the same experiment, that run is continued.
    Folder(PathBuf),
    /// A new numbered folder inside this one.
    NumberedIn(PathBuf),
}

/// One of several disjoint parts of a run. Block b belongs to shard b mod the count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub(crate) index: u64,
    pub(crate) count: u64,
}

impl Shard {
    /// Part `index` of `count`, from 0.
    pub fn new(index: u64, count: u64) -> Result<Self> {
        require!((1..=MAX_SHARDS).contains(&count), "the number of shards must be from 1 to {MAX_SHARDS}, not {count}");
        require!(index < count, "shards count from 0, so {count} shards have no shard {index}");
        Ok(Self { index, count })
    }
}

/// What a run tells its observer as it goes.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A line for the user, such as which device was taken or what a file held.
    Note(&'a str),
    /// Sampling has got this far. The first of these comes before any batch.
    #[non_exhaustive]
    Progress {
        /// Samples or trials drawn for this run's folder. It falls if a GPU's last batches have to be drawn again.
        done: f64,
        /// How many there will be, unless only time limits them.
        total: Option<f64>,
        /// `samples` or `trials`.
        counted: &'a str,
    },
    /// Sampling is over and saved.
    Sampled,
    /// Work other than sampling is taking a while. It comes a few times a second, from a thread of its own.
    #[non_exhaustive]
    Working {
        /// What is being done, such as `tuning the models`.
        phase: &'a str,
        /// From 0 to 1, if it is known.
        share_done: Option<f64>,
    },
    /// That work is over.
    Worked,
    /// [`Reproduce`](crate::Reproduce) is starting on a figure's run.
    #[non_exhaustive]
    Figure {
        /// Such as `3c`.
        name: &'a str,
        /// The command line that does the same run.
        command: &'a str,
    },
}

type Observer = Arc<dyn Fn(Event<'_>) + Send + Sync>;

/// How and where a run is done.
///
/// ```
/// use widetail::{Backend, Event, RunOptions};
///
/// let mut options = RunOptions::default();
/// options.backend = Backend::Cpu;
/// options.observe(|event| {
///     if let Event::Progress { done, counted, .. } = event {
///         eprintln!("{done} {counted}");
///     }
/// });
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct RunOptions {
    /// Which kind of device samples.
    pub backend: Backend,
    /// A GPU, by its number in [`devices`](crate::devices) or by part of its name.
    pub device: Option<String>,
    /// CPU threads; by default all cores, or in a Slurm job those that it was granted.
    pub threads: Option<usize>,
    /// Where the files go.
    pub out: Destination,
    /// Stop sampling once this long has passed, counting any theory, tuning and pilots. A run with no count
    /// stops early enough for its report, where that is a small part of the time.
    pub time: Option<Duration>,
    /// Do only this part, in the subfolder `shard-I`.
    pub shard: Option<Shard>,
    /// Store a copy of any input that is not a file in the run's folder, so that [`resume`](crate::resume) finds it.
    pub keep_inputs: bool,
    /// The time between saves of `run.json`.
    pub checkpoint: Duration,
    /// The size and resolution of figures.
    pub figures: FigureOptions,
    /// A remark added under every figure.
    pub figure_note: Option<String>,
    /// Set this from any thread to make the run save and stop.
    pub stop: Arc<AtomicBool>,
    /// Give a refusal that names settings as [`Error::Setting`](crate::Error::Setting), to spell them your own way.
    pub setting_errors: bool,
    /// Keeps the threads, the GPU and its compiled shaders for the next run with these options or a clone of them.
    pub engine: Engine,
    pub(crate) watch: Arc<Watch>,
    pub(super) observer: Option<Observer>,
    #[cfg(test)]
    pub(crate) before_batch: Option<super::tests::Sabotage>,
    #[cfg(test)]
    pub(crate) on_opening: Option<super::tests::Sabotage>,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            backend: Backend::default(),
            device: None,
            threads: None,
            out: Destination::default(),
            time: None,
            shard: None,
            keep_inputs: false,
            checkpoint: USUAL_CHECKPOINT,
            figures: FigureOptions::default(),
            figure_note: None,
            stop: Arc::default(),
            setting_errors: false,
            engine: Engine::default(),
            watch: Arc::default(),
            observer: None,
            #[cfg(test)]
            before_batch: None,
            #[cfg(test)]
            on_opening: None,
        }
    }
}

impl RunOptions {
    /// Calls `observer` with each [`Event`]. The library itself never prints.
    pub fn observe(&mut self, observer: impl Fn(Event<'_>) + Send + Sync + 'static) {
        self.observer = Some(Arc::new(observer));
    }

    pub(crate) fn tell(&self, event: Event<'_>) {
        if let Some(observer) = &self.observer {
            observer(event);
        }
    }

    /// An error in the form that the caller asked for.
    pub(crate) fn as_asked(&self, error: Error) -> Error {
        if self.setting_errors { error } else { error.with_flags() }
    }

    pub(crate) fn time_left(&self) -> Duration {
        self.time.map_or(Duration::MAX, |time| time.saturating_sub(self.watch.elapsed()))
    }

    pub(crate) fn note(&self, line: &str) {
        self.tell(Event::Note(line));
    }

    /// For the commands that have no blocks to share out or to stop between.
    pub(crate) fn require_whole(&self, what: &str) -> Result<()> {
        require!(self.shard.is_none() && self.time.is_none(), "{what} takes neither {SHARD} nor {TIME}");
        Ok(())
    }
}

impl fmt::Debug for RunOptions {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("RunOptions").field("backend", &self.backend).field("out", &self.out).finish_non_exhaustive()
    }
}
