//! What the orders at a sample's levels come to, in words.

use crate::results::LevelResult;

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
pub const KINDS: [&str; 7] = [NORMAL, LIGHTER, HEAVIER, POWER_LAW, OUTLIERS, UNDECIDED, SKIPPED];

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

/// A few outliers that lie together leave the orders with no useful interval, so the peak then decides.
pub fn verdict(levels: &[LevelResult], peak: Option<f64>) -> String {
    let by_peak = || peak.is_some_and(|peak| is_beyond_a_power_law(levels, peak)).then(|| OUTLIERS.into());
    by_orders(levels).or_else(by_peak).unwrap_or(UNDECIDED.into())
}

/// Whether the power law through the two deepest thresholds would reach the peak in under one sample of 10,000.
fn is_beyond_a_power_law(levels: &[LevelResult], peak: f64) -> bool {
    let [.., before, last] = levels else { return false };
    let index = (before.count as f64 / last.count as f64).ln() / (last.threshold / before.threshold).ln();
    last.count as f64 * (peak / last.threshold).powf(-index) < 1e-4
}

/// The first level decides, unless a deeper one is clearly heavier.
fn by_orders(levels: &[LevelResult]) -> Option<String> {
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
    Some(if level == levels[0].level { words } else { format!("{words}, beyond {level}") })
}
