//! The regression's figures: errors along one swept parameter, or model by model, or the phase diagram.

use super::answer::is_judged;
use super::parameter::{OF_A_SETTING, Parameter, describe, group};
use super::phase_diagram::phase_diagram;
use super::selection::Selection;
use crate::compute::ridge::settings::Settings;
use crate::experiment::sweep::lines;
use crate::math::{largest, sorted};
use crate::model::Model;
use crate::report::or_nan;
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke, typeset, typeset_number};
use crate::results::RidgeResult;
use crate::stats::interval::student_95;

const MAX_PANELS: usize = 16;
const STROKES: [Stroke; 4] = [Stroke::Solid, Stroke::Dashed, Stroke::DashDot, Stroke::Dotted];
const LONGEST_ON_AXIS: usize = 22;
/// A model has diverged if its worst error is this many times that of the next.
const DIVERGED: f64 = 20.0;
const HEADROOM: f64 = 1.3;
const LINEAR: &str = "plain ridge on the inputs";
const CONSTANT: &str = "a constant";
const THEORY: &str = "theory for rfm (approximate)";

/// Which error a figure shows.
#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Test,
    Training,
}

/// The mean, and the ends of its 95% interval.
fn interval(mean: Option<f64>, se: Option<f64>, result: &RidgeResult) -> [f64; 3] {
    let (mean, margin) = (or_nan(mean), student_95(result.trials as f64) * or_nan(se));
    [mean, mean - margin, mean + margin]
}

/// A baseline's name and line, and its test error in a result.
type Baseline = (&'static str, Stroke, fn(&RidgeResult) -> [f64; 3]);

/// Those that the verdicts are about. The constant lies far above the models that clearly beat it, and is then left off.
fn baselines(settings: &Settings, results: &[&RidgeResult], measure: Measure) -> Vec<Baseline> {
    let judged = || results.iter().filter(|result| is_judged(settings.data.is_real(), result.model));
    let has_verdict = measure == Measure::Test && judged().any(|result| result.linear_test_mean.is_some());
    let has_close_call =
        has_verdict && judged().any(|result| result.model.is_faithful() && result.beats_constant != Some(true));
    let linear: Baseline =
        (LINEAR, Stroke::DashDot, |result| interval(result.linear_test_mean, result.linear_test_se, result));
    let constant: Baseline =
        (CONSTANT, Stroke::Dotted, |result| interval(result.constant_test_mean, result.constant_test_se, result));
    [has_verdict.then_some(linear), has_close_call.then_some(constant)].into_iter().flatten().collect()
}

impl Measure {
    fn of(self, result: &RidgeResult) -> [f64; 3] {
        match self {
            Self::Test => interval(result.test_mean, result.test_se, result),
            Self::Training => interval(result.train_mean, result.train_se, result),
        }
    }

    /// Where the axis ends, if a few models diverge so far that they would flatten the others.
    fn ceiling(self, results: &[&RidgeResult]) -> Option<f64> {
        let models = group(results, &[Parameter::Activation], usize::MAX).into_iter().flat_map(|results| {
            let by_model = lines(&results, |result| result.model.to_string(), |_| 0.0);
            Vec::from_iter(by_model.into_iter().map(|(_, line)| largest(line.iter().map(|at| self.of(at)[0]))))
        });
        let peaks = sorted(models.filter(|peak| peak.is_finite()));
        let linear = results.iter().filter(|_| self == Self::Test).filter_map(|result| result.linear_test_mean);
        let linear = linear.fold(0.0, f64::max);
        let upper_half = &peaks[peaks.len().saturating_sub(1) / 2..];
        let last_kept = upper_half.windows(2).find(|pair| pair[1] > DIVERGED * pair[0].max(linear))?[0].max(linear);
        (last_kept > 0.0).then_some(HEADROOM * last_kept)
    }

    fn axis(self, results: &[&RidgeResult], ceiling: Option<f64>) -> Axis {
        let is_shown = |mean: &f64| *mean <= ceiling.unwrap_or(f64::MAX);
        let means = sorted(results.iter().map(|result| self.of(result)[0]).filter(is_shown));
        let label = match self {
            // With classes, "error" alone would read as the share that is misclassified.
            Self::Test if results[0].accuracy_mean.is_some() => "mean squared test error",
            Self::Test => "test error",
            Self::Training => "training error",
        };
        Axis::new(label, Scale::for_values(&means, 12.0))
    }
}

pub fn figures(
    settings: &Settings,
    selection: Option<&Selection>,
    results: &[RidgeResult],
    swept: &[Parameter],
) -> Vec<Figure> {
    let all: Vec<&RidgeResult> = results.iter().collect();
    let figure = |name: &str, mut panels: Vec<Panel>, remarks: &str| {
        let mut caption = format!("{}, {} trials.{remarks}", fixed(settings, selection, results), results[0].trials);
        if panels.len() > MAX_PANELS {
            caption += &format!(" Only the first {MAX_PANELS} panels are drawn.");
            panels.truncate(MAX_PANELS);
        }
        Figure::new(name, panels, caption)
    };
    let others =
        |drawn: &[Parameter]| swept.iter().copied().filter(|parameter| !drawn.contains(parameter)).collect::<Vec<_>>();
    let plane = [Parameter::Alpha, Parameter::Theta];
    if plane.iter().all(|parameter| swept.contains(parameter)) {
        let split = [others(&plane), vec![Parameter::Activation]].concat();
        let diagram =
            |results: &Vec<&RidgeResult>| phase_diagram(&settings.models, results, describe(results[0], &split));
        let (panels, remarks): (Vec<Panel>, Vec<Option<String>>) =
            group(&all, &split, MAX_PANELS + 1).iter().map(diagram).unzip();
        let remark = match &remarks[..] {
            [Some(remark)] => remark,
            several if several.iter().any(Option::is_some) => {
                " The lowest rows, where no gap reaches 5%, are left off."
            }
            _ => "",
        };
        return vec![figure("ridge", panels, remark)];
    }
    let numeric = swept.iter().rev().copied().filter(|&parameter| parameter != Parameter::Teacher);
    let along = numeric.max_by_key(|parameter| parameter.values(&all).len());
    let split = others(along.as_slice());
    let groups = group(&all, &split, MAX_PANELS + 1);
    let of_measure = |(name, measure): (&str, Measure)| {
        let ceiling = measure.ceiling(&all);
        let panel = |results: &Vec<&RidgeResult>| {
            let (title, errors) = (describe(results[0], &split), measure.axis(&all, ceiling));
            match along {
                Some(along) => {
                    curves(settings, results, along, measure, Panel::new(title, swept_axis(along, results), errors))
                }
                None => {
                    model_by_model(settings, results, measure, Panel::new(title, errors, Axis::new("", Scale::Index)))
                }
            }
        };
        let panels: Vec<Panel> = groups.iter().map(panel).collect();
        let loses_zero = |panel: &Panel| {
            panel.x.scale == Scale::Log
                && panel.series.iter().flat_map(|series| &series.points).any(|point| point[0] == 0.0)
        };
        let lost = if panels.iter().any(loses_zero) { " The point at 0 is off the logarithmic axis." } else { "" };
        Figure { share_y: true, ..figure(name, panels, &format!(" Intervals are 95%.{lost}")) }.capped(ceiling)
    };
    [("ridge", Measure::Test), ("ridge_train", Measure::Training)].map(of_measure).into()
}

/// The settings that are the same in every result.
fn fixed(settings: &Settings, selection: Option<&Selection>, results: &[RidgeResult]) -> String {
    let is_unused = |parameter: Parameter| match parameter {
        Parameter::Flip | Parameter::InputNoise => parameter.number(&results[0]) == Some(0.0),
        Parameter::Theta | Parameter::Alpha => !settings.is_about_spikes(),
        Parameter::Lambda => results.iter().all(|result| result.lambda_tuned.is_some()),
        _ => false,
    };
    let mut fixed = [&OF_A_SETTING[..], &[Parameter::Activation]].concat();
    fixed.retain(|&parameter| !parameter.varies(results) && !is_unused(parameter));
    let classes = selection.map_or(String::new(), |selection| match selection.kept() {
        [] => String::new(),
        &[first, second] if selection.class_names.is_empty() => {
            format!("Classes {} and {}, ", typeset_number(first), typeset_number(second))
        }
        kept => format!("{} classes, ", kept.len()),
    });
    classes + &describe(&results[0], &fixed) + if settings.intercept { ", with an intercept" } else { "" }
}

fn swept_axis(along: Parameter, results: &[&RidgeResult]) -> Axis {
    let label = match along {
        Parameter::Features => "features per sample, k/m",
        Parameter::Train => "samples per feature, m/k",
        Parameter::Flip => return Axis::new("input–label correlation, ‖mean(xy)‖", Scale::Linear),
        Parameter::Dim => "dimension n",
        Parameter::Theta => "spike θ",
        Parameter::Alpha => "alignment α",
        Parameter::Lambda => "penalty λ",
        _ => "input noise",
    };
    match along.values(results)[..] {
        // A sweep from zero over many decades is logarithmic too. The caption owns up to the lost point.
        [0.0, low, .., high] if high > 1e3 * low => Axis::new(label, Scale::Log),
        ref values => Axis::new(label, Scale::for_values(values, 15.0)),
    }
}

fn position(along: Parameter, result: &RidgeResult) -> f64 {
    match along {
        Parameter::Features => result.k as f64 / result.m as f64,
        Parameter::Train => result.m as f64 / result.k as f64,
        Parameter::Flip => or_nan(result.correlation),
        _ => or_nan(along.number(result)),
    }
}

/// An oracle has an activation of its own. An expression of over `longest` letters is cut, so that the model still shows.
fn full_name(result: &RidgeResult, longest: usize) -> String {
    let cut = if result.activation.chars().count() > longest { "…" } else { "" };
    let activation = typeset(&result.activation.chars().take(longest).collect::<String>());
    if result.model.is_oracle() { result.model.to_string() } else { format!("{activation}{cut}, {}", result.model) }
}

fn curves(
    settings: &Settings,
    results: &[&RidgeResult],
    along: Parameter,
    measure: Measure,
    mut panel: Panel,
) -> Panel {
    let (activations, models) = (settings.activations.len(), &settings.models);
    let each_setting = activations * models.len();
    for at in 0..each_setting {
        let (activation, earlier, first) = (at / models.len(), &models[..at % models.len()], results[at]);
        let oracles = earlier.iter().filter(|model| model.is_oracle()).count();
        // With several activations, colour says which, and the line says which model.
        let (colour, stroke, label) = match activations {
            1 => (at, STROKES[usize::from(first.model.orders().is_some())], first.model.to_string()),
            _ if first.model.is_oracle() && activation > 0 => continue,
            _ if first.model.is_oracle() => (activations + oracles, Stroke::Solid, full_name(first, usize::MAX)),
            _ => (activation, STROKES[(earlier.len() - oracles) % STROKES.len()], full_name(first, usize::MAX)),
        };
        let its_results = || results[at..].iter().step_by(each_setting);
        let points = its_results().map(|result| {
            let [mean, low, high] = measure.of(result);
            [position(along, result), mean, low, high]
        });
        let markers = activations == 1 || stroke == Stroke::Solid;
        panel.series.push(Series { markers, ..Series::measured(colour, points) }.joined(stroke).labelled(label));
        if measure == Measure::Test && first.model == Model::Rfm && settings.theory {
            let theory = its_results().map(|result| [position(along, result), or_nan(result.test_theory)]);
            panel.series.push(Series::line(None, Stroke::Dotted, theory).labelled(THEORY));
        }
    }
    for (name, stroke, error) in baselines(settings, results, measure) {
        let points = results.iter().step_by(each_setting).map(|result| {
            let [mean, low, high] = error(result);
            [position(along, result), mean, low, high]
        });
        let series = Series { colour: None, markers: false, ..Series::measured(0, points) };
        panel.series.push(series.joined(stroke).labelled(name));
    }
    panel
}

/// A named row for each model, coloured by activation.
fn model_by_model(settings: &Settings, results: &[&RidgeResult], measure: Measure, mut panel: Panel) -> Panel {
    for (colour, results) in results.chunk_by(|a, b| a.activation == b.activation).enumerate() {
        for result in results.iter().filter(|result| colour == 0 || !result.model.is_oracle()) {
            let (row, [mean, low, high]) = (panel.y.names.len() as f64, measure.of(result));
            panel.y.names.push(full_name(result, LONGEST_ON_AXIS));
            panel.series.push(Series::measured(colour, [[mean, row, low, high]]));
            if let (Measure::Test, Model::Rfm, Some(theory)) = (measure, result.model, result.test_theory) {
                let theory = Series::line(None, Stroke::None, [[theory, row]]).labelled(THEORY);
                panel.series.push(Series { markers: true, ..theory });
            }
        }
    }
    for (name, _, error) in baselines(settings, results, measure) {
        let (row, [mean, low, high]) = (panel.y.names.len() as f64, error(results[0]));
        panel.y.names.push(name.into());
        panel.series.push(Series { colour: None, ..Series::measured(0, [[mean, row, low, high]]) });
    }
    panel
}
