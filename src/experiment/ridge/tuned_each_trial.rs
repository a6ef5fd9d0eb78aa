//! `rfm-best`, and `rfm-tuned` on real data: each trial tunes them by leaving out its training rows one at a time.

use faer::{Mat, MatRef};

use crate::backend::Device;
use crate::compute::draw::Draw;
use crate::compute::features::FeatureMap;
use crate::compute::matrix::Matrix;
use crate::compute::ridge::job::Job;
use crate::compute::ridge::solver::residuals;
use crate::compute::ridge::sweep::Place;
use crate::compute::ridge::tally::{Errors, Outcome};
use crate::error::Result;
use crate::model::Model;
use crate::regression::linear::Decomposed;
use crate::rng::counter::{Purpose, key};

/// The standard deviations of the bias that `rfm-best` tries, where the rest of a pre-activation has 1. Images favour the
/// first, and smooth functions of a few columns the last. Each costs an eigendecomposition, so the search ends at
/// the first that does not help.
const BIAS_SCALES: [f32; 3] = [0.25, 1.0, 2.0];
/// Tuning `rfm-best` on more classes than this costs more, and changes little.
const MAX_TUNED_OUTPUTS: usize = 16;

/// One labelling's fit at one scale of the bias, with its best penalty.
struct Candidate {
    left_out_error: f64,
    bias: f32,
    penalty: f64,
    readouts: Mat<f64>,
    intercepts: Vec<f64>,
}

/// A trial's pre-activations without a bias, and its labels: for training, and then for testing.
struct Problem<'a> {
    job: &'a Job,
    pre: [Matrix; 2],
    labels: [Mat<f64>; 2],
    groups: Vec<usize>,
    biases: Vec<f32>,
    is_best: bool,
}

impl Job {
    pub fn fit_tuned(
        &self,
        device: Device<'_>,
        (dataset, trial): (usize, u64),
        model: usize,
        outcomes: &mut [Outcome],
    ) -> Result<()> {
        let (settings, split, dataset) = (&self.settings, self.split(dataset, trial)?, &self.sweep.datasets[dataset]);
        let weights = Draw { scales: &[split.scale], ..settings.weights(dataset.dim) }.on_cpu(&[trial]);
        let biases = Draw::normal(key(settings.seed), Purpose::FeatureBiases, 1, settings.most_features());
        let problem = Problem {
            job: self,
            pre: split.parts.each_ref().map(|part| Matrix::from_rows(&part.inputs, dataset.dim).times(&weights)),
            labels: split.parts.map(|part| part.labels),
            groups: split.groups,
            biases: biases.on_cpu(&[trial]).values(),
            is_best: settings.models[model] == Model::RfmBest,
        };
        for place in self.sweep.places().filter(|place| place.model == model && place.labelling + place.lambda == 0) {
            let shape = [dataset.train[place.train], settings.features[place.features]];
            for (labelling, best) in problem.best(device, place.activation, shape)?.into_iter().enumerate() {
                // With none, the features overflowed.
                let Some(best) = best else { continue };
                let errors = problem.errors(place.activation, shape, labelling, &best);
                for lambda in 0..settings.lambda.len() {
                    let outcome = &mut outcomes[self.sweep.row(Place { labelling, lambda, ..place })];
                    (outcome.errors, outcome.penalty) = (Some(errors), Some(best.penalty));
                    outcome.bias = problem.is_best.then_some(best.bias.into());
                }
            }
        }
        Ok(())
    }
}

impl Problem<'_> {
    fn features(&self, side: usize, activation: usize, bias: f32) -> Matrix {
        let expr = self.job.settings.activations[activation].expr();
        self.pre[side].shifted(&self.biases, bias).features(&FeatureMap::Activation { expr, scalings: &[[1.0; 2]] })
    }

    fn labels(&self, side: usize, labelling: usize) -> MatRef<'_, f64> {
        let columns = self.job.sweep.columns(labelling..labelling + 1);
        self.labels[side].subcols(columns.start, columns.len())
    }

    /// Each labelling's candidate with the least leave-one-out error, on m rows and k features.
    fn best(&self, device: Device<'_>, activation: usize, [m, k]: [usize; 2]) -> Result<Vec<Option<Candidate>>> {
        let mut all: Vec<Option<Candidate>> = self.job.sweep.labellings.iter().map(|_| None).collect();
        let mut previous = 0.0;
        for &bias in if self.is_best { &BIAS_SCALES[..] } else { &[0.0] } {
            device.check_stop()?;
            let features = self.features(0, activation, bias).corner(m, k);
            if !features.item(0).is_all_finite() {
                continue;
            }
            let intercept = self.is_best || self.job.settings.intercept;
            let decomposed = Decomposed::of_singles(features.item(0), intercept)?.grouped(&self.groups);
            // A labelling's result must not depend on which others are there.
            let is_open = |best: &Option<Candidate>| best.as_ref().is_none_or(|best| best.bias == previous);
            for (labelling, best) in all.iter_mut().enumerate().filter(|(_, best)| is_open(best)) {
                let labels = self.labels(0, labelling).subrows(0, m);
                let tuned = if self.is_best { labels.ncols().min(MAX_TUNED_OUTPUTS) } else { labels.ncols() };
                let spaced = Mat::from_fn(m, tuned, |row, at| labels[(row, at * labels.ncols() / tuned)]);
                let (penalty, left_out_error) = decomposed.best_penalty(spaced.as_ref());
                if best.as_ref().is_none_or(|best| left_out_error < best.left_out_error) {
                    let (readouts, intercepts) = decomposed.fit(labels, penalty);
                    *best = Some(Candidate { left_out_error, bias, penalty, readouts, intercepts });
                }
            }
            if all.iter().flatten().all(|best| best.bias != bias) {
                break;
            }
            previous = bias;
        }
        Ok(all)
    }

    fn errors(&self, activation: usize, [m, k]: [usize; 2], labelling: usize, fit: &Candidate) -> Errors {
        let (labels, test_labels) = (self.labels(0, labelling).subrows(0, m), self.labels(1, labelling));
        let [train, test] = [0, 1].map(|side| self.features(side, activation, fit.bias));
        let mean_square = |all: &Mat<f64>| all.squared_norm_l2() / labels.ncols() as f64;
        let train_mse = mean_square(&residuals(&train.corner(m, k), labels, &fit.readouts, &fit.intercepts)) / m as f64;
        let test = self.job.score(test_labels, residuals(&test, test_labels, &fit.readouts, &fit.intercepts).as_ref());
        Errors { train: train_mse + fit.penalty * mean_square(&fit.readouts), train_mse, test, in_f64: false }
    }
}
