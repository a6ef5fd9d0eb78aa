//! One network, followed block by block: forward for its states, and backward for its weights' gradients.

mod embedding;
mod gauge;
mod head;
pub mod language_model;
pub mod measured;
pub mod tame;
pub mod traced;
