//! Scores x² to x⁵ together. All their summands are functions of the one product p = xy, so it is enough to count products.
//!
//! Near 0, a few *ends* cut the line into stretches on which no power changes its bin. Most products lie there, and are
//! counted by comparisons, in vectors. Beyond the outer two ends every bin rises with |p|. So the sum of the four bins, a
//! product's *step*, tells all four, and one increment counts it. The counts are spread over the powers' own histograms once
//! for each batch, and are exactly those that each power would get alone.

use fearless_simd::i32x16;
use fearless_simd::prelude::*;

use super::{MAX_BINS, StratumTally, TailJob};
use crate::compute::summand::{LowPower, centred_power};
use crate::math::lanes::{Floats, LANES, TILE, Tile, Words, vectorized};
use crate::stats::histogram::Bins;

const ENDS: usize = 6;
/// The steps below the lowest end have the places from here on, and those above the highest from 0.
const LOW_SIDE: usize = (4 * MAX_BINS + 1).next_power_of_two();
/// The stretches between the ends take the last places, which no step reaches.
const FIRST_STRETCH: usize = PLACES - (ENDS - 1);
pub const PLACES: usize = 2 * LOW_SIDE;
/// Outer products wait until there are this many, so that counting them is one long loop.
const BACKLOG: usize = 1024;
const GROUP: usize = 8;

/// One of the four powers, and how it is counted.
#[derive(Clone, Copy)]
struct Binned {
    power: LowPower,
    bins: Bins,
    last_bin: u32,
}

impl Binned {
    /// For a power that the run does not have. Nothing reaches its floor.
    const ABSENT: Self = Self {
        power: LowPower { exponent: 0, scale: 1.0, centre: 0.0 },
        bins: Bins { floor: i32::MAX as u32, shift: 0 },
        last_bin: 0,
    };

    /// The centred summands, and one more than their bins, or 0 below the floor.
    #[inline(always)]
    fn ranks<S: Simd, const EXPONENT: u32>(&self, products: Floats<S>) -> (Floats<S>, i32x16<S>) {
        let centred = centred_power::<S, EXPONENT>(self.power.scale, self.power.centre)(products);
        let above_floor = centred.abs().to_bits().bitcast::<i32x16<S>>() - self.bins.floor as i32;
        (centred, ((above_floor >> self.bins.shift).min(self.last_bin as i32) + 1).max(0))
    }
}

#[inline(always)]
fn ranks<S: Simd>(powers: &[Binned; 4], p: Floats<S>) -> [(Floats<S>, i32x16<S>); 4] {
    [powers[0].ranks::<S, 2>(p), powers[1].ranks::<S, 3>(p), powers[2].ranks::<S, 4>(p), powers[3].ranks::<S, 5>(p)]
}

#[inline(always)]
fn steps<S: Simd>(powers: &[Binned; 4], products: Floats<S>) -> i32x16<S> {
    let [(_, second), (_, third), (_, fourth), (_, fifth)] = ranks(powers, products);
    (second + third) + (fourth + fifth)
}

/// One product's ranks, each with the sign of its centred summand. So each only rises or only falls with |p|.
fn signed_ranks(powers: &[Binned; 4], product: f32) -> [i32; 4] {
    vectorized!(simd => ranks(powers, Floats::splat(simd, product)).map(|(centred, rank)| if centred[0] < 0.0 { -rank[0] } else { rank[0] }))
}

/// From 0 outwards, on the side of this sign, the first few products whose ranks are not those just inside them.
fn changes(powers: &[Binned; 4], sign: f32) -> Vec<f32> {
    let ranks_at = |bits: u32| signed_ranks(powers, sign * f32::from_bits(bits));
    let next = |&from: &u32| {
        let (mut inside, mut outside) = (from, f32::MAX.to_bits());
        while outside - inside > 1 {
            let middle = inside.midpoint(outside);
            *(if ranks_at(middle) == ranks_at(from) { &mut inside } else { &mut outside }) = middle;
        }
        Some(outside)
    };
    std::iter::successors(Some(0), next).skip(1).take(ENDS - 1).map(|bits| sign * f32::from_bits(bits)).collect()
}

/// What a job works out once.
pub struct Steps {
    powers: [Binned; 4],
    /// The place of each among the job's activations.
    pub activations: [Option<usize>; 4],
    /// Rising. A stretch holds its lower end.
    ends: [f32; ENDS],
    /// For each place, the ranks of the products that are counted there.
    ranks: Vec<[u16; 4]>,
}

impl Steps {
    /// `None` if the job has no such power, needs their squares or has strata. Also if the bins change too often before they all
    /// rise, as they do above a low floor.
    pub fn new(job: &TailJob) -> Option<Self> {
        let place_of = |exponent: u32| {
            job.summands.iter().position(|summand| summand.low_power().is_some_and(|power| power.exponent == exponent))
        };
        let activations = [2, 3, 4, 5].map(place_of);
        if job.squares || job.bands.len() > 1 || activations == [None; 4] {
            return None;
        }
        let binned = |at: usize| {
            Some(Binned {
                power: job.summands[at].low_power()?,
                bins: job.bins[at],
                last_bin: job.bin_count as u32 - 1,
            })
        };
        let powers = activations.map(|at| at.and_then(binned).unwrap_or(Binned::ABSENT));
        let [below, above] = [-1.0, 1.0].map(|sign| changes(&powers, sign));
        let all_rise = |product: f32| {
            let outwards = [1.0, product, 1.0, product].map(|direction| direction.signum() as i32);
            product.abs() < f32::MAX
                && signed_ranks(&powers, product).iter().zip(outwards).all(|(rank, sign)| rank * sign >= 0)
        };
        let outer_ends = |count_below: usize| [below[count_below - 1], above[ENDS - count_below - 1]];
        // Roughly the share of products that lie beyond them.
        let outside = |count_below: &usize| {
            outer_ends(*count_below).map(|end| (-2.0 * end.abs().sqrt()).exp()).iter().sum::<f32>()
        };
        let allowed = (1..ENDS).filter(|&count_below| outer_ends(count_below).into_iter().all(all_rise));
        let count_below = allowed.min_by(|a, b| outside(a).total_cmp(&outside(b)))?;
        let ends = std::array::from_fn(|at| match at.checked_sub(count_below) {
            Some(nth) => above[nth],
            None => below[count_below - 1 - at].next_up(),
        });

        let [lowest, highest] = outer_ends(count_below);
        let mut products = [first_with_each_step(&powers, highest), first_with_each_step(&powers, lowest)].concat();
        products[FIRST_STRETCH..].copy_from_slice(&ends[..ENDS - 1]);
        let mut table = Vec::with_capacity(PLACES);
        vectorized!(simd => for products in products.as_chunks().0 {
            let found = ranks(&powers, Floats::load_array_ref(simd, products));
            table.extend((0..LANES).map(|lane| found.map(|(_, rank)| rank[lane] as u16)));
        });
        Some(Self { powers, activations, ends, ranks: table })
    }

    /// Adds the counts of products to the powers' histograms.
    pub fn spread(&self, counts: &[u64], cells: &mut [StratumTally]) {
        for (ranks, count) in self.ranks.iter().zip(counts).filter(|&(_, &count)| count > 0) {
            for (at, rank) in self.activations.iter().zip(ranks) {
                if let Some((at, bin)) = at.zip(rank.checked_sub(1)) {
                    cells[at].counts[usize::from(bin)] += count;
                }
            }
        }
    }
}

/// From an outer end outwards, the first product that reaches each step.
fn first_with_each_step(powers: &[Binned; 4], end: f32) -> Vec<f32> {
    let mut products = vec![0.0; LOW_SIDE];
    vectorized!(simd => for (products, first) in products.as_chunks_mut().0.iter_mut().zip((0..).step_by(LANES)) {
        let wanted = i32x16::from_fn(simd, |lane| first + lane as i32);
        let (mut short, mut reaching) = (Words::splat(simd, end.to_bits() - 1), Words::splat(simd, f32::MAX.copysign(end).to_bits()));
        for _ in 0..31 {
            let middle = short + ((reaching - short + 1) >> 1);
            let falls_short = steps(powers, Floats::from_bits(middle)).simd_lt(wanted);
            (short, reaching) = (falls_short.select(middle, short), falls_short.select(reaching, middle));
        }
        Floats::from_bits(reaching).store_array(products);
    });
    products
}

/// Scores whole tiles of one block.
#[repr(C, align(64))]
pub struct PowerScorer<'a> {
    /// Of p² to p⁵, lane by lane, since they were last taken.
    sums: [[f32; LANES]; 4],
    /// The products at or above each inner end, lane by lane.
    at_least: [[u32; LANES]; ENDS - 2],
    /// One tile's outer products, packed at the start of each vector.
    packed: Tile<u32>,
    /// The outer products that are still to be counted.
    outer: [u32; BACKLOG + TILE + LANES],
    len: usize,
    /// All the products so far, those whose sums have been taken, and those counted below the lowest end and above the highest.
    products: u64,
    summed: u64,
    counted: [u64; 2],
    pub steps: &'a Steps,
    counts: &'a mut [u64; PLACES],
}

impl<'a> PowerScorer<'a> {
    pub fn new(steps: &'a Steps, counts: &'a mut [u64; PLACES]) -> Self {
        let (sums, at_least, packed) = (Default::default(), Default::default(), Tile::default());
        Self { sums, at_least, packed, outer: [0; _], len: 0, products: 0, summed: 0, counted: [0; 2], steps, counts }
    }

    pub fn score(&mut self, x: &Tile<f32>, y: &Tile<f32>) {
        vectorized!(simd => self.score_with(simd, x, y));
        self.products += TILE as u64;
        if self.len >= BACKLOG {
            self.count_outer();
        }
    }

    /// A CPU may hold every load until the addresses of all earlier stores are known. So the first loop stores only to fixed
    /// places, and the second has its addresses in registers before it starts.
    #[inline(always)]
    fn score_with<S: Simd>(&mut self, simd: S, x: &Tile<f32>, y: &Tile<f32>) {
        // One register at a time, since AVX2 has too few to hold all these sums for whole vectors.
        let (piece_len, ends) = (S::f32s::LEN, self.steps.ends);
        let (mut sums, mut at_least) = ([S::f32s::splat(simd, 0.0); 4], [S::u32s::splat(simd, 0); ENDS - 2]);
        // A byte for each register's length. The compiler would spill the sums if it knew enough to unroll the loop.
        let (mut lens, group_len) = ([0u64; TILE / GROUP / 4], std::hint::black_box(GROUP * piece_len));
        let groups = x.chunks_exact(GROUP * piece_len).zip(y.chunks_exact(GROUP * piece_len));
        for (((x, y), packed), lens) in groups.zip(self.packed.chunks_exact_mut(GROUP * piece_len)).zip(&mut lens) {
            let pieces = x[..group_len].chunks_exact(piece_len).zip(y.chunks_exact(piece_len));
            for ((x, y), packed) in pieces.zip(packed.chunks_exact_mut(piece_len)) {
                let p = S::f32s::from_slice(simd, x) * S::f32s::from_slice(simd, y);
                let square = p * p;
                sums = [
                    sums[0] + square,
                    square.mul_add(p, sums[1]),
                    square.mul_add(square, sums[2]),
                    (square * p).mul_add(square, sums[3]),
                ];
                for (count, &end) in at_least.iter_mut().zip(&ends[1..]) {
                    *count = p.simd_ge(end).select(*count + 1, *count);
                }
                let is_outer = p.simd_lt(ends[0]) | p.simd_ge(ends[ENDS - 1]);
                p.bitcast::<S::u32s>().compress(is_outer).store_slice(packed);
                *lens = *lens >> 8 | u64::from(is_outer.to_bitmask().count_ones()) << 56;
            }
        }
        for (total, sums) in self.sums.iter_mut().zip(sums) {
            (S::f32s::from_slice(simd, &total[..piece_len]) + sums).store_slice(&mut total[..piece_len]);
        }
        for (total, count) in self.at_least.iter_mut().zip(at_least) {
            (S::u32s::from_slice(simd, &total[..piece_len]) + count).store_slice(&mut total[..piece_len]);
        }
        let mut len = self.len;
        for (lens, packed) in lens.into_iter().zip(self.packed.chunks_exact(GROUP * piece_len)) {
            // Each byte becomes the sum of the bytes up to it, which is at most 128.
            let (starts, outer) =
                (lens.wrapping_mul(0x0101_0101_0101_0101), &mut self.outer[len..len + GROUP * LANES + LANES]);
            for (nth, piece) in packed.chunks_exact(piece_len).enumerate() {
                outer[((starts << 8) >> (8 * nth)) as usize & 127..][..piece_len].copy_from_slice(piece);
            }
            len += (starts >> 56) as usize;
        }
        self.len = len;
    }

    #[inline(never)]
    fn count_outer(&mut self) {
        let (len, powers, highest) = (std::mem::take(&mut self.len), self.steps.powers, self.steps.ends[ENDS - 1]);
        let places = &mut self.outer[..len.next_multiple_of(LANES)];
        places[len..].fill(highest.to_bits());
        let below = vectorized!(simd => {
            let mut below = i32x16::splat(simd, 0);
            for places in places.as_chunks_mut::<LANES>().0 {
                let bits = Words::load_array_ref(simd, places);
                let is_below: i32x16<_> = (bits >> 31).bitcast();
                below += is_below;
                (steps(&powers, Floats::from_bits(bits)) + (is_below << LOW_SIDE.ilog2())).bitcast::<Words<_>>().store_array(places);
            }
            below.to_array().iter().sum::<i32>() as u64
        });
        self.counted = [self.counted[0] + below, self.counted[1] + len as u64 - below];
        let (groups, rest) = places[..len].as_chunks::<GROUP>();
        let counts = &mut *self.counts;
        for &group in groups {
            group.into_iter().for_each(|place| counts[place as usize % PLACES] += 1);
        }
        rest.iter().for_each(|&place| counts[place as usize] += 1);
    }

    /// Adds each power's centred summands since the last call to its cell.
    pub fn add_sums(&mut self, cells: &mut [StratumTally]) {
        let products = self.products - std::mem::replace(&mut self.summed, self.products);
        let each = std::mem::take(&mut self.sums).into_iter().zip(self.steps.powers).zip(self.steps.activations);
        for ((lanes, Binned { power, .. }), at) in each {
            let sum = f64::from(power.scale) * lanes.into_iter().map(f64::from).sum::<f64>();
            at.into_iter().for_each(|at| cells[at].moments.sum += sum - products as f64 * f64::from(power.centre));
        }
    }

    pub fn finish(&mut self) {
        self.count_outer();
        let inner = self.at_least.map(|lanes| u64::from(lanes.iter().sum::<u32>()));
        let at_least = [&[self.products - self.counted[0]], &inner[..], &[self.counted[1]]].concat();
        for (count, ends) in self.counts[FIRST_STRETCH..].iter_mut().zip(at_least.windows(2)) {
            *count += ends[0] - ends[1];
        }
    }
}
