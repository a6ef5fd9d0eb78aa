//! A tail run's settings once they are checked, as a run file holds them.

use serde::{Deserialize, Serialize};

use super::options::Tail;
use crate::compute::tail::block_len;
use crate::error::{Result, require};
use crate::experiment::curve::require_window;
use crate::experiment::layer::FirstLayer;
use crate::model::Sampler;
use crate::setting::WINDOW;

/// Short, so that a few million samples already visit every stratum.
const STRATIFIED_BLOCK: u64 = 1 << 13;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    #[serde(flatten)]
    pub options: Tail,
    pub layer: FirstLayer,
    /// The percentile where the histogram starts.
    pub floor: f64,
}

/// The stored options read as fields of the settings.
impl std::ops::Deref for Settings {
    type Target = Tail;

    fn deref(&self) -> &Tail {
        &self.options
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    pub window: Option<[f64; 2]>,
}

impl View {
    pub fn check(&self, floor: f64) -> Result<()> {
        let Some([low, high]) = self.window else { return Ok(()) };
        require_window([low, high])?;
        require!(
            low >= floor,
            "{WINDOW} starts at percentile {low}, but this run stored counts only above percentile {floor}; sample again with that window"
        );
        Ok(())
    }
}

impl Settings {
    pub fn block_len(&self) -> u64 {
        let weights = if self.layer.sampler == Sampler::Weights { self.layer.dim } else { 2 };
        if self.down_to.is_some() { STRATIFIED_BLOCK } else { block_len(weights) }
    }
}
