//! Tests of the figure renderer.

use super::geometry::{Rect, join_lines};
use super::heat::Heat;
use super::legend::{Legend, entries};
use super::panel::Plot;
use super::range::{Range, panel_ranges};
use super::scene::Shape;
use super::text::Text;
use super::ticks::{Direction, Ticks};
use super::{FigureOptions, draw, layout, svg};
use crate::report::plot::{Axis, Figure, HeatMap, Panel, Scale, Series, Stroke};

const COARSE: FigureOptions = FigureOptions { width: None, height: None, dpi: 50.0 };

fn panel(scale: Scale, series: Vec<Series>) -> Panel {
    Panel { series, ..Panel::new("title", Axis::new("x", scale), Axis::new("y", scale)) }
}

fn figure(panels: Vec<Panel>) -> Figure {
    Figure { panels, ..Figure::default() }
}

fn assert_on_page(figure: &Figure, side: Option<f64>) {
    let scene = layout::arrange(figure, side, side);
    let page = Rect::new([0.0; 2], scene.width, scene.height);
    for shape in &scene.shapes {
        if let Shape::Fill(path, _) | Shape::Stroke(path, _) = shape {
            assert!(path.points().iter().all(|point| page.contains([point.x.into(), point.y.into()])), "{figure:?}");
        }
    }
}

#[test]
fn ticks_are_round_and_read_well() {
    for (scale, ends, expected) in [
        (Scale::Linear, [-0.45, 0.45], "−0.4 −0.2 0.0 0.2 0.4"),
        (Scale::Linear, [0.0, 3.1e300], "0 10^{300} 2×10^{300} 3×10^{300}"),
        (Scale::Log, [-3.2, 0.1], "10^{−3} 10^{−2} 10^{−1} 10^{0}"),
        (Scale::Log, [-0.1, 1.4], "1 2 5 10 20"),
        (Scale::Log, [2.0, 2.15], "100 110 120 130 140"),
        (Scale::Exponent, [-310.0, 5.0], "10^{−300} 10^{−200} 10^{−100} 10^{0}"),
        (Scale::Index, [-0.5, 2.5], "0 1 2"),
    ] {
        let ticks = Ticks::choose(Range::new(scale, ends), 200.0, Direction::Across);
        let labels: Vec<String> = ticks.labelled.into_iter().map(|(_, label)| label).collect();
        assert_eq!(labels.join(" "), expected);
    }
}

#[test]
fn a_legend_avoids_lines_guides_and_bands() {
    let area = Rect::new([0.0; 2], 300.0, 200.0);
    let place = |series: Vec<Series>| {
        let panel = panel(Scale::Linear, series);
        Legend::inside(&entries(&panel), area, &Plot::new(&panel, String::new()).marks(area)).map(|(_, rect)| rect)
    };
    let rising = Series::line(Some(0), Stroke::Solid, [[0.0, 0.0], [1.0, 1.0]]).labelled("a rising line");
    let free = place(vec![rising.clone()]).unwrap();
    assert!(free.right < 150.0 && free.bottom < 100.0);
    let guide = Series::line(None, Stroke::Dashed, [[-5.0, 0.98], [5.0, 0.98]]).into_guide();
    let free = place(vec![rising.clone(), guide]).unwrap();
    assert!(free.left > 150.0 && free.top > 100.0);
    let everywhere = Series::measured(1, [0.0, 1.0].map(|x| [x, 0.5, f64::NEG_INFINITY, f64::INFINITY]));
    assert_eq!(place(vec![rising, everywhere]), None);
}

#[test]
fn guides_do_not_widen_the_axes() {
    let data = Series::line(Some(0), Stroke::Solid, [[0.0, 0.0], [1.0, 1.0]]);
    let guide = Series::line(None, Stroke::Dashed, [[-9.0, -9.0], [9.0, 9.0]]).into_guide();
    let ranges = panel_ranges(&panel(Scale::Linear, vec![data, guide]), None).unwrap();
    assert!(ranges.iter().all(|range| range.low > -0.1 && range.high < 1.1));
}

#[test]
fn degenerate_data_stay_on_the_page() {
    draw(&Figure::default(), &COARSE).unwrap();
    let values = [0.0, 1.0, 1.0 + 1e-9, -1e300, 1e300, 1e-300, 5e-324, f64::MAX, f64::MIN, f64::NAN, f64::INFINITY];
    for scale in [Scale::Linear, Scale::Log, Scale::Exponent, Scale::Index] {
        for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
            let pair = Series::measured(0, [[a, a, b, a], [b, b, a, b]]).joined(Stroke::Dashed).labelled("pair");
            let lines = panel(scale, vec![pair, Series::measured(1, [[a, b, a, b]]), Series::default()]);
            let map = HeatMap { label: "z".into(), x: vec![a, b], y: vec![b], values: vec![a, b] };
            let figure = figure(vec![Panel { heat_map: Some(map), ..lines.clone() }, lines]);
            assert_on_page(&figure, None);
            draw(&figure, &COARSE).unwrap();
        }
    }
}

#[test]
fn long_text_and_many_panels_stay_on_the_page() {
    let long = "a long label with x^{2} in it ".repeat(12);
    let line = |place| Series::line(Some(place), Stroke::Solid, [[0.0, 0.0], [1.0, 1.0]]).labelled(&long);
    let axis = Axis::new(&long, Scale::Linear);
    let crowded =
        |count| Panel { series: (0..count).map(line).collect(), ..Panel::new(&long, axis.clone(), axis.clone()) };
    for (count, side) in [(1, None), (3, None), (16, Some(144.0))] {
        assert_on_page(&Figure { footnote: long.clone(), ..figure((5..5 + count).map(crowded).collect()) }, side);
    }
    assert!(Text::fitted(&"W".repeat(500), 9.0, 100.0, 2).width() <= 100.0);
}

#[test]
fn contour_pieces_join_in_any_order() {
    let pieces = [[1.0, 2.0], [3.0, 2.0], [7.0, 8.0], [0.0, 1.0]].map(|ends| ends.map(|x| [x, 0.0]).to_vec());
    let xs = |line: Vec<[f64; 2]>| line.iter().map(|point| point[0]).collect::<Vec<_>>();
    let joined: Vec<_> = join_lines(pieces.to_vec()).into_iter().map(xs).collect();
    assert_eq!(joined, [vec![0.0, 1.0, 2.0, 3.0], vec![7.0, 8.0]]);
}

#[test]
fn a_large_heat_map_is_averaged_in_blocks() {
    let values = (0..1024).map(|column| f64::from(column % 2 * 2 + column / 512 * 10)).collect();
    let map = HeatMap { x: (0..1024).map(f64::from).collect(), y: vec![0.0], values, ..HeatMap::default() };
    let heat = Heat::new(&map, [Scale::Index; 2]).unwrap();
    assert_eq!([heat.range.low, heat.range.high], [1.0, 11.0]);
    assert_eq!(heat.extents(), [[-0.5, 1023.5], [-0.5, 0.5]]);
}

#[test]
fn the_svg_holds_no_text() {
    let text = "<script>secret</script>";
    let series = Series::measured(0, [[1.0; 4]]).labelled(text);
    let panel = Panel { title: text.into(), x: Axis::new(text, Scale::Log), ..panel(Scale::Log, vec![series]) };
    let drawing = draw(&Figure { name: text.into(), panels: vec![panel], footnote: text.into() }, &COARSE).unwrap();
    assert!(!drawing.svg.contains("secret") && !drawing.svg.contains("script"));
}

#[test]
fn base64_pads_each_length() {
    assert_eq!(["f", "fo", "foobar"].map(|text| svg::base64(text.as_bytes())), ["Zg==", "Zm8=", "Zm9vYmFy"]);
}

#[test]
fn the_png_has_the_size_and_resolution_asked_for() {
    let options = FigureOptions { width: Some(4.0), height: Some(3.0), dpi: 127.0 };
    let file = draw(&figure(vec![Panel::default(); 9]), &options).unwrap().png;
    let reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
    assert_eq!(reader.info().size(), (508, 381));
    assert_eq!(reader.info().pixel_dims.unwrap().xppu, 5000);
}

#[test]
fn bad_options_name_their_flag() {
    let message =
        |side, dpi| FigureOptions { width: Some(side), height: Some(side), dpi }.validate().unwrap_err().to_string();
    assert!(message(1.0, 300.0).contains("--figure-size"));
    assert!(message(f64::NAN, 300.0).contains("--figure-size"));
    assert!(message(5.0, 0.0).contains("--dpi"));
    assert!(message(30.0, 1200.0).contains("million pixels"));
}
