//! Attention over several tiles, against plain f64 code that holds every logit.

use faer::Mat;

use super::{Scoring, cpu, gpu};
use crate::compute::softmax::{Mask, Summary};
use crate::compute::stack::Stack;
use crate::testing::{assert_close, gpu, on_gpu, scattered};

const TRIALS: usize = 2;
const HEADS: [usize; 4] = [4, 2, 2, 4];
const HEAD_DIMS: [usize; 4] = [5, 5, 3, 3];

/// Of the queries, the keys, the values or the gradient, for a head that is numbered through all the trials.
fn entry(kind: usize, head: usize, row: usize, token: usize) -> f32 {
    3.0 * scattered(kind * 100 + head, row, token)
}

/// For each head, the outputs and the gradients in the queries, the keys and the values. With them, each trial's summaries.
fn plainly(tokens: usize, Scoring { mask, cap }: Scoring) -> ([Vec<Mat<f64>>; 4], Vec<Vec<Summary>>) {
    let mut found = [3, 0, 1, 2].map(|kind| vec![Mat::zeros(HEAD_DIMS[kind], tokens); TRIALS * HEADS[kind]]);
    let (mut summaries, cap) = (vec![vec![Summary::default(); tokens]; TRIALS], cap.map(f64::from));
    for head in 0..TRIALS * HEADS[0] {
        let [q, k, v, g] = [0, 1, 2, 3].map(|kind| {
            Mat::from_fn(HEAD_DIMS[kind], tokens, |row, token| {
                f64::from(entry(kind, head * HEADS[kind] / HEADS[0], row, token))
            })
        });
        let raw = k.transpose() * &q;
        let logits =
            Mat::from_fn(tokens, tokens, |i, j| cap.map_or(raw[(i, j)], |cap| cap * (raw[(i, j)] / cap).tanh()));
        let slope = |at: (usize, usize)| cap.map_or(1.0, |cap| (raw[at] / cap).cosh().powi(-2));
        let is_seen = |key: usize, query: usize| {
            query.saturating_sub(key) <= mask.before && key.saturating_sub(query) <= mask.after
        };
        let terms =
            Mat::from_fn(tokens, tokens, |key, query| f64::from(is_seen(key, query)) * logits[(key, query)].exp());
        let totals = Vec::from_iter(terms.col_iter().map(|column| column.sum()));
        let shares = Mat::from_fn(tokens, tokens, |key, query| terms[(key, query)] / totals[query]);
        for (query, (summary, column)) in summaries[head / HEADS[0]].iter_mut().zip(shares.col_iter()).enumerate() {
            summary.entropy -= column.iter().filter(|&&share| share > 0.0).map(|share| share * share.ln()).sum::<f64>();
            let sizes = (0..tokens).filter(|&key| is_seen(key, query)).map(|key| logits[(key, query)].abs());
            summary.peak = sizes.fold(summary.peak, f64::max);
        }
        let (output, in_shares) = (&v * &shares, v.transpose() * &g);
        let means = Vec::from_iter((0..tokens).map(|query| output.col(query).transpose() * g.col(query)));
        let in_logits = Mat::from_fn(tokens, tokens, |key, query| {
            shares[(key, query)] * (in_shares[(key, query)] - means[query]) * slope((key, query))
        });
        (found[0][head], found[1][head]) = (output, &k * &in_logits);
        found[2][head / 2] += &q * in_logits.transpose();
        found[3][head / 2] += &g * shares.transpose();
    }
    (found, summaries)
}

fn on_host<T: cpu::Float + Into<f64>>(
    trial: usize,
    tokens: usize,
    scoring: Scoring,
) -> ([Vec<Mat<f64>>; 4], Vec<Summary>) {
    let [queries, keys, values, gradient] = [0, 1, 2, 3].map(|kind| {
        let entry = |row, column| T::from(entry(kind, trial * HEADS[kind] + column / tokens, row, column % tokens));
        Mat::from_fn(HEAD_DIMS[kind], HEADS[kind] * tokens, entry)
    });
    let (queries, keys, values) = (queries.as_ref(), keys.as_ref(), values.as_ref());
    let heads = cpu::Heads { queries, keys, values, tokens, scoring, go_on: &|| Ok(()) };
    let ((outputs, summaries), [q, k, v]) = (heads.forward().unwrap(), heads.backward(gradient.as_ref()).unwrap());
    let in_f64 = |own: Mat<T>| Mat::from_fn(own.nrows(), tokens, |row, token| own[(row, token)].into());
    ([outputs, q, k, v].map(|all| all.into_iter().map(in_f64).collect()), summaries)
}

#[test]
fn tiles_of_shared_heads_match_whole_matrices_under_every_mask() {
    let gpu = gpu();
    let masks = [(usize::MAX, 0), (usize::MAX, usize::MAX), (69, 0), (2, 2), (0, 0)];
    for (tokens, (before, after)) in [1, 7, 66, 531].into_iter().flat_map(|tokens| masks.map(|mask| (tokens, mask))) {
        let scoring = Scoring { mask: Mask { before, after }, cap: (before == 69).then_some(2.5) };
        let (expected, summaries) = plainly(tokens, scoring);
        let check_summary = |found: Summary, expected: &Summary, tolerance: f64| {
            assert_close(found.entropy, expected.entropy, tolerance, tokens);
            assert_close(found.peak, expected.peak, tolerance, tokens);
        };
        let check = |found: &Mat<f64>, expected: &Mat<f64>, tolerance: f64| {
            assert_close(
                (found - expected).norm_max(),
                0.0,
                tolerance * (1.0 + expected.norm_max()),
                (tokens, before, after),
            );
        };
        for ((found, sums), tolerance) in
            [(on_host::<f32>(1, tokens, scoring), 2e-5), (on_host::<f64>(1, tokens, scoring), 1e-12)]
        {
            for (found, expected) in found.iter().zip(&expected) {
                assert_eq!(TRIALS * found.len(), expected.len());
                found
                    .iter()
                    .zip(&expected[found.len()..])
                    .for_each(|(found, expected)| check(found, expected, tolerance));
            }
            sums.iter()
                .zip(&summaries[1])
                .for_each(|(&found, expected)| check_summary(found, expected, 10.0 * tolerance));
        }
        let Some(gpu) = &gpu else { continue };
        let (fetched, readings) = on_gpu(gpu, |recorder| {
            let [q, k, v, g] = [0, 1, 2, 3].map(|kind| {
                Stack::upload(recorder, [TRIALS * HEADS[kind], HEAD_DIMS[kind], tokens], |head, row, at| {
                    entry(kind, head, row, at)
                })
                .unwrap()
            });
            let heads = gpu::Heads::new(recorder, [&q, &k, &v], scoring)?;
            let ([outputs, entropies, peaks], [q, k, v]) =
                (heads.forward(recorder, HEADS[0])?, heads.backward(recorder, &g)?);
            [outputs, q, k, v, entropies, peaks]
                .iter()
                .map(|stack| stack.fetch(recorder))
                .collect::<crate::Result<Vec<_>>>()
        });
        for (fetched, expected) in fetched.iter().zip(&expected) {
            for (head, expected) in expected.iter().enumerate() {
                check(
                    &Mat::from_fn(expected.nrows(), tokens, |row, token| fetched.entry(&readings, head, row, token)),
                    expected,
                    2e-5,
                );
            }
        }
        for (trial, token) in (0..TRIALS).flat_map(|trial| (0..tokens).map(move |token| (trial, token))) {
            let [entropy, peak] = [4, 5].map(|row| fetched[row].entry(&readings, trial, 0, token));
            check_summary(Summary { entropy, peak }, &summaries[trial][token], 2e-4);
        }
    }
}
