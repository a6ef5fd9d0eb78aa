//! The keys of a `config.json`, with a user's changes to them.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Map, Value};

use crate::data::{hub, short_text};
use crate::error::{Error, Result, bad_input, quoted, require};

/// A multimodal model's language model.
const TEXT: &str = "text_config";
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
    /// That of the multimodal model whose `text_config` this is.
    pub part_of: Option<String>,
    /// The keys that a family has asked for, which are those that decide its law.
    asked: RefCell<BTreeSet<String>>,
}

impl Config {
    /// From a file, a folder that holds it, or a model's folder in the hub's cache.
    pub fn read(path: &Path) -> Result<Self> {
        let path = if path.is_dir() { hub::snapshot(path)?.join("config.json") } else { path.into() };
        Self::parse(&short_text::read(&path)?, &path.display().to_string())
    }

    /// `name` stands for the text in messages.
    pub fn parse(text: &str, name: &str) -> Result<Self> {
        let read = json5::from_str(text).map_err(|error| match error.to_string() {
            // The parser gives no true place for these.
            cause if cause.starts_with("EOF") => {
                bad_input!("{name} is not a JSON object: it ends too soon, at line {}", text.lines().count().max(1))
            }
            cause => bad_input!("{name} is not a JSON object: {cause}"),
        })?;
        let Value::Object(whole) = as_json(read) else { return Err(bad_input!("{name} is not a JSON object")) };
        let (mut given, part_of) = language_part(whole);
        let is_filled = |value: &Value| !value.is_null() && value.as_object().is_none_or(|keys| !keys.is_empty());
        let [newer, older] = [ROPE, "rope_scaling"].map(|key| given.remove(key).filter(is_filled));
        let family = given.get("model_type").map(|family| ("model_type".into(), family.clone()));
        let own_family = given.get("model_type").and_then(word);
        let mut config = Self { values: Map::from_iter(family), own_family, part_of, asked: RefCell::default() };
        // In transformers, `rope_scaling` outranks the newer name, and a key inside either one at the top.
        let all = given.into_iter().chain(older.or(newer).map(|rope| (ROPE.into(), rope)));
        all.into_iter().try_for_each(|(key, value)| config.set(&key, value)).map(|()| config)
    }

    /// The one name by which a key is held.
    pub fn own_name(&self, key: &str) -> String {
        let is_gpt2 = self.values.get("model_type").is_some_and(|family| family == "gpt2");
        let key = key.strip_prefix(TEXT).and_then(|inner| inner.strip_prefix('.')).unwrap_or(key);
        let key = GPT2_NAMES.iter().find(|(other, _)| is_gpt2 && *other == key).map_or(key, |(_, own)| own);
        match key.split_once('.') {
            None if key == "rope_scaling" => ROPE.into(),
            Some((ROPE | "rope_scaling", inner @ ("rope_theta" | "partial_rotary_factor"))) => inner.into(),
            Some((ROPE | "rope_scaling", "type")) => format!("{ROPE}.rope_type"),
            Some((ROPE, inner)) if inner.ends_with(".type") => format!("{}rope_type", key.trim_end_matches("type")),
            Some(("rope_scaling", inner)) => format!("{ROPE}.{inner}"),
            _ => key.into(),
        }
    }

    pub fn set(&mut self, key: &str, value: Value) -> Result<()> {
        let name = self.own_name(key);
        let is_for_a_kind_of_block = name.starts_with(ROPE) && name.ends_with("_attention");
        if name != ROPE && !is_for_a_kind_of_block {
            self.values.insert(name, value);
            return Ok(());
        }
        require!(value.is_object() || value.is_null(), "{key} must be an object or null, not {}", shown(&value));
        self.values.retain(|key, _| !key.starts_with(&name));
        // `rope_type` outranks `type`, which is its older name.
        let is_outranked = |inner: &str| inner == "type" && value.get("rope_type").is_some();
        let mut inside = value.as_object().into_iter().flatten().filter(|(inner, _)| !is_outranked(inner));
        inside.try_for_each(|(inner, value)| self.set(&format!("{name}.{inner}"), value.clone()))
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
        let key = &self.own_name(key);
        self.asked.borrow_mut().insert(key.into());
        match self.values.get(key) {
            None => Ok(absent),
            Some(Value::Null) => Ok(None),
            Some(value) => (kind.read)(value).map(Some).ok_or_else(|| kind.refusal(key, value)),
        }
    }

    pub fn get<T>(&self, key: &str, absent: impl Into<Option<T>>, kind: Kind<T>) -> Result<T> {
        let key = &self.own_name(key);
        let refusal = match self.values.contains_key(key) {
            true => kind.refusal(key, &Value::Null),
            false => bad_input!("the config has no {key}"),
        };
        self.optional(key, absent.into(), kind)?.ok_or(refusal)
    }
}

/// Python writes `Infinity` and `NaN`, which JSON cannot hold. They become words, so that a key which matters refuses them.
fn as_json(value: ciborium::Value) -> Value {
    use ciborium::Value::{Array, Float, Map};
    match value {
        Float(number) if !number.is_finite() => number.to_string().replace("inf", "Infinity").into(),
        Array(items) => items.into_iter().map(as_json).collect(),
        Map(entries) => {
            entries.into_iter().map(|(key, value)| (key.into_text().unwrap_or_default(), as_json(value))).collect()
        }
        other => serde_json::to_value(other).unwrap_or_default(),
    }
}

/// A multimodal file's `text_config` with the whole's `model_type`, or else the file itself.
fn language_part(mut whole: Map<String, Value>) -> (Map<String, Value>, Option<String>) {
    let Some(Value::Object(mut text)) = whole.remove(TEXT) else { return (whole, None) };
    let outer = whole.get("model_type").and_then(word);
    if outer.as_deref() == Some("gemma3") {
        text.entry("model_type").or_insert("gemma3_text".into());
    }
    for key in ["auto_map", "tie_word_embeddings"] {
        whole.remove(key).into_iter().for_each(|value| _ = text.entry(key).or_insert(value));
    }
    (text, Some(outer.unwrap_or("multimodal".into())))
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
pub const WHOLES: Kind<Vec<i64>> =
    Kind { what: "a list of whole numbers", read: |value| value.as_array()?.iter().map(whole).collect() };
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
