//! The settings that a user gave, by name, and how they fill a struct of options.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, Visitor};

use super::reader::Reader;
use super::text::{self, Parsed};
use super::value::Value;
use crate::error::{Error, Result};
use crate::message::{Message, Name, message};

pub struct Given(HashMap<String, Value>);

fn refusal(name: &str, value: &Value, cause: Message) -> Message {
    message!("{} cannot take {value}: {cause}", Name::Setting(name.into()))
}

fn split_at_commas(value: Value) -> Vec<Value> {
    let Value::Text(text) = value else { return vec![value] };
    text.split(',').map(|item| Value::Text(item.into())).collect()
}

/// Whether it is one word that is no list of numbers, nor a mistyped one.
fn is_a_path(value: &Value) -> bool {
    match &value.clone().into_items()[..] {
        [Value::Text(text)] => {
            !text.starts_with('[')
                && text.contains(|letter: char| letter.is_alphabetic() && letter != 'e' || letter == '/')
                && !text.contains(',')
        }
        [other] => matches!(other, Value::Path(_)),
        _ => false,
    }
}

impl Given {
    /// Spells out the words and short forms that stand for more than a field's own value.
    pub fn new(values: HashMap<String, Value>) -> Self {
        let mut given = Self(HashMap::new());
        for (name, value) in values {
            if let Some(value) = given.spell_out(&name, value) {
                // A short form outranks the default of the setting that it stands for.
                given.0.entry(name).or_insert(value);
            }
        }
        given
    }

    /// Gives what is left of the value.
    fn spell_out(&mut self, name: &str, value: Value) -> Option<Value> {
        let mut set = |name: &str, flag: bool| self.0.insert(name.into(), Value::Flag(flag));
        match (name, &value) {
            ("sigma", _) => {
                let items = value.clone().into_items().into_iter().flat_map(split_at_commas);
                let (words, numbers): (Vec<_>, Vec<_>) = items.partition(|item| item.is_word("critical"));
                set("critical", !words.is_empty());
                if words.is_empty() { Some(value) } else { (!numbers.is_empty()).then_some(Value::List(numbers)) }
            }
            ("tolerance" | "failure", Value::Text(text)) if text.trim().ends_with('%') => {
                if name == "tolerance" {
                    set("relative", true);
                }
                let percent = text.trim().strip_suffix('%').and_then(|percent| text::number(percent).ok());
                Some(percent.map_or(value, |percent| Value::Number(percent / 100.0)))
            }
            ("classes", Value::Text(word)) if word == "all" || word == "none" => {
                set("classify", word == "all");
                None
            }
            ("classes" | "drop_columns" | "init" | "model" | "scaling", Value::Text(_)) => {
                Some(Value::List(split_at_commas(value)))
            }
            ("token_ids", _) if is_a_path(&value) => {
                self.0.insert("token_file".into(), value.into_items().remove(0));
                None
            }
            ("device", Value::List(items)) => {
                let word = |item: &Value| if let Value::Text(text) = item { text.clone() } else { item.to_string() };
                Some(Value::Text(items.iter().map(word).collect::<Vec<_>>().join(",")))
            }
            // One pair, where a list of pairs is expected.
            ("spike", Value::List(items)) if from_value::<f64>(items.first()?).is_ok() => {
                Some(Value::List(vec![value]))
            }
            _ => Some(value),
        }
    }

    /// A struct of options, in which those that were not given have their defaults.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(self).map_err(Error::Input)
    }

    pub fn without(&self, name: &str) -> Self {
        Self(
            self.0
                .iter()
                .filter(|(other, _)| *other != name)
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect(),
        )
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let read = |value| from_value(value).map_err(|cause| Error::Input(refusal(name, value, cause)));
        self.0.get(name).map(read).transpose()
    }

    pub fn path(&self, name: &str) -> Result<Option<PathBuf>> {
        self.0.get(name).map(|value| path(name, value.clone())).transpose()
    }

    pub fn paths(&self, name: &str) -> Result<Vec<PathBuf>> {
        self.0.get(name).cloned().into_iter().flat_map(Value::into_items).map(|value| path(name, value)).collect()
    }
}

fn from_value<T: DeserializeOwned>(value: &Value) -> Parsed<T> {
    T::deserialize(Reader::new(value.clone()))
}

fn path(name: &str, value: Value) -> Result<PathBuf> {
    match value {
        Value::Text(text) if !text.is_empty() => Ok(text.into()),
        Value::Path(path) => Ok(path),
        other => Err(Error::Input(refusal(name, &other, "not a path".into()))),
    }
}

impl<'de> Deserializer<'de> for &Given {
    type Error = Message;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Parsed<V::Value> {
        Err("options are read into a struct".into())
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, fields: &'static [&str], visitor: V) -> Parsed<V::Value> {
        visitor.visit_map(Fields(fields.iter().rev().filter_map(|&name| Some((name, self.0.get(name)?))).collect()))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct newtype_struct
        seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// Those that are still to be read, from the end.
struct Fields<'a>(Vec<(&'static str, &'a Value)>);

impl<'de> MapAccess<'de> for Fields<'_> {
    type Error = Message;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Parsed<Option<S::Value>> {
        self.0.last().map(|(name, _)| seed.deserialize(name.into_deserializer())).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Parsed<S::Value> {
        let (name, value) = self.0.pop().expect("a value follows its key");
        seed.deserialize(Reader::new(value.clone())).map_err(|cause| refusal(name, value, cause))
    }
}
