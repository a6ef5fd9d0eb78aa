//! Cuts a figure that cannot be read at the size asked for into several that can.

use super::Drawing;
use crate::error::Result;
use crate::report::figure_options::FigureOptions;
use crate::report::plot::{Figure, Panel, Stroke};

/// The figure itself if it fits. Otherwise the first part keeps its name, and the others are NAME_b, NAME_c and so on.
pub fn draw_parts(figure: &Figure, options: &FigureOptions) -> Result<Vec<Drawing>> {
    let mut parts = Vec::new();
    add_parts(figure.clone(), options, &mut parts)?;
    for (place, part) in parts.iter_mut().enumerate() {
        part.figure.name = part_name(&figure.name, place);
    }
    Ok(parts)
}

pub fn part_name(name: &str, place: usize) -> String {
    match ('a'..='z').nth(place) {
        Some('a') => name.into(),
        Some(letter) => format!("{name}_{letter}"),
        None => format!("{name}_{}", place + 1),
    }
}

fn add_parts(figure: Figure, options: &FigureOptions, parts: &mut Vec<Drawing>) -> Result<()> {
    let whole = super::draw(&figure, options)?;
    match Some(figure).filter(|_| !whole.is_legible).and_then(simpler) {
        Some(simpler) => simpler.into_iter().try_for_each(|part| add_parts(part, options, parts))?,
        None => parts.push(whole),
    }
    Ok(())
}

/// Half the panels each, or half the named rows each, or a heat map without its numbers.
fn simpler(mut figure: Figure) -> Option<Vec<Figure>> {
    let with = |figure: &Figure, panels: Vec<Panel>| Figure { panels, ..figure.clone() };
    match &mut std::mem::take(&mut figure.panels)[..] {
        [] => None,
        [only] => match (&mut only.heat_map, only.y.names.len()) {
            (Some(map), _) if !map.numbers.is_empty() => {
                map.numbers.clear();
                Some(vec![with(&figure, vec![only.clone()])])
            }
            (None, rows @ 2..) => {
                let halves = [0..rows.div_ceil(2), rows.div_ceil(2)..rows];
                Some(halves.map(|rows| with(&figure, vec![only_rows(only, rows)])).into())
            }
            _ => None,
        },
        panels => {
            let (first, second) = panels.split_at(panels.len().div_ceil(2));
            let first_letter = figure.first_letter.map(|letter| letter + first.len());
            Some(vec![with(&figure, first.into()), Figure { first_letter, ..with(&figure, second.into()) }])
        }
    }
}

fn only_rows(panel: &Panel, rows: std::ops::Range<usize>) -> Panel {
    let mut panel = panel.clone();
    panel.y.names = panel.y.names[rows.clone()].into();
    for series in &mut panel.series {
        // A line across the rows is clipped to the axes.
        let is_line = series.stroke != Stroke::None;
        for [_, row] in &mut series.points {
            let is_kept = is_line || rows.contains(&(row.round() as usize));
            *row = if is_kept { *row - rows.start as f64 } else { f64::NAN };
        }
    }
    panel
}
