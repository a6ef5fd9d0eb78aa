//! The different words of a sequence. Only their rows of a table are drawn, and only those have a gradient as embeddings.

use std::collections::HashMap;

use crate::compute::ops::constants::{Constant, Constants};
use crate::compute::ops::interface::{Matrix, Ops};
use crate::error::Result;

/// They are numbered as they first come.
pub struct Words {
    /// For each token. A word whose row is zero has no number.
    pub numbers: Vec<Option<usize>>,
    pub count: usize,
}

impl Words {
    pub fn new(ids: &[usize], zero_row: Option<usize>) -> Self {
        let mut known = HashMap::new();
        let mut number = |id: usize| {
            let next = known.len();
            *known.entry(id).or_insert(next)
        };
        let numbers = ids.iter().map(|&id| (Some(id) != zero_row).then(|| number(id))).collect();
        Self { numbers, count: known.len() }
    }
}

/// For each token, a row of a table or a column of a state, if it has one.
#[derive(Clone, Copy)]
pub struct Places {
    places: Constant,
    /// 1 where it has one, and else 0.
    pub has_one: Constant,
}

impl Places {
    pub fn new(constants: &mut Constants, place: impl Fn(usize) -> Option<usize>) -> Self {
        Self {
            places: constants.row(|token| place(token).unwrap_or(0) as f64),
            has_one: constants.row(|token| place(token).is_some().into()),
        }
    }

    /// Each token's row as its column, or zeros, plus `onto`.
    pub fn rows_of(self, table: &Matrix, onto: Option<&Matrix>, ops: &dyn Ops) -> Result<Matrix> {
        ops.multiply(&ops.pick_rows(table, &ops.constant(self.places))?, &ops.constant(self.has_one), onto)
    }

    pub fn columns_of(self, state: &Matrix, onto: Option<&Matrix>, ops: &dyn Ops) -> Result<Matrix> {
        self.rows_of(&ops.transposed(state), onto, ops)
    }
}

/// Adds up the columns of the tokens of each word, in as many rounds as the logarithm of the commonest word's count.
pub struct WordSums {
    /// The same word's next token, the one after two, after four, and so on.
    later: Vec<Places>,
    /// The word's number, at its first token alone.
    pub firsts: Places,
}

impl WordSums {
    pub fn new(Words { numbers, count }: &Words, constants: &mut Constants) -> Self {
        let (mut next, mut first) = (vec![None; numbers.len()], vec![None; *count]);
        for (token, word) in numbers.iter().enumerate().rev().filter_map(|(token, word)| Some((token, (*word)?))) {
            next[token] = first[word].replace(token);
        }
        let mut later = Vec::new();
        while next.iter().any(Option::is_some) {
            later.push(Places::new(constants, |token| next[token]));
            next = next.iter().map(|token| next[(*token)?]).collect();
        }
        Self {
            later,
            firsts: Places::new(constants, |token| numbers[token].filter(|&word| first[word] == Some(token))),
        }
    }

    /// Each word's sum at its first token, and zeros at all the others.
    pub fn of(&self, columns: Matrix, ops: &dyn Ops) -> Result<Matrix> {
        let sums = self.later.iter().try_fold(columns, |sums, later| later.columns_of(&sums, Some(&sums), ops))?;
        ops.multiply(&sums, &ops.constant(self.firsts.has_one), None)
    }
}
