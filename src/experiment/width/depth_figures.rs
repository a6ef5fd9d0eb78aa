//! The deviation against depth, and across a sweep of ρ or σ.

use super::wording::{Wording, moment_series, thinned, thinning_note};
use crate::experiment::sweep::{self, Across, in_panels, lines};
use crate::model::Stat;
use crate::report::or_nan;
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke};
use crate::report::summary::Moment;
use crate::results::WidthResult;

const MAX_WIDTHS: usize = 4;
/// Up to this many activations or settings each get their own panels.
const MAX_NAMES: usize = 4;

type Line<'a> = sweep::Line<'a, WidthResult>;

pub fn depth_axis(depths: &[usize]) -> Axis {
    Axis::new("depth L", if depths[depths.len() - 1] > 8 * depths[0] { Scale::Log } else { Scale::Index })
}

/// The RMS deviation against `x`, in units of `unit`, with a line for each label. The output's RMS hardly
/// changes, so for it the excess kurtosis is drawn.
fn panel(
    wording: Wording<'_>,
    lines: Vec<Line<'_>>,
    (axis, x): (Axis, impl Fn(&WidthResult) -> f64),
    relative: bool,
) -> Panel {
    let of_output = wording.settings.stat == Stat::Output;
    let y = if of_output { "excess kurtosis of f_{i}".into() } else { format!("RMS of {}", wording.symbol(relative)) };
    let values = |at: &WidthResult| match &at.output {
        Some(f) => [f.kurtosis, f.kurtosis_se, f.kurtosis_low, f.kurtosis_exact],
        None => {
            let unit = if relative && !at.setup.relative { or_nan(at.setup.limit_size) } else { 1.0 };
            [at.rms, at.rms_se, at.rms_low, at.rms_exact].map(|value| Some(value? / unit))
        }
    };
    let moment = |at: &WidthResult| {
        let [value, se, low, _] = values(at);
        Moment { value, se, low }
    };
    let mut panel = Panel::new("", axis, Axis::new(&y, Scale::Log));
    for (colour, (label, line)) in lines.into_iter().enumerate() {
        let [measured, bounds] = moment_series(colour, label, line.iter().map(|&at| (x(at), at, moment(at))));
        let exact = Series::line(Some(colour), Stroke::Solid, line.iter().map(|at| [x(at), or_nan(values(at)[3])]));
        let stroke = if exact.points.iter().any(|[_, y]| y.is_finite()) { Stroke::None } else { Stroke::Dotted };
        panel.series.extend([measured.joined(stroke), bounds, exact.into_guide()]);
    }
    let exact = if wording.settings.layer.is_gaussian() { "exact" } else { "Gaussian weights, to compare" };
    panel.add_keys(&[(exact, Stroke::Solid)]);
    panel
}

/// A line for each name and width, by rising `x`. With several of both, each name gets a group under its own title, so
/// that a colour means one width.
fn grouped<'a>(
    wording: Wording<'_>,
    results: &'a [WidthResult],
    widths: &[usize],
    x: impl Fn(&WidthResult) -> f64,
) -> Vec<(String, Vec<Line<'a>>)> {
    let name = |at: &WidthResult| wording.name(at);
    let mut all = lines(results, |at| format!("{}, N = {}", name(at), at.width), x);
    all.retain(|(_, line)| widths.contains(&line[0].width));
    let by_name = lines(&all, |(_, line)| name(line[0]), |_| 0.0);
    if widths.len() == 1 || !(2..=MAX_NAMES).contains(&by_name.len()) {
        return in_panels(all, |at| wording.first_word(at));
    }
    let by_width = |(_, line): &Line<'a>| (format!("N = {}", line[0].width), line.clone());
    by_name.into_iter().map(|(name, lines)| (name, lines.into_iter().map(by_width).collect())).collect()
}

/// Against L, and as a share of the limit against L/N, where curves fall together if that ratio is what matters.
pub fn against_depth(wording: Wording<'_>, results: &[WidthResult]) -> Figure {
    let (settings, depth) = (wording.settings, |at: &WidthResult| at.setup.depth as f64);
    let widths = thinned(&settings.widths, MAX_WIDTHS);
    let of_group = |(title, lines): (String, Vec<Line<'_>>)| {
        let ratio = (Axis::new("depth over width, L/N", Scale::Log), |at: &WidthResult| depth(at) / at.width as f64);
        let by_depth = panel(wording, lines.clone(), (depth_axis(&wording.depths()), depth), settings.relative);
        [by_depth, panel(wording, lines, ratio, true)].map(|panel| Panel { title: title.clone(), ..panel })
    };
    let panels = grouped(wording, results, &widths, depth).into_iter().flat_map(of_group).collect();
    let note = thinning_note(&widths, &settings.widths);
    Figure::new("width_depth", panels, wording.caption_of(results) + &note)
}

/// A panel for each depth.
pub fn across_sweep(wording: Wording<'_>, across: Across, axis: Axis, results: &[WidthResult]) -> Figure {
    let (settings, x) = (wording.settings, |at: &WidthResult| across.value(at.setup.rho, at.setup.sigma));
    let (widths, mut panels) = (thinned(&settings.widths, MAX_WIDTHS), Vec::new());
    let depths =
        if wording.has_several_depths() { wording.depths().into_iter().map(Some).collect() } else { vec![None] };
    for depth in depths {
        let drawn =
            Vec::from_iter(results.iter().filter(|at| depth.is_none_or(|depth| at.setup.depth == depth)).cloned());
        for (name, lines) in grouped(wording, &drawn, &widths, x) {
            let title = match (depth, name.is_empty()) {
                (None, _) => name,
                (Some(depth), true) => format!("L = {depth}"),
                (Some(depth), false) => format!("{name}, L = {depth}"),
            };
            panels.push(Panel { title, ..panel(wording, lines, (axis.clone(), x), settings.relative) });
        }
    }
    Figure::new("width", panels, wording.caption_of(results) + &thinning_note(&widths, &settings.widths))
}
