//! The places that a range comes from.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use pep440_rs::Version;

use super::declared::{first_fault, select};
use super::files::script;
use super::files::uv::{UvSettings, workspace_of};
use super::requirement::names_a_package;
use super::{Choice, Listing, Notation, Range, Requirement, files, locks};
use crate::archive::Archive;
use crate::config::{Overlay, is_lock};
use crate::disk::is_there;
use crate::installed::{Distribution, Environment, Install};
use crate::packages::{Flavor, Package};
use crate::source::{Location, Source, absolute, shown};

impl Range {
    /// What a folder's own files declare. `is_strict` makes a fault in one an error even if it
    /// does not name the packages, unless another file does.
    pub(crate) fn in_folder(
        listing: &Listing,
        chosen: &[Choice],
        is_strict: bool,
        overlay: &Overlay,
    ) -> Result<Self> {
        let files = listing.read(overlay);
        let range = select(&files, chosen)?;
        match first_fault(&files) {
            Some(fault) if is_strict && !range.is_declared() => bail!("{fault}"),
            _ => Ok(range),
        }
    }

    /// What a folder's files declare, with what uv's settings and the lock files make of that.
    pub(crate) fn of_project(
        listing: &Listing,
        chosen: &[Choice],
        is_strict: bool,
        overlay: &Overlay,
    ) -> Result<Self> {
        let declared = Self::in_folder(listing, chosen, is_strict, overlay)?;
        let folder = &absolute(&listing.folder);
        // A member that names neither package goes with the root of its workspace.
        let is_member = declared.is_declared() && listing.file("pyproject.toml").is_some();
        let workspace = is_member.then(|| workspace_of(folder, overlay)).flatten();
        let locks = workspace.map_or_else(|| listing.locks(), |root| Listing::of(root).locks());
        let has_settings =
            ["pyproject.toml", "uv.toml"].iter().any(|it| listing.file(it).is_some());
        let uv =
            has_settings.then(|| UvSettings::read(folder, workspace.unwrap_or(folder), overlay));
        let range = declared.under(&uv.transpose()?.unwrap_or_default())?;
        range.with_locks(&locks, chosen, overlay)
    }

    /// What a script's own block declares, or else the lock beside it. `None` if that is nothing.
    pub(crate) fn of_script(
        path: &Path,
        source: &Arc<Source>,
        overlay: &Overlay,
    ) -> Result<Option<Self>> {
        let Some((declared, uv)) = script::read(source)? else { return Ok(None) };
        let lock = Some(path.with_added_extension("lock")).filter(|lock| is_there(lock));
        let range =
            select(&[declared], &[])?.under(&uv)?.with_locks(lock.as_slice(), &[], overlay)?;
        Ok((range.is_declared() || range.has_bounds()).then_some(range))
    }

    /// What a file that was asked for declares or locks.
    fn of_file(path: &Path, chosen: &[Choice], overlay: &Overlay) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if is_lock(&name) {
            return locks::read(path, chosen, overlay);
        }
        if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("py"))
            && let Ok(source) = overlay.read(path)
            && let Some(range) = Self::of_script(path, &source, overlay)?
        {
            return Ok(range);
        }
        let files = files::read_named(path, overlay)?;
        let range = select(&files, chosen)?;
        if let Some(fault) = first_fault(&files) {
            bail!("{fault}");
        }
        if name != "pyproject.toml" {
            return Ok(range);
        }
        let folder = &absolute(&path.with_file_name("."));
        let root = workspace_of(folder, overlay).unwrap_or(folder);
        range.under(&UvSettings::read(folder, root, overlay)?)
    }

    /// A `--range` value or a `range` setting: a requirement, or a file or project in `folder`.
    pub(crate) fn named(
        text: &str,
        folder: &Path,
        place: Option<&Location>,
        chosen: &[Choice],
        overlay: &Overlay,
    ) -> Result<Self> {
        let path = folder.join(text);
        if path.is_dir() {
            return Self::of_project(&Listing::of(&path), chosen, true, overlay);
        }
        if path.exists() {
            let mut range = Self::of_file(&path, chosen, overlay)?;
            if range.origins.is_empty() {
                range.origins.push(shown(&path));
            }
            return Ok(range);
        }
        let context = place.map_or("--range".to_string(), ToString::to_string);
        let line = with_package_name(text);
        match Requirement::parse(&line, place.unwrap_or(&nowhere("--range", &line))) {
            Ok(Some(mut requirement)) => {
                if line != text {
                    requirement.notation = Notation::Nameless;
                }
                Ok(Self { origins: vec![line], ..Self::of(vec![requirement]) })
            }
            Err(cause) if names_a_package(&line) => bail!("{context}: {cause}"),
            _ => bail!(
                "{context}: `{text}` is neither a file nor a requirement on any of {}",
                Package::all().join(", ")
            ),
        }
    }

    /// The range of some requirement lines that dslcheck wrote itself.
    pub(crate) fn of_lines(lines: &[String]) -> Self {
        let parse = |line: &String| Requirement::parse(line, &nowhere("advice", line)).ok()?;
        Self::of(lines.iter().filter_map(parse).collect())
    }

    pub(crate) fn of_wheel(path: &Path, archive: &Archive, chosen: &[Choice]) -> Result<Self> {
        select(&[files::read_wheel(path, archive)?], chosen)
    }

    /// The release that a wheel is itself, if that is one of a tracked package.
    pub(crate) fn of_wheel_itself(path: &Path) -> Self {
        let name = shown(path);
        Self::of(Vec::from_iter(Requirement::parse_direct(&name, &nowhere(&name, &name))))
    }

    /// What an installed package requires. A namespace package may have several distributions.
    pub(crate) fn of_distributions(owners: &[&Distribution], chosen: &[Choice]) -> Result<Self> {
        let files: Result<Vec<_>> =
            owners.iter().map(|one| files::read_metadata(&metadata(one))).collect();
        select(&files?, chosen)
    }

    /// Exactly the releases that an import would load.
    pub(crate) fn of_environment(environment: &Environment) -> Result<Self> {
        let installed = environment.records()?;
        let mut range = Self::default();
        for package in Package::all() {
            let Some(Install { loaded, flavors, damage }) = Install::of(package, &installed) else {
                continue;
            };
            let location = loaded.version_location();
            let version = loaded.version.parse::<Version>();
            let version =
                version.with_context(|| format!("{location}: cannot read the version"))?;
            let pin = Requirement::pin(package, version.without_local(), &location);
            range.push(Requirement { cu13: flavors.contains(&Flavor::Cu13), ..pin })?;
            range.damage.extend(damage);
            if package == Package::DSL {
                range.origins.push(format!("installed in {}", shown(&loaded.site)));
                range.installed = Some(flavors);
            }
        }
        if range.installed.is_none() {
            bail!("{} is not installed in {}", Package::DSL, environment.shown());
        }
        Ok(range)
    }
}

/// In a flag or a setting, a bare `>=4.5` or `4.5.2` means the DSL.
pub(super) fn with_package_name(text: &str) -> String {
    if text.starts_with(['<', '>', '=', '!', '~']) {
        format!("{}{text}", Package::DSL)
    } else if text.trim_end_matches(".*").parse::<Version>().is_ok() {
        format!("{}=={text}", Package::DSL)
    } else {
        text.into()
    }
}

fn metadata(distribution: &Distribution) -> Arc<Source> {
    Source::new(shown(&distribution.metadata_path), distribution.metadata.clone())
}

/// The place of a line that is in no file.
fn nowhere(name: &str, line: &str) -> Location {
    Location::at(&Source::new(name, line.into()), 0..line.len())
}
