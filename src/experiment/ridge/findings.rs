//! From the regression's tallies to errors, paired gaps and verdicts.

use serde_json::{Value, json};

use super::moments::THEORY_FEATURES;
use super::sweep::{Data, Place, Sweep};
use super::tally::{Cell, RidgeTally};
use super::{Model, Plan, Settings, figures};
use crate::experiment::audit::Audit;
use crate::report::{Column, Findings, Record, brief, extend};
use crate::stats::moments::Moments;
use crate::theory::kernel::single_moment;

/// A surrogate matches if its test error is within this share of the plain model's.
pub const MATCH_WITHIN: f64 = 0.05;
/// f32 features and fits leave an error of about this share in a mean error.
const ROUNDING: f64 = 3e-6;
/// An exact risk is a difference of terms as large as E y², which are good to this share.
const RISK_ROUNDING: f64 = 1e-7;
/// Every field that a sweep can vary, with its symbol.
pub const PARAMETERS: [(&str, &str); 9] = [
    ("n", "n"),
    ("m", "m"),
    ("k", "k"),
    ("theta", "θ"),
    ("alpha", "α"),
    ("lambda", "λ"),
    ("flip", "flip"),
    ("input_noise", "noise"),
    ("teacher", "teacher"),
];

pub fn findings(settings: &Settings, plan: &Plan, tally: &RidgeTally) -> Findings {
    let sweep = Sweep::new(settings);
    let empty = vec![Cell::default(); sweep.rows()];
    let (mut results, mut audit) = (Vec::new(), Audit::default());
    let exact = settings.data.teachers().iter().filter(|_| settings.test_samples.is_none());
    let risk_roundings: Vec<f64> = exact.map(|teacher| RISK_ROUNDING * single_moment(teacher, 1.0, 2)).collect();
    for scene in 0..sweep.scenes.len() {
        let cells = tally.get(scene).filter(|cells| !cells.is_empty()).unwrap_or(&empty);
        for (row, place) in sweep.places().enumerate() {
            let mut result = setting(settings, plan, &sweep, scene, place);
            let (rivals, teacher) =
                (&cells[row - place.model..][..settings.models.len()], sweep.labellings[place.labelling].teacher);
            let floor = risk_roundings.get(teacher).copied().unwrap_or(0.0);
            extend(&mut result, errors(settings, rivals, place.model, floor, &mut audit));
            if let Some(tuned) = plan.tuned.get(scene).map(|tuned| &tuned[row]).filter(|tuned| !tuned.is_empty()) {
                extend(
                    &mut result,
                    if tuned.len() == 1 { json!({"lambda_tuned": tuned[0]}) } else { json!({"coefficients": tuned}) },
                );
            }
            results.push(result);
        }
    }
    let swept = swept(settings, &results);
    let (notes, columns) = (notes(settings, plan, &results, tally), columns(settings, &swept));
    let keys = &["n", "m", "k", "theta", "alpha", "lambda", "flip", "input_noise", "teacher", "activation", "model"];
    Findings {
        figures: figures::figures(settings, &results, &swept),
        results,
        keys,
        columns,
        notes,
        warnings: plan.warnings.iter().cloned().chain(audit.warnings()).collect(),
        ..Findings::default()
    }
}

/// The parameters that the user varied.
fn swept(settings: &Settings, results: &[Value]) -> Vec<(&'static str, &'static str)> {
    let derived = |field: &str| match &settings.data {
        Data::Synthetic { theta, .. } => field == "theta" && theta.is_empty(),
        Data::Real { .. } => ["theta", "alpha"].contains(&field),
    };
    PARAMETERS
        .into_iter()
        .filter(|(field, _)| !derived(field) && results.iter().any(|result| result[field] != results[0][field]))
        .collect()
}

fn setting(settings: &Settings, plan: &Plan, sweep: &Sweep, scene: usize, place: Place) -> Value {
    let (labelling, measured, scene) =
        (&sweep.labellings[place.labelling], plan.spikes.get(scene), &sweep.scenes[scene]);
    let [theta, alpha] = match (&scene.thetas[..], &labelling.alphas[..]) {
        (&[theta], &[alpha]) => [Some(theta), Some(alpha)],
        _ => measured.copied().unwrap_or_default(),
    };
    json!({
        "n": scene.dim,
        "m": scene.train[place.train],
        "k": settings.features[place.features],
        "theta": theta,
        "alpha": alpha,
        "lambda": settings.lambda[place.lambda],
        "teacher": settings.data.teachers().get(labelling.teacher),
        "flip": measured.map(|_| labelling.flip),
        "input_noise": measured.map(|_| scene.input_noise),
        "activation": settings.activations[place.activation],
        "model": settings.models[place.model],
    })
}

/// `rivals` holds every model at one setting and activation. Rounding leaves at least `floor` in a test error.
fn errors(settings: &Settings, rivals: &[Cell], model: usize, floor: f64, audit: &mut Audit) -> Value {
    let (cell, plain) = (&rivals[model], settings.models.iter().position(|&model| model == Model::Rfm));
    let rounding = |errors: &Moments| ROUNDING * errors.mean().unwrap_or(0.0).abs();
    let (train_rounding, test_rounding) = (rounding(&cell.train), rounding(&cell.test) + floor);
    let widened = |errors: &Moments, rounding: f64| errors.se().map(|se| se.hypot(rounding));
    let train_gap = plain.filter(|&plain| plain != model).and_then(|plain| cell.train_gaps.get(plain));
    // A model's gap to the plain one, and its 95% margin, as shares of the plain one's error.
    let relative = |model: usize| {
        let (gap, size) = (rivals[model].gaps.get(plain?)?, rivals[plain?].test.mean()?);
        Some((gap.mean()? / size, (gap.margin().unwrap_or(f64::INFINITY) + test_rounding) / size))
    };
    let surrogates =
        || settings.models.iter().enumerate().filter_map(|(at, model)| Some((model.orders()?, relative(at)?)));
    let verdict = surrogates().find(|&(orders, _)| orders == 2).map(|(_, (gap, margin))| match gap.abs() {
        size if size + margin <= MATCH_WITHIN => "effectively linear",
        size if size - margin > MATCH_WITHIN && gap > 0.0 => "nonlinear",
        size if size - margin > MATCH_WITHIN => "worse than linear",
        _ => "undecided",
    });
    let gap = plain.filter(|&plain| plain != model).and_then(|plain| cell.gaps.get(plain));
    let others = settings.models.iter().zip(&cell.gaps).filter(|(other, _)| **other != settings.models[model]);
    let moment_gap = |at: usize| cell.moment_gaps.get(at).copied().unwrap_or_default();
    json!({
        "trials": cell.test.count,
        "train_mean": cell.train.mean(),
        "train_se": widened(&cell.train, train_rounding),
        "train_mse_mean": cell.train_mse.mean(),
        "train_mse_se": widened(&cell.train_mse, train_rounding),
        "test_mean": cell.test.mean(),
        "test_se": audit.error("some test errors", cell.test.se(), test_rounding),
        "eta_mean": cell.eta.mean(),
        "eta_se": cell.eta.se(),
        "correlation": cell.correlation.mean(),
        "gap": gap.and_then(|gap| gap.mean()),
        "gap_se": gap.and_then(|gap| widened(gap, test_rounding)),
        "train_gap": train_gap.and_then(|gap| gap.mean()),
        "train_gap_se": train_gap.and_then(|gap| widened(gap, train_rounding)),
        "relative_gap": gap.and(relative(model)).map(|(gap, _)| gap),
        "verdict": verdict,
        "matching_degree": surrogates().filter(|(_, (gap, _))| gap.abs() <= MATCH_WITHIN).map(|(orders, _)| orders - 1).min(),
        "test_theory": cell.theory.mean(),
        "test_theory_se": cell.theory.se(),
        "covariance_gap": moment_gap(0).mean(),
        "covariance_gap_se": moment_gap(0).se(),
        "cross_gap": moment_gap(1).mean(),
        "cross_gap_se": moment_gap(1).se(),
        "trials_in_f64": cell.in_f64,
        "gaps": others.map(|(other, gap)| json!({"against": other, "gap": gap.mean(), "gap_se": widened(gap, test_rounding)})).collect::<Vec<_>>(),
    })
}

fn columns(settings: &Settings, swept: &[(&'static str, &'static str)]) -> Vec<Column> {
    let mut columns: Vec<Column> = swept.iter().map(|&(field, symbol)| Column::new(symbol, field)).collect();
    columns.extend([
        Column::new("activation", "activation"),
        Column::new("model", "model"),
        Column::with_error("training error", "train_mean", "train_se"),
        Column::with_error("test error", "test_mean", "test_se"),
        Column::with_error("gap to rfm", "gap", "gap_se"),
        Column::new("η", "eta_mean"),
    ]);
    columns.extend(settings.theory.then_some(Column::new("theory (approx.)", "test_theory")));
    let gaps = [
        Column::with_error("gap (6)", "covariance_gap", "covariance_gap_se"),
        Column::with_error("gap (7)", "cross_gap", "cross_gap_se"),
    ];
    columns.extend(gaps.into_iter().filter(|_| settings.moment_gaps));
    columns.extend(
        (!swept.is_empty())
            .then_some([Column::new("verdict", "verdict"), Column::new("degree", "matching_degree")])
            .into_iter()
            .flatten(),
    );
    columns
}

fn notes(settings: &Settings, plan: &Plan, results: &[Value], tally: &RidgeTally) -> Vec<String> {
    let mut notes = Vec::new();
    let firsts = results
        .iter()
        .step_by(settings.models.len())
        .map(Record)
        .filter(|_| results.len() == settings.activations.len() * settings.models.len());
    for (first, verdict) in firsts.filter_map(|first| Some((first, first.text("verdict")?))) {
        let degree = first.number("matching_degree").map_or("no surrogate tried matches".into(), |degree| {
            format!("the lowest degree that matches is {degree}")
        });
        notes.push(format!(
            "{}: {verdict}; {degree} (within {}% of rfm's test error).",
            first.text("activation").unwrap_or_default(),
            100.0 * MATCH_WITHIN
        ));
    }
    if let Some([Some(theta), Some(alpha)]) = plan.spikes.first() {
        notes.push(format!("The data's own spike has θ = {} and alignment α = {}.", brief(*theta), brief(*alpha)));
    }
    let in_f64: u64 = tally.iter().flatten().map(|cell| cell.in_f64).sum();
    notes.extend((in_f64 > 0).then(|| format!("f32 was too coarse for {in_f64} fits, which were redone in f64.")));
    let inexact: u64 = tally.iter().filter_map(|cells| cells.first()).map(|cell| cell.inexact).sum();
    if inexact > 0 {
        let rough = if settings.theory || settings.moment_gaps { ", and theory and moment gaps are rough" } else { "" };
        notes.push(format!(
            "In {inexact} draws the features were too nearly parallel for the exact moments, so the test error comes from sampled rows{rough}."
        ));
    }
    notes.extend(settings.lambda.contains(&0.0).then(|| "At λ = 0 the fit is the minimum-norm solution.".into()));
    notes.extend(settings.theory.then(|| {
        format!("Theory is the deterministic equivalent: an approximation, given for k up to {THEORY_FEATURES}.")
    }));
    notes
}
