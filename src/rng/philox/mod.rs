//! Philox4x32-10 (Salmon et al., 2011): the twin of `shaders/philox.wgsl`.

mod vectors;

pub use self::vectors::fill;
use super::counter::{Counter, Key};

pub const MULTIPLIERS: [u32; 2] = [0xd251_1f53, 0xcd9e_8d57];
pub const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];
pub(super) const ROUNDS: usize = 10;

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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::counter::{Field, Walk};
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
        let along = [Field::Index, Field::Neuron, Field::Block].map(|field| Walk::along(start, field));
        let grids = [Walk::grid(start, Field::Neuron, Field::Block), Walk::grid(start, Field::Index, Field::Neuron)];
        for walk in along.into_iter().chain(grids) {
            fill([7, u32::MAX], &walk, 16, &mut out);
            for at in 0..256 {
                assert_eq!(out.each_ref().map(|tile| tile[at]), philox(walk.at(at / 16, at % 16), [7, u32::MAX]));
            }
        }
    }
}
