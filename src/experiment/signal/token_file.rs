//! A sequence's ids from a file.

use std::path::Path;

use serde::Deserialize;

use crate::data::options::ReadOptions;
use crate::data::short_text;
use crate::error::{Result, bad_input, quoted, require};
use crate::run::{Input, Loaded, RunOptions};
use crate::setting::TOKEN_IDS;

/// What a tokeniser gives, as JSON.
#[derive(Deserialize)]
#[serde(untagged)]
enum Saved {
    Ids(Vec<f64>),
    Batch([Vec<f64>; 1]),
    Output { input_ids: Box<Saved> },
}

impl Saved {
    fn ids(self) -> Vec<f64> {
        match self {
            Self::Ids(ids) | Self::Batch([ids]) => ids,
            Self::Output { input_ids } => input_ids.ids(),
        }
    }
}

fn of_array(path: &Path, options: &RunOptions) -> Result<Vec<f64>> {
    let table = Loaded::read([&Input::file(path, ReadOptions::default())], options)?.tables.remove(0);
    require!(
        table.rows().min(table.columns()) == 1,
        "{TOKEN_IDS} takes one sequence, and {} has {}",
        path.display(),
        table.rows()
    );
    Ok((0..table.rows()).flat_map(|row| table.row(row)).collect())
}

/// From an `.npy` array, from JSON, or from text with commas or spaces between them.
pub fn read(path: &Path, options: &RunOptions) -> Result<Vec<usize>> {
    let name = path.display();
    let numbers = if path.extension().is_some_and(|ending| ending == "npy") {
        of_array(path, options)?
    } else {
        let text = short_text::read(path).map_err(|error| error.about(TOKEN_IDS))?;
        match text.trim_start().starts_with(['[', '{']) {
            true => json5::from_str(&text)
                .map(Saved::ids)
                .map_err(|_| bad_input!("{TOKEN_IDS}: {name} must be one list of ids, or have one as its input_ids"))?,
            false => {
                let words =
                    text.split(|letter: char| letter == ',' || letter.is_whitespace()).filter(|word| !word.is_empty());
                words
                    .map(|word| {
                        word.parse().map_err(|_| {
                            bad_input!("{TOKEN_IDS}: {name} has {}, which is not a token id", quoted(word))
                        })
                    })
                    .collect::<Result<_>>()?
            }
        }
    };
    require!(!numbers.is_empty(), "{TOKEN_IDS}: {name} has no ids");
    let id = |number: f64| {
        (number >= 0.0 && number.fract() == 0.0)
            .then_some(number as usize)
            .ok_or_else(|| bad_input!("{TOKEN_IDS}: {name} has {number}, which is not a token id"))
    };
    numbers.into_iter().map(id).collect()
}
