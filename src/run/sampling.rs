//! Shares a run between its devices, until it is done or none of them works.

use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::Pace;
use super::board::Board;
use super::card::side_by_side;
use super::coverage::Coverage;
use super::devices::Devices;
use super::sampler::{Sampler, Shift};
use crate::backend::DeviceInfo;
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::cpu::Cpu;
use crate::error::{Error, Result};
use crate::watch::lock;

/// The next batch after one this long may be ended from outside, and nothing finished should go with it.
pub const LONG_BATCH: Duration = Duration::from_secs(1);

/// What is to be drawn, and where finished batches go.
pub trait Ledger: Send {
    type Tally: Send;
    /// Whether it is worth a pause to see if the CPU would be faster than the GPU.
    const RACES: bool;

    fn pace(&self) -> Pace;
    /// One past the last unit wanted.
    fn end(&self) -> u64;
    fn coverage(&self) -> &Coverage;
    fn time_left(&self) -> Duration;
    /// A GPU's batches come only once it has passed a check after them.
    fn record(&mut self, batches: Vec<Drawn<Self::Tally>>) -> Result<()>;
    /// Beside the units that are recorded, this many are drawn and wait for a check, or for earlier ones.
    fn tell_progress(&self, _unchecked: u64) {}
    /// Makes what is recorded safe from a crash.
    fn save(&mut self) -> Result<()>;
}

/// A finished batch.
pub struct Drawn<T> {
    pub batch: Batch,
    pub device: DeviceInfo,
    pub tally: T,
    pub took: Duration,
    /// The devices that were at work meanwhile, with its own.
    pub beside: u32,
}

impl<T> Drawn<T> {
    /// What it added to the run's time on the clock.
    pub fn share_of_time(&self) -> Duration {
        self.took / self.beside
    }
}

/// Samples until the ledger is full, its time is spent or the run is told to stop.
pub fn sample<L: Ledger>(
    ledger: &mut L,
    job: &impl BatchJob<Tally = L::Tally>,
    devices: &mut Devices<'_>,
) -> Result<()> {
    let (options, board) = (devices.options, Mutex::new(Board::new(ledger, devices.info())));
    // A card may fail after the others have left, and then they take another turn.
    while lock(&board).has_work() && !options.stop.load(Ordering::Relaxed) {
        lock(&board).begin(devices.info(), devices.cards.len().max(1) as u32);
        let outcome = match devices.cards.is_empty() {
            true => Sampler::new(&board, 0, job, options, devices.device()).on_cpu(devices.device()),
            false => on_cards(&board, job, devices),
        };
        match outcome {
            Err(Error::Interrupted) => break,
            outcome => outcome?,
        }
    }
    Ok(())
}

/// Each card takes batches at its own pace, until there are none or it is given up.
fn on_cards<L: Ledger>(
    board: &Mutex<Board<'_, L>>,
    job: &impl BatchJob<Tally = L::Tally>,
    devices: &mut Devices<'_>,
) -> Result<()> {
    let (options, count, host) = (devices.options, devices.cards.len(), devices.device().cpu.clone());
    // A thread that waits for one card would hold up the others' work, so each has its share of the threads.
    let threads = |_| if count == 1 { Ok(host.clone()) } else { Cpu::new(Some(host.threads().div_ceil(count))) };
    let pools = (0..count).map(threads).collect::<Result<Vec<_>>>()?;
    let crew = std::mem::take(&mut devices.cards).into_iter().zip(pools).enumerate().collect();
    let shifts = side_by_side(crew, |(worker, (card, cpu))| {
        cpu.install(|| Sampler::on_card(board, worker, job, options, (card, &cpu), count == 1))
    });
    let (mut cards, mut outcome) = (Vec::new(), Ok(()));
    for Shift { card, faults, ended } in shifts {
        devices.faults += faults;
        cards.push(card);
        // A refusal says more than the stop that another card met.
        if matches!(outcome, Ok(()) | Err(Error::Interrupted)) && ended.is_err() {
            outcome = ended;
        }
    }
    devices.keep(cards).and(outcome)
}
