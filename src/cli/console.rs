//! All that is printed, and the signals that stop a run.

use std::collections::HashSet;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::{Error, Event, Message, Name, Report, Result, RunOptions};

pub const INTERRUPTED: u8 = 130;
const BAR_STEPS: u64 = 1000;

#[derive(Clone)]
pub struct Console {
    quiet: bool,
    pub json: bool,
    stop: Arc<AtomicBool>,
    /// Set while there is nothing to save, so that a signal ends the process at once.
    exit_at_once: Arc<AtomicBool>,
    progress: Arc<Mutex<Option<Progress>>>,
    /// The line for work other than sampling.
    phase: Arc<Mutex<Option<ProgressBar>>>,
    /// Each note is printed once, however many runs repeat it.
    noted: Arc<Mutex<HashSet<String>>>,
}

struct Progress {
    bar: ProgressBar,
    started: Instant,
    done_at_start: f64,
}

impl Console {
    pub fn new(quiet: bool, json: bool) -> Self {
        let (stop, exit_at_once) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicBool::new(true)));
        for signal in [SIGINT, SIGTERM] {
            // Without the handlers a signal still loses no more than the time since the last save.
            let _ = signal_hook::flag::register_conditional_shutdown(signal, INTERRUPTED.into(), exit_at_once.clone());
            let _ = signal_hook::flag::register(signal, stop.clone());
        }
        // Handlers run in order, so this arms the first for a second Ctrl-C.
        let _ = signal_hook::flag::register(SIGINT, exit_at_once.clone());
        Self { quiet, json, stop, exit_at_once, progress: Arc::default(), phase: Arc::default(), noted: Arc::default() }
    }

    /// The options, made to report to this console and stop on its signals.
    pub fn attached(&self, mut options: RunOptions) -> RunOptions {
        let console = self.clone();
        options.stop = self.stop.clone();
        options.observe(move |event| match event {
            Event::Note(line) => console.note(&line.spelled(&Name::in_shell)),
            Event::Progress { done, total, counted, .. } => console.advance(done, total, counted),
            Event::Sampled => console.finish(),
            Event::Working { phase, share_done, .. } => console.show_phase(phase, share_done),
            Event::Worked => console.end_phase(),
            Event::Figure { name, command, .. } if !console.json => {
                drop(console.print(&format!("{name}: {command}\n")))
            }
            _ => {}
        });
        options
    }

    /// It keeps ticking through a long trial, and is hidden unless a person is watching.
    fn bar(&self, template: &str) -> ProgressBar {
        if self.quiet || !io::stderr().is_terminal() || !io::stdout().is_terminal() {
            return ProgressBar::hidden();
        }
        let bar = ProgressBar::new(BAR_STEPS);
        ProgressStyle::with_template(template).into_iter().for_each(|style| bar.set_style(style));
        bar.enable_steady_tick(Duration::from_millis(250));
        bar
    }

    fn show_phase(&self, what: &str, share_done: Option<f64>) {
        let Ok(mut phase) = self.phase.lock() else { return };
        let done = share_done.map_or(String::new(), |share| format!(": {:.0}%", 100.0 * share));
        phase.get_or_insert_with(|| self.bar("{spinner} {elapsed}  {msg}")).set_message(format!("{what}{done}"));
    }

    fn end_phase(&self) {
        self.phase.lock().ok().and_then(|mut phase| phase.take()).iter().for_each(ProgressBar::finish_and_clear);
    }

    fn advance(&self, done: f64, total: Option<f64>, counted: &str) {
        self.end_phase();
        if !self.stop.load(Ordering::Relaxed) {
            self.exit_at_once.store(false, Ordering::Relaxed);
        }
        let Ok(mut progress) = self.progress.lock() else { return };
        let progress = progress.get_or_insert_with(|| {
            let template =
                if total.is_some() { "{bar:30} {percent:>3}%  {elapsed}  {msg}" } else { "{elapsed}  {msg}" };
            let bar = self.bar(template);
            Progress { bar, started: Instant::now(), done_at_start: done }
        });
        let rate = (done - progress.done_at_start) / progress.started.elapsed().as_secs_f64();
        if rate > 0.0 {
            let left = total.and_then(|total| Duration::try_from_secs_f64((total - done) / rate).ok());
            let left = left.map_or(format!("{done:.3e} done"), |left| format!("{} left", HumanDuration(left)));
            progress.bar.set_message(format!("{rate:.2e} {counted}/s, {left}"));
            progress.bar.set_position(total.map_or(0, |total| (done / total * BAR_STEPS as f64) as u64));
        }
    }

    fn finish(&self) {
        self.exit_at_once.store(true, Ordering::Relaxed);
        self.progress
            .lock()
            .ok()
            .and_then(|mut progress| progress.take())
            .iter()
            .for_each(|progress| progress.bar.finish_and_clear());
    }

    /// A line on standard error, whose loss is no reason to fail.
    fn aside(&self, line: &str) {
        self.end_phase();
        let write = || drop(writeln!(io::stderr(), "{line}"));
        match self.progress.lock().as_deref() {
            Ok(Some(progress)) => progress.bar.suspend(write),
            _ => write(),
        }
    }

    pub fn note(&self, line: &str) {
        if !self.quiet && self.noted.lock().is_ok_and(|mut noted| noted.insert(line.into())) {
            self.aside(line);
        }
    }

    pub fn warn(&self, warning: &Message) {
        self.aside(&format!("warning: {}", warning.spelled(&Name::in_shell)));
    }

    pub fn error(&self, cause: &Message) {
        self.finish();
        self.aside(&format!("error: {}", cause.spelled(&Name::in_shell).replace('\n', "\\n")));
    }

    /// Writes to standard output. A reader that has gone away is not an error.
    pub fn print(&self, text: &str) -> Result<()> {
        let mut out = io::stdout().lock();
        match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Error::Write { path: "standard output".into(), source: error })
            }
            _ => Ok(()),
        }
    }

    /// A report repeats some notes as sentences, for those who did not watch the run.
    fn without_noted(&self, text: &str) -> String {
        let noted = self.noted.lock().map(|noted| noted.clone()).unwrap_or_default();
        let is_new = |line: &&str| noted.iter().all(|note| !note.eq_ignore_ascii_case(line.trim_end_matches('.')));
        text.lines().filter(is_new).collect::<Vec<_>>().join("\n").trim_end().to_owned() + "\n"
    }

    pub fn report(&self, report: &Report) -> Result<()> {
        self.print(&if self.json { report.to_json() } else { self.without_noted(&report.to_string()) })?;
        report.warnings().iter().for_each(|warning| self.warn(warning));
        if let Some(folder) = report.folder() {
            self.note(&if report.interrupted() && report.completeness.is_some() {
                let time = if report.resumes_with_time { " --time 1m" } else { "" };
                format!("interrupted; continue with `widetail resume {}{time}`", crate::shell::quoted_path(folder))
            } else {
                format!("saved in {}", folder.display())
            });
        }
        Ok(())
    }
}
