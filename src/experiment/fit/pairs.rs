//! Two models whose arrays have the same names, such as a new one and a trained one.

use std::collections::HashMap;

use super::naming::files;
use crate::results::FitResult;

/// The places among the results of each array of the first model, and of its twin in the second.
pub fn pairs(results: &[FitResult]) -> Vec<[usize; 2]> {
    let [first, second] = files(results)[..] else { return Vec::new() };
    // A model with a head saves its body's names after a prefix, such as `transformer.`.
    let names = |file: &str, drops_prefix: bool| {
        let own = results.iter().enumerate().filter(|(_, r)| r.file.as_deref() == Some(file) && r.peak_ratio.is_some());
        Vec::from_iter(own.filter_map(|(place, r)| {
            let name = if drops_prefix { r.name.split_once('.')?.1 } else { &r.name };
            Some(((name, &r.shape), place))
        }))
    };
    let matched = |[in_first, in_second]: [bool; 2]| {
        let twins: HashMap<_, _> = names(second, in_second).into_iter().collect();
        Vec::from_iter(names(first, in_first).into_iter().filter_map(|(key, place)| Some([place, *twins.get(&key)?])))
    };
    [[true, false], [false, true], [false, false]].map(matched).into_iter().max_by_key(Vec::len).unwrap_or_default()
}

pub fn add_changes(results: &mut [FitResult]) {
    for [first, second] in pairs(results) {
        let ratios = results[second].peak_ratio.zip(results[first].peak_ratio);
        results[second].peak_ratio_change = ratios.map(|(after, before)| after / before);
    }
}
