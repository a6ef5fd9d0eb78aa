//! Continues, reports and merges stored runs of any experiment.

use std::path::{Path, PathBuf};

use super::DOWN_TO_RANGE;
use super::predict::Settings as PredictSettings;
use super::ridge::StoredRidge;
use super::signal::settings::Settings as SignalSettings;
use super::sweep::Sweep;
use super::tail::Settings as TailSettings;
use super::tail::deep::Settings as DeepTailSettings;
use super::train::settings::Settings as TrainSettings;
use super::width::Settings as WidthSettings;
use crate::command::perform;
use crate::error::{Result, bad_input, quoted, require};
use crate::options::{from_text, options};
use crate::output::redrawing;
use crate::report::Report;
use crate::run::driver::Finished;
use crate::run::file::Sealed;
use crate::run::{Experiment, RunOptions, driver};
use crate::setting::{DOWN_TO, WINDOW};

/// Runs the body with `$experiment` as the type of the run in a folder.
macro_rules! with_experiment {
    ($folder:expr, $experiment:ident => $body:expr) => {
        with_experiment!($folder, $experiment => $body; TailSettings, WidthSettings, StoredRidge, SignalSettings, PredictSettings, TrainSettings, DeepTailSettings, Sweep<TailSettings>, Sweep<DeepTailSettings>, Sweep<WidthSettings>)
    };
    ($folder:expr, $experiment:ident => $body:expr; $($known:ty),+) => {{
        let Sealed { command, is_sweep, .. } = Sealed::read($folder)?;
        $(if command == <$known>::STORED_AS && is_sweep == <$known>::IS_SWEEP {
            type $experiment = $known;
            return $body;
        })+
        Err(bad_input!("{} holds a run of {}, which this widetail does not know", $folder.display(), quoted(&command)))
    }};
}

/// Continues the run in `folder`, up to `count` samples or trials in all if that is given.
///
/// ```no_run
/// let report = widetail::resume("runs/0001-tail", Some(10_000_000_000), &Default::default())?;
/// # Ok::<(), widetail::Error>(())
/// ```
pub fn resume(folder: impl AsRef<Path>, count: Option<u64>, options: &RunOptions) -> Result<Report> {
    let folder = folder.as_ref();
    perform(options, |cpu, options| with_experiment!(folder, E => driver::resume::<E>(folder, count, cpu, options)))
}

/// Joins runs of one experiment, from any mix of devices. Each path is a run's folder, or a
/// folder of them.
pub fn merge(paths: &[PathBuf], options: &RunOptions) -> Result<Report> {
    perform(options, |_, options| {
        let folders = crate::run::merge::run_folders(paths, &options.out)?;
        with_experiment!(&folders[0], E => crate::run::merge::merge::<E>(&folders, paths, options))
    })
}

options! {
    /// What [`report`] may change without sampling again.
    #[derive(Debug)]
    pub struct Refit {
        /// The percentiles to fit a tail run between.
        #[arg(value_name = "LOW,HIGH", value_parser = from_text::<[f64; 2]>)]
        pub window: Option<[f64; 2]>;
        /// The probability to take a width run's curves down to.
        #[arg(value_name = "P")]
        pub down_to: Option<f64>, in DOWN_TO_RANGE;
        /// Write nothing to the run's own folder.
        #[arg(skip)]
        pub read_only: bool;
    }
}

/// Reports the run in `folder` again and redraws its figures, there or in `options.out`. It also redraws the folders of
/// [`Bench`](crate::Bench), [`Fit`](crate::Fit) and [`Predict`](crate::Predict), though its report then has no matrices.
pub fn report(folder: impl AsRef<Path>, refit: &Refit, options: &RunOptions) -> Result<Report> {
    let folder = folder.as_ref();
    perform(options, |_, options| refitted(folder, refit, options))
}

fn refitted(folder: &Path, refit: &Refit, options: &RunOptions) -> Result<Finished> {
    refit.require_ranges()?;
    let (place, in_place) = (folder.display(), !refit.read_only);
    let redrawn = redrawing::read(folder)?;
    let command = if redrawn.is_some() { String::new() } else { Sealed::read(folder)?.command };
    let is_tail = [TailSettings::STORED_AS, DeepTailSettings::STORED_AS].contains(&&*command);
    require!(refit.window.is_none() || is_tail, "{WINDOW} cannot refit the run in {place}");
    require!(refit.down_to.is_none() || command == WidthSettings::COMMAND, "{DOWN_TO} cannot refit the run in {place}");
    if let Some(report) = redrawn {
        return driver::report_again(report, folder, in_place, options);
    }
    if let Some(window) = refit.window {
        return with_experiment!(folder, E => driver::report::<E>(folder, |view| view.window = Some(window), in_place, options); TailSettings, DeepTailSettings, Sweep<TailSettings>, Sweep<DeepTailSettings>);
    }
    if let Some(down_to) = refit.down_to {
        return with_experiment!(folder, E => driver::report::<E>(folder, |view| view.down_to = Some(down_to), in_place, options); WidthSettings, Sweep<WidthSettings>);
    }
    with_experiment!(folder, E => driver::report::<E>(folder, |_| (), in_place, options))
}
