//! Starts, continues and reports runs.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use serde_json::{Value, json};

use super::coverage::{Coverage, list_numbers};
use super::engine::Engine;
use super::file::{Run, Sealed, difference, identity};
use super::folder::Folder;
use super::inputs::Loaded;
use super::options::{Destination, RunOptions};
use super::supervisor::on_threads;
use super::{Experiment, sampling};
use crate::backend::cpu::{self, Cpu};
use crate::backend::{Device, DeviceInfo};
use crate::error::{Result, bad_input, require};
use crate::output::files::write_report;
use crate::report::{Findings, Report, extend};
use crate::rng::counter::{RESERVED_INDICES, STREAM_VERSION};

/// A new run, or more of the same experiment if the destination holds it.
pub fn start<E: Experiment>(
    settings: E,
    view: E::View,
    count: Option<u64>,
    loaded: Loaded,
    options: &RunOptions,
) -> Result<Report> {
    require!(count != Some(0), "--{} must be at least 1", E::COUNTED);
    let asked_to_stop = &options.stop;
    on_threads(options, |cpu, options| {
        let started = Instant::now();
        let folder = Folder::claim(&options.out, E::COMMAND, options.shard)?;
        let identity = identity(&settings, &loaded.sources);
        let stored = folder.as_ref().map(|folder| stored_run::<E>(folder, &identity, options)).transpose()?.flatten();
        let mut engine = Engine::start(options)?;
        let mut run = match stored {
            Some(run) => Run { view, inputs: loaded.sources.clone(), ..run },
            None => {
                let phase = options.watch.begin("planning the run", 0);
                let plan = settings.plan(&loaded.tables, engine.device(cpu, &options.stop), options)?;
                drop(phase);
                if let Some(findings) = settings.answer_without_sampling(&plan) {
                    let backend = engine.device(cpu, &options.stop).info();
                    let report = Report::new(E::COMMAND, identity, backend, started.elapsed().as_secs_f64(), findings);
                    return deliver(report, None, options);
                }
                let (command, inputs, coverage) =
                    (E::COMMAND.into(), loaded.sources.clone(), Coverage::new(options.shard));
                let (pace, target) = (settings.pace(&plan), settings.default_count(&plan, options.time.is_some()));
                Run {
                    command,
                    stream_version: STREAM_VERSION,
                    settings,
                    inputs,
                    view,
                    target,
                    pace,
                    coverage,
                    seconds: 0.0,
                    plan,
                    tally: Default::default(),
                }
            }
        };
        let count = count.or(run.target).or_else(|| run.settings.default_count(&run.plan, options.time.is_some()));
        retarget(&mut run, count, &mut engine.warnings)?;
        carry_on(run, &loaded, cpu, engine, folder, options, asked_to_stop)
    })
}

/// The run that a folder holds, if it is this experiment and this shard.
fn stored_run<E: Experiment>(folder: &Folder, identity: &Value, options: &RunOptions) -> Result<Option<Run<E>>> {
    if !folder.holds_run() {
        return folder.require_free(E::COMMAND, None).map(|()| None);
    }
    let (run, path) = (Sealed::read(&folder.path)?.open::<E>()?, folder.path.display());
    if let Some(cause) = difference(&run.identity(), identity) {
        return Err(bad_input!("{path} holds another experiment: {cause}; use another --out"));
    }
    let Coverage { shards, only, .. } = run.coverage;
    let held = only.map_or("a whole run".into(), |index| format!("shard {index}/{shards}"));
    let asked = options.shard.map(|shard| (shard.index, shard.count));
    require!(
        only.map(|index| (index, shards)) == asked,
        "{path} holds {held}; use `widetail resume`, or another --out"
    );
    options.note(&format!("continuing the run in {path}"));
    Ok(Some(run))
}

pub fn resume<E: Experiment>(path: &Path, count: Option<u64>, options: &RunOptions) -> Result<Report> {
    require!(
        options.shard.is_none() && options.out == Destination::Memory,
        "a run resumes in its own folder, as the shard that it is"
    );
    let asked_to_stop = &options.stop;
    on_threads(options, |cpu, options| {
        let folder = Folder::lock(path)?;
        let mut run = Sealed::read(path)?.open::<E>()?;
        let finished = run.coverage.unfinished(run.end(), run.pace.block_len).next().is_none();
        // More time for a finished run means more samples.
        let count = count.or(run.target.filter(|_| !(finished && options.time.is_some())));
        require!(
            count.is_some() || options.time.is_some(),
            "this run was limited only by time: give --time or --{}",
            E::COUNTED
        );
        let loaded = Loaded::reread(&run.inputs, options)?;
        let mut engine = Engine::start(options)?;
        retarget(&mut run, count, &mut engine.warnings)?;
        carry_on(run, &loaded, cpu, engine, Some(folder), options, asked_to_stop)
    })
}

/// Samples that are done are never given up, so a target below them is raised.
fn retarget<E: Experiment>(run: &mut Run<E>, count: Option<u64>, warnings: &mut Vec<String>) -> Result<()> {
    let (most, reached) =
        (RESERVED_INDICES / 2 / run.pace.units_each, run.coverage.furthest().div_ceil(run.pace.units_each));
    if let Some(count) = count {
        require!((1..=most).contains(&count), "--{} must be from 1 to {most}, not {count}", E::COUNTED);
        warnings.extend(
            (count < reached).then(|| format!("the run had already reached {reached} {}, and keeps them", E::COUNTED)),
        );
    }
    run.target = count.map(|count| count.max(reached));
    Ok(())
}

fn carry_on<E: Experiment>(
    mut run: Run<E>,
    loaded: &Loaded,
    cpu: &Cpu,
    mut engine: Engine,
    folder: Option<Folder>,
    options: &RunOptions,
    asked_to_stop: &AtomicBool,
) -> Result<Report> {
    let job = run.settings.job(&run.plan, &loaded.tables, &options.watch)?;
    sampling::sample(&mut run, &job, cpu, &mut engine, folder.as_ref().map(|folder| &*folder.path), options)?;
    drop(job);
    let mut report = describe(&run, options)?;
    report.interrupted = asked_to_stop.load(Ordering::Relaxed) && report.extra["complete"] == false;
    report.findings.warnings.splice(..0, engine.warnings);
    deliver(report, folder.as_ref(), options)
}

/// Reports a stored run with its view changed, in its own folder unless another is named.
pub fn report<E: Experiment>(
    path: &Path,
    change: impl FnOnce(&mut E::View) + Send,
    options: &RunOptions,
) -> Result<Report> {
    options.require_whole("report")?;
    on_threads(options, |_, options| {
        let elsewhere = Folder::claim(&options.out, E::COMMAND, None)?;
        let same_place = |folder: &Folder| folder.path.canonicalize().ok() == path.canonicalize().ok();
        let folder = elsewhere.map_or_else(|| Folder::lock(path), Ok)?;
        let mut run = Sealed::read(path)?.open::<E>()?;
        change(&mut run.view);
        let report = describe(&run, options)?;
        if !same_place(&folder) {
            folder.require_free(E::COMMAND, Some(&report.config))?;
        }
        deliver(report, Some(&folder), options)
    })
}

pub(super) fn describe<E: Experiment>(run: &Run<E>, options: &RunOptions) -> Result<Report> {
    let _phase = options.watch.begin("finding the exact values for the report", 0);
    let mut findings = run.settings.findings(&run.plan, &run.tally, &run.view)?;
    let (coverage, block_len, counted) = (&run.coverage, run.pace.block_len, E::COUNTED);
    let done = coverage.done(block_len) / run.pace.units_each;
    let unfinished: Vec<u64> = coverage.unfinished(run.end(), block_len).collect();
    let (missing, behind): (Vec<u64>, Vec<u64>) =
        unfinished.iter().partition(|shard| !coverage.finished.contains_key(shard));
    let merged = coverage.only.is_none() && coverage.shards > 1;
    let mut caveats = Vec::new();
    if run.target.is_none() && done == 0 {
        caveats
            .push(format!("the time ran out before any {counted} were done; allow more with `widetail resume --time`"));
    } else if run.target.is_some() && !unfinished.is_empty() {
        let due = coverage.due(run.end(), block_len) / run.pace.units_each;
        caveats.push(format!(
            "the run is incomplete: this report rests on {done} of {due} {counted}; `widetail resume` finishes it"
        ));
        caveats.extend(
            (merged && !behind.is_empty())
                .then(|| format!("unfinished shards of {}: {}", coverage.shards, list_numbers(&behind))),
        );
    }
    caveats.extend(
        (merged && !missing.is_empty())
            .then(|| format!("missing shards of {}: {}", coverage.shards, list_numbers(&missing))),
    );
    findings.warnings.splice(..0, caveats);
    findings.notes.extend(
        coverage.only.map(|index| {
            format!("This is shard {index}/{} alone; `widetail merge` joins the shards.", coverage.shards)
        }),
    );

    let mut config = run.identity();
    extend(&mut config, json!(run.view));
    config[counted] = json!(run.target);
    let devices = coverage.devices();
    let mut report =
        Report::new(E::COMMAND, config, devices.last().cloned().unwrap_or_else(cpu::info), run.seconds, findings);
    report.extra.insert(
        "complete".into(),
        json!(if run.target.is_some() { unfinished.is_empty() } else { missing.is_empty() }),
    );
    report.extra.insert("missing_shards".into(), json!(if merged { missing } else { Vec::new() }));
    report.extra.insert("devices".into(), json!(devices));
    Ok(report)
}

pub(super) fn deliver(mut report: Report, folder: Option<&Folder>, options: &RunOptions) -> Result<Report> {
    if let Some(note) = &options.figure_note {
        report.findings.figures.iter_mut().for_each(|figure| figure.footnote = format!("{note} {}", figure.footnote));
    }
    if let Some(folder) = folder {
        write_report(&folder.path, &report, &options.figures)?;
        report.folder = Some(folder.path.clone());
    }
    Ok(report)
}

/// Runs a command that stores no tallies. `work` gives its findings and the device that it used.
pub fn once(
    command: &str,
    config: Value,
    options: &RunOptions,
    work: impl FnOnce(Device<'_>, &RunOptions) -> Result<(Findings, DeviceInfo)> + Send,
) -> Result<Report> {
    options.require_whole(command)?;
    on_threads(options, |cpu, options| {
        let started = Instant::now();
        let folder = Folder::claim(&options.out, command, None)?;
        folder.iter().try_for_each(|folder| folder.require_free(command, Some(&config)))?;
        let (findings, backend) = work(Device { cpu, gpu: None, stop: &options.stop }, options)?;
        deliver(
            Report::new(command, config, backend, started.elapsed().as_secs_f64(), findings),
            folder.as_ref(),
            options,
        )
    })
}
