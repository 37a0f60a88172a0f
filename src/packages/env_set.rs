//! Sets of environments. [`crate::packages::Universe`] says what the members are.
//!
//! A set has a bit for each combination of the base packages. One that also depends on a further
//! package is a [`Split`] into such sets, so a package costs nothing until a fact mentions it.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not, Sub, SubAssign};
use std::sync::Arc;

use super::Package;
use super::split::{Split, SplitId};

/// A set of environments of one universe.
///
/// Most code is reachable everywhere, so the full and the empty set cost nothing to copy.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct EnvSet(Bits);

/// There are only two variants so that a set needs no word for a tag.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Bits {
    Shared(Shared),
    /// Neither empty nor full. The spare bits of the last word repeat bit 0, which lets every
    /// operation recognise a full set without knowing the size of the universe.
    Some(Arc<[u64]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Shared {
    Empty,
    Full,
    Split(SplitId),
}

const NONE: Bits = Bits::Shared(Shared::Empty);
const EVERY: Bits = Bits::Shared(Shared::Full);

impl Default for EnvSet {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl EnvSet {
    pub(crate) const EMPTY: Self = Self(NONE);
    pub(crate) const ALL: Self = Self(EVERY);

    pub(crate) fn from_fn(size: usize, contains: impl Fn(usize) -> bool) -> Self {
        Self::of(size, &(0..size).filter(|index| contains(*index)).collect::<Vec<_>>())
    }

    pub(crate) fn of(size: usize, members: &[usize]) -> Self {
        let mut words = vec![0u64; size.div_ceil(64)];
        let spare = if members.contains(&0) { size..words.len() * 64 } else { 0..0 };
        for bit in members.iter().copied().chain(spare) {
            words[bit / 64] |= 1 << (bit % 64);
        }
        Self::from_words(words.into_iter())
    }

    fn from_words(words: impl Iterator<Item = u64> + Clone) -> Self {
        if words.clone().all(|word| word == 0) {
            Self::EMPTY
        } else if words.clone().all(|word| word == u64::MAX) {
            Self::ALL
        } else {
            Self(Bits::Some(words.collect()))
        }
    }

    pub(super) fn of_split(id: SplitId) -> Self {
        Self(Bits::Shared(Shared::Split(id)))
    }

    pub(super) fn split(&self) -> Option<&'static Split> {
        match self.0 {
            Bits::Shared(Shared::Split(id)) => Some(id.get()),
            _ => None,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        matches!(self.0, Bits::Shared(Shared::Empty))
    }

    pub(crate) fn is_all(&self) -> bool {
        matches!(self.0, Bits::Shared(Shared::Full))
    }

    /// Whether it holds a combination of the base packages, with any releases of the further ones.
    pub(crate) fn contains(&self, index: usize) -> bool {
        match &self.0 {
            Bits::Some(words) => words[index / 64] >> (index % 64) & 1 == 1,
            Bits::Shared(Shared::Split(id)) => id.get().base.contains(index),
            Bits::Shared(_) => self.is_all(),
        }
    }

    /// The same set, whatever the further packages are.
    pub(crate) fn base(&self) -> &Self {
        self.split().map_or(self, |split| &split.base)
    }

    /// The further packages on which it depends, in the registry's order.
    pub(crate) fn further(&self) -> &'static [Package] {
        self.split().map_or(&[], |split| &split.packages)
    }

    pub(crate) fn intersects(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Bits::Some(a), Bits::Some(b)) => a.iter().zip(b.iter()).any(|(a, b)| a & b != 0),
            _ if self.is_empty() || other.is_empty() => false,
            _ if self.is_all() || other.is_all() => true,
            (Bits::Some(_), _) | (_, Bits::Some(_)) => self.base().intersects(other.base()),
            _ => Split::pairs(self, other).any(|(_, a, b)| a.intersects(b)),
        }
    }

    pub(crate) fn is_subset(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Bits::Some(a), Bits::Some(b)) => a.iter().zip(b.iter()).all(|(a, b)| a & !b == 0),
            _ if self.is_empty() || other.is_all() => true,
            _ if self.is_all() || other.is_empty() => false,
            _ => Split::pairs(self, other).all(|(_, a, b)| a.is_subset(b)),
        }
    }

    /// The set itself, unless it is empty.
    pub(crate) fn non_empty(self) -> Option<Self> {
        (!self.is_empty()).then_some(self)
    }

    pub(crate) fn union_of<'a>(sets: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sets = sets.into_iter().filter(|set| !set.is_empty());
        let Some(first) = sets.next() else { return Self::EMPTY };
        let Some(second) = sets.next() else { return first.clone() };
        let (mut all, mut others) = (Vec::new(), Self::EMPTY);
        for set in [first, second].into_iter().chain(sets) {
            match &set.0 {
                Bits::Some(words) if all.is_empty() => all = words.to_vec(),
                Bits::Some(words) => all.iter_mut().zip(words.iter()).for_each(|(a, b)| *a |= b),
                Bits::Shared(_) if set.is_all() => return Self::ALL,
                Bits::Shared(_) => others |= set,
            }
        }
        Self::from_words(all.into_iter()) | &others
    }

    fn zip(a: &[u64], b: &[u64], operation: impl Fn(u64, u64) -> u64 + Copy) -> Self {
        Self::from_words(a.iter().zip(b).map(move |(&a, &b)| operation(a, b)))
    }
}

impl BitAnd for &EnvSet {
    type Output = EnvSet;

    fn bitand(self, other: Self) -> EnvSet {
        match (&self.0, &other.0) {
            (Bits::Some(a), Bits::Some(b)) => EnvSet::zip(a, b, |a, b| a & b),
            _ if self.is_empty() || other.is_all() => self.clone(),
            _ if other.is_empty() || self.is_all() || self == other => other.clone(),
            _ => Split::combine(self, other, |a, b| a & b),
        }
    }
}

impl BitOr for &EnvSet {
    type Output = EnvSet;

    fn bitor(self, other: Self) -> EnvSet {
        match (&self.0, &other.0) {
            (Bits::Some(a), Bits::Some(b)) => EnvSet::zip(a, b, |a, b| a | b),
            _ if self.is_all() || other.is_empty() => self.clone(),
            _ if other.is_all() || self.is_empty() || self == other => other.clone(),
            _ => Split::combine(self, other, |a, b| a | b),
        }
    }
}

impl Sub for &EnvSet {
    type Output = EnvSet;

    fn sub(self, other: Self) -> EnvSet {
        match (&self.0, &other.0) {
            (Bits::Some(a), Bits::Some(b)) => EnvSet::zip(a, b, |a, b| a & !b),
            _ if self.is_empty() || other.is_all() || self == other => EnvSet::EMPTY,
            _ if other.is_empty() => self.clone(),
            _ if self.is_all() => !other,
            _ => Split::combine(self, other, |a, b| a - b),
        }
    }
}

impl Not for &EnvSet {
    type Output = EnvSet;

    fn not(self) -> EnvSet {
        match &self.0 {
            Bits::Shared(Shared::Empty) => EnvSet::ALL,
            Bits::Shared(Shared::Full) => EnvSet::EMPTY,
            Bits::Shared(Shared::Split(id)) => id.get().map(|part| !part),
            Bits::Some(words) => EnvSet(Bits::Some(words.iter().map(|word| !word).collect())),
        }
    }
}

/// Derives `set op &other` and `set op= &other`, so that operations chain without borrows.
macro_rules! chain {
    ($($operator:ident::$method:ident, $assign:ident::$assign_method:ident;)*) => {$(
        impl $operator<&EnvSet> for EnvSet {
            type Output = EnvSet;

            fn $method(self, other: &EnvSet) -> EnvSet {
                (&self).$method(other)
            }
        }

        impl $assign<&EnvSet> for EnvSet {
            fn $assign_method(&mut self, other: &EnvSet) {
                *self = (&*self).$method(other);
            }
        }
    )*};
}

chain! {
    BitAnd::bitand, BitAndAssign::bitand_assign;
    BitOr::bitor, BitOrAssign::bitor_assign;
    Sub::sub, SubAssign::sub_assign;
}

#[cfg(test)]
mod tests {
    use super::EnvSet;

    #[test]
    fn operations_agree_with_their_definitions() {
        let mut random = fastrand::Rng::with_seed(1);
        for size in [1, 63, 64, 65, 200] {
            for _ in 0..200 {
                let mut draw = || {
                    let density = random.u8(0..=4);
                    (0..size).map(|_| random.u8(0..4) < density).collect::<Vec<_>>()
                };
                let (a, b) = (draw(), draw());
                let set = |contains: &dyn Fn(usize) -> bool| EnvSet::from_fn(size, contains);
                let (x, y) = (set(&|i| a[i]), set(&|i| b[i]));
                assert_eq!(&x & &y, set(&|i| a[i] && b[i]));
                assert_eq!(&x | &y, set(&|i| a[i] || b[i]));
                assert_eq!(&x - &y, set(&|i| a[i] && !b[i]));
                assert_eq!(&x | &!&x, EnvSet::ALL);
                assert_eq!(x.intersects(&y), (0..size).any(|i| a[i] && b[i]));
                assert_eq!(x.is_subset(&y), (0..size).all(|i| !a[i] || b[i]));
                assert!((0..size).all(|i| x.contains(i) == a[i]));
            }
        }
    }
}
