//! Buffers, which are used again and again, and how much memory a batch may plan on.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytemuck::Pod;
use wgpu::{BufferUsages, DeviceType};

use super::Gpu;
use crate::error::Result;

const MIB: u64 = 1 << 20;
/// Below this budget, a failed allocation is a fault and no reason to try with less.
const LEAST_BUDGET: u64 = 4 * MIB;
const SMALLEST_BUFFER: u64 = 4096;

/// It goes back to its pool when the last copy is dropped. The queue runs in order, so later work
/// may take it at once.
#[derive(Clone)]
pub struct Buffer {
    pub(super) shared: Arc<wgpu::Buffer>,
    pub(super) kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Scratch,
    /// Apart from scratch, since the host's writes land before all of a submission's dispatches.
    Upload,
    Uniform,
    Readback,
    /// For the device's timestamps.
    Clock,
}

impl Kind {
    fn usage(self) -> BufferUsages {
        BufferUsages::COPY_DST
            | match self {
                Self::Scratch | Self::Upload => BufferUsages::STORAGE | BufferUsages::COPY_SRC,
                Self::Uniform => BufferUsages::UNIFORM,
                Self::Readback => BufferUsages::MAP_READ,
                Self::Clock => BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC,
            }
    }
}

pub struct Pool {
    buffers: Vec<Buffer>,
    /// wgpu does not tell a device's memory, so this starts high and falls when an allocation fails.
    pub budget: u64,
    /// Whether one has failed since the last shrink.
    exhausted: bool,
    /// The memory of a pretended small card.
    #[cfg(test)]
    pub capacity: u64,
    #[cfg(test)]
    pub allocations: usize,
}

impl Pool {
    pub fn new(device_type: DeviceType) -> Self {
        let shared_with_host = (crate::memory::allowed() as u64 / 16).min(1024 * MIB);
        Self {
            buffers: Vec::new(),
            budget: if device_type == DeviceType::DiscreteGpu { 8192 * MIB } else { shared_with_host },
            exhausted: false,
            #[cfg(test)]
            capacity: u64::MAX,
            #[cfg(test)]
            allocations: 0,
        }
    }

    fn held(&self) -> u64 {
        self.buffers.iter().map(|buffer| buffer.shared.size()).sum()
    }

    pub fn release_idle(&mut self) {
        self.buffers.retain(|buffer| Arc::strong_count(&buffer.shared) > 1);
    }

    /// A buffer of at least this size, with whatever it last held.
    pub fn take(&mut self, gpu: &Gpu, kind: Kind, bytes: u64) -> Result<Buffer> {
        let bytes = bytes.max(SMALLEST_BUFFER);
        let fits = |buffer: &&Buffer| {
            buffer.kind == kind
                && Arc::strong_count(&buffer.shared) == 1
                && (bytes..=3 * bytes).contains(&buffer.shared.size())
        };
        if let Some(buffer) = self.buffers.iter().filter(fits).min_by_key(|buffer| buffer.shared.size()) {
            return Ok(buffer.clone());
        }
        // Rounded up by an eighth at most, so that a slightly larger batch needs no new one.
        let size = bytes.next_multiple_of(1 << (bytes.ilog2() - 3)).min(gpu.largest_buffer()).max(bytes);
        if self.held() + size > self.budget + self.budget / 2 {
            self.release_idle();
        }
        let made = gpu.allocate(kind, size)?;
        #[cfg(test)]
        let made = made.filter(|_| self.held() + size <= self.capacity).inspect(|_| self.allocations += 1);
        let Some(buffer) = made else {
            (self.budget, self.exhausted) = (self.budget.min(self.held() + size), true);
            return Err(gpu.no_room_for(size));
        };
        self.buffers.push(buffer.clone());
        Ok(buffer)
    }

    /// After a failed allocation, halves the budget. Says whether the work is worth trying again.
    pub fn shrink(&mut self) -> bool {
        let again = std::mem::take(&mut self.exhausted) && self.budget >= 2 * LEAST_BUDGET;
        if again {
            self.budget /= 2;
            self.release_idle();
        }
        again
    }
}

impl Gpu {
    /// Shaders count their buffers' words in 32 bits.
    pub fn largest_buffer(&self) -> u64 {
        let limits = self.device.limits();
        limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(u32::MAX.into()) & !255
    }

    fn no_room_for(&self, bytes: u64) -> crate::Error {
        self.failure(&format!("it has no room for a buffer of {} MiB", bytes.div_ceil(MIB)))
    }

    /// `None` if the device is out of memory.
    fn allocate(&self, kind: Kind, bytes: u64) -> Result<Option<Buffer>> {
        let (size, most) = (bytes.max(16).next_multiple_of(16), self.largest_buffer());
        if size > most {
            let [size, most] = [size, most].map(|bytes| bytes.div_ceil(MIB));
            return Err(self.failure(&format!("a buffer of {size} MiB is over its limit of {most} MiB")));
        }
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let wanted = wgpu::BufferDescriptor { label: None, size, usage: kind.usage(), mapped_at_creation: false };
        let buffer = self.device.create_buffer(&wanted);
        let made = pollster::block_on(scope.pop()).is_none();
        // New memory is zero, which would hide a shader that reads what nothing wrote.
        #[cfg(test)]
        if made && kind == Kind::Scratch {
            self.queue.write_buffer(&buffer, 0, &vec![0xff; size as usize]);
        }
        self.healthy().map(|()| made.then(|| Buffer { shared: Arc::new(buffer), kind }))
    }

    /// A buffer that outlives batches, for a job's [`DeviceCache`](super::DeviceCache) values.
    pub fn constant<T: Pod>(&self, values: &[T]) -> Result<Buffer> {
        let bytes = size_of_val(values) as u64;
        let buffer = self.allocate(Kind::Upload, bytes)?.ok_or_else(|| self.no_room_for(bytes))?;
        self.write(&buffer, bytemuck::cast_slice(values), &AtomicBool::new(false)).map(|()| buffer)
    }
}
