//! What is being studied: activations, the points and Gaussian pairs that they are applied to, and networks.

pub mod activation;
mod derivative;
mod domain;
pub mod expr;
pub mod feature_model;
pub mod function;
pub mod growth;
pub mod network;
mod other_names;
pub mod pair;
pub mod parse;
pub mod points;
pub mod scaling;
pub mod stat;
pub mod subnormals;
pub mod tiled;

pub use activation::Activation;
pub use feature_model::Model;
pub use network::{Architecture, KernelKind, Sampler};
pub use pair::Pair;
pub use points::Points;
pub use stat::Stat;
