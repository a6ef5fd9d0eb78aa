//! The library's messages, with names as Python has them.

use widetail::{Message, Name};

#[derive(Clone, Copy, Default)]
pub struct Keywords {
    /// Whether the caller gave the points as `x`, and any labels as `y`.
    pub has_x: bool,
    /// Whether the run has a folder.
    pub is_stored: bool,
}

impl Keywords {
    pub fn keyword(self, setting: &str) -> &str {
        match setting {
            "inputs" if self.has_x => "x",
            "labels" if self.has_x => "y",
            "lambda" => "lambda_",
            other => other,
        }
    }

    pub fn name(self, name: &Name) -> String {
        match name {
            Name::Setting(setting) => format!("`{}=`", self.keyword(setting)),
            Name::Choice(setting, word) => format!("`{}='{word}'`", self.keyword(setting)),
            Name::Subject(setting) => format!("`{}=`: ", self.keyword(setting)),
            Name::Command(command) if command != "selftest" => format!("`widetail.{command}()`"),
            other => other.in_shell(),
        }
    }

    pub fn spell(self, message: &Message) -> String {
        message.spelled(&|name| self.name(name))
    }

    /// Only a stored run can be resumed or reported again.
    pub fn warning(self, warning: &Message) -> String {
        let needs_folder =
            |name: &Name| matches!(name, Name::Command(command) if command == "resume" || command == "report");
        let remedy =
            if !self.is_stored && warning.names().any(needs_folder) { ", if the run is given `out=`" } else { "" };
        self.spell(warning) + remedy
    }
}
