//! Random numbers that depend on where they are used, and on nothing else.

mod box_muller;
pub mod counter;
pub mod draws;
pub mod host;
pub mod philox;
pub mod plain;
#[cfg(target_arch = "x86_64")]
mod skylake;
pub mod words;
