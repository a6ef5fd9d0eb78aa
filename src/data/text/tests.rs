use proptest::prelude::*;

use crate::data::options::ReadOptions;
use crate::data::table::Table;
use crate::data::tests::{gzip, parse, rows};
use crate::testing::property_config;

const EXPECTED: [[f64; 3]; 2] = [[1.5, -2.0, 1200.25], [0.004, 5.0, 6.0]];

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
        "a,b,c\nm/s,kg,%\n1.5,-2,1200.25\n0.004,5,6\n",
        "Survey,,,\n,,,\n,a,b,c\n,$1.50,($2),\"$1,200.25\"\n,0.4%,$5,$6\n,,,\n",
        "# say \"hi\n1.5 -2 1200.25\r\r\n0.004\t5  6\n\x1a",
        "name a b c\ns0 1,5 -2 1200,25\ns1 0,004 5 6\n",
        "day,a,b,c\n1 Jan 2021,1.5,-2,1200.25\n2 Jan 2021,0.004,5,6\nTotal,1.504,3,1206.25\nMax,1.5,5,1200.25\n",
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
        "2 rows by 2 columns (text with commas; skipped 1 comment, 1 blank row, 1 title line ('title'), a header, an index column)"
    );
}

#[test]
fn any_number_of_lines_may_come_before_the_names() {
    let preamble: String = (0..300).map(|at| format!("Setting {at},{at}\n")).collect();
    let table = parse(preamble + "a,b,c\n1.5,-2,1200.25\n0.004,5,6\n").unwrap();
    assert!(rows(&table) == EXPECTED && table.names == ["a", "b", "c"] && table.summary().contains("300 title lines"));
    for preamble in ["Instrument,X3\nGain,5\n", "Operator,Bob\n\n"] {
        assert_eq!(parse(format!("{preamble}a,b\nm,kg\n1.5,2\n3,4\n5,6\n")).unwrap().names, ["a", "b"]);
    }
}

#[test]
fn damaged_text_is_refused_with_its_place() {
    for (text, cause) in [
        ("1,2,3\n4,5\n", "line 2 has 2 values but line 1 has 3"),
        ("1,2,3\n4,,6\n", "line 2, column 2 is empty"),
        ("1,2,3\n4,5,NaN\n", "line 2, column 3 is empty, or a missing value"),
        ("NA,NA\n1,2\n", "line 1, column 1"),
        ("#N/A,2\n1,2\n3,4\n", "line 1, column 1"),
        ("1,2x,3\n4,5,6\n", "line 1, column 2 holds '2x'"),
        ("about 1\t2\t3\n4\t5\t6\n7\t8\t9\n", "line 1, column 1"),
        ("a,b,c\n1,2,\n4,5,\n", "line 2, column 3 ('c') is empty"),
        ("a,b,c\n1,2,cat\n4,5,dog\n", "column 3 ('c') holds 'cat', not a number; remove"),
        ("1,2,3,4,5,6\n1,2.5,3,4,5,6\n", "may be a header"),
        ("1;2.5\n3;4,5\n", "line 2, column 2"),
        ("a,b\nabout 1,2\n3,4\n5,6\n", "line 2, column 1 ('a') holds 'about 1', not a number"),
        ("a,b\n1,2\n3,4\x015\n", "line 3, column 2 holds a control character"),
        ("a,b\n1,\"x\n2,y\n3,z\n", "line 2 opens a quote"),
        ("a,b\n<0.1,<0.1\n3,4\n5,6\n", "line 2, column 1 ('a') holds '<0.1'"),
        ("a;b\n1,5;2\n#NV;4\n#WERT!;6\n", "line 3, column 1 ('a') is empty"),
        ("1.5x,2.5x\n3,4\n5,6\n", "line 1, column 1 holds '1.5x'"),
        ("m,a\n12 kg,1\n13 kg,2\n", "line 2, column 1 ('m') holds '12 kg'"),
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
    assert!(only_a_header.unwrap_err().message().spelled(&crate::Name::in_shell).contains("no row of numbers"));
    settle("1.234;2\n3;4\n", "--decimal", ReadOptions { decimal_comma: Some(true), ..open() }, &[1234.0, 2.0]);
    settle("1,234;2\n3;4\n", "--decimal", ReadOptions { decimal_comma: Some(true), ..open() }, &[1.234, 2.0]);
    settle("1,234;2\n3;4\n", "--decimal", ReadOptions { decimal_comma: Some(false), ..open() }, &[1234.0, 2.0]);
    settle("0,1,2\n7,8,9\n", "--header", ReadOptions { header: Some(true), ..open() }, &[7.0, 8.0, 9.0]);
    settle("0,1,2\n7,8,9\n", "--header", ReadOptions { header: Some(false), ..open() }, &[0.0, 1.0, 2.0]);
    settle("0,.5\n1,.2\n2,.7\n", "--index-column", ReadOptions { index_column: Some(true), ..open() }, &[0.5]);
}

/// How one program writes a table.
#[derive(Clone, Copy, Debug)]
struct Dialect {
    delimiter: &'static str,
    decimal_comma: bool,
    ending: &'static str,
    /// Whether names, of columns and of rows, are quoted.
    quotes: bool,
    /// Whether the index has a cell in the header.
    has_corner: bool,
    header_mark: &'static str,
    number: fn(f64) -> String,
}

const PANDAS: Dialect = Dialect {
    delimiter: ",",
    decimal_comma: false,
    ending: "\n",
    quotes: false,
    has_corner: true,
    header_mark: "",
    number: |x| format!("{x:?}"),
};
const R: Dialect = Dialect { quotes: true, number: |x| x.to_string(), ..PANDAS };
const SPREADSHEET: Dialect = Dialect { ending: "\r\n", number: |x| x.to_string(), ..PANDAS };
const NUMPY: Dialect = Dialect { delimiter: " ", header_mark: "# ", number: |x| format!("{x:.18e}"), ..PANDAS };
const DIALECTS: [Dialect; 11] = [
    PANDAS,
    Dialect { delimiter: "\t", ..PANDAS },
    Dialect { delimiter: ";", decimal_comma: true, ..PANDAS },
    R,
    Dialect { delimiter: ";", decimal_comma: true, ..R },
    Dialect { delimiter: " ", has_corner: false, ..R },
    NUMPY,
    Dialect { delimiter: ",", ..NUMPY },
    SPREADSHEET,
    Dialect { delimiter: ";", decimal_comma: true, ..SPREADSHEET },
    Dialect { delimiter: "\t", decimal_comma: true, ..SPREADSHEET },
];

type Namer = fn(usize) -> String;
const HEADERS: [Namer; 5] = [
    |at| format!("x{at}"),
    |at| at.to_string(),
    |at| (at + 1).to_string(),
    |at| (2019 + at).to_string(),
    |at| format!("V{}", at + 1),
];
/// Each with its heading.
const INDICES: [(&str, Namer); 7] = [
    ("", |at| at.to_string()),
    ("", |at| (at + 1).to_string()),
    ("", |at| ((at * 37 + 88) % 101).to_string()),
    ("sample_id", |at| ((at * 37 + 88) % 101).to_string()),
    ("patient", |at| (1000 + 7 * at).to_string()),
    ("name", |at| format!("s{at}")),
    ("date", |at| format!("2024-01-{:02}", at + 1)),
];

fn written(values: &[Vec<f64>], dialect: Dialect, header: Option<Namer>, index: Option<(&str, Namer)>) -> String {
    let name = |name: String| if dialect.quotes { format!("\"{name}\"") } else { name };
    // With blanks between cells, an empty corner is no cell at all.
    let corner = index.filter(|_| dialect.has_corner).map(|(heading, _)| name(heading.into()));
    let names =
        header.map(|namer| corner.into_iter().chain((0..values[0].len()).map(namer).map(name)).collect::<Vec<_>>());
    let row = |(at, row): (usize, &Vec<f64>)| {
        let numbers = row
            .iter()
            .map(|&value| (dialect.number)(value).replace('.', if dialect.decimal_comma { "," } else { "." }));
        index.map(|(_, namer)| name(namer(at))).into_iter().chain(numbers).collect::<Vec<_>>().join(dialect.delimiter)
    };
    let head = names.map(|names| dialect.header_mark.to_owned() + &names.join(dialect.delimiter));
    head.into_iter().chain(values.iter().enumerate().map(row)).map(|line| line + dialect.ending).collect()
}

fn matrices() -> impl Strategy<Value = Vec<Vec<f64>>> {
    let matrix = |(rows, columns, digits): (usize, usize, i32)| {
        let value =
            (-50.0..50.0f64).prop_map(move |value| (value * 10f64.powi(digits)).round() / 10f64.powi(digits) + 0.0);
        // Whole numbers in a spreadsheet cannot be told from a header or an index of numbers.
        prop::collection::vec(
            prop::collection::vec(value.prop_filter("a fraction", |value| value.fract() != 0.0), columns),
            rows,
        )
    };
    (4..30usize, 1..8usize, prop::sample::select(vec![3, 4, 12])).prop_flat_map(matrix)
}

#[test]
fn words_booleans_and_names_are_labels_when_asked_for() {
    let labelled = |text: &str, column: &str| {
        let table =
            Table::parse(text.as_bytes(), &ReadOptions { label_column: Some(column.into()), ..ReadOptions::default() });
        table
            .map(|table| (rows(&table), table.labels.map(|labels| (labels.values, labels.words)).unwrap()))
            .map_err(|error| error.message().spelled(&crate::Name::in_shell))
    };
    let points = vec![vec![0.5, 1.0], vec![0.25, 2.0], vec![0.75, 3.0]];
    let words = (vec![1.0, 0.0, 1.0], vec!["a \"b\", c".to_owned(), "none".into()]);
    for (text, column) in [
        ("x,y,kind\n0.5,1,none\n0.25,2,\"a \"\"b\"\", c\"\n0.75,3,none\n", "kind"),
        ("Kind\tx\ty\nnone\t0.5\t1\na \"b\", c\t0.25\t2\nnone\t0.75\t3\n", "kind"),
        ("none;0.5;1\na \"b\", c;0.25;2\nnone;0.75;3\n", "0"),
        (";0;1;kind\n0;0.5;1;none\n1;0.25;2;a \"b\", c\n2;0.75;3;none\n", "-1"),
        ("0;1;kind\n0.5;1;none\n0.25;2;a \"b\", c\n0.75;3;none\n", "kind"),
    ] {
        assert_eq!(labelled(text, column), Ok((points.clone(), words.clone())), "{text}");
    }
    let numbers = (vec![7.0, 8.0, 9.0], Vec::new());
    assert_eq!(labelled("# t x y\n7 0.5 1\n8 0.25 2\n9 0.75 3\n", "t"), Ok((points.clone(), numbers.clone())));
    assert_eq!(labelled("0,1,target\n0.5,1,7\n0.25,2,8\n0.75,3,9\n", "target"), Ok((points, numbers)));
    for (text, column, cause) in [
        ("x,y\n0.5,cat\n0.2,NA\n0.1,cat\n", "y", "line 3, column 2 ('y') is empty"),
        ("x,y\n0.5,1\n0.2,2\n", "z", "no column 'z'"),
        ("x,y\n0.5,1\n0.2,2\n", "2", "no --label-column 2"),
        ("y\n1\n2\n", "y", "no column besides"),
    ] {
        assert!(
            labelled(text, column).is_err_and(|message| message.contains(cause)),
            "{text}: {:?}",
            labelled(text, column)
        );
    }
}

#[test]
fn a_row_whose_name_starts_as_a_comment_does_is_still_a_row() {
    assert_eq!(
        rows(&parse("name,a,b\n#1,1,2\n# a note\nx,3,4\n% up,5,6\n").unwrap()),
        [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]
    );
    assert_eq!(rows(&parse("1,2\n#3,4\n5,6\n").unwrap()), [[1.0, 2.0], [5.0, 6.0]]);
    let refusal = parse("\"two\nlines\",b\n1.5,2\nx,4\n3,3\n").unwrap_err();
    assert!(refusal.starts_with("input: line 4, column 1 ('two\\nlines') holds 'x', not a number"), "{refusal}");
}

proptest! {
    #![proptest_config(property_config(2000))]

    #[test]
    fn each_programs_tables_are_read_exactly_or_questioned(
        values in matrices(),
        dialect in prop::sample::select(&DIALECTS[..]),
        header in prop::option::of(prop::sample::select(&HEADERS[..])),
        index in prop::option::of(prop::sample::select(&INDICES[..])),
    ) {
        let text = written(&values, dialect, header, index);
        if let Err(question) = parse(&text) {
            prop_assert!(["--header", "--index-column", "--decimal"].iter().any(|flag| question.contains(flag)), "{text}{question}");
            let (header, index_column) = (Some(header.is_some() && dialect.header_mark.is_empty()), Some(index.is_some()));
            let answers = ReadOptions { header, index_column, decimal_comma: Some(dialect.decimal_comma), ..ReadOptions::default() };
            let answered = Table::parse(text.as_bytes(), &answers).map(|table| rows(&table)).map_err(|error| error.message().spelled(&crate::Name::in_shell));
            prop_assert_eq!(answered, Ok(values), "{}", text);
        } else {
            prop_assert_eq!(rows(&parse(&text).unwrap()), values, "{}", text);
        }
    }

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

}
