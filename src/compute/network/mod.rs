//! Deep networks of finite width, drawn with no weight matrix.
//!
//! Let X be a layer's inputs, neurons by points, with the bias as one more neuron, and X = UR with U orthonormal.
//! Its pre-activations are WX = ZR, where Z = WU is N × P standard normals. Backward, for gradients G and SᵀS = GᵀG,
//!
//! ```text
//! WᵀG = U ZᵀG + (I − UUᵀ) Z̃ S
//! ```
//!
//! in law, where Z̃ is fresh normals, and the layer adds GᵀG ⊙ XᵀX to the tangent kernel. So only P × P matrices pass
//! between layers, and the backward pass draws each neuron's Z and Z̃ again.

mod device;
mod host;
pub mod job;
mod matrix_cpu;
mod matrix_gpu;
pub mod model;
mod pair_algebra;
mod pair_cpu;
pub(super) mod pair_gpu;
mod pair_terms;

pub use super::pivoted::MAX_POINTS;
pub use device::DeviceNetworks;
pub use job::{Case, Inputs, MAX_DEEP_NEURONS, MAX_LAYERS, NetworkJob};
pub use pair_cpu::SHARED_FROM;
