//! Predictions against labels, their calibration, the curve for one column, and finite networks against their width.

use super::Settings;
use super::limit::{Line, Predictions};
use super::wording::network_in_words;
use crate::error::one_line;
use crate::math::special::normal_quantile;
use crate::math::{largest, linspace, sorted};
use crate::report::or_nan;
use crate::report::plot::{
    Axis, Colours, Figure, HeatMap, Panel, Scale, Series, Stroke, literal, typeset, typeset_number,
};
use crate::results::{PredictResult, Predictor};
use crate::stats::interval::{Z_95, binomial, student_95};

/// More markers than this would only hide each other.
const MAX_MARKERS: usize = 600;
/// A confusion matrix names its rows up to this many.
const MAX_NAMED: usize = 30;
/// A calibration curve has up to 10 points, with at least this many rows each.
const FEWEST_IN_BIN: usize = 25;

pub fn figures(settings: &Settings, limit: &Predictions, results: &[PredictResult]) -> Vec<Figure> {
    let first = &limit.results[0];
    let setting = format!(
        "{}, noise {}, {} training rows",
        typeset(&network_in_words(settings, limit)),
        typeset_number(first.noise),
        first.train
    );
    let labelled = Vec::from_iter(limit.labels.iter().enumerate().filter_map(|(row, label)| Some((row, (*label)?))));
    let rows = if settings.has_against {
        format!("{} test points", labelled.len() / limit.coding.width())
    } else {
        "each row left out in turn".into()
    };
    let widths =
        Vec::from_iter(results.iter().filter(|result| result.model == Predictor::Finite && result.distance.is_some()));

    let mut figures = Vec::from_iter((!widths.is_empty()).then(|| {
        let has_own_noise = widths.iter().any(|result| Some(result.noise) != result.limit_noise);
        let own = if has_own_noise { " Each width is scored at its own noise." } else { "" };
        let caption =
            format!("{setting}. Means over {} networks, with 95% intervals.{own}", widths[0].trials.unwrap_or(0));
        Figure::new("predict_widths", by_width(&widths), caption)
    }));
    figures.extend(limit.line.as_ref().map(|line| {
        Figure::new("predict_curve", vec![curve(line)], format!("{setting}. The band is a new label's 95% interval."))
    }));
    if !labelled.is_empty() {
        let [fit, calibration] = match limit.coding.has_classes() {
            true => [confusion(limit, &labelled), reliability(limit, &labelled)],
            false => [against_labels(limit, &labelled), coverages(limit, &labelled)],
        };
        let cells = if limit.coding.has_classes() {
            " Numbers count rows, and colours are shares of the true class."
        } else {
            ""
        };
        figures.push(Figure::new("predict", vec![fit], format!("{setting}, {rows}.{cells}")));
        figures.push(Figure::new(
            "predict_calibration",
            vec![calibration],
            format!("{setting}, {rows}. Bands are 95% intervals."),
        ));
    }
    figures.extend(first.constant_error.map(|_| {
        let rows = if first.test > 0 { &*rows } else { "each row left out in turn" };
        Figure::new(
            "predict_baselines",
            vec![beside_baselines(limit)],
            format!("{setting}, {rows}. Intervals are 95%."),
        )
    }));
    figures
}

/// The errors that the verdicts are about.
fn beside_baselines(limit: &Predictions) -> Panel {
    let (first, linear) = (&limit.results[0], &limit.results[limit.results.len() - 1]);
    let error =
        |r: &PredictResult| if r.test > 0 { [r.test_error, r.test_error_se] } else { [r.loo_error, r.loo_error_se] };
    let models = [
        ("infinite network", Some(0), error(first)),
        ("plain ridge", None, error(linear)),
        ("a constant", None, [first.constant_error, first.constant_error_se]),
    ];
    let scale = Scale::for_values(&sorted(models.iter().filter_map(|(.., [mean, _])| *mean)), 12.0);
    let mut panel = Panel::new("", Axis::new("mean squared error", scale), Axis::new("", Scale::Index));
    for (row, (name, colour, error)) in (0..).map(f64::from).zip(models) {
        let [mean, se] = error.map(or_nan);
        panel.y.names.push(name.into());
        panel.series.push(Series {
            colour,
            ..Series::measured(0, [[mean, row, (mean - Z_95 * se).max(0.0), mean + Z_95 * se]])
        });
    }
    panel
}

fn dots(colour: usize, points: &[[f64; 2]]) -> Series {
    let thinned = points.iter().step_by(points.len().div_ceil(MAX_MARKERS).max(1)).copied();
    Series { markers: true, ..Series::line(Some(colour), Stroke::None, thinned) }
}

fn diagonal(low: f64, high: f64) -> Series {
    Series::line(None, Stroke::Dashed, [[low, low], [high, high]])
}

fn linear(x: &str, y: &str, series: Vec<Series>) -> Panel {
    Panel { series, ..Panel::new("", Axis::new(x, Scale::Linear), Axis::new(y, Scale::Linear)) }
}

fn curve(line: &Line) -> Panel {
    let band = line
        .curve
        .iter()
        .map(|&[x, mean, variance]| [x, mean, mean - Z_95 * variance.sqrt(), mean + Z_95 * variance.sqrt()]);
    let mean = Series { markers: false, ..Series::measured(0, band).joined(Stroke::Solid) };
    let x = line.column.as_ref().map_or("input".into(), |name| literal(&one_line(name)));
    linear(&x, "label", vec![dots(1, &line.training).labelled("training rows"), mean.labelled("predicted mean")])
}

fn against_labels(limit: &Predictions, labelled: &[(usize, f64)]) -> Panel {
    let points = Vec::from_iter(labelled.iter().map(|&(row, label)| [label, limit.means[row]]));
    let labels = || points.iter().map(|point| point[0]);
    linear(
        "label",
        "predicted mean",
        vec![dots(0, &points), diagonal(-largest(labels().map(|label| -label)), largest(labels()))],
    )
}

/// A share of some rows at an x, with its interval.
fn share(x: f64, hits: usize, rows: usize) -> [f64; 4] {
    let [low, high] = binomial(hits as u64, rows as u64);
    [x, hits as f64 / rows as f64, low, high]
}

fn coverages(limit: &Predictions, labelled: &[(usize, f64)]) -> Panel {
    let covered = |level: f64| {
        let reach = normal_quantile((1.0 - level) / 2.0);
        let is_inside =
            |&&(row, label): &&(usize, f64)| (label - limit.means[row]).abs() <= reach * limit.variances[row].sqrt();
        share(level, labelled.iter().filter(is_inside).count(), labelled.len())
    };
    let measured = Series::measured(0, linspace(0.1, 0.9, 9).chain([0.95, 0.99]).map(covered));
    linear("the intervals' level", "share of labels inside", vec![measured.joined(Stroke::Solid), diagonal(0.0, 1.0)])
}

fn reliability(limit: &Predictions, labelled: &[(usize, f64)]) -> Panel {
    let mut rows =
        Vec::from_iter(labelled.iter().map(|&(row, label)| (limit.probability(row), limit.class(row) as f64 == label)));
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let bins = (rows.len() / FEWEST_IN_BIN).clamp(1, 10);
    let point = |bin: usize| {
        let rows = &rows[bin * rows.len() / bins..(bin + 1) * rows.len() / bins];
        let chance = rows.iter().map(|(chance, _)| chance).sum::<f64>() / rows.len() as f64;
        share(chance, rows.iter().filter(|(_, is_right)| *is_right).count(), rows.len())
    };
    let series = vec![
        Series::measured(0, (0..bins).map(point)).joined(Stroke::Solid),
        diagonal((limit.coding.fitted() as f64).recip(), 1.0),
    ];
    linear("probability of the predicted class", "share that are right", series)
}

/// Each row is a true class. Its cells have their counts, and their shares of it as colours.
fn confusion(limit: &Predictions, labelled: &[(usize, f64)]) -> Panel {
    let classes = &limit.coding.classes;
    let mut values = vec![0.0; classes.len() * classes.len()];
    labelled
        .iter()
        .filter(|(_, label)| *label >= 0.0)
        .for_each(|&(row, label)| values[label as usize * classes.len() + limit.class(row)] += 1.0);
    let numbers = values.iter().filter(|_| classes.len() <= MAX_NAMED).map(|count| format!("{count}")).collect();
    for row in values.chunks_mut(classes.len()) {
        let total: f64 = row.iter().sum();
        row.iter_mut().for_each(|count| *count /= total);
    }
    let shown = classes.iter().filter(|_| classes.len() <= MAX_NAMED).map(|class| literal(&one_line(class)));
    let names = Vec::from_iter(shown);
    let axis = |label: &str| Axis { names: names.clone(), ..Axis::new(label, Scale::Index) };
    let places = Vec::from_iter((0..classes.len()).map(|place| place as f64));
    let heat_map = HeatMap {
        label: "share of the true class".into(),
        x: places.clone(),
        y: places,
        values,
        colours: Colours::Rising,
        numbers,
    };
    Panel { heat_map: Some(heat_map), ..Panel::new("", axis("predicted class"), axis("true class")) }
}

fn by_width(widths: &[&PredictResult]) -> Vec<Panel> {
    let width = |result: &PredictResult| result.width.unwrap_or(0) as f64;
    let panel = |label: &str, scale: Scale, pick: fn(&PredictResult) -> [Option<f64>; 2], limit: Option<f64>| {
        let point = |result: &&PredictResult| {
            let [mean, se] = pick(result).map(or_nan);
            let margin = se * student_95(result.trials.unwrap_or(0) as f64);
            [width(result), mean, mean - margin, mean + margin]
        };
        let mut panel = Panel::new("", Axis::new("width N", Scale::Log), Axis::new(label, scale));
        panel.series.push(Series::measured(0, widths.iter().map(point)).joined(Stroke::Solid));
        let level = |limit: f64| Series::line(None, Stroke::Dashed, widths.iter().map(|result| [width(result), limit]));
        panel.series.extend(limit.map(|limit| level(limit).labelled("infinite width")));
        panel
    };
    let distance = panel("distance from the limit", Scale::Log, |r| [r.distance, r.distance_se], None);
    let score = match (widths[0].limit_accuracy, widths[0].limit_error) {
        (limit @ Some(_), _) => Some(panel(
            "accuracy",
            Scale::Linear,
            |r| [r.test_accuracy.or(r.loo_accuracy), r.test_accuracy_se.or(r.loo_accuracy_se)],
            limit,
        )),
        (_, limit @ Some(_)) => Some(panel(
            "mean squared error",
            Scale::Log,
            |r| [r.test_error.or(r.loo_error), r.test_error_se.or(r.loo_error_se)],
            limit,
        )),
        _ => None,
    };
    score.into_iter().chain([distance]).collect()
}
