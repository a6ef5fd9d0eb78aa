//! Runs any programs on any device, and brings what they read off their networks to the host.

use super::constants::Constants;
use super::cpu::CpuOps;
use super::gpu::GpuOps;
use super::host_values::as_f64;
use super::interface::{Arithmetic, Matrix, Ops};
use crate::backend::gpu::{Demand, Gpu, Readings};
use crate::backend::{Device, Pending};
use crate::compute::attention::cpu::GoOn;
use crate::compute::stack::Fetched;
use crate::compute::trials::Trials;
use crate::error::Result;
use crate::rng::counter::Key;
use crate::stats::Tally;

/// The most floats that come back from a GPU at once.
const MAX_FETCHED: usize = 1 << 22;

/// Is told of some steps of progress.
pub type Advance<'a> = &'a (dyn Fn(usize) -> Result<()> + Sync);

/// One network's matrices, each in column order. It is `None` if the network strayed.
pub type Found<P> = Option<Vec<(<P as Reads>::Label, Vec<f64>)>>;

/// A program whose results are small matrices.
pub trait Reads: Sync {
    /// Tells its matrices apart.
    type Label: Copy + Send + Sync;

    /// Whether it asks for [`Ops::strays`] itself, so that what it reads is always found.
    const READS_STRAYS: bool = false;

    fn constants(&self) -> &Constants;
    fn demand(&self) -> Demand;
    /// About how many floats it reads off one network.
    fn floats_read(&self) -> usize;
    /// `step` marks its progress.
    fn read(&self, ops: &dyn Ops, step: &dyn Fn() -> Result<()>) -> Result<Vec<(Self::Label, Matrix)>>;
}

/// All its programs draw the same trials.
pub struct Runner<P> {
    pub programs: Vec<P>,
    pub key: Key,
    /// How many networks the host draws at once.
    pub workers: usize,
}

/// One program's matrices for one group of trials, on their way back.
struct Group<L> {
    trials: Trials,
    matrices: Vec<(L, [usize; 2], Fetched)>,
}

impl<P: Reads> Runner<P> {
    /// One program's network, on this thread and any that are idle.
    pub fn on_host(&self, program: usize, trial: u64, arithmetic: Arithmetic, go_on: GoOn<'_>) -> Result<Found<P>> {
        self.with_progress(program, trial, arithmetic, go_on, &|_| Ok(()))
    }

    fn with_progress(
        &self,
        program: usize,
        trial: u64,
        arithmetic: Arithmetic,
        go_on: GoOn<'_>,
        advance: Advance<'_>,
    ) -> Result<Found<P>> {
        let program = &self.programs[program];
        let ops = CpuOps::new(program.constants(), self.key, trial, arithmetic, go_on);
        let in_order = |(label, matrix): (P::Label, Matrix)| {
            (label, as_f64(&matrix).col_iter().flat_map(|column| column.iter().copied()).collect())
        };
        let matrices = program.read(&ops, &|| advance(1))?;
        Ok((P::READS_STRAYS || !ops.has_strayed()).then(|| matrices.into_iter().map(in_order).collect()))
    }

    /// Starts these trials in f32. On the host's threads, `add` is given each program's number, each trial and what was found
    /// there. If one network strays on a GPU, all of its program that came back with it count as having done so.
    pub fn submit<'a, T: Tally + Default + Send + 'a>(
        &'a self,
        device: Device<'a>,
        trials: &Trials,
        advance: Advance<'_>,
        add: impl Fn(&mut T, usize, u64, Found<P>) -> Result<()> + Sync + Copy + 'a,
    ) -> Result<Pending<'a, T>> {
        let count = self.programs.len();
        let Some(gpu) = device.gpu else {
            let tally = device.cpu.tally((trials.count * count) as u64, self.workers, |tally, item| {
                let (program, trial) = (item as usize % count, trials.index(item as usize / count));
                let found = self.with_progress(program, trial, Arithmetic::F32, &|| device.check_stop(), advance)?;
                add(tally, program, trial, found)
            })?;
            return Ok(Box::new(|| Ok(tally)));
        };
        let mut pending: Pending<'a, T> = Box::new(|| Ok(T::default()));
        let floats: usize = self.programs.iter().map(P::floats_read).sum();
        // Each part is waited for only once the next is under way, and the last is left to the caller.
        for part in trials.parts((MAX_FETCHED / floats).max(1)) {
            let next = self.record(device, gpu, &part, advance, add)?;
            let mut so_far = pending()?;
            pending = Box::new(move || next().map(|tally| so_far.merge(&tally)).map(|()| so_far));
        }
        Ok(pending)
    }

    fn record<'a, T: Tally + Default + Send>(
        &'a self,
        device: Device<'a>,
        gpu: &'a Gpu,
        trials: &Trials,
        advance: Advance<'_>,
        add: impl Fn(&mut T, usize, u64, Found<P>) -> Result<()> + Sync + 'a,
    ) -> Result<Pending<'a, T>> {
        let (groups, submitted) = gpu.record(device.stop, |recorder| {
            let mut groups = Vec::new();
            for (number, program) in self.programs.iter().enumerate() {
                for trials in trials.parts(recorder.at_once(trials.count, program.demand())) {
                    let (numbered, alarm) = (trials.upload(recorder)?, recorder.zeros(1)?);
                    let ops = GpuOps::new(recorder, program.constants(), self.key, &numbered, &alarm)?;
                    let ops = if P::READS_STRAYS { ops.with_strays_apart()? } else { ops };
                    let fetch = |(label, matrix): (P::Label, Matrix)| {
                        let fetched = ops.upright(&matrix)?.fetch(&mut ops.recorder.borrow_mut())?;
                        Ok((label, [matrix.rows, matrix.columns], fetched))
                    };
                    let matrices = program.read(&ops, &|| advance(trials.count))?.into_iter().map(fetch);
                    let matrices = matrices.collect::<Result<_>>()?;
                    recorder.raise_if_set(&alarm, [number, 0])?;
                    groups.push((number, Group { trials, matrices }));
                }
            }
            Ok(groups)
        })?;
        Ok(Box::new(move || {
            let readings = submitted.wait()?;
            let each =
                groups.iter().flat_map(|(number, group)| (0..group.trials.count).map(move |nth| (*number, group, nth)));
            let each = Vec::from_iter(each);
            device.cpu.tally(each.len() as u64, self.workers, |tally, item| {
                let (number, group, nth) = each[item as usize];
                let found =
                    (P::READS_STRAYS || !readings.alarms.contains(&[number, 0])).then(|| group.values(&readings, nth));
                add(tally, number, group.trials.index(nth), found)
            })
        }))
    }
}

impl<L: Copy> Group<L> {
    fn values(&self, readings: &Readings, nth: usize) -> Vec<(L, Vec<f64>)> {
        let in_order = |&(label, [rows, columns], ref fetched): &(L, [usize; 2], Fetched)| {
            (label, (0..rows * columns).map(|at| fetched.entry(readings, nth, at % rows, at / rows)).collect())
        };
        self.matrices.iter().map(in_order).collect()
    }
}
