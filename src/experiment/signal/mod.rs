//! What does a network do to signals and gradients at initialisation, layer by layer?

mod answer;
#[cfg(test)]
mod coverage_tests;
#[cfg(test)]
mod engine_tests;
mod estimates;
mod figures;
mod findings;
mod job;
mod line;
pub mod options;
mod pilot;
mod replica;
mod sampler;
pub mod settings;
mod tally;
mod token_file;
mod variants;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::backend::Device;
use crate::command::perform;
use crate::data::Table;
use crate::error::{Error, Result, require};
use crate::message::{Message, message};
use crate::network::signal::language_model::{Kind, LanguageModel};
use crate::network::signal::measured::STATISTICS;
use crate::report::{Findings, Report};
use crate::rng::counter::key;
use crate::run::{Experiment, Loaded, Pace, RunOptions, Tables, driver};
use crate::setting::{INPUTS, NORMALIZE, ROWS, Setting, TOKEN_IDS, TOKENS, TRIALS};
use crate::watch::{Phase, Watch};
use job::SignalJob;
use options::Signal;
use pilot::Pilot;
use settings::Settings;
use tally::SignalTally;

const USUAL_TOKENS: usize = 16;
const MAX_TOKENS: usize = 32_768;
/// Each has a curve, with the covariances of its points.
const MAX_RESULTS: usize = 10_000;
/// A block holds about this many multiply-adds, so that small networks are drawn many at a time.
const BLOCK_WORK: f64 = 2e7;
const LONGEST_BLOCK: u64 = 64;

impl Signal {
    /// Samples and reports, or continues the same experiment if `options.out` holds it.
    pub fn run(&self, options: &RunOptions) -> Result<Report> {
        perform(options, |cpu, options| driver::start(self.resolve(options)?, Vec::new(), self.trials, cpu, options))
    }

    pub(crate) fn resolve(&self, options: &RunOptions) -> Result<(Settings, View, Loaded)> {
        self.require_ranges()?;
        let (counts, token_ids) = (self.all_token_counts(), self.all_token_ids(options)?);
        require!(counts.is_empty() || token_ids.is_empty(), "{TOKENS} cannot go with {TOKEN_IDS}");
        require!(
            counts.is_empty() || self.inputs.is_none(),
            "each row of {INPUTS} is a token, so use {ROWS} for {TOKENS}"
        );
        require!(
            self.inputs.is_some() || (self.rows.is_none() && !self.normalize),
            "{ROWS} and {NORMALIZE} need {INPUTS}"
        );
        let loaded =
            Loaded::read(&self.inputs.as_ref().map(|inputs| inputs.with(|read| read.rows = self.rows)), options)?;
        let (tokens, remedy) = match loaded.tables.first() {
            Some(table) => (table.rows().min(self.rows.unwrap_or(usize::MAX)), ROWS),
            None if token_ids.is_empty() => (counts.iter().copied().max().unwrap_or(USUAL_TOKENS), TOKENS),
            None => (token_ids.len(), TOKEN_IDS),
        };
        require!(
            tokens <= MAX_TOKENS,
            "the work grows as the square of the tokens, so there may be {MAX_TOKENS}, not {tokens}; use fewer {remedy}"
        );
        let networks = self.variants(tokens, !token_ids.is_empty())?;
        let settings = Settings { networks, tokens, token_ids, normalize: self.normalize, seed: self.seed };
        for (model, variant) in settings.networks.iter().filter_map(|variant| variant.model.as_ref().zip(Some(variant)))
        {
            require_tokens(model, &settings.ids(model, settings.tokens_of(variant)), remedy)?;
        }
        Ok((settings, View {}, loaded))
    }

    fn all_token_counts(&self) -> Vec<usize> {
        self.tokens.iter().chain(&self.token_counts).copied().collect()
    }

    fn all_token_ids(&self, options: &RunOptions) -> Result<Vec<usize>> {
        require!(
            self.token_ids.is_empty() || self.token_file.is_none(),
            "{TOKEN_IDS} is given both as a list and as a file"
        );
        self.token_file.as_ref().map_or(Ok(self.token_ids.clone()), |path| token_file::read(path, options))
    }
}

fn require_tokens(model: &LanguageModel, ids: &[usize], given_by: Setting) -> Result<()> {
    let (last, tokens) = (ids.iter().copied().max().unwrap_or(0), ids.len());
    require!(
        last < model.vocabulary,
        "{given_by} needs a word with the id {last}, but the config's vocab_size is {}",
        model.vocabulary
    );
    let positions = model.positions.unwrap_or(usize::MAX);
    require!(
        tokens <= positions,
        "{given_by} gives {tokens} tokens, and the model has embeddings for {positions} positions"
    );
    require!(
        tokens > 1 || model.kind == Kind::Encoder,
        "{given_by} must give at least 2 tokens, so that there is a next one to predict"
    );
    Ok(())
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignalPlan {
    block_len: u64,
    /// For each variant. A run that was stored without them, or with fewer statistics, gets them when it is opened.
    #[serde(default)]
    pilots: Vec<Pilot>,
    #[serde(default)]
    has_inputs: bool,
    warnings: Vec<Message>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {}

impl Experiment for Settings {
    const COMMAND: &'static str = "signal";
    const COUNTED: Setting = TRIALS;
    const USUAL_TIME: Option<Duration> = Some(Duration::from_secs(20));
    type Plan = SignalPlan;
    type Tally = Vec<SignalTally>;
    type View = View;
    type Job = SignalJob;

    fn plan(&self, tables: &[Arc<Table>], _: Device<'_>, options: &RunOptions) -> Result<SignalPlan> {
        let (mut networks, mut warnings, mut work) = (Vec::new(), Vec::new(), 0.0);
        for variant in &self.networks {
            let (traced, obstacle) = self.traced(variant, tables, &options.watch)?;
            sampler::require_room(&traced)?;
            warnings.extend(
                obstacle.map(|cause| message!("{}there are no gradients: {cause}", line::prefix(self, variant))),
            );
            work += traced.least_work;
            networks.push(traced);
        }
        let results: usize = networks.iter().map(|traced| traced.layers()).sum();
        require!(results <= MAX_RESULTS, "this run has {results} results, over the limit of {MAX_RESULTS}");
        let pilot = |(variant, traced)| Pilot::new(self, variant, traced, tables, &options.watch);
        let pilots = self.networks.iter().zip(networks).map(pilot).collect::<Result<_>>()?;
        Ok(SignalPlan {
            block_len: 1 << ((BLOCK_WORK / work) as u64).clamp(1, LONGEST_BLOCK).ilog2(),
            pilots,
            has_inputs: !tables.is_empty(),
            warnings,
        })
    }

    fn completed_plan(&self, plan: &SignalPlan, tables: Tables<'_>, watch: &Watch) -> Result<Option<SignalPlan>> {
        if plan.pilots.first().is_some_and(|pilot| pilot.layers[0].len() == STATISTICS) {
            return Ok(None);
        }
        let on = |tables: &[Arc<Table>], variant| {
            Pilot::new(self, variant, self.traced(variant, tables, watch)?.0, tables, watch)
        };
        // A report needs no inputs. Where they are gone, random tokens show the shapes of the laws.
        let tables = tables();
        let has_inputs = !tables.as_ref().is_ok_and(|tables| tables.is_empty());
        let pilot = |variant| match &tables {
            Ok(tables) => on(tables, variant),
            Err(_) => on(&[], variant).map(Pilot::without_spreads),
        };
        Ok(Some(SignalPlan {
            pilots: self.networks.iter().map(pilot).collect::<Result<_>>()?,
            has_inputs,
            ..plan.clone()
        }))
    }

    fn pace(&self, plan: &SignalPlan) -> Pace {
        Pace { block_len: plan.block_len, units_each: 1 }
    }

    fn default_count(&self, _: &SignalPlan, _: bool) -> Option<u64> {
        None
    }

    fn plans_agree(first: &SignalPlan, second: &SignalPlan) -> bool {
        first.block_len == second.block_len
    }

    fn job(&self, _: &SignalPlan, tables: &[Arc<Table>], watch: &Arc<Watch>) -> Result<SignalJob> {
        let networks = self.networks.iter().map(|variant| Ok(self.traced(variant, tables, watch)?.0));
        SignalJob::new(networks.collect::<Result<_>>()?, key(self.seed), watch.clone())
    }

    fn require_a_result(&self, _: &SignalPlan, batch: &Self::Tally) -> Result<()> {
        if batch.iter().all(|tally| tally.strayed > 0) { Err(Error::Numerical(line::STRAYED.into())) } else { Ok(()) }
    }

    fn findings(&self, plan: &SignalPlan, tallies: &Self::Tally, _: &View, _: &Phase<'_>) -> Result<Findings> {
        Ok(findings::findings(self, plan, tallies))
    }
}
