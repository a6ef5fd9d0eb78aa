//! Joins runs of one experiment that hold different samples.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::Experiment;
use super::coverage::Coverage;
use super::describe::describe_whole;
use super::driver::Finished;
use super::file::{RUN_FILE, Run, Sealed, difference};
use super::folder::Folder;
use super::kept;
use super::options::{Destination, MAX_SHARDS, RunOptions};
use crate::error::{Result, bad_input, require};
use crate::setting::OUT;
use crate::stats::Tally;

/// The run folders that `paths` name: each is one, or a folder of them. The destination is left
/// out, so that a merge into a folder beside its shards can be repeated.
pub fn run_folders(paths: &[PathBuf], destination: &Destination) -> Result<Vec<PathBuf>> {
    let out = if let Destination::Folder(out) = destination { out.canonicalize().ok() } else { None };
    let is_source = |path: &Path| path.join(RUN_FILE).exists() && path.canonicalize().ok() != out;
    let mut folders = Vec::new();
    for path in paths {
        let entries =
            fs::read_dir(path).map_err(|error| bad_input!("cannot read the folder {}: {error}", path.display()))?;
        let mut found: Vec<PathBuf> =
            if is_source(path) { vec![path.clone()] } else { entries.flatten().map(|entry| entry.path()).collect() };
        found.retain(|path| is_source(path));
        require!(!found.is_empty(), "{} holds no run to merge, apart from any in {OUT} itself", path.display());
        found.sort();
        folders.extend(found);
    }
    require!(!folders.is_empty(), "name the folders to merge");
    Ok(folders)
}

fn common_multiple(a: u64, b: u64) -> Result<u64> {
    let multiple = (a..=MAX_SHARDS).step_by(a as usize).find(|multiple| multiple.is_multiple_of(b));
    multiple.ok_or_else(|| bad_input!("runs cut into {a} and into {b} shards cannot be merged"))
}

fn require_same<E: Experiment>(first: (&Path, &Run<E>), second: (&Path, &Run<E>)) -> Result<()> {
    let layouts_agree = first.1.pace == second.1.pace && E::plans_agree(&first.1.plan, &second.1.plan);
    let cause = difference(&first.1.identity(), &second.1.identity())
        .or((!layouts_agree).then(|| "their tallies are laid out differently".into()));
    cause.map_or(Ok(()), |cause| {
        Err(bad_input!("{} and {} hold different experiments: {cause}", first.0.display(), second.0.display()))
    })
}

/// Leaves out an earlier merge that was not named, and holds no more than the shards beside it.
fn without_earlier_merges<E: Experiment>(folders: &[PathBuf], named: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let is_shard =
        |folder: &Path| folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"shard-"));
    let (mut parts, others): (Vec<_>, Vec<_>) =
        folders.iter().cloned().partition(|folder| is_shard(folder) || named.contains(folder));
    if parts.is_empty() || others.is_empty() {
        return Ok(folders.into());
    }
    let whole = joined::<E>(&parts)?;
    for folder in others {
        let run = Sealed::read(&folder)?.open::<E>()?;
        require_same((&parts[0], &whole), (&folder, &run))?;
        let is_merge = run.coverage.only.is_none() && run.coverage.shards > 1;
        if !(is_merge && holds_all(&whole, &run)?) {
            parts.push(folder);
        }
    }
    Ok(parts)
}

fn joined<E: Experiment>(folders: &[PathBuf]) -> Result<Run<E>> {
    let mut merged = Sealed::read(&folders[0])?.open::<E>()?;
    let mut coverages = vec![merged.coverage.clone()];
    for folder in &folders[1..] {
        let run = Sealed::read(folder)?.open::<E>()?;
        require_same((&folders[0], &merged), (folder, &run))?;
        merged.tally.merge(&run.tally);
        merged.seconds += run.seconds;
        merged.target = merged.target.zip(run.target).map(|(a, b)| a.max(b));
        coverages.push(run.coverage);
    }
    merged.coverage = join(folders, &coverages, merged.pace.block_len)?;
    Ok(merged)
}

/// `folders` are those that [`run_folders`] found in the `named` paths.
pub fn merge<E: Experiment>(folders: &[PathBuf], named: &[PathBuf], options: &RunOptions) -> Result<Finished> {
    options.require_whole("merge")?;
    let folders = without_earlier_merges::<E>(folders, named)?;
    let merged = joined::<E>(&folders)?;
    let report = describe_whole(&merged, &folders[0], options)?;
    let folder = Folder::claim(&options.out, E::COMMAND, None)?;
    if let Some(folder) = &folder {
        require_nothing_lost(folder, &merged, &folders[0])?;
        merged.save(&folder.path)?;
        (0..merged.inputs.len()).try_for_each(|nth| kept::pass_on(&folders[0], &folder.path, nth))?;
    }
    Ok(Finished::whole(report, folder))
}

fn join(folders: &[PathBuf], coverages: &[Coverage], block_len: u64) -> Result<Coverage> {
    let shards = coverages.iter().try_fold(1, |shards, coverage| common_multiple(shards, coverage.shards))?;
    let mut joined = Coverage { shards, only: None, finished: BTreeMap::new() };
    let mut owners: BTreeMap<u64, &Path> = BTreeMap::new();
    for (folder, coverage) in folders.iter().zip(coverages) {
        let refined = coverage.refined(shards, block_len);
        for (&shard, stretches) in &refined.finished {
            if let Some(owner) = owners.insert(shard, folder) {
                let (start, end) = (shard * block_len, joined.frontier(shard).min(refined.frontier(shard)));
                return Err(bad_input!(
                    "{} and {} overlap: both hold the range {start}..{end} of shard {shard}/{shards}; leave one out, or if one is an earlier merge, name it as {OUT}",
                    owner.display(),
                    folder.display()
                ));
            }
            joined.finished.insert(shard, stretches.clone());
        }
    }
    Ok(joined)
}

/// A run already in the destination may be replaced only by one that holds all its samples.
fn require_nothing_lost<E: Experiment>(folder: &Folder, merged: &Run<E>, source: &Path) -> Result<()> {
    if !folder.holds_run() {
        return folder.require_free(E::COMMAND, None);
    }
    let earlier = Sealed::read(&folder.path)?.open::<E>()?;
    require_same((&folder.path, &earlier), (source, merged))?;
    require!(
        holds_all(merged, &earlier)?,
        "{} holds samples that this merge lacks; use another {OUT}",
        folder.path.display()
    );
    Ok(())
}

fn holds_all<E: Experiment>(whole: &Run<E>, part: &Run<E>) -> Result<bool> {
    let (shards, block_len) = (common_multiple(part.coverage.shards, whole.coverage.shards)?, whole.pace.block_len);
    let [whole, part] = [whole, part].map(|run| run.coverage.refined(shards, block_len));
    let held = |coverage: &Coverage, shard: u64| coverage.share(shard, coverage.frontier(shard), block_len);
    Ok(part.finished.keys().all(|&shard| held(&part, shard) <= held(&whole, shard)))
}
