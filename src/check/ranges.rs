//! Which range governs each file.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail};
use ignore::WalkBuilder;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Request;
use super::input::Input;
use crate::api::Timeline;
use crate::config::{Override, Settings, Text, boundary, unknown};
use crate::installed::{self, Distribution, Environment};
use crate::packages::{EnvSet, Package};
use crate::project::{File, Project};
use crate::range::{Choice, Kind, Listing, Range, UnreadPin, may_have_script_block};
use crate::source::{Location, Source, shown};
use crate::syntax;

const SUB_PROJECT_DEPTH: usize = 4;

#[derive(Default)]
pub(super) struct DeclaredRange {
    pub(super) range: Range,
    /// The folder, wheel or patterns that it is for. `None` for the root.
    pub(super) label: Option<String>,
    /// The folder whose files declare it.
    folder: Option<PathBuf>,
    /// The override that narrows a range from the command line, and so may leave none of it.
    pub(super) narrowed_by: Option<Location>,
}

pub(super) struct Ranges<'a> {
    request: &'a Request,
    input: &'a Input,
    /// The highest folder whose files count.
    top: PathBuf,
    /// From the command line.
    imposed: Option<Rc<DeclaredRange>>,
    folders: FxHashMap<PathBuf, Option<Rc<DeclaredRange>>>,
    sites: FxHashMap<PathBuf, Vec<Distribution>>,
    overridden: FxHashMap<(*const DeclaredRange, *const Override), Rc<DeclaredRange>>,
    fallback: Option<Rc<DeclaredRange>>,
    /// The folder that the project starts at.
    start: PathBuf,
    /// The files that may install packages, among those that the search for sub-projects has met.
    install_scripts: Vec<PathBuf>,
    offered: Vec<Choice>,
}

impl<'a> Ranges<'a> {
    pub(super) fn new(request: &'a Request, input: &'a Input, folder: &Path) -> Result<Self> {
        let start = input.root.as_deref().unwrap_or(folder);
        let mut ranges = Self {
            request,
            input,
            top: boundary(start).unwrap_or(start).into(),
            imposed: None,
            folders: FxHashMap::default(),
            sites: FxHashMap::default(),
            overridden: FxHashMap::default(),
            fallback: None,
            start: start.into(),
            install_scripts: Vec::new(),
            offered: Vec::new(),
        };
        let chosen = ranges.chosen(&input.settings.root);
        let mut imposed = input.installed.clone();
        for text in &request.ranges {
            let next = Range::named(text, Path::new(""), None, &chosen, &request.overlay)?;
            imposed = Some(imposed.unwrap_or_default().and(next)?);
        }
        ranges.imposed = imposed.map(|range| ranges.declared(range, None));
        for (path, archive) in &input.wheels {
            let range = Range::of_wheel(path, archive, &chosen)?;
            let own = ranges
                .declared(range, Some(path).filter(|_| input.wheels.len() > 1).map(|it| &**it));
            ranges.folders.insert(path.clone(), Some(own));
        }
        Ok(ranges)
    }

    /// The range for the root's own files, if one is declared.
    pub(super) fn at_root(&mut self) -> Result<Option<Rc<DeclaredRange>>> {
        match (&self.imposed, &self.input.root, &self.input.wheels[..]) {
            (Some(imposed), ..) => Ok(Some(imposed.clone())),
            (_, Some(root), _) | (_, _, [(root, _)]) => self.at(root),
            _ => Ok(None),
        }
    }

    /// The environments whose DSL and quack the range of some user admits. It is told before the
    /// code is read, so it has more than will be checked. A faulty range is reported later.
    pub(super) fn admitted(&mut self, project: &Project, timeline: &Timeline) -> EnvSet {
        // Wheels are also judged together, each against the ranges of the others.
        if self.input.wheels.len() > 1 {
            return EnvSet::ALL;
        }
        let users = project.users().map(|user| project.file(user)).filter(|it| it.is_reported);
        let mut all = users.filter_map(|file| self.of(file).ok()).collect_vec();
        all.push(self.at_root().ok().flatten().unwrap_or_else(|| self.fallback()));
        let universe = timeline.universe();
        let scenarios =
            all.iter().unique_by(|it| Rc::as_ptr(it)).flat_map(|it| it.range.scenarios());
        scenarios.fold(EnvSet::EMPTY, |all, range| {
            let [dsl, quack] = Package::BASE.map(|package| {
                universe.with_builds(package, |it| range.admits(package, &it.version))
            });
            all | &(dsl & &(quack | &!&universe.with_package(Package::QUACK)))
        })
    }

    /// Whether the project's own files give the ranges, rather than a flag or a built package.
    pub(super) fn are_from_files(&self) -> bool {
        self.imposed.is_none() && self.input.wheels.is_empty()
    }

    /// The files near a range's own that give no range, but may install packages.
    pub(super) fn install_scripts(&self, declared: &DeclaredRange) -> Vec<Arc<Source>> {
        match (&declared.label, &declared.folder) {
            (None, _) => UnreadPin::sources_in(&self.start, &self.install_scripts),
            (Some(_), Some(folder)) => UnreadPin::sources_in(folder, &[]),
            (Some(_), None) => Vec::new(),
        }
    }

    /// What a script declares for itself.
    fn of_script(&self, file: &File) -> Result<Option<Rc<DeclaredRange>>> {
        if !may_have_script_block(&file.source.text)
            || !file.path.is_file()
            || syntax::is_notebook(&file.path)
        {
            return Ok(None);
        }
        // A pin edits the file as it is on the disk, and the text in hand may be a repaired one.
        let (path, overlay) = (&file.path, &self.request.overlay);
        let (text, _) = match overlay.bytes(path) {
            Some(bytes) => syntax::load(bytes.len() as u64, || Ok(bytes.to_vec())),
            None => syntax::read(path),
        };
        let range = Range::of_script(path, &Source::new(shown(path), text), overlay)?;
        let label = Some(shown(path));
        Ok(range.map(|range| Rc::new(DeclaredRange { range, label, ..DeclaredRange::default() })))
    }

    pub(super) fn of(&mut self, code: &File) -> Result<Rc<DeclaredRange>> {
        let file = &code.path;
        let own = match &self.imposed {
            Some(imposed) => Some(imposed.clone()),
            None => match self.of_script(code)? {
                // It is kept, since its address stands for it in `overridden`.
                Some(own) => self.folders.entry(file.clone()).or_insert(Some(own)).clone(),
                None => self.at(file.parent().unwrap_or(file))?,
            },
        };
        let base = own.unwrap_or_else(|| self.fallback());
        let settings = self.input.settings.of(file);
        let Some(special) = settings.overrides(file).find(|one| !one.range.is_empty()) else {
            return Ok(base);
        };
        let key = (Rc::as_ptr(&base), std::ptr::from_ref(special));
        if !self.overridden.contains_key(&key) {
            let declared = self.overriding(&base.range, special, settings)?;
            self.overridden.insert(key, Rc::new(declared));
        }
        Ok(self.overridden[&key].clone())
    }

    /// An override replaces what the files say of the packages that it names.
    fn overriding(
        &mut self,
        base: &Range,
        special: &Override,
        settings: &Settings,
    ) -> Result<DeclaredRange> {
        let own = self.configured(&special.range, settings)?;
        self.offered.extend(own.offered.iter().cloned());
        let mut base = base.clone();
        base.locks.clear();
        if self.imposed.is_none() {
            // The rest of a lock was chosen to fit the release that is replaced.
            if base.is_locked() && own.is_declared() {
                base = Range::default();
            }
            let replaced = Package::all().filter(|package| own.requires(*package));
            base = replaced.fold(base, Range::without);
            if base.requirements.is_empty() {
                base.origins.clear();
            }
        }
        Ok(DeclaredRange {
            range: base.and(own)?,
            label: Some(special.patterns.iter().map(|pattern| &pattern.text).join(", ")),
            folder: None,
            narrowed_by: self.imposed.as_ref().map(|_| special.range[0].location.clone()),
        })
    }

    /// The nearest declaration at or above a folder.
    fn at(&mut self, folder: &Path) -> Result<Option<Rc<DeclaredRange>>> {
        if let Some(known) = self.folders.get(folder) {
            return Ok(known.clone());
        }
        if !folder.starts_with(&self.top) {
            return Ok(None);
        }
        let (listing, above) = (Listing::of(folder), folder.parent());
        let range = self.declared_in(folder, &listing)?;
        // A list such as `tests/requirements.txt` that names no version says nothing new.
        let is_vague = !range.is_declared() || !range.has_bounds() && !listing.is_distribution();
        let inherited = match above.filter(|_| is_vague) {
            Some(above) => self.at(above)?,
            None => None,
        };
        let is_inner = self.input.root.as_ref().is_none_or(|root| !root.starts_with(folder));
        let own = self.declared(range, Some(folder).filter(|_| is_inner));
        let own = Some(own).filter(|own| own.range.is_declared() || own.range.has_bounds());
        let found = inherited.or(own);
        self.folders.insert(folder.into(), found.clone());
        Ok(found)
    }

    fn declared_in(&mut self, folder: &Path, listing: &Listing) -> Result<Range> {
        let settings = self.input.settings.within(folder);
        if settings.folder == folder && !settings.range.is_empty() {
            return self.configured(&settings.range, settings);
        }
        let chosen = self.chosen(settings);
        let site = folder.parent().map(|above| self.installed_in(above)).unwrap_or_default();
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        if !site.is_empty()
            && let Ok(owners) = installed::select(site, &name)
        {
            return Range::of_distributions(&owners, &chosen);
        }
        let is_root = self.input.root.as_deref() == Some(folder);
        Range::of_project(listing, &chosen, is_root, &self.request.overlay)
    }

    /// The distributions in a folder such as `site-packages`.
    fn installed_in(&mut self, folder: &Path) -> &[Distribution] {
        let is_possible = folder == self.top;
        self.sites.entry(folder.into()).or_insert_with(|| {
            let is_site = is_possible && Listing::of(folder).is_site();
            let environment =
                Environment { sites: is_site.then(|| folder.into()).into_iter().collect() };
            environment.distributions().unwrap_or_default()
        })
    }

    fn configured(&self, texts: &[Text], settings: &Settings) -> Result<Range> {
        let (chosen, overlay) = (self.chosen(settings), &self.request.overlay);
        texts.iter().try_fold(Range::default(), |all, Text { text, location }| {
            all.and(Range::named(text, &settings.folder, Some(location), &chosen, overlay)?)
        })
    }

    /// For files that nothing governs, such as tests beside a package: the only sub-project's range.
    pub(super) fn fallback(&mut self) -> Rc<DeclaredRange> {
        if self.fallback.is_none() {
            let walk = self.input.root.iter().flat_map(|root| {
                WalkBuilder::new(root).max_depth(Some(SUB_PROJECT_DEPTH)).build().flatten()
            });
            let walk = walk.collect_vec();
            let paths = walk.iter().map(ignore::DirEntry::path).filter(|path| {
                UnreadPin::may_be_in(path) && !self.input.settings.excludes(path, false)
            });
            self.install_scripts = paths.map(PathBuf::from).sorted().collect();
            let manifests = walk.iter().filter(|entry| {
                let is_manifest = ["pyproject.toml", "setup.cfg", "setup.py"]
                    .map(Some)
                    .contains(&entry.file_name().to_str());
                is_manifest && !self.input.settings.excludes(entry.path(), false)
            });
            let folders = manifests.map(|entry| entry.path().with_file_name("")).collect_vec();
            let ranges = folders.iter().filter_map(|folder| self.at(folder).ok()?);
            self.fallback = Some(ranges.unique_by(Rc::as_ptr).exactly_one().unwrap_or_default());
        }
        self.fallback.clone().unwrap_or_default()
    }

    fn declared(&mut self, range: Range, folder: Option<&Path>) -> Rc<DeclaredRange> {
        self.offered.extend(range.offered.iter().cloned());
        Rc::new(DeclaredRange {
            range,
            label: folder.map(shown),
            folder: folder.map(PathBuf::from),
            narrowed_by: None,
        })
    }

    /// The extras and groups to add, each with the setting that names it.
    fn asked<'s>(&self, settings: &'s Settings) -> Vec<(Choice, Option<&'s Location>)> {
        let lists = [
            (Kind::Extra, &self.request.extras, &settings.extras),
            (Kind::Group, &self.request.groups, &settings.groups),
        ];
        let choices = lists.into_iter().flat_map(|(kind, given, configured)| {
            let configured = configured.iter().filter(|_| given.is_empty());
            let configured =
                configured.map(move |one| (Choice::new(kind, &one.text), Some(&one.location)));
            given.iter().map(move |name| (Choice::new(kind, name), None)).chain(configured)
        });
        choices.collect()
    }

    fn chosen(&self, settings: &Settings) -> Vec<Choice> {
        self.asked(settings).into_iter().map(|(choice, _)| choice).collect()
    }

    /// An extra or a group that none of the files has is a mistake.
    pub(super) fn refuse_unknown_choices(&self) -> Result<()> {
        let asked = self.asked(&self.input.settings.root).into_iter();
        let mut asked = asked.filter(|(_, setting)| setting.is_none() || self.imposed.is_none());
        let Some((Choice { kind, name }, setting)) =
            asked.find(|(choice, _)| !self.offered.contains(choice))
        else {
            return Ok(());
        };
        let place = setting.map_or(format!("--{}", kind.name()), ToString::to_string);
        if let Some(other) = self.offered.iter().find(|one| one.name == name) {
            let other = other.kind.name();
            bail!(
                "{place}: the project has the {other} `{name}`, but no such {}; use --{other}",
                kind.name()
            );
        }
        if self.imposed.is_some() && self.offered.is_empty() {
            bail!(
                "{place}: --range replaces the project's files, so add the one that has `{name}`"
            );
        }
        let known = self.offered.iter().filter(|one| one.kind == kind).map(|one| &one.name);
        bail!("{place}: {}", unknown(kind.name(), &name, &known.sorted().dedup().collect_vec()))
    }
}
