//! The tail experiment's figures.

use std::f64::consts::LN_10;

use super::settings::Settings;
use crate::experiment::sweep::{Across, Axes, Line, in_panels, lines};
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke, typeset_number};
use crate::report::{brief, or_nan};
use crate::results::{CurvePoint, TailResult};
use crate::stats::interval::Z_95;

/// The guide sits this far above its curve, so that both can be seen.
const GUIDE_LIFT: f64 = 1.15;

pub fn figures(variants: &[Settings], results: &[TailResult]) -> Vec<Figure> {
    let (settings, axes) = (&variants[0], Axes::new(variants));
    let samples = typeset_number(results[0].samples as f64);
    let method = if settings.down_to.is_some() { " in radial strata" } else { "" };
    let caption =
        format!("{}, {samples} samples{method}. Bands are 95% intervals.", settings.layer.caption(true, axes.varied));
    let figure = |name: &str, panel: Panel| Figure::new(name, vec![panel], caption.clone());
    if let Some(across) = axes.across {
        let lines = lines(results, |result| name(axes, result), |result| across.value(result.rho, result.sigma));
        let panel = |(title, lines)| Panel { title, ..slopes_across(across, across.axis(variants), lines) };
        let panels: Vec<Panel> = in_panels(lines, |result| &result.activation).into_iter().map(panel).collect();
        let ceiling = slope_ceiling(results, |result| result.slope.into_iter().collect()).filter(|_| panels.len() == 1);
        return vec![Figure::new("tail", panels, caption).capped(ceiling)];
    }
    let mut figures = vec![figure("tail", survival(settings, axes, results))];
    if settings.down_to.is_some() {
        let ceiling =
            slope_ceiling(results, |result| result.curve.iter().filter_map(|at| at.local?.local_slope).collect());
        figures.push(figure("tail_local_slope", local_slopes(axes, results)).capped(ceiling));
    }
    figures
}

/// A bounded activation's slope grows without end, and would flatten those that have a limit.
fn slope_ceiling(results: &[TailResult], slopes: impl Fn(&TailResult) -> Vec<f64>) -> Option<f64> {
    const HEADROOM: f64 = 1.3;
    let highest = |with_limit: bool| {
        let chosen = results.iter().filter(|result| result.slope_limit.is_some() == with_limit);
        chosen.flat_map(|result| slopes(result).into_iter().chain(result.slope_limit)).reduce(f64::max)
    };
    let (kept, others) = highest(true).zip(highest(false))?;
    (others > 3.0 * kept).then_some(HEADROOM * kept)
}

/// −ln P.
fn depth(log10_p: Option<f64>) -> f64 {
    -LN_10 * or_nan(log10_p)
}

/// The fitted points of a plain run; else those past the pile at K; else all.
fn shown<'a>(settings: &Settings, result: &'a TailResult) -> Vec<&'a CurvePoint> {
    let fitted = |point: &CurvePoint| settings.down_to.is_none() && point.in_fit == Some(true);
    let past_pile = |point: &CurvePoint| point.t > result.kernel_exact.abs();
    let choices: [&dyn Fn(&CurvePoint) -> bool; 2] = [&fitted, &past_pile];
    let chosen = choices.into_iter().find(|keeps| result.curve.iter().any(keeps));
    result.curve.iter().filter(|point| chosen.is_none_or(|keeps| keeps(point))).collect()
}

fn name(axes: Axes, result: &TailResult) -> String {
    axes.label(&result.activation, result.rho, result.sigma)
}

/// To three decimals, with the error rounded up.
fn fitted_slope(result: &TailResult) -> String {
    let error = (1e3 * or_nan(result.slope_se)).ceil() / 1e3;
    let error = if error > 0.0 { format!(" ± {error:.3}") } else { String::new() };
    result.slope.map_or(": no slope".into(), |slope| format!(": slope {slope:.3}{error}"))
}

fn known_slopes(result: &TailResult) -> String {
    let exact = result.slope_exact.map_or(String::new(), |slope| format!(", exact {slope:.3}"));
    let limit = result.slope_limit.map(|limit| format!("limit {}", brief((limit * 1e3).round() / 1e3)));
    format!("{exact}, {}", limit.as_deref().unwrap_or(result.tail_class))
}

fn survival(settings: &Settings, axes: Axes, results: &[TailResult]) -> Panel {
    let x = Axis::new("threshold t on Z = |φ(X)φ(Y) − K|", Scale::Log);
    let mut panel = Panel::new("", x, Axis::new("−ln P(Z ≥ t)", Scale::Log));
    for (colour, result) in results.iter().enumerate() {
        let shown = shown(settings, result);
        let measured = shown.iter().map(|at| [at.t, depth(at.log10_p), depth(at.log10_p_high), depth(at.log10_p_low)]);
        panel.series.push(
            Series::measured(colour, measured)
                .labelled(name(axes, result))
                .with_numbers(fitted_slope(result))
                .with_details(known_slopes(result)),
        );
        let exact = shown.iter().map(|at| [at.t, depth(at.log10_p_exact)]);
        panel.series.push(Series::line(Some(colour), Stroke::Solid, exact).into_guide());
        if let (Some(limit), Some(from), Some(to)) = (result.slope_limit, shown.get(2 * shown.len() / 3), shown.last())
        {
            let on_guide = |t: f64| [t, GUIDE_LIFT * depth(to.log10_p) * (t / to.t).powf(limit)];
            panel.series.push(Series::line(Some(colour), Stroke::Dashed, [from.t, to.t].map(on_guide)));
        }
    }
    let exact = if settings.layer.is_gaussian() { "exact law" } else { "exact law for Gaussian weights, to compare" };
    panel.series.push(Series::key(exact, Stroke::Solid));
    if results.iter().any(|result| result.slope_limit.is_some()) {
        panel.series.push(Series::key("limiting slope", Stroke::Dashed));
    }
    panel
}

fn local_slopes(axes: Axes, results: &[TailResult]) -> Panel {
    let y = Axis::new("local slope of ln(−ln P) on ln t", Scale::Linear);
    let mut panel = Panel::new("", Axis::new("rarity, −log_{10} P", Scale::Log), y);
    for (colour, result) in results.iter().enumerate() {
        let slopes = || result.curve.iter().map(|at| (-or_nan(at.log10_p), at.local.unwrap_or_default()));
        let measured = slopes().map(|(rarity, local)| {
            let (slope, margin) = (or_nan(local.local_slope), Z_95 * or_nan(local.local_slope_se));
            [rarity, slope, slope - margin, slope + margin]
        });
        let exact = slopes().map(|(rarity, local)| [rarity, or_nan(local.local_slope_exact)]);
        let limit = slopes()
            .filter(|(_, local)| local.local_slope.is_some())
            .map(|(rarity, _)| [rarity, or_nan(result.slope_limit)]);
        panel.series.extend([
            Series::measured(colour, measured).labelled(name(axes, result)),
            Series::line(Some(colour), Stroke::Solid, exact),
            Series::line(Some(colour), Stroke::Dashed, limit),
        ]);
    }
    panel.series.extend([Series::key("exact law", Stroke::Solid), Series::key("limit", Stroke::Dashed)]);
    panel
}

fn slopes_across(across: Across, axis: Axis, lines: Vec<Line<'_, TailResult>>) -> Panel {
    let mut panel = Panel::new("", axis, Axis::new("slope of ln(−ln P) on ln t", Scale::Linear));
    let x = |result: &TailResult| across.value(result.rho, result.sigma);
    let exact = if lines[0].1[0].exact_is_comparison { "Gaussian weights, to compare" } else { "exact law" };
    for (colour, (label, line)) in lines.into_iter().enumerate() {
        let measured = line.iter().map(|at| {
            let (slope, margin) = (or_nan(at.slope), Z_95 * or_nan(at.slope_se));
            [x(at), slope, slope - margin, slope + margin]
        });
        panel.series.extend([
            Series::measured(colour, measured).labelled(label),
            Series::line(Some(colour), Stroke::Solid, line.iter().map(|at| [x(at), or_nan(at.slope_exact)])),
            Series::line(Some(colour), Stroke::Dashed, line.iter().map(|at| [x(at), or_nan(at.slope_limit)])),
        ]);
    }
    panel.add_keys(&[(exact, Stroke::Solid), ("limit", Stroke::Dashed)]);
    panel
}
