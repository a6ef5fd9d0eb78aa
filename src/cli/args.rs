//! The commands.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, Subcommand};

use super::experiments::{KernelArgs, ProfileArgs, RidgeArgs, TailArgs, WidthArgs};
use super::reproduce::ReproduceArgs;
use super::shared::{DeviceArgs, FigureArgs, OutputArgs, PacingArgs};
use super::values::{count, duration, number, two};

/// Monte Carlo for wide random networks: tails, kernels and random features, on GPU or CPU.
#[derive(Parser)]
#[command(name = "widetail", version, after_help = "Example:\n  widetail tail", arg_required_else_help = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print the report as one JSON object
    #[arg(long, global = true, display_order = 900)]
    pub json: bool,
    /// Print no progress or notes; warnings and errors remain
    #[arg(short, long, global = true, display_order = 900)]
    pub quiet: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// How heavy is one neuron's contribution to the kernel?
    #[command(after_help = "--rho and --sigma take lists, and the run sweeps their product.\n\n\
        Examples:\n  widetail tail -a relu -a 'x^3' --samples 1e9\n  widetail tail --down-to 1e-300")]
    Tail(TailArgs),
    /// How far is a width-N kernel from its limit? How wide must it be?
    #[command(after_help = "--rho and --sigma take lists, and the run sweeps their product.\n\n\
        Examples:\n  widetail width -a tanh --widths 16,256,4096\n  widetail width --tolerance 0.05 --failure 1e-3\n  \
        widetail width --depth 1,2,5,10 --sigma critical --kernel ntk --relative")]
    Width(WidthArgs),
    /// What is the limiting kernel on my data?
    #[command(after_help = "Examples:\n  widetail kernel -a tanh --inputs points.npy --normalize --width 1024\n  \
        widetail kernel --inputs test.npy --against train.npy --depth 5 --kernel ntk --sigma critical")]
    Kernel(KernelArgs),
    /// Hermite coefficients, tail order, Orlicz norms and the edge of chaos
    #[command(
        after_help = "Examples:\n  widetail activation gelu 'x*tanh(softplus(x))'\n  widetail activation tanh --sigma 1.5 --bias 0.3"
    )]
    Activation(ProfileArgs),
    /// Do random features beat a linear model here?
    #[command(
        after_help = "Lists take commas, or FIRST:LAST:COUNT with an optional :log. The run sweeps their product.\n\n\
        Examples:\n  widetail ridge --alpha 0:1:11\n  widetail ridge --inputs table.csv --label-column target\n  \
        widetail ridge --inputs x.npy --labels y.npy --classes 0,6 --train 1000"
    )]
    Ridge(Box<RidgeArgs>),
    /// Make the papers' figures, and test their claims
    #[command(after_help = "Examples:\n  widetail reproduce --quick\n  widetail reproduce 1a 2 --out figures")]
    Reproduce(ReproduceArgs),
    /// Continue or extend a stored run
    #[command(after_help = "Example:\n  widetail resume runs/0001-tail --samples 1e10")]
    Resume {
        /// The run's folder
        folder: PathBuf,
        /// The samples or trials wanted in all
        #[arg(long, visible_alias = "trials", value_parser = count::<u64>, allow_hyphen_values = true)]
        samples: Option<u64>,
        #[command(flatten)]
        device: DeviceArgs,
        #[command(flatten)]
        pacing: PacingArgs,
        #[command(flatten)]
        figures: FigureArgs,
    },
    /// Refit and redraw a stored run, without sampling
    #[command(after_help = "Example:\n  widetail report runs/0001-tail --window 99,99.99 --dpi 600")]
    Report {
        /// The run's folder
        folder: PathBuf,
        /// The percentiles to fit a tail run between
        #[arg(long, value_name = "LOW,HIGH", value_parser = |text: &str| two(text, ',', number), allow_hyphen_values = true)]
        window: Option<[f64; 2]>,
        /// The probability to take a width run's curves down to
        #[arg(long, value_name = "P", value_parser = number, allow_hyphen_values = true)]
        down_to: Option<f64>,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// Join the shards of a run
    #[command(after_help = "Example:\n  widetail merge big --out big/merged")]
    Merge {
        /// Run folders, or folders of them
        #[arg(required = true)]
        folders: Vec<PathBuf>,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// What can I run on?
    #[command(after_help = "Example:\n  widetail devices")]
    Devices,
    /// Is this device right?
    #[command(after_help = "Example:\n  widetail selftest --backend gpu")]
    Selftest {
        #[command(flatten)]
        device: DeviceArgs,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// How fast is each device?
    #[command(after_help = "Example:\n  widetail bench --backend cpu")]
    Bench {
        /// Vary a GPU's workgroup size and work per invocation
        #[arg(long)]
        sweep: bool,
        /// Timed runs of each workload [default: 5]
        #[arg(long, value_parser = count::<usize>)]
        repeats: Option<usize>,
        /// About how long each takes [default: 150ms]
        #[arg(long, value_parser = duration)]
        duration: Option<Duration>,
        #[command(flatten)]
        device: DeviceArgs,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(widetail completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}
