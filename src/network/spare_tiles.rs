//! The tiles that each thread has finished with.
//!
//! The allocator would give their pages back to the system after each layer, and the system would zero them again.
//! That was a third of the time of a tangent kernel.

use std::cell::RefCell;
use std::ops::RangeInclusive;

/// Smaller tiles cost the allocator little, and larger ones would hold too much memory.
const KEPT_LENS: RangeInclusive<usize> = 1 << 12..=1 << 16;
const MAX_KEPT: usize = 6;

thread_local! {
    static SPARE: RefCell<Vec<Vec<f64>>> = const { RefCell::new(Vec::new()) };
}

/// With no particular values.
pub fn take(len: usize) -> Vec<f64> {
    let Some(mut tile) = KEPT_LENS.contains(&len).then(|| SPARE.with_borrow_mut(Vec::pop)).flatten() else {
        return vec![0.0; len];
    };
    tile.reserve_exact(len.saturating_sub(tile.len()));
    tile.resize(len, 0.0);
    tile
}

pub fn give_back(tile: Vec<f64>) {
    if KEPT_LENS.contains(&tile.len()) {
        // A thread that is ending has no list any more, and the tile is simply freed.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < MAX_KEPT {
                spare.push(tile);
            }
        });
    }
}
