//! Means under one or two standard normals, by quadrature that finds where the integrand has its
//! weight and checks its own error. A mean that fails the check is NaN, and one that overflows is infinite.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::LazyLock;

use faer::Mat;

use super::polyline::Polyline;
use crate::math::linalg::eigen;
use crate::math::quadrature::{Terms, integrate_terms};
use crate::math::special::ln_normal_density;
use crate::math::{largest, linspace, sorted};
use crate::model::{Activation, Pair};

/// Beyond this many standard deviations, the density is below every f64.
pub const FARTHEST: f64 = 38.0;
/// The error that is aimed for, as a share of the mean size of the integrand. It is that of a
/// coarser rule than the one whose value is used.
pub const AIM: f64 = 1e-11;
/// Noise in the integrand may leave this much, where the aim was less.
const ALLOWED: f64 = 3e-9;

/// Gauss–Hermite rules of rising size, from the eigenvectors of their Jacobi matrices (Golub and Welsch).
static HERMITE_RULES: LazyLock<Vec<Vec<(f64, f64)>>> = LazyLock::new(|| {
    let rule = |size: usize| {
        let jacobi = Mat::from_fn(size, size, |i, j| if i.abs_diff(j) == 1 { (i.max(j) as f64).sqrt() } else { 0.0 });
        let (nodes, vectors) = eigen(jacobi.as_ref()).expect("a small tridiagonal matrix has its eigenvalues");
        nodes.into_iter().enumerate().map(|(at, node)| (node, vectors[(0, at)].powi(2))).collect()
    };
    [4, 7, 12, 21, 36].map(rule).into()
});

/// The landmarks of φ(mean + std·z), as values of z.
pub fn marks(phi: &Activation, mean: f64, std: f64, reach: f64) -> impl Iterator<Item = f64> {
    // What counts as a wide Gaussian is judged by its bulk, whatever the reach.
    let wide = std.abs() > 2.0;
    phi.landmarks(mean - reach * std.abs(), mean + reach * std.abs(), wide).map(move |x| (x - mean) / std)
}

/// Panel edges over the span where a weighted integrand is above `share` of its largest value, as
/// a scan of the whole line shows. `Err` holds the mean's value if the scan already settles it.
pub fn support(marks: impl Iterator<Item = f64>, share: f64, weighted: impl Fn(f64) -> f64) -> Result<Vec<f64>, f64> {
    let marks = sorted(marks.filter(|z| z.abs() < FARTHEST));
    let between = marks.windows(2).map(|ends| 0.5 * (ends[0] + ends[1]));
    let edges = sorted(linspace(-FARTHEST, FARTHEST, 31).chain(marks.iter().copied()));
    let scan: Vec<(f64, f64)> =
        sorted(edges.iter().copied().chain(between)).into_iter().map(|z| (z, weighted(z).abs())).collect();
    let peak = largest(scan.iter().map(|&(_, size)| size).filter(|size| size.is_finite()));
    let matters = |&(_, size): &(f64, f64)| size.is_finite() && size > (share * peak).max(1e-295);
    let Some((first, last)) = scan.iter().position(matters).zip(scan.iter().rposition(matters)) else {
        return Err(scan[scan.len() / 2].1);
    };
    // Far out a factor may overflow, which does no harm once the product has died away.
    let span = first.checked_sub(1).and_then(|before| scan.get(before..=last + 1)).ok_or(f64::INFINITY)?;
    if let Some(&(_, size)) = span.iter().find(|(_, size)| !size.is_finite()) {
        return Err(size);
    }
    let (low, high) = (span[0].0, span[span.len() - 1].0);
    Ok(sorted(edges.into_iter().filter(|z| (low..=high).contains(z)).chain([low, high])))
}

fn checked(edges: &[f64], aim: f64, weighted: impl Fn(f64) -> Terms) -> Terms {
    let (integral, size) = integrate_terms(edges, aim, weighted);
    Terms { value: integral.within(ALLOWED.max(3.0 * aim)), size }
}

/// E f(z), with panel edges at `marks` too.
fn mean(marks: impl Iterator<Item = f64>, aim: f64, f: impl Fn(f64) -> Terms) -> Terms {
    let weighted = |z: f64| f(z).times(ln_normal_density(z).exp());
    support(marks, 1e-4 * aim, |z| weighted(z).size).map_or_else(Terms::from, |edges| checked(&edges, aim, weighted))
}

/// E f(φ(centre + spread·z)). It is the inner loop of a kernel, so the usual cases skip the scan.
fn smoothed(phi: &Activation, centre: f64, spread: f64, aim: f64, f: impl Fn(f64) -> f64) -> Terms {
    const NEAR: f64 = 8.5;
    let value = |z: f64| Terms::from(f(phi.eval(centre + spread * z)));
    if spread == 0.0 {
        return value(0.0);
    }
    let is_clear = |reach: f64| marks(phi, centre, spread, reach).next().is_none();
    if is_clear(NEAR) {
        let mut coarser = f64::NAN;
        for rule in HERMITE_RULES.iter() {
            let sum: Terms = rule.iter().map(|&(z, weight)| value(z).times(weight)).sum();
            if (sum.value - coarser).abs() <= aim * sum.size + 1e-290 && (sum.size > 0.0 || is_clear(FARTHEST)) {
                return sum;
            }
            coarser = sum.value;
        }
    }
    let weighted = |z: f64| value(z).times(ln_normal_density(z).exp());
    let near = checked(&sorted(marks(phi, centre, spread, NEAR).chain([-NEAR, 0.0, NEAR])), aim, weighted);
    if weighted(-NEAR).size + weighted(NEAR).size < aim * near.size && near.value.is_finite() {
        return near;
    }
    mean(marks(phi, centre, spread, FARTHEST), aim, value)
}

/// E f(φ(std·z)).
pub fn single_mean(phi: &Activation, std: f64, f: impl Fn(f64) -> f64) -> f64 {
    mean(marks(phi, 0.0, std, FARTHEST), 0.01 * AIM, |z| f(phi.eval(std * z)).into()).value
}

/// Where E(φ(Y) | X = u) bends sharply, for Y = slope·u + spread·z.
fn inner_marks(phi: &Activation, slope: f64, spread: f64, with_steps: bool) -> impl Iterator<Item = f64> {
    // Nearly parallel inputs blur each kink over a sliver, which needs panels of its own.
    let rounding_error = spread / slope.abs();
    let slivers: &[f64] = if 0.0 < rounding_error && rounding_error < 0.1 { &[-7.0, 0.0, 7.0] } else { &[0.0] };
    let kinks = phi
        .kinks()
        .iter()
        .flat_map(move |x| slivers.iter().map(move |side| x / slope + side * rounding_error.min(1.0)));
    marks(phi, 0.0, slope, FARTHEST).filter(move |_| with_steps).chain(kinks)
}

/// E f(φ(X)φ(Y)), by conditioning on X.
pub fn pair_mean(phi: &Activation, pair: Pair, aim: f64, f: impl Fn(f64) -> f64) -> f64 {
    // The inner Gaussian is the cheaper for being the narrower.
    let [inner, outer] = [pair.std[0].min(pair.std[1]), pair.std[0].max(pair.std[1])];
    let (slope, spread) = (inner * pair.rho, inner * pair.residual());
    // At a like scale, the outer factor's steps serve the inner one too.
    let all_marks = marks(phi, 0.0, outer, FARTHEST).chain(inner_marks(phi, slope, spread, 2.0 * inner < outer));
    mean(all_marks, aim, |u| match phi.eval(outer * u) {
        0.0 => f(0.0).into(),
        first => smoothed(phi, slope * u, spread, 0.1 * aim, |second| f(first * second)),
    })
    .value
}

/// E f(φ(X), φ(Y)) for X = `std`·u and Y = `slope`·u + `spread`·z, which can be closer than a correlation can show.
pub fn joint_mean(phi: &Activation, std: f64, [slope, spread]: [f64; 2], aim: f64, f: impl Fn(f64, f64) -> f64) -> f64 {
    let all_marks = marks(phi, 0.0, std, FARTHEST).chain(inner_marks(phi, slope, spread, slope.abs() > 2.0 * std));
    mean(all_marks, aim, |u| {
        let first = phi.eval(std * u);
        smoothed(phi, slope * u, spread, 0.1 * aim, |second| f(first, second))
    })
    .value
}

/// E φ(X)φ(Y) for one Y of deviation `inner`, and an X of each of some like deviations, all with one correlation.
///
/// The inner integral E(φ(Y) | X) is most of the cost and is the same for all. So they share their
/// panels, and each of its values is found once.
pub fn kernels_beside(phi: &Activation, inner: f64, outers: &[f64], rho: f64, aim: f64) -> Vec<f64> {
    let (slope, spread, middle) = (inner * rho, inner * Pair::unit(rho).residual(), outers[outers.len() / 2]);
    let straight = Polyline::new(phi.expr());
    // Straight pieces have no bends for steps to resolve.
    let steps = marks(phi, 0.0, middle, FARTHEST).filter(|_| straight.is_none());
    let with_inner_steps = straight.is_none() && 2.0 * inner < middle;
    let shared: Vec<f64> = steps.chain(inner_marks(phi, slope, spread, with_inner_steps)).collect();
    let find = |u: f64| match &straight {
        Some(line) if line.resolves(spread) => line.mean(slope * u, spread),
        _ => smoothed(phi, slope * u, spread, 0.1 * aim, |value| value),
    };
    let known = RefCell::new(HashMap::new());
    let given = |u: f64| *known.borrow_mut().entry(u.to_bits()).or_insert_with(|| find(u));
    let kernel = |&outer: &f64| {
        let own_kinks = phi.kinks().iter().map(|x| x / outer);
        let integrand = |u: f64| match phi.eval(outer * u) {
            0.0 => 0.0.into(),
            first => {
                let Terms { value, size } = given(u);
                Terms { value: first * value, size: first.abs() * size }
            }
        };
        mean(shared.iter().copied().chain(own_kinks), aim, integrand).value
    };
    outers.iter().map(kernel).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    #[test]
    fn weight_far_out_is_found_and_failures_say_so() {
        let mean = |f: &dyn Fn(f64) -> f64| mean([].into_iter(), AIM, |z| f(z).into()).value;
        for rate in [0.0, 6.0, -17.0] {
            assert_close(mean(&|z| (rate * z).exp()).ln(), 0.5 * rate * rate, 1e-11, rate);
        }
        assert_eq!(mean(&|z| (30.0 * z).exp()), f64::INFINITY);
        assert!(mean(&|z| 1.0 + (1e7 * z).sin()).is_nan());
    }
}
