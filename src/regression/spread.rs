//! What variances are multiplied by so that their intervals hold: one number, or one for each region where the left-out
//! residuals show that the noise is uneven.

use rayon::prelude::*;

use crate::math::special::normal_quantile;
use crate::stats::interval::{Z_95, student_95};

/// A region holds at least this many groups, and is cut out by at most this many cuts.
const SMALLEST_REGION: usize = 15;
const MAX_CUTS: usize = 4;
/// Even noise is cut in about this share of the tables. The cuts along one feature are worth some 25 separate tests.
const FALSE_ALARMS: f64 = 0.005;
const TESTS_A_FEATURE: f64 = 25.0;
/// Variances that differ by less are not worth telling apart.
const LEAST_RATIO: f64 = 2.0;

/// One group's left-out residuals.
#[derive(Clone, Copy)]
pub struct Miss {
    /// The group's first.
    pub point: usize,
    pub rows: f64,
    /// Their mean square, once each is divided by its deviation.
    pub square: f64,
}

pub enum Spread {
    Even(f64),
    /// Below a value of one feature, and from it on.
    Cut {
        feature: usize,
        at: f64,
        sides: Box<[Spread; 2]>,
    },
}

fn mean_square(misses: &[Miss]) -> f64 {
    misses.iter().map(|miss| miss.rows * miss.square).sum::<f64>() / misses.iter().map(|miss| miss.rows).sum::<f64>()
}

/// s², widened so that 1.96 deviations make Student's 95% interval. The residuals depend on each other, and the noise was
/// chosen to make them small. In simulations from 5 to 100 rows that leaves a degree of freedom for every three.
pub fn scale(misses: &[Miss]) -> f64 {
    let freedom = (misses.len() as f64 / 3.0).max(2.0);
    mean_square(misses) * (student_95(freedom + 1.0) / Z_95).powi(2)
}

/// The cut along a feature at which the misses' ranks differ most, with that difference in standard errors (Mann and
/// Whitney's). Ranks keep a wild label or heavy tails from making a cut. `values` are in the order of the misses' sizes.
fn sharpest_cut(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    let mut ranked: Vec<(usize, f64)> = values.enumerate().collect();
    ranked.sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
    let (all, mut excess, mut best) = (ranked.len() as f64, 0.0, None::<(f64, f64)>);
    for (below, pair) in (1..).zip(ranked.windows(2)) {
        excess += pair[0].0 as f64 - 0.5 * (all - 1.0);
        let errors = excess.abs() / (below as f64 * (all - below as f64) * (all + 1.0) / 12.0).sqrt();
        let is_allowed = pair[0].1 < pair[1].1 && below.min(ranked.len() - below) >= SMALLEST_REGION;
        if is_allowed && best.is_none_or(|(most, _)| errors > most) {
            best = Some((errors, pair[0].1.midpoint(pair[1].1)));
        }
    }
    best
}

impl Spread {
    /// `value` gives one of so many features at a point.
    pub fn new(mut misses: Vec<Miss>, features: usize, value: &(impl Fn(usize, usize) -> f64 + Sync)) -> Self {
        misses.sort_by(|a, b| a.square.total_cmp(&b.square));
        Self::of_sorted(&misses, features, value, MAX_CUTS)
    }

    fn of_sorted(misses: &[Miss], features: usize, value: &(impl Fn(usize, usize) -> f64 + Sync), cuts: usize) -> Self {
        let along =
            |feature: usize| Some((sharpest_cut(misses.iter().map(|miss| value(miss.point, feature)))?, feature));
        let each: Vec<_> = (0..features).into_par_iter().filter(|_| cuts > 0).filter_map(along).collect();
        let sharpest = each.into_iter().max_by(|(a, _), (b, _)| a.0.total_cmp(&b.0));
        let is_clear = |errors: f64| errors > normal_quantile(FALSE_ALARMS / (2.0 * TESTS_A_FEATURE * features as f64));
        if let Some(((_, at), feature)) = sharpest.filter(|&((errors, _), _)| is_clear(errors)) {
            let (below, above): (Vec<Miss>, Vec<Miss>) =
                misses.iter().partition(|miss| value(miss.point, feature) < at);
            let [first, second] = [&below, &above].map(|side| mean_square(side));
            if first.max(second) > LEAST_RATIO * first.min(second) {
                let sides = Box::new([below, above].map(|side| Self::of_sorted(&side, features, value, cuts - 1)));
                return Self::Cut { feature, at, sides };
            }
        }
        Self::Even(scale(misses))
    }

    /// At a point with these features.
    pub fn at(&self, value: impl Fn(usize) -> f64) -> f64 {
        match self {
            Self::Even(scale) => *scale,
            Self::Cut { feature, at, sides } => sides[usize::from(value(*feature) >= *at)].at(value),
        }
    }
}
