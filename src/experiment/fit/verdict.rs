//! What the orders at a sample's levels come to, in words.

use super::outliers::FALSE_ALARMS;
use crate::results::{FitResult, LevelResult};

/// Verdicts rest on 99% intervals, since a model has hundreds of arrays. They are this much wider than 95% ones.
const STRICTER: f64 = 2.576 / 1.96;

pub const NORMAL: &str = "like a normal law";
pub const LIGHTER: &str = "lighter than a normal law";
pub const HEAVIER: &str = "heavier";
pub const POWER_LAW: &str = "a power law not ruled out";
pub const OUTLIERS: &str = "outliers on a lighter bulk";
pub const UNDECIDED: &str = "undecided";
pub const SKIPPED: &str = "skipped";
/// Every verdict starts with one of these.
pub const KINDS: [&str; 7] = [OUTLIERS, POWER_LAW, HEAVIER, NORMAL, LIGHTER, UNDECIDED, SKIPPED];

#[derive(Clone, Copy)]
struct Evidence {
    level: f64,
    order: f64,
    /// How far the interval reaches on each side.
    below: f64,
    above: f64,
    normal: f64,
}

impl Evidence {
    fn of(level: &LevelResult) -> Option<Self> {
        let order = level.order?;
        Some(Self {
            level: level.level,
            order,
            below: STRICTER * (order - level.order_low?),
            above: STRICTER * (level.order_high? - order),
            normal: level.order_normal?,
        })
    }

    fn is_heavier_than(self, other: Self) -> bool {
        other.order - self.order > self.above.hypot(other.below)
    }
}

/// The words, and the level that decided them. A few outliers leave the orders with no useful interval, so a peak that is
/// beyond `far` decides by itself.
pub fn verdict(result: &FitResult, far: f64) -> (String, Option<f64>) {
    let (words, level) = match by_orders(&result.levels) {
        Some((words, level)) if words == OUTLIERS || result.peak <= Some(far) => (words, Some(level)),
        None if result.peak <= Some(far) => (UNDECIDED.into(), None),
        _ => (OUTLIERS.into(), None),
    };
    let has_place = words == OUTLIERS && !result.peak_index.is_empty();
    let place = if has_place { format!(", at {:?}", result.peak_index) } else { String::new() };
    let deeper = level.filter(|&level| level != result.levels[0].level).map(|level| format!(", beyond {level}"));
    (words + &place + &deeper.unwrap_or_default(), level)
}

/// Whether the orders show a tail that is heavier than a normal law's, and is not that of a few outliers.
pub fn is_heavy(levels: &[LevelResult]) -> bool {
    by_orders(levels).is_some_and(|(words, _)| words == POWER_LAW || words.starts_with(HEAVIER))
}

/// Where the orders show a normal or a lighter tail, a size that contradicts them. It is twice the size that an
/// exponential tail with the same Hill's index would reach in one sample of a thousand.
pub fn too_far_for_its_order(levels: &[LevelResult]) -> f64 {
    let is_light = by_orders(levels).is_some_and(|(words, _)| words == NORMAL || words == LIGHTER);
    let LevelResult { threshold, count, index, .. } = levels[0];
    let end = |index: f64| 2.0 * threshold * (1.0 + (count as f64 / FALSE_ALARMS).ln() / index);
    index.filter(|_| is_light).map_or(f64::INFINITY, end)
}

/// The first level decides, unless a deeper one is clearly heavier.
fn by_orders(levels: &[LevelResult]) -> Option<(String, f64)> {
    let each = levels.iter().filter_map(Evidence::of);
    let deciding = each.reduce(|so_far, deeper| if deeper.is_heavier_than(so_far) { deeper } else { so_far });
    let Evidence { level, order, below, above, normal } = deciding?;
    let (low, high) = (order - below, order + above);
    // An exponential tail has order 1. To be like a normal law, a sample must be large enough to tell the two apart.
    let is_near_normal = order > normal.midpoint(1.0) && below.max(above) < 1.0;
    let words = match () {
        () if high < 0.0 => OUTLIERS.into(),
        () if high < normal && low <= 0.0 => POWER_LAW.into(),
        () if high < normal => format!("{HEAVIER}, with order {order:.2}"),
        () if low > normal => LIGHTER.into(),
        () if is_near_normal => NORMAL.into(),
        () => return None,
    };
    Some((words, level))
}
