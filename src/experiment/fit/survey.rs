//! The first reading of a sample: a histogram of all its values, which gives its centre and where its tail starts.

use std::collections::BTreeMap;

use super::centre::{Centre, are_apart_from_zero, are_sizes};
use crate::data::sample::{Sample, Stretch, TILE};
use crate::error::Result;
use crate::math::bisect;
use crate::math::lanes::vectorized;
use crate::stats::Tally;
use crate::watch::Phase;

/// A bin is an f64's sign, its exponent and 7 bits of its mantissa, so bfloat16 values lie on edges.
const SHIFT: u32 = 52 - 7;
const BINS_A_SIDE: usize = 1 << (63 - SHIFT);
const INFINITE: usize = (f64::INFINITY.to_bits() >> SHIFT) as usize;
/// The widest that the median's bin may be, as a share of the interquartile range: if it is subtracted, and if not.
const FINE: f64 = 1.0 / 2000.0;
const COARSE: f64 = 1.0 / 32.0;
/// These say where the values lie, and how they are skewed.
const QUANTILES: [f64; 3] = [0.05, 0.5, 0.95];
/// Each gains 7 bits, so these reach any f64.
const MAX_READINGS: usize = 10;
/// A vector counts as sorted if its steps one way are under this share of those the other way.
const SORTED_BELOW: f64 = 0.02;
/// Fewer zeros than this share are outliers among values that lie apart from 0. More would fill their tail.
const PILE_OF_ZEROS: f64 = 0.02;

/// Of the values less an origin.
#[derive(Default)]
pub struct Counts {
    /// Negative values are in the bins below 0.
    bins: BTreeMap<i32, u64>,
    pub nan: u64,
    pub infinite: u64,
    /// Of the finite ones, if the mean is wanted.
    sum: f64,
    /// The first three different finite values.
    different: Vec<f64>,
    /// In a vector, the rises and the falls from one value to the next, and then those of their absolute values.
    steps: [u64; 4],
}

impl Tally for Counts {
    fn merge(&mut self, other: &Self) {
        other.bins.iter().for_each(|(&bin, count)| *self.bins.entry(bin).or_default() += count);
        self.nan += other.nan;
        self.infinite += other.infinite;
        self.sum += other.sum;
        self.steps.iter_mut().zip(other.steps).for_each(|(count, more)| *count += more);
        self.note_different(&other.different);
    }
}

impl Counts {
    fn of_counted(rows: &[(f64, u64)], origin: f64) -> Self {
        let mut counts = Self::default();
        for &(value, count) in rows {
            counts.add(((value - origin).to_bits() >> SHIFT) as usize, count);
            counts.sum += if value.is_finite() { count as f64 * (value - origin) } else { 0.0 };
            counts.note_different(&[value]);
        }
        counts
    }

    fn of(stretch: Stretch<'_>, origin: f64, wants_sum: bool, wants_steps: bool) -> Result<Self> {
        let (mut counts, mut table, mut bins) = (Self::default(), vec![0u32; 2 * BINS_A_SIDE], [0u32; TILE]);
        stretch.for_each_tile(|_, values| {
            vectorized!(_ => for (bin, value) in bins.iter_mut().zip(values) {
                *bin = ((value - origin).to_bits() >> SHIFT) as u32;
            });
            for &bin in &bins[..values.len()] {
                let count = &mut table[..2 * BINS_A_SIDE][bin as usize % (2 * BINS_A_SIDE)];
                *count = count.wrapping_add(1);
            }
            if wants_sum {
                counts.sum += values.iter().filter(|value| value.is_finite()).map(|value| value - origin).sum::<f64>();
            }
            if wants_steps {
                counts.note_steps(values);
            }
            counts.note_different(values);
        })?;
        let octaves = table.as_chunks::<128>().0.iter().zip((0..).step_by(128));
        for (octave, first) in octaves.filter(|(octave, _)| **octave != [0; 128]) {
            (first..)
                .zip(octave)
                .filter(|(_, count)| **count > 0)
                .for_each(|(bin, &count)| counts.add(bin, count.into()));
        }
        Ok(counts)
    }

    fn add(&mut self, bin: usize, count: u64) {
        *match bin % BINS_A_SIDE {
            INFINITE => &mut self.infinite,
            size if size > INFINITE => &mut self.nan,
            size => self.bins.entry(if bin < BINS_A_SIDE { size as i32 } else { -(size as i32) }).or_default(),
        } += count;
    }

    fn note_steps(&mut self, values: &[f64]) {
        let mut steps = self.steps;
        vectorized!(_ => for (&from, &to) in values.iter().zip(&values[1..]) {
            steps[0] += u64::from(to > from);
            steps[1] += u64::from(to < from);
            steps[2] += u64::from(to.abs() > from.abs());
            steps[3] += u64::from(to.abs() < from.abs());
        });
        self.steps = steps;
    }

    /// Whether it is a vector in the order of its values or their sizes, which then says nothing of dependence.
    pub fn is_sorted(&self) -> bool {
        let is_one_way =
            |&[rises, falls]: &[u64; 2]| (rises.min(falls) as f64) < SORTED_BELOW * rises.max(falls) as f64;
        self.steps.as_chunks().0.iter().any(is_one_way)
    }

    fn note_different(&mut self, values: &[f64]) {
        let mut rest = values.iter();
        while self.different.len() < 3 {
            let [first, second] = [0, 1].map(|nth| self.different.get(nth).copied().unwrap_or(f64::NAN));
            match rest.find(|&&value| (value != first) & (value != second) & value.is_finite()) {
                Some(&new) => self.different.push(new),
                None => break,
            }
        }
    }
}

/// A bin's edge that is nearer to the origin, and its other one.
fn edges(bin: i32) -> [f64; 2] {
    let edge = |size: u32| f64::from(bin.signum()) * f64::from_bits(u64::from(size) << SHIFT);
    [bin.unsigned_abs(), bin.unsigned_abs() + 1].map(edge)
}

pub struct Survey {
    pub counts: Counts,
    origin: f64,
    /// Each bin that has values, with the count up to its end.
    running: Vec<(i32, u64)>,
    /// What is to be subtracted, and its value.
    pub kind: Centre,
    pub centre: f64,
    /// Those that were read as missing. They are not counted as NaN.
    pub zeros_left_out: u64,
}

impl Survey {
    /// Bins are fine only near the origin. Where the values lie far from it, they are read again around their median.
    pub fn of(sample: &Sample, wanted: Option<Centre>, phase: &Phase<'_>) -> Result<Self> {
        let read = |origin: f64| -> Result<Self> {
            let is_vector = sample.shape.iter().filter(|&&side| side > 1).count() == 1;
            let counts = match sample.counted() {
                Some(rows) => Counts::of_counted(rows, origin),
                None => sample
                    .scan(phase, |stretch| Counts::of(stretch, origin, wanted == Some(Centre::Mean), is_vector))?,
            };
            let running = counts.bins.iter().scan(0, |total, (&bin, count)| {
                *total += count;
                Some((bin, *total))
            });
            Ok(Self { running: running.collect(), counts, origin, kind: Centre::None, centre: 0.0, zeros_left_out: 0 })
        };
        let mut survey = read(0.0)?;
        if survey.different() < 3 || !survey.is_in_range() {
            return Ok(survey);
        }
        if let Some(zeros) = survey.zeros_apart().filter(|_| wanted != Some(Centre::None)) {
            let mut rest = Self::of(&sample.with_zeros_missing(), wanted, phase)?;
            (rest.zeros_left_out, rest.counts.nan) = (zeros, survey.counts.nan);
            return Ok(rest);
        }
        let has_both_signs = survey.bin_at(0) < 0 && survey.bin_at(survey.finite() - 1) > 0;
        let quantiles = QUANTILES.map(|share| edges(survey.bin_at((share * survey.finite() as f64) as u64))[0]);
        let centre =
            wanted.unwrap_or(if !has_both_signs && are_sizes(quantiles) { Centre::None } else { Centre::Median });
        for _ in 1..MAX_READINGS {
            if survey.resolves_median(if centre == Centre::Median { FINE } else { COARSE }) {
                break;
            }
            survey = read(survey.median())?;
        }
        survey.kind = centre;
        survey.centre = match centre {
            Centre::Median => survey.median(),
            Centre::Mean => survey.origin + survey.counts.sum / survey.finite() as f64,
            Centre::None => 0.0,
        };
        Ok(survey)
    }

    /// The zeros, if they are many and lie apart from the rest, as those of pruned gains or missing readings do.
    fn zeros_apart(&self) -> Option<u64> {
        let zeros = *self.counts.bins.get(&0).filter(|&&zeros| zeros as f64 >= PILE_OF_ZEROS * self.finite() as f64)?;
        let negatives: u64 = self.counts.bins.range(..0).map(|(_, count)| count).sum();
        let others = Some(self.finite() - zeros).filter(|&others| others >= super::FEWEST_VALUES)?;
        let of_others = |share: f64| {
            let rank = (share * others as f64) as u64;
            edges(self.bin_at(if rank < negatives { rank } else { rank + zeros }))[0]
        };
        // Two or three values, such as a mask's or ratings, are no bulk with a tail.
        (self.counts.bins.len() > 3 && are_apart_from_zero(QUANTILES.map(of_others))).then_some(zeros)
    }

    pub fn finite(&self) -> u64 {
        self.running.last().map_or(0, |&(_, total)| total)
    }

    /// How many different finite values there are, up to 3.
    pub fn different(&self) -> usize {
        self.counts.different.len()
    }

    /// Whether sums and differences of the values are safe in f64.
    pub fn is_in_range(&self) -> bool {
        (1e-290..1e290).contains(&self.largest_size())
    }

    /// No distance from the centre is larger.
    pub fn largest_size(&self) -> f64 {
        let ends = [0, self.finite() - 1].into_iter().flat_map(|rank| edges(self.bin_at(rank)));
        ends.map(|edge| (self.origin - self.centre + edge).abs()).fold(0.0, f64::max)
    }

    /// The share of the values that are not known to equal the centre.
    pub fn share_off_centre(&self) -> f64 {
        let on_it = self.counts.bins.get(&0).filter(|_| self.centre == self.origin);
        1.0 - on_it.map_or(0.0, |&count| count as f64 / self.finite() as f64)
    }

    /// The values that are farther than this from the centre.
    pub fn count_passing(&self, size: f64) -> f64 {
        let centre = self.centre - self.origin;
        self.finite() as f64 - self.count_below(centre + size) + self.count_below(centre - size)
    }

    /// The distance from the centre that this share of the values passes.
    pub fn size_passed_by(&self, share: f64) -> f64 {
        let is_passed = |size: f64| self.count_passing(size) > share * self.finite() as f64;
        bisect(f64::MIN_POSITIVE.ln(), self.largest_size().ln(), 60, |ln_size| is_passed(ln_size.exp())).exp()
    }

    /// How far below and above the median the values lie that are this many ranks from it.
    pub fn around_median(&self, ranks: f64) -> [f64; 2] {
        let middle = 0.5 * (self.finite() - 1) as f64;
        let value = |rank: f64| edges(self.bin_at((rank as u64).min(self.finite() - 1)))[0];
        [(middle - ranks).floor(), (middle + ranks).ceil()].map(|rank| self.origin - self.median() + value(rank))
    }

    /// Each bin's edges as distances from the centre, with its count.
    pub fn bins_from_centre(&self) -> impl Iterator<Item = ([f64; 2], u64)> {
        self.counts.bins.iter().map(|(&bin, &count)| (edges(bin).map(|edge| self.origin - self.centre + edge), count))
    }

    /// As if each bin were filled evenly.
    fn count_below(&self, offset: f64) -> f64 {
        let span = |bin: i32| if bin < 0 { [edges(bin)[1], edges(bin)[0]] } else { edges(bin) };
        let at = self.running.partition_point(|&(bin, _)| span(bin)[1] <= offset);
        let before = at.checked_sub(1).map_or(0, |last| self.running[last].1);
        let inside = self.running.get(at).map_or(0.0, |&(bin, total)| {
            let [low, high] = span(bin);
            (total - before) as f64 * ((offset - low) / (high - low)).max(0.0)
        });
        before as f64 + inside
    }

    /// Of the value that has this many below it.
    fn bin_at(&self, rank: u64) -> i32 {
        self.running[self.running.partition_point(|&(_, total)| total <= rank)].0
    }

    fn middle_bins(&self) -> [i32; 2] {
        [self.finite() - 1, self.finite()].map(|count| self.bin_at(count / 2))
    }

    /// From inner edges, so that on a grid it is a value of the grid.
    fn median(&self) -> f64 {
        let [below, above] = self.middle_bins().map(|bin| edges(bin)[0]);
        self.origin + below.midpoint(above)
    }

    fn resolves_median(&self, share_of_range: f64) -> bool {
        let [first, third] = [1, 3].map(|quarters| edges(self.bin_at(quarters * self.finite() / 4))[0]);
        let is_narrow = |[inner, outer]: [f64; 2]| (outer - inner).abs() <= share_of_range * (third - first);
        self.median() == self.origin || self.middle_bins().map(edges).into_iter().all(is_narrow)
    }
}
