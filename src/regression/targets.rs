//! What is fitted at each training point, and how the points are left out.
//!
//! Equal rows make one point, which has their mean label and a noise that is so much smaller. That changes no prediction.

use std::ops::Range;

use faer::{Mat, MatRef};

use super::labelled::Labelled;
use super::scores::Row;
use crate::math::linalg::Cholesky;

/// Classes are left out in at least this many folds, so that little is lost to training, of about this many groups at most.
const FEWEST_FOLDS: usize = 10;
const LARGEST_FOLD: usize = 240;

/// Predictions at some points.
#[derive(Clone, Default)]
pub struct Guess {
    /// For each point, one for each output.
    pub means: Vec<f64>,
    /// A new label's, before they are scaled to the left-out residuals.
    pub variances: Vec<f64>,
}

impl Guess {
    pub fn extend(&mut self, later: Self) {
        self.means.extend(later.means);
        self.variances.extend(later.variances);
    }
}

/// Points come fold by fold, and in a fold group by group.
#[derive(Clone)]
pub struct Targets {
    /// Each point's rows.
    pub counts: Vec<f64>,
    /// For each point, its mean target in each output.
    pub means: Mat<f64>,
    /// ȳ, for each output.
    pub offsets: Vec<f64>,
    pub folds: Vec<Range<usize>>,
}

/// Labelled rows in that order.
pub struct Training {
    pub targets: Targets,
    /// For each point, its first row in the table.
    pub firsts: Vec<usize>,
    /// The points in each group.
    pub group_sizes: Vec<usize>,
    /// For each of [`Labelled::rows`].
    pub rows: Vec<Row>,
}

/// The first row of each group in each fold.
///
/// Leaving out one row would make its class the rarest, and put the accuracy on noise far below chance. So a fold holds
/// the classes in the proportions of the whole, and about two groups of the rarest.
fn folds(labelled: &Labelled) -> Vec<Vec<usize>> {
    let mut firsts = labelled.firsts.clone();
    firsts.sort_by_key(|&first| labelled.class_of(first));
    let classes = || firsts.chunk_by(|&a, &b| labelled.class_of(a) == labelled.class_of(b)).map(<[usize]>::len);
    let count = match (labelled.coding.has_classes(), classes().min().zip(classes().max())) {
        (true, Some((rarest, commonest))) => {
            (rarest / 2).max(commonest.clamp(2, FEWEST_FOLDS)).max(firsts.len().div_ceil(LARGEST_FOLD))
        }
        _ => firsts.len(),
    };
    (0..count).map(|fold| firsts[fold..].iter().copied().step_by(count).collect()).collect()
}

impl Training {
    /// There must be two groups or more.
    pub fn new(labelled: &Labelled) -> Self {
        let (mut points, mut group_sizes, mut spans) = (Vec::new(), Vec::new(), Vec::new());
        let (folds, mut places) = (folds(labelled), vec![[0; 2]; labelled.labels.len()]);
        for fold in &folds {
            let start = points.len();
            for first in fold {
                let group = points.len();
                for rows in labelled.points_of(first) {
                    rows.iter().for_each(|&row| places[row] = [points.len(), group]);
                    points.push(rows);
                }
                group_sizes.push(points.len() - group);
            }
            spans.push(start..points.len());
        }
        let mean = |point: usize, output: usize| {
            let each = points[point].iter().map(|&row| labelled.coding.target(labelled.label(row), output));
            each.sum::<f64>() / points[point].len() as f64
        };
        let (counts, means) = (
            points.iter().map(|rows| rows.len() as f64).collect(),
            Mat::from_fn(points.len(), labelled.coding.fitted(), mean),
        );
        let row =
            |&row: &usize| Row { point: places[row][0], group: places[row][1], label: labelled.labels[row].clone() };
        Self {
            targets: Targets::new(counts, means, spans),
            firsts: points.iter().map(|rows| rows[0]).collect(),
            group_sizes,
            rows: labelled.rows.iter().map(row).collect(),
        }
    }
}

impl Targets {
    pub fn new(counts: Vec<f64>, means: Mat<f64>, folds: Vec<Range<usize>>) -> Self {
        let mut targets = Self { counts, means, offsets: Vec::new(), folds };
        targets.offsets = targets.means.col_iter().map(|column| targets.average(column.iter().copied())).collect();
        targets
    }

    pub fn len(&self) -> usize {
        self.counts.len()
    }

    pub fn outputs(&self) -> usize {
        self.offsets.len()
    }

    /// Those of one fold in so many, with their points.
    pub fn thinned(&self, every: usize) -> (Self, Vec<usize>) {
        let (mut points, mut folds) = (Vec::new(), Vec::new());
        for fold in self.folds.iter().step_by(every.min(self.folds.len() - 1)) {
            folds.push(points.len()..points.len() + fold.len());
            points.extend(fold.clone());
        }
        let means = Mat::from_fn(points.len(), self.outputs(), |at, output| self.means[(points[at], output)]);
        (Self::new(points.iter().map(|&point| self.counts[point]).collect(), means, folds), points)
    }

    /// Over rows, where each point has one value.
    pub fn average(&self, values: impl Iterator<Item = f64>) -> f64 {
        self.counts.iter().zip(values).map(|(count, value)| count * value).sum::<f64>()
            / self.counts.iter().sum::<f64>()
    }

    /// The mean squared error of these predictions, less the variance among equal rows.
    pub fn error(&self, predicted: &[f64]) -> f64 {
        let squares = |(means, predicted): (faer::RowRef<'_, f64>, &[f64])| {
            means.iter().zip(predicted).map(|(mean, value)| (mean - value).powi(2)).sum::<f64>()
        };
        self.average(self.means.row_iter().zip(predicted.chunks(self.outputs())).map(squares)) / self.outputs() as f64
    }

    /// For each fold, how far the mean label of the rows outside it lies above ȳ, in each output.
    pub fn shifts_without_folds(&self) -> impl Iterator<Item = Vec<f64>> {
        let rows: f64 = self.counts.iter().sum();
        self.folds.iter().map(move |fold| {
            let outside = rows - self.counts[fold.clone()].iter().sum::<f64>();
            let pull =
                |point: usize, output: usize| self.counts[point] * (self.offsets[output] - self.means[(point, output)]);
            (0..self.outputs())
                .map(|output| fold.clone().map(|point| pull(point, output)).sum::<f64>() / outside)
                .collect()
        })
    }

    /// A fold's predictions from all the other points. `None` if the arithmetic fails.
    ///
    /// For a model under which the points' labels r have the precision Q, a fold G has the residuals (Q_GG)⁻¹(Qr)_G, with
    /// the covariance (Q_GG)⁻¹. `pulls` are (Qr)_G. `own_variance` is what a row of a point does not share with its equals.
    pub fn left_out(
        &self,
        fold: &Range<usize>,
        precision: MatRef<'_, f64>,
        pulls: MatRef<'_, f64>,
        own_variance: impl Fn(usize) -> f64,
    ) -> Option<Guess> {
        let factor = Cholesky::new(fold.len(), 0.0, |i, j| precision[(i, j)])?;
        let (residuals, covariance) =
            (factor.solve(pulls), factor.solve(Mat::identity(fold.len(), fold.len()).as_ref()));
        let mut guess = Guess::default();
        for (at, point) in fold.clone().enumerate() {
            guess.means.extend((0..self.outputs()).map(|output| self.means[(point, output)] - residuals[(at, output)]));
            guess.variances.push(covariance[(at, at)] + own_variance(point) * (1.0 - self.counts[point].recip()));
        }
        guess.means.iter().chain(&guess.variances).all(|value| value.is_finite()).then_some(guess)
    }
}
