//! The exact law of one entry's deviation: one neuron's own, its convolution, or a product over layers.

use super::channel::Channel;
use super::plan::WidthPlan;
use super::settings::Settings;
use crate::model::Stat;
use crate::theory::convolution::{SHALLOW, WidthLaw, WidthLaws};
use crate::theory::law::{ACCURACY, Law};
use crate::theory::product_law::{self, Neuron, ProductLaw};
use crate::theory::two_values::TwoValues;
use crate::watch::Phase;

/// A product's law is followed no further than this in ln P, to reach a threshold that was asked for.
const DEEPEST: f64 = -1e4;

/// The laws of one entry at all widths.
pub struct EntryLaws<'a> {
    source: LawKind<'a>,
    kernel: f64,
    ln_depth: f64,
}

enum LawKind<'a> {
    Sums {
        one_neuron: Option<Box<Law<'a>>>,
        sums: Box<WidthLaws>,
    },
    Binomial(TwoValues),
    /// With the largest threshold asked for, as a share of the limit.
    Products {
        neuron: Neuron,
        depth: usize,
        furthest: Option<f64>,
    },
}

pub enum EntryLaw<'a> {
    /// With K.
    OneNeuron(&'a Law<'a>, f64),
    /// With the least ln P that it holds for.
    Convolved(WidthLaw, f64),
    /// With the width.
    Binomial(TwoValues, usize),
    /// With K, and the least ln P.
    Product(ProductLaw, f64, f64),
}

impl<'a> EntryLaws<'a> {
    pub fn new(
        settings: &'a Settings,
        plan: &WidthPlan,
        at: usize,
        down_to: Option<f64>,
        phase: &Phase<'_>,
    ) -> Option<Self> {
        let ((phi, depth), channel @ &Channel { kernel, variance, .. }) = (settings.channels()[at], &plan.channels[at]);
        let (widest, ln_depth) = (*plan.widths.last()?, down_to.map_or(SHALLOW, |p| p.ln().min(SHALLOW - 3.0)));
        let source = if channel.deep.is_some() {
            let furthest = settings.at.last().map(|t| t * channel.scale(settings) / kernel);
            LawKind::Products { neuron: plan.product_neuron(settings, phi)?, depth, furthest }
        } else if !(settings.stat == Stat::Entry && variance > 0.0 && variance.is_finite()) {
            return None;
        } else if let Some(values) = TwoValues::new(phi, plan.pair, kernel) {
            LawKind::Binomial(values)
        } else {
            let sums = Box::new(WidthLaws::new(phi, plan.pair, [kernel, variance], widest, ln_depth, phase)?);
            LawKind::Sums { one_neuron: Law::of_summand(phi, plan.pair).map(Box::new), sums }
        };
        Some(Self { source, kernel, ln_depth })
    }

    pub fn at(&'a self, width: usize, phase: &Phase<'_>) -> Option<EntryLaw<'a>> {
        let mut ln_least = self.ln_depth - 20.0;
        match &self.source {
            LawKind::Sums { one_neuron: Some(law), .. } if width == 1 => {
                phase.if_time(|| EntryLaw::OneNeuron(law, self.kernel))
            }
            LawKind::Sums { sums, .. } => Some(EntryLaw::Convolved(sums.at(width, phase)?, ln_least)),
            &LawKind::Binomial(values) => Some(EntryLaw::Binomial(values, width)),
            &LawKind::Products { neuron, depth, furthest } => {
                let mut law = neuron.law(width, depth, ln_least, phase)?;
                if furthest.is_some_and(|gap| law.ln_survival(gap) <= ln_least) {
                    (law, ln_least) = (neuron.law(width, depth, DEEPEST, phase)?, DEEPEST);
                }
                Some(EntryLaw::Product(law, self.kernel, ln_least))
            }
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
            Self::Binomial(law, width) => Some((law.ln_survival(*width, t), 1e-6)).filter(|(ln_p, _)| ln_p.is_finite()),
            Self::Product(law, kernel, ln_least) => {
                let ln_p = Some(law.ln_survival(t / kernel)).filter(|ln_p| ln_p > ln_least)?;
                Some((ln_p, product_law::ACCURACY * ln_p.abs().max(1.0)))
            }
        }
    }

    /// E |Q − K|, if Q is a product of layers whose mean is K.
    pub fn mean_size(&self) -> Option<f64> {
        if let Self::Product(law, kernel, _) = self { Some(kernel * law.mean_gap()) } else { None }
    }

    pub fn quantile(&self, ln_p: f64) -> f64 {
        match self {
            Self::OneNeuron(law, kernel) => law.quantile(*kernel, ln_p),
            Self::Convolved(law, _) => law.quantile(ln_p),
            Self::Binomial(law, width) => law.quantile(*width, ln_p),
            Self::Product(law, kernel, _) => kernel * law.quantile(ln_p, 1e300 / kernel.max(1.0)),
        }
    }
}
