//! The host's side of `shaders/network_tail.wgsl`.

use std::ops::Range;
use std::sync::LazyLock;

use super::{BINS, Counting, GROUP_MULTIPLIER, GROUP_SHIFT, GROUPS, GroupedCounts, NetworkTailJob};
use crate::backend::batch::Batch;
use crate::backend::gpu::{Buffer, Gpu, Recorder, Shader, Ticket};
use crate::backend::{Device, Pending};
use crate::compute::network::DeviceNetworks;
use crate::compute::source::{self, ITEM_GROUP, QUAD_WORK, shader, shader_struct};
use crate::compute::stack::{Stack, View};
use crate::compute::trials::{Numbered, Numbering, Trials};
use crate::error::{Error, Result};
use crate::stats::Tally;

/// An invocation counts up to this many of a network's neurons.
const NEURONS_EACH: usize = 16;
/// The neurons that go into one buffer of totals, whose words then cannot wrap.
const MAX_NEURONS: u64 = 1 << 31;
const TOTALS_WORDS: usize = GROUPS + BINS + BINS * GROUPS;

shader_struct!(Params {
    trials: Numbering,
    states: View,
    neurons: u32,
    sharers: u32,
    is_first: u32,
    factor: f32,
    centre: f32,
    floor: u32,
    shift: u32,
    spare: u32,
});

pub static SHADER: LazyLock<Shader> = LazyLock::new(|| {
    let constants = source::constants(&[
        ("BINS", BINS as u64),
        ("GROUPS", GROUPS as u64),
        ("GROUP_MULTIPLIER", GROUP_MULTIPLIER.into()),
        ("GROUP_SHIFT", GROUP_SHIFT.into()),
    ]);
    Shader::new(&[&source::stacks(ITEM_GROUP), &constants, shader!("trials"), shader!("network_tail")], 2, 2)
});

pub fn submit<'a>(
    job: &'a NetworkTailJob,
    device: Device<'a>,
    gpu: &'a Gpu,
    trials: &[Range<u64>],
) -> Result<Pending<'a, Vec<GroupedCounts>>> {
    let networks = job.cache.on(gpu, || DeviceNetworks::for_states(gpu, &job.networks))?;
    let trials = match trials {
        [only] => Trials::of(&Batch::covering(only.clone(), 1 << 12)),
        several => Trials::listed(&Vec::from_iter(several.iter().cloned().flatten())),
    };
    let (tickets, submitted) = gpu.record(device.stop, |recorder| {
        let parts = trials.parts((MAX_NEURONS / job.neurons).max(1) as usize);
        parts.map(|part| record_part(job, &networks, recorder, &part)).collect::<Result<Vec<_>>>()
    })?;
    Ok(Box::new(move || {
        let (readings, mut tally) = (submitted.wait()?, vec![GroupedCounts::default(); job.channels.len()]);
        for (channel, ticket) in tickets.iter().flatten() {
            let totals = readings.get::<u32>(ticket);
            let part = |range: Range<usize>| totals[range].iter().map(|&count| u64::from(count)).collect();
            let mut found = GroupedCounts {
                networks: part(0..GROUPS),
                peaks: part(GROUPS..GROUPS + BINS),
                counts: part(GROUPS + BINS..TOTALS_WORDS),
                strayed: readings.alarms.iter().any(|[own, _]| own == channel).into(),
            };
            found.trim();
            tally[*channel].merge(&found);
        }
        match tickets[0]
            .iter()
            .map(|&(channel, _)| tally[channel].networks.iter().sum())
            .find(|&drawn: &u64| drawn != trials.count as u64)
        {
            Some(drawn) => Err(Error::Device(format!("the GPU counted {drawn} of {} networks", trials.count))),
            None => Ok(tally),
        }
    }))
}

/// The totals of each channel that is drawn, with its number.
fn record_part(
    job: &NetworkTailJob,
    networks: &DeviceNetworks,
    recorder: &mut Recorder<'_>,
    trials: &Trials,
) -> Result<Vec<(usize, Ticket)>> {
    let totals = job.channels.iter().map(|_| recorder.zeros(TOTALS_WORDS)).collect::<Result<Vec<_>>>()?;
    for group in trials.parts(recorder.at_once(trials.count, job.networks.demand_of_states())) {
        let (group, mut reached) = (group.upload(recorder)?, None);
        networks.record_states(recorder, &job.networks, &group, |recorder, channel, first_neuron, states| {
            let is_first = first_neuron == 0;
            if is_first {
                reached = Some(recorder.zeros(group.count)?);
            }
            let outputs = [&totals[channel], reached.as_ref().expect("a state's neurons come in order")];
            record_counting(recorder, job.channels[channel], (&group, is_first), states, outputs)
        })?;
    }
    let drawn = job.networks.cases.iter().flat_map(|case| &case.depths).map(|&(_, channel)| channel);
    drawn.map(|channel| Ok((channel, recorder.fetch(&totals[channel], TOTALS_WORDS)?))).collect()
}

fn record_counting(
    recorder: &mut Recorder<'_>,
    Counting { factor, centre, bins }: Counting,
    (trials, is_first): (&Numbered, bool),
    states: &Stack,
    [totals, reached]: [&Buffer; 2],
) -> Result<()> {
    let sharers = states.rows.div_ceil(NEURONS_EACH);
    let params = Params {
        trials: trials.numbering,
        states: states.view(),
        neurons: states.rows as u32,
        sharers: sharers as u32,
        is_first: is_first.into(),
        factor,
        centre,
        floor: bins.floor,
        shift: bins.shift,
        spare: 0,
    };
    let work = source::items(trials.count * sharers, NEURONS_EACH as f64 * 2.0 * QUAD_WORK);
    recorder.dispatch(&SHADER, &params, &[&trials.blocks, &states.buffer, totals, reached], work)
}
