//! The names that the project assigns in the packages. They hold for the whole process.

use rustc_hash::FxHashMap;

use crate::analysis::{Analysis, UseKind};
use crate::env_set::{EnvSet, PerEnv};
use crate::signatures::{Failure, Link, SymbolId, Timeline};

pub(super) struct Patches<'a> {
    timeline: &'a Timeline,
    /// By the name that is assigned: on what, and where.
    named: FxHashMap<&'a str, PerEnv<SymbolId>>,
    unnamed: PerEnv<SymbolId>,
}

impl<'a> Patches<'a> {
    pub(super) fn new(timeline: &'a Timeline, analysis: &Analysis) -> Self {
        let mut patches = Self { timeline, named: FxHashMap::default(), unnamed: Vec::new() };
        for one in &analysis.record.uses {
            let reach = || analysis.reach.of(&one.site).possible;
            match (&one.kind, &timeline[one.symbol].parent) {
                (UseKind::Patch, Some((owner, _))) => {
                    patches
                        .named
                        .entry(timeline[one.symbol].name())
                        .or_default()
                        .push((reach(), *owner));
                }
                (UseKind::UnknownPatch, _) => patches.unnamed.push((reach(), one.symbol)),
                _ => {}
            }
        }
        patches
    }

    /// Where the project has put its own object under this name.
    pub(super) fn of(&self, id: SymbolId) -> EnvSet {
        self.named
            .get(self.timeline[id].name())
            .map_or(EnvSet::EMPTY, |patches| self.on_owner(id, patches))
    }

    /// Where it may have, by a name that is computed.
    pub(super) fn perhaps_of(&self, id: SymbolId) -> EnvSet {
        self.on_owner(id, &self.unnamed)
    }

    fn on_owner(&self, id: SymbolId, patches: &[(EnvSet, SymbolId)]) -> EnvSet {
        let Some((owner, Link::Attribute(_) | Link::Submodule(_))) = &self.timeline[id].parent
        else {
            return EnvSet::EMPTY;
        };
        let applies = |patched: SymbolId| {
            let (owner, patched) = (&self.timeline[*owner], &self.timeline[patched]);
            let keys = itertools::iproduct!(&owner.objects, &patched.objects)
                .map(|((_, a), (_, b))| (a.key(), b.key()));
            // A method that is put on a class reaches the instances of all its subclasses.
            owner.path == patched.path
                || owner.is_member && !patched.is_module()
                || keys.into_iter().any(|(a, b)| a.is_some() && a == b)
        };
        EnvSet::union_of(
            patches.iter().filter(|(_, patched)| applies(*patched)).map(|(envs, _)| envs),
        )
    }

    /// A patch repairs quack too.
    pub(super) fn unrepaired(&self, mut failures: Vec<Failure>) -> Vec<Failure> {
        for failure in &mut failures {
            failure.envs -= &self.of(failure.symbol);
            failure.maybe |= failure.envs.intersects(&self.perhaps_of(failure.symbol));
        }
        failures
    }
}
