//! The claims of the concentration paper.

use std::f64::consts::{LN_10, SQRT_2};

use super::claim::{AGREE_WITHIN, Claim, claim};
use super::verdict::{Estimate, all_below};
use crate::report::or_nan;
use crate::results::{CurvePoint, TailResult, WidthResult};

fn slopes(results: &[TailResult], source: &'static str, text: &'static str) -> Vec<Claim> {
    let listed = results.iter().map(|result| format!("{:.3}", or_nan(result.slope))).collect::<Vec<_>>().join(", ");
    let off = |result: &TailResult| {
        Estimate::new(result.slope, result.slope_se).excess_over(or_nan(result.slope_limit)).size()
    };
    vec![claim(source, text, all_below(results.iter().map(off), AGREE_WITHIN), |off| {
        format!("{listed}: off by {}", off.percent())
    })]
}

pub fn window_slopes(results: &[TailResult]) -> Vec<Claim> {
    slopes(results, "C section 5", "On the paper's window the slope is about 1/p")
}

pub fn deep_slopes(results: &[TailResult]) -> Vec<Claim> {
    slopes(results, "C Lemmas 27, 28", "The summand's tail has order 1/p, and 1 for ReLU")
}

pub fn rate(results: &[WidthResult]) -> Vec<Claim> {
    let offs = results.iter().map(|result| Estimate::new(result.rate, result.rate_se).excess_over(-0.5).size());
    let describe = |off: Estimate| format!("the exponent is off by {}", off.percent());
    vec![claim("C Theorem 1", "Typical deviations fall as N^-0.5", all_below(offs, AGREE_WITHIN), describe)]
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
    vec![claim("C Theorems 4, 8", "erf and tanh obey 2 exp(-N t^2 / 8)", finding, describe)]
}

pub fn gaussian_regime(results: &[WidthResult]) -> Vec<Claim> {
    let offs = with_activation(results, "relu").pop().into_iter().flat_map(|widest| {
        let gaussian = |t: f64| -libm::erfc(t / or_nan(widest.rms_exact) / SQRT_2).ln();
        let bulk = widest.curve.iter().filter(|point| or_nan(point.log10_p) > -2.0);
        bulk.map(move |point| depth(point).excess_over(gaussian(point.t)).size())
    });
    let describe = |off: Estimate| format!("down to P = 0.01, ln P is off by {}", off.percent());
    let text = "Small ReLU deviations follow the Gaussian, t^2 regime";
    vec![claim("C Theorem 1", text, all_below(offs, AGREE_WITHIN), describe)]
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
        let ends: Vec<_> =
            with_activation(results, activation).into_iter().map(|result| far_end(result, order)).collect();
        let orders = ends.iter().map(|[slope, _]| slope.excess_over(order));
        let constants = ends.iter().skip(1).map(|[_, constant]| constant.excess_over_estimate(ends[0][1]));
        let offs = orders.chain(constants).chain((ends.len() < 2).then_some(Estimate::MISSING)).map(Estimate::size);
        let describe =
            |off: Estimate| format!("over {} widths, the order or c is off by {}", ends.len(), off.percent());
        claim(source, text, all_below(offs, AGREE_WITHIN), describe)
    };
    vec![
        of("C Theorem 12", "Large ReLU deviations fall as exp(-c N t)", "relu", 1.0),
        of("C Theorem 31", "Large x^2 deviations fall as exp(-c (N t)^0.5)", "x^2", 0.5),
    ]
}

pub fn output(results: &[WidthResult]) -> Vec<Claim> {
    let shapes = with_activation(results, "relu").into_iter().filter_map(|result| result.output.as_ref());
    // The margin is a 95% one.
    let distances: Vec<_> =
        shapes.map(|f| Estimate::new(f.ks_distance, f.ks_margin.map(|margin| margin / 2.0))).collect();
    let describe =
        |wide: Estimate| format!("ReLU's distance falls from {:.3} to {}", distances[0].value, wide.plain(4));
    let text = "The output tends to a Gaussian (distance below 0.01)";
    vec![claim("C Lemma 2", text, all_below(distances.last().copied(), 0.01), describe)]
}
