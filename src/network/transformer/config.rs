//! The keys of a `config.json`, with a user's changes to them.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::{Map, Value};

use crate::error::{Error, Result, bad_input, quoted, require};

/// Real ones take a few kilobytes, or a megabyte with many labels.
const MAX_BYTES: u64 = 16 << 20;
/// The keys inside this object are held as `rope_parameters.KEY`, but for `rope_theta`.
const ROPE: &str = "rope_parameters";
/// The names that transformers also takes for GPT-2's own.
const GPT2_NAMES: [(&str, &str); 4] = [
    ("hidden_size", "n_embd"),
    ("max_position_embeddings", "n_positions"),
    ("num_attention_heads", "n_head"),
    ("num_hidden_layers", "n_layer"),
];

#[derive(Clone)]
pub struct Config {
    values: Map<String, Value>,
    /// The `model_type` before any change.
    pub own_family: Option<String>,
    /// The keys that a family has asked for, which are those that decide its law.
    asked: RefCell<BTreeSet<String>>,
}

impl Config {
    /// From a file, or a folder that holds it.
    pub fn read(path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join("config.json") } else { path.into() };
        let (name, mut bytes) = (path.display(), Vec::new());
        let read = File::open(&path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        read.map_err(|error| bad_input!("cannot read {name}: {error}"))?;
        require!(bytes.len() as u64 <= MAX_BYTES, "{name} is over 16 MiB, so it is no config.json");
        Self::parse(&encoding_rs::UTF_8.decode(&bytes).0, &name.to_string())
    }

    /// `name` stands for the text in messages.
    pub fn parse(text: &str, name: &str) -> Result<Self> {
        let mut given: Map<String, Value> =
            serde_json::from_str(text).map_err(|error| bad_input!("{name} is not a JSON object: {error}"))?;
        let is_filled = |value: &Value| !value.is_null() && value.as_object().is_none_or(|keys| !keys.is_empty());
        let [newer, older] = [ROPE, "rope_scaling"].map(|key| given.remove(key).filter(is_filled));
        let family = given.get("model_type").map(|family| ("model_type".into(), family.clone()));
        let own_family = given.get("model_type").and_then(word);
        let mut config = Self { values: Map::from_iter(family), own_family, asked: RefCell::default() };
        // In transformers, `rope_scaling` outranks the newer name, and a key inside either one at the top.
        let all = given.into_iter().chain(older.or(newer).map(|rope| (ROPE.into(), rope)));
        all.into_iter().try_for_each(|(key, value)| config.set(&key, value)).map(|()| config)
    }

    /// The one name by which a key is held.
    pub fn own_name(&self, key: &str) -> String {
        let is_gpt2 = self.values.get("model_type").is_some_and(|family| family == "gpt2");
        let key = GPT2_NAMES.iter().find(|(other, _)| is_gpt2 && *other == key).map_or(key, |(_, own)| own);
        match key.split_once('.') {
            None if key == "rope_scaling" => ROPE.into(),
            Some((ROPE | "rope_scaling", inner @ ("rope_theta" | "partial_rotary_factor"))) => inner.into(),
            Some((ROPE | "rope_scaling", "type")) => format!("{ROPE}.rope_type"),
            Some(("rope_scaling", inner)) => format!("{ROPE}.{inner}"),
            _ => key.into(),
        }
    }

    pub fn set(&mut self, key: &str, value: Value) -> Result<()> {
        let name = self.own_name(key);
        if name != ROPE {
            self.values.insert(name, value);
            return Ok(());
        }
        require!(value.is_object() || value.is_null(), "{key} must be an object or null, not {}", shown(&value));
        self.values.retain(|key, _| !key.starts_with(ROPE));
        // `rope_type` outranks `type`, which is its older name.
        let is_outranked = |inner: &str| inner == "type" && value.get("rope_type").is_some();
        let mut inside = value.as_object().into_iter().flatten().filter(|(inner, _)| !is_outranked(inner));
        inside.try_for_each(|(inner, value)| self.set(&format!("{ROPE}.{inner}"), value.clone()))
    }

    /// Those that have been asked for, and the objects that hold them.
    pub fn deciding_keys(&self) -> Vec<String> {
        let asked = self.asked.borrow();
        let rope = asked.iter().any(|key| key.starts_with(ROPE)).then(|| ROPE.to_owned());
        asked.iter().cloned().chain(rope).collect()
    }

    /// Without counting it as one that decides the law. A null is absent.
    pub fn peek(&self, key: &str) -> Option<&Value> {
        self.values.get(key).filter(|value| !value.is_null())
    }

    /// `absent` stands in for a missing key, but not for a null.
    pub fn optional<T>(&self, key: &str, absent: Option<T>, kind: Kind<T>) -> Result<Option<T>> {
        self.asked.borrow_mut().insert(key.into());
        match self.values.get(key) {
            None => Ok(absent),
            Some(Value::Null) => Ok(None),
            Some(value) => (kind.read)(value).map(Some).ok_or_else(|| kind.refusal(key, value)),
        }
    }

    pub fn get<T>(&self, key: &str, absent: impl Into<Option<T>>, kind: Kind<T>) -> Result<T> {
        let refusal = match self.values.contains_key(key) {
            true => kind.refusal(key, &Value::Null),
            false => bad_input!("the config has no {key}"),
        };
        self.optional(key, absent.into(), kind)?.ok_or(refusal)
    }
}

pub fn shown(value: &Value) -> String {
    value.as_str().map_or_else(|| quoted(&value.to_string()).trim_matches('\'').into(), quoted)
}

/// What a key may hold.
pub struct Kind<T> {
    what: &'static str,
    read: fn(&Value) -> Option<T>,
}

impl<T> Kind<T> {
    fn refusal(&self, key: &str, value: &Value) -> Error {
        bad_input!("the config's {key} must be {}, not {}", self.what, shown(value))
    }
}

fn whole(value: &Value) -> Option<i64> {
    value.as_f64().filter(|number| number.fract() == 0.0).map(|number| number as i64)
}

fn word(value: &Value) -> Option<String> {
    value.as_str().map(String::from)
}

pub const WHOLE: Kind<i64> = Kind { what: "a whole number", read: whole };
pub const COUNT: Kind<usize> = Kind {
    what: "a whole number from 1 on",
    read: |value| usize::try_from(whole(value)?).ok().filter(|&count| count > 0),
};
pub const SIZE: Kind<usize> = Kind {
    what: "a whole number from 1 to 4194304",
    read: |value| (COUNT.read)(value).filter(|&size| size <= crate::compute::network::MAX_DEEP_NEURONS),
};
pub const POSITIVE: Kind<f64> = Kind {
    what: "a number from 1e-30 to 1e30",
    read: |value| value.as_f64().filter(|number| (1e-30..=1e30).contains(number)),
};
pub const EPSILON: Kind<f64> = Kind {
    what: "a number from 0 to 1e30",
    read: |value| value.as_f64().filter(|number| (0.0..=1e30).contains(number)),
};
pub const FLAG: Kind<bool> = Kind { what: "true or false", read: Value::as_bool };
pub const KEYS: Kind<Vec<String>> =
    Kind { what: "an object or null", read: |value| Some(value.as_object()?.keys().cloned().collect()) };
pub const WORD: Kind<String> = Kind { what: "a string", read: word };
pub const WORDS: Kind<Vec<String>> =
    Kind { what: "a list of strings", read: |value| value.as_array()?.iter().map(word).collect() };
