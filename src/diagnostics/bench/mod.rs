//! Measures each workload's steady rate on each device.

mod timing;
mod workloads;

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::backend::cpu::{self, Cpu};
use crate::backend::gpu::Tuning;
use crate::backend::{Backend, Device, adapters};
use crate::error::{Error, Result, require};
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, typeset};
use crate::report::{Column, Findings, Record, Report, extend};
use crate::run::driver;
use crate::run::engine::open_checked;
use crate::run::options::RunOptions;
use workloads::{MAIN_WORKLOADS, WORKLOADS, Workload};

/// Rates of every workload, on every GPU and on the CPU, or on the backend that the options name.
///
/// ```no_run
/// let report = widetail::Bench::default().run(&Default::default())?;
/// println!("{report}");
/// # Ok::<(), widetail::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bench {
    /// Timed runs of each workload, after a warm-up; 5 by default. One that takes seconds is timed once.
    pub repeats: usize,
    /// About how long each takes; 0.15 s by default.
    pub duration: Duration,
    /// Vary a GPU's workgroup size, work per invocation and multiply, in place of the workloads.
    pub sweep: bool,
}

impl Default for Bench {
    fn default() -> Self {
        Self { repeats: 5, duration: Duration::from_millis(150), sweep: false }
    }
}

impl Bench {
    /// Measures and reports.
    pub fn run(&self, options: &RunOptions) -> Result<Report> {
        require!((1..=1000).contains(&self.repeats), "--repeats must be from 1 to 1000");
        require!(
            !(self.sweep && options.backend == Backend::Cpu),
            "--sweep varies a GPU's settings, so it cannot go with --backend cpu"
        );
        let only_gpus = self.sweep || options.backend == Backend::Gpu || options.device.is_some();
        // The start time keeps one measurement from replacing another.
        let started = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let config = json!({"repeats": self.repeats, "duration": self.duration.as_secs_f64(), "sweep": self.sweep, "started": started});
        driver::once("bench", config, options, |host, options| {
            let gpus = match options.backend {
                Backend::Cpu => Vec::new(),
                _ if only_gpus => vec![adapters::choose(options.device.as_deref())?],
                _ => adapters::all(),
            };
            let mut findings = Findings { columns: columns(self.sweep, !gpus.is_empty()), ..Findings::default() };
            let most = host.cpu.threads();
            let counts = (0..)
                .map(|doublings| 1 << doublings)
                .take_while(|&count| count < most)
                .chain([most])
                .filter(|_| !only_gpus);
            for threads in counts {
                let cpu = Cpu::new(Some(threads))?;
                let workloads = &WORKLOADS[..if threads == most { WORKLOADS.len() } else { MAIN_WORKLOADS }];
                self.measure_all(Device { cpu: &cpu, ..host }, workloads, None, &mut findings, options)?;
            }
            for adapter in &gpus {
                let opening = Instant::now();
                let mut gpu = match open_checked(adapter) {
                    Err(error) if !only_gpus => {
                        findings.warnings.push(error.to_string());
                        continue;
                    }
                    opened => opened?,
                };
                let (startup, usual) = (opening.elapsed().as_secs_f64(), gpu.tuning);
                let shapes = [64, 128, 256].into_iter().flat_map(|workgroup| {
                    [1, 8, 32].map(|blocks_per_group| Tuning { workgroup, blocks_per_group, ..usual })
                });
                let tunings: Vec<Tuning> = if self.sweep {
                    shapes.chain(usual.int64.then_some(Tuning { int64: false, ..usual })).collect()
                } else {
                    vec![usual]
                };
                for tuning in tunings {
                    gpu.tuning = tuning;
                    let workloads = if self.sweep { &WORKLOADS[1..MAIN_WORKLOADS] } else { &WORKLOADS[..] };
                    self.measure_all(
                        Device { gpu: Some(&gpu), ..host },
                        workloads,
                        Some(startup),
                        &mut findings,
                        options,
                    )?;
                }
                findings.notes.push(format!(
                    "{} took {startup:.2} s to start{}.",
                    gpu.info().name,
                    if gpu.info().software {
                        "; it is a software adapter, and its rates say nothing of a GPU's"
                    } else {
                        ""
                    }
                ));
            }
            findings.figures.push(figure(&findings.results));
            Ok((findings, gpus.first().filter(|_| only_gpus).map_or_else(cpu::info, adapters::describe)))
        })
    }

    fn measure_all(
        &self,
        device: Device<'_>,
        workloads: &[Workload],
        startup: Option<f64>,
        findings: &mut Findings,
        options: &RunOptions,
    ) -> Result<()> {
        let (info, tuning) = (device.info(), device.gpu.map(|gpu| gpu.tuning));
        let label = match tuning {
            None => format!("CPU × {}", device.cpu.threads()),
            Some(_) if info.software => "software adapter".into(),
            Some(_) => info.name.clone(),
        };
        options.note(&format!("measuring {label}"));
        for workload in workloads.iter().filter(|workload| !(info.software && workload.needs_hardware())) {
            let mut row = json!({
                "device": info.name,
                "software": info.software,
                "label": label,
                "threads": tuning.is_none().then(|| device.cpu.threads()),
                "workgroup": tuning.map(|tuning| tuning.workgroup),
                "work": tuning.map(|tuning| tuning.blocks_per_group),
                "int64": tuning.map(|tuning| tuning.int64),
                "startup_seconds": startup,
            });
            match workload.measure(self, device) {
                // The largest case can be more than a small machine's memory holds.
                Err(error @ (Error::Device(_) | Error::Input(_))) => findings.warnings.push(error.to_string()),
                fields => {
                    extend(&mut row, fields?);
                    findings.results.push(row);
                }
            }
        }
        Ok(())
    }
}

fn columns(sweep: bool, with_gpu: bool) -> Vec<Column> {
    let tuning = [("workgroup", "workgroup"), ("work", "work"), ("int64", "int64")].into_iter().filter(|_| sweep);
    let rates = [
        ("samples/s", "samples_per_second"),
        ("±%", "spread_percent"),
        ("normals/s", "normals_per_second"),
        ("by device clock", "device_samples_per_second"),
        ("compile s", "compile_seconds"),
    ];
    let host =
        [("bytes read", "bytes_read_per_sample"), ("host s", "host_seconds_per_sample"), ("waits", "waits_per_batch")];
    let host = host.into_iter().filter(|_| with_gpu && !sweep);
    let names = [("device", "label"), ("workload", "workload"), ("case", "case")];
    names
        .into_iter()
        .chain(tuning)
        .chain(rates)
        .chain(host)
        .map(|(heading, field)| Column::new(heading, field))
        .collect()
}

fn figure(results: &[Value]) -> Figure {
    let results: Vec<Record<'_>> = results.iter().map(Record).collect();
    let mut cases: Vec<String> = Vec::new();
    let mut panel = Panel::new("", Axis::new("normals a second", Scale::Log), Axis::new("", Scale::Index));
    let same_setting = |a: &Record<'_>, b: &Record<'_>| {
        ["device", "threads", "workgroup", "work", "int64"].iter().all(|field| a.0[field] == b.0[field])
    };
    for (colour, rows) in results.chunk_by(same_setting).enumerate() {
        let points = rows.iter().map(|row| {
            let case =
                format!("{}: {}", row.text("workload").unwrap_or_default(), row.text("case").unwrap_or_default());
            let place = cases.iter().position(|known| *known == case).unwrap_or(cases.len());
            cases.extend((place == cases.len()).then_some(case));
            [row.plotted("normals_per_second"), place as f64]
        });
        let tuning =
            rows[0].number("workgroup").map_or(String::new(), |size| format!(", {size} × {}", rows[0].plotted("work")));
        let multiply = if rows[0].flag("int64") == Some(false) { ", 32-bit" } else { "" };
        let series = Series::line(Some(colour), Default::default(), points)
            .labelled(format!("{}{tuning}{multiply}", rows[0].text("label").unwrap_or_default()));
        panel.series.push(Series { markers: true, ..series });
    }
    panel.y.names = cases.iter().map(|case| typeset(case)).collect();
    let mut devices: Vec<&str> = results.iter().filter_map(|row| row.text("device")).collect();
    devices.dedup();
    Figure { name: "bench".into(), panels: vec![panel], footnote: format!("Medians, on {}.", devices.join("; ")) }
}
