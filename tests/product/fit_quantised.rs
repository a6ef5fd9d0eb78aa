//! `fit` on quantised checkpoints, laid out as their libraries save them.

use safetensors::Dtype;
use serde_json::json;

use crate::fit::{LAPLACE, NORMAL, draws, fitted};
use crate::fit_files::{column, singles, tensors};
use crate::support::*;

/// Neither side is a multiple of 128.
const SHAPE: [usize; 2] = [192, 160];
const COUNT: usize = SHAPE[0] * SHAPE[1];

/// Whole numbers from −7 to 7, which int8 and float8 both hold.
fn codes() -> Vec<f64> {
    draws(LAPLACE, COUNT, 0).into_iter().map(|value| value.round().clamp(-7.0, 7.0)).collect()
}

#[test]
fn scales_of_a_tensor_a_row_or_a_block_are_undone() {
    let (sandbox, codes) = (Sandbox::new(), codes());
    let signed = Vec::from_iter(codes.iter().map(|&code| code as i8 as u8));
    let in_e4m3 =
        |code: f64| [0, 0x38, 0x40, 0x44, 0x48, 0x4a, 0x4c, 0x4e][code.abs() as usize] | u8::from(code < 0.0) << 7;
    let float8 = Vec::from_iter(codes.iter().copied().map(in_e4m3));
    let offset =
        Vec::from_iter(codes.iter().enumerate().map(|(at, code)| (code + (100 + at / SHAPE[1] % 50) as f64) as u8));
    let zeros = Vec::from_iter((0..SHAPE[0]).map(|row| (100 + row % 50) as u8));
    // The type and the bytes, the scales' name and shape, a block's sides, and the factor on the stored scales.
    type Layout<'a> = (Dtype, &'a [u8], &'a str, &'a [usize], [usize; 2], f64);
    let layouts: [Layout<'_>; 7] = [
        (Dtype::I8, &signed, "w.weight_scale", &[], SHAPE, 1.0),
        (Dtype::I8, &signed, "w.weight_scale", &[192, 1], [1, 160], 1.0),
        (Dtype::I8, &signed, "w.weight_scale", &[192, 5], [1, 32], 1.0),
        (Dtype::I8, &signed, "w.SCB", &[192], [1, 160], 1.0 / 127.0),
        (Dtype::F8_E4M3, &float8, "w.weight_scale_inv", &[2, 2], [128, 128], 1.0),
        (Dtype::F8_E4M3, &float8, "w.scale_weight", &[1], SHAPE, 1.0),
        (Dtype::U8, &offset, "w.weight_scale", &[192, 1], [1, 160], 1.0),
    ];
    for (dtype, bytes, name, shape, [tall, wide], factor) in layouts {
        let scales = Vec::from_iter((0..shape.iter().product()).map(|nth: usize| (3 + nth * 7 % 23) as f64 / 64.0));
        let stored = singles(&scales);
        let mut all = vec![("w.weight", dtype, &SHAPE[..], bytes), (name, Dtype::F32, shape, &stored)];
        all.extend((dtype == Dtype::U8).then_some(("w.weight_zero_point", Dtype::U8, shape, &zeros[..])));
        sandbox.write("m.safetensors", tensors(&all));
        let block = |at: usize| at / SHAPE[1] / tall * SHAPE[1].div_ceil(wide) + at % SHAPE[1] / wide;
        let values = Vec::from_iter((0..COUNT).map(|at| factor * scales[block(at)] * codes[at]));
        let expected = json!(fitted(&values, &SHAPE, None));
        let found = sandbox.json("fit m.safetensors --array w.weight")["results"][0].take();
        assert_eq!(found["scaled_by"], name);
        for field in ["sample_rms", "sample_kurtosis", "peak", "order"] {
            assert_eq!(found[field], expected[field], "{field} with {name} of {shape:?}");
        }
        let [se, plain] = [&found, &expected].map(|result| result["order_se"].as_f64());
        assert!(if name.ends_with("inv") { se >= plain } else { se == plain }, "{name} of {shape:?}");
    }
}

/// Each block's largest value sets its scale, so the scales are nearly equal, and blur float8's grid without hiding it.
#[test]
fn a_normal_matrix_in_blocks_of_float8_keeps_a_normal_laws_order() {
    const SIDE: usize = 1024;
    let sizes = Vec::from_iter((0..127).map(|code: i32| match code >> 3 {
        0 => f64::from(code) / 512.0,
        exponent => f64::from(8 + code % 8) * 2f64.powi(exponent - 10),
    }));
    let between = Vec::from_iter(sizes.windows(2).map(|pair| pair[0].midpoint(pair[1])));
    let (sandbox, block) = (Sandbox::new(), |at: usize| at / SIDE / 128 * 8 + at % SIDE / 128);
    for seed in 0..4 {
        let (values, mut scales) = (draws(NORMAL, SIDE * SIDE, seed), [0f64; 64]);
        values
            .iter()
            .enumerate()
            .for_each(|(at, value)| scales[block(at)] = scales[block(at)].max(value.abs() / 448.0));
        let code = |(at, value): (usize, &f64)| {
            between.partition_point(|&edge| edge < value.abs() / scales[block(at)]) as u8 | u8::from(*value < 0.0) << 7
        };
        let (bytes, scales) = (Vec::from_iter(values.iter().enumerate().map(code)), singles(&scales));
        let weight = ("w.weight", Dtype::F8_E4M3, &[SIDE, SIDE][..], &bytes[..]);
        sandbox.write("m.safetensors", tensors(&[weight, ("w.weight_scale_inv", Dtype::F32, &[8, 8], &scales)]));
        let found = sandbox.json("fit m.safetensors --array w.weight")["results"][0].take();
        assert!(found["order_low"].as_f64() < Some(1.805) && found["order_high"].as_f64() > Some(1.805), "{found}");
    }
}

#[test]
fn all_else_that_is_quantised_is_skipped_with_the_reason() {
    use Dtype::{BF16, F8_E4M3, F16, F32, I8, I32, U8, U32};
    let checkpoints: [&[(&str, Dtype)]; 13] = [
        &[("m._weight_qdata", I32), ("m._weight_scale_and_zero", BF16)],
        &[("m.B", I32), ("m.s", F16)],
        &[("m.qweight", I32), ("m.qzeros", I32), ("m.scales", F16), ("m.g_idx", I32)],
        &[("m.qweight", I32)],
        &[("m.weight", U8), ("m.weight.absmax", F32), ("m.weight.quant_state.bitsandbytes__nf4", U8)],
        &[("m.weight", BF16), ("m.weight.absmax", U8), ("m.weight.quant_map", F32)],
        &[("m.down_proj_blocks", U8), ("m.down_proj_scales", U8)],
        &[("m.weight_packed", I32), ("m.weight_scale", F16), ("m.weight_shape", I32)],
        &[("m.weight", U8), ("m.weight_scale", F8_E4M3), ("m.weight_scale_2", F32)],
        &[("m.weight", U8), ("m.weight_scale", BF16)],
        &[("m.weight", U32), ("m.scales", F16), ("m.biases", F16)],
        &[("m.W_q", U8), ("m.scale", F16), ("m.zero", F16)],
        &[("m.weight", I8), ("m.weight_scale", F16), ("m.weight_g_idx", I32)],
    ];
    let (sandbox, noise) = (Sandbox::new(), singles(&draws(LAPLACE, 1024, 0)));
    for arrays in checkpoints {
        let filled =
            |&(name, dtype): &(&'static str, Dtype)| (name, dtype, &[32, 32][..], &noise[..128 * dtype.bitsize()]);
        // A norm's gains may be called scales too, and whole numbers with none beside them are values.
        let others = [("m.bias", F32), ("norm.scale", F32), ("norm.weight", F32), ("pixels", U8)];
        sandbox.write("m.safetensors", tensors(&Vec::from_iter(arrays.iter().chain(&others).map(filled))));
        let report = sandbox.json("fit m.safetensors");
        for result in report["results"].as_array().unwrap() {
            let is_quantised = arrays.iter().any(|(name, _)| result["name"] == *name);
            let reason = result["skipped"].as_str();
            assert_eq!(
                reason.map(|it| it.contains("quantised")),
                is_quantised.then_some(true),
                "{}: {arrays:?}",
                result["name"]
            );
        }
    }
}

#[test]
fn scales_are_found_in_another_shard_of_a_folder() {
    let (sandbox, scale) = (Sandbox::new(), singles(&[0.5]));
    let bytes = Vec::from_iter(codes().iter().map(|&code| code as i8 as u8));
    let [weight, of] = [(Dtype::I8, &SHAPE[..], &bytes[..]), (Dtype::F32, &[1], &scale)]
        .map(|(dtype, shape, bytes)| move |name: &'static str| (name, dtype, shape, bytes));
    std::fs::create_dir(sandbox.path("m")).unwrap();
    sandbox.write("m/1.safetensors", tensors(&[weight("a.weight"), of("a.weight_scale"), weight("b.weight")]));
    sandbox.write("m/2.safetensors", tensors(&[of("b.weight_scale")]));
    assert_eq!(column(&sandbox.json("fit m --array *.weight"), "peak"), json!([3.5, 3.5]));
    let alone = sandbox.json("fit m/1.safetensors --array b.weight");
    assert!(column(&alone, "skipped").to_string().contains("name the folder"));
}
