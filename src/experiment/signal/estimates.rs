//! From a layer's tally to its statistics: means where their intervals hold, and medians.

use std::ops::Index;

use super::pilot::{Pilot, Shape};
use super::tally::LayerTally;
use crate::experiment::estimate::{Estimate, lower_bound};
use crate::network::signal::measured::{STATISTICS, Statistic};
use crate::report::known;
use crate::stats::interval::{Z_95, student_95};
use crate::stats::median::Median;

/// What f32 may move a statistic by, as a share of it.
const ROUNDING: f64 = 1e-6;
/// f64 drops a direction that holds under 1e-14 of a token's variance.
pub const LEAST_GAP: f64 = 1e-11;
/// That of a cosine of −1.
const WIDEST_GAP: f64 = 2.0;

#[derive(Clone, Copy, Default)]
pub struct Estimates([Estimate; STATISTICS]);

impl Index<Statistic> for Estimates {
    type Output = Estimate;

    fn index(&self, statistic: Statistic) -> &Estimate {
        &self.0[statistic as usize]
    }
}

impl Estimates {
    pub fn new(tally: &LayerTally, pilot: &Pilot, layer: usize) -> Self {
        let of = |statistic| estimate(tally, statistic, pilot.layers[layer][statistic as usize], pilot.trials);
        let mut all = Statistic::ALL.map(of);
        let gap = &mut all[Statistic::Gap as usize];
        if tally.values(Statistic::Gap).mean() < Some(LEAST_GAP) {
            *gap = Estimate::default();
        }
        let capped = |median: Median| Median { high: median.high.min(WIDEST_GAP), ..median };
        gap.median = gap.median.filter(|median| median.value >= LEAST_GAP).map(capped);
        Self(all)
    }
}

fn estimate(tally: &LayerTally, statistic: Statistic, shape: Shape, pilot_trials: usize) -> Estimate {
    let (values, count) = (tally.values(statistic), tally.values(statistic).count as f64);
    // A run that was begun without a statistic has it for only some of its networks.
    if statistic as usize >= Statistic::Logit as usize && values.count < tally.values(Statistic::Rms).count {
        return Estimate::default();
    }
    let medians = tally.medians.get(statistic as usize).filter(|medians| medians.count() == values.count);
    let median = medians.and_then(|medians| medians.median(shape.log_spread.into())).map(|median| Median {
        low: median.low * (1.0 - ROUNDING),
        high: median.high * (1.0 + ROUNDING),
        ..median
    });
    let (needs, Some(mean)) = (shape.needs(statistic, pilot_trials, values.count), known(values.mean())) else {
        return Estimate::default();
    };
    if needs.widening(values).is_none() {
        // Half the networks reach the median, and the others are not below 0.
        let low = if shape.leans_left() {
            median.map(|median| 0.5 * median.low)
        } else {
            lower_bound(values, tally.logarithms(statistic))
        };
        return Estimate::withheld(low, median);
    }
    // A few networks can agree by chance. The pilot's spread says less as the run outgrows it.
    let trust = pilot_trials as f64 / (pilot_trials as f64 + count);
    let least_se = shape.spread * (trust / count).sqrt() * Z_95 / student_95(count);
    let widening = (needs.plain / count).max(1.0).powf(0.25);
    // Entropies and losses are sums of logarithms, whose rounding does not shrink with them.
    let size = if matches!(statistic, Statistic::Entropy | Statistic::Loss) { mean.max(1.0) } else { mean };
    let se = values.se().map(|se| (widening * se).max(least_se).hypot(ROUNDING * size));
    // An error of 0 would claim an exact value, where every network so far has only been 0.
    Estimate {
        mean: Some(mean),
        se: known(se).filter(|&se| se > 0.0),
        spread: known(values.spread()),
        low: None,
        median,
    }
}
