//! Chooses the files of a large project that are worth parsing.
//!
//! | A file is needed if it | Because it may hold |
//! |---|---|
//! | names one of the packages (a **user**) | uses |
//! | imports a user, or a name that a user defines (a **neighbour**) | uses, and guards |
//! | is imported by a user | helpers, constants and base classes |
//! | imports a neighbour in a `try` | a handler around a chain of imports |
//! | is imported by a user or a neighbour, and imports a neighbour | the way from a guard to a use |
//!
//! An `__init__.py` passes each of these on, as it usually only exports what it imports.

use std::collections::HashMap;

use itertools::Itertools;
use memchr::memmem;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{File, ModuleId, Project};
use crate::config::directive;
use crate::signatures::Package;
use crate::syntax::scan_imports;

/// One name that a file imports from a module of the project.
struct Import<'t> {
    importer: ModuleId,
    target: ModuleId,
    /// `None` if the module itself is imported.
    name: Option<&'t str>,
    bound: &'t str,
}

impl Project {
    /// `None` if every file is needed, since a gate on a declared architecture may be anywhere.
    pub(super) fn needed_files(&self) -> Option<FxHashSet<ModuleId>> {
        let files = self.files().collect_vec();
        if files.par_iter().any(|(_, file)| declares_architectures(file)) {
            return None;
        }
        let scanned: Vec<_> =
            files.par_iter().map(|(module, file)| self.scan(*module, file)).collect();
        let users = files
            .iter()
            .zip(&scanned)
            .filter(|(_, (is_user, _))| *is_user)
            .map(|((module, _), _)| *module);
        let users: FxHashSet<ModuleId> = users.collect();
        let imports = || scanned.iter().flat_map(|(_, imports)| imports);
        let by_target = imports().into_group_map_by(|import| import.target);
        let by_importer = imports().into_group_map_by(|import| import.importer);

        let neighbours = self.neighbours(&users, &by_target);
        let mut needed = neighbours.clone();
        let mut work = users.iter().copied().collect_vec();
        let mut entered = users.clone();
        while let Some(module) = work.pop() {
            for import in by_importer.get(&module).into_iter().flatten() {
                needed.insert(import.target);
                if self[import.target].is_package() && entered.insert(import.target) {
                    work.push(import.target);
                }
            }
        }
        let after_guards = imports().filter(|import| neighbours.contains(&import.importer));
        let after_guards: FxHashSet<ModuleId> = after_guards.map(|import| import.target).collect();
        let ways = imports().filter(|import| neighbours.contains(&import.target));
        needed.extend(
            ways.filter(|import| after_guards.contains(&import.importer) || self.is_tried(import))
                .map(|import| import.importer),
        );
        let packages = needed.iter().flat_map(|module| self.ancestry(*module)).collect_vec();
        needed.extend(packages);
        Some(needed)
    }

    /// Whether the file names one of the packages, and what it imports from the project.
    fn scan<'t>(&self, importer: ModuleId, file: &'t File) -> (bool, Vec<Import<'t>>) {
        let (mut is_user, mut imports) = (names_packages(&file.source.text), Vec::new());
        for statement in scan_imports(&file.source.text) {
            let parent =
                statement.path.and_then(|path| self.imported(importer, statement.level, path));
            for (name, bound) in statement.names() {
                is_user |= statement.level == 0
                    && Package::from_path(statement.path.unwrap_or(name)).is_some();
                let module = match statement.path {
                    Some(_) => parent.and_then(|parent| self[parent].child(name)),
                    None => self.imported(importer, 0, name),
                };
                let import = |target, name| Import { importer, target, name, bound };
                imports.extend(
                    module
                        .map(|target| import(target, None))
                        .or(parent.map(|target| import(target, Some(name)))),
                );
            }
        }
        (is_user, imports)
    }

    /// The users, and the modules that get something of theirs, however often it was passed on.
    fn neighbours(
        &self,
        users: &FxHashSet<ModuleId>,
        by_target: &HashMap<ModuleId, Vec<&Import>>,
    ) -> FxHashSet<ModuleId> {
        let mut passed_on: FxHashMap<ModuleId, FxHashSet<&str>> = FxHashMap::default();
        let mut work = users.iter().copied().collect_vec();
        while let Some(module) = work.pop() {
            let names = passed_on.get(&module).cloned().unwrap_or_default();
            let passes_all = users.contains(&module) || names.contains("*");
            for import in by_target.get(&module).into_iter().flatten() {
                let gets_something = passes_all
                    || match import.name {
                        Some(name) => name == "*" || names.contains(name),
                        None => self[module].is_package(),
                    };
                if gets_something
                    && passed_on.entry(import.importer).or_default().insert(import.bound)
                {
                    work.push(import.importer);
                }
            }
        }
        passed_on.into_keys().chain(users.iter().copied()).collect()
    }

    /// Whether an import comes soon after a `try` or a `suppress`.
    fn is_tried(&self, import: &Import) -> bool {
        let text = &self.file(import.importer).source.text;
        let offset = import.bound.as_ptr().addr() - text.as_ptr().addr();
        text[..offset]
            .lines()
            .rev()
            .take(TRY_DISTANCE)
            .any(|line| line.contains("try:") || line.contains("suppress("))
    }
}

/// How many lines before an import are searched for a `try`.
const TRY_DISTANCE: usize = 12;

/// Whether a text has a directive, or names a package other than in an import statement, as
/// `find_spec("cutlass")` and `version("nvidia-cutlass-dsl")` do. Many projects also have an
/// option with the value `"cutlass"`, which does not count.
fn names_packages(text: &str) -> bool {
    let is_name = |at: usize, module: &str| {
        let (before, after) = (&text[..at], &text[at + module.len()..]);
        let opening = before.strip_suffix(['"', '\'']);
        before.ends_with("nvidia-")
            || before.ends_with("nvidia_")
            || opening.is_some_and(|opening| {
                after.starts_with(['.', '-'])
                    || after.starts_with("_kernels")
                    || opening.trim_end().ends_with('(') && after.starts_with(['"', '\''])
            })
    };
    let mentions =
        |module: &str| memmem::find_iter(text.as_bytes(), module).any(|at| is_name(at, module));
    Package::ALL.iter().any(|package| mentions(package.module()))
        || memmem::find(text.as_bytes(), directive::MARK.as_bytes()).is_some()
}

fn declares_architectures(file: &File) -> bool {
    let text = &file.source.text;
    let mut directives = memmem::find_iter(text.as_bytes(), directive::MARK);
    !file.architectures.is_empty()
        || directives.any(|at| text[at..].lines().next().is_some_and(|line| line.contains("arch")))
}
