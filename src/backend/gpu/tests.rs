use std::sync::atomic::AtomicBool;

use super::{Gpu, Recorder, Shader, Ticket, Work, lock};
use crate::error::{Error, Result};
use crate::testing::{gpu, on_gpu};

/// Each workgroup loops `params.x` times, and then adds its number and the input to its word.
fn marker() -> Shader {
    let body = "
        @group(0) @binding(0) var<uniform> params: vec4u;
        @group(0) @binding(1) var<storage, read> input: u32;
        @group(0) @binding(2) var<storage, read_write> marks: array<u32>;
        @compute @workgroup_size(1)
        fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
            var mixed = 0u;
            for (var lap = 0u; lap < params.x; lap++) { mixed = (mixed ^ lap) * 3u + 1u; }
            marks[group_number(group)] += group_number(group) + input + mixed;
            sign_off(local);
        }";
    Shader::new(&[body], 1, 1)
}

fn mark(recorder: &mut Recorder<'_>, shader: &Shader, groups: usize, inputs: &[u32], laps: u32) -> Result<Ticket> {
    let marks = recorder.zeros(groups)?;
    for &input in inputs {
        let input = recorder.upload(&[input])?;
        recorder.dispatch(shader, &[laps, 0, 0, 0], &[&input, &marks], Work { groups, each: 1.0 })?;
    }
    recorder.fetch(&marks, groups)
}

fn counts(gpu: &Gpu) -> (u64, u64) {
    let meter = std::mem::take(&mut *lock(&gpu.meter));
    (meter.submissions, meter.waits)
}

#[test]
fn many_dispatches_share_a_submission_and_a_second_batch_allocates_nothing() {
    let Some(gpu) = gpu() else { return };
    let (shader, inputs, mut allocations) = (marker(), Vec::from_iter(1..=100), Vec::new());
    for _ in 0..2 {
        counts(&gpu);
        let (marks, readings) = on_gpu(&gpu, |recorder| mark(recorder, &shader, 2, &inputs, 0));
        assert_eq!((readings.get::<u32>(&marks), counts(&gpu)), (&[5050, 5150][..], (1, 1)));
        allocations.push(lock(&gpu.pool).allocations);
    }
    assert_eq!(allocations[0], allocations[1]);
}

#[test]
fn long_work_is_cut_into_short_submissions_that_run_each_workgroup_once() {
    let Some(gpu) = gpu() else { return };
    let (shader, groups) = (marker(), 150_001);
    for (work_at_once, submissions) in [(1e9, 1), (70_000.0, 3), (1000.0, 151)] {
        gpu.pretend(u64::MAX, work_at_once);
        counts(&gpu);
        let (marks, readings) = on_gpu(&gpu, |recorder| mark(recorder, &shader, groups, &[7], 0));
        assert!(readings.get::<u32>(&marks).iter().copied().eq(7..7 + groups as u32));
        assert_eq!(counts(&gpu).0, submissions);
    }
}

/// Metal allows 4,096 command buffers, which is 1,365 such passes.
#[test]
fn passes_between_copies_are_shared_out_over_submissions() {
    let Some(gpu) = gpu() else { return };
    let shader = marker();
    counts(&gpu);
    let (marks, readings) =
        on_gpu(&gpu, |recorder| (0..3000).map(|nth| mark(recorder, &shader, 1, &[nth], 0)).collect::<Result<Vec<_>>>());
    assert!(marks.iter().map(|marks| readings.get::<u32>(marks)[0]).eq(0..3000));
    assert_eq!(counts(&gpu).0, 6);
}

#[test]
fn a_loop_that_the_driver_cuts_short_is_noticed() {
    let Some(gpu) = gpu() else { return };
    let (shader, never, laps) = (marker(), AtomicBool::new(false), 100_000);
    let (marks, submitted) = gpu.record(&never, |recorder| mark(recorder, &shader, 1, &[0], laps)).unwrap();
    match submitted.wait() {
        Ok(readings) => {
            let whole = (0..laps).fold(0u32, |mixed, lap| (mixed ^ lap).wrapping_mul(3).wrapping_add(1));
            assert_eq!(readings.get::<u32>(&marks), [whole]);
        }
        Err(error) => assert!(gpu.info().software && error.to_string().contains("pieces of work"), "{error}"),
    }
}

#[test]
fn work_that_no_budget_has_room_for_is_an_error() {
    let Some(gpu) = gpu() else { return };
    gpu.pretend(1 << 20, 1e9);
    let outcome = gpu.record(&AtomicBool::new(false), |recorder| recorder.scratch(1 << 24).map(drop)).map(drop);
    assert!(matches!(outcome, Err(Error::Device(cause)) if cause.contains("no room for a buffer of 64 MiB")));
}

#[test]
fn a_device_that_closes_lets_go_of_what_its_jobs_keep() {
    let Some(gpu) = gpu() else { return };
    let cache = super::DeviceCache::default();
    let kept = std::sync::Arc::downgrade(&cache.on(&gpu, || gpu.constant(&[1u32])).unwrap());
    assert_eq!(kept.strong_count(), 1);
    drop(gpu);
    assert_eq!(kept.strong_count(), 0);
}

#[test]
fn an_upload_of_many_pieces_arrives_whole() {
    let Some(gpu) = gpu() else { return };
    let words = Vec::from_iter(0..25_000_003u32);
    let (ticket, readings) = on_gpu(&gpu, |recorder| {
        let uploaded = recorder.upload(&words)?;
        recorder.fetch(&uploaded, words.len())
    });
    assert!(readings.get::<u32>(&ticket) == words);
}

#[test]
fn a_new_job_and_unpaced_work_owe_nothing_to_an_earlier_speed() {
    let Some(gpu) = gpu() else { return };
    let at_once = || lock(&gpu.pace).work_at_once();
    let (cautious, speed_up) = (at_once(), || lock(&gpu.pace).observe(1e30, std::time::Instant::now(), true));
    gpu.unpaced(speed_up);
    assert_eq!(at_once(), cautious);
    speed_up();
    assert!(at_once() > 100.0 * cautious);
    gpu.begin_job();
    assert_eq!(at_once(), cautious);
}
