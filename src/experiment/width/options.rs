//! What the user asks of a width run.

use serde::Serialize;

use crate::compute::network::MAX_LAYERS;
use crate::experiment::layer::Layer;
use crate::experiment::{DOWN_TO_RANGE, built_ins};
use crate::model::{Activation, KernelKind, Stat};
use crate::options::options;
use crate::rng::counter::MAX_NEURONS;
use crate::stored::is_default;

options! {
    /// The deviation of a width-N kernel from its limit, over many independent networks.
    ///
    /// ```
    /// use widetail::{RunOptions, Width};
    ///
    /// let mut width = Width::default();
    /// width.widths = vec![64];
    /// let report = width.run(&RunOptions::default())?;
    /// let result = &report.width_results().unwrap()[0];
    /// assert!((result.rms.unwrap() / result.rms_exact.unwrap() - 1.0).abs() < 0.02);
    /// # Ok::<(), widetail::Error>(())
    /// ```
    #[derive(Debug, Serialize)]
    pub struct Width {
        /// Names or expressions in x, which share one set of draws. By default relu.
        #[arg(short = 'a', value_name = "ACTIVATION")]
        pub activations as "activation": Vec<Activation> = built_ins(&["relu"]);
        /// The points and the weights.
        #[arg(skip)]
        #[serde(skip)]
        pub layer: Layer;
        /// Layer widths, such as 16,64 or 16:4096:9:log, which share draws. By default 16, 64, 256 and 1024.
        pub widths: Vec<usize>, in 1..=MAX_NEURONS;
        /// One network, as the first of `networks`.
        #[arg(skip)]
        #[serde(skip)]
        pub network: Option<String>;
        /// A network of layers, such as 'dense, L*residual(layernorm, dense(4N), gelu, dense)'. Its N is the width, its L
        /// each `depth`, and its act each `activation`. By default it is L*(dense, act). Give several to compare them,
        /// each as TEXT or NAME=TEXT.
        #[arg(value_name = "TEXT")]
        #[serde(skip_serializing)]
        pub networks as "network": Vec<String>;
        /// The numbers of hidden layers, such as 10 or 1,2,5,10, which share their first layers. By default 1.
        #[arg(value_name = "L")]
        #[serde(skip_serializing)]
        pub depths as "depth": Vec<usize>, in 1..=MAX_LAYERS;
        /// nngp, the default, is the Gram matrix of the last hidden layer. ntk is the neural tangent kernel.
        #[serde(skip_serializing)]
        pub kernel: KernelKind;
        /// Independent networks. By default 1e5, 1e4 with a `network`, 1e3 for a whole matrix, or as many as `time` allows.
        #[serde(skip_serializing)]
        pub trials: Option<u64>;
        /// How the finite kernel's deviation from its limit is measured: in one entry, or by a norm of the matrix. output measures the network's output instead. By default entry, but operator for a `tolerance` on over
        /// two points with no `pair`.
        pub stat: Stat;
        /// The survival curve's thresholds. By default they follow the samples.
        #[arg(value_name = "T,...")]
        pub at: Vec<f64>, in 1e-300..=1e300;
        /// Follow one entry's curve down to this probability, by convolution.
        #[arg(value_name = "P")]
        #[serde(skip_serializing)]
        pub down_to: Option<f64>, in DOWN_TO_RANGE;
        /// Find the smallest width whose deviation stays below this. In a shell or Python, 10% also sets `relative`.
        #[serde(skip_serializing)]
        pub tolerance: Option<f64>, in 1e-300..=1e300;
        /// The share of networks that may miss the `tolerance`; 0.05 by default.
        #[serde(skip_serializing)]
        pub failure: Option<f64>, in 1e-300..=0.5;
        /// Give deviations, `at` and `tolerance` as shares of the limit's size.
        #[serde(skip_serializing_if = "is_default")]
        pub relative: bool;
        /// For `stat` output, the τ that gives the readout weights a variance of τ²/N; 1 by default.
        pub readout_scale: Option<f64>, in 1e-30..=1e30;
        /// For `stat` output, the standard deviation of the noise that is added to it; 0 by default.
        pub output_noise: Option<f64>, in 0.0..=1e30;
        /// The seed of the random numbers; 0 by default.
        pub seed: u64;
    }
}

impl Width {
    pub(super) fn readout_scale(&self) -> f64 {
        self.readout_scale.unwrap_or(1.0)
    }

    pub(super) fn output_noise(&self) -> f64 {
        self.output_noise.unwrap_or(0.0)
    }
}
