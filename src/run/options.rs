//! How and where a run is done. None of this is part of an experiment's identity.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::engine::Engine;
use crate::backend::Backend;
use crate::error::{Result, require};
use crate::message::Message;
use crate::options::{from_text, options};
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
    Note(&'a Message),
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

/// Who hears from a run, and in tests, what breaks its GPU.
#[derive(Clone, Default)]
pub(crate) struct Hooks {
    observer: Option<Observer>,
    #[cfg(test)]
    pub before_batch: Option<Sabotage>,
    #[cfg(test)]
    pub on_opening: Option<Sabotage>,
}

#[cfg(test)]
pub type Sabotage = Arc<dyn Fn(&crate::backend::gpu::Gpu) + Send + Sync>;

options! {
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
    pub struct RunOptions {
        /// auto, the default, takes every discrete GPU, or an integrated one, or else the CPU. gpu also accepts a software adapter.
        pub backend: Backend;
        /// GPUs, each by its number in the list of devices or by part of its name, such as 0 or 0,1; or all.
        pub device: Option<String>;
        /// CPU threads; by default all cores, or in a Slurm job those that it was granted.
        pub threads: Option<usize>;
        /// Where the files go.
        #[arg(skip)]
        #[serde(skip)]
        pub out: Destination;
        /// Stop sampling after this long, such as 90s or 1h30m, counting any theory, tuning and pilots. A run with no count
        /// stops early enough for its report, where that is a small part of the time.
        #[arg(value_parser = from_text::<Duration>)]
        pub time: Option<Duration>;
        /// Do only this part, in the subfolder `shard-I`.
        #[arg(skip)]
        #[serde(skip)]
        pub shard: Option<Shard>;
        /// Store a copy of any input that is not a file in the run's folder, so that [`resume`](crate::resume) finds it.
        #[arg(skip)]
        pub keep_inputs: bool;
        /// The time between saves; 3s by default.
        #[arg(value_name = "TIME", value_parser = from_text::<Duration>)]
        pub checkpoint: Duration = USUAL_CHECKPOINT;
        /// The size and resolution of figures.
        #[arg(skip)]
        #[serde(skip)]
        pub figures: FigureOptions;
        /// A remark added under every figure.
        #[arg(skip)]
        pub figure_note: Option<String>;
        /// Set this from any thread to make the run save and stop.
        #[arg(skip)]
        #[serde(skip)]
        pub stop: Arc<AtomicBool>;
        /// Keeps the threads, the GPUs and their compiled shaders for the next run with these options or a clone of them.
        #[arg(skip)]
        #[serde(skip)]
        pub engine: Engine;
        #[arg(skip)]
        #[serde(skip)]
        pub(crate) hooks: Hooks;
        #[arg(skip)]
        #[serde(skip)]
        pub(crate) watch: Arc<Watch>;
    }
}

impl RunOptions {
    /// Calls `observer` with each [`Event`]. The library itself never prints.
    pub fn observe(&mut self, observer: impl Fn(Event<'_>) + Send + Sync + 'static) {
        self.hooks.observer = Some(Arc::new(observer));
    }

    pub(crate) fn tell(&self, event: Event<'_>) {
        if let Some(observer) = &self.hooks.observer {
            observer(event);
        }
    }

    pub(crate) fn time_left(&self) -> Duration {
        self.time.map_or(Duration::MAX, |time| time.saturating_sub(self.watch.elapsed()))
    }

    pub(crate) fn note(&self, line: impl Into<Message>) {
        self.tell(Event::Note(&line.into()));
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
