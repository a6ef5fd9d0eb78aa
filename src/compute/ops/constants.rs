//! What a program fixes before any trial, so that a GPU is given it once.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::backend::gpu::{DeviceCache, Gpu, Shader};
use crate::compute::stack::Stack;
use crate::compute::{draw, map};
use crate::error::Result;
use crate::model::expr::Expr;
use crate::model::subnormals::are_needed;
use crate::rng::draws::Recipe;

/// Larger constants only ever multiply zeros.
const LARGEST_F32: f64 = 1e37;

/// A table with a column for each point, and the functions that are applied to states.
pub struct Constants {
    pub columns: usize,
    /// A constant that is made now has the columns this many times over, side by side.
    repeats: usize,
    most_repeats: usize,
    /// In row order.
    values: Vec<f64>,
    pub functions: Vec<Expr>,
    /// For the first layer's weights. All others are normal.
    pub first_recipe: Recipe,
    pub needs_subnormals: bool,
    /// The matrices that many layers use, by name.
    shared: HashMap<String, Constant>,
    on_devices: DeviceCache<DeviceConstants>,
}

/// What a program keeps on a GPU.
pub(super) struct DeviceConstants {
    /// With as many repeats as any constant has.
    pub table: Stack,
    /// Of one repeat.
    pub columns: usize,
    pub maps: Vec<Shader>,
    /// For normals, and for the first layer's weights.
    pub draws: [Shader; 2],
}

/// Some rows of the table.
#[derive(Clone, Copy)]
pub struct Constant {
    first: usize,
    pub rows: usize,
    pub columns: usize,
}

/// scale · φ(gain · x), with a gain and a scale for each column.
#[derive(Clone, Copy)]
pub struct Map {
    pub function: usize,
    /// A row of gains, and a row of scales.
    pub scalings: Constant,
    /// The least size that an x may have unless it is 0, and the greatest.
    pub bounds: [f32; 2],
}

impl Constant {
    pub fn part(self, rows: Range<usize>) -> Self {
        assert!(rows.end <= self.rows, "a part lies inside its constant");
        Self { first: self.first + rows.start, rows: rows.len(), ..self }
    }

    pub(super) fn range(self) -> Range<usize> {
        self.first..self.first + self.rows
    }
}

pub fn clamped_to_f32(value: f64) -> f32 {
    value.clamp(-LARGEST_F32, LARGEST_F32) as f32
}

impl Constants {
    pub fn new(columns: usize, first_recipe: Recipe) -> Self {
        Self {
            columns,
            repeats: 1,
            most_repeats: 1,
            values: Vec::new(),
            functions: Vec::new(),
            first_recipe,
            needs_subnormals: false,
            shared: HashMap::new(),
            on_devices: DeviceCache::default(),
        }
    }

    /// They must not change after this.
    pub(super) fn on(&self, gpu: &Gpu) -> Result<Arc<DeviceConstants>> {
        self.on_devices.on(gpu, || {
            Ok(DeviceConstants {
                columns: self.columns,
                table: Stack::constant(gpu, self.rows(), self.most_columns(), |row, column| {
                    clamped_to_f32(self.entry(row, column))
                })?,
                maps: self.functions.iter().map(map::shader).collect(),
                draws: [Recipe::NORMAL, self.first_recipe].map(|recipe| draw::shader(&recipe, gpu.tuning.int64)),
            })
        })
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.columns.max(1)
    }

    pub fn entry(&self, row: usize, column: usize) -> f64 {
        self.values[row * self.columns + column % self.columns]
    }

    pub fn repeat_columns(&mut self, repeats: usize) {
        (self.repeats, self.most_repeats) = (repeats, self.most_repeats.max(repeats));
    }

    pub fn most_columns(&self) -> usize {
        self.most_repeats * self.columns
    }

    /// Those of a constant that is made now.
    pub fn repeated_columns(&self) -> usize {
        self.repeats * self.columns
    }

    pub fn matrix(&mut self, rows: usize, entry: impl Fn(usize, usize) -> f64) -> Constant {
        let (first, columns) = (self.rows(), self.columns);
        self.values.extend((0..rows * columns).map(|at| entry(at / columns, at % columns)));
        Constant { first, rows, columns: self.repeated_columns() }
    }

    /// A matrix that is stored once, however often its name is asked for.
    pub fn shared(&mut self, name: String, rows: usize, entry: impl Fn(usize, usize) -> f64) -> Constant {
        let matrix = self.shared.get(&name).copied().unwrap_or_else(|| self.matrix(rows, entry));
        self.shared.insert(name, matrix);
        Constant { columns: self.repeated_columns(), ..matrix }
    }

    pub fn row(&mut self, entry: impl Fn(usize) -> f64) -> Constant {
        self.matrix(1, |_, column| entry(column))
    }

    /// `scaling` gives a column's gain and scale.
    pub fn map(&mut self, phi: &Expr, bounds: [f32; 2], scaling: impl Fn(usize) -> [f64; 2]) -> Map {
        let function = self.functions.iter().position(|known| known == phi).unwrap_or_else(|| {
            self.functions.push(phi.clone());
            self.functions.len() - 1
        });
        let scalings: Vec<[f64; 2]> = (0..self.columns).map(scaling).collect();
        self.needs_subnormals |= are_needed(phi, scalings.iter().map(|scaling| scaling.map(clamped_to_f32)));
        Map { function, scalings: self.matrix(2, |row, column| scalings[column][row]), bounds }
    }
}
