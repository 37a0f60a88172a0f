//! `[tool.dslcheck]` in `pyproject.toml`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::globs::Globs;
use super::{Overlay, Text, Value, cache_folder, is_cuda, unknown};
use crate::api::Timeline;
use crate::disk;
use crate::finding::Level;
use crate::gpu::{Arch, Declared};
use crate::packages::Package;
use crate::source::{Location, absolute};

const KEYS: [&str; 14] = [
    "arch",
    "baseline",
    "exclude",
    "extras",
    "flavors",
    "groups",
    "overrides",
    "paths",
    "pre",
    "range",
    "rules",
    "signatures",
    "supported",
    "track",
];
const OVERRIDE_KEYS: [&str; 4] = ["arch", "paths", "range", "rules"];

/// A rule's name and its level. `None` turns it off.
type Levels = Vec<(Text, Option<Level>)>;

/// Paths are absolute.
#[derive(Default)]
pub(crate) struct Settings {
    /// Where the file is.
    pub(crate) folder: PathBuf,
    pub(crate) range: Vec<Text>,
    /// The alternatives, each a list of requirements, and the place of the setting.
    pub(crate) supported: Option<(Vec<Vec<Text>>, Location)>,
    pub(crate) extras: Vec<Text>,
    pub(crate) groups: Vec<Text>,
    pub(crate) flavors: Vec<Text>,
    pub(crate) prereleases: bool,
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) exclude: Globs,
    pub(crate) baseline: Option<PathBuf>,
    pub(crate) signatures: Option<PathBuf>,
    /// The packages to check besides the built-in ones, each with the place that names it.
    pub(crate) track: Vec<(Package, Location)>,
    architectures: Vec<Arch>,
    levels: Levels,
    overrides: Vec<Override>,
}

/// What differs for some of the files.
pub(crate) struct Override {
    pub(crate) patterns: Vec<Text>,
    pub(crate) range: Vec<Text>,
    paths: Globs,
    /// The patterns that ask for CUDA sources: by their extension, or by declaring architectures.
    cuda_paths: Globs,
    architectures: Vec<Arch>,
    levels: Levels,
}

impl Settings {
    pub(crate) fn read(root: Option<&Path>) -> Result<Self> {
        Self::read_edited(root, &Overlay::default())
    }

    pub(crate) fn read_edited(root: Option<&Path>, overlay: &Overlay) -> Result<Self> {
        let Some(root) = root else { return Ok(Self::default()) };
        Ok(Self::in_folder(root, overlay)?
            .unwrap_or_else(|| Self { folder: root.into(), ..Self::default() }))
    }

    /// `None` if the folder has no settings of its own.
    pub(super) fn in_folder(folder: &Path, overlay: &Overlay) -> Result<Option<Self>> {
        let path = folder.join("pyproject.toml");
        if !disk::is_there(&path) {
            return Ok(None);
        }
        disk::require_regular(&path).with_context(|| disk::cannot_read(&path))?;
        let source = overlay.read(&path)?;
        if !source.text.contains("dslcheck") {
            return Ok(None);
        }
        Value::parse(&source)?.get("tool.dslcheck").map(|table| Self::of(table, folder)).transpose()
    }

    fn of(table: &Value, folder: &Path) -> Result<Self> {
        table.allow_only(&KEYS)?;
        let resolve = |path: Text| absolute(&folder.join(path.text.replace('\\', "/")));
        let path = |key| table.get(key).map(|value| value.text().map(resolve)).transpose();
        let overrides = table.get("overrides").map_or(&[][..], Value::items);
        Ok(Self {
            folder: folder.into(),
            range: choices(table, "range")?,
            supported: table.get("supported").map(alternatives).transpose()?,
            extras: list(table, "extras")?,
            groups: list(table, "groups")?,
            flavors: choices(table, "flavors")?,
            prereleases: table.get("pre").map_or(Ok(false), Value::flag)?,
            paths: choices(table, "paths")?.into_iter().map(resolve).collect(),
            exclude: Globs::new(folder, &list(table, "exclude")?)?,
            baseline: path("baseline")?,
            signatures: path("signatures")?,
            track: list(table, "track")?.into_iter().map(tracked).try_collect()?,
            architectures: architectures(table)?,
            levels: levels(table)?,
            overrides: overrides.iter().map(|table| Override::of(table, folder)).try_collect()?,
        })
    }

    pub(crate) fn only_signatures(self) -> Self {
        Self { signatures: self.signatures, track: self.track, ..Self::default() }
    }

    /// The built-in releases, and those that were recorded for the project or on this machine.
    pub(crate) fn timeline(&self) -> Result<Timeline> {
        Timeline::load(&self.signature_folders(), &self.tracked())
    }

    pub(crate) fn tracked(&self) -> Vec<Package> {
        self.track.iter().map(|(package, _)| *package).collect()
    }

    /// The folders with recorded releases, the one that wins first.
    pub(crate) fn signature_folders(&self) -> Vec<PathBuf> {
        let cached = cache_folder().map(|cache| cache.join("signatures"));
        self.signatures.iter().cloned().chain(cached).collect()
    }

    /// The overrides that match a file, the one that wins first.
    pub(crate) fn overrides(&self, file: &Path) -> impl Iterator<Item = &Override> {
        self.overrides.iter().rev().filter(move |one| one.paths.matches(file, false))
    }

    /// What a file is compiled for. `asked` stands in for the `arch` setting.
    pub(crate) fn architectures(&self, file: &Path, asked: &[Arch]) -> Vec<Arch> {
        let own = self.overrides(file).map(|one| &one.architectures[..]);
        let declared = own.chain([asked, &self.architectures]).find(|list| !list.is_empty());
        declared.unwrap_or_default().iter().copied().sorted().dedup().collect()
    }

    pub(crate) fn has_own_architectures(&self, file: &Path) -> bool {
        self.overrides(file).any(|one| !one.architectures.is_empty())
    }

    pub(crate) fn names_cuda_file(&self, file: &Path) -> bool {
        self.overrides.iter().any(|one| one.cuda_paths.matches(file, false))
    }

    /// What is said of a rule for a file: its level, or `None` for off.
    pub(crate) fn level(&self, file: &Path, rule: &str) -> Option<&Option<Level>> {
        let mut said = self.overrides(file).flat_map(|one| &one.levels).chain(&self.levels);
        said.find(|(name, _)| name.text == rule).map(|(_, level)| level)
    }

    /// The patterns of overrides that match none of these files.
    pub(crate) fn idle_patterns(&self, files: &[&Path]) -> Vec<&Text> {
        let patterns = self.overrides.iter().flat_map(|one| &one.patterns);
        let is_idle = |pattern: &&Text| {
            Globs::new(&self.folder, [*pattern])
                .is_ok_and(|globs| !files.iter().any(|file| globs.matches(file, false)))
        };
        patterns.filter(|pattern| !pattern.text.starts_with('!')).filter(is_idle).collect()
    }

    pub(crate) fn rule_names(&self) -> impl Iterator<Item = &Text> {
        let all = self.overrides.iter().flat_map(|one| &one.levels).chain(&self.levels);
        all.map(|(name, _)| name)
    }
}

impl Override {
    fn of(table: &Value, folder: &Path) -> Result<Self> {
        table.allow_only(&OVERRIDE_KEYS)?;
        let patterns = choices(table, "paths")?;
        if patterns.is_empty() {
            bail!("{}: an override needs `paths`", table.location);
        }
        let architectures = architectures(table)?;
        let for_cuda = patterns
            .iter()
            .filter(|pattern| !architectures.is_empty() || is_cuda(Path::new(&pattern.text)));
        Ok(Self {
            range: choices(table, "range")?,
            paths: Globs::new(folder, &patterns)?,
            cuda_paths: Globs::new(folder, for_cuda)?,
            architectures,
            levels: levels(table)?,
            patterns,
        })
    }
}

fn list(table: &Value, key: &str) -> Result<Vec<Text>> {
    table.get(key).map_or(Ok(Vec::new()), Value::texts)
}

fn tracked(Text { text, location }: Text) -> Result<(Package, Location)> {
    // The name becomes that of a file, and an argument of the installer.
    if text.parse::<pep508_rs::PackageName>().is_err() || text.is_empty() {
        bail!(
            "{location}: `track` takes the names of distributions, such as `triton`, with no versions"
        );
    }
    Ok((Package::track(&text), location))
}

/// A list that may be absent, but not empty.
fn choices(table: &Value, key: &str) -> Result<Vec<Text>> {
    if let Some(empty) = table.get(key).filter(|value| value.items().is_empty()) {
        bail!("{}: an empty list would leave nothing to check", empty.location);
    }
    list(table, key)
}

/// A flat list is refused, since it could mean one alternative or several.
fn alternatives(setting: &Value) -> Result<(Vec<Vec<Text>>, Location)> {
    if setting.items().is_empty() {
        bail!("{}: an empty list would leave nothing to check", setting.location);
    }
    let alternative = |list: &Value| {
        if !list.is_list() {
            bail!(
                "{}: `supported` takes a list of requirements for each alternative, such as \
                 [[\"nvidia-cutlass-dsl<4.6\"], [\"nvidia-cutlass-dsl>=4.7\", \"quack-kernels>=0.6\"]]",
                list.location
            );
        } else if list.items().is_empty() {
            bail!("{}: an alternative of `supported` needs a requirement", list.location);
        }
        list.texts()
    };
    Ok((setting.items().iter().map(alternative).try_collect()?, setting.location.clone()))
}

fn architectures(table: &Value) -> Result<Vec<Arch>> {
    choices(table, "arch")?.iter().map(|name| name.parse::<Declared>().map(Arch::from)).collect()
}

fn levels(table: &Value) -> Result<Levels> {
    let level = |(rule, value): &(Text, Value)| {
        let Text { text, location } = value.text()?;
        let level = match &*text {
            "error" => Some(Level::Error),
            "warning" => Some(Level::Warning),
            "off" => None,
            _ => bail!("{location}: {}", unknown("level", &text, &["error", "warning", "off"])),
        };
        Ok((rule.clone(), level))
    };
    table.get("rules").map_or(Ok(&[][..]), Value::entries)?.iter().map(level).collect()
}

#[cfg(test)]
mod schema_tests {
    use itertools::Itertools;
    use serde_json::Value;

    use super::{KEYS, OVERRIDE_KEYS};
    use crate::finding::Rule;

    #[test]
    fn the_schema_has_every_key_and_rule() {
        let schema: Value =
            serde_json::from_str(include_str!("../../docs/settings.schema.json")).unwrap();
        let keys =
            |table: &Value| table["properties"].as_object().unwrap().keys().cloned().collect_vec();
        assert_eq!(keys(&schema), KEYS);
        assert_eq!(keys(&schema["properties"]["overrides"]["items"]), OVERRIDE_KEYS);
        let rules = Rule::ALL.iter().filter(|rule| rule.can_be_hidden()).map(|rule| rule.name());
        assert_eq!(
            schema["definitions"]["rules"]["propertyNames"]["enum"],
            rules.collect::<Value>()
        );
    }
}
