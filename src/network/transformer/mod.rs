//! From a Hugging Face `config.json` to a network of layers, as transformers or another framework would initialise it.

mod blocks;
pub mod config;
pub mod families;
mod mixtures;
mod positions;
pub mod recipe;
mod refusals;
