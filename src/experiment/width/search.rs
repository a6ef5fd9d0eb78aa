//! What a search for a width has found, as its run stores it.
//!
//! Pilots narrow a bracket around the answer, with twice the trials at each step. The run itself then measures a fine
//! ladder of widths, on which its even trials pick a width and its odd trials confirm it.

use serde::{Deserialize, Serialize};

use super::bracket::Bracket;
use crate::message::Message;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    /// For each channel, the width at which a Gaussian deviation would meet the goal.
    pub guesses: Vec<Option<f64>>,
    /// The ladder's.
    pub trials: f64,
    /// For each channel, why its search ended short of a ladder, if it did.
    pub out_of_reach: Vec<Option<Message>>,
    /// For each channel. Runs of the first two releases have none.
    #[serde(default)]
    pub brackets: Vec<Bracket>,
    /// `None` once the ladder is chosen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<Step>,
}

/// A pilot that is still to be drawn.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Step {
    /// Among the reserved trials. Each step has its own, since its widths were chosen from the earlier ones.
    pub first_trial: u64,
    pub trials: u64,
    /// What the first step, which only finds the deviation's size, measured. `None` until that is done.
    pub seconds_a_neuron: Option<f64>,
    /// Whether the user has given a time, and so knows that the search is long.
    pub is_patient: bool,
}
