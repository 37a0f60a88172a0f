//! What the project's files rely on in one another, so that no repair takes it away.

use std::path::PathBuf;
use std::sync::OnceLock;

use itertools::Itertools;
use ruff_python_ast::Expr;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Use, UseKind};
use crate::api::SymbolId;
use crate::check::Checked;
use crate::packages::Package;
use crate::project::generated::Imported;
use crate::project::{File, ModuleId};
use crate::syntax::{Nodes, occurrences, words};

/// The calls with which a file is run or imported by its path.
const LOADERS: [&str; 6] = [
    "spec_from_file_location",
    "SourceFileLoader",
    "run_path",
    "load_source",
    "exec(",
    "exec_module",
];

/// Each index is built when it is first needed, in one pass over the project.
pub(super) struct Reliance<'a> {
    pub(super) checked: &'a Checked,
    /// For the name of each module, the files that have it as a word.
    mentions: OnceLock<FxHashMap<&'a str, Vec<ModuleId>>>,
    references: Vec<OnceLock<References<'a>>>,
    /// The modules of the packages that are read as attributes, each with the file that reads it if
    /// that also imports it. A file that does not import it relies on all that do.
    readers: OnceLock<FxHashSet<(Option<ModuleId>, &'a str)>>,
    /// The files that a link in the project leads to.
    link_targets: OnceLock<FxHashSet<PathBuf>>,
    /// The files that load others by their paths.
    loaders: OnceLock<Vec<&'a File>>,
}

/// How one file refers to other code.
struct References<'a> {
    imports: Vec<Imported<'a>>,
    /// For `a.b.c`, the pairs `(a, b)` and `(b, c)`.
    attributes: FxHashSet<(&'a str, &'a str)>,
    strings: Vec<&'a str>,
}

impl<'a> Reliance<'a> {
    pub(super) fn new(checked: &'a Checked) -> Self {
        Self {
            checked,
            mentions: OnceLock::new(),
            references: checked.project.ids().map(|_| OnceLock::new()).collect(),
            readers: OnceLock::new(),
            link_targets: OnceLock::new(),
            loaders: OnceLock::new(),
        }
    }

    /// The other files that have a module's name in their text.
    fn mentioning(&self, module: ModuleId) -> impl Iterator<Item = (ModuleId, &References<'a>)> {
        let project = &self.checked.project;
        let mentions = self.mentions.get_or_init(|| {
            let mut found: FxHashMap<&str, Vec<ModuleId>> =
                project.ids().map(|id| (project[id].name.as_str(), Vec::new())).collect();
            for (id, file) in project.files() {
                for word in words(&file.source.text) {
                    if let Some(files) =
                        found.get_mut(word).filter(|files| files.last() != Some(&id))
                    {
                        files.push(id);
                    }
                }
            }
            found
        });
        let others =
            mentions[project[module].name.as_str()].iter().filter(move |id| **id != module);
        others.map(|id| (*id, self.references(*id)))
    }

    fn references(&self, id: ModuleId) -> &References<'a> {
        self.references[id.index()].get_or_init(|| References::of(self.checked.project.file(id)))
    }

    /// A file that does not parse just now, but may use this name.
    pub(super) fn unreadable_user(&self, name: &str) -> Option<&'a File> {
        let may_use = |text: &str| text.is_empty() || occurrences(text, name).next().is_some();
        let files = self.checked.project.files().map(|(_, file)| file);
        files.filter(|file| may_use(&file.source.text)).find(|file| !file.tree.is_valid())
    }

    /// Whether another file may use a name of this module: it imports the name from here, reads it
    /// as an attribute, or spells it in a string, as `mock.patch` and `getattr` are told to.
    pub(super) fn is_used_elsewhere(&self, module: ModuleId, name: &str) -> bool {
        let project = &self.checked.project;
        let own = project[module].name.as_str();
        // `from . import name` takes it from a package without naming that.
        let children = project.ids().filter(|id| project.ancestry(*id).skip(1).contains(&module));
        let children = project[module].is_package().then_some(children).into_iter().flatten();
        let children =
            children.filter(|id| project[*id].file.is_some()).map(|id| (id, self.references(id)));
        let (dotted, entry_point) = (format!("{own}.{name}"), format!("{own}:{name}"));
        self.unreadable_user(name).is_some()
            || self.mentioning(module).chain(children).any(|(id, references)| {
                let leads_here = |imported: &Imported, path: &str| {
                    project.imported(id, imported.level, path) == Some(module)
                };
                let takes_it = |imported: &Imported| {
                    let (owner, last) =
                        imported.path.rsplit_once('.').unwrap_or(("", &imported.path));
                    [name, "*"].contains(&last) && leads_here(imported, owner)
                };
                let imports = references.imports.iter();
                let mut locals = imports
                    .filter(|imported| leads_here(imported, &imported.path))
                    .map(|imported| imported.local)
                    .peekable();
                let has_module = locals.peek().is_some();
                // As `importlib.import_module` is told to.
                let names_module =
                    references.strings.iter().any(|text| text.rsplit('.').next() == Some(own));
                references.imports.iter().any(takes_it)
                    || names_module && words(&project.file(id).source.text).contains(&name)
                    || locals
                        .chain([own])
                        .any(|local| references.attributes.contains(&(local, name)))
                    || references.strings.iter().any(|text| {
                        has_module && *text == name
                            || text.contains(&dotted)
                            || text.contains(&entry_point)
                    })
            })
    }

    /// Whether some code counts on a file's import of this module of the packages, because it reads
    /// the module as an attribute of its parent. `import cutlass` does not always load `cutlass.utils`.
    pub(super) fn counts_on_import(&self, importer: ModuleId, module: SymbolId) -> bool {
        let Checked { timeline, analysis, envs, .. } = self.checked;
        let readers = self.readers.get_or_init(|| {
            let lazy =
                analysis.record.uses.iter().filter(|at| timeline[at.symbol].lazy.intersects(envs));
            let (imports, others): (Vec<&Use>, Vec<&Use>) =
                lazy.partition(|at| matches!(at.kind, UseKind::Import));
            let place = |at: &Use| (at.site.node.module, timeline[at.symbol].path.as_str());
            let importers: FxHashSet<_> = imports.into_iter().map(place).collect();

            others
                .into_iter()
                .map(place)
                .map(|place| (importers.contains(&place).then_some(place.0), place.1))
                .collect()
        });
        let path = timeline[module].path.as_str();
        readers.contains(&(None, path)) || readers.contains(&(Some(importer), path))
    }

    /// Whether a file is known under a second path, or is run or imported in some way that ignores
    /// the package around it.
    pub(super) fn is_loaded_by_path(&self, module: ModuleId) -> bool {
        let (project, file) = (&self.checked.project, self.checked.project.file(module));
        let name = format!("{}.py", project[module].name);
        let is_named = |text: &&str| text.rsplit(['/', '\\', ' ']).next() == Some(&name);
        let is_named = || {
            self.mentioning(module).any(|(_, references)| references.strings.iter().any(is_named))
        };
        self.is_linked(file)
            || self.is_loaded_from_folder(module)
            || !file.is_init && (is_named() || self.is_imported_bare(module))
    }

    /// Whether a module or package inside a package is also imported by its bare name. That works
    /// once its folder is on the path: beside a script, after `sys.path` is changed, or in pytest.
    pub(super) fn is_imported_bare(&self, module: ModuleId) -> bool {
        let project = &self.checked.project;
        let name = project[module].name.as_str();
        let is_inner = project.ancestry(module).skip(1).any(|outer| project[outer].is_package());
        is_inner
            && Package::from_path(name).is_none()
            && self.mentioning(module).any(|(id, references)| {
                let edits_path = project.file(id).edits_path;
                let sees_folder = edits_path || project[id].parent == project[module].parent;
                let starts_with_it = |path: &str| path.split('.').next() == Some(name);
                let is_another = project.top_level(id, name).is_some_and(|other| {
                    other != module && (!sees_folder || project.ancestry(module).contains(&other))
                });
                let mut imports = references.imports.iter().filter(|imported| imported.level == 0);
                !is_another && imports.any(|imported| starts_with_it(&imported.path))
                    || edits_path && references.strings.iter().any(|text| starts_with_it(text))
            })
    }

    /// A loader that computes its paths may load any file of its own folder, of a folder that it
    /// names, or with a stem that it names.
    fn is_loaded_from_folder(&self, module: ModuleId) -> bool {
        let project = &self.checked.project;
        let loaders = self.loaders.get_or_init(|| {
            let files = project.files().map(|(_, file)| file);
            files
                .filter(|file| LOADERS.iter().any(|call| file.source.text.contains(call)))
                .collect()
        });
        let file = project.file(module);
        let folder = project[module].parent.map_or("", |folder| &project[folder].name);
        loaders.iter().filter(|loader| loader.path != file.path).any(|loader| {
            let text = &loader.source.text;
            let names = |name: &str| {
                let ends = ['"', '\'', '/'];
                text.match_indices(name).any(|(at, _)| {
                    text[..at].ends_with(ends) && text[at + name.len()..].starts_with(ends)
                })
            };
            let lists_files = text.contains("*.py")
                || text.contains("}.py")
                || text.contains("\".py\"")
                || text.contains("'.py'");
            lists_files
                && (loader.path.parent() == file.path.parent()
                    || names(folder)
                    || names(&project[module].name))
        })
    }

    /// Whether a file outside any package is imported with its folder's name, as `folder.file`.
    pub(super) fn is_imported_through_folder(&self, module: ModuleId) -> bool {
        let project = &self.checked.project;
        self.mentioning(module).any(|(id, references)| {
            let mut steps =
                references.imports.iter().flat_map(|imported| imported.steps(project, id));
            steps.any(|(step, name)| step == module && name.contains('.'))
        })
    }

    fn is_linked(&self, file: &File) -> bool {
        let targets = self.link_targets.get_or_init(|| {
            let links = self.checked.project.files().filter(|(_, file)| file.path.is_symlink());
            links.filter_map(|(_, link)| link.path.canonicalize().ok()).collect()
        });
        !targets.is_empty() && file.path.canonicalize().is_ok_and(|path| targets.contains(&path))
    }
}

impl<'a> References<'a> {
    fn of(file: &'a File) -> Self {
        let nodes = Nodes::of(file.body());
        let attributes = nodes.expressions.iter().filter_map(|expression| {
            let node = expression.as_attribute_expr()?;
            let owner = match &*node.value {
                Expr::Name(name) => name.id.as_str(),
                Expr::Attribute(inner) => inner.attr.as_str(),
                _ => return None,
            };
            Some((owner, node.attr.as_str()))
        });
        let strings = nodes.expressions.iter().filter_map(|part| part.as_string_literal_expr());
        Self {
            imports: nodes
                .statements
                .iter()
                .flat_map(|statement| Imported::all(statement))
                .collect(),
            attributes: attributes.collect(),
            strings: strings.map(|text| text.value.to_str()).collect(),
        }
    }
}
