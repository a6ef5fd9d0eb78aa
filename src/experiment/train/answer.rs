//! The answer in a few plain lines, and what a reader should know beside it.

use super::line::{Course, Line};
use super::plan::TrainPlan;
use super::settings::Settings;
use crate::data::common::counted;
use crate::experiment::estimate::Estimate;
use crate::message::{Message, message};
use crate::network::training::course::Statistic::{self, Alignment, KernelChange, Loss, Movement, TestLoss};
use crate::report::{brief, to_two_digits, with_error};
use crate::results::TrainResult;
use crate::setting::{RATE, TRIALS, WIDTHS};
use crate::stats::interval::student_95;

/// Training is lazy if the exponent's interval lies below the first, and features learn if it lies above the second.
const LAZY_BELOW: f64 = -1.0 / 3.0;
const LEARNING_ABOVE: f64 = -1.0 / 6.0;
/// A verdict takes this many times a 95% interval, since a sweep gives many verdicts.
const CAUTION: f64 = 1.5;
/// A tail counts as unchanged if its order is known to have moved by less than this share.
const SAME_ORDER: f64 = 0.1;
/// With fewer networks, the errors of a tail are too wide for a verdict.
const FEWEST_NETWORKS: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Learning {
    Lazy,
    Between,
    Features,
    Undecided,
}

pub fn learning([exponent, se]: [f64; 2], trials: u64) -> Learning {
    let margin = CAUTION * student_95(trials as f64) * se;
    match [exponent - margin, exponent + margin] {
        [_, high] if high < LAZY_BELOW => Learning::Lazy,
        [low, _] if low > LEARNING_ABOVE => Learning::Features,
        _ if margin < (LEARNING_ABOVE - LAZY_BELOW) / 2.0 => Learning::Between,
        _ => Learning::Undecided,
    }
}

/// Features that move by less than this share of their size have hardly learnt, whatever the exponent.
const HARDLY_MOVED: f64 = 0.03;

fn loss(course: &Course<'_>) -> Message {
    let ([first, last], TrainResult { step, loss_lazy, .. }) = (course.ends(Loss), course.last());
    let (width, steps) = (course.width, counted(*step, "step"));
    let lazy = loss_lazy.map_or(String::new(), |lazy| format!(" The infinite lazy network ends at {}.", brief(lazy)));
    let diverged =
        format!("{} of {} diverge within {steps}", course.diverged(), counted(course.tally.trials as usize, "network"));
    let tested = match course.ends(TestLoss) {
        [first, last] if last.typical().is_some() => {
            format!(" The test loss goes from {} to {}.", first.in_words(), last.in_words())
        }
        _ => String::new(),
    };
    let end = course
        .unresolved_loss()
        .map_or(last.in_words(), |bound| format!("under {}, where rounding hides it,", to_two_digits(bound)));
    let change = format!("the loss goes from {} to {end} in {steps}", first.in_words());
    match (course.diverged(), last.typical()) {
        (0, _) => message!("At width {width} {change}.{lazy}{tested}"),
        (_, Some(_)) => message!("At width {width}, {diverged}, and {change}.{lazy}{tested}"),
        (_, None) => message!("At width {width}, {diverged}.{lazy}"),
    }
}

fn features(line: &Line<'_>) -> Option<Message> {
    let course = line.widest();
    let (estimate, trials) = (course.ends(Movement)[1], course.tally.trials);
    let (size, moved) = (estimate.typical()?, format!("The features move by {} of their size", estimate.in_words()));
    if course.planned.has_masks {
        return Some(message!("{moved}, but that includes the new dropout masks, and cannot show whether they learn."));
    }
    let Some(both @ [exponent, se]) = line.exponent else {
        return Some(message!(
            "{moved}. To tell whether they learn, at least two {TRIALS} must finish without diverging at each of two {WIDTHS}."
        ));
    };
    let verdict = match learning(both, trials) {
        Learning::Lazy => "Training is lazy".into(),
        Learning::Features if size < HARDLY_MOVED => {
            "The features learn, but so little that training is nearly lazy".into()
        }
        Learning::Features => "The features learn".into(),
        Learning::Between => "At these widths training is between lazy and feature learning".into(),
        Learning::Undecided => message!("There are too few {TRIALS} to say whether the features learn"),
    };
    let exponent = with_error(exponent, se);
    Some(message!(
        "{verdict}. {moved}. That scales as the width to the power {exponent}, where lazy training has -0.5 and feature learning 0."
    ))
}

/// How a tail's order or slope changed, from its value and error before and after.
pub fn tail_verdict([[before, before_se], [after, after_se]]: [[f64; 2]; 2], trials: u64) -> &'static str {
    let (change, margin) = (after - before, CAUTION * student_95(trials as f64) * before_se.hypot(after_se));
    match () {
        () if change.abs() + margin < SAME_ORDER * before.abs() => "stays about the same",
        () if change < -margin => "becomes heavier",
        () if change > margin => "becomes lighter",
        () => "does not change by more than its error",
    }
}

fn tail(course: &Course<'_>) -> Option<Message> {
    let ends = [&course.results[0], course.last()];
    let by = |name: &str, of: fn(&TrainResult) -> Option<[f64; 2]>| {
        let both = [of(ends[0])?, of(ends[1])?];
        let [before, after] = both.map(|[value, se]| with_error(value, se));
        Some(message!(
            "The summand's tail {}: its {name} goes from {before} to {after}.",
            tail_verdict(both, course.tally.trials)
        ))
    };
    let fitted = || {
        by("order", |it| Some([it.order?, it.order_se?])).or_else(|| by("slope", |it| Some([it.slope?, it.slope_se?])))
    };
    let verdict = match course.tally.trials >= FEWEST_NETWORKS {
        true => fitted(),
        false => Some(message!(
            "Comparing the summand's tail before and after training needs {FEWEST_NETWORKS} or more {TRIALS}."
        )),
    };
    (course.diverged() == 0).then(|| {
        verdict.unwrap_or_else(|| "There are too few large summands to fit their tail before and after.".into())
    })
}

pub fn lead(settings: &Settings, lines: &[Line<'_>]) -> Vec<Message> {
    let of_line = |line: &Line<'_>| {
        let (course, name) = (line.widest(), settings.name(line.setting));
        let is_trained = settings.options.steps > 0;
        let sentences =
            [Some(loss(course)), features(line).filter(|_| is_trained), tail(course).filter(|_| is_trained)];
        let indent = if name.is_empty() { "" } else { "  " };
        let heading = (!name.is_empty()).then(|| message!("{name}:"));
        Vec::from_iter(
            heading.into_iter().chain(sentences.into_iter().flatten().map(|sentence| message!("{indent}{sentence}"))),
        )
    };
    lines.iter().filter(|line| line.widest().tally.trials > 0).flat_map(of_line).collect()
}

pub fn notes(plan: &TrainPlan, lines: &[Line<'_>]) -> Vec<Message> {
    let in_f64: u64 = lines.iter().flat_map(|line| &line.courses).map(|course| course.tally.in_f64).sum();
    let legend = "The table shows the last step. movement is ‖h − h₀‖/‖h₀‖ in the last state, and order is that of the \
        summand |hᵢhⱼ − Qᵢⱼ|, where lower is heavier.";
    let of_f64 = (in_f64 > 0).then(|| {
        message!(
            "{} trained in f64 on the CPU, because f32 could not resolve the steps.",
            counted(in_f64 as usize, "network")
        )
    });
    [legend.into()].into_iter().chain(plan.notes.iter().cloned()).chain(of_f64).collect()
}

pub fn warnings(settings: &Settings, line: &Line<'_>) -> Vec<Message> {
    let whose = settings.prefix(line.setting);
    let widths_where = |holds: &dyn Fn(&Course<'_>) -> bool| {
        let widths =
            Vec::from_iter(line.courses.iter().filter(|course| holds(course)).map(|course| course.width.to_string()));
        (!widths.is_empty()).then(|| format!("{whose}at N = {},", widths.join(" and ")))
    };
    let is_withheld =
        |course: &Course<'_>| Statistic::ALL.into_iter().any(|it| course.of(it).any(Estimate::is_withheld));
    let is_unresolved = |course: &Course<'_>| {
        let unresolved = course
            .of(Movement)
            .zip(&course.tally.steps)
            .filter(|(it, step)| it.typical().is_none() && step.diverged == 0);
        course.tally.in_f64 > 0 && unresolved.count() > 0
    };
    let has_dead = |course: &Course<'_>| {
        let counts = course
            .tally
            .steps
            .iter()
            .map(|step| [Loss, KernelChange, Alignment].map(|it| step.samples[it as usize].values.count));
        counts.into_iter().any(|[all, changed, aligned]| changed < all || (0 < aligned && aligned < all))
    };
    let warnings = [
        widths_where(&|course| course.diverged() > 0).map(|at| {
            message!("{at} some networks diverge, so the steps after that have no means; use a smaller {RATE}")
        }),
        widths_where(&is_withheld).map(|at| {
            message!("{at} a few rare networks account for most of the means at some steps, so those are withheld until there are more {TRIALS}")
        }),
        widths_where(&is_unresolved)
            .map(|at| message!("{at} the features move too little for f64 to measure; use a larger {RATE}")),
        widths_where(&has_dead).map(|at| {
            message!(
                "{at} some networks' last state is all zeros, and movement, kernel_change and alignment leave those out"
            )
        }),
    ];
    warnings.into_iter().flatten().collect()
}
