//! Each class's probability: a softmax of a·(mean − ȳ)/deviation + b, with one a and a b for each class.
//!
//! They make the left-out classes likeliest, so each class's mean probability is its frequency. With a = 0 the
//! probabilities are the frequencies. As in Platt's scaling, each label is taken to be wrong with a small chance, so that
//! no class is ever certain.

use super::scores::{Row, class_of};
use super::targets::Guess;
use crate::math::linalg::dot;
use crate::math::minimize::bfgs;

/// The prior standard deviation of a b about the logarithm of its class's frequency.
const BIAS_SPREAD: f64 = 2.0;

pub struct Chances {
    offsets: Vec<f64>,
    sharpness: f64,
    biases: Vec<f64>,
}

/// Turns logits into probabilities, and gives the logarithm of the sum that it divided by.
fn softmax(logits: &mut [f64]) -> f64 {
    let most = logits[class_of(logits)];
    logits.iter_mut().for_each(|logit| *logit = (*logit - most).exp());
    let sum: f64 = logits.iter().sum();
    logits.iter_mut().for_each(|weight| *weight /= sum);
    most + sum.ln()
}

fn evidence(means: &[f64], variance: f64, offsets: &[f64]) -> impl Iterator<Item = f64> {
    means.iter().zip(offsets).map(move |(mean, offset)| (mean - offset) / variance.sqrt().max(1e-9))
}

impl Chances {
    pub fn new(left_out: &Guess, rows: &[Row], offsets: &[f64]) -> Self {
        let (classes, count) = (offsets.len(), rows.len() as f64);
        let (shares, doubt) =
            (Vec::from_iter(offsets.iter().map(|offset| offset.midpoint(1.0))), (count + 2.0).recip());
        let of_row =
            |row: &Row| evidence(&left_out.means[row.point * classes..], left_out.variances[row.point], offsets);
        let all = Vec::from_iter(rows.iter().flat_map(of_row));
        let size = (dot(&all, &all) / count).sqrt().max(f64::MIN_POSITIVE);
        // The search is in units in which the loss bends about equally each way.
        let departures =
            |point: &[f64]| Vec::from_iter(point[1..].iter().zip(&shares).map(|(step, share)| step / share.sqrt()));
        let biases = |point: &[f64]| {
            Vec::from_iter(departures(point).iter().zip(&shares).map(|(more, share)| share.ln() + more))
        };
        let loss = |point: &[f64]| {
            let (biases, departures, mut chances) = (biases(point), departures(point), vec![0.0; classes]);
            let mut total = 0.5 * dot(&departures, &departures) / BIAS_SPREAD.powi(2);
            let mut slopes =
                Vec::from_iter([0.0].into_iter().chain(departures.iter().map(|more| more / BIAS_SPREAD.powi(2))));
            for (row, evidence) in rows.iter().zip(all.chunks(classes)) {
                let label = row.label.as_ref()?[0] as usize;
                let wanted = |class: usize| doubt * shares[class] + (1.0 - doubt) * f64::from(class == label);
                (0..classes).for_each(|class| chances[class] = point[0] * evidence[class] / size + biases[class]);
                total -= (0..classes).map(|class| wanted(class) * chances[class]).sum::<f64>();
                total += softmax(&mut chances);
                for class in 0..classes {
                    slopes[0] += (chances[class] - wanted(class)) * evidence[class] / size;
                    slopes[1 + class] += chances[class] - wanted(class);
                }
            }
            let units = [1.0].into_iter().chain(shares.iter().map(|share| share.sqrt()));
            Some((total / count, slopes.iter().zip(units).map(|(slope, unit)| slope / unit / count).collect()))
        };
        let none = vec![0.0; 1 + classes];
        let found = bfgs(&[&[1.0], &none[1..]].concat(), 1e-8, loss).map(|(point, _)| point);
        // Means that point away from the left-out classes say nothing.
        let point = found.filter(|point| point[0] > 0.0).unwrap_or(none);
        Self { offsets: offsets.into(), sharpness: point[0] / size, biases: biases(&point) }
    }

    /// The class with the largest mean is the one that is predicted, so it shares evenly with any that would be likelier.
    pub fn at(&self, means: &[f64], variance: f64) -> Vec<f64> {
        let logits = evidence(means, variance, &self.offsets).zip(&self.biases);
        let mut chances = Vec::from_iter(logits.map(|(evidence, bias)| self.sharpness * evidence + bias));
        softmax(&mut chances);
        let (predicted, mut order) = (class_of(means), Vec::from_iter(0..chances.len()));
        order.sort_by(|&a, &b| chances[b].total_cmp(&chances[a]));
        let (mut sharing, mut shared) = (Vec::new(), chances[predicted]);
        for class in order.into_iter().filter(|&class| class != predicted) {
            if chances[class] < shared {
                break;
            }
            sharing.push(class);
            shared += (chances[class] - shared) / (1 + sharing.len()) as f64;
        }
        const LEAD: f64 = 1e-13;
        sharing.iter().for_each(|&class| chances[class] = shared * (1.0 - LEAD));
        chances[predicted] = shared * (1.0 + LEAD * sharing.len() as f64);
        chances
    }
}
