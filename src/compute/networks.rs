//! One layer or deep networks, which give their kernels' sums in one form.

use crate::backend::Device;
use crate::backend::gpu::{Demand, Gpu, Recorder, Shader};
use crate::compute::layer::{DeviceLayer, Frame, LayerJob, Sums};
use crate::compute::network::{DeviceNetworks, NetworkJob};
use crate::compute::stack::Stack;
use crate::compute::trials::Numbered;
use crate::error::Result;
use crate::memory::require_memory;
use crate::message::message;
use crate::model::subnormals::are_needed;
use crate::setting::ROWS;

pub enum Networks {
    Shallow(LayerJob),
    Deep(NetworkJob),
}

/// What they keep on a device.
pub enum NetworksOnDevice {
    Shallow(DeviceLayer),
    Deep(DeviceNetworks),
}

impl Networks {
    pub fn points(&self) -> usize {
        match self {
            Self::Shallow(job) => job.points(),
            Self::Deep(job) => job.points,
        }
    }

    pub fn need_subnormals(&self) -> bool {
        match self {
            Self::Shallow(job) => job.maps.iter().any(|(phi, scalings)| are_needed(phi, scalings.iter().copied())),
            Self::Deep(job) => job.needs_subnormals(),
        }
    }

    pub fn need_f64(&self) -> bool {
        matches!(self, Self::Deep(job) if job.needs_f64())
    }

    /// Refuses networks of which even one would not fit.
    pub fn require_memory(&self) -> Result<()> {
        require_memory(self.bytes_per_thread(), message!("use fewer {ROWS}, or a narrower or shallower network"))
    }

    pub fn demand(&self) -> Demand {
        match self {
            Self::Shallow(job) => job.demand(),
            Self::Deep(job) => job.demand(),
        }
    }

    pub fn bytes_per_thread(&self) -> f64 {
        match self {
            Self::Shallow(job) => job.bytes_per_thread(),
            Self::Deep(job) => job.bytes_per_thread(),
        }
    }

    pub fn run_on_cpu(&self, device: Device<'_>, trials: &[u64], visit: &mut dyn FnMut(Sums<'_>)) -> Result<()> {
        match self {
            Self::Shallow(job) => job.run_on_cpu(device, trials, visit),
            Self::Deep(job) => job.run_on_cpu(device, trials, visit),
        }
    }

    /// There is a frame for each channel.
    pub fn on_device(&self, gpu: &Gpu, frames: &[Frame<'_>]) -> Result<NetworksOnDevice> {
        match self {
            Self::Shallow(job) => {
                // The order of the points makes no difference to any statistic of the kernel.
                let order = if job.readout { (0..job.points()).collect() } else { job.pivot_order() };
                DeviceLayer::new(gpu, job, &order, frames).map(NetworksOnDevice::Shallow)
            }
            Self::Deep(job) => DeviceNetworks::new(gpu, job, frames).map(NetworksOnDevice::Deep),
        }
    }
}

impl NetworksOnDevice {
    pub fn draw_normals(&self) -> &Shader {
        match self {
            Self::Shallow(layer) => &layer.draw_normals,
            Self::Deep(networks) => &networks.draw_normals,
        }
    }

    /// Calls `visit` with each channel's number, each width's number, and the trials' sums there.
    pub fn record(
        &self,
        recorder: &mut Recorder<'_>,
        networks: &Networks,
        trials: &Numbered,
        visit: impl FnMut(&mut Recorder<'_>, usize, usize, &Stack) -> Result<()>,
    ) -> Result<()> {
        match (self, networks) {
            (Self::Shallow(layer), Networks::Shallow(job)) => layer.record(recorder, job, trials, visit),
            (Self::Deep(cache), Networks::Deep(job)) => cache.record(recorder, job, trials, visit),
            _ => unreachable!("what a device keeps is made from the networks"),
        }
    }
}
