//! Draws a figure with plotters, onto a canvas that is then written as PNG and as SVG.

mod canvas;
mod chart;
mod display_list;
mod elements;
mod font;
mod geometry;
mod heat;
mod layout;
mod legend;
mod png;
mod range;
mod series;
mod style;
mod svg;
#[cfg(test)]
mod tests;
mod text;
mod ticks;

use crate::error::{Error, Result};
use crate::report::figure_options::{FigureOptions, MAX_PIXELS};
use crate::report::plot::Figure;
use display_list::POINTS_PER_INCH;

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
    let display_list = layout::arrange(figure, caption, options.width.map(in_points), options.height.map(in_points))
        .map_err(|cause| failed(cause.to_string()))?;
    let [width, height] = display_list.inches();
    let dpi = options.dpi.min((MAX_PIXELS / (width * height)).sqrt());
    let png = png::write(&display_list, dpi).map_err(|cause| failed(cause.to_string()))?;
    Ok(Drawing { png, svg: svg::write(&display_list, options.svg_text).map_err(|cause| failed(cause.to_string()))? })
}
