//! Ridge trials on a GPU. Many trials and models are fitted together, and only a few numbers for
//! each fit come back. The host redoes in f64 whatever those show that f32 could not do.

mod draws;
mod fit;
mod flight;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use super::USUAL_TEST_ROWS;
use super::job::Job;
use super::moments::Exact;
use super::schedule::Task;
use super::synthetic::Spiked;
use super::tally::{Alignment, Outcome, RidgeTally};
use crate::backend::batch::Batch;
use crate::backend::cpu::workers_for;
use crate::backend::gpu::{Gpu, Shader};
use crate::backend::{Device, Pending};
use crate::compute::risk::Table;
use crate::compute::stack::Stack;
use crate::compute::{draw, features};
use crate::error::Result;
use crate::math::nearest_power_of_two;
use crate::rng::draws::Recipe;
use crate::theory::scaled_series::MOST_ORDERS;
use flight::Recording;

/// What a job keeps on a device.
pub struct OnDevice {
    draw: Shader,
    /// For each activation.
    features: Vec<Shader>,
    /// Each labelling's labels are divided by this, to suit f32.
    label_units: Vec<f64>,
    /// For the exact risk, each activation's table, and a column of each labelling's Hermite coefficients.
    exact: Option<(Vec<Table>, Stack)>,
}

impl OnDevice {
    fn new(job: &Job, gpu: &Gpu) -> Result<Self> {
        let (settings, labellings) = (&job.settings, job.sweep.labellings.len());
        let label_size =
            |at: usize| job.pool.as_ref().map_or_else(|| job.teacher(at).energy.sqrt(), |pool| pool.largest_label());
        let label_units: Vec<f64> =
            (0..labellings).map(|at| nearest_power_of_two(label_size(at).max(1e-100))).collect();
        let exact = || {
            let scales = job.sweep.scenes.iter().map(|scene| Spiked::new(job, scene).likely_scales());
            let widen =
                |a: RangeInclusive<f64>, b: RangeInclusive<f64>| a.start().min(*b.start())..=a.end().max(*b.end());
            let scales = scales.reduce(widen).unwrap_or(1.0..=1.0);
            let tables =
                job.scaled.iter().map(|series| Table::new(gpu, series, scales.clone())).collect::<Result<_>>()?;
            let coefficient = |order: usize, at: usize| (job.teacher(at).coefficient(order) / label_units[at]) as f32;
            Ok((tables, Stack::constant(gpu, MOST_ORDERS, labellings, coefficient)?))
        };
        Ok(Self {
            draw: draw::shader(&Recipe::NORMAL, gpu.tuning.int64),
            features: settings.activations.iter().map(|sigma| features::shader(Some(sigma.expr()))).collect(),
            exact: settings.test_samples.is_none().then(exact).transpose()?,
            label_units,
        })
    }
}

/// Trials of one scene.
struct Order {
    scene: usize,
    tasks: Vec<Task>,
    trials: Vec<u64>,
}

/// What the device made of one trial.
struct Attempt {
    /// The number of its [`Order`].
    order: usize,
    trial: u64,
    /// Without errors where f32 was not fine enough.
    outcomes: Vec<Outcome>,
    alignment: Alignment,
    /// Whether its features are too nearly parallel for the exact moments.
    inexact: bool,
}

/// Starts a batch's trials.
pub fn submit<'a>(job: &'a Job, device: Device<'a>, gpu: &'a Gpu, batch: &Batch) -> Result<Pending<'a, RidgeTally>> {
    let scenes = job.sweep.scenes.len() as u64;
    let mut units: Vec<(usize, u64)> =
        (0..batch.blocks).map(|nth| ((batch.block(nth) % scenes) as usize, batch.block(nth) / scenes)).collect();
    units.sort_unstable();
    let order = |units: &[(usize, u64)]| Order {
        scene: units[0].0,
        tasks: job.schedule(units[0].0),
        trials: units.iter().map(|&(_, trial)| trial).collect(),
    };
    let mut orders: Vec<Order> = units.chunk_by(|a, b| a.0 == b.0).map(order).collect();
    let resident = job.resident.on(gpu, || OnDevice::new(job, gpu))?;
    let first = Recording::submit(job, &resident, device, gpu, &orders, job.settings.test_samples)?;
    Ok(Box::new(move || {
        let mut attempts = first.read(job, &resident, &orders)?;
        // Only now is it known which trials need test rows in place of the exact risk.
        let again: Vec<Attempt> =
            attempts.extract_if(.., |attempt| attempt.inexact && resident.exact.is_some()).collect();
        if !again.is_empty() {
            orders.iter_mut().for_each(|order| order.trials.clear());
            again.iter().for_each(|attempt| orders[attempt.order].trials.push(attempt.trial));
            let second = Recording::submit(job, &resident, device, gpu, &orders, Some(USUAL_TEST_ROWS))?;
            let sampled = second.read(job, &resident, &orders)?;
            attempts.extend(sampled.into_iter().map(|attempt| Attempt { inexact: true, ..attempt }));
        }
        let workers = workers_for(job.settings.bytes_per_trial());
        device.cpu.tally(attempts.len() as u64, workers, |tally: &mut RidgeTally, nth| {
            let attempt = &attempts[nth as usize];
            let order = &orders[attempt.order];
            let outcomes = finish_on_host(job, device, order, attempt)?;
            tally.resize(scenes as usize, Vec::new());
            job.add_trial(&mut tally[order.scene], &outcomes, &attempt.alignment, attempt.inexact)
        })
    }))
}

/// The host draws the same numbers again, which is quicker than reading them back.
fn finish_on_host(job: &Job, device: Device<'_>, order: &Order, attempt: &Attempt) -> Result<Vec<Outcome>> {
    let (scene, trial, mut outcomes) = (&job.sweep.scenes[order.scene], attempt.trial, attempt.outcomes.clone());
    let penalties = order.tasks.iter().flat_map(|task| &task.sizes).flat_map(|size| &size.penalties);
    if penalties.flat_map(|penalty| &penalty.rows).any(|&row| outcomes[row].errors.is_none()) {
        job.fit_the_rest(device, &order.tasks, &job.draw(device, scene, trial)?, true, &mut outcomes)?;
    }
    if job.has_moments(trial) {
        let (spiked, etas) = (Spiked::new(job, scene), &attempt.alignment.etas);
        let population = &Spiked::population(&spiked.weights().on_cpu(&[trial]), etas);
        Exact { job, trial, population, etas }.add_to(device, &order.tasks, &mut outcomes)?;
    }
    Ok(outcomes)
}
