//! The operations on the host, for one trial. Neurons go by in f32 and SIMD, and sums over them are f64.

use std::cell::{Cell, OnceCell};
use std::ops::{Range, RangeInclusive};

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use super::constants::{Constant, Constants, Map, narrowed};
use super::interface::{Matrix, Ops, Random};
use crate::compute::columns::{self, EDGES, maximum, sum};
use crate::compute::draw::Draw;
use crate::compute::features::FeatureMap;
use crate::compute::matrix::Matrix as Panel;
use crate::compute::pivoted::{self, Factors, Resolution};
use crate::compute::softmax::{self, Mask};
use crate::error::Result;
use crate::math::lanes::{LANES, vectorized};
use crate::rng::counter::Key;

/// So that a segment's matrices stay in cache, and its f32 sums are short.
const SEGMENT_FLOATS: usize = 1 << 14;
const SEGMENT_LENS: RangeInclusive<usize> = 256..=1024;

pub struct CpuOps<'a> {
    pub constants: &'a Constants,
    pub key: Key,
    pub trial: u64,
    /// Whether neurons are f64 too, for points that f32 cannot tell apart.
    pub is_wide: bool,
    /// Ends a long trial with its error.
    pub go_on: &'a dyn Fn() -> Result<()>,
    pub has_strayed: Cell<bool>,
}

/// A matrix in the form that it was made in, and in the other once that is needed.
#[derive(Default)]
struct Values {
    is_narrow: bool,
    /// Transposed, so that neurons lie along a vector.
    narrow: OnceCell<Panel>,
    wide: OnceCell<Mat<f64>>,
}

fn from_narrow(panel: Panel) -> Matrix {
    Matrix::new(panel.columns, panel.rows, Values { is_narrow: true, narrow: panel.into(), ..Values::default() })
}

fn from_wide(matrix: Mat<f64>) -> Matrix {
    Matrix::new(matrix.nrows(), matrix.ncols(), Values { wide: matrix.into(), ..Values::default() })
}

fn is_narrow(matrix: &Matrix) -> bool {
    matrix.values::<Values>().is_narrow
}

fn narrow(matrix: &Matrix) -> &Panel {
    matrix.values::<Values>().narrow.get_or_init(|| {
        Panel::build([1, matrix.columns, matrix.rows], |_, out, stride| {
            for (out, column) in out.chunks_exact_mut(stride).zip(wide(matrix).col_iter()) {
                out.iter_mut().zip(column.iter()).for_each(|(out, &value)| *out = narrowed(value));
            }
        })
    })
}

pub fn wide(matrix: &Matrix) -> MatRef<'_, f64> {
    let values = matrix.values::<Values>();
    let widened = || {
        let panel = values.narrow.get().expect("a matrix has one of its forms").item(0);
        Mat::from_fn(matrix.rows, matrix.columns, |row, column| panel[(column, row)].into())
    };
    values.wide.get_or_init(widened).as_ref()
}

fn wide_product(a: MatRef<'_, f64>, b: MatRef<'_, f64>, weight: f64, onto: Option<&Matrix>) -> Matrix {
    let mut out = onto.map_or_else(|| Mat::zeros(a.nrows(), b.ncols()), |onto| wide(onto).to_owned());
    matmul(out.as_mut(), Accum::Add, a, b, weight, Par::Seq);
    from_wide(out)
}

/// One column of an operand that may be a single row.
enum Column<'a> {
    Whole(&'a [f32]),
    Same(f32),
}

impl<'a> Column<'a> {
    fn of(matrix: &'a Matrix, column: usize, rows: usize) -> Self {
        if matrix.rows == rows {
            Self::Whole(narrow(matrix).row(column))
        } else {
            Self::Same(narrowed(wide(matrix)[(0, column)]))
        }
    }

    #[inline(always)]
    fn apply(&self, out: &mut [f32], combine: impl Fn(f32, f32) -> f32) {
        match *self {
            Self::Whole(values) => out.iter_mut().zip(values).for_each(|(out, &value)| *out = combine(*out, value)),
            Self::Same(value) => out.iter_mut().for_each(|out| *out = combine(*out, value)),
        }
    }
}

impl Ops for CpuOps<'_> {
    fn segment_len(&self, allowed: RangeInclusive<usize>) -> usize {
        let best = (SEGMENT_FLOATS / self.constants.columns).clamp(*SEGMENT_LENS.start(), *SEGMENT_LENS.end());
        best.next_multiple_of(LANES).clamp(*allowed.start(), *allowed.end())
    }

    fn constant(&self, constant: Constant) -> Matrix {
        let first = constant.range().start;
        from_wide(Mat::from_fn(constant.rows, self.constants.columns, |row, column| {
            self.constants.entry(first + row, column)
        }))
    }

    fn draw(&self, Random { purpose, layer, columns, recipe }: Random, neurons: Range<usize>) -> Result<Matrix> {
        (self.go_on)()?;
        let draw = Draw { layer, neurons, recipe, ..Draw::normal(self.key, purpose, columns, 0) };
        let drawn = from_narrow(draw.on_cpu(&[self.trial]));
        Ok(if self.is_wide { from_wide(wide(&drawn).to_owned()) } else { drawn })
    }

    fn product(&self, a: &Matrix, b: &Matrix, weight: f64, onto: Option<&Matrix>) -> Result<Matrix> {
        (self.go_on)()?;
        Ok(match is_narrow(a) {
            true => from_narrow(narrow(b).times_onto(narrow(a), weight as f32, onto.map(narrow))),
            false => wide_product(wide(a), wide(b), weight, onto),
        })
    }

    fn transposed(&self, a: &Matrix) -> Matrix {
        if is_narrow(a) { from_narrow(narrow(a).transposed()) } else { from_wide(wide(a).transpose().to_owned()) }
    }

    fn join(&self, parts: &[(&Matrix, Range<usize>)]) -> Result<Matrix> {
        let (rows, columns) = (parts.iter().map(|(_, rows)| rows.len()).sum(), parts[0].0.columns);
        if !parts.iter().any(|(part, _)| is_narrow(part)) {
            let (mut out, mut first) = (Mat::zeros(rows, columns), 0);
            for (part, rows) in parts {
                out.subrows_mut(first, rows.len()).copy_from(wide(part).subrows(rows.start, rows.len()));
                first += rows.len();
            }
            return Ok(from_wide(out));
        }
        Ok(from_narrow(Panel::build([1, columns, rows], |_, out, stride| {
            for (column, out) in out.chunks_exact_mut(stride).enumerate() {
                let mut first = 0;
                for (part, rows) in parts {
                    out[first..][..rows.len()].copy_from_slice(&narrow(part).row(column)[rows.clone()]);
                    first += rows.len();
                }
            }
        })))
    }

    fn inner(&self, a: &Matrix, b: &Matrix, weight: f64, onto: Option<&Matrix>) -> Result<Matrix> {
        (self.go_on)()?;
        if !is_narrow(a) && !is_narrow(b) {
            return Ok(wide_product(wide(a).transpose(), wide(b), weight, onto));
        }
        let is_gram = a.is(b);
        let part = if is_gram { narrow(a).gram() } else { narrow(b).times(&narrow(a).transposed()) };
        let mut out = onto.map_or_else(|| Mat::zeros(a.columns, b.columns), |onto| wide(onto).to_owned());
        for column in 0..b.columns {
            // A Gram matrix has its entries up to the diagonal, and the rest mirror them.
            let known = &part.row(column)[..if is_gram { column + 1 } else { a.columns }];
            out.col_as_slice_mut(column)
                .iter_mut()
                .zip(known)
                .for_each(|(out, &value)| *out += weight * f64::from(value));
            for row in 0..if is_gram { column } else { 0 } {
                out[(column, row)] = out[(row, column)];
            }
        }
        Ok(from_wide(out))
    }

    fn column_sums(&self, a: &Matrix, weight: f64, onto: Option<&Matrix>) -> Result<Matrix> {
        let of_column =
            |column| if is_narrow(a) { sum(narrow(a).row(column)) } else { wide(a).col(column).iter().sum() };
        let before = |column| onto.map_or(0.0, |onto| wide(onto)[(0, column)]);
        Ok(from_wide(Mat::from_fn(1, a.columns, |_, column| before(column) + weight * of_column(column))))
    }

    fn column_maxima(&self, a: &Matrix, onto: Option<&Matrix>) -> Result<Matrix> {
        let of_column = |column| match is_narrow(a) {
            true => maximum(narrow(a).row(column)).into(),
            false => wide(a).col(column).iter().copied().fold(f64::MIN, f64::max),
        };
        let before = |column| onto.map_or(f64::MIN, |onto| wide(onto)[(0, column)]);
        Ok(from_wide(Mat::from_fn(1, a.columns, |_, column| before(column).max(of_column(column)))))
    }

    fn count_sizes(&self, a: &Matrix, onto: Option<&Matrix>) -> Result<Matrix> {
        let counts = columns::count_sizes((0..a.columns).flat_map(|column| narrow(a).row(column)).copied());
        let before = |edge| onto.map_or(0.0, |onto| wide(onto)[(edge, 0)]);
        Ok(from_wide(Mat::from_fn(EDGES, 1, |edge, _| before(edge) + counts[edge] as f64)))
    }

    fn softmax(&self, logits: &Matrix, mask: Mask) -> Result<[Matrix; 2]> {
        let (shares, entropies) = if is_narrow(logits) {
            let (shares, entropies) = softmax::in_f32(narrow(logits), mask);
            (from_narrow(shares), entropies)
        } else {
            let (shares, entropies) = softmax::in_f64(wide(logits), mask);
            (from_wide(shares), entropies)
        };
        Ok([shares, from_wide(Mat::from_fn(1, logits.columns, |_, column| entropies[column]))])
    }

    fn multiply(&self, a: &Matrix, b: &Matrix, onto: Option<&Matrix>) -> Result<Matrix> {
        if ![a, b].into_iter().chain(onto).any(is_narrow) {
            let at = |matrix: MatRef<'_, f64>, row: usize, column| matrix[(row.min(matrix.nrows() - 1), column)];
            let (a, b, onto) = (wide(a), wide(b), onto.map(wide));
            let entry =
                |row, column| a[(row, column)] * at(b, row, column) + onto.map_or(0.0, |onto| at(onto, row, column));
            return Ok(from_wide(Mat::from_fn(a.nrows(), a.ncols(), entry)));
        }
        Ok(from_narrow(Panel::build([1, a.columns, a.rows], |_, out, stride| {
            for (column, out) in out.chunks_exact_mut(stride).enumerate() {
                let out = &mut out[..a.rows];
                out.copy_from_slice(narrow(a).row(column));
                let (factor, term) = (Column::of(b, column, a.rows), onto.map(|onto| Column::of(onto, column, a.rows)));
                vectorized!(_ => {
                    factor.apply(out, |a, b| a * b);
                    if let Some(term) = &term {
                        term.apply(out, |a, b| a + b);
                    }
                });
            }
        })))
    }

    fn map(&self, a: &Matrix, Map { function, scalings, bounds: [least, most] }: Map) -> Result<Matrix> {
        let (expr, first) = (&self.constants.functions[function], scalings.range().start);
        let scaling = |column| [first, first + 1].map(|row| self.constants.entry(row, column));
        if is_narrow(a) && least == 0.0 {
            let panel = narrow(a);
            // The bits of sizes are in their order, with NaN on top, and integers' maxima vectorise.
            let largest =
                |values: &[f32]| vectorized!(_ => values.iter().fold(0, |most, value| value.abs().to_bits().max(most)));
            self.has_strayed
                .update(|so_far| so_far || (0..a.columns).any(|column| largest(panel.row(column)) > most.to_bits()));
            let scalings: Vec<[f32; 2]> = (0..a.columns).map(|column| scaling(column).map(narrowed)).collect();
            return Ok(from_narrow(panel.features(&FeatureMap::Activation { expr, scalings: &scalings })));
        }
        let values = wide(a);
        Ok(from_wide(Mat::from_fn(a.rows, a.columns, |row, column| {
            let (x, [gain, scale]) = (values[(row, column)], scaling(column));
            self.has_strayed
                .update(|so_far| so_far || x != 0.0 && !(f64::from(least)..=f64::from(most)).contains(&x.abs()));
            scale * expr.eval(gain * x)
        })))
    }

    fn factor(&self, covariance: &Matrix, range: pivoted::Range, with_undo: bool) -> Result<Factors<Matrix>> {
        let resolution = if self.is_wide { Resolution::WIDE } else { Resolution::NARROW };
        let Factors { root, undo } =
            pivoted::on_cpu(wide(covariance), range, resolution, with_undo).unwrap_or_else(|| {
                self.has_strayed.set(true);
                let zeros = Mat::zeros(covariance.rows, covariance.rows);
                Factors { undo: with_undo.then(|| zeros.clone()), root: zeros }
            });
        Ok(Factors { root: from_wide(root), undo: undo.map(from_wide) })
    }
}
