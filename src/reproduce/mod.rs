//! Makes the papers' figures, and tests their claims.

mod claims;
mod figures;
mod images;
mod recipes;
mod reproduction;

use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::disk::write_atomically;
use crate::error::{Error, Result, bad_input, quoted, require};
use crate::message::message;
use crate::options::{from_text, options};
use crate::output::files::write_figure;
use crate::report::results::Listed;
use crate::report::{Report, duration};
use crate::setting::{CLASSES, IMAGES, LABELS, OUT};
use crate::shell::{quoted_path, quoted_word};
use crate::{Destination, Event, Model, Ridge, RunOptions};
pub use claims::claim::Claim;
pub use claims::verdict::Verdict;
use images::Images;
use recipes::{ON_IMAGES, Recipe, Run, recipes};
use reproduction::Command;
pub use reproduction::Reproduction;

options! {
    /// The figures of both papers, each as a run in a folder of its own under [`RunOptions::out`].
    /// Repeating the call continues them. A stop gives [`Error::Interrupted`], with every run saved.
    ///
    /// ```
    /// use widetail::{Reproduce, RunOptions, Verdict};
    ///
    /// let mut reproduce = Reproduce::default();
    /// (reproduce.figures, reproduce.quick) = (vec!["deep-tail".into()], true);
    /// let found = reproduce.run(&RunOptions::default())?;
    /// assert_eq!(found.claims[0].verdict, Verdict::Holds);
    /// # Ok::<(), widetail::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct Reproduce {
        /// All of them if empty. From the concentration paper: `tail`, `deep-tail`, `width`, `regimes` and `output`.
        /// From the spiked-covariance paper: `1` to `4`, their panels such as `3c`, and `sm1` to `sm3`.
        #[arg(skip)]
        pub figures: Vec<String>;
        /// Reduced sizes, marked as such.
        pub quick: bool;
        /// For Figure 4: a folder of CIFAR-10 binary batches or of Fashion-MNIST, or any file of points.
        #[arg(value_name = "PATH", visible_alias = "inputs")]
        #[serde(skip)]
        pub images: Option<PathBuf>;
        /// The images' labels, if they are not found beside them.
        #[arg(value_name = "PATH")]
        #[serde(skip)]
        pub labels: Option<PathBuf>;
        /// The two classes; by default 0 and 6 for Fashion-MNIST, else 0 and 1.
        #[arg(value_name = "A,B", value_parser = from_text::<[f64; 2]>)]
        pub classes: Option<[f64; 2]>;
    }
}

impl Reproduce {
    /// Runs the figures, draws each as `figure-NAME`, and judges the claims.
    pub fn run(&self, options: &RunOptions) -> Result<Reproduction> {
        options.require_whole("reproduce")?;
        require!(
            self.images.is_some() || (self.labels.is_none() && self.classes.is_none()),
            "{LABELS} and {CLASSES} need {IMAGES}"
        );
        let folder = match &options.out {
            Destination::Memory => None,
            Destination::Folder(folder) => Some(&**folder),
            Destination::NumberedIn(_) => {
                return Err(bad_input!("reproduce continues its runs, so {OUT} must name one folder"));
            }
        };
        let started = Instant::now();
        let images =
            self.images.as_ref().map(|path| Images::find(path, self.labels.as_deref(), self.classes)).transpose()?;
        let (mut chosen, mut found) = (self.chosen()?, Reproduction { quick: self.quick, ..Reproduction::default() });
        if images.is_none() && chosen.pop_if(|recipe| recipe.name == ON_IMAGES).is_some() {
            found.warnings.push(message!("Figure 4 is skipped, because it needs image data: give {IMAGES} PATH"));
        }
        let seconds = probe(options)? * chosen.iter().map(|recipe| recipe.work).sum::<f64>();
        options.note(message!("from the start, this should take about {}", duration(seconds.ceil().max(2.0))));
        for recipe in chosen {
            let images = images.as_ref().filter(|_| recipe.name == ON_IMAGES);
            self.add_run(recipe, images, folder, options, &mut found)?;
        }
        found.seconds = started.elapsed().as_secs_f64();
        if let Some(folder) = folder.filter(|_| !found.reports.is_empty()) {
            self.write(&found, folder, options)?;
        }
        Ok(found)
    }

    fn chosen(&self) -> Result<Vec<Recipe>> {
        let mut all = recipes(self.quick);
        let selects = |name: &str, recipe: &Recipe| {
            recipe.aliases.iter().chain([&recipe.name]).any(|known| known.eq_ignore_ascii_case(name))
        };
        if let Some(unknown) = self.figures.iter().find(|name| !all.iter().any(|recipe| selects(name, recipe))) {
            let nearest =
                all.iter().map(|recipe| recipe.name).min_by_key(|name| strsim::damerau_levenshtein(unknown, name));
            return Err(bad_input!(
                "unknown figure {}; did you mean '{}'?",
                quoted(unknown),
                nearest.unwrap_or_default()
            ));
        }
        all.retain(|recipe| self.figures.is_empty() || self.figures.iter().any(|name| selects(name, recipe)));
        Ok(all)
    }

    fn add_run(
        &self,
        mut recipe: Recipe,
        images: Option<&Images>,
        folder: Option<&Path>,
        options: &RunOptions,
        found: &mut Reproduction,
    ) -> Result<()> {
        let (figure, out) = (recipe.name, folder.map(|folder| folder.join(recipe.name)));
        let mut words: Vec<String> = format!("widetail {}", recipe.command).split(' ').map(quoted_word).collect();
        if let (Some(images), Run::Ridge(ridge, _)) = (images, &mut recipe.run) {
            images.add_to(ridge);
            words.extend(images.flags());
        }
        words.extend(out.iter().flat_map(|out| ["--out".into(), quoted_path(out)]));
        let command = words.join(" ");
        options.tell(Event::Figure { name: figure, command: &command });
        found.commands.push(Command { figure, command });

        let own = [images.map(|images| format!("{}.", images.name)), self.quick.then(|| "Reduced size.".into())];
        let notes: Vec<String> = options.figure_note.clone().into_iter().chain(own.into_iter().flatten()).collect();
        let mut options = options.clone();
        options.out = out.map_or(Destination::Memory, Destination::Folder);
        options.figure_note = (!notes.is_empty()).then(|| notes.join(" "));
        match judged(&recipe.run, &options) {
            Ok((report, _)) if report.interrupted() => return Err(Error::Interrupted),
            Ok((report, claims)) => {
                found.warnings.extend(report.warnings().iter().map(|warning| message!("{figure}: {warning}")));
                found.claims.extend(claims);
                found.reports.push((figure, report));
            }
            // The user's images should not cost them the claims of every other figure.
            Err(Error::Input(cause)) if images.is_some() && !found.reports.is_empty() => {
                found.warnings.push(message!("Figure 4 failed: {cause}"));
                found.images_failed = true;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn write(&self, found: &Reproduction, folder: &Path, options: &RunOptions) -> Result<()> {
        // A few figures get a table of their own, so that the full one stays.
        let names = found.reports.iter().map(|(name, _)| *name).filter(|_| !self.figures.is_empty());
        let stem = ["claims"].into_iter().chain(names).collect::<Vec<_>>().join("-");
        write_atomically(&folder.join(format!("{stem}.json")), found.to_json().as_bytes())?;
        write_atomically(&folder.join(format!("{stem}.md")), found.to_string().as_bytes())?;
        figures::figures(&found.reports).iter().try_for_each(|figure| write_figure(folder, figure, &options.figures))
    }
}

fn judged(run: &Run, options: &RunOptions) -> Result<(Report, Vec<Claim>)> {
    fn with_claims<T: Listed>(report: Report, judge: fn(&[T]) -> Vec<Claim>) -> (Report, Vec<Claim>) {
        let claims = judge(T::among(&report.findings.results).unwrap_or_default());
        (report, claims)
    }
    Ok(match run {
        Run::Tail(tail, judge) => with_claims(tail.run(options)?, *judge),
        Run::Width(width, judge) => with_claims(width.run(options)?, *judge),
        Run::Ridge(ridge, judge) => with_claims(ridge.run(options)?, *judge),
    })
}

/// The seconds that one trial of a mid-sized regression takes on the chosen device.
fn probe(options: &RunOptions) -> Result<f64> {
    const TRIALS: u64 = 16;
    let ridge = Ridge { models: vec![Model::Rfm, Model::NoisyLinear], trials: Some(TRIALS), ..Ridge::default() };
    let (mut silent, started) = (options.clone(), Instant::now());
    silent.out = Destination::Memory;
    silent.observe(|_| ());
    ridge.run(&silent).map(|_| started.elapsed().as_secs_f64() / TRIALS as f64)
}
