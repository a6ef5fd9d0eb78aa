//! What the user, or a stored run, says about how to read a file.

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use super::common::{Parsed, listed};
use crate::error::quoted;
use crate::message::{Message, message};
use crate::options::{either, options};
use crate::setting::{ARRAY, ENCODING, LABEL_ARRAY};

options! {
    /// Settles what a file leaves open. `None` lets the content decide.
    #[derive(Debug, PartialEq, Serialize)]
    pub struct ReadOptions {
        /// Which array of an .npz, safetensors, PyTorch or MATLAB file to read.
        #[arg(value_name = "NAME")]
        pub array: Option<String>;
        /// Whether the first row of a text table names its columns.
        #[arg(value_parser = either(["yes", "no"]))]
        pub header: Option<bool>;
        /// Whether the first column of a text table only labels its rows.
        #[arg(value_parser = either(["yes", "no"]))]
        pub index_column: Option<bool>;
        /// Whether a text table writes one half with a comma, as 0,5.
        #[arg(long = "decimal", value_name = "MARK", value_parser = either(["comma", "point"]))]
        pub decimal_comma: Option<bool>;
        /// The column that holds the labels, which is no part of the points. It is a name in the header, or else a number
        /// from 0, not counting an index. A negative number counts from the end.
        #[arg(skip)]
        pub label_column: Option<String>;
        /// Columns to leave out: names, or numbers from 0, or from -1 at the end.
        #[arg(value_name = "A,B", value_delimiter = ',')]
        pub drop_columns: Vec<String>;
        /// The encoding of a text that is not UTF-8 and has no byte-order mark, such as windows-1252.
        #[arg(value_name = "LABEL")]
        pub encoding: Option<String>;
        /// Only this many leading rows are needed, so a large array is not read further.
        #[arg(skip)]
        pub(crate) rows: Option<usize>;
        /// The file holds labels, for this many rows of inputs.
        #[arg(skip)]
        pub(crate) labels_for: Option<usize>;
        /// No row has to match an output, so missing values stay as NaN, and text is encoded or left out.
        #[arg(skip)]
        pub(crate) is_for_learning: bool;
        /// How many last rows are totals, if a stored run has found that out.
        #[arg(skip)]
        pub(crate) totals: Option<usize>;
        /// A stored hash will show whether the reading is right, so nothing is asked.
        #[arg(skip)]
        #[serde(skip)]
        pub(crate) is_checked_by_hash: bool;
        /// For `fit`, the column that says how many values each row stands for.
        #[arg(skip)]
        #[serde(skip)]
        pub(crate) counts_column: Option<String>;
        /// The inputs that these points are to be set against.
        #[arg(skip)]
        #[serde(skip_serializing_if = "has_no_schema")]
        pub(crate) beside: Option<Beside>;
    }
}

/// What a second file of points takes from the first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Beside {
    pub names: Vec<String>,
    pub columns: usize,
    pub header: Option<bool>,
    pub decimal_comma: Option<bool>,
    /// If the first is learnt from.
    pub schema: Option<Schema>,
}

/// How a table was made from its frame, whose columns are counted here without any index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Schema {
    /// The frame's, or none.
    pub names: Vec<String>,
    pub width: usize,
    pub label: Option<usize>,
    /// For each of the table's columns: the one that it came from, and the word that it marks there, if any.
    pub features: Vec<(usize, Option<String>)>,
}

impl Schema {
    /// The frame's columns that the features come from.
    pub fn sources(&self) -> Vec<usize> {
        let mut sources = Vec::from_iter(self.features.iter().map(|&(column, _)| column));
        sources.dedup();
        sources
    }
}

/// Only then does a stored run need it to read the file again.
fn has_no_schema(beside: &Option<Beside>) -> bool {
    beside.as_ref().is_none_or(|beside| beside.schema.is_none())
}

impl ReadOptions {
    /// Refuses with a question that the user must settle. Where it returns, the doubtful cells are taken as plain data.
    pub(crate) fn ask(&self, question: Message) -> Parsed<()> {
        if self.is_checked_by_hash { Ok(()) } else { Err(question) }
    }

    pub(crate) fn encoding(&self) -> Parsed<&'static Encoding> {
        let Some(label) = &self.encoding else { return Ok(UTF_8) };
        Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            message!(
                "cannot be read with {ENCODING} {}; name an encoding such as windows-1252, latin1, utf-16le or shift_jis",
                quoted(label)
            )
        })
    }

    /// The place of the array that is wanted, among a file's.
    pub(crate) fn choose_array(&self, names: &[String]) -> Parsed<usize> {
        let listed = || listed(names.iter().map(|name| quoted(name)));
        match (&self.array, names) {
            (_, []) => Err("holds no array".into()),
            (None, [_]) => Ok(0),
            (None, _) => {
                Err(message!("holds the arrays {}: pick one with {ARRAY} ({LABEL_ARRAY} for labels)", listed()))
            }
            (Some(wanted), _) => names
                .iter()
                .position(|name| name == wanted || Some(&**name) == wanted.strip_suffix(".npy"))
                .ok_or_else(|| message!("has no array {}, only {}", quoted(wanted), listed())),
        }
    }
}
