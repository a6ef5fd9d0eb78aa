//! Figures at the size of one column of a paper, as their readers get them.

use std::process::Command;

use crate::support::{Sandbox, available};

const COLUMN: &str = "--backend cpu --figure-size 3.25x2.5 --svg-text";
const FOUR: &str = "tail -a gelu -a silu -a relu(x)^2 -a tanh --samples 1e6";

/// At the usual resolution, which `Sandbox::json` lowers.
fn draw_finely(sandbox: &Sandbox, line: &str) -> serde_json::Value {
    let output = sandbox.run(&format!("{line} --json"));
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// A PNG's width, and its red, green and blue bytes.
fn pixels(sandbox: &Sandbox, name: &str) -> (usize, Vec<u8>) {
    let file = std::io::Cursor::new(std::fs::read(sandbox.path(name)).unwrap());
    let mut reader = png::Decoder::new(file).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut bytes).unwrap();
    assert_eq!(frame.color_type, png::ColorType::Rgb);
    (frame.width as usize, bytes)
}

/// Each piece of text in an SVG.
fn words(sandbox: &Sandbox, name: &str) -> Vec<String> {
    let svg = sandbox.read(name);
    let without_tags =
        |text: &str| text.split('<').filter_map(|tag| Some(tag.split_once('>')?.1.trim_end_matches('\n'))).collect();
    svg.lines().filter(|line| line.starts_with("<text")).map(without_tags).collect()
}

#[test]
fn the_axes_get_two_thirds_of_one_column_and_the_caption_the_numbers() {
    let sandbox = Sandbox::new();
    let report = draw_finely(&sandbox, &format!("{FOUR} {COLUMN} --out run"));
    let (width, bytes) = pixels(&sandbox, "run/tail.png");
    let is_frame =
        |row: &[u8]| row.chunks(3).filter(|pixel| pixel.iter().all(|&level| level < 90)).count() > 2 * width / 3;
    let rows: Vec<bool> = bytes.chunks(3 * width).map(is_frame).collect();
    let [top, bottom] = [rows.iter().position(|&is| is), rows.iter().rposition(|&is| is)].map(Option::unwrap);
    assert!(3 * (bottom - top) >= 2 * rows.len(), "rows {top} to {bottom} of {}", rows.len());

    let caption = sandbox.read("run/tail.caption.txt");
    assert!(caption.starts_with("ρ = 0.5, σ = 1, Gaussian weights"), "{caption}");
    assert!(
        caption.contains(&format!("silu: slope {:.3} ±", report["results"][1]["slope"].as_f64().unwrap())),
        "{caption}"
    );
    let drawn = words(&sandbox, "run/tail.svg");
    assert!(drawn.contains(&"silu".into()) && drawn.join(" ").contains("silu: slope"), "{drawn:?}");
    sandbox.json("report run --figure-size 3.25x2.5 --svg-text --legend full");
    assert!(words(&sandbox, "run/tail.svg").iter().any(|text| text.starts_with("silu: slope")));
    assert!(String::from_utf8_lossy(&sandbox.run("report run --legend long").stderr).contains("short, full"));

    sandbox.json("tail --samples 1e4 --backend cpu --weights uniform --dim 7 --out uniform");
    assert!(sandbox.read("uniform/tail.caption.txt").contains("D = 7"));
}

#[test]
fn a_sweep_has_its_longer_list_on_the_axis_and_panels_for_many_lines() {
    let sandbox = Sandbox::new();
    sandbox.json(&format!("tail --rho 0,0.5 --sigma 0.5,1,2,3,4 --samples 1e4 {COLUMN} --out two"));
    let found = words(&sandbox, "two/tail.svg");
    assert!(found.contains(&"weight scale σ".into()), "{found:?}");
    assert!(
        found.contains(&"ρ = 0".into()) && words(&sandbox, "two/tail_b.svg").contains(&"ρ = 0.5".into()),
        "{found:?}"
    );
    sandbox.json("tail --rho 0,0.3,0.5,0.9 --sigma 1,2,3 --samples 1e4 --backend cpu --svg-text --out three");
    let found = words(&sandbox, "three/tail.svg");
    let count = |text: &str| found.iter().filter(|found| *found == text).count();
    assert_eq!([count("correlation ρ"), count("σ = 2"), count("x2")], [3, 1, 1], "{found:?}");
}

/// The least size of type in an SVG, in points.
fn smallest_type(svg: &str) -> f64 {
    let numbers = |key: &'static str| {
        let after = svg.split(key).skip(1);
        after.map(|rest| {
            rest.split(|letter: char| !letter.is_ascii_digit() && letter != '.').next().unwrap().parse::<f64>().unwrap()
        })
    };
    let zoom = 3.25 * 72.0 / numbers("viewBox=\"0 0 ").next().unwrap();
    zoom * numbers("font-size=\"").fold(f64::MAX, f64::min)
}

#[test]
fn in_one_column_no_type_is_under_five_points_and_no_label_is_cut() {
    let sandbox = Sandbox::new();
    let classes = ["Bedlington terrier", "Border collie", "Cavalier spaniel", "Dalmatian"];
    let rows = (0..80).map(|row| format!("{},{},{}\n", row % 4 * 10 + row % 7, row * row % 11, classes[row % 4]));
    sandbox.write("dogs.csv", "height,age,breed\n".to_owned() + &String::from_iter(rows));
    let lines = [
        ("signal --depth 3 --width 16 --sigma 1,2 --trials 3", "signal_tails_d"),
        ("width --depth 1:8:8 --widths 16 --trials 1000", "width_depth_b"),
        ("width --stat output --widths 4,8 --trials 100", "width_c"),
        ("tail --depth 1,2,3,4 --width 4,8 --samples 1e5", "tail_b"),
        ("predict --inputs dogs.csv --label-column breed", "predict"),
        ("bench --only tail* --repeats 1 --duration 1ms --threads 1", "bench_tail"),
        ("train -a tanh -a x^2 --richness 0.1,2 --widths 32,64 --steps 3 --trials 20", "train_tails_b"),
    ];
    for (number, (line, expected)) in lines.into_iter().enumerate() {
        sandbox.json(&format!("{line} {COLUMN} --out {number}"));
        assert!(sandbox.path(format!("{number}/{expected}.pdf")).exists(), "{line}");
        let files = std::fs::read_dir(sandbox.path(number.to_string())).unwrap().map(|entry| entry.unwrap().path());
        for file in files.filter(|file| file.extension().is_some_and(|ending| ending == "svg")) {
            let svg = std::fs::read_to_string(&file).unwrap();
            assert!(smallest_type(&svg) >= 5.0 && !svg.contains('…'), "{file:?}: {}", smallest_type(&svg));
            assert_eq!(
                pixels(&sandbox, file.with_extension("png").to_str().unwrap()).1.len(),
                3 * 163 * 125,
                "{file:?}"
            );
        }
    }
    assert_eq!(words(&sandbox, "1/width.svg").iter().filter(|text| text.starts_with("L = ")).count(), 8);
    let confusion = words(&sandbox, "4/predict.svg");
    assert_eq!(confusion.iter().filter_map(|text| text.parse::<u32>().ok()).sum::<u32>(), 80, "{confusion:?}");
    assert!(words(&sandbox, "3/tail.svg").join(" ").contains("heavier"));
    // Parts that a larger size does not need are not left behind.
    sandbox.json("report 0");
    assert!(!sandbox.path("0/signal_tails_b.png").exists());
}

#[test]
fn report_redraws_the_folders_of_bench_fit_and_predict() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "x.csv",
        "x,y\n".to_owned() + &String::from_iter((0..400).map(|row| format!("{}.5,{}\n", row * 37 % 401, row % 13))),
    );
    for line in [
        "bench --only tail-projected --repeats 2 --duration 1ms --backend cpu",
        "fit x.csv",
        "predict --inputs x.csv --label-column y",
    ] {
        let command = line.split(' ').next().unwrap();
        let report = sandbox.json(&format!("{line} --out {command}"));
        let files = || [".csv", ".svg"].map(|ending| sandbox.read(&format!("{command}/{command}{ending}")));
        let [table, figure] = files();
        assert_eq!(sandbox.json(&format!("report {command} --figure-size 3.25x2.5")), report);
        assert!(files()[0] == table && files()[1] != figure);
        sandbox.json(&format!("report {command} --out {command}-again"));
        assert_eq!(sandbox.read(&format!("{command}-again/{command}.svg")), figure);
        sandbox.refuses(&format!("report {command} --window 90,99"), 2, "cannot refit");
        sandbox.write(&format!("{command}/{command}.figures.cbor"), "cut");
        sandbox.refuses(&format!("report {command}"), 2, "truncated or damaged");
    }
    sandbox.json("kernel --out kernel");
    sandbox.refuses("report kernel", 2, "repeat the command that made it");
}

#[test]
fn a_series_that_diverges_leaves_the_axes() {
    let sandbox = Sandbox::new();
    let ridge = "ridge --dim 20 --train 30 --features 40 --trials 3 --theta 20 --model rfm,noisy-linear";
    for (line, figure, diverges) in [
        ("tail -a relu -a tanh --down-to 1e-20 --samples 1e6".into(), "tail_local_slope", true),
        ("tail -a tanh --down-to 1e-20 --samples 1e6".into(), "tail_local_slope", false),
        (format!("{ridge} -a relu -a 1e-9*x -a exp(2*x)"), "ridge", true),
        (format!("{ridge} -a relu -a tanh"), "ridge", false),
    ] {
        let out = format!("{figure}-{diverges}");
        sandbox.json(&format!("{line} {COLUMN} --out {out}"));
        assert_eq!(sandbox.read(&format!("{out}/{figure}.caption.txt")).contains("Arrows"), diverges, "{line}");
    }
}

#[test]
fn poppler_draws_the_pdf_as_our_png_and_finds_its_font_and_text() {
    if !available(Command::new("pdftoppm").arg("-v").output().is_ok(), "Poppler") {
        return;
    }
    let sandbox = Sandbox::new();
    let poppler = |line: &str| {
        let words: Vec<&str> = line.split(' ').collect();
        let output = Command::new(words[0]).args(&words[1..]).current_dir(sandbox.path("")).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    sandbox.write("points.csv", "1,0,0\n0.6,0.8,0\n0,0,2\n");
    let size = "--backend cpu --figure-size 4x3";
    draw_finely(&sandbox, &format!("width -a tanh --widths 4,16,64 --trials 200 {size} --out width"));
    draw_finely(&sandbox, &format!("kernel -a relu --inputs points.csv {size} --out kernel"));
    draw_finely(&sandbox, "report width --figure-size 4x3 --pdf-outlines --out outlines");
    for name in ["width/width", "kernel/kernel", "outlines/width"] {
        let (fonts, has_text) = (poppler(&format!("pdffonts {name}.pdf")), !name.starts_with("outlines"));
        let embedded = fonts.lines().skip(2).map(|line| line.contains("+DejaVuSans") && line.contains("yes yes yes"));
        assert!(embedded.eq(has_text.then_some(true)));
        assert_eq!(poppler(&format!("pdftotext {name}.pdf -")).contains("σ = 1, Gaussian weights"), has_text);
        poppler(&format!("pdftoppm -r 300 -png -singlefile {name}.pdf drawn"));
        let [(width, ours), (their_width, theirs)] =
            [&format!("{name}.png"), "drawn.png"].map(|file| pixels(&sandbox, file));
        assert_eq!((width, ours.len()), (their_width, theirs.len()));
        // The two smooth edges differently, so squares of 12 pixels, or 3 points, are compared.
        let mut gaps = vec![0i32; ours.len() / 144];
        for (at, (&a, &b)) in ours.iter().zip(&theirs).enumerate() {
            let (row, column) = (at / 3 / width, at / 3 % width);
            gaps[3 * (row / 12 * (width / 12) + column / 12) + at % 3] += i32::from(a) - i32::from(b);
        }
        let worst = gaps.iter().map(|gap| gap.abs()).max().unwrap() / 144;
        assert!(worst < 64, "{name}: a square differs by {worst} levels");
    }
}
