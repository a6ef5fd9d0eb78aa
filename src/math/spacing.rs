//! Evenly spaced settings, rounded so that every machine and front end gets the same ones.

/// `count` values from `first` to `last`, evenly spaced or, with `log`, in equal ratios.
///
/// They are rounded to twelve digits, so that 0.3 is 0.3. The command line's `FIRST:LAST:COUNT` is this.
pub fn spaced(first: f64, last: f64, count: usize, log: bool) -> Vec<f64> {
    let value = |step: usize| {
        let share = step as f64 / (count - 1).max(1) as f64;
        let value = if log { first * (last / first).powf(share) } else { first + (last - first) * share };
        format!("{value:.11e}").parse().unwrap_or(value)
    };
    (0..count).map(value).collect()
}
