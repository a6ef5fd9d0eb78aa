//! Buffers, which are used again and again.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};

use bytemuck::Pod;
use wgpu::{BufferUsages, DeviceType};

use super::budget::{Budget, MIB};
use super::{Gpu, lock};
use crate::error::Result;

const SMALLEST_BUFFER: u64 = 4096;

/// The buffers that nothing uses, by kind and size. No list is empty.
type Idle = Mutex<BTreeMap<(Kind, u64), Vec<wgpu::Buffer>>>;

/// It goes back to its pool when the last copy is dropped. The queue runs in order, so later work
/// may take it at once.
#[derive(Clone)]
pub struct Buffer {
    pub(super) shared: Arc<Lease>,
}

pub(super) struct Lease {
    buffer: wgpu::Buffer,
    pub kind: Kind,
    /// Nowhere, for a constant.
    home: Weak<Idle>,
}

impl Deref for Lease {
    type Target = wgpu::Buffer;

    fn deref(&self) -> &wgpu::Buffer {
        &self.buffer
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(home) = self.home.upgrade() {
            lock(&home).entry((self.kind, self.buffer.size())).or_default().push(self.buffer.clone());
        }
    }
}

impl Buffer {
    fn new(buffer: wgpu::Buffer, kind: Kind, home: Weak<Idle>) -> Self {
        Self { shared: Arc::new(Lease { buffer, kind, home }) }
    }

    /// A handle that does not keep the buffer from its pool.
    pub(super) fn raw(&self) -> wgpu::Buffer {
        self.shared.buffer.clone()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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
    idle: Arc<Idle>,
    /// The bytes of all its buffers, idle or not.
    held: u64,
    pub budget: Budget,
    /// The memory of a pretended small card.
    #[cfg(test)]
    pub capacity: u64,
    #[cfg(test)]
    pub allocations: usize,
}

impl Pool {
    pub fn new(device_type: DeviceType) -> Self {
        Self {
            idle: Arc::default(),
            held: 0,
            budget: Budget::new(device_type == DeviceType::DiscreteGpu),
            #[cfg(test)]
            capacity: u64::MAX,
            #[cfg(test)]
            allocations: 0,
        }
    }

    pub fn release_idle(&mut self) {
        let idle = std::mem::take(&mut *lock(&self.idle));
        self.held -= idle.iter().map(|((_, size), buffers)| size * buffers.len() as u64).sum::<u64>();
    }

    /// The smallest that is large enough, unless it is far too large.
    fn take_idle(&self, kind: Kind, bytes: u64) -> Option<wgpu::Buffer> {
        let mut idle = lock(&self.idle);
        let (&key, buffers) = idle.range_mut((kind, bytes)..=(kind, 3 * bytes)).next()?;
        let buffer = buffers.pop();
        if buffers.is_empty() {
            idle.remove(&key);
        }
        buffer
    }

    /// A buffer of at least this size, with whatever it last held.
    pub fn take(&mut self, gpu: &Gpu, kind: Kind, bytes: u64) -> Result<Buffer> {
        let bytes = bytes.max(SMALLEST_BUFFER);
        let buffer = self.take_idle(kind, bytes).map_or_else(|| self.add(gpu, kind, bytes), Ok)?;
        Ok(Buffer::new(buffer, kind, Arc::downgrade(&self.idle)))
    }

    fn add(&mut self, gpu: &Gpu, kind: Kind, bytes: u64) -> Result<wgpu::Buffer> {
        // Rounded up by an eighth at most, so that a slightly larger batch needs no new one.
        let size = bytes.next_multiple_of(1 << (bytes.ilog2() - 3)).min(gpu.largest_buffer()).max(bytes);
        if self.held + size > self.budget.bytes + self.budget.bytes / 2 {
            self.release_idle();
        }
        let made = gpu.allocate(kind, size)?;
        #[cfg(test)]
        let made = made.filter(|_| self.held + size <= self.capacity).inspect(|_| self.allocations += 1);
        let Some(buffer) = made else {
            self.budget.fail_at(self.held + size);
            return Err(gpu.no_room_for(size));
        };
        self.held += buffer.size();
        Ok(buffer)
    }

    /// After a failed allocation, halves the budget. Says whether the work is worth trying again.
    pub fn shrink(&mut self) -> bool {
        let again = self.budget.shrink();
        if again {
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
    fn allocate(&self, kind: Kind, bytes: u64) -> Result<Option<wgpu::Buffer>> {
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
        self.healthy().map(|()| made.then_some(buffer))
    }

    /// A buffer that outlives batches, for a job's [`DeviceCache`](super::DeviceCache) values.
    pub fn constant<T: Pod>(&self, values: &[T]) -> Result<Buffer> {
        let bytes = size_of_val(values) as u64;
        let buffer = self.allocate(Kind::Upload, bytes)?.ok_or_else(|| self.no_room_for(bytes))?;
        let buffer = Buffer::new(buffer, Kind::Upload, Weak::new());
        self.write(&buffer, bytemuck::cast_slice(values), &AtomicBool::new(false)).map(|()| buffer)
    }
}
