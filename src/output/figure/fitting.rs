//! Chooses how much the legend and the drawn caption say, so that the axes keep most of the page.

use super::canvas::Drawn;
use super::display_list::POINTS_PER_INCH;
use super::layout::{Arranged, arrange};
use crate::report::figure_options::{FigureOptions, Legend};
use crate::report::plot::{Figure, Series, Stroke};

/// The share of the height that the axes should have.
const AXES_SHARE: f64 = 2.0 / 3.0;
/// Legends and a caption that take less than this share are not what crowds the axes.
const MODEST_SHARE: f64 = 0.15;

/// The most of the height that a caption of several sentences may take.
const CAPTION_SHARE: f64 = 0.17;

/// How much is said on the page. The caption's file always says it all.
#[derive(Clone, Copy, PartialEq)]
enum Wording {
    FullLegend,
    /// The legend has names alone, and the caption their numbers.
    NumbersInCaption,
    /// The caption has only the main numbers, and also says what each kind of line is.
    Terse,
    /// The same with no numbers.
    Bare,
}

/// In the fullest wording that leaves the axes their share, or else the barest that the options allow.
pub fn fitted(figure: &Figure, options: &FigureOptions) -> Drawn<Arranged> {
    use Wording::{Bare, FullLegend, NumbersInCaption, Terse};
    let [width, height] = [options.width, options.height].map(|side| side.map(|inches| inches * POINTS_PER_INCH));
    let attempt = |figure: &Figure, wording: Wording| {
        let figure = worded(figure, wording);
        arrange(&figure, if options.caption { &figure.caption } else { "" }, width, height)
    };
    let (fuller, barest): (&[Wording], Wording) = match (options.legend, options.caption) {
        (Some(Legend::Full), _) => (&[], FullLegend),
        (Some(Legend::Short), false) => (&[], NumbersInCaption),
        (None, false) => (&[FullLegend], NumbersInCaption),
        (Some(Legend::Short), true) => (&[NumbersInCaption, Terse], Bare),
        (None, true) => (&[FullLegend, NumbersInCaption, Terse], Bare),
    };
    for &wording in fuller {
        let arranged = attempt(figure, wording)?;
        if fits(&arranged, height.is_some()) {
            return Ok(arranged);
        }
    }
    // The caption then loses whole sentences from its end, rather than be cut short or squeeze the axes.
    let mut figure = figure.clone();
    loop {
        let arranged = attempt(&figure, barest)?;
        let is_crowding = height.is_some() && arranged.caption_height > CAPTION_SHARE * arranged.display_list.height;
        if figure.caption.is_empty() || !(arranged.is_caption_cut || (is_crowding && figure.caption.contains(". "))) {
            return Ok(arranged);
        }
        figure.caption.truncate(figure.caption.trim_end().rfind(". ").map_or(0, |stop| stop + 1));
    }
}

fn fits(arranged: &Arranged, has_set_height: bool) -> bool {
    let &Arranged { axes_height, legends_height, caption_height, .. } = arranged;
    let height = arranged.display_list.height;
    let has_room = match has_set_height {
        true => axes_height >= AXES_SHARE * height || legends_height + caption_height < MODEST_SHARE * height,
        // The page grows to hold the words, so only the legend is weighed against the axes.
        false => axes_height >= AXES_SHARE * (axes_height + legends_height),
    };
    has_room && arranged.is_legible && !arranged.is_caption_cut
}

/// The figure with all that its legends are to say in its labels, and the rest in its caption.
fn worded(figure: &Figure, wording: Wording) -> Figure {
    let coloured = figure.panels.iter().flat_map(|panel| &panel.series).filter(|series| series.colour.is_some());
    let taken: Vec<Stroke> = coloured.map(|series| series.stroke).collect();
    let mut figure = figure.clone();
    let mut keys: Vec<String> = Vec::new();
    for series in figure.panels.iter_mut().flat_map(|panel| &mut panel.series) {
        match wording {
            Wording::FullLegend => series.label = series.full_label(),
            Wording::NumbersInCaption => {}
            Wording::Terse | Wording::Bare => {
                if let Some(key) = key_in_words(series, &taken) {
                    keys.extend((!keys.contains(&key)).then_some(key));
                    series.label.clear();
                }
                series.details.clear();
            }
        }
    }
    if !keys.is_empty() {
        figure.caption = format!("{} {}", figure.caption.trim(), keys.join(" "));
    }
    if matches!(wording, Wording::NumbersInCaption | Wording::Terse) {
        // A line must not break between a number and its error.
        figure.caption = figure.caption_with_numbers().replace(" ± ", "\u{a0}±\u{a0}");
    }
    figure
}

/// Such as "Solid: exact law.", for a key to a kind of line, or for a neutral line of a kind that no coloured one has.
fn key_in_words(series: &Series, taken: &[Stroke]) -> Option<String> {
    let is_known_by_stroke = series.points.is_empty() || !taken.contains(&series.stroke);
    let kind = match series.stroke {
        _ if !is_known_by_stroke || series.colour.is_some() || series.label.is_empty() => return None,
        Stroke::None if series.shaded().is_some() => "Shaded",
        Stroke::None => return None,
        Stroke::Solid => "Solid",
        Stroke::Dashed => "Dashed",
        Stroke::Dotted => "Dotted",
        Stroke::DashDot => "Dash-dotted",
    };
    Some(format!("{kind}: {}.", series.label))
}
