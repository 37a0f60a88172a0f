//! From requirement files to the set of environments that they allow.

mod conflict;
mod describe;
mod pyproject;
mod requirement;
mod requirements_file;
mod resolve;

use std::path::Path;

use anyhow::{Result, bail};
use ignore::WalkBuilder;
use itertools::Itertools;

pub(crate) use conflict::Conflict;
pub(crate) use describe::{describe, describe_releases};
pub(crate) use requirement::Requirement;
pub(crate) use resolve::Policy;

use crate::config::RANGE_FILES;
use crate::signatures::Package;
use crate::source::{Location, Source};

const SUB_PROJECT_DEPTH: usize = 4;

/// What a project declares about the DSL and quack.
#[derive(Clone, Default)]
pub(crate) struct Range {
    pub(crate) requirements: Vec<Requirement>,
    /// The extras that were read, because the base dependencies name neither package.
    extras: Vec<String>,
    /// The files and specifiers that it was read from, to tell the user.
    pub(crate) origins: Vec<String>,
}

impl Range {
    /// The range at the root. Failing that, the range of the only sub-project that has one.
    pub(crate) fn discover(root: &Path) -> Result<Self> {
        let own = Self::in_folder(root)?;
        if !own.requirements.is_empty() {
            return Ok(own);
        }
        let entries = WalkBuilder::new(root).max_depth(Some(SUB_PROJECT_DEPTH)).build().flatten();
        let files =
            entries.filter(|entry| entry.depth() > 1 && entry.file_name() == "pyproject.toml");
        let ranges = files.filter_map(|file| Self::in_folder(file.path().parent()?).ok());
        Ok(ranges.filter(|range| !range.requirements.is_empty()).exactly_one().unwrap_or(own))
    }

    /// The range of the first file in a folder that names one of the packages.
    fn in_folder(root: &Path) -> Result<Self> {
        for path in RANGE_FILES.map(|name| root.join(name)).iter().filter(|path| path.exists()) {
            let mut range = Self::default();
            range.add_file(path)?;
            if !range.requirements.is_empty() {
                return Ok(range);
            }
        }
        Ok(Self::default())
    }

    /// Adds a `--range` value or a `range` setting: a file under `folder`, or a requirement.
    pub(crate) fn add(
        &mut self,
        text: &str,
        folder: &Path,
        place: Option<&Location>,
    ) -> Result<()> {
        let path = folder.join(text);
        if path.exists() {
            return self.add_file(&path);
        }
        let context = place.map_or("--range".to_string(), ToString::to_string);
        let is_bare = text.starts_with(['<', '>', '=', '!', '~']);
        let line = if is_bare { format!("{}{text}", Package::Dsl) } else { text.to_string() };
        let own = Location::at(&Source::new("--range", line.clone()), 0..line.len());
        match Requirement::parse(&line, place.unwrap_or(&own)) {
            Ok(Some(requirement)) => self.requirements.push(requirement),
            Err(cause) if requirement::names_a_package(&line) => bail!("{context}: {cause}"),
            _ => bail!(
                "{context}: `{text}` is neither a file nor a requirement on {} or {}",
                Package::Dsl,
                Package::Quack
            ),
        }
        self.origins.push(line);
        Ok(())
    }

    /// The range of some requirement lines that dslcheck wrote itself.
    pub(crate) fn of_lines(lines: &[String]) -> Self {
        let parse = |line: &String| {
            let location = Location::at(&Source::new("advice", line.clone()), 0..line.len());
            Requirement::parse(line, &location).ok().flatten()
        };
        Self { requirements: lines.iter().filter_map(parse).collect(), ..Self::default() }
    }

    fn add_file(&mut self, path: &Path) -> Result<()> {
        let mut origin = crate::source::shown(path);
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            let (requirements, extras) = pyproject::read(path)?;
            if !extras.is_empty() {
                origin = format!("{origin} [{}]", extras.join(", "));
            }
            self.requirements.extend(requirements);
            self.extras.extend(extras);
        } else {
            self.requirements.extend(requirements_file::read(path)?);
        }
        self.origins.push(origin);
        Ok(())
    }

    pub(crate) fn on(&self, package: Package) -> impl Iterator<Item = &Requirement> {
        self.requirements.iter().filter(move |requirement| requirement.package == package)
    }

    /// A constraint limits a package without requiring it.
    pub(crate) fn requires(&self, package: Package) -> bool {
        self.on(package).any(|requirement| !requirement.is_constraint)
    }

    /// Requiring quack declares the DSL too, through quack's own requirement.
    pub(crate) fn declares(&self, package: Package) -> bool {
        self.requires(package) || self.requires(Package::Quack)
    }

    /// Whether every way to install it asks for cu13.
    pub(crate) fn wants_cu13(&self) -> bool {
        let asks = |lines: &[Requirement]| lines.iter().any(|requirement| requirement.cu13);
        asks(&self.requirements) && self.scenarios().iter().all(|lines| asks(lines))
    }
}
