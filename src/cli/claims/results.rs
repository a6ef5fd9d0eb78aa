//! Picks out a report's results, and the estimates in them.

use serde_json::Value;

use super::verdict::Estimate;

#[derive(Clone)]
pub struct Results<'a>(pub Vec<&'a Value>);

/// NaN where a value is missing, so that no claim can hold on it.
pub fn get(record: &Value, field: &str) -> f64 {
    record[field].as_f64().unwrap_or(f64::NAN)
}

/// A field, with the error that is in the same name with `_se`.
pub fn estimate(record: &Value, field: &str) -> Estimate {
    Estimate { value: get(record, field), se: get(record, &format!("{field}_se")) }
}

impl<'a> Results<'a> {
    pub fn of(list: &'a Value) -> Self {
        Self(list.as_array().into_iter().flatten().collect())
    }

    pub fn such_that(&self, keep: impl Fn(&Value) -> bool) -> Self {
        Self(self.0.iter().copied().filter(|result| keep(result)).collect())
    }

    pub fn with(&self, field: &str, text: &str) -> Self {
        self.such_that(|result| result[field] == text)
    }

    pub fn each<T>(&self, value: impl Fn(&'a Value) -> T) -> Vec<T> {
        self.0.iter().copied().map(value).collect()
    }
}
