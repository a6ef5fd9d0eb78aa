//! The deviation against depth, and across a sweep of ρ or σ.

use super::figures::{Wording, thinned, thinning_note};
use super::results::WidthResult;
use super::settings::Stat;
use crate::experiment::sweep::{Across, lines};
use crate::report::or_nan;
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke};
use crate::stats::interval::student_95;

const MOST_WIDTHS: usize = 4;
const MOST_DEPTHS: usize = 3;

pub fn depth_axis(depths: &[usize]) -> Axis {
    Axis::new("depth L", if depths[depths.len() - 1] > 8 * depths[0] { Scale::Log } else { Scale::Index })
}

/// The RMS deviation against `x`, in units of `unit`, with a line for each label. The output's RMS hardly
/// changes, so for it the excess kurtosis is drawn.
fn panel(
    wording: Wording<'_>,
    lines: Vec<(String, Vec<&WidthResult>)>,
    (axis, x): (Axis, impl Fn(&WidthResult) -> f64),
    relative: bool,
) -> Panel {
    let of_output = wording.settings.stat == Stat::Output;
    let y = if of_output { "excess kurtosis of f_{i}".into() } else { format!("RMS of {}", wording.symbol(relative)) };
    let values = |at: &WidthResult| match &at.output {
        Some(f) => [f.kurtosis, f.kurtosis_se, f.kurtosis_exact].map(or_nan),
        None => {
            let unit = if relative && !at.setup.relative { or_nan(at.setup.limit_size) } else { 1.0 };
            [at.rms, at.rms_se, at.rms_exact].map(|value| or_nan(value) / unit)
        }
    };
    let mut panel = Panel::new("", axis, Axis::new(&y, Scale::Log));
    for (colour, (label, line)) in lines.into_iter().enumerate() {
        let measured = line.iter().map(|at| {
            let ([value, error, _], reach) = (values(at), student_95(at.trials as f64));
            [x(at), value, value - reach * error, value + reach * error]
        });
        let exact = Series::line(Some(colour), Stroke::Solid, line.iter().map(|at| [x(at), values(at)[2]]));
        let stroke = if exact.points.iter().any(|[_, y]| y.is_finite()) { Stroke::None } else { Stroke::Dotted };
        panel.series.extend([Series::measured(colour, measured).joined(stroke).labelled(label), exact.into_guide()]);
    }
    let exact = if wording.settings.layer.is_gaussian() { "exact" } else { "Gaussian weights, to compare" };
    panel.add_keys(&[(exact, Stroke::Solid)]);
    panel
}

/// Against L, and as a share of the limit against L/N, where curves fall together if that ratio is what matters.
pub fn against_depth(wording: Wording<'_>, results: &[WidthResult]) -> Figure {
    let (all, depth) = (&wording.settings.widths, |at: &WidthResult| at.setup.depth as f64);
    let (widths, label) = (thinned(all, MOST_WIDTHS), |at: &WidthResult| {
        format!("{}, N = {}", wording.name(&at.activation, at.setup), at.width)
    });
    let mut lines = lines(results, label, depth);
    lines.retain(|(_, line)| widths.contains(&line[0].width));
    let ratio = (Axis::new("depth over width, L/N", Scale::Log), |at: &WidthResult| depth(at) / at.width as f64);
    let panels = vec![
        panel(wording, lines.clone(), (depth_axis(&wording.settings.hidden.depths), depth), wording.settings.relative),
        panel(wording, lines, ratio, true),
    ];
    Figure::new("width_depth", panels, wording.caption(results[0].trials) + &thinning_note(&widths, all, "widths"))
}

/// A panel for each depth.
pub fn across_sweep(wording: Wording<'_>, across: Across, axis: Axis, results: &[WidthResult]) -> Figure {
    let (settings, x) = (wording.settings, |at: &WidthResult| across.value(at.setup.rho, at.setup.sigma));
    let (widths, depths) = (thinned(&settings.widths, MOST_WIDTHS), thinned(&settings.hidden.depths, MOST_DEPTHS));
    let at_depth = |&depth: &usize| {
        let label = |at: &WidthResult| format!("{}, N = {}", wording.name(&at.activation, at.setup), at.width);
        let drawn: Vec<WidthResult> =
            results.iter().filter(|at| at.setup.depth == depth && widths.contains(&at.width)).cloned().collect();
        let title = if settings.hidden.depths.len() > 1 { format!("L = {depth}") } else { String::new() };
        Panel { title, ..panel(wording, lines(&drawn, label, x), (axis.clone(), x), settings.relative) }
    };
    let notes =
        thinning_note(&depths, &settings.hidden.depths, "depths") + &thinning_note(&widths, &settings.widths, "widths");
    Figure::new("width", depths.iter().map(at_depth).collect(), wording.caption(results[0].trials) + &notes)
}
