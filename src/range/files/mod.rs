//! One reader for each kind of file that declares dependencies.

mod conda;
mod flows;
mod keyed;
mod metadata;
mod pipfile;
mod pixi;
mod poetry;
mod pyproject;
mod requirements_file;
pub(super) mod script;
pub(super) mod setup_cfg;
mod setup_py;
pub(super) mod typed;
pub(super) mod uv;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;

pub(super) use metadata::{read as read_metadata, read_wheel};
pub(crate) use poetry::specifiers as poetry_specifiers;
pub(crate) use script::may_have_script_block;

use super::declared::{Declared, Line};
use crate::archive::Archive;
use crate::config::{Overlay, is_dist_info, is_environment_file, is_lock, names_a_package};
use crate::disk;
use crate::source::shown;

/// Chooses the reader by the file's name.
pub(super) fn read(path: &Path, overlay: &Overlay) -> Result<Declared> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    match name.rsplit('.').next().unwrap_or("") {
        "toml" if name == "pixi.toml" => pixi::read(path, overlay),
        "pipfile" => pipfile::read(path, overlay),
        "yml" | "yaml" => conda::read(path, overlay),
        "toml" => pyproject::read(path, overlay),
        "cfg" => setup_cfg::read(path, overlay),
        "py" => setup_py::read(path, overlay),
        "metadata" | "pkg-info" => metadata::read(&overlay.read(path)?),
        "whl" => metadata::read_wheel(path, &Archive::open(path)?),
        "lock" | "json" if !name.contains("requirements") => {
            bail!("{} is not a kind of file that gives a range", shown(path))
        }
        _ => Ok(Declared::new(&shown(path), requirements_file::read_named(path, overlay)?)),
    }
}

/// What a file that was asked for declares. A `pyproject.toml` may be pixi's manifest too.
pub(super) fn read_named(path: &Path, overlay: &Overlay) -> Result<Vec<Declared>> {
    let mut files = vec![read(path, overlay)?];
    if path.ends_with("pyproject.toml") {
        files.push(pixi::read_in_pyproject(path, overlay)?);
    }
    Ok(files)
}

/// A fault becomes a line, which is an error if the file turns out to matter.
fn read_found(path: &Path, overlay: &Overlay, reader: Reader) -> Declared {
    let regular = disk::require_regular(path).with_context(|| disk::cannot_read(path));
    regular.and_then(|_| reader(path, overlay)).unwrap_or_else(|error| {
        // A syntax error says nothing of what a file names. An unread one may name both.
        let is_ours = disk::read_source(path).map_or(true, |file| names_a_package(&file.text));
        let fault = Line::Faulty { cause: format!("{error:#}"), is_ours };
        Declared::new(&shown(path), vec![fault])
    })
}

type Reader = fn(&Path, &Overlay) -> Result<Declared>;

/// The files of a folder that may declare dependencies, by kind.
pub(crate) struct Listing {
    pub(super) folder: PathBuf,
    names: Vec<String>,
}

impl Listing {
    pub(crate) fn of(folder: &Path) -> Self {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let names = names.filter(|name| name == "setup.py" || !name.as_bytes().ends_with(b".py"));
        Self { folder: folder.into(), names: names.sorted().collect() }
    }

    fn paths(&self, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = PathBuf> {
        self.names.iter().filter(move |name| wanted(name)).map(|name| self.folder.join(name))
    }

    pub(super) fn file(&self, name: &str) -> Option<PathBuf> {
        self.paths(|own| own == name).find(|path| !path.is_dir())
    }

    fn manifests(&self) -> impl Iterator<Item = PathBuf> {
        ["pyproject.toml", "setup.cfg", "setup.py"].into_iter().filter_map(|name| self.file(name))
    }

    /// It is built and installed as a package of its own.
    pub(crate) fn is_distribution(&self) -> bool {
        self.manifests().chain(self.metadata()).next().is_some()
    }

    /// Several distributions are installed in it.
    pub(crate) fn is_site(&self) -> bool {
        self.paths(is_dist_info).nth(1).is_some()
    }

    fn metadata(&self) -> Option<PathBuf> {
        let unpacked = self.paths(is_dist_info).exactly_one().ok();
        let unpacked = unpacked.map(|info| info.join("METADATA")).filter(|it| disk::is_there(it));
        unpacked.or_else(|| self.file("PKG-INFO"))
    }

    /// The most authoritative first. Built metadata is last, since an edit does not reach it.
    pub(super) fn read(&self, overlay: &Overlay) -> Vec<Declared> {
        let read = |path: PathBuf| read_found(&path, overlay, read);
        let mut lists = self.file("requirements.txt").map(read).unwrap_or_default();
        for (name, path) in self.other_lists() {
            lists.add_file(&name, shown(&path), read(path).base);
        }
        let own = self.manifests().map(read).chain([lists]).chain(self.metadata().map(read));
        own.chain(self.environments(overlay)).collect()
    }

    /// The files that describe an environment to work in. They count for less than what is
    /// published, and a fault in one that names none of the packages is its own tool's business.
    fn environments(&self, overlay: &Overlay) -> Vec<Declared> {
        let read_with = |path: PathBuf, reader: Reader| {
            let mut declared = read_found(&path, overlay, reader);
            declared.base.retain(|line| !matches!(line, Line::Faulty { is_ours: false, .. }));
            declared
        };
        let is_main = |name: &str| matches!(name, "environment.yml" | "environment.yaml");
        let mut conda =
            self.paths(is_main).next().map(|it| read_with(it, read)).unwrap_or_default();
        for path in self.paths(|name| is_environment_file(name) && !is_main(name)) {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let words = stem.split(['-', '_', '.']);
            let mut words = words.filter(|it| !["environment", "env", "conda"].contains(it));
            let name =
                Some(words.join("-")).filter(|name| !name.is_empty()).unwrap_or(stem.clone());
            conda.add_file(&name, shown(&path), read_with(path, read).base);
        }
        let readers: [(&str, Reader); 3] =
            [("pixi.toml", read), ("pyproject.toml", pixi::read_in_pyproject), ("Pipfile", read)];
        let found =
            readers.into_iter().filter_map(|(name, it)| Some(read_with(self.file(name)?, it)));
        found.chain([conda]).collect()
    }

    /// The most authoritative first. A project that has moved to uv may have kept an old lock.
    pub(super) fn locks(&self) -> Vec<PathBuf> {
        let locks = self.paths(|name| is_lock(name) && !name.ends_with(".py.lock"));
        let rank = |path: &PathBuf| (!path.ends_with("uv.lock"), !path.ends_with("pylock.toml"));
        locks.filter(|path| !path.is_dir()).sorted_by_key(rank).collect()
    }

    /// `requirements-cuda.txt`, `cuda-requirements.txt` and `requirements/cuda.txt` are `cuda`.
    fn other_lists(&self) -> Vec<(String, PathBuf)> {
        let is_list = |name: &str| name.as_bytes().ends_with(b".txt");
        let beside = self.paths(|name| {
            is_list(name) && name.contains("requirements") && name != "requirements.txt"
        });
        let folder = self.paths(|name| name == "requirements").map(|folder| Self::of(&folder));
        let inside = folder.flat_map(|folder| folder.paths(is_list).collect_vec());
        let named = beside.chain(inside).filter(|path| !path.is_dir()).filter_map(|path| {
            let stem = path.file_stem()?.to_str()?;
            let name = Some(stem.replace("requirements", "")).filter(|name| !name.is_empty());
            let name = name.unwrap_or_else(|| stem.into());
            (!name.contains("constraints")).then_some((name, path))
        });
        named.collect()
    }
}
