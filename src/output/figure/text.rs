//! Measures text, and fits it to a width.

use super::font::{Glyph, drawable, line_width, set_glyphs};

/// From one line to the next, in units of the type size. It keeps a subscript clear of a superscript below it.
pub const LINE_HEIGHT: f64 = 1.4;
/// What one line takes on its own, or in a caption.
pub const TIGHT_LINE_HEIGHT: f64 = 1.2;
/// The least share of its size that text shrinks to before it is cut.
const SMALLEST: f64 = 0.85;
/// The width of "…", in units of the type size.
const ELLIPSIS: f64 = 1.0;

/// Lines of text at one size. Empty text has no height.
#[derive(Default)]
pub struct Text {
    pub lines: Vec<String>,
    pub size: f64,
}

impl Text {
    pub fn line(text: &str, size: f64) -> Self {
        Self::fitted(text, size, f64::INFINITY, 1)
    }

    /// Shrinks a little, or wraps, or both, and cuts the text short only if that is not enough.
    pub fn fitted(text: &str, size: f64, width: f64, most_lines: usize) -> Self {
        let text = &drawable(text.trim());
        let glyphs = set_glyphs(text);
        let attempt = |share: f64, most_lines: usize| {
            let (lines, whole) = wrap(text, &glyphs, width / (size * share), most_lines);
            (Self { lines, size: size * share }, whole)
        };
        [(1.0, 1), (0.95, 1), (0.9, 1), (1.0, most_lines)]
            .into_iter()
            .map(|(share, most_lines)| attempt(share, most_lines))
            .find(|(_, whole)| *whole)
            .unwrap_or_else(|| attempt(SMALLEST, most_lines))
            .0
    }

    /// At its full size, in up to this many lines.
    pub fn wrapped(text: &str, size: f64, width: f64, most_lines: usize) -> Self {
        let text = &drawable(text);
        Self { lines: wrap(text, &set_glyphs(text), width / size, most_lines).0, size }
    }

    pub fn width(&self) -> f64 {
        self.size * self.lines.iter().map(|line| line_width(&set_glyphs(line))).fold(0.0, f64::max)
    }

    pub fn height(&self) -> f64 {
        self.lines
            .len()
            .checked_sub(1)
            .map_or(0.0, |further| self.size * (TIGHT_LINE_HEIGHT + LINE_HEIGHT * further as f64))
    }

    pub fn tight_height(&self) -> f64 {
        self.size * TIGHT_LINE_HEIGHT * self.lines.len() as f64
    }

    /// As the canvas takes it, with a line feed between lines.
    pub fn joined(&self) -> String {
        self.lines.join("\n")
    }
}

/// Breaks at spaces where it can. The flag is false if the last line had to be cut short.
fn wrap(text: &str, mut rest: &[Glyph], width: f64, most_lines: usize) -> (Vec<String>, bool) {
    let (mut lines, mut start) = (Vec::new(), 0);
    while let Some(first) = rest.first() {
        let fitting = |width: f64| rest.iter().take_while(|glyph| glyph.right - first.left <= width).count().max(1);
        let byte_of = |glyph: usize| rest.get(glyph).map_or(text.len(), |glyph| glyph.at);
        let up_to = |glyph: usize| text[start..byte_of(glyph)].replace('\n', " ");
        let count = fitting(width);
        if count < rest.len() && lines.len() + 1 >= most_lines {
            lines.push(up_to(fitting(width - ELLIPSIS)) + "…");
            return (lines, false);
        }
        let space = rest.get(..=count).and_then(|line| line.iter().rposition(|glyph| glyph.letter == ' '));
        let (end, next) = space.filter(|&at| at > count / 3).map_or((count, count), |at| (at, at + 1));
        lines.push(up_to(end));
        (start, rest) = (byte_of(next), &rest[next..]);
    }
    (lines, true)
}
