//! From a run to its report, with what it lacks.

use std::path::Path;
use std::sync::atomic::Ordering;

use super::Experiment;
use super::coverage::list_numbers;
use super::file::Run;
use super::inputs::{Loaded, account_for};
use super::options::RunOptions;
use crate::backend::cpu;
use crate::error::{Error, Result};
use crate::message::{Message, message};
use crate::report::{Completeness, Report};
use crate::setting::{MERGE, REPORT, RESUME, TIME};
use crate::watch::Watch;

/// Once the caller has asked to stop, slow exact values are left out. The flag says whether any were.
pub fn describe<E: Experiment>(run: &Run<E>, watch: &Watch) -> Result<(Report, bool)> {
    let phase = watch.begin("finding the exact values for the report", 0);
    let mut findings = run.findings(&phase)?;
    account_for(&run.inputs, &mut findings);
    let (completeness, mut caveats) = completeness(run, watch.interrupted.load(Ordering::Relaxed));
    caveats.extend(
        phase.was_cut_short().then(|| message!("some exact values are left out, to stop in time; {REPORT} gives them")),
    );
    findings.warnings.splice(..0, caveats.into_iter().chain(run.left_out.iter().cloned()));
    findings.notes.extend(
        run.coverage
            .only
            .map(|index| message!("This is shard {index}/{} alone; {MERGE} joins the shards.", run.coverage.shards)),
    );
    let backend = completeness.devices.last().cloned().unwrap_or_else(cpu::info);
    let mut report = Report::new(E::COMMAND, run.config(), backend, run.seconds, findings);
    report.completeness = Some(completeness);
    Ok((report, phase.was_cut_short()))
}

/// For commands that draw nothing new, where a stop should leave any earlier report as it is. `folder` holds the run, or its first part.
pub fn describe_whole<E: Experiment>(run: &Run<E>, folder: &Path, options: &RunOptions) -> Result<Report> {
    let inputs = || Loaded::reread(&run.inputs, folder, options);
    let plan = run.settings.completed_plan(&run.plan, &|| Ok(inputs()?.tables), &options.watch)?;
    let completed = plan.map(|plan| Run { plan, ..run.clone() });
    let (mut report, cut_short) = describe(completed.as_ref().unwrap_or(run), &options.watch)?;
    let doubt = run.settings.second_look(&run.plan, &inputs);
    report.findings.warnings.splice(..0, doubt);
    if cut_short { Err(Error::Interrupted) } else { Ok(report) }
}

/// With a warning for each thing that is missing.
fn completeness<E: Experiment>(run: &Run<E>, is_interrupted: bool) -> (Completeness, Vec<Message>) {
    let (coverage, block_len, counted) = (&run.coverage, run.pace.block_len, E::COUNTED.name());
    let done = coverage.done(block_len) / run.pace.units_each;
    let unfinished: Vec<u64> = coverage.unfinished(run.end(), block_len).collect();
    let (missing, behind): (Vec<u64>, Vec<u64>) =
        unfinished.iter().partition(|shard| !coverage.finished.contains_key(shard));
    let merged = coverage.only.is_none() && coverage.shards > 1;
    let listed = |kind: &str, shards: &[u64]| {
        (merged && !shards.is_empty())
            .then(|| message!("{kind} shards of {}: {}", coverage.shards, list_numbers(shards)))
    };
    let mut caveats = Vec::new();
    if run.needs_pilots() {
        caveats.push(message!("the search stopped before its last step; {RESUME} narrows the answer"));
    } else if run.target.is_none() && done == 0 && run.settings.needs_samples(&run.plan) {
        caveats.push(match is_interrupted {
            true => message!("the run was interrupted before any {counted} were done"),
            false => message!("the time ran out before any {counted} were done; allow more with {RESUME} and {TIME}"),
        });
    } else if run.target.is_some() && !unfinished.is_empty() {
        let due = coverage.due(run.end(), block_len) / run.pace.units_each;
        caveats.push(message!(
            "the run is incomplete: this report rests on {done} of {due} {counted}; {RESUME} finishes it"
        ));
        caveats.extend(listed("unfinished", &behind));
    }
    caveats.extend(listed("missing", &missing));
    let complete = if run.target.is_some() { unfinished.is_empty() } else { missing.is_empty() };
    let missing_shards = if merged { missing } else { Vec::new() };
    let complete = complete && !run.needs_pilots();
    (Completeness { complete, missing_shards, devices: coverage.devices() }, caveats)
}
