//! Tallies of one number a trial that stay on the device for a whole batch: the host's side of
//! `shaders/tally.wgsl`.
//!
//! A slot holds, in words: the exact sums, the trials at each rank among the thresholds, the goal's
//! passes and failures in even and then odd trials, and the histogram.

use std::sync::LazyLock;

use super::exact_sum::{self, LIMBS};
use super::source::{self, shader, shader_struct};
use super::stack::Stack;
use super::trials::{Numbered, Numbering};
use crate::backend::gpu::{Buffer, Gpu, Readings, Recorder, Shader, Ticket, Work};
use crate::error::Result;
use crate::stats::histogram::{OpenHistogram, at_or_above};
use crate::stats::moments::Moments;

/// Smaller sizes share the histogram's first bin. They are below f32's rounding anyway.
pub const SMALLEST_BINNED: f64 = 1.0 / (1u64 << 30) as f64;
pub const MAX_THRESHOLDS: usize = 256;
/// The trials of one workgroup: few enough that its 16-bit digits cannot overflow.
const SPAN: usize = 4096;
const SUMS: usize = 7;
const RANKS: usize = MAX_THRESHOLDS + 1;
const FIRST_BIN_WORD: usize = SUMS * LIMBS + RANKS + 4;
/// A bin is the top 16 bits of an f32, as in an [`OpenHistogram`]. The last takes what is not finite.
const LOWEST_BIN: u32 = (SMALLEST_BINNED as f32).to_bits() >> 16;
const BINS: usize = ((f32::INFINITY.to_bits() >> 16) - LOWEST_BIN + 1) as usize;
const SLOT_WORDS: usize = FIRST_BIN_WORD + BINS;

shader_struct!(Params {
    trials: Numbering,
    first: u32,
    row_stride: u32,
    trial_stride: u32,
    thresholds: u32,
    goal: f32,
    high_powers: u32,
});
shader_struct!(Series { row: u32, factor: f32, offset: f32, slack: f32, slot: u32 });

pub(super) static SHADER: LazyLock<Shader> = LazyLock::new(|| {
    let sizes = [SPAN, SUMS, RANKS, FIRST_BIN_WORD, LOWEST_BIN as usize, BINS].map(|size| size as u64);
    let named: Vec<_> =
        ["SPAN", "SUMS", "RANKS", "FIRST_BIN_WORD", "LOWEST_BIN", "BINS"].into_iter().zip(sizes).collect();
    let shared = source::workgroup(256) + &source::constants(&named) + &exact_sum::wgsl();
    Shader::new(&[&shared, shader!("multiply_portable"), shader!("trials"), shader!("tally")], 4, 1)
});

/// Rows of numbers in a buffer, with one for each trial in a row.
pub struct Values<'a> {
    pub(super) buffer: &'a Buffer,
    pub(super) first: usize,
    pub(super) rows: usize,
    pub(super) row_stride: usize,
    pub(super) trial_stride: usize,
}

impl<'a> Values<'a> {
    /// From a stack with a matrix for each trial. Row c is the entry in column c of this row.
    pub fn along_row(stack: &'a Stack, row: usize) -> Self {
        assert!(row < stack.rows, "the shader trusts that the row exists");
        let (first, trial_stride) = (stack.place(0, row, 0), stack.place(1, 0, 0) - stack.place(0, 0, 0));
        Self { buffer: &stack.buffer, first, rows: stack.columns, row_stride: 1, trial_stride }
    }
}

/// A row of [`Values`], times `factor` plus `offset`, goes to a slot.
#[derive(Clone, Copy)]
pub struct Feed {
    pub row: usize,
    pub factor: f64,
    pub offset: f64,
    /// Added to the size where it is counted, and not where it is summed.
    pub slack: f64,
    pub slot: usize,
}

/// What is counted besides the sums up to fourth powers and the histogram.
#[derive(Default)]
pub struct Wanted {
    /// Increasing.
    pub thresholds: Vec<f64>,
    pub goal: Option<f64>,
    pub high_powers: bool,
}

pub struct Tallies {
    words: Buffer,
    thresholds: Buffer,
    slots: usize,
    wanted: Wanted,
}

/// The least f32 that reaches a threshold, so that comparing with it is exact.
fn rounded_up(threshold: f64) -> f32 {
    let nearest = threshold as f32;
    (if f64::from(nearest) < threshold { nearest.next_up() } else { nearest }).clamp(f32::MIN_POSITIVE, f32::MAX)
}

impl Tallies {
    pub fn new(recorder: &mut Recorder<'_>, slots: usize, wanted: Wanted) -> Result<Self> {
        assert!(wanted.thresholds.len() <= MAX_THRESHOLDS, "a slot has room for no more thresholds");
        let thresholds: Vec<f32> = wanted.thresholds.iter().copied().map(rounded_up).chain([f32::MAX]).collect();
        Ok(Self {
            words: recorder.zeros(slots * SLOT_WORDS)?,
            thresholds: recorder.upload(&thresholds)?,
            slots,
            wanted,
        })
    }

    pub fn add(
        &self,
        recorder: &mut Recorder<'_>,
        trials: &Numbered,
        values: &Values<'_>,
        feeds: &[Feed],
    ) -> Result<()> {
        if feeds.is_empty() {
            return Ok(());
        }
        assert!(feeds.iter().all(|feed| feed.row < values.rows && feed.slot < self.slots), "the shader trusts these");
        let series = |feed: &Feed| Series {
            row: feed.row as u32,
            factor: feed.factor as f32,
            offset: feed.offset as f32,
            slack: feed.slack as f32,
            slot: feed.slot as u32,
        };
        let series = recorder.upload(&feeds.iter().map(series).collect::<Vec<_>>())?;
        let params = Params {
            trials: trials.numbering,
            first: values.first as u32,
            row_stride: values.row_stride as u32,
            trial_stride: values.trial_stride as u32,
            thresholds: self.wanted.thresholds.len() as u32,
            goal: self.wanted.goal.map_or(0.0, rounded_up),
            high_powers: self.wanted.high_powers.into(),
        };
        let work = Work { groups: feeds.len() * trials.count.div_ceil(SPAN), each: 1000.0 * SPAN as f64 };
        recorder.dispatch(
            &SHADER,
            &params,
            &[&trials.blocks, values.buffer, &series, &self.thresholds, &self.words],
            work,
        )
    }

    pub fn fetch(self, recorder: &mut Recorder<'_>) -> Result<FetchedTallies> {
        Ok(FetchedTallies { ticket: recorder.fetch(&self.words, self.slots * SLOT_WORDS)?, wanted: self.wanted })
    }
}

pub struct FetchedTallies {
    ticket: Ticket,
    wanted: Wanted,
}

/// One slot's tally.
pub struct Totals {
    pub signed_sum: f64,
    pub sizes: Moments,
    pub squares: Moments,
    /// The sums of the sixth and eighth powers, if they were wanted.
    pub high_powers: [f64; 2],
    pub histogram: OpenHistogram,
    /// The trials at or above each threshold.
    pub beyond: Vec<u64>,
    /// With a goal, whether it was reached: in the even trials, and in the odd.
    pub failures: Vec<Moments>,
}

impl FetchedTallies {
    /// Fails unless the slot holds `count` trials. `None` if one of them overflowed.
    pub fn totals(&self, gpu: &Gpu, readings: &Readings, slot: usize, count: u64) -> Result<Option<Totals>> {
        let (sums, rest) = readings.get::<u32>(&self.ticket)[slot * SLOT_WORDS..][..SLOT_WORDS].split_at(SUMS * LIMBS);
        let (ranks, rest) = rest.split_at(RANKS);
        let (outcomes, bins) = rest.split_at(4);
        gpu.check_count(bins.iter().copied().map(u64::from).sum(), count)?;
        if bins[BINS - 1] > 0 {
            return Ok(None);
        }
        let mut histogram = OpenHistogram::default();
        for (bin, &hits) in (LOWEST_BIN..).zip(bins).filter(|(_, hits)| **hits > 0) {
            histogram.add_many(f32::from_bits(bin << 16).into(), hits.into());
        }
        let sum = |which: usize| exact_sum::value(&sums[which * LIMBS..]);
        let ranks: Vec<u64> = ranks[1..=self.wanted.thresholds.len()].iter().copied().map(u64::from).collect();
        let failures =
            outcomes.as_chunks().0.iter().filter(|_| self.wanted.goal.is_some()).map(|&[passes, failures]| Moments {
                count: u64::from(passes) + u64::from(failures),
                sum: failures.into(),
                squares: failures.into(),
            });
        Ok(Some(Totals {
            signed_sum: sum(0),
            sizes: Moments { count, sum: sum(1), squares: sum(2) },
            squares: Moments { count, sum: sum(3), squares: sum(4) },
            high_powers: [sum(5), sum(6)],
            histogram,
            beyond: at_or_above(&ranks),
            failures: failures.collect(),
        }))
    }
}
