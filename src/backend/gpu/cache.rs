//! What a job keeps on each device between batches.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use super::{Gpu, Tuning, lock};
use crate::error::Result;

/// A job's shaders and constant buffers. They are made for each device on first use.
pub struct DeviceCache<T>(Arc<Slots<T>>);

/// By the device's id.
type Slots<T> = Mutex<HashMap<u64, (Tuning, Arc<T>)>>;

/// A device that closes empties its slot in each job, since the buffers there would keep it open.
pub(super) trait Evict: Send + Sync {
    fn evict(&self, id: u64);
}

impl<T: Send + Sync> Evict for Slots<T> {
    fn evict(&self, id: u64) {
        lock(self).remove(&id);
    }
}

impl<T> Default for DeviceCache<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Send + Sync + 'static> DeviceCache<T> {
    pub fn on(&self, gpu: &Gpu, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let kept = lock(&self.0).get(&gpu.id).filter(|(tuning, _)| *tuning == gpu.tuning).cloned();
        if let Some((_, value)) = kept {
            return Ok(value);
        }
        self.0.evict(gpu.id);
        let (value, mut residents) = (Arc::new(make()?), lock(&gpu.residents));
        lock(&self.0).insert(gpu.id, (gpu.tuning, value.clone()));
        residents.retain(|slots| slots.strong_count() > 0);
        residents.push(Arc::downgrade(&self.0) as Weak<dyn Evict>);
        Ok(value)
    }
}
