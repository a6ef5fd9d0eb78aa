//! What a job keeps on a device between batches.

use std::sync::{Arc, Mutex, Weak};

use super::{Gpu, Tuning, lock};
use crate::error::Result;

/// A job's shaders and constant buffers. They are made on first use, and again for another device.
pub struct DeviceCache<T>(Arc<Slot<T>>);

type Slot<T> = Mutex<Option<(u64, Tuning, Arc<T>)>>;

/// A device that closes empties its jobs' slots, since their buffers would keep it open.
pub(super) trait Evict: Send + Sync {
    fn evict(&self);
}

impl<T: Send + Sync> Evict for Slot<T> {
    fn evict(&self) {
        *lock(self) = None;
    }
}

impl<T> Default for DeviceCache<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Send + Sync + 'static> DeviceCache<T> {
    pub fn on(&self, gpu: &Gpu, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let kept = lock(&self.0).clone().filter(|(id, tuning, _)| (*id, *tuning) == (gpu.id, gpu.tuning));
        if let Some((.., value)) = kept {
            return Ok(value);
        }
        self.0.evict();
        let (value, mut residents) = (Arc::new(make()?), lock(&gpu.residents));
        *lock(&self.0) = Some((gpu.id, gpu.tuning, value.clone()));
        residents.retain(|slot| slot.strong_count() > 0);
        residents.push(Arc::downgrade(&self.0) as Weak<dyn Evict>);
        Ok(value)
    }
}
