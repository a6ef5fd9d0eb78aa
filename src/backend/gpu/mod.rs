//! An open GPU. Work is recorded, submitted without waiting, and read back once; every fault
//! becomes an error.

mod budget;
mod cache;
mod memory;
mod meter;
mod pace;
mod recorder;
mod shader;
mod staging;
mod submission;
#[cfg(test)]
mod tests;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak, mpsc};
use std::time::{Duration, Instant};

pub use cache::DeviceCache;
pub use memory::Buffer;
pub use meter::Usage;
pub use recorder::{Demand, Recorder, Work};
pub use shader::Shader;
pub use submission::{Readings, Submitted, Ticket};
pub use wgpu::Adapter;
use wgpu::Features;

use super::{DeviceInfo, adapters};
use crate::error::{Error, Result};
use crate::watch::lock;

/// Far beyond any healthy submission. A software adapter, whose are long, gets ten times this.
const TIMEOUT: Duration = Duration::from_secs(120);
/// Once told to stop, a wait goes on for up to this long, in which most batches finish.
const GRACE: Duration = Duration::from_millis(450);
/// The loop iterations that one invocation may plan on. Mesa's software driver silently ends its
/// loops after 65,535 in all.
pub const LOOP_BUDGET: usize = 40_000;

/// Choices that change speed and never counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tuning {
    /// Invocations in a workgroup: 64, 128 or 256.
    pub workgroup: u64,
    /// The most blocks that a workgroup does before it flushes its counts.
    pub blocks_per_group: u64,
    /// Whether to multiply in 64 bits.
    pub int64: bool,
    /// Whether an atomic that is not wanted goes to a spare word, in place of a branch around it.
    pub spare_atomics: bool,
}

pub struct Gpu {
    /// Unique in the process, so that what was made for a lost device is never used on its successor.
    id: u64,
    device: wgpu::Device,
    queue: wgpu::Queue,
    info: DeviceInfo,
    pub tuning: Tuning,
    /// Whether the device's own logarithm, sine and cosine may be used, once that has been checked.
    pub built_ins: OnceLock<bool>,
    fault: Arc<OnceLock<String>>,
    pipelines: Mutex<shader::Pipelines>,
    pool: Mutex<memory::Pool>,
    pace: Mutex<pace::Pace>,
    staging: Mutex<staging::Staging>,
    meter: Mutex<meter::Meter>,
    /// Set once a wait has failed, after which the device may never become idle.
    stuck: AtomicBool,
    /// Set once a stop has left work unfinished.
    abandoned: AtomicBool,
    is_condemned: AtomicBool,
    residents: Mutex<Vec<Weak<dyn cache::Evict>>>,
    /// Whether its card can be opened again only once this is closed, as in DirectX 12.
    is_exclusive: bool,
    #[cfg(test)]
    pub drop_a_group: AtomicBool,
    #[cfg(test)]
    pub lose_in_wait: AtomicBool,
    /// Dropped after all the other fields, which tells a closing thread that it holds the last handles.
    farewell: Option<mpsc::Sender<()>>,
}

impl Drop for Gpu {
    /// Closing a queue waits for it without limit, and panics if the device is lost meanwhile. So a stuck one is left
    /// open where that does no harm, and otherwise one that may be busy is closed by a thread of its own.
    fn drop(&mut self) {
        lock(&self.residents).iter().filter_map(Weak::upgrade).for_each(|slots| slots.evict(self.id));
        let (handles, is_stuck) = ((self.device.clone(), self.queue.clone()), *self.stuck.get_mut());
        if is_stuck && !self.is_exclusive {
            std::mem::forget(handles);
        } else if *self.abandoned.get_mut() || (self.is_exclusive && self.healthy().is_err()) {
            let (farewell, left) = mpsc::channel();
            self.farewell = Some(farewell);
            drop(std::thread::Builder::new().spawn(move || drop((left.recv(), handles))));
        }
    }
}

impl Gpu {
    pub fn open(adapter: &Adapter) -> Result<Self> {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let info = adapters::describe(adapter);
        let wanted = Features::SHADER_INT64 | Features::TIMESTAMP_QUERY | Features::MEMORY_DECORATION_COHERENT;
        let required_features = adapter.features() & wanted;
        let request = wgpu::DeviceDescriptor {
            required_features,
            required_limits: adapter.limits(),
            // Our own pool reuses buffers, and wgpu's large blocks would use up a small heap's budget.
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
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
            id: OPENED.fetch_add(1, Ordering::Relaxed),
            tuning: Tuning { workgroup: 256, blocks_per_group: 8, int64, spare_atomics: !info.software },
            built_ins: std::env::var_os("WIDETAIL_NO_BUILT_INS").map_or_else(OnceLock::new, |_| false.into()),
            fault,
            pipelines: Mutex::new(shader::Pipelines::new(&device)),
            pool: Mutex::new(memory::Pool::new(adapter.get_info().device_type)),
            pace: Mutex::new(pace::Pace::new(info.software)),
            staging: Mutex::default(),
            meter: Mutex::default(),
            stuck: AtomicBool::new(false),
            abandoned: AtomicBool::new(false),
            is_condemned: AtomicBool::new(false),
            residents: Mutex::default(),
            is_exclusive: adapter.get_info().backend == wgpu::Backend::Dx12,
            farewell: None,
            #[cfg(test)]
            drop_a_group: Default::default(),
            #[cfg(test)]
            lose_in_wait: Default::default(),
            device,
            queue,
            info,
        })
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    pub fn failure(&self, cause: &str) -> Error {
        Error::Device(format!("{} failed: {}", self.info.name, cause.split_whitespace().collect::<Vec<_>>().join(" ")))
    }

    /// Takes it out of use, for an answer that was wrong. Gives the failure.
    pub fn condemn(&self, cause: String) -> Error {
        self.is_condemned.store(true, Ordering::Relaxed);
        self.failure(self.fault.get_or_init(|| cause))
    }

    pub fn is_condemned(&self) -> bool {
        self.is_condemned.load(Ordering::Relaxed)
    }

    /// Whether all that it has been given ends within a moment.
    pub fn falls_idle(&self) -> bool {
        matches!(self.poll(None), Some(Ok(())))
    }

    /// Forgets the speed that it has shown. Estimates of work are rough, so a speed holds only for its own job.
    pub fn begin_job(&self) {
        lock(&self.pace).restart();
        lock(&self.pool).budget.begin_job();
    }

    /// Does work that is too small to say anything of the device's speed.
    pub fn unpaced<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = lock(&self.pace).clone();
        let value = work();
        *lock(&self.pace) = before;
        value
    }

    fn healthy(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |cause| Err(self.failure(cause)))
    }

    /// Frees what a finished run held, apart from compiled shaders. Says whether another run may follow.
    pub fn tidy(&self) -> bool {
        lock(&self.pool).release_idle();
        lock(&self.pipelines).forget_jobs();
        self.healthy().is_ok() && !self.abandoned.load(Ordering::Relaxed)
    }

    /// Fails unless the device did all the work that it was given.
    pub fn check_count(&self, done: u64, expected: u64) -> Result<()> {
        if done == expected {
            Ok(())
        } else {
            Err(self.failure(&format!("it did {done} of {expected} pieces of work")))
        }
    }

    /// Blocks until a submission is done, or with none until all are.
    fn wait_for(&self, submission: Option<wgpu::SubmissionIndex>, stop: &AtomicBool) -> Result<()> {
        let (started, timeout) = (Instant::now(), TIMEOUT * if self.info.software { 10 } else { 1 });
        self.unmetered(|| {
            loop {
                self.healthy()?;
                let stopping = stop.load(Ordering::Relaxed);
                let cause = match self.poll(submission.clone()) {
                    Some(Ok(())) => return self.healthy(),
                    Some(Err(wgpu::PollError::Timeout)) if stopping => {
                        self.abandoned.store(true, Ordering::Relaxed);
                        return Err(Error::Interrupted);
                    }
                    Some(Err(wgpu::PollError::Timeout)) if started.elapsed() < timeout => continue,
                    Some(Err(error)) => error.to_string(),
                    None => "the device was lost".into(),
                };
                self.stuck.store(true, Ordering::Relaxed);
                return Err(self.failure(self.fault.get_or_init(|| cause)));
            }
        })
    }

    /// `None` if the device is lost meanwhile: wgpu then panics, and calls neither handler.
    fn poll(
        &self,
        submission_index: Option<wgpu::SubmissionIndex>,
    ) -> Option<std::result::Result<(), wgpu::PollError>> {
        let poll = || {
            #[cfg(test)]
            assert!(!self.lose_in_wait.swap(false, Ordering::Relaxed), "an injected loss");
            self.device.poll(wgpu::PollType::Wait { submission_index, timeout: Some(GRACE) }).map(drop)
        };
        catch_unwind(AssertUnwindSafe(poll)).ok()
    }

    #[cfg(test)]
    pub fn destroy(&self) {
        self.device.destroy();
    }

    /// Acts as a card with this much memory, which does this much work in a submission.
    #[cfg(test)]
    pub fn pretend(&self, bytes: u64, work_at_once: f64) {
        (lock(&self.pool).capacity, *lock(&self.pace)) = (bytes, pace::Pace::fixed(work_at_once));
    }
}
