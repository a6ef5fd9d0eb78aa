use std::io::{Cursor, Write};

use proptest::prelude::*;

use super::ReadOptions;
use super::table::{Channels, Table};
use crate::testing::property_config;

const EXPECTED: [[f64; 3]; 2] = [[1.5, -2.0, 1200.25], [0.004, 5.0, 6.0]];

fn parse(bytes: impl AsRef<[u8]>) -> Result<Table, String> {
    Table::parse(bytes.as_ref(), &ReadOptions::default()).map_err(|error| error.to_string())
}

fn rows(table: &Table) -> Vec<Vec<f64>> {
    (0..table.rows()).map(|row| table.row(row)).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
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
fn ordinary_ways_of_saving_a_table_give_the_same_numbers() {
    for text in [
        "1.5,-2,1200.25\n0.004,5,6",
        "\u{feff}a,b,c\r\n1.5,-2,1200.25\r\n4e-3,5,6\r\n",
        "Run 7 of 2024\n\nx 1,x 2,x 3\n# raw\n1.5, -2, 1200.25,\n,,\n0.004, 5, 6,\n",
        "sep=;\na;b;c\n1,5;−2;1.200,25\n0,004;5;6\n",
        "1,5\t-2\t1200,25\r0,004\t5\t6\r",
        "  1.5  -2  1.20025D+03\n  0.004  5  6 # last\n",
        "1,5 -2 1200,25\n0,004 5 6\n",
        ",0,1,2\n0,1.5,-2,1200.25\n1,0.004,5,6\n",
        ",400.5,410,420\n0,1.5,-2,1200.25\n1,0.004,5,6\n",
        "1.500;-2;1200.250\n0.004;5;6\n",
        "0,1,2\n1.5,-2,1200.25\n0.004,5,6\n",
        ",Unnamed: 0,a,b,c\n0,0,1.5,-2,1200.25\n1,1,0.004,5,6\n",
        "Unnamed: 0,0,1,2\n7,1.5,-2,1200.25\n3,0.004,5,6\n",
        "\"V1\" \"V2\" \"V3\"\n\"1\" 1.5 -2 1200.25\n\"2\" 0.004 5 6\n",
        "name,a,b,c\ncat,1.5,-2,\"1,200.25\"\ndog,0.004,5,6\n",
        "\"1,5\",\"-2\",\"1200,25\"\n\"0,004\",\"5\",\"6\"\n",
    ] {
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16, &gzip(text.as_bytes())] {
            assert_eq!(parse(bytes).map(|table| rows(&table)), Ok(EXPECTED.map(Vec::from).to_vec()), "{text}");
        }
    }
    let summary = parse("title\n,a,b\n# note\n0,1,2\n\n1,3,4\n").unwrap().summary();
    assert_eq!(
        summary,
        "2 rows by 2 columns (text with commas; skipped 1 comment, 1 blank row, 1 title line, a header, an index column)"
    );
}

#[test]
fn damaged_text_is_refused_with_its_place() {
    for (text, cause) in [
        ("1,2,3\n4,5\n", "line 2 has 2 values but line 1 has 3"),
        ("1,2,3\n4,,6\n", "line 2, column 2 is empty"),
        ("1,2,3\n4,5,NaN\n", "line 2, column 3 holds 'NaN'"),
        ("NA,NA\n1,2\n", "line 1, column 1"),
        ("#N/A,2\n1,2\n3,4\n", "line 1, column 1"),
        ("1,2x,3\n4,5,6\n", "line 1, column 2 holds '2x'"),
        ("about 1\t2\t3\n4\t5\t6\n7\t8\t9\n", "line 1, column 1"),
        ("a,b,c\n1,2,\n4,5,\n", "line 2, column 3 is empty"),
        ("a,b,c\n1,2,cat\n4,5,dog\n", "column 3 holds 'cat', not a number; remove"),
        ("1,2,3,4,5,6\n1,2.5,3,4,5,6\n", "may be a header"),
        ("1;2.5\n3;4,5\n", "line 2, column 2"),
        ("1,1e999\n", "line 1, column 2"),
        ("a,b\n", "no row of numbers"),
        ("", "is empty"),
    ] {
        assert!(parse(text).is_err_and(|message| message.contains(cause)), "{text}: {:?}", parse(text));
    }
}

#[test]
fn an_ambiguous_table_names_the_flag_that_settles_it() {
    let settle = |text: &str, flag: &str, options: ReadOptions, first_row: &[f64]| {
        assert!(parse(text).unwrap_err().contains(flag), "{text}");
        assert_eq!(Table::parse(text.as_bytes(), &options).unwrap().row(0), first_row);
    };
    let open = ReadOptions::default;
    let only_a_header = Table::parse(b"0,1.5", &ReadOptions { header: Some(true), ..open() });
    assert!(only_a_header.unwrap_err().to_string().contains("no row of numbers"));
    settle("1.234;2\n3;4\n", "--decimal", ReadOptions { decimal_comma: Some(true), ..open() }, &[1234.0, 2.0]);
    settle("1,234;2\n3;4\n", "--decimal", ReadOptions { decimal_comma: Some(true), ..open() }, &[1.234, 2.0]);
    settle("1,234;2\n3;4\n", "--decimal", ReadOptions { decimal_comma: Some(false), ..open() }, &[1234.0, 2.0]);
    settle("0,1,2\n7,8,9\n", "--header", ReadOptions { header: Some(true), ..open() }, &[7.0, 8.0, 9.0]);
    settle("0,1,2\n7,8,9\n", "--header", ReadOptions { header: Some(false), ..open() }, &[0.0, 1.0, 2.0]);
    settle("0,.5\n1,.2\n2,.7\n", "--index-column", ReadOptions { index_column: Some(true), ..open() }, &[0.5]);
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
    super::npy::write(&mut written, [2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap();
    assert_eq!(rows(&parse(written).unwrap()), [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
}

#[test]
fn idx_and_cifar_pixels_stay_positive() {
    let idx = [0, 0, 8, 3, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 2, 128, 255];
    assert_eq!(rows(&parse(gzip(&idx)).unwrap()), [[128.0, 255.0]]);
    let batch: Vec<u8> = [9u8, 0].iter().flat_map(|&label| [vec![label], vec![250; 3072]].concat()).collect();
    let table = parse(&batch).unwrap();
    assert_eq!((table.row(1), table.channels), (vec![250.0; 3072], Channels { count: 3, run: 1024 }));
    assert_eq!(table.labels, Some(vec![9.0, 0.0]));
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
    fn written_tables_read_back_exactly(
        values in prop::collection::vec(prop::array::uniform3(-1e6..1e6f64), 1..6),
        delimiter in prop::sample::select(vec![",", ";", "\t", " ", " , "]),
        ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        header: bool,
        comma: bool,
    ) {
        let mark = if comma && !delimiter.contains(',') { "," } else { "." };
        let lines = values.iter().map(|row| row.map(|value| value.to_string().replace('.', mark)).join(delimiter));
        let text: Vec<String> = header.then(|| ["a", "b", "c"].join(delimiter)).into_iter().chain(lines).collect();
        prop_assert_eq!(rows(&parse(text.join(ending)).unwrap()), values);
    }

    #[test]
    fn mangled_files_are_read_or_refused_in_one_line(
        sample in 0usize..4,
        edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
        keep in 1usize..400,
    ) {
        let array = npy(1, "'<i2'", "True", "(2, 2)", &[1; 8]);
        let mut bytes = [b"t\n,a,\"b\"\n0,1.5,2\n1,3,4\n".to_vec(), npz(&[("x", &array)]), gzip(&array), array][sample].clone();
        for (at, byte) in edits {
            *at.get_mut(&mut bytes) = byte;
        }
        bytes.truncate(keep);
        match parse(bytes) {
            Ok(table) => prop_assert!(rows(&table).concat().iter().all(|value| value.is_finite())),
            Err(message) => prop_assert_eq!(message.lines().count(), 1),
        }
    }
}
