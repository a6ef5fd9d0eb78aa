//! A benchmark's table and figure.

use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke, typeset};
use crate::report::summary::Column;
use crate::results::BenchResult;

pub fn columns(sweep: bool, with_gpu: bool) -> Vec<Column<BenchResult>> {
    let mut columns = vec![
        Column::new("device", |r: &BenchResult| r.label.clone()),
        Column::new("workload", |r: &BenchResult| r.workload),
        Column::new("case", |r: &BenchResult| r.case.clone()),
    ];
    if sweep {
        columns.extend([
            Column::new("workgroup", |r: &BenchResult| r.workgroup),
            Column::new("work", |r: &BenchResult| r.work),
            Column::new("int64", |r: &BenchResult| r.int64),
        ]);
    }
    columns.extend([
        Column::new("samples/s", |r: &BenchResult| r.rates.samples_per_second),
        Column::new("±%", |r: &BenchResult| r.rates.spread_percent),
        Column::new("normals/s", |r: &BenchResult| r.rates.normals_per_second),
        Column::new("by device clock", |r: &BenchResult| r.rates.device_samples_per_second),
        Column::new("compile s", |r: &BenchResult| r.rates.compile_seconds),
    ]);
    if with_gpu && !sweep {
        columns.extend([
            Column::new("bytes read", |r: &BenchResult| r.rates.bytes_read_per_sample),
            Column::new("host s", |r: &BenchResult| r.rates.host_seconds_per_sample),
            Column::new("waits", |r: &BenchResult| r.rates.waits_per_batch),
        ]);
    }
    columns
}

pub fn figure(results: &[BenchResult]) -> Figure {
    let mut panel = Panel::new("", Axis::new("normals a second", Scale::Log), Axis::new("", Scale::Index));
    let setting = |r: &BenchResult| (r.device.clone(), r.threads, r.workgroup, r.work, r.int64);
    for (colour, rows) in results.chunk_by(|a, b| setting(a) == setting(b)).enumerate() {
        let cases = &mut panel.y.names;
        let points = rows.iter().map(|row| {
            let case = typeset(&format!("{}: {}", row.workload, row.case));
            let place = cases.iter().position(|known| *known == case).unwrap_or(cases.len());
            cases.extend((place == cases.len()).then_some(case));
            [row.rates.normals_per_second, place as f64]
        });
        let BenchResult { label, workgroup, work, int64, .. } = &rows[0];
        let tuning = workgroup.zip(*work).map_or(String::new(), |(size, work)| format!(", {size} × {work}"));
        let multiply = if *int64 == Some(false) { ", 32-bit" } else { "" };
        let series = Series::line(Some(colour), Stroke::None, points).labelled(format!("{label}{tuning}{multiply}"));
        panel.series.push(Series { markers: true, ..series });
    }
    let mut devices: Vec<&str> = results.iter().map(|row| &*row.device).collect();
    devices.dedup();
    Figure::new("bench", vec![panel], format!("Medians, on {}.", devices.join("; ")))
}
