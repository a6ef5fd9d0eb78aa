//! The glyphs that a PDF uses, as a composite TrueType font (ISO 32000-1, section 9.7).

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;

use pdf_writer::types::{CidFontType, FontFlags, SystemInfo, UnicodeCmap};
use pdf_writer::{Filter, Finish, Name, Pdf, Rect, Ref, Str};
use skrifa::instance::{LocationRef, Size};
use skrifa::{GlyphId, MetadataProvider};
use subsetter::GlyphRemapper;

use super::deflated;
use crate::output::figure::font::{FONT, Glyph};

const IDENTITY: SystemInfo<'static> = SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };
/// A PDF gives a font's lengths in thousandths of its size.
const UNITS_PER_EM: f32 = 1000.0;
/// Required, but read only by a viewer that lacks the font.
const STEM_WIDTH: f32 = 90.0;

#[derive(Default)]
pub struct EmbeddedFont {
    codes: GlyphRemapper,
    /// The letter of each code, so that the text can be searched and copied.
    letters: BTreeMap<u16, char>,
}

impl EmbeddedFont {
    /// The glyph's number in the subset.
    pub fn code_of(&mut self, glyph: &Glyph) -> u16 {
        let code = self.codes.remap(glyph.id.to_u32() as u16);
        self.letters.insert(code, if glyph.id == GlyphId::NOTDEF { char::REPLACEMENT_CHARACTER } else { glyph.letter });
        code
    }

    /// A subset's name starts with six capitals that tell it from others in the same document.
    fn name(&self) -> String {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&self.letters);
        let tag: String = hash.to_le_bytes()[..6].iter().map(|byte| char::from(b'A' + byte % 26)).collect();
        tag + "+DejaVuSans"
    }

    /// Gives the reference by which a page names it.
    pub fn write(&self, pdf: &mut Pdf, next: &mut Ref) -> io::Result<Ref> {
        let [font, glyphs, descriptor, file, to_letters] = [(); 5].map(|()| next.bump());
        let name = self.name();
        let name = Name(name.as_bytes());
        pdf.type0_font(font)
            .base_font(name)
            .encoding_predefined(Name(b"Identity-H"))
            .descendant_font(glyphs)
            .to_unicode(to_letters);

        let (size, location) = (Size::new(UNITS_PER_EM), LocationRef::default());
        let advances = FONT.glyph_metrics(size, location);
        let widths = self.codes.remapped_gids().map(|id| advances.advance_width(id.into()).unwrap_or(0.0));
        let mut subset = pdf.cid_font(glyphs);
        subset.subtype(CidFontType::Type2).base_font(name).system_info(IDENTITY).font_descriptor(descriptor);
        subset.cid_to_gid_map_predefined(Name(b"Identity")).widths().consecutive(0, widths);
        subset.finish();

        let metrics = FONT.metrics(size, location);
        let bounds = metrics.bounds.unwrap_or_default();
        pdf.font_descriptor(descriptor)
            .name(name)
            .flags(FontFlags::SYMBOLIC)
            .bbox(Rect::new(bounds.x_min, bounds.y_min, bounds.x_max, bounds.y_max))
            .italic_angle(0.0)
            .ascent(metrics.ascent)
            .descent(metrics.descent)
            .cap_height(metrics.cap_height.unwrap_or(metrics.ascent))
            .stem_v(STEM_WIDTH)
            .font_file2(file);
        let bytes = subsetter::subset(dejavu::sans::regular(), 0, &self.codes).map_err(io::Error::other)?;
        pdf.stream(file, &deflated(&bytes)?).filter(Filter::FlateDecode).pair(Name(b"Length1"), bytes.len() as i32);

        let mut letters = UnicodeCmap::new(Name(b"Letters"), IDENTITY);
        self.letters.iter().for_each(|(&code, &letter)| letters.pair(code, letter));
        pdf.cmap(to_letters, &letters.finish());
        Ok(font)
    }
}
