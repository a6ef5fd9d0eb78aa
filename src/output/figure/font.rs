//! Sets a line in the embedded font, with superscripts and subscripts, and gives its outlines.

use std::sync::LazyLock;

use skrifa::charmap::Charmap;
use skrifa::instance::{LocationRef, Size};
use skrifa::metrics::GlyphMetrics;
use skrifa::outline::{DrawSettings, OutlinePen};
use skrifa::{FontRef, GlyphId, MetadataProvider};
use tiny_skia::{Path, PathBuilder, Transform};

use super::geometry::Point;

pub static FONT: LazyLock<FontRef<'static>> =
    LazyLock::new(|| FontRef::new(dejavu::sans::regular()).expect("the embedded font is valid"));
static UNITS_PER_EM: LazyLock<f64> =
    LazyLock::new(|| FONT.metrics(Size::unscaled(), LocationRef::default()).units_per_em.into());
static CHARMAP: LazyLock<Charmap<'static>> = LazyLock::new(|| FONT.charmap());
static GLYPH_METRICS: LazyLock<GlyphMetrics<'static>> =
    LazyLock::new(|| FONT.glyph_metrics(Size::unscaled(), LocationRef::default()));

/// Hebrew, Arabic and their neighbours, which would come out backwards and unjoined.
const RIGHT_TO_LEFT: std::ops::RangeInclusive<char> = '\u{590}'..='\u{8ff}';
/// More than any figure has room for; the limit bounds the work.
const MAX_LETTERS: usize = 2000;
/// The smallest type is a caption's in one column, whose scripts then have just over 5 points. Nested ones are no smaller.
const SCRIPT_SCALE: f64 = 0.82;

/// Lengths are in units of the type size.
#[derive(Clone, Copy)]
pub struct Glyph {
    pub id: GlyphId,
    pub letter: char,
    /// Where it stands in its text, in bytes.
    pub at: usize,
    pub left: f64,
    pub right: f64,
    pub rise: f64,
    pub scale: f64,
}

impl Glyph {
    fn new(at: usize, letter: char, left: f64, rise: f64, scale: f64) -> Self {
        let letter = if letter.is_control() { ' ' } else { letter };
        let id = CHARMAP.map(letter).unwrap_or_default();
        let advance = GLYPH_METRICS.advance_width(id).unwrap_or(0.0);
        Self { id, letter, at, left, right: left + f64::from(advance) / *UNITS_PER_EM * scale, rise, scale }
    }

    /// Whether the two can be written as one run of text.
    pub fn is_level_with(&self, other: &Self) -> bool {
        self.rise == other.rise && self.scale == other.scale
    }
}

/// Writes a letter as its code, such as `<U+5C64>`, if the font lacks it or its script runs from right to left.
pub fn drawable(text: &str) -> String {
    let can_draw =
        |letter: char| letter.is_control() || CHARMAP.map(letter).is_some() && !RIGHT_TO_LEFT.contains(&letter);
    let shown = |letter: char| if can_draw(letter) { letter.into() } else { format!("<U+{:04X}>", u32::from(letter)) };
    text.chars().map(shown).collect()
}

/// A superscript or subscript that is being set.
struct Script {
    start: f64,
    /// Where the script it is stacked with ends.
    end: f64,
    outer_rise: f64,
    outer_scale: f64,
}

pub fn set_glyphs(text: &str) -> Vec<Glyph> {
    let mut letters = text.char_indices().take(MAX_LETTERS).peekable();
    let (mut glyphs, mut open) = (Vec::new(), Vec::new());
    let (mut x, mut rise, mut scale) = (0.0, 0.0, 1.0);
    let mut just_closed: Option<f64> = None;
    while let Some((at, letter)) = letters.next() {
        let stacked_on = just_closed.take();
        if matches!(letter, '^' | '_') && open.len() < 2 && letters.next_if(|(_, next)| *next == '{').is_some() {
            let start = stacked_on.unwrap_or(x);
            open.push(Script { start, end: x, outer_rise: rise, outer_scale: scale });
            x = start;
            rise += scale * if letter == '^' { 0.4 } else { -0.2 };
            scale = SCRIPT_SCALE;
        } else if letter == '}'
            && let Some(script) = open.pop()
        {
            let other_kind = if rise > script.outer_rise { '_' } else { '^' };
            just_closed = letters.peek().is_some_and(|(_, next)| *next == other_kind).then_some(script.start);
            (x, rise, scale) = (script.end.max(x), script.outer_rise, script.outer_scale);
        } else {
            let glyph = Glyph::new(at, letter, x, rise, scale);
            x = glyph.right;
            glyphs.push(glyph);
        }
    }
    glyphs
}

pub fn line_width(line: &[Glyph]) -> f64 {
    line.first().map_or(0.0, |first| line.iter().map(|glyph| glyph.right - first.left).fold(0.0, f64::max))
}

/// Glyphs placed on the page.
pub struct Line {
    pub glyphs: Vec<Glyph>,
    pub size: f64,
    /// The start of the baseline.
    pub origin: Point,
    pub upwards: bool,
}

impl Line {
    pub fn outlines(&self) -> Option<Path> {
        let origin = Transform::from_translate(self.origin[0] as f32, self.origin[1] as f32);
        let placement = if self.upwards { origin.pre_rotate(-90.0) } else { origin };
        let (mut outlines, shapes) =
            (Outlines { path: PathBuilder::new(), transform: placement }, FONT.outline_glyphs());
        for glyph in &self.glyphs {
            let [x, y, scale] =
                [glyph.left, -glyph.rise, glyph.scale / *UNITS_PER_EM].map(|ems| (ems * self.size) as f32);
            outlines.transform = placement.pre_translate(x, y).pre_scale(scale, -scale);
            shapes
                .get(glyph.id)?
                .draw(DrawSettings::unhinted(Size::unscaled(), LocationRef::default()), &mut outlines)
                .ok()?;
        }
        outlines.path.finish()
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

impl OutlinePen for Outlines {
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
