//! Histograms that bin on the bits of a float, so that edges are exact on every device.

use serde::{Deserialize, Serialize};

use super::Tally;
use super::moments::Moments;

/// Bins of equal steps in an f32's bits. The last bin is open above; nothing below is counted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bins {
    /// The bits of the lowest edge.
    pub floor: u32,
    /// A bin is 2^shift floats wide.
    pub shift: u32,
}

impl Bins {
    /// Bins that nothing finite reaches.
    pub const NONE: Self = Self { floor: 0x7f7f_0000, shift: 0 };

    /// The finest `count` bins that start at `low` and reach `high`.
    pub fn from_floor(low: f32, high: f32, count: usize) -> Self {
        let floor = low.max(f32::MIN_POSITIVE).to_bits();
        let step = high.to_bits().saturating_sub(floor).div_ceil(count as u32 - 1);
        Self { floor, shift: step.next_power_of_two().ilog2() }
    }

    /// The same, with the floor lowered until `high` is an edge.
    pub fn ending_at(low: f32, high: f32, count: usize) -> Self {
        let Self { floor, shift } = Self::from_floor(low, high, count);
        let span = high.to_bits().saturating_sub(floor).next_multiple_of(1 << shift);
        Self { floor: high.to_bits().saturating_sub(span).max(1), shift }
    }

    /// The least size that a bin counts: rounding to nearest lifts it onto the edge.
    pub fn threshold(&self, bin: usize) -> f64 {
        0.5 * (self.edge(bin) + f64::from((self.edge(bin) as f32).next_down()))
    }

    /// The lower edge of a bin; infinite beyond f32.
    pub fn edge(&self, bin: usize) -> f64 {
        let bits = u64::from(self.floor) + ((bin as u64) << self.shift);
        f64::from(f32::from_bits(bits.min(f32::INFINITY.to_bits().into()) as u32))
    }
}

/// For each bin, the count at or above its lower edge.
pub fn at_or_above(counts: &[u64]) -> Vec<u64> {
    let mut totals = counts.to_vec();
    (1..totals.len()).rev().for_each(|bin| totals[bin - 1] += totals[bin]);
    totals
}

/// A histogram of positive f64 values with 128 bins an octave, which grows to fit them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OpenHistogram {
    /// The leading bits that all values of the first bin share.
    first: u32,
    counts: Vec<u64>,
}

impl OpenHistogram {
    const SHIFT: u32 = 52 - 7;

    pub fn add(&mut self, value: f64) {
        self.add_many(value, 1);
    }

    pub fn add_many(&mut self, value: f64, count: u64) {
        self.add_to_bin((value.to_bits() >> Self::SHIFT) as u32, count);
    }

    /// The first edge above a value.
    pub fn edge_above(value: f64) -> f64 {
        f64::from_bits(((value.to_bits() >> Self::SHIFT) + 1) << Self::SHIFT)
    }

    fn add_to_bin(&mut self, bin: u32, count: u64) {
        if self.counts.is_empty() {
            self.first = bin;
        } else if bin < self.first {
            self.counts.splice(..0, std::iter::repeat_n(0, (self.first - bin) as usize));
            self.first = bin;
        }
        let index = (bin - self.first) as usize;
        if index >= self.counts.len() {
            self.counts.resize(index + 1, 0);
        }
        self.counts[index] += count;
    }

    /// The sum of the values, each rounded down to its bin's edge.
    pub fn sum_of_edges(&self) -> f64 {
        let edges = (self.first..).map(|bin| f64::from_bits(u64::from(bin) << Self::SHIFT));
        edges.zip(&self.counts).map(|(edge, &count)| edge * count as f64).sum()
    }

    /// The first edge that no more than this share of the values reach, or 0 if there are none.
    pub fn reached_by(&self, share: f64) -> f64 {
        let survival = self.survival();
        let most = share * survival[0].1 as f64;
        survival.into_iter().find(|&(_, count)| count as f64 <= most).map_or(0.0, |(edge, _)| edge)
    }

    /// The moments of `of`(value), where values are rounded down to their edges, and the ten largest to the tenth.
    /// Those have no rare part, so their errors hold.
    pub fn capped(&self, of: impl Fn(f64) -> f64) -> Moments {
        let survival = self.survival();
        let capped = (survival[0].1 / 2).clamp(1, 10);
        let cap = survival.iter().rfind(|&&(_, count)| count >= capped).map_or(0.0, |&(edge, _)| edge);
        let mut moments = Moments::default();
        for (&(edge, _), &count) in survival.iter().zip(&self.counts) {
            let value = of(edge.min(cap));
            moments.merge(&Moments { count, sum: count as f64 * value, squares: count as f64 * value * value });
        }
        moments
    }

    /// Each edge with the count at or above it, ending with an edge that nothing reached.
    pub fn survival(&self) -> Vec<(f64, u64)> {
        let edges = (self.first..).map(|bin| f64::from_bits(u64::from(bin) << Self::SHIFT));
        edges.zip(at_or_above(&self.counts).into_iter().chain([0])).collect()
    }
}

impl Tally for OpenHistogram {
    fn merge(&mut self, other: &Self) {
        (other.first..).zip(&other.counts).for_each(|(bin, &count)| self.add_to_bin(bin, count));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_span_their_range_and_can_end_on_an_edge() {
        let bins = Bins::from_floor(1.5, 2500.0, 896);
        assert!(bins.edge(0) == 1.5 && bins.edge(895) >= 2500.0 && bins.edge(447) < 2500.0);
        let bins = Bins::ending_at(0.3, 1234.5, 448);
        assert!(bins.edge(0) <= 0.3 && (0..448).any(|bin| bins.edge(bin) == 1234.5));
    }

    #[test]
    fn open_histograms_merge_to_the_counts_of_all_values() {
        let values = [3.0, 0.5, 1.0, 700.0, 0.001, 1.0];
        let mut halves = [OpenHistogram::default(), OpenHistogram::default()];
        values.iter().enumerate().for_each(|(i, &value)| halves[i / 3].add(value));
        let [mut all, rest] = halves;
        all.merge(&rest);
        for (edge, count) in all.survival() {
            assert_eq!(count, values.iter().filter(|&&value| value >= edge).count() as u64);
        }
    }
}
