//! `fit` on files, from the command line.

use std::io::{Cursor, Write};

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use widetail::Centre;

use crate::fit::{LAPLACE, draws, fitted};
use crate::support::{Sandbox, assert_close};

const SHAPE: [usize; 2] = [120, 100];

/// Values that every type of float holds exactly.
fn weights() -> Vec<f64> {
    draws(LAPLACE, SHAPE[0] * SHAPE[1], 3).into_iter().map(|value| (value * 16.0).round() / 16.0).collect()
}

pub fn singles(values: &[f64]) -> Vec<u8> {
    values.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect()
}

fn npy(dtype: &str, shape: &str, bytes: &[u8]) -> Vec<u8> {
    let order = if shape.contains("fortran_order") { "" } else { "'fortran_order': False, " };
    let header = format!("{{'descr': '{dtype}', {order}'shape': {shape}}}");
    [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), bytes].concat()
}

fn npz(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        archive.start_file(*name, stored).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

pub fn tensors(named: &[(&str, Dtype, &[usize], &[u8])]) -> Vec<u8> {
    let views =
        named.iter().map(|&(name, dtype, shape, bytes)| (name, TensorView::new(dtype, shape.into(), bytes).unwrap()));
    safetensors::serialize(views, None).unwrap()
}

pub fn column(report: &Value, field: &str) -> Value {
    report["results"].as_array().unwrap().iter().map(|result| result[field].clone()).collect()
}

#[test]
fn every_format_gives_the_numbers_of_the_values_in_memory() {
    let (sandbox, values) = (Sandbox::new(), weights());
    let brains = Vec::from_iter(values.iter().flat_map(|&value| bf16::from_f64(value).to_le_bytes()));
    let halves = Vec::from_iter(values.iter().flat_map(|&value| f16::from_f64(value).to_le_bytes()));
    let model = tensors(&[("h.10.w", Dtype::BF16, &SHAPE, &brains), ("h.2.w", Dtype::F16, &SHAPE, &halves)]);
    let array = npy("<f4", "(120, 100)", &singles(&values));
    let rows = values.chunks(SHAPE[1]).map(|row| Vec::from_iter(row.iter().map(f64::to_string)).join(",") + "\n");
    sandbox.write("a.npy", &array);
    sandbox.write("b.npy.gz", gzipped(&array));
    sandbox.write("c.npz", npz(&[("w.npy", &array)]));
    sandbox.write("d.safetensors", &model);
    sandbox.write("e.gz", gzipped(&model));
    sandbox.write("f.csv", String::from_iter(rows));
    let by_columns = Vec::from_iter((0..values.len()).map(|at| values[at % SHAPE[0] * SHAPE[1] + at / SHAPE[0]]));
    sandbox.write("g.npy", npy("<f4", "(120, 100), 'fortran_order': True", &singles(&by_columns)));
    let report = sandbox.json("fit a.npy b.npy.gz c.npz d.safetensors e.gz f.csv g.npy --threads 3");
    assert_eq!(column(&report, "name"), json!(["a", "b", "w", "h.2.w", "h.10.w", "h.2.w", "h.10.w", "f", "g"]));
    let expected = json!(fitted(&values, &SHAPE, None));
    for field in
        ["samples", "rms", "kurtosis_se", "order", "order_se", "levels", "curve", "peak_index", "error_int4_blocks"]
    {
        assert_eq!(column(&report, field), json!(vec![&expected[field]; 9]), "{field}");
    }
}

#[test]
fn float8_and_matlab_files_are_read() {
    let sandbox = Sandbox::new();
    let bytes = Vec::from_iter(0..=255);
    sandbox.write(
        "8.safetensors",
        tensors(&[("a", Dtype::F8_E4M3, &[256], &bytes), ("b", Dtype::F8_E5M2, &[256], &bytes)]),
    );
    let report = sandbox.json("fit 8.safetensors --centre none");
    let found = ["peak", "nan", "infinite"].map(|field| column(&report, field));
    assert_eq!(json!(found), json!([[448.0, 57344.0], [2, 6], [0, 2]]));
    sandbox.write("several.mat", include_bytes!("../inputs/several.mat"));
    let report = sandbox.json("fit several.mat");
    assert!(column(&report, "samples").as_array().unwrap().iter().any(|count| count.as_u64() > Some(0)), "{report}");
}

#[test]
fn a_sharded_model_is_one_file_and_what_cannot_be_fitted_is_listed() {
    let (sandbox, mut values) = (Sandbox::new(), weights());
    let clean = singles(&values);
    values[..3].copy_from_slice(&[f64::NAN, f64::INFINITY, -f64::NAN]);
    let mask = Vec::from_iter((0..400).map(|nth| u8::from(nth % 3 == 0)));
    std::fs::create_dir(sandbox.path("m")).unwrap();
    let first =
        [("h.0.mlp.w", Dtype::F32, &SHAPE[..], &clean[..]), ("h.1.mlp.w", Dtype::F32, &SHAPE, &singles(&values))];
    sandbox.write("m/model-00001-of-00002.safetensors", tensors(&first));
    sandbox.refuses("fit m", 2, "m: lacks the shard 'model-00002-of-00002.safetensors'");
    let second = [
        ("h.0.mask", Dtype::BOOL, &[20, 20][..], &mask[..]),
        ("h.2.mlp.w", Dtype::F32, &SHAPE, &clean),
        ("ones", Dtype::U8, &[400], &[1; 400]),
        ("rotation", Dtype::C64, &[1], &[0; 8]),
        ("step", Dtype::U8, &[], &[7]),
    ];
    sandbox.write("m/model-00002-of-00002.safetensors", tensors(&second));
    let report = sandbox.json("fit m --out all");
    assert_eq!(column(&report, "file"), json!(vec!["m"; 7]));
    assert_eq!(column(&report, "samples"), json!([400, 12_000, 11_997, 12_000, 400, 0, 1]));
    let skipped = column(&report, "skipped").to_string();
    assert!(["mask", "constant", "C64", "too small"].iter().all(|reason| skipped.contains(reason)), "{skipped}");
    assert!(report["warnings"].to_string().contains("'h.1.mlp.w' has 2 NaN values and 1 infinite value"));
    assert!(
        sandbox.read("all/fit_orders.svg").len() > 1000
            && sandbox.read("all/fit_levels.csv").contains("m,h.2.mlp.w,0.99,")
    );
    assert_eq!(column(&sandbox.json("fit m --array h.?.mlp.* --array ones"), "name").as_array().unwrap().len(), 4);
    sandbox.refuses("fit m --array g.*", 2, "--array 'g.*' matches none of 'h.0.mask', ");
}

#[test]
fn a_tables_named_columns_are_samples_with_their_gaps_counted() {
    let (sandbox, values) = (Sandbox::new(), weights());
    let row = |(nth, pair): (usize, &[f64])| match nth {
        5 => "5,relu,,-inf\n".into(),
        _ => format!("{nth},relu,{},{}\n", pair[0], pair[1]),
    };
    sandbox.write("t.csv", format!(",kind,a,=b\n{}", String::from_iter(values.chunks(2).enumerate().map(row))));
    let report = sandbox.json("fit t.csv --out out");
    let found = ["name", "samples", "nan", "infinite"].map(|field| column(&report, field));
    assert_eq!(json!(found), json!([["a", "=b"], [5999, 5999], [1, 0], [0, 1]]));
    assert!(
        report["notes"].to_string().contains("the text column 'kind'") && sandbox.read("out/fit.csv").contains(",'=b,")
    );
}

#[test]
fn a_narrow_table_with_no_header_has_a_sample_for_each_column_and_may_hold_counts() {
    let (sandbox, text) = (Sandbox::new(), include_str!("../inputs/value-counts.dat"));
    sandbox.write("t.dat", text);
    let report = sandbox.json("fit t.dat");
    assert_eq!(json!([column(&report, "name"), column(&report, "samples")]), json!([["0", "1"], [604, 604]]));

    let rows = text.lines().map(|line| line.split_once(' ').unwrap());
    let rows =
        Vec::from_iter(rows.map(|(value, count)| (value.parse::<f64>().unwrap(), count.parse::<usize>().unwrap())));
    let each = Vec::from_iter(rows.iter().flat_map(|&(value, count)| vec![value; count]));
    let table =
        |times: usize| String::from_iter(rows.iter().map(|(value, count)| format!("{},{value}\n", times * count)));
    sandbox.write("t.csv", format!("n,size\n0,1e9\n{}", table(1)));
    for (flags, centre) in [
        ("t.dat --counts 1", None),
        ("t.dat --counts -1 --centre mean", Some(Centre::Mean)),
        ("t.csv --counts n", None),
    ] {
        let (found, expected) = (sandbox.json(&format!("fit {flags}")), json!(fitted(&each, &[each.len()], centre)));
        for field in ["samples", "centre", "sample_rms", "kurtosis_low", "order", "order_se", "slope_se", "peak"] {
            let expected = expected[field].as_f64().unwrap();
            assert_close(found["results"][0][field].as_f64().unwrap(), expected, 1e-9 * expected.abs(), (flags, field));
        }
    }
    sandbox.write("t.csv", table(1_000_000_000));
    assert_eq!(column(&sandbox.json("fit t.csv --counts 0"), "samples"), json!([400_000_000_000_000u64]));
    for (text, cause) in [
        ("1,2\n3,0.5\n", "line 2, column 2"),
        ("1,-2\n", "a whole number from 0 up"),
        ("1,1e16\n", "over the limit"),
        ("1\n2\n", "there is no --counts 1"),
    ] {
        sandbox.write("t.csv", text);
        sandbox.refuses("fit t.csv --counts 1", 2, cause);
    }
    sandbox.refuses("fit IMAGES --counts 1", 2, "holds arrays");
}

#[test]
fn a_tail_with_too_few_values_names_a_level_that_has_enough() {
    let sandbox = Sandbox::new();
    sandbox.write("few.txt", include_bytes!("../inputs/few-values.txt"));
    sandbox.write("one.npy", include_bytes!("../inputs/slope-of-one-threshold.npy"));
    let report = sandbox.json("fit few.txt one.npy");
    assert!(report["notes"].to_string().contains("too few values for an order, which needs 25; try --level 0.83"));
    assert_eq!(column(&report, "slope"), json!([null, null]));
    assert!(sandbox.json("fit few.txt --level 0.83")["results"][0]["order_se"].is_number());
}

#[test]
fn damaged_files_and_bad_settings_are_refused_by_name_and_no_result_is_replaced() {
    let (sandbox, bytes) = (Sandbox::new(), singles(&weights()));
    let array = npy("<f4", "(12000,)", &bytes);
    let whole = [
        ("x.npy", array.clone()),
        ("x.npy.gz", gzipped(&array)),
        ("x.npz", npz(&[("w.npy", &array)])),
        ("x.safetensors", tensors(&[("w", Dtype::F32, &SHAPE, &bytes)])),
        ("x.mat", include_bytes!("../inputs/several.mat").into()),
    ];
    for (name, bytes) in &whole {
        for cut in [5, bytes.len() / 3] {
            sandbox.write(name, &bytes[..bytes.len() - cut]);
            sandbox.refuses(&format!("fit {name}"), 2, &format!("{name}: "));
        }
    }
    let mut flipped = whole[2].1.clone();
    flipped[9000] ^= 1;
    sandbox.write("x.npz", flipped);
    sandbox.refuses("fit x.npz", 2, "x.npz: cannot be read");
    sandbox.write("x.npy", npy("<f4", "(4611686018427387904, 8)", &bytes));
    sandbox.refuses("fit x.npy", 2, "x.npy: is truncated");

    sandbox.write("x.npy", &array);
    sandbox.refuses("fit x.npy --level 95", 2, "--level must be");
    sandbox.refuses("fit x.npy --window 99,95", 2, "--window takes");
    assert_eq!(sandbox.json("fit x.npy --out out")["results"], sandbox.json("fit x.npy --out out")["results"]);
    sandbox.write("x.npy", npy("<f4", "(12000,)", &singles(&draws(LAPLACE, 12_000, 4))));
    sandbox.refuses("fit x.npy --out out", 2, "the input data differ");
}

#[test]
fn tail_points_from_saved_values_to_fit() {
    let report = Sandbox::new().json("tail --inputs IMAGES -a x --samples 1e4 --backend cpu");
    assert!(report["notes"].to_string().contains("fresh weights on those two rows"));
    assert!(report["notes"].to_string().contains("`widetail fit`"));
}
