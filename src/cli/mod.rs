//! Arguments, progress and exit status.

mod commands;
mod console;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{ArgMatches, Command};
use serde_json::json;

use crate::backend::adapters;
use crate::request::{Request, Stream, Value};
use crate::{Destination, DeviceInfo, Error, Result};
pub use commands::documented_settings;
use console::{Console, INTERRUPTED};

const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;

/// The arguments start with the program's name. Gives the exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let mut widetail = commands::widetail();
    let matches = match widetail.try_get_matches_from_mut(arguments) {
        Ok(matches) => matches,
        Err(error) => return usage_error(&error),
    };
    let console = Console::new(matches.get_flag("quiet"), matches.get_flag("json"));
    let (name, matches) = matches.subcommand().expect("clap demands a command");
    let request = request(widetail.find_subcommand(name).expect("clap has matched it"), matches);
    let status = match name {
        "devices" => devices(&console),
        "completions" => completions(matches, &console),
        "reproduce" => reproduce(&request, &console),
        _ => run(name, &request, &console),
    };
    status.unwrap_or_else(|error| {
        console.error(&error.message());
        match error {
            Error::Input(_) => BAD_INPUT,
            Error::Interrupted => INTERRUPTED,
            _ => FAILED,
        }
    })
}

/// What was typed, by each setting's name.
fn request(command: &Command, matches: &ArgMatches) -> Request {
    let mut typed: HashMap<String, Vec<Value>> = HashMap::new();
    let mut streams = HashMap::new();
    let value = |word: &OsStr| word.to_str().map_or_else(|| Value::Path(word.into()), |text| Value::Text(text.into()));
    for arg in command.get_arguments() {
        let id = arg.get_id().as_str();
        if !matches.try_contains_id(id).unwrap_or(false) || matches.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        let name = arg.get_long().unwrap_or(id).replace('-', "_");
        let is_file = arg.get_value_names().is_some_and(|names| names[0] == "FILE");
        for word in matches.get_raw(id).into_iter().flatten() {
            if is_file && word == "-" {
                streams.insert(name.clone(), Stream::StandardInput);
            } else {
                let items = typed.entry(name.clone()).or_default();
                items.push(if arg.get_action().takes_values() { value(word) } else { Value::Flag(true) });
            }
        }
    }
    let lone_or_list = |mut items: Vec<Value>| if items.len() == 1 { items.remove(0) } else { Value::List(items) };
    Request::new(typed.into_iter().map(|(name, items)| (name, lone_or_list(items))).collect(), streams)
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
    // clap lists the closest last.
    let closest = similar.map(|similar| similar.to_string().rsplit(", ").take(1).collect::<String>());
    let hint = closest.map_or(String::new(), |closest| format!("; did you mean '{closest}'?"));
    Console::new(false, false).error(&(cause + &hint).into());
    BAD_INPUT
}

/// Runs a command that gives a report.
fn run(command: &str, request: &Request, console: &Console) -> Result<u8> {
    let is_new_run = !["resume", "report", "selftest"].contains(&command);
    let out = if is_new_run { Destination::NumberedIn("runs".into()) } else { Destination::Memory };
    let report = request.run(command, &console.attached(request.run_options(out)?))?;
    console.report(&report)?;
    let failed = report.selftest_results().is_some_and(|checks| checks.iter().any(|check| !check.passed));
    Ok(if report.interrupted() { INTERRUPTED } else { FAILED * u8::from(failed) })
}

fn reproduce(request: &Request, console: &Console) -> Result<u8> {
    let reproduce = request.reproduce()?;
    let usual = Path::new("runs").join(if reproduce.quick { "reproduce-quick" } else { "reproduce" });
    let options = console.attached(request.run_options(Destination::Folder(usual))?);
    let found = match reproduce.run(&options) {
        Err(Error::Interrupted) => {
            console.note("interrupted; repeat the command to continue");
            return Ok(INTERRUPTED);
        }
        found => found?,
    };
    if let (Destination::Folder(folder), false) = (&options.out, found.reports.is_empty()) {
        console.note(&format!("saved in {}", folder.display()));
    }
    console.print(&if console.json { found.to_json() } else { format!("\n{found}") })?;
    found.warnings.iter().for_each(|warning| console.warn(warning));
    Ok(FAILED * u8::from(found.images_failed))
}

fn completions(matches: &ArgMatches, console: &Console) -> Result<u8> {
    let shell: &clap_complete::Shell = matches.get_one("shell").expect("clap demands a shell");
    let mut script = Vec::new();
    clap_complete::generate(*shell, &mut commands::widetail(), "widetail", &mut script);
    console.print(&String::from_utf8_lossy(&script)).map(|()| 0)
}

fn devices(console: &Console) -> Result<u8> {
    let devices = crate::devices();
    // The CPU is listed last.
    let automatic = Some(adapters::automatic()).filter(|cards| !cards.is_empty()).unwrap_or(vec![devices.len() - 1]);
    let (mut text, mut results) = (String::new(), Vec::new());
    for (index, device) in devices.iter().enumerate() {
        let number = (device.kind == "gpu").then_some(index);
        let remark = if device.software { "  [software adapter: for checks, not for speed]" } else { "" };
        let chosen = if automatic.contains(&index) { "  [chosen by --backend auto]" } else { "" };
        text += &format!(
            "{:2} {}  {}{remark}{chosen}\n",
            number.map_or(String::new(), |number| number.to_string()),
            device.kind,
            device.name
        );
        results.push(json!({"index": number, "kind": device.kind, "name": device.name, "software": device.software}));
    }
    let backend = DeviceInfo::joined(automatic.iter().map(|&index| &devices[index]));
    let report = json!({"format": 1, "command": "devices", "config": {}, "backend": backend, "seconds": null, "warnings": [], "results": results});
    console.print(&if console.json { format!("{report:#}\n") } else { text }).map(|()| 0)
}
