//! Draws a figure with plotters, onto a canvas that is then written as PNG, SVG and PDF.

mod canvas;
mod chart;
mod display_list;
mod elements;
mod fitting;
mod font;
mod geometry;
mod heat;
mod layout;
mod legend;
mod names;
mod parts;
mod pdf;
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
use display_list::DisplayList;
pub use parts::{draw_parts, part_name};

/// A figure that is laid out, and gives the contents of its files.
pub struct Drawing {
    pub figure: Figure,
    /// Whether it fits the size asked for with its type at full size.
    is_legible: bool,
    options: FigureOptions,
    display_list: DisplayList,
}

fn failed(figure: &Figure, cause: impl std::fmt::Display) -> Error {
    Error::Numerical(format!("cannot draw the figure {}: {cause}", figure.name))
}

pub fn draw(figure: &Figure, options: &FigureOptions) -> Result<Drawing> {
    options.validate()?;
    let layout::Arranged { display_list, is_legible, .. } =
        fitting::fitted(figure, options).map_err(|cause| failed(figure, cause))?;
    Ok(Drawing { figure: figure.clone(), is_legible, options: *options, display_list })
}

impl Drawing {
    pub fn png(&self) -> Result<Vec<u8>> {
        let [width, height] = self.display_list.inches();
        let dpi = self.options.dpi.min((MAX_PIXELS / (width * height)).sqrt());
        png::write(&self.display_list, dpi).map_err(|cause| failed(&self.figure, cause))
    }

    pub fn svg(&self) -> Result<String> {
        svg::write(&self.display_list, self.options.svg_text).map_err(|cause| failed(&self.figure, cause))
    }

    pub fn pdf(&self) -> Result<Vec<u8>> {
        pdf::write(&self.display_list, self.options.pdf_outlines).map_err(|cause| failed(&self.figure, cause))
    }
}
