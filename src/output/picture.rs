//! A report's figures, for a caller who wants them in memory.

use serde::{Deserialize, Serialize};

use super::figure::draw;
use crate::error::Result;
use crate::report::figure_options::FigureOptions;
use crate::report::{Report, plot};

/// A figure that is still to be drawn.
///
/// It can be sent to another process of the same release, in a serde format that keeps NaN.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Figure(plot::Figure);

impl Report {
    /// The main one comes first.
    pub fn figures(&self) -> Vec<Figure> {
        self.findings.figures.iter().cloned().map(Figure).collect()
    }
}

impl Figure {
    /// Its files' name, without the ending.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// As plain text, with the numbers that a short legend leaves out.
    pub fn caption(&self) -> String {
        plot::plain_text(&self.0.caption_with_numbers())
    }

    /// The contents of its PNG file.
    pub fn png(&self, options: &FigureOptions) -> Result<Vec<u8>> {
        draw(&self.0, options)?.png()
    }

    /// The contents of its SVG file.
    pub fn svg(&self, options: &FigureOptions) -> Result<String> {
        draw(&self.0, options)?.svg()
    }

    /// The contents of its PDF file, which embeds its font.
    pub fn pdf(&self, options: &FigureOptions) -> Result<Vec<u8>> {
        draw(&self.0, options)?.pdf()
    }
}
