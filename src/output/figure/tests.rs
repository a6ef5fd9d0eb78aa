//! Tests of the figure renderer.

use super::canvas::record;
use super::chart::Plot;
use super::display_list::{DisplayList, Shape};
use super::geometry::Rect;
use super::heat::Heat;
use super::legend::{Legend, entries};
use super::range::{Range, panel_ranges};
use super::text::Text;
use super::ticks::{Direction, Ticks};
use super::{draw, layout};
use crate::report::figure_options::FigureOptions;
use crate::report::figure_options::Legend::{Full, Short};
use crate::report::plot::{Axis, Colours, Figure, HeatMap, Panel, Scale, Series, Stroke};

const COARSE: FigureOptions = FigureOptions {
    width: None,
    height: None,
    dpi: 50.0,
    caption: true,
    legend: None,
    svg_text: false,
    pdf_outlines: false,
};

fn panel(scale: Scale, series: Vec<Series>) -> Panel {
    Panel { series, ..Panel::new("title", Axis::new("x", scale), Axis::new("y", scale)) }
}

fn figure(panels: Vec<Panel>) -> Figure {
    Figure { panels, ..Figure::default() }
}

fn arranged(figure: &Figure, side: Option<f64>) -> DisplayList {
    layout::arrange(figure, &figure.caption, side, side).unwrap().display_list
}

fn assert_on_page(figure: &Figure, side: Option<f64>) {
    let display_list = arranged(figure, side);
    let page = Rect::new([0.0; 2], display_list.width, display_list.height);
    for shape in &display_list.shapes {
        let points = match shape {
            Shape::Polygon(points, _) | Shape::Stroke(points, _) => points.clone(),
            Shape::Disc(centre, ..) => vec![*centre],
            Shape::Text(line, _) => {
                line.outlines().iter().flat_map(|path| path.points()).map(|at| [at.x.into(), at.y.into()]).collect()
            }
            Shape::Mosaic(mosaic) => vec![mosaic.area.centre()],
        };
        assert!(points.into_iter().all(|point| page.contains(point)), "{figure:?}");
    }
}

/// Every line of text, with the start of its baseline.
fn texts(figure: &Figure) -> Vec<(String, [f64; 2])> {
    texts_of(arranged(figure, None))
}

fn texts_of(display_list: DisplayList) -> Vec<(String, [f64; 2])> {
    let lines = display_list
        .shapes
        .into_iter()
        .filter_map(|shape| if let Shape::Text(line, _) = shape { Some(line) } else { None });
    lines.map(|line| (line.glyphs.iter().map(|glyph| glyph.letter).collect(), line.origin)).collect()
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
        let marks = record([300.0, 200.0], |page| Plot::new(&panel, String::new()).draw_series(page, area)).unwrap();
        Legend::inside(&entries(&panel), area, &marks).map(|(_, rect)| rect)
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
    let write_all = |figure: &Figure| {
        let drawing = draw(figure, &COARSE).unwrap();
        drawing.png().and(drawing.svg()).and(drawing.pdf()).unwrap()
    };
    write_all(&Figure::default());
    let values = [0.0, 1.0, 1.0 + 1e-9, -1e300, 1e300, 1e-300, 5e-324, f64::MAX, f64::MIN, f64::NAN, f64::INFINITY];
    let maps = [Colours::Rising, Colours::Signed, Colours::Around(5.0), Colours::Signed];
    for (scale, colours) in [Scale::Linear, Scale::Log, Scale::Exponent, Scale::Index].into_iter().zip(maps) {
        for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
            let pair = Series::measured(0, [[a, a, b, a], [b, b, a, b]]).joined(Stroke::Dashed).labelled("pair");
            let lines = panel(scale, vec![pair, Series::measured(1, [[a, b, a, b]]), Series::default()]);
            let map = HeatMap {
                label: "z".into(),
                x: vec![a, b],
                y: vec![b],
                values: vec![a, b],
                colours,
                numbers: Vec::new(),
            };
            let figure = figure(vec![Panel { heat_map: Some(map), ..lines.clone() }, lines]);
            assert_on_page(&figure, None);
            write_all(&figure);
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
        assert_on_page(&Figure { caption: long.clone(), ..figure((5..5 + count).map(crowded).collect()) }, side);
    }
    assert!(Text::fitted(&"W".repeat(500), 9.0, 100.0, 2).width() <= 100.0);
}

#[test]
fn a_line_that_leaves_the_axes_keeps_its_slope() {
    let corners = Series { markers: true, ..Series::line(Some(0), Stroke::None, [[0.0, 0.0], [1.0, 1.0]]) };
    let guide = Series::line(None, Stroke::Dashed, [[0.0, 0.0], [4000.0, 1000.0]]).into_guide();
    let panel = panel(Scale::Linear, vec![corners, guide]);
    let shapes = record([100.0; 2], |page| {
        Plot::new(&panel, String::new()).draw_series(page, Rect::new([0.0; 2], 100.0, 100.0))
    })
    .unwrap();
    let Shape::Stroke(ends, _) = &shapes[0] else { panic!() };
    assert!(((ends[0][1] - ends[1][1]) / (ends[1][0] - ends[0][0]) - 0.25).abs() < 1e-3);
}

#[test]
fn panels_that_share_y_have_the_same_ticks_at_the_same_heights() {
    let up_to =
        |top: f64| panel(Scale::Linear, vec![Series::line(Some(0), Stroke::Solid, [[100.0, 0.0], [900.0, top]])]);
    let heights = |share_y: bool| {
        let texts = texts(&Figure { share_y, ..figure(vec![up_to(1.0), up_to(5.0)]) });
        texts.into_iter().filter(|(text, _)| text == "4").map(|(_, [_, y])| y).collect::<Vec<_>>()
    };
    assert!(heights(false).len() == 1 && matches!(heights(true)[..], [first, second] if first == second));
}

#[test]
fn a_signed_map_covers_its_largest_value_even_in_blocks() {
    let values = (0..1024).map(|column| if column == 7 { -3.0 } else { 0.5 }).collect();
    let map = HeatMap {
        x: (0..1024).map(f64::from).collect(),
        y: vec![0.0],
        values,
        colours: Colours::Signed,
        ..HeatMap::default()
    };
    let Range { low, high, .. } = Heat::new(&map, [Scale::Index; 2]).unwrap().range;
    assert_eq!([low, high], [-3.0, 3.0]);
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
fn a_users_text_is_outlines_in_the_svg_or_else_is_escaped() {
    let text = "<script>secret&</script>";
    let series = Series::measured(0, [[1.0; 4]]).labelled(text);
    let panel = Panel { title: text.into(), x: Axis::new(text, Scale::Log), ..panel(Scale::Log, vec![series]) };
    let figure = Figure::new(text, vec![panel], "the caption".into());
    let svg = |caption: bool, svg_text: bool| {
        draw(&figure, &FigureOptions { caption, svg_text, ..COARSE }).unwrap().svg().unwrap()
    };
    assert!(!svg(true, false).contains("secret") && !svg(true, false).contains("script"));
    assert_eq!(svg(true, true).matches("&lt;script&gt;secret&amp;&lt;/script&gt;").count(), 3);
    assert!(svg(true, true).contains("the caption") && !svg(false, true).contains("the caption"));
}

#[test]
fn the_png_has_the_size_and_resolution_asked_for() {
    let options = FigureOptions { width: Some(4.0), height: Some(3.0), dpi: 127.0, ..COARSE };
    let file = draw(&figure(vec![Panel::default(); 9]), &options).unwrap().png().unwrap();
    let reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
    assert_eq!(reader.info().size(), (508, 381));
    assert_eq!(reader.info().pixel_dims.unwrap().xppu, 5000);
}

#[test]
fn bad_options_name_their_flag() {
    let message = |side, dpi| {
        FigureOptions { width: Some(side), height: Some(side), dpi, ..COARSE }
            .validate()
            .unwrap_err()
            .message()
            .spelled(&crate::Name::in_shell)
    };
    assert!(message(1.0, 300.0).contains("--figure-size"));
    assert!(message(f64::NAN, 300.0).contains("--figure-size"));
    assert!(message(5.0, 0.0).contains("--dpi"));
    assert!(message(30.0, 1200.0).contains("million pixels"));
}

#[test]
fn named_rows_stay_apart_on_a_small_page() {
    let mut rows =
        panel(Scale::Linear, (0..40).map(|row| Series::measured(0, [[1.0, row.into(), 0.5, 1.5]])).collect());
    rows.y = Axis { names: vec!["row".into(); 40], ..Axis::new("", Scale::Index) };
    let shapes = arranged(&figure(vec![rows]), Some(200.0)).shapes;
    let heights = shapes.iter().filter_map(|shape| match shape {
        Shape::Text(line, _) if line.glyphs.first().is_some_and(|glyph| glyph.letter == 'r') => Some(line.origin[1]),
        _ => None,
    });
    let heights: Vec<f64> = heights.collect();
    assert!(heights.len() == 40 && heights.windows(2).all(|pair| pair[1] - pair[0] > 10.0));
}

fn numbered(count: usize) -> Figure {
    let series = |place: usize| {
        let line = Series::line(Some(place), Stroke::Solid, [[0.0, 0.0], [1.0, 1.0 + place as f64]]);
        line.labelled(format!("s{place}"))
            .with_numbers(format!(": slope {place}.125 ± 0.001"))
            .with_details(", exact 0.124, limit 0.25".into())
    };
    Figure::new("", vec![panel(Scale::Linear, (0..count).map(series).collect())], "The setting.".into())
}

#[test]
fn numbers_go_to_the_caption_where_a_full_legend_would_crowd_the_axes() {
    let column = FigureOptions { width: Some(3.25), height: Some(2.5), ..COARSE };
    let lines = |count: usize, options: FigureOptions| {
        let texts = texts_of(draw(&numbered(count), &options).unwrap().display_list);
        texts.into_iter().map(|(text, _)| text).collect::<Vec<_>>()
    };
    let is_short = |lines: &[String]| lines.iter().any(|line| line == "s1");
    let has_numbers = |lines: &[String]| lines.iter().any(|line| line.contains("1.125"));
    for (count, options, expected) in [
        (3, COARSE, (false, true)),
        (3, FigureOptions { legend: Some(Short), ..COARSE }, (true, true)),
        (3, column, (true, true)),
        (3, FigureOptions { legend: Some(Full), ..column }, (false, true)),
        (3, FigureOptions { caption: false, legend: Some(Short), ..column }, (true, false)),
        (12, column, (true, false)),
    ] {
        let lines = lines(count, options);
        assert_eq!((is_short(&lines), has_numbers(&lines)), expected, "{count} series with {options:?}: {lines:?}");
    }
    assert!(numbered(12).caption_with_numbers().starts_with("The setting. s0: slope 0.125 ± 0.001, exact"));
}

#[test]
fn a_value_beyond_the_ceiling_is_an_arrowhead_and_does_not_stretch_the_axis() {
    let series =
        [(0, 1.0), (1, 2.0), (2, 5e6)].map(|(place, y)| Series::measured(place, [[place as f64, y, -y, 2.0 * y]]));
    let figure = figure(vec![panel(Scale::Linear, series.into())]).capped(Some(3.0));
    assert!(figure.caption.ends_with("up to 5×10^{6}."), "{}", figure.caption);
    let [_, y] = panel_ranges(&figure.panels[0], None).unwrap();
    assert!(y.low > -3.0 && (3.0..3.5).contains(&y.high), "{y:?}");
    let area = Rect::new([0.0; 2], 100.0, 100.0);
    let shapes = record([100.0; 2], |page| Plot::new(&figure.panels[0], String::new()).draw_series(page, area));
    assert!(
        matches!(shapes.unwrap().last(), Some(Shape::Polygon(corners, _)) if corners.len() == 3 && corners[0][1] < 0.1)
    );
    assert!(numbered(2).capped(Some(3.0)).panels[0].y.ceiling.is_none());
}

#[test]
fn lines_of_one_point_keep_their_patterns() {
    let lone = [(Stroke::Solid, 1.0), (Stroke::Dotted, 2.0), (Stroke::Dashed, 3.0)];
    let panel = panel(Scale::Linear, lone.map(|(stroke, y)| Series::line(Some(0), stroke, [[1.0, y]])).into());
    let area = Rect::new([0.0; 2], 100.0, 100.0);
    let shapes = record([100.0; 2], |page| Plot::new(&panel, String::new()).draw_series(page, area)).unwrap();
    let patterns = shapes.iter().map(|shape| if let Shape::Stroke(_, pen) = shape { Some(pen.dashes) } else { None });
    let patterns: Vec<_> = patterns.collect::<Option<_>>().expect("no markers");
    assert!(matches!(patterns[..], [solid, dotted, dashed] if solid.is_empty() && dotted[0] < dashed[0]));
}
