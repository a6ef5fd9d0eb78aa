//! Reads a front end's value as the type that an option has. Text is parsed as that type demands.

use std::collections::VecDeque;
use std::fmt::Display;
use std::time::Duration;

use serde::de::value::SeqDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, SeqAccess, Visitor};

use super::text::{self, LONGEST_LIST, NOT_A_COUNT, NOT_A_NUMBER, Parsed};
use super::value::Value;
use crate::message::{Message, message};

impl serde::de::Error for Message {
    fn custom<T: Display>(cause: T) -> Self {
        message!("{cause}")
    }
}

pub fn from_text<T: DeserializeOwned>(text: &str) -> Parsed<T> {
    T::deserialize(Reader::new(Value::Text(text.into())))
}

pub struct Reader<'a> {
    value: Value,
    /// In a list, the items that follow. Text such as `1,2:4:3` adds to them.
    following: Option<&'a mut VecDeque<Value>>,
    /// Whether the option may be left open, so that it is a question that takes `yes` or `no`.
    is_optional: bool,
}

impl Reader<'_> {
    pub fn new(value: Value) -> Self {
        Self { value, following: None, is_optional: false }
    }

    /// The first number that the value stands for.
    fn first(self, is_count: bool) -> Parsed<Value> {
        let (Value::Text(text), Some(following)) = (&self.value, self.following) else { return Ok(self.value) };
        let mut items = VecDeque::new();
        for item in text.split(',') {
            let range = match (item.contains(':'), is_count) {
                (false, _) => {
                    items.push_back(Value::Text(item.into()));
                    continue;
                }
                (true, true) => {
                    text::range(item, |end| Ok(text::count(end)? as f64))?.into_iter().map(f64::round).collect()
                }
                (true, false) => text::range(item, text::number)?,
            };
            items.extend(range.into_iter().map(Value::Number));
            if items.len() > LONGEST_LIST {
                return Err(message!("a list takes up to {LONGEST_LIST} values"));
            }
        }
        items.drain(1..).rev().for_each(|item| following.push_front(item));
        Ok(items.remove(0).expect("text has a first item"))
    }
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Message;

    /// Anything that parses from a string, such as an activation.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Parsed<V::Value> {
        match self.value {
            Value::Text(text) => visitor.visit_string(text),
            plain @ (Value::Flag(_) | Value::Whole(_) | Value::Number(_)) => visitor.visit_string(plain.to_string()),
            _ => Err("not one number, or a string of valid Unicode".into()),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Parsed<V::Value> {
        match (self.value, self.is_optional) {
            (Value::Flag(flag), _) => visitor.visit_bool(flag),
            (word, true) if word.is_word("yes") || word.is_word("no") => visitor.visit_bool(word.is_word("yes")),
            _ => Err("neither true nor false".into()),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Parsed<V::Value> {
        match self.first(false)? {
            Value::Text(text) => visitor.visit_f64(text::number(&text)?),
            Value::Whole(whole) => visitor.visit_f64(whole as f64),
            Value::Number(number) if number.is_finite() => visitor.visit_f64(number),
            _ => Err(NOT_A_NUMBER.into()),
        }
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Parsed<V::Value> {
        match self.first(true)? {
            Value::Text(text) => visitor.visit_u64(text::count(&text)?),
            Value::Whole(whole) => visitor.visit_u64(whole.try_into().map_err(|_| NOT_A_COUNT)?),
            Value::Number(number) => visitor.visit_u64(text::whole(number)?),
            _ => Err(NOT_A_COUNT.into()),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Parsed<V::Value> {
        visitor.visit_some(Self { is_optional: true, ..self })
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Parsed<V::Value> {
        visitor.visit_seq(Items(self.value.into_items().into()))
    }

    /// A pair, which text writes as `0,1`, `3:0.5`, `5x4` or `0/8`.
    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Parsed<V::Value> {
        let items = match self.value {
            Value::Text(text) => text.split([',', ':', 'x', '/']).map(|item| Value::Text(item.into())).collect(),
            other => other.into_items(),
        };
        if items.len() == len {
            visitor.visit_seq(SeqDeserializer::new(items.into_iter().map(Self::new)))
        } else {
            Err("two values are needed".into())
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, words: &'static [&str], visitor: V) -> Parsed<V::Value> {
        let word = words.iter().find(|word| self.value.is_word(word));
        visitor.visit_enum(word.ok_or_else(|| message!("not one of '{}'", words.join("', '")))?.into_deserializer())
    }

    /// A `Duration` is the only struct that is one value.
    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Parsed<V::Value> {
        let time = match self.value {
            Value::Text(text) => text::duration(&text),
            seconds => Duration::try_from_secs_f64(serde::Deserialize::deserialize(Self::new(seconds))?).ok(),
        };
        let time = time.filter(|time| (1e-3..1e10).contains(&time.as_secs_f64()));
        let time = time.ok_or("not a time such as 90s, 10m or 1h30m")?;
        visitor.visit_seq(SeqDeserializer::new([time.as_secs(), time.subsec_nanos().into()].into_iter()))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 f32 char str string bytes byte_buf unit unit_struct newtype_struct tuple_struct map
        identifier ignored_any
    }
}

impl IntoDeserializer<'_, Message> for Reader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

struct Items(VecDeque<Value>);

impl<'de> SeqAccess<'de> for Items {
    type Error = Message;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Parsed<Option<S::Value>> {
        let Some(value) = self.0.pop_front() else { return Ok(None) };
        seed.deserialize(Reader { following: Some(&mut self.0), ..Reader::new(value) }).map(Some)
    }
}
