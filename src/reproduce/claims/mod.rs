//! The papers' claims, each tested against the run that measures it.

pub mod claim;
pub mod concentration;
pub mod spiked;
#[cfg(test)]
mod tests;
pub mod verdict;
