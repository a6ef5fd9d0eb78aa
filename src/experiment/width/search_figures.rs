//! The figures of a search for a width.

use super::depth_figures::depth_axis;
use super::figures::width_axis;
use super::settings::{Goal, Settings};
use super::wording::Wording;
use crate::experiment::sweep::{in_panels, lines};
use crate::report::or_nan;
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke, typeset_number};
use crate::results::ToleranceResult;

pub fn figures(variants: &[Settings], goal: Goal, results: &[ToleranceResult]) -> Vec<Figure> {
    let (wording, trials) = (Wording::new(variants), results.iter().map(|result| result.trials).max().unwrap_or(0));
    let [tolerance, failure] = [goal.tolerance, goal.failure].map(typeset_number);
    let aim = format!(
        "{}. Each width has P({} ≥ {tolerance}) ≤ {failure}, at 95% confidence.{}",
        wording.setting(),
        wording.measured(),
        wording.definitions()
    );
    let aim = match results.iter().filter(|result| result.required_width.is_none()).count() {
        0 => aim,
        missing => {
            format!("{aim} No width was confirmed for {missing} of the {} settings, which are left out.", results.len())
        }
    };
    if let Some(across) = wording.axes.across {
        let panels = required(
            wording,
            results,
            |at| wording.name_at_depth(at),
            across.axis(variants),
            |at| across.value(at.setup.rho, at.setup.sigma),
        );
        return vec![Figure::new("width", panels, aim)];
    }
    let mut figures = vec![match trials {
        0 => Figure::new(
            "width",
            vec![brackets(wording, results)],
            aim.clone() + " Bars reach down to the smallest width that is not ruled out.",
        ),
        _ => Figure::new("width", vec![ladders(wording, goal, results)], wording.caption(trials)),
    }];
    if wording.has_several_depths() {
        let panels = required(
            wording,
            results,
            |at| wording.name(at),
            depth_axis(&wording.depths()),
            |at| at.setup.depth as f64,
        );
        figures.push(Figure::new("width_depth", panels, aim));
    }
    figures
}

fn required(
    wording: Wording<'_>,
    results: &[ToleranceResult],
    label: impl Fn(&ToleranceResult) -> String,
    axis: Axis,
    x: impl Fn(&ToleranceResult) -> f64,
) -> Vec<Panel> {
    let groups = in_panels(lines(results, label, &x), |at| wording.first_word(at));
    let panels = groups.into_iter().map(|(title, lines)| {
        let mut panel = Panel::new(title, axis.clone(), Axis::new("required width N", Scale::Log));
        for (colour, (label, line)) in lines.into_iter().enumerate() {
            let points =
                line.iter().map(|at| [x(at), required_width(at), at.required_width_low as f64, required_width(at)]);
            panel.series.push(Series::measured(colour, points).joined(Stroke::Dotted).labelled(label));
        }
        panel
    });
    panels.collect()
}

fn required_width(result: &ToleranceResult) -> f64 {
    result.required_width.map_or(f64::NAN, |width| width as f64)
}

/// A row for each result, where there is no ladder to draw.
fn brackets(wording: Wording<'_>, results: &[ToleranceResult]) -> Panel {
    let name = |at: &ToleranceResult| match at.required_width {
        Some(_) => wording.name_at_depth(at),
        None => format!("{} (at least)", wording.name_at_depth(at)),
    };
    let rows = Axis { names: results.iter().map(name).collect(), ..Axis::new("", Scale::Index) };
    let mut panel = Panel::new("", Axis::new("required width N", Scale::Log), rows);
    for (row, at) in results.iter().enumerate() {
        let (low, high) = (at.required_width_low as f64, required_width(at));
        panel.series.push(Series::measured(row, [[high.max(low), row as f64, low, high]]));
    }
    panel
}

fn ladders(wording: Wording<'_>, goal: Goal, results: &[ToleranceResult]) -> Panel {
    let y = Axis::new(&format!("P({} ≥ {})", wording.measured(), typeset_number(goal.tolerance)), Scale::Log);
    let mut panel = Panel::new("", width_axis(), y);
    for (colour, result) in results.iter().enumerate() {
        let required = result.required_width.map(|width| width as f64);
        // The ladder also holds the rungs around the other activations' answers.
        let near = result
            .ladder
            .iter()
            .filter(|rung| required.is_none_or(|width| (rung.width as f64 / width).ln().abs() < 0.5));
        let points =
            near.map(|rung| [Some(rung.width as f64), rung.failure, rung.failure_low, rung.failure_high].map(or_nan));
        let answer = required.map_or("none confirmed".into(), |width| format!("N = {width} suffices"));
        panel.series.push(
            Series::measured(colour, points)
                .labelled(wording.name_at_depth(result))
                .with_numbers(format!(": {answer}")),
        );
        panel.series.extend(required.map(|width| {
            Series::line(Some(colour), Stroke::Dotted, [[width, 1e-3 * goal.failure], [width, 1.0]]).into_guide()
        }));
    }
    let target = [1.0, 1e9].map(|width| [width, goal.failure]);
    panel.series.push(Series::line(None, Stroke::Dashed, target).labelled("failure allowed").into_guide());
    panel
}
