//! Learns a sine from 40 noisy points with an infinitely wide network, and predicts three new ones.

use widetail::{Predict, RunOptions, Table};

fn main() -> widetail::Result<()> {
    let x = Vec::from_iter((0..40).map(|nth| 0.1 * f64::from(nth)));
    let y = x.iter().map(|x| x.sin() + 0.05 * (1000.0 * x * x).sin()).collect();
    let new = [1.25, 2.55, 9.0];
    let mut predict = Predict::default();
    predict.inputs = Some(Table::from_values(x, 1)?.into());
    predict.labels = Some(Table::from_values(y, 1)?.into());
    predict.against = Some(Table::from_values(new.into(), 1)?.into());
    let report = predict.run(&RunOptions::default())?;
    let prediction = report.prediction().expect("predict gives predictions");
    for (row, x) in new.iter().enumerate() {
        let (mean, deviation) = (prediction.mean[[row, 0]], prediction.variance[[row, 0]].sqrt());
        let caution = if prediction.outside[row] { ", far outside the training points" } else { "" };
        println!("sin({x}) is {:.2}, and is predicted as {mean:.2} ± {deviation:.2}{caution}", x.sin());
    }
    Ok(())
}
