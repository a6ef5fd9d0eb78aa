//! Minimisation in one variable, and in a few.

/// The minimiser of a function with one dip between `low` and `high`, by golden sections.
pub fn golden_section(mut low: f64, mut high: f64, steps: u32, mut f: impl FnMut(f64) -> f64) -> f64 {
    const RATIO: f64 = 0.618_033_988_749_895;
    let (mut left, mut right) = (high - RATIO * (high - low), low + RATIO * (high - low));
    let (mut at_left, mut at_right) = (f(left), f(right));
    for _ in 0..steps {
        if at_left < at_right {
            (high, right, at_right) = (right, left, at_left);
            left = high - RATIO * (high - low);
            at_left = f(left);
        } else {
            (low, left, at_left) = (left, right, at_right);
            right = low + RATIO * (high - low);
            at_right = f(right);
        }
    }
    if at_left < at_right { left } else { right }
}

/// A local minimum and its value, by BFGS with backtracking. `f` gives the value and gradient,
/// or `None` where it is undefined. It stops once steps gain less than `tolerance`.
pub fn bfgs(
    start: &[f64],
    tolerance: f64,
    mut f: impl FnMut(&[f64]) -> Option<(f64, Vec<f64>)>,
) -> Option<(Vec<f64>, f64)> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(x, y)| x * y).sum::<f64>();
    let n = start.len();
    let mut inverse: Vec<Vec<f64>> = (0..n).map(|i| (0..n).map(|j| f64::from(i == j)).collect()).collect();
    let mut point = start.to_vec();
    let (mut value, mut gradient) = f(&point)?;
    let mut idle_steps = 0;
    for _ in 0..60 {
        let direction: Vec<f64> = inverse.iter().map(|row| -dot(row, &gradient)).collect();
        let mut length = (dot(&point, &point) / dot(&direction, &direction)).sqrt().min(1.0);
        let accepted = (0..10).find_map(|_| {
            let step: Vec<f64> = direction.iter().map(|d| length * d).collect();
            let next: Vec<f64> = point.iter().zip(&step).map(|(x, s)| x + s).collect();
            length *= 0.3;
            let (there, slope) = f(&next)?;
            (there <= value + 1e-4 * dot(&gradient, &step)).then_some((step, next, there, slope))
        });
        let Some((step, next, there, slope)) = accepted else { break };
        let change: Vec<f64> = slope.iter().zip(&gradient).map(|(new, old)| new - old).collect();
        let curvature = dot(&step, &change);
        if curvature > 0.0 {
            let pulled: Vec<f64> = inverse.iter().map(|row| dot(row, &change)).collect();
            let stretch = 1.0 + dot(&change, &pulled) / curvature;
            for (i, row) in inverse.iter_mut().enumerate() {
                for (j, entry) in row.iter_mut().enumerate() {
                    *entry += (stretch * step[i] * step[j] - pulled[i] * step[j] - step[i] * pulled[j]) / curvature;
                }
            }
        }
        idle_steps = if value - there < tolerance { idle_steps + 1 } else { 0 };
        (point, value, gradient) = (next, there, slope);
        if idle_steps == 2 {
            break;
        }
    }
    Some((point, value))
}

#[cfg(test)]
mod tests {
    #[test]
    fn bfgs_finds_the_bottom_of_a_curved_valley() {
        let valley = |p: &[f64]| {
            let (off, bend) = (1.0 - p[0], p[1] - p[0] * p[0]);
            Some((off * off + 10.0 * bend * bend, vec![-2.0 * off - 40.0 * bend * p[0], 20.0 * bend]))
        };
        let (point, _) = super::bfgs(&[0.3, 2.0], 1e-14, valley).unwrap();
        assert!(point.iter().all(|x| (x - 1.0).abs() < 1e-5), "{point:?}");
    }
}
