//! Every claim on made-up results that bear it out, contradict it, and are too noisy to tell.

use std::f64::consts::{LN_10, SQRT_2};

use super::claim::Claim;
use super::verdict::Verdict::{self, Fails, Holds, Undecided};
use super::verdict::{Estimate, all_below, any_above};
use super::{concentration, spiked};
use crate::Model::{self, NoisyLinear, NoisyPoly, OracleCubic, OracleLinear, Rfm};
use crate::results::{CurvePoint, ModelGap, OutputShape, PointBounds, RidgeResult, TailResult, WidthResult};

/// Bounds with no constant, limits, and plots of which the text says nothing.
const BEYOND_REFUTING: [&str; 9] = [
    "C Lemmas 27, 28",
    "C Theorem 1",
    "C remark on Theorem 30",
    "C Theorem 12",
    "C Theorem 31",
    "C Lemma 2",
    "S Figure SM1",
    "S Figure SM2",
    "S Figure SM3",
];

/// `make` takes whether the claims are to be true, and a relative standard error.
#[track_caller]
fn assert_three_verdicts<T>(claims: fn(&[T]) -> Vec<Claim>, make: impl Fn(bool, f64) -> Vec<T>) {
    for (truth, noise, expected) in
        [(true, 1e-4, Holds), (false, 1e-4, Fails), (true, 5.0, Undecided), (false, 5.0, Undecided)]
    {
        assert_verdicts(claims(&make(truth, noise)), expected);
    }
    assert_verdicts(claims(&[]), Undecided);
}

#[track_caller]
fn assert_verdicts(claims: Vec<Claim>, expected: Verdict) {
    assert!(!claims.is_empty());
    for claim in claims {
        let excused = expected == Fails && BEYOND_REFUTING.contains(&claim.source);
        let found = (claim.verdict, claim.measured.contains("; but the paper"));
        assert_eq!(found, (if excused { Undecided } else { expected }, excused), "{}: {}", claim.claim, claim.measured);
        // No run lies within the assumptions of that paper's theorems.
        assert!(claim.source.starts_with("C ") || claim.source.starts_with("S Figure "), "{}", claim.source);
    }
}

fn off(truth: bool) -> f64 {
    if truth { 1.01 } else { 1.2 }
}

/// A convolved curve with this −ln P.
fn curve(thresholds: impl Iterator<Item = f64>, noise: f64, depth: impl Fn(f64) -> f64) -> Vec<CurvePoint> {
    let point = |t: f64| {
        let log10_p = -depth(t) / LN_10;
        CurvePoint { t, log10_p: Some(log10_p), log10_p_low: Some(log10_p * (1.0 + noise)), ..CurvePoint::default() }
    };
    thresholds.map(point).collect()
}

fn relu() -> WidthResult {
    WidthResult { activation: "relu".into(), ..WidthResult::default() }
}

#[test]
fn noise_never_makes_a_larger_gap_hold() {
    let verdict = |value: f64, se: f64| all_below([Estimate { value, se }], 0.05).verdict;
    assert_eq!(
        [verdict(0.11, 0.03), verdict(0.099, 0.01), verdict(0.04, 0.01), verdict(0.02, 0.01)],
        [Undecided, Fails, Undecided, Holds]
    );
    let with_a_gap = [Estimate { value: 0.0, se: 0.0 }, Estimate::MISSING];
    assert_eq!([all_below(with_a_gap, 0.05).verdict, any_above(with_a_gap, 0.05).verdict], [Undecided; 2]);
}

#[test]
fn the_concentration_papers_claims_get_each_verdict() {
    for claims in [concentration::window_slopes, concentration::deep_slopes] {
        assert_three_verdicts(claims, |truth, noise| {
            let (slope, slope_se) = (Some(0.5 * off(truth)), Some(noise));
            vec![TailResult { slope, slope_se, slope_limit: Some(0.5), ..TailResult::default() }]
        });
    }
    assert_three_verdicts(concentration::rate, |truth, noise| {
        vec![WidthResult { rate: Some(-0.5 * off(truth)), rate_se: Some(noise), ..relu() }]
    });
    assert_three_verdicts(concentration::output, |truth, noise| {
        let (ks_distance, ks_margin) = (Some(if truth { 0.005 } else { 0.02 }), Some(noise));
        vec![WidthResult { output: Some(OutputShape { ks_distance, ks_margin, ..OutputShape::default() }), ..relu() }]
    });
    assert_three_verdicts(concentration::gaussian_regime, |truth, noise| {
        let curve = curve([0.5, 1.0, 2.0].into_iter(), noise, |t| -off(truth) * libm::erfc(t / SQRT_2).ln());
        vec![WidthResult { rms_exact: Some(1.0), curve, ..relu() }]
    });
    let bounded = |log10_bound: f64, noise: f64| {
        let mut curve = curve([1.0].into_iter(), noise, |_| 10.0 * LN_10);
        curve[0].bounds = Some(PointBounds { log10_bound: Some(log10_bound), log10_hoeffding: None });
        vec![WidthResult { curve, ..relu() }]
    };
    assert_three_verdicts(concentration::bounded, |truth, noise| bounded(if truth { -2.0 } else { -12.0 }, noise));
    // A bound above 1 cannot be broken, and so is not borne out either.
    assert_verdicts(concentration::bounded(&bounded(0.0, 1e-4)), Undecided);
    // The false curves have the right order in t, and the wrong one in N.
    assert_three_verdicts(concentration::large_deviations, |truth, noise| {
        let of = |(activation, order): (&str, f64), width: usize| {
            let depth = |t: f64| (if truth { width } else { width * width } as f64 * t).powf(order);
            WidthResult {
                activation: activation.into(),
                width,
                curve: curve((1..7).map(f64::from), noise, depth),
                ..relu()
            }
        };
        [("relu", 1.0), ("x^2", 0.5)].into_iter().flat_map(|kind| [of(kind, 2), of(kind, 8)]).collect()
    });
}

fn setting() -> RidgeResult {
    RidgeResult { n: 400, m: 500, k: 500, activation: "relu".into(), ..RidgeResult::default() }
}

fn spike(theta: f64, alpha: f64) -> RidgeResult {
    RidgeResult { theta: Some(theta), alpha: Some(alpha), ..setting() }
}

fn images(flip: f64, input_noise: f64) -> RidgeResult {
    RidgeResult { n: 3072, flip: Some(flip), input_noise: Some(input_noise), ..setting() }
}

fn taught(activation: &str, teacher: &str) -> RidgeResult {
    RidgeResult { activation: activation.into(), teacher: Some(teacher.into()), ..setting() }
}

/// Each model's result at one setting, from its error.
fn models(setting: &RidgeResult, errors: &[(Model, f64)], noise: f64) -> Vec<RidgeResult> {
    let (plain, gap_se) = (errors.iter().find(|(model, _)| *model == Rfm).unwrap().1, Some(noise));
    let result = |&(model, error): &(Model, f64)| RidgeResult {
        model,
        test_mean: Some(error),
        train_mean: Some(error),
        gap: Some(error - plain),
        gap_se,
        train_gap: Some(error - plain),
        train_gap_se: gap_se,
        gaps: errors.iter().map(|&(against, theirs)| ModelGap { against, gap: Some(error - theirs), gap_se }).collect(),
        ..setting.clone()
    };
    errors.iter().map(result).collect()
}

/// The plain model's error is 1.
fn surrogates(setting: &RidgeResult, linear: f64, others: f64, noise: f64) -> Vec<RidgeResult> {
    models(setting, &[(Rfm, 1.0), (NoisyLinear, linear), (NoisyPoly(4), others), (NoisyPoly(5), others)], noise)
}

/// The cubic oracle's error is 1.
fn oracles(setting: &RidgeResult, [linear, plain, surrogate]: [f64; 3], noise: f64) -> Vec<RidgeResult> {
    models(setting, &[(OracleCubic, 1.0), (OracleLinear, linear), (Rfm, plain), (NoisyPoly(4), surrogate)], noise)
}

/// A standard error too small to matter.
const SHARP: f64 = 1e-4;

#[test]
fn the_surrogates_claims_get_each_verdict() {
    let two_settings = |agreeing: RidgeResult, differing: RidgeResult| {
        move |truth: bool, noise: f64| {
            [surrogates(&agreeing, off(truth), off(truth), noise), surrogates(&differing, off(!truth), 1.0, noise)]
                .concat()
        }
    };
    assert_three_verdicts(spiked::phase_diagram, two_settings(spike(1.0, 1.0), spike(20.0, 1.0)));
    assert_three_verdicts(spiked::misaligned, |truth, noise| surrogates(&setting(), off(truth), 1.0, noise));
    assert_three_verdicts(spiked::aligned, |truth, noise| {
        [("relu", "tanh"), ("tanh", "relu")]
            .map(|(own, other)| two_settings(taught(own, other), taught(own, own))(truth, noise))
            .concat()
    });
    assert_three_verdicts(spiked::real_data, |truth, noise| {
        [0.0, 1.0]
            .map(|input_noise| two_settings(images(0.5, input_noise), images(0.0, input_noise))(truth, noise))
            .concat()
    });
}

#[test]
fn the_oracles_claims_get_each_verdict_and_one_lost_point_is_a_loss() {
    assert_three_verdicts(spiked::oracles_by_size, |truth, noise| {
        oracles(&setting(), if truth { [1.2, 1.5, 1.5] } else { [1.2, 0.9, 0.9] }, noise)
    });
    let along = |settings: [RidgeResult; 3]| {
        move |truth: bool, noise: f64| {
            let last = if truth { [1.3, 1.5, 1.5] } else { [0.9, 1.2, 1.5] };
            let errors = [[off(truth), 1.5, 1.5], [1.3, 1.5, 1.5], last];
            settings.iter().zip(errors).flat_map(|(setting, errors)| oracles(setting, errors, noise)).collect()
        }
    };
    assert_three_verdicts(spiked::oracles_by_alignment, along([0.3, 0.7, 1.0].map(|alpha| spike(20.0, alpha))));
    assert_three_verdicts(spiked::oracles_by_spike, along([2.0, 100.0, 400.0].map(|theta| spike(theta, 1.0))));
}

#[test]
fn the_cubic_oracle_meets_the_rivals_that_the_paper_names() {
    let verdicts = |errors: [f64; 3]| {
        let results = oracles(&spike(400.0, 1.0), errors, SHARP);
        [
            &spiked::oracles_by_size(&results)[0],
            &spiked::oracles_by_alignment(&results)[1],
            &spiked::oracles_by_spike(&results)[1],
        ]
        .map(|claim| claim.verdict)
    };
    // Only in Figure 3a is ReLU a rival, and its surrogate never is.
    assert_eq!(verdicts([6.0, 0.5, 2.0]), [Fails, Holds, Holds]);
    assert_eq!(verdicts([6.0, 2.0, 0.5]), [Holds; 3]);
    assert_eq!(verdicts([0.9, 2.0, 2.0]), [Fails; 3]);
    // Only in Figure 3b must the lead be a clear one.
    assert_eq!(verdicts([1.02, 2.0, 2.0]), [Holds, Fails, Holds]);
}

#[test]
fn what_is_said_of_two_activations_must_hold_for_both() {
    for (relu, tanh, expected) in [(2.0, 1.3, Holds), (2.0, 1.0, Fails), (1.0, 1.3, Fails), (2.0, 1.05, Undecided)] {
        let results =
            [("relu", relu), ("tanh", tanh)].map(|(own, linear)| surrogates(&taught(own, own), linear, 1.0, SHARP));
        assert_eq!(spiked::aligned(&results.concat())[0].verdict, expected);
    }
    for (softplus, expected) in [(1.5, Holds), (1.1, Fails)] {
        let results = [("relu", 1.5), ("softplus", softplus)]
            .map(|(own, plain)| oracles(&taught(own, "relu"), [1.2, plain, plain], SHARP));
        assert_eq!(spiked::oracles_by_size(&results.concat())[1].verdict, expected);
    }
}

#[test]
fn a_claim_is_judged_on_its_own_range() {
    for (middle, far, expected) in [(1.5, 1.1, Holds), (1.1, 1.5, Fails)] {
        let results = [(500, middle), (25, far), (5000, far)]
            .map(|(m, plain)| oracles(&RidgeResult { m, ..setting() }, [1.2, plain, plain], SHARP));
        assert_eq!(spiked::oracles_by_size(&results.concat())[1].verdict, expected);
    }
    // With α = 0 every spike is below the boundary, and from √n on it is outside the paper's model.
    for (theta, expected) in [(19.0, Fails), (20.0, Holds), (400.0, Holds)] {
        let results =
            [(1.0, 1.0), (theta, 1.2)].map(|(theta, linear)| surrogates(&spike(theta, 0.0), linear, 1.0, SHARP));
        assert_eq!(spiked::phase_diagram(&results.concat())[0].verdict, expected);
    }
    // A gap with input noise does not stand in for Figure 4a's.
    let results = [(0.0, 1.0), (1.0, 1.2)].map(|(noise, linear)| surrogates(&images(0.0, noise), linear, 1.0, SHARP));
    assert_eq!(spiked::real_data(&results.concat())[3].verdict, Fails);
}

#[test]
fn only_a_shrinking_gap_on_the_papers_images_contradicts_figure_4() {
    let verdict = |n: usize, true_gap: f64| {
        let results = [(0.5, 1.0, 0.090), (0.0, 0.47, true_gap)].map(|(flip, error, gap)| {
            models(&RidgeResult { n, ..images(flip, 0.0) }, &[(Rfm, error), (NoisyLinear, error + gap)], 0.002)
        });
        spiked::real_data(&results.concat())[0].verdict
    };
    // At 0.097 the relative gap doubles, and the gap itself is nearly flat.
    assert_eq!([0.2, 0.097, 0.05].map(|gap| verdict(3072, gap)), [Holds, Undecided, Fails]);
    assert_eq!([0.2, 0.097, 0.05].map(|gap| verdict(784, gap)), [Holds, Undecided, Undecided]);
}

#[test]
fn a_row_names_both_models_the_place_and_the_direction() {
    let results = [(0.6, 0.5), (0.8, 0.7), (1.0, 1.5)]
        .map(|(beta, surrogate)| oracles(&spike(400f64.powf(beta), 1.0), [1.0 + beta, 0.5, surrogate], SHARP));
    let claims = spiked::oracles_by_spike(&results.concat());
    assert_eq!(
        claims[1].measured,
        "at β = 0.6, the cubic oracle's test error is 37.5% ± 0.0% below the linear oracle's"
    );
    assert_eq!(
        claims[2].measured,
        "they match up to β = 0.6; at β = 1.0, the cubic surrogate's test error is 200.0% ± 0.0% above ReLU's"
    );
    let slopes = [("x^2", 0.49, 0.5), ("x^4", 0.2, 0.25)].map(|(activation, slope, limit)| TailResult {
        activation: activation.into(),
        slope: Some(slope),
        slope_se: Some(0.001),
        slope_limit: Some(limit),
        ..TailResult::default()
    });
    assert_eq!(
        concentration::window_slopes(&slopes)[0].measured,
        "the slope for x^4 is 0.200, which is 20.0% ± 0.4% below 0.250"
    );
}
