//! How figures are to be drawn.

use crate::error::{Result, require};
use crate::options::options;
use crate::setting::{DPI, FIGURE_SIZE};

/// Drawing takes four bytes a pixel, so this bounds its memory.
pub const MAX_PIXELS: f64 = 64e6;

/// How much a legend says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Legend {
    /// Names alone, with their numbers in the caption.
    Short,
    /// Names with their numbers.
    Full,
}

options! {
    /// The size, resolution and form of a run's figures.
    #[derive(Debug, Copy, PartialEq)]
    pub struct FigureOptions {
        /// The width in inches, from 2 to 30. `None` chooses it from the number of panels.
        #[arg(skip)]
        #[serde(skip)]
        pub width: Option<f64>;
        /// The height in inches, from 2 to 30. `None` chooses it from the panels and their legends.
        #[arg(skip)]
        #[serde(skip)]
        pub height: Option<f64>;
        /// The PNG's pixels per inch; 300 by default. A figure of automatic size takes fewer to stay within 64 million.
        pub dpi: f64 = 300.0, in 50.0..=1200.0;
        /// Whether the caption is drawn under the panels, as by default. Its text is in `NAME.caption.txt` either way.
        #[arg(skip)]
        pub caption: bool = true;
        /// A short legend has names alone, and a full one their numbers too. By default it is full if there is room.
        pub legend: Option<Legend>;
        /// Keep the SVG's text as text, which can be edited but needs the font DejaVu Sans.
        pub svg_text: bool;
        /// Draw the PDF's text as outlines, with no font in the file, for venues that refuse CID fonts.
        pub pdf_outlines: bool;
    }
}

impl FigureOptions {
    pub(crate) fn validate(&self) -> Result<()> {
        for side in [self.width, self.height].into_iter().flatten() {
            require!((2.0..=30.0).contains(&side), "{FIGURE_SIZE} needs sides of 2 to 30 inches, not {side:?}");
        }
        let dpi = self.dpi;
        self.require_ranges()?;
        if let (Some(width), Some(height)) = (self.width, self.height) {
            require!(
                width * height * dpi * dpi <= MAX_PIXELS,
                "{FIGURE_SIZE} {width}x{height} at {DPI} {dpi} is over {} million pixels; lower one of them",
                MAX_PIXELS / 1e6
            );
        }
        Ok(())
    }
}
