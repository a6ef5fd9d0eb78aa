//! A benchmark's figures: each workload's speed-up, and the rate of a whole run against its size.

use super::table::devices;
use crate::report::or_nan;
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke, literal};
use crate::results::BenchResult;

pub fn of_devices(results: &[&BenchResult]) -> Vec<Figure> {
    let devices = devices(results);
    let described = |device: &&BenchResult| match device.threads {
        Some(threads) => format!("{} on {threads} thread{}", device.device, if threads > 1 { "s" } else { "" }),
        None => device.device.clone(),
    };
    let mut setting = literal(&Vec::from_iter(devices.iter().map(described)).join("; ")) + ".";
    if devices.iter().any(|device| device.software) {
        setting += " A software adapter's rates say nothing of a GPU's.";
    }
    let main = match results.iter().any(|result| result.speedup.is_some()) {
        true => Figure::new("bench", vec![speedups(results, &devices)], format!("{setting} Bars are 95% intervals.")),
        false => Figure::new("bench", vec![rates(results)], format!("{setting} Bars span the repeats.")),
    };
    let of_runs =
        format!("{setting} A default tail run, with the device's start-up and the report. Bands span the repeats.");
    let has_runs = results.iter().any(|result| !result.whole_runs.is_empty());
    [main]
        .into_iter()
        .chain(has_runs.then(|| Figure::new("bench_tail", vec![whole_runs(results, &devices)], of_runs)))
        .collect()
}

/// Against a row for each name.
fn by_rows(x: &str, mut names: Vec<String>) -> Panel {
    names.dedup();
    Panel::new("", Axis::new(x, Scale::Log), Axis { names, ..Axis::new("", Scale::Index) })
}

/// Each with an error bar of its own, from `[value, row, low, high]`.
fn bars(colour: usize, label: &str, points: impl Iterator<Item = [f64; 4]>) -> impl Iterator<Item = Series> {
    points.map(move |point| Series::measured(colour, [point]).labelled(literal(label)))
}

fn row_of(panel: &Panel, name: &str) -> f64 {
    panel.y.names.iter().position(|known| known == name).map_or(f64::NAN, |row| row as f64)
}

fn speedups(results: &[&BenchResult], devices: &[&BenchResult]) -> Panel {
    let compared = || results.iter().filter(|result| result.speedup.is_some());
    let mut panel = by_rows("speed-up over the CPU", compared().map(|result| result.name.into()).collect());
    for (colour, device) in devices.iter().enumerate() {
        let point = |r: &&BenchResult| {
            [or_nan(r.speedup), row_of(&panel, r.name), or_nan(r.speedup_low), or_nan(r.speedup_high)]
        };
        let points = Vec::from_iter(compared().filter(|result| result.label == device.label).map(point));
        panel.series.extend(bars(colour, &device.label, points.into_iter()));
    }
    panel.series.push(Series::line(
        None,
        Stroke::Dashed,
        [-0.5, panel.y.names.len() as f64 - 0.5].map(|row| [1.0, row]),
    ));
    panel
}

/// With nothing to compare, the rates themselves.
fn rates(results: &[&BenchResult]) -> Panel {
    let name = |result: &BenchResult| format!("{} ({})", result.name, result.unit);
    let mut panel = by_rows("rate, per second", results.iter().map(|result| name(result)).collect());
    let points = Vec::from_iter(results.iter().map(|result| with_range(result, row_of(&panel, &name(result)))));
    panel.series.extend(bars(0, "", points.into_iter()));
    panel
}

fn with_range(BenchResult { rates, .. }: &BenchResult, row: f64) -> [f64; 4] {
    [rates.samples_per_second, row, rates.samples_per_second_low, rates.samples_per_second_high]
}

fn whole_runs(results: &[&BenchResult], devices: &[&BenchResult]) -> Panel {
    let mut panel =
        Panel::new("", Axis::new("samples M", Scale::Log), Axis::new("samples a second, whole run", Scale::Log));
    for result in results.iter().filter(|result| !result.whole_runs.is_empty()) {
        let colour = devices.iter().position(|device| device.label == result.label).unwrap_or(0);
        let runs = result.whole_runs.iter();
        let points = runs.map(|run| {
            [run.samples as f64, run.samples_per_second, run.samples_per_second_low, run.samples_per_second_high]
        });
        let steady = points.clone().map(|[samples, ..]| [samples, result.rates.samples_per_second]);
        panel.series.push(Series::measured(colour, points).joined(Stroke::Solid).labelled(literal(&result.label)));
        panel.series.push(Series::line(Some(colour), Stroke::Dotted, steady));
    }
    panel.add_keys(&[("steady rate", Stroke::Dotted)]);
    panel
}

/// A panel for each workload, with a row for each tuning.
pub fn of_tunings(results: &[BenchResult]) -> Figure {
    let tuning = |r: &BenchResult| {
        let multiply = if r.int64 == Some(false) { ", 32-bit" } else { "" };
        format!("{} × {}{multiply}", r.workgroup.unwrap_or(0), r.work.unwrap_or(0))
    };
    let devices = devices(&Vec::from_iter(results));
    let of_workload = |name: &str| {
        let own = || results.iter().filter(|result| result.name == name);
        let names = own().filter(|result| result.label == devices[0].label).map(tuning).collect();
        let mut panel = Panel { title: name.into(), ..by_rows("samples a second", names) };
        for (colour, device) in devices.iter().enumerate() {
            let points =
                own().filter(|result| result.label == device.label).map(|r| with_range(r, row_of(&panel, &tuning(r))));
            let points = Vec::from_iter(points);
            panel.series.extend(bars(colour, &device.label, points.into_iter()));
        }
        panel
    };
    let names = std::collections::BTreeSet::from_iter(results.iter().map(|result| result.name));
    let caption = "Rows are the invocations in a workgroup, times its blocks. Bars span the repeats.";
    Figure::new("bench", names.into_iter().map(of_workload).collect(), caption.into())
}
