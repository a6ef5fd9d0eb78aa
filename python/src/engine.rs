//! Runs a call on a thread of its own, while Python's thread waits without the GIL and looks for signals.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use widetail::{Destination, Event};

use crate::errors::guarded;
use crate::keywords::request;
use crate::outcome::{Network, Outcome};
use crate::spelling::Keywords;

const TICK: Duration = Duration::from_millis(40);
/// After Ctrl-C a call has this long to save and end. It then does so in the background.
const GRACE: Duration = Duration::from_millis(600);
/// As much as a process's first thread has, on which the command line does the same work.
const STACK_BYTES: usize = 8 << 20;

/// One process's threads, GPU and compiled shaders.
#[pyclass(frozen, module = "widetail._native")]
pub struct Engine {
    /// Never closed: in a forked child that would wait for threads that are not there.
    devices: ManuallyDrop<widetail::Engine>,
    /// The calls that were interrupted, and have not ended yet.
    ending: Arc<AtomicUsize>,
}

enum Message {
    Note(String),
    Sampling { counted: String, done: f64, total: Option<f64> },
    Working { phase: String, share_done: Option<f64> },
    Ended(PyResult<Box<Outcome>>),
}

impl Message {
    fn of(event: Event<'_>, spelling: Keywords) -> Option<Self> {
        match event {
            Event::Note(line) => Some(Self::Note(spelling.spell(line))),
            Event::Progress { done, total, counted, .. } => {
                Some(Self::Sampling { counted: counted.into(), done, total })
            }
            Event::Working { phase, share_done, .. } => Some(Self::Working { phase: phase.into(), share_done }),
            _ => None,
        }
    }
}

/// Passes progress on until the call ends. The outer error is Python's own, such as `KeyboardInterrupt`.
fn attend(messages: &mut Receiver<Message>, observer: &Bound<'_, PyAny>) -> PyResult<PyResult<Outcome>> {
    let py = observer.py();
    loop {
        let messages = &mut *messages;
        match py.detach(move || messages.recv_timeout(TICK)) {
            Ok(Message::Ended(outcome)) => return Ok(outcome.map(|outcome| *outcome)),
            Ok(Message::Note(line)) => observer.call_method1("note", (line,)),
            Ok(Message::Sampling { counted, done, total }) => observer.call_method1("sampling", (counted, done, total)),
            Ok(Message::Working { phase, share_done }) => observer.call_method1("working", (phase, share_done)),
            Err(RecvTimeoutError::Timeout) => Ok(py.None().into_bound(py)),
            Err(RecvTimeoutError::Disconnected) => {
                return Ok(Err(PyRuntimeError::new_err("the call's thread was lost")));
            }
        }?;
        py.check_signals()?;
    }
}

#[pymethods]
impl Engine {
    #[new]
    fn new() -> Self {
        Self { devices: ManuallyDrop::default(), ending: Arc::default() }
    }

    /// Whether a real GPU is being kept open.
    #[getter]
    fn holds_gpu(&self) -> bool {
        self.devices.idle_gpus().iter().any(|gpu| !gpu.software)
    }

    /// Whether an interrupted call may still be writing to its folder.
    #[getter]
    fn is_ending(&self) -> bool {
        self.ending.load(Ordering::Acquire) > 0
    }

    fn run(
        &self,
        function: String,
        keywords: Bound<'_, PyDict>,
        observer: Bound<'_, PyAny>,
        has_x: bool,
        is_stored: bool,
        network: Option<Network>,
    ) -> PyResult<Outcome> {
        let spelling = Keywords { has_x, is_stored };
        let request = request(&keywords, spelling)?;
        let mut options = guarded(spelling, || request.run_options(Destination::Memory))?;
        let (sender, mut messages) = mpsc::channel();
        let events = sender.clone();
        options.observe(move |event| drop(Message::of(event, spelling).map(|message| events.send(message))));
        options.engine = (*self.devices).clone();
        options.keep_inputs = true;
        let stop = options.stop.clone();
        let call = move || {
            let started = Instant::now();
            let mut outcome = match (&*function, network) {
                ("means", Some(Network(network))) => {
                    Outcome::of_labels(network.predict_means(&request.against()?, &options)?, spelling)
                }
                (_, Some(Network(network))) => {
                    Outcome::of_labels(network.predict(&request.against()?, &options)?, spelling)
                }
                ("learn", _) => {
                    let (report, network) = request.learn(&options)?;
                    let mut outcome = Outcome::of_report(report, spelling);
                    outcome.network = Some(Network(Arc::new(network)));
                    outcome
                }
                ("sample_kernels", _) => Outcome::of_samples(request.sample_kernels(&options)?, spelling),
                (command, _) => Outcome::of_report(request.run(command, &options)?, spelling),
            };
            outcome.seconds = started.elapsed().as_secs_f64();
            Ok(Box::new(outcome))
        };
        let worker = thread::Builder::new().name("widetail".into()).stack_size(STACK_BYTES);
        let worker = worker.spawn(move || drop(sender.send(Message::Ended(guarded(spelling, call)))))?;
        attend(&mut messages, &observer).unwrap_or_else(|interruption| {
            stop.store(true, Ordering::Relaxed);
            observer.py().detach(|| self.let_end(worker));
            Err(interruption)
        })
    }
}

impl Engine {
    fn let_end(&self, worker: thread::JoinHandle<()>) {
        let asked = Instant::now();
        while !worker.is_finished() && asked.elapsed() < GRACE {
            thread::sleep(Duration::from_millis(2));
        }
        if !worker.is_finished() {
            let ending = self.ending.clone();
            ending.fetch_add(1, Ordering::AcqRel);
            let see_out = move || {
                drop(worker.join());
                ending.fetch_sub(1, Ordering::AcqRel);
            };
            if thread::Builder::new().spawn(see_out).is_err() {
                self.ending.fetch_sub(1, Ordering::AcqRel);
            }
        }
    }
}
