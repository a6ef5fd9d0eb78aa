//! Is this device right, and how fast is it?

pub mod bench;
pub mod checks;
mod counts;
pub mod direct;
mod matrix_checks;
mod outcome;
pub mod selftest;
