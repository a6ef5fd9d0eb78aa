//! Many values of a costly, smooth function of three numbers, such as K of two scales and an angle. Where many lie
//! close in those three, it is found at Chebyshev nodes and interpolated. A patch that does not converge is halved,
//! until it holds too few values to be worth its nodes.
//! See Trefethen, *Approximation Theory and Approximation Practice*, chapters 3 and 8.

use std::f64::consts::PI;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::TOLERANCE;
use crate::error::Result;
use crate::math::lanes::vectorized;
use crate::math::largest;
use crate::watch::Phase;

const MAX_NODES: usize = 16;
/// At a large scale the angle matters at a small one, so it may need this many however narrow it is.
const ANGLE_NODES: usize = 12;

/// The function along a line: at one scale, several ratios and one angle. Each varies over a span of about 1.
pub type Along<'a> = &'a (dyn Fn(f64, &[f64], f64) -> Vec<f64> + Sync);

/// An entry that is wanted.
pub struct Wanted {
    /// In the matrix.
    pub place: usize,
    position: [f64; 3],
    pub value: f64,
}

impl Wanted {
    pub fn new(place: usize, position: [f64; 3]) -> Self {
        Self { place, position, value: f64::NAN }
    }
}

#[derive(Clone, Copy)]
struct Axis {
    centre: f64,
    radius: f64,
}

impl Axis {
    fn around(values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| (value.min(low), value.max(high)));
        Self { centre: 0.5 * (low + high), radius: 0.5 * (high - low) }
    }

    /// As many as a function needs that varies on a scale of about 1.
    fn usual_nodes(self) -> usize {
        if self.radius < 1e-13 {
            1
        } else {
            (3.0 - 24.0 / (0.25 * self.radius.min(1.0)).ln()).min(MAX_NODES as f64) as usize
        }
    }

    fn node(self, at: usize, count: usize) -> f64 {
        self.centre + self.radius * node_angle(at, count).cos()
    }

    /// The Chebyshev polynomials at a value.
    #[inline(always)]
    fn basis(self, value: f64) -> [f64; MAX_NODES] {
        let (x, mut basis) =
            (((value - self.centre) / self.radius.max(f64::MIN_POSITIVE)).clamp(-1.0, 1.0), [1.0; MAX_NODES]);
        basis[1] = x;
        (2..MAX_NODES).for_each(|degree| basis[degree] = 2.0 * x * basis[degree - 1] - basis[degree - 2]);
        basis
    }
}

fn node_angle(at: usize, count: usize) -> f64 {
    PI * (at as f64 + 0.5) / count as f64
}

/// K on a box, as a Chebyshev series with the last axis varying fastest.
struct Patch {
    axes: [Axis; 3],
    counts: [usize; 3],
    coefficients: Vec<f64>,
    /// If K keeps one sign and ranges widely, that sign, and the series is of ln |K|.
    sign: Option<f64>,
    allowed: f64,
}

fn digits(at: usize, counts: [usize; 3]) -> [usize; 3] {
    [at / counts[2] / counts[1], at / counts[2] % counts[1], at % counts[2]]
}

impl Patch {
    fn new(along: Along<'_>, axes: [Axis; 3], counts: [usize; 3], phase: &Phase<'_>) -> Result<Self> {
        let node = |axis: usize, at: usize| axes[axis].node(at, counts[axis]);
        let along_ratios = |at: usize| {
            let (scale, angle) = (node(0, at / counts[2]), node(2, at % counts[2]));
            let ratios: Vec<f64> = (0..counts[1]).map(|ratio| node(1, ratio)).collect();
            phase.advance(0).map(|()| along(scale, &ratios, angle))
        };
        let lines = (0..counts[0] * counts[2]).into_par_iter().map(along_ratios).collect::<Result<Vec<Vec<f64>>>>()?;
        let at_node = |[scale, ratio, angle]: [usize; 3]| lines[scale * counts[2] + angle][ratio];
        let mut values: Vec<f64> = (0..counts.iter().product()).map(|at| at_node(digits(at, counts))).collect();
        let (most, first) = (largest(values.iter().map(|value| value.abs())), values[0]);
        let least = -largest(values.iter().map(|value| -value.abs()));
        let keeps_sign = values.iter().all(|value| value * first.signum() > 0.0);
        let sign = (keeps_sign && most > 10.0 * least).then(|| first.signum());
        values.iter_mut().filter(|_| sign.is_some()).for_each(|value| *value = value.abs().ln());
        let strides = [counts[1] * counts[2], counts[2], 1];
        for (axis, (count, stride)) in counts.into_iter().zip(strides).enumerate() {
            let transformed = |at: usize| {
                let degree = digits(at, counts)[axis];
                let term = |node: usize| {
                    values[at - degree * stride + node * stride] * (degree as f64 * node_angle(node, count)).cos()
                };
                (0..count).map(term).sum::<f64>() * if degree == 0 { 1.0 } else { 2.0 } / count as f64
            };
            values = (0..values.len()).map(transformed).collect();
        }
        // Where K is zero at some nodes and not at others, no error is small beside it.
        let size = if sign.is_some() {
            1.0
        } else if keeps_sign || least == 0.0 {
            least
        } else {
            0.1 * most
        };
        Ok(Self { axes, counts, coefficients: values, sign, allowed: TOLERANCE * size })
    }

    /// The size of the last two degrees along an axis, which stands for all those beyond.
    fn error_along(&self, axis: usize) -> f64 {
        let is_last = |at: usize| self.counts[axis] > 1 && digits(at, self.counts)[axis] + 2 >= self.counts[axis];
        let sizes = self.coefficients.iter().enumerate().filter(|&(at, _)| is_last(at)).map(|(_, value)| value.abs());
        // A node that failed spoils every coefficient.
        sizes.sum::<f64>() + 0.0 * self.coefficients[0]
    }

    fn has_converged(&self) -> bool {
        (0..3).map(|axis| self.error_along(axis)).sum::<f64>() <= self.allowed || self.counts == [1; 3]
    }

    /// Gives each entry its value.
    fn interpolate(&self, entries: &mut [Wanted]) {
        // The ratios run along a row, padded to one length so that its sums are whole vectors.
        let mut rows = vec![[0.0; MAX_NODES]; self.counts[0] * self.counts[2]];
        for (at, &coefficient) in self.coefficients.iter().enumerate() {
            let [scale, ratio, angle] = digits(at, self.counts);
            rows[scale * self.counts[2] + angle][ratio] = coefficient;
        }
        vectorized!(simd => for entry in entries {
            let [scales, ratios, angles] = [0, 1, 2].map(|axis| self.axes[axis].basis(entry.position[axis]));
            let mut sums = [f64x8::splat(simd, 0.0); MAX_NODES / 8];
            for (rows, scale) in rows.chunks_exact(self.counts[2]).zip(scales) {
                for (row, angle) in rows.iter().zip(angles) {
                    for (sum, part) in sums.iter_mut().zip(row.as_chunks::<8>().0) {
                        *sum = f64x8::load_array_ref(simd, part).mul_add(scale * angle, *sum);
                    }
                }
            }
            let parts = sums.into_iter().zip(ratios.as_chunks::<8>().0);
            let sum: f64 = parts.map(|(sum, ratios)| (sum * f64x8::load_array_ref(simd, ratios)).reduce_sum()).sum();
            entry.value = self.sign.map_or(sum, |sign| sign * sum.exp());
        });
    }
}

/// The nodes that the angle needs, as the lines along it at the box's least and greatest scales show.
fn angle_nodes(along: Along<'_>, axes: [Axis; 3], phase: &Phase<'_>) -> Result<usize> {
    let mut needed = 1;
    for side in [-1.0, 1.0] {
        let [a, b] = [axes[0], axes[1]].map(|axis| Axis { centre: axis.centre + side * axis.radius, radius: 0.0 });
        let line = Patch::new(along, [a, b, axes[2]], [1, 1, ANGLE_NODES], phase)?;
        let negligible = line.coefficients.iter().rev().take_while(|value| value.abs() <= 0.05 * line.allowed);
        needed = needed.max(ANGLE_NODES - negligible.count());
    }
    // The last two degrees show the error.
    Ok((needed + 2).min(ANGLE_NODES))
}

/// Gives each its value, which is NaN if its quadrature failed. It takes a step of `phase` for each.
pub fn fill(along: Along<'_>, wanted: &mut [Wanted], phase: &Phase<'_>) -> Result<()> {
    let axes = [0, 1, 2].map(|axis| Axis::around(wanted.iter().map(|entry| entry.position[axis])));
    let mut counts =
        [axes[0].usual_nodes(), axes[1].usual_nodes(), if axes[2].radius < 1e-13 { 1 } else { ANGLE_NODES }];
    // A line of nodes along the ratio costs about as much as a few pairs.
    if wanted.len() < 4 * counts[0] * counts[1].min(4) * counts[2] {
        return wanted.par_iter_mut().try_for_each(|entry| {
            let [scale, ratio, angle] = entry.position;
            entry.value = along(scale, &[ratio], angle)[0];
            phase.advance(1)
        });
    }
    let widest = (0..3).max_by(|&a, &b| axes[a].radius.total_cmp(&axes[b].radius)).unwrap_or(0);
    let mut cut = widest;
    if axes[widest].radius <= 0.6 {
        if counts[2] > 1 && counts[0] * counts[1] > 4 {
            counts[2] = angle_nodes(along, axes, phase)?;
        }
        let patch = Patch::new(along, axes, counts, phase)?;
        if patch.has_converged() {
            return wanted.par_chunks_mut(4096).try_for_each(|entries| {
                patch.interpolate(entries);
                phase.advance(entries.len())
            });
        }
        let cuttable = (0..3).filter(|&axis| counts[axis] > 1);
        cut = cuttable.max_by(|&a, &b| patch.error_along(a).total_cmp(&patch.error_along(b))).unwrap_or(widest);
    }
    let mut below = 0;
    for at in 0..wanted.len() {
        if wanted[at].position[cut] < axes[cut].centre {
            wanted.swap(at, below);
            below += 1;
        }
    }
    let (lower, upper) = wanted.split_at_mut(below.max(1));
    fill(along, lower, phase)?;
    fill(along, upper, phase)
}
