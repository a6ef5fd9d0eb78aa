//! Arguments, progress and exit status, over the library's public API.

// As for any user of the library, whose structs are `non_exhaustive`.
#![allow(clippy::field_reassign_with_default)]

mod args;
pub mod choices;
mod console;
mod experiments;
mod reproduce;
mod shared;
mod slurm;
pub mod values;

use std::ffi::OsString;

use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, Parser};
use serde_json::json;
use widetail::{Bench, Destination, Error, Refit, Report, Result, RunOptions};

use crate::backend::scheduler::Grant;
use args::{Cli, Command};
use console::Console;
pub use shared::take_shard;

const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const INTERRUPTED: u8 = 130;

/// The arguments start with the program's name. Gives the exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) => return usage_error(&error),
    };
    let console = Console::new(cli.quiet, cli.json);
    execute(cli.command, &console).unwrap_or_else(|error| {
        console.error(&error.to_string());
        match error {
            Error::Input(_) => BAD_INPUT,
            Error::Interrupted => INTERRUPTED,
            _ => FAILED,
        }
    })
}

/// Help as clap lays it out, and a mistake on one line with its suggestion.
fn usage_error(error: &clap::Error) -> u8 {
    if matches!(
        error.kind(),
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
    ) {
        let _ = error.print();
        return error.exit_code() as u8;
    }
    let rendered = error.to_string();
    let cause = rendered
        .split("\n\n")
        .next()
        .unwrap_or_default()
        .trim_start_matches("error: ")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let similar = [ContextKind::SuggestedSubcommand, ContextKind::SuggestedArg, ContextKind::SuggestedValue]
        .into_iter()
        .find_map(|kind| error.get(kind));
    let hint = similar.map_or(String::new(), |similar| format!("; did you mean '{similar}'?"));
    Console::new(false, false).error(&format!("{cause}{hint}"));
    BAD_INPUT
}

fn execute(command: Command, console: &Console) -> Result<u8> {
    match command {
        Command::Reproduce(args) => reproduce::reproduce(args, console),
        Command::Devices => devices(console),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "widetail", &mut script);
            console.print(&String::from_utf8_lossy(&script)).map(|()| 0)
        }
        command => {
            let report = run(command, console.run_options())?;
            console.report(&report)?;
            let failed = report.selftest_results().is_some_and(|checks| checks.iter().any(|check| !check.passed));
            Ok(if report.interrupted() { INTERRUPTED } else { FAILED * u8::from(failed) })
        }
    }
}

/// Runs a command that gives a report.
fn run(command: Command, mut options: RunOptions) -> Result<Report> {
    let numbered = Destination::NumberedIn("runs".into());
    match command {
        Command::Tail(args) => args.run.apply(&mut options).and_then(|()| args.experiment().run(&options)),
        Command::Width(args) => args.run.apply(&mut options).and_then(|()| args.experiment().run(&options)),
        Command::Ridge(args) => args.run.apply(&mut options).and_then(|()| args.experiment().run(&options)),
        Command::Kernel(args) => {
            args.device.apply(&mut options);
            args.output.apply(&mut options, numbered);
            args.experiment()?.run(&options)
        }
        Command::Activation(args) => {
            args.output.apply(&mut options, numbered);
            args.experiment().run(&options)
        }
        Command::Resume { folder, samples, device, pacing, figures } => {
            device.apply(&mut options);
            pacing.apply(&mut options);
            figures.apply(&mut options);
            widetail::resume(folder, samples, &options)
        }
        Command::Report { folder, window, down_to, output } => {
            let mut refit = Refit::default();
            (refit.window, refit.down_to) = (window, down_to);
            output.apply(&mut options, Destination::Memory);
            widetail::report(folder, &refit, &options)
        }
        Command::Merge { folders, output } => {
            output.apply(&mut options, numbered);
            widetail::merge(&folders, &options)
        }
        Command::Selftest { device, output } => {
            device.apply(&mut options);
            output.apply(&mut options, Destination::Memory);
            widetail::selftest(&options)
        }
        Command::Bench { sweep, repeats, duration, device, output } => {
            let mut bench = Bench::default();
            (bench.sweep, bench.repeats, bench.duration) =
                (sweep, repeats.unwrap_or(bench.repeats), duration.unwrap_or(bench.duration));
            device.apply(&mut options);
            output.apply(&mut options, numbered);
            bench.run(&options)
        }
        Command::Reproduce(_) | Command::Devices | Command::Completions { .. } => {
            Err(Error::Input("this command gives no report".into()))
        }
    }
}

fn devices(console: &Console) -> Result<u8> {
    let devices = widetail::devices();
    // Hardware is listed first, and the CPU last.
    let hardware = devices.iter().filter(|device| device.kind == "gpu" && !device.software).count();
    let card = match Grant::of_this_task() {
        Some(grant) => grant.card(hardware).ok().filter(|_| !grant.is_empty()),
        None => (hardware > 0).then_some(0),
    };
    let automatic = card.unwrap_or(devices.len() - 1);
    let (mut text, mut results) = (String::new(), Vec::new());
    for (index, device) in devices.iter().enumerate() {
        let number = (device.kind == "gpu").then_some(index);
        let remark = if device.software { "  [software adapter: for checks, not for speed]" } else { "" };
        let chosen = if automatic == index { "  [chosen by --backend auto]" } else { "" };
        text += &format!(
            "{:2} {}  {}{remark}{chosen}\n",
            number.map_or(String::new(), |number| number.to_string()),
            device.kind,
            device.name
        );
        results.push(json!({"index": number, "kind": device.kind, "name": device.name, "software": device.software}));
    }
    let backend = &devices[automatic];
    let report = json!({"format": 1, "command": "devices", "config": {}, "backend": backend, "seconds": null, "warnings": [], "results": results});
    console.print(&if console.json { format!("{report:#}\n") } else { text }).map(|()| 0)
}
