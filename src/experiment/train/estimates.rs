//! From one step's tally to its statistics: means where their intervals hold, and medians.
//!
//! A statistic varies between networks for two reasons. The first outputs are Gaussian, which gives at worst a χ² law with
//! one degree of freedom, whose interval only needs widening. And the tangent kernel varies, which gives a factor that is
//! near lognormal, and whose mean rare networks may carry. A pilot bounds the variance of that factor's logarithm.

use super::plan::Planned;
use super::tally::{DIVERGED_LOSS, Sample, TrainTally};
use crate::experiment::estimate::{Estimate, lower_bound};
use crate::network::training::course::Statistic::{self, Alignment, KernelChange, Loss, Movement, TestLoss};
use crate::report::known;
use crate::stats::interval::{Z_95, student_95};
use crate::stats::median::Median;
use crate::stats::needs::Needs;

/// What f32 may move a statistic by, as a share of it.
const ROUNDING: f64 = 1e-5;
/// f64 drops a direction that is under 1e-12 of a state.
pub const LEAST_MOVEMENT: f64 = 1e-9;
/// The squared skewness that a χ² law is allowed. With one degree of freedom it has 8, and Student's interval is worst for it on a few values.
const OF_FIRST_OUTPUTS: f64 = 24.0;
/// A statistic goes as up to this power of the kernel at the start. A loss gains one for each e-fold that it has fallen.
const POWER: f64 = 2.0;
/// Where the kernel varies less than this, no rare network fails to learn what the others have.
const STEADY_KERNEL: f64 = 0.005;

impl Sample {
    /// The variance of the logarithms is seldom above this.
    fn log_variance_limit(&self) -> f64 {
        let allowance = 1.5 * (student_95(self.logarithms.count as f64) / Z_95).powi(2);
        let spread = self.logarithms.spread().filter(|_| self.logarithms.count == self.values.count);
        spread.map_or(f64::INFINITY, |spread| allowance * spread * spread)
    }

    fn squared_skewness(&self) -> Option<f64> {
        let (mean, spread) = (self.values.mean()?, self.values.spread()?);
        let [squares, cubes] = [self.values.squares, self.cubes].map(|sum| sum / self.values.count as f64);
        // Below this, the third moment is lost in the rounding of its terms.
        (spread > 1e-3 * mean).then(|| ((cubes - 3.0 * mean * squares + 2.0 * mean.powi(3)) / spread.powi(3)).powi(2))
    }

    fn needs(&self, most_log_variance: f64) -> Needs {
        let of_outputs = Needs::of_skewness(OF_FIRST_OUTPUTS, OF_FIRST_OUTPUTS);
        let as_shown = Needs::of_skewness(2.0 * self.squared_skewness().unwrap_or(0.0), 2.0 * OF_FIRST_OUTPUTS);
        Needs::of_lognormal_mean(self.log_variance_limit().min(most_log_variance)).and(of_outputs).and(as_shown)
    }
}

/// At the recorded step in this place.
pub fn estimate(tally: &TrainTally, planned: &Planned, place: usize, statistic: Statistic) -> Estimate {
    let sample_of = |place: usize, statistic: Statistic| &tally.steps[place].samples[statistic as usize];
    let (sample, is_loss, is_change) = (
        sample_of(place, statistic),
        matches!(statistic, Loss | TestLoss),
        matches!(statistic, Movement | KernelChange),
    );
    let Some(mean) = sample.values.mean() else { return Estimate::default() };
    let (unit, floor) = match is_loss {
        true => (planned.loss_unit, planned.loss_floors[usize::from(tally.in_f64 == tally.trials)]),
        false => (1.0, 0.0),
    };
    let kernel_spread = planned.kernel_variance.sqrt().min(1.0);
    let median = sample
        .medians
        .median(if statistic == KernelChange { POWER * kernel_spread } else { kernel_spread })
        .filter(|median| median.value < DIVERGED_LOSS.sqrt());
    let median = median.map(|Median { value, low, high }| Median {
        value: unit * value,
        low: unit * (low * (1.0 - ROUNDING) - floor).max(0.0),
        high: if high < DIVERGED_LOSS.sqrt() { unit * (high * (1.0 + ROUNDING) + floor) } else { f64::INFINITY },
    });
    if tally.steps[place].diverged > 0 {
        return Estimate { median: median.filter(|_| is_loss), ..Estimate::default() };
    } else if is_change && place == 0 {
        let median = Some(Median { value: 0.0, low: 0.0, high: 0.0 });
        return Estimate { mean: Some(0.0), se: Some(0.0), spread: Some(0.0), low: None, median };
    } else if is_change && sample_of(place, Movement).values.mean() < Some(LEAST_MOVEMENT) {
        return Estimate::default();
    }
    let [first, now] = [0, place].map(|place| sample_of(place, Loss).logarithms.mean().unwrap_or(0.0));
    let power = POWER + if statistic == Loss { (first - now).abs() } else { 0.0 };
    let is_converged = mean < floor && planned.kernel_variance < STEADY_KERNEL;
    let widening = if is_converged {
        Some(1.0)
    } else {
        sample.needs(power * power * planned.kernel_variance).widening(&sample.values)
    };
    let Some(widening) = widening else {
        let low = lower_bound(&sample.values, Some(&sample.logarithms));
        return Estimate::withheld(low.map(|low| unit * (low - floor)), median);
    };
    // A narrow network either fits or gets stuck, and two or three may all have done the same.
    let of_unseen = if statistic == Alignment { mean * kernel_spread / (tally.trials as f64).powi(2) } else { 0.0 };
    let se = sample.values.se().map(|se| (widening * se).hypot(ROUNDING * mean).hypot(floor).hypot(of_unseen));
    let [mean, se, spread] =
        [Some(mean), se, sample.values.spread()].map(|value| known(value.map(|value| unit * value)));
    // An error of 0 would claim an exact value, where every network so far has only been 0.
    Estimate { mean, se: se.filter(|&se| se > 0.0), spread, low: None, median }
}
