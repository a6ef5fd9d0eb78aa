//! How much memory a batch may plan on. wgpu does not tell a device's memory, so the budget is found by trying.

pub const MIB: u64 = 1 << 20;
/// Below this, a failed allocation is a fault and no reason to try with less.
const LEAST: u64 = 4 * MIB;
/// A card with its own memory starts with this.
const USUAL: u64 = 8192 * MIB;
/// Batches overlap, so the device's speed shows a budget's worth only after this many.
const BATCHES_TO_JUDGE: u32 = 3;
/// A doubled budget must be this much faster to be kept. Others may want the card's memory too.
const WORTHWHILE: f64 = 1.1;

#[derive(Clone, Copy)]
enum Growth {
    /// With the speed before the last doubling, if there has been one.
    Open(Option<f64>),
    Over,
}

pub struct Budget {
    pub bytes: u64,
    /// What each job starts with.
    start: u64,
    /// Only a card with its own memory, on which no allocation has failed.
    may_grow: bool,
    growth: Growth,
    /// Whether the last batch would have made larger groups with more, and how many have since the budget last changed.
    is_cramped: bool,
    cramped_batches: u32,
    /// Whether an allocation has failed since the last shrink.
    is_exhausted: bool,
}

impl Budget {
    pub fn new(has_own_memory: bool) -> Self {
        let bytes = if has_own_memory { USUAL } else { (crate::memory::allowed() as u64 / 16).min(1024 * MIB) };
        let (may_grow, growth) = (has_own_memory, Growth::Open(None));
        Self { bytes, start: bytes, may_grow, growth, is_cramped: false, cramped_batches: 0, is_exhausted: false }
    }

    pub fn begin_job(&mut self) {
        (self.bytes, self.growth, self.is_cramped, self.cramped_batches) = (self.start, Growth::Open(None), false, 0);
    }

    /// A batch would like to hold this much at once.
    pub fn note_wish(&mut self, bytes: f64) {
        self.is_cramped |= bytes > self.bytes as f64;
    }

    /// Doubles the budget while batches are cramped and the last doubling paid, and takes back one that did not.
    pub fn begin_batch(&mut self, speed: f64) {
        self.cramped_batches += u32::from(std::mem::take(&mut self.is_cramped));
        let Growth::Open(before) = self.growth else { return };
        if self.may_grow && self.cramped_batches >= BATCHES_TO_JUDGE {
            let has_paid = before.is_none_or(|before| speed >= WORTHWHILE * before);
            (self.bytes, self.growth) =
                if has_paid { (2 * self.bytes, Growth::Open(Some(speed))) } else { (self.bytes / 2, Growth::Over) };
            self.cramped_batches = 0;
        }
    }

    /// The device had no room for this much in all.
    pub fn fail_at(&mut self, bytes: u64) {
        (self.bytes, self.is_exhausted, self.may_grow) = (self.bytes.min(bytes), true, false);
    }

    /// After a failure, halves the budget. Says whether the work is worth trying again.
    pub fn shrink(&mut self) -> bool {
        let again = std::mem::take(&mut self.is_exhausted) && self.bytes >= 2 * LEAST;
        self.bytes /= if again { 2 } else { 1 };
        self.start = self.start.min(self.bytes);
        again
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: u64 = 1024 * MIB;

    /// In GiB, on a card with this much memory whose speed rises with the budget up to `pays_up_to`.
    fn settled(mut budget: Budget, memory: u64, wanted: u64, pays_up_to: u64) -> u64 {
        for _ in 0..40 {
            budget.begin_batch(budget.bytes.min(pays_up_to * GIB) as f64);
            budget.note_wish((wanted * GIB) as f64);
            while budget.bytes.min(wanted * GIB) > memory * GIB {
                budget.fail_at(memory * GIB);
                assert!(budget.shrink());
            }
        }
        budget.bytes / GIB
    }

    #[test]
    fn a_budget_grows_only_while_that_is_wanted_pays_and_fits() {
        let on_card = |memory, wanted, pays_up_to| settled(Budget::new(true), memory, wanted, pays_up_to);
        assert_eq!(
            [on_card(80, 5, 100), on_card(80, 30, 100), on_card(80, 100, 8), on_card(80, 100, 16)],
            [8, 32, 8, 16]
        );
        assert_eq!([on_card(80, 1000, 1000), on_card(12, 100, 100), on_card(4, 100, 100)], [40, 6, 2]);
        assert!(settled(Budget::new(false), 80, 100, 100) <= 1);
    }
}
