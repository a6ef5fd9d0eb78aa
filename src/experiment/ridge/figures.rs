//! The regression's figures: curves along one swept parameter, or the phase diagram.

use serde_json::Value;

use super::findings::{MATCH_WITHIN, PARAMETERS};
use super::{Model, Settings};
use crate::math::{geomspace, sorted};
use crate::report::Record;
use crate::report::plot::{Axis, Figure, HeatMap, Panel, Scale, Series, Stroke, typeset, typeset_number};
use crate::stats::interval::student_95;

/// The authors draw θα / √(1 + θα²) at this value; the paper's text gives no constant.
const BOUNDARY: f64 = 2.5;
const MOST_PANELS: usize = 16;
const STROKES: [Stroke; 4] = [Stroke::Solid, Stroke::Dashed, Stroke::DashDot, Stroke::Dotted];

type Parameter = (&'static str, &'static str);

fn values_of(results: &[Record<'_>], field: &str) -> Vec<f64> {
    sorted(results.iter().filter_map(|result| result.number(field)))
}

fn describe(result: Record<'_>, parameters: &[Parameter]) -> String {
    let value = |field: &str| result.number(field).map(typeset_number).or(result.text(field).map(typeset));
    let parts = parameters.iter().filter_map(|&(field, symbol)| Some(format!("{symbol} = {}", value(field)?)));
    parts.collect::<Vec<_>>().join(", ")
}

/// The results split by the values of some fields, in order of first appearance.
fn group<'a>(results: &[Record<'a>], fields: &[Parameter]) -> Vec<Vec<Record<'a>>> {
    let mut groups: Vec<Vec<Record<'a>>> = Vec::new();
    for &result in results {
        match groups.iter().position(|group| fields.iter().all(|(field, _)| group[0].0[field] == result.0[field])) {
            Some(at) => groups[at].push(result),
            None if groups.len() <= MOST_PANELS * MOST_PANELS => groups.push(vec![result]),
            None => {}
        }
    }
    groups
}

fn scale_for(values: &[f64], log_above: f64) -> Scale {
    if values.first().zip(values.last()).is_some_and(|(&low, &high)| low > 0.0 && high > log_above * low) {
        Scale::Log
    } else {
        Scale::Linear
    }
}

pub fn figures(settings: &Settings, results: &[Value], swept: &[Parameter]) -> Vec<Figure> {
    let results: Vec<Record<'_>> = results.iter().map(Record).collect();
    let constant = |(field, _): &Parameter| results.iter().all(|result| result.0[field] == results[0].0[field]);
    let fixed: Vec<Parameter> = PARAMETERS.into_iter().filter(constant).collect();
    let figure = |name: &str, mut panels: Vec<Panel>, remark: &str| {
        let cut = if panels.len() > MOST_PANELS {
            format!(" Only the first {MOST_PANELS} panels are drawn.")
        } else {
            String::new()
        };
        panels.truncate(MOST_PANELS);
        Figure {
            name: name.into(),
            panels,
            footnote: format!(
                "{}, {} trials.{remark}{cut}",
                describe(results[0], &fixed),
                results[0].plotted("trials")
            ),
        }
    };
    let others = |drawn: &[&str]| swept.iter().copied().filter(|(field, _)| !drawn.contains(field)).collect::<Vec<_>>();
    if ["alpha", "theta"].iter().all(|wanted| swept.iter().any(|(field, _)| field == wanted)) {
        let split = [others(&["alpha", "theta"]), vec![("activation", "σ")]].concat();
        return vec![figure(
            "ridge",
            group(&results, &split)
                .iter()
                .map(|results| phase_diagram(settings, results, describe(results[0], &split)))
                .collect(),
            "",
        )];
    }
    let along = swept
        .iter()
        .rev()
        .filter(|(field, _)| *field != "teacher")
        .max_by_key(|(field, _)| values_of(&results, field).len());
    let split = others(&along.map(|(field, _)| *field).into_iter().collect::<Vec<_>>());
    let groups = group(&results, &split);
    let errors = [("ridge", "test"), ("ridge_train", "train")].map(|(name, error)| {
        let panels = groups.iter().map(|results| {
            curves(settings, results, along.map(|(field, _)| *field), error, describe(results[0], &split))
        });
        let panels: Vec<Panel> = panels.collect();
        let zero_is_lost = |panel: &Panel| {
            panel.x.scale == Scale::Log
                && panel.series.iter().flat_map(|series| &series.points).any(|point| point[0] == 0.0)
        };
        let lost = if panels.iter().any(zero_is_lost) { " The point at 0 is off the logarithmic axis." } else { "" };
        figure(name, panels, &format!(" Intervals are 95%.{lost}"))
    });
    errors.into()
}

fn curves(settings: &Settings, results: &[Record<'_>], along: Option<&str>, error: &str, title: String) -> Panel {
    let (label, field, per) = match along {
        Some("k") => ("features per sample, k / m", "k", "m"),
        Some("m") => ("samples per feature, m / k", "m", "k"),
        Some("flip") => ("input–label correlation, ‖mean(xy)‖", "correlation", ""),
        Some("n") => ("dimension n", "n", ""),
        Some("theta") => ("spike θ", "theta", ""),
        Some("alpha") => ("alignment α", "alpha", ""),
        Some("lambda") => ("penalty λ", "lambda", ""),
        Some(other) => ("input noise", other, ""),
        None => ("model, in the legend's order", "", ""),
    };
    let x = |result: &Record<'_>, place: usize| {
        if along.is_some() { result.plotted(field) / result.number(per).unwrap_or(1.0) } else { (place + 1) as f64 }
    };
    let (mean, se) = (format!("{error}_mean"), format!("{error}_se"));
    let x_scale = match values_of(results, field)[..] {
        _ if along.is_none() => Scale::Index,
        _ if field == "correlation" => Scale::Linear,
        // A sweep from zero over many decades is logarithmic too. The footnote owns up to the lost point.
        [0.0, low, .., high] if high > 1e3 * low => Scale::Log,
        ref values => scale_for(values, 15.0),
    };
    let y = Axis::new(
        if error == "test" { "test error" } else { "training error" },
        scale_for(&values_of(results, &mean), 12.0),
    );
    let mut panel = Panel::new(title, Axis::new(label, x_scale), y);
    let (activations, models) = (settings.activations.len(), &settings.models);
    let (mut oracles, mut drawn) = (0, 0);
    for (at, results) in group(results, &[("activation", ""), ("model", "")]).iter().enumerate() {
        let (activation, model) = (at / models.len(), models[at % models.len()]);
        if model.is_oracle() && activation > 0 {
            continue;
        }
        let kind = models[..at % models.len()].iter().filter(|model| !model.is_oracle()).count();
        let name = typeset(settings.activations[activation].name());
        // With several activations, colour says which, and the line says which model.
        let (colour, stroke, label) = match activations {
            _ if along.is_none() => {
                (drawn, Stroke::None, if model.is_oracle() { model.to_string() } else { format!("{name}, {model}") })
            }
            1 => (at, STROKES[usize::from(model.orders().is_some())], model.to_string()),
            _ if model.is_oracle() => (activations + oracles, Stroke::Solid, model.to_string()),
            _ => (activation, STROKES[kind % STROKES.len()], format!("{name}, {model}")),
        };
        let points = results.iter().map(|result| {
            let (value, margin) = (result.plotted(&mean), student_95(result.plotted("trials")) * result.plotted(&se));
            [x(result, drawn), value, value - margin, value + margin]
        });
        let markers = activations == 1 || matches!(stroke, Stroke::Solid | Stroke::None);
        panel.series.push(Series { markers, ..Series::measured(colour, points) }.joined(stroke).labelled(label));
        if error == "test" && model == Model::Rfm && settings.theory {
            let theory = Series::line(
                None,
                Stroke::Dotted,
                results.iter().map(|result| [x(result, drawn), result.plotted("test_theory")]),
            );
            panel.series.push(Series { markers: along.is_none(), ..theory }.labelled(if activation == 0 {
                "theory for rfm (approximate)"
            } else {
                ""
            }));
        }
        (oracles, drawn) = (oracles + usize::from(model.is_oracle()), drawn + 1);
    }
    panel
}

fn phase_diagram(settings: &Settings, results: &[Record<'_>], title: String) -> Panel {
    let compared = [Model::Rfm, Model::NoisyLinear].iter().all(|model| settings.models.contains(model));
    let (model, field, factor) =
        if compared { (Model::NoisyLinear, "relative_gap", 100.0) } else { (settings.models[0], "test_mean", 1.0) };
    let (x, y) = (values_of(results, "alpha"), values_of(results, "theta"));
    let mut values = vec![f64::NAN; x.len() * y.len()];
    for result in results.iter().filter(|result| result.text("model") == Some(&model.to_string())) {
        let place = |values: &[f64], field: &str| values.partition_point(|&value| value < result.plotted(field));
        values[place(&y, "theta") * x.len() + place(&x, "alpha")] = factor * result.plotted(field);
    }
    let mut panel =
        Panel::new(title, Axis::new("alignment α", Scale::Linear), Axis::new("spike θ", scale_for(&y, 15.0)));
    let thetas = geomspace(BOUNDARY * BOUNDARY * 1.01, y[y.len() - 1].max(10.0) * 2.0, 200);
    let sides = [(1.0, "θα / √(1 + θα^{2}) = 2.5, by convention"), (-1.0, "")];
    for (side, label) in sides.into_iter().take(1 + usize::from(x[0] < 0.0)) {
        let boundary =
            thetas.clone().map(|theta| [side * BOUNDARY / (theta * (theta - BOUNDARY * BOUNDARY)).sqrt(), theta]);
        panel.series.push(Series::line(Some(1), Stroke::Solid, boundary).labelled(label).into_guide());
    }
    let label =
        if compared { "noisy-linear's gap, % (capped at 100)".into() } else { format!("test error of {model}") };
    let mut heat_map = HeatMap { label, x, y, values };
    let contour =
        Series::line(None, Stroke::Solid, heat_map.contour(100.0 * MATCH_WITHIN)).labelled("measured 5% contour");
    if compared {
        panel.series.push(contour.into_guide());
        // The gap reaches thousands of percent, which would leave the transition in one colour.
        heat_map.values.iter_mut().for_each(|gap| *gap = gap.clamp(-100.0, 100.0));
    }
    Panel { heat_map: Some(heat_map), ..panel }
}
