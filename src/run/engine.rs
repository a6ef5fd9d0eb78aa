//! The handle that keeps threads and GPUs between runs.

use std::fmt;
use std::sync::{Arc, Mutex};

use super::card::Card;
use crate::backend::cpu::{Cpu, available_threads};
use crate::backend::{Backend, DeviceInfo};
use crate::error::Result;
use crate::watch::lock;

/// Keeps the CPU's threads, the open GPUs and their compiled shaders from one run to the next.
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
    gpus: Vec<(Wish, Vec<Card>)>,
}

/// The backend and device that were asked for.
pub(super) type Wish = (Backend, Option<String>);

impl Engine {
    /// The GPUs that it has open, and that no run is using.
    pub fn idle_gpus(&self) -> Vec<DeviceInfo> {
        lock(&self.0).gpus.iter().flat_map(|(_, cards)| cards).map(|card| card.gpu.info().clone()).collect()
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

    /// What the same wish got last time: its GPUs, or the knowledge that there are none.
    pub(super) fn take_cards(&self, wish: &Wish) -> Option<Vec<Card>> {
        let gpus = &mut lock(&self.0).gpus;
        gpus.iter().position(|(known, _)| known == wish).map(|at| gpus.swap_remove(at).1)
    }

    pub(super) fn keep_cards(&self, wish: Wish, cards: Vec<Card>) {
        let gpus = &mut lock(&self.0).gpus;
        if gpus.iter().all(|(known, _)| *known != wish) {
            gpus.push((wish, cards));
        }
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Engine").finish_non_exhaustive()
    }
}
