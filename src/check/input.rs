//! What the paths stand for: a project's sources, built wheels, or installed packages.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::Request;
use crate::api::Timeline;
use crate::archive::Archive;
use crate::config::{Settings, SettingsTree, Text, find_root};
use crate::finding::{Finding, Rule};
use crate::installed::{self, Distribution, Environment};
use crate::project::{File, Found, Project, Search};
use crate::range::Range;
use crate::source::{absolute, shown};

pub(super) struct Input {
    pub(super) root: Option<PathBuf>,
    pub(super) settings: SettingsTree,
    /// What `--installed` found.
    pub(super) installed: Option<Range>,
    pub(super) wheels: Vec<(PathBuf, Arc<Archive>)>,
    /// The installed packages that were named in place of paths.
    packages: Option<Found>,
}

impl Input {
    pub(super) fn new(request: &Request) -> Result<Self> {
        let (mut paths, mut installed, mut packages) = (request.paths.clone(), None, None);
        if let Some(place) = &request.installed {
            ensure!(
                request.ranges.is_empty(),
                "--installed and --range each give the range; use one"
            );
            let environment = Environment::find(Some(&**place).filter(|it| *it != Path::new("")))?;
            installed = Some(Range::of_environment(&environment)?);
            if paths.iter().any(|path| is_package_name(path)) {
                let all = environment.distributions()?;
                packages = Some(find_packages(&std::mem::take(&mut paths), &all, request)?);
            }
        }

        let is_wheel = |path: &PathBuf| Archive::has_extension(path) && !path.is_dir();
        let mut wheels = Vec::new();
        if !request.force_exclude && paths.iter().any(is_wheel) {
            if let Some(other) = paths.iter().find(|path| !is_wheel(path)) {
                bail!("{} is not a wheel; check wheels and sources in separate runs", shown(other));
            }
            for path in paths.drain(..).map(|path| absolute(&path)).sorted().dedup() {
                let archive = Arc::new(Archive::open(&path)?);
                wheels.push((path, archive));
            }
        }

        let here = [PathBuf::from(".")];
        let mut root = find_root(if paths.is_empty() { &here } else { &paths });
        let mut settings = Settings::read_edited(root.as_deref(), &request.overlay)?;
        // The project around a built package says which releases are recorded, and nothing else.
        if packages.is_some() || !wheels.is_empty() {
            (root, settings) = (None, settings.only_signatures());
        }
        let settings = SettingsTree::new(settings, request.overlay.clone());
        Ok(Self { root, settings, installed, wheels, packages })
    }

    pub(super) fn read(&mut self, request: &Request, earlier: Vec<File>) -> Result<Project> {
        let found = match self.packages.take() {
            Some(found) => found,
            None if !self.wheels.is_empty() => {
                Found::in_wheels(&self.wheels, &request.architectures)?
            }
            None => Search {
                paths: &request.paths,
                root: self.root.as_deref(),
                force_exclude: request.force_exclude,
                added: request.edited.keys().map(PathBuf::as_path).collect(),
                neighbours: request.neighbours.as_deref(),
                architectures: &request.architectures,
                notebooks: request.notebooks,
            }
            .run(&mut self.settings)?,
        };
        Project::read(found, &request.edited, earlier)
    }

    /// The packages in `track` that no snapshot covers, unless a requirement has that warning already.
    pub(super) fn unrecorded_packages(
        &self,
        timeline: &Timeline,
        known: &[Finding],
    ) -> Vec<Finding> {
        let is_told = |package| {
            known.iter().any(|it| it.rule == Rule::UnknownRelease && it.package == package)
        };
        let tracked = self.settings.root.track.iter();
        let unrecorded =
            tracked.filter(|(it, _)| !timeline.universe().is_recorded(*it) && !is_told(*it));
        let findings = unrecorded.map(|(package, location)| {
            let message = format!("no snapshot covers {package}, so it was not checked");
            Finding {
                symbol: package.name().into(),
                package: *package,
                help: Some(format!("run `dslcheck snapshot {package}`")),
                ..Finding::new(Rule::UnknownRelease, location.clone(), message)
            }
        });
        findings.collect()
    }

    /// A slip in an override's pattern would leave its files without their range or architectures.
    /// Only a run over the whole folder can tell.
    pub(super) fn idle_overrides(&self, request: &Request, project: &Project) -> Vec<Finding> {
        let named = request.paths.iter().map(PathBuf::as_path).pad_using(1, |_| Path::new("."));
        let named = named.map(absolute).collect_vec();
        let files = project.files().map(|(_, file)| &file.path);
        let files = files.chain(project.cuda_files.iter().map(|file| &file.path));
        let files = files.map(PathBuf::as_path).collect_vec();
        let is_whole = |it: &&Settings| named.iter().any(|path| it.folder.starts_with(path));
        let settings = self.settings.all().into_iter().filter(is_whole);
        let finding = |Text { text, location }: &Text| {
            let message = format!("`{text}` matches no file, so the override does not apply");
            Finding::new(Rule::UncheckedCode, location.clone(), message)
        };
        settings.flat_map(|settings| settings.idle_patterns(&files)).map(finding).collect()
    }
}

fn is_package_name(path: &Path) -> bool {
    let is_file_name =
        Archive::has_extension(path) || path.extension().is_some_and(|it| it == "py");
    path.components().count() == 1 && !is_file_name && !path.exists()
}

fn find_packages(names: &[PathBuf], all: &[Distribution], request: &Request) -> Result<Found> {
    if let Some(path) = names.iter().find(|path| !is_package_name(path)) {
        bail!("{} is a path; check paths and installed packages in separate runs", shown(path));
    }
    let chosen = names.iter().map(|name| installed::select(all, &name.to_string_lossy()));
    let chosen: Vec<&Distribution> = chosen.flatten_ok().try_collect()?;
    let found = Found::in_distributions(&chosen, &request.architectures);
    ensure!(
        !found.files.is_empty(),
        "found no Python file in {}",
        names.iter().map(|it| it.display()).join(", ")
    );
    Ok(found)
}
