//! Finds the quantised arrays of a checkpoint, by their types and by the names of the arrays beside them.
//!
//! Bytes with simple scales are given those. Anything else that is quantised is no array of values, and is skipped.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::scales::Scales;
use super::storage::Storage;
use super::{Sample, Source};

const PACKED: &str = "holds packed or coded words of a quantised model, and not values; dequantise the model first";
const BOOKKEEPING: &str = "holds the scales, zeros or indices of a quantised array";
const SCALES_ELSEWHERE: &str =
    "is quantised, and its scales are not among these arrays; name the folder of all the shards";

/// What an array is to the quantised one beside it.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Times this, it is the scale.
    Scale(f64),
    Zero,
    /// It shows that a scale and a zero are not all there is to undo.
    Code,
}

/// By the end of its name. `scale_inv` is DeepSeek's, and multiplies too. `SCB` is bitsandbytes' largest size in a row.
/// `s` is Marlin's scale, which is never a simple one.
fn role(ending: &str) -> Option<Role> {
    const CODES: [&str; 22] = [
        "absmax",
        "quant_map",
        "nested_absmax",
        "nested_quant_map",
        "qzeros",
        "zeros",
        "zero",
        "g_idx",
        "biases",
        "shape",
        "scale_2",
        "global_scale",
        "shift",
        "codebooks",
        "q_scale",
        "q_scale_max",
        "q_groups",
        "q_invperm",
        "bitmask",
        "row_offsets",
        "scale_and_zero",
        "scales_and_zeros",
    ];
    match ending.trim_start_matches('_') {
        "scale" | "scales" | "scale_inv" | "scale_weight" | "scaler" => Some(Role::Scale(1.0)),
        "SCB" => Some(Role::Scale(1.0 / 127.0)),
        "zero_point" => Some(Role::Zero),
        "s" | "B_meta" => Some(Role::Code),
        other => (CODES.contains(&other) || other.starts_with("quant_state")).then_some(Role::Code),
    }
}

/// The names under which GPTQ, AWQ, compressed-tensors, HQQ and ExLlama store several values in a word.
fn is_named_as_packed(leaf: &str) -> bool {
    ["qweight", "qzeros", "weight_packed", "W_q", "q_weight"].contains(&leaf)
}

/// With those of AQLM, Marlin and MXFP4, which may mean something else where no scales are beside them.
fn may_be_packed(leaf: &str) -> bool {
    is_named_as_packed(leaf) || ["codes", "B", "B_24"].contains(&leaf) || leaf.ends_with("blocks")
}

/// A name up to and with its last dot, and the rest.
fn module_and_leaf(name: &str) -> (&str, &str) {
    name.split_at(name.rfind('.').map_or(0, |dot| dot + 1))
}

/// What the names of an array's companions may start with, as in `weight_scale`, `weight.absmax` and a module's `scales`.
fn prefixes(name: &str) -> Vec<String> {
    let (module, leaf) = module_and_leaf(name);
    let mut prefixes = vec![format!("{name}_"), format!("{name}.")];
    if may_be_packed(leaf) || ["weight", "_data"].contains(&leaf) {
        prefixes.extend([module.into(), format!("{module}weight_")]);
    }
    prefixes.extend(
        ["packed", "blocks", "qdata", "quantized", "_data._data"]
            .map(|end| name.strip_suffix(end))
            .into_iter()
            .flatten()
            .map(String::from),
    );
    prefixes
}

/// The places of the arrays that belong to this one, with their roles.
fn companions(sample: &Sample, places: &BTreeMap<&str, usize>) -> BTreeMap<usize, Role> {
    let mut found = BTreeMap::new();
    for prefix in prefixes(&sample.name) {
        let later = places.range::<str, _>((std::ops::Bound::Included(&*prefix), std::ops::Bound::Unbounded));
        let endings = later.map_while(|(name, &place)| Some((name.strip_prefix(&prefix)?, place)));
        found.extend(endings.filter_map(|(ending, place)| Some((place, role(ending)?))));
    }
    found
}

/// `None` unless they are one scale, and at most one zero, for each block of bytes that are each one value.
fn simple_scales(sample: &Sample, companions: &BTreeMap<usize, Role>, all: &[Sample]) -> Option<Scales> {
    let (mut scales, mut zeros) = (None, None);
    for (&place, &role) in companions {
        match role {
            Role::Scale(factor) if scales.is_none() && all[place].storage == Storage::Float => {
                scales = Some((&all[place], factor))
            }
            Role::Zero if zeros.is_none() => zeros = Some(&all[place]),
            _ => return None,
        }
    }
    let holds_values = match sample.storage {
        Storage::Float8 | Storage::Signed8 => true,
        Storage::Unsigned8 => zeros.is_some(),
        Storage::Float | Storage::Words => false,
    };
    let (scales, factor) = scales.filter(|_| holds_values && !may_be_packed(module_and_leaf(&sample.name).1))?;
    Scales::new(sample, scales, zeros, factor)
}

/// The arrays of one checkpoint, with each quantised one given its scales or marked as skipped.
pub fn paired(all: Vec<Sample>) -> Vec<Sample> {
    let places = BTreeMap::from_iter(all.iter().map(|sample| &*sample.name).zip(0..));
    let (mut scales, mut reasons) = (vec![None; all.len()], vec![None; all.len()]);
    for (place, sample) in all.iter().enumerate() {
        // bitsandbytes can store its words under a type of float.
        let is_narrow = sample.storage != Storage::Float || places.contains_key(&*format!("{}.absmax", sample.name));
        let mut companions = if is_narrow { companions(sample, &places) } else { BTreeMap::new() };
        companions.remove(&place);
        if !companions.is_empty() || is_narrow && is_named_as_packed(module_and_leaf(&sample.name).1) {
            scales[place] = simple_scales(sample, &companions, &all).map(Arc::new);
            reasons[place] = reasons[place].or(scales[place].is_none().then_some(PACKED));
            companions.keys().for_each(|&companion| reasons[companion] = Some(BOOKKEEPING));
        }
    }
    // A shard can end between a matrix and its scales.
    let scaled = all.iter().zip(&scales).find(|(_, scales)| scales.is_some()).map(|(sample, _)| sample);
    let is_like_scaled = |sample: &Sample| {
        scaled.is_some_and(|other| other.storage == sample.storage)
            && sample.shape.len() > 1
            && sample.name.ends_with(".weight")
    };
    let settled = |((sample, scales), reason): ((&Sample, Option<_>), Option<&str>)| match reason
        .or((scales.is_none() && is_like_scaled(sample)).then_some(SCALES_ELSEWHERE))
    {
        Some(reason) => Sample { source: Source::Unreadable(reason.into()), ..sample.clone() },
        None => Sample { scales, ..sample.clone() },
    };
    all.iter().zip(scales.clone()).zip(reasons).map(settled).collect()
}
