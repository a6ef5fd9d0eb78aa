//! The one layout of Philox's 128-bit counter. The seed is the key.
//!
//! | Word | Low bits | High bits |
//! | --- | --- | --- |
//! | 0, 1 | sample or trial (64) | |
//! | 2 | neuron (26) | purpose (5), then the flag for extra bits (1) |
//! | 3 | block of four weights (20) | stratum, or layer from 0 (12) |

/// Stored with every run. It changes whenever the same settings would draw other numbers.
pub const STREAM_VERSION: u32 = 1;

pub const MAX_NEURONS: usize = 1 << 26;
pub const MAX_DIM: usize = 4 << 20;
pub const STRATUM_SHIFT: u32 = 20;
/// Set in word 2 to draw the bits that refine a tiny uniform.
pub const EXTRA_BITS: u32 = 1 << 31;

/// What a number is for. The values are part of the stream.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// The two pre-activations of two samples, or of two neurons.
    Pairs = 0,
    /// First-layer weights, or the normals that a layer's covariance factor multiplies.
    Weights = 1,
    /// The readout's weights, and the fresh normals of a backward pass.
    Readout = 2,
    OutputNoise = 3,
    TrainInputs = 4,
    TestInputs = 5,
    TrainFeatureNoise = 6,
    TestFeatureNoise = 7,
    RowChoice = 8,
    LabelFlips = 9,
    FeatureBiases = 10,
    LayerBiases = 11,
    DropoutMasks = 12,
    /// The part of a dense layer's weights that only the backward pass meets.
    UnseenWeights = 13,
    /// Random tokens, and a language model's embeddings of words, positions and types.
    Embeddings = 14,
}

/// Indices from here on serve pilots and tuning, so that no reported draw has been seen before.
pub const RESERVED_INDICES: u64 = 1 << 62;

pub type Counter = [u32; 4];
pub type Key = [u32; 2];

pub fn key(seed: u64) -> Key {
    [seed as u32, (seed >> 32) as u32]
}

pub fn counter(purpose: Purpose, index: u64, neuron: u32, block: u32) -> Counter {
    [index as u32, (index >> 32) as u32, neuron | (purpose as u32) << 26, block]
}

pub fn in_stratum(mut counter: Counter, stratum: usize) -> Counter {
    counter[3] |= (stratum as u32) << STRATUM_SHIFT;
    counter
}

/// A field of the counter that can be stepped, with its word as its value.
#[derive(Clone, Copy, Debug)]
pub enum Field {
    Index = 0,
    Neuron = 2,
    Block = 3,
}

/// The counters of a tile: lane `l` of vector `v` is `start + l * lane + v * vector`.
/// Words do not carry, so a walk along the index starts at a multiple of its length.
#[derive(Clone, Copy, Debug)]
pub struct Walk {
    pub start: Counter,
    pub lane: Counter,
    pub vector: Counter,
}

impl Walk {
    /// Consecutive values of one field.
    pub fn along(start: Counter, field: Field) -> Self {
        Self { start, lane: step(field, 1), vector: step(field, crate::math::lanes::LANES as u32) }
    }

    /// One field across the lanes, and another from vector to vector.
    pub fn grid(start: Counter, across: Field, down: Field) -> Self {
        Self { start, lane: step(across, 1), vector: step(down, 1) }
    }

    #[inline(always)]
    pub fn is_along(&self, field: Field) -> bool {
        self.lane[field as usize] == 1 && self.vector[field as usize] == crate::math::lanes::LANES as u32
    }

    #[inline(always)]
    pub fn at(&self, vector: usize, lane: usize) -> Counter {
        std::array::from_fn(|word| {
            let offset = self.vector[word] * vector as u32 + self.lane[word] * lane as u32;
            self.start[word].wrapping_add(offset)
        })
    }
}

fn step(field: Field, size: u32) -> Counter {
    let mut step = [0; 4];
    step[field as usize] = size;
    step
}
