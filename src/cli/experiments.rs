//! The flags of each experiment.

use std::path::PathBuf;

use clap::Args;
use widetail::{Activation, Error, Kernel, Model, Profile, Result, Ridge, Stat, Tail, Width};

use super::choices::{STATS, YES_NO};
use super::shared::{DeviceArgs, FileArgs, HiddenArgs, LayerArgs, OutputArgs, RunArgs};
use super::values::{List, Sigma, choice, count, counts, flatten, number, numbers, share, sigma, two};

#[derive(Args)]
struct ActivationArgs {
    /// x^3, relu, leaky_relu(0.1), relu6, elu, selu, gelu, silu, mish, softplus, erf, tanh, hardtanh, atan, sigmoid,
    /// abs, sin, sign, step, or an expression in x, which NAME=EXPRESSION labels; repeatable
    #[arg(short, long, allow_hyphen_values = true)]
    activation: Vec<Activation>,
}

impl ActivationArgs {
    fn apply(&self, activations: &mut Vec<Activation>) {
        if !self.activation.is_empty() {
            activations.clone_from(&self.activation);
        }
    }
}

#[derive(Args)]
pub struct TailArgs {
    #[command(flatten)]
    activations: ActivationArgs,
    /// Neurons to draw [default: 5e7; 1e8 with --down-to; unlimited with --time]
    #[arg(long, value_parser = count::<u64>, allow_hyphen_values = true)]
    samples: Option<u64>,
    /// The percentiles to fit between [default: 95,99.9995]
    #[arg(long, value_name = "LOW,HIGH", value_parser = |text: &str| two(text, ',', number), allow_hyphen_values = true)]
    window: Option<[f64; 2]>,
    /// Follow the curve down to this probability, as far as 1e-300
    #[arg(long, value_name = "P", value_parser = number, allow_hyphen_values = true)]
    down_to: Option<f64>,
    #[command(flatten)]
    layer: LayerArgs,
    #[command(flatten)]
    pub run: RunArgs,
}

impl TailArgs {
    pub fn experiment(&self) -> Tail {
        let mut tail = Tail::default();
        self.activations.apply(&mut tail.activations);
        (tail.layer, tail.seed) = (self.layer.layer(), self.run.seed.unwrap_or(tail.seed));
        (tail.samples, tail.window, tail.down_to) = (self.samples, self.window, self.down_to);
        [tail.rhos, tail.sigmas] = self.layer.lists();
        tail
    }
}

#[derive(Args)]
pub struct WidthArgs {
    #[command(flatten)]
    activations: ActivationArgs,
    /// Layer widths, such as 16,64 or 16:4096:9:log [default: 16,64,256,1024]
    #[arg(long, value_parser = counts, allow_hyphen_values = true)]
    widths: Vec<List<usize>>,
    /// Independent networks [default: 1e5; 1e3 for a whole matrix; unlimited with --time]
    #[arg(long, value_parser = count::<u64>, allow_hyphen_values = true)]
    trials: Option<u64>,
    /// What to measure of Q - K, or the network's output. auto is entry, but operator for a --tolerance on over two
    /// points with no --pair
    #[arg(long, value_parser = choice(STATS), ignore_case = true, default_value = "auto")]
    stat: Stat,
    /// The survival curve's thresholds
    #[arg(long, value_name = "T,...", value_parser = numbers, allow_hyphen_values = true)]
    at: Vec<List<f64>>,
    /// Follow one entry's curve down to this probability, as far as 1e-300
    #[arg(long, value_name = "P", value_parser = number, allow_hyphen_values = true)]
    down_to: Option<f64>,
    /// Find the smallest width whose deviation stays below this. 10% is relative to the limit's size
    #[arg(long, value_parser = share, allow_hyphen_values = true)]
    tolerance: Option<(f64, bool)>,
    /// The probability with which it may not [default: 0.05]
    #[arg(long, value_parser = share, allow_hyphen_values = true)]
    failure: Option<(f64, bool)>,
    /// Give deviations, --at and --tolerance as shares of the limit's size
    #[arg(long)]
    relative: bool,
    /// With --stat output, readout weights have variance SCALE^2 / N [default: 1]
    #[arg(long, value_name = "SCALE", value_parser = number, allow_hyphen_values = true)]
    readout_scale: Option<f64>,
    /// With --stat output, the standard deviation of the noise in y [default: 0]
    #[arg(long, value_name = "STD", value_parser = number, allow_hyphen_values = true)]
    output_noise: Option<f64>,
    #[command(flatten)]
    hidden: HiddenArgs,
    #[command(flatten)]
    layer: LayerArgs,
    #[command(flatten)]
    pub run: RunArgs,
}

impl WidthArgs {
    pub fn experiment(&self) -> Width {
        let mut width = Width::default();
        self.activations.apply(&mut width.activations);
        (width.layer, width.seed) = (self.layer.layer(), self.run.seed.unwrap_or(width.seed));
        (width.widths, width.at, width.trials, width.stat) =
            (flatten(&self.widths), flatten(&self.at), self.trials, self.stat);
        let (tolerance, is_percent) = self.tolerance.unzip();
        (width.down_to, width.tolerance, width.failure) = (self.down_to, tolerance, self.failure.unzip().0);
        (width.readout_scale, width.output_noise) = (self.readout_scale, self.output_noise);
        ((width.depths, width.kernel), width.relative) =
            (self.hidden.values(), self.relative || is_percent == Some(true));
        [width.rhos, width.sigmas] = self.layer.lists();
        width
    }
}

#[derive(Args)]
pub struct KernelArgs {
    #[command(flatten)]
    activations: ActivationArgs,
    /// Other points for the kernel's columns, such as a test set
    #[arg(long, value_name = "FILE", requires = "inputs")]
    against: Option<PathBuf>,
    /// Which array of that file holds them
    #[arg(long, value_name = "NAME", requires = "inputs")]
    against_array: Option<String>,
    /// Also draw one network of this width
    #[arg(long, value_name = "N", value_parser = count::<usize>, allow_hyphen_values = true)]
    width: Option<usize>,
    /// The generator's key [default: 0]
    #[arg(long, value_parser = count::<u64>, allow_hyphen_values = true)]
    seed: Option<u64>,
    #[command(flatten)]
    hidden: HiddenArgs,
    #[command(flatten)]
    layer: LayerArgs,
    #[command(flatten)]
    pub device: DeviceArgs,
    #[command(flatten)]
    pub output: OutputArgs,
}

impl KernelArgs {
    pub fn experiment(&self) -> Result<Kernel> {
        let mut kernel = Kernel::default();
        self.activations.apply(&mut kernel.activations);
        (kernel.layer, kernel.width, kernel.seed) = (self.layer.layer(), self.width, self.seed.unwrap_or(kernel.seed));
        let [rhos, sigmas] = self.layer.lists();
        if rhos.len().max(sigmas.len()) > 1 {
            return Err(Error::Input("kernel takes one --rho and one --sigma; lists are for tail and width".into()));
        }
        (kernel.layer.rho, kernel.layer.sigma) = (rhos.first().copied(), sigmas.first().copied());
        (kernel.depths, kernel.kernel) = self.hidden.values();
        kernel.against = self.layer.file.others(self.against.as_ref(), self.against_array.as_ref());
        Ok(kernel)
    }
}

#[derive(Args)]
pub struct ProfileArgs {
    /// A name or an expression in x; put -- before one that starts with a minus
    #[arg(required_unless_present = "more")]
    activation: Vec<Activation>,
    /// The same, as a flag
    #[arg(short = 'a', long = "activation", value_name = "ACTIVATION", allow_hyphen_values = true)]
    more: Vec<Activation>,
    /// The correlation of the summand's two pre-activations [default: 0.5]
    #[arg(long, value_parser = number, allow_hyphen_values = true)]
    rho: Option<f64>,
    /// The weights' standard deviation in the deep network whose phase is found, or `critical` [default: 1]
    #[arg(long, value_parser = sigma, allow_hyphen_values = true)]
    sigma: Option<Sigma>,
    /// The biases' standard deviation in that network
    #[arg(long, value_parser = number, allow_hyphen_values = true, default_value = "0")]
    bias: f64,
    #[command(flatten)]
    pub output: OutputArgs,
}

impl ProfileArgs {
    pub fn experiment(&self) -> Profile {
        let mut profile = Profile::default();
        profile.activations = [&self.activation[..], &self.more].concat();
        (profile.rho, profile.bias) = (self.rho.unwrap_or(profile.rho), self.bias);
        match self.sigma {
            Some(Sigma::Given(sigma)) => profile.sigma = sigma,
            Some(Sigma::Critical) => profile.critical = true,
            None => {}
        }
        profile
    }
}

#[derive(Args)]
pub struct RidgeArgs {
    #[command(flatten)]
    activations: ActivationArgs,
    /// rfm-best, rfm, noisy-linear, noisy-poly-L, oracle-linear, oracle-cubic, rfm-tuned, kernel [default: rfm-best on
    /// your own data; else rfm, noisy-linear, and noisy-poly-3 to -5]
    #[arg(long, value_delimiter = ',')]
    model: Vec<Model>,
    /// Training rows m [default: 500, or three quarters of a small table]
    #[arg(long, value_parser = counts, allow_hyphen_values = true)]
    train: Vec<List<usize>>,
    /// Features k [default: 500, or one for each column of the inputs up to 4096]
    #[arg(long, value_parser = counts, allow_hyphen_values = true)]
    features: Vec<List<usize>>,
    /// The ridge penalty, of the models that do not choose their own [default: 0.01]
    #[arg(long, value_parser = numbers, allow_hyphen_values = true)]
    lambda: Vec<List<f64>>,
    /// Give the features an unpenalised intercept
    #[arg(long)]
    intercept: bool,
    /// Independent draws [default: 50; unlimited with --time]
    #[arg(long, value_parser = count::<u64>, allow_hyphen_values = true)]
    trials: Option<u64>,
    /// Test on N sampled rows [default: the exact risk, or up to 2500 unused rows of real data]
    #[arg(long, value_name = "N", value_parser = count::<usize>, allow_hyphen_values = true)]
    test_samples: Option<usize>,

    /// The inputs' dimension n [default: 400]
    #[arg(long, value_parser = counts, allow_hyphen_values = true, help_heading = "Synthetic data")]
    dim: Vec<List<usize>>,
    /// The spike's size [default: the square root of n]
    #[arg(long, value_parser = numbers, allow_hyphen_values = true, help_heading = "Synthetic data")]
    theta: Vec<List<f64>>,
    /// The spike's alignment with the teacher [default: 1]
    #[arg(long, value_parser = numbers, allow_hyphen_values = true, help_heading = "Synthetic data")]
    alpha: Vec<List<f64>>,
    /// One of several orthonormal spikes; repeatable
    #[arg(long, value_name = "THETA:ALPHA", value_parser = |text: &str| two(text, ':', number), allow_hyphen_values = true, help_heading = "Synthetic data")]
    spike: Vec<[f64; 2]>,
    /// The teacher's activation; repeatable [default: relu]
    #[arg(long, allow_hyphen_values = true, help_heading = "Synthetic data")]
    teacher: Vec<Activation>,
    /// Add the deterministic equivalent, an approximation to the test error
    #[arg(long, help_heading = "Synthetic data")]
    theory: bool,
    /// Add the gaps between each surrogate's moments and its activation's
    #[arg(long, help_heading = "Synthetic data")]
    moment_gaps: bool,

    #[command(flatten)]
    file: FileArgs,
    /// The column that holds the labels: a name, or a number from 0, or from -1 at the end
    #[arg(long, value_name = "NAME|NUMBER", allow_hyphen_values = true)]
    label_column: Option<String>,
    /// One label a row: numbers, words or booleans; libsvm files and CIFAR-10 batches carry their own
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Which array of that file holds the labels
    #[arg(long, value_name = "NAME")]
    label_array: Option<String>,
    /// Whether the labels' first row is a header
    #[arg(long, value_parser = choice(YES_NO), ignore_case = true)]
    label_header: Option<bool>,
    /// Keep these labels: two as -1 and +1, or more each against the rest; `all` keeps all, and `none` fits values
    #[arg(long, value_name = "A,B,...", allow_hyphen_values = true)]
    classes: Option<String>,
    /// The probability of flipping each label [default: 0]
    #[arg(long, value_parser = numbers, allow_hyphen_values = true)]
    flip: Vec<List<f64>>,
    /// The standard deviation of noise added to the inputs [default: 0]
    #[arg(long, value_parser = numbers, allow_hyphen_values = true)]
    input_noise: Vec<List<f64>>,
    /// Do not standardise the inputs' channels
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    pub run: RunArgs,
}

impl RidgeArgs {
    pub fn experiment(&self) -> Ridge {
        let mut ridge = Ridge::default();
        self.activations.apply(&mut ridge.activations);
        (ridge.models, ridge.teachers, ridge.spikes) = (self.model.clone(), self.teacher.clone(), self.spike.clone());
        (ridge.train, ridge.features, ridge.dim) = (flatten(&self.train), flatten(&self.features), flatten(&self.dim));
        (ridge.lambda, ridge.theta, ridge.alpha) = (flatten(&self.lambda), flatten(&self.theta), flatten(&self.alpha));
        (ridge.flip, ridge.input_noise) = (flatten(&self.flip), flatten(&self.input_noise));
        (ridge.label_column, ridge.intercept) = (self.label_column.clone(), self.intercept);
        match self.classes.as_deref() {
            Some(word @ ("all" | "none")) => ridge.classify = Some(word == "all"),
            names => ridge.class_names = names.iter().flat_map(|names| names.split(',')).map(String::from).collect(),
        }
        (ridge.inputs, ridge.rows, ridge.normalize, ridge.raw) =
            (self.file.input(), self.file.rows, self.file.normalize, self.raw);
        ridge.labels = self.file.labels(self.labels.as_ref(), self.label_array.as_ref(), self.label_header);
        (ridge.trials, ridge.test_samples, ridge.seed) =
            (self.trials, self.test_samples, self.run.seed.unwrap_or(ridge.seed));
        (ridge.theory, ridge.moment_gaps) = (self.theory, self.moment_gaps);
        ridge
    }
}
