//! The host's threads.

use std::fs;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::DeviceInfo;
use super::scheduler::granted_cores;
use crate::error::{Error, Result, require};
use crate::math::lanes::level_name;
use crate::setting::THREADS;
use crate::stats::Tally;

const MAX_THREADS: usize = 4096;

#[derive(Clone)]
pub struct Cpu {
    pool: Arc<ThreadPool>,
}

impl Cpu {
    pub fn new(threads: Option<usize>) -> Result<Self> {
        let threads = threads.unwrap_or_else(available_threads);
        require!((1..=MAX_THREADS).contains(&threads), "{THREADS} must be from 1 to {MAX_THREADS}, not {threads}");
        let pool = ThreadPoolBuilder::new().num_threads(threads).build().map(Arc::new);
        Ok(Self { pool: pool.map_err(|error| Error::Device(format!("cannot start {threads} threads: {error}")))? })
    }

    pub fn threads(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// Runs `work` so that its parallel iterators keep to these threads.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.pool.install(work)
    }

    /// The processor time that these threads have used, where the system tells it finely.
    pub fn seconds_used(&self) -> Option<f64> {
        self.pool.broadcast(|_| thread_seconds()).into_iter().sum()
    }

    /// Adds items `0..count` to one tally on each of at most `workers` threads, and merges them.
    pub fn tally<T: Tally + Default + Send>(
        &self,
        count: u64,
        workers: usize,
        add: impl Fn(&mut T, u64) -> Result<()> + Sync,
    ) -> Result<T> {
        let next = AtomicU64::new(0);
        let parts = self.pool.broadcast(|thread| {
            let mut tally = T::default();
            while thread.index() < workers {
                let item = next.fetch_add(1, Ordering::Relaxed);
                if item >= count {
                    break;
                }
                add(&mut tally, item).inspect_err(|_| next.store(count, Ordering::Relaxed))?;
            }
            Ok(tally)
        });
        parts.into_iter().try_fold(T::default(), |mut all, part: Result<T>| {
            all.merge(&part?);
            Ok(all)
        })
    }
}

/// The processor time that this thread has used. Windows counts it only in steps of 16 ms.
pub fn thread_seconds() -> Option<f64> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
        Some(time.tv_sec as f64 + 1e-9 * time.tv_nsec as f64)
    }
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    None
}

/// A scheduler does not always bind a task to the cores that it grants.
pub fn available_threads() -> usize {
    let visible = std::thread::available_parallelism().map_or(1, usize::from);
    granted_cores().map_or(visible, |granted| granted.min(visible))
}

fn field_of(path: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    Some(text.lines().find(|line| line.starts_with(name))?.split_once(':')?.1.trim().to_owned())
}

pub fn info() -> DeviceInfo {
    static MODEL: OnceLock<String> = OnceLock::new();
    let model =
        MODEL.get_or_init(|| field_of("/proc/cpuinfo", "model name").unwrap_or_else(|| std::env::consts::ARCH.into()));
    DeviceInfo { kind: "cpu".into(), name: format!("{model} ({})", level_name()), software: false }
}
