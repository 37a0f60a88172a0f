//! Sets of environments that depend on further packages: a decision diagram over their releases.
//!
//! A split cuts one package's **positions** into runs, and has a set for each run. Position 0 means
//! that the package is not installed, and the releases follow from the oldest. "tvm-ffi before
//! 0.1.10, with a DSL from 4.6" is three runs, however many releases any other package has:
//!
//! ```text
//! 0..1: nothing      1..20: the bits of DSL 4.6 and later      20..: nothing
//! ```
//!
//! The sets within a split depend only on later packages, and neighbouring runs differ. Each set
//! therefore has one form, which is stored once, and equal sets have equal numbers.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;

use super::env_set::Form;
use super::{EnvSet, Package};
use crate::memo::Memo;

/// Each run's first position, with its set.
type Runs = Arc<[(usize, EnvSet)]>;

pub(super) struct Split {
    package: Package,
    runs: Runs,
    /// The union of the sets at the bottom of the diagram.
    pub(super) base: EnvSet,
    /// Its own package, and those of the splits within it.
    pub(super) packages: Vec<Package>,
}

static BY_RUNS: LazyLock<Memo<(Package, Runs), EnvSet>> = LazyLock::new(Memo::default);

impl Split {
    /// `runs` start at position 0, and their sets depend only on packages after this one.
    pub(super) fn of(package: Package, runs: impl Iterator<Item = (usize, EnvSet)>) -> EnvSet {
        let runs = runs.dedup_by(|a, b| a.1 == b.1).collect_vec();
        if let [(_, only)] = &runs[..] {
            return only.clone();
        }
        let key = (package, Runs::from(runs));
        let store = || {
            let parts = || key.1.iter().map(|(_, part)| part);
            let within = parts().flat_map(EnvSet::further).copied();
            EnvSet::store(Form::Split(Self {
                package,
                runs: key.1.clone(),
                base: EnvSet::union_of(parts().map(EnvSet::base)),
                packages: within.chain([package]).sorted().dedup().collect(),
            }))
        };
        BY_RUNS.get(&key, || key.clone(), store)
    }

    fn map(&self, change: impl Fn(&EnvSet) -> EnvSet) -> EnvSet {
        Self::of(self.package, self.runs.iter().map(|(start, part)| (*start, change(part))))
    }

    /// Applies an operation run by run. At least one of the sets is a split.
    pub(super) fn combine(
        a: &EnvSet,
        b: &EnvSet,
        operation: impl Fn(&EnvSet, &EnvSet) -> EnvSet,
    ) -> EnvSet {
        let runs = Self::pairs(a, b).map(|(start, a, b)| (start, operation(a, b)));
        Self::of(first_package(a, b), runs)
    }

    /// Cuts two sets, of which at least one is a split, at the same positions.
    fn pairs<'a>(
        a: &'a EnvSet,
        b: &'a EnvSet,
    ) -> impl Iterator<Item = (usize, &'a EnvSet, &'a EnvSet)> {
        let package = first_package(a, b);
        let cuts = |set: &'a EnvSet, side: usize| {
            let split = set.split().filter(|split| split.package == package);
            let runs = split.map_or(&[][..], |split| &split.runs);
            runs.iter().map(move |(start, part)| (*start, side, part))
        };
        let mut cuts = cuts(a, 0).merge_by(cuts(b, 1), |x, y| x.0 <= y.0).peekable();
        let mut parts = [a, b];
        std::iter::from_fn(move || {
            let start = cuts.peek()?.0;
            while let Some((_, side, part)) = cuts.next_if(|cut| cut.0 == start) {
                parts[side] = part;
            }
            Some((start, parts[0], parts[1]))
        })
    }
}

fn first_package(a: &EnvSet, b: &EnvSet) -> Package {
    let packages = [a, b].into_iter().filter_map(|set| Some(set.split()?.package));
    packages.min().expect("one of the sets is a split")
}

impl EnvSet {
    /// Changes the sets of base environments at the bottom of the diagram.
    pub(super) fn map_base(&self, change: &dyn Fn(&Self) -> Self) -> Self {
        match self.split() {
            Some(split) => split.map(|part| part.map_base(change)),
            None => change(self),
        }
    }

    /// Adds every environment that differs from a member only in this further package.
    pub(super) fn with_any(&self, package: Package) -> Self {
        match self.split().filter(|split| split.packages.contains(&package)) {
            Some(split) if split.package == package => {
                Self::union_of(split.runs.iter().map(|(_, part)| part))
            }
            Some(split) => split.map(|part| part.with_any(package)),
            None => self.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;

    const BASE: usize = 3;
    const POSITIONS: usize = 3;

    type Member = (usize, usize, usize);

    fn set(contains: &dyn Fn(Member) -> bool) -> EnvSet {
        let [outer, inner] = Package::built_in().skip(2).next_array().unwrap();
        let part = |x| {
            let bits = |y| (y, EnvSet::from_fn(BASE, |index| contains((x, y, index))));
            (x, Split::of(inner, (0..POSITIONS).map(bits)))
        };
        Split::of(outer, (0..POSITIONS).map(part))
    }

    #[test]
    fn operations_agree_with_their_definitions() {
        let mut random = fastrand::Rng::with_seed(1);
        let members = || iproduct!(0..POSITIONS, 0..POSITIONS, 0..BASE);
        let inner = Package::built_in().nth(3).unwrap();
        for _ in 0..500 {
            // Some sets ignore a package, so that diagrams of different depths meet.
            let mut draw = || {
                let (density, [x, y]) = (random.u8(0..=4), [(); 2].map(|()| random.usize(0..2)));
                let drawn = members().filter(|_| random.u8(0..4) < density).collect_vec();
                move |member: Member| drawn.contains(&(member.0 * x, member.1 * y, member.2))
            };
            let (a, b) = (draw(), draw());
            let (x, y) = (set(&a), set(&b));
            assert_eq!(&x & &y, set(&|it| a(it) && b(it)));
            assert_eq!(&x | &y, set(&|it| a(it) || b(it)));
            assert_eq!(EnvSet::union_of([&x, &y]), &x | &y);
            assert_eq!(&x - &y, set(&|it| a(it) && !b(it)));
            assert_eq!(!&x, set(&|it| !a(it)));
            assert_eq!(x.intersects(&y), members().any(|it| a(it) && b(it)));
            assert_eq!(x.is_subset(&y), members().all(|it| !a(it) || b(it)));
            assert_eq!(x.with_any(inner), set(&|it| (0..POSITIONS).any(|y| a((it.0, y, it.2)))));
            for index in 0..BASE {
                assert_eq!(x.contains(index), members().any(|it| it.2 == index && a(it)));
            }
        }
    }
}
