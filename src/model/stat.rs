//! The names of the statistics. `compute::statistic` says what each is.

use serde::{Deserialize, Serialize};

/// What is measured of a network.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Stat {
    /// [`Stat::Operator`] for a tolerance on more than two points with no pair chosen, and else [`Stat::Entry`].
    /// A result says which it was.
    #[default]
    Auto,
    /// |Q − K| for one pair of points.
    Entry,
    /// The largest entry of |Q − K|.
    Max,
    /// The Frobenius norm of Q − K.
    Frobenius,
    /// The operator norm of Q − K.
    Operator,
    /// The network's output f, against its Gaussian-process limit.
    Output,
}
