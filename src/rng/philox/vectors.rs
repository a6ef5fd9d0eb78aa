//! Philox on the CPU's own registers, with a counter in each lane.
//!
//! A multiplier takes the even and the odd lanes apart, and the one shuffle that joins their products leaves the middle
//! two of each four lanes swapped. A round sends words 0 and 1 to places 2 and 3 and back, so words 2 and 3 are simply
//! kept in the swapped order until the end.

use fearless_simd::prelude::*;

use super::{MULTIPLIERS, ROUNDS, round_key};
use crate::math::lanes::{LANES, Tile, vectorized};
use crate::rng::counter::{Counter, Field, Key, Walk};

/// Registers in flight. A round's steps depend on each other, so fewer would leave the multiplier idle.
const CHAINS: usize = 4;

/// A register for each of a counter's words.
type Chain<S> = [<S as Simd>::u32s; 4];

/// Fills at least `vectors` vectors of the four output words for the counters of a walk.
pub fn fill(key: Key, walk: &Walk, vectors: usize, out: &mut [Tile<u32>; 4]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(skylake) = crate::rng::skylake::Skylake::chosen() {
        return skylake.fill(key, walk, vectors, out);
    }
    vectorized!(simd => fill_with(simd, key, walk, vectors, out));
}

#[inline(always)]
fn fill_with<S: Simd>(simd: S, key: Key, walk: &Walk, vectors: usize, out: &mut [Tile<u32>; 4]) {
    let mut keys = [key; ROUNDS];
    for (round, key) in keys.iter_mut().enumerate() {
        *key = round_key(*key, round);
    }
    // Hidden from the compiler, which would otherwise spend registers on keys that cost nothing to load.
    let later_keys = std::hint::black_box(&keys[2..]);
    let len = S::u32s::LEN;
    let lanes = S::u32s::from_fn(simd, |lane| lane as u32);
    let swapped = middles_swapped(simd, lanes);
    let offsets = [lanes * walk.lane[0], lanes * walk.lane[1], swapped * walk.lane[2], swapped * walk.lane[3]];
    let is_along_index = walk.is_along(Field::Index);
    for start in (0..vectors * LANES).step_by(CHAINS * len) {
        let mut chains = [offsets; CHAINS];
        if is_along_index {
            for (nth, chain) in chains.iter_mut().enumerate() {
                let indices = lanes + walk.start[0].wrapping_add((start + nth * len) as u32);
                *chain = after_two_rounds(simd, indices, walk.start, [keys[0], keys[1]]);
            }
        } else {
            for (nth, chain) in chains.iter_mut().enumerate() {
                let at = start + nth * len;
                for (words, first) in chain.iter_mut().zip(walk.at(at / LANES, at % LANES)) {
                    *words += first;
                }
            }
            round(simd, &mut chains, &keys[0]);
            round(simd, &mut chains, &keys[1]);
        }
        for key in later_keys {
            round(simd, &mut chains, key);
        }
        for (nth, [a, b, c, d]) in chains.into_iter().enumerate() {
            for (tile, words) in out.iter_mut().zip([a, b, middles_swapped(simd, c), middles_swapped(simd, d)]) {
                words.store_slice(&mut tile[start..start + CHAINS * len][nth * len..][..len]);
            }
        }
    }
}

#[inline(always)]
fn round<S: Simd>(simd: S, chains: &mut [Chain<S>; CHAINS], key: &Key) {
    for c in chains {
        let (p_high, p_low) = product(simd, c[0], MULTIPLIERS[0]);
        let (q_high, q_low) = product(simd, c[2], MULTIPLIERS[1]);
        *c = [q_high ^ (c[1] ^ key[0]), q_low, p_high ^ (c[3] ^ key[1]), p_low];
    }
}

/// The first two rounds of counters that differ only in word 0. One product of each is then the same in every lane.
#[inline(always)]
fn after_two_rounds<S: Simd>(simd: S, word_0: S::u32s, shared: Counter, keys: [Key; 2]) -> Chain<S> {
    let first_q = u64::from(shared[2]) * u64::from(MULTIPLIERS[1]);
    let second_p = u64::from((first_q >> 32) as u32 ^ shared[1] ^ keys[0][0]) * u64::from(MULTIPLIERS[0]);
    let (first_p_high, first_p_low) = product(simd, word_0, MULTIPLIERS[0]);
    let (second_q_high, second_q_low) = product(simd, first_p_high ^ (shared[3] ^ keys[0][1]), MULTIPLIERS[1]);
    [
        second_q_high ^ (first_q as u32 ^ keys[1][0]),
        second_q_low,
        first_p_low ^ ((second_p >> 32) as u32 ^ keys[1][1]),
        S::u32s::splat(simd, second_p as u32),
    ]
}

/// The high and the low word of each lane's product, with the middles swapped.
#[inline(always)]
fn product<S: Simd>(simd: S, words: S::u32s, multiplier: u32) -> (S::u32s, S::u32s) {
    let pairs: S::u64s = words.bitcast();
    let even: S::u32s = ((pairs & u64::from(u32::MAX)) * u64::from(multiplier)).bitcast();
    let odd: S::u32s = ((pairs >> 32) * u64::from(multiplier)).bitcast();
    (shuffle(simd, even, odd, [1, 3, 5, 7]), shuffle(simd, even, odd, [0, 2, 4, 6]))
}

#[inline(always)]
fn middles_swapped<S: Simd>(simd: S, words: S::u32s) -> S::u32s {
    shuffle(simd, words, words, [0, 2, 1, 3])
}

/// In each four lanes, `picks` chooses among the four of `a` and then the four of `b`. It compiles to one instruction.
#[inline(always)]
fn shuffle<S: Simd>(simd: S, a: S::u32s, b: S::u32s, picks: [usize; 4]) -> S::u32s {
    S::u32s::from_fn(
        simd,
        #[inline(always)]
        |lane| {
            let pick = picks[lane % 4];
            (if pick < 4 { a } else { b })[lane / 4 * 4 + pick % 4]
        },
    )
}
