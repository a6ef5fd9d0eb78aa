//! Spiked Gaussian inputs with a single-index teacher.
//!
//! The spikes lie along the first axes, and the teacher's direction in their span and the next
//! axis. The inputs are drawn white, and their covariance's root is folded into F.

use faer::Mat;

use super::USUAL_TEST_ROWS;
use super::sweep::Scene;
use super::trial::{Draws, Job, Rows};
use crate::compute::draw::Draw;
use crate::compute::matrix::{Host, MatrixOps};
use crate::error::Result;
use crate::rng::counter::{Purpose, key};
use crate::theory::risk::Population;

/// The teacher's direction in white coordinates: a unit vector, so its input has unit variance.
fn teacher_direction(thetas: &[f64], alphas: &[f64]) -> Vec<f64> {
    let free = (1.0 - alphas.iter().map(|alpha| alpha * alpha).sum::<f64>()).max(0.0).sqrt();
    let stretched: Vec<f64> =
        thetas.iter().zip(alphas).map(|(theta, alpha)| alpha * (1.0 + theta).sqrt()).chain([free]).collect();
    let length = stretched.iter().map(|part| part * part).sum::<f64>().sqrt();
    stretched.into_iter().map(|part| part / length).collect()
}

pub fn draw<O: MatrixOps>(ops: &O, job: &Job, scene: &Scene, trial: u64) -> Result<Draws<O::Buffer>> {
    let (settings, trials) = (&job.settings, [trial]);
    let (key, k) = (key(settings.seed), settings.most_features());
    let variance = (scene.dim as f64 + scene.thetas.iter().sum::<f64>()).recip();
    let scales: Vec<f32> =
        scene.thetas.iter().chain(&[0.0]).map(|theta| ((1.0 + theta) * variance).sqrt() as f32).collect();
    let directions: Vec<Vec<f64>> =
        job.sweep.labellings.iter().map(|labelling| teacher_direction(&scene.thetas, &labelling.alphas)).collect();
    // Only the leading coordinates reach the teacher, so the host draws those again itself.
    let along_teachers = |draw: &Draw<'_>| -> Result<Vec<Vec<f64>>> {
        let (leading, columns) =
            (Host.download(&Host.draw(&Draw { rows: scales.len(), ..draw.clone() })?)?, draw.neurons.len());
        let part = |direction: &[f64], at: usize| {
            direction.iter().zip(leading[at..].iter().step_by(columns)).map(|(a, &b)| a * f64::from(b)).sum()
        };
        Ok(directions.iter().map(|direction| (0..columns).map(|at| part(direction, at)).collect()).collect())
    };
    let weights_draw = Draw { scales: &scales, ..Draw::normal(key, Purpose::Weights, &trials, scene.dim, k) };
    let weights = ops.draw(&weights_draw)?;
    let rows = |count: usize, inputs: Purpose, noise: Purpose| -> Result<Rows<O::Buffer>> {
        let inputs = Draw::normal(key, inputs, &trials, scene.dim, count);
        let indices = along_teachers(&inputs)?;
        let label =
            |row: usize, at: usize| settings.data.teachers()[job.sweep.labellings[at].teacher].eval(indices[at][row]);
        let pre = ops.product(&ops.draw(&inputs)?.transposed(), &weights)?;
        Ok(Rows {
            pre,
            noise: ops.draw(&Draw::normal(key, noise, &trials, count, k))?,
            labels: Mat::from_fn(count, indices.len(), label),
        })
    };
    let etas = along_teachers(&weights_draw)?;
    let population = (settings.test_samples.is_none() || settings.theory || settings.moment_gaps)
        .then(|| ops.download(&ops.gram(&weights.transposed())?).map(|covariance| Population::new(&covariance, &etas)))
        .transpose()?;
    let inexact = population.as_ref().is_some_and(|population| !population.converges);
    let test_rows = settings.test_samples.or(inexact.then_some(USUAL_TEST_ROWS));
    Ok(Draws {
        train: rows(scene.train[scene.train.len() - 1], Purpose::TrainInputs, Purpose::TrainFeatureNoise)?,
        test: test_rows.map(|count| rows(count, Purpose::TestInputs, Purpose::TestFeatureNoise)).transpose()?,
        population,
        etas,
        correlations: Vec::new(),
    })
}
