//! The results of `fit`.

use serde::{Deserialize, Serialize};

use super::CurvePoint;

/// One array or column. A size is a value's distance from the centre. Errors allow for shared rows and columns, for
/// neighbours in a series, and for the centre's own error.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FitResult {
    /// The file or folder that it came from.
    pub file: Option<String>,
    /// Its key, or its column's name, or else its file's name without the ending.
    pub name: String,
    /// Such as `768x2304`.
    pub shape: String,
    /// Its finite values.
    pub samples: u64,
    /// Its NaN values and empty cells, which are left out.
    pub nan: u64,
    /// Its infinite values, which are left out.
    pub infinite: u64,
    /// Zeros that were left out, since they are many and lie far from the other values.
    pub zeros_left_out: u64,
    /// Why it was not fitted.
    pub skipped: Option<String>,
    /// The array of scales that its quantised values were multiplied by.
    pub scaled_by: Option<String>,
    /// What was subtracted.
    pub centre: Option<f64>,
    /// The root mean square size under the values' law; `None` where the tail is too heavy for the sample to settle it.
    pub rms: Option<f64>,
    /// Its standard error.
    pub rms_se: Option<f64>,
    /// A lower bound, where it is withheld.
    pub rms_low: Option<f64>,
    /// mean(size⁴)/mean(size²)² under the values' law; `None` where the sample cannot settle it.
    pub kurtosis: Option<f64>,
    /// Its standard error.
    pub kurtosis_se: Option<f64>,
    /// A lower bound, where it is withheld.
    pub kurtosis_low: Option<f64>,
    /// The root mean square size of these very values, which is never withheld.
    pub sample_rms: Option<f64>,
    /// Their kurtosis.
    pub sample_kurtosis: Option<f64>,
    /// The largest size.
    pub peak: Option<f64>,
    /// The peak over `sample_rms`.
    pub peak_ratio: Option<f64>,
    /// In the second of two models, `peak_ratio` over that of the same array in the first.
    pub peak_ratio_change: Option<f64>,
    /// The peak's place, with an index for each axis. It is empty for values with counts.
    pub peak_index: Vec<u64>,
    /// Up to eight rows that stand out, the worst first. Rows are counted over all the axes but the last.
    pub outlier_rows: Vec<u64>,
    /// The same for the columns, which are the last axis.
    pub outlier_columns: Vec<u64>,
    /// The tail order without those rows and columns, if there are any.
    pub order_rest: Option<f64>,
    /// Its standard error.
    pub order_rest_se: Option<f64>,
    /// The rms of the change over the rms of the values, when they are rounded to int8 with one scale.
    pub error_int8: Option<f64>,
    /// The same, with a scale for each row.
    pub error_int8_rows: Option<f64>,
    /// The same for E4M3, with one scale.
    pub error_fp8: Option<f64>,
    /// The same for int4, with a scale for each 32 values of a row.
    pub error_int4_blocks: Option<f64>,
    /// `error_int8` for normal values of the same shape.
    pub error_int8_normal: Option<f64>,
    /// `error_int8_rows` for those.
    pub error_int8_rows_normal: Option<f64>,
    /// `error_fp8` for those.
    pub error_fp8_normal: Option<f64>,
    /// `error_int4_blocks` for those.
    pub error_int4_blocks_normal: Option<f64>,
    /// Of ln(−ln P) on ln t, over the window or as far as 10 values reach.
    pub slope: Option<f64>,
    /// Its standard error.
    pub slope_se: Option<f64>,
    /// The same fit to a normal law.
    pub slope_normal: Option<f64>,
    /// The quantile at which the tail starts. It is past the one asked for where most values equal the centre.
    pub level: Option<f64>,
    /// The tail order α there: 1 for an exponential tail, 0 for a power law, and below 0 for outliers.
    pub order: Option<f64>,
    /// Its standard error.
    pub order_se: Option<f64>,
    /// The lower end of its 95% interval.
    pub order_low: Option<f64>,
    /// The upper end.
    pub order_high: Option<f64>,
    /// A normal law's order at the same level. For a sparse array, that law is pruned as the array is.
    pub order_normal: Option<f64>,
    /// Hill's index there. It is a power law's only if the order is near 0.
    pub index: Option<f64>,
    /// Its standard error.
    pub index_se: Option<f64>,
    /// What the orders and the peak come to, in words.
    pub verdict: String,
    /// The level whose order decided the verdict; `None` if the peak did, or nothing.
    pub verdict_level: Option<f64>,
    /// The same fit at this level and at deeper ones.
    pub levels: Vec<LevelResult>,
    /// The share of the sizes that reach each threshold.
    pub curve: Vec<CurvePoint>,
}

/// The tail of a sample above one quantile of its sizes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LevelResult {
    /// The quantile that was aimed at.
    pub level: f64,
    /// The size at which the tail starts.
    pub threshold: f64,
    /// The values beyond it.
    pub count: u64,
    /// The tail order α; `None` with under 25 values, or on too coarse a grid.
    pub order: Option<f64>,
    /// Its standard error; `None` if too few of the tail's values are independent.
    pub order_se: Option<f64>,
    /// The lower end of its 95% interval.
    pub order_low: Option<f64>,
    /// The upper end.
    pub order_high: Option<f64>,
    /// A normal law's order, for the same share of its values.
    pub order_normal: Option<f64>,
    /// Hill's index.
    pub index: Option<f64>,
    /// Its standard error.
    pub index_se: Option<f64>,
}
