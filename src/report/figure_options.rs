//! How figures are to be drawn.

use crate::error::{Result, require};
use crate::setting::{DPI, FIGURE_SIZE};

/// Drawing takes four bytes a pixel, so this bounds its memory.
pub const MAX_PIXELS: f64 = 64e6;

/// The size, resolution and form of a run's figures.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FigureOptions {
    /// The width in inches, from 2 to 30. `None` chooses it from the number of panels.
    pub width: Option<f64>,
    /// The height in inches, from 2 to 30. `None` chooses it from the panels and their legends.
    pub height: Option<f64>,
    /// The PNG's pixels per inch, from 50 to 1200; 300 by default.
    ///
    /// A PNG holds at most 64 million pixels. A figure whose automatic size would need more is
    /// drawn at the highest resolution that fits.
    pub dpi: f64,
    /// Whether the caption is drawn under the panels, as it is by default. Its text is in `NAME.caption.txt` either way.
    pub caption: bool,
    /// Keep the SVG's text as text, which can be edited but needs the font DejaVu Sans. By default it is outlines.
    pub svg_text: bool,
}

impl Default for FigureOptions {
    fn default() -> Self {
        Self { width: None, height: None, dpi: 300.0, caption: true, svg_text: false }
    }
}

impl FigureOptions {
    pub(crate) fn validate(&self) -> Result<()> {
        for side in [self.width, self.height].into_iter().flatten() {
            require!((2.0..=30.0).contains(&side), "{FIGURE_SIZE} needs sides of 2 to 30 inches, not {side:?}");
        }
        let dpi = self.dpi;
        require!((50.0..=1200.0).contains(&dpi), "{DPI} must be from 50 to 1200, not {dpi:?}");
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
