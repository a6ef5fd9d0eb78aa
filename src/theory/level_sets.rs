//! The probability that a function of one Gaussian variable lies beyond a level.

use crate::math::minimize::golden_section;
use crate::math::special::{ln_add, ln_normal_between};
use crate::math::{geomspace, linspace, sorted};

/// The standard deviations covered: the mass outside is below exp(−1000).
pub const REACH: f64 = 45.0;
const MOST_TURNS: usize = 200;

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
        (pieces.len() <= MOST_TURNS).then(|| Self { f: Box::new(f), pieces })
    }

    pub fn turning_points(&self) -> impl Iterator<Item = f64> {
        self.pieces[1..].iter().map(|piece| piece[0].0)
    }

    /// ln P(sign·f(z) > level) for z normal with this mean and standard deviation.
    pub fn ln_beyond(&self, sign: f64, level: f64, mean: f64, std: f64) -> f64 {
        let mut total = f64::NEG_INFINITY;
        for piece in &self.pieces {
            let (first, last) = (piece[0], piece[piece.len() - 1]);
            let beyond = |point: &(f64, f64)| sign * point.1 > level;
            let (low, high) = match (beyond(&first), beyond(&last)) {
                (false, false) => continue,
                (true, true) => (first.0, last.0),
                (starts_beyond, _) => {
                    let after = piece.partition_point(|point| beyond(point) == starts_beyond);
                    let root = self.crossing(piece[after - 1], piece[after], sign * level);
                    if starts_beyond { (first.0, root) } else { (root, last.0) }
                }
            };
            total = ln_add(total, ln_normal_between((low - mean) / std, (high - mean) / std));
        }
        total
    }

    /// Where f equals `level` between two table points: the Illinois form of false position.
    fn crossing(&self, left: (f64, f64), right: (f64, f64), level: f64) -> f64 {
        let (mut old, mut new) = ((left.0, left.1 - level), (right.0, right.1 - level));
        for _ in 0..20 {
            let z = new.0 - new.1 * (new.0 - old.0) / (new.1 - old.1);
            if !z.is_finite() || (z - new.0).abs() <= 1e-10 * z.abs() {
                break;
            }
            let miss = (self.f)(z) - level;
            old = if miss.signum() == new.1.signum() { (old.0, 0.5 * old.1) } else { new };
            new = (z, miss);
        }
        new.0
    }
}
