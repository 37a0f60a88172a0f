//! The names that the project assigns in the packages. They hold for the whole process.

use rustc_hash::FxHashMap;

use crate::analysis::{Analysis, Use, UseKind};
use crate::env_set::EnvSet;
use crate::project::Project;
use crate::signatures::{Failure, Key, Link, Object, SymbolId, Timeline};

pub(super) struct Patches<'a> {
    project: &'a Project,
    timeline: &'a Timeline,
    /// By the name that is assigned.
    named: FxHashMap<&'a str, Vec<Patch<'a>>>,
    unnamed: Vec<Patch<'a>>,
}

struct Patch<'a> {
    at: &'a Use,
    owner: SymbolId,
    envs: EnvSet,
}

impl<'a> Patches<'a> {
    pub(super) fn new(
        project: &'a Project,
        timeline: &'a Timeline,
        analysis: &'a Analysis,
    ) -> Self {
        let mut patches =
            Self { project, timeline, named: FxHashMap::default(), unnamed: Vec::new() };
        for at in &analysis.record.uses {
            let patch = |owner| Patch { at, owner, envs: analysis.reach.of(&at.site).possible };
            match (&at.kind, &timeline[at.symbol].parent) {
                (UseKind::Patch, Some((owner, _))) => {
                    patches
                        .named
                        .entry(timeline[at.symbol].name())
                        .or_default()
                        .push(patch(*owner));
                }
                (UseKind::UnknownPatch, _) => patches.unnamed.push(patch(at.symbol)),
                _ => {}
            }
        }
        patches
    }

    /// Where a use gets the project's own object.
    pub(super) fn of(&self, at: &Use) -> EnvSet {
        self.named_for(at.symbol, Some(at))
    }

    /// Where it may, because names are assigned that are computed.
    pub(super) fn perhaps_of(&self, at: &Use) -> EnvSet {
        self.applying(&self.unnamed, at.symbol, Some(at))
    }

    fn named_for(&self, id: SymbolId, at: Option<&Use>) -> EnvSet {
        self.named
            .get(self.timeline[id].name())
            .map_or(EnvSet::EMPTY, |all| self.applying(all, id, at))
    }

    fn applying(&self, all: &[Patch], id: SymbolId, at: Option<&Use>) -> EnvSet {
        let Some((owner, Link::Attribute(_) | Link::Submodule(_))) = &self.timeline[id].parent
        else {
            return EnvSet::EMPTY;
        };
        let is_on_owner = |patch: &&Patch| {
            let (owner, patched) = (&self.timeline[*owner], &self.timeline[patch.owner]);
            let mut pairs = itertools::iproduct!(&owner.objects, &patched.objects);
            owner.path == patched.path
                || pairs.any(|((_, owner), (_, patched))| self.reaches(patched, owner))
        };
        let in_time =
            all.iter().filter(|patch| at.is_none_or(|at| self.comes_before(patch.at, at)));
        EnvSet::union_of(in_time.filter(is_on_owner).map(|patch| &patch.envs))
    }

    /// Order is known only within one node, whose uses are listed as they run. A test's patch
    /// does not help the library's users.
    fn comes_before(&self, patch: &Use, at: &Use) -> bool {
        let (from, to) = (patch.site.node, at.site.node);
        let is_later = from == to && std::ptr::from_ref(patch) > std::ptr::from_ref(at);
        !is_later
            && (!self.project.is_auxiliary(from.module) || self.project.is_auxiliary(to.module))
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
    pub(super) fn unrepaired(&self, mut failures: Vec<Failure>, at: Option<&Use>) -> Vec<Failure> {
        for failure in &mut failures {
            failure.envs -= &self.named_for(failure.symbol, at);
            failure.maybe |=
                failure.envs.intersects(&self.applying(&self.unnamed, failure.symbol, at));
        }
        failures
    }
}
