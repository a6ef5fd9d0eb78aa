//! How finely a search for a width looks.

use super::settings::{Goal, Settings};
use crate::math::special::{ln_normal_density, normal_quantile};

/// The multiply-adds that a fine ladder of whole matrices may take: a minute or two on a few cores.
const FINE_WORK: f64 = 2e12;

pub struct Effort {
    /// The ratio between the ladder's widths, and their range as multiples of the pilots' answer.
    step: f64,
    range: [f64; 2],
    /// The trials of the last pilot, and of the ladder.
    pub pilot_trials: f64,
    pub ladder_trials: f64,
    pub widest: usize,
}

impl Effort {
    /// For answers of up to about `width`.
    pub fn new(settings: &Settings, goal: Goal, width: f64) -> Self {
        // How fast ln P falls with ln N for a Gaussian deviation, which turns an error in ln N into failures to count.
        let z = normal_quantile(goal.failure / 2.0);
        let steepness = z * (ln_normal_density(z) - goal.failure.ln()).exp();
        let failures = |error: f64, fewest: f64| ((1.0 - goal.failure) / (steepness * error).powi(2)).max(fewest);
        let effort = |step: f64, range: [f64; 2], [in_pilot, in_each_half]: [f64; 2]| Self {
            step,
            range,
            pilot_trials: (in_pilot / goal.failure).ceil(),
            ladder_trials: 2.0 * (in_each_half / goal.failure).ceil(),
            widest: settings.spec.widest(),
        };
        // One layer's widths share their neurons. A deep network's do not, so it gets fewer of them.
        let fine = match settings.spec.is_one_layer() {
            true => effort(1.03, [0.68, 1.3], [failures(0.04, 30.0), failures(0.008, 200.0)]),
            false => effort(1.05, [0.75, 1.25], [failures(0.07, 30.0), failures(0.025, 200.0)]),
        };
        let points = settings.layer.rows as f64;
        let passes = settings.cost() * if settings.spec.is_tangent() { 2 } else { 1 };
        let work =
            fine.ladder_trials * fine.widths_drawn(settings) * width * passes as f64 * 2.0 * points * (points + 40.0);
        match settings.stat.is_of_matrix() && work > FINE_WORK {
            true => effort(1.08, [0.93, 1.25], [15.0, 30.0]),
            false => fine,
        }
    }

    /// The neurons in one layer of one of the ladder's trials, as a multiple of the answer.
    pub fn widths_drawn(&self, settings: &Settings) -> f64 {
        if settings.spec.is_one_layer() { 1.3 } else { self.ladder(1e3).len() as f64 }
    }

    /// The rungs around a width. They lie on one fixed ladder, so that pilots that differ a little choose the same.
    pub fn ladder(&self, width: f64) -> Vec<usize> {
        let centre = self.step.powf(rung(width, self.step.powi(2)) * 2.0);
        let [first, last] =
            [self.range[0] * centre, self.range[1] * centre + 2.0].map(|end| rung(end, self.step) as i32);
        let mut widths: Vec<usize> =
            (first..=last + 1).map(|rung| (self.step.powi(rung).round() as usize).min(self.widest)).collect();
        widths.dedup();
        widths
    }
}

/// The power of `step` that is nearest to a width.
pub fn rung(width: f64, step: f64) -> f64 {
    (width.max(1.0).ln() / step.ln()).round()
}
