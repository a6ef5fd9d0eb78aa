use std::io::{Cursor, Seek, SeekFrom, Write};

use proptest::prelude::*;

use super::options::ReadOptions;
use super::table::{Channels, Table};
use crate::testing::property_config;

pub(super) fn parse(bytes: impl AsRef<[u8]>) -> Result<Table, String> {
    Table::parse(bytes.as_ref(), &ReadOptions::default())
        .map_err(|error| error.message().spelled(&crate::Name::in_shell))
}

pub(super) fn rows(table: &Table) -> Vec<Vec<f64>> {
    (0..table.rows()).map(|row| table.row(row)).collect()
}

pub(super) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn npy(version: u8, dtype: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {dtype}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    let length = (header.len() as u32).to_le_bytes();
    [b"\x93NUMPY", &[version, 0][..], &length[..if version == 1 { 2 } else { 4 }], header.as_bytes(), data].concat()
}

fn npz(arrays: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in arrays {
        archive.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default().large_file(true)).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn an_archive_of_several_arrays_asks_which() {
    let open = ReadOptions::default;
    let archive =
        npz(&[("x", &npy(1, "'|u1'", "False", "(1, 1)", &[3])), ("y", &npy(1, "'|u1'", "False", "(1,)", &[4]))]);
    assert!(parse(&archive).unwrap_err().contains("'x', 'y': pick one with --array"));
    assert_eq!(
        Table::parse(&gzip(&archive), &ReadOptions { array: Some("y".into()), ..open() }).unwrap().row(0),
        [4.0]
    );
}

#[test]
fn every_npy_type_version_and_order_is_read() {
    let cases: [(&str, &[u8], f64); 8] = [
        ("'|u1'", &[200], 200.0),
        ("'|i1'", &[200], -56.0),
        ("'|b1'", &[1], 1.0),
        ("'>i2'", &(-300i16).to_be_bytes(), -300.0),
        ("'<u8'", &(1u64 << 63).to_le_bytes(), 2f64.powi(63)),
        ("'<f2'", &[0x00, 0xbe], -1.5),
        ("'>f4'", &0.25f32.to_be_bytes(), 0.25),
        ("'<f8'", &0.1f64.to_le_bytes(), 0.1),
    ];
    for (version, (dtype, data, value)) in (1..=3).cycle().zip(cases) {
        assert_eq!(rows(&parse(npy(version, dtype, "False", "(1L,)", data)).unwrap()), [[value]], "{dtype}");
    }
    // a[i, j, k] = 100 i + 10 j + k, stored with i fastest.
    let fortran = npy(1, "'|u1'", "True", "(2, 3, 2)", &[0, 100, 10, 110, 20, 120, 1, 101, 11, 111, 21, 121]);
    assert_eq!(parse(fortran).unwrap().row(1), [100.0, 101.0, 110.0, 111.0, 120.0, 121.0]);
    let mut written = Vec::new();
    super::npy::write(&mut written, &[2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap();
    assert_eq!(rows(&parse(written).unwrap()), [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
}

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/inputs/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

#[test]
fn other_programs_formats_give_the_same_matrix() {
    let expected = [[1.5, -2.25, 3.0], [0.5, 4.0, -1.0], [2.0, 0.0, 7.0], [-3.0, 1.0, 0.25]];
    let brains: Vec<u8> =
        expected.as_flattened().iter().flat_map(|&value| half::bf16::from_f64(value).to_le_bytes()).collect();
    let two = r#"{"a":{"dtype":"U8","shape":[2],"data_offsets":[0,2]},"X":{"dtype":"BF16","shape":[4,3],"data_offsets":[2,26]}}"#;
    let by_columns: String = (0..12).map(|at| format!("{}\n", expected[at % 4][at / 4])).collect();
    let named = |bytes: &[u8], name: &str| {
        Table::parse(bytes, &ReadOptions { array: Some(name.into()), ..ReadOptions::default() })
    };
    for table in [
        parse(sample("coo.mtx")).unwrap(),
        parse(sample("matlab.mat")).unwrap(),
        parse(gzip(&sample("tensor.safetensors"))).unwrap(),
        parse(format!("%%MatrixMarket matrix array real general\n4 3\n{by_columns}")).unwrap(),
        parse("1 qid:3 0:1.5 1:-2.25 2:3 # note\n2 0:.5 1:4 2:-1\n3 0:2 2:7\n4 0:-3 1:1 2:0.25").unwrap(),
        named(&safetensors(two, &[&[9, 9], &brains[..]].concat()), "X").unwrap(),
        named(&sample("several.mat"), "X").unwrap(),
    ] {
        assert_eq!(rows(&table), expected, "{}", table.format);
    }
    assert_eq!(rows(&named(&sample("several.mat"), "y").unwrap()).concat(), [1.0, 0.0, 1.0, 1.0]);
    assert_eq!(rows(&named(&sample("several.mat"), "small").unwrap()), [[-7.0]]);
    assert!(
        named(&sample("several.mat"), "S")
            .unwrap_err()
            .message()
            .spelled(&crate::Name::in_shell)
            .contains("save full(X)")
    );
    let skew = parse("%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n2\n3\n").unwrap();
    assert_eq!(rows(&skew), [[0.0, -1.0, -2.0], [1.0, 0.0, -3.0], [2.0, 3.0, 0.0]]);
    assert_eq!(
        rows(&parse("%%MatrixMarket matrix coordinate pattern symmetric\n2 2 2\n1 1\n2 1\n").unwrap()),
        [[1.0, 1.0], [1.0, 0.0]]
    );
    assert_eq!(
        rows(&parse("%%MatrixMarket matrix array unsigned-integer general\n1 2\n7\n9\n").unwrap()),
        [[7.0, 9.0]]
    );
}

#[test]
fn formats_that_are_not_read_are_named_with_a_remedy() {
    let mut torch = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in ["x/data/0", "x/data.pkl"] {
        torch.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    }
    for (bytes, remedy) in [
        (b"\x80\x04\x95\x10\0\0\0".to_vec(), "pickle, which could run code"),
        (torch.finish().unwrap().into_inner(), "torch.load"),
        (npz(&["indices", "indptr", "format", "shape", "data"].map(|name| (name, &b"x"[..]))), "scipy.io.mmwrite"),
        (sample("bf16.npy"), "bfloat16; save x.astype"),
        (b"BZh91AY&SY\x01\x02".to_vec(), "unpack it"),
        (b"\xfd7zXZ\0\0\x04".to_vec(), "unpack it"),
        (b"1\0,\x002\0\n\0".to_vec(), "--encoding utf-16le"),
        (b"MATLAB 7.3 MAT-file".to_vec(), "'-v7'"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 548\n".to_vec(), "git lfs pull"),
        (b"GGUF\x03\0\0\0\x02\0".to_vec(), "gguf.GGUFReader"),
        (b"\x08\x07\x12\x07pytorch".to_vec(), "onnx.load"),
        (b"ARROW1\0\0\xff\xff".to_vec(), "read_feather"),
        ("\u{feff}{\"a\": 1, \"b\": 2}\r\n{\"a\": 3, \"b\": 4}\r\n".into(), "lines=True"),
        (b"% A comment\n\n@RELATION a\n@attribute x real\n@data\n1\n2\n".to_vec(), "loadarff"),
        (sample("coo.mtx")[..100].to_vec(), "claims 11 entries"),
        (b"1 4000000000:1\n".to_vec(), "over the limit"),
    ] {
        assert!(parse(&bytes).is_err_and(|message| message.contains(remedy)), "{remedy}: {:?}", parse(&bytes));
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("cifar-10-batches-py")).unwrap();
    assert!(
        Table::read(folder.path(), &ReadOptions::default())
            .unwrap_err()
            .message()
            .spelled(&crate::Name::in_shell)
            .contains("cifar-10-binary.tar.gz")
    );
}

#[test]
fn only_the_rows_that_are_needed_are_read_from_a_large_array() {
    let (folder, options) = (tempfile::tempdir().unwrap(), ReadOptions { rows: Some(2), ..ReadOptions::default() });
    // Of 8 GB, which is over the limit, and of which only these bytes are ever written.
    for (order, places) in [("False", [0, 1, 2, 3]), ("True", [0, 500_000_000, 1, 500_000_001])] {
        let (header, path) = (npy(1, "'<f8'", order, "(500000000, 2)", &[]), folder.path().join(order));
        let mut file = std::fs::File::create(&path).unwrap();
        file.write_all(&header).unwrap();
        for (value, place) in (1..).zip(places) {
            file.seek(SeekFrom::Start(header.len() as u64 + 8 * place)).unwrap();
            file.write_all(&f64::from(value).to_le_bytes()).unwrap();
        }
        let table = Table::read(&path, &options).unwrap();
        assert_eq!((rows(&table).concat(), table.rows_in_file), (vec![1.0, 2.0, 3.0, 4.0], 500_000_000));
    }
}

#[test]
fn idx_and_cifar_pixels_stay_positive() {
    let idx = [0, 0, 8, 3, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 2, 128, 255];
    assert_eq!(rows(&parse(gzip(&idx)).unwrap()), [[128.0, 255.0]]);
    let batch: Vec<u8> = [9u8, 0].iter().flat_map(|&label| [vec![label], vec![250; 3072]].concat()).collect();
    let table = parse(&batch).unwrap();
    assert_eq!((table.row(1), table.channels), (vec![250.0; 3072], Channels { count: 3, run: 1024 }));
    assert_eq!(table.labels.unwrap().values, [9.0, 0.0]);
    assert!(parse(&batch[..5000]).unwrap_err().contains("truncated in row 1"));
}

#[test]
fn false_headers_are_refused_before_anything_is_allocated() {
    let good = npy(1, "'<f8'", "False", "(40, 3)", &[0; 960]);
    for (bytes, cause) in [
        (npy(1, "'<f8'", "False", "(4294967296, 4294967296)", &[]), "over the limit"),
        (npy(1, "'<f8'", "False", "(500000000,)", &[0; 8]), "truncated at 8 bytes"),
        (npy(1, "'<f8'", "False", "(0, 3)", &[]), "no rows"),
        (npy(1, "'<c16'", "False", "(1,)", &[0; 16]), "the type '<c16'"),
        (npy(1, "[('a', '<i4')]", "False", "(1,)", &[0; 4]), "record array"),
        (npy(1, "'<f4'", "False", "(1, 2)", &[[0; 4], f32::NAN.to_le_bytes()].concat()), "NaN at row 0, column 1"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "over the limit"),
        (vec![0, 0, 8, 2, 255, 255, 255, 255, 255, 255, 255, 255], "over the limit"),
        (gzip(&good)[..60].to_vec(), "truncated"),
        (npz(&[("x", &good)])[..90].to_vec(), "truncated"),
    ] {
        assert!(parse(&bytes).is_err_and(|message| message.contains(cause)), "{cause}: {:?}", parse(&bytes));
    }
}

proptest! {
    #![proptest_config(property_config(2000))]

    #[test]
    fn mangled_files_are_read_or_refused_in_one_line(
        which in 0usize..9,
        edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
        keep in 1usize..800,
        labels_for in prop::option::of(1usize..4),
    ) {
        let array = npy(1, "'<i2'", "True", "(2, 2)", &[1; 8]);
        let others = ["coo.mtx", "label_only_last.libsvm", "matlab.mat", "several.mat", "tensor.safetensors"].map(sample);
        let own = [b"t\n,a,\"b\"\n0,1.5,2\n1,3,4\n".to_vec(), npz(&[("x", &array)]), gzip(&array), array];
        let mut bytes = own.into_iter().chain(others).nth(which).unwrap();
        for (at, byte) in edits {
            *at.get_mut(&mut bytes) = byte;
        }
        bytes.truncate(keep);
        match Table::parse(&bytes, &ReadOptions { labels_for, ..ReadOptions::default() }) {
            Ok(table) => prop_assert!(rows(&table).concat().iter().all(|value| value.is_finite())),
            Err(error) => prop_assert_eq!(error.message().spelled(&crate::Name::in_shell).lines().count(), 1),
        }
    }
}
