//! Is this device right, and how fast is it?

pub mod bench;
pub mod checks;
pub mod selftest;
