//! From kernel matrices to their results and figures.

use serde::Serialize;

use crate::error::Result;
use crate::experiment::layer::Network;
use crate::math::largest;
use crate::math::linalg::{dot, operator_norm};
use crate::model::activation::Activation;
use crate::report::plot::{Axis, Colours, Figure, HeatMap, Panel, Scale, typeset};
use crate::report::summary::Column;
use crate::report::{Findings, Report, known};
use crate::watch::Watch;

/// A summary of one activation's kernel. It serialises to an entry of the report's `results`.
/// [`Report::matrix`] gives the kernel itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct KernelResult {
    /// Its name or expression.
    pub activation: String,
    /// P, for a P × P kernel.
    pub points: usize,
    /// How the entries were found.
    pub method: &'static str,
    /// The least entry.
    pub min: Option<f64>,
    /// The largest entry.
    pub max: Option<f64>,
    /// The name of its `.npy` file.
    pub file: String,
    /// If a finite layer was drawn.
    #[serde(flatten)]
    pub layer: Option<LayerDeviation>,
}

/// How far one layer's kernel Q lies from the limit K.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LayerDeviation {
    /// Its neurons.
    pub width: usize,
    /// The largest entry of |Q − K|.
    pub deviation_max: Option<f64>,
    /// The Frobenius norm of Q − K.
    pub deviation_frobenius: Option<f64>,
    /// The operator norm of Q − K.
    pub deviation_operator: Option<f64>,
}

impl Report {
    /// One result for each activation, if this is a report of [`Kernel`](crate::Kernel).
    pub fn kernel_results(&self) -> Option<&[KernelResult]> {
        self.findings.results.of()
    }
}

/// One activation's matrices, in row order.
pub struct Found<'a> {
    pub phi: &'a Activation,
    pub limit: Vec<f64>,
    pub method: &'static str,
    /// A layer's width and kernel.
    pub drawn: Option<(usize, Vec<f64>)>,
}

pub fn findings(layer: &Network, found: Vec<Found<'_>>, watch: &Watch) -> Result<Findings> {
    let (mut results, mut warnings, mut figures, mut matrices) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let (columns, phase) = (columns(found[0].drawn.is_some()), watch.begin("measuring the deviation", 0));
    for (at, Found { phi, limit, method, drawn }) in found.into_iter().enumerate() {
        warnings.extend(failed_entries(phi, &limit));
        let name = if at == 0 { "kernel".to_owned() } else { format!("kernel_{at}") };
        let [min, max] = [-1.0, 1.0].map(|side| known(side * largest(limit.iter().map(|entry| side * entry))));
        let (activation, points, file) = (phi.to_string(), layer.rows, format!("{name}.npy"));
        let mut result = KernelResult { activation, points, method, min, max, file, layer: None };
        let title = format!("Limiting kernel of {}", typeset(phi.name()));
        let mut panels = vec![heat_map(title, "K_{ij}", &limit, Colours::Rising)];
        if let Some((width, finite)) = drawn {
            let gap: Vec<f64> = finite.iter().zip(&limit).map(|(q, k)| q - k).collect();
            result.layer = Some(LayerDeviation {
                width,
                deviation_max: known(largest(gap.iter().map(|entry| entry.abs()))),
                deviation_frobenius: known(dot(&gap, &gap).sqrt()),
                deviation_operator: known(operator_norm(&gap, points, || phase.advance(0))?),
            });
            panels.push(heat_map(format!("One layer, N = {width}"), "Q_{ij}", &finite, Colours::Rising));
            panels.push(heat_map("Difference".into(), "Q_{ij} − K_{ij}", &gap, Colours::Signed));
            matrices.push((format!("{name}_empirical"), finite));
        }
        results.push(result);
        figures.push(Figure::new(&name, panels, format!("{}.", layer.caption(false))));
        matrices.push((name, limit));
    }
    let note = (!layer.is_gaussian()).then(|| "K is the limit for Gaussian f32 weights, for comparison.".into());
    let notes = note.into_iter().collect();
    Ok(Findings { keys: &["activation"], notes, warnings, figures, matrices, ..Findings::new(results, &columns) })
}

fn columns(with_layer: bool) -> Vec<Column<KernelResult>> {
    let mut columns = vec![
        Column::new("activation", |r: &KernelResult| r.activation.clone()),
        Column::new("points", |r: &KernelResult| r.points),
        Column::new("method", |r: &KernelResult| r.method),
        Column::new("least entry", |r: &KernelResult| r.min),
        Column::new("largest entry", |r: &KernelResult| r.max),
        Column::new("file", |r: &KernelResult| r.file.clone()),
    ];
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

/// Names the entries whose quadrature failed.
fn failed_entries(phi: &Activation, limit: &[f64]) -> Option<String> {
    const LISTED: usize = 5;
    let size = limit.len().isqrt();
    let failed = || (0..limit.len()).filter(|&at| limit[at].is_nan() && at % size <= at / size);
    let listed: Vec<String> = failed().take(LISTED).map(|at| format!("({}, {})", at / size, at % size)).collect();
    let more = failed().count().checked_sub(LISTED + 1).map_or(String::new(), |more| format!(" and {} more", more + 1));
    (!listed.is_empty())
        .then(|| format!("{phi}: entries {}{more} could not be integrated to 1e-8, and are NaN", listed.join(", ")))
}

fn heat_map(title: String, label: &str, values: &[f64], colours: Colours) -> Panel {
    let places: Vec<f64> = (0..values.len().isqrt()).map(|place| place as f64).collect();
    let heat_map =
        Some(HeatMap { label: label.into(), x: places.clone(), y: places, values: values.to_vec(), colours });
    Panel { heat_map, ..Panel::new(title, Axis::new("point j", Scale::Index), Axis::new("point i", Scale::Index)) }
}
