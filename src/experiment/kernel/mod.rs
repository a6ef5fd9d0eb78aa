//! The limiting kernel on the user's points, and one finite layer's beside it.

pub mod findings;
mod one_layer;

use serde_json::json;

use super::layer::{Layer, Network};
use super::{DEFAULT_SEED, built_ins, require_activations};
use crate::backend::DeviceInfo;
use crate::backend::cpu::{self, Cpu, require_memory};
use crate::command::perform;
use crate::error::{Result, require};
use crate::math::largest;
use crate::model::activation::Activation;
use crate::report::{Findings, Report};
use crate::rng::counter::MAX_NEURONS;
use crate::run::devices::Devices;
use crate::run::driver;
use crate::run::inputs::Loaded;
use crate::run::options::RunOptions;
use crate::setting::{ROWS, WIDTH};
use crate::theory::kernel::{require_finite, require_moments, require_no_overflow};
use crate::theory::kernel_matrix::kernel_matrix;
use findings::Found;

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
        perform(options, |cpu, options| {
            let (layer, loaded) = self.resolve(options)?;
            let hashes: Vec<&str> = loaded.sources.iter().map(|source| &*source.sha256).collect();
            let config = json!({"activations": self.activations, "layer": layer, "width": self.width, "seed": self.seed, "input_sha256": hashes});
            driver::once("kernel", config, options, || self.compute(&layer, &loaded, cpu, options))
        })
    }

    fn resolve(&self, options: &RunOptions) -> Result<(Network, Loaded)> {
        require_activations(&self.activations)?;
        require!(
            self.width.is_none_or(|width| (1..=MAX_NEURONS).contains(&width)),
            "{WIDTH} must be from 1 to {MAX_NEURONS}"
        );
        let (layer, loaded) = self.layer.resolve(options)?;
        match self.width {
            Some(_) => layer.require_memory(layer.rows, self.activations.len(), 4 + 3 * self.activations.len())?,
            None => require_memory(
                8.0 * layer.rows as f64 * (2 * layer.dim + (2 + 2 * self.activations.len()) * layer.rows) as f64,
                &format!("use fewer {ROWS}"),
            )?,
        }
        Ok((layer, loaded))
    }

    fn compute(
        &self,
        layer: &Network,
        loaded: &Loaded,
        cpu: &Cpu,
        options: &RunOptions,
    ) -> Result<(Findings, DeviceInfo)> {
        let (points, watch) = (layer.points(&loaded.tables, 0..layer.rows)?, &options.watch);
        self.activations.iter().try_for_each(|phi| require_moments(phi, largest(points.stds.iter().copied())))?;
        let covariance = points.covariance(watch)?;
        // A drawn layer is measured from every entry.
        let require_entries = if self.width.is_some() { require_finite } else { require_no_overflow };
        let mut found = Vec::new();
        for phi in &self.activations {
            let (limit, method) = kernel_matrix(phi, covariance.as_ref(), watch)?;
            require_entries(phi, &limit)?;
            found.push(Found { phi, limit, method, drawn: None });
        }
        let Some(width) = self.width else { return Ok((findings::findings(layer, found, watch)?, cpu::info())) };

        let scalings: Vec<_> =
            self.activations.iter().map(|phi| points.scalings(phi, layer.reach())).collect::<Result<_>>()?;
        let mut job = layer.layer_job(&points, &self.activations, &scalings, self.seed, watch)?;
        job.widths = vec![width];
        let mut devices = Devices::open(cpu, options)?;
        let limits = found.iter().map(|found| &found.limit[..]).collect();
        let drawn = one_layer::OneLayer { job, scalings, limits }.draw(&mut devices)?;
        found.iter_mut().zip(drawn).for_each(|(found, kernel)| found.drawn = Some((width, kernel)));
        let mut findings = findings::findings(layer, found, watch)?;
        findings.warnings.splice(..0, devices.warnings());
        Ok((findings, devices.device().info()))
    }
}
