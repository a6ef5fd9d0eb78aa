//! Ridge trials on a GPU. Many trials and models are fitted together, and only a few numbers for
//! each fit come back. The host redoes in f64 whatever those show that f32 could not do.

mod baseline;
mod cache;
mod draws;
mod fit;
mod stacked;
mod trial_group;

use std::sync::Arc;

use super::job::Job;
use super::settings::USUAL_TEST_ROWS;
use super::tally::{Outcome, RidgeTally};
use crate::backend::batch::Batch;
use crate::backend::gpu::Gpu;
use crate::backend::{Device, Pending};
use crate::error::Result;
use crate::memory::workers_for;
pub use cache::OnDevice;
use trial_group::{Attempt, Order, Recording};

/// Starts a batch's trials.
pub fn submit<'a>(
    job: &'a Arc<Job>,
    cache: Arc<OnDevice>,
    device: Device<'a>,
    gpu: &'a Gpu,
    batch: &Batch,
) -> Result<Pending<'a, RidgeTally>> {
    let datasets = job.sweep.datasets.len() as u64;
    let unit = |nth: u64| {
        let (dataset, trial) = ((batch.block(nth) % datasets) as usize, batch.block(nth) / datasets);
        // Trials are fitted together only if they test on as many rows, and equal rows make that vary.
        let train = job.sweep.datasets[dataset].train[0];
        (dataset, job.pool.as_ref().and_then(|pool| pool.varying_test_rows(&job.settings, train, trial)), trial)
    };
    let mut units: Vec<(usize, Option<usize>, u64)> = (0..batch.blocks).map(unit).collect();
    units.sort_unstable();
    let order = |units: &[(usize, Option<usize>, u64)]| Order {
        dataset: units[0].0,
        tasks: job.schedule(units[0].0),
        trials: units.iter().map(|&(.., trial)| trial).collect(),
    };
    let mut orders: Vec<Order> = units.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).map(order).collect();
    let first = Recording::submit(job, &cache, device, gpu, &orders, job.settings.test_samples)?;
    Ok(Box::new(move || {
        let mut attempts = first.read(job, &cache, &orders)?;
        // Only now is it known which trials need test rows in place of the exact risk.
        let again: Vec<Attempt> = attempts.extract_if(.., |attempt| attempt.inexact && cache.exact.is_some()).collect();
        if !again.is_empty() {
            orders.iter_mut().for_each(|order| order.trials.clear());
            again.iter().for_each(|attempt| orders[attempt.order].trials.push(attempt.trial));
            let second = Recording::submit(job, &cache, device, gpu, &orders, Some(USUAL_TEST_ROWS))?;
            let sampled = second.read(job, &cache, &orders)?;
            attempts.extend(sampled.into_iter().map(|attempt| Attempt { inexact: true, ..attempt }));
        }
        let workers = workers_for(job.settings.bytes_per_trial());
        device.cpu.tally(attempts.len() as u64, workers, |tally: &mut RidgeTally, nth| {
            let attempt = &attempts[nth as usize];
            let order = &orders[attempt.order];
            let outcomes = finish_on_host(job, device, order, attempt)?;
            tally.resize(datasets as usize, Vec::new());
            job.add_trial(&mut tally[order.dataset], &outcomes, &attempt.alignment, attempt.inexact);
            Ok(())
        })
    }))
}

/// The host draws the same numbers again, which is quicker than reading them back.
fn finish_on_host(job: &Arc<Job>, device: Device<'_>, order: &Order, attempt: &Attempt) -> Result<Vec<Outcome>> {
    let (at, trial, mut outcomes) = (order.dataset, attempt.trial, attempt.outcomes.clone());
    let penalties = order.tasks.iter().flat_map(|task| &task.sizes).flat_map(|size| &size.penalties);
    let is_unfitted = penalties.flat_map(|penalty| &penalty.rows).any(|&row| outcomes[row].errors.is_none());
    let (baselines, settings) = (attempt.baselines.clone(), &job.settings);
    let has_host_work = settings.data.is_real() || settings.has_fits_apart() || settings.has_moments(trial);
    if !is_unfitted && !has_host_work && baselines.iter().all(Option::is_some) {
        return job.finish_baselines(device, at, trial, baselines, &mut outcomes).map(|()| outcomes);
    }
    job.on_host(device, move |job, host| {
        let (dataset, tasks) = (&job.sweep.datasets[at], job.schedule(at));
        if is_unfitted {
            job.fit_the_rest(host, &tasks, &job.draw(host, dataset, trial)?, true, &mut outcomes)?;
        }
        job.finish_baselines(host, at, trial, baselines, &mut outcomes)?;
        (job.host_work)(job, host, (at, trial), None, &mut outcomes).map(|()| outcomes)
    })
}
