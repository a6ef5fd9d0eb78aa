//! Entries by quadrature. K is a function of two scales and an angle, so where many pairs lie close
//! in those three, it is integrated at Chebyshev nodes and interpolated. A patch that does not
//! converge is halved, until it holds too few pairs to be worth its nodes.

use std::f64::consts::PI;

use rayon::prelude::*;

use super::TOLERANCE;
use crate::error::Result;
use crate::math::largest;
use crate::model::activation::Activation;
use crate::model::pair::Pair;
use crate::theory::gaussian::pair_mean;
use crate::watch::Phase;

const MOST_NODES: usize = 16;

fn integrated(phi: &Activation, pair: Pair) -> f64 {
    pair_mean(phi, pair, 0.3 * TOLERANCE, |summand| summand)
}

/// An entry that is wanted.
pub struct Wanted {
    /// In the matrix.
    pub place: usize,
    /// The logarithms of the lesser and the greater standard deviation, and the angle.
    position: [f64; 3],
    pair: Pair,
    pub value: f64,
}

impl Wanted {
    pub fn new(place: usize, pair: Pair) -> Self {
        let [a, b] = pair.std.map(|std| std.max(f64::MIN_POSITIVE).ln());
        Self { place, position: [a.min(b), a.max(b), pair.rho.acos()], pair, value: f64::NAN }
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
            (3.0 - 24.0 / (0.25 * self.radius.min(1.0)).ln()).min(MOST_NODES as f64) as usize
        }
    }

    fn node(self, at: usize, count: usize) -> f64 {
        self.centre + self.radius * node_angle(at, count).cos()
    }

    /// The Chebyshev polynomials at a value.
    fn basis(self, value: f64) -> [f64; MOST_NODES] {
        let (x, mut basis) = ((value - self.centre) / self.radius.max(f64::MIN_POSITIVE), [1.0; MOST_NODES]);
        basis[1] = x;
        (2..MOST_NODES).for_each(|degree| basis[degree] = 2.0 * x * basis[degree - 1] - basis[degree - 2]);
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
    fn new(phi: &Activation, axes: [Axis; 3], counts: [usize; 3], phase: &Phase<'_>) -> Result<Self> {
        let at_node = |at: usize| {
            let [a, b, angle] = [0, 1, 2].map(|axis| axes[axis].node(digits(at, counts)[axis], counts[axis]));
            phase.advance(0).map(|()| integrated(phi, Pair { std: [a.exp(), b.exp()], rho: angle.cos() }))
        };
        let mut values = (0..counts.iter().product()).into_par_iter().map(at_node).collect::<Result<Vec<f64>>>()?;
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
        let sizes = self.coefficients.iter().enumerate().filter(|&(at, _)| is_last(at)).map(|(_, value)| value * value);
        // A node that failed spoils every coefficient.
        sizes.sum::<f64>().sqrt() + 0.0 * self.coefficients[0]
    }

    fn at(&self, position: [f64; 3]) -> f64 {
        let [first, second, third] = [0, 1, 2].map(|axis| self.axes[axis].basis(position[axis]));
        let mut sums = [0.0; MOST_NODES];
        for (slab, first) in self.coefficients.chunks_exact(self.counts[1] * self.counts[2]).zip(first) {
            for (row, second) in slab.chunks_exact(self.counts[2]).zip(second) {
                sums.iter_mut().zip(row).for_each(|(sum, coefficient)| *sum += first * second * coefficient);
            }
        }
        let sum: f64 = sums.iter().zip(third).take(self.counts[2]).map(|(sum, third)| sum * third).sum();
        self.sign.map_or(sum, |sign| sign * sum.exp())
    }
}

/// Gives each its value, which is NaN if its quadrature failed. It takes a step of `phase` for each.
pub fn fill(phi: &Activation, wanted: &mut [Wanted], phase: &Phase<'_>) -> Result<()> {
    let axes = [0, 1, 2].map(|axis| Axis::around(wanted.iter().map(|entry| entry.position[axis])));
    // At a large scale the angle matters at a small one, so it gets all the nodes.
    let counts = [axes[0].usual_nodes(), axes[1].usual_nodes(), if axes[2].radius < 1e-13 { 1 } else { 12 }];
    if wanted.len() < 4 * counts.iter().product::<usize>() {
        return wanted.par_iter_mut().try_for_each(|entry| {
            entry.value = integrated(phi, entry.pair);
            phase.advance(1)
        });
    }
    let widest = (0..3).max_by(|&a, &b| axes[a].radius.total_cmp(&axes[b].radius)).unwrap_or(0);
    let mut cut = widest;
    if axes[widest].radius <= 0.6 {
        let patch = Patch::new(phi, axes, counts, phase)?;
        let errors = [0, 1, 2].map(|axis| patch.error_along(axis));
        if errors.iter().sum::<f64>() <= patch.allowed || counts == [1; 3] {
            return wanted.par_chunks_mut(4096).try_for_each(|entries| {
                entries.iter_mut().for_each(|entry| entry.value = patch.at(entry.position));
                phase.advance(entries.len())
            });
        }
        let cuttable = (0..3).filter(|&axis| counts[axis] > 1);
        cut = cuttable.max_by(|&a, &b| errors[a].total_cmp(&errors[b])).unwrap_or(widest);
    }
    let mut below = 0;
    for at in 0..wanted.len() {
        if wanted[at].position[cut] < axes[cut].centre {
            wanted.swap(at, below);
            below += 1;
        }
    }
    let (lower, upper) = wanted.split_at_mut(below.max(1));
    fill(phi, lower, phase)?;
    fill(phi, upper, phase)
}
