//! The width experiment's figures.

use std::f64::consts::LN_10;

use serde_json::Value;

use super::{Goal, Settings, Stat, View};
use crate::report::Record;
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke, activation_label, typeset_number};
use crate::stats::interval::student_95;

/// More curves than this cannot be told apart in one panel.
const MOST_CURVES: usize = 7;

fn symbol(stat: Stat) -> &'static str {
    match stat {
        Stat::Entry => "|Q_{ij} − K_{ij}|",
        Stat::Max => "max |Q_{ij} − K_{ij}|",
        Stat::Frobenius => "‖Q − K‖_{F}",
        Stat::Operator => "‖Q − K‖_{op}",
        Stat::Output => "|f_{i}|",
    }
}

fn width_axis() -> Axis {
    Axis::new("width N", Scale::Log)
}

fn footnote(settings: &Settings, results: &[Value]) -> String {
    let trials = typeset_number(Record(&results[0]).plotted("trials"));
    format!("{}, {trials} trials. Bands are 95% intervals.", settings.layer.caption(settings.stat == Stat::Entry))
}

pub fn figures(settings: &Settings, results: &[Value], view: &View) -> Vec<Figure> {
    let records: Vec<Record<'_>> = results.iter().map(Record).collect();
    let by_activation: Vec<&[Record<'_>]> = records.chunks(settings.widths.len()).collect();
    let figure =
        |name: &str, panels: Vec<Panel>| Figure { name: name.into(), panels, footnote: footnote(settings, results) };
    let each = |panel: &dyn Fn(&[Record<'_>]) -> Panel| -> Vec<Panel> {
        let thinned = |all: &&[Record<'_>]| {
            panel(&all.iter().rev().step_by(all.len().div_ceil(MOST_CURVES)).rev().copied().collect::<Vec<_>>())
        };
        by_activation.iter().map(thinned).collect()
    };
    let summary = if settings.stat == Stat::Output {
        output_panels(&by_activation)
    } else {
        vec![deviation(settings.stat, &by_activation)]
    };
    let mut figures = vec![
        figure("width", summary),
        figure("width_survival", each(&|results| survival(settings.stat, results, view))),
    ];
    if view.down_to.is_some() {
        figures.push(figure("width_regimes", each(&regimes)));
        let footnote = format!("{}. Curves are convolutions of the one-neuron law.", settings.layer.caption(true));
        figures[1..].iter_mut().for_each(|figure| figure.footnote = footnote.clone());
    }
    figures
}

/// A field against width, with a band of `reach` times its error.
fn against_width(colour: usize, results: &[Record<'_>], field: &str, error: &str, reach: f64) -> Series {
    let point = |result: &Record<'_>| {
        let (value, margin) = (result.plotted(field), reach * result.plotted(error));
        [result.plotted("width"), value, value - margin, value + margin]
    };
    Series::measured(colour, results.iter().map(point))
}

fn reach_95(results: &[Record<'_>]) -> f64 {
    student_95(results[0].plotted("trials"))
}

/// What to call the exact values, which hold only for Gaussian weights.
fn exact_label(result: Record<'_>, label: &'static str) -> &'static str {
    if result.flag("exact_is_comparison") == Some(true) { "Gaussian weights, to compare" } else { label }
}

fn line(colour: usize, stroke: Stroke, results: &[Record<'_>], x: &str, y: &str) -> Series {
    Series::line(Some(colour), stroke, results.iter().map(|result| [result.plotted(x), result.plotted(y)]))
}

/// Explains each kind of line that the panel really has.
fn add_keys(panel: &mut Panel, keys: &[(&str, Stroke)]) {
    let drawn = |stroke: Stroke| {
        panel.series.iter().any(|series| {
            series.stroke == stroke && series.points.iter().any(|point| (point[0] + point[1]).is_finite())
        })
    };
    let keys: Vec<Series> =
        keys.iter().filter(|(_, stroke)| drawn(*stroke)).map(|&(label, stroke)| Series::key(label, stroke)).collect();
    panel.series.extend(keys);
}

fn deviation(stat: Stat, by_activation: &[&[Record<'_>]]) -> Panel {
    let mut panel = Panel::new("", width_axis(), Axis::new(symbol(stat), Scale::Log));
    for (colour, results) in by_activation.iter().enumerate() {
        let rate = results[0]
            .number("rate")
            .map_or(String::new(), |rate| format!(", as N^{{{}}}", format!("{rate:.3}").replace('-', "−")));
        panel.series.push(
            against_width(colour, results, "rms", "rms_se", reach_95(results))
                .labelled(format!("{}: RMS{rate}", activation_label(results[0]))),
        );
        let lines = [(Stroke::Solid, "rms_exact"), (Stroke::Dotted, "quantile_99"), (Stroke::Dashed, "bound_99")];
        panel.series.extend(lines.map(|(stroke, field)| line(colour, stroke, results, "width", field)));
    }
    let measured = by_activation.iter().any(|results| results[0].flag("bound_is_measured") == Some(true));
    let bound = if measured { "its bound (constant measured if φ is unbounded)" } else { "the paper's bound on it" };
    add_keys(
        &mut panel,
        &[
            (exact_label(by_activation[0][0], "exact RMS"), Stroke::Solid),
            ("99th percentile", Stroke::Dotted),
            (bound, Stroke::Dashed),
        ],
    );
    panel
}

fn output_panels(by_activation: &[&[Record<'_>]]) -> Vec<Panel> {
    let mut covariance = Panel::new(
        "Covariance at the widest",
        Axis::new("limit", Scale::Linear),
        Axis::new("measured E y_{i} y_{j}", Scale::Linear),
    );
    let mut kurtosis = Panel::new("Excess kurtosis", width_axis(), Axis::new("excess kurtosis of f_{i}", Scale::Log));
    let mut distance =
        Panel::new("Distance from the Gaussian", width_axis(), Axis::new("Kolmogorov distance of f_{i}", Scale::Log));
    for (colour, results) in by_activation.iter().enumerate() {
        let entries = results[results.len() - 1].records("covariance");
        covariance.series.push(
            Series { markers: true, ..line(colour, Stroke::None, &entries, "y_limit", "y") }
                .labelled(activation_label(results[0])),
        );
        covariance.series.push(Series { colour: None, ..line(colour, Stroke::Solid, &entries, "y_limit", "y_limit") });
        kurtosis.series.push(
            against_width(colour, results, "kurtosis", "kurtosis_se", reach_95(results))
                .labelled(activation_label(results[0])),
        );
        kurtosis.series.push(line(colour, Stroke::Solid, results, "width", "kurtosis_exact"));
        distance.series.push(
            against_width(colour, results, "ks_distance", "ks_margin", 1.0)
                .joined(Stroke::Dotted)
                .labelled(activation_label(results[0])),
        );
    }
    let mut panels = vec![covariance, kurtosis, distance];
    panels.iter_mut().for_each(|panel| add_keys(panel, &[(exact_label(by_activation[0][0], "exact"), Stroke::Solid)]));
    panels
}

fn survival(stat: Stat, results: &[Record<'_>], view: &View) -> Panel {
    let y = Axis::new(&format!("P({} ≥ t)", symbol(stat)), Scale::Exponent);
    let mut panel = Panel::new(activation_label(results[0]), Axis::new("threshold t", Scale::Log), y);
    for (colour, result) in results.iter().enumerate() {
        let curve = result.records("curve");
        let points =
            curve.iter().map(|point| ["t", "log10_p", "log10_p_low", "log10_p_high"].map(|field| point.plotted(field)));
        panel.series.push(Series::measured(colour, points).labelled(format!("N = {}", result.plotted("width"))));
        panel.series.extend(
            view.down_to.is_none().then(|| line(colour, Stroke::Solid, &curve, "t", "log10_p_exact").into_guide()),
        );
        for (stroke, field) in [(Stroke::Dashed, "t"), (Stroke::Dotted, "t_hoeffding")] {
            panel.series.push(line(colour, stroke, &result.records("bound_curve"), field, "log10_p"));
        }
    }
    let exact = exact_label(results[0], "exact law");
    let bound = if results[0].flag("bound_is_measured") == Some(true) {
        "bound, measured constant"
    } else {
        "the paper's bound"
    };
    add_keys(&mut panel, &[(exact, Stroke::Solid), (bound, Stroke::Dashed), ("Hoeffding", Stroke::Dotted)]);
    panel
}

fn regimes(results: &[Record<'_>]) -> Panel {
    let mut panel = Panel::new(
        activation_label(results[0]),
        Axis::new("threshold t", Scale::Log),
        Axis::new("−ln P(|Q_{ij} − K_{ij}| ≥ t)", Scale::Log),
    );
    let mut crossovers = Vec::new();
    for (colour, result) in results.iter().enumerate() {
        let curve = result.records("curve");
        let points = curve.iter().map(|point| [point.plotted("t"), -LN_10 * point.plotted("log10_p")]);
        panel.series.push(
            Series::line(Some(colour), Stroke::Solid, points).labelled(format!("N = {}", result.plotted("width"))),
        );
        let (Some(first), Some(last)) = (curve.first(), curve.last()) else { continue };
        let gaussian = |t: f64| [t, 0.5 * (t / result.plotted("rms_exact")).powi(2)];
        let weibull = |t: f64| [t, result.plotted("weibull_coefficient") * t.powf(result.plotted("weibull_order"))];
        let crossover = result.number("crossover").unwrap_or(last.plotted("t"));
        panel.series.push(
            Series::line(Some(colour), Stroke::Dotted, [first.plotted("t"), 2.0 * crossover].map(gaussian))
                .into_guide(),
        );
        panel.series.push(
            Series::line(Some(colour), Stroke::Dashed, [0.5 * crossover, last.plotted("t")].map(weibull)).into_guide(),
        );
        crossovers.extend(result.number("crossover").map(gaussian));
    }
    add_keys(&mut panel, &[("t^{2} branch", Stroke::Dotted), ("(Nt)^{α} branch", Stroke::Dashed)]);
    panel.series.extend(
        (!crossovers.is_empty())
            .then(|| Series { markers: true, ..Series::line(None, Stroke::None, crossovers) }.labelled("crossover")),
    );
    panel
}

pub fn search(settings: &Settings, goal: Goal, results: &[Value]) -> Figure {
    let y = Axis::new(&format!("P({} ≥ {})", symbol(settings.stat), typeset_number(goal.tolerance)), Scale::Log);
    let mut panel = Panel::new("", width_axis(), y);
    for (colour, result) in results.iter().map(Record).enumerate() {
        let (ladder, required) = (result.records("ladder"), result.number("required_width"));
        // The ladder also holds the rungs around the other activations' answers.
        let points = ladder
            .iter()
            .filter(|rung| required.is_none_or(|width| (rung.plotted("width") / width).ln().abs() < 0.5))
            .map(|rung| ["width", "failure", "failure_low", "failure_high"].map(|field| rung.plotted(field)));
        let answer = required.map_or("none confirmed".into(), |width| format!("N = {width} suffices"));
        panel.series.push(Series::measured(colour, points).labelled(format!("{}: {answer}", activation_label(result))));
        panel.series.extend(required.map(|width| {
            Series::line(Some(colour), Stroke::Dotted, [[width, 1e-3 * goal.failure], [width, 1.0]]).into_guide()
        }));
    }
    let target = [1.0, 1e9].map(|width| [width, goal.failure]);
    panel.series.push(Series::line(None, Stroke::Dashed, target).labelled("failure allowed").into_guide());
    Figure { name: "width".into(), panels: vec![panel], footnote: footnote(settings, results) }
}
