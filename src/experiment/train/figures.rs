//! The loss against the step, the features' movement against the width, and the summand's tail before and after.

use std::f64::consts::LN_10;

use super::line::{Course, Line};
use super::plan::TrainPlan;
use super::settings::Settings;
use crate::data::common::counted;
use crate::experiment::compared::definitions;
use crate::experiment::curve::{FEWEST_HITS, rarity_axis};
use crate::experiment::estimate::Estimate;
use crate::math::sorted;
use crate::network::training::course::Statistic::{self, KernelChange, Loss, Movement, TestLoss};
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke, typeset};
use crate::report::{as_typed, or_nan, with_error};
use crate::results::{CurvePoint, TrainResult};
use crate::stats::interval::student_95;

/// Losses that span more than this ratio get a logarithmic axis.
const LOG_ABOVE: f64 = 10.0;
/// A survival curve is drawn from where this share of the summands is left, at up to this many thresholds.
const FROM_SHARE: f64 = 0.3;
const MAX_MARKED: usize = 40;
/// The guide sits this far below the lowest curve's start.
const GUIDE_DROP: f64 = 0.7;

/// The settings on one pair of axes, each with its label. Its place there is its colour.
struct Group<'a> {
    title: String,
    lines: Vec<(String, &'a Line<'a>)>,
}

/// Where both the network and the regime vary, each network has axes of its own.
fn groups<'a>(settings: &Settings, lines: &'a [Line<'a>]) -> Vec<Group<'a>> {
    let by_network = Vec::from_iter(lines.chunk_by(|a, b| a.setting.network == b.setting.network));
    if by_network.len() == 1 || by_network.len() == lines.len() {
        let lines = lines.iter().map(|line| (typeset(&settings.name(line.setting)), line)).collect();
        return vec![Group { title: String::new(), lines }];
    }
    let group = |lines: &'a [Line<'a>]| Group {
        title: typeset(&settings.network_name(lines[0].setting)),
        lines: lines.iter().map(|line| (settings.regime_name(line.setting), line)).collect(),
    };
    by_network.into_iter().map(group).collect()
}

/// A figure shows medians throughout if it lacks any mean, so that no line changes its meaning midway.
fn lacks_a_mean<'a>(mut estimates: impl Iterator<Item = &'a Estimate>) -> bool {
    estimates.any(|estimate| estimate.mean.is_none() && estimate.median.is_some())
}

/// The median with its interval, or else the mean with this margin, taken as a ratio so that it stays positive.
fn banded(x: f64, estimate: &Estimate, margin: Option<f64>, shows_medians: bool) -> [f64; 4] {
    let [mean, margin] = [estimate.mean, margin].map(or_nan);
    let [value, low, high] = if shows_medians {
        estimate.median_fields().map(or_nan)
    } else {
        [mean, mean * (mean / (mean + margin)), mean + margin]
    };
    [x, value, low, high]
}

fn losses(title: &str, courses: &[(String, &Course<'_>)], shows_medians: bool) -> Panel {
    let mut series = Vec::new();
    for (colour, (label, course)) in courses.iter().enumerate() {
        let along = |statistic: Statistic| {
            let points = course.results.iter().zip(course.of(statistic));
            let resolved = points.filter(|(_, estimate)| estimate.typical() > Some(course.loss_floor()));
            resolved.map(|(result, estimate)| banded(result.step as f64, estimate, estimate.spread, shows_medians))
        };
        let lazy = course.results.iter().map(|result| [result.step as f64, or_nan(result.loss_lazy)]);
        series.extend([
            Series { markers: course.results.len() == 1, ..Series::measured(colour, along(Loss)) }
                .joined(Stroke::Solid)
                .labelled(label),
            Series::line(Some(colour), Stroke::Dotted, along(TestLoss).map(|[step, loss, ..]| [step, loss])),
            Series::line(Some(colour), Stroke::Dashed, lazy).into_guide(),
        ]);
    }
    let all = sorted(series.iter().flat_map(|series| &series.points).map(|[_, loss]| *loss).filter(|&loss| loss > 0.0));
    let y = Axis::new(if shows_medians { "median loss" } else { "loss" }, Scale::for_values(&all, LOG_ABOVE));
    let mut panel = Panel { series, ..Panel::new(title, Axis::new("step", Scale::Index), y) };
    panel.add_keys(&[("test points", Stroke::Dotted), ("lazy limit", Stroke::Dashed)]);
    panel
}

fn against_width(group: &Group<'_>, statistic: Statistic, label: &str, shows_medians: bool) -> Panel {
    let mut panel = Panel::new(&group.title, Axis::new("width N", Scale::Log), Axis::new(label, Scale::Log));
    for (colour, (label, line)) in group.lines.iter().enumerate() {
        let point = |course: &Course<'_>| {
            let estimate = course.ends(statistic)[1];
            banded(
                course.width as f64,
                estimate,
                estimate.se.map(|se| se * student_95(course.tally.trials as f64)),
                shows_medians,
            )
        };
        panel
            .series
            .push(Series::measured(colour, line.courses.iter().map(point)).joined(Stroke::Solid).labelled(label));
    }
    let widths = Vec::from_iter(group.lines[0].1.courses.iter().map(|course| course.width as f64));
    let lowest = panel.series.iter().map(|series| series.points[0][1]).fold(f64::NAN, f64::min);
    let guide = widths.iter().map(|&width| [width, GUIDE_DROP * lowest * (widths[0] / width).sqrt()]);
    panel.series.push(Series::line(None, Stroke::Dashed, guide));
    panel.add_keys(&[("N^{−1/2}", Stroke::Dashed)]);
    panel
}

/// The thresholds over their unit, each with −ln P and its interval.
fn rarities(result: &TrainResult, unit: f64) -> Vec<[f64; 4]> {
    let is_shown = |point: &&CurvePoint| point.count as f64 >= FEWEST_HITS && point.log10_p < Some(FROM_SHARE.log10());
    let shown = Vec::from_iter(result.curve.iter().filter(is_shown));
    let of_point = |at: &&CurvePoint| {
        let [rarity, low, high] = [at.log10_p, at.log10_p_high, at.log10_p_low].map(|log10_p| -LN_10 * or_nan(log10_p));
        [at.t / unit, rarity, low, high]
    };
    shown.iter().rev().step_by(shown.len().div_ceil(MAX_MARKED).max(1)).rev().map(of_point).collect()
}

fn survival(group: &Group<'_>) -> Panel {
    let x = Axis::new("threshold t on Z = |h_{i}h_{j} − Q_{ij}| / (K_{ii}K_{jj})^{1/2}", Scale::Log);
    let mut panel = Panel::new(&group.title, x, rarity_axis());
    let first = group.lines[0].1;
    let share_a_start = group.lines.iter().all(|(_, line)| line.setting.network == first.setting.network);
    for (colour, (label, line)) in group.lines.iter().enumerate() {
        let (course, label) = (line.widest(), if label.is_empty() { "after training" } else { label });
        let [before, after] =
            [&course.results[0], course.last()].map(|result| rarities(result, course.planned.pair_unit));
        let order = course
            .last()
            .order
            .zip(course.last().order_se)
            .map(|(order, se)| format!(": order {}", with_error(order, se)));
        panel.series.push(Series::measured(colour, after).labelled(label).with_numbers(order.unwrap_or_default()));
        if colour == 0 || !share_a_start {
            let before = before.into_iter().map(|[t, rarity, ..]| [t, rarity]);
            panel.series.push(Series::line((!share_a_start).then_some(colour), Stroke::Solid, before));
        }
    }
    panel.add_keys(&[("before training", Stroke::Solid)]);
    panel
}

pub fn figures(settings: &Settings, plan: &TrainPlan, lines: &[Line<'_>]) -> Vec<Figure> {
    let (groups, options) = (groups(settings, lines), &settings.options);
    let all_courses = || lines.iter().flat_map(|line| &line.courses);
    let momentum =
        if options.momentum > 0.0 { format!(" with momentum {}", as_typed(options.momentum)) } else { String::new() };
    let network = match &settings.settings[0].network {
        network if network.label.is_none() && !network.is_plain() => format!("{}, ", network.text),
        _ => String::new(),
    };
    let labelled =
        settings.settings.iter().filter_map(|it| Some((it.network.label.as_deref()?, it.network.text.clone())));
    let (common, definitions) = (typeset(&settings.in_common()), definitions(labelled));
    let (steps, networks) =
        (counted(options.steps, "step"), counted(lines[0].widest().tally.trials as usize, "network"));
    let caption = |rest: String| {
        format!("{network}{common}; {networks}, {steps}{momentum} on {}. {rest}{definitions}", plan.points)
    };
    let widths = sorted(lines.iter().map(|line| line.widest().width as f64));
    let widest = if let [width] = widths[..] {
        format!("N = {width}. ")
    } else {
        "Each is at its widest N with no divergence. ".into()
    };

    let shows_medians = lacks_a_mean(all_courses().flat_map(|course| course.of(Loss)));
    let bands = if shows_medians {
        "Bands are the medians' 95% intervals."
    } else {
        "Bands are one standard deviation between networks."
    };
    let is_cut =
        all_courses().any(|course| course.ends(Loss)[1].typical().is_some_and(|loss| loss <= course.loss_floor()));
    let bands = format!("{bands}{}", if is_cut { " A curve ends where rounding hides it." } else { "" });
    let loss = if let [only] = lines {
        let courses = Vec::from_iter(only.courses.iter().map(|course| (format!("N = {}", course.width), course)));
        Figure::new("train", vec![losses("", &courses, shows_medians)], caption(bands))
    } else {
        let of_group = |group: &Group<'_>| {
            losses(
                &group.title,
                &Vec::from_iter(group.lines.iter().map(|(label, line)| (label.clone(), line.widest()))),
                shows_medians,
            )
        };
        Figure::new("train", groups.iter().map(of_group).collect(), caption(format!("{widest}{bands}")))
    };

    let shows_medians =
        lacks_a_mean(all_courses().flat_map(|course| [Movement, KernelChange].map(|it| course.ends(it)[1])));
    let changes = [(Movement, "movement ‖h − h_{0}‖ / ‖h_{0}‖"), (KernelChange, "kernel change ‖Q − Q_{0}‖ / ‖Q_{0}‖")];
    let panels = changes
        .into_iter()
        .flat_map(|(it, label)| groups.iter().map(move |group| against_width(group, it, label, shows_medians)));
    let averages = if shows_medians { "Medians" } else { "Means" };
    let features = Figure::new(
        "train_features",
        panels.collect(),
        caption(format!("{averages} at the last step, with 95% intervals.")),
    );

    let about_tails = format!("{widest}K is the untrained limit. Bands are 95% intervals.");
    let tails = Figure::new("train_tails", groups.iter().map(survival).collect(), caption(about_tails));
    let has_widths = options.widths.len() > 1 && options.steps > 0;
    [Some(loss), has_widths.then_some(features), Some(tails)].into_iter().flatten().collect()
}
