//! Each command's results as structs, which serialise to the entries of `results` in `report.json`.
//!
//! | Command | Method of [`Report`](crate::Report) | Result |
//! | --- | --- | --- |
//! | [`Tail`](crate::Tail) | `tail_results` | [`TailResult`] |
//! | [`Width`](crate::Width) | `width_results`, or with a tolerance `tolerance_results` | [`WidthResult`], [`ToleranceResult`] |
//! | [`Kernel`](crate::Kernel) | `kernel_results` | [`KernelResult`] |
//! | [`Profile`](crate::Profile) | `profile_results` | [`ProfileResult`] |
//! | [`Ridge`](crate::Ridge) | `ridge_results` | [`RidgeResult`] |
//! | [`selftest`](crate::selftest) | `selftest_results` | [`CheckResult`] |
//! | [`Bench`](crate::Bench) | `bench_results` | [`BenchResult`] |
//!
//! A number that is unknown or undefined is `None`, never NaN or infinite. Intervals are 95%.

pub use crate::diagnostics::bench::results::{BenchResult, Rates};
pub use crate::diagnostics::selftest::CheckResult;
pub use crate::experiment::activation::ProfileResult;
pub use crate::experiment::curve::{CurvePoint, LocalSlope, PointBounds};
pub use crate::experiment::kernel::findings::{KernelResult, LayerDeviation};
pub use crate::experiment::ridge::results::{ModelGap, RidgeResult, SurrogateVerdict};
pub use crate::experiment::tail::results::TailResult;
pub use crate::experiment::width::results::{
    BoundPoint, BoundSource, EntryShift, OutputCovariance, OutputShape, Quantile, Regimes, Rung, Setup,
    ToleranceResult, WidthResult,
};
