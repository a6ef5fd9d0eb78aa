//! The devices that a run holds.

use std::sync::atomic::AtomicBool;

use super::options::RunOptions;
use crate::backend::cpu::{self, Cpu};
use crate::backend::gpu::{Adapter, Gpu};
use crate::backend::{Backend, Device, adapters};
use crate::compute::probe::check_generator;
use crate::error::{Error, Result, require};

/// The GPU that samples, if one does, and what has gone wrong with it.
#[derive(Default)]
pub struct Engine {
    adapter: Option<Adapter>,
    pub gpu: Option<Gpu>,
    pub warnings: Vec<String>,
}

/// Opens an adapter, and checks its generator before anything is drawn on it.
pub fn open_checked(adapter: &Adapter) -> Result<Gpu> {
    let gpu = Gpu::open(adapter)?;
    check_generator(Some(&gpu)).map(|()| gpu)
}

impl Engine {
    pub fn start(options: &RunOptions) -> Result<Self> {
        let wanted = options.device.as_deref();
        require!(options.backend != Backend::Cpu || wanted.is_none(), "--device names a GPU, but the backend is cpu");
        let insist = options.backend == Backend::Gpu || wanted.is_some();
        let mut engine = Self::default();
        if options.backend != Backend::Cpu {
            match adapters::choose(wanted) {
                Ok(adapter) if insist || !adapters::describe(&adapter).software => engine.adapter = Some(adapter),
                Err(error) if insist => return Err(error),
                _ => options.note(&format!("no hardware GPU found, so sampling on the CPU: {}", cpu::info().name)),
            }
        }
        match engine.reopen() {
            Err(error) if options.backend == Backend::Auto => engine.fall_back(&error, options),
            outcome => outcome?,
        }
        match engine.gpu.as_ref().map(Gpu::info) {
            Some(info) if info.software => {
                options.note(&format!("sampling on {}, a software adapter: its speed is not a GPU's", info.name))
            }
            Some(info) => options.note(&format!("sampling on {}", info.name)),
            None => check_generator(None)?,
        }
        // Opening a device is no part of the time that a user allows.
        options.watch.restart();
        Ok(engine)
    }

    pub fn device<'a>(&'a self, cpu: &'a Cpu, stop: &'a AtomicBool) -> Device<'a> {
        Device { cpu, gpu: self.gpu.as_ref(), stop }
    }

    /// Replaces the GPU with a freshly opened one, since a lost device never recovers.
    pub fn reopen(&mut self) -> Result<()> {
        if let Some(adapter) = &self.adapter {
            self.gpu = Some(open_checked(adapter)?);
        }
        Ok(())
    }

    pub fn fall_back(&mut self, cause: &Error, options: &RunOptions) {
        (self.adapter, self.gpu) = (None, None);
        let warning = format!("{cause}; the run went on with the CPU");
        options.note(&warning);
        self.warnings.push(warning);
    }
}
