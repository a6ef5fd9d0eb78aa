//! What each [`Stat`] measures. A statistic of the whole kernel has a file here, and an arm in [`Stat::scope`].

mod frobenius;
mod max;
pub mod norm;
pub mod operator;

use crate::model::Stat;
use norm::Norm;

#[derive(Clone, Copy)]
pub enum Scope {
    /// One pair of points.
    Entry,
    /// The network's output.
    Output,
    /// A norm of Q − K on all the points.
    Matrix(&'static dyn Norm),
}

impl Stat {
    pub(crate) fn scope(self) -> Scope {
        match self {
            Self::Auto | Self::Entry => Scope::Entry,
            Self::Output => Scope::Output,
            Self::Max => Scope::Matrix(&max::Max),
            Self::Frobenius => Scope::Matrix(&frobenius::Frobenius),
            Self::Operator => Scope::Matrix(&operator::Operator::USUAL),
        }
    }

    pub(crate) fn is_of_matrix(self) -> bool {
        matches!(self.scope(), Scope::Matrix(_))
    }
}
