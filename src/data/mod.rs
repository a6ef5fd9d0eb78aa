//! Reads users' files. The format is chosen by content, never by name.

mod array;
mod bytes;
mod cell;
mod checkpoint;
mod cifar;
pub mod common;
pub mod container;
mod foreign;
pub mod frame;
pub mod hub;
mod idx;
pub mod labels;
pub mod libsvm;
mod matlab;
mod matrix_market;
pub mod npy;
pub mod options;
mod safetensors;
pub mod sample;
pub mod short_text;
mod sparse;
pub mod table;
mod text;

#[cfg(test)]
mod tests;

pub use frame::Frame;
pub use options::ReadOptions;
pub use table::Table;
