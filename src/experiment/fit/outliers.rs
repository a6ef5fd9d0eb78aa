//! Which sizes are too far for the bulk of a sample, and which rows and columns stand out.

use super::places::{LineSums, Places};
use super::survey::Survey;
use crate::data::sample::Lines;

/// Of rows, and of columns.
const MOST_NAMED: usize = 8;
/// The chance, for each rule below, that it finds something in values that have no outliers.
pub const FALSE_ALARMS: f64 = 1e-3;
/// A line that stands out has an rms of this many times the median line's.
const STANDS_OUT: f64 = 2.5;
/// A power law is drawn from a size that at least this many values pass.
const FEWEST_PASSING: f64 = 10.0;
/// Wider than a bin of the survey, so that values on a grid fall on the cautious side.
const MARGIN: f64 = 1.02;

/// A fall by this power of 2, from a size to its double, is too steep for any tail that has no kurtosis.
const STEEP: f64 = 4.0;

/// The size beyond which a value is an outlier.
///
/// The counts from t to 2t and from 2t to 4t, which far outliers do not touch, give a power law. That is followed until it expects `FALSE_ALARMS` values. A
/// normal, Laplace, log-normal or Student's tail falls faster than that from any t, so the nearest such end is taken.
/// Where the fall is steep, and the order has not shown a heavy tail, twice the end of an exponential law counts too.
pub fn far_size(survey: &Survey, is_heavy: bool) -> f64 {
    let end_from = |share: f64| {
        let size = survey.size_passed_by(share);
        let between =
            |[low, high]: [f64; 2]| (survey.count_passing(low * size) - survey.count_passing(high * size)).max(0.0);
        let [first, second] = [[MARGIN, 2.0 / MARGIN], [2.0 / MARGIN, 4.0 * MARGIN]].map(between);
        // Each count is moved against a steep fall, by its own error.
        let [first, second] = [first - first.sqrt(), second + 2.0 * second.sqrt() + 2.0];
        let index = (first / second).log2();
        // How many more such falls lead to the end.
        let beyond = second / (1.0 - second / first);
        let falls = if index > 0.0 { (beyond / FALSE_ALARMS).log2() / index } else { f64::INFINITY };
        let of_exponential = if index >= STEEP && !is_heavy { 2.0 + falls } else { f64::INFINITY };
        2.0 * size * falls.exp2().min(of_exponential)
    };
    let shares = (0..).map(|nth| 0.1 * survey.share_off_centre() / 3f64.powi(nth));
    let shares = shares.take_while(|share| share * survey.finite() as f64 >= FEWEST_PASSING);
    shares.map(end_from).fold(f64::INFINITY, f64::min)
}

/// The lines that are far larger than the median one, and have more of the tail's values than chance would give any.
fn standing_out(lines: &[LineSums]) -> Vec<u64> {
    let mut squares = Vec::from_iter(lines.iter().map(|line| line.squares).filter(|&squares| squares > 0.0));
    if squares.len() < 3 {
        return Vec::new();
    }
    // A sparse array's lines of zeros say nothing of the usual line.
    let (count, middle) = (squares.len() as f64, squares.len() / 2);
    let usual = *squares.select_nth_unstable_by(middle, f64::total_cmp).1;
    let expected = lines.iter().map(|line| line.hits).sum::<f64>() / count;
    // Chernoff's bound: P(hits ≥ k) ≤ exp(−(k ln(k/μ) − k + μ)).
    let is_beyond_chance =
        |hits: f64| hits > expected && hits * (hits / expected).ln() - hits + expected > (count / FALSE_ALARMS).ln();
    let stands_out = |line: &LineSums| line.squares >= STANDS_OUT.powi(2) * usual && is_beyond_chance(line.hits);
    (0..).zip(lines).filter(|(_, line)| stands_out(line)).map(|(number, _)| number).collect()
}

/// The rows and columns that stand out or hold a size beyond `far`, the worst first.
pub fn outlying_lines(places: &Places, far: f64, [row_count, row_len]: [u64; 2]) -> Lines {
    let sums = [places.rows(), places.columns()];
    // The lines of a vector are its single values, so it is named along its one axis.
    let can_name = [row_count > 1, row_len > 1];
    let mut named = sums.each_ref().map(|lines| standing_out(lines));
    let far_places = places.largest.iter().filter(|&&(size, _)| size > far);
    let mut left = Vec::from_iter(far_places.map(|&(_, place)| [place / row_len, place % row_len]));
    let is_named = |named: &[Vec<u64>; 2], place: &[u64; 2]| (0..2).any(|side| named[side].contains(&place[side]));
    left.retain(|place| !is_named(&named, place));
    while let Some(&worst) = left.first() {
        // It is put down to whichever of its lines has more far sizes, or to both.
        let shared =
            [0, 1].map(|side| left.iter().filter(|place| can_name[side] && place[side] == worst[side]).count());
        (0..2).filter(|&side| shared[side] >= shared[1 - side]).for_each(|side| named[side].push(worst[side]));
        left.retain(|place| !is_named(&named, place));
    }
    let [rows, columns] = [0, 1].map(|side| {
        let mut lines = std::mem::take(&mut named[side]);
        let squares = |line: &u64| sums[side].get(*line as usize).map_or(0.0, |line| line.squares);
        lines.sort_by(|a, b| squares(b).total_cmp(&squares(a)));
        lines.truncate(MOST_NAMED);
        lines
    });
    Lines { rows, columns }
}

/// An index for each axis.
pub fn index_of(mut place: u64, shape: &[u64]) -> Vec<u64> {
    let mut index = vec![0; shape.len()];
    for (at, side) in index.iter_mut().zip(shape).rev() {
        (*at, place) = (place % side, place / side);
    }
    index
}
