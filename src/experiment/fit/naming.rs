//! What tables and figures call each sample, and in what order they show them.

use std::path::Path;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::error::one_line;
use crate::report::or_nan;
use crate::results::FitResult;

/// A vector with fewer values is small.
const LARGE_VECTOR: u64 = 100_000;

/// Names arrays, with their files where that tells them apart.
#[derive(Clone, Copy)]
pub struct Naming {
    pub has_files: bool,
    /// The parts at the start and at the end of the files' paths that all of them share.
    shared_parts: [usize; 2],
}

fn parts_of(file: &str) -> Vec<String> {
    Path::new(file).iter().map(|part| part.to_string_lossy().into()).collect()
}

impl Naming {
    pub fn new(results: &[FitResult]) -> Self {
        let mut names = Vec::from_iter(results.iter().map(|result| &result.name));
        names.sort_unstable();
        let is_paired = results.iter().any(|result| result.peak_ratio_change.is_some());
        let paths = Vec::from_iter(files(results).into_iter().map(parts_of));
        let spare = paths.iter().map(Vec::len).min().unwrap_or(0).saturating_sub(1);
        let shared = |most: usize, part: fn(&[String], usize) -> &String| {
            (0..most).take_while(|&nth| paths.iter().all(|path| part(path, nth) == part(&paths[0], nth))).count()
        };
        let front = shared(spare, |path, nth| &path[nth]);
        let back = shared(spare - front, |path, nth| &path[path.len() - 1 - nth]);
        Self { has_files: is_paired || names.windows(2).any(|pair| pair[0] == pair[1]), shared_parts: [front, back] }
    }

    /// The part of a file's path that tells it from the others.
    pub fn file(self, file: &str) -> String {
        let (parts, [front, back]) = (parts_of(file), self.shared_parts);
        one_line(&parts[front..parts.len() - back].join("/"))
    }

    pub fn of(self, result: &FitResult) -> String {
        let file = result.file.as_ref().filter(|_| self.has_files);
        file.map_or(String::new(), |file| self.file(file) + ": ") + &one_line(&result.name)
    }
}

/// Each once, in their order.
pub fn files(results: &[FitResult]) -> Vec<&str> {
    let mut files = Vec::from_iter(results.iter().filter_map(|result| result.file.as_deref()));
    files.dedup();
    files
}

/// Cut in the middle to a terminal's columns, since a tensor's name has its layer at one end and its kind at the other.
pub fn shortened(name: &str, columns: usize) -> String {
    fn within(letters: impl Iterator<Item = char>, columns: usize) -> Vec<char> {
        let mut used = 0;
        let fits = |letter: &char| {
            used += letter.width().unwrap_or(0);
            used <= columns
        };
        letters.take_while(fits).collect()
    }
    if name.width() <= columns {
        return name.into();
    }
    let (start, end) = (within(name.chars(), (columns - 1) / 2), within(name.chars().rev(), columns / 2));
    start.into_iter().chain(['…']).chain(end.into_iter().rev()).collect()
}

/// Such as a bias or a norm's gains, which are seldom quantised.
pub fn is_small_vector(result: &FitResult) -> bool {
    result.samples < LARGE_VECTOR && result.shape.split('x').filter(|&side| side != "1").count() < 2
}

/// By the peak over the rms, which is what one scale for the whole array must cover. Small vectors follow the others.
pub fn worst_first(results: &[FitResult]) -> Vec<&FitResult> {
    let mut sorted = Vec::from_iter(results);
    sorted.sort_by(|a, b| or_nan(b.peak_ratio).total_cmp(&or_nan(a.peak_ratio)));
    sorted.sort_by_key(|result| (result.peak_ratio.is_none(), is_small_vector(result)));
    sorted
}
