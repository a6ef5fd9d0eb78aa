//! Gradient descent on a network of layers, with a readout f = v·h/(γ√width) and the loss mean (f − y)²/2.

pub mod course;
pub mod cut_down;
mod gauge;
pub mod program;
pub mod tangent;
#[cfg(test)]
pub mod tests;
