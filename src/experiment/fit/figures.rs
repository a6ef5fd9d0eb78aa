//! The worst arrays' survival curves on the axes of `tail`, and their orders.

use std::f64::consts::{LN_2, LN_10, SQRT_2};

use super::Fit;
use super::layer_maps::layer_maps;
use super::naming::{Naming, shortened};
use crate::experiment::curve::rarity_axis;
use crate::math::geomspace;
use crate::math::special::ln_normal_tail;
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke, literal};
use crate::report::{or_nan, with_error};
use crate::results::FitResult;

const MAX_CURVES: usize = 6;
const MAX_ROWS: usize = 30;
const LONGEST_NAME: usize = 60;

pub fn figures(fit: &Fit, naming: Naming, results: &[FitResult], worst_first: &[&FitResult]) -> Vec<Figure> {
    let drawn = Vec::from_iter(worst_first.iter().copied().filter(|result| result.curve.len() > 1));
    let fitted = Vec::from_iter(worst_first.iter().copied().filter(|result| result.order_se.is_some()));
    let mut figures = layer_maps(fit, naming, results);
    figures.extend((figures.is_empty() && fitted.len() > MAX_CURVES).then(|| by_name(fit, naming, &fitted)));
    figures.extend((!drawn.is_empty()).then(|| survival(naming, &drawn)));
    figures
}

fn label(naming: Naming, result: &FitResult) -> String {
    literal(&shortened(&naming.of(result), LONGEST_NAME))
}

fn survival(naming: Naming, results: &[&FitResult]) -> Figure {
    let x = Axis::new("threshold t on Z = |X − centre| / rms", Scale::Log);
    let mut panel = Panel::new("", x, rarity_axis());
    let (shown, depth) = (&results[..results.len().min(MAX_CURVES)], |log10_p| -LN_10 * or_nan(log10_p));
    for (colour, result) in shown.iter().enumerate() {
        let points = result.curve.iter().map(|at| {
            [at.t / or_nan(result.sample_rms), depth(at.log10_p), depth(at.log10_p_high), depth(at.log10_p_low)]
        });
        let order = result.order.map_or(String::new(), |order| {
            format!(": α = {}", with_error(order, or_nan(result.order_se)).replace('-', "−"))
        });
        let series = Series { markers: false, ..Series::measured(colour, points).joined(Stroke::Solid) };
        panel.series.push(series.labelled(label(naming, result)).with_numbers(order));
    }
    let law = |label: &str, stroke: Stroke, depth: fn(f64) -> f64| {
        Series::line(None, stroke, geomspace(0.01, 30.0, 200).map(|t| [t, depth(t)])).into_guide().labelled(label)
    };
    panel.series.push(law("normal law", Stroke::Dashed, |t| -LN_2 - ln_normal_tail(t)));
    panel.series.push(law("exponential law", Stroke::Dotted, |t| SQRT_2 * t));
    let which = match shown.len() < results.len() {
        true => {
            format!("The {} of the {} arrays whose peaks are largest beside their rms. ", shown.len(), results.len())
        }
        false => String::new(),
    };
    Figure::new("fit", vec![panel], format!("{which}α is the tail order. Bands are 95% intervals."))
}

/// `along` gives two points on the line at an order.
fn references(results: &[&FitResult], along: impl Fn(f64) -> [[f64; 2]; 2]) -> [Series; 3] {
    // Sparse arrays have their own, so the line is that of the typical array.
    let mut normals = Vec::from_iter(results.iter().map(|result| or_nan(result.order_normal)));
    normals.sort_by(f64::total_cmp);
    let normal = normals[normals.len() / 2];
    [
        ("normal law", Stroke::Dashed, normal),
        ("exponential law", Stroke::Dotted, 1.0),
        ("power law", Stroke::DashDot, 0.0),
    ]
    .map(|(label, stroke, order)| Series::line(None, stroke, along(order)).labelled(label))
}

fn by_name(fit: &Fit, naming: Naming, results: &[&FitResult]) -> Figure {
    let shown = &results[..results.len().min(MAX_ROWS)];
    let names = shown.iter().map(|result| label(naming, result)).collect();
    let x = Axis::new("tail order α (smaller\u{a0}is\u{a0}heavier)", Scale::Linear);
    let mut panel = Panel::new("", x, Axis { names, ..Axis::new("", Scale::Index) });
    let points = shown
        .iter()
        .enumerate()
        .map(|(row, r)| [or_nan(r.order), row as f64, or_nan(r.order_low), or_nan(r.order_high)]);
    panel.series.push(Series::measured(0, points));
    panel.series.extend(references(shown, |order| [0, shown.len() - 1].map(|row| [order, row as f64])));
    let which = (shown.len() < results.len()).then(|| format!("The worst {MAX_ROWS} of {} arrays. ", results.len()));
    let caption =
        format!("{}Tail orders above the {} quantile, with 95% intervals.", which.unwrap_or_default(), fit.level);
    Figure::new("fit_orders", vec![panel], caption)
}
