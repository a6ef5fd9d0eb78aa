//! How fields are kept in a run's file.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

/// Reads a field that may be infinite, which JSON stores as null.
pub fn infinite_if_null<'de, D: Deserializer<'de>>(field: D) -> std::result::Result<f64, D::Error> {
    Ok(Option::deserialize(field)?.unwrap_or(f64::INFINITY))
}

/// A setting that few runs use is stored, and shown in a report's `config`, only where it is.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Options as a stored run gives them back, so that a new run cannot lean on one that a resumed run lacks.
pub fn as_stored<T: Serialize + DeserializeOwned>(options: &T) -> T {
    serde_json::from_value(serde_json::json!(options)).expect("checked options read back")
}
