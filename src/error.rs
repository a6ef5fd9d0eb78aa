//! The library's error type.

use std::io;
use std::path::{Path, PathBuf};

/// Why a call failed. Each message is one line that names the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting, an input file or a stored run cannot be used. Nothing was changed.
    #[error("{0}")]
    Input(String),
    /// A GPU is missing or has failed.
    #[error("{0}")]
    Device(String),
    /// A computation has no trustworthy result.
    #[error("{0}")]
    Numerical(String),
    /// A result could not be written. The last saved state is intact.
    #[error("cannot write {}: {source}", path.display())]
    Write {
        /// The file that was being written.
        path: PathBuf,
        /// What the operating system said.
        source: io::Error,
    },
    /// The caller asked to stop before there was anything to report.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub(crate) fn write(path: &Path) -> impl FnOnce(io::Error) -> Self {
        let path = path.to_owned();
        move |source| Self::Write { path, source }
    }
}

/// A result whose error is [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// An [`Error::Input`] from a format string.
macro_rules! bad_input {
    ($($message:tt)*) => { $crate::error::Error::Input(format!($($message)*)) };
}

/// Returns an [`Error::Input`] unless the condition holds. A comparison with NaN does not hold.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::bad_input!($($message)*));
        }
    };
}

pub(crate) use {bad_input, require};

/// A user's text, cut short and with control characters escaped, to quote on one line.
pub(crate) fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    let mut shown = String::new();
    for letter in text.chars().take(LONGEST) {
        if letter.is_control() {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    let cut = if text.chars().nth(LONGEST).is_some() { "…" } else { "" };
    format!("'{shown}{cut}'")
}

/// "; did you mean 'relu'?" when a known name is close to the typed one, else nothing.
pub(crate) fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    known
        .into_iter()
        .map(|name| (strsim::damerau_levenshtein(typed, name), name))
        .filter(|&(distance, name)| distance <= name.len().div_ceil(3))
        .min()
        .map_or_else(String::new, |(_, name)| format!("; did you mean '{name}'?"))
}
