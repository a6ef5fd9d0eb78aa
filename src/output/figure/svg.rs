//! Writes a scene as SVG. Only numbers reach the markup: text is already outlines.

use std::fmt::{self, Display};

use png::EncodingError;
use tiny_skia::{Path, PathSegment};

use super::png::write_mosaic;
use super::scene::{Colour, Mosaic, Pen, Scene, Shape};

/// Lengths are written as whole hundredths of a point, which is short and finer than print.
fn units(points: impl Into<f64>) -> i64 {
    (points.into() * 100.0).round() as i64
}

pub fn write(scene: &Scene) -> Result<String, EncodingError> {
    let [inches_across, inches_down] = scene.inches();
    let (width, height) = (units(scene.width), units(scene.height));
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" xmlns:xlink=\"http://www.w3.org/1999/xlink\" \
         width=\"{inches_across:.3}in\" height=\"{inches_down:.3}in\" viewBox=\"0 0 {width} {height}\" \
         stroke-linejoin=\"round\">\n<rect width=\"{width}\" height=\"{height}\" fill=\"#ffffff\"/>\n"
    );
    for shape in &scene.shapes {
        svg += &match shape {
            Shape::Fill(path, colour) => format!("<path {} d=\"{}\"/>\n", paint("fill", *colour), PathData(path)),
            Shape::Stroke(path, pen) => format!("<path fill=\"none\" {} d=\"{}\"/>\n", stroke(pen), PathData(path)),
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

fn image(mosaic: &Mosaic) -> Result<String, EncodingError> {
    let area = mosaic.area;
    let [x, y, width, height] = [area.left, area.top, area.width(), area.height()].map(units);
    Ok(format!(
        "<image x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" preserveAspectRatio=\"none\" \
         image-rendering=\"optimizeSpeed\" xlink:href=\"data:image/png;base64,{}\"/>\n",
        base64(&write_mosaic(mosaic)?)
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

pub fn base64(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut text = String::with_capacity(bytes.len().div_ceil(3) * 4);
    for group in bytes.chunks(3) {
        let bits = group.iter().zip([16, 8, 0]).fold(0, |bits, (&byte, shift)| bits | usize::from(byte) << shift);
        for place in 0..4 {
            text.push(if place <= group.len() { char::from(DIGITS[(bits >> (18 - 6 * place)) & 63]) } else { '=' });
        }
    }
    text
}
