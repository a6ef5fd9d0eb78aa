//! Over a grid of settings, and of trials from two up, each interval and lower bound that `train` gives holds in at least
//! 90% of the runs, and its verdicts are seldom wrong.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::answer::{Learning, learning, tail_verdict};
use super::data::Data;
use super::line::{Course, Line};
use super::options::Train;
use super::plan::{Subject, TrainPlan};
use super::tally::TrainTally;
use crate::compute::ops::interface::Arithmetic;
use crate::compute::ops::runner::Runner;
use crate::experiment::built_ins;
use crate::model::network::Scaling::{self, Mup, Ntk};
use crate::network::training::course::{Record, Statistic};
use crate::results::TrainResult;
use crate::rng::counter::key;
use crate::stats::interval::student_95;
use crate::watch::Watch;

/// An interval that covers 94% of the time misses in over a tenth of these once in 5,000 times.
const RUNS: usize = 500;

fn train(activation: &str, depth: usize, scaling: Scaling, widths: &[usize], steps: usize) -> Train {
    let (activations, depths, scalings) = (built_ins(&[activation]), vec![depth], vec![scaling]);
    Train { activations, depths, scalings, widths: widths.into(), steps, at: vec![0.3], ..Train::default() }
}

/// Gives `visit` the line of all the networks with their courses, and that of each short run.
fn for_runs(train: &Train, trials: &[usize], mut visit: impl FnMut(&Line<'_>, &[Vec<Record>], &Line<'_>)) {
    let (settings, watch) = (train.settings().unwrap(), Watch::default());
    let data = || Data::new(&settings, &[]).unwrap();
    let (plan, mut held, data) = (TrainPlan::new(&settings, data(), &watch).unwrap(), None, data());
    let subject = Subject::of(&mut held, &settings.settings[0].network, (&settings, &data), &watch).unwrap();
    let each = || settings.trainings().zip(&plan.trainings);
    let programs = each().map(|((setting, width), planned)| {
        subject.training(width, settings.descent(setting, width, planned.rate), &watch).unwrap()
    });
    let runner = Runner { programs: programs.collect(), key: key(1), workers: 1 };
    let count = RUNS * trials.iter().max().unwrap().max(&20);
    let courses = Vec::from_iter(runner.programs.iter().enumerate().map(|(nth, training)| {
        let course = |trial: usize| {
            training.course(runner.on_host(nth, trial as u64, Arithmetic::F32, &|| Ok(())).unwrap().unwrap())
        };
        (0..count).into_par_iter().map(course).collect::<Vec<_>>()
    }));
    let tallies = |trials: std::ops::Range<usize>| {
        Vec::from_iter(courses.iter().zip(&runner.programs).map(|(courses, training)| {
            let mut tally = TrainTally::default();
            courses[trials.clone()]
                .iter()
                .for_each(|course| tally.add(course, training.recorded.len(), training.gauge.neurons as u64, false));
            tally
        }))
    };
    let with_line = |tallies: &[TrainTally], visit: &mut dyn FnMut(&Line<'_>)| {
        let courses =
            each().zip(tallies).map(|((training, planned), tally)| Course::new(&settings, training, planned, tally));
        visit(&Line::new(&settings.settings[0], courses.collect()));
    };
    with_line(&tallies(0..count), &mut |whole| {
        for (size, run) in trials.iter().flat_map(|&size| (0..RUNS).map(move |run| (size, run))) {
            with_line(&tallies(run * size..(run + 1) * size), &mut |part| {
                visit(whole, &courses[courses.len() - 1], part)
            });
        }
    });
}

/// The cells in which over a tenth of the runs miss, at the widest width's first, middle and last step.
fn failures(train: &Train, trials: &[usize]) -> Vec<String> {
    let (mut cells, mut truths) = (BTreeMap::<_, [usize; 2]>::new(), BTreeMap::new());
    for_runs(train, trials, |whole, courses, part| {
        let [truth, found] = [whole, part].map(|line| &line.courses[line.courses.len() - 1]);
        let (reach, last) = (student_95(found.tally.trials as f64), found.results.len() - 1);
        let within =
            |value: Option<f64>, se: Option<f64>, truth: Option<f64>| Some((value? - truth?).abs() <= reach * se?);
        let mut note = |what: String, place: usize, holds: Option<bool>| {
            let cell = cells.entry((what, place, found.tally.trials)).or_default();
            *cell = [cell[0] + usize::from(holds == Some(false)), cell[1] + usize::from(holds.is_some())];
        };
        for (place, statistic) in [0, last / 2, last].into_iter().flat_map(|place| Statistic::ALL.map(|it| (place, it)))
        {
            let [mean, median] = *truths.entry((place, statistic as usize)).or_insert_with(|| {
                let unit = if statistic == Statistic::Loss { truth.planned.loss_unit } else { 1.0 };
                let mut values =
                    Vec::from_iter(courses.iter().filter_map(|course| Some(unit * course.get(place)?.get(statistic)?)));
                values.sort_by(f64::total_cmp);
                [
                    values.iter().sum::<f64>() / values.len() as f64,
                    values.get(values.len() / 2).copied().unwrap_or(f64::NAN),
                ]
            });
            let estimate = found.of(statistic).nth(place).unwrap();
            note(
                format!("mean {statistic:?}"),
                place,
                within(estimate.mean, estimate.se, Some(mean)).or(estimate.low.map(|low| low <= mean)),
            );
            note(
                format!("median {statistic:?}"),
                place,
                estimate.median.map(|it| (it.low..=it.high).contains(&median)),
            );
        }
        for place in [0, last] {
            let [truth, found] = [truth, found].map(|course| &course.results[place]);
            note("order".into(), place, within(found.order, found.order_se, truth.order));
            let true_at = |t: f64| truth.curve.iter().find(|at| at.t == t).and_then(|at| at.log10_p);
            // There is no true curve at a step by which any of all the networks has diverged.
            let fitted = found.curve.iter().filter(|at| at.in_fit == Some(true));
            let fitted = fitted.map(|at| Some((at.t, true_at(at.t)? * 10f64.ln()))).collect::<Option<Vec<_>>>();
            let slope = fitted.and_then(|points| crate::stats::survival::weibull_slope(&points));
            note("slope".into(), place, within(found.slope, found.slope_se, slope));
            let at = found.curve.iter().find(|at| at.t == 0.3 && at.log10_p_high.is_some() && !truth.curve.is_empty());
            note("curve".into(), place, at.map(|at| (at.log10_p_low..=at.log10_p_high).contains(&true_at(0.3))));
            note(
                "exponent".into(),
                place,
                within(found.movement_exponent, found.movement_exponent_se, truth.movement_exponent),
            );
            note("diverged".into(), place, Some((found.diverged_low..=found.diverged_high).contains(&truth.diverged)));
        }
    });
    assert!(cells.values().filter(|[_, given]| *given > RUNS / 2).count() > cells.len() / 2);
    let whose = format!("{:?} {:?} {:?} {:?}", train.activations[0].name(), train.depths, train.scalings, train.widths);
    cells.into_iter().filter(|(_, [misses, _])| 10 * misses > RUNS).map(|cell| format!("{whose}: {cell:?}")).collect()
}

#[test]
fn intervals_cover_on_few_networks() {
    let settings = [train("relu", 1, Ntk, &[64, 256], 10), train("tanh", 2, Mup, &[8, 16], 10)];
    assert_eq!(Vec::from_iter(settings.iter().flat_map(|train| failures(train, &[2, 5, 20]))), [""; 0]);
}

#[test]
#[ignore = "long"]
fn sweep_intervals_cover_for_each_scaling_width_and_activation() {
    let settings = [
        train("relu", 1, Ntk, &[1024, 4096], 20),
        train("relu", 1, Mup, &[64, 256], 50),
        train("relu", 3, Mup, &[8, 16], 20),
        train("relu", 2, Ntk, &[16, 64], 40),
        train("x^2", 1, Mup, &[32, 128], 20),
        train("tanh", 1, Ntk, &[64, 256], 30),
    ];
    assert_eq!(Vec::from_iter(settings.iter().flat_map(|train| failures(train, &[2, 3, 10, 40]))), [""; 0]);
}

/// Each wrong verdict is allowed in 1% of the runs.
#[test]
fn lazy_networks_are_not_said_to_learn_or_to_change_their_tails_nor_rich_ones_to_be_lazy() {
    for (scaling, right, wrong) in
        [(Ntk, Learning::Lazy, Learning::Features), (Mup, Learning::Features, Learning::Lazy)]
    {
        let (mut verdicts, mut changes) = (Vec::new(), 0);
        // The rate leaves a lazy network's tails as they were, to far within their errors.
        let train = Train { rates: vec![0.05], ..train("relu", 1, scaling, &[128, 2048], 2) };
        for_runs(&train, &[3, 20], |_, _, part| {
            let (course, of) =
                (part.widest(), |result: &TrainResult| [result.order.unwrap(), result.order_se.unwrap()]);
            verdicts.push(learning(part.exponent.unwrap(), course.tally.trials));
            changes += usize::from(
                tail_verdict([of(&course.results[0]), of(course.last())], course.tally.trials).starts_with("becomes"),
            );
        });
        let count = |verdict: Learning| verdicts.iter().filter(|&&given| given == verdict).count();
        assert!(count(wrong) + count(Learning::Between) <= 10 && count(right) > 0, "{scaling:?}");
        assert!(scaling == Mup || changes <= 10, "{changes}");
    }
}
