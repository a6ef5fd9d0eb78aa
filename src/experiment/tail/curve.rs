//! From counts to the curve that is reported, with its slopes: in the window, at the deep end, and at each point.

use std::f64::consts::LN_10;

use rayon::prelude::*;

use crate::experiment::audit::Audit;
use crate::experiment::curve::Point;
use crate::experiment::slope::{Counts, FIT_POINTS, Slope, Threshold};
use crate::report::brief;
use crate::results::{CurvePoint, LocalSlope, TailResult};
use crate::stats::survival::spread_geometrically;

/// A local slope is fitted over this many points on each side.
const LOCAL_REACH: usize = 3;
/// `slope_deep` spans two decades of P, once the curve reaches one decade past the window.
const DEEP_SPAN: f64 = 2.0 * LN_10;
const DEEP_FROM: f64 = LN_10;

pub struct Curve {
    /// ln P at the top and the bottom of the window.
    window: [f64; 2],
    shown: Vec<Threshold>,
    pub points: Vec<Point>,
    /// The places of the points that `slope` is fitted through.
    fitted: std::ops::Range<usize>,
    slope: Slope,
    deep: Slope,
    local: Vec<Slope>,
}

impl Curve {
    /// `pile` is |K|, where the summands that are 0 lie.
    pub fn new(counts: &impl Counts, usable: &[Threshold], window: [f64; 2], pile: f64) -> Self {
        let points_at =
            |thresholds: &[Threshold]| thresholds.par_iter().map(|&at| counts.point(at)).collect::<Vec<_>>();
        let (in_window, last_solid) = (counts.inside(usable, window), usable.iter().rfind(|at| counts.is_solid(at.0)));
        let deepest = last_solid.filter(|last| counts.ln_p(last.0) <= window[1] - DEEP_FROM);
        let mut shown = with_surroundings(usable, &in_window);
        shown.extend(deepest);
        shown.sort_by_key(|at| at.0);
        shown.dedup();
        let (points, first) =
            (points_at(&shown), in_window.first().map_or(0, |first| shown.partition_point(|at| at.0 < first.0)));
        let fitted = first..first + in_window.len();

        let deep_window = deepest.map(|last| [counts.ln_p(last.0) + DEEP_SPAN, counts.ln_p(last.0)]);
        let deep = deep_window.map_or(Vec::new(), |window| counts.inside(usable, window));
        let local = |place: usize| {
            let around = place.checked_sub(LOCAL_REACH)?..place + LOCAL_REACH + 1;
            let thresholds = shown.get(around.clone())?;
            // A slope across the pile would measure only the jump there.
            let is_whole = thresholds[0].1 > pile && thresholds.iter().all(|at| counts.is_solid(at.0));
            is_whole.then(|| counts.slope(thresholds, &points[around]))
        };
        Self {
            slope: counts.slope(&in_window, &points[fitted.clone()]),
            deep: counts.slope(&deep, &points_at(&deep)),
            local: (0..shown.len()).map(|place| local(place).unwrap_or_default()).collect(),
            window,
            shown,
            points,
            fitted,
        }
    }

    /// Says so if the slope misses much of its window. `samples_needed` is given if there were too few to fill it.
    pub fn shortfall(&self, samples_needed: Option<f64>) -> Option<String> {
        let cause = match samples_needed {
            Some(samples) => {
                format!("too few samples reach the end of the window, which needs {} samples", brief(samples))
            }
            None => {
                "the window has collapsed, because many samples share one value in it or the summand ends there".into()
            }
        };
        let [first, .., last] = &self.points[self.fitted.clone()] else {
            return Some(format!("{cause}; no slope can be fitted"));
        };
        let is_short = first.ln_p - last.ln_p < 0.75 * (self.window[0] - self.window[1]);
        let [from, to] = [first, last].map(|point| brief(point.ln_p.exp()));
        (samples_needed.is_some() || is_short).then(|| format!("{cause}; the slope covers only P from {from} to {to}"))
    }

    /// A result with only its curve and slopes. `networks` gives a bin's count of them, where they are counted.
    pub fn into_result(self, audit: &mut Audit, networks: impl Fn(usize) -> Option<u64>) -> TailResult {
        let reported = |place: usize| {
            let local = self.local[place];
            CurvePoint {
                in_fit: Some(self.fitted.contains(&place)),
                networks: networks(self.shown[place].0),
                local: Some(LocalSlope {
                    local_slope: local.value,
                    local_slope_se: local.se(),
                    local_slope_exact: local.exact,
                }),
                ..self.points[place].reported()
            }
        };
        let mut se =
            |what: &'static str, slope: Slope| audit.error(what, slope.sampling, slope.rounding).and(slope.se());
        TailResult {
            slope: self.slope.value,
            slope_se: se("the slope", self.slope),
            slope_exact: self.slope.exact,
            slope_deep: self.deep.value,
            slope_deep_se: se("the deep slope", self.deep),
            slope_deep_exact: self.deep.exact,
            curve: (0..self.shown.len()).map(reported).collect(),
            ..TailResult::default()
        }
    }
}

/// The fitted thresholds, and the usable ones on either side at about the same spacing.
fn with_surroundings(usable: &[Threshold], fitted: &[Threshold]) -> Vec<Threshold> {
    let [first, .., last] = *fitted else { return spread_geometrically(usable, FIT_POINTS) };
    let step = (last.1 / first.1).ln() / (fitted.len() - 1) as f64;
    let spread = |side: &[Threshold]| {
        let steps = ((side[side.len() - 1].1 / side[0].1).ln() / step).ceil() as usize;
        spread_geometrically(side, steps.min(FIT_POINTS) + 1)
    };
    let [below, above] = [first, last].map(|end| usable.partition_point(|threshold| threshold.0 < end.0));
    [spread(&usable[..=below]), fitted.to_vec(), spread(&usable[above..])].concat()
}
