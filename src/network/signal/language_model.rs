//! What a language model has around its blocks.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LanguageModel {
    /// The `model_type`.
    pub family: String,
    pub vocabulary: usize,
    /// Of the embeddings and the head.
    pub std: f64,
    /// The token whose embedding starts at zero.
    pub pad: Option<usize>,
    /// How many positions have an embedding, if any do.
    pub positions: Option<usize>,
    /// In the grammar. It follows an encoder's embeddings, and comes before a decoder's head.
    pub norm: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// It adds the embedding of type 0 to every token's, and has no head.
    Encoder,
    /// Its head predicts the next token, by the words' own embeddings if it is tied.
    Decoder { is_tied: bool },
}

impl LanguageModel {
    /// The first ids other than the pad's.
    pub fn first_ids(&self, count: usize) -> Vec<usize> {
        (0..).filter(|&id| Some(id) != self.pad).take(count).collect()
    }
}

/// The different words of a sequence, numbered as they first come. Only their rows of a table are drawn.
pub(super) struct Words {
    /// For each token. A word whose row is zero has no number.
    pub numbers: Vec<Option<usize>>,
    pub count: usize,
}

impl Words {
    pub fn new(ids: &[usize], zero_row: Option<usize>) -> Self {
        let mut known = HashMap::new();
        let mut number = |id: usize| {
            let next = known.len();
            *known.entry(id).or_insert(next)
        };
        let numbers = ids.iter().map(|&id| (Some(id) != zero_row).then(|| number(id))).collect();
        Self { numbers, count: known.len() }
    }
}
