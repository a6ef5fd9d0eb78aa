//! The tail experiment's figures.

use std::f64::consts::LN_10;

use serde_json::Value;

use super::Settings;
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke, activation_label, typeset_number};
use crate::report::{Record, brief, with_error};
use crate::stats::interval::Z_95;

/// The guide sits this far above its curve, so that both can be seen.
const GUIDE_LIFT: f64 = 1.15;

pub fn figures(settings: &Settings, results: &[Value]) -> Vec<Figure> {
    let results: Vec<Record<'_>> = results.iter().map(Record).collect();
    let samples = typeset_number(results[0].plotted("samples"));
    let method = if settings.down_to.is_some() { " in radial strata" } else { "" };
    let footnote = format!("{}, {samples} samples{method}. Bands are 95% intervals.", settings.layer.caption(true));
    let figure =
        |name: &str, panel: Panel| Figure { name: name.into(), panels: vec![panel], footnote: footnote.clone() };
    let mut figures = vec![figure("tail", survival(settings, &results))];
    figures.extend(settings.down_to.map(|_| figure("tail_local_slope", local_slopes(&results))));
    figures
}

fn survival(settings: &Settings, results: &[Record<'_>]) -> Panel {
    let x = Axis::new("threshold t on Z = |φ(X)φ(Y) − K|", Scale::Log);
    let mut panel = Panel::new("", x, Axis::new("−ln P(Z ≥ t)", Scale::Log));
    let depth = |point: &Record<'_>, field: &str| -LN_10 * point.plotted(field);
    for (colour, &result) in results.iter().enumerate() {
        let curve = result.records("curve");
        let fitted: Vec<Record<'_>> =
            curve.iter().copied().filter(|point| point.flag("in_fit") == Some(true)).collect();
        let past_pile: Vec<Record<'_>> =
            curve.iter().copied().filter(|point| point.plotted("t") > result.plotted("kernel_exact").abs()).collect();
        let shown = match settings.down_to {
            None if !fitted.is_empty() => &fitted,
            _ if !past_pile.is_empty() => &past_pile,
            _ => &curve,
        };
        let slope =
            result.number("slope").map_or("no slope".into(), |slope| with_error(slope, result.plotted("slope_se")));
        let exact = result.number("slope_exact").map_or(String::new(), |slope| format!(", exact {slope:.4}"));
        let limit = result.number("slope_limit").map_or_else(
            || result.text("tail_class").unwrap_or_default().into(),
            |limit| format!("limit {}", brief((limit * 1e3).round() / 1e3)),
        );
        let points = shown
            .iter()
            .map(|at| [at.plotted("t"), depth(at, "log10_p"), depth(at, "log10_p_high"), depth(at, "log10_p_low")]);
        panel.series.push(
            Series::measured(colour, points)
                .labelled(format!("{}: slope {slope}{exact}, {limit}", activation_label(result))),
        );
        let exact = Series::line(
            Some(colour),
            Stroke::Solid,
            shown.iter().map(|at| [at.plotted("t"), depth(at, "log10_p_exact")]),
        );
        panel.series.push(exact.into_guide());
        if let (Some(limit), Some(from), Some(to)) =
            (result.number("slope_limit"), shown.get(2 * shown.len() / 3), shown.last())
        {
            let on_guide = |t: f64| [t, GUIDE_LIFT * depth(to, "log10_p") * (t / to.plotted("t")).powf(limit)];
            panel.series.push(Series::line(
                Some(colour),
                Stroke::Dashed,
                [from, to].map(|end| on_guide(end.plotted("t"))),
            ));
        }
    }
    let exact = if settings.layer.is_gaussian() { "exact law" } else { "exact law for Gaussian weights, to compare" };
    panel.series.push(Series::key(exact, Stroke::Solid));
    panel.series.extend(
        results
            .iter()
            .any(|result| result.number("slope_limit").is_some())
            .then(|| Series::key("limiting slope", Stroke::Dashed)),
    );
    panel
}

fn local_slopes(results: &[Record<'_>]) -> Panel {
    let y = Axis::new("local slope of ln(−ln P) on ln t", Scale::Linear);
    let mut panel = Panel::new("", Axis::new("depth, −log_{10} P", Scale::Log), y);
    for (colour, &result) in results.iter().enumerate() {
        let curve = result.records("curve");
        let depth = |at: &Record<'_>| -at.plotted("log10_p");
        let measured = curve.iter().map(|at| {
            let (slope, margin) = (at.plotted("local_slope"), Z_95 * at.plotted("local_slope_se"));
            [depth(at), slope, slope - margin, slope + margin]
        });
        panel.series.push(Series::measured(colour, measured).labelled(activation_label(result)));
        panel.series.push(Series::line(
            Some(colour),
            Stroke::Solid,
            curve.iter().map(|at| [depth(at), at.plotted("local_slope_exact")]),
        ));
        panel.series.push(Series::line(
            Some(colour),
            Stroke::Dashed,
            curve
                .iter()
                .filter(|at| at.number("local_slope").is_some())
                .map(|at| [depth(at), result.plotted("slope_limit")]),
        ));
    }
    panel.series.extend([Series::key("exact law", Stroke::Solid), Series::key("limit", Stroke::Dashed)]);
    panel
}
