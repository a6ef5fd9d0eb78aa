//! A call's keywords, as the values that the library reads its options from.

use std::collections::HashMap;
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};
use widetail::request::{Request, Stream, Value};

use crate::samples::Samples;
use crate::spelling::Keywords;
use crate::table::Table;

/// An iterator may have no end.
const MAX_ITEMS: usize = 10_000;
/// A list of pairs is the deepest value.
const MAX_NESTING: usize = 2;

/// A keyword that is `None` counts as not given.
pub fn request(keywords: &Bound<'_, PyDict>, spelling: Keywords) -> PyResult<Request> {
    let mut values = HashMap::new();
    let mut streams = HashMap::new();
    for (keyword, given) in keywords.iter().filter(|(_, given)| !given.is_none()) {
        let name = keyword.extract::<String>()?.trim_end_matches('_').to_owned();
        if let Ok(table) = given.cast::<Table>() {
            streams.insert(name, Stream::Memory(table.borrow_mut().take()?));
            continue;
        }
        if let Ok(samples) = given.cast::<Samples>() {
            streams.insert(name, Stream::Samples(samples.borrow().0.clone()));
            continue;
        }
        // A merge may have more parts than any other list has items.
        let max_items = if name == "folders" { usize::MAX - 1 } else { MAX_ITEMS };
        match value(&given, max_items, MAX_NESTING)? {
            Ok(value) => values.insert(name, value),
            Err(cause) => {
                let (keyword, kind) = (spelling.keyword(&name), given.get_type().name()?);
                return Err(PyValueError::new_err(format!("`{keyword}=` cannot take this {kind}: {cause}")));
            }
        };
    }
    Ok(Request::new(values, streams))
}

/// The outer error is Python's own, from an iterator.
fn value(given: &Bound<'_, PyAny>, max_items: usize, nesting: usize) -> PyResult<Result<Value, String>> {
    let is_lone =
        given.is_instance_of::<PyString>() || given.is_instance_of::<PyBytes>() || given.is_instance_of::<PyDict>();
    let Some(iterator) = given.try_iter().ok().filter(|_| nesting > 0 && !is_lone) else {
        return Ok(lone_value(given));
    };
    let items = iterator.take(max_items + 1).collect::<PyResult<Vec<_>>>()?;
    if !(1..=max_items).contains(&items.len()) {
        return Ok(Err(format!("a list takes 1 to {MAX_ITEMS} values")));
    }
    let items: PyResult<Result<_, _>> = items.iter().map(|item| value(item, MAX_ITEMS, nesting - 1)).collect();
    Ok(items?.map(Value::List))
}

fn lone_value(given: &Bound<'_, PyAny>) -> Result<Value, String> {
    if given.is_callable() {
        return Err("a function cannot be compiled; write its name, or an expression in x, as a string".into());
    }
    let value = given.extract().map(Value::Text);
    let value = value.or_else(|_| given.extract().map(Value::Flag));
    let value = value.or_else(|_| given.extract().map(Value::Whole));
    let value = value.or_else(|_| given.extract().map(Value::Number));
    let value = value.or_else(|_| given.extract().map(|time: Duration| Value::Number(time.as_secs_f64())));
    value.or_else(|_| given.extract().map(Value::Path)).map_err(|_| "not a number, a string or a path".into())
}
