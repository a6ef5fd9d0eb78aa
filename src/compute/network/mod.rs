//! Finite networks of more than one layer's sums: plain chains on a pair in one fused loop, and any others by their
//! [programs](super::ops::interface::Program).

mod device;
mod host;
pub mod job;
pub mod model;
mod pair_algebra;
mod pair_cpu;
pub(super) mod pair_gpu;
mod pair_terms;

pub use super::pivoted::MAX_POINTS;
pub use device::DeviceNetworks;
pub use job::{MAX_DEEP_NEURONS, MAX_LAYERS, NetworkJob, Path};
pub use pair_algebra::RESOLVED as RESOLVED_IN_A_PAIR;
pub use pair_cpu::SHARED_FROM;
