//! Finds the Python files to report on, and those that give them context.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf, is_separator};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use ignore::WalkBuilder;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::built::is_python;
use crate::archive::Archive;
use crate::config::{SettingsTree, boundary, is_cuda, is_declaration, package_folders};
use crate::disk::{cannot_read, require_regular};
use crate::gpu::Arch;
use crate::source::{absolute, shown};
use crate::syntax::is_notebook;

/// Folders that hold what a tool has put there.
const INSTALLED: [&str; 3] = ["site-packages", "node_modules", "__pycache__"];

pub(crate) struct Search<'a> {
    /// From the command line. With none, the settings choose.
    pub(crate) paths: &'a [PathBuf],
    pub(crate) root: Option<&'a Path>,
    /// Of the named files, take only those that a run with no paths would take.
    pub(crate) force_exclude: bool,
    /// Files to report on, which need not exist.
    pub(crate) added: Vec<&'a Path>,
    /// The other files to read. With `None`, all of the project's.
    pub(crate) neighbours: Option<&'a [PathBuf]>,
    pub(crate) architectures: &'a [Arch],
    /// Take Jupyter notebooks too.
    pub(crate) notebooks: bool,
}

#[derive(Clone)]
pub(crate) struct Listed {
    /// Absolute.
    pub(crate) path: PathBuf,
    pub(crate) is_reported: bool,
    pub(crate) architectures: Vec<Arch>,
    pub(super) has_own_architectures: bool,
    /// The wheel that it is in, and its index there.
    pub(super) member: Option<(Arc<Archive>, usize)>,
}

impl Listed {
    pub(super) fn new(path: PathBuf, architectures: &[Arch]) -> Self {
        Self {
            path,
            is_reported: true,
            architectures: architectures.into(),
            has_own_architectures: false,
            member: None,
        }
    }
}

/// Each list is sorted.
pub(crate) struct Found {
    pub(crate) root: PathBuf,
    pub(crate) files: Vec<Listed>,
    pub(crate) cuda_files: Vec<Listed>,
    pub(super) shipped: Option<Vec<Listed>>,
    /// Folders that are installed under a dotted name which their place does not give them.
    pub(super) mounts: Vec<(String, PathBuf)>,
}

impl Search<'_> {
    pub(crate) fn run(&self, settings: &mut SettingsTree) -> Result<Found> {
        let configured = settings.root.paths.clone();
        let named = self.paths.iter().map(|path| absolute(path)).collect_vec();
        let here = [absolute(Path::new("."))];
        let paths = [&named[..], &configured].into_iter().find(|paths| !paths.is_empty());
        let paths = paths.unwrap_or(&here);
        let top = self.top(paths);

        let is_filtered = self.force_exclude && !named.is_empty();
        let mut files = if is_filtered {
            let whole = [self.root.map_or_else(|| common_folder(paths), Path::to_path_buf)];
            let mut files =
                search(if configured.is_empty() { &whole } else { &configured }, settings)?;
            keep_named(&mut files, &named)?;
            files
        } else {
            search(paths, settings)?
        };
        files.retain(|path, _| self.notebooks || !is_notebook(path));
        for path in &self.added {
            *files.entry(path.into()).or_insert(true) |= !is_filtered;
        }
        if !files.values().contains(&true) && !is_filtered {
            let paths = paths.iter().map(|path| shown(path)).join(", ");
            let but = if files.is_empty() { "" } else { " that is not excluded" };
            bail!("found no Python file in {paths}{but}");
        }

        refuse_lookalikes(&files)?;

        if !files.iter().any(|(path, is_reported)| *is_reported && !is_cuda(path)) {
            files.retain(|_, is_reported| *is_reported);
        } else if !paths.contains(&top) {
            // With no sign of a project, the folder could be anyone's home: take only what imports.
            let is_project = self.root.is_some() || is_package(&top);
            let everything = || walk(&top, &top, move |folder| is_project || is_package(folder));
            for file in self
                .neighbours
                .map_or_else(|| everything().into_iter().flatten().collect(), Vec::from)
            {
                if let Entry::Vacant(entry) = files.entry(file) {
                    // Faulty settings elsewhere are no reason to refuse these files.
                    let _ = settings.read_for(entry.key());
                    entry.insert(false);
                }
            }
        }

        let files = files.into_iter().filter(|(path, is_reported)| *is_reported || !is_cuda(path));
        let listed = files.map(|(path, is_reported)| {
            let own = settings.of(&path);
            let architectures = own.architectures(&path, self.architectures);
            let has_own_architectures = own.has_own_architectures(&path);
            Listed { path, is_reported, architectures, has_own_architectures, member: None }
        });
        let (cuda_files, files) = listed.partition(|file| is_cuda(&file.path));
        let root = if is_package(&top) { top.parent().unwrap_or(&top) } else { &top };
        let mounts = self.root.map(package_folders).unwrap_or_default();
        Ok(Found { root: root.into(), files, cuda_files, shipped: None, mounts })
    }

    /// The folder that holds all the code which the paths may import.
    fn top(&self, paths: &[PathBuf]) -> PathBuf {
        let start = self.root.map_or_else(|| common_folder(paths), Path::to_path_buf);
        // A package is imported from the folder above it.
        let packages = start.ancestors().take_while(|folder| is_package(folder));
        packages.last().unwrap_or(&start).into()
    }
}

/// Files are known by their names as text, so one of the two would go unchecked.
fn refuse_lookalikes(files: &BTreeMap<PathBuf, bool>) -> Result<()> {
    let odd = files.iter().filter(|(path, is_reported)| **is_reported && path.to_str().is_none());
    if let Some(name) = odd.map(|(path, _)| shown(path)).duplicates().next() {
        bail!("several files are called {name}, but for bytes that are not UTF-8; rename them");
    }
    Ok(())
}

fn common_folder(paths: &[PathBuf]) -> PathBuf {
    let holds_all =
        |folder: &&Path| folder.is_dir() && paths.iter().all(|path| path.starts_with(folder));
    paths[0].ancestors().find(holds_all).unwrap_or(&paths[0]).into()
}

/// The files under the paths, and whether to report on each. To name a path lifts its exclusion.
fn search(paths: &[PathBuf], settings: &mut SettingsTree) -> Result<BTreeMap<PathBuf, bool>> {
    let mut listed = Vec::new();
    for path in paths {
        let kind = path.metadata().with_context(|| cannot_read(path))?;
        settings.read_for(path)?;
        if kind.is_dir() {
            let is_lifted = settings.excludes(path, true);
            let found = walk(path, &settings.root.folder, |_| true);
            // Whoever checks a folder that has no Python in it means its CUDA sources.
            let has_only_cuda = found.iter().flatten().all(|file| is_cuda(file));
            for file in found {
                let file = match file {
                    Ok(file) => file,
                    Err(Unreadable { path, cause }) => {
                        settings.read_for(&path)?;
                        if is_lifted || !settings.excludes(&path, path.is_dir()) {
                            bail!("{}: {cause}", cannot_read(&path));
                        }
                        continue;
                    }
                };
                settings.read_for(&file)?;
                let own = settings.of(&file);
                // A sub-project's `paths` choose among its files, unless one of them was named.
                let is_chosen = own.paths.is_empty()
                    || path.starts_with(&own.folder)
                    || own.paths.iter().any(|listed| file.starts_with(listed));
                let is_wanted = is_chosen
                    && (has_only_cuda
                        || !is_cuda(&file)
                        || own.names_cuda_file(&file)
                        || own.paths.contains(&file));
                let is_reported = is_wanted && (is_lifted || !own.exclude.matches(&file, false));
                listed.push((file, is_reported));
            }
        } else if kind.is_file() && (is_source(path) || path.extension().is_none()) {
            listed.push((path.clone(), true));
        } else if path.to_string_lossy().ends_with(".tar.gz") {
            bail!("{} is an archive; unpack it, and name the folder", shown(path));
        } else {
            bail!("{} is not a Python file; a requirements file goes after --range", shown(path));
        }
    }
    // Of a file that is listed twice the map keeps the last, which must be the reported one.
    listed.sort_by_cached_key(|(path, is_reported)| (order_of(path), *is_reported));
    Ok(listed.into_iter().collect())
}

/// Sorts as the path does, but compares many times faster.
fn order_of(path: &Path) -> Vec<u8> {
    let bytes = path.as_os_str().as_encoded_bytes().iter();
    bytes.map(|byte| if is_separator((*byte).into()) { 0 } else { *byte }).collect()
}

/// A change to requirements or settings bears on every file.
fn keep_named(files: &mut BTreeMap<PathBuf, bool>, named: &[PathBuf]) -> Result<()> {
    for path in named {
        path.symlink_metadata().with_context(|| cannot_read(path))?;
    }
    if !named.iter().any(|path| is_declaration(path)) {
        let named: FxHashSet<&Path> = named.iter().map(PathBuf::as_path).collect();
        for (path, is_reported) in files {
            *is_reported &= path.ancestors().any(|above| named.contains(above));
        }
    }
    Ok(())
}

fn is_source(path: &Path) -> bool {
    is_python(path) || is_cuda(path) || is_notebook(path)
}

fn is_package(folder: &Path) -> bool {
    folder.join("__init__.py").is_file()
}

/// A folder that cannot be listed, or a source that is no regular file.
struct Unreadable {
    path: PathBuf,
    cause: String,
}

impl Unreadable {
    fn of(error: ignore::Error, path: PathBuf) -> Self {
        match error {
            ignore::Error::WithPath { path, err } => Self::of(*err, path),
            ignore::Error::WithDepth { err, .. } => Self::of(*err, path),
            other => {
                // The walker's own words would name the path again.
                let cause = path.read_dir().err().map_or(other.to_string(), |it| it.to_string());
                Self { path, cause }
            }
        }
    }
}

/// Leaves out what is hidden or ignored by git, and installed packages.
fn walk(
    folder: &Path,
    root: &Path,
    enter: impl Fn(&Path) -> bool + Send + Sync + 'static,
) -> Vec<Result<PathBuf, Unreadable>> {
    let mut builder = WalkBuilder::new(folder);
    // Ignore files count without git too, but none from outside an unpacked or installed package.
    let top = boundary(folder);
    let is_repository = top.is_some_and(|top| top.join(".git").exists());
    let is_inner =
        top.is_none() && root.is_absolute() && folder != root && folder.starts_with(root);
    builder.require_git(is_repository).git_global(is_repository);
    builder.parents(is_repository || is_inner);
    builder.filter_entry(move |entry| {
        let is_installed = || {
            INSTALLED.iter().any(|name| entry.file_name() == *name)
                || ["pyvenv.cfg", "conda-meta"].iter().any(|mark| entry.path().join(mark).exists())
        };
        !entry.file_type().is_some_and(|kind| kind.is_dir())
            || !is_installed() && enter(entry.path())
    });
    let folder = folder.to_path_buf();
    let tracked = || if is_repository { tracked_but_ignored(&folder) } else { Vec::new() };
    let walked = builder.build().filter_map(|entry| {
        let entry = match entry {
            Ok(entry) => Some(entry).filter(|entry| is_source(entry.path()))?,
            Err(error) => return Some(Err(Unreadable::of(error, folder.clone()))),
        };
        let (is_file, path) = (entry.file_type().is_some_and(|it| it.is_file()), entry.into_path());
        // A broken link is reported when it is read.
        if is_file || !path.exists() {
            return Some(Ok(path));
        }
        match require_regular(&path) {
            Ok(_) => Some(Ok(path)),
            Err(_) if path.is_dir() => None,
            Err(error) => Some(Err(Unreadable { path, cause: error.to_string() })),
        }
    });
    let (mut found, tracked) = rayon::join(|| walked.collect_vec(), tracked);
    found.extend(tracked.into_iter().map(Ok));
    found
}

/// A file that git tracks is part of the project, even if an ignore file matches it. Without git
/// there are none.
fn tracked_but_ignored(folder: &Path) -> Vec<PathBuf> {
    // A repository's settings can name a program as the monitor, and the check runs no code.
    let arguments = [
        "-c",
        "core.fsmonitor=false",
        "ls-files",
        "-z",
        "--cached",
        "--ignored",
        "--exclude-standard",
        "--",
        "*.py",
        "*.ipynb",
        "*.cu",
        "*.cuh",
    ];
    let output = Command::new("git").args(arguments).current_dir(folder).output();
    let listed = output.map(|output| output.stdout).unwrap_or_default();
    let is_shown = |name: &&str| {
        !name.split('/').any(|part| part.starts_with('.') || INSTALLED.contains(&part))
    };
    let names = listed.split(|byte| *byte == 0).filter_map(|name| str::from_utf8(name).ok());
    names.filter(is_shown).map(|name| folder.join(name)).filter(|path| path.is_file()).collect()
}
