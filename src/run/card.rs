//! One open GPU: opening it, opening it again, and working on several at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::backend::adapters::Identity;
use crate::backend::gpu::{Adapter, Gpu};
use crate::compute::probe::check_generator;
use crate::error::Result;

/// How long a card may be away while its driver resets it.
const RESET_TIME: Duration = Duration::from_secs(5);

/// An open GPU, with what finds it again.
pub struct Card {
    identity: Identity,
    pub gpu: Gpu,
}

/// Opens an adapter, and checks its generator before anything is drawn on it.
pub fn open_checked(adapter: &Adapter) -> Result<Gpu> {
    let gpu = Gpu::open(adapter)?;
    check_generator(Some(&gpu)).map(|()| gpu)
}

impl Card {
    pub fn open((adapter, identity): (Adapter, Identity)) -> Result<Self> {
        Ok(Self { gpu: open_checked(&adapter)?, identity })
    }

    /// The same card freshly opened, since a lost device never recovers.
    ///
    /// DirectX 12 hands back a removed device for as long as anything holds it, and its adapters do. So all is let go
    /// first, and the cards are enumerated again.
    pub fn reopen(self, stop: &AtomicBool) -> Result<Self> {
        let Self { identity, gpu } = self;
        drop(gpu);
        let (started, open) = (Instant::now(), || identity.find().and_then(|adapter| open_checked(&adapter)));
        let mut opened = open();
        while opened.is_err() && started.elapsed() < RESET_TIME && !stop.load(Ordering::Relaxed) {
            std::thread::sleep(RESET_TIME / 20);
            opened = open();
        }
        Ok(Self { gpu: opened?, identity })
    }
}

/// Gives each card a thread, since most of its time goes on waiting. A lone one keeps the caller's.
pub fn side_by_side<C: Send, T: Send>(cards: Vec<C>, work: impl Fn(C) -> T + Sync) -> Vec<T> {
    if cards.len() == 1 {
        return cards.into_iter().map(work).collect();
    }
    std::thread::scope(|scope| {
        let threads: Vec<_> = cards.into_iter().map(|card| scope.spawn(|| work(card))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
