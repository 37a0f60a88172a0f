//! What the backends that choose files by path put into a wheel: hatch, flit, Poetry,
//! scikit-build-core, maturin, PDM and uv.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use itertools::iproduct;
use toml::Value;

use super::{Shipped, lookup, strings};
use crate::project::SOURCE_FOLDERS;
use crate::source::absolute;

pub(super) struct Selection {
    folder: PathBuf,
    /// Files and folders that are taken whole, each to a place of its own.
    roots: Vec<PathBuf>,
    /// Patterns of further files to take, and of files to leave out.
    included: Vec<String>,
    excluded: Vec<String>,
    /// The answer for any other file.
    rest: Shipped,
}

impl Selection {
    pub(super) fn unknown() -> Self {
        Self {
            folder: PathBuf::new(),
            roots: Vec::new(),
            included: Vec::new(),
            excluded: Vec::new(),
            rest: Shipped::Unknown,
        }
    }

    /// `backend` is the top-level module of the build backend.
    pub(super) fn read(backend: &str, folder: &Path, pyproject: &Value) -> Self {
        let list = |path: &str| strings(lookup(pyproject, path));
        let mut selection = Self { folder: folder.into(), rest: Shipped::No, ..Self::unknown() };
        let mut modules = [list("project.name"), list("tool.poetry.name")].concat();
        match backend {
            "hatchling" => selection.read_hatch(pyproject),
            "poetry" => selection.read_poetry(pyproject),
            "flit_core" | "flit" | "flit_scm" => {
                modules = first_given([
                    list("tool.flit.module.name"),
                    list("tool.flit.metadata.module"),
                    modules,
                ]);
            }
            "scikit_build_core" => {
                let packages = lookup(pyproject, "tool.scikit-build.wheel.packages");
                let renamed =
                    packages.and_then(Value::as_table).into_iter().flat_map(|table| table.values());
                selection.add_roots(strings(packages));
                selection.add_roots(renamed.flat_map(|path| strings(Some(path))));
                selection.excluded = list("tool.scikit-build.wheel.exclude");
                // CMake installs whatever else it is told to, file by file.
                selection.rest = Shipped::Unknown;
                if packages.is_some() {
                    return selection;
                }
            }
            "maturin" => {
                let native = list("tool.maturin.module-name");
                let tops = native.iter().filter_map(|name| name.split('.').next());
                modules.extend(tops.map(String::from).chain(list("tool.maturin.python-packages")));
                selection.excluded = list("tool.maturin.exclude");
                selection.rest = Shipped::Unknown;
            }
            "pdm" => {
                selection.included = list("tool.pdm.build.includes");
                selection.excluded = list("tool.pdm.build.excludes");
                selection.rest = Shipped::Unknown;
            }
            "uv_build" => {
                modules = first_given([list("tool.uv.build-backend.module-name"), modules]);
                selection.excluded = list("tool.uv.build-backend.wheel-exclude");
            }
            _ => return Self::unknown(),
        }
        if selection.roots.is_empty() && selection.included.is_empty() {
            selection.add_modules(&modules);
        }
        selection
    }

    fn read_hatch(&mut self, pyproject: &Value) {
        // An option of the wheel's own replaces the one for all targets.
        let option = |key: &str| {
            lookup(pyproject, &format!("tool.hatch.build.targets.wheel.{key}"))
                .or_else(|| lookup(pyproject, &format!("tool.hatch.build.{key}")))
        };
        self.add_roots(first_given([strings(option("only-include")), strings(option("packages"))]));
        if self.roots.is_empty() {
            self.included = strings(option("include"));
        }
        self.excluded = strings(option("exclude"));
        if self.roots.is_empty() && self.included.is_empty() && !self.excluded.is_empty() {
            self.included.push("*".into());
        }
        let forced = option("force-include").and_then(Value::as_table);
        let sources = forced.into_iter().flat_map(|table| table.keys());
        let is_code =
            |path: &&String| self.folder.join(path).extension().is_none_or(|end| end == "py");
        let sources: Vec<String> = sources.filter(is_code).cloned().collect();
        if !sources.is_empty() && self.roots.is_empty() && self.included.is_empty() {
            self.add_modules(&strings(lookup(pyproject, "project.name")));
        }
        self.add_roots(sources);
    }

    fn read_poetry(&mut self, pyproject: &Value) {
        let entries = |key: &str| {
            lookup(pyproject, &format!("tool.poetry.{key}"))
                .and_then(Value::as_array)
                .into_iter()
                .flatten()
        };
        let is_for_wheel = |entry: &&Value| {
            entry.get("format").is_none_or(|format| strings(Some(format)).contains(&"wheel".into()))
        };
        for package in entries("packages").filter(is_for_wheel) {
            let text = |key| package.get(key).and_then(Value::as_str);
            let parts: Vec<&str> = text("from").into_iter().chain(text("include")).collect();
            self.included.push(format!("/{}", parts.join("/").trim_start_matches("./")));
        }
        let excluded = entries("exclude").filter_map(Value::as_str);
        self.excluded = excluded.map(|pattern| format!("/{pattern}")).collect();
    }

    fn add_roots(&mut self, paths: impl IntoIterator<Item = String>) {
        let paths = paths.into_iter().map(|path| self.folder.join(path.trim_start_matches('/')));
        self.roots.extend(paths.map(|path| absolute(&path)).collect::<Vec<_>>());
    }

    /// With nothing else to go by, a backend looks for a package or module of the project's name.
    fn add_modules(&mut self, names: &[String]) {
        let places = iproduct!([""].into_iter().chain(SOURCE_FOLDERS), names, ["", ".py"]);
        let paths = places.map(|(above, name, end)| {
            self.folder.join(above).join(name.replace('-', "_").replace('.', "/") + end)
        });
        let found: Vec<PathBuf> = paths.filter(|path| path.exists()).collect();
        if found.is_empty() {
            self.rest = Shipped::Unknown;
        }
        self.roots.extend(found);
    }

    pub(super) fn ships(&self, file: &Path) -> Shipped {
        let root = self.roots.iter().filter(|root| file.starts_with(root)).max();
        let matches = |patterns: &[String]| {
            !patterns.is_empty()
                && self.matcher(patterns).matched_path_or_any_parents(file, false).is_ignore()
        };
        match root {
            // A file that is listed by name is taken whatever the patterns say.
            Some(root) if root == file => Shipped::Yes(root.clone()),
            _ if matches(&self.excluded) => Shipped::No,
            Some(root) => Shipped::Yes(root.clone()),
            None if matches(&self.included) => Shipped::Yes(self.folder.clone()),
            None => self.rest.clone(),
        }
    }

    /// These backends' patterns are those of `.gitignore`, or near enough.
    fn matcher(&self, patterns: &[String]) -> Gitignore {
        let mut builder = GitignoreBuilder::new(&self.folder);
        for pattern in patterns {
            // A pattern that is not well formed fails the project's own build, not this run.
            let _ = builder.add_line(None, pattern);
        }
        builder.build().unwrap_or_else(|_| Gitignore::empty())
    }
}

fn first_given<const N: usize>(lists: [Vec<String>; N]) -> Vec<String> {
    lists.into_iter().find(|list| !list.is_empty()).unwrap_or_default()
}
