//! Rows with equal or nearly equal features. They stay on one side of every split, or a model would be tested on what it has seen.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};

use crate::rng::counter::RESERVED_INDICES;
use crate::rng::host;

#[derive(Clone, Default)]
pub struct Copies {
    /// For the first row of each group of two or more, all its rows.
    groups: HashMap<usize, Vec<usize>>,
}

/// One trial's rows. Equal rows are neighbours.
pub struct Sides {
    pub train: Vec<usize>,
    pub test: Vec<usize>,
    /// The size of each group of equal rows in `train`.
    pub train_groups: Vec<usize>,
}

impl Copies {
    /// With the first row of each group. Rows whose hashes collide only share a side needlessly.
    pub fn find(rows: &[usize], features: impl Fn(usize) -> Vec<f64>) -> (Self, Vec<usize>) {
        let (mut copies, mut firsts, mut seen) = (Self::default(), Vec::new(), HashMap::new());
        for &row in rows {
            let mut hash = DefaultHasher::new();
            // Adding 0 turns −0 into 0.
            hash.write(bytemuck::cast_slice(&Vec::from_iter(features(row).into_iter().map(|value| value + 0.0))));
            match *seen.entry(hash.finish()).or_insert(row) {
                first if first == row => firsts.push(row),
                first => copies.groups.entry(first).or_insert_with(|| vec![first]).push(row),
            }
        }
        (copies, firsts)
    }

    /// The same, with some of the groups made one. `near` are places among `firsts`, in order.
    pub fn joined(&self, firsts: &[usize], near: &[Vec<usize>]) -> (Self, Vec<usize>) {
        let (mut copies, mut kept) = (self.clone(), Vec::from_iter(firsts.iter().copied().map(Some)));
        for places in near {
            let members = Vec::from_iter(places.iter().map(|&place| firsts[place]));
            copies.groups.insert(members[0], self.rows(&members));
            places[1..].iter().for_each(|&place| kept[place] = None);
        }
        (copies, kept.into_iter().flatten().collect())
    }

    /// The same rows, with each group dealt at random into up to so many.
    pub fn parted(&self, firsts: &[usize], parts: usize) -> (Self, Vec<usize>) {
        let (mut copies, mut new_firsts) = (Self::default(), Vec::new());
        let numbers = Vec::from_iter(0..=self.rows(firsts).into_iter().max().unwrap_or(0));
        for rows in firsts.iter().map(|first| host::shuffled(0, RESERVED_INDICES, self.of(first), &numbers)) {
            for part in rows.chunks(rows.len().div_ceil(parts)) {
                new_firsts.push(part[0]);
                copies.groups.extend((part.len() > 1).then(|| (part[0], part.into())));
            }
        }
        (copies, new_firsts)
    }

    /// The most rows that can be trained on, such that a group is left to test on.
    pub fn most_to_train_on(&self, firsts: &[usize]) -> usize {
        let sizes = || firsts.iter().map(|first| self.of(first).len());
        sizes().sum::<usize>() - sizes().min().unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// The rows of the group that starts with this one.
    pub fn of<'a>(&'a self, first: &'a usize) -> &'a [usize] {
        self.groups.get(first).map_or(std::slice::from_ref(first), |rows| rows)
    }

    pub fn rows(&self, firsts: &[usize]) -> Vec<usize> {
        firsts.iter().flat_map(|first| self.of(first)).copied().collect()
    }

    /// Trains on the first groups that fill each class's quota, and tests on the groups that training does not touch.
    /// Some group must leave enough other rows. `turn` varies which rows of a group come first.
    pub fn split(
        &self,
        firsts: &[usize],
        mut quotas: Vec<usize>,
        class_of: impl Fn(usize) -> usize,
        turn: usize,
    ) -> Sides {
        let (wanted, all) =
            (quotas.iter().sum::<usize>(), firsts.iter().map(|first| self.of(first).len()).sum::<usize>());
        let (mut groups, mut test): (Vec<Group>, Vec<usize>) = Default::default();
        for rows in firsts.iter().map(|first| self.of(first)) {
            let mut group = Group::default();
            for &row in rows.iter().cycle().skip(turn % rows.len()).take(rows.len()) {
                let room = &mut quotas[class_of(row)];
                // One very common row must not be all that is trained on.
                let is_taken = *room > 0 && group.taken.len() < wanted.div_ceil(2);
                *room -= usize::from(is_taken);
                if is_taken { &mut group.taken } else { &mut group.spare }.push(row);
            }
            if group.taken.is_empty() { test.extend(group.spare) } else { groups.push(group) }
        }
        let can_be_spared = |group: &Group| all - group.taken.len() - group.spare.len() >= wanted;
        if let Some(last) = groups.iter().rposition(can_be_spared).filter(|_| test.is_empty()) {
            let Group { taken, spare } = groups.remove(last);
            test = [taken, spare].concat();
        }
        let mut lacking = wanted - groups.iter().map(|group| group.taken.len()).sum::<usize>();
        for Group { taken, spare } in &mut groups {
            let more = lacking.min(spare.len());
            taken.extend(spare.drain(..more));
            lacking -= more;
        }
        let train_groups = groups.iter().map(|group| group.taken.len()).collect();
        Sides { train: groups.into_iter().flat_map(|group| group.taken).collect(), test, train_groups }
    }
}

/// Equal rows, of which training takes some. The others are not used.
#[derive(Default)]
struct Group {
    taken: Vec<usize>,
    spare: Vec<usize>,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::property_config;

    proptest! {
        #![proptest_config(property_config(2000))]

        #[test]
        fn a_split_is_full_and_parts_no_equal_rows(
            table in prop::collection::vec((0u8..40, 0usize..3), 8..60),
            common in 0u8..40,
            turn in 0usize..9,
        ) {
            let (rows, feature) = (Vec::from_iter(0..table.len()), |row: usize| table[row].0.max(common));
            let (copies, firsts) = Copies::find(&rows, |row| vec![feature(row).into()]);
            let quotas = Vec::from_iter((0..3).map(|class| 3 * table.iter().filter(|row| row.1 == class).count() / 4));
            if firsts.len() >= 4 {
                let sides = copies.split(&firsts, quotas.clone(), |row| table[row].1, turn);
                prop_assert!(sides.train.len() == quotas.iter().sum::<usize>() && !sides.test.is_empty());
                prop_assert!(sides.train.iter().all(|&a| sides.test.iter().all(|&b| feature(a) != feature(b))));
                let runs = sides.train.chunk_by(|&a, &b| feature(a) == feature(b)).map(<[usize]>::len);
                prop_assert_eq!(Vec::from_iter(runs), sides.train_groups);
            }
        }
    }
}
