//! What one trial draws, whether its data are real or synthetic.

use faer::Mat;

use super::settings::Settings;
use crate::compute::draw::Draw;
use crate::compute::matrix::Matrix;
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
    pub alignment: Alignment,
}

/// How a trial's draws lie against the labels.
#[derive(Clone, Default)]
pub struct Alignment {
    /// For each labelling, each feature's ηᵢ.
    pub etas: Vec<Vec<f64>>,
    /// For each labelling of real data, ‖mean(xy)‖.
    pub correlations: Vec<f64>,
}
