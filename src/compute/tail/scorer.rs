//! Sums and counts tiles of pre-activations on the CPU, for every activation.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::{Cell, SQUARE_CAP, TailJob};
use crate::compute::summand::{Scratch, with_low_power};
use crate::math::lanes::{Floats, LANES, TILE, Tile, Words, vectorized};
use crate::stats::histogram::Bins;

const GROUP: usize = 8;
/// Samples above the floor wait until there are this many, so that counting them is one long loop.
const BACKLOG: usize = 1024;
/// The tiles in one f32 partial sum.
const TILES_PER_SUM: usize = 16;

/// What one activation has gathered since it last added to its cell.
#[derive(Clone)]
#[repr(C, align(64))]
struct Pending {
    sums: [[f32; LANES]; 2],
    sizes: [u32; BACKLOG + TILE + LANES],
    len: usize,
}

pub struct Scorer<'a> {
    pub job: &'a TailJob,
    cells: &'a mut [Cell],
    pending: Vec<Pending>,
    scratch: Scratch,
    centred: Tile<f32>,
    tiles: usize,
}

impl<'a> Scorer<'a> {
    pub fn new(job: &'a TailJob, cells: &'a mut [Cell]) -> Self {
        let pending =
            vec![Pending { sums: [[0.0; LANES]; 2], sizes: [0; BACKLOG + TILE + LANES], len: 0 }; cells.len()];
        Self { job, cells, pending, scratch: Scratch::default(), centred: Tile::default(), tiles: 0 }
    }

    pub fn score(&mut self, x: &Tile<f32>, y: &Tile<f32>, counted: Range<usize>) {
        let len = counted.end.next_multiple_of(GROUP * LANES);
        self.tiles += 1;
        for (at, (pending, cell)) in self.pending.iter_mut().zip(self.cells.iter_mut()).enumerate() {
            let bins = self.job.bins[at];
            let summand = &self.job.summands[at];
            if let Some(power) = summand.low_power().filter(|_| counted.len() == TILE) {
                with_low_power!(power, simd, centred => pending.gather(simd, TILE, bins.floor, #[inline(always)] |vector| {
                    centred(x.vector(simd, vector), y.vector(simd, vector))
                }));
            } else {
                summand.apply(&x[..], &y[..], &mut self.centred[..len], &mut self.scratch);
                if counted.len() < len {
                    // A zero adds to no sum and lies below every floor.
                    self.centred[..counted.start].fill(0.0);
                    self.centred[counted.end..len].fill(0.0);
                }
                let centred = &self.centred;
                vectorized!(simd => pending.gather(simd, len, bins.floor, #[inline(always)] |vector| centred.vector(simd, vector)));
            }
            cell.moments.count += counted.len() as u64;
            if pending.len >= BACKLOG {
                vectorized!(simd => pending.count(simd, bins, &mut cell.counts));
            }
            if self.tiles.is_multiple_of(TILES_PER_SUM) {
                pending.add_sums(cell);
            }
        }
    }

    pub fn finish(mut self) {
        for ((pending, cell), &bins) in self.pending.iter_mut().zip(self.cells).zip(&self.job.bins) {
            vectorized!(simd => pending.count(simd, bins, &mut cell.counts));
            pending.add_sums(cell);
        }
    }
}

/// Stores here go to addresses that depend on the data, and a CPU may hold every later load until
/// they are known. So each loop loads a group of values before it stores any.
impl Pending {
    #[inline(always)]
    fn gather<S: Simd>(&mut self, simd: S, samples: usize, floor: u32, centred: impl Fn(usize) -> Floats<S>) {
        let (mut sums, mut squares) = (Floats::load_array(simd, self.sums[0]), Floats::load_array(simd, self.sums[1]));
        let mut len = self.len;
        for group in 0..samples.min(TILE) / (GROUP * LANES) {
            let mut sizes = [Words::splat(simd, 0); GROUP];
            for (at, size) in sizes.iter_mut().enumerate() {
                let centred = centred(group * GROUP + at);
                let capped = centred.abs().min(SQUARE_CAP);
                sums += centred;
                squares = capped.mul_add(capped, squares);
                *size = centred.abs().to_bits();
            }
            for size in sizes {
                let counted = size.simd_ge(floor);
                size.compress(counted).store_slice(&mut self.sizes[len..len + LANES]);
                len += counted.to_bitmask().count_ones() as usize;
            }
        }
        (self.sums, self.len) = ([sums.to_array(), squares.to_array()], len);
    }

    #[inline(always)]
    fn count<S: Simd>(&mut self, simd: S, bins: Bins, counts: &mut [u64]) {
        let (len, last_bin) = (std::mem::take(&mut self.len), counts.len() as u32 - 1);
        for sizes in &mut self.sizes.as_chunks_mut::<LANES>().0[..len.div_ceil(LANES)] {
            ((Words::load_array_ref(simd, sizes) - bins.floor) >> bins.shift).min(last_bin).store_array(sizes);
        }
        let (groups, rest) = self.sizes[..len].as_chunks::<GROUP>();
        for &group in groups {
            group.into_iter().for_each(|bin| counts[bin as usize] += 1);
        }
        rest.iter().for_each(|&bin| counts[bin as usize] += 1);
    }

    fn add_sums(&mut self, cell: &mut Cell) {
        let [sums, squares] = std::mem::take(&mut self.sums).map(|lanes| lanes.into_iter().map(f64::from).sum::<f64>());
        cell.moments.sum += sums;
        cell.moments.squares += squares;
    }
}
