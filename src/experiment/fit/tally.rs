//! The second reading of a sample: its moments and the histogram of its tail, in all and for each group.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::centre::Centre;
use super::groups::Groups;
use super::ladder::Ladder;
use super::rounding::{farthest_from, largest_size};
use super::survey::Survey;
use crate::data::sample::{Stretch, TILE};
use crate::error::Result;
use crate::math::lanes::vectorized;
use crate::math::nearest_power_of_two;
use crate::stats::{Tally, tally_fields};

const LANES: usize = 8;
/// Rows up to this long have sums for each column. Longer ones are summed a group at a time.
const MAX_SLOTS: u64 = 1 << 14;

/// The sizes on one side of the centre that fell in one bin.
#[derive(Clone, Copy)]
pub struct Extent {
    pub count: u64,
    pub least: f64,
    pub most: f64,
}

impl Tally for Extent {
    #[inline]
    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.least = if other.least < self.least { other.least } else { self.least };
        self.most = if other.most > self.most { other.most } else { self.most };
    }
}

#[derive(Clone, Copy, Default)]
pub struct GroupSums {
    pub squares: f64,
    pub fourths: f64,
    /// On the centre: see [`FitPlan::pull_gain`].
    pub pull: f64,
    pub not_finite: u64,
}

tally_fields!(GroupSums: squares, fourths, pull, not_finite);

/// 128 groups share a bin, so a count wraps only beyond 1e11 values.
impl Tally for u32 {
    fn merge(&mut self, other: &Self) {
        *self = self.saturating_add(*other);
    }
}

pub struct SampleTally {
    /// For each bin, those above the centre and then those below it.
    pub extents: Vec<Extent>,
    /// For each extent, its count in each group.
    pub by_group: Vec<u32>,
    pub group_sums: Vec<GroupSums>,
    /// The sums of d², d⁴, d⁶ and d⁸, for d the distance from the centre in units of the scale.
    pub powers: Vec<f64>,
    /// With no centring. It is not kept for values with counts.
    pub largest_value: Largest,
    pub peak: Largest,
}

tally_fields!(SampleTally: extents, by_group, group_sums, powers, largest_value, peak);

#[derive(Clone, Copy)]
pub struct Largest(pub f64);

impl Tally for Largest {
    fn merge(&mut self, other: &Self) {
        self.0 = self.0.max(other.0);
    }
}

/// What the first reading settled.
pub struct FitPlan {
    pub centre: f64,
    /// About the largest size, so that no power overflows.
    pub scale: f64,
    /// A value pulls on the centre by its distance times this, within ±1. That is its sign, unless the centre is the mean.
    pub pull_gain: f64,
    pub ladder: Ladder,
    pub groups: Groups,
}

/// Sums for each place in a few whole rows.
struct Slots {
    squares: Vec<f64>,
    fourths: Vec<f64>,
    pulls: Vec<f64>,
    /// Each one's group of columns. There are none for long rows.
    groups: Vec<usize>,
}

/// Neighbouring values that lie in one group of rows, and either in successive slots or in one group of columns.
struct Run {
    len: usize,
    row_group: usize,
    first_slot: usize,
    column_group: Option<usize>,
}

impl FitPlan {
    pub fn new(survey: &Survey, ladder: Ladder, groups: Groups) -> Self {
        let scale = nearest_power_of_two(survey.largest_size());
        let pull_gain = if survey.kind == Centre::Mean { 0.5 / scale } else { f64::MAX };
        Self { centre: survey.centre, scale, pull_gain, ladder, groups }
    }

    /// Of one value's pull, at most, where d² has this mean.
    pub fn pull_variance(&self, mean_square: f64) -> f64 {
        (mean_square * (self.pull_gain * self.scale).powi(2)).min(1.0)
    }

    fn empty_tally(&self) -> SampleTally {
        let (extents, groups) = (2 * self.ladder.bins, self.groups.count());
        SampleTally {
            extents: vec![Extent { count: 0, least: f64::INFINITY, most: 0.0 }; extents],
            by_group: vec![0; extents * groups],
            group_sums: vec![GroupSums::default(); groups],
            powers: vec![0.0; 4],
            largest_value: Largest(0.0),
            peak: Largest(0.0),
        }
    }

    fn extent_of(&self, distance: f64) -> usize {
        2 * self.ladder.bin(distance.abs()) + usize::from(distance < 0.0)
    }

    /// Of values that each stand for several. They are in no groups.
    pub fn tally_counted(&self, rows: &[(f64, u64)]) -> SampleTally {
        let mut tally = self.empty_tally();
        for &(value, count) in rows.iter().filter(|(value, _)| value.is_finite()) {
            let (distance, size) = (value - self.centre, (value - self.centre).abs());
            (1..)
                .zip(&mut tally.powers)
                .for_each(|(nth, sum)| *sum += count as f64 * (size / self.scale).powi(2 * nth));
            tally.peak.merge(&Largest(if count > 0 { size } else { 0.0 }));
            if size >= self.ladder.edge(0) {
                tally.extents[self.extent_of(distance)].merge(&Extent { count, least: size, most: size });
            }
        }
        tally
    }

    pub fn tally(&self, stretch: Stretch<'_>) -> Result<SampleTally> {
        let (mut tally, mut slots) = (self.empty_tally(), self.slots());
        stretch.for_each_tile(|mut place, mut values| {
            let (value, size) = vectorized!(_ => (largest_size(values), farthest_from(self.centre, values)));
            tally.largest_value.merge(&Largest(value));
            tally.peak.merge(&Largest(size));
            while !values.is_empty() {
                let run = self.run_from(place, values.len(), slots.groups.len() as u64);
                self.add(&values[..run.len], &run, &mut slots, &mut tally);
                (place, values) = (place + run.len as u64, &values[run.len..]);
            }
        })?;
        for (slot, &group) in slots.groups.iter().enumerate() {
            let [squares, fourths, pull] = [&slots.squares, &slots.fourths, &slots.pulls].map(|sums| sums[slot]);
            tally.group_sums[group].merge(&GroupSums { squares, fourths, pull, not_finite: 0 });
        }
        Ok(tally)
    }

    fn slots(&self) -> Slots {
        let columns = self.groups.columns.len;
        let period = if columns <= MAX_SLOTS { (TILE as u64 / columns).max(1) * columns } else { 0 };
        let sums = vec![0.0; TILE.max(period as usize) + LANES];
        let groups = (0..period).map(|slot| self.groups.of_column(slot % columns)).collect();
        Slots { squares: sums.clone(), fourths: sums.clone(), pulls: sums, groups }
    }

    fn run_from(&self, place: u64, most: usize, period: u64) -> Run {
        let Groups { rows, columns } = self.groups;
        let (row_group, column) = (rows.group_of(place / columns.len), place % columns.len);
        let (room, first_slot, column_group) = match place.checked_rem(period) {
            Some(slot) => (period - slot, slot as usize, None),
            None => (columns.start_of(columns.group_of(column) + 1) - column, 0, Some(self.groups.of_column(column))),
        };
        let len = room.min(rows.start_of(row_group + 1) * columns.len - place).min(most as u64) as usize;
        Run { len, row_group: row_group as usize, first_slot, column_group }
    }

    fn add(&self, values: &[f64], run: &Run, slots: &mut Slots, tally: &mut SampleTally) {
        let mut marks = [0u8; TILE / LANES];
        let sums = [&mut slots.squares, &mut slots.fourths, &mut slots.pulls].map(|sums| &mut sums[run.first_slot..]);
        let (powers, pull) = vectorized!(simd => self.sum_and_mark(simd, values, sums, &mut marks));
        tally.powers.iter_mut().zip(powers).for_each(|(sum, power)| *sum += power);
        for group in [run.row_group].into_iter().chain(run.column_group) {
            tally.group_sums[group].merge(&GroupSums { squares: powers[0], fourths: powers[1], pull, not_finite: 0 });
        }
        let group_count = self.groups.count();
        for (&word, first) in marks.as_chunks::<8>().0.iter().zip((0..values.len()).step_by(64)) {
            let mut marked = u64::from_le_bytes(word);
            while marked != 0 {
                let at = first + marked.trailing_zeros() as usize;
                marked &= marked - 1;
                let groups = [run.row_group, run.column_group.unwrap_or_else(|| slots.groups[run.first_slot + at])];
                let distance = values[at] - self.centre;
                if distance.is_finite() {
                    let (size, extent) = (distance.abs(), self.extent_of(distance));
                    tally.extents[extent].merge(&Extent { count: 1, least: size, most: size });
                    groups.into_iter().for_each(|group| tally.by_group[extent * group_count + group] += 1);
                } else {
                    groups.into_iter().for_each(|group| tally.group_sums[group].not_finite += 1);
                }
            }
        }
    }

    /// Gives the sums of powers and of pulls, adds to the slots, and sets a bit for each value that is in the tail or
    /// not finite.
    #[inline(always)]
    fn sum_and_mark<S: Simd>(
        &self,
        simd: S,
        values: &[f64],
        slots: [&mut [f64]; 3],
        marks: &mut [u8],
    ) -> ([f64; 4], f64) {
        let [centre, floor, per_scale, gain] = [self.centre, self.ladder.edge(0), self.scale.recip(), self.pull_gain];
        let (whole, rest) = values.as_chunks::<LANES>();
        let mut padded = [centre; LANES];
        padded[..rest.len()].copy_from_slice(rest);
        let [squares, fourths, pulls] = slots.map(|sums| sums.as_chunks_mut::<LANES>().0);
        let zero = f64x8::splat(simd, 0.0);
        let (mut sums, mut all_pulls) = ([zero; 4], zero);
        for nth in 0..values.len().div_ceil(LANES) {
            let distance = f64x8::load_array_ref(simd, whole.get(nth).unwrap_or(&padded)) - centre;
            let size = distance.abs();
            marks[nth] = !(size.simd_lt(floor).to_bitmask() as u8);
            let distance = size.simd_lt(f64::INFINITY).select(distance, zero);
            let (scaled, pull) = (distance * per_scale, (distance * gain).min(1.0).max(-1.0));
            let square = scaled * scaled;
            let fourth = square * square;
            squares[nth] = (f64x8::load_array_ref(simd, &squares[nth]) + square).to_array();
            fourths[nth] = (f64x8::load_array_ref(simd, &fourths[nth]) + fourth).to_array();
            pulls[nth] = (f64x8::load_array_ref(simd, &pulls[nth]) + pull).to_array();
            sums = [sums[0] + square, sums[1] + fourth, sums[2] + square * fourth, sums[3] + fourth * fourth];
            all_pulls += pull;
        }
        let powers = [sums[0].to_array(), sums[1].to_array(), sums[2].to_array(), sums[3].to_array()];
        (powers.map(|lanes| lanes.iter().sum()), all_pulls.to_array().iter().sum())
    }
}
