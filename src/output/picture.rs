//! A report's figures, for a caller who wants them in memory.

use serde::{Deserialize, Serialize};

use super::figure::{draw, draw_parts};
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

    /// The figures that a run's folder would hold for it. Where its panels cannot be read at the size that the options ask
    /// for, there are several, named NAME, NAME_b and so on. Drawn whole at that size, it is shrunk instead.
    pub fn parts(&self, options: &FigureOptions) -> Result<Vec<Self>> {
        Ok(draw_parts(&self.0, options)?.into_iter().map(|part| Self(part.figure)).collect())
    }

    /// The contents of its PNG file.
    pub fn png(&self, options: &FigureOptions) -> Result<Vec<u8>> {
        draw(&self.0, options)?.png()
    }

    /// The contents of its SVG file.
    pub fn svg(&self, options: &FigureOptions) -> Result<String> {
        draw(&self.0, options)?.svg()
    }

    /// The contents of its PDF file.
    pub fn pdf(&self, options: &FigureOptions) -> Result<Vec<u8>> {
        draw(&self.0, options)?.pdf()
    }
}
