//! Measures each workload's steady rate on each device, and compares each GPU with the CPU.

mod figures;
mod speedup;
mod table;
mod timing;
mod whole_runs;
mod workloads;

use std::time::{Duration, Instant};

use serde_json::json;

use crate::backend::adapters::Allowance;
use crate::backend::cpu::{self, Cpu};
use crate::backend::gpu::{Adapter, Gpu, Tuning};
use crate::backend::{Backend, Device, DeviceInfo, adapters};
use crate::command::perform;
use crate::error::{Error, Result, require};
use crate::message::{Message, message};
use crate::options::{from_text, options};
use crate::report::{Findings, Report};
use crate::results::BenchResult;
use crate::run::RunOptions;
use crate::run::card::open_checked;
use crate::run::driver::{self, Finished};
use crate::run::options::Event;
use crate::setting::{BACKEND_CPU, SWEEP};
use timing::{Timer, USUAL_DURATION};
use workloads::{Named, WHOLE_RUNS};

options! {
    /// Rates of every workload on the CPU and on every GPU, or on those that the options name, with each GPU's speed-up.
    ///
    /// ```no_run
    /// let report = widetail::Bench::default().run(&Default::default())?;
    /// println!("{report}");
    /// # Ok::<(), widetail::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct Bench {
        /// The workloads to time, by name or by a pattern such as 'tail*'. By default all.
        #[arg(value_name = "PATTERN")]
        pub only: Vec<String>;
        /// Timed runs of each workload, after a warm-up; 5 by default. One that takes seconds is timed once.
        pub repeats: usize = 5, in 1..=1000usize;
        /// About how long each takes; 150ms by default.
        #[arg(value_parser = from_text::<Duration>)]
        pub duration: Duration = USUAL_DURATION;
        /// Vary a GPU's workgroup size, work per invocation and multiply, on the two main workloads of `tail`.
        pub sweep: bool;
    }
}

impl Bench {
    /// Measures and reports. If it is stopped, the report has the rows that were finished.
    pub fn run(&self, options: &RunOptions) -> Result<Report> {
        perform(options, |cpu, options| {
            self.require_ranges()?;
            require!(
                !(self.sweep && options.backend == Backend::Cpu),
                "{SWEEP} varies a GPU's settings, so it cannot go with {BACKEND_CPU}"
            );
            let (workloads, mut stopped_short) = (workloads::chosen(&self.only, self.sweep)?, false);
            // The start time keeps one measurement from replacing another.
            let started = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
            let config = json!({"only": self.only, "repeats": self.repeats, "duration": self.duration.as_secs_f64(), "sweep": self.sweep, "started": started});
            let finished = driver::once("bench", config, options, |_| {
                let mut sheet =
                    Sheet { bench: self, options, cpu, results: Vec::new(), notes: Vec::new(), warnings: Vec::new() };
                let (cards, backend) = sheet.open_cards()?;
                match if self.sweep { sheet.vary_tunings(cards, &workloads) } else { sheet.compare(&cards, &workloads) }
                {
                    Err(Error::Interrupted) if !sheet.results.is_empty() => stopped_short = true,
                    outcome => outcome?,
                }
                options.tell(Event::Sampled);
                sheet.warnings.extend(
                    stopped_short
                        .then(|| "the benchmark was interrupted, and has only the rows that were finished".into()),
                );
                Ok((sheet.findings(), backend))
            })?;
            Ok(Finished { stopped_short, ..finished })
        })
    }
}

/// An open GPU.
struct Card {
    gpu: Gpu,
    /// What `device` takes for it.
    number: Option<usize>,
    label: String,
    startup_seconds: f64,
}

/// The measurements so far.
struct Sheet<'a> {
    bench: &'a Bench,
    options: &'a RunOptions,
    cpu: &'a Cpu,
    results: Vec<BenchResult>,
    notes: Vec<Message>,
    warnings: Vec<Message>,
}

impl Sheet<'_> {
    /// With the device that the report names.
    fn open_cards(&mut self) -> Result<(Vec<Card>, DeviceInfo)> {
        let RunOptions { backend, device, .. } = self.options;
        let insists = self.bench.sweep || *backend == Backend::Gpu || device.is_some();
        let chosen: Vec<Adapter> = match backend {
            Backend::Cpu => Vec::new(),
            _ if insists => adapters::choose(device.as_deref(), &Allowance::of_this_process())?
                .into_iter()
                .map(|(adapter, _)| adapter)
                .collect(),
            _ => adapters::allowed(&Allowance::of_this_process()),
        };
        let mut cards: Vec<Card> = Vec::new();
        for adapter in &chosen {
            let opening = Instant::now();
            match open_checked(adapter) {
                Ok(gpu) => {
                    let (startup_seconds, info) = (opening.elapsed().as_secs_f64(), gpu.info().clone());
                    let caveat = if info.software {
                        "; it is a software adapter, and its rates say nothing of a GPU's"
                    } else {
                        ""
                    };
                    self.notes.push(message!("{} took {startup_seconds:.2} s to start{caveat}.", info.name));
                    let name = if info.software { "software adapter".into() } else { info.name };
                    let namesakes = cards.iter().filter(|card| card.label.starts_with(&name)).count();
                    let label = if namesakes > 0 { format!("{name} ({})", namesakes + 1) } else { name };
                    cards.push(Card { gpu, number: adapters::number_of(adapter), label, startup_seconds });
                }
                Err(error) if insists => return Err(error),
                Err(error) => self.warnings.push(error.message()),
            }
        }
        Ok((cards, chosen.first().filter(|_| insists).map_or_else(cpu::info, adapters::describe)))
    }

    /// Workload by workload, so that a stop leaves whole rows. The main ones also run on 1, 2, 4, … threads.
    fn compare(&mut self, cards: &[Card], workloads: &[Named]) -> Result<()> {
        let most = self.cpu.threads();
        for (done, workload) in workloads.iter().enumerate() {
            self.options.tell(Event::Progress {
                done: done as f64,
                total: Some(workloads.len() as f64),
                counted: "workloads",
            });
            self.options.note(message!("measuring {}", workload.name));
            let mut rows = Vec::new();
            for threads in (0..).map(|doublings| 1 << doublings).take_while(|&count| count < most && workload.is_main) {
                rows.extend(self.measure(workload, &Cpu::new(Some(threads))?, None)?);
            }
            let on_cpu = self.measure(workload, self.cpu, None)?;
            rows.extend(on_cpu.clone());
            for card in cards.iter().filter(|card| !(card.gpu.info().software && workload.job.needs_hardware())) {
                let on_card = self.measure(workload, self.cpu, Some(card))?;
                rows.extend(on_card.map(|row| speedup::over(on_cpu.as_ref(), row)));
            }
            self.results.extend(rows);
        }
        Ok(())
    }

    fn vary_tunings(&mut self, cards: Vec<Card>, workloads: &[Named]) -> Result<()> {
        for mut card in cards {
            self.options.note(message!("measuring {}", card.label));
            let usual = card.gpu.tuning;
            let shapes = [64, 128, 256].into_iter().flat_map(|workgroup| {
                [1, 8, 32].map(|blocks_per_group| Tuning { workgroup, blocks_per_group, ..usual })
            });
            for tuning in shapes.chain(usual.int64.then_some(Tuning { int64: false, ..usual })) {
                card.gpu.tuning = tuning;
                self.options.tell(Event::Progress { done: self.results.len() as f64, total: None, counted: "rows" });
                for workload in workloads {
                    let row = self.measure(workload, self.cpu, Some(&card))?;
                    self.results.extend(row);
                }
            }
        }
        Ok(())
    }

    /// `None`, with a warning, if the device cannot do it. The largest case can be more than a small machine's memory holds.
    fn measure(&mut self, workload: &Named, cpu: &Cpu, card: Option<&Card>) -> Result<Option<BenchResult>> {
        let device = Device { cpu, gpu: card.map(|card| &card.gpu), stop: &self.options.stop };
        let (info, tuning) = (device.info(), device.gpu.map(|gpu| gpu.tuning));
        let row = BenchResult {
            name: workload.name,
            device: info.name,
            software: info.software,
            label: card.map_or(format!("CPU × {}", cpu.threads()), |card| card.label.clone()),
            threads: card.is_none().then(|| cpu.threads()),
            workgroup: tuning.map(|tuning| tuning.workgroup),
            work: tuning.map(|tuning| tuning.blocks_per_group),
            int64: tuning.map(|tuning| tuning.int64),
            startup_seconds: card.map(|card| card.startup_seconds),
            ..BenchResult::default()
        };
        let Bench { repeats, duration, sweep, .. } = *self.bench;
        let measured = workload.job.measure(Timer { repeats, duration, is_sweep: sweep, device, resolving: 1 }, &row);
        let has_whole_runs = workload.name == WHOLE_RUNS && !sweep && cpu.threads() == self.cpu.threads();
        let with_whole_runs = measured.and_then(|mut row| {
            if has_whole_runs && card.is_none_or(|card| card.number.is_some()) {
                let number = card.and_then(|card| card.number);
                row.whole_runs = whole_runs::measure(self.bench, self.options, number, row.rates.samples_per_second)?;
            }
            Ok(row)
        });
        match with_whole_runs {
            Err(error @ (Error::Device(_) | Error::Input(_))) => {
                self.warnings.push(error.message());
                Ok(None)
            }
            row => row.map(Some),
        }
    }

    fn findings(self) -> Findings {
        let Self { bench, cpu, results, mut notes, warnings, .. } = self;
        let is_compared = |row: &&BenchResult| row.threads.is_none_or(|threads| threads == cpu.threads());
        let compared = Vec::from_iter(results.iter().filter(is_compared));
        let (summary, figures) = match bench.sweep {
            true => (table::of_tunings(&results), vec![figures::of_tunings(&results)]),
            false => {
                notes.splice(..0, table::notes(&results, &compared));
                (table::side_by_side(&compared), figures::of_devices(&compared))
            }
        };
        Findings { keys: &["name", "label"], summary, notes, warnings, figures, ..Findings::new(results, &[]) }
    }
}
