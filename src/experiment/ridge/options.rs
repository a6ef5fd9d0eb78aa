//! What the user asks of a regression.

use crate::error::{Result, require};
use crate::experiment::DEFAULT_SEED;
use crate::math::sorted;
use crate::model::activation::Activation;
use crate::model::feature_model::Model;
use crate::run::inputs::Input;
use crate::setting::Setting;

pub const LARGEST_SIDE: usize = 1 << 20;
/// Of training rows, and of features.
pub const USUAL_SIDE: usize = 500;
pub const MAX_ROWS: f64 = 200_000.0;
/// Its tally, its result, and their text while they are written.
pub const BYTES_A_RESULT: f64 = 6000.0;
/// A spike stretches some features to several standard deviations.
pub const FEATURE_REACH: f64 = 20.0;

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
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ridge {
    /// The features' activations; ReLU by default.
    pub activations: Vec<Activation>,
    /// On real data `rfm-best` by default, and `rfm` too if `lambda` is given. Otherwise `rfm`, `noisy-linear` and
    /// `noisy-poly-3` to `-5`.
    pub models: Vec<Model>,
    /// Training rows m. By default 500, or three quarters of a small table, and at least one for each class.
    pub train: Vec<usize>,
    /// Features k. By default 500, or one for each column of `inputs` up to 4,096 if that is more.
    pub features: Vec<usize>,
    /// The penalty λ of the models that do not choose their own; 0.01 by default.
    pub lambda: Vec<f64>,
    /// The dimension n of synthetic data; 400 by default.
    pub dim: Vec<usize>,
    /// The spike's size θ; √n by default.
    pub theta: Vec<f64>,
    /// The spike's alignment α with the teacher; 1 by default.
    pub alpha: Vec<f64>,
    /// Several orthonormal spikes as `[θ, α]`, in place of `theta` and `alpha`.
    pub spikes: Vec<[f64; 2]>,
    /// The teacher's activation; ReLU by default.
    pub teachers: Vec<Activation>,
    /// Real data, in place of the synthetic.
    pub inputs: Option<Input>,
    /// One label a row of `inputs`: numbers, words or booleans. libsvm files and CIFAR-10 batches carry their own.
    pub labels: Option<Input>,
    /// The column of `inputs` that holds the labels, or of `labels` if that is given. It is a name, or a number from 0,
    /// or from −1 at the end.
    pub label_column: Option<String>,
    /// Keep only these two labels, as −1 and +1.
    pub classes: Option<[f64; 2]>,
    /// Or these, by name. More than two are each fitted against the rest.
    pub class_names: Vec<String>,
    /// Whether all the labels are classes. By default words are, and so are a few whole numbers.
    pub classify: Option<bool>,
    /// Give the features an unpenalised intercept. Plain ridge always has one.
    pub intercept: bool,
    /// The probability of flipping each label; 0 by default.
    pub flip: Vec<f64>,
    /// The standard deviation of noise added to the inputs; 0 by default.
    pub input_noise: Vec<f64>,
    /// Keep only this many leading rows of `inputs`.
    pub rows: Option<usize>,
    /// Leave the inputs' channels unstandardised.
    pub raw: bool,
    /// Scale each row of `inputs` to unit length first.
    pub normalize: bool,
    /// Test on this many sampled rows. By default synthetic data use the exact risk, and real
    /// data up to 2,500 unused rows.
    pub test_samples: Option<usize>,
    /// Add the deterministic equivalent, an approximation to the test error.
    pub theory: bool,
    /// Add the gaps between each surrogate's moments and its activation's.
    pub moment_gaps: bool,
    /// By default 50, or as many as a time budget allows.
    pub trials: Option<u64>,
    /// The generator's key.
    pub seed: u64,
}

impl Default for Ridge {
    fn default() -> Self {
        Self {
            activations: Vec::new(),
            models: Vec::new(),
            train: Vec::new(),
            features: Vec::new(),
            lambda: Vec::new(),
            dim: Vec::new(),
            theta: Vec::new(),
            alpha: Vec::new(),
            spikes: Vec::new(),
            teachers: Vec::new(),
            inputs: None,
            labels: None,
            label_column: None,
            classes: None,
            class_names: Vec::new(),
            classify: None,
            intercept: false,
            flip: Vec::new(),
            input_noise: Vec::new(),
            rows: None,
            raw: false,
            normalize: false,
            test_samples: None,
            theory: false,
            moment_gaps: false,
            trials: None,
            seed: DEFAULT_SEED,
        }
    }
}

/// The list without repeats, or the default if it is empty.
pub fn or_default<T: Clone + PartialEq>(given: &[T], default: Vec<T>) -> Vec<T> {
    let firsts = given.iter().enumerate().filter(|&(at, item)| !given[..at].contains(item));
    if given.is_empty() { default } else { firsts.map(|(_, item)| item.clone()).collect() }
}

pub fn sizes(setting: Setting, given: &[usize], default: usize) -> Result<Vec<usize>> {
    let values = numbers(
        setting,
        &given.iter().map(|&size| size as f64).collect::<Vec<_>>(),
        default as f64,
        1.0,
        LARGEST_SIDE as f64,
    )?;
    Ok(values.into_iter().map(|size| size as usize).collect())
}

pub fn numbers(setting: Setting, given: &[f64], default: f64, low: f64, high: f64) -> Result<Vec<f64>> {
    for value in given {
        require!(
            (low..=high).contains(value),
            "{setting} must be from {low} to {}, not {value}",
            crate::report::brief(high)
        );
    }
    Ok(if given.is_empty() { vec![default] } else { sorted(given.iter().copied()) })
}
