//! One network, followed block by block: forward for its states, and backward for its weights' gradients.

pub mod cut_down;
mod embedding;
mod gauge;
mod head;
pub mod language_model;
pub mod measured;

pub mod traced;
mod words;
