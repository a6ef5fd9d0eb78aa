//! The shape of each statistic's law, from networks that are no part of the run.
//!
//! A sample that lacks the rare networks has too small a mean and too small an error, and looks the better for it. So
//! what is withheld or widened is decided from these reserved draws, which are the same for every seed and shard.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::sampler::resolved;
use super::settings::{Settings, Variant};
use crate::compute::ops::interface::Arithmetic;
use crate::compute::ops::runner::Runner;
use crate::data::Table;
use crate::error::Result;
use crate::math::special::normal_quantile;
use crate::network::signal::measured::Statistic;
use crate::network::signal::traced::Traced;
use crate::rng::counter::{RESERVED_INDICES, key};
use crate::stats::moments::Moments;
use crate::stats::needs::Needs;
use crate::watch::Watch;

/// The multiply-adds that a pilot should take, which is about half a second of one core.
const WORK: f64 = 1e10;
/// What a dense layer and its neighbours cost besides, however narrow they are.
const WORK_OF_A_LAYER: f64 = 3e5;
const TRIALS: [usize; 2] = [24, 512];
/// Fewer tokens are cheaper and vary more, so they stand in where the run's own allow fewer trials than this.
const ENOUGH_TRIALS: usize = 128;
const FEWER_TOKENS: [usize; 2] = [16, 4];

/// The next four are set by simulation, on narrow chains and stacks of attention. This one allows for the pilot's noise.
const CAUTION: f64 = 2.0;
/// Up to this squared skewness, an interval holds from two networks on, once it is widened.
const ALWAYS_HOLDS: f64 = 12.0;
/// A pilot cannot show a squared skewness near its own size. One that shows this share of it may be out by half.
const SATURATED: f64 = 0.1;
/// The trials that a plain interval needs may be this many times those in hand, if it is widened.
const MOST_SHORTFALL: f64 = 30.0;
/// The tokens' gap is a product of contractions, and so nearly lognormal. With this many networks, what the pilot's
/// logarithms show of its skewness is enough to go by.
const MANY_FOR_A_GAP: u64 = 300;
/// No number of networks is enough for more.
const HOPELESS: f64 = 1e30;

/// Of one statistic at one layer.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Shape {
    /// Squared, and with the skewness's own sign.
    skewness: f32,
    /// The standard deviation between networks, and that of the logarithm. The run's are no smaller.
    pub spread: f64,
    pub log_spread: f32,
}

/// One variant's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pilot {
    pub trials: usize,
    /// For each layer and statistic.
    pub layers: Vec<Vec<Shape>>,
}

impl Shape {
    /// `likeness` is the least share of the pilot's spread that the run has.
    fn new(statistic: Statistic, mut values: Vec<f64>, likeness: f64) -> Self {
        values.sort_by(f64::total_cmp);
        let (count, top) = (values.len() as f64, values.last().copied().unwrap_or(0.0));
        if top <= 0.0 {
            // Where every network so far is dead, rare live ones carry a size.
            let is_size =
                matches!(statistic, Statistic::Rms | Statistic::Peak | Statistic::Gradient | Statistic::GradientTotal);
            return Self { skewness: if is_size { HOPELESS as f32 } else { 0.0 }, ..Self::default() };
        }
        // Over the largest, so that no cube overflows.
        let mean = values.iter().map(|value| value / top).sum::<f64>() / count;
        let central = |power: i32| values.iter().map(|value| (value / top - mean).powi(power)).sum::<f64>() / count;
        let (variance, third) = (central(2), central(3));
        let mut logarithms = Moments::default();
        values.iter().filter(|&&value| value > 0.0).for_each(|value| logarithms.add((value / top).ln()));
        let log_spread = logarithms.spread().unwrap_or(0.0);

        // A lognormal law whose logarithm has the variance v has the squared skewness (eᵛ + 2)²(eᵛ − 1), which a few
        // networks show better than their cubes do. Values far below the mean raise v but make no skewness.
        let by_logarithms = log_spread.powi(2).min(3.0 * (variance / mean / mean).ln_1p());
        let [median, upper] = [0.5, 0.9].map(|share| values[(share * count) as usize]);
        let by_quantiles = if median > 0.0 { ((upper / median).ln() / normal_quantile(0.1)).powi(2) } else { 0.0 };
        let growth = by_logarithms.max(by_quantiles).exp();
        // Rounding alone has no shape.
        let by_cubes = if variance > (1e-5 * mean).powi(2) { third * third / variance.powi(3) } else { 0.0 };
        let if_lognormal = (growth + 2.0).powi(2) * (growth - 1.0);
        // One large value can make the cubes say anything. The spread that it adds already widens the error.
        let most = if third > 0.0 { 5.0 * if_lognormal + ALWAYS_HOLDS / CAUTION } else { HOPELESS };
        let squared = by_cubes.min(most).max(if_lognormal).min(HOPELESS);
        Self {
            skewness: squared.copysign(third) as f32,
            spread: likeness * top * variance.sqrt(),
            log_spread: (likeness * log_spread) as f32,
        }
    }

    /// Whether its rare values are small ones.
    pub fn leans_left(self) -> bool {
        self.skewness < 0.0
    }

    pub fn needs(self, statistic: Statistic, pilot_trials: usize, trials: u64) -> Needs {
        let shown = CAUTION * f64::from(self.skewness.abs());
        let unseen = 1.0 + ((shown - ALWAYS_HOLDS).max(0.0) / (SATURATED * pilot_trials as f64)).powi(2);
        let unseen = if matches!(statistic, Statistic::Gap) && trials >= MANY_FOR_A_GAP { 1.0 } else { unseen };
        let [plain, always] = [shown * unseen, ALWAYS_HOLDS].map(|squared| Needs::of_skewness(squared, 0.0).plain);
        Needs { plain, fewest: (plain - always) / MOST_SHORTFALL }
    }
}

fn affordable_trials(traced: &Traced) -> usize {
    (WORK / (traced.least_work + WORK_OF_A_LAYER * traced.draws as f64)) as usize
}

impl Pilot {
    /// `traced` is the variant on the run's own tokens.
    pub fn new(
        settings: &Settings,
        variant: &Variant,
        mut traced: Traced,
        tables: &[Arc<Table>],
        watch: &Watch,
    ) -> Result<Self> {
        for tokens in FEWER_TOKENS.into_iter().filter(|&tokens| tokens < settings.tokens_of(variant)) {
            if affordable_trials(&traced) < ENOUGH_TRIALS {
                traced = settings.traced(&Variant { tokens: Some(tokens), ..variant.clone() }, tables, watch)?.0;
            }
        }
        // Means over the tokens, or over their pairs, steady no faster than this.
        let likeness = traced.constants.columns as f64 / settings.tokens_of(variant) as f64;
        let (trials, layers) = (affordable_trials(&traced).clamp(TRIALS[0], TRIALS[1]), traced.layers());
        let runner = Runner { programs: vec![traced], key: key(0), workers: usize::MAX };
        let phase = watch.begin("drawing a pilot of networks", trials);
        let draw = |nth: usize| {
            let (trial, go_on) = (RESERVED_INDICES + nth as u64, &|| phase.advance(0));
            let (drawn, _) = resolved(&runner, (0, trial), runner.on_host(0, trial, Arithmetic::F32, go_on)?, go_on)?;
            phase.advance(1).map(|()| drawn.map(|layers| Vec::from_iter(layers.iter().map(|layer| layer.statistics()))))
        };
        let drawn = (0..trials).into_par_iter().map(draw).collect::<Result<Vec<_>>>()?;
        let shape = |layer: usize, statistic: Statistic| {
            let values = drawn.iter().flatten().filter_map(|layers| layers[layer][statistic as usize]);
            Shape::new(statistic, values.collect(), likeness)
        };
        Ok(Self { trials, layers: (0..layers).map(|layer| Statistic::ALL.map(|it| shape(layer, it)).into()).collect() })
    }

    /// For a pilot on other tokens than the run's, whose scale may be another.
    pub fn without_spreads(mut self) -> Self {
        self.layers.iter_mut().flatten().for_each(|shape| shape.spread = 0.0);
        self
    }
}
