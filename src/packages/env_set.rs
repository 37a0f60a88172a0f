//! Sets of environments. [`crate::packages::Universe`] says what the members are.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not, Sub, SubAssign};
use std::sync::Arc;

/// A set of environments of one universe.
///
/// Most code is reachable everywhere, so the full and the empty set cost nothing to copy.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct EnvSet(Bits);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Bits {
    /// Full or empty. As one variant, this needs no word for a tag.
    Every(bool),
    /// Neither empty nor full. The spare bits of the last word repeat bit 0, which lets every
    /// operation recognise a full set without knowing the size of the universe.
    Some(Arc<[u64]>),
}

impl Default for EnvSet {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl EnvSet {
    pub(crate) const EMPTY: Self = Self(Bits::Every(false));
    pub(crate) const ALL: Self = Self(Bits::Every(true));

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

    pub(crate) fn is_empty(&self) -> bool {
        matches!(self.0, Bits::Every(false))
    }

    pub(crate) fn is_all(&self) -> bool {
        matches!(self.0, Bits::Every(true))
    }

    pub(crate) fn contains(&self, index: usize) -> bool {
        match &self.0 {
            Bits::Some(words) => words[index / 64] >> (index % 64) & 1 == 1,
            Bits::Every(is_full) => *is_full,
        }
    }

    pub(crate) fn intersects(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Bits::Some(a), Bits::Some(b)) => a.iter().zip(b.iter()).any(|(a, b)| a & b != 0),
            _ => !self.is_empty() && !other.is_empty(),
        }
    }

    pub(crate) fn is_subset(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Bits::Some(a), Bits::Some(b)) => a.iter().zip(b.iter()).all(|(a, b)| a & !b == 0),
            _ => self.is_empty() || other.is_all(),
        }
    }

    /// The set itself, unless it is empty.
    pub(crate) fn non_empty(self) -> Option<Self> {
        (!self.is_empty()).then_some(self)
    }

    pub(crate) fn union_of<'a>(sets: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sets = sets.into_iter().filter(|set| !set.is_empty());
        let Some(first) = sets.next() else { return Self::EMPTY };
        let (Bits::Some(words), Some(second)) = (&first.0, sets.next()) else {
            return first.clone();
        };
        let mut all = words.to_vec();
        for set in [second].into_iter().chain(sets) {
            let Bits::Some(words) = &set.0 else { return Self::ALL };
            all.iter_mut().zip(words.iter()).for_each(|(all, word)| *all |= word);
        }
        Self::from_words(all.into_iter())
    }

    fn zip(a: &[u64], b: &[u64], operation: impl Fn(u64, u64) -> u64 + Copy) -> Self {
        Self::from_words(a.iter().zip(b).map(move |(&a, &b)| operation(a, b)))
    }
}

impl BitAnd for &EnvSet {
    type Output = EnvSet;

    fn bitand(self, other: Self) -> EnvSet {
        match (&self.0, &other.0) {
            (Bits::Every(false), _) | (_, Bits::Every(true)) => self.clone(),
            (_, Bits::Every(false)) | (Bits::Every(true), _) => other.clone(),
            (Bits::Some(a), Bits::Some(b)) => EnvSet::zip(a, b, |a, b| a & b),
        }
    }
}

impl BitOr for &EnvSet {
    type Output = EnvSet;

    fn bitor(self, other: Self) -> EnvSet {
        match (&self.0, &other.0) {
            (Bits::Every(true), _) | (_, Bits::Every(false)) => self.clone(),
            (_, Bits::Every(true)) | (Bits::Every(false), _) => other.clone(),
            (Bits::Some(a), Bits::Some(b)) => EnvSet::zip(a, b, |a, b| a | b),
        }
    }
}

impl Sub for &EnvSet {
    type Output = EnvSet;

    #[expect(clippy::suspicious_arithmetic_impl, reason = "a difference of bit sets")]
    fn sub(self, other: Self) -> EnvSet {
        match (&self.0, &other.0) {
            (Bits::Every(false), _) | (_, Bits::Every(true)) => EnvSet::EMPTY,
            (_, Bits::Every(false)) => self.clone(),
            (Bits::Every(true), _) => !other,
            (Bits::Some(a), Bits::Some(b)) => EnvSet::zip(a, b, |a, b| a & !b),
        }
    }
}

impl Not for &EnvSet {
    type Output = EnvSet;

    fn not(self) -> EnvSet {
        match &self.0 {
            Bits::Every(false) => EnvSet::ALL,
            Bits::Every(true) => EnvSet::EMPTY,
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

/// Things that hold in some environments each.
pub(crate) type PerEnv<T> = Vec<(EnvSet, T)>;

/// Adds `item` in `envs`, merging it with an equal one.
pub(crate) fn add_to<T: PartialEq>(items: &mut PerEnv<T>, envs: EnvSet, item: T) {
    if envs.is_empty() {
        return;
    }
    match items.iter_mut().find(|(_, known)| *known == item) {
        Some((known, _)) => *known |= &envs,
        None => items.push((envs, item)),
    }
}

/// The environments in which some item holds.
pub(crate) fn covered<T>(items: &[(EnvSet, T)]) -> EnvSet {
    EnvSet::union_of(items.iter().map(|(envs, _)| envs))
}

/// The items that hold somewhere in `within`, each with its part of it.
pub(crate) fn restricted<'a, T>(
    items: &'a [(EnvSet, T)],
    within: &EnvSet,
) -> impl Iterator<Item = (EnvSet, &'a T)> + use<'a, T> {
    let within = within.clone();
    items.iter().filter_map(move |(envs, item)| Some(((envs & &within).non_empty()?, item)))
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
