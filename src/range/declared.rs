//! What one file declares: dependencies that always apply, and named parts that a user may add.

use anyhow::{Result, bail};
use rustc_hash::{FxHashMap, FxHashSet};

use super::requirement::leading_name;
use super::{Range, Requirement};
use crate::config::names_a_package;
use crate::packages::Package;
use crate::source::Location;

/// Each of many extras may take in the same long list.
const PART_LINE_LIMIT: usize = 100_000;
/// How the names of extras start that users do not install.
const DEVELOPMENT: [&str; 7] = ["bench", "ci", "dev", "doc", "example", "lint", "test"];

pub(crate) fn is_for_development(extra: &str) -> bool {
    extra.split('-').any(|word| DEVELOPMENT.iter().any(|start| word.starts_with(start)))
}

#[derive(Clone)]
pub(super) enum Line {
    Ours(Requirement),
    /// Lists of which one applies, such as the branches of a `setup.py`.
    Either(Vec<Vec<Requirement>>),
    /// A requirement on another package.
    Other(String),
    /// `{include-group = "..."}`
    Group(String),
    /// pip's `--pre`.
    Prereleases,
    /// It is an error only to those who need this line. `is_ours` if it names the packages.
    Faulty {
        cause: String,
        is_ours: bool,
    },
}

impl Line {
    pub(super) fn parse(text: &str, location: &Location) -> Self {
        match Requirement::parse(text, location) {
            Ok(Some(requirement)) => Self::Ours(requirement),
            Ok(None) => Self::Other(text.trim().into()),
            Err(cause) => Self::Faulty {
                cause: format!("{location}: {cause}"),
                is_ours: names_a_package(text),
            },
        }
    }

    /// Alternatives of one line each, all about the same package.
    pub(super) fn either(lines: impl IntoIterator<Item = Self>) -> Self {
        let mut ways = Vec::new();
        for line in lines {
            match line {
                Self::Ours(requirement) => ways.push(vec![requirement]),
                other => return other,
            }
        }
        Self::Either(ways)
    }

    fn requirements(&self) -> Vec<&Requirement> {
        match self {
            Self::Ours(requirement) => vec![requirement],
            Self::Either(lists) => lists.iter().flatten().collect(),
            Self::Other(_) | Self::Group(_) | Self::Prereleases | Self::Faulty { .. } => Vec::new(),
        }
    }

    fn requires(&self, package: Package) -> bool {
        matches!(self, Self::Faulty { is_ours: true, .. })
            || self.requirements().iter().any(|line| line.package == package && line.is_needed())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Extra,
    Group,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        if self == Self::Extra { "extra" } else { "group" }
    }
}

/// An extra or a dependency group, by its normalised name.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Choice {
    pub(crate) kind: Kind,
    pub(crate) name: String,
}

impl Choice {
    pub(crate) fn new(kind: Kind, name: &str) -> Self {
        Self { kind, name: Package::normalize(name.trim()) }
    }
}

pub(super) struct Part {
    choice: Choice,
    /// Set if it is a file of its own, such as `requirements/cuda.txt`.
    file: Option<String>,
    lines: Vec<Line>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Deferral {
    #[default]
    None,
    /// setuptools joins the file with the other manifests.
    Manifests,
    /// The file says that the dependencies are `dynamic`, so the build may read them anywhere.
    Any,
}

#[derive(Default)]
pub(super) struct Declared {
    /// Empty if there are only files that are parts.
    pub(super) file: String,
    /// By which its extras refer to each other.
    pub(super) project: String,
    pub(super) base: Vec<Line>,
    /// A build wrote it, from what another file declares.
    pub(super) is_built: bool,
    /// Which later files may hold the dependencies that always apply.
    pub(super) defers_to: Deferral,
    parts: Vec<Part>,
    /// The first part of each name.
    places: FxHashMap<Choice, usize>,
    lines_in_parts: usize,
}

impl Declared {
    pub(super) fn new(file: &str, base: Vec<Line>) -> Self {
        Self { file: file.into(), base, ..Self::default() }
    }

    pub(super) fn add(&mut self, kind: Kind, name: &str, lines: Vec<Line>) -> Result<()> {
        self.lines_in_parts += lines.len();
        if self.lines_in_parts > PART_LINE_LIMIT {
            bail!("{}: its extras are over the limit of {PART_LINE_LIMIT} requirements", self.file);
        }
        let choice = Choice::new(kind, name);
        match self.places.get(&choice) {
            Some(at) => self.parts[*at].lines.extend(lines),
            None => self.push(Part { choice, file: None, lines }),
        }
        Ok(())
    }

    pub(super) fn add_file(&mut self, name: &str, file: String, lines: Vec<Line>) {
        self.push(Part { choice: Choice::new(Kind::Extra, name), file: Some(file), lines });
    }

    fn push(&mut self, part: Part) {
        self.places.entry(part.choice.clone()).or_insert(self.parts.len());
        self.parts.push(part);
    }

    /// The packages by which it can say which DSL it means. Its own name only leads to its extras.
    fn declaring(&self) -> impl Iterator<Item = Package> {
        Package::declaring().filter(|package| !self.is_itself(package.name()))
    }

    /// Whether the base or an extra names one of the packages. Groups are only for development.
    fn is_telling(&self) -> bool {
        let extras = self.parts.iter().filter(|part| part.choice.kind == Kind::Extra);
        let mut lines = self.base.iter().chain(extras.flat_map(|part| &part.lines));
        lines.any(|line| self.declaring().any(|package| line.requires(package)))
    }

    fn base_requires_any(&self) -> bool {
        self.base.iter().any(|line| self.declaring().any(|package| line.requires(package)))
    }

    /// Whether the base dependencies of a later file are the project's, rather than this one's extras.
    fn yields_to(&self, later: &Self) -> bool {
        let is_manifest =
            later.is_built || ["setup.cfg", "setup.py"].iter().any(|it| later.file.ends_with(it));
        let mut naming = self.declaring().flat_map(|it| self.parts_requiring(it));
        !self.base_requires_any()
            && later.base_requires_any()
            && match self.defers_to {
                Deferral::None => false,
                Deferral::Manifests => is_manifest && !later.is_built,
                Deferral::Any => {
                    is_manifest || naming.all(|part| is_for_development(&part.choice.name))
                }
            }
    }

    /// The parts that a line pulls in: a group, or the project's own extras.
    fn included_by(&self, line: &Line) -> Vec<Choice> {
        let extras = |text: &str| {
            let names = text.split(['[', ']']).nth(1).unwrap_or("").split(',');
            names.map(|name| Choice::new(Kind::Extra, name)).collect()
        };
        match line {
            Line::Group(name) => vec![Choice::new(Kind::Group, name)],
            Line::Other(text) if self.is_itself(text) => extras(text),
            Line::Ours(line) if self.is_itself(&line.text) => extras(&line.text),
            _ => Vec::new(),
        }
    }

    fn is_itself(&self, requirement: &str) -> bool {
        !self.project.is_empty()
            && Package::normalize(leading_name(requirement)) == Package::normalize(&self.project)
    }

    fn range_of(&self, lines: &[Line], origin: String) -> Result<Range> {
        let (mut range, mut seen) = (Range::default(), FxHashSet::default());
        let mut pending = vec![lines];
        while let Some(lines) = pending.pop() {
            for line in lines {
                match line {
                    Line::Ours(requirement) if self.is_itself(requirement.package.name()) => {}
                    Line::Ours(requirement) => {
                        range.others.extend(requirement.as_other());
                        range.push(requirement.clone())?;
                    }
                    Line::Either(lists) => {
                        let first = lists.first().into_iter().flatten();
                        range.others.extend(first.filter_map(Requirement::as_other));
                        range =
                            range.and(Range::any(lists.iter().cloned().map(Range::of).map(Ok))?)?;
                    }
                    Line::Other(text) if !self.is_itself(text) => range.others.push(text.clone()),
                    Line::Prereleases => range.prereleases = true,
                    Line::Faulty { cause, .. } => bail!("{cause}"),
                    Line::Other(_) | Line::Group(_) => {}
                }
                for choice in self.included_by(line) {
                    let part = self.places.get(&choice).map(|at| &self.parts[*at]);
                    pending.extend(part.filter(|_| seen.insert(choice)).map(|it| &it.lines[..]));
                }
            }
        }
        range.origins.extend(Some(origin).filter(|origin| !origin.is_empty()));
        Ok(range)
    }

    fn range_of_part(&self, part: &Part) -> Result<Range> {
        let Choice { kind, name } = &part.choice;
        let origin = part.file.clone().unwrap_or_else(|| match kind {
            Kind::Extra => format!("{} [{name}]", self.file),
            Kind::Group => format!("{} [group {name}]", self.file),
        });
        let mut range = self.range_of(&part.lines, origin)?;
        range.requirements.iter_mut().for_each(|line| line.is_in_part = true);
        Ok(range)
    }

    /// The parts that require a package themselves: extras, or failing those, groups.
    fn parts_requiring(&self, package: Package) -> Vec<&Part> {
        let of = |kind| -> Vec<&Part> {
            let parts = self.parts.iter().filter(|part| part.choice.kind == kind);
            parts.filter(|part| part.lines.iter().any(|line| line.requires(package))).collect()
        };
        Some(of(Kind::Extra)).filter(|parts| !parts.is_empty()).unwrap_or_else(|| of(Kind::Group))
    }
}

/// The range of a project whose files declare this, the most authoritative first.
///
/// It is the base dependencies with the `chosen` parts. If those name neither package and nothing
/// was chosen, it is whatever any one part that names them allows.
pub(super) fn select(files: &[Declared], chosen: &[Choice]) -> Result<Range> {
    let has_groups = |file: &&Declared| {
        file.declaring().any(|package| !file.parts_requiring(package).is_empty())
    };
    let first = files.iter().find(|file| file.is_telling());
    let telling = first.and_then(|first| files.iter().find(|it| first.yields_to(it))).or(first);
    // A package that only comes with another may still be held by a constraint.
    let constrains =
        |file: &&Declared| file.base.iter().any(|line| !line.requirements().is_empty());
    let main =
        telling.or_else(|| files.iter().find(has_groups)).or_else(|| files.iter().find(constrains));
    let mut range = Range::default();
    if let Some(main) = main {
        range = main.range_of(&main.base, main.file.clone())?;
    }
    if !range.is_declared() && !range.has_bounds() {
        range.origins.clear();
    }

    let parts = || {
        let files = main.into_iter().chain(files);
        files.flat_map(|file| file.parts.iter().map(move |part| (file, part)))
    };
    let mut has_chosen = false;
    for choice in chosen {
        if let Some((file, part)) = parts().find(|(_, part)| part.choice == *choice) {
            range = range.and(file.range_of_part(part)?)?;
            has_chosen = true;
        }
    }
    range.offered = parts().map(|(_, part)| part.choice.clone()).collect();
    let Some(main) = main else { return Ok(range) };
    let sources = files.iter().filter(|file| !file.is_built || std::ptr::eq(*file, main));
    let lines = sources
        .flat_map(|file| file.base.iter().chain(file.parts.iter().flat_map(|part| &part.lines)));
    range.declarations = lines.flat_map(Line::requirements).cloned().collect();

    if !range.is_declared() && !has_chosen {
        let mut naming = main.declaring().map(|package| main.parts_requiring(package));
        let parts = naming.find(|parts| !parts.is_empty()).unwrap_or_default();
        range = range.and(Range::any(parts.iter().map(|part| main.range_of_part(part)))?)?;
    }
    for package in Package::all().filter(|it| *it != Package::DSL && !main.is_itself(it.name())) {
        let mut files = first.into_iter().chain([main]);
        let part = files.find_map(|file| Some((file, *file.parts_requiring(package).first()?)));
        if !range.requires(package)
            && let Some((file, part)) = part
            && let Ok(optional) = file.range_of_part(part)
        {
            range.optional.insert(package, optional.keeping(|it| it == package));
        }
    }
    Ok(range)
}

/// The fault of a file that may have been meant to name the packages.
pub(super) fn first_fault(files: &[Declared]) -> Option<&str> {
    files.iter().flat_map(|file| &file.base).find_map(|line| match line {
        Line::Faulty { cause, .. } => Some(cause.as_str()),
        _ => None,
    })
}
