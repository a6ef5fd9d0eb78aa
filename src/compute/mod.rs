//! The sampling kernels. A file here is the host's side of the shader of the same name, and holds
//! its SIMD twin if the CPU works in the same way.

pub mod attention;
pub mod built_ins;
pub mod ceilings;
pub mod cholesky;
pub mod columns;
pub mod combine;
pub mod counts;
pub mod covariance;
pub mod cut_down;
pub mod dots;
pub mod draw;
pub mod entry;
mod exact_sum;
pub mod features;
pub mod generator;
pub mod layer;
mod map;
pub mod margin;
pub mod matrix;
mod multiply;
pub mod network;
pub mod network_tail;
pub mod networks;
pub mod norm;
pub mod ops;
pub mod outputs;
mod pick;
pub mod pivoted;
pub mod probe;
pub mod product;
pub mod ranks;
pub mod ridge;
pub mod risk;
mod running;
pub mod sizes;
pub mod softmax;
mod solve;
mod source;
pub mod stack;
pub mod statistic;
pub mod storage;
pub mod summand;
pub mod tail;
pub mod tally;
mod thin;
pub mod trials;
mod turn;
pub mod whole_kernels;
pub mod width;

#[cfg(test)]
mod tests;
