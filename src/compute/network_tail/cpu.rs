//! The twin of `shaders/network_tail.wgsl`. Networks are counted in runs of up to 16, each in the lane of its number.

use std::ops::Range;

use fearless_simd::i32x16;
use fearless_simd::prelude::*;

use super::{BINS, Counting, GROUPS, GroupedCounts, NetworkTailJob, group_of};
use crate::backend::Device;
use crate::compute::network::job::Products;
use crate::error::Result;
use crate::math::lanes::{Floats, LANES, TILE, Words, append_chosen, vectorized};
use crate::memory::workers_for;

/// A thread takes about this many neurons at a time.
const NEURONS_AT_ONCE: u64 = 1 << 13;

pub fn tally(job: &NetworkTailJob, device: Device<'_>, trials: &[Range<u64>]) -> Result<Vec<GroupedCounts>> {
    let at_once = (NEURONS_AT_ONCE / job.neurons).max(1).next_multiple_of(job.networks.trials_together() as u64);
    let parts = Vec::from_iter(trials.iter().flat_map(|range| aligned_parts(range.clone(), at_once)));
    let workers = workers_for(job.networks.bytes_per_thread());
    let mut tally = device.cpu.tally(parts.len() as u64, workers, |tally: &mut Vec<GroupedCounts>, nth| {
        tally.resize_with(job.channels.len(), || GroupedCounts {
            networks: vec![0; GROUPS],
            counts: vec![0; BINS * GROUPS],
            peaks: vec![0; BINS],
            strayed: 0,
        });
        aligned_parts(parts[nth as usize].clone(), LANES as u64).try_for_each(|run| add_run(job, device, run, tally))
    })?;
    tally.iter_mut().for_each(GroupedCounts::trim);
    Ok(tally)
}

/// Cut at each multiple of `len`.
fn aligned_parts(range: Range<u64>, len: u64) -> impl Iterator<Item = Range<u64>> {
    (range.start / len..range.end.div_ceil(len))
        .map(move |nth| range.start.max(nth * len)..range.end.min((nth + 1) * len))
}

fn add_run(job: &NetworkTailJob, device: Device<'_>, run: Range<u64>, tally: &mut [GroupedCounts]) -> Result<()> {
    let mut reached = vec![[0; LANES]; tally.len()];
    let strayed = job.networks.products_on_cpu(device, &Vec::from_iter(run.clone()), &mut |products| {
        let channel = products.channel;
        count(job.channels[channel], &products, &run, &mut tally[channel].counts, &mut reached[channel]);
    })?;
    strayed.into_iter().for_each(|channel| tally[channel].strayed += 1);
    for (_, channel) in job.networks.cases.iter().flat_map(|case| case.depths.iter().copied()) {
        for trial in run.clone() {
            tally[channel].networks[group_of(trial)] += 1;
            if let Some(bin) = reached[channel][trial as usize % LANES].checked_sub(1) {
                tally[channel].peaks[bin as usize] += 1;
            }
        }
    }
    Ok(())
}

/// `reached` holds, for each network of the run, one more than the highest bin that it has reached so far.
fn count(
    counting: Counting,
    products: &Products<'_>,
    run: &Range<u64>,
    counts: &mut [u64],
    reached: &mut [u32; LANES],
) {
    let Counting { factor, centre, bins } = counting;
    let trials: [u64; LANES] = std::array::from_fn(|lane| products.trial_in(lane));
    let groups = trials.map(|trial| group_of(trial) as u32);
    // No size passes the floor of a lane whose network is not wanted.
    let below_floors = trials.map(|trial| if run.contains(&trial) { bins.floor as i32 - 1 } else { i32::MAX });
    let (mut places, mut highest) = ([0; TILE + LANES], [0; LANES]);
    for tile in products.values.chunks(TILE) {
        let len = vectorized!(simd => {
            let (mut len, mut most) = (0, Words::load_array(simd, highest));
            for (index, values) in tile.chunks(LANES).enumerate() {
                let is_filled = Words::from_fn(simd, |lane| lane as u32).simd_lt((tile.len() - index * LANES) as u32);
                let values = Floats::load_array(simd, whole_vector(values));
                let size = values.mul_sub(factor, centre).abs().to_bits();
                let is_counted = size.bitcast::<i32x16<_>>().simd_gt(i32x16::load_array(simd, below_floors)) & is_filled;
                let bin = ((size - bins.floor) >> bins.shift).min(BINS as u32 - 1);
                most = most.max(is_counted.select(bin + 1, Words::splat(simd, 0)));
                len = append_chosen((bin << GROUPS.ilog2()) + Words::load_array(simd, groups), is_counted, &mut places, len);
            }
            highest = most.to_array();
            len
        });
        places[..len].iter().for_each(|&place| counts[place as usize] += 1);
    }
    for (trial, highest) in trials.into_iter().zip(highest) {
        let own = &mut reached[trial as usize % LANES];
        *own = highest.max(*own);
    }
}

#[inline(always)]
fn whole_vector(values: &[f32]) -> [f32; LANES] {
    values.try_into().unwrap_or_else(|_| std::array::from_fn(|lane| values.get(lane).copied().unwrap_or(0.0)))
}
