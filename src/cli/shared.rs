//! The flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use widetail::{
    Backend, Destination, Error, Input, KernelKind, Layer, Precision, ReadOptions, Result, RunOptions, Sampler, Shard,
    WeightLaw,
};

use super::choices::{BACKENDS, DECIMAL_MARKS, KERNELS, LAWS, PRECISIONS, SAMPLERS, YES_NO};
use super::slurm;
use super::values::{List, Sigma, choice, count, counts, duration, flatten, number, numbers, sigmas, two};

#[derive(Args)]
#[command(next_help_heading = "Your own points")]
pub struct FileArgs {
    /// Points, one a row: CSV, TSV, .npy, .npz, safetensors, MATLAB 5, Matrix Market, libsvm, IDX or CIFAR-10,
    /// gzipped or not; - reads standard input
    #[arg(long, value_name = "FILE")]
    inputs: Option<PathBuf>,
    /// Keep the first N rows
    #[arg(long, value_name = "N", value_parser = count::<usize>, allow_hyphen_values = true)]
    pub rows: Option<usize>,
    /// Scale each row to unit length
    #[arg(long)]
    pub normalize: bool,
    /// Which array of an .npz, safetensors or MATLAB file
    #[arg(long, value_name = "NAME", requires = "inputs")]
    array: Option<String>,
    /// Whether a text file's first row names its columns
    #[arg(long, value_parser = choice(YES_NO), ignore_case = true, requires = "inputs")]
    header: Option<bool>,
    /// Whether a text file's first column only labels its rows
    #[arg(long, value_parser = choice(YES_NO), ignore_case = true, requires = "inputs")]
    index_column: Option<bool>,
    /// A text file's decimal mark
    #[arg(long, value_parser = choice(DECIMAL_MARKS), ignore_case = true, requires = "inputs")]
    decimal: Option<bool>,
    /// A text file's encoding, such as windows-1252, if it is not UTF-8 and has no byte-order mark
    #[arg(long, value_name = "LABEL", requires = "inputs")]
    encoding: Option<String>,
    /// Columns to leave out: names, or numbers from 0, or from -1 at the end
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_hyphen_values = true, requires = "inputs")]
    drop_columns: Vec<String>,
}

fn input(path: &PathBuf, options: ReadOptions) -> Input {
    if path.as_os_str() == "-" { Input::standard_input(options) } else { Input::file(path, options) }
}

impl FileArgs {
    pub fn input(&self) -> Option<Input> {
        self.inputs.as_ref().map(|path| self.read_alike(path, self.array.as_ref()))
    }

    /// More points, laid out as the inputs are. They may be another array of the same archive.
    pub fn others(&self, path: Option<&PathBuf>, array: Option<&String>) -> Option<Input> {
        path.or(array.and(self.inputs.as_ref())).map(|path| self.read_alike(path, array))
    }

    fn read_alike(&self, path: &PathBuf, array: Option<&String>) -> Input {
        let mut options = ReadOptions::default();
        (options.array, options.header) = (array.cloned(), self.header);
        (options.index_column, options.decimal_comma) = (self.index_column, self.decimal);
        (options.encoding, options.drop_columns) = (self.encoding.clone(), self.drop_columns.clone());
        input(path, options)
    }

    /// Labels share the inputs' decimal mark and encoding, and may be another array of the same archive.
    pub fn labels(&self, path: Option<&PathBuf>, array: Option<&String>, header: Option<bool>) -> Option<Input> {
        let mut options = ReadOptions::default();
        (options.array, options.header, options.decimal_comma) = (array.cloned(), header, self.decimal);
        options.encoding = self.encoding.clone();
        path.or(array.and(self.inputs.as_ref())).map(|path| input(path, options))
    }
}

#[derive(Args)]
#[command(next_help_heading = "The network")]
pub struct LayerArgs {
    /// The correlation of two built-in unit inputs [default: 0.5]
    #[arg(long, value_parser = numbers, allow_hyphen_values = true)]
    rho: Option<List<f64>>,
    /// The dimension of the built-in inputs [default: 100]
    #[arg(long, value_parser = count::<usize>, allow_hyphen_values = true)]
    dim: Option<usize>,
    /// The two rows of one kernel entry, from 0 [default: 0,1]
    #[arg(long, value_name = "I,J", value_parser = |text: &str| two(text, ',', count::<usize>), allow_hyphen_values = true)]
    pair: Option<[usize; 2]>,
    /// The weights' standard deviation, or `critical` for the edge of chaos [default: 1]
    #[arg(long, value_parser = sigmas, allow_hyphen_values = true)]
    sigma: Option<List<Sigma>>,
    /// The biases' standard deviation
    #[arg(long, value_parser = number, allow_hyphen_values = true, default_value = "0")]
    bias: f64,
    /// Draw the pre-activations directly, or every weight [default: projected, where the weights allow]
    #[arg(long, value_parser = choice(SAMPLERS), ignore_case = true)]
    sampler: Option<Sampler>,
    /// The weights' law
    #[arg(long, value_parser = choice(LAWS), ignore_case = true, default_value = "gaussian")]
    weights: WeightLaw,
    /// The format that weights are rounded to
    #[arg(long, value_parser = choice(PRECISIONS), ignore_case = true, default_value = "f32")]
    precision: Precision,
    #[command(flatten)]
    pub file: FileArgs,
}

impl LayerArgs {
    /// The values of ρ, and those of σ that are numbers.
    pub fn lists(&self) -> [Vec<f64>; 2] {
        [flatten(self.rho.as_slice()), flatten(self.sigma.as_slice()).into_iter().filter_map(Sigma::given).collect()]
    }

    /// Without the lists.
    pub fn layer(&self) -> Layer {
        let mut layer = Layer::default();
        (layer.dim, layer.pair, layer.bias) = (self.dim, self.pair, self.bias);
        layer.critical = flatten(self.sigma.as_slice()).contains(&Sigma::Critical);
        (layer.sampler, layer.weights, layer.precision) = (self.sampler, self.weights, self.precision);
        (layer.inputs, layer.rows, layer.normalize) = (self.file.input(), self.file.rows, self.file.normalize);
        layer
    }
}

#[derive(Args)]
#[command(next_help_heading = "The network")]
pub struct HiddenArgs {
    /// Hidden layers, such as 10 or 1,2,5,10 [default: 1]
    #[arg(long, value_name = "L", value_parser = counts, allow_hyphen_values = true)]
    depth: Vec<List<usize>>,
    /// The last layer's kernel, or the neural tangent kernel
    #[arg(long, value_parser = choice(KERNELS), ignore_case = true, default_value = "nngp")]
    kernel: KernelKind,
}

impl HiddenArgs {
    pub fn values(&self) -> (Vec<usize>, KernelKind) {
        (flatten(&self.depth), self.kernel)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct DeviceArgs {
    /// auto takes a hardware GPU, else the CPU; gpu also accepts a software adapter
    #[arg(long, value_parser = choice(BACKENDS), ignore_case = true, default_value = "auto")]
    backend: Backend,
    /// A GPU, by its number in `widetail devices` or part of its name
    #[arg(long)]
    device: Option<String>,
    /// CPU threads [default: all cores]
    #[arg(long, value_parser = count::<usize>, allow_hyphen_values = true)]
    threads: Option<usize>,
}

impl DeviceArgs {
    pub fn apply(&self, options: &mut RunOptions) {
        (options.backend, options.device, options.threads) = (self.backend, self.device.clone(), self.threads);
    }
}

#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct PacingArgs {
    /// Stop sampling after this long, such as 90s or 1h30m
    #[arg(long, value_parser = duration, allow_hyphen_values = true)]
    time: Option<Duration>,
    /// The time between saves [default: 3s]
    #[arg(long, value_name = "TIME", value_parser = duration, allow_hyphen_values = true)]
    checkpoint: Option<Duration>,
}

impl PacingArgs {
    pub fn apply(&self, options: &mut RunOptions) {
        (options.time, options.checkpoint) = (self.time, self.checkpoint.unwrap_or(options.checkpoint));
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct FigureArgs {
    /// Figures' width and height in inches, such as 5.2x3.8
    #[arg(long, value_name = "WxH", value_parser = |text: &str| two(text, 'x', number))]
    figure_size: Option<[f64; 2]>,
    /// Figures' resolution [default: 300]
    #[arg(long, value_parser = number, allow_hyphen_values = true)]
    dpi: Option<f64>,
    /// Leave the caption off the figures; NAME.caption.txt holds its text
    #[arg(long)]
    no_caption: bool,
    /// Keep the SVG's text as text, which needs the font DejaVu Sans to view
    #[arg(long)]
    svg_text: bool,
}

impl FigureArgs {
    pub fn apply(&self, options: &mut RunOptions) {
        if let Some([width, height]) = self.figure_size {
            (options.figures.width, options.figures.height) = (Some(width), Some(height));
        }
        options.figures.dpi = self.dpi.unwrap_or(options.figures.dpi);
        (options.figures.caption, options.figures.svg_text) = (!self.no_caption, self.svg_text);
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// The folder for the files; a new run takes a numbered one under runs/ by default
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    figures: FigureArgs,
}

impl OutputArgs {
    pub fn apply(&self, options: &mut RunOptions, default: Destination) {
        options.out = self.out.clone().map_or(default, Destination::Folder);
        self.figures.apply(options);
    }
}

/// The flags of the experiments that sample.
#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct RunArgs {
    /// The generator's key [default: 0]
    #[arg(long, value_parser = count::<u64>, allow_hyphen_values = true)]
    pub seed: Option<u64>,
    /// Do part I of N, from 0, in DIR/shard-I; `slurm` takes both from a job array
    #[arg(long, value_name = "I/N|slurm")]
    shard: Option<String>,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    pacing: PacingArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl RunArgs {
    pub fn apply(&self, options: &mut RunOptions) -> Result<()> {
        self.device.apply(options);
        self.pacing.apply(options);
        self.output.apply(options, Destination::NumberedIn("runs".into()));
        self.shard.iter().try_for_each(|text| take_shard(text, options))
    }
}

/// Applies `I/N` or `slurm` to options that are otherwise complete.
pub fn take_shard(text: &str, options: &mut RunOptions) -> Result<()> {
    if text == "slurm" {
        return slurm::Task::from_variables(|name| std::env::var(name).ok()).map(|task| task.apply(options));
    }
    let [index, count] =
        two(text, '/', count::<u64>).map_err(|_| Error::Input("--shard takes I/N, such as 0/8, or slurm".into()))?;
    options.shard = Some(Shard::new(index, count)?);
    Ok(())
}
