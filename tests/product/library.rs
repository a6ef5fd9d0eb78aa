//! What the library offers a program beyond running experiments: typed results and errors.

use std::fmt::Debug;

use serde::Serialize;
use serde_json::{Value, json};
use widetail::{
    Backend, Error, Input, Kernel, Name, Profile, ReadOptions, Report, Ridge, RunOptions, Stat, Table, Tail, Width,
};

use crate::support::*;

#[track_caller]
fn assert_typed<T: Serialize + Debug>(report: Report, typed: fn(&Report) -> Option<&[T]>) {
    let (results, document) = (typed(&report).unwrap(), serde_json::from_str::<Value>(&report.to_json()).unwrap());
    assert_eq!(json!(results), document["results"]);
    let text = format!("{results:?}");
    assert!(!results.is_empty() && !text.contains("NaN") && !text.contains("inf)") && !text.contains("inf,"), "{text}");
}

#[test]
fn typed_results_are_the_reports_json_and_hold_none_for_what_is_unknown() {
    let (options, awkward) = (on(Backend::Cpu), activations(&["exp(x^2/5)", "0*x", "tanh"]));
    let (mut tail, mut width, mut kernel, mut profile, mut ridge) =
        (Tail::default(), Width::default(), Kernel::default(), Profile::default(), Ridge::default());
    (tail.activations, tail.samples) = (awkward.clone(), Some(1));
    assert_typed(tail.run(&options).unwrap(), Report::tail_results);
    (width.activations, width.widths, width.at, width.trials) = (awkward.clone(), vec![4], vec![1e9], Some(1));
    for stat in [Stat::Entry, Stat::Output] {
        width.stat = stat;
        assert_typed(width.run(&options).unwrap(), Report::width_results);
    }
    (width.tolerance, width.stat, width.widths, width.at) = (Some(0.3), Stat::Entry, Vec::new(), Vec::new());
    width.activations = activations(&["tanh"]);
    assert_typed(width.run(&options).unwrap(), Report::tolerance_results);
    kernel.width = Some(1);
    assert_typed(kernel.run(&options).unwrap(), Report::kernel_results);
    profile.activations = awkward;
    assert_typed(profile.run(&options).unwrap(), Report::profile_results);
    (ridge.dim, ridge.train, ridge.features, ridge.trials) = (vec![20], vec![9], vec![9], Some(1));
    let report = ridge.run(&options).unwrap();
    assert!(report.tail_results().is_none());
    assert_typed(report, Report::ridge_results);
}

const _: () = {
    const fn is_shared<T: Send + Sync>() {}
    is_shared::<(Report, RunOptions, Error)>()
};

#[test]
fn a_refusal_leaves_its_settings_for_the_caller_to_spell() {
    let sandbox = Sandbox::new();
    // A name that looks like a flag, and a first column that may be an index.
    let path = sandbox.path("my --rho.csv");
    std::fs::write(&path, (0..9).map(|row| format!("{row},1.5,2\n")).collect::<String>()).unwrap();
    let (mut tail, options) = (Tail::default(), on(Backend::Cpu));
    tail.layer.inputs = Some(Input::file(&path, ReadOptions::default()));
    let choice = |word: &str| Name::Choice("index_column".into(), word.into());
    for error in [tail.run(&options).unwrap_err(), Table::read(&path, &ReadOptions::default()).unwrap_err()] {
        let Error::Input(refusal) = error else { panic!() };
        assert_eq!(refusal.names().find(|name| !matches!(name, Name::Subject(_))), Some(&choice("yes")));
        assert!(refusal.spelled(&Name::in_shell).contains("pass --index-column yes"), "{refusal}");
        assert!(
            refusal.spelled(&|_| "NAME".into()).contains("my --rho.csv") && !refusal.to_string().contains("--index")
        );
    }
    std::fs::remove_file(&path).unwrap();
    let subject = Name::Subject("inputs".into());
    assert!(matches!(tail.run(&options), Err(Error::Input(cause)) if cause.names().eq([&subject])));
}

#[test]
fn sampled_kernels_of_the_identity_have_a_wisharts_mean_and_variance() {
    let (width, trials, mut kernel) = (8, 20_000, widetail::Kernel::default());
    let points = widetail::Table::from_array(widetail::Values::Bytes(vec![1, 0, 1, 1, 0, 2]), &[3, 1, 2]).unwrap();
    (kernel.activations, kernel.layer.inputs, kernel.width) =
        (vec!["x".parse().unwrap()], Some(points.into()), Some(width));
    let (samples, limit) =
        (kernel.sample(trials, &RunOptions::default()).unwrap(), [1.0, 1.0, 0.0, 1.0, 2.0, 2.0, 0.0, 2.0, 4.0]);
    // Twelve distinct checks at five standard errors: a false alarm once in 100,000 seeds.
    for (at, &mean) in limit.iter().enumerate() {
        let variance = (mean * mean + limit[at / 3 * 4] * limit[at % 3 * 4]) / width as f64;
        let scores = || samples[0].values.iter().skip(at).step_by(9).map(|entry| (entry - mean) / f64::sqrt(variance));
        let [first, second] = [1, 2].map(|power| scores().map(|score| score.powi(power)).sum::<f64>() / trials as f64);
        // A score's square has the variance 2 + 12/N at most.
        assert!(
            first.abs() < 5.0 / (trials as f64).sqrt() && (second - 1.0).abs() < 5.0 * (3.5 / trials as f64).sqrt()
        );
    }
}

#[test]
fn a_run_on_a_table_in_memory_resumes_only_if_it_was_asked_to_keep_a_copy() {
    let (mut tail, mut options) = (Tail::default(), RunOptions::default());
    let points = widetail::Table::from_array(widetail::Values::Singles(vec![0.1, 0.7, 0.3, -0.2]), &[2, 2]).unwrap();
    (tail.layer.inputs, tail.samples) = (Some(points.into()), Some(1000));
    for keeps in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        (options.out, options.keep_inputs) = (widetail::Destination::Folder(folder.path().into()), keeps);
        tail.run(&options).unwrap();
        let resumed = widetail::resume(folder.path(), Some(2000), &RunOptions::default());
        assert_eq!(resumed.ok().map(|report| report.tail_results().unwrap()[0].samples), keeps.then_some(2000));
    }
}

#[test]
fn kernels_and_predictions_come_with_their_shapes() {
    let table = |values: &[f64], columns| Some(widetail::Table::from_values(values.into(), columns).unwrap().into());
    let mut kernel = widetail::Kernel::default();
    (kernel.layer.inputs, kernel.against) =
        (table(&[1.0, 0.0, 0.0, 2.0], 2), table(&[3.0, 0.0, 0.0, 5.0, 1.0, 1.0], 2));
    kernel.activations = activations(&["x", "2*x"]);
    let report = kernel.run(&RunOptions::default()).unwrap();
    let [plain, doubled] = report.kernels()[..] else { panic!("there is a kernel for each activation") };
    assert!(plain.shape() == [2, 3] && plain.rows().len() == 2 && report.empirical_kernels().is_empty());
    assert_close(doubled[[1, 2]], 8.0, 1e-9, "4 times the inner product");
    assert!(report.prediction().is_none());

    let (mut predict, x) = (widetail::Predict::default(), Vec::from_iter((0..60).map(|nth| f64::from(nth) / 20.0)));
    (predict.inputs, predict.against) = (table(&x, 1), table(&[0.5, 2.5], 1));
    predict.labels = table(&Vec::from_iter(x.iter().map(|x| x.floor())), 1);
    let report = predict.run(&RunOptions::default()).unwrap();
    let probability = report.prediction().unwrap().probability.unwrap();
    assert!(probability.shape() == [2, 3] && probability[[0, 0]] > 0.5 && probability[[1, 2]] > 0.5);
}
