//! What the left-out residuals say of the user's labels.

use super::data::Data;
use crate::data::common::listed;
use crate::error::quoted;
use crate::message::{Message, message};
use crate::regression::scores::Forecast;
use crate::report::brief;

/// A wild label misses by this many of the usual deviations, by half the labels' own, and has this share of the error.
const WILD_DEVIATIONS: f64 = 8.0;
const WILD_SHARE: f64 = 0.05;

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// The standard deviation, as the median absolute deviation gives it for a normal law.
fn usual_deviation(values: &[f64]) -> f64 {
    let centre = median(values.iter().copied());
    1.4826 * median(values.iter().map(|value| (value - centre).abs()))
}

/// Names the real labels that lie far from what the other rows predict.
pub fn wild_labels(data: &Data, forecast: &Forecast<'_>) -> Option<Message> {
    let (rows, table, mut wild) = (&data.labelled.rows, &data.labelled.table, Vec::new());
    for output in (0..data.coding().width()).filter(|_| !data.coding().has_classes()) {
        let labels = Vec::from_iter(rows.iter().map(|&row| data.labelled.label(row)[output]));
        let means = data.training.rows.iter().map(|row| forecast.means(row.point)[output]);
        let misses = Vec::from_iter(labels.iter().zip(means).map(|(label, mean)| label - mean));
        let (squares, spread) = (misses.iter().map(|miss| miss * miss).sum::<f64>(), usual_deviation(&labels));
        let least = (WILD_DEVIATIONS * usual_deviation(&misses)).max(0.5 * spread).max((WILD_SHARE * squares).sqrt());
        // Where most labels are equal, there is no usual deviation to go by.
        let is_wild = |&at: &usize| misses[at].abs() > least && spread > 0.0;
        wild.extend((0..rows.len()).filter(is_wild).map(|at| {
            let index = table.index.get(rows[at]).map_or(String::new(), |name| format!(" ({})", quoted(name)));
            format!(
                "row {}{index} has {} where the others predict {}",
                rows[at],
                labels[at],
                brief(labels[at] - misses[at])
            )
        }));
    }
    let (subject, them) =
        if wild.len() == 1 { ("a training label looks", "it") } else { ("some training labels look", "them") };
    (!wild.is_empty()).then(|| {
        message!(
            "{subject} wild, so check {them}, since every prediction suffers: counting from 0, {}",
            listed(wild.into_iter())
        )
    })
}
