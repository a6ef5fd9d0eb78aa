//! Runs any experiment: blocks, shards, the run file, and the one loop that samples.

mod board;
pub mod card;
mod checkpointer;
mod coverage;
mod describe;
pub mod devices;
pub mod driver;
pub mod engine;
pub mod file;
mod folder;
pub mod inputs;
mod inspector;
mod kept;
mod ledger;
pub mod merge;
mod migration;
pub mod options;
mod race;
mod sampler;
mod sampling;
#[cfg(test)]
mod several_cards_tests;
mod sizer;
pub mod slurm;
pub mod supervisor;
#[cfg(test)]
mod tests;
pub mod unstored;
#[cfg(test)]
mod wrong_device_tests;

pub use devices::Devices;
pub use inputs::{Input, Loaded};
pub use options::RunOptions;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::backend::Device;
use crate::backend::batch::BatchJob;
use crate::data::Table;
use crate::error::Result;
use crate::message::Message;
use crate::report::Findings;
use crate::setting::Setting;
use crate::stats::Tally;
use crate::watch::{Phase, Watch};

/// What can go into a run file.
pub trait Stored: Serialize + DeserializeOwned + Clone + Debug + Send + Sync + 'static {}
impl<T: Serialize + DeserializeOwned + Clone + Debug + Send + Sync + 'static> Stored for T {}

/// Reads a stored run's inputs again.
pub type Tables<'a> = &'a dyn Fn() -> Result<Vec<Arc<Table>>>;

/// How a run is cut up. It depends on the settings alone.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, serde::Deserialize)]
pub struct Pace {
    /// Units in a block.
    pub block_len: u64,
    /// Units in one of the samples or trials that the user counts.
    pub units_each: u64,
}

/// An experiment turns a batch of blocks into a tally, and a tally into findings. The value
/// itself is the experiment's identity: every setting that decides what is drawn and counted.
pub trait Experiment: Stored {
    const COMMAND: &'static str;
    /// Its name in a run file, which tells apart two experiments of one command.
    const STORED_AS: &'static str = Self::COMMAND;
    /// What the user counts: `samples` or `trials`.
    const COUNTED: Setting;
    /// Whether its settings are a list of `variants` of the command's own.
    const IS_SWEEP: bool = false;
    /// How long to sample for where there is neither a count nor a time. Two are then done, however long they take.
    const USUAL_TIME: Option<Duration> = None;
    /// What is worked out once and stored, so that it never changes under a tally.
    type Plan: Stored;
    type Tally: Tally + Stored + Default;
    /// Choices that change only the report.
    type View: Stored;
    /// What sampling needs at hand.
    type Job: BatchJob<Tally = Self::Tally>;

    fn plan(&self, tables: &[Arc<Table>], host: Device<'_>, options: &RunOptions) -> Result<Self::Plan>;
    fn pace(&self, plan: &Self::Plan) -> Pace;
    /// The samples or trials to do when the user names no number, or `None` to fill a time budget.
    fn default_count(&self, plan: &Self::Plan, timed: bool) -> Option<u64>;
    /// Whether tallies made under two plans of this experiment may be added.
    fn plans_agree(first: &Self::Plan, second: &Self::Plan) -> bool;
    fn job(&self, plan: &Self::Plan, tables: &[Arc<Table>], watch: &Arc<Watch>) -> Result<Self::Job>;
    /// Exact values that `phase` has no time for are left out.
    fn findings(
        &self,
        plan: &Self::Plan,
        tally: &Self::Tally,
        view: &Self::View,
        phase: &Phase<'_>,
    ) -> Result<Findings>;

    /// The plan of a stored run with what an earlier release did not work out, or `None` if it lacks nothing.
    fn completed_plan(&self, _plan: &Self::Plan, _tables: Tables<'_>, _watch: &Watch) -> Result<Option<Self::Plan>> {
        Ok(None)
    }

    /// Whether the plan is still to be completed, by draws on the run's own device.
    fn needs_pilots(&self, _plan: &Self::Plan) -> bool {
        false
    }

    /// Takes the next step towards that. A step that the time or a stop cuts short is taken again later.
    fn pilot(&self, _plan: &mut Self::Plan, _tables: &[Arc<Table>], _devices: &mut Devices<'_>) -> Result<()> {
        Ok(())
    }

    /// Where the plan shows that there is nothing to sample, there is no run to store.
    fn needs_samples(&self, _plan: &Self::Plan) -> bool {
        true
    }

    /// Refuses a batch in which every cell overflowed, so that a hopeless run ends at once.
    fn require_a_result(&self, _plan: &Self::Plan, _batch: &Self::Tally) -> Result<()> {
        Ok(())
    }

    /// A warning for a stored run that an earlier release got wrong, where only its inputs can show that.
    fn second_look(&self, _plan: &Self::Plan, _inputs: &dyn Fn() -> Result<inputs::Loaded>) -> Option<Message> {
        None
    }
}
