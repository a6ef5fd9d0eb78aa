//! Sums over networks of each layer's statistics.

use serde::{Deserialize, Serialize};

use super::sampler::Drawn;
use crate::network::signal::measured::{Measured, STATISTICS, Statistic};
use crate::report::known;
use crate::stats::clustered::Clustered;
use crate::stats::median::MedianTally;
use crate::stats::moments::Moments;
use crate::stats::tally_fields;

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
    /// In each network, the last layer's rms over the first's, and the first block's gradient over the last's.
    #[serde(default)]
    pub growth: MedianTally,
    #[serde(default)]
    pub gradient_ratio: MedianTally,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LayerTally {
    rms: Skewed,
    peak: Skewed,
    gap: Skewed,
    gradient: Skewed,
    kurtosis: Moments,
    entropy: Moments,
    pub uniform_entropy: Moments,
    loss: Moments,
    #[serde(default)]
    logit: Skewed,
    #[serde(default)]
    load: Skewed,
    #[serde(default)]
    gradient_total: Skewed,
    /// For each statistic.
    #[serde(default)]
    pub medians: Vec<MedianTally>,
    pub tails: Clustered,
}

/// A positive statistic that may be a product over the layers, and so near lognormal.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Skewed {
    values: Moments,
    /// Of those that are not 0.
    logarithms: Moments,
}

tally_fields!(SignalTally: trials, strayed, in_f64, layers, end_gradients, growth, gradient_ratio);
tally_fields!(LayerTally: rms, peak, gap, gradient, kurtosis, entropy, uniform_entropy, loss, logit, load, gradient_total, medians, tails);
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
            known(first / last).into_iter().for_each(|ratio| self.gradient_ratio.add(ratio));
        }
        known(layers[layers.len() - 1].rms / layers[0].rms).into_iter().for_each(|ratio| self.growth.add(ratio));
    }
}

impl LayerTally {
    fn add(&mut self, layer: &Measured) {
        let skewed = [
            (&mut self.rms, Some(layer.rms)),
            (&mut self.peak, Some(layer.peak)),
            (&mut self.gap, layer.gap),
            (&mut self.gradient, layer.gradient),
            (&mut self.logit, layer.logit),
            (&mut self.load, layer.load),
            (&mut self.gradient_total, layer.gradient_total),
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
        self.medians.resize_with(STATISTICS, Default::default);
        for (medians, value) in self.medians.iter_mut().zip(layer.statistics()) {
            value.into_iter().for_each(|value| medians.add(value));
        }
        self.tails.add(layer.values, &layer.counts);
    }

    fn moments(&self, statistic: Statistic) -> (&Moments, Option<&Moments>) {
        let skewed = match statistic {
            Statistic::Rms => &self.rms,
            Statistic::Peak => &self.peak,
            Statistic::Gap => &self.gap,
            Statistic::Gradient => &self.gradient,
            Statistic::Logit => &self.logit,
            Statistic::Load => &self.load,
            Statistic::GradientTotal => &self.gradient_total,
            Statistic::Kurtosis => return (&self.kurtosis, None),
            Statistic::Entropy => return (&self.entropy, None),
            Statistic::Loss => return (&self.loss, None),
        };
        (&skewed.values, Some(&skewed.logarithms))
    }

    pub fn values(&self, statistic: Statistic) -> &Moments {
        self.moments(statistic).0
    }

    /// Of the values that are not 0, for a statistic that may be a product over the layers.
    pub fn logarithms(&self, statistic: Statistic) -> Option<&Moments> {
        self.moments(statistic).1
    }
}
