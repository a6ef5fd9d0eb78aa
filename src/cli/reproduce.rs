//! The papers' figures, each as an ordinary run of an ordinary command.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::{Args, Parser};
use indicatif::HumanDuration;
use serde_json::json;
use widetail::{Error, Model, Report, Result, Ridge, RunOptions, combine_figures};

use super::args::Cli;
use super::claims::{self, Claim};
use super::console::Console;
use super::shared::{DeviceArgs, FigureArgs};
use super::{FAILED, INTERRUPTED};

struct Recipe {
    name: &'static str,
    /// The other names that select it.
    aliases: &'static [&'static str],
    command: &'static str,
    /// The flags that set its size: as in the paper, then reduced.
    sizes: [&'static str; 2],
    /// Its work at each size, in trials of the probe below. It only feeds the estimate.
    work: [f64; 2],
}

const FIGURE_3: &str = "ridge -a relu -a softplus --model rfm,noisy-poly-4,rfm-tuned,oracle-linear,oracle-cubic";

#[rustfmt::skip]
const RECIPES: [Recipe; 14] = [
    Recipe { name: "tail", aliases: &[], command: "tail --sampler weights", sizes: ["--samples 5e7", "--samples 1e7"], work: [190.0, 40.0] },
    Recipe { name: "deep-tail", aliases: &[], command: "tail -a x^2 -a x^3 -a x^4 -a x^5 -a relu --down-to 1e-300", sizes: ["--samples 1e9", "--samples 1e8"], work: [370.0, 90.0] },
    Recipe { name: "width", aliases: &[], command: "width -a erf -a tanh -a relu -a x^2 --widths 4:4096:6:log", sizes: ["--trials 1e6", "--trials 5e4"], work: [1000.0, 70.0] },
    Recipe { name: "bounds", aliases: &["width"], command: "width -a erf -a tanh --widths 256,1024,4096 --down-to 1e-100", sizes: ["--trials 1e5", "--trials 1e4"], work: [200.0, 130.0] },
    Recipe { name: "regimes", aliases: &[], command: "width -a relu -a x^2 --widths 4,16,64,256 --down-to 1e-100", sizes: ["--trials 1e6", "--trials 1e5"], work: [150.0, 120.0] },
    Recipe { name: "large-deviations", aliases: &["regimes"], command: "width -a relu -a x^2 --widths 2,4,8 --down-to 1e-250", sizes: ["--trials 1e6", "--trials 1e5"], work: [150.0, 140.0] },
    Recipe { name: "output", aliases: &[], command: "width -a relu -a x^2 --stat output --widths 1:64:4:log --output-noise 0.5", sizes: ["--trials 1e7", "--trials 5e5"], work: [2900.0, 200.0] },
    Recipe { name: "1a", aliases: &["1"], command: "ridge --model rfm,noisy-linear", sizes: ["--alpha 0:1:30 --theta 0.0025:400:30:log --trials 50", "--alpha 0:1:12 --theta 0.0025:400:12:log --trials 16"], work: [1400.0, 150.0] },
    Recipe { name: "1b", aliases: &["1", "sm1"], command: "ridge -a relu -a tanh --model rfm,noisy-linear --alpha 0.05 --theory", sizes: ["--features 5:5000:19:log --trials 50", "--features 5:1581:6:log --trials 12"], work: [3600.0, 700.0] },
    Recipe { name: "2", aliases: &["sm2"], command: "ridge -a relu -a tanh --teacher relu --teacher tanh --model rfm,noisy-linear,noisy-poly-4 --lambda 1e-3", sizes: ["--features 5:5000:19:log --trials 50", "--features 5:5000:7:log --trials 8"], work: [3700.0, 500.0] },
    Recipe { name: "3a", aliases: &["3"], command: FIGURE_3, sizes: ["--train 25:5000:14:log --trials 50", "--train 25,125,500,1500 --trials 8"], work: [3600.0, 250.0] },
    Recipe { name: "3b", aliases: &["3"], command: FIGURE_3, sizes: ["--alpha 0:1:11 --trials 50", "--alpha 0,0.3,0.7,1 --trials 8"], work: [1600.0, 250.0] },
    Recipe { name: "3c", aliases: &["3"], command: FIGURE_3, sizes: ["--theta 1:400:11:log --trials 50", "--theta 1:400:6:log --trials 8"], work: [2500.0, 500.0] },
    Recipe { name: "4", aliases: &["sm3"], command: "ridge --model rfm,noisy-linear,noisy-poly-5 --lambda 0.1 --input-noise 0,1", sizes: ["--train 4000 --flip 0:0.5:11 --trials 50", "--train 1000 --features 784 --flip 0:0.5:6 --trials 8"], work: [1750.0, 130.0] },
];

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
    #[arg(long, value_name = "A,B", requires = "images", allow_hyphen_values = true)]
    classes: Option<String>,
    /// The folder for the runs; repeating the command continues them [default: runs/reproduce, or runs/reproduce-quick]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    figures: FigureArgs,
}

impl ReproduceArgs {
    fn chosen(&self) -> Result<Vec<&'static Recipe>> {
        let selects = |name: &str, recipe: &Recipe| {
            recipe.aliases.iter().chain([&recipe.name]).any(|known| known.eq_ignore_ascii_case(name))
        };
        if let Some(unknown) = self.names.iter().find(|name| !RECIPES.iter().any(|recipe| selects(name, recipe))) {
            let nearest =
                RECIPES.iter().map(|recipe| recipe.name).min_by_key(|name| strsim::damerau_levenshtein(unknown, name));
            return Err(Error::Input(format!(
                "unknown figure {unknown:?}; did you mean '{}'? See --help",
                nearest.unwrap_or_default()
            )));
        }
        Ok(RECIPES
            .iter()
            .filter(|recipe| self.names.is_empty() || self.names.iter().any(|name| selects(name, recipe)))
            .collect())
    }

    /// The flags that name Figure 4's data.
    fn image_flags(&self) -> Result<Option<Vec<String>>> {
        let Some(path) = &self.images else { return Ok(None) };
        if !path.exists() {
            return Err(Error::Input(format!("--images: there is no {}", path.display())));
        }
        let inside = |stem: &str| {
            ["", ".gz"].map(|ending| path.join(format!("{stem}{ending}"))).into_iter().find(|file| file.exists())
        };
        let fashion = inside("train-images-idx3-ubyte");
        let classes = self.classes.clone().unwrap_or_else(|| if fashion.is_some() { "0,6" } else { "0,1" }.into());
        let mut flags = vec![
            "--inputs".into(),
            fashion.as_ref().unwrap_or(path).display().to_string(),
            "--classes".into(),
            classes,
        ];
        let labels = self.labels.clone().or_else(|| inside("train-labels-idx1-ubyte"));
        flags.extend(labels.into_iter().flat_map(|labels| ["--labels".into(), labels.display().to_string()]));
        Ok(Some(flags))
    }
}

/// The seconds that one trial of a mid-sized regression takes on the chosen device.
fn probe(options: &RunOptions) -> Result<f64> {
    const TRIALS: u64 = 16;
    let (mut ridge, mut silent) = (Ridge::default(), options.clone());
    (ridge.models, ridge.trials) = (vec![Model::Rfm, Model::NoisyLinear], Some(TRIALS));
    silent.observe(|_| ());
    let started = Instant::now();
    ridge.run(&silent).map(|_| started.elapsed().as_secs_f64() / TRIALS as f64)
}

fn shell_quoted(word: &str) -> String {
    let plain = word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./,:".contains(letter));
    if plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

pub fn reproduce(args: &ReproduceArgs, console: &Console) -> Result<u8> {
    let (started, size, images) = (Instant::now(), usize::from(args.quick), args.image_flags()?);
    let (skipped, recipes): (Vec<_>, Vec<_>) =
        args.chosen()?.into_iter().partition(|recipe| recipe.name == "4" && images.is_none());
    let folder = args.out.clone().unwrap_or_else(|| Path::new("runs").join(["reproduce", "reproduce-quick"][size]));
    let mut options = console.run_options();
    args.device.apply(&mut options);
    args.figures.apply(&mut options);
    options.figure_note = args.quick.then(|| "Reduced size.".into());
    let mut warnings: Vec<String> =
        skipped.iter().map(|_| "Figure 4 is skipped, because it needs image data: give --images PATH".into()).collect();
    let seconds = probe(&options)? * recipes.iter().map(|recipe| recipe.work[size]).sum::<f64>();
    console.note(&format!(
        "{} runs, which should take about {} from the start",
        recipes.len(),
        HumanDuration(Duration::from_secs_f64(seconds))
    ));

    let (mut reports, mut runs, mut failed) = (Vec::new(), Vec::new(), false);
    for recipe in recipes {
        let mut words: Vec<String> =
            ["widetail", recipe.command, recipe.sizes[size]].join(" ").split(' ').map(String::from).collect();
        words.extend(images.iter().flatten().filter(|_| recipe.name == "4").cloned());
        words.extend(["--out".into(), folder.join(recipe.name).display().to_string()]);
        let command = words.iter().map(|word| shell_quoted(word)).collect::<Vec<_>>().join(" ");
        if !console.json {
            console.print(&format!("{}: {command}\n", recipe.name))?;
        }
        let parsed = Cli::try_parse_from(&words).map_err(|error| {
            Error::Input(error.to_string().lines().next().unwrap_or_default().replace("error: ", ""))
        })?;
        match super::run(parsed.command, console, options.clone()) {
            Ok(report) if report.interrupted() => {
                console.note("interrupted; repeat the command to continue");
                return Ok(INTERRUPTED);
            }
            Ok(report) => {
                warnings.extend(report.warnings().iter().map(|warning| format!("{}: {warning}", recipe.name)));
                reports.push((recipe.name, report));
            }
            // The user's images should not cost them the claims of every other figure.
            Err(error @ Error::Input(_)) if recipe.name == "4" && !reports.is_empty() => {
                warnings.push(format!("Figure 4 failed: {error}"));
                failed = true;
            }
            Err(error) => return Err(error),
        }
        runs.push(json!({"figure": recipe.name, "command": command}));
    }
    draw_panels(&reports, &folder, &options)?;

    let claims: Vec<Claim> = reports.iter().flat_map(|(name, report)| claims::of(name, report)).collect();
    let backend = reports
        .first()
        .and_then(|(_, report)| serde_json::from_str::<serde_json::Value>(&report.to_json()).ok())
        .map(|mut report| report["backend"].take());
    let config = json!({"quick": args.quick, "runs": runs});
    let summary = json!({"format": 1, "command": "reproduce", "config": config, "backend": backend, "seconds": started.elapsed().as_secs_f64(), "warnings": warnings, "results": claims});
    let (summary, table) = (format!("{summary:#}\n"), claims::table(&claims, args.quick));
    if !reports.is_empty() {
        // A few figures get a table of their own, so that the full one stays.
        let stem = if args.names.is_empty() {
            "claims".into()
        } else {
            format!("claims-{}", reports.iter().map(|(name, _)| *name).collect::<Vec<_>>().join("-"))
        };
        for (path, text) in
            [("json", &summary), ("md", &table)].map(|(ending, text)| (folder.join(format!("{stem}.{ending}")), text))
        {
            std::fs::write(&path, text).map_err(|source| Error::Write { path, source })?;
        }
        console.note(&format!("saved in {}", folder.display()));
    }
    console.print(&if console.json { summary } else { format!("\n{table}") })?;
    warnings.iter().for_each(|warning| console.warn(warning));
    Ok(FAILED * u8::from(failed))
}

/// Figures 1 and 3, whose panels come from several runs.
fn draw_panels(reports: &[(&str, Report)], folder: &Path, options: &RunOptions) -> Result<()> {
    for (number, panels) in [("1", 2), ("3", 3)] {
        let parts: Vec<Report> =
            reports.iter().filter(|(name, _)| name.starts_with(number)).map(|(_, report)| report.clone()).collect();
        if parts.len() == panels {
            combine_figures(&parts, folder, &format!("figure-{number}"), &options.figures)?;
        }
    }
    Ok(())
}
