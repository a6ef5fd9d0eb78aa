//! Chooses how much the legend and the drawn caption say, so that the axes keep most of the page.

use super::canvas::Drawn;
use super::display_list::{DisplayList, POINTS_PER_INCH};
use super::layout::{Arranged, arrange};
use crate::report::figure_options::{FigureOptions, Legend};
use crate::report::plot::Figure;

/// The share of the height that the axes should have.
const AXES_SHARE: f64 = 2.0 / 3.0;
/// Legends and a caption that take less than this share are not what crowds the axes.
const MODEST_SHARE: f64 = 0.15;

/// The wordiest form that leaves the axes their share: a full legend, then a short one with its numbers in the
/// caption, then with them only in the caption's file.
pub fn fitted(figure: &Figure, options: &FigureOptions) -> Drawn<DisplayList> {
    let [width, height] = [options.width, options.height].map(|side| side.map(|inches| inches * POINTS_PER_INCH));
    let attempt = |legend: Legend, caption: &str| {
        arrange(figure, legend, if options.caption { caption } else { "" }, width, height)
    };
    let fits = |arranged: &Arranged| match height {
        Some(_) => {
            arranged.axes_height >= AXES_SHARE * arranged.display_list.height
                || arranged.legends_height + arranged.caption_height < MODEST_SHARE * arranged.display_list.height
        }
        // The page grows to hold the words, so only the legend is weighed against the axes.
        None => arranged.axes_height >= AXES_SHARE * (arranged.axes_height + arranged.legends_height),
    };
    let with_numbers = figure.caption_with_numbers();
    let has_numbers = with_numbers != figure.caption.trim();
    if options.legend != Some(Legend::Short) || !has_numbers {
        let full = attempt(Legend::Full, &figure.caption)?;
        if options.legend.is_some() || !has_numbers || fits(&full) {
            return Ok(full.display_list);
        }
    }
    let short = attempt(Legend::Short, &with_numbers)?;
    let is_good = fits(&short) && !short.is_caption_cut;
    Ok(if is_good { short } else { attempt(Legend::Short, &figure.caption)? }.display_list)
}
