//! The width experiment's figures.

use std::f64::consts::LN_10;

use super::bounds::heading;
use super::depth_figures::{across_sweep, against_depth};
use super::options::Width;
use super::settings::{Settings, View};
use super::wording::{Wording, moment_series, most_trials, thinned, thinning_note};
use crate::experiment::overlay::{Curve, Facet, overlaid};
use crate::math::special::normal_tail;
use crate::math::{geomspace, largest};
use crate::model::Stat;
use crate::report::or_nan;
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke};
use crate::report::summary::Moment;
use crate::results::WidthResult;

/// More widths than this crowd a panel of survival curves.
const MAX_CURVES: usize = 4;

/// More names than this would crowd an axis, and go to the legend.
const MAX_NAMES_ON_AXIS: usize = 4;

pub fn width_axis() -> Axis {
    Axis::new("width N", Scale::Log)
}

/// One channel's results, by rising width, with its name.
type Line<'a> = (String, &'a [WidthResult]);

pub fn figures(variants: &[Settings], results: &[WidthResult], view: &View) -> Vec<Figure> {
    let wording = Wording::new(variants);
    if let Some(across) = wording.axes.across {
        return vec![across_sweep(wording, across, across.axis(variants), results)];
    }
    let Settings { options: Width { widths, stat, .. }, .. } = wording.settings;
    let is_drawn = |all: &&[WidthResult]| all.iter().any(|result| result.overflow.is_none());
    let has_any = results.chunks(widths.len()).any(|all| is_drawn(&all));
    let channels = Vec::from_iter(results.chunks(widths.len()).filter(|all| is_drawn(all) || !has_any));
    let lines = Vec::from_iter(channels.iter().map(|&all| (wording.name_at_depth(&all[0]), all)));
    let (summary, note) = match stat {
        Stat::Output => (output_panels(&lines), String::new()),
        _ => (deviations(wording, &channels), deviation_note(&lines)),
    };
    let mut figures = vec![Figure::new("width", summary, wording.caption_of(results) + &note)];
    figures.extend(wording.has_several_depths().then(|| against_depth(wording, results)));

    let drawn = thinned(widths, MAX_CURVES);
    let method = view.down_to.map(|_| format!("{}. Curves are convolutions of the one-neuron law.", wording.setting()));
    let caption = method.unwrap_or(wording.caption(most_trials(results))) + &thinning_note(&drawn, widths);
    let curves = Vec::from_iter(channels.iter().copied().flatten().filter(|result| drawn.contains(&result.width)));
    if view.down_to.is_none() {
        let titled = |(title, curves): (String, Vec<_>)| Panel { title, ..survival(wording, &curves) };
        let panels = overlaid(&curves, |result| wording.subject(result), None).into_iter().map(titled).collect();
        figures.push(Figure::new("width_survival", panels, caption));
        return figures;
    }
    // Far tails are shown against each channel's own bounds and regimes.
    let each = |name: &str, panel: &dyn Fn(&[&WidthResult]) -> Panel| {
        let titled = |(own, (title, _)): (&[&WidthResult], &Line<'_>)| Panel { title: title.clone(), ..panel(own) };
        Figure::new(name, curves.chunks(drawn.len()).zip(&lines).map(titled).collect(), caption.clone())
    };
    figures.push(each("width_survival", &|own| {
        let by_width =
            (0..).zip(own).map(|(colour, &at)| Curve { label: format!("N = {}", at.width), colour, items: vec![at] });
        survival(wording, &Vec::from_iter(by_width))
    }));
    figures.push(each("width_regimes", &|own| regimes(&wording.measured(), own)));
    figures
}

/// One panel, or several where there are too many channels for one.
fn deviations(wording: Wording<'_>, channels: &[&[WidthResult]]) -> Vec<Panel> {
    let panel = |(title, curves): (String, Vec<Curve<'_, WidthResult>>)| {
        let own = |first: &WidthResult| channels.iter().copied().find(|all| std::ptr::eq(&all[0], first));
        let lines = curves.into_iter().filter_map(|curve| Some((curve.label, own(curve.items[0])?)));
        Panel { title, ..deviation(wording, &Vec::from_iter(lines)) }
    };
    let firsts = Vec::from_iter(channels.iter().map(|all| &all[0]));
    overlaid(&firsts, |first| wording.subject(first), Some(Facet::Width)).into_iter().map(panel).collect()
}

fn against_width(
    colour: usize,
    label: String,
    results: &[WidthResult],
    moment: fn(&WidthResult) -> Moment,
) -> [Series; 2] {
    moment_series(colour, label, results.iter().map(|result| (result.width as f64, result, moment(result))))
}

fn line(colour: usize, stroke: Stroke, results: &[WidthResult], value: fn(&WidthResult) -> Option<f64>) -> Series {
    Series::line(Some(colour), stroke, results.iter().map(|result| [result.width as f64, or_nan(value(result))]))
}

/// What to call the exact values, which hold only for Gaussian weights.
fn exact_label(result: &WidthResult, label: &'static str) -> &'static str {
    if result.exact_is_comparison { "Gaussian weights, to compare" } else { label }
}

fn deviation(wording: Wording<'_>, lines: &[Line<'_>]) -> Panel {
    let mut panel = Panel::new("", width_axis(), Axis::new(&wording.measured(), Scale::Log));
    // One width would put every channel in one column, so they stand side by side instead.
    let only_width = if let [width] = wording.settings.widths[..] { Some(width) } else { None };
    if let Some(width) = only_width {
        let name = |(label, _): &Line<'_>| if lines.len() <= MAX_NAMES_ON_AXIS { label.clone() } else { String::new() };
        let names = lines.iter().map(name).collect();
        panel.x = Axis { names, ..Axis::new(&format!("at width N = {width}"), Scale::Index) };
    }
    for (colour, (label, results)) in lines.iter().enumerate() {
        let rate = results[0].rate.map_or(String::new(), |rate| format!(": as N^{{{rate:.3}}}").replace('-', "−"));
        let is_named_on_axis = only_width.is_some() && lines.len() <= MAX_NAMES_ON_AXIS;
        let label = if is_named_on_axis { String::new() } else { label.clone() };
        let [measured, bounds] = against_width(colour, label, results, WidthResult::rms_moment);
        let mut series = [
            measured.with_numbers(rate),
            bounds,
            line(colour, Stroke::Solid, results, |result| result.rms_exact),
            line(colour, Stroke::Dotted, results, |result| result.quantile_99),
            line(colour, Stroke::Dashed, results, |result| result.bound_99),
        ];
        if only_width.is_some() {
            series.iter_mut().flat_map(|series| &mut series.points).for_each(|point| point[0] = colour as f64);
        }
        panel.series.extend(series);
    }
    let exact = exact_label(&lines[0].1[0], "exact RMS");
    panel.add_keys(&[
        (exact, Stroke::Solid),
        ("99th percentile", Stroke::Dotted),
        ("the theorem's bound on it", Stroke::Dashed),
    ]);
    panel
}

fn deviation_note(lines: &[Line<'_>]) -> String {
    let is_measured = lines.iter().any(|(_, results)| results[0].bound.bound_is_measured == Some(true));
    let constant = if is_measured { " An unbounded φ's bound has a measured constant." } else { "" };
    format!(" Markers are the measured RMS.{constant}")
}

fn output_panels(lines: &[Line<'_>]) -> Vec<Panel> {
    let measured = Axis::new("measured E y_{i} y_{j}", Scale::Linear);
    let mut covariance = Panel::new("Covariance at the widest", Axis::new("limit", Scale::Linear), measured);
    let mut kurtosis = Panel::new("Excess kurtosis", width_axis(), Axis::new("excess kurtosis of f_{i}", Scale::Log));
    let mut distance =
        Panel::new("Distance from the Gaussian", width_axis(), Axis::new("Kolmogorov distance of f_{i}", Scale::Log));
    for (colour, (label, results)) in lines.iter().enumerate() {
        let entries = || results[results.len() - 1].output.iter().flat_map(|shape| &shape.covariance);
        let points =
            Series::line(Some(colour), Stroke::None, entries().map(|entry| [entry.y_limit, entry.y].map(or_nan)));
        covariance.series.push(Series { markers: true, ..points }.labelled(label));
        covariance.series.push(Series::line(None, Stroke::Solid, entries().map(|entry| [or_nan(entry.y_limit); 2])));
        covariance.series.push(Series::lower_bounds(
            Some(colour),
            entries().filter_map(|entry| Some([entry.y_limit?, entry.y_low?])),
        ));
        kurtosis.series.extend(against_width(colour, label.clone(), results, |result| {
            result.kurtosis_moment().unwrap_or_default()
        }));
        kurtosis.series.push(line(colour, Stroke::Solid, results, |result| result.output.as_ref()?.kurtosis_exact));
        let distances = results.iter().map(|result| {
            let [value, margin] =
                result.output.as_ref().map_or([None; 2], |f| [f.ks_distance, f.ks_margin]).map(or_nan);
            [result.width as f64, value, value - margin, value + margin]
        });
        distance.series.push(Series::measured(colour, distances).joined(Stroke::Dotted).labelled(label));
    }
    let mut panels = vec![covariance, kurtosis, distance];
    panels.iter_mut().for_each(|panel| panel.add_keys(&[(exact_label(&lines[0].1[0], "exact"), Stroke::Solid)]));
    panels
}

fn survival(wording: Wording<'_>, curves: &[Curve<'_, WidthResult>]) -> Panel {
    let results = Vec::from_iter(curves.iter().map(|curve| curve.items[0]));
    let narrowest = results[0];
    let is_one_channel = results.iter().all(|at| wording.name_at_depth(*at) == wording.name_at_depth(narrowest));
    // Different kernels can differ in size by orders of magnitude.
    let is_rescaled =
        !is_one_channel && !narrowest.setup.relative && results.iter().all(|at| at.setup.limit_size > Some(0.0));
    let y = Axis::new(&format!("P({} ≥ t)", wording.symbol(is_rescaled || narrowest.setup.relative)), Scale::Exponent);
    let mut panel = Panel::new("", Axis::new("threshold t (flatter\u{a0}is\u{a0}heavier)", Scale::Log), y);
    for (Curve { label, colour, .. }, result) in curves.iter().zip(&results) {
        let unit = if is_rescaled { or_nan(result.setup.limit_size) } else { 1.0 };
        // Half of one ReLU neuron's outputs are 0, and its curve would stretch the axis by many decades.
        let least = if result.stat == Stat::Output { 0.1 * or_nan(output_limit(result)) } else { 0.0 };
        let shown = result.curve.iter().filter(|at| at.t >= least);
        let measured = shown.map(|at| [Some(at.t / unit), at.log10_p, at.log10_p_low, at.log10_p_high].map(or_nan));
        panel.series.push(Series::measured(*colour, measured).labelled(label));
        if result.sampled_curve.is_none() {
            let exact = result.curve.iter().map(|at| [at.t / unit, or_nan(at.log10_p_exact)]);
            panel.series.push(Series::line(Some(*colour), Stroke::Solid, exact).into_guide());
        }
    }
    panel.add_keys(&[(exact_label(narrowest, "exact law"), Stroke::Solid)]);
    match narrowest.stat {
        Stat::Output => {
            panel.series.extend(gaussian_limit(&panel, if is_rescaled { Some(1.0) } else { output_limit(narrowest) }))
        }
        _ if is_one_channel => panel.series.extend(bounds(narrowest)),
        _ => {}
    }
    panel
}

/// Only the narrowest width's are drawn. They lie to the right of every curve, where others would cross them.
fn bounds(result: &WidthResult) -> Vec<Series> {
    let paper = heading([result.bound].into_iter());
    let curve = &result.bound_curve;
    let both = [
        (paper, Series::line(Some(0), Stroke::Dashed, curve.iter().filter_map(|at| Some([at.t?, at.log10_p])))),
        (
            "Hoeffding",
            Series::line(Some(0), Stroke::Dotted, curve.iter().filter_map(|at| Some([at.t_hoeffding?, at.log10_p]))),
        ),
    ];
    let drawn = both.into_iter().filter(|(_, series)| !series.points.is_empty());
    drawn.map(|(name, series)| series.labelled(format!("{name}, N = {}", result.width))).collect()
}

/// The output's RMS in the limit. A run of the first release has it only as the exact RMS.
fn output_limit(result: &WidthResult) -> Option<f64> {
    if result.setup.relative { Some(1.0) } else { result.setup.limit_size.or(result.rms_exact) }
}

/// P(|f| ≥ t) = 2 P(G ≥ t / RMS), for the normal that f tends to.
fn gaussian_limit(panel: &Panel, rms: Option<f64>) -> Option<Series> {
    let thresholds = || panel.series.iter().flat_map(|series| &series.points).map(|[t, _]| *t);
    let rms = rms.filter(|_| thresholds().next().is_some())?;
    let across = geomspace(-largest(thresholds().map(|t| -t)), largest(thresholds()), 300);
    let points = across.map(|t| [t, (2.0 * normal_tail(t / rms)).log10()]);
    Some(Series::line(None, Stroke::Dashed, points).labelled("Gaussian limit").into_guide())
}

fn regimes(symbol: &str, results: &[&WidthResult]) -> Panel {
    let y = Axis::new(&format!("−ln P({symbol} ≥ t)"), Scale::Log);
    let mut panel = Panel::new("", Axis::new("threshold t", Scale::Log), y);
    let mut crossovers = Vec::new();
    for (colour, WidthResult { width, curve, rms_exact, regimes, .. }) in results.iter().enumerate() {
        let points = curve.iter().map(|point| [point.t, -LN_10 * or_nan(point.log10_p)]);
        panel.series.push(Series::line(Some(colour), Stroke::Solid, points).labelled(format!("N = {width}")));
        let (Some(first), Some(last)) = (curve.first(), curve.last()) else { continue };
        let regimes = regimes.unwrap_or_default();
        let gaussian = |t: f64| [t, 0.5 * (t / or_nan(*rms_exact)).powi(2)];
        let weibull = |t: f64| [t, or_nan(regimes.weibull_coefficient) * t.powf(regimes.weibull_order)];
        let crossover = regimes.crossover.unwrap_or(last.t);
        panel
            .series
            .push(Series::line(Some(colour), Stroke::Dotted, [first.t, 2.0 * crossover].map(gaussian)).into_guide());
        panel
            .series
            .push(Series::line(Some(colour), Stroke::Dashed, [0.5 * crossover, last.t].map(weibull)).into_guide());
        crossovers.extend(regimes.crossover.map(gaussian));
    }
    panel.add_keys(&[("t^{2} branch", Stroke::Dotted), ("(Nt)^{α} branch", Stroke::Dashed)]);
    if !crossovers.is_empty() {
        panel
            .series
            .push(Series { markers: true, ..Series::line(None, Stroke::None, crossovers) }.labelled("crossover"));
    }
    panel
}
