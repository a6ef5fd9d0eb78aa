//! Draws a figure: laid out once as shapes, then written as PNG and as SVG.

mod geometry;
mod heat;
mod layout;
mod legend;
mod marks;
mod panel;
mod png;
mod range;
mod scene;
mod style;
mod svg;
#[cfg(test)]
mod tests;
mod text;
mod ticks;

use crate::error::{Error, Result, require};
use crate::report::plot::Figure;

const POINTS_PER_INCH: f64 = 72.0;
/// Drawing takes four bytes a pixel, so this bounds its memory.
const MOST_PIXELS: f64 = 64e6;

/// The size and resolution of a run's figures.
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
}

impl Default for FigureOptions {
    fn default() -> Self {
        Self { width: None, height: None, dpi: 300.0 }
    }
}

impl FigureOptions {
    pub(crate) fn validate(&self) -> Result<()> {
        for side in [self.width, self.height].into_iter().flatten() {
            require!((2.0..=30.0).contains(&side), "--figure-size needs sides of 2 to 30 inches, not {side:?}");
        }
        let dpi = self.dpi;
        require!((50.0..=1200.0).contains(&dpi), "--dpi must be from 50 to 1200, not {dpi:?}");
        if let (Some(width), Some(height)) = (self.width, self.height) {
            require!(
                width * height * dpi * dpi <= MOST_PIXELS,
                "--figure-size {width}x{height} at --dpi {dpi} is over {} million pixels; lower one of them",
                MOST_PIXELS / 1e6
            );
        }
        Ok(())
    }
}

/// The contents of a figure's two files.
pub struct Drawing {
    pub png: Vec<u8>,
    pub svg: String,
}

pub fn draw(figure: &Figure, options: &FigureOptions) -> Result<Drawing> {
    options.validate()?;
    let in_points = |inches: f64| inches * POINTS_PER_INCH;
    let scene = layout::arrange(figure, options.width.map(in_points), options.height.map(in_points));
    let [width, height] = scene.inches();
    let dpi = options.dpi.min((MOST_PIXELS / (width * height)).sqrt());
    let failed = |cause| Error::Numerical(format!("cannot encode the figure {}: {cause}", figure.name));
    Ok(Drawing { png: png::write(&scene, dpi).map_err(failed)?, svg: svg::write(&scene).map_err(failed)? })
}
