//! The few operations on matrices that networks need, as one trait with a SIMD and a WGSL form.
//!
//! A matrix stands for one in each of the trials that are drawn together, and in each of its heads. Its rows are neurons,
//! or it is small.

pub mod constants;
pub mod cpu;
pub mod demand;
pub mod gpu;
pub mod host_values;
pub mod interface;
pub mod runner;
