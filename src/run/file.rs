//! `run.json`: everything needed to continue, merge or report a run. See `docs/files.md`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::coverage::Coverage;
use super::inputs::StoredInput;
use super::migration::migrated;
use super::{Experiment, Pace};
use crate::disk::fill_atomically;
use crate::error::{Error, Result, bad_input, quoted, require};
use crate::message::{Message, message};
use crate::report::Findings;
use crate::rng::counter::STREAM_VERSION;
use crate::setting::MERGE;
use crate::watch::Phase;

/// The setting that stands for inputs which are known only once the work is done.
pub const VALUES_HASH: &str = "values_sha256";
pub const RUN_FILE: &str = "run.json";
const FORMAT: u64 = 3;

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Run<E: Experiment> {
    pub command: String,
    pub stream_version: u32,
    pub settings: E,
    pub inputs: Vec<StoredInput>,
    pub view: E::View,
    /// A warning for each part of what was asked for that could not be drawn, and is not among the settings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<Message>,
    /// The samples or trials wanted over all shards, or `None` if only time limits them.
    pub target: Option<u64>,
    pub pace: Pace,
    pub coverage: Coverage,
    /// Time spent sampling.
    pub seconds: f64,
    pub plan: E::Plan,
    pub tally: E::Tally,
}

/// A run file whose checksum holds, before its experiment is known.
pub struct Sealed {
    path: PathBuf,
    body: Box<RawValue>,
    pub command: String,
    pub is_sweep: bool,
}

fn checksum(body: &str) -> String {
    format!("{:x}", Sha256::digest(body))
}

fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| bad_input!("{} is truncated or damaged: {error}", path.display()))
}

impl Sealed {
    pub fn read(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u64,
        }
        #[derive(Deserialize)]
        struct Envelope {
            sha256: String,
            run: Box<RawValue>,
        }
        #[derive(Deserialize)]
        struct Head {
            command: String,
            settings: Outline,
        }
        #[derive(Deserialize)]
        struct Outline {
            variants: Option<IgnoredAny>,
        }
        let path = folder.join(RUN_FILE);
        let text = fs::read_to_string(&path).map_err(|error| {
            let sharded = folder.join("shard-0").exists();
            let hint =
                if sharded { message!("; name one of its shards, or join them with {MERGE}") } else { "".into() };
            bad_input!("{} holds no run: cannot read {RUN_FILE}: {error}{hint}", folder.display())
        })?;
        let format = parse::<Version>(&path, &text)?.format;
        require!(
            (1..=FORMAT).contains(&format),
            "{} has format version {format}, and this widetail reads versions 1 to {FORMAT}; upgrade widetail",
            path.display()
        );
        let Envelope { sha256, run: body } = parse(&path, &text)?;
        require!(
            sha256 == checksum(body.get()),
            "{} has been edited or damaged: its checksum does not match",
            path.display()
        );
        let body = if format < FORMAT { migrated(parse(&path, body.get())?) } else { body };
        let Head { command, settings } = parse(&path, body.get())?;
        Ok(Self { command, is_sweep: settings.variants.is_some(), path, body })
    }

    pub fn open<E: Experiment>(&self) -> Result<Run<E>> {
        let path = self.path.display();
        require!(
            self.command == E::STORED_AS,
            "{path} holds another experiment: its command is {}, not '{}'",
            quoted(&self.command),
            E::STORED_AS
        );
        require!(
            self.is_sweep == E::IS_SWEEP,
            "{path} holds another experiment: it has {} of rho, sigma and the network",
            if self.is_sweep { "several settings" } else { "one setting" }
        );
        let run: Run<E> = parse(&self.path, self.body.get())?;
        require!(
            run.stream_version == STREAM_VERSION,
            "{path} was drawn from stream version {}; upgrade widetail",
            run.stream_version
        );
        Ok(run)
    }
}

/// All that makes two runs the same experiment.
pub fn identity<E: Experiment>(settings: &E, inputs: &[StoredInput]) -> Value {
    let mut identity = json!(settings);
    identity["input_sha256"] = inputs.iter().map(|source| source.sha256.clone()).collect();
    identity
}

/// The first setting on which two identities differ, with both values.
pub fn difference(there: &Value, here: &Value) -> Option<String> {
    let shown = |value: &Value| if value.is_null() { "not set".into() } else { value.to_string() };
    let names = there.as_object()?.keys().chain(here.as_object()?.keys());
    names.filter(|&name| there[name] != here[name]).find_map(|name| match (name.as_str(), &there[name], &here[name]) {
        (VALUES_HASH, _, Value::Null) => None,
        ("input_sha256" | VALUES_HASH, ..) => Some("the input data differ".into()),
        // The first release did not record how it pooled columns. Its plans are compared instead.
        ("channels", Value::Null, _) | ("channels", _, Value::Null) => None,
        ("channels", ..) => Some("their inputs have other shapes, and so are standardised over other channels".into()),
        ("variants", Value::Array(there), Value::Array(here)) if there.len() == here.len() => {
            there.iter().zip(here).find_map(|(there, here)| difference(there, here))
        }
        ("variants", ..) => Some("the settings of rho, sigma and the network differ".into()),
        (_, there, here) if there.is_object() && here.is_object() => difference(there, here),
        (_, there, here) => Some(format!("`{name}` is {} there and {} here", shown(there), shown(here))),
    })
}

impl<E: Experiment> Run<E> {
    pub fn identity(&self) -> Value {
        identity(&self.settings, &self.inputs)
    }

    pub fn needs_pilots(&self) -> bool {
        self.settings.needs_pilots(&self.plan)
    }

    /// The report's `config`: the identity, the view and the count.
    pub fn config(&self) -> Value {
        let mut config = self.identity();
        if let (Value::Object(config), Value::Object(view)) = (&mut config, json!(self.view)) {
            config.extend(view);
        }
        config[E::COUNTED.name()] = json!(self.target);
        config
    }

    pub fn findings(&self, phase: &Phase<'_>) -> Result<Findings> {
        self.settings.findings(&self.plan, &self.tally, &self.view, phase)
    }

    /// One past the last unit wanted.
    pub fn end(&self) -> u64 {
        self.target.map_or(crate::rng::counter::RESERVED_INDICES / 2, |target| target * self.pace.units_each)
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let body = serde_json::to_string(self)
            .map_err(|error| Error::Numerical(format!("the run cannot be stored: {error}")))?;
        // JSON stores an overflowed number as null, and such a file must never replace a good one.
        if serde_json::from_str::<Self>(&body).is_err() {
            return Err(Error::Numerical(
                "a number overflowed; normalize the inputs, or use a smaller sigma or an activation that grows more slowly".into(),
            ));
        }
        let head = format!("{{\"format\":{FORMAT},\"sha256\":\"{}\",\"run\":", checksum(&body));
        fill_atomically(&folder.join(RUN_FILE), |file| {
            [&head[..], &body, "}\n"].into_iter().try_for_each(|part| file.write_all(part.as_bytes()))
        })
    }
}
