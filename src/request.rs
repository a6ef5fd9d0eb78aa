//! From a command's name and a front end's values to the library's call. The shell and Python both come this way.

use std::collections::HashMap;

use serde::Deserialize;

use crate::error::{Result, bad_input, quoted, require};
use crate::message::Name;
use crate::options::given::Given;
pub use crate::options::value::Value;
use crate::run::slurm::ArrayTask;
use crate::setting::{AGAINST, FOLDER, FOLDERS, SAMPLES, SHARD, TRIALS};
use crate::{
    Bench, Destination, FigureOptions, Fit, FittedNetwork, Frame, Input, Kernel, KernelSamples, Layer, Predict,
    Profile, ReadOptions, Report, Reproduce, Ridge, RunOptions, Sample, Shard, Signal, Tail, Train, Width,
};

/// Where points or labels come from, other than a file.
pub enum Stream {
    StandardInput,
    Memory(Frame),
    /// For `fit`.
    Samples(Vec<Sample>),
}

pub struct Request {
    given: Given,
    streams: HashMap<String, Stream>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum DecimalMark {
    Point,
    Comma,
}

impl Request {
    /// Both are keyed by the settings' names.
    pub fn new(values: HashMap<String, Value>, streams: HashMap<String, Stream>) -> Self {
        Self { given: Given::new(values), streams }
    }

    /// Runs any command that gives a report.
    pub fn run(&self, command: &str, options: &RunOptions) -> Result<Report> {
        let given = &self.given;
        let folder = || given.path("folder")?.ok_or_else(|| bad_input!("{FOLDER} must name a run's folder"));
        match command {
            "tail" => self.tail()?.run(options),
            "width" => Width { layer: self.layer()?, ..given.read()? }.run(options),
            "kernel" => self.kernel()?.run(options),
            "activation" => given.read::<Profile>()?.run(options),
            "ridge" => Ridge {
                inputs: self.points("inputs", "array")?,
                labels: self.labels("labels", "label_array")?,
                ..given.read()?
            }
            .run(options),
            "signal" => Signal {
                config: given.path("config")?,
                token_file: given.path("token_file")?,
                inputs: self.points("inputs", "array")?,
                ..given.read()?
            }
            .run(options),
            "train" => Train {
                inputs: self.points("inputs", "array")?,
                labels: self.labels("labels", "label_array")?,
                against: self.points("against", "against_array")?,
                against_labels: self.labels("against_labels", "against_label_array")?,
                ..given.read()?
            }
            .run(options),
            "fit" => self.fit()?.run(options),
            "predict" => self.predict()?.run(options),
            "resume" => {
                let [samples, trials] = [given.get("samples")?, given.get("trials")?];
                require!(samples.and(trials).is_none(), "{SAMPLES} cannot go with {TRIALS}");
                crate::resume(folder()?, samples.or(trials), options).map_err(|error| error.about(FOLDER))
            }
            "report" => crate::report(folder()?, &given.read()?, options).map_err(|error| error.about(FOLDER)),
            "merge" => crate::merge(&given.paths("folders")?, options).map_err(|error| error.about(FOLDERS)),
            "selftest" => crate::selftest(options),
            "bench" => given.read::<Bench>()?.run(options),
            _ => Err(bad_input!("there is no command {}", quoted(command))),
        }
    }

    pub fn sample_kernels(&self, options: &RunOptions) -> Result<Vec<KernelSamples>> {
        self.kernel()?.sample(self.given.get("trials")?.unwrap_or_default(), options)
    }

    pub fn learn(&self, options: &RunOptions) -> Result<(Report, FittedNetwork)> {
        self.predict()?.learn(options)
    }

    /// The points for a network that has learnt.
    pub fn against(&self) -> Result<Input> {
        self.points("against", "against_array")?.ok_or_else(|| bad_input!("{AGAINST} must give the points to predict"))
    }

    pub fn reproduce(&self) -> Result<Reproduce> {
        Ok(Reproduce { images: self.given.path("images")?, labels: self.given.path("labels")?, ..self.given.read()? })
    }

    /// `out` is where files go if the user names no folder.
    pub fn run_options(&self, out: Destination) -> Result<RunOptions> {
        let out = self.given.path("out")?.map_or(out, Destination::Folder);
        let mut options = RunOptions { out, figures: self.figure_options()?, ..self.given.read()? };
        if self.given.get::<String>("shard").is_ok_and(|word| word.as_deref() == Some("slurm")) {
            ArrayTask::from_variables(|name| std::env::var(name).ok())?.apply(&mut options);
        } else if let Some([index, count]) = self.given.get::<[u64; 2]>("shard")? {
            options.shard = Some(Shard::new(index, count).map_err(|error| error.about(SHARD))?);
        }
        Ok(options)
    }

    pub fn figure_options(&self) -> Result<FigureOptions> {
        let (width, height) = self.given.get::<(f64, f64)>("figure_size")?.unzip();
        let caption = self.given.get("no_caption")? != Some(true);
        Ok(FigureOptions { width, height, caption, ..self.given.read()? })
    }

    fn layer(&self) -> Result<Layer> {
        Ok(Layer { inputs: self.points("inputs", "array")?, ..self.given.read()? })
    }

    fn tail(&self) -> Result<Tail> {
        let mut tail = Tail { layer: self.layer()?, ..self.given.read()? };
        // The usual powers of x would overflow within a few layers.
        if tail.is_deep() && self.given.get::<Vec<String>>("activation")?.is_none() {
            tail.activations = Width::default().activations;
        }
        Ok(tail)
    }

    fn kernel(&self) -> Result<Kernel> {
        Ok(Kernel { layer: self.layer()?, against: self.points("against", "against_array")?, ..self.given.read()? })
    }

    fn predict(&self) -> Result<Predict> {
        Ok(Predict {
            inputs: self.points("inputs", "array")?,
            labels: self.labels("labels", "label_array")?,
            against: self.points("against", "against_array")?,
            against_labels: self.labels("against_labels", "against_label_array")?,
            ..self.given.read()?
        })
    }

    fn fit(&self) -> Result<Fit> {
        // Here `array` is a list of patterns, and no part of how a file is read.
        let read = ReadOptions { decimal_comma: self.decimal_comma()?, ..self.given.without("array").read()? };
        let mut fit: Fit = self.given.read()?;
        fit.files = self.given.paths("files")?.into_iter().map(|path| Input::file(path, read.clone())).collect();
        for stream in self.streams.values() {
            match stream {
                Stream::StandardInput => fit.files.push(Input::standard_input(read.clone())),
                Stream::Memory(frame) => fit.files.push(Input::frame(frame.clone(), read.clone())),
                Stream::Samples(samples) => fit.samples.clone_from(samples),
            }
        }
        Ok(fit)
    }

    fn points(&self, name: &str, array: &str) -> Result<Option<Input>> {
        let decimal_comma = self.decimal_comma()?;
        self.input(name, array, ReadOptions { rows: None, label_column: None, decimal_comma, ..self.given.read()? })
    }

    /// Labels share only the inputs' decimal mark and encoding.
    fn labels(&self, name: &str, array: &str) -> Result<Option<Input>> {
        let read = ReadOptions {
            header: self.given.get::<Option<bool>>("label_header")?.flatten(),
            decimal_comma: self.decimal_comma()?,
            encoding: self.given.get("encoding")?,
            ..ReadOptions::default()
        };
        self.input(name, array, read)
    }

    fn decimal_comma(&self) -> Result<Option<bool>> {
        Ok(self.given.get("decimal")?.map(|mark| matches!(mark, DecimalMark::Comma)))
    }

    /// `array` is the setting that names an array in the file. With that alone, the file is that of the points.
    fn input(&self, name: &str, array: &str, read: ReadOptions) -> Result<Option<Input>> {
        let read = ReadOptions { array: self.given.get(array)?, ..read };
        let is_given = |name: &str| self.streams.contains_key(name) || !matches!(self.given.path(name), Ok(None));
        let points = if name == "against_labels" && is_given("against") { "against" } else { "inputs" };
        let source = if is_given(name) || read.array.is_none() { name } else { points };
        match (self.streams.get(source), self.given.path(source)?) {
            (Some(Stream::StandardInput), _) => Ok(Some(Input::standard_input(read))),
            (None, Some(path)) => Ok(Some(Input::file(path, read))),
            _ if read.array.is_some() => {
                let [array, source] = [array, source].map(|name| Name::Setting(name.into()));
                Err(bad_input!("{array} names an array in a file, and {source} is not one"))
            }
            (Some(Stream::Memory(frame)), _) => Ok(Some(Input::frame(frame.clone(), read))),
            _ => Ok(None),
        }
    }
}
