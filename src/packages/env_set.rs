//! Sets of environments. [`crate::packages::Universe`] says what the members are.
//!
//! A set has a bit for each combination of the base packages. One that also depends on a further
//! package is a [`Split`] into such sets, so a package costs nothing until a fact mentions it.
//!
//! A check combines the same few thousand sets millions of times. So each set is stored once and
//! known by its number, and each thread remembers its latest operations.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not, Sub, SubAssign};
use std::sync::LazyLock;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::Package;
use super::split::Split;
use crate::memo::Memo;

/// How many operations a thread remembers.
const REMEMBERED: usize = 1 << 12;
/// A union of more sets than this is worked out on their bits, so that its steps are not stored.
const SHORT_UNION: usize = 4;

/// A set of environments of one universe. Its number differs between runs, so no output may follow
/// the order of a hash map that has sets as keys.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct EnvSet(u32);

/// A set that is neither empty nor full.
pub(super) enum Form {
    /// The spare bits of the last word repeat bit 0, which lets every operation recognise a full
    /// set without knowing the size of the universe.
    Bits(Box<[u64]>),
    Split(Split),
}

#[derive(Clone, Copy, PartialEq, Hash)]
enum Operation {
    And,
    Or,
    Without,
}

/// An operation and the numbers of its operands.
type Question = (Operation, u32, u32);

/// Sets are never freed. Checking a project again makes the same ones, so they do not pile up.
static FORMS: boxcar::Vec<Form> = boxcar::Vec::new();
static BY_BITS: LazyLock<Memo<Box<[u64]>, EnvSet>> = LazyLock::new(Memo::default);

thread_local! {
    static ANSWERS: [Cell<(Question, u32)>; REMEMBERED] =
        const { [const { Cell::new(((Operation::And, 0, 0), 0)) }; REMEMBERED] };
}

impl Default for EnvSet {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl EnvSet {
    pub(crate) const EMPTY: Self = Self(0);
    pub(crate) const ALL: Self = Self(1);
    const FIRST_STORED: u32 = 2;

    pub(crate) fn from_fn(size: usize, contains: impl Fn(usize) -> bool) -> Self {
        Self::of(size, &(0..size).filter(|index| contains(*index)).collect::<Vec<_>>())
    }

    pub(crate) fn of(size: usize, members: &[usize]) -> Self {
        let mut words = vec![0u64; size.div_ceil(64)];
        let spare = if members.contains(&0) { size..words.len() * 64 } else { 0..0 };
        for bit in members.iter().copied().chain(spare) {
            words[bit / 64] |= 1 << (bit % 64);
        }
        Self::from_words(&words)
    }

    fn from_words(words: &[u64]) -> Self {
        if words.iter().all(|word| *word == 0) {
            Self::EMPTY
        } else if words.iter().all(|word| *word == u64::MAX) {
            Self::ALL
        } else {
            BY_BITS.get(words, || words.into(), || Self::store(Form::Bits(words.into())))
        }
    }

    /// The caller makes sure that no equal set is in use.
    pub(super) fn store(form: Form) -> Self {
        let index = u32::try_from(FORMS.push(form)).expect("memory ends before the numbers do");
        Self(Self::FIRST_STORED + index)
    }

    fn form(&self) -> Option<&'static Form> {
        Some(&FORMS[self.0.checked_sub(Self::FIRST_STORED)? as usize])
    }

    pub(super) fn split(&self) -> Option<&'static Split> {
        if let Form::Split(split) = self.form()? { Some(split) } else { None }
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::EMPTY
    }

    pub(crate) fn is_all(&self) -> bool {
        *self == Self::ALL
    }

    /// Whether it holds a combination of the base packages, with any releases of the further ones.
    pub(crate) fn contains(&self, index: usize) -> bool {
        match self.form() {
            Some(Form::Bits(words)) => words[index / 64] >> (index % 64) & 1 == 1,
            Some(Form::Split(split)) => split.base.contains(index),
            None => self.is_all(),
        }
    }

    /// How many of the first `size` combinations it holds.
    pub(super) fn count_below(&self, size: usize) -> usize {
        let Some(Form::Bits(words)) = self.base().form() else {
            return if self.is_empty() { 0 } else { size };
        };
        let whole = words[..size / 64].iter().map(|word| word.count_ones() as usize);
        whole.sum::<usize>() + (size - size % 64..size).filter(|it| self.contains(*it)).count()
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
        match (self.form(), other.form()) {
            (Some(Form::Bits(a)), Some(Form::Bits(b))) => a.iter().zip(b).any(|(a, b)| a & b != 0),
            _ => !(self & other).is_empty(),
        }
    }

    pub(crate) fn is_subset(&self, other: &Self) -> bool {
        match (self.form(), other.form()) {
            (Some(Form::Bits(a)), Some(Form::Bits(b))) => a.iter().zip(b).all(|(a, b)| a & !b == 0),
            _ => (self - other).is_empty(),
        }
    }

    /// The set itself, unless it is empty.
    pub(crate) fn non_empty(self) -> Option<Self> {
        (!self.is_empty()).then_some(self)
    }

    pub(crate) fn union_of<'a>(sets: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sets = sets.into_iter();
        let mut all = sets.by_ref().take(SHORT_UNION).fold(Self::EMPTY, |all, set| all | set);
        let mut words = Vec::new();
        for set in sets {
            match set.form() {
                Some(Form::Bits(more)) if words.is_empty() => words = more.to_vec(),
                Some(Form::Bits(more)) => words.iter_mut().zip(more).for_each(|(a, b)| *a |= b),
                _ => all |= set,
            }
        }
        all | &Self::from_words(&words)
    }

    /// Most code is reachable everywhere, so most operations end here.
    #[inline]
    fn apply(&self, operation: Operation, other: &Self) -> Self {
        let is_same = self == other;
        match operation {
            Operation::And if self.is_empty() || other.is_all() || is_same => self.clone(),
            Operation::And if other.is_empty() || self.is_all() => other.clone(),
            Operation::Or if self.is_all() || other.is_empty() || is_same => self.clone(),
            Operation::Or if other.is_all() || self.is_empty() => other.clone(),
            Operation::Without if self.is_empty() || other.is_all() || is_same => Self::EMPTY,
            Operation::Without if other.is_empty() => self.clone(),
            _ => self.recall(operation, other),
        }
    }

    fn recall(&self, operation: Operation, other: &Self) -> Self {
        let question = (operation, self.0, other.0);
        let slot = usize::try_from(FxBuildHasher.hash_one(question) % REMEMBERED as u64);
        ANSWERS.with(|answers| {
            let slot = &answers[slot.unwrap_or(0)];
            if slot.get().0 != question {
                slot.set((question, self.work_out(operation, other).0));
            }
            Self(slot.get().1)
        })
    }

    fn work_out(&self, operation: Operation, other: &Self) -> Self {
        let on_words = |(a, b): (&u64, &u64)| match operation {
            Operation::And => a & b,
            Operation::Or => a | b,
            Operation::Without => a & !b,
        };
        let words: SmallVec<[u64; 32]> = match (self.form(), other.form()) {
            (Some(Form::Bits(a)), Some(Form::Bits(b))) => a.iter().zip(b).map(on_words).collect(),
            // Of the full set, only a difference gets here.
            (None, Some(Form::Bits(b))) => b.iter().map(|word| !word).collect(),
            _ => return Split::combine(self, other, |a, b| a.apply(operation, b)),
        };
        Self::from_words(&words)
    }
}

impl Not for &EnvSet {
    type Output = EnvSet;

    fn not(self) -> EnvSet {
        &EnvSet::ALL - self
    }
}

/// Derives `&set op &other`, and also `set op &other` and `set op= &other`, so that operations chain
/// without borrows.
macro_rules! operators {
    ($($operation:ident: $operator:ident::$method:ident, $assign:ident::$assign_method:ident;)*) => {$(
        impl $operator for &EnvSet {
            type Output = EnvSet;

            #[inline]
            fn $method(self, other: Self) -> EnvSet {
                self.apply(Operation::$operation, other)
            }
        }

        impl $operator<&EnvSet> for EnvSet {
            type Output = EnvSet;

            #[inline]
            fn $method(self, other: &EnvSet) -> EnvSet {
                self.apply(Operation::$operation, other)
            }
        }

        impl $assign<&EnvSet> for EnvSet {
            #[inline]
            fn $assign_method(&mut self, other: &EnvSet) {
                *self = self.apply(Operation::$operation, other);
            }
        }
    )*};
}

operators! {
    And: BitAnd::bitand, BitAndAssign::bitand_assign;
    Or: BitOr::bitor, BitOrAssign::bitor_assign;
    Without: Sub::sub, SubAssign::sub_assign;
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
                assert_eq!(x.count_below(size / 2), a[..size / 2].iter().filter(|it| **it).count());
            }
        }
    }
}
