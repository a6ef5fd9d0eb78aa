//! What does gradient descent do to a wide network, its kernel and its tails?

mod answer;
#[cfg(test)]
mod coverage_tests;
mod data;
mod estimates;
mod figures;
mod findings;
mod job;
mod line;
pub mod options;
mod plan;
mod replica;
pub mod settings;
mod tally;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::backend::Device;
use crate::command::perform;
use crate::data::Table;
use crate::error::{Result, require};
use crate::report::{Findings, Report};
use crate::run::{Experiment, Loaded, Pace, RunOptions, driver};
use crate::setting::{
    AGAINST, AGAINST_LABELS, CLASSES, INPUTS, LABEL_COLUMN, LABELS, NORMALIZE, PAIR, RHO, ROWS, Setting, TRIALS,
};
use crate::watch::{Phase, Watch};
use data::Data;
use job::TrainJob;
use options::Train;
use plan::TrainPlan;
use settings::Settings;
use tally::TrainTally;

impl Train {
    /// Trains and reports, or continues the same experiment if `options.out` holds it.
    pub fn run(&self, options: &RunOptions) -> Result<Report> {
        perform(options, |cpu, options| driver::start(self.resolve(options)?, Vec::new(), self.trials, cpu, options))
    }

    pub(crate) fn resolve(&self, options: &RunOptions) -> Result<(Settings, View, Loaded)> {
        Ok((self.settings()?, View {}, self.read(options)?))
    }

    fn read(&self, options: &RunOptions) -> Result<Loaded> {
        require!(self.against.is_some() || self.against_labels.is_none(), "{AGAINST_LABELS} needs {AGAINST}");
        let Some(inputs) = &self.inputs else {
            let for_tables = [
                (LABELS, self.labels.is_some()),
                (LABEL_COLUMN, self.label_column.is_some()),
                (AGAINST, self.against.is_some()),
                (CLASSES, !self.class_names.is_empty() || self.classify.is_some()),
                (ROWS, self.rows.is_some()),
                (NORMALIZE, self.normalize),
                (PAIR, self.pair.is_some_and(|pair| pair != [0, 1])),
            ];
            for (setting, is_given) in for_tables {
                require!(!is_given, "{setting} needs {INPUTS}");
            }
            return Loaded::read([], options);
        };
        require!(self.rho.is_none(), "{RHO} is for the built-in pair, and cannot go with {INPUTS}");
        let column = self.label_column.as_deref();
        let mut loaded = Loaded::read_labelled((inputs, self.labels.as_ref()), column, self.rows, options)?;
        let tested = (self.against.as_ref(), self.against_labels.as_ref());
        loaded.add_tested(tested, column.filter(|_| self.labels.is_some()), options).map(|()| loaded)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {}

impl Experiment for Settings {
    const COMMAND: &'static str = "train";
    const COUNTED: Setting = TRIALS;
    const USUAL_TIME: Option<Duration> = Some(Duration::from_secs(20));
    type Plan = TrainPlan;
    type Tally = Vec<TrainTally>;
    type View = View;
    type Job = TrainJob;

    fn plan(&self, tables: &[Arc<Table>], _: Device<'_>, options: &RunOptions) -> Result<TrainPlan> {
        TrainPlan::new(self, Data::new(self, tables)?, &options.watch)
    }

    fn pace(&self, plan: &TrainPlan) -> Pace {
        Pace { block_len: plan.block_len, units_each: 1 }
    }

    fn default_count(&self, _: &TrainPlan, _: bool) -> Option<u64> {
        None
    }

    fn plans_agree(first: &TrainPlan, second: &TrainPlan) -> bool {
        first.agrees_with(second)
    }

    fn job(&self, plan: &TrainPlan, tables: &[Arc<Table>], watch: &Arc<Watch>) -> Result<TrainJob> {
        TrainJob::new(self, plan, &Data::new(self, tables)?, watch)
    }

    fn findings(&self, plan: &TrainPlan, tallies: &Self::Tally, _: &View, _: &Phase<'_>) -> Result<Findings> {
        Ok(findings::findings(self, plan, tallies))
    }
}
