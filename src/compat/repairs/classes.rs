//! Moves every use of a class together, where its successor is another object.
//!
//! If one file made `tcgen05.OperandMajorMode.K` and another tested for `nvgpu.OperandMajorMode.K`,
//! the test could get a new answer. So once one use of such a class moves, all the project's other
//! uses follow, even those with no finding. If one of them cannot, the class is held: the repair
//! starts again, and leaves all of them.

use itertools::Itertools;
use ruff_text_size::TextRange;

use crate::analysis::{Use, UseKind};
use crate::api::{Object, SymbolId};
use crate::compat::plan::{Fault, Plan, Repaired};
use crate::finding::Rule;
use crate::packages::{EnvSet, restricted};
use crate::snapshots::Key;
use crate::source::Location;

impl<'a> Plan<'a> {
    /// Refuses the move to `new` in `envs` if it could change an answer, or else remembers what must follow.
    pub(super) fn note_moved_class(
        &mut self,
        fault: &Fault,
        new: SymbolId,
        envs: &EnvSet,
        mentions: &[TextRange],
    ) -> Repaired {
        let distinct = self.timeline.distinct_classes(fault.symbol, new) & envs;
        for (envs, object) in restricted(&self.timeline[fault.symbol].objects, &distinct) {
            let Object::Class(class) = object else { continue };
            if let Some(why) = self.holds.classes.get(class) {
                return Err(why.clone());
            } else if self.progress.moved_classes.contains_key(class) || self.makes_its_own(class) {
                *self.progress.moved_classes.entry(class.clone()).or_default() |= &envs;
            } else if is_class_tested(fault, mentions) {
                // The objects come from the package, and would not move with the test.
                let path = &self.timeline[new].path;
                return Err(format!(
                    "`{path}` is another class, so `isinstance` would answer differently"
                ));
            }
        }
        Ok(())
    }

    /// Whether the project comes by objects of the class through its name: an enum's members, or
    /// instances that it constructs.
    fn makes_its_own(&mut self, class: &Key) -> bool {
        if let Some(known) = self.made_classes.get(class) {
            return *known;
        }
        let mut making = self
            .uses
            .values()
            .flatten()
            .filter(|at| matches!(at.kind, UseKind::Call(_) | UseKind::Subclass));
        let is_made = !self.timeline.enum_members(class).is_empty()
            || making.any(|at| !self.where_is(at, class).is_empty());
        self.made_classes.insert(class.clone(), is_made);
        is_made
    }

    /// The environments in which a use is of this class.
    fn where_is(&self, at: &Use, class: &Key) -> EnvSet {
        let objects = self.timeline[at.symbol].objects.iter();
        let own =
            objects.filter(|(_, object)| matches!(object, Object::Class(key) if key == class));
        EnvSet::union_of(own.map(|(envs, _)| envs))
    }

    pub(in crate::compat) fn move_classes_together(&mut self) {
        for (class, distinct) in self.progress.moved_classes.clone() {
            if let Err(why) = self.move_remaining_uses(&class, &distinct) {
                self.holds
                    .classes
                    .insert(class, format!("every use of it must move together, but {why}"));
            }
        }
    }

    fn move_remaining_uses(&mut self, class: &Key, distinct: &EnvSet) -> Repaired {
        if let Some(file) =
            self.reliance.unreadable_user(class.rsplit([':', '.']).next().unwrap_or(class))
        {
            return Err(format!("{} does not parse", file.source.path));
        }
        let uses = self.uses.values().flatten().copied().filter(|at| {
            matches!(at.kind, UseKind::Import | UseKind::Read)
                && (self.where_is(at, class) & distinct)
                    .non_empty()
                    .is_some_and(|envs| envs.intersects(&self.reach(at)))
        });
        for at in uses.collect_vec() {
            let place = Location::new(
                &self.checked.project.file(at.site.node.module).source,
                at.site.range,
            );
            self.move_use(at).map_err(|why| format!("{place} cannot: {why}"))?;
        }
        Ok(())
    }

    pub(super) fn move_use(&mut self, at: &'a Use) -> Repaired {
        let fault = self.fault(at)?;
        if fault.is_ignored() {
            Err("a comment says to ignore it".into())
        } else if self.editor(fault.module).is_touched(fault.range) {
            Ok(())
        } else {
            self.replace_name(&fault)
        }
    }
}

/// Whether the name, or a variable that holds it, is what some object's class is tested for.
fn is_class_tested(fault: &Fault, mentions: &[TextRange]) -> bool {
    let assignment =
        fault.around.statements.last().and_then(|statement| statement.as_assign_stmt());
    let variable = assignment.and_then(|node| node.targets[0].as_name_expr());
    let reads = variable.map_or(&[][..], |name| fault.index.reads(&name.id));
    mentions.iter().chain(reads).any(|mention| fault.index.is_class_tested(*mention))
}

impl Fault<'_> {
    pub(super) fn is_ignored(&self) -> bool {
        let mut around =
            self.file.ignores.iter().filter(|ignore| ignore.region.contains(self.range.start()));
        around.any(|ignore| ignore.rules.is_empty() || ignore.names(Rule::Deprecated))
    }
}
