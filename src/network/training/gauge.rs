//! What is read off the last state h during training, on the training points.

use faer::Mat;

use super::course::Reading;
use super::program::Task;
use crate::compute::counts::{EDGES, SIZES};
use crate::compute::ops::interface::{Matrix, Ops};
use crate::error::Result;
use crate::math::{largest, nearest_power_of_two};

/// The summand is counted from this share of its usual size, over this many spans of [`SIZES`].
const LEAST_COUNTED: f64 = 1.0 / 32.0;
const SPANS: usize = 2;

pub struct Gauge {
    pub training_points: usize,
    points: usize,
    /// Each training point's unit, over the largest.
    pub(super) units: Vec<f64>,
    /// On the training points, scaled so that ‖YᵀY‖ is 1.
    labels: Mat<f64>,
    pair: [usize; 2],
    /// What 1 stands for in the pair's product.
    pub pair_unit: f64,
    thresholds: Vec<f64>,
    /// In the last state.
    pub neurons: usize,
}

impl Gauge {
    pub(super) fn new(task: &Task, units: &[f64], neurons: usize) -> Self {
        let &Task { training_points, pair, .. } = task;
        let labels = task.labels.subcols(0, training_points);
        let labels = labels / labels.norm_max().max(f64::MIN_POSITIVE);
        let size = (&labels * labels.transpose()).norm_l2().sqrt().max(f64::MIN_POSITIVE);
        let top = largest(units[..training_points].iter().copied());
        Self {
            training_points,
            points: units.len(),
            units: units[..training_points].iter().map(|unit| unit / top).collect(),
            labels: labels / size,
            pair,
            pair_unit: units[pair[0]] * units[pair[1]],
            thresholds: task.thresholds.clone(),
            neurons,
        }
    }

    /// The summand's thresholds are this times the edges of [`SIZES`], which go on past its last.
    pub fn edge_unit(&self) -> f64 {
        LEAST_COUNTED * nearest_power_of_two(self.pair_unit) / SIZES.edge(0)
    }

    pub(super) fn has_labels(&self) -> bool {
        self.labels.norm_max() > 0.0
    }

    pub(super) fn counts_read(&self) -> usize {
        (SPANS + self.thresholds.len()) * EDGES
    }
}

/// A gauge at work on one group of trials.
pub struct Gauging<'a> {
    gauge: &'a Gauge,
    ops: &'a dyn Ops,
    /// Picks the training points, if there are others.
    selection: Option<Matrix>,
    /// The product of each two points' units.
    units: Matrix,
    labels: Matrix,
    /// Rows of 1 and of −1.
    signs: [Matrix; 2],
    /// h₀ and Q₀.
    start: Option<[Matrix; 2]>,
}

impl<'a> Gauging<'a> {
    pub fn new(gauge: &'a Gauge, ops: &'a dyn Ops) -> Result<Self> {
        let Gauge { training_points: count, points, units, labels, .. } = gauge;
        let selection = (points > count).then(|| ops.given([*points, *count], &|from, to| f64::from(from == to)));
        Ok(Self {
            gauge,
            ops,
            selection: selection.transpose()?,
            units: ops.given([*count; 2], &|i, j| units[i] * units[j])?,
            labels: ops.given([labels.nrows(), *count], &|output, point| labels[(output, point)])?,
            signs: [ops.given([1, *count], &|_, _| 1.0)?, ops.given([1, *count], &|_, _| -1.0)?],
            start: None,
        })
    }

    /// The first call is on h₀.
    pub fn read(&mut self, state: &Matrix, counts_tails: bool, readings: &mut Vec<(Reading, Matrix)>) -> Result<()> {
        let (ops, mean, [plus, minus]) = (self.ops, (state.rows as f64).recip(), &self.signs);
        let state =
            self.selection.as_ref().map_or(Ok(state.clone()), |selection| ops.product(state, selection, 1.0, None))?;
        let squares = |values: &Matrix| ops.column_sums(values, Some(values), 1.0, None);
        let kernel = match &self.start {
            None => {
                readings.push((Reading::SquaredStart, squares(&state)?));
                ops.multiply(&ops.inner(&state, &state, mean, None)?, &self.units, None)?
            }
            Some([first_state, first_kernel]) => {
                // With D = h − h₀, the kernel changes by Dᵀh + h₀ᵀD. The difference of two kernels would lose a lazy change.
                let moved = ops.multiply(first_state, minus, Some(&state))?;
                let change = ops.inner(&moved, &state, mean, Some(&ops.inner(first_state, &moved, mean, None)?))?;
                let change = ops.multiply(&change, &self.units, None)?;
                readings.extend([
                    (Reading::SquaredMovement, squares(&moved)?),
                    (Reading::SquaredChange, squares(&change)?),
                ]);
                ops.multiply(&change, plus, Some(first_kernel))?
            }
        };
        let on_labels =
            ops.column_sums(&ops.product(&self.labels, &kernel, 1.0, None)?, Some(&self.labels), 1.0, None)?;
        readings.extend([(Reading::SquaredKernel, squares(&kernel)?), (Reading::KernelOnLabels, on_labels)]);
        if counts_tails {
            self.count_summands(&state, readings)?;
        }
        self.start.get_or_insert([state, kernel]);
        Ok(())
    }

    /// Of |hᵢhⱼ − Qᵢⱼ|.
    fn count_summands(&self, state: &Matrix, readings: &mut Vec<(Reading, Matrix)>) -> Result<()> {
        let (ops, Gauge { pair, pair_unit, thresholds, .. }) = (self.ops, self.gauge);
        let number = |value: f64| ops.given([1, 1], &|_, _| value);
        let column = |chosen: usize| {
            ops.product(state, &ops.given([state.columns, 1], &|point, _| f64::from(point == chosen))?, 1.0, None)
        };
        let products = ops.multiply(&column(pair[0])?, &column(pair[1])?, None)?;
        let less_mean = ops.column_sums(&products, None, -(state.rows as f64).recip(), None)?;
        let summands = ops.multiply(&products, &number(1.0)?, Some(&less_mean))?;
        let from = |first: f64| {
            ops.count_sizes(&ops.multiply(&summands, &number(pair_unit * SIZES.edge(0) / first)?, None)?, None)
        };
        for span in 0..SPANS {
            readings.push((Reading::Counts, from(self.gauge.edge_unit() * SIZES.edge(span * EDGES))?));
        }
        for &threshold in thresholds {
            readings.push((Reading::CountAtThreshold, from(threshold)?));
        }
        Ok(())
    }
}
