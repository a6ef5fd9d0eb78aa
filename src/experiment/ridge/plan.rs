//! What a ridge run stores beside its options: which of the user's rows it takes, and what it worked out beforehand.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::pool::Pool;
use crate::message::Message;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RidgePlan {
    /// For each dataset and row, what tuning chose: λ, or an oracle's coefficients.
    pub tuned: Vec<Vec<Vec<f64>>>,
    /// For each dataset of real data, its spike's size and alignment.
    pub spikes: Vec<[Option<f64>; 2]>,
    /// What the real data call for, kept since a report does not read them again.
    pub warnings: Vec<Message>,
    #[serde(default)]
    pub notes: Vec<Message>,
    /// The rows of real data that trials can test on, and whether those are set apart from all training.
    pub test_pool: Option<(usize, bool)>,
    /// How many rows of real data have a row's features, itself included, on average over the rows. `None` in a run of
    /// format 1 or 2, whose splits ignored that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copies: Option<f64>,
    /// Whether nearly equal rows count as copies too, which at first they did not.
    #[serde(default)]
    pub counts_near_copies: bool,
    /// Plain ridge's λ on synthetic data: for each dataset, by training size and then labelling. Real data choose theirs
    /// in each trial. `None` in a run from the first release, which has no plain ridge.
    pub linear_penalties: Option<Vec<Vec<f64>>>,
    /// The real data, if the plan has just been made from them, so that they are not prepared twice.
    #[serde(skip)]
    pub(super) pool: Option<Arc<Pool>>,
}

impl RidgePlan {
    /// Whether two plans measured the same spikes, as they do if their inputs were standardised alike.
    pub fn spikes_agree(&self, other: &Self) -> bool {
        let both = self.spikes.iter().zip(&other.spikes).filter_map(|(a, b)| a[0].zip(b[0]));
        both.into_iter().all(|(a, b)| (a - b).abs() <= 1e-4 * (1.0 + a.abs()) || a.min(b) > 1e9)
    }
}
