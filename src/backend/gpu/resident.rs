//! What a job keeps on a device between batches.

use std::sync::{Arc, Mutex};

use super::{Gpu, Tuning, lock};
use crate::error::Result;

/// A job's shaders and constant buffers. They are made on first use, and again for another device.
pub struct Resident<T>(Mutex<Option<(u64, Tuning, Arc<T>)>>);

impl<T> Default for Resident<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Resident<T> {
    pub fn on(&self, gpu: &Gpu, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let kept = lock(&self.0).take().filter(|(id, tuning, _)| (*id, *tuning) == (gpu.id, gpu.tuning));
        let value = kept.map_or_else(|| make().map(Arc::new), |(.., value)| Ok(value))?;
        *lock(&self.0) = Some((gpu.id, gpu.tuning, value.clone()));
        Ok(value)
    }
}
