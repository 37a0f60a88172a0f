//! Finds the Python files to report on, and those that give them context.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ignore::WalkBuilder;
use itertools::Itertools;

use crate::source::{absolute, shown};

pub(super) struct Found {
    pub(super) root: PathBuf,
    /// Absolute and sorted, each with whether it was asked about.
    pub(super) files: Vec<(PathBuf, bool)>,
}

pub(super) fn find(paths: &[PathBuf], root: Option<&Path>) -> Result<Found> {
    let paths = paths.iter().map(|path| absolute(path)).collect_vec();
    let mut files = BTreeMap::new();
    for path in &paths {
        let kind = path.metadata().with_context(|| format!("cannot read {}", shown(path)))?;
        if kind.is_dir() {
            for file in walk(path, |_| true) {
                files.insert(file.with_context(|| format!("cannot read {}", shown(path)))?, true);
            }
        } else if kind.is_file() && path.extension().is_none_or(|extension| extension == "py") {
            files.insert(path.clone(), true);
        } else {
            bail!("{} is not a Python file; a requirements file goes after --range", shown(path));
        }
    }
    if files.is_empty() {
        bail!("found no Python file in {}", paths.iter().map(|path| shown(path)).join(", "));
    }

    let holds_all =
        |folder: &&Path| folder.is_dir() && paths.iter().all(|path| path.starts_with(folder));
    let start = root.or_else(|| paths[0].ancestors().find(holds_all)).unwrap_or(&paths[0]);
    // A package is imported from the folder above it.
    let packages = start.ancestors().take_while(|folder| is_package(folder));
    let top = packages.last().unwrap_or(start).to_path_buf();
    if !paths.contains(&top) {
        // With no sign of a project, the folder could be anyone's home: take only what imports.
        let is_project = root.is_some() || is_package(&top);
        for file in walk(&top, move |folder| is_project || is_package(folder)).flatten() {
            files.entry(file).or_insert(false);
        }
    }
    let root = if is_package(&top) { top.parent().unwrap_or(&top) } else { &top };
    Ok(Found { root: root.to_path_buf(), files: files.into_iter().collect() })
}

pub(super) fn installed(package: &Path) -> Result<Found> {
    let entries =
        WalkBuilder::new(package).standard_filters(false).sort_by_file_path(Ord::cmp).build();
    let paths = entries
        .map_ok(ignore::DirEntry::into_path)
        .filter_ok(|path| path.extension().is_some_and(|end| end == "py"));
    let files = paths
        .map_ok(|path| (path, true))
        .try_collect()
        .with_context(|| format!("cannot read {}", shown(package)))?;
    Ok(Found { root: package.with_file_name(""), files })
}

fn is_package(folder: &Path) -> bool {
    folder.join("__init__.py").is_file()
}

/// Leaves out what is hidden or ignored by git, and installed packages.
fn walk(
    folder: &Path,
    enter: impl Fn(&Path) -> bool + Send + Sync + 'static,
) -> impl Iterator<Item = Result<PathBuf, ignore::Error>> {
    let mut builder = WalkBuilder::new(folder);
    builder.filter_entry(move |entry| {
        let is_installed = || {
            ["site-packages", "node_modules", "__pycache__"]
                .iter()
                .any(|name| entry.file_name() == *name)
                || entry.path().join("pyvenv.cfg").exists()
        };
        !entry.file_type().is_some_and(|kind| kind.is_dir())
            || !is_installed() && enter(entry.path())
    });
    builder.build().filter_map_ok(|entry| {
        let is_python = entry.path().extension().is_some_and(|extension| extension == "py");
        let is_file = entry.file_type().is_some_and(|kind| kind.is_file())
            || !entry.path().exists()
            || entry.path().is_file();
        (is_python && is_file).then(|| entry.into_path())
    })
}
