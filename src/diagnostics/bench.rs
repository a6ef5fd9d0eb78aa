//! Measures each workload's steady rate on each device.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::checks::prepare;
use crate::backend::batch::{Batch, next_size};
use crate::backend::cpu::{self, Cpu};
use crate::backend::gpu::Tuning;
use crate::backend::{Backend, Device, adapters};
use crate::compute::generator;
use crate::error::{Error, Result, require};
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, typeset};
use crate::report::{Column, Findings, Record, Report, extend};
use crate::rng::{counter::Purpose, host};
use crate::run::engine::open_checked;
use crate::run::options::RunOptions;
use crate::run::{Experiment, driver};
use crate::{Activation, Layer, Model, Ridge, Sampler, Stat, Table, Tail, Width};

const POWERS: &[&str] = &["x^2", "x^3", "x^4", "x^5"];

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
    /// Timed runs of each workload, after a warm-up; 5 by default.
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

#[derive(Clone, Copy)]
enum Workload {
    Generator,
    Tail(Sampler, &'static [&'static str], usize),
    Entry,
    Operator,
    Ridge,
}

const WORKLOADS: [Workload; 14] = [
    Workload::Generator,
    Workload::Tail(Sampler::Projected, POWERS, 100),
    Workload::Tail(Sampler::Weights, POWERS, 100),
    Workload::Tail(Sampler::Weights, POWERS, 10),
    Workload::Tail(Sampler::Weights, POWERS, 1000),
    Workload::Tail(Sampler::Weights, POWERS, 100_000),
    Workload::Tail(Sampler::Projected, &["relu"], 100),
    Workload::Tail(Sampler::Projected, &["max(x,0)"], 100),
    Workload::Tail(Sampler::Projected, &["tanh"], 100),
    Workload::Tail(Sampler::Projected, &["silu"], 100),
    Workload::Tail(Sampler::Projected, &["x/(1+exp(-x))"], 100),
    Workload::Entry,
    Workload::Operator,
    Workload::Ridge,
];
/// The first workloads are the ones that threads and tuning are varied on.
const MAIN_WORKLOADS: usize = 3;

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
        driver::once("bench", config, options, |host| {
            let gpus = match options.backend {
                Backend::Cpu => Vec::new(),
                _ if only_gpus => vec![adapters::choose(options.device.as_deref())?],
                _ => adapters::all(),
            };
            let mut findings = Findings { columns: columns(self.sweep), ..Findings::default() };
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
        for &workload in workloads {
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
            match self.measure_workload(workload, device) {
                Err(error @ Error::Device(_)) => findings.warnings.push(error.to_string()),
                fields => {
                    extend(&mut row, fields?);
                    findings.results.push(row);
                }
            }
        }
        Ok(())
    }

    fn measure_workload(&self, workload: Workload, device: Device<'_>) -> Result<Value> {
        let (quiet, erf) = (RunOptions::default(), vec![Activation::built_in("erf")]);
        let named = |workload: &str, case: &str, mut rates: Value| {
            extend(&mut rates, json!({"workload": workload, "case": case}));
            rates
        };
        Ok(match workload {
            Workload::Generator => named(
                "generator",
                "normals only",
                self.measure(device, generator::BLOCK_LEN, 1.0, |batch| generator::run(device, batch))?,
            ),
            Workload::Tail(sampler, names, dim) => {
                let activations = names.iter().map(|name| Activation::built_in(name)).collect();
                let tail = Tail {
                    activations,
                    layer: Layer { sampler: Some(sampler), dim: Some(dim), ..Layer::default() },
                    ..Tail::default()
                };
                let (normals, how) = if sampler == Sampler::Weights {
                    (dim, format!("weights, D = {dim}"))
                } else {
                    (2, "projected".into())
                };
                let mut rates = self.measure_experiment(&tail.resolve(&quiet)?.0, &[], device, normals)?;
                let activation = if names == POWERS { "x^2 to x^5" } else { names[0] };
                extend(&mut rates, json!({"sampler": sampler, "activation": activation, "dim": dim}));
                named("tail", &format!("{how}, {activation}"), rates)
            }
            Workload::Entry => {
                let settings = Width { activations: erf, widths: vec![1024], ..Width::default() }.resolve(&quiet)?.0;
                named("width", "entry, N = 1024, erf", self.measure_experiment(&settings, &[], device, 2 * 1024)?)
            }
            Workload::Operator => {
                let points = Table::from_values(
                    (0..64 * 128).map(|at| host::uniform(0, Purpose::TrainInputs, 0, at) - 0.2).collect(),
                    128,
                )?;
                let layer = Layer { inputs: Some(points.into()), normalize: true, ..Layer::default() };
                let (settings, _, loaded) =
                    Width { activations: erf, widths: vec![1024], stat: Stat::Operator, layer, ..Width::default() }
                        .resolve(&quiet)?;
                named(
                    "width",
                    "operator, P = 64, N = 1024, erf",
                    self.measure_experiment(&settings, &loaded.tables, device, 64 * 1024)?,
                )
            }
            Workload::Ridge => {
                let settings =
                    Ridge { models: vec![Model::Rfm, Model::NoisyLinear], ..Ridge::default() }.resolve(&quiet)?.0;
                named(
                    "ridge",
                    "m = k = 500, two models",
                    self.measure_experiment(&settings, &[], device, 400 * 1000 + 500 * 500)?,
                )
            }
        })
    }

    fn measure_experiment<E: Experiment>(
        &self,
        settings: &E,
        tables: &[Arc<Table>],
        device: Device<'_>,
        normals_each: usize,
    ) -> Result<Value> {
        let (plan, job) = prepare(settings, tables, device)?;
        self.measure(device, settings.pace(&plan).block_len, normals_each as f64, |batch| {
            E::sample(&job, device, batch).map(drop)
        })
    }

    fn measure(
        &self,
        device: Device<'_>,
        block_len: u64,
        normals_each: f64,
        run: impl Fn(&Batch) -> Result<()>,
    ) -> Result<Value> {
        let batch = |blocks: u64| Batch::covering(0..blocks * block_len, block_len);
        let time = |blocks: u64| {
            let started = Instant::now();
            device.check_stop().and_then(|()| run(&batch(blocks))).map(|()| started.elapsed())
        };
        let compiled_before = device.gpu.map(|gpu| gpu.compile_time());
        let threads = device.cpu.threads() as u64;
        // Some drivers finish compiling only at the first dispatch.
        let (first, second) = (time(1)?, time(1)?);
        let compile = device
            .gpu
            .zip(compiled_before)
            .map(|(gpu, before)| (gpu.compile_time() - before).max(first.saturating_sub(second)).as_secs_f64());
        let mut blocks = threads;
        for _ in 0..10 {
            let took = time(blocks)?;
            blocks = next_size(blocks, took, self.duration).next_multiple_of(threads);
            if took > self.duration / 3 {
                break;
            }
        }
        let units = (blocks * block_len) as f64;
        let mut rates =
            (0..self.repeats).map(|_| Ok(units / time(blocks)?.as_secs_f64())).collect::<Result<Vec<f64>>>()?;
        rates.sort_by(f64::total_cmp);
        let median = 0.5 * (rates[(rates.len() - 1) / 2] + rates[rates.len() / 2]);
        let on_device = device.gpu.map(|gpu| gpu.timed(|| run(&batch(blocks)))).transpose()?.flatten();
        Ok(json!({
            "samples_per_second": median,
            "samples_per_second_low": rates[0],
            "samples_per_second_high": rates[rates.len() - 1],
            "spread_percent": (500.0 * (rates[rates.len() - 1] - rates[0]) / median).round() / 10.0,
            "normals_per_second": median * normals_each,
            "device_samples_per_second": on_device.map(|seconds| units / seconds),
            "compile_seconds": compile,
        }))
    }
}

fn columns(sweep: bool) -> Vec<Column> {
    let tuning = [("workgroup", "workgroup"), ("work", "work"), ("int64", "int64")].into_iter().filter(|_| sweep);
    let rates = [
        ("samples/s", "samples_per_second"),
        ("±%", "spread_percent"),
        ("normals/s", "normals_per_second"),
        ("by device clock", "device_samples_per_second"),
        ("compile s", "compile_seconds"),
    ];
    let names = [("device", "label"), ("workload", "workload"), ("case", "case")];
    names.into_iter().chain(tuning).chain(rates).map(|(heading, field)| Column::new(heading, field)).collect()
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
