//! Many finite networks' kernels, for statistics of the caller's own.

use super::Kernel;
use crate::error::{Result, require};
use crate::memory::require_memory;
use crate::message::{Message, message};
use crate::run::options::Destination;
use crate::run::supervisor::on_threads;
use crate::run::{Devices, RunOptions};
use crate::setting::{OUT, ROWS, TRIALS, WIDTH};

/// The kernels of independent networks, for one activation at one depth.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelSamples {
    /// Its name or expression.
    pub activation: String,
    /// The hidden layers.
    pub depth: usize,
    /// P.
    pub points: usize,
    /// Trials by P by P, in row order.
    pub values: Vec<f64>,
    /// What their user should know.
    pub warnings: Vec<Message>,
}

impl Kernel {
    /// Draws `trials` networks of [`width`](Self::width), and gives their kernels for each activation at each rising
    /// depth. More trials leave the first as they are. Nothing is stored.
    ///
    /// ```
    /// use widetail::{Kernel, RunOptions};
    ///
    /// let mut kernel = Kernel::default();
    /// kernel.width = Some(100);
    /// let samples = &kernel.sample(1000, &RunOptions::default())?[0];
    /// let mean = samples.values.iter().step_by(4).sum::<f64>() / 1000.0;
    /// assert!((mean - 0.5).abs() < 0.02);
    /// # Ok::<(), widetail::Error>(())
    /// ```
    pub fn sample(&self, trials: u64, options: &RunOptions) -> Result<Vec<KernelSamples>> {
        on_threads(options, |cpu, options| {
            options.require_whole("sampling kernels")?;
            require!(options.out == Destination::Memory, "sampled kernels are not stored, so leave out {OUT}");
            require!(self.width.is_some(), "sampling kernels needs a {WIDTH}");
            require!(trials > 0, "{TRIALS} must be at least 1");
            let task = self.resolve(options)?;
            let (points, channels) = (task.variants[0].0.rows, self.activations.len() * task.spec.depths.len());
            let bytes = 8.0 * trials as f64 * (channels * points * points) as f64;
            require_memory(bytes, message!("use fewer {TRIALS} or {ROWS}"))?;
            let (mut devices, mut samples) = (Devices::open(cpu, options)?, Vec::new());
            for (layer, activations) in &task.variants {
                for found in self.find(&task, layer, activations, (Some(&mut devices), trials), options)? {
                    // The caller's statistics would have no way to tell that a kernel is missing.
                    found.overflow.map_or(Ok(()), Err)?;
                    let values = found.drawn.map(|(_, values)| values).unwrap_or_default();
                    let activation = found.phi.to_string();
                    samples.push(KernelSamples {
                        activation,
                        depth: found.depth,
                        points,
                        values,
                        warnings: Vec::new(),
                    });
                }
            }
            let of_inputs = task.loaded.sources.iter().flat_map(|source| source.warnings.clone());
            samples[0].warnings.splice(..0, of_inputs.chain(devices.warnings()));
            Ok(samples)
        })
    }
}
