//! The names that the project assigns in the packages. They hold for the whole process.

use rustc_hash::FxHashMap;

use crate::analysis::{Analysis, UseKind};
use crate::env_set::{EnvSet, PerEnv};
use crate::signatures::{Failure, Key, Link, Object, SymbolId, Timeline};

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

    fn on_owner(&self, id: SymbolId, all: &[(EnvSet, SymbolId)]) -> EnvSet {
        let Some((owner, Link::Attribute(_) | Link::Submodule(_))) = &self.timeline[id].parent
        else {
            return EnvSet::EMPTY;
        };
        let applies = |patched: SymbolId| {
            let (owner, patched) = (&self.timeline[*owner], &self.timeline[patched]);
            let mut pairs = itertools::iproduct!(&owner.objects, &patched.objects);
            owner.path == patched.path
                || pairs.any(|((_, owner), (_, patched))| self.reaches(patched, owner))
        };
        EnvSet::union_of(all.iter().filter(|(_, patched)| applies(*patched)).map(|(envs, _)| envs))
    }

    /// What is put on a class reaches its subclasses and instances, and what is declared as a base.
    fn reaches(&self, patched: &Object, owner: &Object) -> bool {
        let inherits = |class: &Key, base: &Key| {
            self.timeline.lineage(class).iter().any(|(_, lineage)| lineage.classes.contains(base))
        };
        match (patched, owner) {
            (Object::Class(patched), Object::Instance { class, exact }) => {
                inherits(class, patched) || !exact && inherits(patched, class)
            }
            (Object::Class(patched), Object::Class(class)) => inherits(class, patched),
            _ => patched.key().is_some() && patched.key() == owner.key(),
        }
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
