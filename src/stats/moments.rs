//! Means with their standard errors.

use serde::{Deserialize, Serialize};

use super::interval::student_95;
use super::tally_fields;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Moments {
    pub count: u64,
    pub sum: f64,
    pub squares: f64,
}

tally_fields!(Moments: count, sum, squares);

impl Moments {
    pub fn add(&mut self, value: f64) {
        self.count += 1;
        self.sum += value;
        self.squares += value * value;
    }

    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }

    /// The standard error of the mean.
    pub fn se(&self) -> Option<f64> {
        let n = self.count as f64;
        (self.count > 1).then(|| ((self.squares - self.sum * (self.sum / n)).max(0.0) / (n * (n - 1.0))).sqrt())
    }

    /// The standard deviation of the values.
    pub fn spread(&self) -> Option<f64> {
        Some(self.se()? * (self.count as f64).sqrt())
    }

    /// The mean less twice its error. Where the law is skewed to the right, the truth is seldom below this.
    pub fn mean_low(&self) -> Option<f64> {
        Some(self.mean()? - 2.0 * self.se()?)
    }

    /// Half the length of Student's 95% interval for the mean.
    pub fn margin(&self) -> Option<f64> {
        Some(self.se()? * student_95(self.count as f64))
    }
}
