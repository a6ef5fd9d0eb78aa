//! Philox4x32-10 (Salmon et al., 2011): the twin of `shaders/philox.wgsl`.

use fearless_simd::prelude::*;
use fearless_simd::u64x8;

use super::counter::{Counter, Key, Walk};
use crate::math::lanes::{LANES, Tile, Words, vectorized};

pub const MULTIPLIERS: [u32; 2] = [0xd251_1f53, 0xcd9e_8d57];
pub const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];
pub(super) const ROUNDS: usize = 10;
const LOW: u64 = 0xffff_ffff;

/// Counter, key and output, across the 2³² boundary too. Every device must reproduce them.
pub const KNOWN_ANSWERS: [(Counter, Key, [u32; 4]); 5] = [
    ([0, 0, 0, 1], [0, 0], [0x2dce_73e5, 0x1348_e23f, 0xfcf8_e0ec, 0xa287_aadb]),
    ([1, 2, 3, 4], [5, 6], [0xc0c8_39bc, 0x889c_87c5, 0x6198_6739, 0x2d46_23d0]),
    ([u32::MAX, 0, 7, 0], [42, 0], [0x0004_041c, 0xec6e_1652, 0x237a_86ea, 0xcb16_e34b]),
    ([0, 1, 7, 0], [42, 0], [0xffad_12c7, 0xa7f1_56b9, 0xf7ca_9584, 0x9d2f_acd9]),
    ([u32::MAX, u32::MAX, 0, u32::MAX], [0, u32::MAX], [0xe699_cdfc, 0xe7a6_e081, 0x2355_88f1, 0xb3a7_4c3e]),
];

#[inline(always)]
pub(super) fn round_key(key: Key, round: usize) -> Key {
    [0, 1].map(|half| key[half].wrapping_add(KEY_STEPS[half].wrapping_mul(round as u32)))
}

/// Four random words for one counter.
pub fn philox(mut c: Counter, key: Key) -> [u32; 4] {
    for round in 0..ROUNDS {
        let k = round_key(key, round);
        let p = u64::from(c[0]) * u64::from(MULTIPLIERS[0]);
        let q = u64::from(c[2]) * u64::from(MULTIPLIERS[1]);
        c = [(q >> 32) as u32 ^ c[1] ^ k[0], q as u32, (p >> 32) as u32 ^ c[3] ^ k[1], p as u32];
    }
    c
}

/// Fills at least `vectors` vectors of the four output words for the counters of a walk.
pub fn fill(key: Key, walk: &Walk, vectors: usize, out: &mut [Tile<u32>; 4]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(skylake) = super::skylake::Skylake::chosen() {
        return skylake.fill(key, walk, vectors, out);
    }
    vectorized!(simd => fill_with(simd, key, walk, vectors, out));
}

#[inline(always)]
fn fill_with<S: Simd>(simd: S, key: Key, walk: &Walk, vectors: usize, out: &mut [Tile<u32>; 4]) {
    let mut keys = [[0; 2]; ROUNDS];
    for (round, k) in keys.iter_mut().enumerate() {
        *k = round_key(key, round).map(u64::from);
    }
    let keys = std::hint::black_box(keys.as_chunks().0);
    // Even and odd lanes run apart, each word in the low half of a 64-bit lane. The products
    // then need no shuffles, and what collects in the high halves is never read.
    let zero = u64x8::splat(simd, 0);
    let (mut even, mut odd) = ([zero; 4], [zero; 4]);
    for word in 0..4 {
        let pair_index = u64x8::load_array(simd, [0, 2, 4, 6, 8, 10, 12, 14]);
        even[word] = pair_index * u64::from(walk.lane[word]) + u64::from(walk.start[word]);
        odd[word] = even[word] + u64::from(walk.lane[word]);
    }
    let mut halves = [even, odd];
    if S::f32s::LEN == LANES {
        // With 32 wide registers, four independent chains hide the multiplier's latency.
        for vector in (0..vectors).step_by(2) {
            let first = halves;
            advance(&mut halves, walk);
            let done = rounds([first[0], first[1], halves[0], halves[1]], keys);
            store(done[0], done[1], vector, out);
            store(done[2], done[3], vector + 1, out);
            advance(&mut halves, walk);
        }
    } else {
        for vector in 0..vectors {
            store(rounds([halves[0]], keys)[0], rounds([halves[1]], keys)[0], vector, out);
            advance(&mut halves, walk);
        }
    }
}

type Chain<S> = [u64x8<S>; 4];

#[inline(always)]
fn advance<S: Simd>(halves: &mut [Chain<S>; 2], walk: &Walk) {
    for half in halves {
        for (word, step) in half.iter_mut().zip(walk.vector) {
            *word += u64::from(step);
        }
    }
}

#[inline(always)]
fn rounds<S: Simd, const CHAINS: usize>(mut chains: [Chain<S>; CHAINS], keys: &[[[u64; 2]; 2]]) -> [Chain<S>; CHAINS] {
    // Two rounds a turn bring each word back to its own register. The loop must stay a loop:
    // unrolled, the compiler runs the chains one after another and the multiplier waits.
    for [first, second] in keys {
        round(&mut chains, first);
        round(&mut chains, second);
    }
    chains
}

#[inline(always)]
fn round<S: Simd, const CHAINS: usize>(chains: &mut [Chain<S>; CHAINS], key: &[u64; 2]) {
    for c in chains {
        let p = (c[0] & LOW) * u64::from(MULTIPLIERS[0]);
        let q = (c[2] & LOW) * u64::from(MULTIPLIERS[1]);
        *c = [(q >> 32) ^ c[1] ^ key[0], q, (p >> 32) ^ c[3] ^ key[1], p];
    }
}

#[inline(always)]
fn store<S: Simd>(even: Chain<S>, odd: Chain<S>, vector: usize, out: &mut [Tile<u32>; 4]) {
    for (word, tile) in out.iter_mut().enumerate() {
        // A shuffle, since the compiler would fold a shift into a slow 64-bit multiply.
        let odd: Words<S> = odd[word].bitcast();
        let raised: u64x8<S> = odd.slide_within_blocks::<3>(odd).bitcast();
        let packed: Words<S> = ((even[word] & LOW) | (raised & !LOW)).bitcast();
        packed.store_array(&mut tile.as_chunks_mut().0[vector]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::counter::Field;
    use crate::testing::reference;

    #[test]
    fn the_known_answers_are_the_reference_table() {
        let table = reference("philox");
        assert_eq!(table.len(), KNOWN_ANSWERS.len());
        for (row, (counter, key, output)) in table.iter().zip(KNOWN_ANSWERS) {
            let words: Vec<u32> = row.0.iter().map(|hex| u32::from_str_radix(hex, 16).unwrap()).collect();
            assert_eq!(words, [&counter[..], &key, &output].concat());
            assert_eq!(philox(counter, key), output);
        }
    }

    #[test]
    fn every_lane_matches_the_scalar_generator() {
        let start = [u32::MAX - 255, 3, 9, 1];
        let mut out = Default::default();
        for walk in [Walk::along(start, Field::Index), Walk::grid(start, Field::Neuron, Field::Block)] {
            fill([7, u32::MAX], &walk, 16, &mut out);
            for at in 0..256 {
                assert_eq!(out.each_ref().map(|tile| tile[at]), philox(walk.at(at / 16, at % 16), [7, u32::MAX]));
            }
        }
    }
}
