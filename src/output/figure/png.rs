//! Paints a scene into pixels and encodes them as PNG.

use png::{ColorType, Compression, Encoder, EncodingError, Filter, PixelDimensions, Unit};
use tiny_skia::{FillRule, IntSize, LineJoin, Paint, Path, PathBuilder, Pixmap, Stroke, StrokeDash, Transform};

use super::display_list::{Colour, DisplayList, Mosaic, POINTS_PER_INCH, Shape};
use super::geometry::Point;

const METRES_PER_INCH: f64 = 0.0254;

pub fn write(display_list: &DisplayList, dpi: f64) -> Result<Vec<u8>, EncodingError> {
    let [width, height] = display_list.inches().map(|side| (side * dpi).round().max(1.0) as u32);
    let count = width as usize * height as usize;
    let mut pixmap = IntSize::from_wh(width, height)
        .and_then(|size| Pixmap::from_vec(vec![u8::MAX; 4 * count], size))
        .ok_or(EncodingError::LimitsExceeded)?;
    let scale = display_list.zoom * dpi / POINTS_PER_INCH;
    for shape in &display_list.shapes {
        paint_shape(&mut pixmap, shape, scale);
    }

    // The page is opaque, so alpha is dropped; doing so in place saves a second image.
    let mut pixels = pixmap.take();
    for pixel in 0..count {
        pixels.copy_within(4 * pixel..4 * pixel + 4, 3 * pixel);
    }
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, width, height);
    let per_metre = (dpi / METRES_PER_INCH).round() as u32;
    encoder.set_pixel_dims(Some(PixelDimensions { xppu: per_metre, yppu: per_metre, unit: Unit::Meter }));
    encoder.set_color(ColorType::Rgb);
    encoder.set_compression(Compression::Fast);
    encoder.set_filter(Filter::Up);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels[..3 * count])?;
    writer.finish()?;
    Ok(file)
}

fn paint_shape(pixmap: &mut Pixmap, shape: &Shape, scale: f64) {
    let transform = Transform::from_scale(scale as f32, scale as f32);
    let paint = |[red, green, blue, alpha]: Colour| {
        let mut paint = Paint::default();
        paint.set_color_rgba8(red, green, blue, alpha);
        paint
    };
    let (filled, colour) = match shape {
        Shape::Polygon(corners, colour) => (trace(corners), colour),
        Shape::Disc([x, y], radius, colour) => (PathBuilder::from_circle(*x as f32, *y as f32, *radius as f32), colour),
        Shape::Text(line, colour) => (line.outlines(), colour),
        Shape::Stroke(points, pen) => {
            let dash = StrokeDash::new(pen.dashes.to_vec(), 0.0);
            let stroke = Stroke { width: pen.width as f32, line_join: LineJoin::Round, dash, ..Stroke::default() };
            return trace(points)
                .iter()
                .for_each(|path| pixmap.stroke_path(path, &paint(pen.colour), &stroke, transform, None));
        }
        Shape::Mosaic(mosaic) => return paint_mosaic(pixmap, mosaic, scale),
    };
    filled.iter().for_each(|path| pixmap.fill_path(path, &paint(*colour), FillRule::Winding, transform, None));
}

/// The path through some points, closed if it ends where it began.
pub fn trace(points: &[Point]) -> Option<Path> {
    let (first, rest) = points.split_first()?;
    let mut path = PathBuilder::new();
    path.move_to(first[0] as f32, first[1] as f32);
    rest.iter().for_each(|&[x, y]| path.line_to(x as f32, y as f32));
    if rest.last() == Some(first) {
        path.close();
    }
    path.finish()
}

fn paint_mosaic(pixmap: &mut Pixmap, mosaic: &Mosaic, scale: f64) {
    let (width, height) = (pixmap.width() as usize, pixmap.height() as usize);
    let [left, right] = [mosaic.area.left, mosaic.area.right].map(|x| ((x * scale).round() as usize).min(width));
    let [top, bottom] = [mosaic.area.top, mosaic.area.bottom].map(|y| ((y * scale).round() as usize).min(height));
    if left >= right || top >= bottom {
        return;
    }
    let places = mosaic.sample(right - left, bottom - top);
    for (row, places) in pixmap.data_mut().chunks_exact_mut(4 * width).skip(top).zip(places.chunks(right - left)) {
        for (pixel, &place) in row[4 * left..].chunks_exact_mut(4).zip(places) {
            pixel[..3].copy_from_slice(&mosaic.palette[usize::from(place)]);
        }
    }
}

/// A mosaic alone, for embedding.
pub fn write_mosaic(mosaic: &Mosaic) -> Result<Vec<u8>, EncodingError> {
    let [width, height] = mosaic.embedded_size();
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_color(ColorType::Indexed);
    encoder.set_palette(mosaic.palette.as_flattened());
    encoder.set_deflate_compression(png::DeflateCompression::Level(2));
    encoder.set_filter(Filter::Up);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&mosaic.sample(width, height))?;
    writer.finish()?;
    Ok(file)
}
