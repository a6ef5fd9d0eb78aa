//! The twins of `score` and `count` in `shaders/tail.wgsl`: sums and counts tiles of pre-activations.
//!
//! The shader counts each sample at once. Here those above the floor are first packed together, since
//! most are below it and a branch for each would cost more than drawing it.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{i32x16, mask32x16};

use super::powers::PowerScorer;
use super::{SQUARE_CAP, StratumTally, TailJob};
use crate::compute::summand::{Scratch, Summand};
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
    /// Whether whole tiles go to the scorer of powers instead.
    is_power: bool,
}

pub struct Scorer<'a> {
    pub job: &'a TailJob,
    cells: &'a mut [StratumTally],
    powers: Option<PowerScorer<'a>>,
    /// One for each activation.
    pending: Vec<Pending>,
    scratch: Scratch,
    centred: Tile<f32>,
    tiles: usize,
    samples: u64,
}

impl<'a> Scorer<'a> {
    pub fn new(job: &'a TailJob, cells: &'a mut [StratumTally], powers: Option<PowerScorer<'a>>) -> Self {
        let is_power = |at: usize| powers.as_ref().is_some_and(|powers| powers.steps.activations.contains(&Some(at)));
        let pending = (0..cells.len()).map(|at| Pending::new(&job.summands[at], job.bins[at], is_power(at))).collect();
        Self {
            job,
            cells,
            powers,
            pending,
            scratch: Scratch::default(),
            centred: Tile::default(),
            tiles: 0,
            samples: 0,
        }
    }

    pub fn score(&mut self, x: &Tile<f32>, y: &Tile<f32>, counted: Range<usize>) {
        let (len, is_whole) = (counted.end.next_multiple_of(GROUP * LANES), counted.len() == TILE);
        self.powers.iter_mut().filter(|_| is_whole).for_each(|powers| powers.score(x, y));
        for (at, pending) in self.pending.iter_mut().enumerate().filter(|(_, pending)| !(pending.is_power && is_whole))
        {
            let centred = &mut self.centred[..len];
            self.job.summands[at].apply(&x[..], &y[..], centred, &mut self.scratch);
            if counted.len() < len {
                // A zero adds to no sum and lies below every floor.
                centred[..counted.start].fill(0.0);
                centred[counted.end..].fill(0.0);
            }
            vectorized!(simd => pending.score(simd, centred));
            if pending.len >= BACKLOG {
                pending.count(&mut self.cells[at].counts);
            }
        }
        self.tiles += 1;
        self.samples += counted.len() as u64;
        if self.tiles.is_multiple_of(TILES_PER_SUM) {
            self.add_sums();
        }
    }

    fn add_sums(&mut self) {
        self.powers.iter_mut().for_each(|powers| powers.add_sums(self.cells));
        self.pending
            .iter_mut()
            .zip(&mut *self.cells)
            .for_each(|(pending, cell)| pending.add_sums(cell, self.job.squares));
    }

    pub fn finish(&mut self) {
        self.add_sums();
        self.powers.iter_mut().for_each(PowerScorer::finish);
        for (pending, cell) in self.pending.iter_mut().zip(&mut *self.cells) {
            pending.count(&mut cell.counts);
            cell.moments.count += self.samples;
        }
    }
}

/// Whether the bits of sizes reach a floor, which is never 0. They have no sign, and AVX2 compares only signed words.
#[inline(always)]
fn reaches<S: Simd>(sizes: Words<S>, floor: u32) -> mask32x16<S> {
    sizes.bitcast::<i32x16<S>>().simd_gt(floor as i32 - 1)
}

/// Stores here go to addresses that depend on the data, and a CPU may hold every later load until
/// they are known. So each loop loads a group of values before it stores any.
impl Pending {
    fn new(summand: &Summand, bins: Bins, is_power: bool) -> Self {
        let pile = summand.centring.centre.abs().to_bits();
        Self { sums: [0.0; LANES], squares: [0.0; LANES], sizes: [0; _], len: 0, bins, pile, is_power }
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
