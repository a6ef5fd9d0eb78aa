use proptest::prelude::*;

use crate::data::options::ReadOptions;
use crate::data::table::Table;
use crate::data::tests::rows;
use crate::testing::property_config;

/// With the labels in the column `y`.
fn learned(text: impl AsRef<[u8]>, change: impl FnOnce(&mut ReadOptions)) -> Result<Table, String> {
    let mut options = ReadOptions { label_column: Some("y".into()), is_for_learning: true, ..ReadOptions::default() };
    change(&mut options);
    Table::parse(text.as_ref(), &options).map_err(|error| error.message().spelled(&crate::Name::in_shell))
}

/// The columns `c`, `x` and `y`.
fn with_column(rows: usize, cell: impl Fn(usize) -> String) -> String {
    "c,x,y\n".to_owned() + &(0..rows).map(|row| format!("{},0.{row}1,{}.5\n", cell(row), row % 7)).collect::<String>()
}

#[test]
fn text_is_encoded_up_to_thirty_values_of_five_rows_and_else_left_out() {
    for (count, values, columns) in [(150, 30, 31), (149, 30, 1), (400, 31, 1), (10, 2, 3), (40, 40, 1)] {
        let table = learned(with_column(count, |row| format!("kind {}", row % values)), |_| ()).unwrap();
        assert!(table.columns() == columns && table.summary().contains("'c'"), "{}", table.summary());
    }
    let table = learned(with_column(40, |row| ["red", "NA", "blue", "none"][row % 4].into()), |_| ()).unwrap();
    assert_eq!(table.names, ["c=blue", "c=none", "c=red", "x"]);
    assert!(table.row(0)[..3] == [0.0, 0.0, 1.0] && table.row(1)[..3].iter().all(|value| value.is_nan()));
    let dates = learned(with_column(40, |row| format!("2021-03-1{}", row % 2)), |_| ()).unwrap();
    assert!(dates.columns() == 1 && dates.summary().contains("the text column 'c'"));
    let words = (0..20).map(|row| format!("{},{}\n", ["p", "q"][row % 2], ["yes", "no"][row / 10]));
    let all_words = learned("Poll\nc,y\n".to_owned() + &words.collect::<String>(), |_| ()).unwrap();
    assert_eq!((all_words.rows(), all_words.row(0)), (20, vec![1.0, 0.0]));
}

#[test]
fn a_column_of_mostly_numbers_is_read_or_refused_and_may_be_dropped() {
    let damaged = with_column(40, |row| if row % 9 == 4 { "n.d.".into() } else { format!("{}", row % 3) });
    let with_unit = with_column(40, |row| format!("{row}.5 CHF"));
    for (text, cause) in
        [(damaged, "line 6, column 1 ('c') holds 'n.d.'"), (with_unit, "line 2, column 1 ('c') holds '0.5 CHF'")]
    {
        assert!(
            learned(&text, |_| ()).is_err_and(|refusal| refusal.contains(cause) && refusal.contains("--drop-columns"))
        );
        for name in ["C", "0", "-3"] {
            assert_eq!(learned(&text, |options| options.drop_columns = vec![name.into()]).unwrap().names, ["x"]);
        }
        assert!(
            learned(&text, |options| options.drop_columns = vec!["z".into()])
                .unwrap_err()
                .contains("no column 'z' for --drop-columns")
        );
    }
}

#[test]
fn totals_are_skipped_only_if_they_are_named_and_add_up() {
    let body = with_column(12, |row| format!("s{row}"));
    let (x, y) = ((0..12).map(|row| format!("0.{row}1").parse::<f64>().unwrap()).sum::<f64>(), 37.0);
    let count = |last: String| learned(body.clone() + &last, |_| ()).map(|table| table.rows());
    assert_eq!(count(format!("Total:,{x:.2},{y}\n")), Ok(12));
    assert_eq!(count(format!("mean,{:.3},\n", x / 12.0)), Ok(12));
    assert_eq!(count("Total,0.9,1.5\n".into()), Ok(13));
    assert!(
        [format!(",,{y}\n"), "Total,,38\n".into()]
            .into_iter()
            .all(|last| count(last).is_err_and(|refusal| refusal.contains("line 14")))
    );
    assert!(
        learned(body.replace("y\n", &format!("y\nTotal,{x:.2},{y}\n")), |_| ())
            .unwrap_err()
            .contains("line 2: delete that")
    );
    assert!(
        count(format!("Итого,{x:.2},{y}\n"))
            .unwrap_err()
            .contains("sums of its columns in line 14: delete that, or pass --rows 12")
    );
}

#[test]
fn the_row_that_holds_the_label_column_ends_any_preamble() {
    for preamble in ["Report,,\n2021,,\n,,\n".into(), "Range,0,100\n".repeat(100), "By,Ann,Bob\n".into()] {
        let table = learned(preamble + &with_column(20, |row| format!("{row}.5")), |_| ()).unwrap();
        assert!(table.rows() == 20 && table.names == ["c", "x"]);
    }
    // A header that was sorted in among the rows.
    assert!(learned("1.5,2,3\nc,x,y\n4.5,5,6\n7.5,8,9\n", |_| ()).is_err());
}

#[test]
fn bytes_that_do_not_decode_matter_only_where_they_are_used() {
    let latin = |text: String| encoding_rs::WINDOWS_1252.encode(&text).0.into_owned();
    let notes = latin(with_column(20, |row| format!("café {row}")).replace("c,x", "é,è"));
    assert_eq!(learned(&notes, |_| ()).unwrap().columns(), 1);
    assert!(learned(&notes, |options| options.label_column = Some("è".into())).unwrap_err().contains("--encoding"));
    let classes = latin(with_column(20, |row| ["Bär", "Bör"][row % 2].into()));
    assert!(learned(&classes, |_| ()).unwrap_err().contains("--encoding"));
    assert_eq!(
        learned(&classes, |options| options.encoding = Some("latin1".into())).unwrap().names,
        ["c=Bär", "c=Bör", "x"]
    );
    assert!(
        learned(&classes, |options| options.encoding = Some("klingon".into()))
            .unwrap_err()
            .contains("--encoding 'klingon'")
    );
}

proptest! {
    #![proptest_config(property_config(1000))]

    #[test]
    fn a_labelled_table_is_the_same_however_a_spreadsheet_saves_it(
        values in prop::collection::vec((-999_999i32..999_999, prop::option::weighted(0.9, 0u8..9)), 20..40),
        (delimiter, comma) in prop::sample::select(vec![(",", false), (";", true), ("\t", false), ("\t", true), (",", true)]),
        ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        missing in prop::sample::select(vec!["", "NA", "NaN", "?", "#N/A"]),
        [quotes_all, has_title, has_units, is_padded, has_currency, is_utf16]: [bool; 6],
    ) {
        let line = |cells: &[&str]| {
            let cell = |cell: &&str| if quotes_all || cell.contains(delimiter) { format!("\"{cell}\"") } else { cell.to_string() };
            Vec::from_iter(cells.iter().map(cell)).join(delimiter) + if is_padded { delimiter } else { "" } + ending
        };
        let mut text = if has_title { line(&["Sales, 2021", "", "", ""]) + &line(&["", "", "", ""]) } else { String::new() };
        text += &line(&["price", "kind of shop", "rooms", "y"]);
        text += &if has_units { line(&["EUR", "", "count", "-"]) } else { String::new() };
        for (row, (cents, rooms)) in values.iter().enumerate() {
            let price = format!("{:.2}{}", f64::from(*cents) / 100.0, if has_currency { " €" } else { "" });
            let (price, rooms) = (price.replace('.', if comma { "," } else { "." }), rooms.map_or(missing.into(), |rooms| rooms.to_string()));
            text += &line(&[&price, ["big; old", "new, small"][row % 2], &rooms, ["TRUE", "FALSE", "FALSE"][row % 3]]);
        }
        text += &line(&["", "", "", ""]).repeat(200 * usize::from(is_padded));
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let table = learned(if is_utf16 { &utf16 } else { text.as_bytes() }, |_| ());
        prop_assert!(table.is_ok(), "{text}{table:?}");
        let expected = values.iter().zip(0..).map(|(&(cents, rooms), row)| {
            vec![f64::from(cents) / 100.0, f64::from(1 - row % 2), f64::from(row % 2), rooms.map_or(f64::NAN, f64::from)]
        });
        prop_assert_eq!(format!("{:?}", rows(table.as_ref().unwrap())), format!("{:?}", Vec::from_iter(expected)), "{}", text);
        prop_assert_eq!(&table.unwrap().labels.unwrap().values[..3], [1.0, 0.0, 0.0]);
    }

    #[test]
    fn any_cells_are_read_or_refused_in_one_line(
        cells in prop::collection::vec(prop::sample::select(vec![
            "0", "1", "2.5", "1,5", "y", "a b", "", "NA", "#", "% x", "Total", "$3", "\"", "True", ",", ",", ",", ";", " ", "\n", "\n", "\n",
        ]), 1..40),
        [header, index_column, decimal_comma]: [Option<bool>; 3],
        label_column in prop::option::of(prop::sample::select(vec!["y", "0", "-1"])),
        labels_for in prop::option::of(1usize..4),
        is_for_learning: bool,
    ) {
        let label_column = label_column.map(String::from);
        let options = ReadOptions { header, index_column, decimal_comma, label_column, labels_for, is_for_learning, ..ReadOptions::default() };
        match Table::parse(cells.concat().as_bytes(), &options) {
            Ok(table) => prop_assert!(is_for_learning || rows(&table).concat().iter().all(|value| value.is_finite())),
            Err(error) => prop_assert_eq!(error.message().spelled(&crate::Name::in_shell).lines().count(), 1),
        }
    }
}
