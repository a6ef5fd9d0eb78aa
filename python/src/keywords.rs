//! A call's keywords, read by the command line's own parsers so that both take the same values.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};
use widetail::cli::choices::{self, Choices};
use widetail::cli::values::{List, Parsed};

use crate::errors::refusal;

/// An iterator may have no end.
const MAX_ITEMS: usize = 10_000;

/// One that is `None` counts as not given.
pub struct Keywords<'py>(pub Bound<'py, PyDict>);

type Value<'py> = Bound<'py, PyAny>;

fn unusable(name: &str, value: &Value<'_>, cause: &str) -> PyErr {
    let shown = value.repr().map_or_else(|_| "this value".into(), |text| text.to_string());
    let cut = if shown.chars().nth(60).is_some() { "…" } else { "" };
    refusal(name, format!("cannot use {}{cut}: {cause}", shown.chars().take(60).collect::<String>()))
}

/// A string, or a number as text that reads back to the same bits.
fn text_of(value: &Value<'_>) -> Parsed<String> {
    if value.is_instance_of::<PyString>() {
        value.extract().map_err(|_| "not valid Unicode".into())
    } else if let Ok(flag) = value.extract::<bool>() {
        Ok(flag.to_string())
    } else if let Ok(whole) = value.extract::<i128>() {
        Ok(whole.to_string())
    } else if value.is_callable() {
        Err("a function cannot be compiled; write its name, or an expression in x, as a string".into())
    } else {
        value.extract::<f64>().map(|number| number.to_string()).map_err(|_| "not one number or string".into())
    }
}

fn parsed<T>(name: &str, value: &Value<'_>, parse: impl Fn(&str) -> Parsed<T>) -> PyResult<T> {
    text_of(value).and_then(|text| parse(&text)).map_err(|cause| unusable(name, value, &cause))
}

/// The items of a sequence, or a lone value.
fn items<'py>(name: &str, value: &Value<'py>) -> PyResult<Vec<Value<'py>>> {
    let is_lone =
        value.is_instance_of::<PyString>() || value.is_instance_of::<PyBytes>() || value.is_instance_of::<PyDict>();
    let Some(iterator) = value.try_iter().ok().filter(|_| !is_lone) else { return Ok(vec![value.clone()]) };
    let items = iterator.take(MAX_ITEMS + 1).collect::<PyResult<Vec<_>>>()?;
    match items.len() {
        1..=MAX_ITEMS => Ok(items),
        _ => Err(unusable(name, value, &format!("a list takes 1 to {MAX_ITEMS} values"))),
    }
}

fn two<T>(name: &str, value: &Value<'_>, separator: char, parse: fn(&str) -> Parsed<T>) -> PyResult<[T; 2]> {
    match &items(name, value)?[..] {
        [first, second] => Ok([parsed(name, first, parse)?, parsed(name, second, parse)?]),
        [text] if text.is_instance_of::<PyString>() => {
            parsed(name, text, |text| widetail::cli::values::two(text, separator, parse))
        }
        _ => Err(unusable(name, value, "two values are needed")),
    }
}

impl<'py> Keywords<'py> {
    pub fn get(&self, name: &str) -> Option<Value<'py>> {
        self.0.get_item(name).ok().flatten().filter(|value| !value.is_none())
    }

    pub fn one<T>(&self, name: &str, parse: impl Fn(&str) -> Parsed<T>) -> PyResult<Option<T>> {
        self.get(name).map(|value| parsed(name, &value, parse)).transpose()
    }

    pub fn text(&self, name: &str) -> PyResult<Option<String>> {
        self.one(name, |text| Ok(text.into()))
    }

    pub fn flag(&self, name: &str) -> PyResult<bool> {
        let flag = |value: Value<'_>| value.extract().map_err(|_| unusable(name, &value, "not True or False"));
        self.get(name).map_or(Ok(false), flag)
    }

    pub fn choice<T: Copy>(&self, name: &str, known: Choices<T>) -> PyResult<Option<T>> {
        let listed = || known.iter().map(|(word, _)| format!("'{word}'")).collect::<Vec<_>>().join(", ");
        self.one(name, |text| choices::find(known, text).ok_or_else(|| format!("not one of {}", listed())))
    }

    /// `True` and `False`, or the flag's own `yes` and `no`.
    pub fn answer(&self, name: &str) -> PyResult<Option<bool>> {
        let is_flag = self.get(name).is_some_and(|value| !value.is_instance_of::<PyString>());
        if is_flag { self.flag(name).map(Some) } else { self.choice(name, choices::YES_NO) }
    }

    /// One value or several.
    pub fn each<T>(&self, name: &str, parse: impl Fn(&str) -> Parsed<T>) -> PyResult<Vec<T>> {
        let Some(value) = self.get(name) else { return Ok(Vec::new()) };
        items(name, &value)?.iter().map(|item| parsed(name, item, &parse)).collect()
    }

    /// The same, where a string may be a list itself, such as `16:4096:9:log`.
    pub fn list<T>(&self, name: &str, parse: fn(&str) -> Parsed<List<T>>) -> PyResult<Vec<T>> {
        Ok(self.each(name, parse)?.into_iter().flat_map(|list| list.0).collect())
    }

    /// `separator` is for the flag's own form.
    pub fn two<T>(&self, name: &str, separator: char, parse: fn(&str) -> Parsed<T>) -> PyResult<Option<[T; 2]>> {
        self.get(name).map(|value| two(name, &value, separator, parse)).transpose()
    }

    /// One pair or several.
    pub fn pairs<T>(&self, name: &str, separator: char, parse: fn(&str) -> Parsed<T>) -> PyResult<Vec<[T; 2]>> {
        let Some(value) = self.get(name) else { return Ok(Vec::new()) };
        let items = items(name, &value)?;
        let is_one_pair = text_of(&items[0]).is_ok_and(|text| parse(&text).is_ok());
        if is_one_pair { vec![value] } else { items }.iter().map(|pair| two(name, pair, separator, parse)).collect()
    }

    pub fn path(&self, name: &str) -> PyResult<Option<PathBuf>> {
        self.get(name).map(|value| path(name, &value)).transpose()
    }

    pub fn paths(&self, name: &str) -> PyResult<Vec<PathBuf>> {
        let Some(value) = self.get(name) else { return Ok(Vec::new()) };
        // A merge may have more parts than any other list has items.
        let all = value.extract::<Vec<Value<'_>>>().or_else(|_| items(name, &value))?;
        all.iter().map(|item| path(name, item)).collect()
    }
}

fn path(name: &str, value: &Value<'_>) -> PyResult<PathBuf> {
    let path = value.extract::<PathBuf>().ok().filter(|path| !path.as_os_str().is_empty());
    path.ok_or_else(|| unusable(name, value, "not a path"))
}
