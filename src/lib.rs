#![allow(dead_code)]
mod data;
mod error;
mod math;
mod model;
mod rng;
mod stats;
#[cfg(test)]
mod testing;
mod theory;
