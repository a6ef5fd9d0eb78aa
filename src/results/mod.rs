//! Each command's results as structs, which serialise to the entries of `results` in `report.json`.
//!
//! | Command | Method of [`Report`](crate::Report) | Result |
//! | --- | --- | --- |
//! | [`Tail`](crate::Tail) | `tail_results` | [`TailResult`] |
//! | [`Width`](crate::Width) | `width_results`, or with a tolerance `tolerance_results` | [`WidthResult`], [`ToleranceResult`] |
//! | [`Kernel`](crate::Kernel) | `kernel_results` | [`KernelResult`] |
//! | [`Profile`](crate::Profile) | `profile_results` | [`ProfileResult`] |
//! | [`Ridge`](crate::Ridge) | `ridge_results` | [`RidgeResult`] |
//! | [`Signal`](crate::Signal) | `signal_results` | [`SignalResult`] |
//! | [`Train`](crate::Train) | `train_results` | [`TrainResult`] |
//! | [`Fit`](crate::Fit) | `fit_results` | [`FitResult`] |
//! | [`Predict`](crate::Predict) | `predict_results` | [`PredictResult`] |
//! | [`selftest`](crate::selftest) | `selftest_results` | [`CheckResult`] |
//! | [`Bench`](crate::Bench) | `bench_results` | [`BenchResult`] |
//!
//! A number that is unknown or undefined is `None`, never NaN or infinite. Intervals are 95%.

pub(crate) mod bench;
pub(crate) mod check;
pub(crate) mod curve;
pub(crate) mod fit;
pub(crate) mod kernel;
pub(crate) mod predict;
pub(crate) mod profile;
pub(crate) mod ridge;
pub(crate) mod signal;
pub(crate) mod tail;
pub(crate) mod train;
pub(crate) mod width;

pub use bench::{BenchResult, Rates, WholeRun};
pub use check::CheckResult;
pub use curve::{CurvePoint, LocalSlope, PointBounds};
pub use fit::{FitResult, LevelResult};
pub use kernel::{KernelResult, LayerDeviation};
pub use predict::{PredictResult, Predictor};
pub use profile::ProfileResult;
pub use ridge::{ModelGap, RidgeResult, SurrogateVerdict};
pub use signal::SignalResult;
pub use tail::TailResult;
pub use train::TrainResult;
pub use width::{
    BoundPoint, BoundSource, EntryShift, OutputCovariance, OutputShape, Quantile, Regimes, Rung, Setup,
    ToleranceResult, WidthResult,
};
