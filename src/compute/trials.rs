//! The trials of a dispatch, told by their blocks so that the host does nothing for each one: the
//! host's side of `shaders/trials.wgsl`.

use super::source::shader_struct;
use crate::backend::batch::Batch;
use crate::backend::gpu::{Buffer, Recorder};
use crate::error::Result;

shader_struct!(Numbering { count: u32, skip: u32, bits: u32, spare: u32 });

#[derive(Clone)]
pub struct Trials {
    /// Each block's first index.
    starts: Vec<u64>,
    /// A power of two.
    block_len: usize,
    /// The trials of the first block that are left out.
    skip: usize,
    pub count: usize,
}

/// [`Trials`] on a device.
pub struct Numbered {
    pub(super) blocks: Buffer,
    pub(super) numbering: Numbering,
    pub(super) block_len: usize,
    pub(super) skip: usize,
    pub count: usize,
}

impl Trials {
    pub fn listed(trials: &[u64]) -> Self {
        Self { starts: trials.to_vec(), block_len: 1, skip: 0, count: trials.len() }
    }

    pub fn of(batch: &Batch) -> Self {
        assert!(batch.block_len.is_power_of_two(), "shaders split a trial's number by its bits");
        let starts: Vec<u64> = (0..batch.blocks).map(|nth| batch.block(nth) * batch.block_len).collect();
        let skip = batch.units(0).start - starts[0];
        let end = (batch.blocks - 1) * batch.block_len + batch.units(batch.blocks - 1).end - starts[starts.len() - 1];
        Self { starts, block_len: batch.block_len as usize, skip: skip as usize, count: (end - skip) as usize }
    }

    pub fn index(&self, nth: usize) -> u64 {
        let at = self.skip + nth;
        self.starts[at >> self.block_len.ilog2()] + (at & (self.block_len - 1)) as u64
    }

    /// In parts of about `most`, which end where blocks do if they are as long as one.
    pub fn parts(&self, most: usize) -> impl Iterator<Item = Self> {
        let each = if most < self.block_len { 1 << most.ilog2() } else { most - most % self.block_len };
        let end = self.skip + self.count;
        (self.skip - self.skip % each..end).step_by(each).map(move |start| {
            let (first, last) = (start.max(self.skip), end.min(start + each));
            let starts = self.starts[first / self.block_len..last.div_ceil(self.block_len)].to_vec();
            Self { starts, block_len: self.block_len, skip: first % self.block_len, count: last - first }
        })
    }

    pub fn upload(&self, recorder: &mut Recorder<'_>) -> Result<Numbered> {
        let Self { block_len, skip, count, .. } = *self;
        recorder.begin_group(count);
        let numbering = Numbering { count: count as u32, skip: skip as u32, bits: block_len.ilog2(), spare: 0 };
        Ok(Numbered { blocks: recorder.upload(&self.starts)?, numbering, block_len, skip, count })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::property_config;

    proptest! {
        #![proptest_config(property_config(300))]

        #[test]
        fn parts_hold_a_batchs_trials_in_order(
            bits in 0u32..5, stride in 1u64..4, blocks in 2u64..9, skip in 0u64..16, short in 0u64..16, most in 1usize..40,
        ) {
            let block_len = 1 << bits;
            let within = 5 * block_len + skip % block_len..(6 + (blocks - 1) * stride) * block_len - short % block_len;
            let batch = Batch { block_len, first: 5, stride, blocks, within };
            let parts: Vec<Trials> = Trials::of(&batch).parts(most).collect();
            prop_assert!(parts.iter().all(|part| (1..=most).contains(&part.count)));
            prop_assert_eq!(
                parts.iter().flat_map(|part| (0..part.count).map(|nth| part.index(nth))).collect::<Vec<_>>(),
                (0..blocks).flat_map(|nth| batch.units(nth)).collect::<Vec<_>>()
            );
        }
    }
}
