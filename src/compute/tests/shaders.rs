//! Every shader, checked with no GPU.

use std::path::Path;

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use sha2::{Digest, Sha256};

use super::{LAWS, MIXING, job, summand, weights};
use crate::backend::gpu::{Shader, Tuning};
use crate::compute::network::pair_gpu::{self, Pass};
use crate::compute::risk::{closest, moments, spectrum};
use crate::compute::source::Functions;
use crate::compute::stack::View;
use crate::compute::tail::{self, PairSource, TailJob};
use crate::compute::trials::Numbering;
use crate::compute::{
    built_ins, cholesky, columns, combine, counts, covariance, dots, draw, entry, features, generator, map, multiply,
    network_tail, norm, outputs, pick, pivoted, probe, product, running, sizes, softmax, solve, tally, turn,
};
use crate::model::function::Function;
use crate::rng::counter::key;
use crate::rng::draws::{Precision, Recipe};
use crate::rng::words::Band;

type Offsets = &'static [(&'static str, usize)];

fn check_shader(shader: &Shader, int64: bool, structs: &[(&str, Offsets)]) {
    let module = naga::front::wgsl::parse_str(&shader.source)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&shader.source)));
    let allowed = if int64 { Capabilities::SHADER_INT64 } else { Capabilities::empty() };
    let allowed = allowed | Capabilities::MEMORY_DECORATION_COHERENT;
    let info = Validator::new(ValidationFlags::all(), allowed).validate(&module).unwrap();
    assert!(!spv::write_vec(&module, &info, &Default::default(), None).unwrap().is_empty());
    let metal = msl::Options {
        lang_version: (if shader.source.contains("@coherent") { 3 } else { 2 }, 2),
        ..Default::default()
    };
    let (_, translated) = msl::write_string(&module, &info, &metal, &Default::default()).unwrap();
    assert!(translated.entry_point_names.iter().all(Result::is_ok));
    // With none of naga's own checks, as on a device.
    let options = hlsl::Options {
        zero_initialize_workgroup_memory: false,
        restrict_indexing: false,
        force_loop_bounding: false,
        ..Default::default()
    };
    let (mut text, pipeline) = (String::new(), Default::default());
    assert!(
        hlsl::Writer::new(&mut text, &options, &pipeline)
            .write(&module, &info, None)
            .unwrap()
            .entry_point_names
            .iter()
            .all(Result::is_ok)
    );
    // For `.ci/wine`, which gives them to Microsoft's compiler. That has no 64-bit integers.
    if let Some(folder) = std::env::var_os("WIDETAIL_HLSL_OUT").filter(|_| !int64) {
        std::fs::write(Path::new(&folder).join(format!("{:x}.hlsl", Sha256::digest(&text))), &text).unwrap();
    }
    // `.ci/drivers` sets this, and names a driver for a card that need not be there.
    if std::env::var_os("WIDETAIL_CHECK_SPILLS").is_some() {
        let options = spv::Options {
            lang_version: (1, 3),
            zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
            force_loop_bounding: false,
            fake_missing_bindings: true,
            ..Default::default()
        };
        let words = spv::write_vec(&module, &info, &options, None).unwrap();
        let spilled = super::spills::spilled_bytes(&words, shader.inputs + shader.outputs);
        assert_eq!(
            spilled,
            0,
            "this shader spills:\n{}",
            &shader.source[shader.source.rfind("struct Params").unwrap_or(0)..]
        );
    }

    let globals = || module.global_variables.iter().map(|(_, global)| global);
    let shared = globals().filter(|global| global.space == naga::AddressSpace::WorkGroup);
    assert!(
        shared.map(|global| module.types[global.ty].inner.size(module.to_ctx()).next_multiple_of(16)).sum::<u32>()
            <= 16 << 10
    );
    let own_bindings = globals().filter(|global| global.binding.is_some_and(|binding| binding.group == 0));
    assert_eq!(own_bindings.count() as u32, 1 + shader.inputs + shader.outputs);
    // With the ledger, that is the eight storage buffers of WebGPU's default limits.
    assert!(shader.inputs + shader.outputs < 8 && shader.source.contains("sign_off(local);"));
    // On Vulkan a barrier orders only coherent storage.
    let plain_outputs = shader.source.lines().filter(|line| line.contains("read_write>") && !line.contains("atomic"));
    for line in plain_outputs.filter(|_| shader.source.contains("storageBarrier")) {
        assert!(line.contains("@coherent "), "{line}");
    }
    for (name, offsets) in structs {
        let declared = module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some(name)).unwrap().1;
        let naga::TypeInner::Struct { members, .. } = &declared.inner else { panic!("{name} is no struct") };
        assert_eq!(
            members.iter().map(|member| (member.name.as_deref().unwrap(), member.offset as usize)).collect::<Vec<_>>(),
            *offsets
        );
    }
}

fn check(shader: &Shader, int64: bool, params: Offsets) {
    check_shader(shader, int64, &[("Params", params)]);
}

fn every_function() -> String {
    Function::ALL.map(|function| format!("{}(1+x^2)", function.name())).join("+") + "-min(x,1)/max(x^7,2)*abs(x)^1.5"
}

#[test]
fn every_sampling_shader_validates_translates_and_matches_its_structs() {
    let everything = every_function();
    for int64 in [false, true] {
        let tail = |job: TailJob, workgroup: u64, functions: Functions| {
            let tuning = Tuning { workgroup, blocks_per_group: 1, int64, spare_atomics: int64 };
            let structs = [("Params", tail::gpu::Params::OFFSETS), ("Block", tail::gpu::Block::OFFSETS)];
            check_shader(&tail::gpu::shader(&job, 0..1, tuning, functions), int64, &structs);
        };
        let projected = |name: &str| job(PairSource::Projected(MIXING), name);
        [64, 128, 256].into_iter().for_each(|workgroup| tail(projected(&everything), workgroup, Functions::Own));
        tail(TailJob { squares: false, ..projected("x^5") }, 256, Functions::BuiltIn);
        tail(TailJob { bands: vec![Band::new(0.0, 2.0); 2], ..projected("x^3") }, 256, Functions::Own);
        for (law, precision) in LAWS
            .into_iter()
            .flat_map(|law| [Precision::F32, Precision::F16, Precision::Bf16].map(|precision| (law, precision)))
        {
            let recipe = Recipe { law, precision, ..Recipe::NORMAL };
            [100, 5000].into_iter().for_each(|dim| tail(job(weights(dim, recipe), &everything), 256, Functions::Own));
            let structs = [("Params", draw::Params::OFFSETS), ("View", View::OFFSETS), ("Trials", Numbering::OFFSETS)];
            check_shader(&draw::shader(&recipe, int64), int64, &structs);
            check(&probe::shader(&recipe, "", probe::CONVERT, int64), int64, probe::Params::OFFSETS);
        }
        let job =
            entry::EntryJob { key: key(0), mixing: MIXING, summands: vec![summand(&everything)], cuts: Vec::new() };
        check(&job.shaders(int64)[0], int64, entry::Params::OFFSETS);
        let phi = &job.summands[0].expr;
        let slope = Some(&phi.derivative());
        for (slope, pass) in
            [(None, Pass::Forward), (None, Pass::ToStates), (slope, Pass::Forward), (slope, Pass::Backward)]
        {
            check(&pair_gpu::shader(phi, slope, pass, int64), int64, pair_gpu::Params::OFFSETS);
        }
        check(&generator::shader(int64), int64, generator::Params::OFFSETS);
    }
}

#[test]
fn every_other_shader_validates_translates_and_matches_its_structs() {
    for expr in [None, Some(&summand(&every_function()).expr)] {
        check(&features::shader(expr), false, features::Params::OFFSETS);
        expr.iter().for_each(|expr| check(&map::shader(expr), false, map::Params::OFFSETS));
        let product::Shaders { tiled, thin } = product::Shaders::new(expr);
        [tiled, thin].iter().for_each(|shader| check(shader, false, product::Params::OFFSETS));
    }
    check_shader(&tally::SHADER, false, &[("Params", tally::Params::OFFSETS), ("Series", tally::Series::OFFSETS)]);
    let fixed: [(&Shader, Offsets); 25] = [
        (&counts::SHADER, counts::Params::OFFSETS),
        (&pick::SHADER, pick::Params::OFFSETS),
        (&crate::compute::ranks::SHADER, crate::compute::ranks::Params::OFFSETS),
        (&turn::SHADER, turn::Params::OFFSETS),
        (&network_tail::gpu::SHADER, network_tail::gpu::Params::OFFSETS),
        (&columns::SHADER, columns::Params::OFFSETS),
        (&softmax::SHADER, softmax::Params::OFFSETS),
        (&multiply::SHADER, multiply::Params::OFFSETS),
        (&pivoted::SHADERS[0], pivoted::Params::OFFSETS),
        (&pivoted::SHADERS[1], pivoted::Params::OFFSETS),
        (&built_ins::shader(), built_ins::Params::OFFSETS),
        (&cholesky::SHADER, cholesky::Params::OFFSETS),
        (&closest::SHADER, closest::Params::OFFSETS),
        (&combine::SHADER, combine::Params::OFFSETS),
        (&covariance::SHADER, covariance::Params::OFFSETS),
        (&dots::SHADER, dots::Params::OFFSETS),
        (&moments::CROSS, moments::CrossParams::OFFSETS),
        (&moments::SECOND, moments::SecondParams::OFFSETS),
        (&norm::SHADERS[0], norm::Params::OFFSETS),
        (&norm::SHADERS[1], norm::Params::OFFSETS),
        (&outputs::SHADER, outputs::Params::OFFSETS),
        (&running::SHADER, running::Params::OFFSETS),
        (&sizes::SHADER, sizes::Params::OFFSETS),
        (&solve::SHADER, solve::Params::OFFSETS),
        (&spectrum::SHADER, spectrum::Params::OFFSETS),
    ];
    fixed.into_iter().for_each(|(shader, params)| check(shader, false, params));
}
