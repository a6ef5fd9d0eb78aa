//! Networks built from layers. Each layer has one file, with its rule for the limit and its forward and backward steps.

mod arguments;
mod cut_down;
pub mod design;
mod entries;
pub mod grammar;
mod layer;
mod layers;
mod limit;
pub mod limit_kernels;
pub mod numbers;
mod planner;
pub mod program;
mod reading;
pub mod sampler;
pub mod signal;
mod spare_tiles;
pub mod spread;
mod state;
#[cfg(test)]
mod tests;
pub mod training;
pub mod transformer;
mod weight_gradients;
mod weights;
