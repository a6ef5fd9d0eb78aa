//! What a call gives back: a report, or matrices.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use numpy::PyArray1;
use pyo3::prelude::*;
use widetail::{FittedNetwork, KernelSamples, NewLabels, Report};

use crate::figure::Figure;
use crate::spelling::Keywords;

#[pyclass(module = "widetail._native")]
#[derive(Default)]
pub struct Outcome {
    /// The text of `report.json`.
    #[pyo3(get)]
    json: String,
    /// As the command line prints it.
    #[pyo3(get)]
    text: String,
    #[pyo3(get)]
    summary: Vec<Vec<String>>,
    /// The lines above that table, and those below it.
    #[pyo3(get)]
    notes: [Vec<String>; 2],
    #[pyo3(get)]
    warnings: Vec<String>,
    #[pyo3(get)]
    folder: Option<PathBuf>,
    #[pyo3(get)]
    figures: Vec<Figure>,
    /// The time spent inside the library.
    #[pyo3(get)]
    pub seconds: f64,
    #[pyo3(get)]
    pub network: Option<Network>,
    /// For each point that is predicted.
    #[pyo3(get)]
    outside: Vec<bool>,
    matrices: Vec<Found>,
}

/// An infinite network that has learnt from its rows.
#[pyclass(frozen, from_py_object, module = "widetail._native")]
#[derive(Clone)]
pub struct Network(pub Arc<FittedNetwork>);

struct Found {
    activation: String,
    depth: usize,
    shape: Vec<usize>,
    values: Vec<f64>,
}

/// A kernel is one activation's at one depth. Its `values` are flat.
#[pyclass(frozen, get_all, module = "widetail._native")]
pub struct Matrix {
    activation: String,
    depth: usize,
    shape: Vec<usize>,
    values: Py<PyArray1<f64>>,
}

#[pymethods]
impl Outcome {
    /// NumPy takes over their memory.
    fn take_matrices(&mut self, py: Python<'_>) -> Vec<Matrix> {
        let matrix = |Found { activation, depth, shape, values }| Matrix {
            activation,
            depth,
            shape,
            values: PyArray1::from_vec(py, values).unbind(),
        };
        self.matrices.drain(..).map(matrix).collect()
    }
}

/// A finite network's kernels if one was drawn, and else the limits.
fn kernels(report: &mut Report) -> Option<Vec<Found>> {
    let results = report.kernel_results()?.to_vec();
    let found = results.into_iter().map(|result| {
        let stem = result.file.trim_end_matches(".npy").trim_end_matches("_empirical");
        let name = format!("{stem}{}", if result.layer.is_some() { "_empirical" } else { "" });
        let (shape, values) = (vec![result.points, result.columns], report.take_matrix(&name)?);
        Some(Found { activation: result.activation, depth: result.depth, shape, values })
    });
    found.collect()
}

/// The means, the variances and any probabilities.
fn predictions(report: &mut Report) -> Option<Vec<Found>> {
    let first = &report.predict_results()?[0];
    let columns = first.classes.len().max(first.outputs.len());
    let found = |values: Vec<f64>| {
        let shape = values.len().checked_div(columns).map_or(vec![values.len()], |rows| vec![rows, columns]);
        Found { activation: String::new(), depth: 0, shape, values }
    };
    Some(["mean", "variance", "probability"].iter().filter_map(|name| report.take_matrix(name)).map(found).collect())
}

impl Outcome {
    pub fn of_report(mut report: Report, spelling: Keywords) -> Self {
        let warnings = report.warnings().iter().map(|warning| spelling.warning(warning)).collect();
        if let Some(matrices) = kernels(&mut report) {
            return Self { warnings, matrices, ..Self::default() };
        }
        Self {
            matrices: predictions(&mut report).unwrap_or_default(),
            outside: report.outside(),
            json: report.to_json(),
            text: report.text(&|name| spelling.name(name)),
            summary: report.summary().to_vec(),
            notes: report.notes().map(|lines| lines.iter().map(|line| spelling.spell(line)).collect()),
            folder: report.folder().map(Path::to_owned),
            figures: report.figures().iter().map(Figure::from).collect(),
            warnings,
            ..Self::default()
        }
    }

    /// Its matrices are the means, the variances and the probabilities, flat.
    pub fn of_labels(
        NewLabels { means, variances, probabilities, warnings, .. }: NewLabels,
        spelling: Keywords,
    ) -> Self {
        let warnings = warnings.iter().map(|warning| spelling.warning(warning)).collect();
        let found = |values: Vec<f64>| Found { activation: String::new(), depth: 0, shape: vec![values.len()], values };
        Self { warnings, matrices: [means, variances, probabilities].map(found).into(), ..Self::default() }
    }

    pub fn of_samples(samples: Vec<KernelSamples>, spelling: Keywords) -> Self {
        let warnings =
            samples.iter().flat_map(|samples| &samples.warnings).map(|warning| spelling.warning(warning)).collect();
        let found = |KernelSamples { activation, depth, points, values, .. }| Found {
            activation,
            depth,
            shape: vec![values.len() / (points * points), points, points],
            values,
        };
        Self { warnings, matrices: samples.into_iter().map(found).collect(), ..Self::default() }
    }
}
