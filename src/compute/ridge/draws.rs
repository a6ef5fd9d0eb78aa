//! What one trial draws, whether its data are real or synthetic.

use faer::Mat;

use super::settings::Settings;
use super::sweep::{Dataset, Labelling};
use crate::backend::Device;
use crate::compute::draw::Draw;
use crate::compute::matrix::Matrix;
use crate::error::Result;
use crate::math::largest;
use crate::rng::counter::{Purpose, key};
use crate::theory::risk::Population;

/// Which rows of a trial.
#[derive(Clone, Copy)]
pub enum Side {
    Train,
    Test,
}

impl Side {
    pub fn inputs(self) -> Purpose {
        [Purpose::TrainInputs, Purpose::TestInputs][self as usize]
    }

    /// The surrogates' noise on this many rows.
    pub fn noise(self, settings: &Settings, rows: usize) -> Draw<'static> {
        let purpose = [Purpose::TrainFeatureNoise, Purpose::TestFeatureNoise][self as usize];
        Draw::normal(key(settings.seed), purpose, rows, settings.most_features())
    }
}

/// Pre-activations and surrogate noise, rows by features, and a column for each labelling.
pub struct Rows {
    pub pre: Matrix,
    pub noise: Matrix,
    pub labels: Mat<f64>,
}

pub struct Draws {
    pub train: Rows,
    pub test: Option<Rows>,
    pub population: Option<Population>,
    /// For each labelling, each feature's ηᵢ.
    pub etas: Vec<Vec<f64>>,
    pub alignment: Alignment,
}

/// How a trial's draws lie against the labels.
#[derive(Clone, Default)]
pub struct Alignment {
    /// For each labelling and each number of features, the largest |ηᵢ|.
    pub largest_etas: Vec<Vec<f64>>,
    /// For each labelling of real data, ‖mean(xy)‖.
    pub correlations: Vec<f64>,
}

impl Alignment {
    pub fn new(settings: &Settings, etas: &[Vec<f64>], correlations: Vec<f64>) -> Self {
        let of_labelling = |etas: &Vec<f64>| {
            settings.features.iter().map(|&k| largest(etas[..k].iter().map(|eta| eta.abs()))).collect()
        };
        Self { largest_etas: etas.iter().map(of_labelling).collect(), correlations }
    }
}

/// Where the trials of real data get their rows.
pub trait Splits: Send + Sync {
    fn split_for(&self, settings: &Settings, labellings: &[Labelling], dataset: &Dataset, trial: u64) -> Result<Split>;

    /// How many rows a trial tests on, if that can differ between trials.
    fn varying_test_rows(&self, settings: &Settings, train: usize, trial: u64) -> Option<usize>;

    /// The largest size in one column of a split's labels.
    fn largest_label(&self, column: usize) -> f64;
}

/// One trial's standardised rows, for training and then for testing.
pub struct Split {
    pub parts: [Part; 2],
    /// The size of each run of equal or nearly equal training rows. Empty if all differ.
    pub groups: Vec<usize>,
    /// The standard deviation of F.
    pub scale: f32,
    /// For each labelling, E[xy] on the training rows. The label, at unit size, stands in for the
    /// teacher's input in η.
    pub directions: Vec<f32>,
    /// For each labelling, ‖mean(xy)‖.
    pub correlations: Vec<f64>,
}

pub struct Part {
    /// In row order.
    pub inputs: Vec<f32>,
    /// Each labelling has a column for each output.
    pub labels: Mat<f64>,
}

impl Split {
    /// On the host.
    pub fn draw(self, device: Device<'_>, settings: &Settings, dataset: &Dataset, trial: u64) -> Result<Draws> {
        let (scales, [train, test]) = ([self.scale], self.parts);
        let weights = Draw { scales: &scales, ..settings.weights(dataset.dim) }.on_cpu(&[trial]);
        let rows = |side: Side, Part { inputs, labels }: Part| {
            device.check_stop().map(|()| Rows {
                pre: Matrix::from_rows(&inputs, dataset.dim).times(&weights),
                noise: side.noise(settings, labels.nrows()).on_cpu(&[trial]),
                labels,
            })
        };
        let etas = Matrix::from_rows(&self.directions, dataset.dim).times(&weights).values();
        let etas: Vec<Vec<f64>> =
            etas.chunks_exact(weights.columns).map(|etas| etas.iter().map(|&eta| eta.into()).collect()).collect();
        let alignment = Alignment::new(settings, &etas, self.correlations);
        Ok(Draws {
            train: rows(Side::Train, train)?,
            test: Some(rows(Side::Test, test)?),
            population: None,
            etas,
            alignment,
        })
    }
}
