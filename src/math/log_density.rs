//! The logarithm of a smooth density with one main peak, tabulated far below the smallest f64.

use std::f64::consts::PI;

use super::quadrature::integrate;
use super::{largest, sorted};

/// Chebyshev terms in a piece.
const TERMS: usize = 16;
/// The error allowed in a piece, as a share of its logarithm's size.
const TOLERANCE: f64 = 1e-9;
const MAX_PIECES: usize = 400;
/// A table may end this far above its floor.
const END_SLACK: f64 = 15.0;
/// An integrand counts for nothing this far below its peak.
const NEGLIGIBLE: f64 = 35.0;
/// What is made from tables is true only this far above their floor.
pub const FLOOR_STEP: f64 = END_SLACK + NEGLIGIBLE;

#[derive(Clone)]
pub struct LogDensity {
    edges: Vec<f64>,
    pieces: Vec<[f64; TERMS]>,
    pub mode: f64,
    /// The table covers where the logarithm is above this.
    pub floor: f64,
    /// Whether every piece met the tolerance.
    pub is_sound: bool,
}

impl LogDensity {
    /// Tabulates and normalises a density that is well above `floor` at `inside`, and changes over about `scale`.
    pub fn new(ln_f: impl Fn(f64) -> f64, inside: f64, scale: f64, floor: f64) -> Self {
        let edges = sorted([-scale, scale].into_iter().flat_map(|step| steps_to_floor(&ln_f, inside, step, floor)));
        let mut open: Vec<[f64; 2]> = edges.windows(2).rev().map(|ends| [ends[0], ends[1]]).collect();
        let mut table = Self { edges: vec![edges[0]], pieces: Vec::new(), mode: inside, floor, is_sound: true };
        let angles: [f64; TERMS] = std::array::from_fn(|node| PI * (node as f64 + 0.5) / TERMS as f64);
        let cosines: [[f64; TERMS]; TERMS] =
            std::array::from_fn(|term| angles.map(|angle| (term as f64 * angle).cos()));
        let mut peak = f64::NEG_INFINITY;
        while let Some([low, high]) = open.pop() {
            let nodes = cosines[1].map(|cosine| 0.5 * (low + high + (high - low) * cosine));
            let values = nodes.map(&ln_f);
            let terms =
                cosines.map(|row| 2.0 * row.iter().zip(values).map(|(c, value)| c * value).sum::<f64>() / TERMS as f64);
            let fits = terms[TERMS - 2].abs() + terms[TERMS - 1].abs() <= TOLERANCE * (1.0 + largest(values).abs());
            if !fits && table.pieces.len() + open.len() < MAX_PIECES {
                open.extend([[0.5 * (low + high), high], [low, 0.5 * (low + high)]]);
                continue;
            }
            for (node, value) in nodes.into_iter().zip(values) {
                if value > peak {
                    (table.mode, peak) = (node, value);
                }
            }
            table.is_sound &= fits;
            table.edges.push(high);
            table.pieces.push(terms);
        }
        let ln_mass = table.ln_between(f64::NEG_INFINITY, f64::INFINITY);
        table.is_sound &= ln_mass.abs() < 1e-6;
        table.pieces.iter_mut().for_each(|terms| terms[0] -= 2.0 * ln_mass);
        table
    }

    pub fn range(&self) -> [f64; 2] {
        [self.edges[0], self.edges[self.pieces.len()]]
    }

    /// Between these it is smooth, and rises or falls.
    pub fn landmarks(&self) -> impl Iterator<Item = f64> {
        self.edges.iter().copied().chain([self.mode])
    }

    /// About the width of the peak.
    pub fn scale(&self) -> f64 {
        (-self.near(self.mode)).exp()
    }

    /// Minus infinity beyond the table.
    pub fn at(&self, x: f64) -> f64 {
        let [low, high] = self.range();
        if (low..=high).contains(&x) { self.near(x) } else { f64::NEG_INFINITY }
    }

    /// At the table's nearest point, by Clenshaw's recurrence.
    pub fn near(&self, x: f64) -> f64 {
        let piece = self.edges.partition_point(|&edge| edge <= x).clamp(1, self.pieces.len()) - 1;
        let (low, high, terms) = (self.edges[piece], self.edges[piece + 1], &self.pieces[piece]);
        let x = ((2.0 * x - low - high) / (high - low)).clamp(-1.0, 1.0);
        let (last, before) =
            terms[1..].iter().rfold((0.0, 0.0), |(last, before), term| (2.0 * x * last + (term - before), last));
        x * last - before + 0.5 * terms[0]
    }

    pub fn ln_between(&self, low: f64, high: f64) -> f64 {
        let [first, last] = self.range();
        ln_integral([low.max(first), high.min(last)], self.landmarks(), |x| [self.near(x), 0.0])
    }
}

/// Widening steps from `inside`, of which the last is just above the floor.
fn steps_to_floor(ln_f: impl Fn(f64) -> f64, mut inside: f64, mut step: f64, floor: f64) -> Vec<f64> {
    let mut edges = vec![inside];
    while step.is_finite() && ln_f(inside + step) > floor {
        (inside, step) = (inside + step, 2.5 * step);
        edges.push(inside);
    }
    for _ in 0..60 {
        step *= 0.5;
        let value = ln_f(inside + step);
        if value > floor {
            inside += step;
            if value < floor + END_SLACK {
                break;
            }
        }
    }
    edges.push(inside);
    edges
}

/// ln ∫ exp(a + b) over a range, where `parts` gives a and b, and each rises or falls between `landmarks`.
///
/// A stretch's ends then bound the integrand on it, so stretches are halved until no peak can hide in one.
pub fn ln_integral(
    [low, high]: [f64; 2],
    landmarks: impl Iterator<Item = f64>,
    parts: impl Fn(f64) -> [f64; 2],
) -> f64 {
    if low >= high {
        return f64::NEG_INFINITY;
    }
    type Node = (f64, [f64; 2]);
    let (node, height) = (|x: f64| (x, parts(x)), |&(_, [a, b]): &Node| a + b);
    let bound = |ends: &[Node]| ends[0].1[0].max(ends[1].1[0]) + ends[0].1[1].max(ends[1].1[1]);
    let mut nodes: Vec<Node> =
        sorted(landmarks.filter(|&x| low < x && x < high).chain([low, high])).into_iter().map(node).collect();
    let mut peak = largest(nodes.iter().map(height));
    for _ in 0..60 {
        let counts = |ends: &[Node]| bound(ends) > peak - NEGLIGIBLE;
        let (Some(first), Some(last)) = (nodes.windows(2).position(counts), nodes.windows(2).rposition(counts)) else {
            return f64::NAN;
        };
        nodes = nodes[first..last + 2].to_vec();
        let is_unclear = |ends: &&[Node]| counts(ends) && bound(ends) - height(&ends[0]).min(height(&ends[1])) > 150.0;
        let middles: Vec<Node> =
            nodes.windows(2).filter(is_unclear).map(|ends| node(0.5 * (ends[0].0 + ends[1].0))).collect();
        if middles.is_empty() {
            break;
        }
        peak = largest(middles.iter().map(height)).max(peak);
        nodes.extend(middles);
        nodes.sort_by(|a, b| a.0.total_cmp(&b.0));
    }
    let edges: Vec<f64> = nodes.iter().map(|(x, _)| *x).collect();
    peak + integrate(&edges, TOLERANCE, |x| (height(&node(x)) - peak).exp()).value.ln()
}
