//! Is this device right, and how fast is it?

pub mod bench;
pub mod checks;
mod matrix_checks;
pub mod selftest;
