//! The `reproduce` command.

use std::path::{Path, PathBuf};

use clap::Args;
use widetail::{Destination, Error, Reproduce, Result};

use super::console::Console;
use super::shared::{DeviceArgs, FigureArgs};
use super::values::{number, two};
use super::{FAILED, INTERRUPTED};

#[derive(Args)]
pub struct ReproduceArgs {
    /// tail, deep-tail, width (with bounds), regimes (with large-deviations), output; of the second paper 1 (1a, 1b), 2, 3 (3a, 3b, 3c), 4, sm1, sm2, sm3 [default: all]
    #[arg(value_name = "FIGURE")]
    names: Vec<String>,
    /// Reduced sizes, marked as such
    #[arg(long)]
    quick: bool,
    /// For Figure 4: a folder of CIFAR-10 binary batches or of Fashion-MNIST, or any file of points
    #[arg(long, value_name = "PATH", visible_alias = "inputs")]
    images: Option<PathBuf>,
    /// The images' labels, if they are not found beside them
    #[arg(long, value_name = "FILE", requires = "images")]
    labels: Option<PathBuf>,
    /// The two classes [default: 0,6 for Fashion-MNIST, else 0,1]
    #[arg(long, value_name = "A,B", requires = "images", value_parser = |text: &str| two(text, ',', number), allow_hyphen_values = true)]
    classes: Option<[f64; 2]>,
    /// The folder for the runs; repeating the command continues them [default: runs/reproduce, or runs/reproduce-quick]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    figures: FigureArgs,
}

pub fn reproduce(args: ReproduceArgs, console: &Console) -> Result<u8> {
    let folder =
        args.out.unwrap_or_else(|| Path::new("runs").join(if args.quick { "reproduce-quick" } else { "reproduce" }));
    let (mut reproduce, mut options) = (Reproduce::default(), console.run_options());
    (reproduce.figures, reproduce.quick) = (args.names, args.quick);
    (reproduce.images, reproduce.labels, reproduce.classes) = (args.images, args.labels, args.classes);
    args.device.apply(&mut options);
    args.figures.apply(&mut options);
    options.out = Destination::Folder(folder.clone());
    let found = match reproduce.run(&options) {
        Err(Error::Interrupted) => {
            console.note("interrupted; repeat the command to continue");
            return Ok(INTERRUPTED);
        }
        found => found?,
    };
    if !found.reports.is_empty() {
        console.note(&format!("saved in {}", folder.display()));
    }
    console.print(&if console.json { found.to_json() } else { format!("\n{found}") })?;
    found.warnings.iter().for_each(|warning| console.warn(warning));
    Ok(FAILED * u8::from(found.images_failed))
}
