//! What is known of one channel's required width, and which two widths would narrow that most.

use serde::{Deserialize, Serialize};

use super::effort::rung;
use super::settings::Goal;
use crate::compute::width::tally::DeviationTally;
use crate::math::special::normal_quantile;
use crate::stats::interval::limit;

/// The chance that one width is judged wrongly. A search judges few that are near its answer.
pub const DOUBT: f64 = 0.01;
/// Pilots keep to a ladder with this ratio, so that devices whose last digits differ still try the same widths.
const STEP: f64 = 1.04;
/// The most by which one step moves the estimate.
const LONGEST_MOVE: f64 = 16.0;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Bracket {
    /// The widest that has been shown to miss the goal, or 0.
    pub fails: usize,
    /// The narrowest that has been shown to meet it, with the upper limit of its probability of failure.
    pub passes: Option<(usize, f64)>,
    /// The best guess.
    pub estimate: f64,
    /// The deviation's standard deviation over its mean.
    pub spread: f64,
    /// Whether the estimate lay between the last two widths that were tried.
    pub is_settled: bool,
}

/// The fewest trials with which a width can pass.
pub fn fewest_trials(goal: Goal) -> f64 {
    (DOUBT.ln() / (-goal.failure).ln_1p()).ceil().max(32.0)
}

impl Bracket {
    /// Takes in what some trials at a width show, however few they are.
    pub fn judge(&mut self, width: usize, cell: &DeviationTally, goal: Goal) {
        let [low, high] = [-1.0, 1.0].map(|side| limit(cell.all_failures(), cell.sizes.count, side, DOUBT));
        if cell.overflowed == 0 && low > goal.failure {
            self.fails = self.fails.max(width);
        } else if cell.overflowed == 0 && high <= goal.failure && self.passes.is_none_or(|(known, _)| width < known) {
            self.passes = Some((width, high));
        }
    }

    /// One width that so many trials are likely to fail, and one that they are likely to pass.
    pub fn next_widths(&self, goal: Goal, trials: u64, widest: usize) -> [usize; 2] {
        // The root of a count has a standard deviation of ½, and this is one more than a verdict takes.
        let share = 0.5 * (normal_quantile(DOUBT) + 1.0) / (goal.failure * trials as f64).sqrt();
        let failures = [1.0 + share, (1.0 - share).max(0.3)].map(|root| (goal.failure * root * root).min(0.9));
        // A deviation falls as N^−½. Its quantiles spread more than a normal's would, which the power allows for.
        let quantile = |failure: f64| (1.0 + self.spread * normal_quantile(failure)).max(0.3);
        let [narrow, wide] =
            failures.map(|failure| self.estimate * (quantile(failure) / quantile(goal.failure)).powf(2.6));
        let [narrow, wide] = [STEP.powf(rung(narrow, STEP) - 1.0).floor(), STEP.powf(rung(wide, STEP) + 1.0).ceil()];
        [(narrow as usize).clamp(1, widest - 1), (wide as usize).min(widest)]
    }

    /// Moves the estimate, from whole pilots at two widths. The tolerance is in the cells' unit.
    pub fn move_estimate(&mut self, widths: [usize; 2], cells: [&DeviationTally; 2], goal: Goal, tolerance: f64) {
        let [narrow, wide] = widths.map(|width| width as f64);
        let [above, below] = cells.map(|cell| match cell.overflowed {
            0 => cell.histogram.reached_by(goal.failure) / tolerance,
            _ => f64::INFINITY,
        });
        self.is_settled = below < 1.0 && (above >= 1.0 || widths[0] == 1);
        let moved = |width: f64, excess: f64| width * (excess * excess).clamp(LONGEST_MOVE.recip(), LONGEST_MOVE);
        self.estimate = match (above >= 1.0, below >= 1.0) {
            (_, true) => moved(wide, below),
            (false, false) => moved(narrow, above),
            (true, false) if above.is_infinite() => moved(wide, below).max(narrow),
            (true, false) => narrow * (wide / narrow).powf(above.ln() / (above / below).ln()),
        }
        .max(1.0);
        self.spread = spread_of(cells[1]).unwrap_or(self.spread);
    }
}

pub fn spread_of(cell: &DeviationTally) -> Option<f64> {
    Some(cell.sizes.se()? * (cell.sizes.count as f64).sqrt() / cell.sizes.mean()?).filter(|spread| spread.is_finite())
}
