//! How skewed the deviation of one layer is, and so how many trials its moments need.

use crate::math::special::{ln_normal_density, ln_normal_tail};
use crate::math::{largest, linspace};
use crate::model::{Activation, Pair};
use crate::stats::needs::Needs;

const REACH: f64 = 12.0;
const NODES: usize = 97;
/// This many draws of a kind are expected, at most, where a sample has none one time in twenty.
const UNSEEN: f64 = 3.0;
/// What those add to a moment may be this many of its standard errors.
const MAX_BIAS: f64 = 3.0;

/// The law of one neuron's summand less its mean, at unit variance, on a coarse grid.
pub struct SummandShape {
    /// Values with their probabilities, the largest in size first. Empty for a constant, and NaN after an overflow.
    nodes: Vec<(f64, f64)>,
}

impl SummandShape {
    /// With `is_laplace`, the two variables have a Laplace tail in place of a normal's.
    pub fn new(phi: &Activation, pair: Pair, is_laplace: bool) -> Self {
        let stretched =
            |z: f64| if is_laplace { -(ln_normal_tail(z.abs()) + 2f64.ln()) * z.signum() / 2f64.sqrt() } else { z };
        // Off centre, so that no node lies on a jump at zero.
        let line = || linspace(-REACH, REACH + 0.11, NODES).map(|z| (stretched(z), ln_normal_density(z).exp()));
        let grid =
            line().flat_map(|(u, first)| line().map(move |(v, second)| (pair.summand(phi, u, v), first * second)));
        let mut nodes: Vec<(f64, f64)> = grid.collect();
        let (total, size) = (sum(&nodes, 0), largest(nodes.iter().map(|(value, weight)| value.abs() * weight.sqrt())));
        nodes
            .iter_mut()
            .for_each(|(value, weight)| (*value, *weight) = (*value / size.max(f64::MIN_POSITIVE), *weight / total));
        let mean = sum(&nodes, 1);
        nodes.iter_mut().for_each(|(value, _)| *value -= mean);
        let deviation = sum(&nodes, 2).sqrt();
        nodes.retain(|_| deviation.is_nan() || deviation > 1e-12 * mean.abs());
        nodes.iter_mut().for_each(|(value, _)| *value /= deviation);
        nodes.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
        Self { nodes }
    }

    /// For the mean of the deviation D of `width` summands or of its size, and for the mean of D².
    pub fn needs(&self, width: usize, trials: u64) -> [Needs; 2] {
        if self.nodes.is_empty() {
            return [Needs::new(0.0, 0.0); 2];
        }
        let (n, [m3, m4, m6]) = (width as f64, [3, 4, 6].map(|power| sum(&self.nodes, power)));
        // D's cumulants at unit variance: the third squared, the fourth and the sixth.
        let (third, fourth) = (m3 * m3 / n, (m4 - 3.0) / n);
        let sixth = (m6 - 15.0 * m4 - 10.0 * m3 * m3 + 30.0) / (n * n);
        // The size's squared skewness is 1 for a normal. The rest is a rough sum of what adds to it.
        let mut of_size = Needs::of_skewness(1.0 + 2.0 * third + fourth.max(0.0), 1.0);
        // A few rare summands are a count, whose intervals cover up to 2% less than skewness alone says: see Brown, Cai
        // and DasGupta, "Interval estimation for a binomial proportion" (2001).
        of_size.plain += 12.0 * third;
        let of_square = (8.0 + 12.0 * fourth + 10.0 * third + sixth).powi(2) / (2.0 + fourth).max(1e-3).powi(3);
        let needs = [of_size, Needs::of_skewness(of_square, 8.0)];
        let is_biased = self.is_biased(n, trials as f64);
        [0, 1].map(|at| if is_biased[at] { Needs { fewest: f64::INFINITY, ..needs[at] } } else { needs[at] })
    }

    /// Whether a sample that lacks the rarest summands is far off, as it is for an activation that is nearly always
    /// zero. Skewness alone asks too little there.
    fn is_biased(&self, width: f64, trials: f64) -> [bool; 2] {
        let (draws, mut rare) = (width * trials, 0.0);
        let unseen = self.nodes.iter().take_while(|(_, weight)| {
            rare += weight;
            rare < (UNSEEN / draws).min(0.03)
        });
        let (unseen, seen) = self.nodes.split_at(unseen.count());
        let variance = sum(seen, 2) - sum(seen, 1).powi(2);
        let error_in_square = ((2.0 * variance * variance + sum(seen, 4) / width) / trials).sqrt();
        [sum(unseen, 1).abs() > MAX_BIAS * (variance / draws).sqrt(), sum(unseen, 2) > MAX_BIAS * error_in_square]
    }
}

fn sum(nodes: &[(f64, f64)], power: i32) -> f64 {
    nodes.iter().map(|(value, weight)| weight * value.powi(power)).sum()
}
