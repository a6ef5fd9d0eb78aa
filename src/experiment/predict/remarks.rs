//! What the left-out residuals say of the user's labels.

use super::data::Data;
use crate::data::common::listed;
use crate::error::quoted;
use crate::message::{Message, message};
use crate::regression::scores::Forecast;
use crate::report::brief;
use crate::stats::moments::Moments;

/// Wild labels miss by this many of the usual deviations, and by this many times as much as any other label.
const WILD_DEVIATIONS: f64 = 8.0;
const WILD_LEAP: f64 = 3.0;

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

/// Up to a tenth of the labels. They also miss by more than the other labels' own deviation, which a model that is only
/// coarse at some edge does not.
fn wild_places(labels: &[f64], misses: &[f64]) -> Vec<usize> {
    let (mut order, usual) = (Vec::from_iter(0..labels.len()), usual_deviation(misses));
    order.sort_by(|&a, &b| misses[b].abs().total_cmp(&misses[a].abs()));
    let are_wild = |&count: &usize| {
        let ([least, next], mut others) =
            ([count - 1, count].map(|rank| misses[order[rank]].abs()), Moments::default());
        least > (WILD_LEAP * next).max(WILD_DEVIATIONS * usual) && {
            order[count..].iter().for_each(|&at| others.add(labels[at] - labels[order[count]]));
            Some(least) > others.spread()
        }
    };
    order.truncate((1..=labels.len() / 10).rfind(are_wild).unwrap_or(0));
    order
}

/// Names the real labels that lie far from what the other rows predict.
pub fn wild_labels(data: &Data, forecast: &Forecast<'_>) -> Option<Message> {
    let (rows, table, mut wild) = (&data.labelled.rows, &data.labelled.table, Vec::new());
    for output in (0..data.coding().width()).filter(|_| !data.coding().has_classes()) {
        let labels = Vec::from_iter(rows.iter().map(|&row| data.labelled.label(row)[output]));
        let means = data.training.rows.iter().map(|row| forecast.means(row.point)[output]);
        let misses = Vec::from_iter(labels.iter().zip(means).map(|(label, mean)| label - mean));
        wild.extend(wild_places(&labels, &misses).into_iter().map(|at| {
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
