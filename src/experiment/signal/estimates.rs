//! From a layer's tally to its statistics: means where their intervals hold, and medians.

use std::ops::Index;

use super::pilot::{Pilot, Shape};
use super::tally::LayerTally;
use crate::network::signal::measured::{STATISTICS, Statistic};
use crate::report::summary::{Moment, Printed};
use crate::report::{known, to_two_digits};
use crate::stats::interval::{Z_95, student_95};
use crate::stats::median::Median;
use crate::stats::moments::Moments;

/// What f32 may move a statistic by, as a share of it.
const ROUNDING: f64 = 1e-6;
/// f64 drops a direction that holds under 1e-14 of a token's variance.
pub const LEAST_GAP: f64 = 1e-11;
/// That of a cosine of −1.
const WIDEST_GAP: f64 = 2.0;

/// Of one statistic at one layer. All is `None` where the layer has no such thing.
#[derive(Clone, Copy, Default)]
pub struct Estimate {
    pub mean: Option<f64>,
    pub se: Option<f64>,
    pub spread: Option<f64>,
    /// In place of a mean that is withheld.
    pub low: Option<f64>,
    /// Runs that were begun without medians have none.
    pub median: Option<Median>,
}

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
        let estimate =
            |statistic| Estimate::new(tally, statistic, pilot.layers[layer][statistic as usize], pilot.trials);
        let mut all = Statistic::ALL.map(estimate);
        let gap = &mut all[Statistic::Gap as usize];
        if tally.values(Statistic::Gap).mean() < Some(LEAST_GAP) {
            *gap = Estimate::default();
        }
        let capped = |median: Median| Median { high: median.high.min(WIDEST_GAP), ..median };
        gap.median = gap.median.filter(|median| median.value >= LEAST_GAP).map(capped);
        Self(all)
    }
}

fn lower_end(moments: &Moments) -> Option<f64> {
    Some(moments.mean()? - moments.margin()?)
}

impl Estimate {
    fn new(tally: &LayerTally, statistic: Statistic, shape: Shape, pilot_trials: usize) -> Self {
        let (values, count) = (tally.values(statistic), tally.values(statistic).count as f64);
        let medians = tally.medians.get(statistic as usize).filter(|medians| medians.count() == values.count);
        let median = medians.and_then(|medians| medians.median(shape.log_spread.into())).map(|median| Median {
            low: median.low * (1.0 - ROUNDING),
            high: median.high * (1.0 + ROUNDING),
            ..median
        });
        let (needs, Some(mean)) = (shape.needs(statistic, pilot_trials, values.count), known(values.mean())) else {
            return Self::default();
        };
        if needs.widening(values).is_none() {
            let low = match shape.leans_left() {
                // Half the networks reach the median, and the others are not below 0.
                true => median.map(|median| 0.5 * median.low),
                // A mean is never below the geometric one.
                false => {
                    let logarithms = tally.logarithms(statistic);
                    let geometric =
                        logarithms.and_then(|logs| Some(logs.count as f64 / count * lower_end(logs)?.exp()));
                    geometric.into_iter().chain(lower_end(values)).reduce(f64::max)
                }
            };
            return Self { low: Some(known(low).unwrap_or(0.0).max(0.0)), median, ..Self::default() };
        }
        // A few networks can agree by chance. The pilot's spread says less as the run outgrows it.
        let trust = pilot_trials as f64 / (pilot_trials as f64 + count);
        let least_se = shape.spread * (trust / count).sqrt() * Z_95 / student_95(count);
        let widening = (needs.plain / count).max(1.0).powf(0.25);
        // Entropies and losses are sums of logarithms, whose rounding does not shrink with them.
        let size = if matches!(statistic, Statistic::Entropy | Statistic::Loss) { mean.max(1.0) } else { mean };
        let se = values.se().map(|se| (widening * se).max(least_se).hypot(ROUNDING * size));
        // An error of 0 would claim an exact value, where every network so far has only been 0.
        Self {
            mean: Some(mean),
            se: known(se).filter(|&se| se > 0.0),
            spread: known(values.spread()),
            low: None,
            median,
        }
    }

    pub fn is_withheld(&self) -> bool {
        self.low.is_some()
    }

    /// The mean, or else the median.
    pub fn typical(&self) -> Option<f64> {
        self.mean.or(self.median.map(|median| median.value))
    }

    /// The median and its interval's ends, as a result has them.
    pub fn median_fields(&self) -> [Option<f64>; 3] {
        self.median.map_or([None; 3], |Median { value, low, high }| [value, low, high].map(known))
    }
}

impl Median {
    /// With a unit, such as " times", between the value and its interval.
    pub fn printed_in(&self, unit: &str) -> String {
        // Enough digits to tell the ends apart.
        let digits: fn(f64) -> String = if self.high < 1.5 * self.low { |end| end.printed() } else { to_two_digits };
        let [value, low, high] = [self.value, self.low, self.high].map(digits);
        match () {
            () if self.high.is_finite() => format!("{value}{unit} ({low} to {high})"),
            () if self.low > 0.0 => format!("{value}{unit} (at least {low})"),
            () => format!("{value}{unit} (no interval)"),
        }
    }
}

impl Printed for Median {
    fn printed(&self) -> String {
        self.printed_in("")
    }
}

impl Printed for Estimate {
    fn printed(&self) -> String {
        match self.median.filter(|_| self.is_withheld()) {
            Some(median) => format!("median {}", median.printed()),
            None => Moment::from([self.mean, self.se, self.low]).printed(),
        }
    }
}
