//! Reads the settings by which uv installs other releases than the requirements say.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use globset::GlobBuilder;
use itertools::Itertools;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use super::typed::{self, TextOr};
use crate::config::{Overlay, names_a_package};
use crate::disk;
use crate::packages::Package;
use crate::range::Requirement;
use crate::range::requirement::{self, Role};
use crate::source::{Location, Source, absolute};

#[derive(Default)]
pub(in crate::range) struct UvSettings {
    /// Where they stand.
    pub(in crate::range) file: String,
    pub(in crate::range) overrides: Vec<Requirement>,
    /// Overrides of what one package requires, with that package.
    pub(in crate::range) scoped_overrides: Vec<(Package, Requirement)>,
    pub(in crate::range) constraints: Vec<Requirement>,
    /// The packages that come from a repository, a URL or a folder.
    pub(in crate::range) sources: Vec<Requirement>,
    pub(in crate::range) prereleases: bool,
    /// Others install the project as a package, and these settings do not reach them.
    pub(in crate::range) is_library: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Pyproject {
    project: Option<Project>,
    build_system: Option<IgnoredAny>,
    tool: Tools,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Project {
    classifiers: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Tools {
    pub(super) uv: Table,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Table {
    override_dependencies: Vec<Spanned<TextOr<Scoped>>>,
    constraint_dependencies: Vec<Spanned<TextOr<IgnoredAny>>>,
    sources: BTreeMap<Spanned<String>, Origin>,
    prerelease: Option<String>,
    package: Option<bool>,
    workspace: Option<Workspace>,
}

#[derive(Deserialize)]
struct Scoped {
    package: ScopedPackage,
    dependencies: Vec<Spanned<String>>,
}

#[derive(Deserialize)]
struct ScopedPackage {
    name: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Origin {
    Unconditional {
        #[serde(alias = "git", alias = "path")]
        url: String,
        marker: Option<String>,
    },
    /// An index, or a list of sources for different machines.
    Other(IgnoredAny),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Workspace {
    members: Vec<String>,
    exclude: Vec<String>,
}

impl UvSettings {
    /// Those for the project in `folder`. In a workspace, they are those of its `root`.
    pub(in crate::range) fn read(folder: &Path, root: &Path, overlay: &Overlay) -> Result<Self> {
        let telling = |name: &str| {
            read_regular(&root.join(name), overlay)
                .filter(|file| names_a_package(&file.text) || file.text.contains("prerelease"))
                .filter(|file| name == "uv.toml" || file.text.contains("uv"))
                // A fault in a file that names neither package is uv's business.
                .filter(|file| {
                    names_a_package(&file.text) || typed::toml::<IgnoredAny>(file).is_ok()
                })
        };
        let (shared, beside) = (telling("pyproject.toml"), telling("uv.toml"));
        if shared.is_none() && beside.is_none() {
            return Ok(Self::default());
        }
        let own = read_regular(&folder.join("pyproject.toml"), overlay);
        let own: Pyproject = own.and_then(|file| typed::toml(&file).ok()).unwrap_or_default();
        let settings = match (shared, beside) {
            // `uv pip` takes these from a `uv.toml`, but the commands for a project do not.
            (_, Some(file)) if own.project.is_none() => {
                typed::toml::<Table>(&file)?.settings(&file)?
            }
            (Some(file), _) => typed::toml::<Pyproject>(&file)?.tool.uv.settings(&file)?,
            _ => Self::default(),
        };
        let has_script = ["setup.py", "setup.cfg"].iter().any(|it| folder.join(it).is_file());
        let is_built = own.build_system.is_some() || has_script && own.project.is_none();
        let mut classifiers = own.project.iter().flat_map(|project| &project.classifiers);
        let is_private = classifiers.any(|classifier| classifier.starts_with("Private ::"));
        Ok(Self { is_library: own.tool.uv.package.unwrap_or(is_built) && !is_private, ..settings })
    }
}

/// The root of the workspace that has the project in `folder` as a member.
pub(in crate::range) fn workspace_of<'a>(folder: &'a Path, overlay: &Overlay) -> Option<&'a Path> {
    let within_repository = folder.ancestors().take_while_inclusive(|it| !it.join(".git").exists());
    let (root, workspace) = within_repository.skip(1).find_map(|above| {
        let file = read_regular(&above.join("pyproject.toml"), overlay)?;
        let file = Some(file).filter(|file| file.text.contains("workspace"))?;
        Some((above, typed::toml::<Pyproject>(&file).ok()?.tool.uv.workspace?))
    })?;
    let inner = folder.strip_prefix(root).ok()?;
    let matches = |pattern: &String| {
        let pattern = absolute(&root.join(pattern));
        let pattern = pattern.strip_prefix(root).unwrap_or(&pattern).to_string_lossy();
        let glob = GlobBuilder::new(&pattern.replace('\\', "/")).literal_separator(true).build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(inner))
    };
    (workspace.members.iter().any(matches) && !workspace.exclude.iter().any(matches))
        .then_some(root)
}

/// The reader of the requirements reports a file that cannot be read.
fn read_regular(path: &Path, overlay: &Overlay) -> Option<Arc<Source>> {
    disk::require_regular(path).ok().and_then(|_| overlay.read(path).ok())
}

impl Table {
    pub(super) fn settings(&self, source: &Arc<Source>) -> Result<UvSettings> {
        let parse = |text: &str, span| constraint(text, &typed::place(source, span, text));
        let mut settings = UvSettings {
            file: source.path.clone(),
            prereleases: self.prerelease.as_deref() == Some("allow"),
            ..UvSettings::default()
        };
        for item in &self.override_dependencies {
            match item.get_ref() {
                TextOr::Text(text) => settings.overrides.extend(parse(text, item.span())?),
                TextOr::Table(Scoped { package, dependencies }) => {
                    let Some(package) = Package::from_name(&package.name) else { continue };
                    for line in dependencies {
                        let line = parse(line.get_ref(), line.span())?;
                        settings.scoped_overrides.extend(line.map(|line| (package, line)));
                    }
                }
            }
        }
        for item in &self.constraint_dependencies {
            if let TextOr::Text(text) = item.get_ref() {
                settings.constraints.extend(parse(text, item.span())?);
            }
        }
        for (name, origin) in &self.sources {
            if let Origin::Unconditional { url, marker: None } = origin {
                let line = format!("{} @ {url}", name.get_ref());
                settings.sources.extend(constraint(&line, &Location::at(source, name.span()))?);
            }
        }
        Ok(settings)
    }
}

/// None of the settings makes uv install a package that nothing requires.
fn constraint(text: &str, location: &Location) -> Result<Option<Requirement>> {
    if !requirement::names_a_package(text) {
        return Ok(None);
    }
    let line =
        Requirement::parse(text, location).map_err(|cause| anyhow!("{location}: {cause}"))?;
    Ok(line.map(|line| Requirement { role: Role::Constraint, ..line }))
}
