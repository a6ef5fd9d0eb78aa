//! Reads users' files. The format is chosen by content, never by name.

mod array;
mod bytes;
mod cifar;
pub mod container;
mod foreign;
mod idx;
pub mod labels;
mod libsvm;
mod matlab;
mod matrix_market;
pub mod npy;
mod safetensors;
mod sparse;
pub mod table;
mod text;

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::error::quoted;
use crate::setting::{ARRAY, LABEL_ARRAY};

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
    /// Which array of an `.npz`, safetensors or MATLAB file to read.
    pub array: Option<String>,
    /// Whether the first row of a text table names its columns.
    pub header: Option<bool>,
    /// Whether the first column of a text table only labels its rows.
    pub index_column: Option<bool>,
    /// Whether a text table writes one half as `0,5`.
    pub decimal_comma: Option<bool>,
    /// The column that holds the labels, which is no part of the points. It is a name in the header, or else a number
    /// from 0, not counting an index. A negative number counts from the end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_column: Option<String>,
    /// Only this many leading rows are needed, so a large array is not read further.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rows: Option<usize>,
    /// The file holds labels, for this many rows of inputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) labels_for: Option<usize>,
}

impl ReadOptions {
    /// The place of the array that is wanted, among a file's.
    fn choose_array(&self, names: &[String]) -> Parsed<usize> {
        let listed = || names.iter().take(20).map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
        match (&self.array, names) {
            (_, []) => Err("holds no array".into()),
            (None, [_]) => Ok(0),
            (None, _) => {
                Err(format!("holds the arrays {}: pick one with {ARRAY} ({LABEL_ARRAY} for labels)", listed()))
            }
            (Some(wanted), _) => names
                .iter()
                .position(|name| name == wanted || Some(&**name) == wanted.strip_suffix(".npy"))
                .ok_or_else(|| format!("has no array {}, only {}", quoted(wanted), listed())),
        }
    }
}

fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}
