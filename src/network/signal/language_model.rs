//! What a language model has around its blocks.

use serde::{Deserialize, Serialize};

use crate::stored::is_default;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LanguageModel {
    /// The `model_type`.
    pub family: String,
    pub vocabulary: usize,
    /// Of the embeddings, and of the head unless that has its own.
    pub std: f64,
    /// The token whose embedding starts at zero.
    pub pad: Option<usize>,
    /// How many positions have an embedding, if any do.
    pub positions: Option<usize>,
    /// In the grammar. It follows an encoder's embeddings, and comes before a decoder's head.
    pub norm: String,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub own_head_std: Option<f64>,
    /// What a word's embedding and the head's logits are multiplied by, and the soft cap on those logits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub embedding_scale: Option<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub logit_scale: Option<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub logit_cap: Option<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pad_has_no_position: bool,
    /// The `model_type` of a multimodal model, of which this is the `text_config`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub part_of: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// It adds the embedding of type 0 to every token's, and has no head.
    #[default]
    Encoder,
    /// Its head predicts the next token, by the words' own embeddings if it is tied.
    Decoder { is_tied: bool },
}

impl LanguageModel {
    pub fn head_std(&self) -> f64 {
        self.own_head_std.unwrap_or(self.std)
    }

    /// The first ids other than the pad's.
    pub fn first_ids(&self, count: usize) -> Vec<usize> {
        (0..).filter(|&id| Some(id) != self.pad).take(count).collect()
    }
}
