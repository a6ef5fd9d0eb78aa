//! The host's side of `shaders/tail.wgsl`.

use std::ops::Range;

use super::{SHARED_ABOVE, SQUARE_CAP, Source, TailJob, TailTally};
use crate::backend::batch::Batch;
use crate::backend::gpu::{Gpu, MOST_GROUPS, Shader, Tuning};
use crate::compute::source::{self, shader_struct};
use crate::compute::summand::{self, AT_ONCE, Mixing};
use crate::error::Result;
use crate::model::expr::wgsl_float;
use crate::rng::counter::{Purpose, counter};
use crate::rng::draws::{Band, Recipe};
use crate::stats::histogram::Bins;

/// Mesa's software driver ends an invocation's loops after 65,535 iterations in all.
const LOOP_BUDGET: u64 = 50_000;
/// Workgroups take several blocks only once there are this many to fill a large card.
const GROUPS_TO_FILL: u64 = 2048;

shader_struct!(Params { key_low: u32, key_high: u32, purpose: u32, blocks: u32, blocks_per_group: u32 });
shader_struct!(Block {
    index_low: u32,
    index_high: u32,
    first: u32,
    last: u32,
    stratum: u32,
    band_start: f32,
    band_floor: f32,
    band_span: f32,
});

fn quads(job: &TailJob) -> u64 {
    match &job.source {
        Source::Projected(_) => 0,
        Source::Weights { inputs, .. } => inputs[0].len() as u64 / 4,
    }
}

fn together(job: &TailJob) -> bool {
    4 * quads(job) > SHARED_ABOVE as u64
}

pub fn shader(job: &TailJob, activations: Range<usize>, tuning: Tuning) -> Shader {
    let (recipe, mixing) = match &job.source {
        Source::Projected(mixing) => (Recipe::NORMAL, *mixing),
        Source::Weights { recipe, .. } => (*recipe, Mixing { rho: 0.0, residual: 1.0 }),
    };
    let bins = &job.bins[activations.clone()];
    let vector = |name: &str, field: fn(&Bins) -> u32| {
        let parts: Vec<String> =
            (0..AT_ONCE).map(|at| format!("{}u", field(bins.get(at).unwrap_or(&Bins::NONE)))).collect();
        format!("const {name} = vec4u({});\n", parts.join(", "))
    };
    let sizes = [
        ("BINS", job.bin_count as u64),
        ("WORKGROUP", tuning.workgroup),
        ("QUADS", quads(job)),
        ("TOGETHER", together(job).into()),
    ];
    let source = [
        source::draws(&recipe, tuning.int64),
        source::constants(&sizes),
        format!("const SQUARE_CAP = {};\n", wgsl_float(SQUARE_CAP)),
        vector("FLOORS", |bins| bins.floor),
        vector("SHIFTS", |bins| bins.shift),
        mixing.wgsl(),
        summand::wgsl(&job.summands[activations]),
        include_str!("../../../shaders/tail.wgsl").into(),
    ];
    Shader { source: source.concat(), inputs: 2, outputs: 2 }
}

fn describe(job: &TailJob, batch: &Batch, nth: u64) -> Block {
    let (start, samples, stratum) = (batch.block(nth) * batch.block_len, batch.units(nth), job.stratum(batch, nth));
    let index = if quads(job) == 0 { start / 2 } else { start };
    let Band { start: band_start, floor: band_floor, span: band_span } = job.bands[stratum];
    let (first, last) = ((samples.start - start) as u32, (samples.end - start) as u32);
    Block {
        index_low: index as u32,
        index_high: (index >> 32) as u32,
        first,
        last,
        stratum: stratum as u32,
        band_start,
        band_floor,
        band_span,
    }
}

fn blocks_per_group(job: &TailJob, block_len: u64, blocks: u64, tuning: Tuning) -> u64 {
    let loops = match together(job) {
        true => block_len * (quads(job) / tuning.workgroup + 12),
        false => block_len.div_ceil(tuning.workgroup) * (quads(job) + 2),
    };
    let most = if job.bands.len() > 1 { 1 } else { tuning.blocks_per_group.min(LOOP_BUDGET / (loops + 20)) };
    (blocks / GROUPS_TO_FILL).min(most).max(1)
}

pub fn run(job: &TailJob, gpu: &Gpu, batch: &Batch) -> Result<TailTally> {
    let (purpose, inputs) = match &job.source {
        Source::Projected(_) => (Purpose::Pairs, vec![0.0; 8]),
        Source::Weights { inputs: [x, y], .. } => {
            (Purpose::Weights, x.chunks(4).zip(y.chunks(4)).flat_map(|(x, y)| [x, y].concat()).collect())
        }
    };
    let (purpose, inputs) = (counter(purpose, 0, 0, 0)[2], gpu.upload(&inputs)?);
    let mut in_flight = Vec::new();
    for first in (0..job.summands.len()).step_by(AT_ONCE) {
        let activations = first..job.summands.len().min(first + AT_ONCE);
        let shader = shader(job, activations.clone(), gpu.tuning);
        // A dispatch draws under 2³¹ samples, so its u32 counts cannot wrap.
        for part in batch.dispatches(64, MOST_GROUPS) {
            let table: Vec<Block> = part.map(|nth| describe(job, batch, nth)).collect();
            let blocks = table.len() as u32;
            let blocks_per_group = blocks_per_group(job, batch.block_len, blocks.into(), gpu.tuning) as u32;
            let params = Params { key_low: job.key[0], key_high: job.key[1], purpose, blocks, blocks_per_group };
            let (counts, sums) =
                (gpu.zeros(1 + job.bands.len() * AT_ONCE * job.bin_count)?, gpu.zeros(8 * table.len())?);
            gpu.dispatch(
                &shader,
                &params,
                &[&gpu.upload(&table)?, &inputs, &counts, &sums],
                [blocks.div_ceil(blocks_per_group), 1, 1],
            )?;
            in_flight.push((activations.clone(), table, gpu.fetch(&counts)?, gpu.fetch(&sums)?));
        }
    }
    let mut tally = TailTally::new();
    for (activations, table, counts, sums) in in_flight {
        let (counts, sums) = (gpu.wait::<u32>(counts)?, gpu.wait::<[[f32; AT_ONCE]; 2]>(sums)?);
        gpu.check_count(counts[0].into(), table.iter().map(|block| u64::from(block.last - block.first)).sum())?;
        for (block, [sums, squares]) in table.iter().zip(sums) {
            for (at, cell) in job.cells(&mut tally, block.stratum as usize)[activations.clone()].iter_mut().enumerate()
            {
                cell.moments.count += u64::from(block.last - block.first);
                cell.moments.sum += f64::from(sums[at]);
                cell.moments.squares += f64::from(squares[at]);
            }
        }
        for (cells, histograms) in tally.iter_mut().zip(counts[1..].chunks_exact(AT_ONCE * job.bin_count)) {
            for (cell, histogram) in
                cells.iter_mut().skip(activations.start).zip(histograms.chunks_exact(job.bin_count))
            {
                cell.counts.iter_mut().zip(histogram).for_each(|(total, &count)| *total += u64::from(count));
            }
        }
    }
    Ok(tally)
}
