//! Replaces a name: by one spelling that works everywhere, or else by a fallback chain.

use ruff_text_size::{Ranged, TextRange};

use super::strings;
use crate::api::{Link, SymbolId};
use crate::compat::adapters::{Adapter, Resolved};
use crate::compat::plan::{Fault, Plan, Refusal, Repaired};
use crate::syntax::{Surroundings, aliases};

/// What takes the place of a name.
pub(super) enum Successor {
    Spelling(SymbolId),
    Chain(Adapter),
}

impl<'a> Plan<'a> {
    pub(in crate::compat) fn repair_missing_name(&mut self, fault: &Fault<'a>) -> Repaired {
        if let Some(edits) = self.members_as_strings(fault) {
            self.commit(fault, edits, strings::DONE.into());
            return Ok(());
        } else if self.timeline[fault.symbol].is_module()
            && let Some(inner) = self.attribute_of(fault)
        {
            // What was in a module that is gone may have gone to several places.
            let module = self.timeline[fault.symbol].path.clone();
            self.progress.emptied_modules.insert((fault.file.path.clone(), module));
            return self.repair_missing_name(&inner);
        }
        self.replace_name(fault).or_else(|why| self.rewrite_use(fault).unwrap_or(Err(why)))
    }

    /// The fault of the attribute that is read from the faulty name.
    pub(super) fn attribute_of(&self, fault: &Fault<'a>) -> Option<Fault<'a>> {
        let node =
            fault.around.expression(1)?.as_attribute_expr().filter(|node| node.ctx.is_load())?;
        let mut uses = fault.index.uses_at(node.range).iter().filter(|at| at.call().is_none());
        let at = uses.find(|at| {
            self.timeline[at.symbol].parent.as_ref().is_some_and(|(owner, _)| {
                self.timeline[*owner].path == self.timeline[fault.symbol].path
            })
        })?;
        Some(fault.at(at.symbol, node.range))
    }

    pub(super) fn replace_name(&mut self, fault: &Fault<'a>) -> Repaired {
        if let Some(statement) =
            fault.around.statements.last().filter(|last| !aliases(last).is_empty())
        {
            return self.repair_import(fault, statement);
        }
        fault.require_fixed_meaning(fault.dotted_name()?)?;
        let name = fault.dotted_name()?.range();
        let path = &self.timeline[fault.symbol].path;
        let (text, what) = match self.successor(fault, &[name])? {
            Successor::Spelling(new) => {
                let new = &self.timeline[new].path;
                (self.spell(fault, new)?, format!("`{path}` is now `{new}`"))
            }
            Successor::Chain(adapter) => {
                let reference = self.adapt(fault, adapter)?;
                (reference.spelling, format!("`{path}` now comes from {}", reference.description))
            }
        };
        self.commit(fault, vec![(name, text)], what);
        Ok(())
    }

    /// `mentions` are the expressions of the file that have the name's value.
    pub(super) fn successor(
        &mut self,
        fault: &Fault<'a>,
        mentions: &[TextRange],
    ) -> Result<Successor, Refusal> {
        if self.patched.contains(self.timeline[fault.symbol].path.as_str()) {
            return Err(
                "the project assigns this name itself, and another name would miss that".into()
            );
        }
        let (successor, names) = self.choose_successor(fault)?;
        // Each name of a chain is taken only where those before it are missing.
        let mut remaining = fault.kept.clone();
        for new in names {
            if self.timeline[new].path != self.timeline[fault.symbol].path {
                mentions.iter().try_for_each(|mention| self.check_use(fault, new, *mention))?;
                self.note_moved_class(fault, new, &remaining, mentions)?;
            }
            remaining -= &self.timeline[new].present;
        }
        Ok(successor)
    }

    /// The successor, and the names that it is made of. A chain is preferred to a spelling that
    /// some release warns about.
    pub(super) fn choose_successor(
        &mut self,
        fault: &Fault,
    ) -> Result<(Successor, Vec<SymbolId>), Refusal> {
        let (timeline, needed) = (self.timeline, &fault.needed);
        let choices = self.substitutes(fault.symbol, needed)?.into_iter();
        let everywhere = choices.filter(|new| needed.is_subset(&timeline[*new].present));
        let is_retired = |new: &SymbolId| timeline.deprecated_in(*new).intersects(needed);
        let single = everywhere.min_by_key(is_retired);
        let spelling = |new| (Successor::Spelling(new), vec![new]);
        if let Some(new) = single.filter(|new| !is_retired(new)) {
            return Ok(spelling(new));
        }
        let adapter = Adapter::for_name(&timeline[fault.symbol].path);
        let is_missing = !needed.is_subset(&timeline[fault.symbol].present);
        match (self.resolve(&adapter).as_deref(), single.filter(|_| is_missing)) {
            (Ok(Resolved::Chain(chain)), _) if chain.len() > 1 => {
                Ok((Successor::Chain(adapter), chain.clone()))
            }
            (_, Some(new)) => Ok(spelling(new)),
            (Err(why), None) => Err(why.clone()),
            (Ok(_), None) => Err("its successor is deprecated too".into()),
        }
    }

    /// Whether what the file does with the old name at `mention` also works with the new one.
    fn check_use(&self, fault: &Fault, new: SymbolId, mention: TextRange) -> Repaired {
        let (timeline, old) = (self.timeline, &self.timeline[fault.symbol].path);
        let around = Surroundings::of(fault.file.body(), mention);
        let attribute =
            around.expression(1).and_then(|outer| outer.as_attribute_expr()).map(Ranged::range);
        let uses =
            [mention].into_iter().chain(attribute).flat_map(|range| fault.index.uses_at(range));
        for at in uses {
            let symbol = &timeline[at.symbol];
            let counterpart = match &symbol.parent {
                _ if symbol.path == *old => new,
                Some((owner, Link::Attribute(name))) if timeline[*owner].path == *old => {
                    timeline.attribute(new, name)
                }
                _ => continue,
            };
            let failing = |id: SymbolId| match at.call() {
                Some(call) => timeline.rejecting(id, &call.shape),
                None => timeline[id].absent.clone(),
            };
            // Where the old name is missing, a call that must change too is the next round's work.
            let judged = if at.call().is_some() && counterpart != new {
                &symbol.present
            } else {
                &timeline[new].present
            };
            if ((failing(counterpart) - &failing(at.symbol)) & judged & &self.reach(at))
                .intersects(&fault.needed)
            {
                return Err(format!(
                    "`{}` succeeds it, but cannot be used in the same way",
                    timeline[new].path
                ));
            }
        }
        Ok(())
    }
}
