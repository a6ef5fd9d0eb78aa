//! The devices that one run holds, and what has gone wrong with them.

use super::card::{Card, side_by_side};
use super::options::RunOptions;
use crate::backend::adapters::Allowance;
use crate::backend::batch::BatchJob;
use crate::backend::cpu::Cpu;
use crate::backend::{Backend, Device, DeviceInfo, adapters};
use crate::compute::probe::check_generator;
use crate::error::{Error, Result, require};
use crate::message::{Message, message};
use crate::setting::{BACKEND_CPU, DEVICE, SIGMA};

/// When this is dropped, sound GPUs go back to the options' engine.
pub struct Devices<'a> {
    cpu: &'a Cpu,
    pub options: &'a RunOptions,
    asked_for: (Backend, Option<String>),
    pub(super) cards: Vec<Card>,
    /// Sound ones that the CPU has outpaced.
    resting: Vec<Card>,
    /// Why GPUs were given up.
    losses: Vec<Message>,
    /// The batches that failed on them.
    pub(super) faults: u32,
}

/// Whether the options name a GPU or its backend, and so accept a software adapter, or one that is slower than the CPU.
pub(super) fn insists(options: &RunOptions) -> bool {
    options.backend == Backend::Gpu || options.device.is_some()
}

/// What decides the cards, and so whether those that an engine has kept may serve again.
fn asked_for(options: &RunOptions, allowance: &Allowance) -> (Backend, Option<String>) {
    (options.backend, options.device.clone().or_else(|| allowance.variables()))
}

impl<'a> Devices<'a> {
    pub fn open(cpu: &'a Cpu, options: &'a RunOptions) -> Result<Self> {
        let on_cpu = options.backend == Backend::Cpu;
        require!(!on_cpu || options.device.is_none(), "{DEVICE} names a GPU, but the backend is cpu");
        let allowance = Allowance::of_this_process();
        let has_no_right =
            !on_cpu && !insists(options) && matches!(&allowance, Allowance::Granted(grant) if grant.is_empty());
        let opened = if on_cpu || has_no_right { Vec::new() } else { Self::open_cards(options, &allowance)? };
        let asked_for = asked_for(options, &allowance);
        let mut devices =
            Self { cpu, options, asked_for, cards: Vec::new(), resting: Vec::new(), losses: Vec::new(), faults: 0 };
        devices.keep(opened)?;
        let DeviceInfo { name, software, .. } = devices.info();
        match devices.cards.is_empty() {
            false if software => {
                options.note(message!("sampling on {name}, a software adapter: its speed is not a GPU's"))
            }
            false => options.note(message!("sampling on {name}")),
            true if on_cpu || !devices.losses.is_empty() => {}
            true if has_no_right => options.note("this job was given no GPU, so sampling on the CPU"),
            true => {
                let under = allowance.variables().map_or(String::new(), |variables| format!(" under {variables}"));
                options.note(message!("no hardware GPU found{under}, so sampling on the CPU: {name}"))
            }
        }
        if devices.cards.is_empty() {
            check_generator(None)?;
        }
        #[cfg(test)]
        options.hooks.on_opening.iter().for_each(|hook| devices.cards.iter().for_each(|card| hook(&card.gpu)));
        options.watch.start_clock();
        Ok(devices)
    }

    /// Each card that was asked for, or the failure to open it.
    fn open_cards(options: &RunOptions, allowance: &Allowance) -> Result<Vec<Result<Card>>> {
        if let Some(cards) = options.engine.take_cards(&asked_for(options, allowance)) {
            return Ok(cards.into_iter().map(Ok).collect());
        }
        match adapters::choose(options.device.as_deref(), allowance) {
            Ok(mut chosen) => {
                chosen.retain(|(adapter, _)| insists(options) || !adapters::describe(adapter).software);
                Ok(side_by_side(chosen, Card::open))
            }
            Err(error) if insists(options) => Err(error),
            // Having no GPU is ordinary, unless one has been paid for.
            Err(error) if matches!(allowance, Allowance::Granted(_)) => Ok(vec![Err(error)]),
            Err(_) => Ok(Vec::new()),
        }
    }

    /// Takes the cards that work. The rest are a warning, unless nothing is left that may stand in for them.
    pub(super) fn keep(&mut self, cards: Vec<Result<Card>>) -> Result<()> {
        let mut failures = Vec::new();
        for card in cards {
            card.map_or_else(|failure| failures.push(failure), |card| self.cards.push(card));
        }
        for failure in failures {
            match self.cards.is_empty() {
                false => self.warn(message!("{failure}; the run went on with the other cards")),
                true if self.options.backend == Backend::Auto => self.fall_back(&failure),
                true => {
                    // Or the engine would take it that there are no cards.
                    self.losses.push(failure.message());
                    return Err(failure);
                }
            }
        }
        Ok(())
    }

    /// The first card, or the CPU, for work that is not shared out.
    pub fn device(&self) -> Device<'_> {
        Device { cpu: self.cpu, gpu: self.cards.first().map(|card| &card.gpu), stop: &self.options.stop }
    }

    /// Every card, or the CPU.
    pub fn each(&self) -> impl Iterator<Item = Device<'_>> {
        let others = self.cards.iter().skip(1).map(|card| Device { gpu: Some(&card.gpu), ..self.device() });
        std::iter::once(self.device()).chain(others)
    }

    pub fn info(&self) -> DeviceInfo {
        DeviceInfo::joined(self.cards.iter().map(|card| card.gpu.info()))
    }

    /// Moves to the CPU, or refuses, if a GPU could get this job wrong.
    pub fn allow_for(&mut self, job: &impl BatchJob) -> Result<()> {
        if !self.cards.is_empty() && job.needs_f64() {
            self.fall_back(&Error::Numerical("some points are too close for f32, and a GPU has no f64".into()));
        }
        if !self.cards.is_empty() && job.needs_subnormals() {
            let cause = "an activation takes values below 1e-38 here, which a GPU may flush to zero";
            require!(
                self.options.backend == Backend::Auto,
                "{cause}; use {BACKEND_CPU} or a larger {SIGMA}, or rewrite the activation"
            );
            self.fall_back(&Error::Numerical(cause.into()));
        }
        Ok(())
    }

    /// The run goes on with the CPU.
    pub(super) fn rest_cards(&mut self) {
        self.resting.append(&mut self.cards);
    }

    fn fall_back(&mut self, cause: &Error) {
        self.warn(message!("{cause}; the run went on with the CPU"));
        self.cards.clear();
    }

    fn warn(&mut self, loss: Message) {
        self.options.note(loss.clone());
        self.losses.push(loss);
    }

    pub fn warnings(&self) -> Vec<Message> {
        let faults =
            (self.faults > 0).then(|| message!("GPU batches that failed and were drawn again: {}", self.faults));
        self.losses.iter().cloned().chain(faults).collect()
    }
}

impl Drop for Devices<'_> {
    fn drop(&mut self) {
        let RunOptions { backend, engine, .. } = self.options;
        self.cards.append(&mut self.resting);
        let is_sound = self.losses.is_empty() && self.faults == 0 && self.cards.iter().all(|card| card.gpu.tidy());
        if is_sound && *backend != Backend::Cpu {
            engine.keep_cards(self.asked_for.clone(), std::mem::take(&mut self.cards));
        }
    }
}
