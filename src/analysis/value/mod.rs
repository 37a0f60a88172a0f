//! What an expression evaluates to, in each environment.

mod arguments;
mod atom;

use std::sync::Arc;

use itertools::Either;
use smallvec::SmallVec;

pub(super) use arguments::{Arguments, Partial};
pub(super) use atom::{Atom, Dict};

use crate::packages::{EnvSet, PerEnv, add_to, covered};

/// Longer sequences and texts are data, not guards.
pub(super) const LENGTH_LIMIT: usize = 64;
/// More than there are releases. It bounds the product of several values.
const PARTS_LIMIT: usize = 256;
/// A dict that differs in more ways lists several packages' versions, as the key of a cache does. Each
/// branch would compare all of its forms with each other.
const DICTS_LIMIT: usize = 64;

static ALL: EnvSet = EnvSet::ALL;

/// Where no part covers an environment, the expression has failed there and is not judged again.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Value {
    parts: Parts,
    /// It was worked out from the installed packages.
    pub(super) depends_on_packages: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Parts {
    One(Atom),
    Many(Arc<[(EnvSet, Atom)]>),
}

/// Where a condition may be true, and where it may be false.
pub(super) struct Truth {
    pub(super) yes: EnvSet,
    pub(super) no: EnvSet,
    /// The part of both in which the answer is [`Atom::Opaque`].
    pub(super) opaque: EnvSet,
    pub(super) depends_on_packages: bool,
}

impl From<Atom> for Value {
    fn from(atom: Atom) -> Self {
        Self { depends_on_packages: matches!(atom, Atom::Opaque), parts: Parts::One(atom) }
    }
}

impl Value {
    pub(super) const UNKNOWN: Self =
        Self { parts: Parts::One(Atom::Unknown), depends_on_packages: false };
    pub(super) const UNBOUND: Self =
        Self { parts: Parts::One(Atom::Unbound), depends_on_packages: false };

    /// A value that the packages decide.
    pub(super) fn per_env(parts: impl IntoIterator<Item = (EnvSet, Atom)>) -> Self {
        let mut merged = Vec::new();
        for (envs, atom) in parts {
            let limit = if matches!(atom, Atom::Dict(_)) { DICTS_LIMIT } else { PARTS_LIMIT };
            add_to(&mut merged, envs, atom);
            if merged.len() > limit {
                return Atom::Opaque.into();
            }
        }
        match &merged[..] {
            [(envs, atom)] if envs.is_all() => {
                Self { parts: Parts::One(atom.clone()), depends_on_packages: true }
            }
            _ => Self { parts: Parts::Many(merged.into()), depends_on_packages: true },
        }
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = (&EnvSet, &Atom)> + Clone {
        match &self.parts {
            Parts::One(atom) => Either::Left(std::iter::once((&ALL, atom))),
            Parts::Many(parts) => Either::Right(parts.iter().map(|(envs, atom)| (envs, atom))),
        }
    }

    pub(super) fn within(&self, within: &EnvSet) -> impl Iterator<Item = (EnvSet, Atom)> {
        self.parts()
            .filter_map(move |(envs, atom)| Some(((envs & within).non_empty()?, atom.clone())))
    }

    /// The atom, if it is the same everywhere.
    pub(super) fn one(&self) -> Option<&Atom> {
        if let Parts::One(atom) = &self.parts { Some(atom) } else { None }
    }

    /// The dict that it is everywhere, to be changed.
    pub(super) fn dict_mut(&mut self) -> Option<&mut Dict> {
        if let Parts::One(Atom::Dict(dict)) = &mut self.parts {
            Some(Arc::make_mut(dict))
        } else {
            None
        }
    }

    pub(super) fn any(&self, test: impl Fn(&Atom) -> bool) -> bool {
        self.parts().any(|(_, atom)| test(atom))
    }

    /// The environments in which the atom passes a test.
    pub(super) fn select(&self, test: impl Fn(&Atom) -> bool) -> EnvSet {
        EnvSet::union_of(self.parts().filter(|(_, atom)| test(atom)).map(|(envs, _)| envs))
    }

    /// Whether it is a guard's answer, and differs between environments.
    pub(super) fn is_flag(&self) -> bool {
        self.one().is_none()
            && self.any(|atom| matches!(atom, Atom::Bool(_) | Atom::Falsy | Atom::Token(_)))
    }

    pub(super) fn has_symbol(&self) -> bool {
        self.any(|atom| atom.symbol().is_some() || matches!(atom, Atom::Partial(_)))
    }

    /// Whether the packages decided it, or it holds a part of them.
    pub(super) fn tells_of_packages(&self) -> bool {
        self.depends_on_packages || self.any(Atom::holds_symbol)
    }

    /// Marks it as worked out from the packages, if it says anything at all.
    pub(super) fn probed(mut self, depends_on_packages: bool) -> Self {
        let is_object = |atom: &Atom| {
            atom.symbol().is_some()
                || matches!(
                    atom,
                    Atom::Unknown
                        | Atom::Choice(_)
                        | Atom::Module(_)
                        | Atom::Function(_)
                        | Atom::Method(..)
                        | Atom::Class(_)
                        | Atom::Instance(_)
                )
        };
        self.depends_on_packages |= depends_on_packages && !self.one().is_some_and(is_object);
        self
    }

    /// Marks it as chosen by a guard, even if it is one symbol everywhere.
    pub(super) fn decided(mut self, depends_on_packages: bool) -> Self {
        self.depends_on_packages |= depends_on_packages && self != Self::UNKNOWN;
        self
    }

    /// What is left of a value that code out of sight may have replaced.
    pub(super) fn forgotten(&self) -> Self {
        if !self.depends_on_packages || self.has_symbol() {
            return Self::UNKNOWN;
        }
        let is_mixed =
            |atom: &Atom| atom.has_unknown() && !matches!(atom, Atom::Truthy | Atom::Falsy);
        self.map(|atom| if is_mixed(atom) { Atom::Unknown } else { Atom::Opaque })
    }

    pub(super) fn map(&self, mut change: impl FnMut(&Atom) -> Atom) -> Self {
        self.flat_map(|_, atom| change(atom).into())
    }

    pub(super) fn flat_map(&self, mut change: impl FnMut(&EnvSet, &Atom) -> Self) -> Self {
        match &self.parts {
            Parts::One(atom) => change(&ALL, atom).probed(self.depends_on_packages),
            Parts::Many(parts) => {
                Self::gather(parts.iter().map(|(envs, atom)| (envs.clone(), change(envs, atom))))
            }
        }
    }

    /// One value from several that hold in different environments.
    pub(super) fn gather(values: impl IntoIterator<Item = (EnvSet, Self)>) -> Self {
        let mut parts = Vec::new();
        for (envs, value) in values {
            parts.extend(value.within(&envs));
        }
        if !parts.is_empty() && parts.iter().all(|(_, atom)| *atom == Atom::Unknown) {
            return Self::UNKNOWN;
        }
        Self::per_env(parts)
    }

    pub(super) fn zip(&self, other: &Self, mut combine: impl FnMut(&Atom, &Atom) -> Atom) -> Self {
        self.flat_map(|_, a| other.map(|b| combine(a, b)))
    }

    /// Applies a function to the atoms of several values, once for each way that they combine.
    pub(super) fn combine(
        values: &[Self],
        mut apply: impl FnMut(&EnvSet, &[Atom]) -> Self,
    ) -> Self {
        if values.iter().all(|value| value.one().is_some()) {
            let atoms: SmallVec<[Atom; 4]> = values.iter().filter_map(Self::one).cloned().collect();
            return apply(&ALL, &atoms)
                .probed(values.iter().any(|value| value.depends_on_packages));
        }
        let mut rows: PerEnv<Vec<Atom>> = vec![(EnvSet::ALL, Vec::new())];
        for value in values {
            let extend = |(envs, row): &(EnvSet, Vec<Atom>)| {
                let longer = |(envs, atom)| (envs, row.iter().cloned().chain([atom]).collect());
                value.within(envs).map(longer).collect::<Vec<_>>()
            };
            rows = rows.iter().flat_map(extend).collect();
            if rows.len() > PARTS_LIMIT {
                return Atom::Opaque.into();
            }
        }
        Self::gather(rows.into_iter().map(|(envs, row)| (envs.clone(), apply(&envs, &row))))
    }

    /// The value where several paths meet, each with the environments that take it. In `opaque`,
    /// the packages decide between them.
    pub(super) fn join<'v>(
        paths: impl IntoIterator<Item = (&'v EnvSet, &'v Self)>,
        opaque: &EnvSet,
    ) -> Self {
        let mut paths = paths.into_iter();
        let Some((reach, value)) = paths.next() else { return Self::UNKNOWN };
        let first = (reach.clone(), value.clone());
        let (_, joined) = paths.fold(first, |(known, value), (reach, other)| {
            (&known | reach, value.join_with(&known, other, reach, opaque))
        });
        joined
    }

    fn join_with(
        self,
        reach: &EnvSet,
        other: &Self,
        other_reach: &EnvSet,
        opaque: &EnvSet,
    ) -> Self {
        let depends_on_packages = self.depends_on_packages || other.depends_on_packages;
        if other_reach.is_empty() {
            return self;
        } else if reach.is_empty() || self.parts == other.parts {
            return other.clone().probed(depends_on_packages);
        } else if let (Some(a), Some(b), true) =
            (self.one(), other.one(), reach == other_reach && opaque.is_empty())
        {
            return Self::from(a.or(b, false)).probed(depends_on_packages);
        }

        let (ours, theirs): (Vec<_>, Vec<_>) =
            (self.within(reach).collect(), other.within(other_reach).collect());
        let shared = covered(&ours) & &covered(&theirs);
        let mut parts = Vec::new();
        for (envs, atom) in ours.iter().chain(&theirs) {
            add_to(&mut parts, envs - &shared, atom.clone());
        }
        for ((a_envs, a), (b_envs, b)) in itertools::iproduct!(&ours, &theirs) {
            if let Some(envs) = (a_envs & b_envs).non_empty() {
                add_to(&mut parts, &envs & opaque, a.or(b, true));
                add_to(&mut parts, envs - opaque, a.or(b, false));
            }
        }
        match &parts[..] {
            // No path leads on in the other environments, so their value does not matter.
            [(envs, atom)] if *envs == reach | other_reach => {
                Self::from(atom.clone()).probed(depends_on_packages)
            }
            _ => Self::per_env(parts),
        }
    }
}

impl Truth {
    pub(super) const ORDINARY: Self = Self {
        yes: EnvSet::ALL,
        no: EnvSet::ALL,
        opaque: EnvSet::EMPTY,
        depends_on_packages: false,
    };

    pub(super) fn side(&self, outcome: bool) -> &EnvSet {
        if outcome { &self.yes } else { &self.no }
    }

    /// The condition as a `bool`, or its negation.
    pub(super) fn value(&self, negated: bool) -> Value {
        let both = &self.yes & &self.no;
        if both.is_all() && self.opaque.is_empty() {
            return Value::UNKNOWN;
        }
        let value = Value::per_env([
            (&self.yes - &both, Atom::Bool(!negated)),
            (&self.no - &both, Atom::Bool(negated)),
            (both - &self.opaque, Atom::Unknown),
            (self.opaque.clone(), Atom::Opaque),
        ]);
        Value { depends_on_packages: self.depends_on_packages, ..value }
    }
}
