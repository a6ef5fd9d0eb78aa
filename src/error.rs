//! The library's error type.

use std::io;
use std::path::{Path, PathBuf};

use crate::message::{Message, Name, message};
use crate::setting::Setting;

/// Why a call failed. Each message is one line that names the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting, an input file or a stored run cannot be used. Nothing was changed.
    #[error("{0}")]
    Input(Message),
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
    /// Its message, for a front end that spells settings its own way.
    pub fn message(&self) -> Message {
        message!("{self}")
    }

    /// Says which setting a refusal is about, unless it names one.
    pub(crate) fn about(self, setting: Setting) -> Self {
        if self.message().names().count() == 0 { self.always_about(setting) } else { self }
    }

    /// The same, where any settings that it names are only remedies.
    pub(crate) fn always_about(self, setting: Setting) -> Self {
        match self {
            Self::Input(cause) => Self::Input(message!("{}{cause}", Name::Subject(setting.name()))),
            other => other,
        }
    }

    pub(crate) fn write(path: &Path) -> impl FnOnce(io::Error) -> Self {
        let path = path.to_owned();
        move |source| Self::Write { path, source }
    }
}

/// A result whose error is [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// A refusal, from a format string that may name settings.
macro_rules! bad_input {
    ($($message:tt)*) => { $crate::error::Error::Input($crate::message::message!($($message)*)) };
}

/// Returns a refusal unless the condition holds. A comparison with NaN does not hold.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::bad_input!($($message)*));
        }
    };
}

pub(crate) use {bad_input, require};

/// A user's text with its control characters escaped.
pub(crate) fn one_line(text: &str) -> String {
    let shown = |letter: char| if letter.is_control() { letter.escape_default().to_string() } else { letter.into() };
    text.chars().map(shown).collect()
}

/// A user's text, cut short and with control characters escaped, to quote on one line.
pub(crate) fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    let shown = one_line(&String::from_iter(text.chars().take(LONGEST)));
    let cut = if text.chars().nth(LONGEST).is_some() { "…" } else { "" };
    format!("'{shown}{cut}'")
}

/// "; did you mean 'relu'?" when the typed name is a slip of the finger from a known one, else nothing. A name with
/// other digits is another thing.
pub(crate) fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let digits = |name: &str| name.chars().filter(char::is_ascii_digit).collect::<String>();
    known
        .into_iter()
        .map(|name| (strsim::damerau_levenshtein(typed, name), name))
        .filter(|&(distance, name)| distance <= 1 + name.len() / 8 && digits(name) == digits(typed))
        .min()
        .map_or_else(String::new, |(_, name)| format!("; did you mean '{name}'?"))
}
