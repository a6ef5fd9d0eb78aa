//! The bins of a sample's tail. One edge is the threshold. They are narrowest there, whatever the tail's scale, and
//! widen by 2 every 32 bins on both sides of it.

use super::centre::Centre;
use super::survey::Survey;

const SHIFT: u32 = 52 - 5;
/// On one side of the threshold. The last bin takes all that lies beyond.
const MAX_RUNGS: usize = 768;

pub struct Ladder {
    threshold: f64,
    /// The distance over which the tail halves there.
    pub unit: f64,
    per_unit: f64,
    /// The bin that starts at the threshold.
    pub anchor: usize,
    /// Those before this serve only the centre's error.
    pub first_shown: usize,
    pub bins: usize,
}

/// The bits of 1 + distance.
#[inline]
fn rung(distance: f64) -> usize {
    (((1.0 + distance).to_bits() - 1f64.to_bits()) >> SHIFT).min(MAX_RUNGS as u64) as usize
}

impl Ladder {
    /// The threshold is passed by the share `tail` of the values, and the bins reach down to the share `counted`.
    pub fn new(survey: &Survey, tail: f64, counted: f64) -> Self {
        let [threshold, halved, floor] =
            [tail, tail / 2.0, counted.max(tail)].map(|share| survey.size_passed_by(share));
        let unit = (halved - threshold).max(1e-15 * threshold);
        // About another centre, the tail of one side starts lower. This allows for one that is off by 6 standard errors.
        let [below, above] = survey.around_median(3.0 * (survey.finite() as f64).sqrt());
        let slack = if survey.kind == Centre::None { 0.0 } else { above.max(-below).min(0.5 * floor) };
        let [shown, anchor] = [floor, floor - slack].map(|floor| rung((threshold - floor).max(0.0) / unit));
        let bins = anchor + rung((survey.largest_size() - threshold).max(0.0) / unit) + 1;
        Self { threshold, unit, per_unit: unit.recip(), anchor, first_shown: anchor - shown, bins }
    }

    /// Of a size at or above the first edge.
    #[inline]
    pub fn bin(&self, size: f64) -> usize {
        let rung = rung((size - self.threshold).abs() * self.per_unit);
        if size >= self.threshold {
            (self.anchor + rung).min(self.bins - 1)
        } else {
            self.anchor.saturating_sub(rung + 1)
        }
    }

    /// Where a bin starts.
    pub fn edge(&self, bin: usize) -> f64 {
        let distance =
            self.unit * (f64::from_bits(1f64.to_bits() + ((bin.abs_diff(self.anchor) as u64) << SHIFT)) - 1.0);
        (self.threshold + if bin < self.anchor { -distance } else { distance }).max(f64::MIN_POSITIVE)
    }
}
