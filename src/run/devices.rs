//! The devices that one run holds, and what has gone wrong with them.

use std::time::{Duration, Instant};

use super::engine::Card;
use super::options::RunOptions;
use crate::backend::batch::BatchJob;
use crate::backend::cpu::{self, Cpu};
use crate::backend::gpu::{Adapter, Gpu};
use crate::backend::scheduler::Grant;
use crate::backend::{Backend, Device, adapters};
use crate::compute::probe::check_generator;
use crate::error::{Error, Result, require};
use crate::message::{Message, message};
use crate::setting::{BACKEND_CPU, DEVICE, SIGMA};

/// How long a card may be away while its driver resets it.
const RESET_TIME: Duration = Duration::from_secs(5);

/// When this is dropped, a sound GPU goes back to the options' engine.
pub struct Devices<'a> {
    cpu: &'a Cpu,
    pub options: &'a RunOptions,
    card: Option<Card>,
    /// Why the GPU was given up, if it was.
    fallback: Option<Message>,
    /// The batches that failed on it.
    pub faults: u32,
}

/// Opens an adapter, and checks its generator before anything is drawn on it.
pub fn open_checked(adapter: &Adapter) -> Result<Gpu> {
    let gpu = Gpu::open(adapter)?;
    check_generator(Some(&gpu)).map(|()| gpu)
}

/// Whether the options name a GPU or its backend, and so accept a software adapter.
fn insists(options: &RunOptions) -> bool {
    options.backend == Backend::Gpu || options.device.is_some()
}

impl<'a> Devices<'a> {
    pub fn open(cpu: &'a Cpu, options: &'a RunOptions) -> Result<Self> {
        let on_cpu = options.backend == Backend::Cpu;
        require!(!on_cpu || options.device.is_none(), "{DEVICE} names a GPU, but the backend is cpu");
        let has_no_right = !on_cpu && !insists(options) && Grant::of_this_task().is_some_and(|grant| grant.is_empty());
        let (card, failure) = if on_cpu || has_no_right { (None, None) } else { Self::find_card(options)? };
        let mut devices = Self { cpu, options, card, fallback: None, faults: 0 };
        match (devices.gpu().map(Gpu::info), failure) {
            (Some(info), _) if info.software => {
                options.note(message!("sampling on {}, a software adapter: its speed is not a GPU's", info.name))
            }
            (Some(info), _) => options.note(message!("sampling on {}", info.name)),
            (None, Some(failure)) => devices.fall_back(&failure),
            (None, None) if on_cpu => {}
            (None, None) if has_no_right => options.note("this job was given no GPU, so sampling on the CPU"),
            (None, None) => {
                options.note(message!("no hardware GPU found, so sampling on the CPU: {}", cpu::info().name))
            }
        }
        if devices.card.is_none() {
            check_generator(None)?;
        }
        #[cfg(test)]
        options.hooks.on_opening.iter().zip(devices.gpu()).for_each(|(hook, gpu)| hook(gpu));
        options.watch.start_clock();
        Ok(devices)
    }

    /// The GPU if there is one, or the failure to open it where the CPU may stand in.
    fn find_card(options: &RunOptions) -> Result<(Option<Card>, Option<Error>)> {
        if let Some(card) = options.engine.take_card(&(options.backend, options.device.clone())) {
            return Ok((card, None));
        }
        let grant = Grant::of_this_task();
        let (adapter, identity) = match adapters::choose(options.device.as_deref(), grant.as_ref()) {
            Ok((adapter, _)) if !insists(options) && adapters::describe(&adapter).software => return Ok((None, None)),
            Ok(found) => found,
            Err(error) if insists(options) => return Err(error),
            // Having no GPU is ordinary, unless one has been paid for.
            Err(error) => return Ok((None, grant.map(|_| error))),
        };
        match open_checked(&adapter) {
            Ok(gpu) => Ok((Some(Card { identity, gpu }), None)),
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

    /// Replaces the GPU with a freshly opened one, since a lost device never recovers. If that fails there is none.
    ///
    /// DirectX 12 hands back a removed device for as long as anything holds it, and its adapters do. So all is let go
    /// first, and the cards are enumerated again.
    pub fn reopen(&mut self) -> Result<()> {
        let Some(Card { identity, gpu }) = self.card.take() else { return Ok(()) };
        drop(gpu);
        let (started, open) = (Instant::now(), || identity.find().and_then(|adapter| open_checked(&adapter)));
        let mut opened = open();
        while opened.is_err() && started.elapsed() < RESET_TIME && self.device().check_stop().is_ok() {
            std::thread::sleep(RESET_TIME / 20);
            opened = open();
        }
        self.card = Some(Card { gpu: opened?, identity });
        Ok(())
    }

    /// Moves to the CPU, or refuses, if a GPU could get this job wrong.
    pub fn allow_for(&mut self, job: &impl BatchJob) -> Result<()> {
        if self.card.is_some() && job.needs_f64() {
            self.fall_back(&Error::Numerical("some points are too close for f32, and a GPU has no f64".into()));
        }
        if self.card.is_some() && job.needs_subnormals() {
            let cause = "an activation takes values below 1e-38 here, which a GPU may flush to zero";
            require!(
                self.options.backend == Backend::Auto,
                "{cause}; use {BACKEND_CPU} or a larger {SIGMA}, or rewrite the activation"
            );
            self.fall_back(&Error::Numerical(cause.into()));
        }
        Ok(())
    }

    pub fn fall_back(&mut self, cause: &Error) {
        let warning = message!("{cause}; the run went on with the CPU");
        self.options.note(warning.clone());
        (self.card, self.fallback) = (None, Some(warning));
    }

    pub fn warnings(&self) -> Vec<Message> {
        let faults =
            (self.faults > 0).then(|| message!("GPU batches that failed and were drawn again: {}", self.faults));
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
