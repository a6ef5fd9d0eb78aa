//! From a sample's tally to its numbers. Each error allows for values that depend on their neighbours, and for the
//! error of the centre.

use super::cells::Cells;
use super::centre::{BIAS_WEIGHT, Centre, Shifts};
use super::jackknife::{Block, Jackknife, Spread};
use super::moments::SizeMoments;
use super::survey::Survey;
use super::tally::{FitPlan, SampleTally};
use crate::experiment::curve::{FEWEST_FIT_POINTS, FEWEST_HITS, Point};
use crate::math::bisect;
use crate::math::special::normal_quantile;
use crate::report::known;
use crate::results::{CurvePoint, FitResult, LevelResult};
use crate::stats::interval::{Z_95, ln_poisson_ratios};
use crate::stats::slope_weights;
use crate::stats::survival::{spread_geometrically, weibull_slope};
use crate::stats::tail_order::{Cell, Likelihood, OrderFit, log_excesses, normal_index, normal_order};

/// As in the concentration paper.
const SLOPE_THRESHOLDS: usize = 50;
/// The curve has this many more on each side of them.
const OUTER_THRESHOLDS: usize = 12;
/// A deeper level is fitted if it has this many values.
const FEWEST_DEEPER: f64 = 50.0;
/// A centre that is known to this share of a tail's mean excess adds nothing to the errors of its fit.
const NEGLIGIBLE_SHIFT: f64 = 0.02;
/// Fewer values on the centre than this share do not make an array sparse.
const SPARSE_FROM: f64 = 0.01;

pub struct Estimates<'a> {
    survey: &'a Survey,
    plan: &'a FitPlan,
    tally: &'a SampleTally,
    cells: Cells<'a>,
    survival: Vec<(f64, u64)>,
    /// The finite values.
    count: f64,
    jackknife: Jackknife,
    shifts: Shifts,
    /// See [`Self::normal_share`].
    normal_share: f64,
    /// See [`Self::ripple`].
    blurred_step: f64,
}

impl<'a> Estimates<'a> {
    pub fn new(survey: &'a Survey, plan: &'a FitPlan, tally: &'a SampleTally, blurred_step: f64) -> Self {
        let (cells, count) = (Cells::new(&plan.ladder, &tally.extents), survey.finite() as f64);
        let pull_variance = plan.pull_variance(tally.powers[0] / count);
        let jackknife = Jackknife::new(plan.groups, &tally.group_sums, count, pull_variance);
        let pull = jackknife.of_pull(pull_variance).margin();
        let ends = match survey.kind {
            // A value that crosses the median changes the sum of the signs by 2.
            Centre::Median => survey.around_median(0.5 * pull),
            Centre::Mean => [-pull, pull].map(|pull| pull / plan.pull_gain / count),
            Centre::None => [0.0; 2],
        };
        let shifts = Shifts::new(ends, plan.ladder.unit);
        let survival = cells.survival();
        let dense =
            Self { survey, plan, tally, survival, cells, count, jackknife, shifts, normal_share: 1.0, blurred_step };
        Self { normal_share: dense.normal_share(), ..dense }
    }

    /// The share of the values that a normal law must stand for, if it is to be compared at the right level.
    ///
    /// Where zeros took the place of values at random, the others are a whole normal law. Where they took the place of
    /// the smallest, the tail is as it was. Pruning by any other rule lies between, and Hill's index shows where.
    fn normal_share(&self) -> f64 {
        let (off_centre, anchor) = (self.survey.share_off_centre(), self.plan.ladder.anchor);
        if off_centre > 1.0 - SPARSE_FROM || anchor >= self.survival.len() {
            return 1.0;
        }
        let (index, tail) = (log_excesses(&self.cells.above(anchor).0).1.recip(), self.ln_p(anchor).exp());
        bisect(off_centre.max(tail / 0.9).min(1.0), 1.0, 12, |share| normal_index(tail / share) < index)
    }

    /// The fields of a result that are estimates. `level` is that of the ladder's threshold.
    pub fn result(&self, level: f64, window: [f64; 2]) -> FitResult {
        let levels = self.levels(level);
        let LevelResult { order, order_se, order_low, order_high, order_normal, index, index_se, .. } = levels[0];
        let fitted = self.fitted_thresholds(window);
        let points = Vec::from_iter(fitted.iter().map(|&(bin, t)| (t, self.ln_p(bin))));
        let normal_size = |ln_p: f64| normal_quantile(ln_p.exp() / self.normal_share / 2.0);
        let if_normal = Vec::from_iter(points.iter().map(|&(_, ln_p)| (normal_size(ln_p), ln_p)));
        let moments = SizeMoments::new(self.survey, self.plan, self.tally, &self.jackknife, self.shifts);
        let ([sample_rms, sample_kurtosis], [rms, kurtosis]) = (moments.of_sample(), moments.of_law());
        FitResult {
            centre: Some(self.plan.centre),
            rms: rms.value,
            rms_se: rms.se,
            rms_low: rms.low,
            kurtosis: kurtosis.value,
            kurtosis_se: kurtosis.se,
            kurtosis_low: kurtosis.low,
            sample_rms,
            sample_kurtosis,
            peak: Some(self.tally.peak.0).filter(|&peak| peak > 0.0),
            slope: weibull_slope(&points),
            slope_se: self.slope_se(&fitted),
            slope_normal: weibull_slope(&if_normal),
            level: Some(level),
            order,
            order_se,
            order_low,
            order_high,
            order_normal,
            index,
            index_se,
            levels,
            curve: self.curve(&fitted),
            ..FitResult::default()
        }
    }

    /// One extent's count in each group.
    fn by_group(&self, extent: usize) -> impl Iterator<Item = f64> {
        let groups = self.plan.groups.count();
        self.tally.by_group[extent * groups..][..groups].iter().map(|&count| count.into())
    }

    /// Of an estimate that each value of these extents adds an effect to, and other values nothing.
    fn spread_of(&self, effects: impl Iterator<Item = (usize, f64)>) -> Spread {
        let (mut sum, mut squares, mut of_groups) = (0.0, 0.0, vec![0.0; self.plan.groups.count()]);
        for (extent, effect) in effects {
            let count = self.tally.extents[extent].count as f64;
            sum += count * effect;
            squares += count * effect * effect;
            of_groups.iter_mut().zip(self.by_group(extent)).for_each(|(part, count)| *part += count * effect);
        }
        self.spread_of_sum(sum, squares, &of_groups)
    }

    fn spread_of_sum(&self, sum: f64, squares: f64, of_groups: &[f64]) -> Spread {
        let part = |block: &Block| of_groups[block.groups.clone()].iter().sum();
        self.jackknife.of_sum(sum, squares - sum * sum / self.count, part)
    }

    /// The first, and then 0.99, 0.999 and so on, each at the edge that comes nearest.
    fn levels(&self, first: f64) -> Vec<LevelResult> {
        let mut levels = vec![self.level(first, self.plan.ladder.anchor)];
        let shares = (2..).map(|nines| 1.0 / 10f64.powi(nines)).take_while(|share| share * self.count >= FEWEST_DEEPER);
        for share in shares.filter(|&share| share < 0.6 * (1.0 - first)) {
            let miss = |bin: &usize| (self.ln_p(*bin) - share.ln()).abs();
            let nearest = (0..self.survival.len()).min_by(|a, b| miss(a).total_cmp(&miss(b)));
            levels.extend(nearest.filter(|bin| miss(bin) < 0.7).map(|bin| self.level(1.0 - share, bin)));
        }
        levels
    }

    /// What a blurred grid adds to the 95% margin of an estimate from the tail beyond a threshold.
    ///
    /// Blocks with nearly equal scales leave the values in clumps, with no gaps that would show a grid. An estimate then
    /// rises and falls with the threshold's place among them, so it is worked out again across one step.
    fn ripple(&self, threshold: f64, estimate: impl Fn(&[Cell]) -> Option<f64>) -> f64 {
        let from = |moved: f64| estimate(&self.cells.above(self.plan.ladder.bin(threshold + moved)).0);
        Shifts::new([0.0, self.blurred_step * threshold], 0.0).margin(from)
    }

    fn level(&self, level: f64, bin: usize) -> LevelResult {
        let (threshold, count) = self.survival.get(bin).copied().unwrap_or((self.plan.ladder.edge(bin), 0));
        let blank = LevelResult { level, threshold, count, ..LevelResult::default() };
        let (cells, extents) = self.cells.above(bin);
        let Some(fit) = OrderFit::new(&cells) else { return blank };
        let mut parts = vec![Likelihood::default(); self.plan.groups.count()];
        for (one, &extent) in fit.each.iter().zip(&extents) {
            parts.iter_mut().zip(self.by_group(extent)).for_each(|(part, count)| part.add(one, count));
        }
        let of_order =
            self.jackknife.spread(fit.variance(&cells), |block| fit.change_without(&parts[block.groups.clone()]));
        // A value adds to the mean excess m, and lifts the threshold, which takes 1/c − m off it.
        let (excesses, mean) = log_excesses(&cells);
        let on_index = |excess: &f64| (excess - fit.hazard.recip()) / (count as f64 * mean * mean);
        let of_index = self.spread_of(extents.iter().copied().zip(excesses.iter().map(on_index)));
        let is_centre_sure = self.shifts.reach() < NEGLIGIBLE_SHIFT * threshold * mean;
        let shifts = if is_centre_sure { Shifts::NONE } else { self.shifts };
        let about = |shift: f64| if shift == 0.0 { cells.clone() } else { self.cells.above_shifted(threshold, shift) };
        // A wrong centre blurs the tail, which lowers the order and its error with it. So only a rise is a bias.
        let [down, up] = shifts.changes(|shift| {
            let cells = about(shift);
            OrderFit::new(&cells).map(|fit| fit.order + Z_95 * fit.variance(&cells).sqrt())
        });
        let of_grid = self.ripple(threshold, |cells| Some(OrderFit::new(cells)?.order));
        let [down, up] = [down, BIAS_WEIGHT * up].map(|of_centre| of_centre.hypot(of_grid));
        let [below, above] = [down, up].map(|others| of_order.margin().hypot(others));
        let order_se = of_order.variance.sqrt().hypot(down.max(up) / Z_95);
        let index = |cells: &[Cell]| known(log_excesses(cells).1.recip());
        let index_se =
            of_index.se_with(shifts.margin(|shift| index(&about(shift))).hypot(self.ripple(threshold, index)));
        LevelResult {
            order: known(fit.order),
            order_se: known(order_se),
            order_low: known(fit.order - below),
            order_high: known(fit.order + above),
            order_normal: normal_order(count as f64 / self.count / self.normal_share),
            index: known(mean.recip()),
            index_se: known(index_se),
            ..blank
        }
    }

    fn ln_p(&self, bin: usize) -> f64 {
        (self.survival[bin].1 as f64 / self.count).ln()
    }

    /// Up to `most` of the bins that pass a test, in geometric steps. Bins with no value between them count as one.
    fn thresholds(&self, most: usize, keeps: impl Fn(usize) -> bool) -> Vec<(usize, f64)> {
        let has_values = |bin: usize| self.survival.get(bin + 1).is_none_or(|next| next.1 < self.survival[bin].1);
        let kept = (0..self.survival.len()).filter(|&bin| has_values(bin) && keeps(bin));
        let mut all = Vec::from_iter(kept.map(|bin| (bin, self.survival[bin].0)));
        all.dedup_by(|later, earlier| later.1 <= earlier.1);
        spread_geometrically(&all, most)
    }

    fn fitted_thresholds(&self, window: [f64; 2]) -> Vec<(usize, f64)> {
        let [most, least] = window.map(|percentile| self.count * (1.0 - percentile / 100.0));
        let is_inside = |bin: usize| (least.max(FEWEST_HITS)..=most).contains(&(self.survival[bin].1 as f64));
        let fitted = self.thresholds(SLOPE_THRESHOLDS, is_inside);
        let hits = |end: &(usize, f64)| self.survival[end.0].1 as f64;
        // Over a few neighbouring values the slope is one over their spacing, which has no mean.
        let is_enough =
            fitted.len() >= FEWEST_FIT_POINTS && hits(&fitted[0]) - hits(&fitted[fitted.len() - 1]) >= FEWEST_HITS;
        if is_enough { fitted } else { Vec::new() }
    }

    /// The slope is Σ wᵢ ln(−ln Pᵢ), so a value adds wᵢ / (countᵢ ln Pᵢ) for each threshold that it passes.
    fn slope_se(&self, fitted: &[(usize, f64)]) -> Option<f64> {
        let mut of_bins = vec![0.0; self.survival.len()];
        for (&(bin, _), weight) in fitted.iter().zip(slope_weights(fitted.iter().map(|(_, t)| t.ln()))?) {
            let effect = weight / (self.survival[bin].1 as f64 * self.ln_p(bin));
            of_bins[bin..].iter_mut().for_each(|sum| *sum += effect);
        }
        let of_centre = self.shifts.margin(|shift| {
            let point = |&(bin, t): &(usize, f64)| (self.cells.threshold_shifted(t, shift), self.ln_p(bin));
            weibull_slope(&Vec::from_iter(fitted.iter().map(point)))
        });
        known(self.spread_of((0..2 * of_bins.len()).map(|extent| (extent, of_bins[extent / 2]))).se_with(of_centre))
    }

    /// The 95% interval for ln P, less its estimate, from the threshold's count in each group.
    fn ln_ratios(&self, bin: usize, of_groups: &[f64]) -> [f64; 2] {
        let (t, hits) = (self.survival[bin].0, self.survival[bin].1 as f64);
        let in_effect = (hits / self.spread_of_sum(hits, hits, of_groups).se_with(0.0)).powi(2);
        let [low, high] = ln_poisson_ratios(in_effect.clamp(1.0, f64::MAX));
        let [down, up] = self.shifts.changes(|shift| Some(self.cells.passing(t, shift).ln()));
        [-low.hypot(BIAS_WEIGHT * down), high.hypot(BIAS_WEIGHT * up)]
    }

    fn curve(&self, fitted: &[(usize, f64)]) -> Vec<CurvePoint> {
        let [first, last] = [fitted.first(), fitted.last()].map(|end| end.map_or((0, 0.0), |&end| end));
        let is_shown = |bin: usize| bin >= self.plan.ladder.first_shown;
        let before = self.thresholds(OUTER_THRESHOLDS, |bin| is_shown(bin) && self.survival[bin].0 < first.1);
        let after = self.thresholds(OUTER_THRESHOLDS, |bin| is_shown(bin) && self.survival[bin].0 > last.1);
        let (mut of_groups, mut summed_from) = (vec![0.0; self.plan.groups.count()], self.survival.len());
        let mut curve = Vec::new();
        for (bin, t) in [&before, fitted, &after].concat().into_iter().rev() {
            for extent in 2 * bin..2 * summed_from {
                of_groups.iter_mut().zip(self.by_group(extent)).for_each(|(sum, count)| *sum += count);
            }
            summed_from = bin;
            let (count, ln_p) = (self.survival[bin].1, self.ln_p(bin));
            let interval = self.ln_ratios(bin, &of_groups).map(|ln_ratio| ln_p + ln_ratio);
            let point = Point { t, count, samples: None, ln_p, interval, rounding: 0.0, exact: None };
            curve.push(CurvePoint {
                in_fit: Some(fitted.contains(&(bin, t))),
                log10_p_rounding: None,
                ..point.reported()
            });
        }
        curve.reverse();
        curve
    }
}
