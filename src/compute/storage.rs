//! The floats of the host's matrices.
//!
//! The allocator gives a large block back to the system at once, and the system zeroes each page again when it is next
//! used. That was a third of the time of a large network. So while a job holds a [`Recycling`], large blocks are kept.
//! Each thread also keeps its last few blocks of middling size, which are then neither zeroed nor out of its cache.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

use crate::math::lanes::LANES;
use crate::watch::lock;

/// Smaller blocks are left to the allocator.
const MIDDLING: usize = 1 << 10;
const MAX_RECENT: usize = 16;
const LARGE: usize = 1 << 16;
/// With more floats than this lying idle, a block of a new size first frees others.
const MAX_IDLE: usize = 1 << 26;

struct Idle {
    /// The live [`Recycling`]s.
    users: usize,
    /// By rising length.
    blocks: Vec<Vec<f32>>,
}

static IDLE: Mutex<Idle> = Mutex::new(Idle { users: 0, blocks: Vec::new() });

thread_local! {
    static RECENT: RefCell<Vec<Vec<f32>>> = const { RefCell::new(Vec::new()) };
}

pub struct Recycling(());

impl Recycling {
    pub fn begin() -> Self {
        lock(&IDLE).users += 1;
        Self(())
    }
}

impl Drop for Recycling {
    fn drop(&mut self) {
        let mut idle = lock(&IDLE);
        idle.users -= 1;
        idle.blocks.clear();
    }
}

impl Idle {
    fn take(&mut self, len: usize) -> Option<Vec<f32>> {
        let at = self.blocks.partition_point(|block| block.len() < len);
        if self.blocks.get(at).is_some_and(|block| block.len() <= len + len / 2) {
            return Some(self.blocks.remove(at));
        }
        let mut excess = self.blocks.iter().map(Vec::len).sum::<usize>().saturating_sub(MAX_IDLE).min(len);
        while excess > 0 {
            excess = excess.saturating_sub(self.blocks.pop()?.len());
        }
        None
    }
}

pub(super) struct Storage {
    block: Vec<f32>,
    /// A block that may be kept is used from its first cache line on.
    start: usize,
    len: usize,
}

impl Storage {
    pub fn zeros(len: usize) -> Self {
        Self { block: vec![0.0; len], start: 0, len }
    }

    /// With no particular values.
    pub fn blank(len: usize) -> Self {
        if len < MIDDLING {
            return Self::zeros(len);
        }
        let of_this_size = |recent: &mut Vec<Vec<f32>>| {
            recent.iter().rposition(|block| block.len() == len + LANES).map(|at| recent.remove(at))
        };
        let kept = if len < LARGE { RECENT.with_borrow_mut(of_this_size) } else { lock(&IDLE).take(len + LANES) };
        let block = kept.unwrap_or_else(|| vec![0.0; len + LANES]);
        Self { start: block.as_ptr().align_offset(4 * LANES).min(LANES), block, len }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if (MIDDLING..LARGE).contains(&self.len) {
            // A thread that is ending has no list any more, and the block is simply freed.
            let _ = RECENT.try_with(|recent| {
                let mut recent = recent.borrow_mut();
                recent.push(std::mem::take(&mut self.block));
                if recent.len() > MAX_RECENT {
                    recent.remove(0);
                }
            });
        } else if self.len >= LARGE
            && let mut idle = lock(&IDLE)
            && idle.users > 0
        {
            let at = idle.blocks.partition_point(|block| block.len() < self.block.len());
            idle.blocks.insert(at, std::mem::take(&mut self.block));
        }
    }
}

impl Deref for Storage {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.block[self.start..][..self.len]
    }
}

impl DerefMut for Storage {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.block[self.start..][..self.len]
    }
}
