//! Sets text as outlines of the embedded font, with scripts, and fits it to a width.

use std::sync::LazyLock;

use tiny_skia::{PathBuilder, Transform};
use ttf_parser::{Face, GlyphId, OutlineBuilder};

use super::geometry::Point;
use super::scene::{Colour, Scene};

static FONT: LazyLock<Face<'static>> =
    LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).expect("the embedded font is valid"));

/// More than any figure has room for; the limit bounds the work.
const MOST_LETTERS: usize = 2000;
const LINE_HEIGHT: f64 = 1.3;
/// From the top of a line to its baseline, such that digits sit at the middle.
const BASELINE: f64 = 1.01;
const SCRIPT_SCALE: f64 = 0.72;
/// The least share of its size that text shrinks to before it is cut.
const SMALLEST: f64 = 0.85;

/// Lengths are in units of the type size.
#[derive(Clone, Copy)]
struct Glyph {
    id: GlyphId,
    left: f64,
    right: f64,
    rise: f64,
    scale: f64,
    space: bool,
}

impl Glyph {
    fn new(letter: char, left: f64, rise: f64, scale: f64) -> Self {
        let letter = if letter.is_control() { ' ' } else { letter };
        let id = FONT.glyph_index(letter).unwrap_or_default();
        let advance = in_ems(FONT.glyph_hor_advance(id).unwrap_or(0));
        Self { id, left, right: left + advance * scale, rise, scale, space: letter == ' ' }
    }
}

fn in_ems(font_units: impl Into<f64>) -> f64 {
    font_units.into() / f64::from(FONT.units_per_em())
}

/// A superscript or subscript that is being set.
struct Script {
    start: f64,
    /// Where the script it is stacked with ends.
    end: f64,
    outer_rise: f64,
    outer_scale: f64,
}

fn set_glyphs(text: &str) -> Vec<Glyph> {
    let mut letters = text.chars().take(MOST_LETTERS).peekable();
    let (mut glyphs, mut open) = (Vec::new(), Vec::new());
    let (mut x, mut rise, mut scale) = (0.0, 0.0, 1.0);
    let mut just_closed: Option<f64> = None;
    while let Some(letter) = letters.next() {
        let stacked_on = just_closed.take();
        if matches!(letter, '^' | '_') && open.len() < 2 && letters.next_if_eq(&'{').is_some() {
            let start = stacked_on.unwrap_or(x);
            open.push(Script { start, end: x, outer_rise: rise, outer_scale: scale });
            x = start;
            rise += scale * if letter == '^' { 0.4 } else { -0.2 };
            scale *= SCRIPT_SCALE;
        } else if letter == '}'
            && let Some(script) = open.pop()
        {
            let other_kind = if rise > script.outer_rise { '_' } else { '^' };
            just_closed = (letters.peek() == Some(&other_kind)).then_some(script.start);
            (x, rise, scale) = (script.end.max(x), script.outer_rise, script.outer_scale);
        } else {
            let glyph = Glyph::new(letter, x, rise, scale);
            x = glyph.right;
            glyphs.push(glyph);
        }
    }
    glyphs
}

fn line_width(line: &[Glyph]) -> f64 {
    line.first().map_or(0.0, |first| line.iter().map(|glyph| glyph.right - first.left).fold(0.0, f64::max))
}

/// Breaks at spaces where it can. The flag is false if the last line had to be cut short.
fn wrap(mut rest: &[Glyph], width: f64, most_lines: usize) -> (Vec<Vec<Glyph>>, bool) {
    let mut lines = Vec::new();
    while let Some(first) = rest.first() {
        let fitting = |width: f64| rest.iter().take_while(|glyph| glyph.right - first.left <= width).count().max(1);
        let count = fitting(width);
        if count < rest.len() && lines.len() + 1 >= most_lines {
            let mut line = rest[..fitting(width - Glyph::new('…', 0.0, 0.0, 1.0).right)].to_vec();
            line.push(Glyph::new('…', first.left + line_width(&line), 0.0, 1.0));
            lines.push(line);
            return (lines, false);
        }
        let space = rest.get(..=count).and_then(|line| line.iter().rposition(|glyph| glyph.space));
        let (end, next) = space.filter(|&at| at > count / 3).map_or((count, count), |at| (at, at + 1));
        lines.push(rest[..end].to_vec());
        rest = &rest[next..];
    }
    (lines, true)
}

/// Lines of set text. Empty text has no height.
pub struct Text {
    lines: Vec<Vec<Glyph>>,
    size: f64,
}

impl Text {
    pub fn line(text: &str, size: f64) -> Self {
        Self::fitted(text, size, f64::INFINITY, 1)
    }

    /// Shrinks a little, or wraps, or both, and cuts the text short only if that is not enough.
    pub fn fitted(text: &str, size: f64, width: f64, most_lines: usize) -> Self {
        let glyphs = set_glyphs(text.trim());
        let attempt = |share: f64, most_lines: usize| {
            let (lines, whole) = wrap(&glyphs, width / (size * share), most_lines);
            (Self { lines, size: size * share }, whole)
        };
        [(1.0, 1), (0.95, 1), (0.9, 1), (1.0, most_lines)]
            .into_iter()
            .map(|(share, most_lines)| attempt(share, most_lines))
            .find(|(_, whole)| *whole)
            .unwrap_or_else(|| attempt(SMALLEST, most_lines))
            .0
    }

    pub fn width(&self) -> f64 {
        self.size * self.lines.iter().map(|line| line_width(line)).fold(0.0, f64::max)
    }

    pub fn height(&self) -> f64 {
        self.size * LINE_HEIGHT * self.lines.len() as f64
    }

    /// Left-aligned, from its top left corner.
    pub fn draw(&self, scene: &mut Scene, [left, top]: Point, colour: Colour) {
        self.draw_lines(scene, Transform::from_translate(left as f32, top as f32), 0.0, colour);
    }

    /// Centred, from the middle of its top edge.
    pub fn draw_centred(&self, scene: &mut Scene, [middle, top]: Point, colour: Colour) {
        self.draw_lines(scene, Transform::from_translate(middle as f32, top as f32), 0.5, colour);
    }

    /// Centred and reading upwards, from the middle of its left edge.
    pub fn draw_upwards(&self, scene: &mut Scene, [left, middle]: Point, colour: Colour) {
        self.draw_lines(scene, Transform::from_row(0.0, -1.0, 1.0, 0.0, left as f32, middle as f32), 0.5, colour);
    }

    fn draw_lines(&self, scene: &mut Scene, placement: Transform, alignment: f64, colour: Colour) {
        for (row, line) in self.lines.iter().enumerate() {
            let start = line[0].left + alignment * line_width(line);
            let baseline = BASELINE + LINE_HEIGHT * row as f64;
            let mut outlines = Outlines { path: PathBuilder::new(), transform: placement };
            for glyph in line {
                let [x, y, scale] = [glyph.left - start, baseline - glyph.rise, in_ems(glyph.scale)]
                    .map(|length| (length * self.size) as f32);
                outlines.transform = placement.pre_translate(x, y).pre_scale(scale, -scale);
                FONT.outline_glyph(glyph.id, &mut outlines);
            }
            scene.fill(outlines.path, colour);
        }
    }
}

struct Outlines {
    path: PathBuilder,
    transform: Transform,
}

impl Outlines {
    fn place(&self, x: f32, y: f32) -> tiny_skia::Point {
        let mut point = tiny_skia::Point::from_xy(x, y);
        self.transform.map_point(&mut point);
        point
    }
}

impl OutlineBuilder for Outlines {
    fn move_to(&mut self, x: f32, y: f32) {
        let to = self.place(x, y);
        self.path.move_to(to.x, to.y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        let to = self.place(x, y);
        self.path.line_to(to.x, to.y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        let (control, to) = (self.place(x1, y1), self.place(x, y));
        self.path.quad_to(control.x, control.y, to.x, to.y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        let (first, second, to) = (self.place(x1, y1), self.place(x2, y2), self.place(x, y));
        self.path.cubic_to(first.x, first.y, second.x, second.y, to.x, to.y);
    }

    fn close(&mut self) {
        self.path.close();
    }
}
