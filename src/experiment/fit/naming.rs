//! What tables and figures call each sample.

use crate::error::one_line;
use crate::results::FitResult;

/// Names arrays, with their files where that tells them apart.
#[derive(Clone, Copy)]
pub struct Naming {
    pub has_files: bool,
}

impl Naming {
    pub fn with_file(self, result: &FitResult, name: &str) -> String {
        let file = result.file.as_ref().filter(|_| self.has_files);
        one_line(&file.map_or(name.into(), |file| format!("{file}: {name}")))
    }

    pub fn of(self, result: &FitResult) -> String {
        self.with_file(result, &result.name)
    }
}
