//! A copy of the project for one job to run in, with a home and a temporary folder of its own.
//!
//! Tests write golden files, and libraries keep compiled kernels and timings on disk. In the
//! checkout those would be made-up values, and one release would be handed the kernels of another.
//!
//! What is large, or not the project's own, is linked and not copied. The runner's `workspace.py`
//! replaces such a link with a copy before Python writes through it.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};
use itertools::Itertools;
use tempfile::TempDir;

use super::layout::VENDORED;
use super::revision::link;
use super::{Revision, Subject};
use crate::config::boundary;
use crate::sandbox::Installs;
use crate::source::shown;

/// Past any of these limits the rest is linked, so a copy takes a few seconds at most.
const MOST_ENTRIES: usize = 20_000;
const MOST_BYTES: u64 = 256 << 20;
const LARGEST_FILE: u64 = 4 << 20;
const BULKY_NAMES: [&str; 2] = [".git", "node_modules"];
/// What a virtual environment or a build tool's folder holds.
const BULKY_MARKS: [&str; 4] = ["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt"];
const PYTEST_SETTINGS: [&str; 5] =
    ["pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg"];
/// Downloaded models stay where they are, as these folders below the user's cache.
const MODEL_FOLDERS: [(&str, &str); 2] = [("HF_HOME", "huggingface"), ("TORCH_HOME", "torch")];

pub(super) struct Workspace {
    /// The folder that `copy` stands for.
    pub(super) original: PathBuf,
    pub(super) copy: PathBuf,
    /// Holds the copy and the home. It is the scratch folder with its links resolved.
    pub(super) folder: PathBuf,
    /// It is not in the cache, since the path of a socket in it must be short.
    pub(super) temporary: TempDir,
    scratch: TempDir,
}

impl Workspace {
    pub(super) fn new(
        subject: &Subject,
        revision: Option<&Revision>,
        installs: &Installs,
    ) -> Result<Self> {
        let root = &subject.layout().root;
        let create = || -> Result<Self> {
            let mut needed = vec![root.clone(), env::current_dir()?];
            needed.extend(subject.named_paths().iter().cloned());
            let original = revision.map_or_else(|| top(&needed), |old| old.repository.clone());
            let scratch = installs.scratch()?;
            let folder = scratch.path().canonicalize()?;
            let copy = folder.join("tree").join(original.file_name().unwrap_or("root".as_ref()));
            fs::create_dir(folder.join("home"))?;
            // pytest looks upwards for its settings, and must not find those of the cache's folder.
            if folder.ancestors().any(|above| holds_any(above, &PYTEST_SETTINGS)) {
                fs::write(folder.join("pytest.ini"), "")?;
            }
            let source = |path: &Path| revision.map_or(path.into(), |old| old.place(path));
            let mut copier = Copier {
                source: source(&original),
                target: copy.clone(),
                needed: needed.iter().map(|path| source(path)).collect(),
                root: source(root),
                installs: installs.folder(),
                entries: 0,
                bytes: 0,
            };
            copier.run()?;
            let temporary = tempfile::tempdir()?;
            let workspace = Self { original, copy, folder, temporary, scratch };
            fs::write(workspace.stamp(), "")?;
            Ok(workspace)
        };
        create().with_context(|| format!("cannot make a copy of {} to run in", shown(root)))
    }

    /// Where a path of the working tree is in the copy.
    pub(super) fn place(&self, path: &Path) -> PathBuf {
        let inner = path.strip_prefix(&self.original);
        inner
            .map_or(path.into(), |inner| self.copy.components().chain(inner.components()).collect())
    }

    /// A file that is newer than this one was written by the job.
    pub(super) fn stamp(&self) -> PathBuf {
        self.folder.join("stamp")
    }

    pub(super) fn variables(&self) -> Vec<(&'static str, OsString)> {
        let home = self.folder.join("home");
        let mut variables = vec![
            ("XDG_CACHE_HOME", home.join(".cache").into()),
            ("HOME", home.into()),
            ("TMPDIR", self.temporary.path().into()),
            // `git status` would write the copy's times to the user's index.
            ("GIT_OPTIONAL_LOCKS", "0".into()),
        ];
        let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        if let Some(cache) = cache.or_else(|| Some(env::home_dir()?.join(".cache"))) {
            let unset = MODEL_FOLDERS.iter().filter(|(name, _)| env::var_os(name).is_none());
            variables.extend(unset.map(|(name, folder)| (*name, cache.join(folder).into())));
        }
        variables
    }

    /// Frees the disk as soon as the job has ended, while the other jobs go on.
    pub(super) fn clear(&self) {
        for folder in [&self.scratch, &self.temporary] {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

/// The folder that holds these paths, the first one's repository, and what pytest finds above it.
fn top(paths: &[PathBuf]) -> PathBuf {
    let root = &paths[0];
    let settings = || root.ancestors().find(|above| holds_any(above, &PYTEST_SETTINGS));
    let lowest = boundary(root).or_else(settings).unwrap_or(root);
    let holds_all = |folder: &&Path| paths.iter().all(|path| path.starts_with(folder));
    lowest.ancestors().find(holds_all).unwrap_or(lowest).into()
}

fn holds_any(folder: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| folder.join(name).exists())
}

struct Copier<'a> {
    source: PathBuf,
    target: PathBuf,
    /// These, and the folders above them, are never linked.
    needed: Vec<PathBuf>,
    /// Folders outside this one are linked.
    root: PathBuf,
    installs: &'a Path,
    entries: usize,
    bytes: u64,
}

impl Copier<'_> {
    /// The upper folders come first, so the limits fall on the deepest.
    fn run(&mut self) -> io::Result<()> {
        let mut folders = VecDeque::from([self.source.clone()]);
        while let Some(folder) = folders.pop_front() {
            let listing = fs::read_dir(&folder).ok().filter(|_| self.is_worth_copying(&folder));
            let Some(listing) = listing else {
                link(&folder, &self.place(&folder))?;
                continue;
            };
            fs::create_dir_all(self.place(&folder))?;
            for entry in listing.flatten().sorted_by_key(fs::DirEntry::file_name) {
                let (path, Ok(metadata)) = (entry.path(), entry.metadata()) else { continue };
                self.entries += 1;
                if !metadata.is_dir() {
                    self.add_file(&path, &metadata)?;
                } else if self.is_needed(&path) || !is_cache(&path) {
                    folders.push_back(path);
                }
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, metadata: &fs::Metadata) -> io::Result<()> {
        let place = self.place(path);
        if metadata.is_symlink() {
            // A link within the project must lead to the copy.
            let (source, target) = (self.source.canonicalize()?, path.canonicalize());
            return target.map_or(Ok(()), |target| match target.strip_prefix(source) {
                Ok(inner) => link(&self.target.join(inner), &place),
                Err(_) => link(&target, &place),
            });
        }
        let is_small = metadata.len() <= LARGEST_FILE && self.has_room();
        let is_wanted = self.is_needed(path) || is_small && path.starts_with(&self.root);
        // A file that cannot be read matters only to a test that reads it.
        if is_wanted && metadata.is_file() && fs::File::open(path).is_ok() {
            self.bytes += fs::copy(path, place)?;
            return Ok(());
        }
        link(path, &place)
    }

    fn is_worth_copying(&self, folder: &Path) -> bool {
        let is_bulky = || {
            VENDORED.iter().chain(&BULKY_NAMES).any(|name| folder.ends_with(name))
                || folder == self.installs
                || holds_any(folder, &BULKY_MARKS)
        };
        self.is_needed(folder) || folder.starts_with(&self.root) && self.has_room() && !is_bulky()
    }

    fn is_needed(&self, path: &Path) -> bool {
        path == self.source || self.needed.iter().any(|needed| needed.starts_with(path))
    }

    fn has_room(&self) -> bool {
        self.entries < MOST_ENTRIES && self.bytes < MOST_BYTES
    }

    fn place(&self, path: &Path) -> PathBuf {
        self.target.join(path.strip_prefix(&self.source).unwrap_or(path))
    }
}

/// Such as `.cache` or `__pycache__`. What earlier runs left there is of some other release.
fn is_cache(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name == "__pycache__" || name.starts_with('.') && name.contains("cache")
}
