//! An open GPU: compiles shaders, dispatches them, and turns every fault into an error.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, mpsc};
use std::time::{Duration, Instant};

use bytemuck::Pod;
pub use wgpu::{Adapter, Buffer};
use wgpu::{BufferUsages, ComputePipeline, Features};

use super::{DeviceInfo, adapters};
use crate::error::{Error, Result};

/// Far beyond any healthy dispatch, even on a software adapter under load.
const TIMEOUT: Duration = Duration::from_secs(120);
pub const MOST_GROUPS: u64 = 65_535;

/// Choices that change speed and never counts.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// Invocations in a workgroup: 64, 128 or 256.
    pub workgroup: u64,
    /// The most blocks that a workgroup does before it flushes its counts.
    pub blocks_per_group: u64,
    /// Whether to multiply in 64 bits.
    pub int64: bool,
}

/// A shader. Binding 0 is its parameters; `inputs` read-only buffers follow, then `outputs`.
pub struct Shader {
    pub source: String,
    pub inputs: u32,
    pub outputs: u32,
}

pub struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    info: DeviceInfo,
    pub tuning: Tuning,
    fault: Arc<OnceLock<String>>,
    pipelines: Mutex<HashMap<String, ComputePipeline>>,
    compile_time: Mutex<Duration>,
    /// Timestamps of each dispatch, while a benchmark is asking for them.
    stamps: Mutex<Option<Vec<Buffer>>>,
    /// Set once a wait has failed, after which the device may never become idle.
    stuck: AtomicBool,
    #[cfg(test)]
    pub drop_a_group: AtomicBool,
    #[cfg(test)]
    pub lose_in_wait: AtomicBool,
}

/// A result that is on its way back from the device.
pub struct Pending {
    staging: Buffer,
    submission: Option<wgpu::SubmissionIndex>,
    mapped: mpsc::Receiver<bool>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

impl Drop for Gpu {
    /// Closing a queue waits for it without limit, so a stuck one is left open.
    fn drop(&mut self) {
        if *self.stuck.get_mut() {
            std::mem::forget((self.device.clone(), self.queue.clone()));
        }
    }
}

impl Gpu {
    pub fn open(adapter: &Adapter) -> Result<Self> {
        let info = adapters::describe(adapter);
        let required_features = adapter.features() & (Features::SHADER_INT64 | Features::TIMESTAMP_QUERY);
        let request =
            wgpu::DeviceDescriptor { required_features, required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&request))
            .map_err(|error| Error::Device(format!("{} cannot be opened: {error}", info.name)))?;
        let fault = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (fault.clone(), fault.clone());
        // Without these two handlers wgpu panics on an error, and says nothing of a lost device.
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| drop(on_error.set(error.to_string()))));
        device.set_device_lost_callback(move |_, message| drop(on_loss.set(format!("the device was lost {message}"))));
        let int64 =
            required_features.contains(Features::SHADER_INT64) && std::env::var_os("WIDETAIL_NO_INT64").is_none();
        Ok(Self {
            device,
            queue,
            info,
            tuning: Tuning { workgroup: 256, blocks_per_group: 8, int64 },
            fault,
            pipelines: Mutex::default(),
            compile_time: Mutex::default(),
            stamps: Mutex::default(),
            stuck: AtomicBool::new(false),
            #[cfg(test)]
            drop_a_group: Default::default(),
            #[cfg(test)]
            lose_in_wait: Default::default(),
        })
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    pub fn failure(&self, cause: &str) -> Error {
        Error::Device(format!("{} failed: {}", self.info.name, cause.split_whitespace().collect::<Vec<_>>().join(" ")))
    }

    fn healthy(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |cause| Err(self.failure(cause)))
    }

    /// Fails unless the device did all the work that it was given.
    pub fn check_count(&self, done: u64, expected: u64) -> Result<()> {
        if done == expected {
            Ok(())
        } else {
            Err(self.failure(&format!("it did {done} of {expected} pieces of work")))
        }
    }

    fn buffer(&self, bytes: u64, usage: BufferUsages) -> Result<Buffer> {
        let most = self.device.limits().max_storage_buffer_binding_size.min(u64::from(u32::MAX));
        if bytes > most {
            return Err(self.failure(&format!(
                "a buffer of {} MiB is over its limit of {} MiB",
                bytes >> 20,
                most >> 20
            )));
        }
        let size = bytes.max(16).next_multiple_of(16);
        let buffer =
            self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
        self.healthy().map(|()| buffer)
    }

    /// A buffer of this many 32-bit zeros.
    pub fn zeros(&self, words: usize) -> Result<Buffer> {
        self.buffer(4 * words as u64, BufferUsages::STORAGE | BufferUsages::COPY_SRC)
    }

    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer> {
        self.filled(bytemuck::cast_slice(values), BufferUsages::STORAGE | BufferUsages::COPY_SRC)
    }

    fn filled(&self, bytes: &[u8], usage: BufferUsages) -> Result<Buffer> {
        let buffer = self.buffer(bytes.len() as u64, usage | BufferUsages::COPY_DST)?;
        self.queue.write_buffer(&buffer, 0, bytes);
        Ok(buffer)
    }

    fn pipeline(&self, shader: &Shader) -> Result<ComputePipeline> {
        let mut pipelines = lock(&self.pipelines);
        if let Some(pipeline) = pipelines.get(&shader.source) {
            return Ok(pipeline.clone());
        }
        let start = Instant::now();
        let source = wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(shader.source.as_str().into()),
        };
        // SAFETY: only our own shaders come here, with no user's text in them. Their loops have
        // fixed bounds, they divide by no zero, and each index is clamped or bounded by the sizes
        // that the buffers were made with.
        let module =
            unsafe { self.device.create_shader_module_trusted(source, wgpu::ShaderRuntimeChecks::unchecked()) };
        let entry = |binding: u32| {
            let storage = wgpu::BufferBindingType::Storage { read_only: binding <= shader.inputs };
            let ty = if binding == 0 { wgpu::BufferBindingType::Uniform } else { storage };
            let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
            wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
        };
        let entries: Vec<_> = (0..=shader.inputs + shader.outputs).map(entry).collect();
        let group =
            self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
        let layout =
            wgpu::PipelineLayoutDescriptor { label: None, bind_group_layouts: &[Some(&group)], immediate_size: 0 };
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&self.device.create_pipeline_layout(&layout)),
            module: &module,
            entry_point: Some("main"),
            compilation_options: Default::default(),
            cache: None,
        });
        self.healthy()?;
        *lock(&self.compile_time) += start.elapsed();
        pipelines.insert(shader.source.clone(), pipeline.clone());
        Ok(pipeline)
    }

    /// Submits one dispatch, without waiting for it.
    pub fn dispatch(&self, shader: &Shader, params: &impl Pod, buffers: &[&Buffer], groups: [u32; 3]) -> Result<()> {
        #[cfg(test)]
        let groups = [groups[0] - u32::from(self.drop_a_group.swap(false, Ordering::Relaxed)), groups[1], groups[2]];
        let pipeline = self.pipeline(shader)?;
        let params = self.filled(bytemuck::bytes_of(params), BufferUsages::UNIFORM)?;
        let bound = (0..).zip([&params].into_iter().chain(buffers.iter().copied()));
        let entries: Vec<_> = bound
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() })
            .collect();
        let layout = pipeline.get_bind_group_layout(0);
        let group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &layout,
            entries: &entries,
        });
        let clock = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
        let clock = lock(&self.stamps).is_some().then(|| self.device.create_query_set(&clock));
        let timestamp_writes = clock.as_ref().map(|query_set| wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        });
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(groups[0], groups[1], groups[2]);
        drop(pass);
        if let (Some(clock), Some(stamps)) = (clock, &mut *lock(&self.stamps)) {
            let resolved = self.buffer(16, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC)?;
            encoder.resolve_query_set(&clock, 0..2, &resolved, 0);
            stamps.push(resolved);
        }
        self.queue.submit([encoder.finish()]);
        self.healthy()
    }

    /// Starts to bring a buffer back, as it is after all that has been submitted.
    pub fn fetch(&self, buffer: &Buffer) -> Result<Pending> {
        let staging = self.buffer(buffer.size(), BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, buffer.size());
        let submission = self.queue.submit([encoder.finish()]);
        let (sender, mapped) = mpsc::channel();
        staging.map_async(wgpu::MapMode::Read, .., move |outcome| sender.send(outcome.is_ok()).unwrap_or(()));
        self.healthy().map(|()| Pending { staging, submission, mapped })
    }

    /// The buffer's values, padded to a multiple of 16 bytes.
    pub fn wait<T: Pod>(&self, pending: Pending) -> Result<Vec<T>> {
        self.healthy()?;
        // wgpu panics, and calls neither handler, when a device is lost during the wait.
        let polled = catch_unwind(AssertUnwindSafe(|| {
            #[cfg(test)]
            assert!(!self.lose_in_wait.swap(false, Ordering::Relaxed), "an injected loss");
            let wait = wgpu::PollType::Wait { submission_index: pending.submission, timeout: Some(TIMEOUT) };
            self.device.poll(wait).map_err(|error| error.to_string())
        }));
        if let Err(cause) = polled.unwrap_or_else(|_| Err("the device was lost".into())) {
            self.stuck.store(true, Ordering::Relaxed);
            self.fault.get_or_init(|| cause);
        }
        self.healthy()?;
        if pending.mapped.recv_timeout(TIMEOUT) != Ok(true) {
            return Err(self.failure("a result could not be read back"));
        }
        let view = pending.staging.get_mapped_range(..).map_err(|error| self.failure(&error.to_string()))?;
        Ok(bytemuck::pod_collect_to_vec(&view))
    }

    pub fn compile_time(&self) -> Duration {
        *lock(&self.compile_time)
    }

    /// Runs `work`, and gives the seconds that its dispatches took by the device's own clock.
    pub fn timed(&self, work: impl FnOnce() -> Result<()>) -> Result<Option<f64>> {
        *lock(&self.stamps) = self.device.features().contains(Features::TIMESTAMP_QUERY).then(Vec::new);
        let outcome = work();
        let Some(stamps) = lock(&self.stamps).take() else { return outcome.map(|()| None) };
        outcome?;
        let mut ticks = 0;
        for buffer in stamps {
            let ends: Vec<u64> = self.wait(self.fetch(&buffer)?)?;
            ticks += ends[1].saturating_sub(ends[0]);
        }
        Ok((ticks > 0).then(|| ticks as f64 * f64::from(self.queue.get_timestamp_period()) * 1e-9))
    }

    #[cfg(test)]
    pub fn destroy(&self) {
        self.device.destroy();
    }
}
