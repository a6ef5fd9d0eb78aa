//! Shares a run between its devices, until it is done or none of them works.

use std::sync::Mutex;
use std::sync::atomic::Ordering;

use super::board::Board;
use super::card::side_by_side;
use super::devices::Devices;
use super::ledger::Ledger;
use super::sampler::{Sampler, Shift};
use crate::backend::batch::AnyJob;
use crate::backend::cpu::Cpu;
use crate::error::{Error, Result};
use crate::watch::lock;

/// Samples until the ledger is full, its time is spent or the run is told to stop.
pub fn sample(ledger: &mut dyn Ledger, job: &AnyJob<'_>, devices: &mut Devices<'_>) -> Result<()> {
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
fn on_cards(board: &Mutex<Board<'_>>, job: &AnyJob<'_>, devices: &mut Devices<'_>) -> Result<()> {
    let (options, count, host) = (devices.options, devices.cards.len(), devices.device().cpu.clone());
    // A thread that waits for one card would hold up the others' work, so each has its share of the threads.
    let threads = |_| if count == 1 { Ok(host.clone()) } else { Cpu::new(Some(host.threads().div_ceil(count))) };
    let pools = (0..count).map(threads).collect::<Result<Vec<_>>>()?;
    let crew = std::mem::take(&mut devices.cards).into_iter().zip(pools).enumerate().collect();
    let shifts = side_by_side(crew, |(worker, (card, cpu))| {
        cpu.install(|| Sampler::on_card(board, worker, job, options, (card, &cpu), count == 1))
    });
    let (mut cards, mut outcome) = (Vec::new(), Ok(()));
    let mut is_outpaced = false;
    for Shift { card, faults, ended, cpu_is_faster } in shifts {
        devices.faults += faults;
        is_outpaced |= cpu_is_faster;
        cards.push(card);
        // A refusal says more than the stop that another card met.
        if matches!(outcome, Ok(()) | Err(Error::Interrupted)) && ended.is_err() {
            outcome = ended;
        }
    }
    devices.keep(cards)?;
    if is_outpaced {
        devices.rest_cards();
    }
    outcome
}
