//! Where the files of an editable install are. Each build backend has its own way to say so.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use regex_lite::Regex;
use serde::Deserialize;

use super::{Distribution, children, text_of};
use crate::packages::Package;

/// `direct_url.json`, which an installer writes for what did not come from an index.
#[derive(Deserialize)]
struct DirectUrl {
    url: String,
    subdirectory: Option<String>,
    dir_info: Option<Folder>,
    vcs_info: Option<Checkout>,
}

#[derive(Deserialize)]
struct Folder {
    #[serde(default)]
    editable: bool,
}

#[derive(Deserialize)]
struct Checkout {
    vcs: String,
    commit_id: String,
}

fn direct_url(info: &Path) -> Option<DirectUrl> {
    serde_json::from_str(&text_of(&info.join("direct_url.json"))?).ok()
}

pub(super) fn project(info: &Path) -> Option<PathBuf> {
    let origin = direct_url(info)?;
    origin.dir_info.filter(|folder| folder.editable)?;
    pep508_rs::VerbatimUrl::parse_url(origin.url).ok()?.raw().to_file_path().ok()
}

/// The installer's arguments for the same build again, if it is a checkout's or a folder's.
pub(super) fn origin(distribution: &Distribution) -> Option<Vec<String>> {
    if let Some(folder) = distribution.editable_project() {
        return Some(vec!["--editable".into(), folder.to_string_lossy().into()]);
    }
    let DirectUrl { url, subdirectory, dir_info, vcs_info } = direct_url(&distribution.info)?;
    let address = match (vcs_info, dir_info) {
        (Some(Checkout { vcs, commit_id }), _) => format!("{vcs}+{url}@{commit_id}"),
        (None, Some(_)) => url,
        // The file of a wheel may be gone, and the index has the same release.
        (None, None) => return None,
    };
    let inner = subdirectory.map(|it| format!("#subdirectory={it}")).unwrap_or_default();
    Some(vec![format!("{} @ {address}{inner}", distribution.name)])
}

/// The folders and files of the top-level packages and modules.
pub(super) fn packages(
    distribution: &Distribution,
    recorded: &[String],
    declared: Option<&[String]>,
) -> Vec<PathBuf> {
    let site = &distribution.site;
    let mut found = Vec::new();
    for name in recorded.iter().filter(|name| !name.contains('/')) {
        let text = || text_of(&site.join(name)).unwrap_or_default();
        if name.starts_with("__editable__") && name.ends_with("_finder.py") {
            found.extend(mapped(&text()));
        } else if Path::new(name).extension().is_some_and(|it| it == "pth") {
            let text = text();
            let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
            for root in lines.map(|line| site.join(line)).filter(|root| root.is_dir()) {
                found.extend(in_root(&root, distribution, declared));
            }
        }
    }
    if let Some(project) = distribution.editable_project().filter(|_| found.is_empty()) {
        found = in_root(&project.join("src"), distribution, declared);
        found.extend(in_root(&project, distribution, declared));
    }
    found.into_iter().unique().collect()
}

/// The entries of `root` that Python would import by one of these names.
pub(super) fn packages_in(root: &Path, names: &[String]) -> Vec<PathBuf> {
    let entries = importable(root).into_iter();
    entries.filter(|(name, _)| names.contains(name)).map(|(_, path)| path).collect()
}

/// The name that a file is imported by.
pub(super) fn module_name(file: &str) -> Option<&str> {
    let is_module = matches!(file.rsplit_once('.'), Some((_, "py" | "so" | "pyd")));
    file.split('.').next().filter(|_| is_module)
}

/// A folder on the path is often the project's root, which also holds its tests and builds.
fn in_root(root: &Path, distribution: &Distribution, declared: Option<&[String]>) -> Vec<PathBuf> {
    if let Some(names) = declared {
        return packages_in(root, names);
    }
    let own = Package::normalize(&distribution.name);
    let (named, others): (Vec<_>, Vec<_>) =
        importable(root).into_iter().partition(|(name, _)| Package::normalize(name) == own);
    let is_package = |(name, path): &(String, PathBuf)| {
        !matches!(name.as_str(), "test" | "tests") && path.join("__init__.py").is_file()
    };
    let chosen =
        if named.is_empty() { others.into_iter().filter(is_package).collect() } else { named };
    chosen.into_iter().map(|(_, path)| path).collect()
}

fn importable(root: &Path) -> Vec<(String, PathBuf)> {
    let entries = children(root).unwrap_or_default().into_iter().filter_map(|path| {
        let file = path.file_name()?.to_str()?;
        let name = if path.is_dir() { file } else { module_name(file)? };
        Some((name.to_owned(), path))
    });
    entries.collect()
}

/// The targets of the `MAPPING` in a finder that setuptools wrote. A module's has no extension.
fn mapped(finder: &str) -> Vec<PathBuf> {
    let line = finder.lines().find(|line| line.starts_with("MAPPING")).unwrap_or("");
    let pair = Regex::new(r#"['"]: (?:'([^']*)'|"([^"]*)")"#).expect("the pattern is valid");
    let targets = pair.captures_iter(line).filter_map(|pair| pair.get(1).or_else(|| pair.get(2)));
    let entries = targets.filter_map(|target| {
        let target = PathBuf::from(target.as_str().replace(r"\\", r"\"));
        Some(packages_in(target.parent()?, &[target.file_name()?.to_str()?.to_owned()]))
    });
    entries.flatten().collect()
}
