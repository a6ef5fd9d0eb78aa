//! Errors, warnings and notes, with the settings that they name kept apart from their text.
//!
//! `message!("{RHO} must be from -1 to 1")` works like `format!`, and each front end then spells the names: `--rho` in
//! a shell, and `rho=` in Python. A message inside another keeps its names. `format!` would flatten them.

use std::cell::Cell;
use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};

/// A line for the user, which may name settings and commands.
///
/// ```
/// use widetail::{Error, Name, RunOptions, Tail};
///
/// let mut tail = Tail::default();
/// tail.down_to = Some(0.5);
/// let Err(Error::Input(refusal)) = tail.run(&RunOptions::default()) else { panic!() };
/// assert!(refusal.to_string().starts_with("`down_to` must be"));
/// assert!(refusal.spelled(&Name::in_shell).starts_with("--down-to must be"));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredMessage", into = "StoredMessage")]
pub struct Message(Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
enum Piece {
    Text(String),
    Name(Name),
}

/// What each front end spells in its own way. Settings go by their Python keywords, such as `down_to`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Name {
    /// A setting.
    Setting(String),
    /// A setting, and a word that it takes.
    Choice(String, String),
    /// The setting that is at fault, at the start of a message whose words do not need it.
    Subject(String),
    /// A command, such as `resume`.
    Command(String),
}

/// How a front end writes names.
pub type Spelling<'a> = &'a dyn Fn(&Name) -> String;

impl Name {
    /// As the command line takes it.
    pub fn in_shell(&self) -> String {
        let flag = |setting: &str| format!("--{}", setting.replace('_', "-"));
        match self {
            Self::Setting(setting) => flag(setting),
            Self::Choice(setting, word) => format!("{} {word}", flag(setting)),
            Self::Subject(_) => String::new(),
            Self::Command(command) => format!("`widetail {command}`"),
        }
    }
}

impl Message {
    /// The text, with each name as `spell` writes it. The user's own text in it is left alone.
    pub fn spelled(&self, spell: Spelling<'_>) -> String {
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Name(name) => spell(name),
        };
        self.0.iter().map(text).collect()
    }

    /// The names in it, in order.
    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.0.iter().filter_map(|piece| if let Piece::Name(name) = piece { Some(name) } else { None })
    }

    pub(crate) fn new(arguments: fmt::Arguments<'_>) -> Self {
        let mut writer = PieceWriter(Vec::new());
        writer.write_fmt(arguments).expect("memory takes every piece");
        Self(writer.0)
    }
}

thread_local! {
    /// `fmt` passes only text to its writer. While a name writes its text, the name itself waits here.
    static NAME_BEING_WRITTEN: Cell<Option<Name>> = const { Cell::new(None) };
}

struct PieceWriter(Vec<Piece>);

impl Write for PieceWriter {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        match (NAME_BEING_WRITTEN.take(), self.0.last_mut()) {
            (Some(name), _) => self.0.push(Piece::Name(name)),
            (None, Some(Piece::Text(last))) => last.push_str(text),
            (None, _) => self.0.push(Piece::Text(text.into())),
        }
        Ok(())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::Setting(name) | Self::Command(name) => format!("`{name}`"),
            Self::Choice(setting, word) => format!("`{setting}` {word}"),
            Self::Subject(_) => String::new(),
        };
        NAME_BEING_WRITTEN.set(Some(self.clone()));
        let written = out.write_str(&text);
        NAME_BEING_WRITTEN.set(None);
        written
    }
}

impl fmt::Display for Message {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Text(text) => out.write_str(text),
            Piece::Name(name) => name.fmt(out),
        })
    }
}

impl std::error::Error for Message {}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self(vec![Piece::Text(text)])
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// In a run's file, a message with no names is a plain string.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredMessage {
    Plain(String),
    Pieces(Vec<Piece>),
}

impl From<Message> for StoredMessage {
    fn from(message: Message) -> Self {
        if message.names().count() == 0 { Self::Plain(message.to_string()) } else { Self::Pieces(message.0) }
    }
}

impl From<StoredMessage> for Message {
    fn from(stored: StoredMessage) -> Self {
        match stored {
            StoredMessage::Plain(text) => text.into(),
            StoredMessage::Pieces(pieces) => Self(pieces),
        }
    }
}

macro_rules! message {
    ($($format:tt)*) => { $crate::message::Message::new(format_args!($($format)*)) };
}

pub(crate) use message;
