//! The limiting kernel on the user's points, and one finite network's beside it.

pub mod findings;
mod samples;

use serde_json::{Value, json};

use super::layer::{FirstLayer, Layer, Variant};
use super::network_spec::NetworkSpec;
use super::network_spec::jobs::draw_kernels;
use super::network_spec::jobs::setting;
use super::network_spec::reach::{strayed, unresolved_refusal};
use super::{built_ins, require_activations};
use crate::backend::DeviceInfo;
use crate::backend::cpu::{self, Cpu};
use crate::command::perform;
use crate::compute::network::MAX_LAYERS;
use crate::error::{Error, Result, bad_input, require};
use crate::math::largest;
use crate::memory::require_memory;
use crate::message::message;
use crate::model::{Activation, KernelKind};
use crate::network::sampler::Allowance;
use crate::options::options;
use crate::report::{Findings, Report};
use crate::rng::counter::MAX_NEURONS;
use crate::run::inputs::account_for;
use crate::run::{Devices, Input, Loaded, RunOptions, driver};
use crate::setting::{ACTIVATION, AGAINST, INPUTS, NETWORK, RHO, ROWS, SIGMA, WIDTH};
use crate::theory::kernel::{require_finite, require_no_overflow};
use findings::Found;
pub use samples::KernelSamples;

/// Tiles and their series, beside the kernels themselves.
const WORKING_BYTES: f64 = 2e8;

options! {
    /// The kernel of an infinitely wide network. For one layer it is the P × P matrix K = E φ(Xᵢ)φ(Xⱼ).
    ///
    /// ```
    /// use widetail::{Kernel, RunOptions, Table};
    ///
    /// let mut kernel = Kernel::default();
    /// kernel.layer.inputs = Some(Table::from_values(vec![1.0, 0.0, 0.0, 2.0], 2)?.into());
    /// let report = kernel.run(&RunOptions::default())?;
    /// let limit = report.kernels()[0];
    /// assert_eq!(limit.shape(), [2, 2]);
    /// assert!((limit[[1, 1]] - 2.0).abs() < 1e-12);
    /// # Ok::<(), widetail::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct Kernel {
        /// Names or expressions in x; by default relu. Their matrices at each depth are named kernel, kernel_1, and so on.
        #[arg(short = 'a', value_name = "ACTIVATION")]
        pub activations as "activation": Vec<Activation> = built_ins(&["relu"]);
        /// The points and the weights.
        #[arg(skip)]
        #[serde(skip)]
        pub layer: Layer;
        /// A network of layers, such as 'dense, L*residual(layernorm, dense(4N), gelu, dense)'. Its N is the width, its L
        /// each `depth`, and its act each `activation`. By default it is L*(dense, act).
        #[arg(value_name = "TEXT")]
        pub network: Option<String>;
        /// The numbers of hidden layers, such as 10 or 1,2,5,10, which share their first layers. By default 1.
        #[arg(value_name = "L")]
        pub depths as "depth": Vec<usize>, in 1..=MAX_LAYERS;
        /// nngp, the default, is the Gram matrix of the last hidden layer. ntk is the neural tangent kernel.
        pub kernel: KernelKind;
        /// Other points for the columns, such as a test set. `normalize` applies to them too.
        #[arg(value_name = "FILE")]
        #[serde(skip)]
        pub against: Option<Input>;
        /// Also draw one network of this width, as the matrix kernel_empirical.
        #[arg(value_name = "N")]
        pub width: Option<usize>, in 1..=MAX_NEURONS;
        /// The seed of the random numbers; 0 by default.
        pub seed: u64;
    }
}

impl Kernel {
    /// Computes and reports.
    pub fn run(&self, options: &RunOptions) -> Result<Report> {
        perform(options, |cpu, options| {
            let task = self.resolve(options)?;
            driver::once("kernel", self.config(&task), options, |_| self.compute(&task, cpu, options))
        })
    }

    fn resolve(&self, options: &RunOptions) -> Result<Task> {
        self.require_ranges()?;
        require_activations(&self.activations)?;
        let Layer { rho, rhos, sigma, sigmas, critical, .. } = &self.layer;
        require!(
            rho.iter().chain(rhos).count() <= 1 && sigma.iter().chain(sigmas).count() + usize::from(*critical) <= 1,
            "kernel takes one {RHO} and one {SIGMA}; lists are for tail and width"
        );
        require!(self.against.is_none() || self.layer.inputs.is_some(), "{AGAINST} needs {INPUTS}");
        require!(
            self.against.is_none() || self.width.is_none(),
            "{WIDTH} draws a square kernel, so it cannot go with {AGAINST}; put all the points in {INPUTS}"
        );
        let (spec, activations) =
            NetworkSpec::new(self.network.as_ref(), &self.depths, self.kernel, &self.activations, &self.layer)?;
        let (variants, [loaded, against]) = self.layer.resolve_beside(self.against.as_ref(), &activations, options)?;
        let layer = &variants[0].0;
        if let (Some(obstacle), None) = (spec.outline(&variants[0].1[0], layer)?.obstacle, self.width) {
            return Err(bad_input!(
                "{NETWORK} has no infinite-width limit: {obstacle}; {WIDTH} gives one network's own kernel"
            ));
        }
        let [columns, dim] =
            against.tables.first().map_or([layer.rows, layer.dim], |table| [table.rows(), table.columns()]);
        require!(
            dim == layer.dim,
            "the points of {AGAINST} have {dim} values each, and those of {INPUTS} have {}",
            layer.dim
        );
        match self.width {
            Some(width) => {
                require!((1..=spec.widest()).contains(&width), "{WIDTH} must be from 1 to {}", spec.widest());
                spec.require_room(layer, layer.rows, self.activations.len(), 3)?
            }
            None => {
                let entries = (self.activations.len() * spec.depths.len()) as f64 * layer.rows as f64 * columns as f64;
                require_memory(8.0 * entries + WORKING_BYTES, message!("use fewer {ROWS}"))?
            }
        }
        Ok(Task { variants, spec, loaded, against })
    }

    fn config(&self, Task { variants, spec, loaded, against }: &Task) -> Value {
        let hashes: Vec<&str> = loaded.sources.iter().chain(&against.sources).map(|source| &*source.sha256).collect();
        let activations: Vec<&Activation> = variants.iter().flat_map(|(_, activations)| activations).collect();
        let mut config = json!({"activations": activations, "layer": variants[0].0, "width": self.width, "seed": self.seed, "input_sha256": hashes});
        json!(spec).as_object().into_iter().flatten().for_each(|(name, value)| config[name] = value.clone());
        if variants.len() > 1 {
            config["layer"]["sigma"] = "critical".into();
        }
        config
    }

    fn compute(&self, task: &Task, cpu: &Cpu, options: &RunOptions) -> Result<(Findings, DeviceInfo)> {
        let (mut devices, mut found) = (self.width.map(|_| Devices::open(cpu, options)).transpose()?, Vec::new());
        for (layer, activations) in &task.variants {
            found.extend(self.find(task, layer, activations, (devices.as_mut(), 1), options)?);
        }
        if found.iter().all(|found| found.overflow.is_some()) {
            return Err(found.swap_remove(0).overflow.expect("every kernel has one").about(ACTIVATION));
        }
        let mut findings = findings::findings(&task.spec, found, self.against.is_none(), &options.watch)?;
        [&task.loaded, &task.against].iter().for_each(|loaded| account_for(&loaded.sources, &mut findings));
        findings.warnings.splice(..0, devices.iter().flat_map(Devices::warnings));
        Ok((findings, devices.map_or_else(cpu::info, |devices| devices.info())))
    }

    /// The kernels of the activations that share a σ, with those of `trials` networks if there is a width.
    fn find<'a>(
        &self,
        Task { spec, loaded, against, .. }: &Task,
        layer: &'a FirstLayer,
        activations: &'a [Activation],
        (devices, trials): (Option<&mut Devices<'_>>, u64),
        options: &RunOptions,
    ) -> Result<Vec<Found<'a>>> {
        let watch = &options.watch;
        let points = match self.width {
            Some(_) => layer.points(&loaded.tables, 0..layer.rows)?,
            None => layer.points_in_f64(&loaded.tables, layer.rows)?,
        };
        let columns = against.tables.first().map(|table| layer.points_in_f64(&against.tables, table.rows()));
        let (columns, mut found) = (columns.transpose()?, Vec::new());
        // A drawn network is measured from every entry.
        let require_entries = if self.width.is_some() { require_finite } else { require_no_overflow };
        let mut reached = Vec::new();
        for phi in activations {
            let reach = spec.reach(phi, layer, &points, self.width, watch)?;
            let (mut limits, mut unresolved) = (Vec::new(), Vec::new());
            if reach.depths > 0 {
                let design = spec.first(reach.depths).design_at(self.width, phi, layer)?;
                limits = match design.outline.obstacle {
                    Some(_) => vec![vec![0.0; layer.rows * layer.rows]; reach.depths],
                    None => design.matrices(&points, columns.as_ref(), watch)?,
                };
                if let Some(width) = self.width.filter(|_| !spec.is_one_layer()) {
                    unresolved = setting(layer, &points, Allowance::at_width(width), watch).choose(&design)?.unresolved;
                }
                reached.push((phi, reach.depths));
            }
            limits.iter().try_for_each(|limit| require_entries(phi, limit))?;
            limits.resize(spec.depths.len(), Vec::new());
            for (at, (&depth, limit)) in spec.depths.iter().zip(limits).enumerate() {
                let cause = reach.cause.as_ref().filter(|_| at >= reach.depths);
                let (overflow, unresolved) =
                    (cause.map(|cause| Error::Input(cause.message())), unresolved.get(at).copied());
                found.push(Found {
                    phi,
                    layer,
                    depth,
                    limit,
                    drawn: None,
                    unresolved: unresolved.unwrap_or(0.0),
                    overflow,
                });
            }
        }
        if let Some((width, devices)) = self.width.zip(devices).filter(|_| !reached.is_empty()) {
            let drawing = spec.drawing((layer, &reached), &points, width, self.seed, watch)?;
            let limits = found.iter().filter(|found| found.overflow.is_none()).map(|found| &found.limit[..]);
            let drawn = draw_kernels(drawing, limits.collect(), trials, devices)?;
            for (found, kernels) in found.iter_mut().filter(|found| found.overflow.is_none()).zip(drawn) {
                let size = largest(found.limit.iter().chain(&kernels[..found.limit.len()]).copied());
                let unresolved = unresolved_refusal(found.unresolved, size, width);
                found.overflow =
                    kernels.iter().any(|entry| !entry.is_finite()).then(|| strayed(found.phi)).or(unresolved);
                found.drawn = found.overflow.is_none().then_some((width, kernels));
            }
        }
        Ok(found)
    }
}

/// A [`Kernel`] that has been checked, with its points read.
struct Task {
    variants: Vec<Variant>,
    spec: NetworkSpec,
    loaded: Loaded,
    against: Loaded,
}
