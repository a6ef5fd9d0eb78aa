//! The devices that one run holds, and what has gone wrong with them.

use super::engine::Card;
use super::options::RunOptions;
use crate::backend::cpu::{self, Cpu};
use crate::backend::gpu::{Adapter, Gpu};
use crate::backend::{Backend, Device, adapters};
use crate::compute::probe::check_generator;
use crate::error::{Error, Result, require};
use crate::setting::DEVICE;

/// When this is dropped, a sound GPU goes back to the options' engine.
pub struct Devices<'a> {
    cpu: &'a Cpu,
    pub options: &'a RunOptions,
    card: Option<Card>,
    /// Why the GPU was given up, if it was.
    fallback: Option<String>,
    /// The batches that failed on it.
    pub faults: u32,
}

/// Opens an adapter, and checks its generator before anything is drawn on it.
pub fn open_checked(adapter: &Adapter) -> Result<Gpu> {
    let gpu = Gpu::open(adapter)?;
    check_generator(Some(&gpu)).map(|()| gpu)
}

/// The adapter that the options ask for, or `None` for the CPU.
fn choose(options: &RunOptions) -> Result<Option<Adapter>> {
    let insist = options.backend == Backend::Gpu || options.device.is_some();
    match adapters::choose(options.device.as_deref()) {
        Ok(adapter) if insist || !adapters::describe(&adapter).software => Ok(Some(adapter)),
        Err(error) if insist => Err(error),
        _ => Ok(None),
    }
}

impl<'a> Devices<'a> {
    pub fn open(cpu: &'a Cpu, options: &'a RunOptions) -> Result<Self> {
        let on_cpu = options.backend == Backend::Cpu;
        require!(!on_cpu || options.device.is_none(), "{DEVICE} names a GPU, but the backend is cpu");
        let (card, failure) = if on_cpu { (None, None) } else { Self::find_card(options)? };
        let mut devices = Self { cpu, options, card, fallback: None, faults: 0 };
        match (devices.gpu().map(Gpu::info), failure) {
            (Some(info), _) if info.software => {
                options.note(&format!("sampling on {}, a software adapter: its speed is not a GPU's", info.name))
            }
            (Some(info), _) => options.note(&format!("sampling on {}", info.name)),
            (None, Some(failure)) => devices.fall_back(&failure),
            (None, None) if on_cpu => {}
            (None, None) => {
                options.note(&format!("no hardware GPU found, so sampling on the CPU: {}", cpu::info().name))
            }
        }
        if devices.card.is_none() {
            check_generator(None)?;
        }
        options.watch.start_clock();
        Ok(devices)
    }

    /// The GPU if there is one, or the failure to open it where the CPU may stand in.
    fn find_card(options: &RunOptions) -> Result<(Option<Card>, Option<Error>)> {
        if let Some(card) = options.engine.take_card(&(options.backend, options.device.clone())) {
            return Ok((card, None));
        }
        let Some(adapter) = choose(options)? else { return Ok((None, None)) };
        match open_checked(&adapter) {
            Ok(gpu) => Ok((Some(Card { adapter, gpu }), None)),
            Err(failure) if options.backend == Backend::Auto => Ok((None, Some(failure))),
            Err(failure) => Err(failure),
        }
    }

    pub fn gpu(&self) -> Option<&Gpu> {
        self.card.as_ref().map(|card| &card.gpu)
    }

    pub fn device(&self) -> Device<'_> {
        Device { cpu: self.cpu, gpu: self.gpu(), stop: &self.options.stop }
    }

    /// Replaces the GPU with a freshly opened one, since a lost device never recovers.
    pub fn reopen(&mut self) -> Result<()> {
        if let Some(card) = &mut self.card {
            card.gpu = open_checked(&card.adapter)?;
        }
        Ok(())
    }

    pub fn fall_back(&mut self, cause: &Error) {
        let warning = format!("{cause}; the run went on with the CPU");
        self.options.note(&warning);
        (self.card, self.fallback) = (None, Some(warning));
    }

    pub fn warnings(&self) -> Vec<String> {
        let faults =
            (self.faults > 0).then(|| format!("GPU batches that failed and were drawn again: {}", self.faults));
        self.fallback.clone().into_iter().chain(faults).collect()
    }
}

impl Drop for Devices<'_> {
    fn drop(&mut self) {
        let RunOptions { backend, device, engine, .. } = self.options;
        let is_sound = self.fallback.is_none() && self.faults == 0 && self.gpu().is_none_or(Gpu::tidy);
        if is_sound && *backend != Backend::Cpu {
            engine.keep_card((*backend, device.clone()), self.card.take());
        }
    }
}
