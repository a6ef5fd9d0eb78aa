//! Turns recorded commands into submissions, and reads their results back.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use bytemuck::Pod;

use super::memory::{Buffer, Kind, Pool};
use super::shader::Pipeline;
use super::{GRACE, Gpu, TIMEOUT, lock};
use crate::error::{Error, Result};

/// The alignment of uniforms that suits every device. Parameters fit in it too.
const SLOT: usize = 256;

pub enum Command {
    Clear(wgpu::Buffer, u64),
    Fetch { source: wgpu::Buffer, place: Range<u64> },
    Dispatch(Dispatch),
}

pub struct Dispatch {
    pipeline: Pipeline,
    buffers: Vec<wgpu::Buffer>,
    /// Where its parameters are among the uniforms. Its slice follows them.
    uniforms: usize,
    grid: [u32; 2],
}

/// The commands of one submission.
#[derive(Default)]
pub struct Draft {
    pub commands: Vec<Command>,
    /// The runs of dispatches with no other command among them.
    pub passes: usize,
    uniforms: Vec<u8>,
    /// Kept from the pool until the submission, since a second write would come before its use.
    uploads: Vec<Buffer>,
    pub bytes_read: u64,
    pub work: f64,
}

/// Names a result among the [`Readings`].
#[derive(Clone)]
pub struct Ticket {
    readback: usize,
    words: Range<usize>,
}

/// Says which part of the work a shader has found fault with.
pub type Alarm = [usize; 2];

pub struct Readings {
    words: Vec<Vec<u32>>,
    /// Those that were raised.
    pub alarms: BTreeSet<Alarm>,
}

impl Readings {
    pub fn get<T: Pod>(&self, ticket: &Ticket) -> &[T] {
        bytemuck::cast_slice(&self.words[ticket.readback][ticket.words.clone()])
    }
}

impl Draft {
    pub fn dispatch(
        &mut self,
        pipeline: &Pipeline,
        params: &[u8],
        slice: [u32; 2],
        buffers: &[&Buffer],
        grid: [u32; 2],
    ) {
        assert!(params.len() <= SLOT, "parameters fit in a slot");
        let uniforms = self.uniforms.len();
        for part in [params, bytemuck::bytes_of(&slice)] {
            self.uniforms.extend(part);
            self.uniforms.resize(self.uniforms.len().next_multiple_of(SLOT), 0);
        }
        let uploaded = buffers.iter().filter(|buffer| buffer.shared.kind == Kind::Upload);
        self.uploads.extend(uploaded.map(|&buffer| buffer.clone()));
        let buffers = buffers.iter().map(|buffer| buffer.raw()).collect();
        self.passes += usize::from(!matches!(self.commands.last(), Some(Command::Dispatch(_))));
        self.commands.push(Command::Dispatch(Dispatch { pipeline: pipeline.clone(), buffers, uniforms, grid }));
    }

    /// Counts a buffer once for each use, which errs on the high side.
    pub fn uploaded_bytes(&self) -> u64 {
        self.uploads.iter().map(|buffer| buffer.shared.size()).sum()
    }

    pub fn fetch(&mut self, buffer: &Buffer, words: usize, readback: usize) -> Ticket {
        let start = self.bytes_read;
        self.uploads.extend((buffer.shared.kind == Kind::Upload).then(|| buffer.clone()));
        self.bytes_read += 4 * words as u64;
        self.commands.push(Command::Fetch { source: buffer.raw(), place: start..self.bytes_read });
        Ticket { readback, words: start as usize / 4..self.bytes_read as usize / 4 }
    }
}

/// Work that the device has been given.
pub struct Submitted<'a> {
    gpu: &'a Gpu,
    pub(super) stop: &'a AtomicBool,
    started: Instant,
    /// The submissions that may be unfinished, with the work in each.
    queued: VecDeque<(Option<wgpu::SubmissionIndex>, f64)>,
    work_done: f64,
    readbacks: Vec<(Buffer, u64)>,
    /// The device's clock at both ends of each pass, while a benchmark asks for it.
    stamps: Vec<(Buffer, u64)>,
    /// The count of work done, and what it should be.
    pub(super) ledger: Option<(Ticket, u32)>,
    /// Words that shaders may have set, with their labels.
    pub(super) alarms: Vec<(Ticket, Alarm)>,
}

fn slot(buffer: &Buffer, offset: usize) -> wgpu::BindingResource<'_> {
    let size = wgpu::BufferSize::new(SLOT as u64);
    wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &buffer.shared, offset: offset as u64, size })
}

fn bind<'a>(
    gpu: &Gpu,
    layout: &wgpu::BindGroupLayout,
    resources: impl IntoIterator<Item = wgpu::BindingResource<'a>>,
) -> wgpu::BindGroup {
    let entries: Vec<_> =
        (0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
    gpu.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
}

impl<'a> Submitted<'a> {
    pub(super) fn new(gpu: &'a Gpu, stop: &'a AtomicBool) -> Self {
        let (queued, readbacks, stamps, alarms) = Default::default();
        Self { gpu, stop, started: Instant::now(), queued, work_done: 0.0, readbacks, stamps, ledger: None, alarms }
    }

    pub(super) fn readbacks(&self) -> usize {
        self.readbacks.len()
    }

    pub(super) fn add(&mut self, draft: Draft, ledger: &Buffer, pool: &mut Pool) -> Result<()> {
        let gpu = self.gpu;
        if self.queued.len() >= lock(&gpu.pace).most_queued {
            lock(&gpu.meter).waits += 1;
            self.wait_for_oldest()?;
        }
        let uniforms = pool.take(gpu, Kind::Uniform, draft.uniforms.len() as u64)?;
        gpu.write(&uniforms, &draft.uniforms, self.stop)?;
        if draft.bytes_read > 0 {
            self.readbacks.push((pool.take(gpu, Kind::Readback, draft.bytes_read)?, draft.bytes_read));
        }
        let work =
            bind(gpu, &lock(&gpu.pipelines).work_layout, [slot(&uniforms, 0), ledger.shared.as_entire_binding()]);
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        for commands in draft.commands.chunk_by(|a, b| matches!((a, b), (Command::Dispatch(_), Command::Dispatch(_)))) {
            match &commands[0] {
                Command::Clear(buffer, bytes) => encoder.clear_buffer(buffer, 0, Some(*bytes)),
                Command::Fetch { source, place } => {
                    let (readback, _) = &self.readbacks[self.readbacks.len() - 1];
                    encoder.copy_buffer_to_buffer(source, 0, &readback.shared, place.start, place.end - place.start);
                }
                Command::Dispatch(_) => self.encode_pass(&mut encoder, commands, &uniforms, &work, pool)?,
            }
        }
        self.queued.push_back((gpu.queue.submit([encoder.finish()]), draft.work));
        lock(&gpu.meter).submissions += 1;
        drop(draft.uploads);
        gpu.healthy()
    }

    fn encode_pass(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        commands: &[Command],
        uniforms: &Buffer,
        work: &wgpu::BindGroup,
        pool: &mut Pool,
    ) -> Result<()> {
        let gpu = self.gpu;
        let clock = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
        let clock = lock(&gpu.meter).stamping.then(|| gpu.device.create_query_set(&clock));
        let timestamp_writes = clock.as_ref().map(|query_set| wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        });
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        for command in commands {
            let Command::Dispatch(Dispatch { pipeline, buffers, uniforms: offset, grid }) = command else { continue };
            let resources = [slot(uniforms, *offset)].into_iter().chain(buffers.iter().map(|b| b.as_entire_binding()));
            pass.set_pipeline(&pipeline.compiled);
            pass.set_bind_group(0, &bind(gpu, &pipeline.layout, resources), &[]);
            pass.set_bind_group(1, work, &[(offset + SLOT) as u32]);
            pass.dispatch_workgroups(grid[0], grid[1], 1);
        }
        drop(pass);
        if let Some(clock) = clock {
            let (resolved, readback) = (pool.take(gpu, Kind::Clock, 16)?, pool.take(gpu, Kind::Readback, 16)?);
            encoder.resolve_query_set(&clock, 0..2, &resolved.shared, 0);
            encoder.copy_buffer_to_buffer(&resolved.shared, 0, &readback.shared, 0, 16);
            self.stamps.push((readback, 16));
        }
        Ok(())
    }

    fn wait_for_oldest(&mut self) -> Result<()> {
        let Some((submission, work)) = self.queued.pop_front() else { return Ok(()) };
        let asked = Instant::now();
        self.gpu.wait_for(submission, self.stop)?;
        // A wait that returns at once does not show when the work ended.
        let seen_to_finish = self.queued.is_empty() && asked.elapsed() > Duration::from_micros(500);
        let mut pace = lock(&self.gpu.pace);
        (self.started, self.work_done) = (self.started.max(pace.last_finished), self.work_done + work);
        pace.observe(self.work_done, self.started, seen_to_finish);
        if seen_to_finish {
            pace.last_finished = Instant::now();
        }
        // A batch of the usual length is worth finishing. One long trial is not.
        if self.stop.load(Ordering::Relaxed) && !self.queued.is_empty() && self.started.elapsed() > GRACE {
            self.gpu.abandoned.store(true, Ordering::Relaxed);
            return Err(Error::Interrupted);
        }
        Ok(())
    }

    /// Blocks until all is done, and checks that the device really did it.
    pub fn wait(mut self) -> Result<Readings> {
        let (gpu, (sender, mapped)) = (self.gpu, mpsc::channel());
        let all: Vec<_> = self.readbacks.iter().chain(&self.stamps).cloned().collect();
        for (buffer, bytes) in &all {
            let sender = sender.clone();
            buffer
                .shared
                .map_async(wgpu::MapMode::Read, ..*bytes, move |outcome| sender.send(outcome.is_ok()).unwrap_or(()));
        }
        // One at a time, so that the timeout is for a submission and not for all the work.
        while !self.queued.is_empty() {
            self.wait_for_oldest()?;
        }
        if !all.iter().all(|_| mapped.recv_timeout(TIMEOUT) == Ok(true)) {
            return Err(gpu.failure("a result could not be read back"));
        }
        let read = |(buffer, bytes): &(Buffer, u64)| {
            let words = buffer.shared.get_mapped_range(..*bytes).map(|view| bytemuck::pod_collect_to_vec(&view));
            buffer.shared.unmap();
            words.map_err(|error| gpu.failure(&error.to_string()))
        };
        let mut results = all.iter().map(read).collect::<Result<Vec<Vec<u32>>>>()?;
        let mut meter = lock(&gpu.meter);
        for stamps in results.split_off(self.readbacks.len()) {
            let [start, end]: [u64; 2] = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&stamps));
            meter.ticks += end.saturating_sub(start);
        }
        meter.bytes_read += self.readbacks.iter().map(|(_, bytes)| bytes).sum::<u64>();
        meter.waits += 1;
        let readings = Readings { words: results, alarms: BTreeSet::new() };
        if let Some((done, expected)) = &self.ledger {
            gpu.check_count(readings.get::<u32>(done)[0].into(), (*expected).into())?;
        }
        let raised = self.alarms.iter().filter(|(word, _)| readings.get::<u32>(word)[0] != 0);
        Ok(Readings { alarms: raised.map(|&(_, label)| label).collect(), ..readings })
    }
}
