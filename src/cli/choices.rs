//! The words that flags take, with what they stand for.

use widetail::{Backend, KernelKind, Precision, Sampler, Stat, WeightLaw};

pub type Choices<T> = &'static [(&'static str, T)];

pub const YES_NO: Choices<bool> = &[("yes", true), ("no", false)];
/// Whether it is a comma.
pub const DECIMAL_MARKS: Choices<bool> = &[("point", false), ("comma", true)];
pub const BACKENDS: Choices<Backend> = &[("auto", Backend::Auto), ("cpu", Backend::Cpu), ("gpu", Backend::Gpu)];
pub const KERNELS: Choices<KernelKind> = &[("nngp", KernelKind::Nngp), ("ntk", KernelKind::Ntk)];
pub const SAMPLERS: Choices<Sampler> = &[("projected", Sampler::Projected), ("weights", Sampler::Weights)];
pub const PRECISIONS: Choices<Precision> =
    &[("f32", Precision::F32), ("f16", Precision::F16), ("bf16", Precision::Bf16)];
pub const LAWS: Choices<WeightLaw> = &[
    ("gaussian", WeightLaw::Gaussian),
    ("rademacher", WeightLaw::Rademacher),
    ("uniform", WeightLaw::Uniform),
    ("laplace", WeightLaw::Laplace),
];
pub const STATS: Choices<Stat> = &[
    ("auto", Stat::Auto),
    ("entry", Stat::Entry),
    ("max", Stat::Max),
    ("frobenius", Stat::Frobenius),
    ("operator", Stat::Operator),
    ("output", Stat::Output),
];

/// Whatever its case.
pub fn find<T: Copy>(choices: Choices<T>, typed: &str) -> Option<T> {
    choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(typed)).map(|(_, value)| *value)
}
