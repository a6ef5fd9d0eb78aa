//! The layers, by their names in the grammar.

pub mod activation;
mod attention;
pub mod dense;
mod dropout;
mod experts;
mod norm;
mod product;
mod routing;
mod scale;
mod sum;

use super::arguments::Build;

/// Any other name is that of an activation.
pub const LAYERS: &[(&str, Build)] = &[
    ("dense", dense::build),
    ("map", activation::build_map),
    ("act", activation::build_act),
    ("layernorm", norm::build_layernorm),
    ("rmsnorm", norm::build_rmsnorm),
    ("residual", sum::build_residual),
    ("sum", sum::build),
    ("product", product::build),
    ("scale", scale::build),
    ("dropout", dropout::build),
    ("attention", attention::build),
    ("experts", experts::build),
];
