//! The names that the project assigns in the packages. They hold from then on, in the whole process.

use std::sync::OnceLock;

use ruff_text_size::TextRange;
use rustc_hash::FxHashMap;

use super::patch_order::{AfterPatch, CallGraph, optional_branch};

use crate::analysis::{Analysis, Use, UseKind};
use crate::api::{Failure, Link, Object, SymbolId, Timeline};
use crate::packages::EnvSet;
use crate::project::Project;
use crate::snapshots::Key;

pub(super) struct Patches<'a> {
    project: &'a Project,
    timeline: &'a Timeline,
    /// By the name that is assigned.
    named: FxHashMap<&'a str, Vec<Patch<'a>>>,
    unnamed: Vec<Patch<'a>>,
    analysis: &'a Analysis,
    graph: OnceLock<CallGraph>,
}

struct Patch<'a> {
    at: &'a Use,
    owner: SymbolId,
    envs: EnvSet,
    after: OnceLock<AfterPatch>,
    optional_branch: OnceLock<Option<TextRange>>,
}

impl<'a> Patches<'a> {
    pub(super) fn new(
        project: &'a Project,
        timeline: &'a Timeline,
        analysis: &'a Analysis,
    ) -> Self {
        let mut patches = Self {
            project,
            timeline,
            named: FxHashMap::default(),
            unnamed: Vec::new(),
            analysis,
            graph: OnceLock::new(),
        };
        for at in &analysis.record.uses {
            let patch = |owner| Patch {
                at,
                owner,
                envs: analysis.reach.of(&at.site).possible,
                after: OnceLock::new(),
                optional_branch: OnceLock::new(),
            };
            match at.kind {
                UseKind::Patch if let Some((owner, _)) = timeline[at.symbol].parent => {
                    patches.named.entry(timeline[at.symbol].name()).or_default().push(patch(owner));
                }
                UseKind::UnknownPatch => patches.unnamed.push(patch(at.symbol)),
                _ => {}
            }
        }
        patches
    }

    pub(super) fn exist(&self) -> bool {
        !self.named.is_empty() || !self.unnamed.is_empty()
    }

    /// Where a use gets the project's own object.
    pub(super) fn of(&self, at: &Use) -> EnvSet {
        self.named_for(at.symbol, Some(at))
    }

    /// Where it may, because the assigned name is computed, or the order of the two is not known.
    pub(super) fn perhaps_of(&self, at: &Use) -> EnvSet {
        self.perhaps_for(at.symbol, Some(at))
    }

    fn perhaps_for(&self, id: SymbolId, at: Option<&Use>) -> EnvSet {
        let may_precede = |patch: &Patch| {
            at.is_none_or(|at| self.comes_first(patch, at) || self.may_precede(patch, at))
        };
        let named = self.named.get(self.timeline[id].name()).map_or(&[][..], Vec::as_slice);
        self.applying(&self.unnamed, id, may_precede) | &self.applying(named, id, may_precede)
    }

    fn named_for(&self, id: SymbolId, at: Option<&Use>) -> EnvSet {
        self.named.get(self.timeline[id].name()).map_or(EnvSet::EMPTY, |all| {
            self.applying(all, id, |patch| at.is_none_or(|at| self.precedes(patch, at)))
        })
    }

    fn applying(&self, all: &[Patch], id: SymbolId, is_in_time: impl Fn(&Patch) -> bool) -> EnvSet {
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
        EnvSet::union_of(
            all.iter()
                .filter(is_on_owner)
                .filter(|patch| is_in_time(patch))
                .map(|patch| &patch.envs),
        )
    }

    fn after<'p>(&self, patch: &'p Patch) -> &'p AfterPatch {
        patch.after.get_or_init(|| {
            self.graph.get_or_init(|| CallGraph::new(self.project, &self.analysis.record)).after(
                self.project,
                &self.analysis.record,
                &patch.at.site,
            )
        })
    }

    /// Whether the patch is seen to run before a use.
    fn precedes(&self, patch: &Patch, at: &Use) -> bool {
        let find = || optional_branch(self.project, &self.analysis.record, &patch.at.site);
        let is_inside = |branch: TextRange| {
            at.site.node == patch.at.site.node && branch.contains_range(at.site.range)
        };
        self.comes_first(patch, at) && patch.optional_branch.get_or_init(find).is_none_or(is_inside)
    }

    /// The same, if the patch runs at all. A test's patch does not help the library.
    fn comes_first(&self, patch: &Patch, at: &Use) -> bool {
        let (from, to) = (&patch.at.site, &at.site);
        if from.node == to.node {
            return patch.at.order <= at.order;
        }
        self.project.binds(from.node.module, to.node.module) && self.after(patch).covers(to)
    }

    /// Whether the project runs the patch at some time, which may be before a function is called.
    fn may_precede(&self, patch: &Patch, at: &Use) -> bool {
        let (from, to) = (patch.at.site.node, at.site.node);
        from != to
            && to.start.is_some()
            && self.project.can_affect(from.module, to.module)
            && self.after(patch).is_ever_run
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

    /// A patch repairs the packages that use the name too.
    pub(super) fn unrepaired(&self, mut failures: Vec<Failure>, at: Option<&Use>) -> Vec<Failure> {
        for failure in &mut failures {
            failure.envs -= &self.named_for(failure.symbol, at);
            failure.maybe |= failure.envs.intersects(&self.perhaps_for(failure.symbol, at));
        }
        failures
    }
}
