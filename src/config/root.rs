//! Finds the folder that a project starts at.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::Value;
use crate::disk::{is_there, read_source};
use crate::packages::Package;
use crate::source::absolute;

pub(crate) const BASELINE_FILE: &str = "dslcheck-baseline.json";

const MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.cfg", "setup.py"];

/// Whether a file's name says that it may hold requirements or settings.
pub(crate) fn is_declaration(path: &Path) -> bool {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let is_list = path.extension().is_some_and(|end| end == "txt" || end == "in")
        && [path, &path.with_file_name("")]
            .map(name)
            .iter()
            .any(|name| name.contains("requirements") || name.contains("constraints"));
    let name = name(path);
    is_list
        || MANIFESTS.contains(&&*name)
        || [BASELINE_FILE, "pixi.toml", "Pipfile", "uv.toml"].contains(&&*name)
        || is_lock(&name)
        || is_environment_file(&name)
}

/// `script.py.lock` is uv's lock for one script.
pub(crate) fn is_lock(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let Some((stem, ending)) = name.rsplit_once('.') else { return false };
    match ending {
        "lock" => {
            ["uv", "poetry", "pdm", "pixi", "pipfile"].contains(&stem)
                || stem.as_bytes().ends_with(b".py")
        }
        "toml" => stem == "pylock" || stem.starts_with("pylock."),
        "yml" | "yaml" => stem.ends_with("conda-lock"),
        _ => false,
    }
}

/// conda's `environment.yml`, and its usual variants, such as `env-cuda.yaml`.
pub(crate) fn is_environment_file(name: &str) -> bool {
    let Some((stem, "yml" | "yaml")) = name.rsplit_once('.') else { return false };
    !is_lock(name)
        && stem.split(['-', '_', '.']).any(|it| ["environment", "env", "conda"].contains(&it))
}

pub(crate) fn is_dist_info(name: &str) -> bool {
    name.ends_with(".dist-info")
}

/// A quick look at a file's text, for any spelling of the name of a tracked package.
pub(crate) fn names_a_package(text: &str) -> bool {
    names_any(text, Package::all())
}

pub(crate) fn names_any(text: &str, mut packages: impl Iterator<Item = Package>) -> bool {
    let text = text.to_ascii_lowercase().replace(['_', '.'], "-");
    packages.any(|package| text.contains(package.name().trim_start_matches("nvidia-")))
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn count_distributions(folder: &Path) -> usize {
    children(folder).filter(|path| is_dist_info(&path.to_string_lossy())).count()
}

/// The nearest folder at or above `path` that nothing further up can speak for: a repository, an
/// unpacked distribution, or a folder of installed ones.
pub(crate) fn boundary(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| {
        let has = |name| folder.join(name).exists();
        // A stray record in a place like `/tmp` does not make it a distribution.
        let holds_code = || path.strip_prefix(folder).is_ok_and(|inner| is_recorded(folder, inner));
        has(".git") || has("PKG-INFO") || count_distributions(folder) > 0 && holds_code()
    })
}

/// Whether some distribution in `folder` may own the path `inner`.
fn is_recorded(folder: &Path, inner: &Path) -> bool {
    let Some(top) = inner.iter().next().map(|name| name.to_string_lossy()) else { return true };
    let mut infos = children(folder).filter(|path| is_dist_info(&path.to_string_lossy()));
    infos.any(|info| {
        let record = read_source(&info.join("RECORD"));
        record.map_or(true, |record| record.text.lines().any(|line| line.starts_with(&*top)))
    })
}

/// The nearest folder above all `paths` that configures dslcheck; else the nearest that requires
/// the DSL, itself or through another package; else the nearest that looks like a project. The search ends at a [`boundary`].
pub(crate) fn find_root(paths: &[PathBuf]) -> Option<PathBuf> {
    let paths: Vec<PathBuf> = paths.iter().map(|path| absolute(path)).collect();
    let holds_all =
        |folder: &&Path| folder.is_dir() && paths.iter().all(|path| path.starts_with(folder));
    let start = paths.first()?.ancestors().find(holds_all)?;
    let top = boundary(start);
    let mut folders = start.ancestors().take_while_inclusive(|at| Some(*at) != top).collect_vec();
    if top.is_some_and(|top| count_distributions(top) > 1 && !top.join(".git").exists()) {
        // An installed package stands alone: its neighbours are not part of it.
        folders.pop();
        return folders.pop().map(Path::to_path_buf);
    }

    let says = |file: &Path, test: fn(&str) -> bool| {
        read_source(file).is_ok_and(|source| test(&source.text))
    };
    let declarations = |folder: &Path| {
        children(folder)
            .chain(children(&folder.join("requirements")))
            .filter(|it| is_declaration(it))
    };
    let configures = |folder: &&&Path| {
        says(&folder.join("pyproject.toml"), |text| text.contains("tool.dslcheck"))
            || is_there(&folder.join(BASELINE_FILE))
    };
    let requires = |folder: &&&Path| {
        let includes = |text: &str| text.lines().any(|line| line.starts_with("-r"));
        declarations(folder).any(|file| says(&file, |text| names_any(text, Package::declaring())))
            || says(&folder.join("requirements.txt"), includes)
    };
    let is_project = |folder: &&&Path| {
        Some(**folder) == top
            || MANIFESTS
                .iter()
                .chain(&["requirements.txt"])
                .any(|file| is_there(&folder.join(file)))
    };
    let root = folders.iter().find(configures);
    let root = root.or_else(|| folders.iter().find(requires));
    root.or_else(|| folders.iter().find(is_project)).map(|folder| folder.to_path_buf())
}

/// The packages that setuptools is told to take from other folders, with those folders.
pub(crate) fn package_folders(root: &Path) -> Vec<(String, PathBuf)> {
    let source = read_source(&root.join("pyproject.toml")).ok();
    let file =
        source.filter(|it| it.text.contains("package-dir")).and_then(|it| Value::parse(&it).ok());
    let table = file.as_ref().and_then(|file| file.get("tool.setuptools.package-dir"));
    let entries = table.and_then(|table| table.entries().ok()).unwrap_or_default().iter();
    let folder = |value: &Value| Some(absolute(&root.join(value.text().ok()?.text)));
    entries.filter_map(|(name, value)| Some((name.text.clone(), folder(value)?))).collect()
}
