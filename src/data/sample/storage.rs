//! How an array's values are stored.

use crate::data::array::{Kind, Layout};

/// How an array's values are stored.
#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Float,
    Float8,
    Signed8,
    /// Often two values of 4 bits.
    Unsigned8,
    /// Wider integers, and types that hold no single value.
    Words,
}

impl Storage {
    pub fn of(layout: &Layout) -> Self {
        match (layout.kind, layout.size) {
            (Kind::Float | Kind::Brain, _) => Self::Float,
            (Kind::E4M3 | Kind::E5M2, _) => Self::Float8,
            (Kind::Signed, 1) => Self::Signed8,
            (Kind::Unsigned, 1) => Self::Unsigned8,
            (Kind::Signed | Kind::Unsigned, _) => Self::Words,
        }
    }

    pub fn named(dtype: &str) -> Self {
        match dtype {
            "int8" => Self::Signed8,
            "uint8" | "bool" => Self::Unsigned8,
            _ if dtype.starts_with("float8") => Self::Float8,
            _ if dtype.contains("int") || dtype.starts_with("float4") => Self::Words,
            _ => Self::Float,
        }
    }
}
