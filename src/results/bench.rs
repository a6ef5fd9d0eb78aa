//! What a benchmark measures.

use serde::{Deserialize, Deserializer, Serialize};

use crate::model::Sampler;

/// One of the benchmark's own words. serde would try to borrow a field that is written as a reference.
type Word = &'static str;

/// The few bytes of a report that is read back are kept for good.
fn kept<'de, D: Deserializer<'de>>(field: D) -> Result<Word, D::Error> {
    Ok(String::deserialize(field)?.leak())
}

fn some_kept<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Word>, D::Error> {
    kept(field).map(Some)
}

/// One workload on one device. It serialises to an entry of the report's `results`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct BenchResult {
    /// The workload's name, such as `tail-projected`.
    #[serde(deserialize_with = "kept")]
    pub name: Word,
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
    /// What its rates count: `normals`, `samples`, `networks` or `trials`.
    #[serde(deserialize_with = "kept")]
    pub unit: Word,
    /// On a GPU, its rate over that of the CPU on all its threads.
    pub speedup: Option<f64>,
    /// The lower end of its 95% interval, unless a device was timed only once.
    pub speedup_low: Option<f64>,
    /// The upper end.
    pub speedup_high: Option<f64>,
    /// For `tail`, how pre-activations were drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampler: Option<Sampler>,
    /// For `tail`, the activations.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "some_kept")]
    pub activation: Option<Word>,
    /// For `tail`, the inputs' dimension.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dim: Option<usize>,
    /// `generator`, `tail`, `width`, `signal` or `ridge`.
    #[serde(deserialize_with = "kept")]
    pub workload: Word,
    /// Its settings in a few words.
    pub case: String,
    /// For `tail-projected`, whole runs of rising size.
    pub whole_runs: Vec<WholeRun>,
}

/// How fast a default run of `tail` is from start to end: opening the device, compiling, checking, sampling and reporting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WholeRun {
    /// Its size, M.
    pub samples: u64,
    /// The median of up to three runs.
    pub samples_per_second: f64,
    /// The slowest run's.
    pub samples_per_second_low: f64,
    /// The fastest run's.
    pub samples_per_second_high: f64,
}

/// How fast a workload ran. A sample is one of its result's `unit`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rates {
    /// The median over the repeats, by the host's clock.
    pub samples_per_second: f64,
    /// Its standard error; `None` if it was timed only once.
    pub samples_per_second_se: Option<f64>,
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
    /// A GPU's dispatches for one group of trials, before any is cut up to keep it short.
    pub dispatches_per_group: Option<f64>,
    /// The trials that share those dispatches. For one layer's `tail` they are the samples of a batch.
    pub trials_per_group: Option<f64>,
}
