//! Plain ridge is the same under `ridge` and `predict`.

use crate::testing::{assert_close, scattered};
use crate::{Backend, Input, Predict, Ridge, RunOptions, Table};

#[test]
fn both_commands_give_the_same_baselines_on_the_same_split() {
    let options = RunOptions { backend: Backend::Cpu, ..RunOptions::default() };
    for (columns, classes, originals) in [(4, 0, 120), (4, 2, 120), (4, 3, 60), (150, 0, 120), (150, 3, 60)] {
        // Half of the copies are exact.
        let value = |row: usize, column: usize| {
            let jitter = if row.is_multiple_of(2) { 1e-4 * scattered(2, row, column) } else { 0.0 };
            5.0 + (1 + column) as f64 * f64::from(scattered(0, row % originals, column) + jitter)
        };
        let label = |row: usize| {
            let score = f64::from(scattered(0, row % originals, 0) + 0.3 * scattered(1, row, 0));
            if classes == 0 { score } else { ((score + 0.66) / 1.32 * f64::from(classes)).floor() }
        };
        let tables = |rows: &[usize]| -> [Option<Input>; 2] {
            let inputs = rows.iter().flat_map(|&row| (0..columns).map(move |column| value(row, column))).collect();
            let labels = rows.iter().map(|&row| label(row)).collect();
            [Table::from_values(inputs, columns), Table::from_values(labels, 1)]
                .map(|table| Some(table.unwrap().into()))
        };
        let [inputs, labels] = tables(&Vec::from_iter(0..120));
        let ridge = Ridge { inputs, labels, features: vec![10], trials: Some(1), ..Ridge::default() };
        let (stored, _, loaded) = ridge.resolve(&options).unwrap();
        let sides = stored.pool(&loaded.tables).unwrap().unwrap().sides(&stored.settings(), 90, 0);
        let ([inputs, labels], [against, against_labels]) = (tables(&sides.train), tables(&sides.test));
        let predict = Predict { inputs, labels, against, against_labels, ..Predict::default() };

        let (of_ridge, of_predict) = (ridge.run(&options).unwrap(), predict.run(&options).unwrap());
        let (ours, theirs) = (&of_ridge.ridge_results().unwrap()[0], of_predict.predict_results().unwrap());
        let ratio = |a: Option<f64>, b: Option<f64>| a.unwrap() / b.unwrap();
        assert_close(ratio(ours.linear_test_mean, theirs[1].test_error), 1.0, 1e-4, (columns, classes));
        assert_close(ratio(ours.constant_test_mean, theirs[0].constant_error), 1.0, 1e-9, (columns, classes));
        assert_eq!(ours.linear_accuracy_mean, theirs[1].test_accuracy);
    }
}
