//! Continues, reports and merges stored runs of any experiment.

use std::path::{Path, PathBuf};

use super::ridge::Settings as RidgeSettings;
use super::tail::Settings as TailSettings;
use super::width::Settings as WidthSettings;
use crate::error::{Result, bad_input, quoted, require};
use crate::report::Report;
use crate::run::file::Sealed;
use crate::run::options::RunOptions;
use crate::run::{Experiment, driver};

/// Runs the body with `$experiment` as the type of the run in a folder.
macro_rules! with_experiment {
    ($folder:expr, $experiment:ident => $body:expr) => {
        with_experiment!($folder, $experiment => $body; TailSettings, WidthSettings, RidgeSettings)
    };
    ($folder:expr, $experiment:ident => $body:expr; $($known:ty),+) => {{
        let command = Sealed::read($folder)?.command;
        $(if command == <$known>::COMMAND {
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
    with_experiment!(folder.as_ref(), E => driver::resume::<E>(folder.as_ref(), count, options))
}

/// Joins runs of one experiment, from any mix of devices. Each path is a run's folder, or a
/// folder of them.
pub fn merge(paths: &[PathBuf], options: &RunOptions) -> Result<Report> {
    let folders = crate::run::merge::run_folders(paths, &options.out)?;
    with_experiment!(&folders[0], E => crate::run::merge::merge::<E>(&folders, options))
}

/// What [`report`] may change without sampling again.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Refit {
    /// The percentiles to fit a `tail` run between.
    pub window: Option<[f64; 2]>,
    /// The probability to take a `width` run's curves down to.
    pub down_to: Option<f64>,
}

/// Reports the run in `folder` again and redraws its figures, there or in `options.out`.
pub fn report(folder: impl AsRef<Path>, refit: &Refit, options: &RunOptions) -> Result<Report> {
    let folder = folder.as_ref();
    let unusable = |flag: &str| bad_input!("{flag} cannot refit the run in {}", folder.display());
    let command = Sealed::read(folder)?.command;
    require!(refit.window.is_none() || command == TailSettings::COMMAND, "{}", unusable("--window"));
    require!(refit.down_to.is_none() || command == WidthSettings::COMMAND, "{}", unusable("--down-to"));
    if let Some(window) = refit.window {
        return driver::report::<TailSettings>(folder, |view| view.window = Some(window), options);
    }
    if let Some(down_to) = refit.down_to {
        return driver::report::<WidthSettings>(folder, |view| view.down_to = Some(down_to), options);
    }
    with_experiment!(folder, E => driver::report::<E>(folder, |_| (), options))
}
