//! Survival curves on the axes of `tail`, and the order against the layer.

use std::f64::consts::{LN_2, LN_10, SQRT_2};

use super::Fit;
use super::naming::Naming;
use crate::experiment::curve::rarity_axis;
use crate::experiment::sweep::lines;
use crate::math::geomspace;
use crate::math::special::ln_normal_tail;
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke, literal};
use crate::report::{or_nan, with_error};
use crate::results::FitResult;

const MAX_CURVES: usize = 6;
/// As many as the palette has colours.
const MAX_KINDS: usize = 7;
const MAX_ROWS: usize = 30;
const FEWEST_LAYERS: usize = 3;

pub fn figures(fit: &Fit, naming: Naming, results: &[FitResult]) -> Vec<Figure> {
    let drawn = Vec::from_iter(results.iter().filter(|result| result.curve.len() > 1));
    let fitted = Vec::from_iter(results.iter().filter(|result| result.order_se.is_some()));
    let orders =
        by_layer(fit, naming, &fitted).or_else(|| (fitted.len() > MAX_CURVES).then(|| by_name(fit, naming, &fitted)));
    orders.into_iter().chain((!drawn.is_empty()).then(|| survival(naming, &drawn))).collect()
}

/// Of many, some of the larger half, from the heaviest tail to the lightest.
fn representatives<'a>(results: &[&'a FitResult]) -> Vec<&'a FitResult> {
    let mut chosen = results.to_vec();
    if chosen.len() <= MAX_CURVES {
        return chosen;
    }
    chosen.sort_by_key(|result| std::cmp::Reverse(result.samples));
    let typical = chosen[chosen.len() / 4].samples;
    chosen.truncate(chosen.partition_point(|result| 10 * result.samples >= typical).max(MAX_CURVES));
    chosen.sort_by(|a, b| or_nan(a.order).total_cmp(&or_nan(b.order)));
    (0..MAX_CURVES).map(|nth| chosen[nth * (chosen.len() - 1) / (MAX_CURVES - 1)]).collect()
}

fn survival(naming: Naming, results: &[&FitResult]) -> Figure {
    let x = Axis::new("threshold t on Z = |X − centre| / rms", Scale::Log);
    let mut panel = Panel::new("", x, rarity_axis());
    let (shown, depth) = (representatives(results), |log10_p| -LN_10 * or_nan(log10_p));
    for (colour, result) in shown.iter().enumerate() {
        let points = result.curve.iter().map(|at| {
            [at.t / or_nan(result.sample_rms), depth(at.log10_p), depth(at.log10_p_high), depth(at.log10_p_low)]
        });
        let order = result.order.map_or(String::new(), |order| {
            format!(": α = {}", with_error(order, or_nan(result.order_se)).replace('-', "−"))
        });
        let series = Series { markers: false, ..Series::measured(colour, points).joined(Stroke::Solid) };
        panel.series.push(series.labelled(literal(&naming.of(result))).with_numbers(order));
    }
    let law = |label: &str, stroke: Stroke, depth: fn(f64) -> f64| {
        Series::line(None, stroke, geomspace(0.01, 30.0, 200).map(|t| [t, depth(t)])).into_guide().labelled(label)
    };
    panel.series.push(law("normal law", Stroke::Dashed, |t| -LN_2 - ln_normal_tail(t)));
    panel.series.push(law("exponential law", Stroke::Dotted, |t| SQRT_2 * t));
    let which = match shown.len() < results.len() {
        true => format!("{} of the {} arrays, from the heaviest tail to the lightest. ", shown.len(), results.len()),
        false => String::new(),
    };
    Figure::new("fit", vec![panel], format!("{which}α is the tail order. Bands are 95% intervals."))
}

/// The first number in a name, and the name with a star in its place.
fn layer_and_kind(name: &str) -> Option<(u32, String)> {
    let (before, rest) = name.split_at(name.find(|letter: char| letter.is_ascii_digit())?);
    let after = rest.trim_start_matches(|letter: char| letter.is_ascii_digit());
    Some((rest[..rest.len() - after.len()].parse().ok()?, format!("{before}*{after}")))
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

fn order_axis() -> Axis {
    Axis::new("tail order α (smaller\u{a0}is\u{a0}heavier)", Scale::Linear)
}

fn caption(fit: &Fit, which: Option<String>) -> String {
    format!("{}Tail orders above the {} quantile, with 95% intervals.", which.unwrap_or_default(), fit.level)
}

fn by_layer(fit: &Fit, naming: Naming, results: &[&FitResult]) -> Option<Figure> {
    let placed = |result: &&FitResult| {
        let (layer, kind) = layer_and_kind(&result.name)?;
        let [order, low, high] = [result.order, result.order_low, result.order_high].map(or_nan);
        Some((naming.with_file(result, &kind), result.samples, [layer.into(), order, low, high]))
    };
    let placed = Vec::from_iter(results.iter().filter_map(placed));
    let mut kinds = lines(&placed, |(kind, ..)| kind.clone(), |(.., point)| point[0]);
    kinds.retain(|(_, line)| line.len() >= FEWEST_LAYERS);
    // The wide intervals of biases and gains would hide the matrices'.
    let (all, size) = (kinds.len(), |line: &[&(String, u64, [f64; 4])]| line[0].1);
    let mut sizes = Vec::from_iter(kinds.iter().map(|(_, line)| size(line)));
    sizes.sort_unstable_by(|a, b| b.cmp(a));
    let least = (sizes.first()? / 100).max(sizes.get(MAX_KINDS - 1).map_or(0, |&size| size));
    kinds.retain(|(_, line)| size(line) >= least);
    kinds.truncate(MAX_KINDS);

    let mut panel = Panel::new("", Axis::new("layer", Scale::Index), order_axis());
    for (colour, (kind, line)) in kinds.iter().enumerate() {
        // Bands would hide each other, so each point has a bar, and the kinds stand a little apart.
        let shift = 0.5 * ((colour as f64 + 0.5) / kinds.len() as f64 - 0.5);
        let points = line.iter().map(|&&(.., [layer, order, low, high])| [layer + shift, order, low, high]);
        let bars = points.clone().map(|point| Series { markers: false, ..Series::measured(colour, [point]) });
        let joined = Series { band: Vec::new(), ..Series::measured(colour, points).joined(Stroke::Solid) };
        panel.series.extend(bars.chain([joined.labelled(literal(kind))]));
    }
    let layers = || panel.series.iter().flat_map(|series| &series.points).map(|point| point[0]);
    let ends = [layers().reduce(f64::min)?, layers().reduce(f64::max)?];
    panel.series.extend(references(results, |order| ends.map(|layer| [layer, order])));
    let which = (kinds.len() < all).then(|| format!("The {} largest of {all} kinds of tensor. ", kinds.len()));
    Some(Figure::new("fit_orders", vec![panel], caption(fit, which)))
}

fn by_name(fit: &Fit, naming: Naming, results: &[&FitResult]) -> Figure {
    let shown = &results[..results.len().min(MAX_ROWS)];
    let names = shown.iter().map(|result| literal(&naming.of(result))).collect();
    let mut panel = Panel::new("", order_axis(), Axis { names, ..Axis::new("", Scale::Index) });
    let points = shown
        .iter()
        .enumerate()
        .map(|(row, r)| [or_nan(r.order), row as f64, or_nan(r.order_low), or_nan(r.order_high)]);
    panel.series.push(Series::measured(0, points));
    panel.series.extend(references(shown, |order| [0, shown.len() - 1].map(|row| [order, row as f64])));
    let which = (shown.len() < results.len()).then(|| format!("The first {MAX_ROWS} of {} arrays. ", results.len()));
    Figure::new("fit_orders", vec![panel], caption(fit, which))
}
