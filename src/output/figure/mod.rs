//! Draws a figure with plotters, onto a canvas that is then written as PNG and as SVG.

mod canvas;
mod chart;
mod elements;
mod font;
mod geometry;
mod heat;
mod layout;
mod legend;
mod png;
mod range;
mod scene;
mod series;
mod style;
mod svg;
#[cfg(test)]
mod tests;
mod text;
mod ticks;

use crate::error::{Error, Result};
use crate::report::figure_options::{FigureOptions, MOST_PIXELS};
use crate::report::plot::Figure;
use scene::POINTS_PER_INCH;

/// The contents of a figure's two files.
pub struct Drawing {
    pub png: Vec<u8>,
    pub svg: String,
}

pub fn draw(figure: &Figure, options: &FigureOptions) -> Result<Drawing> {
    options.validate()?;
    let in_points = |inches: f64| inches * POINTS_PER_INCH;
    let failed = |cause: String| Error::Numerical(format!("cannot draw the figure {}: {cause}", figure.name));
    let caption = if options.caption { &figure.caption } else { "" };
    let scene = layout::arrange(figure, caption, options.width.map(in_points), options.height.map(in_points))
        .map_err(|cause| failed(cause.to_string()))?;
    let [width, height] = scene.inches();
    let dpi = options.dpi.min((MOST_PIXELS / (width * height)).sqrt());
    let png = png::write(&scene, dpi).map_err(|cause| failed(cause.to_string()))?;
    Ok(Drawing { png, svg: svg::write(&scene, options.svg_text).map_err(|cause| failed(cause.to_string()))? })
}
