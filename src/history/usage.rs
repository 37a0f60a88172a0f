//! `diff --used-by`: what a bump means for one project.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::change::Site;
use super::diff::{Bump, Diff, Passage};
use crate::api::{Link, SymbolId};
use crate::check::{Checked, Request, check};
use crate::finding::Finding;
use crate::packages::{Build, EnvSet, Flavor, Package};
use crate::source::Location;

#[derive(Serialize)]
pub(crate) struct Usage {
    pub(crate) files: usize,
    /// The files that could not be parsed, whose uses are therefore missing.
    pub(crate) unread: Vec<String>,
    /// The errors that a check gives after the bump, and not before.
    pub(crate) breaks: Vec<Break>,
}

#[derive(Serialize)]
pub(crate) struct Break {
    pub(crate) rule: &'static str,
    pub(crate) symbol: String,
    pub(crate) message: String,
    pub(crate) flavors: Vec<&'static str>,
    pub(crate) sites: Vec<Site>,
}

impl Bump {
    /// The changes to the names that the code under `paths` uses, and the lines that then fail.
    pub(crate) fn diff_for(&self, paths: &[PathBuf]) -> Result<Diff> {
        let (checked, mut notes) = self.check(paths)?;
        let passages = self.passages(&checked.timeline)?;
        let (symbols, sites) = self.uses(&checked, &passages);
        let mut diff = self.compare(&checked.timeline, &passages, &symbols);
        for change in &mut diff.changes {
            change.uses = sites[change.symbol.as_str()].iter().cloned().collect();
        }

        let companion = |build| {
            let envs = self.installed(&checked, build);
            checked.timeline.universe().releases_in(self.other(), &envs).pop()
        };
        if let (Some(old), Some(new)) = (companion(&passages[0].old), companion(&passages[0].new)) {
            let releases =
                if old == new { old.to_string() } else { format!("{old} before and {new} after") };
            notes.push(format!("With {} {releases}, as an installer would choose.", self.other()));
        }
        diff.notes.extend(notes);

        let files = checked.project.files().map(|(_, file)| file).filter(|file| file.is_reported);
        let files = files.collect_vec();
        let unread = files.iter().filter(|file| file.tree.problem().is_some());
        diff.usage = Some(Usage {
            files: files.len(),
            unread: unread.map(|file| file.source.path.clone()).collect(),
            breaks: self.breaks(&checked, &passages),
        });
        Ok(diff)
    }

    fn other(&self) -> Package {
        if self.package == Package::DSL { Package::QUACK } else { Package::DSL }
    }

    /// Checks every release of the bumped package, with the project's own range for the other.
    fn check(&self, paths: &[PathBuf]) -> Result<(Checked, Vec<String>)> {
        let request = |ranges| Request {
            paths: paths.to_vec(),
            ranges,
            prereleases: true,
            includes_unsupported: true,
            flavors: Flavor::ALL.into(),
            ..Request::default()
        };
        let any = || vec![self.package.to_string()];
        // The project's own range may well be unusable, such as a pin that no snapshot covers.
        let declared = check(&request(Vec::new()))
            .map(|own| own.range.on(self.other()).map(ToString::to_string).collect_vec());
        let declared = declared.unwrap_or_default();
        let mut notes = Vec::new();
        if !declared.is_empty() {
            let checked = check(&request([any(), declared.clone()].concat()))?;
            let passages = self.passages(&checked.timeline)?;
            let mut builds = passages.iter().flat_map(|passage| [&passage.new, &passage.old]);
            let Some(build) = builds.find(|build| self.installed(&checked, build).is_empty())
            else {
                return Ok((checked, notes));
            };
            notes.push(format!(
                "`{}` cannot be installed with {} {}, so that requirement was set aside.",
                declared.join("`, `"),
                self.package,
                build.version
            ));
        }
        Ok((check(&request(any()))?, notes))
    }

    /// A build, with the newest release of the other package that the range allows beside it.
    fn installed(&self, checked: &Checked, build: &Build) -> EnvSet {
        let universe = checked.timeline.universe();
        let envs = universe.with_builds(self.package, |other| other == build) & &checked.envs;
        match universe.releases_in(self.other(), &envs).pop() {
            Some(newest) => envs & &universe.with_release(self.other(), newest),
            None => envs,
        }
    }

    /// The package's names that the project can reach on either side, and where, by their paths.
    fn uses<'a>(
        &self,
        checked: &'a Checked,
        passages: &[Passage],
    ) -> (Vec<SymbolId>, BTreeMap<&'a str, BTreeSet<Site>>) {
        let Checked { timeline, project, analysis, .. } = checked;
        let is_compared =
            |build: &Build| passages.iter().any(|one| [&one.old, &one.new].contains(&build));
        let either = timeline.universe().with_builds(self.package, is_compared);
        let (mut symbols, mut sites) = (Vec::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for one in &analysis.record.uses {
            let (symbol, file) = (&timeline[one.symbol], project.file(one.site.node.module));
            if file.is_reported
                && matches!(symbol.parent, Some((_, Link::Attribute(_) | Link::Submodule(_))))
                && Package::from_path(&symbol.path) == Some(self.package)
                && analysis.reach.of(&one.site).possible.intersects(&either)
            {
                symbols.push(one.symbol);
                let place = site(&Location::new(&file.source, one.site.range));
                sites.entry(symbol.path.as_str()).or_default().insert(place);
            }
        }
        (symbols.into_iter().unique().collect(), sites)
    }

    fn breaks(&self, checked: &Checked, passages: &[Passage]) -> Vec<Break> {
        let errors_in = |build| {
            let envs = self.installed(checked, build);
            checked
                .findings
                .iter()
                .filter(move |one| one.is_error() && one.environments.intersects(&envs))
        };
        let fault = |one: &Finding| (site(&one.location), one.rule, one.symbol.clone());
        let mut causes = BTreeMap::<_, (BTreeSet<_>, BTreeSet<_>)>::new();
        for passage in passages {
            let known: BTreeSet<_> = errors_in(&passage.old).map(fault).collect();
            for error in errors_in(&passage.new).filter(|error| !known.contains(&fault(error))) {
                let (flavors, sites) =
                    causes.entry((&error.symbol, error.rule.name(), &error.message)).or_default();
                flavors.extend(passage.flavor);
                sites.insert(site(&error.location));
            }
        }
        let breaks = causes.into_iter().map(|((symbol, rule, message), (flavors, sites))| Break {
            rule,
            symbol: symbol.clone(),
            message: message.clone(),
            flavors: flavors.into_iter().map(Flavor::name).collect(),
            sites: sites.into_iter().collect(),
        });
        breaks.collect()
    }
}

fn site(location: &Location) -> Site {
    Site { path: location.source.path.clone(), line: location.line() }
}
