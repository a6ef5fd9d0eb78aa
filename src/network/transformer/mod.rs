//! From a Hugging Face `config.json` to a network of layers, as transformers would initialise it.

pub mod config;
pub mod families;
