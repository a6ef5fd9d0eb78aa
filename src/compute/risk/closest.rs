//! How nearly parallel each trial's features are: the host's side of `shaders/closest.wgsl`.

use std::sync::LazyLock;

use super::shared_wgsl;
use crate::backend::gpu::{Buffer, Readings, Recorder, Shader, Ticket};
use crate::compute::source::{self, shader, shader_struct};
use crate::compute::stack::{Stack, View};
use crate::error::Result;

const BAND: usize = 64;

shader_struct!(Params { covariance: View, etas: View, size: u32, labellings: u32 });

pub(in crate::compute) static SHADER: LazyLock<Shader> = LazyLock::new(|| {
    Shader::new(&[&shared_wgsl(), &source::constants(&[("BAND", BAND as u64)]), shader!("closest")], 2, 1)
});

/// Each trial's covariance of pre-activations.
pub struct Population {
    pub(super) covariance: Stack,
    /// Two words a trial: see [`Findings`].
    pub(super) findings: Buffer,
}

impl Population {
    /// `etas` has a row for each feature, and a column for each labelling.
    pub fn record(recorder: &mut Recorder<'_>, covariance: Stack, etas: &Stack) -> Result<Self> {
        let [count, size, columns] = covariance.shape();
        assert_eq!([columns, etas.rows], [size; 2], "the shader trusts these shapes");
        let findings = recorder.zeros(2 * count)?;
        let (size_word, labellings) = (size as u32, etas.columns as u32);
        let params = Params { covariance: covariance.view(), etas: etas.view(), size: size_word, labellings };
        let work = source::items(count * size.div_ceil(BAND) * size, source::QUAD_WORK * (BAND / 4) as f64);
        recorder.dispatch(&SHADER, &params, &[&covariance.buffer, &etas.buffer, &findings], work)?;
        Ok(Self { covariance, findings })
    }

    /// To be called after every spectrum has been recorded.
    pub fn fetch(&self, recorder: &mut Recorder<'_>) -> Result<Findings> {
        recorder.fetch(&self.findings, 2 * self.covariance.count).map(Findings)
    }
}

/// What the device found of each trial's population.
pub struct Findings(Ticket);

impl Findings {
    /// The largest correlation, or 0 if it is too small to matter.
    pub fn closest(&self, readings: &Readings, nth: usize) -> f64 {
        readings.get::<f32>(&self.0)[2 * nth].into()
    }

    /// Whether every feature's scale lay within the tables. If not, the moments are of no use.
    pub fn is_covered(&self, readings: &Readings, nth: usize) -> bool {
        readings.get::<u32>(&self.0)[2 * nth + 1] == 0
    }
}
