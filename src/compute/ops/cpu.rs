//! The operations on the host, for one trial. Neurons go by in f32 and SIMD, and sums over them are f64. Idle cores take
//! parts of large operations.

use std::cell::Cell;
use std::ops::{Range, RangeInclusive};

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use rayon::prelude::*;

use super::constants::{Constant, Constants, Map, clamped_to_f32};
use super::host_values::{Column, Operand, all_columns, as_f32, as_f64, from_f32, from_f64, in_heads, is_f32};
use super::interface::{Arithmetic, Matrix, Ops, Random};
use crate::compute::attention::Scoring;
use crate::compute::attention::cpu::{GoOn, Heads};
use crate::compute::columns::{dot, largest_size, maximum, sum};
use crate::compute::counts::{self, EDGES};
use crate::compute::features::FeatureMap;
use crate::compute::matrix::{BAND_FLOATS, Matrix as Panel};
use crate::compute::pivoted::{self, Factors, Resolution};
use crate::compute::softmax::Summary;
use crate::compute::{ranks, thin, turn};
use crate::error::Result;
use crate::math::lanes::{LANES, vectorized};
use crate::rng::counter::Key;

/// So that a segment's matrices stay in cache.
const SEGMENT_FLOATS: usize = 1 << 14;
/// The most terms of an inner product that are summed in f32.
const LONGEST_SUM: usize = 1024;
const SEGMENT_LENS: RangeInclusive<usize> = 256..=LONGEST_SUM;

pub struct CpuOps<'a> {
    constants: &'a Constants,
    key: Key,
    pub trial: u64,
    arithmetic: Arithmetic,
    go_on: GoOn<'a>,
    has_strayed: Cell<bool>,
}

impl<'a> CpuOps<'a> {
    pub fn new(constants: &'a Constants, key: Key, trial: u64, arithmetic: Arithmetic, go_on: GoOn<'a>) -> Self {
        Self { constants, key, trial, arithmetic, go_on, has_strayed: false.into() }
    }

    pub fn has_strayed(&self) -> bool {
        self.has_strayed.get()
    }

    fn heads<'m, T>(
        &'m self,
        [queries, keys, values]: [MatRef<'m, T>; 3],
        tokens: usize,
        scoring: Scoring,
    ) -> Heads<'m, T> {
        Heads { queries, keys, values, tokens, scoring, go_on: self.go_on }
    }
}

fn f64_product(a: MatRef<'_, f64>, b: MatRef<'_, f64>, weight: f64, onto: Option<&Matrix>) -> Matrix {
    let mut out = onto.map_or_else(|| Mat::zeros(a.nrows(), b.ncols()), |onto| as_f64(onto).to_owned());
    matmul(out.as_mut(), Accum::Add, a, b, weight, Par::Seq);
    from_f64(out)
}

/// A number for each of a panel's rows.
fn for_each_row(panel: &Panel, of_row: &(dyn Fn(usize) -> f64 + Sync)) -> Vec<f64> {
    match panel.rows * panel.columns >= 2 * BAND_FLOATS {
        true => (0..panel.rows).into_par_iter().with_min_len(BAND_FLOATS.div_ceil(panel.columns)).map(of_row).collect(),
        false => (0..panel.rows).map(of_row).collect(),
    }
}

/// A row with the heads of A, from each column's value and `onto`'s entry there.
fn row_like(a: &Matrix, values: Vec<f64>, onto: Option<&Matrix>, combine: fn(f64, f64) -> f64) -> Matrix {
    let onto = onto.map(as_f64);
    let entry = |_, column: usize| onto.map_or(values[column], |onto| combine(onto[(0, column)], values[column]));
    in_heads(from_f64(Mat::from_fn(1, values.len(), entry)), a.heads)
}

fn upright(matrix: &Matrix) -> MatRef<'_, f32> {
    as_f32(matrix).item(0).transpose()
}

fn of_f32_heads(heads: Vec<Mat<f32>>) -> Matrix {
    let (rows, tokens) = heads[0].shape();
    let fill =
        |column: usize, out: &mut [f32]| out.copy_from_slice(heads[column / tokens].col_as_slice(column % tokens));
    in_heads(from_f32(Panel::by_rows(heads.len() * tokens, rows, fill)), heads.len())
}

fn of_f64_heads(heads: Vec<Mat<f64>>) -> Matrix {
    let (rows, tokens) = heads[0].shape();
    let all = Mat::from_fn(rows, heads.len() * tokens, |row, column| heads[column / tokens][(row, column % tokens)]);
    in_heads(from_f64(all), heads.len())
}

impl Ops for CpuOps<'_> {
    fn segment_len(&self, allowed: RangeInclusive<usize>) -> usize {
        let best = (SEGMENT_FLOATS / self.constants.columns).clamp(*SEGMENT_LENS.start(), *SEGMENT_LENS.end());
        best.next_multiple_of(LANES).clamp(*allowed.start(), *allowed.end())
    }

    fn constant(&self, constant: Constant) -> Matrix {
        let first = constant.range().start;
        from_f64(Mat::from_fn(constant.rows, constant.columns, |row, column| self.constants.entry(first + row, column)))
    }

    fn given(&self, [rows, columns]: [usize; 2], entry: &(dyn Fn(usize, usize) -> f64 + Sync)) -> Result<Matrix> {
        Ok(from_f64(Mat::from_fn(rows, columns, entry)))
    }

    fn draw(&self, random: Random, neurons: Range<usize>) -> Result<Matrix> {
        (self.go_on)()?;
        let drawn = from_f32(random.of_neurons(self.key, neurons).on_cpu(&[self.trial]));
        Ok(if self.arithmetic == Arithmetic::F64 { from_f64(as_f64(&drawn).to_owned()) } else { drawn })
    }

    fn scaled_product(
        &self,
        [a, b]: [&Matrix; 2],
        weight: f64,
        scales: Option<&Matrix>,
        onto: Option<&Matrix>,
    ) -> Result<Matrix> {
        (self.go_on)()?;
        Ok(match (is_f32(a), scales.map(as_f64)) {
            (true, scales) if thin::suits(&as_f32(a).transposed(), as_f32(b)) => {
                let (sums, onto) = (thin::products(&as_f32(a).transposed(), as_f32(b)), onto.map(as_f32));
                from_f32(Panel::by_rows(b.columns, a.rows, |column, out| {
                    let scale = weight * scales.map_or(1.0, |scales| scales[(0, column)]);
                    let term = |row: usize| onto.map_or(0.0, |onto| onto.row(column)[row.min(onto.columns - 1)]);
                    out.iter_mut()
                        .zip(0..)
                        .for_each(|(out, row)| *out = (scale * sums[(row, column)]) as f32 + term(row));
                }))
            }
            (true, None) => from_f32(as_f32(b).times_onto(as_f32(a), weight as f32, onto.map(as_f32))),
            (true, Some(scales)) => {
                let onto = onto.map(|onto| Operand::new(onto, a.rows));
                from_f32(as_f32(b).times(as_f32(a)).with_rows_changed(|column, out| {
                    let scale = Column::Same(clamped_to_f32(weight * scales[(0, column)]));
                    let term = onto.map_or(Column::Same(0.0), |onto| onto.column(column));
                    vectorized!(_ => scale.zip(term, out, |out, scale, term| *out = *out * scale + term));
                }))
            }
            (false, None) => f64_product(as_f64(a), as_f64(b), weight, onto),
            (false, Some(scales)) => {
                let b = as_f64(b);
                let scaled = Mat::from_fn(b.nrows(), b.ncols(), |row, column| b[(row, column)] * scales[(0, column)]);
                f64_product(as_f64(a), scaled.as_ref(), weight, onto)
            }
        })
    }

    fn transposed(&self, a: &Matrix) -> Matrix {
        if is_f32(a) { from_f32(as_f32(a).transposed()) } else { from_f64(as_f64(a).transpose().to_owned()) }
    }

    fn join(&self, parts: &[(&Matrix, Range<usize>)]) -> Result<Matrix> {
        let (rows, columns) = (parts.iter().map(|(_, rows)| rows.len()).sum(), all_columns(parts[0].0));
        let joined = if parts.iter().any(|(part, _)| is_f32(part)) {
            let panels = Vec::from_iter(parts.iter().map(|(part, rows)| (as_f32(part), rows)));
            from_f32(Panel::by_rows(columns, rows, |column, out| {
                let mut first = 0;
                for &(panel, rows) in &panels {
                    out[first..][..rows.len()].copy_from_slice(&panel.row(column)[rows.clone()]);
                    first += rows.len();
                }
            }))
        } else {
            let (mut out, mut first) = (Mat::zeros(rows, columns), 0);
            for (part, rows) in parts {
                out.subrows_mut(first, rows.len()).copy_from(as_f64(part).subrows(rows.start, rows.len()));
                first += rows.len();
            }
            from_f64(out)
        };
        Ok(in_heads(joined, parts[0].0.heads))
    }

    fn appended(&self, a: Option<Matrix>, b: &Matrix, most: usize) -> Result<Matrix> {
        if self.arithmetic == Arithmetic::F32 {
            // The handle goes first, so that nothing else holds the floats.
            let panel = a.map(|a| as_f32(&a).corner(a.columns, a.rows));
            return Ok(from_f32(Panel::stacked(panel, as_f32(b), most)));
        }
        let known = a.as_ref().map_or(0, |a| a.columns);
        let mut out = Mat::zeros(b.rows, known + b.columns);
        a.iter().for_each(|a| out.subcols_mut(0, known).copy_from(as_f64(a)));
        out.subcols_mut(known, b.columns).copy_from(as_f64(b));
        Ok(from_f64(out))
    }

    fn strays(&self) -> Result<Matrix> {
        Ok(from_f64(Mat::full(1, 1, self.has_strayed().into())))
    }

    fn pick_rows(&self, a: &Matrix, places: &Matrix) -> Result<Matrix> {
        let places = as_f64(places);
        let place = |column: usize| places[(0, column)] as usize;
        if !is_f32(a) {
            let a = as_f64(a);
            return Ok(from_f64(Mat::from_fn(a.ncols(), places.ncols(), |row, column| a[(place(column), row)])));
        }
        let a = upright(a);
        Ok(from_f32(Panel::by_rows(places.ncols(), a.ncols(), |column, out| {
            out.iter_mut().zip(a.row(place(column)).iter()).for_each(|(out, &value)| *out = value);
        })))
    }

    fn inner(&self, a: &Matrix, b: &Matrix, weight: f64, onto: Option<&Matrix>) -> Result<Matrix> {
        (self.go_on)()?;
        if !is_f32(a) && !is_f32(b) {
            return Ok(f64_product(as_f64(a).transpose(), as_f64(b), weight, onto));
        }
        let (is_gram, panels) = (a.is(b), [a, b].map(as_f32));
        if thin::suits(panels[0], panels[1]) {
            let sums = thin::products(panels[0], panels[1]) * weight;
            return Ok(from_f64(onto.into_iter().fold(sums, |sums, onto| sums + as_f64(onto))));
        }
        let of_stretch = |nth: usize| {
            let [a, b] =
                panels.map(|all| all.only_columns(nth * LONGEST_SUM..all.columns.min((nth + 1) * LONGEST_SUM)));
            if is_gram { a.gram() } else { b.times(&a.transposed()) }
        };
        let parts: Vec<Panel> = match a.rows.div_ceil(LONGEST_SUM) {
            1 => vec![of_stretch(0)],
            stretches => (0..stretches).into_par_iter().map(of_stretch).collect(),
        };
        let mut out = onto.map_or_else(|| Mat::zeros(a.columns, b.columns), |onto| as_f64(onto).to_owned());
        for column in 0..b.columns {
            // A Gram matrix has its entries up to the diagonal, and the rest mirror them.
            for known in parts.iter().map(|part| &part.row(column)[..if is_gram { column + 1 } else { a.columns }]) {
                let sums = out.col_as_slice_mut(column).iter_mut();
                sums.zip(known).for_each(|(sum, &value)| *sum += weight * f64::from(value));
            }
            for row in 0..if is_gram { column } else { 0 } {
                out[(column, row)] = out[(row, column)];
            }
        }
        Ok(from_f64(out))
    }

    fn column_sums(&self, a: &Matrix, b: Option<&Matrix>, weight: f64, onto: Option<&Matrix>) -> Result<Matrix> {
        let sums = if is_f32(a) || b.is_some_and(is_f32) {
            let (a, b) = (as_f32(a), b.map(as_f32));
            for_each_row(a, &|at| weight * b.map_or_else(|| sum(a.row(at)), |b| dot(a.row(at), b.row(at))))
        } else {
            let (a, b) = (as_f64(a), b.map(as_f64));
            let term = |row: usize, column: usize| a[(row, column)] * b.map_or(1.0, |b| b[(row, column)]);
            Vec::from_iter(
                (0..a.ncols()).map(|column| weight * (0..a.nrows()).map(|row| term(row, column)).sum::<f64>()),
            )
        };
        Ok(row_like(a, sums, onto, |before, sum| before + sum))
    }

    fn column_maxima(&self, a: &Matrix, onto: Option<&Matrix>) -> Result<Matrix> {
        let maxima = if is_f32(a) {
            let a = as_f32(a);
            for_each_row(a, &|column| maximum(a.row(column)).into())
        } else {
            as_f64(a).col_iter().map(|column| column.iter().copied().fold(f64::MIN, f64::max)).collect()
        };
        Ok(row_like(a, maxima, onto, f64::max))
    }

    fn count_sizes(&self, a: &Matrix, onto: Option<&Matrix>) -> Result<Matrix> {
        let panel = as_f32(a);
        let counts = counts::on_cpu((0..panel.rows).flat_map(|column| panel.row(column)).copied());
        let before = |edge| onto.map_or(0.0, |onto| as_f64(onto)[(0, edge)]);
        Ok(from_f64(Mat::from_fn(1, EDGES, |_, edge| before(edge) + counts[edge] as f64)))
    }

    fn multiply_add(&self, operands: &[&Matrix]) -> Result<Matrix> {
        let (rows, columns, heads) = (operands[0].rows, all_columns(operands[0]), operands[0].heads);
        if !operands.iter().copied().any(is_f32) {
            let operands = [0, 1, 2, 3].map(|at| operands.get(at).copied().map(as_f64));
            let mut out = Mat::zeros(rows, columns);
            for column in 0..columns {
                let [a, b, c, d] = operands.map(|all| all.map(|all| all.col(column % all.ncols())));
                for (row, out) in out.col_as_slice_mut(column).iter_mut().enumerate() {
                    let at = |own: Option<faer::ColRef<'_, f64>>| own.map(|own| own[row.min(own.nrows() - 1)]);
                    *out = at(a).unwrap_or(1.0) * at(b).unwrap_or(1.0) + at(c).unwrap_or(0.0) * at(d).unwrap_or(1.0);
                }
            }
            return Ok(in_heads(from_f64(out), heads));
        }
        let operands = [0, 1, 2, 3].map(|at| operands.get(at).map(|operand| Operand::new(operand, rows)));
        let panel = Panel::by_rows(columns, rows, |column, out| {
            let [a, b, c, d] = operands.map(|own| own.map_or(Column::Same(1.0), |own| own.column(column)));
            vectorized!(_ => {
                a.zip(b, out, |out, a, b| *out = a * b);
                if operands[2].is_some() {
                    c.zip(d, out, |out, c, d| *out += c * d);
                }
            });
        });
        Ok(in_heads(from_f32(panel), heads))
    }

    fn split_heads(&self, a: &Matrix, heads: usize) -> Result<Matrix> {
        let (rows, tokens) = (a.rows / heads, a.columns);
        let split = if is_f32(a) {
            let a = as_f32(a);
            from_f32(Panel::by_rows(heads * tokens, rows, |column, out| {
                out.copy_from_slice(&a.row(column % tokens)[column / tokens * rows..][..rows]);
            }))
        } else {
            let a = as_f64(a);
            from_f64(Mat::from_fn(rows, heads * tokens, |row, column| {
                a[(column / tokens * rows + row, column % tokens)]
            }))
        };
        Ok(in_heads(split, heads))
    }

    fn join_heads(&self, a: &Matrix) -> Result<Matrix> {
        let &Matrix { rows, columns: tokens, heads, .. } = a;
        if !is_f32(a) {
            let a = as_f64(a);
            let entry = |row: usize, token: usize| a[(row % rows, row / rows * tokens + token)];
            return Ok(from_f64(Mat::from_fn(heads * rows, tokens, entry)));
        }
        let a = as_f32(a);
        Ok(from_f32(Panel::by_rows(tokens, heads * rows, |token, out| {
            out.chunks_exact_mut(rows)
                .zip(0..)
                .for_each(|(out, head)| out.copy_from_slice(a.row(head * tokens + token)));
        })))
    }

    fn turn(&self, a: &Matrix, angles: [&Matrix; 2], direction: f32, scales: &Matrix) -> Result<Matrix> {
        let (tokens, scales) = (a.columns, as_f64(scales));
        let turned = if is_f32(a) {
            let (values, angles) = (as_f32(a), angles.map(as_f32));
            from_f32(Panel::by_rows(values.rows, a.rows, |column, out| {
                let factors = [direction, clamped_to_f32(scales[(0, column % tokens)])];
                turn::on_cpu(values.row(column), angles.map(|table| table.row(column % tokens)), factors, out);
            }))
        } else {
            let (values, angles) = (as_f64(a).to_owned(), angles.map(|table| as_f64(table).to_owned()));
            let mut out = values.clone();
            for column in 0..values.ncols() {
                let angles = angles.each_ref().map(|table| table.col_as_slice(column % tokens));
                let factors = [direction.into(), scales[(0, column % tokens)]];
                turn::on_cpu(values.col_as_slice(column), angles, factors, out.col_as_slice_mut(column));
            }
            from_f64(out)
        };
        Ok(in_heads(turned, a.heads))
    }

    fn repeat_heads(&self, a: &Matrix, heads: usize) -> Result<Matrix> {
        let repeated = match is_f32(a) {
            true => {
                let (values, tokens) = (as_f32(a), a.columns);
                from_f32(Panel::by_rows(heads * tokens, a.rows, |column, out| {
                    out.copy_from_slice(values.row(column % tokens))
                }))
            }
            false => {
                from_f64(Mat::from_fn(a.rows, heads * a.columns, |row, column| as_f64(a)[(row, column % a.columns)]))
            }
        };
        Ok(in_heads(repeated, heads))
    }

    fn sum_heads(&self, a: &Matrix) -> Result<Matrix> {
        let (values, mut sums) = (as_f64(a), Mat::zeros(a.rows, a.columns));
        (0..a.heads).for_each(|head| sums += values.subcols(head * a.columns, a.columns));
        let sums = from_f64(sums);
        Ok(if is_f32(a) { from_f32(as_f32(&sums).corner(a.columns, a.rows)) } else { sums })
    }

    fn ranks(&self, a: &Matrix) -> Result<Matrix> {
        Ok(in_heads(from_f64(ranks::on_cpu(as_f64(a))), a.heads))
    }

    fn attend(&self, heads: [&Matrix; 3], scoring: Scoring) -> Result<[Matrix; 3]> {
        let tokens = heads[0].columns;
        let (outputs, summaries) = match self.arithmetic {
            Arithmetic::F32 => {
                self.heads(heads.map(upright), tokens, scoring).forward().map(|(own, rest)| (of_f32_heads(own), rest))
            }
            Arithmetic::F64 => {
                self.heads(heads.map(as_f64), tokens, scoring).forward().map(|(own, rest)| (of_f64_heads(own), rest))
            }
        }?;
        let row = |of: fn(Summary) -> f64| from_f64(Mat::from_fn(1, tokens, |_, token| of(summaries[token])));
        Ok([outputs, row(|summary| summary.entropy), row(|summary| summary.peak)])
    }

    fn attend_back(&self, heads: [&Matrix; 3], scoring: Scoring, gradient: &Matrix) -> Result<[Matrix; 3]> {
        let tokens = heads[0].columns;
        Ok(match self.arithmetic {
            Arithmetic::F32 => {
                self.heads(heads.map(upright), tokens, scoring).backward(upright(gradient))?.map(of_f32_heads)
            }
            Arithmetic::F64 => {
                self.heads(heads.map(as_f64), tokens, scoring).backward(as_f64(gradient))?.map(of_f64_heads)
            }
        })
    }

    fn map(&self, a: &Matrix, Map { function, scalings, bounds: [least, most] }: Map) -> Result<Matrix> {
        let (expr, first) = (&self.constants.functions[function], scalings.range().start);
        let scaling = |column| [first, first + 1].map(|row| self.constants.entry(row, column % a.columns));
        if is_f32(a) && least == 0.0 {
            let panel = as_f32(a);
            let tops = for_each_row(panel, &|column| largest_size(panel.row(column)).into());
            self.has_strayed.update(|so_far| so_far || !tops.iter().all(|&top| top <= f64::from(most)));
            let scalings: Vec<[f32; 2]> = (0..panel.rows).map(|column| scaling(column).map(clamped_to_f32)).collect();
            return Ok(in_heads(
                from_f32(panel.features(&FeatureMap::Activation { expr, scalings: &scalings })),
                a.heads,
            ));
        }
        let values = as_f64(a);
        let mapped = Mat::from_fn(a.rows, values.ncols(), |row, column| {
            let (x, [gain, scale]) = (values[(row, column)], scaling(column));
            self.has_strayed
                .update(|so_far| so_far || x != 0.0 && !(f64::from(least)..=f64::from(most)).contains(&x.abs()));
            scale * expr.eval(gain * x)
        });
        Ok(in_heads(from_f64(mapped), a.heads))
    }

    fn factor(&self, covariance: &Matrix, range: pivoted::Range, with_undo: bool) -> Result<Factors<Matrix>> {
        let resolution = if self.arithmetic == Arithmetic::F64 { Resolution::F64 } else { Resolution::F32 };
        let Factors { root, undo } =
            pivoted::on_cpu(as_f64(covariance), range, resolution, with_undo).unwrap_or_else(|| {
                self.has_strayed.set(true);
                let zeros = Mat::zeros(covariance.rows, covariance.rows);
                Factors { undo: with_undo.then(|| zeros.clone()), root: zeros }
            });
        Ok(Factors { root: from_f64(root), undo: undo.map(from_f64) })
    }
}
