//! Where the project's code is imported from, since nothing of it is built or installed.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use itertools::Itertools;

use crate::config::{Value, boundary, find_root, is_declaration, names_a_package, package_folders};
use crate::disk::read_source;
use crate::packages::Package;
use crate::project::SOURCE_FOLDERS;
use crate::source::absolute;

/// How far below the root a sub-project's `pyproject.toml` is looked for.
const SUB_PROJECT_DEPTH: usize = 4;
pub(super) const VENDORED: [&str; 7] =
    ["3rdparty", "deps", "extern", "external", "third_party", "thirdparty", "vendor"];

pub(super) struct Layout {
    /// Holds all the other folders.
    pub(super) root: PathBuf,
    pub(super) search_path: Vec<PathBuf>,
    /// The packages that a build would install under a name other than their folder's.
    pub(super) mounts: BTreeMap<String, PathBuf>,
    /// The root, the nearest project, and the sub-projects that require the DSL or quack.
    pub(super) projects: Vec<PathBuf>,
    /// The nearest project above the case is the root, and not just a folder with some settings.
    pub(super) is_declared_nearby: bool,
}

impl Layout {
    /// `top` is the folder that the file's dotted name starts from.
    pub(super) fn of_case(file: &Path, top: &Path) -> Self {
        let nearest = find_root(&[file.into()]);
        let root = nearest.as_deref().map(widened);
        let folders = file.ancestors().skip(1);
        let inside = folders.take_while_inclusive(|one| root.is_some_and(|root| root != *one));
        let layout = Self::new(inside.map(above_packages).chain([top]), nearest.as_deref());
        Self { is_declared_nearby: root == nearest.as_deref(), ..layout }
    }

    /// pytest adds the tests' own folders, and `python -m pytest` the working folder.
    pub(super) fn of_tests(paths: &[PathBuf], here: &Path) -> Self {
        let here = [here.to_path_buf()];
        let nearest = find_root(if paths.is_empty() { &here } else { paths });
        let root = nearest.as_deref().map_or(&*here[0], widened);
        let is_related = |folder: &&Path| {
            folder.starts_with(root) || boundary(root).is_some_and(|top| folder.starts_with(top))
        };
        let folders = [root].into_iter().chain(Some(&*here[0]).filter(is_related));
        Self::new(folders.map(above_packages), nearest.as_deref())
    }

    fn new<'a>(folders: impl Iterator<Item = &'a Path>, nearest: Option<&Path>) -> Self {
        let folders = folders.sorted_by_key(|one| Reverse(one.components().count()));
        let mut search_path = folders.map(PathBuf::from).collect_vec();
        let root = search_path.last().cloned().unwrap_or_default();
        let own = [root.clone()].into_iter().chain(nearest.map(PathBuf::from));
        let projects = own.chain(sub_projects(&root)).unique().collect_vec();
        let mut mounts = BTreeMap::new();
        for project in &projects {
            let sources = SOURCE_FOLDERS.map(|name| project.join(name));
            let candidates = [project.clone()].into_iter().chain(sources).chain(found_in(project));
            search_path.extend(candidates.filter(|one| one.is_dir() && above_packages(one) == one));
            for (name, folder) in package_folders(project) {
                if name.is_empty() {
                    search_path.push(folder);
                } else if folder.is_dir() {
                    mounts.insert(name, folder);
                }
            }
        }
        // A folder that only holds a mounted package is no place to import from.
        search_path.retain(|folder| *folder == root || !mounts.values().contains(folder));
        let search_path = search_path.into_iter().unique().collect();
        Self { root, search_path, mounts, projects, is_declared_nearby: true }
    }
}

/// A package's own folder must not be searched: its `typing.py` would hide the standard one.
pub(super) fn above_packages(folder: &Path) -> &Path {
    folder.ancestors().find(|one| !one.join("__init__.py").is_file()).unwrap_or(folder)
}

/// A folder such as `tests/` may have settings or a list of requirements of its own. That does not
/// make it the project, whose code lies further up in the repository.
fn widened(root: &Path) -> &Path {
    let is_tests = root.file_name().is_some_and(|name| name == "tests" || name == "test");
    if is_tests || !requires_a_package(root) { boundary(root).unwrap_or(root) } else { root }
}

fn requires_a_package(folder: &Path) -> bool {
    let folders = [folder.to_path_buf(), folder.join("requirements")];
    let files = folders.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let mut texts = files.filter(|file| is_declaration(file)).flat_map(|file| read_source(&file));
    texts.any(|source| {
        let includes = source.text.lines().any(|line| line.starts_with("-r"));
        includes || names_a_package(&source.text) || source.text.contains("tool.dslcheck")
    })
}

fn sub_projects(root: &Path) -> Vec<PathBuf> {
    // With no sign of a project, the folder could be anyone's home.
    if find_root(&[root.into()]).is_none() {
        return Vec::new();
    }
    let walk = WalkBuilder::new(root).max_depth(Some(SUB_PROJECT_DEPTH)).build().flatten();
    let manifests = walk.filter(|entry| entry.depth() > 1 && entry.file_name() == "pyproject.toml");
    let folders = manifests.filter_map(|entry| Some(entry.path().parent()?.to_path_buf()));
    // A copy of the DSL or of quack would hide the release under test.
    let is_foreign = |folder: &PathBuf| {
        let mut names = folder.strip_prefix(root).into_iter().flatten();
        names.any(|name| VENDORED.iter().any(|vendored| name == *vendored))
            || Package::BASE.iter().any(|package| folder.join(package.module()).is_dir())
    };
    folders.filter(|folder| !is_foreign(folder) && requires_a_package(folder)).sorted().collect()
}

/// The folders in which a build backend is told to find the packages.
fn found_in(project: &Path) -> Vec<PathBuf> {
    let Some(file) = pyproject(project) else { return Vec::new() };
    let settings = ["tool.setuptools.packages.find.where", "tool.maturin.python-source"];
    let values = settings.into_iter().filter_map(|name| file.get(name)?.texts().ok()).flatten();
    values.map(|folder| absolute(&project.join(folder.text))).collect()
}

pub(super) fn pyproject(folder: &Path) -> Option<Value> {
    Value::parse(&read_source(&folder.join("pyproject.toml")).ok()?).ok()
}
