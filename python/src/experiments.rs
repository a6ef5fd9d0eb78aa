//! From a function's name and keywords to the library's call.

use std::str::FromStr;
use std::time::Instant;

use pyo3::prelude::*;
use widetail::cli::choices::{DECIMAL_MARKS, KERNELS, LAWS, PRECISIONS, SAMPLERS, STATS};
use widetail::cli::values::{Parsed, Sigma, count, counts, number, numbers, share, sigma, sigmas};
use widetail::{Activation, Input, Kernel, Layer, Profile, ReadOptions, Refit, Ridge, RunOptions, Tail, Width};

use crate::errors::refusal;
use crate::keywords::Keywords;
use crate::outcome::Outcome;
use crate::table::Table;

/// Work that needs nothing more of Python.
pub type Call = Box<dyn FnOnce(&RunOptions) -> widetail::Result<Outcome> + Send>;

fn call<T: Into<Outcome>>(work: impl FnOnce(&RunOptions) -> widetail::Result<T> + Send + 'static) -> PyResult<Call> {
    Ok(Box::new(|options| {
        let (started, found) = (Instant::now(), work(options)?);
        let (seconds, mut outcome): (_, Outcome) = (started.elapsed().as_secs_f64(), found.into());
        outcome.seconds = seconds;
        Ok(outcome)
    }))
}

fn named<T: FromStr<Err: ToString>>(text: &str) -> Parsed<T> {
    text.parse().map_err(|error: T::Err| error.to_string())
}

impl Keywords<'_> {
    pub fn call(&self, function: &str) -> PyResult<Call> {
        let folder = || self.path("folder")?.ok_or_else(|| refusal("folder", "a run's folder is needed"));
        match function {
            "tail" => self.tail().and_then(|tail| call(move |options| tail.run(options))),
            "width" => self.width().and_then(|width| call(move |options| width.run(options))),
            "ridge" => self.ridge().and_then(|ridge| call(move |options| ridge.run(options))),
            "activation" => self.profile().and_then(|profile| call(move |options| profile.run(options))),
            "kernel" => self.kernel().and_then(|kernel| call(move |options| kernel.run(options))),
            "sample_kernels" => {
                let (kernel, trials) = (self.kernel()?, self.one("trials", count)?.unwrap_or_default());
                call(move |options| kernel.sample(trials, options))
            }
            "resume" => {
                let (folder, samples, trials) = (folder()?, self.one("samples", count)?, self.one("trials", count)?);
                if samples.is_some() && trials.is_some() {
                    return Err(refusal("samples", "it cannot go with `trials`"));
                }
                call(move |options| widetail::resume(folder, samples.or(trials), options))
            }
            "report" => {
                let (folder, mut refit) = (folder()?, Refit::default());
                (refit.window, refit.down_to) = (self.two("window", ',', number)?, self.one("down_to", number)?);
                refit.read_only = true;
                call(move |options| widetail::report(folder, &refit, options))
            }
            "merge" => {
                self.paths("folders").and_then(|folders| call(move |options| widetail::merge(&folders, options)))
            }
            _ => Err(refusal("function", format!("there is no '{function}'"))),
        }
    }

    fn activations(&self, default: Vec<Activation>) -> PyResult<Vec<Activation>> {
        let given = self.each("activation", named)?;
        Ok(if given.is_empty() { default } else { given })
    }

    fn seed(&self, default: u64) -> PyResult<u64> {
        Ok(self.one("seed", count)?.unwrap_or(default))
    }

    /// A table in memory or a file. `array` and `header` name the keywords that say how to read such a file, and
    /// with `array` alone it is another array of the inputs' file.
    fn input(&self, name: &str, [array, header]: [&str; 2]) -> PyResult<Option<Input>> {
        let mut read = ReadOptions::default();
        (read.array, read.header) = (self.text(array)?, self.answer(header)?);
        read.decimal_comma = self.choice("decimal", DECIMAL_MARKS)?;
        read.index_column = if name == "labels" { None } else { self.answer("index_column")? };
        read.encoding = self.text("encoding")?;
        if name != "labels" {
            read.drop_columns = self.each("drop_columns", named::<String>)?;
            if let Some(Ok(list)) = self.get("drop_columns").map(|value| value.extract::<String>()) {
                read.drop_columns = list.split(',').map(String::from).collect();
            }
        }
        let source = if self.get(name).is_none() && read.array.is_some() { "inputs" } else { name };
        match self.get(source).map(Bound::cast_into::<Table>) {
            Some(Ok(table)) if read.array.is_none() => Ok(Some(Input::frame(table.borrow_mut().take()?, read))),
            Some(Err(_)) => Ok(self.path(source)?.map(|path| Input::file(path, read))),
            None if read.array.is_none() => Ok(None),
            _ => Err(refusal(array, format!("it names an array in a file, and `{source}` is not one"))),
        }
    }

    /// With the values of ρ, and those of σ that are numbers.
    fn layer(&self) -> PyResult<(Layer, [Vec<f64>; 2])> {
        let (mut layer, sigmas) = (Layer::default(), self.list("sigma", sigmas)?);
        (layer.dim, layer.pair) = (self.one("dim", count)?, self.two("pair", ',', count)?);
        (layer.bias, layer.critical) =
            (self.one("bias", number)?.unwrap_or_default(), sigmas.contains(&Sigma::Critical));
        layer.sampler = self.choice("sampler", SAMPLERS)?;
        layer.weights = self.choice("weights", LAWS)?.unwrap_or_default();
        layer.precision = self.choice("precision", PRECISIONS)?.unwrap_or_default();
        (layer.rows, layer.normalize) = (self.one("rows", count)?, self.flag("normalize")?);
        layer.inputs = self.input("inputs", ["array", "header"])?;
        Ok((layer, [self.list("rho", numbers)?, sigmas.into_iter().filter_map(Sigma::given).collect()]))
    }

    fn tail(&self) -> PyResult<Tail> {
        let mut tail = Tail::default();
        (tail.activations, tail.seed) = (self.activations(tail.activations)?, self.seed(tail.seed)?);
        (tail.layer, [tail.rhos, tail.sigmas]) = self.layer()?;
        (tail.samples, tail.down_to) = (self.one("samples", count)?, self.one("down_to", number)?);
        tail.window = self.two("window", ',', number)?;
        Ok(tail)
    }

    fn width(&self) -> PyResult<Width> {
        let mut width = Width::default();
        (width.activations, width.seed) = (self.activations(width.activations)?, self.seed(width.seed)?);
        (width.layer, [width.rhos, width.sigmas]) = self.layer()?;
        (width.widths, width.depths) = (self.list("widths", counts)?, self.list("depth", counts)?);
        width.kernel = self.choice("kernel", KERNELS)?.unwrap_or_default();
        (width.trials, width.stat) = (self.one("trials", count)?, self.choice("stat", STATS)?.unwrap_or_default());
        (width.at, width.down_to) = (self.list("at", numbers)?, self.one("down_to", number)?);
        let (tolerance, is_percent) = self.one("tolerance", share)?.unzip();
        (width.tolerance, width.failure) = (tolerance, self.one("failure", share)?.unzip().0);
        (width.readout_scale, width.output_noise) =
            (self.one("readout_scale", number)?, self.one("output_noise", number)?);
        width.relative = self.flag("relative")? || is_percent == Some(true);
        Ok(width)
    }

    fn kernel(&self) -> PyResult<Kernel> {
        let mut kernel = Kernel::default();
        (kernel.activations, kernel.seed) = (self.activations(kernel.activations)?, self.seed(kernel.seed)?);
        (kernel.layer, _) = self.layer()?;
        (kernel.layer.rho, kernel.layer.sigma) =
            (self.one("rho", number)?, self.one("sigma", sigma)?.and_then(Sigma::given));
        (kernel.depths, kernel.width) = (self.list("depth", counts)?, self.one("width", count)?);
        kernel.kernel = self.choice("kernel", KERNELS)?.unwrap_or_default();
        kernel.against = self.input("against", ["against_array", "header"])?;
        Ok(kernel)
    }

    fn profile(&self) -> PyResult<Profile> {
        let (mut profile, sigma) = (Profile::default(), self.one("sigma", sigma)?);
        profile.activations = self.activations(profile.activations)?;
        profile.rho = self.one("rho", number)?.unwrap_or(profile.rho);
        profile.bias = self.one("bias", number)?.unwrap_or(profile.bias);
        profile.critical = sigma == Some(Sigma::Critical);
        profile.sigma = sigma.and_then(Sigma::given).unwrap_or(profile.sigma);
        Ok(profile)
    }

    fn ridge(&self) -> PyResult<Ridge> {
        let mut ridge = Ridge::default();
        (ridge.activations, ridge.seed) = (self.activations(ridge.activations)?, self.seed(ridge.seed)?);
        ridge.models = self.each("model", |text| text.split(',').map(named).collect::<Parsed<Vec<_>>>())?.concat();
        (ridge.teachers, ridge.spikes) = (self.each("teacher", named)?, self.pairs("spike", ':', number)?);
        (ridge.train, ridge.features) = (self.list("train", counts)?, self.list("features", counts)?);
        (ridge.dim, ridge.lambda) = (self.list("dim", counts)?, self.list("lambda_", numbers)?);
        (ridge.theta, ridge.alpha) = (self.list("theta", numbers)?, self.list("alpha", numbers)?);
        (ridge.flip, ridge.input_noise) = (self.list("flip", numbers)?, self.list("input_noise", numbers)?);
        (ridge.trials, ridge.test_samples) = (self.one("trials", count)?, self.one("test_samples", count)?);
        (ridge.theory, ridge.moment_gaps) = (self.flag("theory")?, self.flag("moment_gaps")?);
        (ridge.intercept, ridge.raw) = (self.flag("intercept")?, self.flag("raw")?);
        (ridge.rows, ridge.normalize) = (self.one("rows", count)?, self.flag("normalize")?);
        ridge.labels = self.input("labels", ["label_array", "label_header"])?;
        (ridge.inputs, ridge.label_column) = (self.input("inputs", ["array", "header"])?, self.text("label_column")?);
        match &self.each("classes", named::<String>)?[..] {
            [word] if word == "all" || word == "none" => ridge.classify = Some(word == "all"),
            [names] => ridge.class_names = names.split(',').map(String::from).collect(),
            names => ridge.class_names = names.to_vec(),
        }
        Ok(ridge)
    }
}
