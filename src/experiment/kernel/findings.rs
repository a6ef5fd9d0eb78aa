//! From kernel matrices to their results and figures.

use std::ops::Range;

use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::experiment::layer::{FirstLayer, Varied};
use crate::experiment::network_spec::NetworkSpec;
use crate::math::linalg::{dot, operator_norm};
use crate::math::{are_finite, largest};
use crate::message::{Message, message};
use crate::model::Activation;
use crate::report::matrix::EMPIRICAL;
use crate::report::plot::{Axis, Colours, Figure, HeatMap, Panel, Scale, typeset};
use crate::report::summary::Column;
use crate::report::{Findings, Matrix, known};
use crate::results::{KernelResult, LayerDeviation};
use crate::watch::Watch;

/// A heat map has no more cells than this along a side, and shows the means of blocks beyond that.
const MAX_CELLS: usize = 1024;

/// One activation's matrices at one depth, in row order.
pub struct Found<'a> {
    pub phi: &'a Activation,
    pub layer: &'a FirstLayer,
    pub depth: usize,
    pub limit: Vec<f64>,
    /// A width, and the kernels of networks of it.
    pub drawn: Option<(usize, Vec<f64>)>,
    /// How far that can be off at two points that f32 cannot tell apart.
    pub unresolved: f64,
    /// Why there is no limit, or no drawn kernel.
    pub overflow: Option<Error>,
}

pub fn findings(spec: &NetworkSpec, found: Vec<Found<'_>>, is_symmetric: bool, watch: &Watch) -> Result<Findings> {
    let (mut results, mut warnings, mut figures, mut matrices) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let (layer, phase) = (found[0].layer, watch.begin("measuring the deviation", 0));
    let varied = Varied::among(found.iter().map(|found| found.layer));
    let columns = columns(spec, varied, is_symmetric, found.iter().any(|found| found.drawn.is_some()));
    let mut notes = Vec::from_iter(spec.network.as_ref().map(|text| message!("The network is {text}.")));
    for (at, found) in found.into_iter().enumerate() {
        let Found { phi, layer, depth, limit, drawn, overflow, .. } = found;
        let what = if limit.is_empty() { "is left out" } else { "has no drawn network" };
        warnings.extend(overflow.map(|cause| message!("{phi}, L = {depth} {what}: {cause}")));
        let outline = NetworkSpec { depths: vec![depth], ..spec.clone() }.outline(phi, layer)?;
        if limit.is_empty() || (outline.obstacle.is_some() && drawn.is_none()) {
            continue;
        }
        let method = match outline.obstacle {
            Some(_) => "one finite network",
            None if outline.needs_quadrature => "Hermite series and quadrature",
            None => "closed form",
        };
        // With no limit, the network's own kernel takes its place.
        let (limit, own_width, drawn) = match (&outline.obstacle, drawn) {
            (Some(_), Some((width, finite))) => (finite, Some(width), None),
            (_, drawn) => (limit, None, drawn),
        };
        notes.extend(
            outline.obstacle.map(|cause| {
                message!("There is no infinite-width limit, so this is one network's own kernel: {cause}.")
            }),
        );
        let shape @ [points, columns] = [layer.rows, limit.len() / layer.rows];
        warnings.extend(failed_entries(phi, &limit, columns, is_symmetric));
        let name = if at == 0 { "kernel".to_owned() } else { format!("kernel_{at}") };
        let name = if own_width.is_some() { name + EMPIRICAL } else { name };
        let [min, max] = extremes(&limit).map(known);
        let (kernel, sigma, bias) = (spec.kernel, layer.sigma, layer.bias);
        let mut result = KernelResult {
            activation: phi.to_string(),
            network: spec.text(phi, depth),
            points,
            columns,
            depth,
            kernel,
            sigma,
            bias,
            method,
            min,
            max,
            file: format!("{name}.npy"),
            layer: own_width.map(|width| LayerDeviation {
                width,
                deviation_max: None,
                deviation_frobenius: None,
                deviation_operator: None,
            }),
        };
        let heat_map =
            |title: String, label: &str, values: &[f64], colours| heat_map(title, label, values, shape, colours);
        let (title, label) = match own_width {
            Some(width) => (format!("One network, N = {width}"), "Q_{ij}"),
            None => (format!("Limiting kernel of {}", typeset(phi.name())), "K_{ij}"),
        };
        let mut panels = vec![heat_map(title, label, &limit, Colours::Rising)];
        if let Some((width, finite)) = drawn {
            let gap: Vec<f64> = finite.iter().zip(&limit).map(|(q, k)| q - k).collect();
            result.layer = Some(LayerDeviation {
                width,
                deviation_max: known(largest(gap.iter().map(|entry| entry.abs()))),
                deviation_frobenius: known(dot(&gap, &gap).sqrt()),
                deviation_operator: known(operator_norm(&gap, points, || phase.advance(0))?),
            });
            let what = if spec.is_one_layer() { "layer" } else { "network" };
            panels.push(heat_map(format!("One {what}, N = {width}"), "Q_{ij}", &finite, Colours::Rising));
            panels.push(heat_map("Difference".into(), "Q_{ij} − K_{ij}", &gap, Colours::Signed));
            matrices.push(Matrix { name: format!("{name}{EMPIRICAL}"), shape: shape.into(), values: finite });
        }
        results.push(result);
        let network = NetworkSpec { depths: vec![depth], ..spec.clone() }.caption();
        figures.push(Figure::new(&name, panels, format!("{}{network}.", layer.caption(false, Varied::default()))));
        matrices.push(Matrix { name, shape: shape.into(), values: limit });
    }
    notes.extend((!layer.is_gaussian()).then(|| "K is the limit for Gaussian f32 weights, for comparison.".into()));
    notes.dedup();
    Ok(Findings { keys: &["activation"], notes, warnings, figures, matrices, ..Findings::new(results, &columns) })
}

fn columns(spec: &NetworkSpec, varied: Varied, is_symmetric: bool, with_layer: bool) -> Vec<Column<KernelResult>> {
    let mut columns = vec![
        Column::new("activation", |r: &KernelResult| r.activation.clone()),
        Column::new("points", |r: &KernelResult| r.points),
        Column::new("method", |r: &KernelResult| r.method),
        Column::new("least entry", |r: &KernelResult| r.min),
        Column::new("largest entry", |r: &KernelResult| r.max),
        Column::new("file", |r: &KernelResult| r.file.clone()),
    ];
    columns.splice(2..2, (!is_symmetric).then(|| Column::new("against", |r: &KernelResult| r.columns)));
    columns.splice(1..1, spec.has_depth().then(|| Column::new("depth", |r: &KernelResult| r.depth)));
    columns
        .splice(1..1, (!spec.is_one_layer() || varied.sigma).then(|| Column::new("sigma", |r: &KernelResult| r.sigma)));
    if with_layer {
        columns.extend([
            Column::new("width", |r: &KernelResult| Some(r.layer?.width)),
            Column::new("max |Q - K|", |r: &KernelResult| r.layer?.deviation_max),
            Column::new("Frobenius", |r: &KernelResult| r.layer?.deviation_frobenius),
            Column::new("operator", |r: &KernelResult| r.layer?.deviation_operator),
        ]);
    }
    columns
}

/// The least and the greatest, passing over NaN.
fn extremes(values: &[f64]) -> [f64; 2] {
    let of_piece = |piece: &[f64]| {
        let mut lanes = [[f64::INFINITY; 8], [f64::NEG_INFINITY; 8]];
        let (whole, rest) = piece.as_chunks::<8>();
        let mut take = |lane: usize, value: f64| {
            lanes[0][lane] = if value < lanes[0][lane] { value } else { lanes[0][lane] };
            lanes[1][lane] = if value > lanes[1][lane] { value } else { lanes[1][lane] };
        };
        whole.iter().for_each(|values| (0..8).for_each(|lane| take(lane, values[lane])));
        rest.iter().for_each(|&value| take(0, value));
        [-largest(lanes[0].map(|least| -least)), largest(lanes[1])]
    };
    let none = || [f64::INFINITY, f64::NEG_INFINITY];
    values.par_chunks(1 << 16).map(of_piece).reduce(none, |a, b| [a[0].min(b[0]), a[1].max(b[1])])
}

/// Names the entries whose quadrature failed.
fn failed_entries(phi: &Activation, limit: &[f64], size: usize, is_symmetric: bool) -> Option<Message> {
    const LISTED: usize = 5;
    if are_finite(limit) {
        return None;
    }
    let failed = || (0..limit.len()).filter(|&at| limit[at].is_nan() && (!is_symmetric || at % size <= at / size));
    let listed: Vec<String> = failed().take(LISTED).map(|at| format!("({}, {})", at / size, at % size)).collect();
    let more = failed().count().checked_sub(LISTED + 1).map_or(String::new(), |more| format!(" and {} more", more + 1));
    (!listed.is_empty())
        .then(|| message!("{phi}: entries {}{more} could not be integrated to 1e-8, and are NaN", listed.join(", ")))
}

fn heat_map(title: String, label: &str, values: &[f64], shape: [usize; 2], colours: Colours) -> Panel {
    // Differences would cancel in a mean.
    let sides = shape.map(|len| if colours == Colours::Signed { 1 } else { len.div_ceil(MAX_CELLS) });
    let blocks = |axis: usize| {
        (0..shape[axis]).step_by(sides[axis]).map(move |start| start..shape[axis].min(start + sides[axis]))
    };
    let [y, x] = [0, 1].map(|axis| blocks(axis).map(|block| 0.5 * (block.start + block.end - 1) as f64).collect());
    let means = |rows: Range<usize>| {
        let mut sums = vec![0.0; shape[1]];
        rows.clone()
            .for_each(|row| sums.iter_mut().zip(&values[row * shape[1]..]).for_each(|(sum, value)| *sum += value));
        blocks(1).map(move |columns| sums[columns.clone()].iter().sum::<f64>() / (rows.len() * columns.len()) as f64)
    };
    let values = Vec::from_iter(blocks(0)).into_par_iter().flat_map_iter(means).collect();
    let heat_map = Some(HeatMap { label: label.into(), x, y, values, colours, numbers: Vec::new() });
    Panel { heat_map, ..Panel::new(title, Axis::new("point j", Scale::Index), Axis::new("point i", Scale::Index)) }
}
