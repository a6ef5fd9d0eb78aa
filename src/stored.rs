//! How fields are kept in a run's file.

use serde::{Deserialize, Deserializer};

/// Reads a field that may be infinite, which JSON stores as null.
pub fn infinite_if_null<'de, D: Deserializer<'de>>(field: D) -> std::result::Result<f64, D::Error> {
    Ok(Option::deserialize(field)?.unwrap_or(f64::INFINITY))
}

/// A setting that few runs use is stored, and shown in a report's `config`, only where it is.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
