//! Rectangles, and clipping to them. plotters moves a point that is off its axes onto their edge, which
//! would bend a line, so lines and bands are clipped first. On the page, y runs downwards.

pub type Point = [f64; 2];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rect {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Rect {
    pub fn new([left, top]: Point, width: f64, height: f64) -> Self {
        Self { left, top, right: left + width, bottom: top + height }
    }

    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    pub fn height(&self) -> f64 {
        self.bottom - self.top
    }

    pub fn centre(&self) -> Point {
        [self.left.midpoint(self.right), self.top.midpoint(self.bottom)]
    }

    pub fn grown(&self, by: f64) -> Self {
        Self { left: self.left - by, top: self.top - by, right: self.right + by, bottom: self.bottom + by }
    }

    pub fn contains(&self, [x, y]: Point) -> bool {
        (self.left..=self.right).contains(&x) && (self.top..=self.bottom).contains(&y)
    }

    fn sides(&self) -> [Side; 4] {
        [(0, self.left, 1.0), (0, self.right, -1.0), (1, self.top, 1.0), (1, self.bottom, -1.0)]
            .map(|(axis, at, inwards)| Side { axis, at, inwards })
    }

    /// The part of a segment that lies inside.
    pub fn clip_segment(&self, from: Point, to: Point) -> Option<[Point; 2]> {
        self.sides().iter().try_fold([from, to], |[from, to], side| match (side.keeps(from), side.keeps(to)) {
            (true, true) => Some([from, to]),
            (true, false) => Some([from, side.crossing(from, to)]),
            (false, true) => Some([side.crossing(to, from), to]),
            (false, false) => None,
        })
    }

    /// The part of a polygon that lies inside (Sutherland and Hodgman's method).
    pub fn clip_polygon(&self, polygon: &[Point]) -> Vec<Point> {
        self.sides().iter().fold(polygon.to_vec(), |polygon, side| {
            let mut kept = Vec::new();
            for (from, to) in edges(&polygon) {
                match (side.keeps(from), side.keeps(to)) {
                    (true, true) => kept.push(to),
                    (true, false) => kept.push(side.crossing(from, to)),
                    (false, true) => kept.extend([side.crossing(to, from), to]),
                    (false, false) => {}
                }
            }
            kept
        })
    }
}

struct Side {
    axis: usize,
    at: f64,
    inwards: f64,
}

impl Side {
    fn keeps(&self, point: Point) -> bool {
        (point[self.axis] - self.at) * self.inwards >= 0.0
    }

    /// Measured from the inner end, which keeps its precision when the outer end is very far off.
    fn crossing(&self, inner: Point, outer: Point) -> Point {
        let share = (self.at - inner[self.axis]) / (outer[self.axis] - inner[self.axis]);
        [0, 1].map(|axis| if axis == self.axis { self.at } else { inner[axis] + share * (outer[axis] - inner[axis]) })
    }
}

fn edges(polygon: &[Point]) -> impl Iterator<Item = (Point, Point)> {
    polygon.iter().copied().zip(polygon.iter().copied().cycle().skip(1))
}

pub fn polygon_area(polygon: &[Point]) -> f64 {
    edges(polygon).map(|(from, to)| from[0] * to[1] - to[0] * from[1]).sum::<f64>().abs() / 2.0
}
