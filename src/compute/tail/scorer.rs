//! The twins of `score` and `count` in `shaders/tail.wgsl`: sums and counts tiles of pre-activations.
//!
//! The shader counts each sample at once. Here those above the floor are first packed together, since
//! most are below it and a branch for each would cost more than drawing it.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{i32x16, mask32x16};

use super::{SQUARE_CAP, StratumTally, TailJob};
use crate::compute::summand::{LowPower, Scratch, Summand, centred_power};
use crate::math::lanes::{Floats, LANES, TILE, Tile, Words, append_chosen, vectorized};
use crate::stats::histogram::Bins;

const GROUP: usize = 8;
/// Samples above the floor wait until there are this many, so that counting them is one long loop.
const BACKLOG: usize = 512;
/// The tiles in one f32 partial sum.
const TILES_PER_SUM: usize = 16;

/// What one activation has gathered since it last added to its cell.
#[repr(C, align(64))]
struct Pending {
    sums: [f32; LANES],
    squares: [f32; LANES],
    /// The bits of the sizes that are still to be counted.
    sizes: [u32; BACKLOG + TILE + LANES],
    len: usize,
    bins: Bins,
    /// The size of a summand that is 0.
    pile: u32,
    /// Its place among the job's activations.
    at: usize,
}

pub struct Scorer<'a> {
    pub job: &'a TailJob,
    cells: &'a mut [StratumTally],
    /// x² to x⁵, if they are there and need no squares. One pass scores them all.
    powers: [Option<(Pending, LowPower)>; 4],
    others: Vec<Pending>,
    scratch: Scratch,
    centred: Tile<f32>,
    tiles: usize,
    samples: u64,
}

impl<'a> Scorer<'a> {
    pub fn new(job: &'a TailJob, cells: &'a mut [StratumTally]) -> Self {
        let (mut powers, mut others) = ([const { None }; 4], Vec::new());
        for (at, (summand, &bins)) in job.summands.iter().zip(&job.bins).enumerate() {
            let pending = Pending::new(at, summand, bins);
            match summand.low_power().map(|power| (&mut powers[power.exponent as usize - 2], power)) {
                Some((place @ None, power)) if !job.squares => *place = Some((pending, power)),
                _ => others.push(pending),
            }
        }
        Self { job, cells, powers, others, scratch: Scratch::default(), centred: Tile::default(), tiles: 0, samples: 0 }
    }

    pub fn score(&mut self, x: &Tile<f32>, y: &Tile<f32>, counted: Range<usize>) {
        let len = counted.end.next_multiple_of(GROUP * LANES);
        let mut score_alone = |pending: &mut Pending| {
            let centred = &mut self.centred[..len];
            self.job.summands[pending.at].apply(&x[..], &y[..], centred, &mut self.scratch);
            if counted.len() < len {
                // A zero adds to no sum and lies below every floor.
                centred[..counted.start].fill(0.0);
                centred[counted.end..].fill(0.0);
            }
            vectorized!(simd => pending.score(simd, centred));
        };
        self.others.iter_mut().for_each(&mut score_alone);
        if counted.len() < TILE {
            self.powers.iter_mut().flatten().for_each(|(pending, _)| score_alone(pending));
        } else if self.powers.iter().any(Option::is_some) {
            vectorized!(simd => score_powers(simd, x, y, &mut self.powers));
        }
        self.tiles += 1;
        self.samples += counted.len() as u64;
        let (is_sum_due, squares) = (self.tiles.is_multiple_of(TILES_PER_SUM), self.job.squares);
        self.for_each_cell(|pending, cell| {
            if pending.len >= BACKLOG {
                pending.count(&mut cell.counts);
            }
            if is_sum_due {
                pending.add_sums(cell, squares);
            }
        });
    }

    pub fn finish(mut self) {
        let (samples, squares) = (self.samples, self.job.squares);
        self.for_each_cell(|pending, cell| {
            pending.count(&mut cell.counts);
            pending.add_sums(cell, squares);
            cell.moments.count += samples;
        });
    }

    #[inline(always)]
    fn for_each_cell(&mut self, step: impl Fn(&mut Pending, &mut StratumTally)) {
        for (pending, _) in self.powers.iter_mut().flatten() {
            step(pending, &mut self.cells[pending.at]);
        }
        for pending in &mut self.others {
            step(pending, &mut self.cells[pending.at]);
        }
    }
}

/// A whole tile for each of x² to x⁵ that is there. The compiler shares xy and its square between them.
#[inline(always)]
fn score_powers<S: Simd>(simd: S, x: &Tile<f32>, y: &Tile<f32>, powers: &mut [Option<(Pending, LowPower)>; 4]) {
    let [second, third, fourth, fifth] = powers;
    let (mut second, mut third) = (PowerPass::<S, 2>::new(simd, second), PowerPass::<S, 3>::new(simd, third));
    let (mut fourth, mut fifth) = (PowerPass::<S, 4>::new(simd, fourth), PowerPass::<S, 5>::new(simd, fifth));
    for vector in 0..TILE / LANES {
        let (x, y) = (x.vector(simd, vector), y.vector(simd, vector));
        second.score(x, y);
        third.score(x, y);
        fourth.score(x, y);
        fifth.score(x, y);
    }
}

/// Whether the bits of sizes reach a floor, which is never 0. They have no sign, and AVX2 compares only signed words.
#[inline(always)]
fn reaches<S: Simd>(sizes: Words<S>, floor: u32) -> mask32x16<S> {
    sizes.bitcast::<i32x16<S>>().simd_gt(floor as i32 - 1)
}

/// What one power keeps in registers during a tile. It goes back to the [`Pending`] when dropped.
struct PowerPass<'a, S: Simd, const EXPONENT: u32> {
    pending: Option<&'a mut Pending>,
    power: LowPower,
    floor: u32,
    sums: Floats<S>,
    len: usize,
}

impl<'a, S: Simd, const EXPONENT: u32> PowerPass<'a, S, EXPONENT> {
    #[inline(always)]
    fn new(simd: S, place: &'a mut Option<(Pending, LowPower)>) -> Self {
        let Some((pending, power)) = place else {
            return Self {
                pending: None,
                power: LowPower::default(),
                floor: 0,
                sums: Floats::splat(simd, 0.0),
                len: 0,
            };
        };
        let (floor, sums, len) = (pending.bins.floor, Floats::load_array(simd, pending.sums), pending.len);
        Self { pending: Some(pending), power: *power, floor, sums, len }
    }

    #[inline(always)]
    fn score(&mut self, x: Floats<S>, y: Floats<S>) {
        if let Some(pending) = &mut self.pending {
            let centred = centred_power::<S, EXPONENT>(self.power.scale, self.power.centre)(x, y);
            let size = centred.abs().to_bits();
            self.sums += centred;
            self.len = append_chosen(size, reaches(size, self.floor), &mut pending.sizes, self.len);
        }
    }
}

impl<S: Simd, const EXPONENT: u32> Drop for PowerPass<'_, S, EXPONENT> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(pending) = &mut self.pending {
            (pending.sums, pending.len) = (self.sums.to_array(), self.len);
        }
    }
}

/// Stores here go to addresses that depend on the data, and a CPU may hold every later load until
/// they are known. So each loop loads a group of values before it stores any.
impl Pending {
    fn new(at: usize, summand: &Summand, bins: Bins) -> Self {
        let pile = summand.centring.centre.abs().to_bits();
        Self { sums: [0.0; LANES], squares: [0.0; LANES], sizes: [0; _], len: 0, bins, pile, at }
    }

    #[inline(always)]
    fn score<S: Simd>(&mut self, simd: S, centred: &[f32]) {
        // Even and odd vectors have sums of their own, which halves the chains of additions.
        let mut sums = [Floats::load_array(simd, self.sums), Floats::splat(simd, 0.0)];
        let mut squares = [Floats::load_array(simd, self.squares), Floats::splat(simd, 0.0)];
        let (mut len, floor) = (self.len, self.bins.floor);
        for group in centred.as_chunks::<LANES>().0.as_chunks::<GROUP>().0 {
            let mut group_bits = [Words::splat(simd, 0); GROUP];
            for (at, bits) in group_bits.iter_mut().enumerate() {
                let centred = Floats::load_array_ref(simd, &group[at]);
                let size = centred.abs();
                sums[at % 2] += centred;
                let capped = size.min(SQUARE_CAP);
                squares[at % 2] = capped.mul_add(capped, squares[at % 2]);
                *bits = size.to_bits();
            }
            for bits in group_bits {
                let counted = reaches(bits, floor);
                len = append_chosen(bits, counted, &mut self.sizes, len);
            }
        }
        (self.sums, self.squares, self.len) =
            ((sums[0] + sums[1]).to_array(), (squares[0] + squares[1]).to_array(), len);
    }

    #[inline(never)]
    fn count(&mut self, counts: &mut [u64]) {
        let (len, last_bin, Bins { floor, shift }) =
            (std::mem::take(&mut self.len), counts.len() as u32 - 1, self.bins);
        // Up to half the samples share the pile's bin, where each increment would wait for the last. So they are
        // sifted out in vectors and counted at once. Lists are filled up with it too, which spares loops for their ends.
        let pile = self.pile.max(floor);
        let crowded = ((pile - floor) >> shift).min(last_bin);
        self.sizes[len..len + LANES].fill(pile);
        let kept = vectorized!(simd => {
            let mut end = 0;
            for start in (0..len).step_by(LANES) {
                let bins = ((Words::from_slice(simd, &self.sizes[start..start + LANES]) - floor) >> shift).min(last_bin);
                end = append_chosen(bins, !bins.simd_eq(crowded), &mut self.sizes, end);
            }
            end
        });
        self.sizes[kept..kept + GROUP].fill(crowded);
        let filled = kept.next_multiple_of(GROUP);
        for &group in self.sizes[..filled].as_chunks::<GROUP>().0 {
            group.into_iter().for_each(|bin| counts[bin as usize] += 1);
        }
        counts[crowded as usize] = counts[crowded as usize] + len as u64 - filled as u64;
    }

    fn add_sums(&mut self, cell: &mut StratumTally, with_squares: bool) {
        let total = |lanes: [f32; LANES]| lanes.into_iter().map(f64::from).sum::<f64>();
        let (sums, squares) = (std::mem::take(&mut self.sums), std::mem::take(&mut self.squares));
        cell.moments.sum += total(sums);
        if with_squares {
            cell.moments.squares += total(squares);
        }
    }
}
