//! The limiting kernel on the user's points, and one finite layer's beside it.

use serde_json::json;

use super::layer::{Layer, Network, Points};
use super::{DEFAULT_SEED, built_ins, require_activations};
use crate::backend::cpu::{self, require_memory};
use crate::backend::{Backend, Device, DeviceInfo};
use crate::error::{Error, Result, require};
use crate::math::largest;
use crate::math::linalg::{dot, operator_norm};
use crate::model::activation::Activation;
use crate::report::plot::{Axis, Figure, HeatMap, Panel, Scale, typeset};
use crate::report::{Column, Findings, Report, extend};
use crate::rng::counter::MAX_NEURONS;
use crate::run::driver;
use crate::run::engine::Engine;
use crate::run::options::RunOptions;
use crate::theory::kernel::{require_finite, require_moments, require_no_overflow};
use crate::theory::kernel_matrix::kernel_matrix;

/// K in row order, and the method that gave it.
type Limit = (Vec<f64>, &'static str);

/// The P × P kernel K = E φ(Xᵢ)φ(Xⱼ) of an infinitely wide layer.
///
/// ```
/// use widetail::{Kernel, RunOptions, Table};
///
/// let mut kernel = Kernel::default();
/// kernel.layer.inputs = Some(Table::from_values(vec![1.0, 0.0, 0.0, 2.0], 2)?.into());
/// let report = kernel.run(&RunOptions::default())?;
/// assert!((report.matrix("kernel").unwrap()[3] - 2.0).abs() < 1e-12);
/// # Ok::<(), widetail::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Kernel {
    /// By default, ReLU. The second's matrix is `kernel_1`, and so on.
    pub activations: Vec<Activation>,
    /// The points and the weights.
    pub layer: Layer,
    /// Also draw one layer of this width, as the matrix `kernel_empirical`.
    pub width: Option<usize>,
    /// The generator's key.
    pub seed: u64,
}

impl Default for Kernel {
    fn default() -> Self {
        Self { activations: built_ins(&["relu"]), layer: Layer::default(), width: None, seed: DEFAULT_SEED }
    }
}

impl Kernel {
    /// Computes and reports.
    pub fn run(&self, options: &RunOptions) -> Result<Report> {
        require_activations(&self.activations)?;
        require!(
            self.width.is_none_or(|width| (1..=MAX_NEURONS).contains(&width)),
            "--width must be from 1 to {MAX_NEURONS}"
        );
        let (layer, loaded) = self.layer.resolve(options)?;
        match self.width {
            Some(_) => layer.require_memory(layer.rows, self.activations.len(), 4 + 3 * self.activations.len())?,
            None => require_memory(
                8.0 * layer.rows as f64 * (2 * layer.dim + (2 + 2 * self.activations.len()) * layer.rows) as f64,
                "use fewer --rows",
            )?,
        }
        let hashes: Vec<&str> = loaded.sources.iter().map(|source| &*source.sha256).collect();
        let config = json!({"activations": self.activations, "layer": layer, "width": self.width, "seed": self.seed, "input_sha256": hashes});
        driver::once("kernel", config, options, |device, options| {
            let points = layer.points(&loaded.tables, 0..layer.rows)?;
            self.activations.iter().try_for_each(|phi| require_moments(phi, largest(points.stds.iter().copied())))?;
            let covariance = points.covariance();
            let limit = |phi| kernel_matrix(phi, covariance.as_ref(), &options.watch);
            let limits: Vec<Limit> = self.activations.iter().map(limit).collect::<Result<_>>()?;
            // A drawn layer is measured from every entry.
            let require_entries = if self.width.is_some() { require_finite } else { require_no_overflow };
            self.activations.iter().zip(&limits).try_for_each(|(phi, (limit, _))| require_entries(phi, limit))?;
            let draw = |width| self.draw(&layer, &points, &limits, width, device, options);
            let (drawn, backend) = self.width.map(draw).transpose()?.unzip();
            Ok((self.findings(&layer, limits, drawn.unwrap_or_default()), backend.unwrap_or_else(cpu::info)))
        })
    }

    /// Each activation's kernel at this width. It is trial 0 of `width`.
    fn draw(
        &self,
        layer: &Network,
        points: &Points,
        limits: &[Limit],
        width: usize,
        host: Device<'_>,
        options: &RunOptions,
    ) -> Result<(Vec<Vec<f64>>, DeviceInfo)> {
        let _phase = options.watch.begin("drawing the layer", 0);
        let scalings =
            self.activations.iter().map(|phi| points.scalings(phi, layer.reach())).collect::<Result<Vec<_>>>()?;
        let mut job = layer.layer_job(points, &self.activations, &scalings, self.seed);
        job.widths = vec![width];
        let (mut engine, size) = (Engine::start(options)?, layer.rows);
        let unit = |at: usize, i: usize, j: usize| scalings[at][i].unit * scalings[at][j].unit;
        let centre = |at: usize, i: usize, j: usize| limits[at].0[i * size + j] / unit(at, i, j);
        loop {
            let (device, mut kernels) = (engine.device(host.cpu, host.stop), Vec::new());
            let outcome = job.run_one(device, &centre, &mut |sums| {
                let entry = |i: usize, j: usize| {
                    sums.values[i.max(j) * size + i.min(j)] * unit(sums.activation, i, j) / width as f64
                };
                kernels.push((0..size * size).map(|at| entry(at / size, at % size)).collect());
            });
            match outcome {
                Err(fault @ Error::Device(_)) if options.backend == Backend::Auto && engine.gpu.is_some() => {
                    engine.fall_back(&fault, options)
                }
                outcome => return outcome.map(|()| (kernels, device.info())),
            }
        }
    }

    fn findings(&self, layer: &Network, limits: Vec<Limit>, drawn: Vec<Vec<f64>>) -> Findings {
        let columns = [
            ("activation", "activation"),
            ("points", "points"),
            ("method", "method"),
            ("least entry", "min"),
            ("largest entry", "max"),
            ("file", "file"),
        ];
        let gaps = [
            ("width", "width"),
            ("max |Q - K|", "deviation_max"),
            ("Frobenius", "deviation_frobenius"),
            ("operator", "deviation_operator"),
        ];
        let columns = columns
            .iter()
            .chain(self.width.iter().flat_map(|_| &gaps))
            .map(|&(heading, field)| Column::new(heading, field));
        let mut findings = Findings { keys: &["activation"], columns: columns.collect(), ..Findings::default() };
        findings
            .notes
            .extend((!layer.is_gaussian()).then(|| "K is the limit for Gaussian f32 weights, for comparison.".into()));
        let (size, mut drawn) = (layer.rows, drawn.into_iter());
        for (at, (phi, (limit, method))) in self.activations.iter().zip(limits).enumerate() {
            findings.warnings.extend(failed_entries(phi, &limit));
            let name = if at == 0 { "kernel".to_owned() } else { format!("kernel_{at}") };
            let [min, max] = [-1.0, 1.0].map(|side| side * largest(limit.iter().map(|entry| side * entry)));
            let mut result = json!({"activation": phi, "points": size, "method": method, "min": min, "max": max, "file": format!("{name}.npy")});
            let mut panels = vec![heat_map(format!("Limiting kernel of {}", typeset(phi.name())), "K_{ij}", &limit)];
            if let (Some(finite), Some(width)) = (drawn.next(), self.width) {
                let gap: Vec<f64> = finite.iter().zip(&limit).map(|(q, k)| q - k).collect();
                let (max, frobenius) = (largest(gap.iter().map(|entry| entry.abs())), dot(&gap, &gap).sqrt());
                extend(
                    &mut result,
                    json!({"width": width, "deviation_max": max, "deviation_frobenius": frobenius, "deviation_operator": operator_norm(&gap, size)}),
                );
                panels.extend([
                    heat_map(format!("One layer, N = {width}"), "Q_{ij}", &finite),
                    heat_map("Difference".into(), "Q_{ij} − K_{ij}", &gap),
                ]);
                findings.matrices.push((format!("{name}_empirical"), finite));
            }
            findings.results.push(result);
            findings.figures.push(Figure {
                name: name.clone(),
                panels,
                footnote: format!("{}.", layer.caption(false)),
            });
            findings.matrices.push((name, limit));
        }
        findings
    }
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

fn heat_map(title: String, label: &str, values: &[f64]) -> Panel {
    let places: Vec<f64> = (0..values.len().isqrt()).map(|place| place as f64).collect();
    let heat_map = Some(HeatMap { label: label.into(), x: places.clone(), y: places, values: values.to_vec() });
    Panel { heat_map, ..Panel::new(title, Axis::new("point j", Scale::Index), Axis::new("point i", Scale::Index)) }
}
