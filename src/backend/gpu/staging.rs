//! Writes from the host, in pieces small enough that wgpu's own copies of them always have room.
//!
//! It puts those copies where the host can reach a card's memory, which on many cards is 256 MiB in all, and it
//! takes a failure there for the loss of the device.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;

use super::{Buffer, Gpu, lock};
use crate::error::Result;

const PIECE: usize = 16 << 20;
/// With the piece that is being filled, the copies stay under half of that memory.
const MAX_PIECES: usize = 4;

#[derive(Default)]
pub struct Staging {
    /// Since the last piece was sent.
    bytes: usize,
    /// The submissions that carry the pieces, whose copies live until they are done.
    sent: VecDeque<Option<wgpu::SubmissionIndex>>,
}

impl Gpu {
    /// The bytes land before the next submission's dispatches.
    pub(super) fn write(&self, buffer: &Buffer, bytes: &[u8], stop: &AtomicBool) -> Result<()> {
        let mut staging = lock(&self.staging);
        for (offset, piece) in (0..).step_by(PIECE).zip(bytes.chunks(PIECE)) {
            self.queue.write_buffer(&buffer.shared, offset, piece);
            staging.bytes += piece.len();
            while staging.bytes >= PIECE {
                staging.bytes -= PIECE;
                staging.sent.push_back(self.queue.submit([]));
            }
            while staging.sent.len() > MAX_PIECES {
                self.wait_for(staging.sent.pop_front().flatten(), stop)?;
            }
        }
        self.healthy()
    }
}
