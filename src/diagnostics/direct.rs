//! Experiments on a given device, with no folder and no loop around them.

use std::sync::Arc;

use rand::RngExt;

use crate::backend::Device;
use crate::backend::batch::{Batch, BatchJob};
use crate::data::Table;
use crate::error::Result;
use crate::report::results::Listed;
use crate::rng::counter::Purpose;
use crate::rng::host::Stream;
use crate::run::{Experiment, Loaded, RunOptions};
use crate::watch::Watch;

/// An experiment's plan and job.
pub fn prepare<E: Experiment>(settings: &E, tables: &[Arc<Table>], device: Device<'_>) -> Result<(E::Plan, E::Job)> {
    device.gpu.iter().for_each(|gpu| gpu.begin_job());
    let plan = settings.plan(tables, device, &RunOptions::default())?;
    settings.job(&plan, tables, &Default::default()).map(|job| (plan, job))
}

/// Points that are all somewhat alike, as images are.
pub fn scattered_points(rows: usize, columns: usize) -> Result<Table> {
    let mut stream = Stream::new(0, Purpose::TrainInputs, 0);
    Table::from_values((0..rows * columns).map(|_| stream.random_range(-0.2..0.8)).collect(), columns)
}

/// The plan, and the tally of one batch of `count` samples or trials.
pub fn tally<E: Experiment>(
    (settings, _, loaded): &(E, E::View, Loaded),
    device: Device<'_>,
    count: u64,
) -> Result<(E::Plan, E::Tally)> {
    let (plan, job) = prepare(settings, &loaded.tables, device)?;
    let pace = settings.pace(&plan);
    job.sample(device, &Batch::covering(0..count * pace.units_each, pace.block_len)).map(|tally| (plan, tally))
}

/// That batch's results. `T` is the experiment's type of result.
pub fn results<E: Experiment, T: Clone + Listed>(
    resolved @ (settings, view, _): &(E, E::View, Loaded),
    device: Device<'_>,
    count: u64,
) -> Result<Vec<T>> {
    let (plan, tally) = tally(resolved, device, count)?;
    let findings = settings.findings(&plan, &tally, view, &Watch::default().begin("checking", 0))?;
    Ok(T::among(&findings.results).expect("the caller names the experiment's own type").to_vec())
}
