//! The claims of the concentration paper.

use std::f64::consts::{LN_10, SQRT_2};

use super::claim::{AGREE_WITHIN, Claim, claim};
use super::verdict::{Estimate, all_below};
use crate::report::or_nan;
use crate::results::{CurvePoint, TailResult, WidthResult};

/// The tests ask that a bound's order is met exactly, and a lighter tail or a larger constant would obey it too.
const ONLY_A_BOUND: &str = "the paper gives only a bound, with no constant";

/// That every excess over a predicted value is small. `describe` gets the deciding one's place, and it with its sign.
fn matches(
    source: &'static str,
    text: &'static str,
    excesses: &[Estimate],
    describe: impl Fn(usize, String) -> String,
) -> Claim {
    let finding = all_below(excesses.iter().map(|excess| excess.size()), AGREE_WITHIN);
    claim(source, text, finding, |_| describe(finding.at, excesses[finding.at].above_or_below()))
}

fn slopes(results: &[TailResult], source: &'static str, text: &'static str) -> Claim {
    let excess =
        |result: &TailResult| Estimate::new(result.slope, result.slope_se).excess_over(or_nan(result.slope_limit));
    matches(source, text, &results.iter().map(excess).collect::<Vec<_>>(), |at, excess| {
        let TailResult { activation, slope, slope_limit, .. } = &results[at];
        format!("the slope for {activation} is {:.3}, which is {excess} {:.3}", or_nan(*slope), or_nan(*slope_limit))
    })
}

pub fn window_slopes(results: &[TailResult]) -> Vec<Claim> {
    let text = "On the paper's range of percentiles, the tail's slope for x^p is about 1/p (we take ρ = 0.5)";
    vec![slopes(results, "C section 5", text)]
}

pub fn deep_slopes(results: &[TailResult]) -> Vec<Claim> {
    let text = "One neuron's far tail is as light as order 1/p for x^p, and order 1 for ReLU";
    vec![slopes(results, "C Lemmas 27, 28", text).excused(ONLY_A_BOUND)]
}

pub fn rate(results: &[WidthResult]) -> Vec<Claim> {
    let excess = |result: &WidthResult| Estimate::new(result.rate, result.rate_se).excess_over(-0.5);
    let excesses: Vec<_> = results.iter().map(excess).collect();
    let describe = |at: usize, excess| format!("the rate for {} is {excess} 0.5", results[at].activation);
    let text = "Typical deviations fall as fast as N^-0.5";
    vec![matches("C Theorem 1", text, &excesses, describe).excused(ONLY_A_BOUND)]
}

fn with_activation<'a>(results: &'a [WidthResult], name: &str) -> Vec<&'a WidthResult> {
    results.iter().filter(|result| result.activation == name).collect()
}

/// −ln P at a point of a convolved curve, whose interval is its numerical error.
fn depth(point: &CurvePoint) -> Estimate {
    let log10_p = or_nan(point.log10_p);
    Estimate { value: -LN_10 * log10_p, se: LN_10 * (log10_p - or_nan(point.log10_p_low)) }
}

/// Only where a bound is below 1 does it say anything, and there only a convolved curve reaches.
pub fn bounded(results: &[WidthResult]) -> Vec<Claim> {
    let share = |point: &CurvePoint| {
        let log10_bound = point.bounds?.log10_bound.filter(|&bound| bound < 0.0)?;
        let excess = Estimate { value: -LN_10 * log10_bound, se: 0.0 }.excess_over_estimate(depth(point));
        Some(Estimate { value: excess.value + 1.0, ..excess })
    };
    let of_result = |result: &WidthResult| {
        let shares: Vec<Estimate> = result.curve.iter().filter_map(share).collect();
        if shares.is_empty() { vec![Estimate::MISSING] } else { shares }
    };
    let finding = all_below(results.iter().flat_map(of_result), 1.0);
    let describe = |share: Estimate| format!("the bound's exponent is at most {} of the true one", share.percent());
    vec![claim(
        "C Theorems 4, 8",
        "For erf and tanh, a deviation of t has probability at most 2 exp(-N t^2 / 8)",
        finding,
        describe,
    )]
}

pub fn gaussian_regime(results: &[WidthResult]) -> Vec<Claim> {
    let excesses = with_activation(results, "relu").pop().into_iter().flat_map(|widest| {
        let gaussian = |t: f64| -libm::erfc(t / or_nan(widest.rms_exact) / SQRT_2).ln();
        let bulk = widest.curve.iter().filter(|point| or_nan(point.log10_p) > -2.0);
        bulk.map(move |point| depth(point).excess_over(gaussian(point.t)))
    });
    let describe = |_, excess| format!("-ln P is {excess} the Gaussian's");
    let text = "Small deviations are of Gaussian type (we take ReLU at the largest width, down to P = 0.01)";
    vec![matches("C remark on Theorem 30", text, &excesses.collect::<Vec<_>>(), describe).excused(ONLY_A_BOUND)]
}

/// At the far end of one width's curve: the order of −ln P in t, and c in −ln P = c (N t)^`order`.
fn far_end(result: &WidthResult, order: f64) -> [Estimate; 2] {
    let [.., first, _, _, _, last] = &result.curve[..] else { return [Estimate::MISSING; 2] };
    let (near, far, span) = (depth(first), depth(last), (last.t / first.t).ln());
    let slope = Estimate {
        value: (far.value / near.value).ln() / span,
        se: (near.se / near.value).hypot(far.se / far.value) / span,
    };
    let size = (result.width as f64 * last.t).powf(order);
    [slope, Estimate { value: far.value / size, se: far.se / size }]
}

/// The order in t at each width, and one constant for all the widths.
pub fn large_deviations(results: &[WidthResult]) -> Vec<Claim> {
    let of = |source, text, activation: &str, order: f64| {
        let widths = with_activation(results, activation);
        let ends: Vec<_> = widths.iter().map(|result| far_end(result, order)).collect();
        let orders = ends.iter().map(|[slope, _]| slope.excess_over(order));
        let constants = ends.iter().skip(1).map(|[_, constant]| constant.excess_over_estimate(ends[0][1]));
        let excesses: Vec<_> = orders.chain(constants).chain((ends.len() < 2).then_some(Estimate::MISSING)).collect();
        let describe = |at: usize, excess| match at.checked_sub(ends.len()) {
            None => format!("at N = {} the order in t is {excess} {order}", widths[at].width),
            Some(later) => format!("c at N = {} is {excess} c at N = {}", widths[later + 1].width, widths[0].width),
        };
        matches(source, text, &excesses, describe).excused(ONLY_A_BOUND)
    };
    vec![
        of("C Theorem 12", "Large ReLU deviations are as rare as exp(-c N t)", "relu", 1.0),
        of("C Theorem 31", "Large x^2 deviations are as rare as exp(-c (N t)^0.5)", "x^2", 0.5),
    ]
}

pub fn output(results: &[WidthResult]) -> Vec<Claim> {
    let shapes = with_activation(results, "relu").into_iter().filter_map(|result| result.output.as_ref());
    // The margin is a 95% one.
    let distances: Vec<_> =
        shapes.map(|f| Estimate::new(f.ks_distance, f.ks_margin.map(|margin| margin / 2.0))).collect();
    let describe =
        |wide: Estimate| format!("the Kolmogorov distance goes from {:.3} to {}", distances[0].value, wide.plain(4));
    let text = "The output tends to a Gaussian (we take ReLU, and ask for a distance below 0.01 at the largest width)";
    vec![
        claim("C Lemma 2", text, all_below(distances.last().copied(), 0.01), describe)
            .excused("the paper states only a limit"),
    ]
}
