//! The tail experiment's figures.

use std::f64::consts::LN_10;

use super::context::{Context, subject};
use crate::experiment::curve::{FEWEST_HITS, rarity_axis};
use crate::experiment::overlay::{Curve, Facet, overlaid, varied};
use crate::experiment::sweep::Across;
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke, typeset_number};
use crate::report::{brief, or_nan};
use crate::results::{CurvePoint, TailResult};
use crate::stats::interval::Z_95;

/// The guide sits this far above its curve, so that both can be seen.
const GUIDE_LIFT: f64 = 1.15;

/// Below this many times K, an unbounded summand's local slope shows the pile at K, and not the tail.
const CLEAR_OF_PILE: f64 = 2.0;

type Curves<'a> = [Curve<'a, TailResult>];

/// Which points of a survival curve are drawn.
#[derive(Clone, Copy, PartialEq)]
enum Span {
    /// Those that the slope is fitted through, as in the concentration paper.
    Fitted,
    /// All that have ten hits.
    Solid,
    /// In radial strata, those past the pile at K.
    PastPile,
}

pub fn figures(context: &Context, results: &[TailResult]) -> Vec<Figure> {
    let drawn = Vec::from_iter(results.iter().filter(|result| result.overflow.is_none()));
    let caption = caption(context, results);
    let figure = |name: &str, along: Option<Facet>, panel: &dyn Fn(&Curves<'_>) -> Panel| {
        let titled = |(title, curves): (String, Vec<_>)| Panel { title, ..panel(&curves) };
        Figure::new(name, overlaid(&drawn, subject, along).into_iter().map(titled).collect(), caption.clone())
    };
    let slopes_against = |name: &str, facet: Facet, axis: Axis, x: &dyn Fn(&TailResult) -> f64| {
        let figure = figure(name, Some(facet), &|curves| slopes(axis.clone(), x, curves));
        let ceiling = slope_ceiling(results, |result| result.slope.into_iter().collect());
        let is_one_panel = figure.panels.len() == 1;
        figure.capped(ceiling.filter(|_| is_one_panel))
    };
    if let Some((across, axis)) = &context.across {
        let facet = if *across == Across::Rho { Facet::Rho } else { Facet::Sigma };
        return vec![slopes_against("tail", facet, axis.clone(), &|result| across.value(result.rho, result.sigma))];
    }

    let span = if context.is_stratified { Span::PastPile } else { Span::Solid };
    let mut figures = vec![figure("tail", None, &|curves| {
        let mut panel = survival(span, curves);
        panel
            .series
            .extend(context.window.map(|window| Series::backdrop("window of the slope", window.map(|ln_p| -ln_p))));
        Panel { y: rarity_axis(), ..panel }
    })];
    let local = |result: &TailResult| Vec::from_iter(result.curve.iter().filter_map(|at| at.local?.local_slope));
    figures.push(figure("tail_local_slope", None, &local_slopes).capped(slope_ceiling(results, local)));

    let facets = varied(&Vec::from_iter(drawn.iter().copied().map(subject)));
    if facets.contains(&Facet::Depth) {
        let depth = |result: &TailResult| or_nan(result.depth.map(|depth| depth as f64));
        let scale =
            Scale::for_values(&crate::math::sorted(results.iter().map(depth).filter(|depth| depth.is_finite())), 8.0);
        let axis = Axis::new("depth L", if scale == Scale::Log { scale } else { Scale::Index });
        figures.push(slopes_against("tail_depth", Facet::Depth, axis, &depth));
    }
    if facets.contains(&Facet::Width) {
        let width = |result: &TailResult| or_nan(result.width.map(|width| width as f64));
        figures.push(slopes_against("tail_width", Facet::Width, Axis::new("width N", Scale::Log), &width));
    }
    figures
}

/// The panel of section 5 of the concentration paper, which shows only the window.
pub fn paper_panel(results: &[TailResult]) -> Panel {
    survival(Span::Fitted, &overlaid(&Vec::from_iter(results), subject, None)[0].1)
}

fn caption(context: &Context, results: &[TailResult]) -> String {
    let most = results.iter().map(|result| result.samples).max().unwrap_or(0) as f64;
    let sample = match results[0].width {
        // Whole networks make a little more than was asked for.
        Some(_) => format!("{} neurons", typeset_number(format!("{most:.2e}").parse().unwrap_or(most))),
        None if context.is_stratified => format!("{} samples in radial strata", typeset_number(most)),
        None => format!("{} samples", typeset_number(most)),
    };
    let overflows = if results.iter().any(|result| result.overflow.is_some()) {
        " Networks that overflow are left out."
    } else {
        ""
    };
    format!("{}, {sample}. Bands are 95% intervals.{overflows}{}", context.setting, context.definitions)
}

/// A bounded activation's slope grows without end, and would flatten those that have a limit.
fn slope_ceiling(results: &[TailResult], slopes: impl Fn(&TailResult) -> Vec<f64>) -> Option<f64> {
    const HEADROOM: f64 = 1.3;
    let highest = |is_bounded: bool| {
        let chosen = results.iter().filter(|result| (result.tail_class == "bounded") == is_bounded);
        chosen.flat_map(|result| slopes(result).into_iter().chain(result.slope_limit)).reduce(f64::max)
    };
    let (kept, others) = highest(false).zip(highest(true))?;
    (others > 3.0 * kept).then_some(HEADROOM * kept)
}

/// −ln P.
fn rarity(log10_p: Option<f64>) -> f64 {
    -LN_10 * or_nan(log10_p)
}

/// Those of the span, or all if it has none.
fn shown(span: Span, result: &TailResult) -> Vec<&CurvePoint> {
    let is_in_span = |point: &&CurvePoint| match span {
        Span::Fitted => point.in_fit == Some(true),
        Span::Solid => point.count as f64 >= FEWEST_HITS,
        Span::PastPile => point.t > result.kernel_exact.abs(),
    };
    let in_span = Vec::from_iter(result.curve.iter().filter(is_in_span));
    if in_span.is_empty() { result.curve.iter().collect() } else { in_span }
}

/// To three decimals, or as many as the error needs to show its first digit.
fn with_error(slope: f64, se: Option<f64>) -> String {
    let Some(se) = se.filter(|&se| se > 0.0) else { return format!("{slope:.3}") };
    let decimals = (-se.log10().floor()).clamp(3.0, 12.0) as usize;
    format!("{slope:.decimals$} ± {se:.decimals$}")
}

fn known_slopes(span: Span, result: &TailResult) -> String {
    let exact = result.slope_exact.map(|slope| format!("exact {slope:.3}"));
    let deep = result.slope_deep.filter(|_| span != Span::Fitted).map(|slope| format!("deep {slope:.3}"));
    let limit = match result.slope_limit {
        Some(limit) => Some(format!("limit {}", brief((limit * 1e3).round() / 1e3))),
        None => Some(result.tail_class.to_owned()).filter(|_| result.width.is_none() || result.tail_class != "unknown"),
    };
    [exact, deep, limit].into_iter().flatten().map(|part| format!(", {part}")).collect()
}

fn exact_label(result: &TailResult) -> &'static str {
    if result.exact_is_comparison { "exact law for Gaussian weights, to compare" } else { "exact law" }
}

fn survival(span: Span, curves: &Curves<'_>) -> Panel {
    let first = curves[0].items[0];
    // Deep networks' kernels differ in size by orders of magnitude.
    let x = if first.width.is_some() {
        "threshold t on Z = |h_{i}h_{j} − K_{ij}| / (K_{ii}K_{jj})^{1/2}"
    } else {
        "threshold t on Z = |φ(X)φ(Y) − K|"
    };
    let mut panel = Panel::new("", Axis::new(x, Scale::Log), Axis::new("−ln P(Z ≥ t)", Scale::Log));
    for Curve { label, colour, items } in curves {
        let (result, colour) = (items[0], *colour);
        let (shown, unit) = (shown(span, result), result.width.and(result.limit_size).unwrap_or(1.0));
        let measured =
            shown.iter().map(|at| [at.t / unit, rarity(at.log10_p), rarity(at.log10_p_high), rarity(at.log10_p_low)]);
        let numbers =
            result.slope.map_or(": no slope".into(), |slope| format!(": slope {}", with_error(slope, result.slope_se)));
        let series = Series::measured(colour, measured).labelled(label);
        panel.series.push(series.with_numbers(numbers).with_details(known_slopes(span, result)));
        let exact = shown.iter().map(|at| [at.t / unit, rarity(at.log10_p_exact)]);
        panel.series.push(Series::line(Some(colour), Stroke::Solid, exact).into_guide());
        // A deep network's guide is far flatter than its curve, and a long one would cross the others.
        let start = if result.width.is_some() { 7 * shown.len() / 8 } else { 2 * shown.len() / 3 };
        if let (Some(limit), Some(from), Some(to)) = (result.slope_limit, shown.get(start), shown.last()) {
            let on_guide = |t: f64| [t / unit, GUIDE_LIFT * rarity(to.log10_p) * (t / to.t).powf(limit)];
            panel.series.push(Series::line(Some(colour), Stroke::Dashed, [from.t, to.t].map(on_guide)));
        }
    }
    panel.add_keys(&[(exact_label(first), Stroke::Solid), ("limiting slope", Stroke::Dashed)]);
    panel
}

fn with_margin(x: f64, slope: Option<f64>, se: Option<f64>) -> [f64; 4] {
    let (slope, margin) = (or_nan(slope), Z_95 * or_nan(se));
    [x, slope, slope - margin, slope + margin]
}

fn local_slopes(curves: &Curves<'_>) -> Panel {
    let y = Axis::new("local slope (lower\u{a0}is\u{a0}heavier)", Scale::Linear);
    let mut panel = Panel::new("", Axis::new("rarity, −log_{10} P", Scale::Log), y);
    for Curve { label, colour, items } in curves {
        let is_clear =
            |at: &&CurvePoint| at.t > CLEAR_OF_PILE * items[0].kernel_exact.abs() || items[0].slope_limit.is_none();
        let slopes =
            || items[0].curve.iter().filter(is_clear).map(|at| (-or_nan(at.log10_p), at.local.unwrap_or_default()));
        let measured = slopes().map(|(rarity, local)| with_margin(rarity, local.local_slope, local.local_slope_se));
        let exact = slopes().map(|(rarity, local)| [rarity, or_nan(local.local_slope_exact)]);
        let limit =
            slopes().filter_map(|(rarity, local)| local.local_slope.map(|_| [rarity, or_nan(items[0].slope_limit)]));
        panel.series.extend([
            Series::measured(*colour, measured).labelled(label),
            Series::line(Some(*colour), Stroke::Solid, exact),
            Series::line(Some(*colour), Stroke::Dashed, limit),
        ]);
    }
    panel.add_keys(&[(exact_label(curves[0].items[0]), Stroke::Solid), ("limit", Stroke::Dashed)]);
    panel
}

fn slopes(axis: Axis, x: &dyn Fn(&TailResult) -> f64, curves: &Curves<'_>) -> Panel {
    let mut panel = Panel::new("", axis, Axis::new("tail slope (lower\u{a0}is\u{a0}heavier)", Scale::Linear));
    for Curve { label, colour, items } in curves {
        let mut line = items.clone();
        line.sort_by(|a, b| x(a).total_cmp(&x(b)));
        let measured = Series::measured(*colour, line.iter().map(|at| with_margin(x(at), at.slope, at.slope_se)));
        let has_exact = line.iter().all(|at| at.slope_exact.is_some());
        panel.series.extend([
            measured.joined(if has_exact { Stroke::None } else { Stroke::Dotted }).labelled(label),
            Series::line(Some(*colour), Stroke::Solid, line.iter().map(|at| [x(at), or_nan(at.slope_exact)])),
            Series::line(Some(*colour), Stroke::Dashed, line.iter().map(|at| [x(at), or_nan(at.slope_limit)])),
        ]);
    }
    panel.add_keys(&[(exact_label(curves[0].items[0]), Stroke::Solid), ("limit", Stroke::Dashed)]);
    panel
}

#[cfg(test)]
mod tests {
    use super::with_error;

    #[test]
    fn an_error_keeps_its_own_size() {
        let written = [0.00009, 0.00042, 0.0014, 0.03].map(|se| with_error(0.380_214, Some(se)));
        assert_eq!(written, ["0.38021 ± 0.00009", "0.3802 ± 0.0004", "0.380 ± 0.001", "0.380 ± 0.030"]);
    }
}
