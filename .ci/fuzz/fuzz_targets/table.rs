//! Any bytes are refused in one line, or read as a table of finite numbers. The files in `tests/inputs` seed
//! every format.
#![no_main]

use widetail::{ReadOptions, Table};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let flag = |bits: usize| [None, None, Some(true), Some(false)][bits % 4];
    let mut options = ReadOptions::default();
    (options.header, options.index_column, options.decimal_comma) =
        (flag(bytes.len()), flag(bytes.len() / 4), flag(bytes.len() / 16));
    options.label_column = [None, None, Some("0"), Some("-1"), Some("y")][bytes.len() % 5].map(String::from);
    options.array = [None, Some("X"), Some("y")][bytes.len() % 3].map(String::from);
    match Table::parse(bytes, &options) {
        Ok(table) => assert!((0..table.rows()).flat_map(|row| table.row(row)).all(f64::is_finite)),
        Err(error) => assert_eq!(error.to_string().lines().count(), 1),
    }
});
