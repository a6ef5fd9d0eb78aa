//! Is this device right, and how fast is it?

pub mod bare;
pub mod bench;
pub mod checks;
mod counts;
mod matrix_checks;
mod outcome;
pub mod selftest;
