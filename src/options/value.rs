//! What a front end hands over for one setting.

use std::fmt;
use std::path::PathBuf;

use crate::error::quoted;

/// A shell has only text, paths and flags. Python has the rest too.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "no part of the API")]
pub enum Value {
    Flag(bool),
    Whole(i128),
    Number(f64),
    Text(String),
    Path(PathBuf),
    List(Vec<Value>),
}

impl Value {
    /// A lone value is a list of one.
    pub fn into_items(self) -> Vec<Self> {
        if let Self::List(items) = self { items } else { vec![self] }
    }

    /// Whatever its case.
    pub fn is_word(&self, word: &str) -> bool {
        matches!(self, Self::Text(text) if text.trim().eq_ignore_ascii_case(word))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(out),
            Self::Whole(whole) => whole.fmt(out),
            Self::Number(number) => out.write_str(&super::range::shown(*number)),
            Self::Text(text) => out.write_str(&quoted(text)),
            Self::Path(path) => out.write_str(&quoted(&path.to_string_lossy())),
            Self::List(_) => out.write_str("this list"),
        }
    }
}
