//! The report as a printed table.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use crate::message::{Name, Spelling};
use crate::report::Report;
use crate::report::summary::Summary;

impl Report {
    /// The printed table and the lines around it, with names as `spell` writes them.
    pub fn text(&self, spell: Spelling<'_>) -> String {
        let [lead, notes] =
            self.notes().map(|lines| String::from_iter(lines.iter().map(|line| line.spelled(spell) + "\n")));
        let Summary { rows, left_out } = &self.findings.summary;
        let widths: Vec<usize> =
            (0..rows[0].len()).map(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0)).collect();
        let mut table = String::new();
        for row in rows {
            let padded: Vec<String> =
                row.iter().zip(&widths).map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.width())).collect();
            table += &format!("{}\n", padded.join("  ").trim_end());
        }
        if *left_out > 0 {
            table += &format!("… and {left_out} more rows, in {}.csv\n", self.command);
        }
        Vec::from_iter([lead, table, notes].into_iter().filter(|part| !part.is_empty())).join("\n")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text(&Name::in_shell))
    }
}
