//! Repairs what a release warns about: a name, a form of call, or an enum where a string is wanted.

use itertools::Itertools;

use crate::analysis::{Use, UseKind};
use crate::api::SymbolId;
use crate::compat::plan::{Plan, Repaired};
use crate::finding::Finding;
use crate::packages::Package;
use crate::project::ModuleId;
use crate::snapshots::EnumMembers;

impl<'a> Plan<'a> {
    pub(in crate::compat) fn repair_deprecation(
        &mut self,
        module: ModuleId,
        finding: &'a Finding,
    ) -> Repaired {
        let guessed = self.checked.scopes.at(&finding.location).guessed();
        if let Some(package) =
            guessed.iter().find(|package| [finding.package, Package::DSL].contains(package))
        {
            return Err(format!("the release of {package} is a guess"));
        }
        let index = self.index(module)?;
        let here = index.uses_at(finding.location.range).iter().copied();
        let here = here.filter(|at| self.timeline[at.symbol].path == finding.symbol).collect_vec();
        let symbol = here.first().ok_or("it needs an edit by hand")?.symbol;
        if self.timeline.deprecated_in(symbol).intersects(&finding.environments) {
            return self.move_name(module, self.outermost_deprecated(symbol));
        }

        let mut direct = here.iter().filter(|at| matches!(at.kind, UseKind::Call(_)));
        let (at, call) =
            direct.find_map(|at| Some((*at, at.call()?))).ok_or("the call is made indirectly")?;
        let fault = self.fault(at)?;
        if self.editor(module).is_touched(fault.range) {
            return Ok(());
        }
        let callables = self.timeline.callables(symbol).iter().map(|(_, callable)| callable);
        if callables
            .flat_map(|callable| &callable.choices)
            .any(|choices| choices.enum_members == EnumMembers::Deprecated)
        {
            return self.repair_arguments(&fault, call);
        }
        let written = self.written(&fault, call)?;
        self.apply_template(&fault, &written).unwrap_or_else(|| {
            Err("no other form of the call is known to do the same in every release".into())
        })
    }

    /// A method of a deprecated class moves with its class.
    fn outermost_deprecated(&self, symbol: SymbolId) -> SymbolId {
        let owners = self.timeline.ancestry(symbol);
        let deprecated = owners.take_while(|id| !self.timeline[*id].deprecations.is_empty());
        deprecated.last().unwrap_or(symbol)
    }

    /// A warning comes at a call, but the name may be spelled elsewhere: in an import, in an
    /// assignment, or in another file that passes it on.
    fn move_name(&mut self, module: ModuleId, symbol: SymbolId) -> Repaired {
        let path = self.timeline[symbol].path.as_str();
        if self.timeline[symbol].is_member {
            return Err("a method's successor is not looked for".into());
        }
        for within in [Some(module), None] {
            if let Some(known) = self.moved_names.get(&(within, path)) {
                return known.clone();
            }
            let spellings = self.spellings(within, path);
            if !spellings.is_empty() {
                let outcomes = spellings.into_iter().map(|at| self.move_use(at)).collect_vec();
                let outcome = outcomes.into_iter().collect();
                return self.moved_names.entry((within, path)).or_insert(outcome).clone();
            }
        }
        self.substitutes(symbol, &self.checked.envs)?;
        Err("the name is not written out anywhere that can be edited".into())
    }

    /// The places that spell a name where it is deprecated, in one file or in all.
    fn spellings(&mut self, within: Option<ModuleId>, path: &str) -> Vec<&'a Use> {
        let files =
            within.map_or_else(|| self.uses.values().collect_vec(), |id| vec![&self.uses[&id]]);
        let uses = files.into_iter().flatten().copied().filter(|at| {
            matches!(at.kind, UseKind::Import | UseKind::Read | UseKind::Annotation { .. })
                && self.timeline[at.symbol].path == path
                && (self.timeline.deprecated_in(at.symbol) & &self.checked.envs)
                    .intersects(&self.reach(at))
        });
        let mut uses = uses.collect_vec();
        // A read of a variable that holds the name is repaired where the variable is bound.
        uses.retain(|at| {
            self.fault(at).is_ok_and(|fault| {
                !fault.is_ignored()
                    && (matches!(at.kind, UseKind::Import) || fault.dotted_name().is_ok())
            })
        });
        uses
    }
}
