//! Where work runs. Nothing here names an experiment or an activation.

pub mod adapters;
pub mod batch;
pub mod cpu;
pub mod gpu;
pub mod replica;
pub mod scheduler;
mod visible;

use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// Which kind of device samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Backend {
    /// The hardware GPUs if there are any, else the CPU.
    #[default]
    Auto,
    /// The SIMD path, on all cores.
    Cpu,
    /// The GPUs or, failing that, a software adapter.
    Gpu,
}

/// A device, as reports and stored runs name it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// `cpu` or `gpu`.
    pub kind: String,
    /// The model, with its instruction set or graphics API.
    pub name: String,
    /// Whether this is a GPU emulated on the CPU, whose speed says nothing about real ones.
    pub software: bool,
}

impl DeviceInfo {
    /// Devices that share a run, as one: `2 × first + second`. With none, it is the CPU.
    pub(crate) fn joined<'a>(devices: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut devices: Vec<&Self> = devices.into_iter().collect();
        devices.sort_by_key(|device| &device.name);
        let names = devices.chunk_by(|a, b| a == b).map(|twins| match twins {
            [only] => only.name.clone(),
            _ => format!("{} × {}", twins.len(), twins[0].name),
        });
        let (name, software) = (names.collect::<Vec<_>>().join(" + "), devices.iter().any(|device| device.software));
        devices.first().map_or_else(cpu::info, |first| Self { kind: first.kind.clone(), name, software })
    }
}

/// Work that has been started. Calling it finishes the work, waiting for a GPU if need be.
pub type Pending<'a, T> = Box<dyn FnOnce() -> Result<T> + 'a>;

/// The host's threads, and the GPU that does the sampling if there is one.
#[derive(Clone, Copy)]
pub struct Device<'a> {
    pub cpu: &'a cpu::Cpu,
    pub gpu: Option<&'a gpu::Gpu>,
    pub stop: &'a AtomicBool,
}

impl Device<'_> {
    pub fn info(&self) -> DeviceInfo {
        self.gpu.map_or_else(cpu::info, |gpu| gpu.info().clone())
    }

    /// Lets a long piece of work give up once the caller has asked to stop.
    pub fn check_stop(&self) -> Result<()> {
        if self.stop.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}
