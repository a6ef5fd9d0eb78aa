//! The handle that keeps threads and a GPU between runs.

use std::fmt;
use std::sync::{Arc, Mutex};

use crate::backend::adapters::Identity;
use crate::backend::cpu::{Cpu, available_threads};
use crate::backend::gpu::Gpu;
use crate::backend::{Backend, DeviceInfo};
use crate::error::Result;
use crate::watch::lock;

/// Keeps the CPU's threads, the open GPU and its compiled shaders from one run to the next.
///
/// Every [`RunOptions`](crate::RunOptions) has one, which its clones share, so runs with the same
/// options already reuse their devices. Set the field to share them more widely. The devices close
/// when the last clone is dropped. A run that finds them busy, or asks for others, opens its own.
/// Results do not depend on any of this.
///
/// ```
/// use widetail::{Engine, RunOptions, Tail};
///
/// let engine = Engine::default();
/// for rho in [0.0, 0.5, 0.9] {
///     let (mut tail, mut options) = (Tail::default(), RunOptions::default());
///     (tail.layer.rho, tail.samples) = (Some(rho), Some(100_000));
///     options.engine = engine.clone();
///     tail.run(&options)?;
/// }
/// # Ok::<(), widetail::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Engine(Arc<Mutex<Idle>>);

/// What no run is using.
#[derive(Default)]
struct Idle {
    cpu: Option<Cpu>,
    gpus: Vec<(Wish, Option<Card>)>,
}

/// The backend and device that were asked for.
pub(super) type Wish = (Backend, Option<String>);

/// An open GPU, with what finds it again.
pub(super) struct Card {
    pub identity: Identity,
    pub gpu: Gpu,
}

impl Engine {
    /// The GPUs that it has open, and that no run is using.
    pub fn idle_gpus(&self) -> Vec<DeviceInfo> {
        lock(&self.0).gpus.iter().filter_map(|(_, card)| Some(card.as_ref()?.gpu.info().clone())).collect()
    }

    /// Lends the threads to `work`, starting them if need be.
    pub(super) fn with_cpu<T>(&self, threads: Option<usize>, work: impl FnOnce(&Cpu) -> Result<T>) -> Result<T> {
        let threads = threads.unwrap_or_else(available_threads);
        let idle = lock(&self.0).cpu.take().filter(|cpu| cpu.threads() == threads);
        let cpu = idle.map_or_else(|| Cpu::new(Some(threads)), Ok)?;
        let outcome = work(&cpu);
        lock(&self.0).cpu = Some(cpu);
        outcome
    }

    /// What the same wish got last time: a GPU, or the knowledge that there is none.
    pub(super) fn take_card(&self, wish: &Wish) -> Option<Option<Card>> {
        let gpus = &mut lock(&self.0).gpus;
        gpus.iter().position(|(known, _)| known == wish).map(|at| gpus.swap_remove(at).1)
    }

    pub(super) fn keep_card(&self, wish: Wish, card: Option<Card>) {
        let gpus = &mut lock(&self.0).gpus;
        if gpus.iter().all(|(known, _)| *known != wish) {
            gpus.push((wish, card));
        }
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Engine").finish_non_exhaustive()
    }
}
