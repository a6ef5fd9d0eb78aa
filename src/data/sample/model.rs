//! A folder of shards, as one model.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde::Deserialize;

use crate::data::bytes::unreadable;
use crate::error::{Result, bad_input, quoted, require};

/// The starts and the endings of shards' names. A folder that has both kinds has each tensor twice.
const KINDS: [(&str, &str); 2] = [("", ".safetensors"), ("pytorch_model", ".bin")];

/// The part of `model.safetensors.index.json` that says which shard holds each tensor.
#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

/// Those that the index names, or else all. A model that lacks one is refused.
pub fn shards(folder: &Path) -> Result<BTreeSet<String>> {
    let shown = folder.display();
    let entries = fs::read_dir(folder).map_err(|error| bad_input!("{shown}: {}", unreadable(error)))?;
    let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    // macOS leaves a hidden twin beside each file that it copies.
    let names = BTreeSet::from_iter(names.filter(|name| !name.starts_with('.')));
    let named = |start: &'static str, end: String| {
        Vec::from_iter(names.iter().filter(move |name| name.starts_with(start) && name.ends_with(&end)))
    };
    let mut shards = BTreeSet::new();
    for (start, ending) in KINDS {
        if shards.is_empty() {
            shards = match named(start, format!("{ending}.index.json"))[..] {
                [index] => indexed(&folder.join(index))?,
                _ => named(start, ending.into()).into_iter().flat_map(|name| with_siblings(name, ending)).collect(),
            };
        }
    }
    require!(
        !shards.is_empty(),
        "{shown}: is a folder with no .safetensors file or pytorch_model.bin in it; name the files"
    );
    match shards.iter().find(|shard| !names.contains(*shard)) {
        Some(missing) => Err(bad_input!("{shown}: lacks the shard {}", quoted(missing))),
        None => Ok(shards),
    }
}

fn indexed(path: &Path) -> Result<BTreeSet<String>> {
    let bytes = fs::read(path).map_err(|error| bad_input!("{}: {}", path.display(), unreadable(error)))?;
    let index: Index = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .map_err(|error| bad_input!("{}: is a truncated or damaged index: {error}", path.display()))?;
    Ok(index.weight_map.into_values().collect())
}

/// For `model-00002-of-00003.safetensors`, the names of all three.
fn with_siblings(name: &str, ending: &str) -> Vec<String> {
    let siblings = || {
        let (front, total) = name.strip_suffix(ending)?.rsplit_once("-of-")?;
        let (stem, own) = front.rsplit_once('-')?;
        let (count, digits) = (total.parse::<u16>().ok()?, own.len());
        Some((1..=count).map(move |nth| format!("{stem}-{nth:0digits$}-of-{total}{ending}")))
    };
    siblings().into_iter().flatten().chain([name.into()]).collect()
}
