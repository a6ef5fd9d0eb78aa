//! One call from start to end: its work on the supervised threads, and then its files.

use std::sync::atomic::Ordering;

use crate::backend::cpu::Cpu;
use crate::error::Result;
use crate::output::files::write_report;
use crate::report::Report;
use crate::run::RunOptions;
use crate::run::driver::Finished;
use crate::run::supervisor::on_threads;

pub fn perform(given: &RunOptions, work: impl FnOnce(&Cpu, &RunOptions) -> Result<Finished> + Send) -> Result<Report> {
    on_threads(given, |cpu, options| {
        options.figures.validate()?;
        let Finished { mut report, folder, stopped_short } = work(cpu, options)?;
        // The caller's own flag, which the end of the time allowed does not set.
        report.interrupted = stopped_short && given.stop.load(Ordering::Relaxed);
        if let Some(note) = &options.figure_note {
            report.findings.figures.iter_mut().for_each(|figure| figure.caption = format!("{note} {}", figure.caption));
        }
        if let Some(folder) = &folder {
            write_report(&folder.path, &report, &options.figures)?;
            report.folder = Some(folder.path.clone());
        }
        Ok(report)
    })
}
