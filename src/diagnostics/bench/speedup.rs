//! A GPU's rate over the CPU's, with its interval.

use std::f64::consts::FRAC_PI_2;

use crate::results::{BenchResult, Rates};
use crate::stats::interval::student_95;
use crate::stats::moments::Moments;

/// The median of some rates, and its standard error if there are several. For noise that is normal in the logarithm, that
/// is √(π/2) times a mean's.
pub fn median(rising: &[f64]) -> (f64, Option<f64>) {
    let median = rising[(rising.len() - 1) / 2].midpoint(rising[rising.len() / 2]);
    let mut logarithms = Moments::default();
    rising.iter().for_each(|rate| logarithms.add((rate / median).ln()));
    (median, logarithms.se().map(|se| median * se * FRAC_PI_2.sqrt()))
}

/// Fills in a GPU's speed-up.
pub fn over(on_cpu: Option<&BenchResult>, on_gpu: BenchResult) -> BenchResult {
    let Some(BenchResult { rates: cpu, .. }) = on_cpu else { return on_gpu };
    let (speedup, factor) = (on_gpu.rates.samples_per_second / cpu.samples_per_second, factor([cpu, &on_gpu.rates]));
    BenchResult {
        speedup: Some(speedup),
        speedup_low: factor.map(|factor| speedup / factor),
        speedup_high: factor.map(|factor| speedup * factor),
        ..on_gpu
    }
}

/// The 95% interval of a ratio of two rates reaches this factor each way: Welch's interval, for their logarithms.
fn factor(rates: [&Rates; 2]) -> Option<f64> {
    let variance = |rates: &Rates| Some((rates.samples_per_second_se? / rates.samples_per_second).powi(2));
    let [a, b] = [variance(rates[0])?, variance(rates[1])?];
    let freedom = (a + b).powi(2) / (a * a / (rates[0].repeats - 1) as f64 + b * b / (rates[1].repeats - 1) as f64);
    Some((student_95(freedom + 1.0) * (a + b).sqrt()).exp())
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::math::special::normal_quantile;
    use crate::rng::counter::Purpose;
    use crate::rng::host::Stream;

    /// With true coverage of 95%, fewer than 92% of 1,000 are covered once in 20,000 streams.
    #[test]
    fn the_speed_up_s_interval_covers_under_even_and_one_sided_noise() {
        let mut stream = Stream::new(0, Purpose::TrainInputs, 0);
        let normal = |uniform: f64| normal_quantile(uniform.min(1.0 - uniform)).copysign(uniform - 0.5);
        // Each has a median of 0. Another process can only slow a timing down.
        let noises: [&dyn Fn(f64) -> f64; 2] = [&normal, &|uniform| (2.0 * uniform).ln()];
        for (noise, repeats) in noises.into_iter().flat_map(|noise| [2, 5, 20].map(|repeats| (noise, repeats))) {
            let mut timed = |rate: f64, spread: f64| {
                let rates = (0..repeats).map(|_| rate * (spread * noise(stream.random_range(1e-9..1.0))).exp());
                let (samples_per_second, samples_per_second_se) = median(&crate::math::sorted(rates));
                BenchResult {
                    rates: Rates { samples_per_second, samples_per_second_se, repeats, ..Rates::default() },
                    ..Default::default()
                }
            };
            let covers = |_: &usize| {
                let found = over(Some(&timed(1e9, 0.1)), timed(4e10, 0.02));
                (found.speedup_low.unwrap()..=found.speedup_high.unwrap()).contains(&40.0)
            };
            let covered = (0..1000).filter(covers).count();
            assert!(covered >= 920, "{covered} with {repeats} repeats");
        }
        assert_eq!(median(&[3.0]), (3.0, None));
    }
}
