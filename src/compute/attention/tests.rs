//! Attention over several tiles, against plain f64 code that holds every logit.

use faer::Mat;

use super::{cpu, gpu};
use crate::compute::softmax::Mask;
use crate::compute::stack::Stack;
use crate::testing::{assert_close, gpu, on_gpu, scattered};

const TRIALS: usize = 2;
const HEADS: [usize; 4] = [4, 2, 2, 4];
const HEAD_DIM: usize = 5;

/// Of the queries, the keys, the values or the gradient, for a head that is numbered through all the trials.
fn entry(kind: usize, head: usize, row: usize, token: usize) -> f32 {
    3.0 * scattered(kind * 100 + head, row, token)
}

/// For each head, the outputs and the gradients in the queries, the keys and the values. With them, each trial's entropies.
fn plainly(tokens: usize, mask: Mask) -> ([Vec<Mat<f64>>; 4], Vec<Vec<f64>>) {
    let mut found = [0, 0, 1, 2].map(|kind| vec![Mat::zeros(HEAD_DIM, tokens); TRIALS * HEADS[kind]]);
    let mut entropies = vec![vec![0.0; tokens]; TRIALS];
    for head in 0..TRIALS * HEADS[0] {
        let [q, k, v, g] = [0, 1, 2, 3].map(|kind| {
            Mat::from_fn(HEAD_DIM, tokens, |row, token| {
                f64::from(entry(kind, head * HEADS[kind] / HEADS[0], row, token))
            })
        });
        let logits = k.transpose() * &q;
        let is_seen = |key: usize, query: usize| {
            query.saturating_sub(key) <= mask.before && key.saturating_sub(query) <= mask.after
        };
        let terms =
            Mat::from_fn(tokens, tokens, |key, query| f64::from(is_seen(key, query)) * logits[(key, query)].exp());
        let totals = Vec::from_iter(terms.col_iter().map(|column| column.sum()));
        let shares = Mat::from_fn(tokens, tokens, |key, query| terms[(key, query)] / totals[query]);
        for (entropy, column) in entropies[head / HEADS[0]].iter_mut().zip(shares.col_iter()) {
            *entropy -= column.iter().filter(|&&share| share > 0.0).map(|share| share * share.ln()).sum::<f64>();
        }
        let (output, in_shares) = (&v * &shares, v.transpose() * &g);
        let means = Vec::from_iter((0..tokens).map(|query| output.col(query).transpose() * g.col(query)));
        let in_logits =
            Mat::from_fn(tokens, tokens, |key, query| shares[(key, query)] * (in_shares[(key, query)] - means[query]));
        (found[0][head], found[1][head]) = (output, &k * &in_logits);
        found[2][head / 2] += &q * in_logits.transpose();
        found[3][head / 2] += &g * shares.transpose();
    }
    (found, entropies)
}

fn on_host<T: cpu::Float + Into<f64>>(trial: usize, tokens: usize, mask: Mask) -> ([Vec<Mat<f64>>; 4], Vec<f64>) {
    let [queries, keys, values, gradient] = [0, 1, 2, 3].map(|kind| {
        let entry = |row, column| T::from(entry(kind, trial * HEADS[kind] + column / tokens, row, column % tokens));
        Mat::from_fn(HEAD_DIM, HEADS[kind] * tokens, entry)
    });
    let (queries, keys, values) = (queries.as_ref(), keys.as_ref(), values.as_ref());
    let heads = cpu::Heads { queries, keys, values, tokens, mask, go_on: &|| Ok(()) };
    let ((outputs, entropies), [q, k, v]) = (heads.forward().unwrap(), heads.backward(gradient.as_ref()).unwrap());
    let in_f64 = |own: Mat<T>| Mat::from_fn(HEAD_DIM, tokens, |row, token| own[(row, token)].into());
    ([outputs, q, k, v].map(|all| all.into_iter().map(in_f64).collect()), entropies)
}

#[test]
fn tiles_of_shared_heads_match_whole_matrices_under_every_mask() {
    let gpu = gpu();
    let masks = [(usize::MAX, 0), (usize::MAX, usize::MAX), (69, 0), (2, 2), (0, 0)];
    for (tokens, (before, after)) in [1, 7, 66, 531].into_iter().flat_map(|tokens| masks.map(|mask| (tokens, mask))) {
        let mask = Mask { before, after };
        let (expected, entropies) = plainly(tokens, mask);
        let check = |found: &Mat<f64>, expected: &Mat<f64>, tolerance: f64| {
            assert_close(
                (found - expected).norm_max(),
                0.0,
                tolerance * (1.0 + expected.norm_max()),
                (tokens, before, after),
            );
        };
        for ((found, sums), tolerance) in
            [(on_host::<f32>(1, tokens, mask), 2e-5), (on_host::<f64>(1, tokens, mask), 1e-12)]
        {
            for (found, expected) in found.iter().zip(&expected) {
                assert_eq!(TRIALS * found.len(), expected.len());
                found
                    .iter()
                    .zip(&expected[found.len()..])
                    .for_each(|(found, expected)| check(found, expected, tolerance));
            }
            sums.iter()
                .zip(&entropies[1])
                .for_each(|(&sum, &expected)| assert_close(sum, expected, 10.0 * tolerance, tokens));
        }
        let Some(gpu) = &gpu else { continue };
        let (fetched, readings) = on_gpu(gpu, |recorder| {
            let [q, k, v, g] = [0, 1, 2, 3].map(|kind| {
                Stack::upload(recorder, [TRIALS * HEADS[kind], HEAD_DIM, tokens], |head, row, at| {
                    entry(kind, head, row, at)
                })
                .unwrap()
            });
            let heads = gpu::Heads::new(recorder, [&q, &k, &v], mask)?;
            let ([outputs, entropies], [q, k, v]) = (heads.forward(recorder, HEADS[0])?, heads.backward(recorder, &g)?);
            [outputs, q, k, v, entropies].iter().map(|stack| stack.fetch(recorder)).collect::<crate::Result<Vec<_>>>()
        });
        for (fetched, expected) in fetched.iter().zip(&expected) {
            for (head, expected) in expected.iter().enumerate() {
                check(
                    &Mat::from_fn(HEAD_DIM, tokens, |row, token| fetched.entry(&readings, head, row, token)),
                    expected,
                    2e-5,
                );
            }
        }
        for (trial, token) in (0..TRIALS).flat_map(|trial| (0..tokens).map(move |token| (trial, token))) {
            assert_close(fetched[4].entry(&readings, trial, 0, token), entropies[trial][token], 2e-4, tokens);
        }
    }
}
