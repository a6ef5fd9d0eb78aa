//! The small matrices that are read off a network as it is drawn. Most are a row, with an entry for each column.

use crate::compute::softmax::Mask;

#[derive(Clone, Copy)]
pub enum Reading {
    /// The mean square, in the state's units.
    Squares,
    /// With each column brought to a mean square of 1: its mean fourth power, its largest square, and its mean square
    /// distance from the mean of those that are not zero.
    FourthPowers,
    Peaks,
    Distances,
    /// For each edge, the values of |h|/rms that reach it.
    Counts,
    /// Of attention, summed over its heads.
    Entropies {
        heads: usize,
        mask: Mask,
    },
    /// The largest size of a logit of attention, over its heads.
    Logits,
    /// One entry: the tokens of the busiest expert, over the mean.
    Load,
    /// The cross-entropy of the next token. The last column has none.
    Losses,
    /// What the gradient has just been multiplied by, to keep it within f32.
    Rescaling,
    /// Terms whose sum, times the unit's square, is the squared norm of the gradient in one matrix of weights.
    SquaredGradient {
        unit: f64,
    },
    /// The same, for a part of an embedding or of the head.
    OuterGradient {
        unit: f64,
    },
    /// Terms whose sum, times the unit, is the inner product of a tied table's gradients as the head and as the embedding.
    TiedGradients {
        unit: f64,
    },
}
