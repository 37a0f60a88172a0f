//! One installed distribution, as its installer recorded it.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;
use walkdir::WalkDir;

use super::record::{self, Row};
use super::wheels::is_part_of;
use super::{children, editable, text_of};
use crate::disk;
use crate::metadata;
use crate::packages::Package;
use crate::source::{Location, Source, absolute, shown};

pub(crate) struct Distribution {
    pub(crate) name: String,
    pub(crate) version: String,
    /// The folder that it was installed in.
    pub(crate) site: PathBuf,
    /// Its `METADATA` or `PKG-INFO` file.
    pub(crate) metadata_path: PathBuf,
    pub(crate) metadata: String,
    /// The `.dist-info` or `.egg-info` folder.
    pub(super) info: PathBuf,
}

impl Distribution {
    /// The distribution that an entry of a site-packages folder stands for, if any.
    pub(super) fn at(site: &Path, entry: &Path) -> Option<Self> {
        let (site, info, file) = match entry.extension()?.to_str()? {
            "dist-info" => (site.into(), entry.to_path_buf(), "METADATA"),
            "egg-info" if entry.is_dir() => (site.into(), entry.into(), "PKG-INFO"),
            "egg" if entry.is_dir() => (entry.into(), entry.join("EGG-INFO"), "PKG-INFO"),
            // `setup.py develop` leaves the record beside the sources.
            "egg-link" => {
                let sources = site.join(text_of(entry)?.lines().next()?.trim());
                let stem = |path: &Path| {
                    path.file_stem().map(|it| Package::normalize(&it.to_string_lossy()))
                };
                let info = children(&sources).ok()?.into_iter().find(|path| {
                    path.extension().is_some_and(|it| it == "egg-info") && stem(path) == stem(entry)
                })?;
                (sources, info, "PKG-INFO")
            }
            _ => return None,
        };
        let metadata_path = info.join(file);
        let metadata = text_of(&metadata_path).unwrap_or_default();
        let stem = entry.file_stem()?.to_string_lossy();
        let mut from_folder = stem.split('-');
        let (name, version) = (from_folder.next()?, from_folder.next().unwrap_or(""));
        let field = |key: &str, fallback: &str| {
            metadata::values(&metadata, key).next().unwrap_or_else(|| fallback.to_owned())
        };
        let (name, version) = (field("Name", name), field("Version", version));
        // pip renames a folder to `~...` while it removes it.
        (!stem.starts_with('~')).then_some(Self {
            name,
            version,
            site,
            metadata_path,
            metadata,
            info,
        })
    }

    /// The paths in `RECORD`, relative to the site. `None` if the installer kept no list.
    pub(crate) fn recorded(&self) -> Option<Vec<String>> {
        Some(self.record()?.into_iter().map(|row| row.path).collect())
    }

    pub(super) fn record(&self) -> Option<Vec<Row>> {
        Some(record::rows(&disk::read_source(&self.info.join("RECORD")).ok()?))
    }

    /// Its name and version, for messages.
    pub(super) fn release(&self) -> String {
        format!("{} {}", self.name, self.version)
    }

    /// Without the label of a local build.
    pub(super) fn public_version(&self) -> &str {
        self.version.split('+').next().unwrap_or_default()
    }

    /// The line of its metadata that gives the version.
    pub(crate) fn version_location(&self) -> Location {
        let source = Source::new(shown(&self.metadata_path), self.metadata.clone());
        let start = source.text.find("\nVersion:").map_or(0, |at| at + 1);
        let line = source.text[start..].lines().next().unwrap_or("");
        Location::at(&source, start..start + line.len())
    }

    /// The name of the tool that installed it, in lower case.
    pub(super) fn installer(&self) -> String {
        text_of(&self.info.join("INSTALLER")).unwrap_or_default().trim().to_ascii_lowercase()
    }

    /// Whether its files were unpacked from a wheel as they are.
    pub(super) fn is_from_wheel(&self) -> bool {
        !["conda", "debian", "dpkg", "nix", "rpm"].contains(&self.installer().as_str())
    }

    /// The normalised names of the other wheels of a package that this one requires.
    pub(super) fn parts_required(&self, package: Package, with_extras: bool) -> Vec<String> {
        let lines = metadata::values(&self.metadata, "Requires-Dist");
        let names = lines.filter(|line| with_extras || !line.contains("extra")).map(|line| {
            Package::normalize(
                line.split([' ', '=', '<', '>', '~', ';', '[', '(']).next().unwrap_or(""),
            )
        });
        names.filter(|name| is_part_of(package, name)).unique().collect()
    }

    /// The project's folder, if this is an editable install.
    pub(crate) fn editable_project(&self) -> Option<PathBuf> {
        editable::project(&self.info)
    }

    /// The packages and modules that are its own though `RECORD` does not list their files: those
    /// of an editable install, or of an installer that kept no list.
    pub(crate) fn unrecorded(&self) -> Vec<PathBuf> {
        let declared = self.declared_names();
        match self.recorded() {
            None => editable::packages_in(
                &self.site,
                &declared.unwrap_or_else(|| vec![self.module_name()]),
            ),
            Some(_) if self.editable_project().is_none() => Vec::new(),
            Some(recorded) => editable::packages(self, &recorded, declared.as_deref()),
        }
    }

    /// Every file, recorded or not: its name from the top-level package down, and where it is.
    pub(crate) fn files(&self) -> Vec<(String, PathBuf)> {
        let recorded = self.recorded().unwrap_or_default().into_iter();
        let mut files = recorded.map(|name| (name.clone(), self.site.join(name))).collect_vec();
        for package in self.unrecorded() {
            let (package, mut found) = (absolute(&package), Vec::new());
            let walk = WalkDir::new(&package).sort_by_file_name().into_iter().flatten();
            for entry in walk.filter(|entry| entry.path().is_file()) {
                let inside = package.parent().and_then(|up| entry.path().strip_prefix(up).ok());
                let name = inside.unwrap_or(entry.path()).to_string_lossy().replace('\\', "/");
                found.push((name, entry.into_path()));
            }
            files.extend(found);
        }
        files
    }

    /// Fails if [`Self::files`] would miss some.
    pub(super) fn require_listable(&self) -> Result<()> {
        let entries = self.unrecorded().into_iter().flat_map(WalkDir::new);
        match entries.filter_map(Result::err).find(|error| error.path().is_some_and(Path::is_dir)) {
            Some(error) => {
                let what = disk::cannot_read(error.path().unwrap_or(&self.site));
                bail!("{what}: {}", error.io_error().map(ToString::to_string).unwrap_or_default())
            }
            None => Ok(()),
        }
    }

    /// The top-level names that it can be imported by.
    pub(crate) fn import_names(&self) -> Vec<String> {
        let recorded = self.recorded().unwrap_or_default();
        let recorded = recorded.iter().filter_map(|path| match path.split_once('/') {
            Some((package, _)) => Some(package.to_owned()),
            None => editable::module_name(path).map(str::to_owned),
        });
        let unrecorded = self
            .unrecorded()
            .into_iter()
            .filter_map(|path| Some(path.file_name()?.to_str()?.split('.').next()?.to_owned()));
        let names = recorded.chain(unrecorded).chain(self.declared_names().unwrap_or_default());
        let is_importable = |name: &String| {
            let is_word = name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
            is_word && !name.is_empty() && !name.starts_with("__")
        };
        names.filter(is_importable).sorted().dedup().collect()
    }

    /// Its public packages and modules. Within a namespace, which has no `__init__.py`, they are dotted.
    pub(crate) fn modules(&self) -> Vec<String> {
        let rows = self.record().unwrap_or_default().into_iter().filter(Row::is_shipped);
        let paths = rows.map(|row| row.path).collect_vec();
        let packages =
            paths.iter().filter_map(|path| path.strip_suffix("/__init__.py")).collect_vec();
        let is_outermost = |path: &&str| {
            packages
                .iter()
                .all(|other| !path.strip_prefix(other).is_some_and(|it| it.starts_with('/')))
        };
        let files = paths
            .iter()
            .filter(|path| !path.contains('/'))
            .filter_map(|it| editable::module_name(it));
        let names = packages
            .iter()
            .copied()
            .filter(is_outermost)
            .chain(files)
            .map(|path| path.replace('/', "."));
        let is_public = |name: &String| {
            name.split('.').all(|part| {
                ruff_python_stdlib::identifiers::is_identifier(part) && !part.starts_with('_')
            })
        };
        names.filter(is_public).sorted().dedup().collect()
    }

    /// Whether it holds the module `name`, which may be dotted, as namespace packages need.
    pub(super) fn provides(&self, name: &str) -> bool {
        if !name.contains('.') {
            return self.import_names().iter().any(|own| own == name);
        }
        let path = name.replace('.', "/");
        let holds =
            |file: &str| file.strip_prefix(&path).is_some_and(|it| it.starts_with(['/', '.']));
        self.files().iter().any(|(file, _)| holds(file))
    }

    fn declared_names(&self) -> Option<Vec<String>> {
        let text = text_of(&self.info.join("top_level.txt"))?;
        Some(text.split_whitespace().map(str::to_owned).collect())
    }

    fn module_name(&self) -> String {
        Package::normalize(&self.name).replace('-', "_")
    }
}
