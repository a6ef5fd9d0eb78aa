//! Starts, continues and reports runs.

use std::path::Path;
use std::time::Instant;

use serde_json::Value;

use super::Experiment;
use super::checkpointer::sample_run;
use super::coverage::Coverage;
use super::describe::{describe, describe_whole};
use super::devices::Devices;
use super::file::{Run, Sealed, VALUES_HASH, difference, identity};
use super::folder::Folder;
use super::inputs::Loaded;
use super::ledger::LONG_BATCH;
use super::options::{Destination, RunOptions};
use crate::backend::DeviceInfo;
use crate::backend::cpu::Cpu;
use crate::error::{Error, Result, bad_input, require};
use crate::message::{Message, message};
use crate::report::{Findings, Report};
use crate::rng::counter::{RESERVED_INDICES, STREAM_VERSION};
use crate::setting::{OUT, RESUME, TIME};

/// A report that is still to be written.
pub struct Finished {
    pub report: Report,
    /// Locked until this is dropped.
    pub folder: Option<Folder>,
    /// Whether samples or exact values were left undone, or it had no count to reach.
    pub stopped_short: bool,
}

impl Finished {
    pub fn whole(report: Report, folder: Option<Folder>) -> Self {
        Self { report, folder, stopped_short: false }
    }
}

/// A new run, or more of the same experiment if the destination holds it. `left_out` is as in [`Run`].
pub fn start<E: Experiment>(
    (settings, view, loaded): (E, E::View, Loaded),
    left_out: Vec<Message>,
    count: Option<u64>,
    cpu: &Cpu,
    options: &RunOptions,
) -> Result<Finished> {
    require!(count != Some(0), "{} must be at least 1", E::COUNTED);
    let folder = Folder::claim(&options.out, E::COMMAND, options.shard)?;
    let stored = folder.as_ref().map(|folder| stored_run(folder, &settings, &loaded, options)).transpose()?.flatten();
    let devices = Devices::open(cpu, options)?;
    let run = match stored {
        Some(run) => Run { view, left_out, inputs: loaded.sources.clone(), ..run },
        None => {
            let _phase = options.watch.begin("planning the run", 0);
            let plan = settings.plan(&loaded.tables, devices.device(), options)?;
            Run {
                command: E::STORED_AS.into(),
                stream_version: STREAM_VERSION,
                inputs: loaded.sources.clone(),
                view,
                left_out,
                target: None,
                pace: settings.pace(&plan),
                coverage: Coverage::new(options.shard),
                seconds: 0.0,
                settings,
                plan,
                tally: Default::default(),
            }
        }
    };
    let count = count.or(run.target).or_else(|| run.settings.default_count(&run.plan, options.time.is_some()));
    carry_on(run, count, &loaded, devices, folder)
}

/// The run that a folder holds, if it is this experiment and this shard.
fn stored_run<E: Experiment>(
    folder: &Folder,
    settings: &E,
    loaded: &Loaded,
    options: &RunOptions,
) -> Result<Option<Run<E>>> {
    if !folder.holds_run() {
        return folder.require_free(E::COMMAND, None).map(|()| None);
    }
    let (run, path) = (Sealed::read(&folder.path)?.open::<E>()?, folder.path.display());
    if let Some(cause) = difference(&run.identity(), &identity(settings, &loaded.sources)) {
        return Err(bad_input!("{path} holds another experiment: {cause}; use another {OUT}"));
    }
    let Coverage { shards, only, .. } = run.coverage;
    let held = only.map_or("a whole run".into(), |index| format!("shard {index}/{shards}"));
    let asked = options.shard.map(|shard| (shard.index, shard.count));
    require!(only.map(|index| (index, shards)) == asked, "{path} holds {held}; use {RESUME}, or another {OUT}");
    options.note(message!("continuing the run in {path}"));
    Ok(Some(run))
}

pub fn resume<E: Experiment>(path: &Path, count: Option<u64>, cpu: &Cpu, options: &RunOptions) -> Result<Finished> {
    require!(
        options.shard.is_none() && options.out == Destination::Memory,
        "a resumed run keeps its folder and its shard, so they cannot be changed"
    );
    let folder = Folder::lock(path)?;
    let run = Sealed::read(path)?.open::<E>()?;
    let finished = run.coverage.unfinished(run.end(), run.pace.block_len).next().is_none();
    // More time for a finished run means more samples.
    let count = count.or(run.target.filter(|_| run.needs_pilots() || !(finished && options.time.is_some())));
    require!(
        count.is_some() || options.time.or(E::USUAL_TIME).is_some() || run.needs_pilots(),
        "this run was limited only by time: give {TIME} or {}",
        E::COUNTED
    );
    let loaded = Loaded::reread(&run.inputs, path, options)?;
    carry_on(run, count, &loaded, Devices::open(cpu, options)?, Some(folder))
}

/// Samples that are done are never given up, so a target below them is raised, with a warning.
fn retarget<E: Experiment>(run: &mut Run<E>, count: Option<u64>) -> Result<Option<Message>> {
    let (most, reached) =
        (RESERVED_INDICES / 2 / run.pace.units_each, run.coverage.furthest().div_ceil(run.pace.units_each));
    run.target = count.map(|count| count.max(reached));
    let Some(count) = count else { return Ok(None) };
    require!((1..=most).contains(&count), "{} must be from 1 to {most}, not {count}", E::COUNTED);
    Ok((count < reached)
        .then(|| message!("the run had already reached {reached} {}, and keeps them", E::COUNTED.name())))
}

fn carry_on<E: Experiment>(
    mut run: Run<E>,
    mut count: Option<u64>,
    loaded: &Loaded,
    mut devices: Devices<'_>,
    mut folder: Option<Folder>,
) -> Result<Finished> {
    let (options, mut raised) = (devices.options, retarget(&mut run, count)?);
    if let Some(plan) = run.settings.completed_plan(&run.plan, &|| Ok(loaded.tables.clone()), &options.watch)? {
        run.plan = plan;
    }
    if run.needs_pilots() {
        run_pilots(&mut run, loaded, &mut devices, folder.as_ref())?;
        count = count.or_else(|| run.settings.default_count(&run.plan, options.time.is_some()));
        raised = retarget(&mut run, count)?;
    }
    if run.needs_pilots() {
        folder.iter().try_for_each(|folder| store(&run, loaded, folder, options))?;
    } else if run.settings.needs_samples(&run.plan) {
        let job = run.settings.job(&run.plan, &loaded.tables, &options.watch)?;
        devices.allow_for(&job)?;
        folder.iter().filter(|_| options.keep_inputs).try_for_each(|folder| store(&run, loaded, folder, options))?;
        sample_run(&mut run, &job, folder.as_ref().map(|folder| &*folder.path), &mut devices)?;
    } else {
        run.target = None;
        folder
            .take_if(|folder| !folder.holds_run())
            .iter()
            .for_each(|_| options.note("nothing was sampled, so nothing is saved"));
        folder.iter().try_for_each(|folder| run.save(&folder.path))?;
    }
    let (mut report, cut_short) = describe(&run, &options.watch)?;
    if run.coverage.devices().is_empty() {
        report.backend = devices.info();
    }
    report.findings.warnings.splice(..0, raised.into_iter().chain(devices.warnings()));
    // A run with no count is whole wherever it ends, so only the stop itself shows that it would have gone on.
    let is_open_ended = run.target.is_none() && run.settings.needs_samples(&run.plan);
    let stopped_short = cut_short || is_open_ended || report.completeness.as_ref().is_some_and(|run| !run.complete);
    report.resumes_with_time = is_open_ended && E::USUAL_TIME.is_none() && !run.needs_pilots();
    Ok(Finished { report, folder, stopped_short })
}

/// The run comes first, so that no copy of an input is left in a folder that nothing claims.
fn store<E: Experiment>(run: &Run<E>, loaded: &Loaded, folder: &Folder, options: &RunOptions) -> Result<()> {
    run.save(&folder.path)?;
    if options.keep_inputs { loaded.keep_in(&folder.path) } else { Ok(()) }
}

/// Until the plan is complete, the time is spent or the run is told to stop.
fn run_pilots<E: Experiment>(
    run: &mut Run<E>,
    loaded: &Loaded,
    devices: &mut Devices<'_>,
    folder: Option<&Folder>,
) -> Result<()> {
    let options = devices.options;
    loop {
        let started = Instant::now();
        let outcome = run.settings.pilot(&mut run.plan, &loaded.tables, devices);
        run.seconds += started.elapsed().as_secs_f64();
        run.pace = run.settings.pace(&run.plan);
        match outcome {
            Err(Error::Interrupted) => return Ok(()),
            outcome => outcome?,
        }
        if !run.needs_pilots() || options.time_left().is_zero() || devices.device().check_stop().is_err() {
            return Ok(());
        }
        folder
            .iter()
            .filter(|_| started.elapsed() >= LONG_BATCH)
            .try_for_each(|folder| store(run, loaded, folder, options))?;
    }
}

/// Reports a stored run with its view changed: in the folder that the options name, or else its own if `in_place`.
pub fn report<E: Experiment>(
    path: &Path,
    change: impl FnOnce(&mut E::View),
    in_place: bool,
    options: &RunOptions,
) -> Result<Finished> {
    let describe = || {
        let mut run = Sealed::read(path)?.open::<E>()?;
        change(&mut run.view);
        describe_whole(&run, path, options)
    };
    reported(E::COMMAND, describe, path, in_place, options)
}

/// The same for a report that was read from `path`, of a command that stores no tallies.
pub fn report_again(report: Report, path: &Path, in_place: bool, options: &RunOptions) -> Result<Finished> {
    reported(&report.command.clone(), || Ok(report), path, in_place, options)
}

fn reported(
    command: &str,
    describe: impl FnOnce() -> Result<Report>,
    path: &Path,
    in_place: bool,
    options: &RunOptions,
) -> Result<Finished> {
    options.require_whole("report")?;
    let folder = match Folder::claim(&options.out, command, None)? {
        None if in_place => Some(Folder::lock(path)?),
        elsewhere => elsewhere,
    };
    let report = describe()?;
    if let Some(folder) = folder.as_ref().filter(|folder| folder.path.canonicalize().ok() != path.canonicalize().ok()) {
        folder.require_free(command, Some(&report.config))?;
    }
    Ok(Finished::whole(report, folder))
}

/// Runs a command that stores no tallies. `work` gives its findings and the device that it used, and may add
/// [`VALUES_HASH`] to the settings.
pub fn once(
    command: &str,
    mut config: Value,
    options: &RunOptions,
    work: impl FnOnce(&mut Value) -> Result<(Findings, DeviceInfo)>,
) -> Result<Finished> {
    options.require_whole(command)?;
    let started = Instant::now();
    let folder = Folder::claim(&options.out, command, None)?;
    let require_free = |config: &Value| folder.iter().try_for_each(|folder| folder.require_free(command, Some(config)));
    require_free(&config)?;
    let (findings, backend) = work(&mut config)?;
    if config.get(VALUES_HASH).is_some() {
        require_free(&config)?;
    }
    Ok(Finished::whole(Report::new(command, config, backend, started.elapsed().as_secs_f64(), findings), folder))
}
