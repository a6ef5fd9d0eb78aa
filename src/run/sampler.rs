//! The one loop that samples on a device: batches sized by the clock, checks of a GPU, and recovery from its faults.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::board::{Board, Worker};
use super::card::Card;
use super::devices::insists;
use super::inspector::Inspector;
use super::ledger::LONG_BATCH;
use super::options::{RunOptions, USUAL_CHECKPOINT};
use super::race;
use super::sizer::Sizer;
use crate::backend::batch::{AnyJob, AnyTally, Batch};
use crate::backend::cpu::Cpu;
use crate::backend::gpu::Gpu;
use crate::backend::{Device, Pending};
use crate::error::{Error, Result};
use crate::message::message;
use crate::setting::BACKEND_CPU;
use crate::watch::lock;

/// A GPU is given up on after this many faults in a row.
const MAX_FAULTS: u32 = 3;
/// A GPU samples for this many times as long as a check of it takes.
const WORK_FOR_A_CHECK: u32 = 64;

/// How one card's work on a run went.
pub struct Shift {
    /// The card, or the fault for which it was given up.
    pub card: Result<Card>,
    /// Its batches that failed.
    pub faults: u32,
    /// A stop or a refusal, which ends the run for every card.
    pub ended: Result<()>,
    /// Whether it left the rest of the run to the CPU, which is the faster.
    pub cpu_is_faster: bool,
}

/// When a GPU is to be checked.
struct Checks {
    since: Instant,
    /// What one takes by itself, once that is known.
    took: Option<Duration>,
    after_every_batch: bool,
}

impl Checks {
    /// The least time between checks that keeps their cost small.
    fn affordable(&self) -> Duration {
        WORK_FOR_A_CHECK * self.took.unwrap_or_default()
    }

    fn is_due(&self, options: &RunOptions) -> bool {
        // A timed run needs a tally a tenth of the way through, to time its report on.
        let usual = options.time.map_or(USUAL_CHECKPOINT, |time| USUAL_CHECKPOINT.min(time / 10));
        let asked = Some(options.checkpoint).filter(|&asked| asked < USUAL_CHECKPOINT).unwrap_or(Duration::MAX);
        self.after_every_batch || self.since.elapsed() >= usual.max(self.affordable()).min(asked)
    }
}

struct InFlight<'a> {
    batch: Batch,
    started: Instant,
    tally: Pending<'a, AnyTally>,
    /// A check that follows it in the GPU's queue.
    check: Option<Pending<'a, ()>>,
}

pub struct Sampler<'a, 'b> {
    board: &'a Mutex<Board<'b>>,
    worker: Worker,
    job: &'a AnyJob<'a>,
    options: &'a RunOptions,
    started: Instant,
    sizer: Sizer,
    checks: Checks,
    /// The blocks of the last batch that was started.
    latest: u64,
    /// In a row.
    faults: u32,
    /// Whether the GPU is still to be compared with the CPU.
    may_race: bool,
    /// Whether it has lost, and is to take no more batches.
    gives_way: bool,
}

impl<'a, 'b> Sampler<'a, 'b> {
    pub fn new(
        board: &'a Mutex<Board<'b>>,
        worker: Worker,
        job: &'a AnyJob<'a>,
        options: &'a RunOptions,
        device: Device<'_>,
    ) -> Self {
        let (started, sizer) = (Instant::now(), Sizer::new(device, lock(board).ledger.pace(), job.most_workers()));
        let checks = Checks { since: started, took: None, after_every_batch: false };
        Self {
            board,
            worker,
            job,
            options,
            started,
            sizer,
            checks,
            latest: 0,
            faults: 0,
            may_race: false,
            gives_way: false,
        }
    }

    pub fn on_cpu(mut self, device: Device<'_>) -> Result<()> {
        self.draw_batches(device, &Inspector::default())
    }

    /// Samples on a card, and opens it again after each fault while there is hope.
    pub fn on_card(
        board: &'a Mutex<Board<'b>>,
        worker: Worker,
        job: &'a AnyJob<'a>,
        options: &'a RunOptions,
        (mut card, cpu): (Card, &Cpu),
        is_alone: bool,
    ) -> Shift {
        let (host, mut faults) = (Device { cpu, gpu: None, stop: &options.stop }, 0);
        let mut sampler = Self::new(board, worker, job, options, Device { gpu: Some(&card.gpu), ..host });
        sampler.may_race = is_alone && lock(board).ledger.races();
        loop {
            let fault = match sampler.sample_on(Device { gpu: Some(&card.gpu), ..host }, &card.gpu) {
                Err(fault @ Error::Device(_)) => fault,
                ended => {
                    if !matches!(ended, Ok(()) | Err(Error::Interrupted)) {
                        lock(board).close();
                    }
                    return Shift { card: Ok(card), faults, ended, cpu_is_faster: sampler.gives_way };
                }
            };
            let may_recover = !card.gpu.is_condemned();
            faults += u32::from(may_recover);
            let ended = sampler.back_off();
            let has_hope = ended.is_ok() && may_recover && sampler.faults < MAX_FAULTS;
            let Some(Ok(reopened)) = has_hope.then(|| card.reopen(&options.stop)) else {
                lock(board).leave();
                return Shift { card: Err(fault), faults, ended, cpu_is_faster: false };
            };
            options.note(message!("{fault}; trying a smaller batch"));
            card = reopened;
        }
    }

    /// After a fault.
    fn back_off(&mut self) -> Result<()> {
        self.faults += 1;
        self.sizer.back_off(self.latest.max(1));
        // Or a GPU that fails every few seconds would never have a batch kept.
        self.checks.after_every_batch = true;
        let mut board = lock(self.board);
        board.give_back(self.worker);
        // Recovery calls into a driver that has just failed, and may not return.
        board.ledger.save().inspect_err(|_| board.close())
    }

    /// Samples until there is nothing more to do, or something fails.
    fn sample_on(&mut self, device: Device<'_>, gpu: &Gpu) -> Result<()> {
        if !lock(self.board).has_work() {
            return Ok(());
        }
        gpu.begin_job();
        let inspector = &Inspector::admit(self.job, device, gpu)?;
        self.checks.since = Instant::now();
        let outcome = self.draw_batches(device, inspector);
        let has_unchecked = lock(self.board).has_unchecked(self.worker);
        let needs_check = match outcome {
            Err(Error::Device(_)) => false,
            Err(Error::Interrupted) => has_unchecked && gpu.falls_idle(),
            // A wrong device can also be the cause of a refusal.
            Err(_) => true,
            Ok(()) => has_unchecked,
        };
        if needs_check {
            // It is short, and what it lets us keep is not.
            inspector.submit(Device { stop: &AtomicBool::new(false), ..device }, gpu)?()?;
            self.keep_checked()?;
        }
        outcome
    }

    fn draw_batches(&mut self, device: Device<'_>, inspector: &Inspector) -> Result<()> {
        let (job, board) = (self.job, self.board);
        let time_left = || lock(board).ledger.time_left();
        let (mut in_flight, mut last_finished) = (VecDeque::new(), Instant::now());
        loop {
            let steady_gpu = device.gpu.is_some() && self.sizer.is_steady();
            let race_is_due = steady_gpu && self.may_race && self.started.elapsed() >= race::WARM_UP;
            if race_is_due && in_flight.is_empty() {
                self.race(device);
            }
            // A GPU gets its next batch before the host waits for this one, and so never idles. It pauses only for
            // the race, and to have a check timed.
            let pauses = race_is_due || (self.checks.took.is_none() && self.checks.is_due(self.options));
            let overlap = steady_gpu && !pauses && self.sizer.may_overlap(time_left());
            while in_flight.len() <= usize::from(overlap)
                && let Some(batch) = self.next_batch(device)
            {
                #[cfg(test)]
                self.options.hooks.before_batch.iter().zip(device.gpu).for_each(|(hook, gpu)| hook(gpu));
                let (started, tally) = (Instant::now(), job.submit(device, &batch)?);
                in_flight.push_back(InFlight { tally, batch, started, check: self.queue_check(device, inspector)? });
            }
            let Some(InFlight { batch, started, tally, check }) = in_flight.pop_front() else { return Ok(()) };
            let (tally, blocks) = (tally()?, batch.blocks);
            let took = started.max(last_finished).elapsed();
            lock(board).finish(self.worker, batch, tally, took);
            let is_sound = match (check, device.gpu) {
                (Some(check), _) => check().map(|()| true)?,
                (None, Some(gpu)) => in_flight.is_empty() && self.check_if_due(device, gpu, inspector, took)?,
                (None, None) => true,
            };
            last_finished = Instant::now();
            match is_sound {
                true => self.keep_checked()?,
                false => lock(board).tell_progress(),
            }
            self.sizer.observe(blocks, took, self.options.checkpoint, time_left());
        }
    }

    fn next_batch(&mut self, device: Device<'_>) -> Option<Batch> {
        let may_go_on = !device.stop.load(Ordering::Relaxed) && !self.gives_way;
        let batch = may_go_on.then(|| lock(self.board).take(self.worker, self.sizer.blocks))??;
        self.latest = batch.blocks;
        Some(batch)
    }

    /// Puts a check behind the batch that has just been submitted, if one is due.
    fn queue_check<'d>(&mut self, device: Device<'d>, inspector: &'d Inspector) -> Result<Option<Pending<'d, ()>>> {
        let Some(gpu) = device.gpu.filter(|_| self.checks.took.is_some() && self.checks.is_due(self.options)) else {
            return Ok(None);
        };
        self.checks.since = Instant::now();
        inspector.submit(device, gpu).map(Some)
    }

    /// Checks an idle GPU after a batch that `took` this long, if it is time to. Says whether it did.
    fn check_if_due(&mut self, device: Device<'_>, gpu: &Gpu, inspector: &Inspector, took: Duration) -> Result<bool> {
        let is_due = self.checks.is_due(self.options) || took >= LONG_BATCH.max(self.checks.affordable());
        if is_due {
            let started = Instant::now();
            inspector.submit(device, gpu)?()?;
            self.checks.took = Some(started.elapsed());
        }
        Ok(is_due)
    }

    fn keep_checked(&mut self) -> Result<()> {
        self.faults = 0;
        lock(self.board).vouch_for(self.worker)?;
        self.checks.since = Instant::now();
        Ok(())
    }

    /// If a long run would be faster on the CPU, moves it there, or says so where the user has asked for the GPU.
    fn race(&mut self, device: Device<'_>) {
        self.may_race = false;
        let board = lock(self.board);
        let (coverage, block_len, end) = (board.ledger.coverage(), board.ledger.pace().block_len, board.ledger.end());
        let gpu_rate = 1e6 / self.sizer.time_for(1_000_000).as_secs_f64();
        let seconds_left = (board.blocks_left() as f64 / gpu_rate).min(board.ledger.time_left().as_secs_f64());
        let next = |blocks: u64| coverage.backlog(end, block_len).next_batch(blocks);
        if let Some(ratio) = race::cpu_lead(self.job, device, next, gpu_rate, seconds_left) {
            let name = device.info().name;
            self.gives_way = !insists(self.options);
            self.options.note(match self.gives_way {
                true => message!("the CPU does this run about {ratio:.1} times as fast as {name}, so it goes on there"),
                false => {
                    message!("the CPU would do this run about {ratio:.1} times as fast as {name}; see {BACKEND_CPU}")
                }
            });
        }
    }
}
