//! The claims of the concentration paper.

use std::f64::consts::{LN_10, SQRT_2};

use serde_json::Value;

use super::results::{Results, estimate, get};
use super::verdict::{Estimate, all_below};
use super::{AGREE_WITHIN, Claim, claim};

pub fn slopes(results: &Results<'_>, source: &'static str, text: &'static str) -> Claim {
    let listed = results.each(|result| format!("{:.3}", get(result, "slope"))).join(", ");
    let offs = results.each(|result| estimate(result, "slope").excess_over(get(result, "slope_limit")).size());
    claim(source, text, all_below(offs, AGREE_WITHIN), |off| format!("{listed}: off by {}", off.percent()))
}

pub fn rate(results: &Results<'_>) -> Claim {
    let offs = results.each(|result| estimate(result, "rate").excess_over(-0.5).size());
    let describe = |off: Estimate| format!("the exponent is off by {}", off.percent());
    claim("C Theorem 1", "Typical deviations fall as N^-0.5", all_below(offs, AGREE_WITHIN), describe)
}

/// −ln P at a point of a convolved curve, whose interval is its numerical error.
fn depth(point: &Value) -> Estimate {
    let log10_p = get(point, "log10_p");
    Estimate { value: -LN_10 * log10_p, se: LN_10 * (log10_p - get(point, "log10_p_low")) }
}

/// Only where a bound is below 1 does it say anything, and there only a convolved curve reaches.
pub fn bounded(results: &Results<'_>) -> Claim {
    let says_something = |point: &Value| get(point, "log10_bound") < 0.0;
    let share = |point: &Value| {
        let Estimate { value, se } =
            Estimate { value: -LN_10 * get(point, "log10_bound"), se: 0.0 }.excess_over_estimate(depth(point));
        Estimate { value: value + 1.0, se }
    };
    let of_result = |result: &Value| {
        Some(Results::of(&result["curve"]).such_that(says_something).each(share))
            .filter(|shares| !shares.is_empty())
            .unwrap_or(vec![Estimate::MISSING])
    };
    let describe = |share: Estimate| format!("the bound's exponent is at most {} of the true one", share.percent());
    claim(
        "C Theorems 4, 8",
        "erf and tanh obey 2 exp(-N t^2 / 8)",
        all_below(results.each(of_result).concat(), 1.0),
        describe,
    )
}

pub fn gaussian_regime(results: &Results<'_>) -> Claim {
    let offs = results.with("activation", "relu").0.last().map_or_else(Vec::new, |widest| {
        let gaussian = |point: &Value| -libm::erfc(get(point, "t") / get(widest, "rms_exact") / SQRT_2).ln();
        let bulk = Results::of(&widest["curve"]).such_that(|point| get(point, "log10_p") > -2.0);
        bulk.each(|point| depth(point).excess_over(gaussian(point)).size())
    });
    let describe = |off: Estimate| format!("down to P = 0.01, ln P is off by {}", off.percent());
    claim(
        "C Theorem 1",
        "Small ReLU deviations follow the Gaussian, t^2 regime",
        all_below(offs, AGREE_WITHIN),
        describe,
    )
}

/// At the far end of one width's curve: the order of −ln P in t, and c in −ln P = c (N t)^`order`.
fn far_end(result: &Value, order: f64) -> [Estimate; 2] {
    let [.., first, _, _, _, last] = Results::of(&result["curve"]).0[..] else { return [Estimate::MISSING; 2] };
    let (near, far, span) = (depth(first), depth(last), (get(last, "t") / get(first, "t")).ln());
    let slope = Estimate {
        value: (far.value / near.value).ln() / span,
        se: (near.se / near.value).hypot(far.se / far.value) / span,
    };
    let size = (get(result, "width") * get(last, "t")).powf(order);
    [slope, Estimate { value: far.value / size, se: far.se / size }]
}

/// The order in t at each width, and one constant for all the widths.
pub fn large_deviations(results: &Results<'_>) -> Vec<Claim> {
    let of = |source, text, activation: &str, order: f64| {
        let ends = results.with("activation", activation).each(|result| far_end(result, order));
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

pub fn output(results: &Results<'_>) -> Claim {
    let relu = results.with("activation", "relu");
    // The margin is a 95% one.
    let distances =
        relu.each(|result| Estimate { value: get(result, "ks_distance"), se: get(result, "ks_margin") / 2.0 });
    let describe =
        |wide: Estimate| format!("ReLU's distance falls from {:.3} to {}", distances[0].value, wide.plain(4));
    claim(
        "C Lemma 2",
        "The output tends to a Gaussian (distance below 0.01)",
        all_below(distances.last().copied(), 0.01),
        describe,
    )
}
