//! The product of the swept parameters, arranged by the work that they share.
//!
//! A dataset has its own pre-activations. Within it, sizes are corners of one matrix, penalties
//! share a Gram matrix, and labellings share its factorisation.

use std::ops::Range;

use super::settings::{Data, Settings, Spike};

pub struct Dataset {
    pub dim: usize,
    /// Real data have one size a dataset, since they are standardised on their training rows.
    pub train: Vec<usize>,
    pub thetas: Vec<f64>,
    pub input_noise: f64,
}

impl Dataset {
    pub fn most_rows(&self) -> usize {
        self.train[self.train.len() - 1]
    }
}

/// One way to label a dataset's rows.
#[derive(Default)]
pub struct Labelling {
    pub alphas: Vec<f64>,
    pub teacher: usize,
    pub flip: f64,
}

/// A row of a dataset's results, as a place in each list.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub train: usize,
    pub features: usize,
    pub labelling: usize,
    pub lambda: usize,
    pub activation: usize,
    pub model: usize,
}

pub struct Sweep {
    pub datasets: Vec<Dataset>,
    pub labellings: Vec<Labelling>,
    /// The length of each list, in the order of [`Place`].
    sides: [usize; 6],
    outputs: usize,
}

impl Sweep {
    /// The results over all datasets, counted without making any.
    pub fn count_rows(settings: &Settings) -> f64 {
        let of_data = match &settings.data {
            Data::Synthetic { dim, theta, alpha, teachers, .. } => {
                vec![dim.len(), theta.len(), alpha.len(), teachers.len()]
            }
            Data::Real { flip, input_noise, .. } => vec![flip.len(), input_noise.len()],
        };
        let Settings { train, features, lambda, activations, models, .. } = settings;
        let shared = [train.len(), features.len(), lambda.len(), activations.len(), models.len()];
        of_data.into_iter().chain(shared).map(|len| len.max(1) as f64).product()
    }

    pub fn new(settings: &Settings) -> Self {
        let (mut datasets, mut labellings) = (Vec::new(), Vec::new());
        match &settings.data {
            Data::Synthetic { dim, theta, alpha, spikes, teachers } => {
                let one_each = |values: &[f64]| values.iter().map(|&value| vec![value]).collect::<Vec<_>>();
                let all_spikes = |part: fn(&Spike) -> f64| vec![spikes.iter().map(part).collect()];
                for &dim in dim {
                    let usual = [(dim as f64).sqrt()];
                    let thetas = if spikes.is_empty() {
                        one_each(if theta.is_empty() { &usual } else { theta })
                    } else {
                        all_spikes(|spike| spike.theta)
                    };
                    datasets.extend(thetas.into_iter().map(|thetas| Dataset {
                        dim,
                        train: settings.train.clone(),
                        thetas,
                        input_noise: 0.0,
                    }));
                }
                for alphas in if spikes.is_empty() { one_each(alpha) } else { all_spikes(|spike| spike.alpha) } {
                    labellings.extend((0..teachers.len()).map(|teacher| Labelling {
                        alphas: alphas.clone(),
                        teacher,
                        flip: 0.0,
                    }));
                }
            }
            Data::Real { dim, flip, input_noise, .. } => {
                for &rows in &settings.train {
                    datasets.extend(input_noise.iter().map(|&input_noise| Dataset {
                        dim: *dim,
                        train: vec![rows],
                        thetas: Vec::new(),
                        input_noise,
                    }));
                }
                labellings.extend(flip.iter().map(|&flip| Labelling { flip, ..Labelling::default() }));
            }
        }
        let Settings { features, lambda, activations, models, .. } = settings;
        let sides =
            [datasets[0].train.len(), features.len(), labellings.len(), lambda.len(), activations.len(), models.len()];
        Self { datasets, labellings, sides, outputs: settings.outputs }
    }

    /// The columns of labels that some labellings have.
    pub fn columns(&self, labellings: Range<usize>) -> Range<usize> {
        labellings.start * self.outputs..labellings.end * self.outputs
    }

    /// How many results one dataset has.
    pub fn rows(&self) -> usize {
        self.sides.iter().product()
    }

    /// The rows of one dataset. The model varies fastest.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        (0..self.rows()).map(|row: usize| {
            let digit = |at: usize| row / self.sides[at + 1..].iter().product::<usize>() % self.sides[at];
            let [train, features, labelling, lambda, activation, model] = std::array::from_fn(digit);
            Place { train, features, labelling, lambda, activation, model }
        })
    }

    pub fn row(&self, Place { train, features, labelling, lambda, activation, model }: Place) -> usize {
        [train, features, labelling, lambda, activation, model]
            .into_iter()
            .zip(self.sides)
            .fold(0, |row, (digit, side)| row * side + digit)
    }
}
