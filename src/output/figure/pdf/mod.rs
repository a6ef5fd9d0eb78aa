//! Writes a scene as a PDF of one page. Text stays text, in an embedded subset of the font, or becomes outlines.

mod embedded_font;

use std::collections::BTreeSet;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use pdf_writer::types::LineJoinStyle;
use pdf_writer::{Content, Filter, Finish, Name, Pdf, Rect, Ref, Str};
use tiny_skia::PathSegment;

use super::display_list::{Colour, DisplayList, Mosaic, Shape};
use super::font::{Glyph, Line};
use super::geometry::Point;
use embedded_font::EmbeddedFont;

const FONT: Name<'static> = Name(b"Font");

/// The page's drawing commands, and what they refer to.
struct Page<'a> {
    content: Content,
    /// `None` if text is drawn as outlines.
    font: Option<EmbeddedFont>,
    opacities: BTreeSet<u8>,
    mosaics: Vec<&'a Mosaic>,
}

pub fn write(display_list: &DisplayList, with_outlines: bool) -> io::Result<Vec<u8>> {
    let [width, height, zoom] =
        [display_list.width * display_list.zoom, display_list.height * display_list.zoom, display_list.zoom].map(short);
    let mut drawn = Page {
        content: Content::new(),
        font: (!with_outlines).then(EmbeddedFont::default),
        opacities: BTreeSet::new(),
        mosaics: Vec::new(),
    };
    // A scene's y runs downwards, and a PDF's upwards.
    drawn.content.transform([zoom, 0.0, 0.0, -zoom, 0.0, height]).set_line_join(LineJoinStyle::RoundJoin);
    display_list.shapes.iter().for_each(|shape| drawn.add(shape));

    let (mut pdf, mut next) = (Pdf::new(), Ref::new(1));
    // The oldest with transparency, which pdfTeX and journals' systems all take.
    pdf.set_version(1, 4);
    let [catalog, pages, page, content] = [(); 4].map(|()| next.bump());
    pdf.catalog(catalog).pages(pages);
    pdf.pages(pages).kids([page]).count(1);
    pdf.stream(content, &deflated(&drawn.content.finish())?).filter(Filter::FlateDecode);
    let font = drawn.font.map(|font| font.write(&mut pdf, &mut next)).transpose()?;
    let images = drawn.mosaics.iter().map(|mosaic| write_image(&mut pdf, next.bump(), mosaic));
    let images = images.collect::<io::Result<Vec<Ref>>>()?;

    let mut page = pdf.page(page);
    page.parent(pages).media_box(Rect::new(0.0, 0.0, width, height)).contents(content);
    let mut resources = page.resources();
    if let Some(font) = font {
        resources.fonts().pair(FONT, font);
    }
    let mut named = resources.x_objects();
    for (place, image) in images.into_iter().enumerate() {
        named.pair(Name(image_name(place).as_bytes()), image);
    }
    named.finish();
    let mut states = resources.ext_g_states();
    for opacity in drawn.opacities {
        let share = f32::from(opacity) / 255.0;
        let mut state =
            states.insert(Name(opacity_name(opacity).as_bytes())).start::<pdf_writer::writers::ExtGraphicsState>();
        state.stroking_alpha(share).non_stroking_alpha(share);
    }
    states.finish();
    resources.finish();
    page.finish();
    Ok(pdf.finish())
}

fn image_name(place: usize) -> String {
    format!("Image{place}")
}

fn opacity_name(opacity: u8) -> String {
    format!("Opacity{opacity}")
}

/// To a thousandth, which keeps the file short.
fn short(length: f64) -> f32 {
    ((length * 1e3).round() / 1e3) as f32
}

fn deflated(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes)?;
    encoder.finish()
}

fn write_image(pdf: &mut Pdf, id: Ref, mosaic: &Mosaic) -> io::Result<Ref> {
    let [width, height] = mosaic.embedded_size();
    let pixels = deflated(&mosaic.sample(width, height))?;
    let mut image = pdf.image_xobject(id, &pixels);
    image.width(width as i32).height(height as i32).bits_per_component(8).filter(Filter::FlateDecode);
    image.color_space().indexed(Name(b"DeviceRGB"), 255, mosaic.palette.as_flattened());
    Ok(id)
}

impl<'a> Page<'a> {
    fn add(&mut self, shape: &'a Shape) {
        self.content.save_state();
        match shape {
            Shape::Polygon(corners, _) | Shape::Stroke(corners, _) if corners.len() < 2 => {}
            Shape::Polygon(corners, colour) => {
                self.set_colour(*colour);
                self.trace(corners).fill_nonzero();
            }
            Shape::Stroke(points, pen) => {
                self.set_colour(pen.colour);
                self.content.set_line_width(short(pen.width)).set_dash_pattern(pen.dashes.iter().copied(), 0.0);
                self.trace(points).stroke();
            }
            Shape::Disc(centre, radius, colour) => {
                self.set_colour(*colour);
                self.trace_circle(*centre, *radius).fill_nonzero();
            }
            Shape::Text(line, colour) => {
                self.set_colour(*colour);
                self.add_text(line);
            }
            Shape::Mosaic(mosaic) => {
                let area = mosaic.area;
                self.content.transform([area.width(), 0.0, 0.0, -area.height(), area.left, area.bottom].map(short));
                self.content.x_object(Name(image_name(self.mosaics.len()).as_bytes()));
                self.mosaics.push(mosaic);
            }
        }
        self.content.restore_state();
    }

    fn set_colour(&mut self, [red, green, blue, opacity]: Colour) {
        let [red, green, blue] = [red, green, blue].map(|level| short(f64::from(level) / 255.0));
        self.content.set_fill_rgb(red, green, blue).set_stroke_rgb(red, green, blue);
        if opacity < u8::MAX {
            self.opacities.insert(opacity);
            self.content.set_parameters(Name(opacity_name(opacity).as_bytes()));
        }
    }

    /// The path through two or more points, closed if it ends where it began.
    fn trace(&mut self, points: &[Point]) -> &mut Content {
        self.content.move_to(short(points[0][0]), short(points[0][1]));
        for &[x, y] in &points[1..] {
            self.content.line_to(short(x), short(y));
        }
        if points.first() == points.last() { self.content.close_path() } else { &mut self.content }
    }

    fn trace_circle(&mut self, [x, y]: Point, radius: f64) -> &mut Content {
        // A cubic curve is nearest to a quarter circle with handles of 4(√2 − 1)/3 radii.
        const HANDLE: f64 = 0.5523;
        self.content.move_to(short(x + radius), short(y));
        for [cos, sin] in [[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, -1.0]] {
            let turned =
                |[a, b]: Point| [x + radius * (a * cos - b * sin), y + radius * (a * sin + b * cos)].map(short);
            let [[x1, y1], [x2, y2], [x3, y3]] = [[1.0, HANDLE], [HANDLE, 1.0], [0.0, 1.0]].map(turned);
            self.content.cubic_to(x1, y1, x2, y2, x3, y3);
        }
        &mut self.content
    }

    fn add_outlines(&mut self, line: &Line) {
        let Some(path) = line.outlines() else { return };
        let place = |point: tiny_skia::Point| [point.x, point.y].map(|length| short(length.into()));
        let mut last = [0.0; 2];
        for segment in path.segments() {
            let [first, second, to] = match segment {
                PathSegment::MoveTo(to) | PathSegment::LineTo(to) => [place(to); 3],
                PathSegment::CubicTo(first, second, to) => [first, second, to].map(place),
                // A PDF has only cubic curves, whose handles lie two thirds of the way to a quadratic's.
                PathSegment::QuadTo(control, to) => {
                    let handle = |end: [f32; 2]| {
                        [0, 1].map(|axis| short(f64::from(end[axis] + 2.0 * place(control)[axis]) / 3.0))
                    };
                    [handle(last), handle(place(to)), place(to)]
                }
                PathSegment::Close => [last; 3],
            };
            match segment {
                PathSegment::MoveTo(_) => self.content.move_to(to[0], to[1]),
                PathSegment::LineTo(_) => self.content.line_to(to[0], to[1]),
                PathSegment::Close => self.content.close_path(),
                _ => self.content.cubic_to(first[0], first[1], second[0], second[1], to[0], to[1]),
            };
            last = to;
        }
        self.content.fill_nonzero();
    }

    fn add_text(&mut self, line: &Line) {
        let Some(font) = &mut self.font else { return self.add_outlines(line) };
        let [x, y] = line.origin.map(short);
        self.content.transform(if line.upwards { [0.0, -1.0, -1.0, 0.0, x, y] } else { [1.0, 0.0, 0.0, -1.0, x, y] });
        self.content.begin_text();
        for run in line.glyphs.chunk_by(Glyph::is_level_with) {
            let [left, rise, size] = [run[0].left, run[0].rise, run[0].scale].map(|ems| short(ems * line.size));
            let codes: Vec<u8> = run.iter().flat_map(|glyph| font.code_of(glyph).to_be_bytes()).collect();
            self.content.set_font(FONT, size).set_text_matrix([1.0, 0.0, 0.0, 1.0, left, rise]).show(Str(&codes));
        }
        self.content.end_text();
    }
}
