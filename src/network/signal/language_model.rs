//! What a language model has around its blocks.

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

/// For each token, the place at which its id first comes. Only that place draws the id's row of a table.
pub(super) fn first_places(ids: &[usize]) -> Vec<usize> {
    ids.iter().map(|id| ids.iter().position(|other| other == id).expect("it is among them")).collect()
}
