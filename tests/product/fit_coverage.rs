//! Over a grid of laws and sizes, each interval and lower bound that `fit` gives holds in at least 90% of the runs.

use std::collections::BTreeMap;
use std::f64::consts::E;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, Normal};
use widetail::Centre;
use widetail::results::{CurvePoint, FitResult};

use crate::fit::{LAPLACE, Law, NORMAL, PARETO, STUDENT_3, WEIBULL, fit_all, fitted, sample};

const QUANTILES: usize = 1_000_000;

#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    /// The value that this share of the law passes.
    value: Law,
    centre: f64,
    /// The mean square and the kurtosis about it, in closed form.
    moments: [f64; 2],
    /// The correlation of neighbours, in the normal series that the values are a function of.
    memory: f64,
    columns: usize,
}

fn signed(size: Law, p: f64) -> f64 {
    if p < 0.5 { size(2.0 * p) } else { -size(2.0 - 2.0 * p) }
}

fn cases() -> Vec<Case> {
    let case = |name, value, centre, moments| Case { name, value, centre, moments, memory: 0.0, columns: 1 };
    let normal = case("normal", |p| signed(NORMAL, p), 0.0, [1.0, 3.0]);
    let uniform = case("uniform", |p| 1.0 - 2.0 * p, 0.0, [1.0 / 3.0, 1.8]);
    let laplace = case("Laplace", |p| signed(LAPLACE, p), 0.0, [2.0, 6.0]);
    // About its median ln 2, an exponential law's moments are those of its mean 1, shifted by this.
    let gap = 1.0 - 2f64.ln();
    let (second, fourth) = (1.0 + gap * gap, 9.0 + 8.0 * gap + 6.0 * gap * gap + gap.powi(4));
    vec![
        normal,
        uniform,
        laplace,
        Case { name: "uniform matrix", columns: 50, ..uniform },
        Case { name: "AR(0.9)", memory: 0.9, ..normal },
        Case { name: "AR(0.99)", memory: 0.99, ..normal },
        Case { name: "AR(0.99) in rows", memory: 0.99, columns: 20, ..normal },
        Case { name: "Laplace AR(0.9)", memory: 0.9, ..laplace },
        case("gains", |p| 1.0 + 0.02 * signed(NORMAL, p), 1.0, [4e-4, 3.0]),
        case("bimodal", |p| signed(|p| (3.0 + signed(NORMAL, p)).abs(), p), 0.0, [10.0, 1.38]),
        case("pruned", |p| signed(|p| if p < 0.3 { NORMAL(p / 0.3) } else { 0.0 }, p), 0.0, [0.3, 10.0]),
        case("1000 + Student(3)", |p| 1000.0 + signed(STUDENT_3, p), 1000.0, [3.0, f64::INFINITY]),
        case("1000 + exponential", |p| 1000.0 - p.ln(), 1000.0 + 2f64.ln(), [second, fourth / second / second]),
        case("Weibull(0.5)", |p| signed(WEIBULL, p), 0.0, [24.0, 70.0]),
        case("half-normal", NORMAL, 0.0, [1.0, 3.0]),
        case("log-normal", |p| signed(NORMAL, p).exp(), 0.0, [E * E, E.powi(4)]),
        case("Pareto(3)", PARETO, 0.0, [3.0, f64::INFINITY]),
        case("Pareto(6)", |p| PARETO(p).sqrt(), 0.0, [1.5, 4.0 / 3.0]),
    ]
}

impl Case {
    fn draws(&self, count: usize, seed: u64) -> Vec<f64> {
        let (mut rng, law) = (Xoshiro256PlusPlus::seed_from_u64(seed), Normal::standard());
        let mut share = || rng.random_range(1e-15..1.0);
        let (mut state, fresh) = (law.inverse_cdf(share()), (1.0 - self.memory * self.memory).sqrt());
        let mut next = || {
            if self.memory == 0.0 {
                return share();
            }
            state = self.memory * state + fresh * law.inverse_cdf(share());
            law.sf(state)
        };
        (0..count).map(|_| (self.value)(next())).collect()
    }

    /// The law's sizes at even steps of probability, from the largest.
    fn sizes(&self) -> Vec<f64> {
        let size = |nth: usize| ((self.value)((nth as f64 + 0.5) / QUANTILES as f64) - self.centre).abs();
        let mut sizes = Vec::from_iter((0..QUANTILES).map(size));
        sizes.sort_by(|a, b| b.total_cmp(a));
        sizes
    }
}

fn survival(sizes: &[f64], t: f64) -> f64 {
    sizes.partition_point(|&size| size >= t) as f64 / QUANTILES as f64
}

/// The law's own slope on a result's thresholds, or at its probabilities if a threshold is past the law's end.
fn true_slope(result: &FitResult, sizes: &[f64]) -> f64 {
    let fitted = Vec::from_iter(result.curve.iter().filter(|at| at.in_fit == Some(true)));
    let is_past_end = fitted.iter().any(|at| at.t >= sizes[0]);
    let point = |at: &&CurvePoint| {
        let p = 10f64.powf(at.log10_p.unwrap());
        let [t, p] =
            if is_past_end { [sizes[(p * QUANTILES as f64) as usize], p] } else { [at.t, survival(sizes, at.t)] };
        [t.ln(), (-p.ln()).ln()]
    };
    let points = Vec::from_iter(fitted.iter().map(point));
    let mean = points.iter().map(|[x, _]| x).sum::<f64>() / points.len() as f64;
    points.iter().map(|[x, y]| (x - mean) * y).sum::<f64>()
        / points.iter().map(|[x, _]| (x - mean).powi(2)).sum::<f64>()
}

/// Whether each of a result's intervals holds, or `None` where it gives none.
fn checks(case: &Case, (sizes, truth): (&[f64], &FitResult), r: &FitResult) -> [(&'static str, Option<bool>); 9] {
    let within = |value: Option<f64>, se: Option<f64>, truth: f64| Some((value? - truth).abs() <= 1.96 * se?);
    let [rms, kurtosis] = [case.moments[0].sqrt(), case.moments[1]];
    let point = |nth: usize| {
        let at = r.curve.get(nth)?;
        let truth = survival(sizes, at.t).log10();
        Some((at.log10_p_low.unwrap_or(f64::NEG_INFINITY)..=at.log10_p_high?).contains(&truth))
    };
    let is_normal = truth.verdict == "like a normal law";
    [
        (
            "order's interval",
            r.order_low.zip(r.order_high).map(|(low, high)| (low..high).contains(&truth.order.unwrap())),
        ),
        ("order", within(r.order, r.order_se, truth.order.unwrap())),
        ("index", within(r.index, r.index_se, truth.index.unwrap())),
        ("slope", r.slope.and_then(|_| within(r.slope, r.slope_se, true_slope(r, sizes)))),
        ("rms", within(r.rms, r.rms_se, rms).or(r.rms_low.map(|low| low <= rms))),
        ("kurtosis", within(r.kurtosis, r.kurtosis_se, kurtosis).or(r.kurtosis_low.map(|low| low <= kurtosis))),
        ("curve's start", point(0)),
        ("curve's middle", point(r.curve.len() / 2)),
        ("verdict", (is_normal && r.verdict != "undecided").then(|| r.verdict == truth.verdict)),
    ]
}

/// An interval that covers 94% of the time misses in over a tenth of 500 runs once in 5,000 times.
fn assert_coverage(counts: &[usize]) {
    const RUNS: usize = 500;
    let failures = |case: Case| {
        let (sizes, mut cells) = (case.sizes(), BTreeMap::<_, Vec<bool>>::new());
        let truth = fitted(&sizes, &[QUANTILES], Some(Centre::None));
        for &count in counts {
            let one =
                |seed: usize| sample(case.draws(count, (count + seed) as u64), &[count / case.columns, case.columns]);
            for seeds in Vec::from_iter(0..RUNS).chunks(100) {
                let results = fit_all(seeds.iter().copied().map(one).collect(), None);
                for (name, holds) in results.iter().flat_map(|result| checks(&case, (&sizes, &truth), result)) {
                    cells.entry((count, name)).or_default().extend(holds);
                }
            }
        }
        assert!(cells.values().map(Vec::len).sum::<usize>() >= 2 * RUNS, "{} has hardly any intervals", case.name);
        let failure = |((count, name), held): ((usize, &str), Vec<bool>)| {
            let missed = held.iter().filter(|&&holds| !holds).count();
            let line = format!("{}, {count} values, {name}: {missed} of {} missed", case.name, held.len());
            println!("{line}");
            (10 * missed > RUNS).then_some(line)
        };
        Vec::from_iter(cells.into_iter().filter_map(failure))
    };
    assert_eq!(Vec::from_par_iter(cases().into_par_iter().flat_map(failures)), [""; 0]);
}

#[test]
fn intervals_cover_for_each_law() {
    assert_coverage(&[6000]);
}

#[test]
#[ignore = "half a minute"]
fn sweep_intervals_cover_for_each_law_and_size() {
    assert_coverage(&[200, 600, 2000, 20_000]);
}
