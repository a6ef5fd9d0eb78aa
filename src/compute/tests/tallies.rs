//! The GPU's tallies against plain f64 code.

use crate::backend::batch::Batch;
use crate::compute::covariance::Covariance;
use crate::compute::stack::Stack;
use crate::compute::tally::{Feed, SMALLEST_BINNED, Tallies, Values, Wanted};
use crate::compute::trials::Trials;
use crate::stats::histogram::OpenHistogram;
use crate::testing::{assert_close, gpu, on_gpu, scattered};

#[test]
fn sums_are_exact_and_counts_are_those_of_f64_at_any_size() {
    let Some(gpu) = gpu() else { return };
    let (first, count, thresholds, goal) = (5, 9001, vec![1e-3, 0.1, 0.25, 1.0, 1e20], 0.1);
    let series: [fn(usize) -> f32; 4] = [
        |at| scattered(0, at, 0),
        |at| scattered(0, at, 0) * (80.0 * scattered(1, at, 0)).exp2(),
        // Its variance is far below the rounding of its squares.
        |at| -1.0 - 1e-6 * scattered(0, at, 0),
        |at| [0.0, 0.25, 0.1, -0.1f32.next_down()][at % 4],
    ];
    let (tallies, readings) = on_gpu(&gpu, |recorder| {
        let tallies =
            Tallies::new(recorder, 4, Wanted { thresholds: thresholds.clone(), goal: Some(goal), high_powers: true })?;
        for trial_group in Trials::of(&Batch::covering(first..first + count, 64)).parts(5000) {
            let values = Stack::upload(recorder, [trial_group.count, 1, 4], |nth, _, row| {
                series[row](trial_group.index(nth) as usize)
            })?;
            let (feeds, trials) = (
                [0, 1, 2, 3].map(|row| Feed { row, factor: 1.0, offset: 0.0, slack: 0.0, slot: row }),
                trial_group.upload(recorder)?,
            );
            tallies.add(recorder, &trials, &Values::along_row(&values, 0), &feeds)?;
        }
        tallies.fetch(recorder)
    });
    for (slot, value) in series.into_iter().enumerate() {
        let values: Vec<f64> = (first..first + count).map(|trial| value(trial as usize).into()).collect();
        let (totals, sizes) =
            (tallies.totals(&gpu, &readings, slot, count).unwrap().unwrap(), || values.iter().map(|value| value.abs()));
        let power = |power: i32| sizes().map(|size| size.powi(power)).sum::<f64>();
        assert_close(totals.signed_sum, values.iter().sum(), 1e-12 * power(1), slot);
        let [sixth, eighth] = totals.high_powers;
        let sums = [
            (totals.sizes.sum, 1, 1e-12),
            (totals.sizes.squares, 2, 1e-12),
            (totals.squares.sum, 2, 1e-9),
            (totals.squares.squares, 4, 1e-8),
        ];
        for (sum, exponent, tolerance) in sums.into_iter().chain([(sixth, 6, 1e-7), (eighth, 8, 1e-7)]) {
            assert_close(sum / power(exponent), 1.0, tolerance, (slot, exponent));
        }
        let variance = sizes().map(|size| (size - power(1) / count as f64).powi(2)).sum::<f64>() / (count - 1) as f64;
        assert_close(totals.sizes.se().unwrap() / (variance / count as f64).sqrt(), 1.0, 0.01, slot);
        let mut histogram = OpenHistogram::default();
        sizes().for_each(|size| histogram.add(size.max(SMALLEST_BINNED)));
        assert_eq!(totals.histogram, histogram);
        assert_eq!(
            totals.beyond,
            Vec::from_iter(thresholds.iter().map(|&t| sizes().filter(|&size| size >= t).count() as u64))
        );
        for (parity, failures) in (0..).zip(totals.failures) {
            let half = || (first..).zip(sizes()).filter(|(trial, _)| trial % 2 == parity);
            assert_eq!(
                (failures.count, failures.sum),
                (half().count() as u64, half().filter(|&(_, size)| size >= goal).count() as f64)
            );
        }
    }
}

#[test]
fn covariances_match_f64_even_where_squares_pass_f32() {
    let Some(gpu) = gpu() else { return };
    let (first, count, sizes) = (37, 700, [1.0, 1e15, 1e-12]);
    let output = |trial: u64, point: usize, which: usize| sizes[point] * scattered(which, trial as usize, point);
    let (covariance, readings) = on_gpu(&gpu, |recorder| {
        let covariance = Covariance::new(recorder, 3)?;
        for trial_group in Trials::of(&Batch::covering(first..first + count, 128)).parts(300) {
            let outputs = Stack::upload(recorder, [trial_group.count, 3, 2], |nth, point, which| {
                output(trial_group.index(nth), point, which)
            })?;
            let trials = trial_group.upload(recorder)?;
            covariance.add(recorder, &trials, &outputs)?;
        }
        covariance.fetch(recorder)
    });
    for which in 0..2 {
        let pairs = (0..3).flat_map(|i| (0..=i).map(move |j| (i, j)));
        for ((i, j), [sum, squares]) in pairs.zip(covariance.sums(&readings, which)) {
            let products = || {
                (first..first + count)
                    .map(|trial| f64::from(output(trial, i, which)) * f64::from(output(trial, j, which)))
            };
            assert_close(sum, products().sum(), 1e-7 * products().map(f64::abs).sum::<f64>(), (i, j));
            assert_close(squares / products().map(|product| product * product).sum::<f64>(), 1.0, 1e-6, (i, j));
        }
    }
}
