//! `rfm-tuned` on a labelled table: each trial chooses λ by leaving out its training rows one at a time.

use faer::Mat;

use super::job::{Form, Job};
use super::leave_one_out::Decomposed;
use super::solver::residuals;
use super::sweep::Place;
use super::tally::{Errors, Outcome};
use super::trial::Mapped;
use crate::backend::Device;
use crate::error::Result;

impl Job {
    pub fn fit_tuned(
        &self,
        device: Device<'_>,
        (scene, trial): (usize, u64),
        model: usize,
        outcomes: &mut [Outcome],
    ) -> Result<()> {
        let draws = self.draw(device, &self.sweep.scenes[scene], trial)?;
        for activation in 0..self.settings.activations.len() {
            let mapped = Mapped::new(self, &draws, &Form::Plain(activation));
            let ((test, test_rows), m) =
                (mapped.test.as_ref().zip(draws.test.as_ref()).expect("real data have test rows"), mapped.train.rows);
            for (features, &k) in self.settings.features.iter().enumerate() {
                device.check_stop()?;
                let train = mapped.train.corner(m, k);
                let decomposed = Decomposed::new(train.item(0), self.settings.intercept)?;
                for labelling in 0..self.sweep.labellings.len() {
                    let columns = self.sweep.columns(labelling..labelling + 1);
                    let [labels, test_labels] =
                        [&draws.train, test_rows].map(|rows| rows.labels.subcols(columns.start, columns.len()));
                    let penalty = decomposed.best_penalty(labels);
                    let (readouts, intercepts) = decomposed.fit(labels, penalty);
                    let mean_square = |all: &Mat<f64>| all.squared_norm_l2() / columns.len() as f64;
                    let train_mse = mean_square(&residuals(&train, labels, &readouts, &intercepts)) / m as f64;
                    let test = self.score(test_labels, residuals(test, test_labels, &readouts, &intercepts).as_ref());
                    let errors =
                        Errors { train: train_mse + penalty * mean_square(&readouts), train_mse, test, in_f64: false };
                    for lambda in 0..self.settings.lambda.len() {
                        let outcome = &mut outcomes
                            [self.sweep.row(Place { train: 0, features, labelling, lambda, activation, model })];
                        (outcome.errors, outcome.penalty) = (Some(errors), Some(penalty));
                    }
                }
            }
        }
        Ok(())
    }
}
