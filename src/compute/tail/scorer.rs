//! The twins of `score` and `count` in `shaders/tail.wgsl`: sums and counts tiles of pre-activations.
//!
//! The shader counts each sample at once. Here those above the floor are first packed together, since
//! most are below it and a branch for each would cost more than drawing it.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::{SQUARE_CAP, StratumTally, TailJob};
use crate::compute::summand::{LowPower, Scratch, Summand, with_low_power};
use crate::math::lanes::{Floats, LANES, TILE, Tile, Words, append_chosen, vectorized};
use crate::stats::histogram::Bins;

const GROUP: usize = 8;
/// Samples above the floor wait until there are this many, so that counting them is one long loop.
const BACKLOG: usize = 1024;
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
    power: Option<LowPower>,
}

pub struct Scorer<'a> {
    pub job: &'a TailJob,
    cells: &'a mut [StratumTally],
    pending: Vec<Pending>,
    scratch: Scratch,
    centred: Tile<f32>,
    tiles: usize,
    samples: u64,
}

impl<'a> Scorer<'a> {
    pub fn new(job: &'a TailJob, cells: &'a mut [StratumTally]) -> Self {
        let pending = job.summands.iter().zip(&job.bins).map(|(summand, &bins)| Pending::new(summand, bins)).collect();
        Self { job, cells, pending, scratch: Scratch::default(), centred: Tile::default(), tiles: 0, samples: 0 }
    }

    pub fn score(&mut self, x: &Tile<f32>, y: &Tile<f32>, counted: Range<usize>) {
        let len = counted.end.next_multiple_of(GROUP * LANES);
        self.tiles += 1;
        self.samples += counted.len() as u64;
        vectorized!(simd => for (at, pending) in self.pending.iter_mut().enumerate() {
            if let Some(power) = pending.power.filter(|_| counted.len() == TILE) {
                with_low_power!(power, centred => pending.score(simd, TILE, #[inline(always)] |vector| {
                    centred(x.vector(simd, vector), y.vector(simd, vector))
                }));
            } else {
                let centred = &mut self.centred;
                self.job.summands[at].apply(&x[..], &y[..], &mut centred[..len], &mut self.scratch);
                if counted.len() < len {
                    // A zero adds to no sum and lies below every floor.
                    centred[..counted.start].fill(0.0);
                    centred[counted.end..len].fill(0.0);
                }
                pending.score(simd, len, #[inline(always)] |vector| centred.vector(simd, vector));
            }
            if pending.len >= BACKLOG {
                pending.count(&mut self.cells[at].counts);
            }
        });
        if self.tiles.is_multiple_of(TILES_PER_SUM) {
            self.pending
                .iter_mut()
                .zip(self.cells.iter_mut())
                .for_each(|(pending, cell)| pending.add_sums(cell, self.job.squares));
        }
    }

    pub fn finish(mut self) {
        for (pending, cell) in self.pending.iter_mut().zip(self.cells) {
            pending.count(&mut cell.counts);
            pending.add_sums(cell, self.job.squares);
            cell.moments.count += self.samples;
        }
    }
}

/// Stores here go to addresses that depend on the data, and a CPU may hold every later load until
/// they are known. So each loop loads a group of values before it stores any.
impl Pending {
    fn new(summand: &Summand, bins: Bins) -> Self {
        let (pile, power) = (summand.centring.centre.abs().to_bits(), summand.low_power());
        Self { sums: [0.0; LANES], squares: [0.0; LANES], sizes: [0; _], len: 0, bins, pile, power }
    }

    #[inline(always)]
    fn score<S: Simd>(&mut self, simd: S, samples: usize, centred: impl Fn(usize) -> Floats<S>) {
        // Even and odd vectors have sums of their own, which halves the chains of additions.
        let mut sums = [Floats::load_array(simd, self.sums), Floats::splat(simd, 0.0)];
        let mut squares = [Floats::load_array(simd, self.squares), Floats::splat(simd, 0.0)];
        let (mut len, floor) = (self.len, self.bins.floor);
        for group in 0..samples.min(TILE) / (GROUP * LANES) {
            let mut group_bits = [Words::splat(simd, 0); GROUP];
            for (at, bits) in group_bits.iter_mut().enumerate() {
                let centred = centred(group * GROUP + at);
                let size = centred.abs();
                sums[at % 2] += centred;
                let capped = size.min(SQUARE_CAP);
                squares[at % 2] = capped.mul_add(capped, squares[at % 2]);
                *bits = size.to_bits();
            }
            for bits in group_bits {
                let counted = bits.simd_ge(floor);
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
        let bin_of = |size: u32| (size.saturating_sub(floor) >> shift).min(last_bin);
        // Up to half the samples share the pile's bin, where each increment would wait for the
        // last. So they are sifted out in vectors and counted at once.
        let (crowded, whole) = (bin_of(self.pile), len - len % LANES);
        self.sizes[whole..len].iter().for_each(|&size| counts[bin_of(size) as usize] += 1);
        let kept = vectorized!(simd => {
            let mut end = 0;
            for start in (0..whole).step_by(LANES) {
                let bins = ((Words::from_slice(simd, &self.sizes[start..start + LANES]) - floor) >> shift).min(last_bin);
                end = append_chosen(bins, !bins.simd_eq(crowded), &mut self.sizes, end);
            }
            end
        });
        counts[crowded as usize] += (whole - kept) as u64;
        let (groups, rest) = self.sizes[..kept].as_chunks::<GROUP>();
        for &group in groups {
            group.into_iter().for_each(|bin| counts[bin as usize] += 1);
        }
        rest.iter().for_each(|&bin| counts[bin as usize] += 1);
    }

    fn add_sums(&mut self, cell: &mut StratumTally, with_squares: bool) {
        let [sums, squares] = [&mut self.sums, &mut self.squares]
            .map(|lanes| std::mem::take(lanes).into_iter().map(f64::from).sum::<f64>());
        cell.moments.sum += sums;
        cell.moments.squares += if with_squares { squares } else { 0.0 };
    }
}
