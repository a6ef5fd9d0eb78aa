//! P(±φ(X)φ(Y) > level) for any activation, by integrating over X the normal probability of Y.
//!
//! The integrand is smooth between a few places that depend on the level. Each gets a panel edge,
//! since a rule that steps over one can agree with its halves and still be wrong.

use super::gaussian::marks;
use super::level_sets::{LevelSets, REACH};
use crate::math::quadrature::{Integral, ln_integrate};
use crate::math::special::ln_normal_density;
use crate::math::{largest, linspace, sorted};
use crate::model::{Activation, Pair};

/// What lies this far below the peak, in logarithms, adds nothing.
const NEGLIGIBLE: f64 = 32.0;

pub struct Plane<'a> {
    phi: &'a Activation,
    pair: Pair,
    /// φ(X) and φ(Y), each as a function of its own standard normal.
    outer: LevelSets<'a>,
    inner: LevelSets<'a>,
    /// The summand where Y is at its mean given X, if Y stays so close to that as to make steps.
    ridge: Option<LevelSets<'a>>,
    /// The edges that serve every level.
    edges: Vec<f64>,
    /// Where φ(Y) turns or has a kink, and its value there. A set of Y begins when the level passes one.
    corners: Vec<(f64, f64)>,
}

impl<'a> Plane<'a> {
    pub fn new(phi: &'a Activation, pair: Pair) -> Option<Self> {
        let ([x, y], along) = (pair.std, pair.std[1] * pair.rho);
        let sets = |std: f64| LevelSets::new(move |z| phi.eval(std * z), marks(phi, 0.0, std, REACH));
        let (outer, inner) = (sets(x)?, sets(y)?);
        let both_marks = marks(phi, 0.0, x, REACH).chain(marks(phi, 0.0, along, REACH));
        let ridge = match pair.residual() < 0.3 {
            true => Some(LevelSets::new(move |u| phi.eval(x * u) * phi.eval(along * u), both_marks)?),
            false => None,
        };
        let kinks = phi.kinks().iter().map(|&kink| (kink / y, phi.eval(kink)));
        let corners = inner.turning_points().chain(kinks).collect();
        let mut plane = Self { phi, pair, outer, inner, ridge, edges: Vec::new(), corners };
        let on_ridge = plane.ridge.iter().flat_map(|ridge| {
            let corners = phi.kinks().iter().map(|kink| kink / along).chain(plane.outer.crossings(0.0));
            ridge.turning_points().map(|(u, _)| u).chain(corners).flat_map(|u| plane.graded(u))
        });
        let own = marks(phi, 0.0, x, REACH).chain(plane.outer.turning_points().map(|(u, _)| u));
        let edges = sorted(linspace(-REACH, REACH, 61).chain(own).chain(plane.outer.crossings(0.0)).chain(on_ridge));
        plane.edges = edges;
        Some(plane)
    }

    /// How often φ(X) turns.
    pub fn turns(&self) -> usize {
        self.outer.turning_points().count()
    }

    /// Edges at widening steps around a place on the ridge, which Y's small spread blurs.
    fn graded(&self, u: f64) -> impl Iterator<Item = f64> + use<> {
        let steps =
            std::iter::successors(Some(self.pair.residual()), |step| Some(8.0 * step)).take_while(|&step| step < 0.5);
        steps.flat_map(move |step| [u - step, u + step]).chain([u]).filter(|u| u.abs() < REACH)
    }

    /// ln P(sign·V > level).
    pub fn ln_beyond(&self, sign: f64, level: f64, tolerance: f64) -> Integral {
        let (Pair { std, rho }, residual) = (self.pair, self.pair.residual());
        let ln_integrand = |u: f64| {
            let factor = sign * self.phi.eval(std[0] * u);
            let given_x = match factor {
                0.0 if level < 0.0 => 0.0,
                0.0 => f64::NEG_INFINITY,
                _ => self.inner.ln_beyond(factor.signum(), level / factor.abs(), rho * u, residual),
            };
            ln_normal_density(u) + given_x
        };
        let reaching = |value: f64| Some(sign * level / value).filter(|factor| factor.is_finite()).into_iter();
        let reaching = |value: f64| reaching(value).flat_map(|factor| self.outer.crossings(factor));
        let steps = self.ridge.iter().flat_map(|ridge| ridge.crossings(sign * level)).flat_map(|u| self.graded(u));
        let plateaus = self.inner.end_values().into_iter().flat_map(reaching);
        let mut edges = sorted(self.edges.iter().copied().chain(steps).chain(plateaus));

        let mut places: Vec<f64> = edges.windows(2).flat_map(|ends| [ends[0], 0.5 * (ends[0] + ends[1])]).collect();
        places.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
        // The density alone bounds the integrand, so the search stops where that falls below the peak.
        let peak = places.into_iter().fold(f64::NEG_INFINITY, |peak, u| match ln_normal_density(u) > peak {
            true => largest([peak, ln_integrand(u)]),
            false => peak,
        });
        if peak < -3000.0 {
            // Far beyond the law's depth.
            return Integral { value: peak, error: f64::INFINITY };
        }
        let matters =
            |u: f64, z: f64| ln_normal_density(u) - 0.5 * ((z - rho * u) / residual).powi(2) > peak - NEGLIGIBLE;
        for &(z, value) in self.corners.iter().filter(|&&(z, _)| ln_normal_density(z) > peak - NEGLIGIBLE) {
            edges.extend(reaching(value).filter(|&u| matters(u, z)));
        }
        let reach = (2.0 * (NEGLIGIBLE - peak)).sqrt().min(REACH);
        edges = sorted(edges.into_iter().filter(|u| u.abs() < reach).chain([-reach, reach]));
        // Corners of one height, as a sine's are, give the same edges but for rounding.
        edges.dedup_by(|next, last| *next - *last <= 1e-12 * next.abs());
        ln_integrate(&edges, peak, tolerance, ln_integrand)
    }
}
