//! Attention on the host, in f32 or f64. A tile stays in cache, and idle cores take whole heads.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::traits::RealField;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::Scoring;
use crate::compute::columns::dot;
use crate::compute::softmax::{self, MaskedTile, Summary};
use crate::error::Result;
use crate::math::elementary::tanh;
use crate::math::lanes::{Floats, LANES, vectorized};

/// The queries in a tile.
const TILE: usize = 64;
/// A head with fewer multiply-adds is not worth another core's while.
const SHARED_FROM: usize = 1 << 18;

/// Fails once the work is to stop.
pub type GoOn<'a> = &'a (dyn Fn() -> Result<()> + Sync);

pub trait Float: RealField + Copy + From<f32> {
    /// On a column of whole vectors, like the next.
    fn cap(column: &mut [Self], cap: f32);
    fn softmax(column: &mut [Self], seen: Range<usize>) -> Summary;
    /// From a column of VᵀG to that of D.
    fn through_softmax(shares: &[Self], gradient: &mut [Self]);
}

impl Float for f32 {
    fn cap(column: &mut [f32], cap: f32) {
        vectorized!(simd => for values in column.as_chunks_mut::<LANES>().0 {
            (tanh(Floats::load_array_ref(simd, values) * cap.recip()) * cap).store_array(values);
        });
    }

    fn softmax(column: &mut [f32], seen: Range<usize>) -> Summary {
        softmax::in_f32(column, seen)
    }

    fn through_softmax(shares: &[f32], gradient: &mut [f32]) {
        let mean = dot(shares, gradient) as f32;
        vectorized!(_ => gradient.iter_mut().zip(shares).for_each(|(value, share)| *value = share * (*value - mean)));
    }
}

impl Float for f64 {
    fn cap(column: &mut [f64], cap: f32) {
        column.iter_mut().for_each(|value| *value = (*value / f64::from(cap)).tanh() * f64::from(cap));
    }

    fn softmax(column: &mut [f64], seen: Range<usize>) -> Summary {
        softmax::in_f64(column, seen)
    }

    fn through_softmax(shares: &[f64], gradient: &mut [f64]) {
        let mean: f64 = shares.iter().zip(&*gradient).map(|(share, value)| share * value).sum();
        gradient.iter_mut().zip(shares).for_each(|(value, share)| *value = share * (*value - mean));
    }
}

/// Each matrix has its heads side by side.
pub struct Heads<'a, T> {
    pub queries: MatRef<'a, T>,
    pub keys: MatRef<'a, T>,
    pub values: MatRef<'a, T>,
    pub tokens: usize,
    pub scoring: Scoring,
    pub go_on: GoOn<'a>,
}

/// Room for a tile of keys by queries, whose columns are whole vectors.
struct Room<T> {
    values: Vec<T>,
    shape: (usize, usize),
}

impl<T: Float> Room<T> {
    fn new(tokens: usize) -> Self {
        Self { values: vec![0.0.into(); tokens.next_multiple_of(LANES) * tokens.min(TILE)], shape: (0, 0) }
    }

    fn stride(&self) -> usize {
        self.shape.0.next_multiple_of(LANES)
    }

    /// The tile of the product of a matrix with a row for each token, and one with a column for each.
    fn fill(&mut self, tile: &MaskedTile, by_rows: MatRef<'_, T>, by_columns: MatRef<'_, T>) {
        self.shape = (tile.rows.len(), tile.columns.len());
        let ((rows, columns), stride) = (self.shape, self.stride());
        let out = MatMut::from_column_major_slice_with_stride_mut(&mut self.values, rows, columns, stride);
        multiply(out, Accum::Replace, by_rows.get(tile.rows.clone(), ..), by_columns.get(.., tile.columns.clone()));
    }

    fn columns(&mut self) -> impl Iterator<Item = &mut [T]> {
        let stride = self.stride();
        self.values.chunks_exact_mut(stride).take(self.shape.1)
    }

    fn matrix(&self) -> MatRef<'_, T> {
        MatRef::from_column_major_slice_with_stride(&self.values, self.shape.0, self.shape.1, self.stride())
    }
}

fn multiply<T: Float>(out: MatMut<'_, T>, accumulation: Accum, a: MatRef<'_, T>, b: MatRef<'_, T>) {
    matmul(out, accumulation, a, b, T::from(1.0), Par::Seq);
}

impl<'a, T: Float> Heads<'a, T> {
    fn count(&self) -> usize {
        self.queries.ncols() / self.tokens
    }

    /// The part of a matrix that serves this head of queries.
    fn of_head<'m>(&self, all: MatRef<'m, T>, head: usize) -> MatRef<'m, T> {
        all.subcols(head / (self.queries.ncols() / all.ncols()) * self.tokens, self.tokens)
    }

    fn each<R: Send>(&self, of_head: impl Fn(usize) -> Result<R> + Sync + Send) -> Result<Vec<R>> {
        match self.tokens * self.tokens * self.queries.nrows() >= SHARED_FROM {
            true => (0..self.count()).into_par_iter().map(of_head).collect(),
            false => (0..self.count()).map(of_head).collect(),
        }
    }

    fn fill_logits(&self, room: &mut Room<T>, tile: &MaskedTile, key_rows: MatRef<'_, T>, queries: MatRef<'_, T>) {
        room.fill(tile, key_rows, queries);
        self.scoring.cap.into_iter().for_each(|cap| room.columns().for_each(|column| T::cap(column, cap)));
    }

    /// Turns a tile's logits into shares, and gives each column's summary to `note`.
    fn normalise(&self, room: &mut Room<T>, tile: &MaskedTile, mut note: impl FnMut(Summary)) {
        for (column, token) in room.columns().zip(tile.columns.clone()) {
            let seen = self.scoring.mask.seen(token, self.tokens);
            note(T::softmax(column, seen.start - tile.rows.start..seen.end - tile.rows.start));
        }
    }

    /// Each head's output, and each token's summary over the heads.
    pub fn forward(&self) -> Result<(Vec<Mat<T>>, Vec<Summary>)> {
        let of_head = |head: usize| {
            let [queries, keys, values] = [self.queries, self.keys, self.values].map(|all| self.of_head(all, head));
            let (mut output, mut summaries) = (Mat::zeros(values.nrows(), self.tokens), Vec::new());
            let (key_rows, mut shares) = (keys.transpose().to_owned(), Room::new(self.tokens));
            for tile in self.scoring.mask.tiles(self.tokens, TILE) {
                (self.go_on)()?;
                self.fill_logits(&mut shares, &tile, key_rows.as_ref(), queries);
                self.normalise(&mut shares, &tile, |summary| summaries.push(summary));
                multiply(output.get_mut(.., tile.columns), Accum::Replace, values.get(.., tile.rows), shares.matrix());
            }
            Ok((output, summaries))
        };
        let (outputs, summaries): (Vec<_>, Vec<_>) = self.each(of_head)?.into_iter().unzip();
        let of_token = |token: usize| summaries.iter().map(|own| own[token]).fold(Summary::default(), Summary::and);
        Ok((outputs, (0..self.tokens).map(of_token).collect()))
    }

    /// For each of their heads, the gradients in the queries, the keys and the values.
    pub fn backward(&self, gradient: MatRef<'_, T>) -> Result<[Vec<Mat<T>>; 3]> {
        let of_head = |head: usize| {
            let [queries, keys, values] = [self.queries, self.keys, self.values].map(|all| self.of_head(all, head));
            let gradient = self.of_head(gradient, head);
            let [key_rows, value_rows] = [keys, values].map(|matrix| matrix.transpose().to_owned());
            let [mut in_queries, mut in_keys, mut in_values] =
                [queries, keys, values].map(|own| Mat::zeros(own.nrows(), self.tokens));
            let (mut shares, mut in_logits) = (Room::new(self.tokens), Room::new(self.tokens));
            for tile in self.scoring.mask.tiles(self.tokens, TILE) {
                (self.go_on)()?;
                self.fill_logits(&mut shares, &tile, key_rows.as_ref(), queries);
                let capped = self
                    .scoring
                    .cap
                    .map(|cap| (T::from(cap), shares.values[..shares.stride() * shares.shape.1].to_vec()));
                self.normalise(&mut shares, &tile, drop);
                in_logits.fill(&tile, value_rows.as_ref(), gradient);
                for (shares, column) in shares.columns().zip(in_logits.columns()) {
                    T::through_softmax(&shares[..tile.rows.len()], &mut column[..tile.rows.len()]);
                }
                if let Some((cap, logits)) = capped {
                    let slope = |logit: T| T::from(1.0) - (logit / cap) * (logit / cap);
                    in_logits.values.iter_mut().zip(logits).for_each(|(gradient, logit)| *gradient *= slope(logit));
                }
                let (seen, own) = (|| tile.rows.clone(), || tile.columns.clone());
                let (shares, in_logits) = (shares.matrix(), in_logits.matrix());
                multiply(in_queries.get_mut(.., own()), Accum::Replace, keys.get(.., seen()), in_logits);
                multiply(in_keys.get_mut(.., seen()), Accum::Add, queries.get(.., own()), in_logits.transpose());
                multiply(in_values.get_mut(.., seen()), Accum::Add, gradient.get(.., own()), shares.transpose());
            }
            Ok([in_queries, in_keys, in_values])
        };
        let (mut found, group): ([Vec<Mat<T>>; 3], _) = (Default::default(), self.queries.ncols() / self.keys.ncols());
        for (head, [in_queries, in_shared @ ..]) in self.each(of_head)?.into_iter().enumerate() {
            found[0].push(in_queries);
            for (sums, own) in found[1..].iter_mut().zip(in_shared) {
                match sums.get_mut(head / group) {
                    Some(sum) => *sum += own,
                    None => sums.push(own),
                }
            }
        }
        Ok(found)
    }
}
