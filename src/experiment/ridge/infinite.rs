//! Infinitely many features. Their Gram matrix is k times the kernel K, so the prediction is K*(K + (mλ/k) I)⁻¹y.
//! The host fits it in f64 on either backend.

use faer::{Mat, MatRef, Scale};

use crate::backend::Device;
use crate::backend::cpu::Cpu;
use crate::compute::ridge::job::Job;
use crate::compute::ridge::solver::{Inverse, centred, centred_if};
use crate::compute::ridge::sweep::Place;
use crate::compute::ridge::tally::{Errors, Outcome};
use crate::error::Result;
use crate::math::linalg::{dot, product};
use crate::model::Points;
use crate::theory::kernel::require_finite;
use crate::theory::kernel_matrix::one_layer;
use crate::watch::Watch;

fn points(inputs: &[f32], dim: usize, scale: f32) -> Points {
    let point = |row: &[f32]| {
        let values: Vec<f64> = row.iter().copied().map(f64::from).collect();
        let length = dot(&values, &values).sqrt();
        (
            values.iter().map(|value| if length > 0.0 { value / length } else { 0.0 }).collect(),
            length * f64::from(scale),
        )
    };
    let (directions, stds) = inputs.chunks_exact(dim).map(point).unzip();
    Points::listed(directions, stds)
}

/// The kernel on the training rows, and from the test rows to them.
struct Kernels {
    train: Mat<f64>,
    test: Mat<f64>,
}

impl Kernels {
    /// Those of the features less their means over the training rows.
    fn centred(self) -> Self {
        let (by_column, means) = centred(self.train.as_ref());
        let shifted = Mat::from_fn(self.test.nrows(), means.len(), |i, j| self.test[(i, j)] - means[j]);
        let [train, test] = [by_column, shifted].map(|matrix| centred(matrix.transpose()).0.transpose().to_owned());
        Self { train, test }
    }
}

impl Job {
    pub fn fit_kernels(
        &self,
        device: Device<'_>,
        (dataset, trial): (usize, u64),
        model: usize,
        outcomes: &mut [Outcome],
    ) -> Result<()> {
        let (split, dim, sizes) =
            (self.split(dataset, trial)?, self.sweep.datasets[dataset].dim, &self.sweep.datasets[dataset].train);
        let [train, test] = split.parts.each_ref().map(|part| points(&part.inputs, dim, split.scale));
        // Other trials have the other threads.
        let (own_thread, most) = (Cpu::new(Some(1))?, train.stds.len());
        for (activation, phi) in self.settings.activations.iter().enumerate() {
            let kernel = |rows: &Points, columns: Option<&Points>| {
                device.check_stop()?;
                let values = own_thread.install(|| one_layer(phi, rows, columns, &Watch::default()))?;
                require_finite(phi, &values).map(|()| values)
            };
            let whole = [kernel(&train, None)?, kernel(&test, Some(&train))?];
            let [on_train, on_test] =
                whole.each_ref().map(|values| MatRef::from_row_major_slice(values, values.len() / most, most));
            for (size, &m) in sizes.iter().enumerate() {
                let kernels = Kernels {
                    train: on_train.submatrix(0, 0, m, m).to_owned(),
                    test: on_test.subcols(0, m).to_owned(),
                };
                let kernels = if self.settings.intercept { kernels.centred() } else { kernels };
                let labels = [split.parts[0].labels.subrows(0, m), split.parts[1].labels.as_ref()];
                for (features, &k) in self.settings.features.iter().enumerate() {
                    for (lambda, &penalty) in self.settings.lambda.iter().enumerate() {
                        device.check_stop()?;
                        for (labelling, errors) in
                            self.kernel_errors(&kernels, labels, penalty / k as f64)?.into_iter().enumerate()
                        {
                            outcomes[self.sweep.row(Place {
                                train: size,
                                features,
                                labelling,
                                lambda,
                                activation,
                                model,
                            })]
                            .errors = Some(errors);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Each labelling's.
    fn kernel_errors(
        &self,
        kernels: &Kernels,
        [train, test]: [MatRef<'_, f64>; 2],
        lambda: f64,
    ) -> Result<Vec<Errors>> {
        let (labels, offsets) = centred_if(self.settings.intercept, train);
        let solution = Inverse::of_gram(kernels.train.as_ref(), train.nrows() as f64 * lambda)?.apply(labels.as_ref());
        let (fitted, predicted) =
            (product(kernels.train.as_ref(), solution.as_ref()), product(kernels.test.as_ref(), solution.as_ref()));
        let missed =
            Mat::from_fn(test.nrows(), test.ncols(), |row, at| test[(row, at)] - offsets[at] - predicted[(row, at)]);
        let (residuals, charged) = (&labels - &fitted, Scale(lambda) * &fitted);
        let errors = |labelling: usize| {
            let columns = self.sweep.columns(labelling..labelling + 1);
            let mean = |each: &dyn Fn(usize) -> f64| columns.clone().map(each).sum::<f64>() / columns.len() as f64;
            let train_mse = mean(&|at| residuals.col(at).squared_norm_l2()) / train.nrows() as f64;
            let penalty = mean(&|at| dot(solution.col_as_slice(at), charged.col_as_slice(at)));
            let test =
                self.score(test.subcols(columns.start, columns.len()), missed.subcols(columns.start, columns.len()));
            Errors { train: train_mse + penalty, train_mse, test, in_f64: false }
        };
        Ok((0..self.sweep.labellings.len()).map(errors).collect())
    }
}
