//! The places that a range comes from.

use std::path::Path;

use anyhow::{Context, Result, bail};
use pep440_rs::Version;

use super::declared::{first_fault, select};
use super::requirement::names_a_package;
use super::{Choice, Listing, Notation, Range, Requirement, files};
use crate::archive::Archive;
use crate::config::Overlay;
use crate::installed::{Distribution, Environment};
use crate::packages::{Flavor, Package};
use crate::source::{Location, Source, shown};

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
            return Self::in_folder(&Listing::of(&path), chosen, true, overlay);
        }
        if path.exists() {
            let files = [files::read(&path, overlay)?];
            let mut range = select(&files, chosen)?;
            if let Some(fault) = first_fault(&files) {
                bail!("{fault}");
            }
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
                "{context}: `{text}` is neither a file nor a requirement on {} or {}",
                Package::Dsl,
                Package::Quack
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

    /// What an installed package requires. A namespace package may have several distributions.
    pub(crate) fn of_distributions(owners: &[&Distribution], chosen: &[Choice]) -> Result<Self> {
        let files: Result<Vec<_>> =
            owners.iter().map(|one| files::read_metadata(&metadata(one))).collect();
        select(&files?, chosen)
    }

    /// Exactly the releases that are installed.
    pub(crate) fn of_environment(environment: &Environment, all: &[Distribution]) -> Result<Self> {
        let find = |name: &str| all.iter().find(|one| Package::normalize(&one.name) == name);
        let library = |part: &str| find(&format!("{}-libs-{part}", Package::Dsl));
        let Some(dsl) = find(Package::Dsl.name()).or_else(|| library("base")) else {
            bail!("{} is not installed in {}", Package::Dsl, environment.shown());
        };
        let is_cu13 = library("cu13").is_some();
        let pin = |package: Package, installed: &Distribution| -> Result<Requirement> {
            let source = metadata(installed);
            let start = source.text.find("\nVersion:").map_or(0, |at| at + 1);
            let line = source.text[start..].lines().next().unwrap_or("");
            let location = Location::at(&source, start..start + line.len());
            let version = installed.version.parse::<Version>();
            let version =
                version.with_context(|| format!("{location}: cannot read the version"))?;
            let cu13 = is_cu13 && package == Package::Dsl;
            Ok(Requirement {
                cu13,
                ..Requirement::pin(package, version.without_local(), &location)
            })
        };
        let quack = find(Package::Quack.name()).map(|quack| pin(Package::Quack, quack));
        let pins: Result<_> = [pin(Package::Dsl, dsl)].into_iter().chain(quack).collect();
        let flavors = match (is_cu13, library("cu12")) {
            (true, Some(_)) => Flavor::ALL.into(),
            (true, None) => vec![Flavor::Cu13],
            (false, _) => vec![Flavor::Cu12],
        };
        Ok(Self {
            origins: vec![format!("installed in {}", shown(&dsl.site))],
            installed: Some(flavors),
            ..Self::of(pins?)
        })
    }
}

/// In a flag or a setting, a bare `>=4.5` or `4.5.2` means the DSL.
pub(super) fn with_package_name(text: &str) -> String {
    if text.starts_with(['<', '>', '=', '!', '~']) {
        format!("{}{text}", Package::Dsl)
    } else if text.trim_end_matches(".*").parse::<Version>().is_ok() {
        format!("{}=={text}", Package::Dsl)
    } else {
        text.into()
    }
}

fn metadata(distribution: &Distribution) -> std::sync::Arc<Source> {
    Source::new(shown(&distribution.metadata_path), distribution.metadata.clone())
}

/// The place of a line that is in no file.
fn nowhere(name: &str, line: &str) -> Location {
    Location::at(&Source::new(name, line.into()), 0..line.len())
}
