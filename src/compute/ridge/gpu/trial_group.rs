//! Records a batch's schedules in flights: as many trials of a dataset as memory has room for. In a
//! group, tasks with the same outline are stacked and fitted together, with the trial varying fastest.

use std::collections::BTreeMap;

use faer::Mat;

use super::baseline::LinearFits;
use super::cache::OnDevice;
use super::draws::{Drawer, Draws};
use super::fit::Claim;
use super::stacked::{Round, record_stack};
use crate::backend::Device;
use crate::backend::gpu::{Demand, Gpu, Readings, Submitted};
use crate::compute::ridge::draws::Alignment;
use crate::compute::ridge::job::Job;
use crate::compute::ridge::schedule::Task;
use crate::compute::ridge::synthetic::Spiked;
use crate::compute::ridge::tally::{Baselines, Errors, Outcome};
use crate::compute::risk::{self, SPECTRUM_ROWS};
use crate::compute::stack::{Fetched, bytes};
use crate::error::Result;
use crate::memory::workers_for;
use crate::theory::risk::orders_for;

/// More would leave room for fewer trials, and gain nothing.
const MAX_STACKED: usize = 16;

/// Trials of one dataset.
pub struct Order {
    pub dataset: usize,
    pub tasks: Vec<Task>,
    pub trials: Vec<u64>,
}

/// What the device made of one trial.
pub struct Attempt {
    /// The number of its [`Order`].
    pub order: usize,
    pub trial: u64,
    /// Without errors where f32 was not fine enough.
    pub outcomes: Vec<Outcome>,
    pub baselines: Baselines,
    pub alignment: Alignment,
    /// Whether its features are too nearly parallel for the exact moments.
    pub inexact: bool,
}

struct TrialGroup {
    order: usize,
    trials: Vec<u64>,
    findings: Option<risk::Findings>,
    rounds: Vec<Round>,
    linear: LinearFits,
    /// These three are as in [`Draws`].
    largest_etas: Fetched,
    correlations: Vec<Vec<f64>>,
    labels: Vec<Mat<f64>>,
}

/// Groups of trials that the device has been given.
pub struct Recording<'a> {
    trial_groups: Vec<TrialGroup>,
    submitted: Submitted<'a>,
}

/// What one trial needs for its draws, and for each task that is stacked.
fn demands(job: &Job, order: &Order, test_rows: Option<usize>) -> [Demand; 2] {
    let (dataset, k) = (&job.sweep.datasets[order.dataset], job.settings.most_features());
    let (n, m, test) = (dataset.dim, dataset.most_rows(), test_rows.unwrap_or(0));
    let population = if job.settings.needs_population() { bytes(k, k) } else { 0.0 };
    let vectors = bytes(m.max(3 * k).max(test), job.sweep.columns(0..job.sweep.labellings.len()).len());
    let linear = if job.pool.is_none() { bytes(m.min(n), m.min(n)) } else { 0.0 };
    let (train, sampled, gram) =
        (bytes(m, k).max(bytes(k, m)), bytes(test, k).max(bytes(k, test)), bytes(m.min(k), m.min(k)));
    let inputs = bytes(n, m.max(test)).max(bytes(m.max(test), n));
    let demand = |buffers: &[(f64, f64)], work: f64| Demand {
        bytes: buffers.iter().map(|(copies, bytes)| copies * bytes).sum(),
        largest: buffers.iter().map(|&(_, bytes)| bytes).fold(0.0, f64::max),
        work,
    };
    let sizes = order.tasks.iter().flat_map(|task| &task.sizes);
    let fits = sizes.map(|size| {
        let [long, short] = [size.m.max(size.k), size.m.min(size.k)].map(|side| side as f64);
        short * short * long / 2.0 + size.penalties.len() as f64 * short * (short * short / 3.0 + 200.0 * long)
    });
    let work = fits.sum::<f64>() + (n * k) as f64 * (m + test + k / 2) as f64;
    [
        demand(
            &[
                (4.0, inputs),
                (2.0, linear),
                (1.0, bytes(n, k)),
                (2.0, train),
                (2.0, sampled),
                (1.0, population),
                (3.0, vectors),
            ],
            work,
        ),
        demand(
            &[
                (if job.settings.intercept { 4.0 } else { 2.0 }, train),
                (1.0, sampled),
                (2.0, gram),
                (1.0, population),
                (1.0, bytes(SPECTRUM_ROWS, k)),
                (13.0, vectors),
            ],
            0.0,
        ),
    ]
}

/// The tasks' numbers, in stacks of at most `most`.
fn stacks(tasks: &[Task], most: usize) -> Vec<Vec<usize>> {
    let mut alike: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    tasks.iter().enumerate().for_each(|(at, task)| alike.entry(task.outline()).or_default().push(at));
    alike.values().flat_map(|tasks| tasks.chunks(most)).map(<[usize]>::to_vec).collect()
}

impl<'a> Recording<'a> {
    pub fn submit(
        job: &Job,
        cache: &OnDevice,
        device: Device<'a>,
        gpu: &'a Gpu,
        orders: &[Order],
        test_rows: Option<usize>,
    ) -> Result<Self> {
        let (trial_groups, submitted) = gpu.record(device.stop, |recorder| {
            let mut trial_groups = Vec::new();
            for (at, order) in orders.iter().enumerate() {
                let [draws, task] = demands(job, order, test_rows);
                let stacks = stacks(
                    &order.tasks,
                    recorder.room_for(Demand { bytes: draws.bytes + task.bytes, ..task }).min(MAX_STACKED),
                );
                let stacked = stacks.iter().map(Vec::len).max().unwrap_or(1) as f64;
                let largest = draws.largest.max(stacked * task.largest);
                let each = Demand { bytes: draws.bytes + stacked * task.bytes, largest, ..draws };
                // Real rows pass through the host's memory too.
                let on_host = job.pool.as_ref().map_or(usize::MAX, |_| workers_for(4.0 * draws.bytes));
                for trials in order.trials.chunks(recorder.at_once(order.trials.len(), each).min(on_host)) {
                    device.check_stop()?;
                    let draws =
                        Drawer::record(recorder, job, cache, &job.sweep.datasets[order.dataset], trials, test_rows)?;
                    let mut rounds = Vec::new();
                    for stack in &stacks {
                        rounds.extend(record_stack(recorder, job, cache, &draws, &order.tasks, stack)?);
                    }
                    let linear = LinearFits::record(recorder, job, cache, order.dataset, &draws)?;
                    let findings = draws.population.map(|(population, _)| population.fetch(recorder)).transpose()?;
                    let Draws { largest_etas, correlations, labels, .. } = draws;
                    trial_groups.push(TrialGroup {
                        order: at,
                        trials: trials.to_vec(),
                        largest_etas,
                        correlations,
                        findings,
                        rounds,
                        linear,
                        labels,
                    });
                    recorder.submit_if_worthwhile()?;
                }
            }
            Ok(trial_groups)
        })?;
        Ok(Self { trial_groups, submitted })
    }

    /// Waits for the device.
    pub fn read(self, job: &Job, cache: &OnDevice, orders: &[Order]) -> Result<Vec<Attempt>> {
        let (readings, mut attempts) = (self.submitted.wait()?, Vec::new());
        for trial_group in self.trial_groups {
            let spiked =
                job.pool.is_none().then(|| Spiked::new(job, &job.sweep.datasets[orders[trial_group.order].dataset]));
            for nth in 0..trial_group.trials.len() {
                let findings = trial_group.findings.as_ref();
                let inexact = findings.is_some_and(|findings| !orders_for(findings.closest(&readings, nth)).1);
                let mut outcomes = vec![Outcome::default(); job.sweep.rows()];
                if findings.is_none_or(|findings| findings.is_covered(&readings, nth)) {
                    trial_group.accept(job, cache, &orders[trial_group.order].tasks, &readings, nth, &mut outcomes);
                }
                let baselines = match &spiked {
                    Some(spiked) => trial_group.linear.read(job, cache, spiked, &readings, nth),
                    None => job.open_baselines(),
                };
                let alignment = trial_group.alignment(job, &readings, nth);
                attempts.push(Attempt {
                    order: trial_group.order,
                    trial: trial_group.trials[nth],
                    outcomes,
                    baselines,
                    alignment,
                    inexact,
                });
            }
        }
        Ok(attempts)
    }
}

impl TrialGroup {
    fn alignment(&self, job: &Job, readings: &Readings, nth: usize) -> Alignment {
        let of_labelling = |at: usize| {
            (0..job.settings.features.len()).map(|size| self.largest_etas.entry(readings, nth, size, at)).collect()
        };
        Alignment {
            largest_etas: (0..job.sweep.labellings.len()).map(of_labelling).collect(),
            correlations: self.correlations.get(nth).cloned().unwrap_or_default(),
        }
    }

    /// Fills in the errors of the `nth` trial's fits, where the evidence supports them.
    fn accept(
        &self,
        job: &Job,
        cache: &OnDevice,
        tasks: &[Task],
        readings: &Readings,
        nth: usize,
        outcomes: &mut [Outcome],
    ) {
        for round in &self.rounds {
            for (layer, &task) in round.tasks.iter().enumerate() {
                let penalty = &tasks[task].sizes[round.size].penalties[round.penalty];
                for (labelling, &row) in penalty.labellings.clone().zip(&penalty.rows) {
                    let columns = job.sweep.columns(labelling..labelling + 1);
                    let claim = |column: usize| Claim {
                        matrix: layer * self.trials.len() + nth,
                        column: column - round.first_column,
                        lambda: penalty.lambda,
                        unit: cache.label_units[column],
                        teacher: job.pool.is_none().then(|| job.teacher(labelling)),
                    };
                    let each = columns.clone().map(|column| round.evidence.errors(readings, &claim(column)));
                    outcomes[row].errors = each.collect::<Option<Vec<Errors>>>().map(|each| {
                        let mean = |part: fn(&Errors) -> f64| each.iter().map(part).sum::<f64>() / each.len() as f64;
                        let (train, train_mse) = (mean(|errors| errors.train), mean(|errors| errors.train_mse));
                        if job.settings.classes == 0 {
                            return Errors {
                                train,
                                train_mse,
                                test: mean(|errors| errors.test.error).into(),
                                in_f64: false,
                            };
                        }
                        let labels = self.labels[nth].subcols(columns.start, columns.len());
                        let missed: Vec<Vec<f64>> = columns
                            .clone()
                            .map(|column| round.evidence.test_residuals(readings, &claim(column)))
                            .collect();
                        let test = job.score(
                            labels,
                            Mat::from_fn(labels.nrows(), labels.ncols(), |row, at| missed[at][row]).as_ref(),
                        );
                        Errors { train, train_mse, test, in_f64: false }
                    });
                }
            }
        }
    }
}
