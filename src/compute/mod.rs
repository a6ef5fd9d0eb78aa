//! The sampling kernels. A file here and the shader of the same name are twins.

pub mod draw;
pub mod entry;
pub mod features;
pub mod generator;
pub mod layer;
pub mod matrix;
pub mod probe;
pub mod product;
mod source;
pub mod summand;
pub mod tail;

#[cfg(test)]
mod tests;
