//! What does the infinite network predict on the user's data, and how wide must a real one be to agree?

mod answer;
mod baselines;
mod candidate;
mod data;
mod figures;
mod findings;
mod finite;
pub mod fitted;
mod kernel;
mod limit;
pub mod options;
mod remarks;
mod rows;
mod scored;
mod wording;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::backend::{Device, cpu};
use crate::command::perform;
use crate::data::Table;
use crate::error::{Error, Result, bad_input, require};
use crate::experiment::network_spec::reach::strayed;
use crate::message::message;
use crate::output::files::require_no_matrices;
use crate::report::{Findings, Report};
use crate::run::inputs::account_for;
use crate::run::options::Destination;
use crate::run::{Experiment, Loaded, Pace, RunOptions, driver};
use crate::setting::{AGAINST, AGAINST_LABELS, INPUTS, OUT, Setting, TIME, TRIALS, WIDTHS};
use crate::stored::as_stored;
use crate::watch::{Phase, Watch};
use candidate::Candidate;
use data::Data;
use finite::{FiniteJob, Reference, WidthTally, narrowed, require_few_points};
use fitted::FittedNetwork;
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
        if self.widths.is_empty() {
            return self.learn(options).map(|(report, _)| report);
        }
        perform(options, |cpu, options| {
            let resolved = (self.settings(options)?, View {}, self.read(options)?);
            driver::start(resolved, Vec::new(), self.trials, cpu, options)
        })
    }

    /// The same with no `widths`, and keeps the solution, so that more points can be predicted at little cost.
    pub fn learn(&self, options: &RunOptions) -> Result<(Report, FittedNetwork)> {
        require!(self.widths.is_empty(), "only the infinite network can be kept, so leave out {WIDTHS}");
        let mut kept = None;
        let report = perform(options, |_, options| {
            let (settings, loaded) = (self.settings(options)?, self.read(options)?);
            let mut config = json!(settings);
            config["input_sha256"] = loaded.sources.iter().map(|source| &*source.sha256).collect();
            driver::once(Settings::COMMAND, config, options, |_| {
                let data = Data::new(&settings, &loaded.tables, &options.watch)?;
                let (predictions, fitted) = Predictions::new(&settings, &data, &options.watch)?;
                kept = Some(fitted);
                let mut findings = findings::findings(&settings, &predictions, None);
                account_for(&loaded.sources, &mut findings);
                Ok((findings, cpu::info()))
            })
        })?;
        Ok((report, kept.expect("a report comes from a fitted network")))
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
        let label_column = column.filter(|_| self.labels.is_some());
        loaded.add_tested((self.against.as_ref(), self.against_labels.as_ref()), label_column, options).map(|()| loaded)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PredictPlan {
    limit: Predictions,
    reference: Reference,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {}

impl Experiment for Settings {
    const COMMAND: &'static str = "predict";
    const COUNTED: Setting = TRIALS;
    type Plan = PredictPlan;
    type Tally = Vec<WidthTally>;
    type View = View;
    type Job = FiniteJob;

    fn plan(&self, tables: &[Arc<Table>], host: Device<'_>, options: &RunOptions) -> Result<PredictPlan> {
        let (data, watch) = (Data::new(self, tables, &options.watch)?, &options.watch);
        require_few_points(self, &data)?;
        let (limit, _) = Predictions::new(self, &data, watch)?;
        let data = narrowed(self, data)?;
        let mut reference = Reference::new(&data, &limit, watch)?;
        if self.options.noise.is_none() {
            reference.own_noises =
                FiniteJob::new(self, data, &limit.chosen, reference.clone(), watch)?.best_noises(host, watch)?;
        }
        Ok(PredictPlan { reference, limit })
    }

    fn pace(&self, _: &PredictPlan) -> Pace {
        Pace { block_len: 1, units_each: 1 }
    }

    fn default_count(&self, _: &PredictPlan, timed: bool) -> Option<u64> {
        (!timed).then_some(USUAL_TRIALS)
    }

    /// Machines differ in the last digits of the noise that they choose.
    fn plans_agree(first: &PredictPlan, second: &PredictPlan) -> bool {
        let noises = |plan: &PredictPlan| [&[plan.reference.noise], &plan.reference.own_noises[..]].concat();
        first.limit.chosen == second.limit.chosen
            && first.limit.is_of_first_runs() == second.limit.is_of_first_runs()
            && noises(first).into_iter().zip(noises(second)).all(|(a, b)| (a / b - 1.0).abs() < 1e-3)
    }

    fn job(&self, plan: &PredictPlan, tables: &[Arc<Table>], watch: &Arc<Watch>) -> Result<FiniteJob> {
        if plan.limit.is_of_first_runs() {
            let remedy = message!("so it cannot be extended; start again with another {OUT}");
            require!(
                self.has_against,
                "this run predicted each left-out row from a mean that held its own label, {remedy}"
            );
            require!(
                self.options.noise.is_some(),
                "this run scored finite networks at the limit's noise, and not at their own, {remedy}"
            );
        }
        let data = Data::new(self, tables, watch)?;
        let data = require_few_points(self, &data).and_then(|()| narrowed(self, data))?;
        require!(
            data.reported.len() == plan.reference.rows,
            "this version would draw this run's networks on other points, so it cannot be extended; start again with another {OUT}"
        );
        FiniteJob::new(self, data, &plan.limit.chosen, plan.reference.clone(), watch)
    }

    fn require_a_result(&self, plan: &PredictPlan, batch: &Self::Tally) -> Result<()> {
        match batch.iter().all(|tally| tally.strayed > 0) {
            true => Err(Error::Numerical(strayed(&plan.limit.chosen.phi).to_string())),
            false => Ok(()),
        }
    }

    fn findings(&self, plan: &PredictPlan, tallies: &Self::Tally, _: &View, _: &Phase<'_>) -> Result<Findings> {
        Ok(findings::findings(self, &plan.limit, Some((&plan.reference, tallies))))
    }
}
