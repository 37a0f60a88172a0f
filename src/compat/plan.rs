//! One round of repairs: hands each finding to the repair for its kind.

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::path::PathBuf;
use std::rc::Rc;

use itertools::Itertools;
use rayon::prelude::*;
use ruff_text_size::TextRange;
use rustc_hash::{FxHashMap, FxHashSet};

use super::adapters::{Adapter, Resolved};
use super::coverage::Coverage;
use super::editor::{Edit, Editor};
use super::files::foreign_owner;
use super::index::FileIndex;
use super::placement::Modules;
use super::reliance::Reliance;
use super::rounds::{Holds, Progress};
use super::unused;
use crate::analysis::{Call, Use, UseKind};
use crate::api::{SymbolId, Timeline};
use crate::check::Checked;
use crate::finding::{Finding, Rule};
use crate::packages::{EnvSet, Package};
use crate::project::{File, ModuleId};
use crate::snapshots::Key;
use crate::source::Location;
use crate::syntax::Surroundings;

/// Why something is left as it is, in words for the user.
pub(super) type Refusal = String;
pub(super) type Repaired = Result<(), Refusal>;

pub(super) const BY_HAND: &str = "it needs an edit by hand";

pub(super) struct Plan<'a> {
    pub(super) checked: &'a Checked,
    pub(super) timeline: &'a Timeline,
    pub(super) coverage: &'a Coverage,
    pub(super) reliance: Reliance<'a>,
    pub(super) modules: &'a mut Modules,
    pub(super) holds: &'a mut Holds,
    pub(super) progress: &'a mut Progress,
    /// The deprecated names that are to be replaced, each with a file that has a finding for it.
    pub(super) deprecated: FxHashSet<(ModuleId, &'a str)>,
    /// The uses of the packages in each file.
    pub(super) uses: BTreeMap<ModuleId, Vec<&'a Use>>,
    /// The names in the packages that the project assigns where they exist.
    pub(super) patched: FxHashSet<&'a str>,
    /// The packages that an install may lack, each with where it does.
    optional: Vec<(Package, EnvSet)>,
    editors: BTreeMap<ModuleId, Editor<'a>>,
    indexes: FxHashMap<ModuleId, Result<Rc<FileIndex<'a>>, Refusal>>,
    // Many sites ask the same questions, and each is answered once.
    resolved: FxHashMap<Adapter, Result<Rc<Resolved>, Refusal>>,
    substitutes: FxHashMap<(SymbolId, EnvSet), Result<Vec<SymbolId>, Refusal>>,
    pub(super) replaced_members: FxHashMap<(ModuleId, SymbolId), bool>,
    pub(super) moved_names: FxHashMap<(Option<ModuleId>, &'a str), Repaired>,
    pub(super) made_classes: FxHashMap<Key, bool>,
    pub(super) version_tests: FxHashSet<(ModuleId, TextRange)>,
}

/// A use of the packages that must be made to work.
#[derive(Clone)]
pub(super) struct Fault<'a> {
    pub(super) symbol: SymbolId,
    /// The dotted name, or the name in an import statement.
    pub(super) range: TextRange,
    pub(super) module: ModuleId,
    pub(super) file: &'a File,
    pub(super) index: Rc<FileIndex<'a>>,
    pub(super) around: Rc<Surroundings<'a>>,
    /// Where the line can run and must work after the repair.
    pub(super) needed: EnvSet,
    /// Where the file must keep working, whether or not this line runs there.
    pub(super) kept: EnvSet,
}

impl<'a> Fault<'a> {
    /// The call of the dotted name at `callee`, if that name stands for one thing.
    pub(super) fn call_at(&self, callee: TextRange) -> Option<(SymbolId, &'a Call)> {
        let calls =
            self.index.uses_at(callee).iter().filter_map(|at| Some((at.symbol, at.call()?)));
        calls.dedup().exactly_one().ok()
    }

    /// The fault of another name in the same file, which must work wherever this one must.
    pub(super) fn at(&self, symbol: SymbolId, range: TextRange) -> Self {
        Self {
            symbol,
            range,
            around: Surroundings::of(self.file.body(), range).into(),
            ..self.clone()
        }
    }
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        checked: &'a Checked,
        coverage: &'a Coverage,
        modules: &'a mut Modules,
        holds: &'a mut Holds,
        progress: &'a mut Progress,
    ) -> Self {
        let uses = checked.analysis.record.uses.iter().into_group_map_by(|at| at.site.node.module);
        let patches = uses.values().flatten().filter(|at| {
            let reach = || checked.analysis.reach.of(&at.site).possible;
            matches!(at.kind, UseKind::Patch)
                && reach().intersects(&checked.timeline[at.symbol].present)
        });
        let scopes = checked.scopes.iter();
        let optional =
            scopes.flat_map(|it| it.range.optional_packages(&checked.timeline, &it.envs));
        Self {
            patched: patches.map(|at| checked.timeline[at.symbol].path.as_str()).collect(),
            checked,
            timeline: &checked.timeline,
            coverage,
            reliance: Reliance::new(checked),
            modules,
            holds,
            progress,
            deprecated: FxHashSet::default(),
            uses: uses.into_iter().collect(),
            optional: optional.collect(),
            editors: BTreeMap::new(),
            indexes: FxHashMap::default(),
            resolved: FxHashMap::default(),
            substitutes: FxHashMap::default(),
            replaced_members: FxHashMap::default(),
            moved_names: FxHashMap::default(),
            made_classes: FxHashMap::default(),
            version_tests: FxHashSet::default(),
        }
    }

    /// Returns the wanted findings that it leaves, by index, with the reason.
    pub(super) fn repair_all(
        &mut self,
        is_wanted: impl Fn(&Finding) -> bool,
    ) -> BTreeMap<usize, Refusal> {
        let project = &self.checked.project;
        let files: FxHashMap<&str, ModuleId> =
            project.files().map(|(id, file)| (&*file.source.path, id)).collect();
        let (mut wanted, mut refusals) = (Vec::new(), BTreeMap::new());
        for (index, finding) in
            self.checked.findings.iter().enumerate().filter(|(_, finding)| is_wanted(finding))
        {
            match files.get(finding.location.source.path.as_str()) {
                Some(module) => wanted.push((index, *module, finding)),
                None => drop(refusals.insert(index, by_hand(finding))),
            }
        }
        // A library goes first, so that its tests find its module in place.
        wanted.sort_by_key(|(_, id, _)| project.is_auxiliary(*id) || !project.is_in_package(*id));
        let repairable = wanted.iter().filter(|(.., finding)| finding.rule.has_repairs());
        self.index_all(repairable.map(|(_, module, _)| *module).unique());
        let deprecated = wanted.iter().filter(|(.., finding)| finding.rule == Rule::Deprecated);
        self.deprecated =
            deprecated.map(|(_, module, finding)| (*module, &*finding.symbol)).collect();
        let is_guarded = |at: &&Use| at.site.guard.as_ref().is_some_and(|it| it.outcome.is_some());
        let guarded = self.uses.iter().filter(|(_, uses)| uses.iter().any(is_guarded));
        let guarded: FxHashSet<ModuleId> = guarded.map(|(module, _)| *module).collect();
        for (_, module, finding) in wanted.iter().filter(|(_, module, finding)| {
            finding.rule != Rule::Deprecated && guarded.contains(module)
        }) {
            self.remove_version_test(*module, finding);
        }
        let sites = wanted.iter().chunk_by(|(_, module, it)| (*module, it.location.range, it.rule));
        for ((module, ..), findings) in &sites {
            let findings = findings.collect_vec();
            if let Err(why) = self.repair(module, findings[0].2) {
                refusals.extend(findings.iter().map(|(index, ..)| (*index, why.clone())));
            }
        }
        self.move_classes_together();
        refusals
    }

    fn repair(&mut self, module: ModuleId, finding: &'a Finding) -> Repaired {
        match finding.rule {
            Rule::Deprecated => return self.repair_deprecation(module, finding),
            Rule::UnsupportedSyntax => return self.repair_static_range(module, finding),
            Rule::BrokenDependency => {
                return Err(format!("the fault is in {}", fault_owner(finding)));
            }
            Rule::MissingMember => {
                return Err("the object has nothing that is known to take its place".into());
            }
            rule if !rule.has_repairs() => return Err(by_hand(finding)),
            _ => {}
        }
        let at = self.use_behind(module, finding)?;
        let fault = self.fault(at)?;
        if !fault.needed.intersects(&finding.environments) {
            return Err("it breaks only where a package cannot be imported".into());
        } else if self.editor(module).is_touched(fault.range) {
            return Ok(());
        }
        match &at.kind {
            UseKind::KernelKeyword(keyword) => self.repair_kernel_keyword(&fault, keyword),
            UseKind::Call(call) if finding.rule == Rule::BadArgument => {
                self.repair_arguments(&fault, call)
            }
            UseKind::Call(call) => self.repair_call(&fault, call),
            _ => self.repair_missing_name(&fault),
        }
    }

    /// The use that an error is about.
    pub(super) fn use_behind(
        &mut self,
        module: ModuleId,
        finding: &Finding,
    ) -> Result<&'a Use, Refusal> {
        let is_meant = |at: &&Use| match at.kind {
            UseKind::KernelKeyword(_) => finding.rule == Rule::BadMethodCall,
            UseKind::Call(_) => !finding.rule.is_absence(),
            UseKind::Import | UseKind::Read | UseKind::Annotation { .. } => {
                finding.rule.is_absence()
            }
            _ => false,
        };
        let index = self.index(module)?;
        let here =
            index.uses_at(finding.location.range).iter().copied().filter(is_meant).collect_vec();
        let is_it = |at: &&&Use| {
            self.timeline[at.symbol].path == finding.symbol
                || matches!(at.kind, UseKind::KernelKeyword(_))
        };
        here.iter().find(is_it).copied().ok_or_else(|| by_hand(finding))
    }

    pub(super) fn fault(&mut self, at: &'a Use) -> Result<Fault<'a>, Refusal> {
        let (module, range) = (at.site.node.module, at.site.range);
        let (index, file) = (self.index(module)?, self.checked.project.file(module));
        let alike = index
            .uses_at(range)
            .iter()
            .filter(|other| discriminant(&other.kind) == discriminant(&at.kind));
        let (same, others): (Vec<&Use>, Vec<&Use>) =
            alike.partition(|other| other.symbol == at.symbol);
        // A module's import also imports each of the packages above it.
        if !others.is_empty() && !matches!(at.kind, UseKind::Import) {
            return Err("the name stands for several things here".into());
        }
        let scope = self.checked.scopes.at(&Location::new(&file.source, range));
        let kept = self.coverage.kept(self.checked, scope);
        let mut working = self.timeline[at.symbol].present.clone();
        if let Some(call) = at.call() {
            working -= &self.timeline.rejecting(at.symbol, &call.shape);
        }
        let must_work = (self.checked.repairable() & &scope.envs) | &(working & &kept);
        let reached = same.iter().fold(EnvSet::EMPTY, |all, other| all | &self.reach(other));
        let around = Surroundings::of(file.body(), range).into();
        Ok(Fault {
            symbol: at.symbol,
            range,
            module,
            file,
            index,
            around,
            needed: reached & &must_work,
            kept,
        })
    }

    /// Where a use may run, also if an optional package is left out. A repair must hold in all of
    /// that, so this errs towards more than the check reports.
    pub(super) fn reach(&self, at: &Use) -> EnvSet {
        let Checked { analysis, timeline, .. } = self.checked;
        let others =
            self.optional.iter().filter(|(package, _)| *package != timeline.entry(at.symbol));
        others.fold(analysis.reach.of(&at.site).possible, |reach, (package, lacking)| {
            timeline.universe().whatever(*package, &(&reach & lacking)) | &reach
        })
    }

    /// Fails for a file that may not be edited.
    pub(super) fn index(&mut self, module: ModuleId) -> Result<Rc<FileIndex<'a>>, Refusal> {
        if !self.indexes.contains_key(&module) {
            let file = self.checked.project.file(module);
            let uses = self.uses.get(&module).cloned().unwrap_or_default();
            let index =
                self.objection(file).map_or_else(|| Ok(FileIndex::new(file, uses).into()), Err);
            self.indexes.insert(module, index);
        }
        self.indexes[&module].clone()
    }

    /// Builds in parallel what [`Self::index`] would build one by one.
    fn index_all(&mut self, modules: impl Iterator<Item = ModuleId>) {
        let (project, uses) = (&self.checked.project, &self.uses);
        let editable = modules.filter(|id| self.objection(project.file(*id)).is_none());
        let index = |id: ModuleId| {
            (id, FileIndex::new(project.file(id), uses.get(&id).cloned().unwrap_or_default()))
        };
        let indexes: Vec<_> = editable.collect_vec().into_par_iter().map(index).collect();
        self.indexes.extend(indexes.into_iter().map(|(id, index)| (id, Ok(index.into()))));
    }

    fn objection(&self, file: &File) -> Option<Refusal> {
        if !file.is_reported {
            Some("the file is not among those that were asked about".into())
        } else if file.is_generated() {
            let frozen = self.modules.get(&file.path).and_then(|module| module.frozen());
            Some(frozen.map_or("no adapter can cover this any more".into(), |why| {
                format!("the module is left as it is, because {why}")
            }))
        } else {
            self.holds
                .files
                .get(&file.path)
                .cloned()
                .or_else(|| foreign_owner(self.checked, &file.path))
        }
    }

    pub(super) fn resolve(&mut self, adapter: &Adapter) -> Result<Rc<Resolved>, Refusal> {
        let resolve = || adapter.resolve(self.checked, self.coverage).map(Rc::new);
        self.resolved.entry(adapter.clone()).or_insert_with(resolve).clone()
    }

    pub(super) fn substitutes(
        &mut self,
        old: SymbolId,
        envs: &EnvSet,
    ) -> Result<Vec<SymbolId>, Refusal> {
        let find = || self.timeline.substitutes(old, envs);
        self.substitutes.entry((old, envs.clone())).or_insert_with(find).clone()
    }

    /// Makes the edits, and notes `what` they do. If others are in their way, the next round will.
    pub(super) fn commit(&mut self, fault: &Fault, edits: Vec<Edit>, what: String) {
        if self.editor(fault.module).apply(edits) {
            self.progress.done.push(what);
        }
    }

    pub(super) fn editor(&mut self, module: ModuleId) -> &mut Editor<'a> {
        let project = &self.checked.project;
        self.editors.entry(module).or_insert_with(|| Editor::new(project.file(module)))
    }

    /// The new text of each file that changes. Once nothing is left to repair, the imports go that
    /// the repairs left unused.
    pub(super) fn finish(self) -> Vec<(PathBuf, String)> {
        let edited = self.editors.into_values().filter_map(Editor::finish).collect_vec();
        if edited.is_empty() {
            unused::remove_imports(&self.reliance, &self.progress.originals)
        } else {
            edited
        }
    }
}

pub(super) fn by_hand(finding: &Finding) -> Refusal {
    finding.help.clone().unwrap_or_else(|| BY_HAND.into())
}

/// An option fails inside the DSL, and anything else inside the package that the code calls.
fn fault_owner(finding: &Finding) -> &'static str {
    Package::from_path(&finding.symbol).map_or("the DSL", Package::short_name)
}
