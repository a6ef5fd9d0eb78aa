//! What is being studied: activations, and the Gaussian pair that they are applied to.

pub mod activation;
mod domain;
pub mod expr;
pub mod function;
pub mod growth;
pub mod pair;
mod parse;
pub mod scaling;
pub mod tiled;
