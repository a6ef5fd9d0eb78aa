//! Exact answers, with no sampling.

pub mod bounds;
pub mod close_pairs;
pub mod convolution;
pub mod covariances;
pub mod gaussian;
pub mod hermite;
pub mod kernel;
pub mod kernel_matrix;
mod lattice;
pub mod law;
pub mod lazy;
mod level_sets;
pub mod log_variance;
pub mod orlicz;
pub mod phase;
mod plane;
mod polyline;
pub mod product_law;
pub mod risk;
pub mod scaled_series;
pub mod skewness;
pub mod two_values;
