//! Runs every check on the chosen devices, and gives a verdict for each.

use serde_json::json;

use super::checks;
use super::outcome::{Check, Outcome};
use crate::backend::Device;
use crate::command::perform;
use crate::compute::built_ins;
use crate::error::{Error, Result};
use crate::message::{Message, message};
use crate::report::summary::Column;
use crate::report::{Findings, Report, known};
use crate::results::CheckResult;
use crate::results::check::verdict;
use crate::run::{Devices, RunOptions, driver};

/// Checks each device that `options` choose.
///
/// ```no_run
/// let report = widetail::selftest(&Default::default())?;
/// assert!(report.selftest_results().unwrap().iter().all(|check| check.passed));
/// # Ok::<(), widetail::Error>(())
/// ```
pub fn selftest(options: &RunOptions) -> Result<Report> {
    perform(options, |cpu, options| {
        let devices = Devices::open(cpu, options)?;
        let (info, count) = (devices.info(), devices.each().count());
        let config = json!({"version": env!("CARGO_PKG_VERSION"), "gpu": devices.device().gpu.map(|_| &info)});
        driver::once("selftest", config, options, |_| {
            let (mut results, mut notes) = (Vec::new(), Vec::new());
            for (number, device) in (1..).zip(devices.each()) {
                let prefix = if count > 1 { format!("card {number} of {count}: ") } else { String::new() };
                let first = results.len();
                for (name, check) in checks::all(device.gpu.is_some()) {
                    results.push(run_check(format!("{prefix}{name}"), &check, device)?);
                }
                notes.extend(summary(device, &results[first..]));
            }
            let columns = [
                Column::new("check", |r: &CheckResult| r.check.clone()),
                Column::new("verdict", |r: &CheckResult| verdict(r.passed)),
                Column::new("error", |r: &CheckResult| r.error),
                Column::new("limit", |r: &CheckResult| r.limit),
                Column::new("measure", |r: &CheckResult| r.measure.clone()),
            ];
            Ok((Findings { notes, warnings: devices.warnings(), ..Findings::new(results, &columns) }, info.clone()))
        })
    })
}

fn run_check(name: String, check: &Check, device: Device<'_>) -> Result<CheckResult> {
    match device.check_stop().and_then(|()| check(device)) {
        Ok(Outcome { error, limit, measure }) => Ok(CheckResult {
            check: name,
            passed: error <= limit,
            error: known(error),
            limit: Some(limit),
            measure: measure.into(),
        }),
        Err(Error::Interrupted) => Err(Error::Interrupted),
        Err(error) => {
            Ok(CheckResult { check: name, passed: false, error: None, limit: None, measure: error.to_string() })
        }
    }
}

fn summary(device: Device<'_>, results: &[CheckResult]) -> Vec<Message> {
    let (passed, all) = (results.iter().filter(|result| result.passed).count(), results.len());
    let (info, system) = (device.info(), [std::env::consts::OS, std::env::consts::ARCH].join(" "));
    let kind = device.gpu.map_or(String::new(), |gpu| {
        let kind = if info.software { "a software adapter" } else { "hardware" };
        format!(", {kind}, {}-bit multiply", if gpu.tuning.int64 { 64 } else { 32 })
    });
    let version = env!("CARGO_PKG_VERSION");
    let mut notes =
        vec![message!("{passed} of {all} checks passed: widetail {version} on {system}, {}{kind}.", info.name)];
    notes.extend(device.gpu.and_then(|gpu| {
        let [ln, sin_cos] = built_ins::errors(gpu).ok()?;
        let verdict = if built_ins::are_accurate(gpu).ok()? { "uses them in plain runs" } else { "does not use them" };
        Some(message!("The device's own logarithm is off by up to {ln:.1e}, and its sine and cosine by {sin_cos:.1e}. `tail` {verdict}."))
    }));
    notes
}
