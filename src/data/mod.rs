//! Reads users' files. The format is chosen by content, never by name.

mod array;
mod bytes;
mod cifar;
pub mod container;
mod idx;
pub mod npy;
mod number;
pub mod table;
mod text;

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

/// The most values that a file may hold.
const MAX_VALUES: u64 = 1 << 29;
/// The most bytes that a file may hold once unpacked.
const MAX_BYTES: u64 = 1 << 32;

/// A reader's failure: the cause, without the file's name.
type Parsed<T> = Result<T, String>;

/// Settles what a file leaves open. `None` lets the content decide.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Which array of an `.npz` file to read.
    pub array: Option<String>,
    /// Whether the first row of a text table names its columns.
    pub header: Option<bool>,
    /// Whether the first column of a text table only labels its rows.
    pub index_column: Option<bool>,
    /// Whether a text table writes one half as `0,5`.
    pub decimal_comma: Option<bool>,
}

fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}
