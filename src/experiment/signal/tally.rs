//! Sums over networks of each layer's statistics, and the estimates that come from them.

use serde::{Deserialize, Serialize};

use super::job::Drawn;
use super::tails::Tails;
use crate::network::signal::measured::Measured;
use crate::report::known;
use crate::stats::moments::Moments;
use crate::stats::needs::Needs;
use crate::stats::tally_fields;

/// What f32 may move a statistic by, as a share of it.
const ROUNDING: f64 = 1e-6;
/// Fewer networks say too little of their own skewness for a mean to be withheld.
const FEWEST_TO_JUDGE: u64 = 10;

/// One variant's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SignalTally {
    pub trials: u64,
    pub strayed: u64,
    /// Those whose tokens were too close for f32.
    pub in_f64: u64,
    pub layers: Vec<LayerTally>,
    /// Of the first block's gradient times the last's, for the error of their ratio.
    pub end_gradients: Moments,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LayerTally {
    pub rms: Skewed,
    pub peak: Skewed,
    /// 1 − cosine.
    pub gap: Skewed,
    pub gradient: Skewed,
    pub kurtosis: Moments,
    pub entropy: Moments,
    pub uniform_entropy: Moments,
    pub loss: Moments,
    pub tails: Tails,
}

/// A positive statistic that may be a product over the layers, and so near lognormal.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Skewed {
    pub values: Moments,
    /// Of those that are not 0.
    logarithms: Moments,
}

tally_fields!(SignalTally: trials, strayed, in_f64, layers, end_gradients);
tally_fields!(LayerTally: rms, peak, gap, gradient, kurtosis, entropy, uniform_entropy, loss, tails);
tally_fields!(Skewed: values, logarithms);

impl SignalTally {
    pub fn add(&mut self, drawn: Drawn, is_in_f64: bool) {
        self.trials += 1;
        self.in_f64 += u64::from(is_in_f64);
        let Some(layers) = drawn else { return self.strayed += 1 };
        self.layers.resize_with(layers.len(), Default::default);
        self.layers.iter_mut().zip(&layers).for_each(|(tally, layer)| tally.add(layer));
        if let [first, .., last] = Vec::from_iter(layers.iter().filter_map(|layer| layer.gradient))[..] {
            self.end_gradients.add((first * last).sqrt());
        }
    }
}

impl LayerTally {
    fn add(&mut self, layer: &Measured) {
        let skewed = [
            (&mut self.rms, Some(layer.rms)),
            (&mut self.peak, Some(layer.peak)),
            (&mut self.gap, layer.gap),
            (&mut self.gradient, layer.gradient),
        ];
        for (tally, value) in skewed.into_iter().filter_map(|(tally, value)| Some((tally, value?))) {
            tally.values.add(value);
            if value > 0.0 {
                tally.logarithms.add(value.ln());
            }
        }
        let plain = [
            (&mut self.kurtosis, layer.kurtosis),
            (&mut self.entropy, layer.entropy),
            (&mut self.uniform_entropy, layer.uniform_entropy),
            (&mut self.loss, layer.loss),
        ];
        plain
            .into_iter()
            .filter_map(|(tally, value)| Some((tally, value?)))
            .for_each(|(tally, value)| tally.add(value));
        self.tails.add(layer.values, &layer.counts);
    }
}

#[derive(Clone, Copy, Default)]
pub struct Estimate {
    pub mean: Option<f64>,
    pub se: Option<f64>,
    pub spread: Option<f64>,
    /// In place of a mean that is withheld.
    pub low: Option<f64>,
}

fn spread(moments: &Moments) -> Option<f64> {
    Some(moments.se()? * (moments.count as f64).sqrt())
}

impl Estimate {
    /// Rounding is a share of the mean, or of `least_size` if that is larger.
    pub fn of(moments: &Moments, least_size: f64) -> Self {
        let mean = known(moments.mean());
        let se = moments.se().zip(mean).map(|(se, mean)| se.hypot(ROUNDING * mean.abs().max(least_size)));
        // An error of 0 would claim an exact value, where every network so far has only been 0.
        Self { mean, se: known(se).filter(|&se| se > 0.0), spread: known(spread(moments)), low: None }
    }
}

impl Skewed {
    /// A lognormal law whose logarithm has the variance v has the squared skewness (eᵛ + 2)²(eᵛ − 1). Values far
    /// below the mean raise v but make no skewness, so it is held to twice what the values' own spread shows.
    fn needs(&self) -> Needs {
        let of_logarithms = spread(&self.logarithms).unwrap_or(0.0).powi(2);
        let relative_spread = spread(&self.values).zip(self.values.mean()).map_or(0.0, |(spread, mean)| spread / mean);
        let growth = of_logarithms.min(2.0 * (relative_spread * relative_spread).ln_1p()).exp();
        Needs::of_skewness((growth + 2.0).powi(2) * (growth - 1.0), 0.0)
    }

    /// With its error widened for the skewness.
    pub fn widened(&self) -> Estimate {
        let estimate = Estimate::of(&self.values, 0.0);
        let factor = Needs { fewest: 0.0, ..self.needs() }.factor(self.values.count);
        Estimate { se: known(estimate.se.zip(factor).map(|(se, factor)| se * factor)), ..estimate }
    }

    /// The same, or only a lower bound if rare networks carry the mean.
    pub fn estimate(&self) -> Estimate {
        if self.values.count < FEWEST_TO_JUDGE || self.needs().widening(&self.values).is_some() {
            return self.widened();
        }
        // A mean is never below the geometric one.
        let nonzero = self.logarithms.count as f64 / self.values.count as f64;
        let geometric = self.logarithms.mean_low().map(|ln| nonzero * ln.exp());
        Estimate {
            low: known(geometric.into_iter().chain(self.values.mean_low()).reduce(f64::max)),
            ..Estimate::default()
        }
    }
}
