//! The keywords that say how and where a run is done.

use pyo3::prelude::*;
use pyo3::types::PyString;
use widetail::cli::choices::BACKENDS;
use widetail::cli::take_shard;
use widetail::cli::values::{count, duration, number};
use widetail::{Destination, FigureOptions, RunOptions};

use crate::errors::refusal;
use crate::keywords::Keywords;

impl Keywords<'_> {
    pub fn figure_options(&self) -> PyResult<FigureOptions> {
        let (mut options, size) = (FigureOptions::default(), self.two("figure_size", 'x', number)?);
        (options.width, options.height) = size.map(|[width, height]| (width, height)).unzip();
        options.dpi = self.one("dpi", number)?.unwrap_or(options.dpi);
        (options.caption, options.svg_text) = (!self.flag("no_caption")?, self.flag("svg_text")?);
        Ok(options)
    }

    pub fn apply(&self, options: &mut RunOptions) -> PyResult<()> {
        (options.setting_errors, options.keep_inputs) = (true, true);
        options.backend = self.choice("backend", BACKENDS)?.unwrap_or_default();
        (options.device, options.threads) = (self.text("device")?, self.one("threads", count)?);
        options.time = self.one("time", duration)?;
        options.checkpoint = self.one("checkpoint", duration)?.unwrap_or(options.checkpoint);
        options.figures = self.figure_options()?;
        options.out = self.path("out")?.map_or(Destination::Memory, Destination::Folder);
        let Some(shard) = self.get("shard") else { return Ok(()) };
        let text = match shard.is_instance_of::<PyString>() {
            true => self.text("shard")?,
            false => self.two("shard", '/', count::<u64>)?.map(|[index, count]| format!("{index}/{count}")),
        };
        text.iter().try_for_each(|text| take_shard(text, options)).map_err(|error| refusal("shard", error))
    }
}
