//! Writes a scene as SVG. Text is outlines, or else is escaped.

use std::fmt::{self, Display};

use base64::prelude::{BASE64_STANDARD, Engine};
use png::EncodingError;
use tiny_skia::{Path, PathSegment};

use super::display_list::{Colour, DisplayList, Mosaic, Pen, Shape};
use super::font::{Glyph, Line};
use super::png::{trace, write_mosaic};

/// Lengths are written as whole hundredths of a point, which is short and finer than print.
fn units(points: impl Into<f64>) -> i64 {
    (points.into() * 100.0).round() as i64
}

pub fn write(display_list: &DisplayList, keep_text: bool) -> Result<String, EncodingError> {
    let [inches_across, inches_down] = display_list.inches();
    let (width, height) = (units(display_list.width), units(display_list.height));
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" xmlns:xlink=\"http://www.w3.org/1999/xlink\" \
         width=\"{inches_across:.3}in\" height=\"{inches_down:.3}in\" viewBox=\"0 0 {width} {height}\" \
         stroke-linejoin=\"round\">\n<rect width=\"{width}\" height=\"{height}\" fill=\"#ffffff\"/>\n"
    );
    for shape in &display_list.shapes {
        let element = |path: Option<Path>, style: String| {
            path.map_or(String::new(), |path| format!("<path {style} d=\"{}\"/>\n", PathData(&path)))
        };
        svg += &match shape {
            Shape::Polygon(corners, colour) => element(trace(corners), paint("fill", *colour)),
            Shape::Stroke(points, pen) => element(trace(points), format!("fill=\"none\" {}", stroke(pen))),
            Shape::Disc(centre, radius, colour) => {
                let [x, y, radius] = [centre[0], centre[1], *radius].map(units);
                format!("<circle cx=\"{x}\" cy=\"{y}\" r=\"{radius}\" {}/>\n", paint("fill", *colour))
            }
            Shape::Text(line, colour) if keep_text => text(line, *colour),
            Shape::Text(line, colour) => element(line.outlines(), paint("fill", *colour)),
            Shape::Mosaic(mosaic) => image(mosaic)?,
        };
    }
    Ok(svg + "</svg>\n")
}

fn paint(property: &str, [red, green, blue, alpha]: Colour) -> String {
    let colour = format!("{property}=\"#{red:02x}{green:02x}{blue:02x}\"");
    if alpha == u8::MAX { colour } else { format!("{colour} {property}-opacity=\"{:.2}\"", f64::from(alpha) / 255.0) }
}

fn stroke(pen: &Pen) -> String {
    let solid = format!("{} stroke-width=\"{}\"", paint("stroke", pen.colour), units(pen.width));
    let dashes: Vec<String> = pen.dashes.iter().map(|&length| units(length).to_string()).collect();
    if dashes.is_empty() { solid } else { format!("{solid} stroke-dasharray=\"{}\"", dashes.join(" ")) }
}

/// Each superscript and subscript is placed on its own, since viewers disagree on shifted baselines.
fn text(line: &Line, colour: Colour) -> String {
    let [x, y] = line.origin.map(units);
    let turn = if line.upwards { " rotate(-90)" } else { "" };
    let spans = line.glyphs.chunk_by(Glyph::is_level_with).map(|run| {
        let [x, y, size] = [run[0].left, -run[0].rise, run[0].scale].map(|ems| units(ems * line.size));
        let letters: String = run.iter().map(|glyph| glyph.letter).collect();
        let escaped = letters.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        format!("<tspan x=\"{x}\" y=\"{y}\" font-size=\"{size}\">{escaped}</tspan>")
    });
    format!(
        "<text transform=\"translate({x} {y}){turn}\" font-family=\"DejaVu Sans, sans-serif\" xml:space=\"preserve\" {}>{}</text>\n",
        paint("fill", colour),
        spans.collect::<String>()
    )
}

fn image(mosaic: &Mosaic) -> Result<String, EncodingError> {
    let area = mosaic.area;
    let [x, y, width, height] = [area.left, area.top, area.width(), area.height()].map(units);
    Ok(format!(
        "<image x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" preserveAspectRatio=\"none\" \
         image-rendering=\"optimizeSpeed\" xlink:href=\"data:image/png;base64,{}\"/>\n",
        BASE64_STANDARD.encode(write_mosaic(mosaic)?)
    ))
}

/// A path in relative coordinates.
struct PathData<'a>(&'a Path);

impl Display for PathData<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (mut at, mut start) = ([0; 2], [0; 2]);
        for segment in self.0.segments() {
            let (command, points): (&str, &[_]) = match segment {
                PathSegment::MoveTo(to) => ("m", &[to]),
                PathSegment::LineTo(to) => ("l", &[to]),
                PathSegment::QuadTo(control, to) => ("q", &[control, to]),
                PathSegment::CubicTo(first, second, to) => ("c", &[first, second, to]),
                PathSegment::Close => ("z", &[]),
            };
            out.write_str(command)?;
            let from = at;
            for (index, point) in points.iter().enumerate() {
                at = [units(point.x), units(point.y)];
                write!(out, "{}{} {}", if index == 0 { "" } else { " " }, at[0] - from[0], at[1] - from[1])?;
            }
            match segment {
                PathSegment::MoveTo(_) => start = at,
                PathSegment::Close => at = start,
                _ => {}
            }
        }
        Ok(())
    }
}
