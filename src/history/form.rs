//! What a name is in one build.

use std::fmt;

use serde::Serialize;

use crate::api::{Link, Object, SymbolId, Timeline};
use crate::packages::{Build, EnvSet, Package};
use crate::snapshots::{Choices, Deprecation, Key, Signature};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Nature {
    Module,
    Class,
    /// A method too.
    Function,
    EnumMember,
    /// A property or a field.
    Attribute,
    Value,
}

impl fmt::Display for Nature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Module => "a module",
            Self::Class => "a class",
            Self::Function => "a function",
            Self::EnumMember => "an enum's member",
            Self::Attribute => "an attribute",
            Self::Value => "a value",
        })
    }
}

pub(super) struct Form<'a> {
    pub(super) nature: Nature,
    pub(super) definition: Option<&'a Key>,
    /// Its overloads, if it has any. Empty if it cannot be called, or if nothing is known.
    pub(super) signatures: &'a [Signature],
    pub(super) value: Option<&'a str>,
    pub(super) choices: &'a [Choices],
    pub(super) deprecation: Option<&'a Deprecation>,
    pub(super) deprecated_parameters: &'a [Box<str>],
}

impl<'a> Form<'a> {
    /// `None` where the name is absent or unknown.
    pub(super) fn of(timeline: &'a Timeline, id: SymbolId, at: &EnvSet) -> Option<Self> {
        let symbol = &timeline[id];
        let object = holding(&symbol.objects, at)?;
        let callable = holding(timeline.callables(id), at);
        let (nature, value) = match object {
            Object::Module { .. } => (Nature::Module, None),
            Object::Class(_) => (Nature::Class, None),
            Object::Function { .. } => (Nature::Function, None),
            Object::EnumMember { .. } => (Nature::EnumMember, None),
            Object::Literal(text) | Object::Version(text) => (Nature::Value, Some(&**text)),
            _ if symbol.is_member => (Nature::Attribute, None),
            _ => (Nature::Value, None),
        };
        Some(Self {
            nature,
            definition: object.key(),
            signatures: callable.map_or(&[], |callable| match &callable.overloads[..] {
                [] => callable.signature.as_slice(),
                overloads => overloads,
            }),
            value,
            choices: callable.map_or(&[], |callable| &callable.choices),
            deprecation: holding(&symbol.deprecations, at),
            deprecated_parameters: callable.map_or(&[], |one| &one.deprecated_parameters),
        })
    }
}

pub(super) fn holding<'a, T>(items: &'a [(EnvSet, T)], at: &EnvSet) -> Option<&'a T> {
    items.iter().find(|(envs, _)| envs.intersects(at)).map(|(_, item)| item)
}

/// The whole parameter list, without annotations.
pub(super) fn spelled(signature: &Signature) -> String {
    signature.abridged(usize::MAX, &[])
}

/// Where to look at a build: the DSL alone, and another package on the newest DSL where it
/// imports.
pub(super) fn viewpoint(timeline: &Timeline, package: Package, build: &Build) -> EnvSet {
    let universe = timeline.universe();
    let holders = universe.with_builds(package, |other| other == build);
    if package == Package::DSL {
        return holders - &universe.with_package(Package::QUACK);
    }
    let failures = timeline.import_failures(timeline.root(package.module()));
    let certain = failures.iter().filter(|failure| !failure.maybe).map(|failure| &failure.envs);
    let working = (&holders - &EnvSet::union_of(certain)).non_empty().unwrap_or(holders);
    let newest = universe.iter(&working).next_back();
    let is_newest = |build: &Build| {
        newest.is_some_and(|one| build.version == *one.dsl && build.flavor == Some(one.flavor))
    };
    let working = working & &universe.with_builds(Package::DSL, is_newest);
    if package.is_base() { working } else { universe.with_newest_of(&[Package::QUACK], &working) }
}

/// Where a name is certainly not there. An instance may have unlisted fields, but if its class
/// has the name in other releases, then the class decides.
pub(super) fn absence(timeline: &Timeline, id: SymbolId) -> EnvSet {
    let symbol = &timeline[id];
    let class = symbol.parent.as_ref().and_then(|(owner, _)| match timeline[*owner].parent {
        Some((class, Link::Instance)) => Some(class),
        _ => None,
    });
    match class.map(|class| &timeline[timeline.attribute(class, symbol.name())]) {
        Some(shared) if !shared.present.is_empty() => {
            (&shared.absent - &symbol.present) | &symbol.absent
        }
        _ => symbol.absent.clone(),
    }
}
