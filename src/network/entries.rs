//! One tile of a kernel in the limit, with the diagonal entries of its rows' and columns' points.
//!
//! Where chaotic layers would magnify the rounding of nearly parallel pairs, entries are sums of two f64. The linear
//! layers then need no care of their own, and an activation reads off each pair's angle, however small.

use rayon::prelude::*;
use twofloat::TwoFloat;

use super::spare_tiles;
use crate::error::Result;
use crate::math::sorted;
use crate::model::{Activation, Pair};
use crate::theory::close_pairs::{self, Close};
use crate::theory::covariances::Covariances;
use crate::theory::kernel::{energy, require_moments};
use crate::theory::kernel_matrix::{CHEAP_PIECE, Point, Tile};
use crate::watch::Watch;

#[derive(Clone, Default)]
struct Values {
    high: Vec<f64>,
    /// What each has beyond f64, or nothing.
    low: Vec<f64>,
}

impl Values {
    fn new(high: Vec<f64>, is_fine: bool) -> Self {
        Self { low: vec![0.0; if is_fine { high.len() } else { 0 }], high }
    }

    fn get(&self, at: usize) -> TwoFloat {
        TwoFloat::new_add(self.high[at], self.low.get(at).copied().unwrap_or(0.0))
    }

    fn set(&mut self, at: usize, value: TwoFloat) {
        self.high[at] = value.hi();
        self.low.get_mut(at).into_iter().for_each(|low| *low = value.lo());
    }
}

impl Drop for Values {
    fn drop(&mut self) {
        spare_tiles::give_back(std::mem::take(&mut self.high));
    }
}

/// Points are numbered through the rows, and then through the columns.
#[derive(Clone, Default)]
pub struct Entries {
    diagonal: Values,
    /// In row order. If the rows are the columns, only the entries below the diagonal count.
    tile: Values,
    rows: usize,
    is_symmetric: bool,
}

/// Applies one formula to every entry, in f64 or in two of them. `Real` is that type.
macro_rules! each {
    ($own:expr, $other:expr, |$value:ident, $second:pat_param, $i:pat_param, $j:pat_param| $formula:expr) => {
        $own.updated(
            $other,
            |$value: f64, $second: f64, $i: usize, $j: usize| {
                #[allow(dead_code, reason = "not every formula names it")]
                type Real = f64;
                $formula
            },
            |$value: TwoFloat, $second: TwoFloat, $i: usize, $j: usize| {
                #[allow(dead_code, reason = "not every formula names it")]
                type Real = TwoFloat;
                $formula
            },
        )
    };
}

impl Entries {
    /// With no tile.
    pub fn of_points(diagonal: Vec<f64>) -> Self {
        Self { diagonal: Values::new(diagonal, false), ..Self::default() }
    }

    pub fn new(diagonal: Vec<f64>, tile: Vec<f64>, rows: usize, is_symmetric: bool, is_fine: bool) -> Self {
        Self { diagonal: Values::new(diagonal, is_fine), tile: Values::new(tile, is_fine), rows, is_symmetric }
    }

    pub fn diagonal(&self) -> &[f64] {
        &self.diagonal.high
    }

    pub fn stds(&self) -> Vec<f64> {
        self.diagonal().iter().map(|variance| variance.max(0.0).sqrt()).collect()
    }

    pub fn entry(&self, row: usize, column: usize) -> f64 {
        if self.is_symmetric && row == column {
            self.diagonal()[row]
        } else {
            self.tile.high[row * self.columns() + column]
        }
    }

    /// One row of the tile. If the rows are the columns, only its part below the diagonal counts.
    pub fn row(&self, row: usize) -> &[f64] {
        &self.tile.high[row * self.columns()..][..self.columns()]
    }

    /// The same, in plain f64.
    pub fn rounded(&self) -> Self {
        Self::new(self.diagonal.high.clone(), self.tile.high.clone(), self.rows, self.is_symmetric, false)
    }

    fn columns(&self) -> usize {
        self.diagonal().len() - self.rows
    }

    fn points_of(&self, place: usize) -> [usize; 2] {
        [place / self.columns(), self.rows + place % self.columns()]
    }

    fn updated(
        mut self,
        other: Option<&Self>,
        plain: impl Fn(f64, f64, usize, usize) -> f64 + Sync,
        fine: impl Fn(TwoFloat, TwoFloat, usize, usize) -> TwoFloat,
    ) -> Self {
        let (rows, columns) = (self.rows, self.columns().max(1));
        if self.diagonal.low.is_empty() {
            for (at, value) in self.diagonal.high.iter_mut().enumerate() {
                *value = plain(*value, other.map_or(0.0, |other| other.diagonal.high[at]), at, at);
            }
            let each_row =
                self.tile.high.par_chunks_mut(columns).enumerate().with_min_len(CHEAP_PIECE.div_ceil(columns));
            each_row.for_each(|(i, row)| match other.map(|other| &other.tile.high[i * columns..]) {
                Some(seconds) => {
                    (rows..).zip(row.iter_mut().zip(seconds)).for_each(|(j, (v, &w))| *v = plain(*v, w, i, j))
                }
                None => (rows..).zip(row).for_each(|(j, value)| *value = plain(*value, 0.0, i, j)),
            });
            return self;
        }
        for at in 0..self.diagonal.high.len() {
            let second = other.map_or(0.0.into(), |other| other.diagonal.get(at));
            self.diagonal.set(at, fine(self.diagonal.get(at), second, at, at));
        }
        for place in 0..self.tile.high.len() {
            let ([i, j], second) = (self.points_of(place), other.map_or(0.0.into(), |other| other.tile.get(place)));
            self.tile.set(place, fine(self.tile.get(place), second, i, j));
        }
        self
    }

    /// `factor` K + `constant`.
    pub fn affine(self, factor: f64, constant: f64) -> Self {
        each!(self, None, |value, _, _, _| value * factor + constant)
    }

    /// With a factor for each point.
    pub fn rescaled(self, factors: &[f64]) -> Self {
        each!(self, None, |value, _, i, j| value * factors[i] * factors[j])
    }

    /// K + `weight` (pqᵀ + qpᵀ).
    #[allow(clippy::useless_conversion, reason = "it is of use in one of the two types")]
    pub fn plus_outer(self, weight: f64, p: &[f64], q: &[f64]) -> Self {
        each!(self, None, |value, _, i, j| value + (Real::from(p[i]) * q[j] + Real::from(q[i]) * p[j]) * weight)
    }

    pub fn plus(self, other: &Self) -> Self {
        each!(self, Some(other), |value, second, _, _| value + second)
    }

    /// `factor` K + `other`, in one pass.
    pub fn scaled_plus(self, factor: f64, other: &Self) -> Self {
        each!(self, Some(other), |value, second, _, _| value * factor + second)
    }

    /// Entry by entry.
    pub fn times(self, other: &Self) -> Self {
        each!(self, Some(other), |value, second, _, _| value * second)
    }

    /// With only each point's entry with itself multiplied.
    pub fn diagonal_times(mut self, factor: f64) -> Self {
        (0..self.diagonal.high.len()).for_each(|at| self.diagonal.set(at, self.diagonal.get(at) * factor));
        self
    }

    /// With something added to each point's entry with itself.
    pub fn diagonal_plus(mut self, added: &[f64]) -> Self {
        added.iter().enumerate().for_each(|(at, &more)| self.diagonal.set(at, self.diagonal.get(at) + more));
        self
    }

    /// √(KᵢᵢKⱼⱼ).
    fn size(&self, place: usize) -> TwoFloat {
        let [a, b] = self.points_of(place).map(|point| self.diagonal.get(point));
        if a > 0.0 && b > 0.0 { a.sqrt() * b.sqrt() } else { 0.0.into() }
    }

    /// 1 − |ρ|, or 1 where a point is zero.
    fn gap(&self, place: usize) -> f64 {
        let size = self.size(place);
        if size > 0.0 { ((size - self.tile.get(place).abs()).hi() / size.hi()).max(0.0) } else { 1.0 }
    }

    /// Keeps the entry's sign.
    fn set_angle(&mut self, place: usize, angle: f64) {
        let cosine = TwoFloat::new_sub(1.0, 2.0 * (0.5 * angle).sin().powi(2));
        self.tile.set(place, self.size(place) * cosine * self.tile.high[place].signum());
    }

    /// The pairs that count whose gap is below this, in f64.
    fn close_places(&self, gap: f64) -> Vec<usize> {
        let stds = self.stds();
        let is_close = |&place: &usize| {
            let [i, j] = self.points_of(place);
            let rho = Pair::from_stds([stds[i], stds[j]], self.tile.high[place]).rho;
            (!self.is_symmetric || j - self.rows < i) && 1.0 - rho.abs() < gap
        };
        (0..self.tile.high.len()).into_par_iter().with_min_len(CHEAP_PIECE).filter(is_close).collect()
    }

    /// Gives the pairs that f64 cannot tell apart their true angles, by row and column.
    pub fn with_angles(mut self, angle: impl Fn(usize, usize) -> f64 + Sync) -> Self {
        let of_place = |place: usize| (place, angle(place / self.columns(), place % self.columns()));
        let angles: Vec<_> = self.close_places(1e-6).into_par_iter().map(of_place).collect();
        angles.into_iter().for_each(|(place, angle)| self.set_angle(place, angle));
        self
    }

    /// As a sampler sees it to which points are parallel once 1 − ρ² is below `resolution`.
    pub fn resolved_to(mut self, resolution: f64) -> Self {
        for place in 0..if resolution > 0.0 { self.tile.high.len() } else { 0 } {
            if 2.0 * self.gap(place) < resolution {
                self.set_angle(place, 0.0);
            }
        }
        self
    }

    /// E φφ, for a Gaussian with these covariances. Pairs that come out within `followed_gap` of parallel have their
    /// angles integrated. An entry that cannot be integrated is NaN.
    pub fn activated(&self, phi: &Activation, followed_gap: f64, watch: &Watch) -> Result<Self> {
        let stds = self.stds();
        let energies = match phi.homogeneous().filter(|form| form.degree == 1.0) {
            // A network of many layers and tiles asks for these very often.
            Some(_) => std::iter::repeat(energy(phi, 1.0)).zip(&stds).map(|(unit, std)| unit * std * std).collect(),
            None => for_each_std(&stds, watch, |std| require_moments(phi, std).map(|()| energy(phi, std)))?,
        };
        let points: Vec<Point> = stds.iter().zip(&energies).map(|(&std, &energy)| Point { std, energy }).collect();
        let (covariances, (rows, columns)) = (&self.tile.high, points.split_at(self.rows));
        // Only half of a symmetric tile is written.
        let mut tile =
            if self.is_symmetric { vec![0.0; covariances.len()] } else { spare_tiles::take(covariances.len()) };
        if !tile.is_empty() {
            Tile { rows, columns, covariances, symmetric: self.is_symmetric }.kernels(phi, &mut tile, watch)?;
        }
        let mut out = Self::new(energies, tile, self.rows, self.is_symmetric, followed_gap > 0.0);
        if followed_gap > 0.0 {
            let close = |place: usize| Close {
                place,
                stds: self.points_of(place).map(|point| stds[point]),
                angle: 2.0 * (0.5 * self.gap(place)).sqrt().asin(),
                signs: [covariances[place], out.tile.high[place]].map(f64::signum),
            };
            let pairs = out.close_places(followed_gap).into_iter().map(close);
            let mut pairs: Vec<Close> = pairs.filter(|pair| !pair.stds.contains(&0.0)).collect();
            close_pairs::advance(phi, &mut pairs, watch)?;
            pairs.into_iter().for_each(|pair| out.set_angle(pair.place, pair.angle));
        }
        Ok(out)
    }

    /// Cov(φ, φ) for the same Gaussian, with no subtraction. `None` where [`Covariances`] cannot give them.
    pub fn activated_covariances(&self, phi: &Activation, watch: &Watch) -> Result<Option<Self>> {
        let Some(of_phi) = Covariances::of(phi) else { return Ok(None) };
        let stds = self.stds();
        let variances = for_each_std(&stds, watch, |std| Ok(of_phi.variance(std)))?;
        if variances.iter().any(|variance| variance.is_nan()) {
            return Ok(None);
        }
        let (rows, columns) = stds.split_at(self.rows);
        let tile = of_phi.tile([rows, columns], &self.tile.high, self.is_symmetric, watch)?;
        Ok(Some(Self::new(variances, tile, self.rows, self.is_symmetric, !self.diagonal.low.is_empty())))
    }
}

/// A function of each point's standard deviation. Points of one scale share its quadrature.
pub fn for_each_std(stds: &[f64], watch: &Watch, of: impl Fn(f64) -> Result<f64> + Sync) -> Result<Vec<f64>> {
    let distinct = sorted(stds.iter().copied());
    let phase = watch.begin("following the variances through the layers", distinct.len());
    let found = distinct.par_iter().map(|&std| phase.advance(1).and_then(|()| of(std))).collect::<Result<Vec<_>>>()?;
    Ok(stds.iter().map(|&std| found[distinct.partition_point(|&other| other < std)]).collect())
}
