//! What the user asks of a regression.

use std::ops::RangeInclusive;

use serde::Serialize;

use crate::model::{Activation, Model};
use crate::options::{POINTS, from_text, options};
use crate::run::Input;
use crate::stored::is_default;

pub const LARGEST_SIDE: usize = 1 << 20;
/// Of training rows, and of features.
pub const USUAL_SIDE: usize = 500;
pub const MAX_ROWS: f64 = 200_000.0;
/// Its tally, its result, and their text while they are written.
pub const BYTES_A_RESULT: f64 = 6000.0;
/// A spike stretches some features to several standard deviations.
pub const FEATURE_REACH: f64 = 20.0;
pub const THETA_RANGE: RangeInclusive<f64> = 0.0..=1e9;
pub const ALPHA_RANGE: RangeInclusive<f64> = -1.0..=1.0;
const SYNTHETIC: &str = "Synthetic data";

options! {
    /// Ridge regression on random features, on spiked Gaussian data or on one's own.
    /// The run sweeps the product of all the lists. An empty list takes its default.
    ///
    /// ```
    /// use widetail::results::SurrogateVerdict;
    /// use widetail::{Model, Ridge, RunOptions};
    ///
    /// let mut ridge = Ridge::default();
    /// (ridge.dim, ridge.train, ridge.features) = (vec![50], vec![100], vec![200]);
    /// ridge.models = vec![Model::Rfm, Model::NoisyLinear];
    /// let report = ridge.run(&RunOptions::default())?;
    /// assert_eq!(report.ridge_results().unwrap()[0].verdict, Some(SurrogateVerdict::Nonlinear));
    /// # Ok::<(), widetail::Error>(())
    /// ```
    #[derive(Debug, Serialize)]
    pub struct Ridge {
        /// The features' activations, as names or expressions in x. By default relu.
        #[arg(short = 'a', value_name = "ACTIVATION")]
        pub activations as "activation": Vec<Activation>;
        /// Any of rfm-best, rfm, noisy-linear, noisy-poly-L, oracle-linear, oracle-cubic, rfm-tuned and kernel. rfm is the random features, and noisy-poly-4 their cubic surrogate. On real
        /// data rfm-best by default, and rfm too if `lambda` is given. Otherwise rfm, noisy-linear and noisy-poly-3 to -5.
        #[arg(value_name = "MODEL", value_delimiter = ',')]
        pub models as "model": Vec<Model>;
        /// Training rows m. By default 500, or three quarters of a small table, and at least one for each class.
        pub train: Vec<usize>, in 1..=LARGEST_SIDE;
        /// Features k. By default 500, or one for each column of `inputs` up to 4,096 if that is more.
        pub features: Vec<usize>, in 1..=LARGEST_SIDE;
        /// The penalty λ of the models that do not choose their own; 0.01 by default.
        pub lambda: Vec<f64>, in 0.0..=1e12;
        /// Give the features an unpenalised intercept. Plain ridge always has one.
        #[serde(skip_serializing_if = "is_default")]
        pub intercept: bool;
        /// Independent draws. By default 50, or as many as `time` allows.
        #[serde(skip_serializing)]
        pub trials: Option<u64>;
        /// Test on this many sampled rows. By default synthetic data use the exact risk, and real data up to 2,500 unused
        /// rows.
        #[arg(value_name = "N")]
        pub test_samples: Option<usize>, in 1..=LARGEST_SIDE;
        /// The seed of the random numbers; 0 by default.
        pub seed: u64;
        /// The dimension n of synthetic data; 400 by default.
        #[arg(help_heading = SYNTHETIC)]
        #[serde(skip_serializing)]
        pub dim: Vec<usize>, in 1..=LARGEST_SIDE;
        /// The extra variance θ of the inputs along one direction, the spike; √n by default.
        #[arg(help_heading = SYNTHETIC)]
        #[serde(skip_serializing)]
        pub theta: Vec<f64>, in THETA_RANGE;
        /// The cosine α between the spike and the direction that gives the labels; 1 by default.
        #[arg(help_heading = SYNTHETIC)]
        #[serde(skip_serializing)]
        pub alpha: Vec<f64>, in ALPHA_RANGE;
        /// One spike's θ and α, in place of `theta` and `alpha`. Repeat it for several orthonormal spikes. It does not sweep.
        #[arg(value_name = "THETA:ALPHA", value_parser = from_text::<[f64; 2]>, help_heading = SYNTHETIC)]
        #[serde(skip_serializing)]
        pub spikes as "spike": Vec<[f64; 2]>;
        /// The functions that give the labels from that direction; relu by default.
        #[arg(value_name = "ACTIVATION", help_heading = SYNTHETIC)]
        #[serde(skip_serializing)]
        pub teachers as "teacher": Vec<Activation>;
        /// Add the deterministic equivalent, an approximation to the test error.
        #[arg(help_heading = SYNTHETIC)]
        pub theory: bool;
        /// Add the gaps between each surrogate's moments and its activation's.
        #[arg(help_heading = SYNTHETIC)]
        pub moment_gaps: bool;
        /// Points of your own, one a row. In a shell, - is standard input.
        #[arg(value_name = "FILE", help_heading = POINTS)]
        #[serde(skip)]
        pub inputs: Option<Input>;
        /// Keep only this many leading rows.
        #[arg(value_name = "N", help_heading = POINTS)]
        #[serde(skip_serializing)]
        pub rows: Option<usize>, in 1.0..=f64::MAX;
        /// Scale each row to unit length.
        #[arg(help_heading = POINTS)]
        #[serde(skip_serializing)]
        pub normalize: bool;
        /// One label a row of `inputs`: numbers, words or booleans. libsvm files and CIFAR-10 batches carry their own.
        #[arg(value_name = "FILE", help_heading = POINTS)]
        #[serde(skip)]
        pub labels: Option<Input>;
        /// The column that holds the labels, in `labels` if that is given: a name, or a number from 0 or from -1 at the end.
        #[arg(value_name = "NAME|NUMBER", help_heading = POINTS)]
        #[serde(skip_serializing)]
        pub label_column: Option<String>;
        /// Keep only these classes. Two are fitted as -1 and +1, and of more than two each is fitted against the rest. In a shell or Python, all keeps every
        /// label as a class, and none fits them as values.
        #[arg(value_name = "A,B,...", value_delimiter = ',', help_heading = POINTS)]
        #[serde(skip_serializing)]
        pub class_names as "classes": Vec<String>;
        /// Whether all the labels are classes. By default words are, and so are a few whole numbers.
        #[arg(skip)]
        #[serde(skip_serializing)]
        pub classify: Option<bool>;
        /// The probability of flipping each label; 0 by default.
        #[arg(help_heading = POINTS)]
        #[serde(skip_serializing)]
        pub flip: Vec<f64>, in 0.0..=1.0;
        /// The standard deviation of noise added to the inputs; 0 by default.
        #[arg(help_heading = POINTS)]
        #[serde(skip_serializing)]
        pub input_noise: Vec<f64>, in 0.0..=1e9;
        /// Do not standardise the inputs.
        #[arg(help_heading = POINTS)]
        #[serde(skip_serializing)]
        pub raw: bool;
    }
}

/// The list without repeats, or the default if it is empty.
pub fn or_default<T: Clone + PartialEq>(given: &[T], default: Vec<T>) -> Vec<T> {
    let firsts = given.iter().enumerate().filter(|&(at, item)| !given[..at].contains(item));
    if given.is_empty() { default } else { firsts.map(|(_, item)| item.clone()).collect() }
}

/// The list in rising order without repeats, or the default if it is empty.
pub fn rising<T: Copy + PartialOrd>(given: &[T], default: T) -> Vec<T> {
    let mut values = or_default(given, vec![default]);
    values.sort_by(|a, b| a.partial_cmp(b).expect("the range leaves out NaN"));
    values
}
