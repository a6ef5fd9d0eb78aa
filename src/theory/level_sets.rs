//! The probability that a function of one Gaussian variable lies beyond a level.

use crate::math::minimize::golden_section;
use crate::math::special::{ln_add, ln_normal_between};
use crate::math::{geomspace, linspace, sorted};

/// The standard deviations covered: the mass outside is below exp(−1000).
pub const REACH: f64 = 45.0;
const MAX_TURNS: usize = 200;

/// A function of z, tabulated and cut into monotone pieces.
pub struct LevelSets<'a> {
    f: Box<dyn Fn(f64) -> f64 + Sync + 'a>,
    pieces: Vec<Vec<(f64, f64)>>,
}

impl<'a> LevelSets<'a> {
    /// `None` if the function is NaN somewhere or oscillates too fast to follow.
    pub fn new(f: impl Fn(f64) -> f64 + Sync + 'a, marks: impl Iterator<Item = f64>) -> Option<Self> {
        let near_zero = geomspace(1e-9, 0.5, 600).flat_map(|z| [z, -z]);
        let grid = sorted(linspace(-REACH, REACH, 4097).chain(near_zero).chain(marks));
        let mut table: Vec<(f64, f64)> = grid.into_iter().map(|z| (z, f(z))).collect();
        if table.iter().any(|(_, y)| y.is_nan()) {
            return None;
        }
        let (mut pieces, mut start, mut direction) = (Vec::new(), 0, 0.0);
        for i in 1..table.len() {
            let change = table[i].1 - table[i - 1].1;
            if change.is_nan() || change.abs() <= 1e-14 * table[i].1.abs() {
                continue;
            }
            if direction * change < 0.0 {
                let turn = golden_section(table[i - 2].0, table[i].0, 60, |z| -direction * f(z));
                if direction * (f(turn) - table[i - 1].1) > 0.0 {
                    table[i - 1] = (turn, f(turn));
                }
                pieces.push(table[start..i].to_vec());
                start = i - 1;
            }
            direction = change.signum();
        }
        pieces.push(table[start..].to_vec());
        (pieces.len() <= MAX_TURNS).then(|| Self { f: Box::new(f), pieces })
    }

    /// Each with the function's value there.
    pub fn turning_points(&self) -> impl Iterator<Item = (f64, f64)> {
        self.pieces[1..].iter().map(|piece| piece[0])
    }

    /// The values at both ends of the line, where the function may have levelled off.
    pub fn end_values(&self) -> [f64; 2] {
        [-REACH, REACH].map(&self.f)
    }

    /// Where the function passes a level.
    pub fn crossings(&self, level: f64) -> impl Iterator<Item = f64> {
        self.pieces.iter().filter_map(move |piece| self.crossing_in(piece, |value| value > level, level))
    }

    fn crossing_in(&self, piece: &[(f64, f64)], beyond: impl Fn(f64) -> bool, level: f64) -> Option<f64> {
        let starts_beyond = beyond(piece[0].1);
        (starts_beyond != beyond(piece[piece.len() - 1].1)).then(|| {
            let after = piece.partition_point(|point| beyond(point.1) == starts_beyond).clamp(1, piece.len() - 1);
            self.crossing(piece[after - 1], piece[after], level, |value| beyond(value) == starts_beyond)
        })
    }

    /// ln P(sign·f(z) > level) for z normal with this mean and standard deviation.
    pub fn ln_beyond(&self, sign: f64, level: f64, mean: f64, std: f64) -> f64 {
        let (mut total, beyond) = (f64::NEG_INFINITY, |value: f64| sign * value > level);
        // Outward from the mean, until what is left on that side is negligible.
        let nearest = self.pieces.partition_point(|piece| piece[0].0 <= mean).max(1) - 1;
        let (mut upward, mut downward) = (self.pieces[nearest..].iter(), self.pieces[..nearest].iter().rev());
        for side in [&mut upward as &mut dyn Iterator<Item = &Vec<(f64, f64)>>, &mut downward] {
            for piece in side {
                let (first, last) = (piece[0], piece[piece.len() - 1]);
                let distance = (first.0 - mean).max(mean - last.0).max(0.0) / std;
                if -0.5 * distance * distance < total - 28.0 {
                    break;
                }
                let (low, high) = match (self.crossing_in(piece, beyond, sign * level), beyond(first.1)) {
                    (None, false) => continue,
                    (None, true) => (first.0, last.0),
                    (Some(root), true) => (first.0, root),
                    (Some(root), false) => (root, last.0),
                };
                total = ln_add(total, ln_normal_between((low - mean) / std, (high - mean) / std));
            }
        }
        total
    }

    /// Where f passes `level` between two table points, to rounding: false position in its Illinois
    /// form, with bisection where that stalls on a plateau or an overflow.
    fn crossing(&self, left: (f64, f64), right: (f64, f64), level: f64, is_left: impl Fn(f64) -> bool) -> f64 {
        let (mut ends, mut last_moved) = ([left, right].map(|(z, value)| (z, value - level)), None);
        let mut previous = f64::NAN;
        for step in 0..90 {
            let [(low, below), (high, above)] = ends;
            let secant = low - below * (high - low) / (above - below);
            if step < 30 && (secant - previous).abs() <= 1e-14 * secant.abs() && below != 0.0 && above != 0.0 {
                return secant;
            }
            let z = if step < 30 && low < secant && secant < high { secant } else { 0.5 * (low + high) };
            let value = (self.f)(z);
            // An exact hit is the root, unless the function is flat there.
            if high - low <= 1e-15 * z.abs() || (value == level && below != 0.0 && above != 0.0) {
                return z;
            }
            let moved = usize::from(!is_left(value));
            ends[1 - moved].1 *= if last_moved == Some(moved) { 0.5 } else { 1.0 };
            (ends[moved], last_moved, previous) = ((z, value - level), Some(moved), z);
        }
        previous
    }
}
