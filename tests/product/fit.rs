//! `fit` on laws whose tails are known.

use std::f64::consts::PI;

use half::bf16;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, Normal};
use widetail::results::FitResult;
use widetail::{Centre, Fit, RunOptions, Sample, Values};

use crate::support::assert_close;

/// The size that this share of a law's values passes.
pub type Law = fn(f64) -> f64;
type Rounding = fn(f64) -> f64;

pub const LAPLACE: Law = |p| -p.ln();
pub const WEIBULL: Law = |p| p.ln().powi(2);
pub const PARETO: Law = |p| p.cbrt().recip();
pub const NORMAL: Law = |p| -Normal::standard().inverse_cdf(p / 2.0);
/// Its size is √3 / tan(φ/2), where φ − sin φ = πp.
pub const STUDENT_3: Law = |p| {
    let angle =
        (0..6).fold((6.0 * PI * p).cbrt(), |angle, _| angle - (angle - angle.sin() - PI * p) / (1.0 - angle.cos()));
    3f64.sqrt() / (angle / 2.0).tan()
};
const IN_F32: Rounding = |value| (value as f32).into();
const IN_BF16: Rounding = |value| bf16::from_f64(value).into();

fn quantiles(law: Law, count: usize) -> Vec<f64> {
    (0..count).map(|nth| law((nth as f64 + 0.5) / count as f64)).collect()
}

/// With a random sign.
pub fn draws(law: Law, count: usize, seed: u64) -> Vec<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..count).map(|_| rng.random::<f64>() * 2.0 - 1.0).map(|p| law(p.abs()).copysign(p)).collect()
}

pub fn fit_all(samples: Vec<Sample>, centre: Option<Centre>) -> Vec<FitResult> {
    let mut fit = Fit::default();
    (fit.samples, fit.centre) = (samples, centre);
    fit.run(&RunOptions::default()).unwrap().fit_results().unwrap().to_vec()
}

pub fn sample(values: Vec<f64>, shape: &[usize]) -> Sample {
    Sample::new("x", Values::Floats(values), shape).unwrap()
}

pub fn fitted(values: &[f64], shape: &[usize], centre: Option<Centre>) -> FitResult {
    fit_all(vec![sample(values.into(), shape)], centre).remove(0)
}

fn of_vector(values: impl IntoIterator<Item = f64>) -> FitResult {
    let values = Vec::from_iter(values);
    fitted(&values, &[values.len()], None)
}

/// From maximum likelihood on the sorted values in SciPy, and for Student's law by quadrature.
#[test]
fn six_laws_have_their_known_orders_and_indices() {
    let laws: [(Law, usize, f64, f64); 6] = [
        (NORMAL, 1_000_000, 1.805, 6.00),
        (LAPLACE, 1_000_000, 1.0, 3.81),
        (WEIBULL, 1_000_000, 0.5, 1.91),
        (|p| (-Normal::standard().inverse_cdf(p)).exp(), 1_000_000, 0.342, 2.39),
        (STUDENT_3, 1_000_000, 0.138, 2.655),
        (PARETO, 1_000_000, 0.0, 3.0),
    ];
    laws.into_par_iter().for_each(|(law, count, order, index)| {
        let result = fitted(&quantiles(law, count), &[count], Some(Centre::None));
        assert_close(result.order.unwrap(), order, 2e-3, "order");
        assert_close(result.index.unwrap(), index, 6e-3, "index");
        assert_close(result.order_normal.unwrap(), 1.805, 1e-3, "a normal law's order");
    });
}

#[test]
fn a_grid_biases_neither_the_order_nor_the_slope() {
    let exact = quantiles(LAPLACE, 1_000_000);
    // Three bits of mantissa, as in float8.
    let in_float8: Rounding = |value| f64::from_bits((value.to_bits() + (1 << 48)) >> 49 << 49);
    let grids: [Rounding; 4] =
        [IN_BF16, in_float8, |value| (value / 0.11).round() * 0.11, |value| (value * 2.0).round()];
    for (nth, grid) in grids.into_iter().enumerate() {
        // Off centre, the two sides have different grids.
        let [signed, shifted] = [0.0, 0.3].map(|centre| {
            let rising = exact.iter().map(|size| -size).chain(exact.iter().rev().copied());
            Vec::from_iter(rising.map(|value| grid(centre + value)))
        });
        let centred = [fitted(&signed, &[signed.len()], None), fitted(&shifted, &[signed.len()], Some(Centre::Mean))];
        for result in centred {
            assert_close(result.order.unwrap(), 1.0, 0.3 * result.order_se.unwrap(), ("order", nth));
            assert_close(result.slope.unwrap(), 1.0, 0.5 * result.slope_se.unwrap(), ("slope", nth));
        }
    }
}

/// Above 1, bfloat16's steps are twice those below it.
#[test]
fn gains_in_bfloat16_keep_a_normal_laws_order() {
    let sizes = quantiles(NORMAL, 200_000);
    for spread in [0.005, 0.01, 0.02] {
        let rising = sizes.iter().map(|size| -size).chain(sizes.iter().rev().copied());
        let result = of_vector(rising.map(|z| IN_BF16(1.0 + spread * z)));
        assert_close(result.order.unwrap(), result.order_normal.unwrap(), result.order_se.unwrap(), spread);
    }
}

#[test]
fn the_order_is_the_same_at_any_scale_and_offset() {
    let values = draws(LAPLACE, 50_000, 1);
    let plain = of_vector(values.iter().copied());
    for (scale, offset) in [(1e-200, 0.0), (1e200, 0.0), (1.0, 3.0), (1e-6, 1e3)] {
        let moved = Vec::from_iter(values.iter().map(|value| value * scale + offset));
        let result = fitted(&moved, &[moved.len()], Some(Centre::Median));
        assert_close((result.centre.unwrap() - offset) / scale, plain.centre.unwrap(), 1e-3, "centre");
        assert_close(result.order.unwrap(), plain.order.unwrap(), 0.1 * plain.order_se.unwrap(), (scale, offset));
        assert_close(result.sample_kurtosis.unwrap(), plain.sample_kurtosis.unwrap(), 1e-3, "kurtosis");
    }
}

/// A sample of 1,000 is taken the wrong way under once in 10,000 times.
#[test]
fn values_of_one_sign_are_centred_unless_they_are_sizes() {
    let laws: [(Law, Rounding, bool); 11] = [
        (NORMAL, |z| 1.0 + 0.02 * z, true),
        (NORMAL, |z| 170.0 + 10.0 * z, true),
        (NORMAL, |z| (128.0 + 30.0 * z).round().clamp(0.0, 255.0), true),
        (STUDENT_3, |t| 1000.0 + t, true),
        (LAPLACE, |x| 1000.0 + x.abs(), true),
        (LAPLACE, |x| 20.0 - x.abs(), true),
        (NORMAL, f64::abs, false),
        (NORMAL, f64::exp, false),
        (NORMAL, |z| (z + 0.5).max(0.0), false),
        (LAPLACE, f64::abs, false),
        (PARETO, f64::abs, false),
    ];
    for (nth, (law, moved, is_centred)) in laws.into_iter().enumerate() {
        for (seed, sign) in (0..10).zip([1.0, -1.0].into_iter().cycle()) {
            let mut values = Vec::from_iter(draws(law, 1001, seed).into_iter().map(|value| sign * moved(value)));
            let centre = of_vector(values.clone()).centre.unwrap();
            values.sort_by(f64::total_cmp);
            assert_close(centre, if is_centred { values[500] } else { 0.0 }, 1e-3 * (values[750] - values[250]), nth);
        }
    }
}

/// A normal law's orders above its 0.5 and 0.95 quantiles are 1.60 and 1.805, by SciPy's maximum likelihood.
#[test]
fn a_pruned_normal_matrix_is_like_a_normal_law_however_it_was_pruned() {
    let (values, shares) = (draws(NORMAL, 1_000_000, 0), draws(|p| p, 1_000_000, 1));
    let is_among_largest =
        |at: usize| values[at / 4 * 4..][..4].iter().filter(|it| it.abs() > values[at].abs()).count() < 2;
    let rules: [(&dyn Fn(usize) -> bool, f64); 3] =
        [(&|at| shares[at].abs() < 0.1, 1.60), (&|at| values[at].abs() > 1.0, 1.805), (&is_among_largest, 1.805)];
    for (is_kept, order) in rules {
        let pruned = Vec::from_iter((0..values.len()).map(|at| if is_kept(at) { values[at] } else { 0.0 }));
        let result = fitted(&pruned, &[1000, 1000], None);
        assert_eq!(result.verdict, "like a normal law");
        assert_close(result.order_normal.unwrap(), order, 0.01, "the normal law's order");
        assert_close(result.slope_normal.unwrap(), result.slope.unwrap(), 4.0 * result.slope_se.unwrap(), "its slope");
    }
}

#[test]
fn zeros_that_lie_apart_from_the_other_values_are_left_out() {
    let gains = Vec::from_iter(draws(NORMAL, 100_000, 0).into_iter().map(|z| 1.0 + 0.02 * z));
    for (zeros_in_ten, sign) in [(1, 1.0), (3, -1.0), (6, 1.0)] {
        let with_zeros_as = |zero: f64| {
            of_vector(
                gains.iter().enumerate().map(|(at, gain)| if at % 10 < zeros_in_ten { zero } else { sign * gain }),
            )
        };
        let (found, expected) = (with_zeros_as(0.0), with_zeros_as(f64::NAN));
        assert_eq!((found.zeros_left_out, found.nan), (10_000 * zeros_in_ten as u64, 0));
        assert_eq!((found.order, &*found.verdict), (expected.order, "like a normal law"));
    }
    assert_eq!(of_vector(draws(NORMAL, 10_000, 0).into_iter().map(|z| (z + 1.5).max(0.0))).zeros_left_out, 0);
}

#[test]
fn huge_values_that_lie_together_are_outliers() {
    for count in [1, 5, 10] {
        let result = of_vector(draws(NORMAL, 200_000, 0).into_iter().chain(vec![1e3; count]));
        assert!(result.verdict.starts_with("outliers") && result.kurtosis.is_none(), "{count}: {result:?}");
    }
}

#[test]
fn a_moment_is_withheld_just_where_the_tail_is_too_heavy_to_settle_it() {
    let laws: [(Law, Rounding, [bool; 2]); 5] = [
        (NORMAL, IN_F32, [true, true]),
        (LAPLACE, IN_F32, [true, true]),
        (NORMAL, f64::exp, [true, false]),
        (STUDENT_3, IN_F32, [true, false]),
        (|p| p.recip(), IN_F32, [false, false]),
    ];
    for (nth, (law, moved, are_given)) in laws.into_iter().enumerate() {
        let r = of_vector(draws(law, 300_000, 0).into_iter().map(moved));
        assert_eq!([r.rms_se, r.kurtosis_se].map(|se| se.is_some()), are_given, "law {nth}");
        assert_eq!([r.rms_low, r.kurtosis_low].map(|low| low.is_none()), are_given, "law {nth}");
        assert!(r.kurtosis_low < r.sample_kurtosis && r.rms_low < r.sample_rms);
    }
}

#[test]
fn a_few_values_give_no_slope_of_one_threshold() {
    let samples = (0..600).map(|seed| sample(draws(PARETO, 200 + seed as usize, seed), &[200 + seed as usize]));
    let results = fit_all(samples.collect(), None);
    let slopes = Vec::from_iter(results.iter().filter_map(|r| r.slope.zip(r.slope_normal)));
    assert!(slopes.len() > 200 && results[..100].iter().all(|result| result.slope.is_none()));
    assert!(slopes.iter().all(|(own, normal)| (0.1..10.0).contains(own) && (1.4..1.9).contains(normal)), "{slopes:?}");
}

#[test]
fn verdicts_name_each_kind_of_tail() {
    let normal = quantiles(NORMAL, 200_000);
    let with_outliers = |every: usize| {
        normal.iter().enumerate().map(move |(nth, size)| if nth % every == every / 2 { 30.0 * size } else { *size })
    };
    let sparse = quantiles(LAPLACE, 20_000).into_iter().chain(vec![0.0; 980_000]);
    let cases = [
        (of_vector(normal.iter().copied()), "like a normal law"),
        (of_vector(quantiles(|p| 1.0 - p, 10_000)), "lighter than a normal law"),
        (of_vector(quantiles(WEIBULL, 200_000)), "heavier, with order 0.50"),
        (of_vector(sparse), "heavier, with order 1.00"),
        (of_vector(quantiles(PARETO, 200_000)), "a power law not ruled out"),
        (of_vector(with_outliers(1000)), "outliers on a lighter bulk"),
        (of_vector(with_outliers(50_000)), "outliers on a lighter bulk"),
        (of_vector(quantiles(NORMAL, 1000)), "undecided"),
        (of_vector(quantiles(LAPLACE, 200)), "undecided"),
    ];
    for (result, verdict) in cases {
        assert!(result.verdict.starts_with(verdict), "{} is not {verdict}: {:?}", result.verdict, result.levels);
    }
}

/// A rate of 95% leaves 92 to 98% once in 50,000 runs of 1,000 seeds, and once in 150 of 400.
fn assert_coverage(count: usize, seeds: u64) {
    // Less its median, a one-sided Pareto law would have another order.
    let laws: [(Law, f64, bool); 3] = [(WEIBULL, 0.5, true), (LAPLACE, 1.0, true), (PARETO, 0.0, false)];
    for (law, order, is_signed) in laws {
        let covers = |seed: u64| {
            let values = draws(law, count, seed).into_iter().map(|value| if is_signed { value } else { value.abs() });
            let values = Vec::from_iter(values);
            let samples = [IN_F32, IN_BF16].map(|round| sample(values.iter().copied().map(round).collect(), &[count]));
            let results = fit_all(samples.into(), None);
            [0, 1].map(|nth| (results[nth].order.unwrap() - order).abs() <= 1.96 * results[nth].order_se.unwrap())
        };
        let covered = Vec::from_par_iter((0..seeds).into_par_iter().map(covers));
        for nth in [0, 1] {
            let rate = covered.iter().filter(|both| both[nth]).count() as f64 / seeds as f64;
            println!("{count} values of order {order} in {}: {rate}", ["f32", "bfloat16"][nth]);
            assert_close(rate, 0.95, 0.03, (count, order, nth));
        }
    }
}

#[test]
fn intervals_cover_on_small_samples() {
    assert_coverage(10_000, 1000);
}

#[test]
#[ignore = "takes several minutes"]
fn intervals_cover_on_large_samples() {
    [(100_000, 1000), (1_000_000, 1000), (10_000_000, 400)]
        .into_iter()
        .for_each(|(count, seeds)| assert_coverage(count, seeds));
}

/// The spread of 150 estimates is known to about 7%, so a true ratio of 1 leaves these bounds once in 1e4 runs.
#[test]
fn errors_match_the_spread_when_rows_or_columns_share_a_scale() {
    const SHAPE: [usize; 2] = [400, 100];
    type Pick = fn(&FitResult) -> [Option<f64>; 2];
    let picks: [Pick; 4] =
        [|r| [r.order, r.order_se], |r| [r.index, r.index_se], |r| [r.slope, r.slope_se], |r| [r.rms, r.rms_se]];
    let of_seed = |seed: u64| {
        let (values, scales) = (draws(LAPLACE, SHAPE[0] * SHAPE[1], seed), draws(NORMAL, SHAPE[0], !seed));
        let by_rows = Vec::from_iter((0..values.len()).map(|at| values[at] * (0.5 * scales[at / SHAPE[1]]).exp()));
        let by_columns = (0..values.len()).map(|at| by_rows[at % SHAPE[0] * SHAPE[1] + at / SHAPE[0]]).collect();
        [sample(values, &SHAPE), sample(by_columns, &[SHAPE[1], SHAPE[0]]), sample(by_rows, &SHAPE)]
    };
    let results = fit_all((0..150).flat_map(of_seed).collect(), None);
    for (kind, (nth, pick)) in (0..3).flat_map(|kind| picks.iter().enumerate().map(move |pick| (kind, pick))) {
        let found = Vec::from_iter(results.iter().skip(kind).step_by(3).map(|r| pick(r).map(Option::unwrap)));
        let mean = |of: &dyn Fn([f64; 2]) -> f64| found.iter().map(|&pair| of(pair)).sum::<f64>() / found.len() as f64;
        let spread = (mean(&|[value, _]| value * value) - mean(&|[value, _]| value).powi(2)).sqrt();
        let ratio = mean(&|[_, se]| se * se).sqrt() / spread;
        assert!((0.75..1.35).contains(&ratio), "{ratio} for estimate {nth} of kind {kind}");
    }
}

#[test]
fn long_rows_and_many_stretches_give_the_errors_of_their_transpose() {
    const SHAPE: [usize; 2] = [130, 17_001];
    let scales = draws(NORMAL, SHAPE[1] / 500 + 1, 0);
    let mut values = draws(LAPLACE, SHAPE[0] * SHAPE[1], 1);
    values.iter_mut().enumerate().for_each(|(at, value)| *value *= (0.3 * scales[at % SHAPE[1] / 500]).exp());
    values[77_777] = f64::NAN;
    let transposed = Vec::from_iter((0..values.len()).map(|at| values[at % SHAPE[0] * SHAPE[1] + at / SHAPE[0]]));
    let [long, short] = [fitted(&values, &SHAPE, None), fitted(&transposed, &[SHAPE[1], SHAPE[0]], None)];
    let errors = |r: &FitResult| [r.order_se, r.rms_se, r.kurtosis_se, r.slope_se].map(Option::unwrap);
    errors(&long).into_iter().zip(errors(&short)).for_each(|(a, b)| assert_close(a, b, 1e-7 * b, "an error"));
    values.sort_by(f64::total_cmp);
    assert!(long.order_se.unwrap() > 2.0 * of_vector(values).order_se.unwrap());
}
