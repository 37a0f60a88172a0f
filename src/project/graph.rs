//! Which modules import which. It keeps reasoning local: a file that no chain of imports connects
//! with another cannot change its findings.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use rayon::prelude::*;
use ruff_python_ast::name::Name;
use rustc_hash::{FxHashMap, FxHashSet};

use super::survey::{Import, Survey};
use super::{ModuleId, Project};
use crate::closure::closure;
use crate::memo::Memo;
use crate::syntax::occurrences;

/// Through how many files a module is followed that each takes from the one before.
const PASSING_DEPTH: usize = 16;

/// A module, and an index into its imports.
type Place = (ModuleId, usize);

/// Each list has an entry for each module.
#[derive(Default)]
pub(super) struct ImportGraph {
    imports: Vec<Vec<Import>>,
    /// In the order of the importers.
    importers: Vec<Vec<Place>>,
    /// The same by the name that is taken, for the modules that were asked about.
    importers_by_name: Vec<OnceLock<HashMap<Option<Name>, Vec<Place>>>>,
    /// The modules that each holds as values, and so may read any attribute of.
    held: Vec<Vec<ModuleId>>,
    /// The files that import one of the packages when they are themselves imported.
    eager_users: Vec<ModuleId>,
    /// For each module, its globals that other files assign.
    assigned: FxHashMap<ModuleId, FxHashSet<Name>>,
    /// For a module, those that are loaded together with it.
    companions: Memo<ModuleId, Arc<FxHashSet<ModuleId>>>,
}

impl ImportGraph {
    /// There is a survey for each module.
    pub(super) fn new(project: &Project, mut surveys: Vec<Survey>) -> Self {
        add_passed_modules(&mut surveys);
        for survey in &mut surveys {
            survey.add_listed_modules(project);
        }
        let mut graph = Self {
            importers: vec![Vec::new(); surveys.len()],
            importers_by_name: vec![OnceLock::new(); surveys.len()],
            ..Self::default()
        };
        for (module, survey) in project.ids().zip(surveys) {
            graph.eager_users.extend(survey.is_eager_user.then_some(module));
            for (index, import) in survey.imports.iter().enumerate() {
                graph.importers[import.target.index()].push((import.importer, index));
            }
            for (target, name) in
                survey.assigned.into_iter().filter(|(target, _)| project.binds(module, *target))
            {
                graph.assigned.entry(target).or_default().insert(name);
            }
            let held = survey.imports.iter().filter(|import| import.holds_module());
            graph.held.push(held.map(|import| import.target).unique().collect());
            graph.imports.push(survey.imports);
        }
        graph
    }

    fn importers_of(&self, module: ModuleId) -> impl Iterator<Item = &Import> {
        self.importers[module.index()].iter().map(|place| self.import_at(*place))
    }

    fn import_at(&self, (importer, index): Place) -> &Import {
        &self.imports[importer.index()][index]
    }
}

impl Project {
    /// What a file takes from the project's modules.
    pub(crate) fn imports_of(&self, module: ModuleId) -> &[Import] {
        &self.graph.imports[module.index()]
    }

    /// What the project's files take from a module.
    pub(crate) fn importers_of(&self, module: ModuleId) -> impl Iterator<Item = &Import> {
        self.graph.importers_of(module)
    }

    /// Those of them that take one name, or all names with a `*`.
    pub(crate) fn importers_of_name(
        &self,
        module: ModuleId,
        name: &Name,
    ) -> impl Iterator<Item = &Import> {
        let graph = &self.graph;
        let by_name = graph.importers_by_name[module.index()].get_or_init(|| {
            let places = graph.importers[module.index()].iter().copied();
            places.into_group_map_by(|place| graph.import_at(*place).name.clone())
        });
        let places = [name.clone(), Name::new("*")].map(|name| by_name.get(&Some(name)));
        places.into_iter().flatten().flatten().map(|place| graph.import_at(*place))
    }

    /// The files with the fixtures for a test file, the nearest first.
    pub(crate) fn conftests_above(&self, module: ModuleId) -> impl Iterator<Item = ModuleId> {
        let conftests = self.ancestry(module).filter_map(|folder| self[folder].child("conftest"));
        conftests.filter(|conftest| self[*conftest].file.is_some())
    }

    pub(crate) fn held_by(&self, module: ModuleId) -> &[ModuleId] {
        &self.graph.held[module.index()]
    }

    /// Whether a package offers a module's global through its `__getattr__`.
    ///
    /// ```python
    /// _LAZY = {"softmax": "._kernels"}
    /// def __getattr__(name): return getattr(import_module(_LAZY[name], __name__), name)
    /// ```
    pub(crate) fn is_exported_lazily(&self, module: ModuleId, name: &str) -> bool {
        let importers = self.importers_of(module).map(|import| import.importer).dedup();
        importers.filter(|it| self[*it].is_package() && self.is_public(*it)).any(|package| {
            let text = &self.file(package).source.text;
            let is_quoted = |at: usize| text[..at].ends_with(['"', '\'']);
            text.contains("def __getattr__") && occurrences(text, name).any(is_quoted)
        })
    }

    pub(crate) fn eager_users(&self) -> &[ModuleId] {
        &self.graph.eager_users
    }

    /// The imports that run a module. To import a module runs the packages around it too, unless
    /// the importer is inside those.
    pub(crate) fn imports_running(&self, module: ModuleId) -> impl Iterator<Item = &Import> {
        let imports =
            self.descendants(module).into_iter().flat_map(|inner| self.importers_of(inner));
        // To hold a module as a value does not run it.
        let imports = imports.filter(|import| !import.takes_any_name() || import.spelling == "*");
        imports.filter(move |import| !self.ancestry(import.importer).contains(&module))
    }

    /// Some modules, and all that run one of them when they are themselves imported.
    pub(crate) fn importing_eagerly(&self, modules: &[ModuleId]) -> FxHashSet<ModuleId> {
        closure(modules.iter().copied(), |module| {
            self.imports_running(module).filter(|it| it.is_eager).map(|it| it.importer)
        })
    }

    /// The packages around a module, the outermost first, and then the module.
    pub(crate) fn import_order(&self, module: ModuleId) -> impl Iterator<Item = ModuleId> + use<> {
        let outward = self.ancestry(module).filter(|id| *id == module || self[*id].is_package());
        outward.collect_vec().into_iter().rev()
    }

    /// Some modules, and all whose code may lead to them.
    pub(crate) fn leading_to(
        &self,
        modules: impl IntoIterator<Item = ModuleId>,
    ) -> FxHashSet<ModuleId> {
        closure(modules, |module| {
            let importers = self.graph.importers[module.index()].iter();
            importers.map(|(importer, _)| *importer).dedup().chain(self[module].parent)
        })
    }

    pub(crate) fn imports_directly(&self, from: ModuleId, to: ModuleId) -> bool {
        self.imports_of(from).iter().any(|import| import.target == to)
    }

    /// Whether what one module does to an object can show in another: one of them imports the
    /// other, or a third imports both. A test never affects the library.
    pub(crate) fn can_affect(&self, writer: ModuleId, reader: ModuleId) -> bool {
        if writer == reader {
            return true;
        } else if !self.binds(writer, reader) {
            return false;
        }
        let companions = || {
            let importers = closure([writer], |module| {
                let importers = self.importers_of(module).map(|import| import.importer);
                importers.filter(move |from| self.binds(*from, module))
            });
            Arc::new(closure(importers, |module| {
                self.imports_of(module).iter().map(|it| it.target)
            }))
        };
        // To import a module runs the packages around it first.
        let is_run_before = |package: ModuleId| {
            package == writer
                || self[package].is_package() && self.imports_directly(package, writer)
        };
        self.ancestry(reader).any(is_run_before)
            || self.imports_directly(reader, writer)
            || self.imports_directly(writer, reader)
            || self.graph.companions.get(&writer, || writer, companions).contains(&reader)
    }

    /// Whether a file that binds the module assigns its global from outside, as in `settings.FAST = True`.
    pub(crate) fn is_assigned_elsewhere(&self, module: ModuleId, name: &str) -> bool {
        self.graph.assigned.get(&module).is_some_and(|names| names.contains(name))
    }
}

/// Follows the modules that one file imports and another takes from it.
///
/// ```python
/// from . import _kernels as kernels   # in `__init__.py`
/// from package import kernels         # may read any name of `_kernels`
/// ```
fn add_passed_modules(surveys: &mut [Survey]) {
    let modules = surveys.iter().flat_map(|survey| &survey.imports).filter(|it| it.name.is_none());
    let mut held = modules.map(|it| (it.importer, &it.spelling, it.target)).unique().collect_vec();
    let mut seen: FxHashSet<_> = held.iter().copied().collect();
    let mut added = Vec::new();
    for _ in 0..PASSING_DEPTH {
        let mut by_word: FxHashMap<_, Vec<ModuleId>> = FxHashMap::default();
        for (holder, word, module) in held {
            by_word.entry((holder, word)).or_default().push(module);
        }
        let taken =
            surveys.par_iter().flat_map_iter(|survey| &survey.imports).flat_map_iter(|it| {
                let modules = it.name.as_ref().and_then(|name| by_word.get(&(it.target, name)));
                modules.into_iter().flatten().map(|module| (it.importer, &it.spelling, *module))
            });
        held = taken.collect();
        held.retain(|it| seen.insert(*it));
        if held.is_empty() {
            break;
        }
        added.extend(
            held.iter().map(|(taker, word, module)| Import::of_any_name(*taker, *module, word)),
        );
    }
    for import in added {
        surveys[import.importer.index()].imports.push(import);
    }
}
