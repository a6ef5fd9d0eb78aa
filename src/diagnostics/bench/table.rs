//! A benchmark's table, and the notes under it.

use super::whole_runs::break_even;
use crate::message::{Message, message};
use crate::report::summary::{Column, Summary};
use crate::report::to_two_digits;
use crate::results::BenchResult;

/// One workload on each device.
pub type Row = Vec<BenchResult>;

pub fn rows(results: &[&BenchResult]) -> Vec<Row> {
    results.chunk_by(|a, b| a.name == b.name).map(|row| row.iter().copied().cloned().collect()).collect()
}

/// One result of each device, the CPU first.
pub fn devices<'a>(results: &[&'a BenchResult]) -> Vec<&'a BenchResult> {
    let is_first =
        |&(at, result): &(usize, &&BenchResult)| results[..at].iter().all(|other| other.label != result.label);
    let mut devices = Vec::from_iter(results.iter().enumerate().filter(is_first).map(|(_, &result)| result));
    devices.sort_by_key(|device| device.threads.is_none());
    devices
}

fn rate(result: &BenchResult) -> String {
    let spread = result.rates.spread_percent.map_or(String::new(), |percent| format!(" ±{percent:.0}%"));
    format!("{:.2e}{spread}", result.rates.samples_per_second)
}

fn speedup(result: &BenchResult) -> Option<String> {
    let written = |ratio: f64| crate::report::brief(format!("{ratio:.2e}").parse().unwrap_or(ratio));
    let ends = result
        .speedup_low
        .zip(result.speedup_high)
        .map(|(low, high)| format!(" ({} to {})", written(low), written(high)));
    Some(written(result.speedup?) + &ends.unwrap_or_default())
}

pub fn side_by_side(results: &[&BenchResult]) -> Summary {
    let mut columns = vec![
        Column::new("workload", |row: &Row| row[0].name),
        Column::new("case", |row: &Row| row[0].case.clone()),
        Column::new("unit", |row: &Row| format!("{}/s", row[0].unit)),
    ];
    for device in devices(results) {
        let column = |heading: &str, cell: fn(&BenchResult) -> Option<String>| {
            let label = device.label.clone();
            Column::new(heading, move |row: &Row| row.iter().find(|result| result.label == label).and_then(cell))
        };
        columns.push(column(&device.label, |result| Some(rate(result))));
        columns.extend(device.threads.is_none().then(|| column("speed-up", speedup)));
    }
    Summary::new(&rows(results), &columns)
}

pub fn of_tunings(results: &[BenchResult]) -> Summary {
    let columns = [
        Column::new("device", |r: &BenchResult| r.label.clone()),
        Column::new("workload", |r: &BenchResult| r.name),
        Column::new("workgroup", |r: &BenchResult| r.workgroup),
        Column::new("work", |r: &BenchResult| r.work),
        Column::new("int64", |r: &BenchResult| r.int64),
        Column::new("samples/s", rate),
        Column::new("by device clock", |r: &BenchResult| r.rates.device_samples_per_second),
        Column::new("compile s", |r: &BenchResult| r.rates.compile_seconds),
    ];
    Summary::new(results, &columns)
}

/// `compared` leaves out the results on fewer threads.
pub fn notes(results: &[BenchResult], compared: &[&BenchResult]) -> Vec<Message> {
    let mut notes = vec![message!("Each rate is a median, with half the range of its repeats.")];
    if compared.iter().any(|result| result.speedup.is_some()) {
        notes.push(message!(
            "A speed-up is a device's rate over the CPU's, with its 95% interval. Neither includes start-up."
        ));
    }
    let on_cpu = Vec::from_iter(results.iter().filter(|result| result.threads.is_some()));
    for row in on_cpu.chunk_by(|a, b| a.name == b.name) {
        if let [one, .., all] = row {
            let gain = all.rates.samples_per_second / one.rates.samples_per_second;
            notes.push(message!("{}: {} runs {gain:.1} times as fast as {}.", one.name, all.label, one.label));
        }
    }
    if let [cpu, gpus @ ..] = &Vec::from_iter(compared.iter().filter(|result| !result.whole_runs.is_empty()))[..] {
        notes.extend(gpus.iter().filter(|gpu| !gpu.software && cpu.threads.is_some()).map(|gpu| {
            match break_even(cpu, gpu) {
                Some(samples) => message!(
                    "With start-up, {} does a default tail run faster from about {} samples.",
                    gpu.label,
                    to_two_digits(samples)
                ),
                None => message!("{} does a default tail run no faster than the CPU, at any size.", gpu.label),
            }
        }));
    }
    notes
}
