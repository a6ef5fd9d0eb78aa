//! What does the infinite network predict on the user's data, and how wide must a real one be to agree?

mod candidate;
mod data;
mod figures;
mod findings;
mod finite;
mod labels;
mod limit;
mod linear;
mod noise;
pub mod options;
mod process;
mod rows;
mod scores;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::backend::{Device, cpu};
use crate::command::perform;
use crate::data::Table;
use crate::error::{Error, Result, bad_input, require};
use crate::experiment::hidden::strayed;
use crate::output::files::require_no_matrices;
use crate::report::{Findings, Report};
use crate::run::inputs::account_for;
use crate::run::options::Destination;
use crate::run::{Experiment, Loaded, Pace, RunOptions, driver};
use crate::setting::{AGAINST, AGAINST_LABELS, INPUTS, Setting, TIME, TRIALS, WIDTHS};
use crate::stored::as_stored;
use crate::watch::{Phase, Watch};
use candidate::Candidate;
use data::Data;
use finite::{FiniteJob, Reference, WidthTally, narrowed};
use limit::Predictions;
use options::Predict;

const USUAL_TRIALS: u64 = 20;
const MAX_WIDTHS: usize = 64;

/// The tables are the inputs, their labels if those are apart, any new points, and their labels if those are apart.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    #[serde(flatten)]
    options: Predict,
    candidates: Vec<Candidate>,
    has_labels: bool,
    has_against: bool,
}

impl Predict {
    /// Solves and reports. With `widths` it is a run that is stored, and continues if `options.out` holds it.
    pub fn run(&self, options: &RunOptions) -> Result<Report> {
        perform(options, |cpu, options| {
            let settings = self.settings(options)?;
            let loaded = self.read(options)?;
            if !self.widths.is_empty() {
                return driver::start((settings, View {}, loaded), Vec::new(), self.trials, cpu, options);
            }
            let mut config = json!(settings);
            config["input_sha256"] = loaded.sources.iter().map(|source| &*source.sha256).collect();
            driver::once(Settings::COMMAND, config, options, |_| {
                let data = Data::new(&settings, &loaded.tables, &options.watch)?;
                let mut findings =
                    findings::findings(&settings, &Predictions::new(&settings, &data, &options.watch)?, None);
                account_for(&loaded.sources, &mut findings);
                Ok((findings, cpu::info()))
            })
        })
    }

    fn settings(&self, options: &RunOptions) -> Result<Settings> {
        self.require_ranges()?;
        require!(self.against.is_some() || self.against_labels.is_none(), "{AGAINST_LABELS} needs {AGAINST}");
        let is_sampled = self.trials.is_some() || options.time.is_some();
        require!(
            !is_sampled || !self.widths.is_empty(),
            "{TRIALS} and {TIME} are for finite networks, and need {WIDTHS}"
        );
        require!(self.widths.len() <= MAX_WIDTHS, "{WIDTHS} takes up to {MAX_WIDTHS} values");
        if let Destination::Folder(folder) = &options.out {
            require_no_matrices(folder, rows::MATRICES)?;
        }
        let mut stored = as_stored(self);
        stored.widths.sort_unstable();
        stored.widths.dedup();
        let (has_labels, has_against) = (self.labels.is_some(), self.against.is_some());
        Ok(Settings { options: stored, candidates: self.candidates()?, has_labels, has_against })
    }

    fn read(&self, options: &RunOptions) -> Result<Loaded> {
        let inputs = self.inputs.as_ref().ok_or_else(|| bad_input!("{INPUTS} must give the points to learn from"))?;
        let column = self.label_column.as_deref();
        let mut loaded = Loaded::read_labelled((inputs, self.labels.as_ref()), column, self.rows, options)?;
        if let Some(against) = &self.against {
            let beside = Some(loaded.tables[0].beside_learnt());
            loaded.add(&against.with(|read| (read.beside, read.is_for_learning) = (beside, true)), options)?;
        }
        if let Some(labels) = &self.against_labels {
            loaded.add_labels(labels, column.filter(|_| self.labels.is_some()), AGAINST_LABELS, options)?;
        }
        Ok(loaded)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    limit: Predictions,
    reference: Reference,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {}

impl Experiment for Settings {
    const COMMAND: &'static str = "predict";
    const COUNTED: Setting = TRIALS;
    type Plan = Plan;
    type Tally = Vec<WidthTally>;
    type View = View;
    type Job = FiniteJob;

    fn plan(&self, tables: &[Arc<Table>], _: Device<'_>, options: &RunOptions) -> Result<Plan> {
        let data = Data::new(self, tables, &options.watch)?;
        let (narrowed, limit) = (narrowed(self, &data)?, Predictions::new(self, &data, &options.watch)?);
        Ok(Plan { reference: Reference::new(&narrowed, &limit, &options.watch)?, limit })
    }

    fn pace(&self, _: &Plan) -> Pace {
        Pace { block_len: 1, units_each: 1 }
    }

    fn default_count(&self, _: &Plan, timed: bool) -> Option<u64> {
        (!timed).then_some(USUAL_TRIALS)
    }

    /// Machines differ in the last digits of the noise that they choose.
    fn plans_agree(first: &Plan, second: &Plan) -> bool {
        first.limit.chosen == second.limit.chosen && (first.reference.noise / second.reference.noise - 1.0).abs() < 1e-3
    }

    fn job(&self, plan: &Plan, tables: &[Arc<Table>], watch: &Arc<Watch>) -> Result<FiniteJob> {
        FiniteJob::new(
            self,
            narrowed(self, &Data::new(self, tables, watch)?)?,
            &plan.limit.chosen,
            plan.reference.clone(),
            watch,
        )
    }

    fn require_a_result(&self, plan: &Plan, batch: &Self::Tally) -> Result<()> {
        match batch.iter().all(|tally| tally.strayed > 0) {
            true => Err(Error::Numerical(strayed(&plan.limit.chosen.phi).to_string())),
            false => Ok(()),
        }
    }

    fn findings(&self, plan: &Plan, tallies: &Self::Tally, _: &View, _: &Phase<'_>) -> Result<Findings> {
        Ok(findings::findings(self, &plan.limit, Some((&plan.reference, tallies))))
    }
}
