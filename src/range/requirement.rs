//! One requirement on a tracked package.

use std::fmt;

use pep440_rs::{Operator, Version, VersionSpecifier, VersionSpecifiers};
use pep508_rs::{MarkerTree, VersionOrUrl};

use super::pep508::{self, abridged};
use crate::packages::Package;
use crate::source::Location;

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent marks")]
pub(crate) struct Requirement {
    pub(crate) package: Package,
    pub(crate) specifiers: VersionSpecifiers,
    pub(crate) cu13: bool,
    /// It points at a URL or a folder, and so has no version, unless a wheel's name gives one.
    pub(crate) is_direct: bool,
    /// It replaces what other packages require of this one.
    pub(crate) is_override: bool,
    /// It is from an extra, a group or a feature, which an install may be without.
    pub(super) is_in_part: bool,
    pub(super) role: Role,
    pub(super) marker: MarkerTree,
    pub(crate) location: Location,
    pub(crate) notation: Notation,
    /// The whole line, as an installer takes it. Empty if it was not written that way.
    pub(super) text: Box<str>,
}

/// How a requirement is written at its location.
#[derive(Clone, Debug)]
pub(crate) enum Notation {
    /// As PEP 508 has it.
    Standard,
    /// In a setting, without the DSL's name: `>=4.5`.
    Nameless,
    /// As a key and a value, such as Poetry's, with the place of the string that holds the versions.
    Poetry(Option<Location>),
    /// As an entry of a lock file, which only its own tool may change. `has_cu13` if that wheel
    /// may come with it.
    Locked { has_cu13: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Required,
    /// From an extra that was not chosen, so it must not rule out any DSL release.
    Optional,
    /// It limits a package without requiring it.
    Constraint,
}

pub(super) fn leading_name(text: &str) -> &str {
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    text.trim_start().split(|letter| !is_name(letter)).next().unwrap_or("")
}

/// The DSL's `-libs-*` wheels share its version, and `-libs-cu13` stands for its extra.
pub(super) fn identify(name: &str) -> Option<(Package, bool)> {
    let name = Package::normalize(name);
    match name.strip_prefix("nvidia-cutlass-dsl-libs-") {
        Some(part) => Some((Package::DSL, part == "cu13")),
        None => Some((Package::from_name(&name)?, false)),
    }
}

pub(super) fn names_a_package(text: &str) -> bool {
    identify(leading_name(text)).is_some()
}

/// The name and the public version in a wheel's URL or path.
fn wheel_release(address: &str) -> Option<(&str, &str)> {
    let file = address.split(['#', '?']).next()?.trim().rsplit(['/', '\\']).next()?;
    let (name, rest) = file.strip_suffix(".whl")?.split_once('-')?;
    Some((name, rest.split(['-', '+', '%']).next()?))
}

/// What a URL with no wheel installs: its `#egg=`, or the package of a repository that we know.
fn name_in_url(url: &str) -> Option<&str> {
    if let Some((_, egg)) = url.split_once("egg=") {
        return egg.split('&').next();
    }
    let url = url.to_ascii_lowercase();
    let repository = url.split_once("dao-ailab/").map(|(_, rest)| leading_name(rest));
    if matches!(repository, Some("quack" | "quack.git")) {
        return Some(Package::QUACK.name());
    }
    url.contains("subdirectory=python/cutedsl").then(|| Package::DSL.name())
}

/// pip allows a comma after the last specifier.
fn without_last_comma(text: &str) -> String {
    let (head, marker) = text.split_at(text.find(';').unwrap_or(text.len()));
    [head.trim_end().trim_end_matches(','), marker].concat()
}

impl Requirement {
    /// `None` for a requirement on another package, which is not ours to find fault with.
    pub(crate) fn parse(text: &str, location: &Location) -> Result<Option<Self>, String> {
        let name = leading_name(text);
        let Some((package, cu13)) = identify(name) else {
            let rest = text.trim_start()[name.len()..].trim_start();
            let continues =
                rest.is_empty() || rest.starts_with(['[', '(', '<', '>', '=', '!', '~', ';', '@']);
            let is_plausible = !name.is_empty() && continues;
            return if is_plausible {
                Ok(None)
            } else {
                Err(format!("`{}` is not a requirement", abridged(text)))
            };
        };
        let mut requirement = Self::any(package, location);
        (requirement.cu13, requirement.text) = (cu13, text.trim().into());
        if let Some((head, url)) = text.split(';').next().and_then(|head| head.split_once('@')) {
            requirement.cu13 |= head.contains("cu13");
            if let Some(version) = wheel_release(url).and_then(|(_, it)| it.parse().ok()) {
                requirement.specifiers = VersionSpecifier::equals_version(version).into();
            }
            let marker = text.rsplit_once(';').and_then(|(_, marker)| pep508::marker(marker));
            requirement.marker = marker.unwrap_or_default();
            return Ok(Some(Self { is_direct: true, ..requirement }));
        }
        let parsed = pep508::requirement(&without_last_comma(text)).map_err(|cause| {
            format!("cannot read the requirement `{}`: {cause}", abridged(text))
        })?;
        requirement.cu13 |= parsed.extras.iter().any(|extra| extra.as_ref() == "cu13");
        requirement.marker = parsed.marker;
        if let Some(VersionOrUrl::VersionSpecifier(specifiers)) = parsed.version_or_url {
            requirement.specifiers = specifiers;
        }
        Ok(Some(requirement))
    }

    /// A URL or a path with no name before it.
    pub(super) fn parse_direct(text: &str, location: &Location) -> Option<Self> {
        let (address, marker) = text.split_at(text.find(';').unwrap_or(text.len()));
        let line = match wheel_release(address) {
            Some((name, version)) => format!("{name}=={version}{marker}"),
            None => format!("{} @ {text}", name_in_url(address)?),
        };
        Self::parse(&line, location).ok()?
    }

    pub(super) fn any(package: Package, location: &Location) -> Self {
        Self {
            package,
            specifiers: VersionSpecifiers::empty(),
            cu13: false,
            is_direct: false,
            is_override: false,
            is_in_part: false,
            role: Role::Required,
            marker: MarkerTree::TRUE,
            location: location.clone(),
            notation: Notation::Standard,
            text: Box::default(),
        }
    }

    pub(super) fn pin(package: Package, version: Version, location: &Location) -> Self {
        let specifiers = VersionSpecifier::equals_version(version).into();
        Self { specifiers, ..Self::any(package, location) }
    }

    /// The line that installs a further package beside the base ones, when no release is chosen.
    pub(super) fn as_other(&self) -> Option<String> {
        let text = if self.text.is_empty() { self.to_string() } else { self.text.to_string() };
        (!self.package.is_base() && self.is_needed()).then_some(text)
    }

    /// An override does not bring a package that nothing requires.
    pub(super) fn make_override(&mut self) {
        (self.is_override, self.role) = (true, Role::Constraint);
    }

    pub(crate) fn is_locked(&self) -> bool {
        matches!(self.notation, Notation::Locked { .. })
    }

    /// The argument of `dslcheck snapshot` that records what this asks for.
    pub(crate) fn to_record(&self) -> String {
        match self.pinned() {
            Some(version) => format!("{}=={version}", self.package),
            None => self.package.to_string(),
        }
    }

    pub(crate) fn pinned(&self) -> Option<&Version> {
        let is_pin = |one: &&VersionSpecifier| {
            matches!(one.operator(), Operator::Equal | Operator::ExactEqual)
        };
        self.specifiers.iter().find(is_pin).map(VersionSpecifier::version)
    }

    /// A constraint limits a package without requiring it.
    pub(crate) fn is_needed(&self) -> bool {
        self.role != Role::Constraint
    }

    pub(crate) fn admits(&self, version: &Version) -> bool {
        self.specifiers.contains(version)
    }

    /// To exclude a pre-release is not to ask for them.
    pub(super) fn names_prerelease(&self) -> bool {
        let mut asking = self.specifiers.iter().filter(|one| *one.operator() != Operator::NotEqual);
        asking.any(|specifier| specifier.version().any_prerelease())
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let specifiers = self.specifiers.to_string().replace(' ', "");
        write!(f, "{}{}{specifiers}", self.package, if self.cu13 { "[cu13]" } else { "" })
    }
}
