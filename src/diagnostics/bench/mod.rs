//! Measures each workload's steady rate on each device.

mod findings;
mod timing;
mod workloads;

use std::time::{Duration, Instant};

use serde_json::json;

use crate::backend::adapters::Allowance;
use crate::backend::cpu::{self, Cpu};
use crate::backend::gpu::{Gpu, Tuning};
use crate::backend::{Backend, Device, DeviceInfo, adapters};
use crate::command::perform;
use crate::error::{Error, Result, require};
use crate::message::{Message, message};
use crate::options::{from_text, options};
use crate::report::{Findings, Report};
use crate::results::BenchResult;
use crate::run::card::open_checked;
use crate::run::{RunOptions, driver};
use crate::setting::{BACKEND_CPU, SWEEP};
use timing::{Timer, USUAL_DURATION};
use workloads::{MAIN_WORKLOADS, WORKLOADS, Workload};

options! {
    /// Rates of every workload, on every GPU and on the CPU, or on the backend that the options name.
    ///
    /// ```no_run
    /// let report = widetail::Bench::default().run(&Default::default())?;
    /// println!("{report}");
    /// # Ok::<(), widetail::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct Bench {
        /// Timed runs of each workload, after a warm-up; 5 by default. One that takes seconds is timed once.
        pub repeats: usize = 5, in 1..=1000usize;
        /// About how long each takes; 150ms by default.
        #[arg(value_parser = from_text::<Duration>)]
        pub duration: Duration = USUAL_DURATION;
        /// Vary a GPU's workgroup size, work per invocation and multiply, in place of the workloads.
        pub sweep: bool;
    }
}

impl Bench {
    /// Measures and reports.
    pub fn run(&self, options: &RunOptions) -> Result<Report> {
        perform(options, |cpu, options| {
            self.require_ranges()?;
            require!(
                !(self.sweep && options.backend == Backend::Cpu),
                "{SWEEP} varies a GPU's settings, so it cannot go with {BACKEND_CPU}"
            );
            // The start time keeps one measurement from replacing another.
            let started = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
            let config = json!({"repeats": self.repeats, "duration": self.duration.as_secs_f64(), "sweep": self.sweep, "started": started});
            driver::once("bench", config, options, |_| self.measure_devices(cpu, options))
        })
    }

    fn measure_devices(&self, cpu: &Cpu, options: &RunOptions) -> Result<(Findings, DeviceInfo)> {
        let only_gpus = self.sweep || options.backend == Backend::Gpu || options.device.is_some();
        let gpus = match options.backend {
            Backend::Cpu => Vec::new(),
            _ if only_gpus => {
                let chosen = adapters::choose(options.device.as_deref(), &Allowance::of_this_process())?;
                chosen.into_iter().map(|(adapter, _)| adapter).collect()
            }
            _ => adapters::allowed(&Allowance::of_this_process()),
        };
        let mut sheet = Sheet { bench: self, options, results: Vec::new(), notes: Vec::new(), warnings: Vec::new() };
        if !only_gpus {
            sheet.add_cpu(cpu.threads())?;
        }
        for adapter in &gpus {
            let opening = Instant::now();
            match open_checked(adapter) {
                Ok(gpu) => sheet.add_gpu(cpu, gpu, opening.elapsed().as_secs_f64())?,
                Err(error) if only_gpus => return Err(error),
                Err(error) => sheet.warnings.push(error.message()),
            }
        }
        let Sheet { results, notes, warnings, .. } = sheet;
        let (columns, figures) = (findings::columns(self.sweep, !gpus.is_empty()), vec![findings::figure(&results)]);
        let backend = gpus.first().filter(|_| only_gpus).map_or_else(cpu::info, adapters::describe);
        Ok((Findings { notes, warnings, figures, ..Findings::new(results, &columns) }, backend))
    }
}

/// The measurements so far.
struct Sheet<'a> {
    bench: &'a Bench,
    options: &'a RunOptions,
    results: Vec<BenchResult>,
    notes: Vec<Message>,
    warnings: Vec<Message>,
}

impl Sheet<'_> {
    /// The main workloads on 1, 2, 4, … threads, and all of them on the most.
    fn add_cpu(&mut self, most: usize) -> Result<()> {
        for threads in (0..).map(|doublings| 1 << doublings).take_while(|&count| count < most).chain([most]) {
            let workloads = &WORKLOADS[..if threads == most { WORKLOADS.len() } else { MAIN_WORKLOADS }];
            self.add(Device { cpu: &Cpu::new(Some(threads))?, gpu: None, stop: &self.options.stop }, workloads, None)?;
        }
        Ok(())
    }

    fn add_gpu(&mut self, cpu: &Cpu, mut gpu: Gpu, startup: f64) -> Result<()> {
        let usual = gpu.tuning;
        let shapes = [64, 128, 256]
            .into_iter()
            .flat_map(|workgroup| [1, 8, 32].map(|blocks_per_group| Tuning { workgroup, blocks_per_group, ..usual }));
        let (tunings, workloads) = match self.bench.sweep {
            true => (
                shapes.chain(usual.int64.then_some(Tuning { int64: false, ..usual })).collect(),
                &WORKLOADS[1..MAIN_WORKLOADS],
            ),
            false => (vec![usual], &WORKLOADS[..]),
        };
        for tuning in tunings {
            gpu.tuning = tuning;
            self.add(Device { cpu, gpu: Some(&gpu), stop: &self.options.stop }, workloads, Some(startup))?;
        }
        let caveat =
            if gpu.info().software { "; it is a software adapter, and its rates say nothing of a GPU's" } else { "" };
        self.notes.push(message!("{} took {startup:.2} s to start{caveat}.", gpu.info().name));
        Ok(())
    }

    fn add(&mut self, device: Device<'_>, workloads: &[Workload], startup_seconds: Option<f64>) -> Result<()> {
        let (info, tuning) = (device.info(), device.gpu.map(|gpu| gpu.tuning));
        let label = match tuning {
            None => format!("CPU × {}", device.cpu.threads()),
            Some(_) if info.software => "software adapter".into(),
            Some(_) => info.name.clone(),
        };
        self.options.note(message!("measuring {label}"));
        let row = BenchResult {
            device: info.name,
            software: info.software,
            label,
            threads: tuning.is_none().then(|| device.cpu.threads()),
            workgroup: tuning.map(|tuning| tuning.workgroup),
            work: tuning.map(|tuning| tuning.blocks_per_group),
            int64: tuning.map(|tuning| tuning.int64),
            startup_seconds,
            ..BenchResult::default()
        };
        let Bench { repeats, duration, sweep } = *self.bench;
        let timer = Timer { repeats, duration, is_sweep: sweep, device, resolving: 1 };
        for workload in workloads.iter().filter(|workload| !(info.software && workload.needs_hardware())) {
            match workload.measure(timer, &row) {
                // The largest case can be more than a small machine's memory holds.
                Err(error @ (Error::Device(_) | Error::Input(_))) => self.warnings.push(error.message()),
                result => self.results.push(result?),
            }
        }
        Ok(())
    }
}
