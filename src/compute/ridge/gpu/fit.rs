//! The ridge fit in f32 on the device, and the evidence on which the host accepts it.
//!
//! The Gram matrix and its factor are rough, but each step of iterative refinement takes its
//! residual from the features themselves. The size of the last steps shows the error that is left.

use crate::backend::gpu::{Readings, Recorder};
use crate::compute::cholesky::Cholesky;
use crate::compute::combine::combine;
use crate::compute::dots::dots;
use crate::compute::features::transpose;
use crate::compute::product::{Finish, Product};
use crate::compute::ridge::solver::is_nearly_singular;
use crate::compute::ridge::synthetic::LinearFit;
use crate::compute::ridge::tally::Errors;
use crate::compute::risk::Moments;
use crate::compute::stack::{Fetched, Stack};
use crate::error::Result;
use crate::theory::hermite::Series;

const REFINEMENTS: usize = 3;
/// The last step may be this large, relatively, if it is a third of the one before or less.
const CONVERGING_BELOW: f64 = 1e-4;
/// Steps this small are the rounding of the residuals, and need not shrink.
const CONVERGED_BELOW: f64 = 1e-5;
/// The exact risk is a difference of terms that f32 gives to a few parts in 1e7. Below this share
/// of them, it may be off by 1e-4 of itself.
const RISK_RESOLVED_ABOVE: f64 = 5e-3;
/// The mean squares of features, and the penalties, that f32 has room for.
const MODERATE: std::ops::RangeInclusive<f64> = 1e-16..=1e20;

/// The rows of what comes back for each fit. All but the last have a column for each labelling.
#[derive(Clone, Copy)]
enum Row {
    /// Squared lengths.
    Readout,
    Residual,
    Solution,
    LastStep,
    StepBefore,
    ReadoutStep,
    /// The test rows' squared residual, ω·(Kω − 2c) for centred features, or a linear readout's beyond its leading axes.
    Test,
    /// For the exact risk, ω times the features' means, and the sum of their variances.
    MeanPrediction,
    Variances,
    /// The Gram matrix's trace, and its weak pivots.
    Health,
}

/// How the test error is found.
pub enum Test {
    /// The test rows' features, transposed, and their labels.
    Sampled {
        features: Stack,
        labels: Stack,
        /// Whether each row's residuals come back, to be counted.
        has_classes: bool,
    },
    Exact(Moments),
    /// The host finds it from a [`LinearFit`].
    Linear {
        leading_axes: usize,
    },
}

impl Test {
    /// For the first `k` features and some labellings.
    pub fn part(&self, k: usize, labellings: std::ops::Range<usize>) -> Self {
        match self {
            Self::Sampled { features, labels, has_classes } => Self::Sampled {
                has_classes: *has_classes,
                features: features.corner(k, features.columns),
                labels: labels.part(0..labels.rows, labellings),
            },
            Self::Exact(moments) => Self::Exact(moments.part(k, labellings)),
            &Self::Linear { leading_axes } => Self::Linear { leading_axes },
        }
    }
}

/// Feature matrices R of one size, with their Gram matrices in primal or dual form, whichever is smaller.
pub struct Solver {
    features: Stack,
    gram: Stack,
    /// With an intercept, a column of the means that have been taken from the features.
    means: Option<Stack>,
}

/// Each row less `row`.
fn less_row(recorder: &mut Recorder<'_>, matrices: &Stack, row: &Stack) -> Result<Stack> {
    let ones = Stack::upload(recorder, [1, 1, matrices.rows], |_, _, _| 1.0)?;
    Product::new(&ones, row).finish(Finish::TakeFrom(matrices)).record(recorder)
}

/// Each column less its mean, and a row of those means.
fn centred(recorder: &mut Recorder<'_>, matrices: &Stack) -> Result<(Stack, Stack)> {
    let ones = Stack::upload(recorder, [1, matrices.rows, 1], |_, _, _| 1.0)?;
    let means = Product::new(&ones, matrices).weighted((matrices.rows as f64).recip()).record(recorder)?;
    Ok((less_row(recorder, matrices, &means)?, means))
}

impl Solver {
    pub fn record(recorder: &mut Recorder<'_>, features: Stack) -> Result<Self> {
        let gram =
            Product::gram(if features.columns <= features.rows { (&features).into() } else { features.transposed() })
                .record(recorder)?;
        Ok(Self { features, gram, means: None })
    }

    pub fn with_intercept(recorder: &mut Recorder<'_>, features: &Stack) -> Result<Self> {
        let (features, means) = centred(recorder, features)?;
        let means = Some(transpose(recorder, &means)?);
        Ok(Self { means, ..Self::record(recorder, features)? })
    }

    fn is_primal(&self) -> bool {
        self.features.columns <= self.features.rows
    }

    /// Rᵀ times some columns.
    fn back(&self, recorder: &mut Recorder<'_>, columns: &Stack) -> Result<Stack> {
        Product::new(&self.features, columns).record(recorder)
    }

    /// y − Rω.
    fn residuals(&self, recorder: &mut Recorder<'_>, labels: &Stack, readouts: &Stack) -> Result<Stack> {
        Product::new(self.features.transposed(), readouts).finish(Finish::TakeFrom(labels)).record(recorder)
    }

    fn readouts(&self, recorder: &mut Recorder<'_>, solution: &Stack) -> Result<Stack> {
        if self.is_primal() { Ok(solution.clone()) } else { self.back(recorder, solution) }
    }

    /// Fits every matrix, with a λ for each, to its trial's labels.
    pub fn fit(&self, recorder: &mut Recorder<'_>, lambdas: &[f64], labels: &Stack, test: &Test) -> Result<Evidence> {
        let [count, m, k] = self.features.shape();
        let centred = self.means.as_ref().map(|_| centred(recorder, labels)).transpose()?;
        let labels = centred.as_ref().map_or(labels, |(labels, _)| labels);
        let penalty = |nth: usize, _, _| (m as f64 * lambdas[nth]).clamp(*MODERATE.start(), *MODERATE.end()) as f32;
        let penalties = Stack::upload(recorder, [count, 1, 1], penalty)?;
        let factor = Cholesky::record(recorder, &self.gram, &penalties)?;
        let out = Stack::blank(recorder, [count, Row::Health as usize + 1, labels.columns.max(2)])?;
        let square = |recorder: &mut Recorder<'_>, columns: &Stack, row: Row| {
            dots(recorder, columns, columns, &out, row as usize)
        };

        let mut solution = match self.is_primal() {
            true => self.back(recorder, labels)?,
            false => combine(recorder, count, [(1.0, labels), (0.0, labels)], None)?,
        };
        factor.solve(recorder, &solution)?;
        let mut readouts = self.readouts(recorder, &solution)?;
        for steps_left in (0..REFINEMENTS).rev() {
            let residuals = self.residuals(recorder, labels, &readouts)?;
            let right_side = if self.is_primal() { self.back(recorder, &residuals)? } else { residuals };
            let step = combine(recorder, count, [(1.0, &right_side), (-1.0, &solution)], Some(&penalties))?;
            factor.solve(recorder, &step)?;
            solution = combine(recorder, count, [(1.0, &solution), (1.0, &step)], None)?;
            if steps_left == 1 {
                square(recorder, &step, Row::StepBefore)?;
            } else if steps_left == 0 {
                square(recorder, &step, Row::LastStep)?;
                // A dual solution can be large and right while Rᵀ times it is mostly rounding.
                let afresh = self.readouts(recorder, &solution)?;
                let moved = combine(recorder, count, [(1.0, &afresh), (-1.0, &readouts)], None)?;
                square(recorder, &moved, Row::ReadoutStep)?;
            }
            // A dual readout takes each step itself, so that the next residual corrects its rounding too.
            readouts = match self.is_primal() {
                true => solution.clone(),
                false => Product::new(&self.features, &step).finish(Finish::Add(1.0, &readouts)).record(recorder)?,
            };
        }
        // The dual residual is mλ times the solution, which has no cancellation in it.
        let residuals = match self.is_primal() {
            true => self.residuals(recorder, labels, &readouts)?,
            false => combine(recorder, count, [(0.0, &solution), (1.0, &solution)], Some(&penalties))?,
        };
        square(recorder, &readouts, Row::Readout)?;
        square(recorder, &residuals, Row::Residual)?;
        square(recorder, &solution, Row::Solution)?;
        square(recorder, &factor.health, Row::Health)?;
        let intercept = |(means, (_, label_means)): (&Stack, &(Stack, Stack))| {
            Product::new(means, &readouts).finish(Finish::TakeFrom(label_means)).record(recorder)
        };
        let intercepts = self.means.as_ref().zip(centred.as_ref()).map(intercept).transpose()?;
        let (mut linear, mut test_residuals) = (None, None);
        let test_rows = match test {
            &Test::Linear { leading_axes } => {
                let (axes, columns) = (leading_axes.min(k), readouts.columns);
                square(recorder, &readouts.part(axes..k, 0..columns), Row::Test)?;
                // A copy, since fetching a corner would bring back all that lies between its rows.
                let leading = readouts.corner(axes, columns);
                let leading = combine(recorder, count, [(1.0, &leading), (0.0, &leading)], None)?.fetch(recorder)?;
                let label_means = centred.as_ref().map(|(_, means)| means.fetch(recorder)).transpose()?;
                linear = label_means.map(|label_means| LinearReadings { axes, leading, label_means });
                None
            }
            Test::Sampled { features, labels, has_classes } => {
                let labels = intercepts
                    .as_ref()
                    .map_or(Ok(labels.clone()), |intercepts| less_row(recorder, labels, intercepts))?;
                let missed = Product::new(features, &readouts).finish(Finish::TakeFrom(&labels)).record(recorder)?;
                square(recorder, &missed, Row::Test)?;
                test_residuals = has_classes.then(|| missed.fetch(recorder)).transpose()?;
                Some(labels.rows)
            }
            Test::Exact(Moments { covariance, cross, means, deviations }) => {
                let pull = Product::new(covariance, &readouts).finish(Finish::Add(-2.0, cross)).record(recorder)?;
                dots(recorder, &readouts, &pull, &out, Row::Test as usize)?;
                dots(recorder, &readouts, means, &out, Row::MeanPrediction as usize)?;
                square(recorder, deviations, Row::Variances)?;
                None
            }
        };
        let intercepts = intercepts.map(|intercepts| intercepts.fetch(recorder)).transpose()?;
        Ok(Evidence { numbers: out.fetch(recorder)?, intercepts, linear, test_residuals, m, k, test_rows })
    }
}

/// A few numbers for each fit, on their way back to the host.
pub struct Evidence {
    numbers: Fetched,
    intercepts: Option<Fetched>,
    /// These two only if the test asked for them.
    linear: Option<LinearReadings>,
    test_residuals: Option<Fetched>,
    m: usize,
    k: usize,
    test_rows: Option<usize>,
}

struct LinearReadings {
    axes: usize,
    leading: Fetched,
    label_means: Fetched,
}

/// One fit among the [`Evidence`].
pub struct Claim<'a> {
    pub matrix: usize,
    pub column: usize,
    pub lambda: f64,
    /// What the labels were divided by.
    pub unit: f64,
    /// For synthetic data.
    pub teacher: Option<&'a Series>,
}

impl Evidence {
    pub fn intercept(&self, readings: &Readings, claim: &Claim<'_>) -> f64 {
        self.intercepts.as_ref().map_or(0.0, |all| claim.unit * all.entry(readings, claim.matrix, 0, claim.column))
    }

    pub fn linear_fit(&self, readings: &Readings, claim: &Claim<'_>) -> Option<LinearFit> {
        let LinearReadings { axes, leading, label_means } = self.linear.as_ref()?;
        let get = |from: &Fetched, row: usize| claim.unit * from.entry(readings, claim.matrix, row, claim.column);
        Some(LinearFit {
            leading: (0..*axes).map(|axis| get(leading, axis)).collect(),
            rest_squared: claim.unit * get(&self.numbers, Row::Test as usize),
            intercept: self.intercept(readings, claim),
            label_mean: get(label_means, 0),
        })
    }

    /// Empty unless the test asked for them.
    pub fn test_residuals(&self, readings: &Readings, claim: &Claim<'_>) -> Vec<f64> {
        let entries = |(all, rows): (&Fetched, usize)| {
            (0..rows).map(|row| claim.unit * all.entry(readings, claim.matrix, row, claim.column)).collect()
        };
        self.test_residuals.as_ref().zip(self.test_rows).map_or(Vec::new(), entries)
    }

    /// Whether f32 was fine enough for the fit. No comparison with NaN holds, so overflow fails too.
    pub fn holds(&self, readings: &Readings, claim: &Claim<'_>) -> bool {
        let entry = |row: Row, column: usize| self.numbers.entry(readings, claim.matrix, row as usize, column);
        let (get, m) = (|row: Row| entry(row, claim.column), self.m as f64);
        let (mean_square, weak_pivots) = (entry(Row::Health, 0) / (m * self.k as f64), entry(Row::Health, 1));
        let in_range = MODERATE.contains(&mean_square) && MODERATE.contains(&(m * claim.lambda));
        let factored = in_range && weak_pivots == 0.0 && !is_nearly_singular(claim.lambda, self.k, mean_square);

        let within = |step: Row, share: f64, whole: Row| get(step) <= share * share * get(whole);
        let shrinking =
            within(Row::LastStep, 1.0 / 3.0, Row::StepBefore) && within(Row::LastStep, CONVERGING_BELOW, Row::Solution);
        let converged = (shrinking || within(Row::LastStep, CONVERGED_BELOW, Row::Solution))
            && within(Row::ReadoutStep, CONVERGING_BELOW, Row::Readout);
        factored && converged
    }

    /// `None` if f32 was not fine enough for the fit, or for its test error.
    pub fn errors(&self, readings: &Readings, claim: &Claim<'_>) -> Option<Errors> {
        let (get, m) =
            (|row: Row| self.numbers.entry(readings, claim.matrix, row as usize, claim.column), self.m as f64);
        let mean_square = self.numbers.entry(readings, claim.matrix, Row::Health as usize, 0) / (m * self.k as f64);
        let square = claim.unit * claim.unit;
        let (readout, train_mse) = (square * get(Row::Readout), square * get(Row::Residual) / m);
        let (test, resolved) = match self.test_rows {
            Some(rows) => (square * get(Row::Test) / rows as f64, true),
            None => {
                let (teacher, intercept) = (claim.teacher?, self.intercept(readings, claim));
                let bias = teacher.coefficient(0) - intercept - claim.unit * get(Row::MeanPrediction);
                let risk = bias * bias + teacher.residual(1) + square * get(Row::Test);
                let spread = teacher.residual(1) + readout * get(Row::Variances) / self.k as f64;
                (
                    risk,
                    risk >= RISK_RESOLVED_ABOVE
                        * (spread + bias.abs() * ((readout * mean_square).sqrt() + intercept.abs())),
                )
            }
        };
        let train = train_mse + claim.lambda * readout;
        (self.holds(readings, claim) && resolved && (train + test).is_finite()).then_some(Errors {
            train,
            train_mse,
            test: test.into(),
            in_f64: false,
        })
    }
}
