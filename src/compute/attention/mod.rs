//! Attention for all heads at once, a tile of queries at a time. A tile has only the keys that its mask shows.
//!
//! A head gives V P, where P is the softmax down the columns of KᵀQ. Backward, for gradients G,
//!
//! ```text
//! D = P ⊙ (VᵀG − 1 Σ(P ⊙ VᵀG)),    ∂Q = K D,    ∂K = Q Dᵀ,    ∂V = G Pᵀ,
//! ```
//!
//! where Σ sums each column. P is worked out again then, since it would be most of the memory. See Rabe and Staats,
//! *Self-attention Does Not Need O(n²) Memory* (2021).
//!
//! A soft cap c turns each logit l into c tanh(l/c) first, and so multiplies D by 1 − tanh²(l/c).

pub mod cpu;
pub mod gpu;
#[cfg(test)]
mod tests;

use super::softmax::Mask;

/// What is done to the logits before their softmax.
#[derive(Clone, Copy)]
pub struct Scoring {
    pub mask: Mask,
    pub cap: Option<f32>,
}
