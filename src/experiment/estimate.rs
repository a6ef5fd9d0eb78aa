//! A statistic over networks: its mean where that has an interval that holds, or else a lower bound, and its median.

use crate::report::summary::{Moment, Printed};
use crate::report::{known, to_two_digits};
use crate::stats::median::Median;
use crate::stats::moments::Moments;

/// All is `None` where there is no such statistic.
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

/// For the mean of a law that is skewed to the right, given the logarithms of the values that are not 0.
pub fn lower_bound(values: &Moments, logarithms: Option<&Moments>) -> Option<f64> {
    let lower_end = |moments: &Moments| Some(moments.mean()? - moments.margin()?);
    // A mean is never below the geometric one.
    let geometric = logarithms.and_then(|logs| Some(logs.count as f64 / values.count as f64 * lower_end(logs)?.exp()));
    geometric.into_iter().chain(lower_end(values)).reduce(f64::max)
}

impl Estimate {
    pub fn withheld(low: Option<f64>, median: Option<Median>) -> Self {
        Self { low: Some(known(low).unwrap_or(0.0).max(0.0)), median, ..Self::default() }
    }

    /// A number for a sentence: the mean with its error, or else the median with its interval.
    pub fn in_words(&self) -> String {
        match self.median.filter(|_| self.mean.is_none()) {
            Some(median) => format!("a median of {}", median.printed()),
            None => self.printed(),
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
        match self.median.filter(|_| self.mean.is_none()) {
            Some(median) => format!("median {}", median.printed()),
            None => Moment::from([self.mean, self.se, self.low]).printed(),
        }
    }
}
