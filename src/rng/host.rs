//! The few draws that only the host makes, such as which rows to use and which labels to flip.
//!
//! New ones take a [`Stream`] and draw with rand. Stored runs rely on [`uniform`] and [`shuffled`],
//! whose values must stay whatever rand's algorithms become.

use std::convert::Infallible;

use rand::TryRng;
use rand::rand_core::utils::{fill_bytes_via_next_word, next_u64_via_u32};

use super::counter::{Key, Purpose, counter, key};
use super::philox::philox;

/// Philox's words for one purpose in one trial, in the order of the items that they belong to.
/// A trial has 2²⁸ words of its own.
pub struct Stream {
    key: Key,
    purpose: Purpose,
    trial: u64,
    taken: u32,
    /// Those of the latest item.
    words: [u32; 4],
}

impl Stream {
    pub fn new(seed: u64, purpose: Purpose, trial: u64) -> Self {
        Self { key: key(seed), purpose, trial, taken: 0, words: [0; 4] }
    }
}

impl TryRng for Stream {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        let (item, place) = (self.taken / 4, self.taken as usize % 4);
        if place == 0 {
            self.words = philox(counter(self.purpose, self.trial, item, 0), self.key);
        }
        self.taken += 1;
        Ok(self.words[place])
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        next_u64_via_u32(self)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        fill_bytes_via_next_word(bytes, || self.try_next_u32())
    }
}

/// A uniform in [0, 1) for one item of one trial.
pub fn uniform(seed: u64, purpose: Purpose, trial: u64, item: usize) -> f64 {
    let words = philox(counter(purpose, trial, item as u32, 0), key(seed));
    ((u64::from(words[0]) << 21) | u64::from(words[1] >> 11)) as f64 / (1u64 << 53) as f64
}

/// The rows in a random order. Each row draws its own place by its number in `items`, whatever the other rows are.
pub fn shuffled(seed: u64, trial: u64, rows: &[usize], items: &[usize]) -> Vec<usize> {
    let mut rows = rows.to_vec();
    rows.sort_by_cached_key(|&row| uniform(seed, Purpose::RowChoice, trial, items[row]).to_bits());
    rows
}

#[cfg(test)]
mod tests {
    use rand::seq::SliceRandom;
    use rand::{Rng, RngExt};

    use super::*;

    #[test]
    fn the_stream_gives_philox_words_in_order_and_rand_draws_evenly_from_it() {
        let mut stream = Stream::new(7, Purpose::RowChoice, 1 << 40);
        let expected = [0, 1].map(|item| philox([0, 256, item | 8 << 26, 0], [7, 0])).concat();
        assert_eq!((0..8).map(|_| stream.next_u32()).collect::<Vec<_>>(), expected);
        // Each of the 6 orders, and each of 6 faces, has a standard deviation of 91. Chance fails this once in 2e6.
        let (mut orders, mut faces) = (std::collections::BTreeMap::new(), [0; 6]);
        for _ in 0..60_000 {
            let mut rows = [0, 1, 2];
            rows.shuffle(&mut stream);
            *orders.entry(rows).or_insert(0) += 1;
            faces[stream.random_range(0..6)] += 1;
        }
        assert!(orders.len() == 6 && orders.into_values().chain(faces).all(|count: i32| (count - 10_000).abs() < 500));
    }
}
