//! From the regression's tallies to errors, paired gaps and verdicts.

use super::OVERFLOWED;
use super::answer::{TestRows, divergence_warnings, is_judged, lead, surrogate_lines, with_baselines};
use super::figures::figures;
use super::moments::THEORY_FEATURES;
use super::parameter::{OF_A_SETTING, Parameter};
use super::plan::RidgePlan;
use super::selection::Selection;
use crate::compute::ridge::settings::{Data, Settings};
use crate::compute::ridge::sweep::{Place, Sweep};
use crate::compute::ridge::tally::{ModelTally, RidgeTally};
use crate::experiment::audit::Audit;
use crate::message::{Message, message};
use crate::model::{Activation, Model};
use crate::report::summary::{Column, Printed};
use crate::report::{Findings, brief, known};
use crate::results::ridge::MATCH_WITHIN;
use crate::results::{ModelGap, RidgeResult, SurrogateVerdict};
use crate::stats::moments::Moments;
use crate::theory::kernel::single_moment;

/// f32 features and fits leave an error of about this share in a mean error.
const ROUNDING: f64 = 3e-6;
/// An exact risk is a difference of terms as large as E y², which are good to this share.
const RISK_ROUNDING: f64 = 1e-7;

pub fn findings(settings: &Settings, selection: Option<&Selection>, plan: &RidgePlan, tally: &RidgeTally) -> Findings {
    let sweep = Sweep::new(settings);
    let empty = vec![ModelTally::default(); sweep.rows()];
    let (mut results, mut audit) = (Vec::new(), Audit::default());
    let exact = settings.data.teachers().iter().filter(|_| settings.test_samples.is_none());
    let risk_roundings: Vec<f64> = exact.map(|teacher| RISK_ROUNDING * single_moment(teacher, 1.0, 2)).collect();
    for dataset in 0..sweep.datasets.len() {
        let stored = tally.get(dataset).filter(|cells| !cells.is_empty()).unwrap_or(&empty);
        let cells = without_overflows(stored, settings.models.len());
        for (row, place) in sweep.places().enumerate() {
            let rivals = Rivals {
                models: &settings.models,
                cells: &cells[row - place.model..][..settings.models.len()],
                test_rows: TestRows::new(settings, plan, sweep.datasets[dataset].train[place.train]),
                floor: risk_roundings.get(sweep.labellings[place.labelling].teacher).copied().unwrap_or(0.0),
            };
            let mut result = rivals.result(place.model, setting(settings, plan, &sweep, dataset, place), &mut audit);
            match plan.tuned.get(dataset).map_or(&[][..], |tuned| &tuned[row]) {
                [] => {}
                &[lambda] => result.lambda_tuned = Some(lambda),
                coefficients => result.coefficients = Some(coefficients.to_vec()),
            }
            result.overflow = (stored[row].overflowed > 0).then_some(OVERFLOWED);
            results.push(result);
        }
    }
    let swept = swept(settings, &results);
    Findings {
        keys: &["n", "m", "k", "theta", "alpha", "lambda", "flip", "input_noise", "teacher", "activation", "model"],
        lead: lead(settings, &results),
        notes: notes(settings, plan, &results, tally),
        warnings: plan
            .warnings
            .iter()
            .cloned()
            .chain(overflow_warnings(&results, &swept))
            .chain(divergence_warnings(settings, &results))
            .chain(audit.warnings())
            .collect(),
        figures: figures(settings, selection, &results, &swept),
        ..Findings::new(results, &columns(settings, &swept))
    }
}

/// The trials that did not overflow are no fair sample, so such a cell is emptied, with the others' gaps to it.
fn without_overflows(cells: &[ModelTally], models: usize) -> Vec<ModelTally> {
    let mut kept = cells.to_vec();
    for row in (0..cells.len()).filter(|&row| cells[row].overflowed > 0) {
        kept[row] = ModelTally::default();
        for rival in &mut kept[row - row % models..][..models] {
            let gaps =
                [&mut rival.gaps, &mut rival.train_gaps].into_iter().filter_map(|gaps| gaps.get_mut(row % models));
            gaps.for_each(|gap| *gap = Moments::default());
        }
    }
    kept
}

fn overflow_warnings(results: &[RidgeResult], swept: &[Parameter]) -> Vec<Message> {
    let warning = |result: &RidgeResult| {
        let setting =
            swept.iter().map(|parameter| format!(", {} = {}", parameter.symbol(), parameter.of(result).printed()));
        Some(message!("{}, {}{}: {}", result.activation, result.model, setting.collect::<String>(), result.overflow?))
    };
    results.iter().filter_map(warning).collect()
}

/// The parameters that the user varied.
fn swept(settings: &Settings, results: &[RidgeResult]) -> Vec<Parameter> {
    let is_derived = |parameter: Parameter| match &settings.data {
        Data::Synthetic { theta, .. } => parameter == Parameter::Theta && theta.is_empty(),
        Data::Real { .. } => matches!(parameter, Parameter::Theta | Parameter::Alpha),
    };
    OF_A_SETTING.into_iter().filter(|&parameter| !is_derived(parameter) && parameter.varies(results)).collect()
}

/// A result that says only which setting, activation and model it is.
fn setting(settings: &Settings, plan: &RidgePlan, sweep: &Sweep, dataset: usize, place: Place) -> RidgeResult {
    let (labelling, measured, dataset) =
        (&sweep.labellings[place.labelling], plan.spikes.get(dataset), &sweep.datasets[dataset]);
    let [theta, alpha] = match (&dataset.thetas[..], &labelling.alphas[..]) {
        (&[theta], &[alpha]) => [Some(theta), Some(alpha)],
        _ => measured.copied().unwrap_or_default(),
    };
    RidgeResult {
        n: dataset.dim,
        m: dataset.train[place.train],
        k: settings.features[place.features],
        theta,
        alpha,
        lambda: settings.lambda[place.lambda],
        teacher: settings.data.teachers().get(labelling.teacher).map(Activation::to_string),
        flip: measured.map(|_| labelling.flip),
        input_noise: measured.map(|_| dataset.input_noise),
        activation: settings.activations[place.activation].to_string(),
        model: settings.models[place.model],
        ..RidgeResult::default()
    }
}

/// Every model at one setting and activation.
struct Rivals<'a> {
    models: &'a [Model],
    cells: &'a [ModelTally],
    /// Rounding leaves at least this in a test error.
    floor: f64,
    test_rows: Option<TestRows>,
}

impl Rivals<'_> {
    fn plain(&self) -> Option<usize> {
        self.models.iter().position(|&model| model == Model::Rfm)
    }

    /// A model's gap to the plain one, and its 95% margin, as shares of the plain one's error.
    fn relative_gap(&self, model: usize, rounding: f64) -> Option<(f64, f64)> {
        let plain = self.plain()?;
        let (gap, size) = (self.cells[model].gaps.get(plain)?, self.cells[plain].test.mean()?);
        Some((gap.mean()? / size, (gap.margin().unwrap_or(f64::INFINITY) + rounding) / size))
    }

    /// The Hermite orders that each surrogate keeps, with its relative gap.
    fn surrogates(&self, rounding: f64) -> impl Iterator<Item = (usize, (f64, f64))> {
        let models = self.models.iter().enumerate();
        models.filter_map(move |(at, model)| Some((model.orders()?, self.relative_gap(at, rounding)?)))
    }

    fn verdict(&self, rounding: f64) -> Option<SurrogateVerdict> {
        let (_, (gap, margin)) = self.surrogates(rounding).find(|&(orders, _)| orders == 2)?;
        Some(match gap.abs() {
            size if size + margin <= MATCH_WITHIN => SurrogateVerdict::EffectivelyLinear,
            size if size - margin > MATCH_WITHIN && gap > 0.0 => SurrogateVerdict::Nonlinear,
            size if size - margin > MATCH_WITHIN => SurrogateVerdict::WorseThanLinear,
            _ => SurrogateVerdict::Undecided,
        })
    }

    fn result(&self, model: usize, setting: RidgeResult, audit: &mut Audit) -> RidgeResult {
        let (cell, plain) = (&self.cells[model], self.plain().filter(|&plain| plain != model));
        let rounding = |errors: &Moments| ROUNDING * errors.mean().unwrap_or(0.0).abs();
        let (train_rounding, test_rounding) = (rounding(&cell.train), rounding(&cell.test) + self.floor);
        let mean = |values: &Moments| known(values.mean());
        let se = |values: &Moments, rounding: f64| known(values.se().map(|se| se.hypot(rounding)));
        // A run that the first release began has training gaps only for the trials added since.
        let is_whole = |gap: &Moments| gap.count == cell.test.count;
        let to_plain =
            |gaps: &[Moments]| plain.and_then(|plain| gaps.get(plain)).copied().filter(is_whole).unwrap_or_default();
        let (gap, train_gap) = (to_plain(&cell.gaps), to_plain(&cell.train_gaps));
        let [covariance_gap, cross_gap] = [0, 1].map(|at| cell.moment_gaps.get(at).copied().unwrap_or_default());
        let matching = self.surrogates(test_rounding).filter(|(_, (gap, _))| gap.abs() <= MATCH_WITHIN);
        let others = self.models.iter().zip(&cell.gaps).filter(|(other, _)| **other != self.models[model]);
        let result = RidgeResult {
            trials: cell.test.count,
            train_mean: mean(&cell.train),
            train_se: se(&cell.train, train_rounding),
            train_mse_mean: mean(&cell.train_mse),
            train_mse_se: se(&cell.train_mse, train_rounding),
            test_mean: mean(&cell.test),
            test_se: known(audit.error("some test errors", cell.test.se(), test_rounding)),
            eta_mean: mean(&cell.eta),
            eta_se: se(&cell.eta, 0.0),
            correlation: mean(&cell.correlation),
            gap: mean(&gap),
            gap_se: se(&gap, test_rounding),
            train_gap: mean(&train_gap),
            train_gap_se: se(&train_gap, train_rounding),
            relative_gap: known(plain.and(self.relative_gap(model, test_rounding)).map(|(gap, _)| gap)),
            verdict: self.verdict(test_rounding),
            matching_degree: matching.map(|(orders, _)| orders - 1).min(),
            test_theory: mean(&cell.theory),
            test_theory_se: se(&cell.theory, 0.0),
            covariance_gap: mean(&covariance_gap),
            covariance_gap_se: se(&covariance_gap, 0.0),
            cross_gap: mean(&cross_gap),
            cross_gap_se: se(&cross_gap, 0.0),
            lambda_tuned: cell.ln_penalty.mean().map(f64::exp),
            bias_tuned: cell.bias.mean(),
            trials_in_f64: cell.in_f64,
            gaps: others
                .map(|(&against, gap)| ModelGap { against, gap: mean(gap), gap_se: se(gap, test_rounding) })
                .collect(),
            ..setting
        };
        with_baselines(result, cell, test_rounding, self.test_rows)
    }
}

fn columns(settings: &Settings, swept: &[Parameter]) -> Vec<Column<RidgeResult>> {
    let of_parameter =
        |&parameter: &Parameter| Column::new(parameter.symbol(), move |r: &RidgeResult| parameter.of(r).printed());
    let mut columns: Vec<_> = swept.iter().map(of_parameter).collect();
    columns.extend([
        Column::new("activation", |r: &RidgeResult| r.activation.clone()),
        Column::new("model", |r: &RidgeResult| r.model.to_string()),
        Column::new("training error", |r: &RidgeResult| (r.train_mean, r.train_se)),
        Column::new("test error", |r: &RidgeResult| (r.test_mean, r.test_se)),
    ]);
    let (is_real, has_classes) = (settings.data.is_real(), settings.classes > 0);
    if is_real {
        columns.push(Column::new("plain ridge's", |r: &RidgeResult| (r.linear_test_mean, r.linear_test_se)));
    }
    if has_classes {
        columns.push(Column::new("accuracy", |r: &RidgeResult| (r.accuracy_mean, r.accuracy_se)));
        columns.push(Column::new("plain ridge's", |r: &RidgeResult| (r.linear_accuracy_mean, r.linear_accuracy_se)));
    }
    let is_judged = move |model: Model| is_judged(is_real, model);
    if settings.models.iter().any(|&model| is_judged(model)) {
        columns.extend([
            Column::new("gap to linear", |r: &RidgeResult| (r.linear_gap, r.linear_gap_se)),
            Column::new("beats it", move |r: &RidgeResult| r.beats_linear.filter(|_| is_judged(r.model))),
        ]);
    }
    if !is_real || settings.models.len() > 1 && settings.models.contains(&Model::Rfm) {
        columns.push(Column::new("gap to rfm", |r: &RidgeResult| (r.gap, r.gap_se)));
    }
    if settings.is_about_spikes() {
        columns.push(Column::new("η", |r: &RidgeResult| r.eta_mean));
    }
    if settings.theory {
        columns.push(Column::new("theory (approx.)", |r: &RidgeResult| r.test_theory));
    }
    if settings.moment_gaps {
        columns.push(Column::new("covariance gap", |r: &RidgeResult| (r.covariance_gap, r.covariance_gap_se)));
        columns.push(Column::new("cross gap", |r: &RidgeResult| (r.cross_gap, r.cross_gap_se)));
    }
    if !swept.is_empty() && settings.is_about_spikes() {
        columns.push(Column::new("against its surrogate", |r: &RidgeResult| r.verdict.map(String::from)));
        columns.push(Column::new("degree", |r: &RidgeResult| r.matching_degree));
    }
    columns
}

fn notes(settings: &Settings, plan: &RidgePlan, results: &[RidgeResult], tally: &RidgeTally) -> Vec<Message> {
    let mut notes = plan.notes.clone();
    if settings.data.is_real() && settings.train.len() == 1 && settings.features.len() == 1 {
        notes.push(message!(
            "Each trial trains {} features on {} rows, and tests on others. The rows are split at random, so in a time series this measures filling in, and not forecasting.",
            results[0].k,
            results[0].m
        ));
    }
    notes.extend(surrogate_lines(settings, results).into_iter().filter(|_| settings.data.is_real()));
    if let Some([Some(theta), Some(alpha)]) =
        plan.spikes.first().filter(|_| settings.data.largest_dim() > 1 && settings.is_about_spikes())
    {
        notes.push(message!("The data's own spike has θ = {} and alignment α = {}.", brief(*theta), brief(*alpha)));
    }
    notes.extend(settings.models.iter().any(|model| matches!(model, Model::NoisyPoly(_))).then(|| {
        "rfm is the random features. noisy-poly-L keeps their Hermite terms below degree L and puts noise in place of the \
         rest, so noisy-poly-4 is the cubic surrogate."
            .into()
    }));
    let in_f64: u64 = tally.iter().flatten().map(|cell| cell.in_f64).sum();
    notes.extend((in_f64 > 0).then(|| message!("f32 was too coarse for {in_f64} fits, which were redone in f64.")));
    let inexact: u64 = tally.iter().filter_map(|cells| cells.first()).map(|cell| cell.inexact).sum();
    if inexact > 0 {
        let rough = if settings.theory || settings.moment_gaps { ", and theory and moment gaps are rough" } else { "" };
        notes.push(message!(
            "In {inexact} draws the features were too nearly parallel for the exact moments, so the test error comes from sampled rows{rough}."
        ));
    }
    notes.extend(settings.lambda.contains(&0.0).then(|| "At λ = 0 the fit is the minimum-norm solution.".into()));
    notes.extend(settings.theory.then(|| {
        message!("The theory column is the deterministic equivalent, which approximates the test error. It is given for up to {THEORY_FEATURES} features.")
    }));
    notes
}
