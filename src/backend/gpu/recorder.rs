//! Records a batch's work. It is cut into short submissions, which start while more is recorded.

use std::sync::MutexGuard;
use std::sync::atomic::AtomicBool;

use bytemuck::Pod;

use super::memory::{Buffer, Kind, Pool};
use super::shader::GRID_WIDTH;
use super::submission::{Alarm, Command, Draft, Submitted, Ticket};
use super::{Gpu, Shader, lock};
use crate::error::Result;

/// What a workgroup adds to the ledger when it ends with its loops intact: see `shaders/work.wgsl`.
const LAPS: u32 = 2;

/// Norms and solves give a matrix one workgroup, and take as long for one trial as for this many.
const FULL_FLIGHT: usize = 128;

/// A deep network has many small dispatches, whose parameters must not pile up.
const MAX_COMMANDS: usize = 1 << 14;
/// wgpu makes three command buffers of a pass that follows a copy, and on Metal it gives the device up once 4,096
/// are unsubmitted.
const MAX_PASSES: usize = 512;

/// The size of a dispatch.
#[derive(Clone, Copy)]
pub struct Work {
    pub groups: usize,
    /// A workgroup's multiply-adds, or their like in time. A factor of a few does no harm.
    pub each: f64,
}

/// What one trial needs of the device.
#[derive(Clone, Copy)]
pub struct Demand {
    pub bytes: f64,
    /// Its share of the largest single buffer.
    pub largest: f64,
    pub work: f64,
}

pub struct Recorder<'a> {
    gpu: &'a Gpu,
    pool: MutexGuard<'a, Pool>,
    draft: Draft,
    submitted: Submitted<'a>,
    ledger: Buffer,
    expected: u32,
}

impl Gpu {
    /// Records and submits `work`, and does not wait for it. If memory runs out, `work` is recorded
    /// again from its start, and [`Recorder::at_once`] then allows less.
    pub fn record<'a, T>(
        &'a self,
        stop: &'a AtomicBool,
        mut work: impl FnMut(&mut Recorder<'a>) -> Result<T>,
    ) -> Result<(T, Submitted<'a>)> {
        loop {
            let outcome = Recorder::new(self, stop).and_then(|mut recorder| {
                let value = work(&mut recorder)?;
                Ok((value, recorder.finish()?))
            });
            if outcome.is_ok() || !lock(&self.pool).shrink() {
                return outcome;
            }
            // Memory is freed only once the work that uses it is done.
            self.queue.submit([]);
            self.wait_for(None, stop)?;
        }
    }
}

impl<'a> Recorder<'a> {
    fn new(gpu: &'a Gpu, stop: &'a AtomicBool) -> Result<Self> {
        let mut pool = lock(&gpu.pool);
        pool.budget.begin_batch(lock(&gpu.pace).speed());
        let (ledger, mut draft) = (pool.take(gpu, Kind::Scratch, 4)?, Draft::default());
        draft.commands.push(Command::Clear(ledger.raw(), 4));
        Ok(Self { gpu, pool, draft, submitted: Submitted::new(gpu, stop), ledger, expected: 0 })
    }

    pub fn gpu(&self) -> &'a Gpu {
        self.gpu
    }

    /// How many such trials memory has room for: at least one.
    pub fn room_for(&self, each: Demand) -> usize {
        (self.pool.budget.bytes as f64 / each.bytes).min(self.gpu.largest_buffer() as f64 / each.largest).max(1.0)
            as usize
    }

    /// How many of `count` such trials to record together, as one group of several equal ones.
    /// More than fill a submission would gain nothing, so only a fast card is asked for gigabytes.
    pub fn at_once(&mut self, count: usize, each: Demand) -> usize {
        let enough = ((lock(&self.gpu.pace).work_at_once() / each.work) as usize).max(FULL_FLIGHT);
        let most = self.room_for(each).min(enough);
        self.pool.budget.note_wish(count.min(enough) as f64 * each.bytes);
        count.div_ceil(count.div_ceil(most).max(1)).max(1)
    }

    /// Room for this many 32-bit words, with no particular values.
    pub fn scratch(&mut self, words: usize) -> Result<Buffer> {
        self.pool.take(self.gpu, Kind::Scratch, 4 * words as u64)
    }

    pub fn zeros(&mut self, words: usize) -> Result<Buffer> {
        let buffer = self.scratch(words)?;
        self.draft.commands.push(Command::Clear(buffer.raw(), 4 * words as u64));
        Ok(buffer)
    }

    pub fn upload<T: Pod>(&mut self, values: &[T]) -> Result<Buffer> {
        let buffer = self.pool.take(self.gpu, Kind::Upload, size_of_val(values) as u64)?;
        self.gpu.write(&buffer, bytemuck::cast_slice(values), self.submitted.stop).map(|()| buffer)
    }

    /// Runs workgroups `0..work.groups`, in as many dispatches as keep each one short.
    pub fn dispatch(&mut self, shader: &Shader, params: &impl Pod, buffers: &[&Buffer], work: Work) -> Result<()> {
        assert_eq!(buffers.len() as u32, shader.inputs + shader.outputs, "a shader gets all its buffers");
        let (pipeline, groups) = (self.gpu.pipeline(shader)?, work.groups as u64);
        self.expect(u64::from(LAPS) * groups);
        lock(&self.gpu.meter).dispatches += 1;
        #[cfg(test)]
        let groups = groups - u64::from(self.gpu.drop_a_group.swap(false, std::sync::atomic::Ordering::Relaxed));
        let mut first = 0;
        while first < groups {
            let allowed = lock(&self.gpu.pace).work_at_once();
            let parts = ((groups - first) as f64 * work.each / allowed).ceil().max(1.0) as u64;
            let count = (groups - first).div_ceil(parts).min(GRID_WIDTH * GRID_WIDTH);
            let grid = [count.min(GRID_WIDTH), (count / GRID_WIDTH).max(1)];
            let cost = (grid[0] * grid[1]) as f64 * work.each;
            let is_full = self.draft.commands.len() >= MAX_COMMANDS || self.draft.passes >= MAX_PASSES;
            if is_full || (self.draft.work > 0.0 && self.draft.work + cost > allowed) {
                self.submit()?;
            }
            let slice = [first as u32, LAPS];
            self.draft.dispatch(&pipeline, bytemuck::bytes_of(params), slice, buffers, grid.map(|side| side as u32));
            self.draft.work += cost;
            first += grid[0] * grid[1];
        }
        Ok(())
    }

    /// Tells the meter that a group of this many trials begins.
    pub fn begin_group(&self, trials: usize) {
        let mut meter = lock(&self.gpu.meter);
        (meter.groups, meter.trials) = (meter.groups + 1, meter.trials + trials as u64);
    }

    /// Says that the shaders add this much more to the ledger, as a count of their own.
    pub fn expect(&mut self, count: u64) {
        self.expected = self.expected.wrapping_add(count as u32);
    }

    /// Brings back a buffer's first words, as they are after all that has been recorded.
    pub fn fetch(&mut self, buffer: &Buffer, words: usize) -> Result<Ticket> {
        if self.draft.bytes_read > 0 && self.draft.bytes_read + 4 * words as u64 > self.gpu.largest_buffer() {
            self.submit()?;
        }
        Ok(self.draft.fetch(buffer, words, self.submitted.readbacks()))
    }

    /// Has the readings carry this label if the work so far has set the buffer's first word.
    pub fn raise_if_set(&mut self, alarm: &Buffer, label: Alarm) -> Result<()> {
        let word = self.fetch(alarm, 1)?;
        self.submitted.alarms.push((word, label));
        Ok(())
    }

    /// Lets the device start on what has been recorded, unless that is too little to be worth a submission.
    pub fn submit_if_worthwhile(&mut self) -> Result<()> {
        let enough = lock(&self.gpu.pace).work_at_once() / 2.0;
        if self.draft.work >= enough || self.draft.uploaded_bytes() >= self.pool.budget.bytes / 8 {
            self.submit()
        } else {
            Ok(())
        }
    }

    fn submit(&mut self) -> Result<()> {
        if self.draft.commands.is_empty() {
            return Ok(());
        }
        self.submitted.add(std::mem::take(&mut self.draft), &self.ledger, &mut self.pool)
    }

    fn finish(mut self) -> Result<Submitted<'a>> {
        let done = self.fetch(&self.ledger.clone(), 1)?;
        self.submit()?;
        self.submitted.ledger = Some((done, self.expected));
        Ok(self.submitted)
    }
}
