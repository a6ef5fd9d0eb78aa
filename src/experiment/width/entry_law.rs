//! The exact law of one entry's deviation: one neuron's own, or its convolution.

use super::plan::{Channel, Plan};
use super::settings::{Settings, Stat};
use crate::model::activation::Activation;
use crate::theory::convolution::{SHALLOW, WidthLaw, WidthLaws};
use crate::theory::law::{ACCURACY, Law};
use crate::watch::Phase;

/// The laws of one entry at all widths.
pub struct EntryLaws<'a> {
    one_neuron: Option<Law<'a>>,
    sums: WidthLaws,
    kernel: f64,
    ln_depth: f64,
}

pub enum EntryLaw<'a> {
    OneNeuron(&'a Law<'a>, f64),
    Convolved(WidthLaw, f64),
}

impl<'a> EntryLaws<'a> {
    pub fn new(
        settings: &Settings,
        plan: &Plan,
        phi: &'a Activation,
        channel: &Channel,
        down_to: Option<f64>,
        phase: &Phase<'_>,
    ) -> Option<Self> {
        let Channel { kernel, variance, .. } = *channel;
        let (widest, ln_depth) = (*plan.widths.last()?, down_to.map_or(SHALLOW, |p| p.ln().min(SHALLOW - 3.0)));
        if !(settings.stat == Stat::Entry && variance > 0.0 && variance.is_finite()) {
            return None;
        }
        let sums = WidthLaws::new(phi, plan.pair, [kernel, variance], widest, ln_depth, phase)?;
        Some(Self { one_neuron: Law::of_summand(phi, plan.pair), sums, kernel, ln_depth })
    }

    pub fn at(&'a self, width: usize, phase: &Phase<'_>) -> Option<EntryLaw<'a>> {
        match &self.one_neuron {
            Some(law) if width == 1 => phase.if_time(|| EntryLaw::OneNeuron(law, self.kernel)),
            _ => Some(EntryLaw::Convolved(self.sums.at(width, phase)?, self.ln_depth - 20.0)),
        }
    }
}

impl EntryLaw<'_> {
    /// ln P and its error, where the error is at most `within`.
    pub fn ln_survival(&self, t: f64, within: f64) -> Option<(f64, f64)> {
        match self {
            Self::OneNeuron(law, kernel) => {
                Some((law.ln_survival(*kernel, t), ACCURACY)).filter(|(ln_p, _)| *ln_p > law.depth())
            }
            Self::Convolved(law, ln_least) => {
                law.ln_survival(t).filter(|(ln_p, error)| ln_p > ln_least && *error <= within)
            }
        }
    }

    pub fn quantile(&self, ln_p: f64) -> f64 {
        match self {
            Self::OneNeuron(law, kernel) => law.quantile(*kernel, ln_p),
            Self::Convolved(law, _) => law.quantile(ln_p),
        }
    }
}
