//! What a benchmark measures.

use serde::Serialize;

use crate::model::Sampler;

/// One workload on one device. It serialises to an entry of the report's `results`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BenchResult {
    /// The device's name.
    pub device: String,
    /// Whether it is a software adapter, whose rates say nothing of a GPU's.
    pub software: bool,
    /// A short name for it.
    pub label: String,
    /// The threads, on the CPU.
    pub threads: Option<usize>,
    /// The invocations in a workgroup, on a GPU.
    pub workgroup: Option<u64>,
    /// The blocks that a workgroup does before it flushes its counts.
    pub work: Option<u64>,
    /// Whether the generator multiplies in 64 bits.
    pub int64: Option<bool>,
    /// The time that the GPU took to open.
    pub startup_seconds: Option<f64>,
    /// What was timed.
    #[serde(flatten)]
    pub rates: Rates,
    /// For `tail`, how pre-activations were drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampler: Option<Sampler>,
    /// For `tail`, the activations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activation: Option<&'static str>,
    /// For `tail`, the inputs' dimension.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dim: Option<usize>,
    /// `generator`, `tail`, `width` or `ridge`.
    pub workload: &'static str,
    /// Its settings in a few words.
    pub case: String,
}

/// How fast a workload ran. A sample is a trial in `width` and `ridge`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rates {
    /// The median over the repeats, by the host's clock.
    pub samples_per_second: f64,
    /// The slowest repeat's.
    pub samples_per_second_low: f64,
    /// The fastest repeat's.
    pub samples_per_second_high: f64,
    /// Half the range between them, as a percentage of the median; `None` if it was timed only once.
    pub spread_percent: Option<f64>,
    /// The timed runs.
    pub repeats: usize,
    /// The median rate of normals drawn.
    pub normals_per_second: f64,
    /// By a GPU's own clock, if it has one.
    pub device_samples_per_second: Option<f64>,
    /// The time that its shaders took to compile.
    pub compile_seconds: Option<f64>,
    /// What comes back from a GPU.
    pub bytes_read_per_sample: Option<f64>,
    /// The host's own work for each further sample on a GPU, summed over its threads.
    pub host_seconds_per_sample: Option<f64>,
    /// The times that the host blocks on a GPU.
    pub waits_per_batch: Option<u64>,
}
