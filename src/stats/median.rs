//! The median of values that are not negative, with a 95% interval that holds however heavy their tail is.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Tally;
use super::interval::Z_95;

/// A bin is an f64's exponent and 5 bits of its mantissa, and so is 2 to 3% wide.
const SHIFT: u32 = 52 - 5;

/// For 2 to 5 normal values, the 95% interval is their midrange ± this many ranges.
const RANGES: [f64; 4] = [6.35, 1.3, 0.74, 0.52];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MedianTally {
    /// Only those that have values, since a product over many layers spreads over many octaves.
    bins: BTreeMap<u32, u64>,
    /// The least value and the greatest.
    range: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Debug)]
pub struct Median {
    pub value: f64,
    pub low: f64,
    /// Infinite if there is no bound.
    pub high: f64,
}

impl Tally for MedianTally {
    fn merge(&mut self, other: &Self) {
        other.bins.iter().for_each(|(&bin, count)| *self.bins.entry(bin).or_default() += count);
        other.range.into_iter().flatten().for_each(|end| self.reach(end));
    }
}

impl MedianTally {
    fn reach(&mut self, value: f64) {
        self.range = Some(self.range.map_or([value; 2], |[least, most]| [least.min(value), most.max(value)]));
    }

    pub fn add(&mut self, value: f64) {
        // Rounding can leave an entropy just below 0.
        let value = if value > 0.0 { value } else { 0.0 };
        *self.bins.entry((value.to_bits() >> SHIFT) as u32).or_default() += 1;
        self.reach(value);
    }

    pub fn count(&self) -> u64 {
        self.bins.values().sum()
    }

    /// What the value of this rank, from 1, lies between.
    fn bounds_of(&self, rank: u64) -> Option<[f64; 2]> {
        let (mut passed, [least, most]) = (0, self.range?);
        let (&bin, _) = self.bins.iter().find(|&(_, count)| (passed += count, passed >= rank).1)?;
        let edge = |bin: u32| f64::from_bits(u64::from(bin) << SHIFT).clamp(least, most);
        Some(if bin == 0 { [0.0; 2] } else { [edge(bin), edge(bin + 1)] })
    }

    /// The interval is between two order statistics, by the binomial law of the count below the median.
    ///
    /// Under six values are all on one side of it too often for that. Their logarithms are then taken as normal, with
    /// a standard deviation of at least `least_log_spread`.
    pub fn median(&self, least_log_spread: f64) -> Option<Median> {
        let (count, [least, most]) = (self.count(), self.range?);
        let middle = |rank: u64| self.bounds_of(rank).map(|[low, high]| low.midpoint(high));
        let value = middle(count.div_ceil(2))?.sqrt() * middle(count / 2 + 1)?.sqrt();
        let rank = (0.5 * (count as f64 + 1.0 - Z_95 * (count as f64).sqrt())) as u64;
        if rank > 0 {
            return Some(Median { value, low: self.bounds_of(rank)?[0], high: self.bounds_of(count + 1 - rank)?[1] });
        }
        if count < 2 || least == 0.0 {
            return Some(Median { value, low: 0.0, high: f64::INFINITY });
        }
        let by_range = RANGES[count as usize - 2] * (most.ln() - least.ln());
        let (centre, ratio) =
            (least.sqrt() * most.sqrt(), by_range.max(Z_95 * least_log_spread / (count as f64).sqrt()).exp());
        Some(Median { value, low: centre / ratio, high: centre * ratio })
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::math::special::normal_quantile;

    /// A rate of 93% falls below 90% once in 1e7 runs of 2,000 samples.
    #[test]
    fn the_interval_covers_from_two_values_up() {
        // Each is the value that a share of the law passes.
        let laws: [fn(f64) -> f64; 4] =
            [|p| (4.0 * normal_quantile(p)).exp(), |p| p.powi(-3), |p| 1e6 + p, |p| (0.8 - p).max(0.0)];
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        for (nth, law) in laws.into_iter().enumerate() {
            for count in [2, 3, 5, 6, 9, 10, 31, 200] {
                let covers = |_: &u32| {
                    let mut tally = MedianTally::default();
                    (0..count).for_each(|_| tally.add(law(rng.random_range(1e-12..1.0))));
                    tally.median(0.0).is_some_and(|median| (median.low..=median.high).contains(&law(0.5)))
                };
                let covered = (0..2000).filter(covers).count();
                assert!(covered >= 1800, "{covered} for {count} values of law {nth}");
            }
        }
    }
}
