//! Tallies that merge, and the estimates and intervals that come from them.

pub mod clustered;
pub mod histogram;
pub mod interval;
pub mod median;
pub mod moments;
pub mod needs;
pub mod survival;
pub mod tail_order;

/// Raw counts and sums. Two tallies of disjoint samples merge into the tally of both.
pub trait Tally {
    fn merge(&mut self, other: &Self);
}

impl Tally for u64 {
    fn merge(&mut self, other: &Self) {
        *self += other;
    }
}

impl Tally for f64 {
    fn merge(&mut self, other: &Self) {
        *self += other;
    }
}

/// Entry by entry. Entries that one side lacks count as empty.
impl<T: Tally + Clone> Tally for Vec<T> {
    fn merge(&mut self, other: &Self) {
        self.iter_mut().zip(other).for_each(|(mine, theirs)| mine.merge(theirs));
        self.extend(other.iter().skip(self.len()).cloned());
    }
}

/// Makes a struct of tallies a tally.
macro_rules! tally_fields {
    ($name:ident: $($field:ident),+) => {
        impl $crate::stats::Tally for $name {
            fn merge(&mut self, other: &Self) {
                let Self { $($field),+ } = other;
                $(self.$field.merge($field);)+
            }
        }
    };
}

pub(crate) use tally_fields;

/// The weights c with Σ cᵢ yᵢ the least-squares slope of y on `x`, if there are two distinct x.
pub fn slope_weights(x: impl Iterator<Item = f64> + Clone) -> Option<Vec<f64>> {
    let mean = x.clone().sum::<f64>() / x.clone().count() as f64;
    let spread: f64 = x.clone().map(|x| (x - mean).powi(2)).sum();
    // Equal x differ from their mean by its rounding.
    (spread > (1e-14 * mean).powi(2) * x.clone().count() as f64).then(|| x.map(|x| (x - mean) / spread).collect())
}
