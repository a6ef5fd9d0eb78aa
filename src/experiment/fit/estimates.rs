//! From a sample's tally to its numbers, each with an error that allows for shared rows and columns.

use super::cells::Cells;
use super::groups::Spread;
use super::tally::{Plan, SampleTally};
use crate::experiment::curve::{FEWEST_FIT_POINTS, FEWEST_HITS, Point};
use crate::math::special::normal_quantile;
use crate::report::known;
use crate::results::{CurvePoint, FitResult, LevelResult};
use crate::stats::interval::ln_poisson_ratios;
use crate::stats::slope_weights;
use crate::stats::survival::{spread_geometrically, weibull_slope};
use crate::stats::tail_order::{Likelihood, OrderFit, log_excesses, normal_order};

/// As in the concentration paper.
const SLOPE_THRESHOLDS: usize = 50;
/// The curve has this many more on each side of them.
const OUTER_THRESHOLDS: usize = 12;
/// A deeper level is fitted if it has this many values.
const FEWEST_DEEPER: f64 = 50.0;
/// A moment that rests on fewer values than this, in effect, has no error that can be trusted.
const FEWEST_CARRYING: f64 = 10.0;

pub struct Estimates<'a> {
    plan: &'a Plan,
    tally: &'a SampleTally,
    cells: Cells<'a>,
    survival: Vec<(f64, u64)>,
    /// The finite values, in all and in each group.
    count: f64,
    group_counts: Vec<f64>,
}

impl<'a> Estimates<'a> {
    pub fn new(plan: &'a Plan, tally: &'a SampleTally, count: u64) -> Self {
        let cells = Cells::new(&plan.ladder, &tally.extents);
        let sizes = plan.groups.sizes().zip(&tally.group_sums);
        let group_counts = sizes.map(|(size, sums)| (size - sums.not_finite) as f64).collect();
        Self { plan, tally, survival: cells.survival(), cells, count: count as f64, group_counts }
    }

    /// The fields of a result that are estimates. `level` is that of the ladder's threshold.
    pub fn result(&self, level: f64, window: [f64; 2]) -> FitResult {
        let levels = self.levels(level);
        let LevelResult { order, order_se, order_low, order_high, order_normal, index, index_se, .. } = levels[0];
        let fitted = self.fitted_thresholds(window);
        let points = Vec::from_iter(fitted.iter().map(|&(bin, t)| (t, self.ln_p(bin))));
        let if_normal = Vec::from_iter(points.iter().map(|&(_, ln_p)| (normal_quantile(ln_p.exp() / 2.0), ln_p)));
        FitResult {
            centre: Some(self.plan.centre),
            peak: self.tally.extents.iter().map(|extent| extent.most).reduce(f64::max).filter(|&peak| peak > 0.0),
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
            ..self.moments()
        }
    }

    fn moments(&self) -> FitResult {
        let [second, fourth, sixth, eighth] = [0, 1, 2, 3].map(|nth| self.tally.powers[nth] / self.count);
        let (rms, kurtosis) = (second.sqrt(), fourth / second / second);
        let without = |group: usize| {
            let (sums, rest) = (self.tally.group_sums[group], self.count - self.group_counts[group]);
            [(second, sums.squares), (fourth, sums.fourths)].map(|(mean, part)| (mean * self.count - part) / rest)
        };
        let of_rms = (fourth - second * second) / (4.0 * second * self.count);
        let of_rms = self.plan.groups.spread(of_rms, |group| without(group)[0].sqrt() - rms);
        // One value moves the kurtosis by a share d⁴/m₄ − 2d²/m₂ + 1 of it, over the count.
        let of_shares = eighth / fourth / fourth - 4.0 * sixth / fourth / second + 4.0 * kurtosis - 1.0;
        let of_kurtosis = self.plan.groups.spread(of_shares * kurtosis * kurtosis / self.count, |group| {
            let [second, fourth] = without(group);
            fourth / second / second - kurtosis
        });
        let is_shared = |mean: f64, mean_square: f64| self.count * mean * mean >= FEWEST_CARRYING * mean_square;
        FitResult {
            rms: known(rms * self.plan.scale),
            rms_se: known(of_rms.se() * self.plan.scale).filter(|_| is_shared(second, fourth)),
            kurtosis: known(kurtosis),
            kurtosis_se: known(of_kurtosis.se()).filter(|_| is_shared(fourth, eighth)),
            ..FitResult::default()
        }
    }

    /// One extent's count in each group.
    fn by_group(&self, extent: usize) -> impl Iterator<Item = f64> {
        let groups = self.group_counts.len();
        self.tally.by_group[extent * groups..][..groups].iter().map(|&count| count.into())
    }

    /// Of an estimate that each value of these extents adds an effect to, and other values nothing.
    fn spread_of(&self, effects: impl Iterator<Item = (usize, f64)>) -> Spread {
        let (mut sum, mut squares, mut of_groups) = (0.0, 0.0, vec![0.0; self.group_counts.len()]);
        for (extent, effect) in effects {
            let count = self.tally.extents[extent].count as f64;
            sum += count * effect;
            squares += count * effect * effect;
            of_groups.iter_mut().zip(self.by_group(extent)).for_each(|(part, count)| *part += count * effect);
        }
        self.spread_of_sum(sum, squares, &of_groups)
    }

    fn spread_of_sum(&self, sum: f64, squares: f64, of_groups: &[f64]) -> Spread {
        let scaled_up = |group: usize| (sum - of_groups[group]) * self.count / (self.count - self.group_counts[group]);
        self.plan.groups.spread(squares - sum * sum / self.count, |group| scaled_up(group) - sum)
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

    fn level(&self, level: f64, bin: usize) -> LevelResult {
        let (threshold, count) = self.survival.get(bin).copied().unwrap_or((self.plan.ladder.edge(bin), 0));
        let blank = LevelResult { level, threshold, count, ..LevelResult::default() };
        let (cells, extents) = self.cells.above(bin);
        let Some(fit) = OrderFit::new(&cells) else { return blank };
        let mut parts = vec![Likelihood::default(); self.group_counts.len()];
        for (one, &extent) in fit.each.iter().zip(&extents) {
            parts.iter_mut().zip(self.by_group(extent)).for_each(|(part, count)| part.add(one, count));
        }
        let independent = fit.effects().iter().zip(&cells).map(|(effect, cell)| cell.count * effect * effect).sum();
        let spread = self.plan.groups.spread(independent, |group| fit.change_without(&parts[group]));
        // A value adds to the mean excess m, and lifts the threshold, which takes 1/c − m off it.
        let (excesses, mean) = log_excesses(&cells);
        let on_index = |excess: &f64| (excess - fit.hazard.recip()) / (count as f64 * mean * mean);
        let of_index = self.spread_of(extents.iter().copied().zip(excesses.iter().map(on_index)));
        let margin = spread.margin();
        LevelResult {
            order: known(fit.order),
            order_se: known(spread.se()),
            order_low: known(fit.order - margin),
            order_high: known(fit.order + margin),
            order_normal: normal_order(count as f64 / self.count),
            index: known(mean.recip()),
            index_se: known(of_index.se()),
            ..blank
        }
    }

    fn ln_p(&self, bin: usize) -> f64 {
        (self.survival[bin].1 as f64 / self.count).ln()
    }

    /// Up to `most` of the bins that pass a test, in geometric steps. On a grid, several bins have one threshold.
    fn thresholds(&self, most: usize, keeps: impl Fn(usize) -> bool) -> Vec<(usize, f64)> {
        let mut all =
            Vec::from_iter((0..self.survival.len()).filter(|&bin| keeps(bin)).map(|bin| (bin, self.survival[bin].0)));
        all.dedup_by(|later, earlier| later.1 <= earlier.1);
        spread_geometrically(&all, most)
    }

    fn fitted_thresholds(&self, window: [f64; 2]) -> Vec<(usize, f64)> {
        let [most, least] = window.map(|percentile| self.count * (1.0 - percentile / 100.0));
        let is_inside = |bin: usize| (least.max(FEWEST_HITS)..=most).contains(&(self.survival[bin].1 as f64));
        let fitted = self.thresholds(SLOPE_THRESHOLDS, is_inside);
        if fitted.len() >= FEWEST_FIT_POINTS { fitted } else { Vec::new() }
    }

    /// The slope is Σ wᵢ ln(−ln Pᵢ), so a value adds wᵢ / (countᵢ ln Pᵢ) for each threshold that it passes.
    fn slope_se(&self, fitted: &[(usize, f64)]) -> Option<f64> {
        let mut of_bins = vec![0.0; self.survival.len()];
        for (&(bin, _), weight) in fitted.iter().zip(slope_weights(fitted.iter().map(|(_, t)| t.ln()))?) {
            let effect = weight / (self.survival[bin].1 as f64 * self.ln_p(bin));
            of_bins[bin..].iter_mut().for_each(|sum| *sum += effect);
        }
        known(self.spread_of((0..2 * of_bins.len()).map(|extent| (extent, of_bins[extent / 2]))).se())
    }

    fn curve(&self, fitted: &[(usize, f64)]) -> Vec<CurvePoint> {
        let [first, last] = [fitted.first(), fitted.last()].map(|end| end.map_or((0, 0.0), |&end| end));
        let before = self.thresholds(OUTER_THRESHOLDS, |bin| self.survival[bin].0 < first.1);
        let after = self.thresholds(OUTER_THRESHOLDS, |bin| self.survival[bin].0 > last.1);
        let (mut of_groups, mut summed_from) = (vec![0.0; self.group_counts.len()], self.survival.len());
        let mut curve = Vec::new();
        for (bin, t) in [&before, fitted, &after].concat().into_iter().rev() {
            for extent in 2 * bin..2 * summed_from {
                of_groups.iter_mut().zip(self.by_group(extent)).for_each(|(sum, count)| *sum += count);
            }
            summed_from = bin;
            let (count, ln_p) = (self.survival[bin].1, self.ln_p(bin));
            let hits = count as f64;
            let in_effect = (hits * hits / self.spread_of_sum(hits, hits, &of_groups).variance).max(1.0);
            let interval = ln_poisson_ratios(in_effect).map(|ln_ratio| ln_p + ln_ratio);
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
