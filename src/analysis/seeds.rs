//! Chooses the **seeds**: the code that runs first, and from which the rest is found.
//!
//! A file that imports a package at its top is about kernels, and all its functions are seeds. One
//! that only names a package somewhere is mostly about other things, and to run it whole would load
//! much of the project. Its seeds are the functions with that name, and their callers in the file.
//!
//! ```python
//! def _cute(): return importlib.import_module("cutlass.cute")   # names a package
//! def softmax(x): return _cute().compile(...)                   # calls one that does
//! def load_weights(path): ...                                   # runs only on demand
//! ```

use itertools::{Either, Itertools};
use rayon::prelude::*;
use ruff_python_ast::name::Name;
use ruff_text_size::TextSize;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Node;
use crate::closure::closure;
use crate::project::{Import, ModuleId, Project, naming_test};
use crate::syntax::{Part, words};

#[derive(Default)]
pub(crate) struct Seeds {
    /// The modules that have any, in order.
    modules: Vec<ModuleId>,
    /// Those of them in which only some functions are seeds.
    selections: FxHashMap<ModuleId, Selection>,
}

struct Selection {
    /// Where its seeds start, and where its other functions do. Both are in order.
    functions: Vec<TextSize>,
    others: Vec<TextSize>,
    /// The words in the seeds, and in the helpers that they and the top level may call in the file.
    words: FxHashSet<Name>,
    /// The modules that those words lead to or that may refuse a release, with the packages around them.
    imported: FxHashSet<ModuleId>,
}

impl Seeds {
    /// Every function of these modules, which must be in order.
    pub(crate) fn whole(modules: Vec<ModuleId>) -> Self {
        Self { modules, ..Self::default() }
    }

    pub(super) fn of_users(project: &Project) -> Self {
        // A fixture may keep a user's tests from running.
        let conftests: FxHashSet<ModuleId> =
            project.users().flat_map(|user| project.conftests_above(user)).collect();
        let modules = project.users().chain(conftests.iter().copied());
        let modules = modules.sorted_unstable().dedup().collect_vec();
        let selections = modules
            .par_iter()
            .filter(|module| !conftests.contains(module) && !project.file(**module).is_whole_user)
            .filter_map(|module| Some((*module, Selection::of(project, *module)?)));
        Self { selections: selections.collect(), modules }
    }

    pub(super) fn modules(&self) -> &[ModuleId] {
        &self.modules
    }

    pub(super) fn has_any_in(&self, module: ModuleId) -> bool {
        self.modules.binary_search(&module).is_ok()
    }

    /// Whether no function of a module is left to be found on demand.
    pub(super) fn is_whole(&self, module: ModuleId) -> bool {
        self.has_any_in(module) && !self.selections.contains_key(&module)
    }

    pub(super) fn contains(&self, function: Node) -> bool {
        match self.selections.get(&function.module) {
            Some(selection) => {
                selection.functions.binary_search(&function.start.unwrap_or_default()).is_ok()
            }
            None => self.has_any_in(function.module),
        }
    }

    /// Parses the functions beside the seeds, since a syntax error in one keeps its whole file from
    /// running.
    pub(super) fn validate_others(&self, project: &Project) {
        for (module, selection) in &self.selections {
            let file = project.file(*module);
            for start in selection.others.iter().filter(|_| file.is_reported) {
                file.tree.validate_function(*start);
            }
        }
    }

    /// What the seeds in a module may take from others.
    pub(super) fn needed_imports<'p>(
        &'p self,
        project: &'p Project,
        module: ModuleId,
    ) -> impl DoubleEndedIterator<Item = &'p Import> {
        let words = self.selections.get(&module).map(|selection| &selection.words);
        let imports = project.imports_of(module).iter();
        imports.filter(move |import| words.is_none_or(|words| words.contains(&import.spelling)))
    }

    /// What the project's files take from the modules that have seeds.
    pub(super) fn importers<'p>(
        &'p self,
        project: &'p Project,
    ) -> impl Iterator<Item = &'p Import> {
        self.modules.iter().flat_map(|module| project.importers_of(*module))
    }

    /// Whether the seeds in one module may read from another that it imports.
    pub(super) fn may_read(&self, importer: ModuleId, target: ModuleId) -> bool {
        match self.selections.get(&importer) {
            Some(selection) => selection.imported.contains(&target),
            None => self.has_any_in(importer),
        }
    }
}

impl Selection {
    /// `None` if only a parser can tell where the file's functions are.
    fn of(project: &Project, module: ModuleId) -> Option<Self> {
        let file = project.file(module);
        let parts = file.tree.outline().parts(&file.source.text)?;
        let Links { referrers, referred } = Links::among(&parts);
        let names_package = naming_test(&file.source.text);
        let naming = parts.iter().positions(|part| names_package(part.text));
        let chosen = closure(naming, |at| referrers[at].iter().copied());

        let is_caller = |part: &Part| !part.is_function && part.may_call();
        let running = chosen.iter().copied().chain(parts.iter().positions(is_caller));
        let read = closure(running, |at| referred[at].iter().copied());
        let read = read.into_iter().filter_map(|at| parts.get(at));
        let read = read.filter(|part| part.is_function || part.may_call());
        let words: FxHashSet<&str> = read.flat_map(|part| words(part.text)).collect();
        let imports = project.imports_of(module).iter();
        let imports = imports.filter(|import| {
            words.contains(import.spelling.as_str())
                || import.is_eager && may_refuse(project, import.target)
        });

        let functions = parts.iter().enumerate().filter(|(_, part)| part.is_function);
        let (functions, others) = functions.partition_map(|(at, part)| {
            if chosen.contains(&at) { Either::Left(part.start) } else { Either::Right(part.start) }
        });
        Some(Self {
            functions,
            others,
            imported: imports.flat_map(|import| project.ancestry(import.target)).collect(),
            words: words.into_iter().map(Name::new).collect(),
        })
    }
}

/// A graph in which each part of a file refers to the names that it spells, and each name to the
/// parts that bind it.
struct Links {
    referrers: Vec<Vec<usize>>,
    referred: Vec<Vec<usize>>,
}

impl Links {
    /// The parts are numbered first, and then the names.
    fn among(parts: &[Part]) -> Self {
        let names = parts.iter().flat_map(|part| &part.names).copied().unique();
        let vertices: FxHashMap<&str, usize> = names.zip(parts.len()..).collect();
        let empty = vec![Vec::new(); parts.len() + vertices.len()];
        let mut links = Self { referrers: empty.clone(), referred: empty };
        for (at, part) in parts.iter().enumerate() {
            let spelled = words(part.text).filter_map(|word| vertices.get(word));
            let spelled = spelled.map(|name| (at, *name));
            for (from, to) in spelled.chain(part.names.iter().map(|name| (vertices[name], at))) {
                links.referred[from].push(to);
                links.referrers[to].push(from);
            }
        }
        links
    }
}

/// Whether a module takes something from a user, itself or by way of a package. Its top level may
/// then raise in some releases, which guards all that imports it.
fn may_refuse(project: &Project, module: ModuleId) -> bool {
    let sources = |module| {
        let imports = project.imports_of(module).iter().filter(|import| import.is_eager);
        imports.map(|import| import.target).dedup()
    };
    let is_user = |module| project[module].file.as_ref().is_some_and(|file| file.is_user);
    sources(module).any(|it| is_user(it) || project[it].is_package() && sources(it).any(is_user))
}
