//! The rms and the kurtosis of a sample's sizes, or lower bounds where its tail is too heavy for it to settle them.
//!
//! A sample that lacks its law's rare, large values has both too small a moment and too small an error. So the tail is
//! fitted to the largest values and followed beyond them, to see how much of the moment a sample of this size misses.

use super::centre::Shifts;
use super::jackknife::{Jackknife, Spread};
use super::survey::Survey;
use super::tally::{FitPlan, SampleTally};
use crate::report::known;
use crate::report::summary::Moment;
use crate::stats::interval::Z_95;
use crate::stats::tail_order::{Cell, FEWEST_VALUES, OrderFit, log_excesses};

/// A moment that rests on fewer values than this, in effect, has no error that can be trusted. A lower bound caps as many.
const FEWEST_CARRYING: f64 = 5.0;
/// The standard errors by which the order is lowered: to decide whether a moment is settled, and to widen its error.
/// These and the shares below are set by simulation, on laws from the uniform to Student's with 2 degrees of freedom.
const TO_DECIDE: f64 = 2.5;
const TO_WIDEN: f64 = 2.0;
/// The largest share of the mean square, and of the mean fourth power, that may lie beyond the sample.
const MOST_MISSED: [f64; 2] = [0.1, 0.3];

/// The means of d², d⁴, d⁶ and d⁸.
#[derive(Clone, Copy)]
struct Powers([f64; 4]);

#[derive(Clone, Copy)]
enum Kind {
    Rms,
    Kurtosis,
}

impl Kind {
    fn of(self, second: f64, fourth: f64) -> f64 {
        match self {
            Self::Rms => second.sqrt(),
            Self::Kurtosis => fourth / second / second,
        }
    }

    fn value(self, Powers([second, fourth, ..]): Powers) -> f64 {
        self.of(second, fourth)
    }

    /// Of what one independent value adds, as a share of the estimate: (d²/m₂ − 1)/2, or d⁴/m₄ − 2d²/m₂ + 1.
    fn relative_variance(self, Powers([second, fourth, sixth, eighth]): Powers) -> f64 {
        let kurtosis = fourth / second / second;
        match self {
            Self::Rms => 0.25 * (kurtosis - 1.0),
            Self::Kurtosis => eighth / fourth / fourth - 4.0 * sixth / fourth / second + 4.0 * kurtosis - 1.0,
        }
        .max(0.0)
    }
}

/// The family of `tail_order`, fitted to the largest sizes.
struct FarTail {
    threshold: f64,
    /// The values beyond it.
    count: f64,
    /// Each cell's ln(size / threshold), with its count.
    excesses: Vec<(f64, f64)>,
    order: f64,
    order_se: f64,
}

impl FarTail {
    /// From the top 2√n values, which lie ever farther out and yet grow ever more.
    fn new(bins: &[Bin], all: f64) -> Self {
        let top = &bins[..=passed_by(bins, (2.0 * all.sqrt()).max(FEWEST_VALUES))];
        let low = |bin: &Bin| bin.distance.abs() - bin.half_width;
        let top = Vec::from_iter(top.iter().filter(|bin| low(bin) > 0.0));
        let threshold = top.iter().map(|bin| low(bin)).fold(f64::INFINITY, f64::min);
        let cell = |bin: &&Bin| Cell {
            start: threshold,
            low: low(bin),
            high: low(bin) + 2.0 * bin.half_width,
            count: bin.count,
        };
        let cells = Vec::from_iter(top.iter().map(cell));
        let excesses = Vec::from_iter(log_excesses(&cells).0.into_iter().zip(cells.iter().map(|cell| cell.count)));
        let (order, order_se) = OrderFit::new(&cells).map_or((0.0, 0.0), |fit| (fit.order, fit.model_se()));
        Self { threshold, count: cells.iter().map(|cell| cell.count).sum(), excesses, order, order_se }
    }

    /// The expected sum of size^`power` over the values beyond the size that one value passes. The order is lowered by
    /// some standard errors, but not below a power law's.
    fn missed(&self, power: f64, errors: f64) -> f64 {
        const STEP: f64 = 0.25;
        let order = (self.order - errors * self.order_se).max(1e-6);
        let exposure: f64 = self.excesses.iter().map(|(excess, count)| count * (order * excess).exp_m1() / order).sum();
        // The size that the share e⁻ˢ of the tail passes is u (1 + αs/c)^(1/α), and c is likeliest at count / exposure.
        let term = |step: u32| {
            let depth = self.count.ln() + STEP * (f64::from(step) + 0.5);
            (power / order * (order * depth * exposure / self.count).ln_1p() - depth).exp()
        };
        self.count * self.threshold.powf(power) * STEP * (0..160).map(term).sum::<f64>()
    }
}

/// One of the first reading's, in units of the plan's scale.
struct Bin {
    /// From the centre to its middle.
    distance: f64,
    half_width: f64,
    count: f64,
}

/// The place of the bin that holds the value of this rank from the top.
fn passed_by(bins: &[Bin], rank: f64) -> usize {
    let mut passed = 0.0;
    bins.iter().position(|bin| (passed += bin.count, passed >= rank).1).unwrap_or(bins.len() - 1)
}

pub struct SizeMoments<'a> {
    powers: Powers,
    count: f64,
    scale: f64,
    /// The largest sizes first.
    bins: Vec<Bin>,
    far_tail: FarTail,
    jackknife: &'a Jackknife,
    shifts: Shifts,
}

impl<'a> SizeMoments<'a> {
    pub fn new(survey: &Survey, plan: &FitPlan, tally: &SampleTally, jackknife: &'a Jackknife, shifts: Shifts) -> Self {
        let (count, scale) = (survey.finite() as f64, plan.scale);
        let bin = |([inner, outer], count): ([f64; 2], u64)| Bin {
            distance: inner.midpoint(outer) / scale,
            half_width: 0.5 * (outer - inner).abs() / scale,
            count: count as f64,
        };
        let mut bins = Vec::from_iter(survey.bins_from_centre().map(bin));
        bins.sort_by(|a, b| b.distance.abs().total_cmp(&a.distance.abs()));
        let powers = Powers([0, 1, 2, 3].map(|nth| tally.powers[nth] / count));
        Self { powers, count, scale, far_tail: FarTail::new(&bins, count), bins, jackknife, shifts }
    }

    /// The rms and the kurtosis of these very values.
    pub fn of_sample(&self) -> [Option<f64>; 2] {
        [Kind::Rms.value(self.powers) * self.scale, Kind::Kurtosis.value(self.powers)].map(known)
    }

    /// Those of their law.
    pub fn of_law(&self) -> [Moment; 2] {
        let Moment { value, se, low } = self.moment(Kind::Rms);
        [[value, se, low].map(|number| Some(number? * self.scale)).into(), self.moment(Kind::Kurtosis)]
    }

    /// From the bins, about a shifted centre and with the sizes capped.
    fn binned(&self, shift: f64, cap: f64) -> Powers {
        let mut sums = [0.0; 4];
        for bin in &self.bins {
            let square = (bin.distance - shift / self.scale).abs().min(cap).powi(2);
            (1..).zip(&mut sums).for_each(|(power, sum)| *sum += bin.count * square.powi(power));
        }
        Powers(sums.map(|sum| sum / self.count))
    }

    fn independent_variance(&self, kind: Kind, powers: Powers) -> f64 {
        kind.relative_variance(powers) * kind.value(powers).powi(2) / self.count
    }

    fn spread(&self, kind: Kind) -> Spread {
        let Powers([second, fourth, ..]) = self.powers;
        self.jackknife.spread(self.independent_variance(kind, self.powers), |block| {
            let without = |mean: f64, part: f64| (mean * self.count - part) / (self.count - block.count);
            kind.of(without(second, block.sums.squares), without(fourth, block.sums.fourths)) - kind.value(self.powers)
        })
    }

    fn moment(&self, kind: Kind) -> Moment {
        let Powers([second, fourth, _, eighth]) = self.powers;
        // The last is the weight of the missed share in the error. The rms moves by only half of that share, but is
        // given for heavier tails, where a sample that looks light misses the more.
        let (power, mean, mean_square, weight) = match kind {
            Kind::Rms => (2.0, second, fourth, 0.8),
            Kind::Kurtosis => (4.0, fourth, eighth, 1.0),
        };
        let missed = |errors: f64| self.far_tail.missed(power, errors) / (self.count * mean);
        let is_shared = self.count * mean * mean >= FEWEST_CARRYING * mean_square;
        let value = kind.value(self.powers);
        let of_centre = self.shifts.margin(|shift| Some(kind.value(self.binned(shift, f64::INFINITY))));
        let se = self.spread(kind).se_with(of_centre).hypot(weight * value * missed(TO_WIDEN));
        match is_shared && Z_95 * se < value && missed(TO_DECIDE) <= MOST_MISSED[kind as usize] {
            true => Moment::estimated(Some(value), Some(se)),
            false => Moment::instead(None, self.lower_bound(kind)),
        }
    }

    /// Capping the sizes can only lower either moment, and leaves one that the sample does settle.
    fn lower_bound(&self, kind: Kind) -> Option<f64> {
        let cap = self.bins[passed_by(&self.bins, FEWEST_CARRYING)].distance.abs();
        let widening =
            known(self.spread(Kind::Rms).margin() / self.independent_variance(Kind::Rms, self.powers).sqrt())?;
        let low_at = |shift: f64| {
            let capped = self.binned(shift, cap);
            let relative_se = self.independent_variance(kind, capped).sqrt() / kind.value(capped);
            kind.value(capped) * (-widening.max(Z_95) * relative_se).exp()
        };
        let least = if matches!(kind, Kind::Kurtosis) { 1.0 } else { 0.0 };
        known(self.shifts.each().map(low_at).fold(low_at(0.0), f64::min)).map(|low| low.max(least))
    }
}
