//! Which modules import which. It keeps reasoning local: a file that no chain of imports connects
//! with another cannot change its findings.

use std::sync::Arc;

use itertools::Itertools;
use ruff_python_ast::name::Name;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{ModuleId, Project};
use crate::memo::Memo;

type Neighbours = FxHashMap<ModuleId, Vec<ModuleId>>;

#[derive(Default)]
pub(super) struct ImportGraph {
    imports: Neighbours,
    importers: Neighbours,
    /// For a module, those that are loaded together with it.
    companions: Memo<ModuleId, Arc<FxHashSet<ModuleId>>>,
}

impl Project {
    fn graph(&self) -> &ImportGraph {
        self.graph.get_or_init(|| {
            let mut graph = ImportGraph::default();
            for (module, file) in self.files() {
                // The last part of a path may be a name in a module, rather than a module.
                let targets = file.outline.imports.iter().filter_map(|import| {
                    let above = import.path.rsplit_once('.').map_or("", |(above, _)| above);
                    self.imported(module, import.level, &import.path)
                        .or_else(|| self.imported(module, import.level, above))
                });
                for target in targets.unique() {
                    graph.imports.entry(module).or_default().push(target);
                    if !self.is_auxiliary(module) || self.is_auxiliary(target) {
                        graph.importers.entry(target).or_default().push(module);
                    }
                }
            }
            graph
        })
    }

    pub(crate) fn imports_directly(&self, from: ModuleId, to: ModuleId) -> bool {
        self.graph().imports.get(&from).is_some_and(|targets| targets.contains(&to))
    }

    /// Whether what one module does to an object can show in another: one of them imports the
    /// other, or a third imports both. A test never affects the library.
    pub(crate) fn can_affect(&self, writer: ModuleId, reader: ModuleId) -> bool {
        if writer == reader {
            return true;
        } else if self.is_auxiliary(writer) && !self.is_auxiliary(reader) {
            return false;
        }
        let graph = self.graph();
        let companions = || Arc::new(closure(&graph.imports, closure(&graph.importers, [writer])));
        let companions = graph.companions.get(&writer, || writer, companions);
        // To import a module runs the packages around it first.
        companions.contains(&reader)
            || self.ancestry(reader).any(|package| {
                package == writer
                    || self[package].is_package() && self.imports_directly(package, writer)
            })
    }

    /// Whether any file assigns a module's global from outside, as in `settings.FAST = True`.
    pub(crate) fn is_assigned_elsewhere(&self, module: ModuleId, name: &str) -> bool {
        self.assigned_globals.get(&module).is_some_and(|names| names.contains(name))
    }

    pub(super) fn find_assigned_globals(&self) -> FxHashMap<ModuleId, FxHashSet<Name>> {
        let mut found: FxHashMap<_, FxHashSet<Name>> = FxHashMap::default();
        for (module, file) in self.files().filter(|(_, file)| !file.outline.stored.is_empty()) {
            let bindings = file.outline.imports.iter().map(|import| {
                let name = import
                    .bound
                    .as_deref()
                    .unwrap_or_else(|| import.path.split('.').next().unwrap_or(""));
                (name, (import.level, if import.bound.is_some() { &import.path } else { name }))
            });
            let bindings: FxHashMap<&str, (u32, &str)> = bindings.collect();
            for (owner, name) in &file.outline.stored {
                let (first, rest) = owner.split_once('.').unwrap_or((owner, ""));
                let target = bindings.get(first).and_then(|(level, path)| {
                    self.imported(module, *level, &format!("{path}.{rest}"))
                });
                if let Some(target) = target {
                    found.entry(target).or_default().insert(name.clone());
                }
            }
        }
        found
    }

    /// Whether a library's users are invited to import the module.
    pub(crate) fn is_public(&self, module: ModuleId) -> bool {
        let mut names = self
            .ancestry(module)
            .take_while(|above| self.is_in_package(*above))
            .map(|above| &self[above].name);
        self.is_in_package(module)
            && !self.is_auxiliary(module)
            && !names.any(|name| name.starts_with('_'))
    }
}

fn closure(
    neighbours: &Neighbours,
    starts: impl IntoIterator<Item = ModuleId>,
) -> FxHashSet<ModuleId> {
    let (mut seen, mut work) = (FxHashSet::default(), starts.into_iter().collect_vec());
    while let Some(module) = work.pop() {
        if seen.insert(module) {
            work.extend(neighbours.get(&module).into_iter().flatten());
        }
    }
    seen
}
