//! The cache of the Hugging Face hub, where a model's folder holds a snapshot for each commit.

use std::path::{Path, PathBuf};

use crate::error::{Result, bad_input};

/// The snapshot that a model's `main` names, or its only one. Any other path stands for itself.
pub fn snapshot(path: &Path) -> Result<PathBuf> {
    let Ok(entries) = path.join("snapshots").read_dir() else { return Ok(path.into()) };
    let all = Vec::from_iter(entries.flatten().map(|entry| entry.path()).filter(|path| path.is_dir()));
    let main = std::fs::read_to_string(path.join("refs").join("main")).unwrap_or_default();
    match (all.iter().find(|folder| folder.file_name().is_some_and(|name| name == main.trim())), &all[..]) {
        (Some(snapshot), _) | (None, [snapshot]) => Ok(snapshot.clone()),
        (None, []) => Ok(path.into()),
        (None, _) => {
            Err(bad_input!("{} has {} snapshots and no main one; name one of them", path.display(), all.len()))
        }
    }
}
