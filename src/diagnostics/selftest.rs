//! Runs every check on the chosen device, and gives a verdict for each.

use serde_json::json;

use super::checks;
use crate::compute::built_ins;
use crate::error::{Error, Result};
use crate::report::{Column, Findings, Report};
use crate::run::driver;
use crate::run::engine::Engine;
use crate::run::options::RunOptions;

/// Checks the device that `options` choose. Each result has a `check` and a `verdict`, which is
/// `pass` or `FAIL`.
///
/// ```no_run
/// let report = widetail::selftest(&Default::default())?;
/// assert!(report.results().iter().all(|check| check.text("verdict") == Some("pass")));
/// # Ok::<(), widetail::Error>(())
/// ```
pub fn selftest(options: &RunOptions) -> Result<Report> {
    let engine = Engine::start(options)?;
    let config = json!({"version": env!("CARGO_PKG_VERSION"), "gpu": engine.gpu.as_ref().map(|gpu| gpu.info())});
    driver::once("selftest", config, options, |host, _| {
        let (device, mut results) = (engine.device(host.cpu, host.stop), Vec::new());
        for (name, check) in checks::all(device.gpu.is_some()) {
            device.check_stop()?;
            results.push(match check(device) {
                Ok(checks::Outcome { error, limit, measure }) => {
                    json!({"check": name, "verdict": if error <= limit { "pass" } else { "FAIL" }, "error": error, "limit": limit, "measure": measure})
                }
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(error) => json!({"check": name, "verdict": "FAIL", "measure": error.to_string()}),
            });
        }
        let passed = results.iter().filter(|result| result["verdict"] == "pass").count();
        let (info, system) = (device.info(), [std::env::consts::OS, std::env::consts::ARCH].join(" "));
        let kind = match device.gpu {
            Some(gpu) => format!(
                ", {}, {}-bit multiply",
                if info.software { "a software adapter" } else { "hardware" },
                if gpu.tuning.int64 { 64 } else { 32 }
            ),
            None => String::new(),
        };
        let mut notes = vec![format!(
            "{passed} of {} checks passed: widetail {} on {system}, {}{kind}.",
            results.len(),
            env!("CARGO_PKG_VERSION"),
            info.name
        )];
        notes.extend(device.gpu.and_then(|gpu| {
            let [ln, sin_cos] = built_ins::errors(gpu).ok()?;
            let verdict = if built_ins::are_accurate(gpu).ok()? { "uses them in plain runs" } else { "does not use them" };
            Some(format!("The device's own logarithm is off by up to {ln:.1e}, and its sine and cosine by {sin_cos:.1e}. `tail` {verdict}."))
        }));
        let columns = ["check", "verdict", "error", "limit", "measure"].map(|field| Column::new(field, field)).into();
        Ok((Findings { results, columns, notes, warnings: engine.warnings.clone(), ..Findings::default() }, info))
    })
}
