//! Records a release of any package but the DSL: its names, and what it does with the others.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use pep440_rs::Version;
use pep508_rs::{ExtraName, Requirement, VerbatimUrl};

use super::consumer::Consumer;
use super::introspector::introspect;
use super::{Recorder, is_importable, requirement_lines};
use crate::api::Timeline;
use crate::installed::Distribution;
use crate::metadata;
use crate::packages::{Build, Package};
use crate::range::{Range, is_for_development};
use crate::sandbox::Site;
use crate::snapshots::Recording;

/// How many environments are tried before a release is recorded as one that cannot be imported.
const ATTEMPTS: usize = 3;

/// An installed release.
struct Subject<'a> {
    package: Package,
    version: &'a Version,
    site: Site,
    distribution: Distribution,
    modules: Vec<String>,
    requirements: Vec<String>,
}

impl Recorder<'_> {
    pub(super) fn record_library(&self, package: Package, version: &Version) -> Result<Recording> {
        let site = Site::alone(&self.installer, &self.installs, package, version)?;
        let distribution = site.distribution(package, version)?;
        let modules = if package.is_built_in() {
            package.modules().map(String::from).collect()
        } else {
            distribution.modules()
        };
        ensure!(!modules.is_empty(), "its wheel has nothing that Python could import");
        for module in &modules {
            package.claim(module);
            let owner = Package::from_path(module).unwrap_or(package);
            ensure!(owner == package, "its module `{module}` is also that of {owner}");
        }
        let requirements = site.requirements(package, version)?;
        let subject = Subject { package, version, site, distribution, modules, requirements };

        let timeline = Timeline::load(self.folders, self.tracked)?;
        let has_source = |module: &&String| {
            let path = subject.site.path().join(module.replace('.', "/"));
            package.is_built_in() || path.is_dir() || path.with_extension("py").is_file()
        };
        let read =
            |module: &String| Consumer::read(&timeline, subject.site.path(), module, |_| true);
        let consumers: Vec<_> =
            subject.modules.iter().filter(has_source).map(read).try_collect()?;
        let names = match consumers.first().filter(|_| subject.base_packages().next().is_some()) {
            Some(consumer) => self.introspect_on_dsl(&subject, consumer, &timeline)?,
            None => self.introspect_alone(&subject)?,
        };
        let steps = consumers.iter().map(Consumer::steps).join("");
        let lines = names + &steps + &requirement_lines(&subject.requirements);
        Ok(Recording { build: Build { version: version.clone(), flavor: None }, lines })
    }

    /// In the newest environment where the analysis expects the most of it to import.
    fn introspect_on_dsl(
        &self,
        subject: &Subject,
        consumer: &Consumer,
        timeline: &Timeline,
    ) -> Result<String> {
        let (installer, installs) = (&self.installer, &*self.installs);
        let (universe, needed) = (timeline.universe(), subject.range());
        let base = subject.base_packages().collect_vec();
        let shared = Site::shared(
            installer,
            installs,
            &subject.site.needs(subject.package, subject.version)?,
        )?;
        let admitted = universe.select(|one| {
            needed.admits(Package::DSL, one.dsl)
                && one.quack.is_some() == base.contains(&Package::QUACK)
                && one.quack.is_none_or(|quack| needed.admits(Package::QUACK, quack))
        });
        let ranked = universe.indexes(&admitted).sorted_by_cached_key(|index| {
            let is_final = !universe.environment(*index).dsl.any_prerelease();
            (consumer.importable_modules(&universe.only(&[*index])), is_final, *index)
        });
        let mut lines = None;
        for one in ranked.rev().take(ATTEMPTS).map(|index| universe.environment(index)) {
            let build = Build { version: one.dsl.clone(), flavor: Some(one.flavor) };
            let dsl = Site::dsl(installer, installs, &build)?;
            let quack = one
                .quack
                .map(|it| Site::alone(installer, installs, Package::QUACK, it))
                .transpose()?;
            let sites =
                [&subject.site].into_iter().chain(&quack).chain([&dsl, &shared]).collect_vec();
            if is_importable(
                lines.insert(self.introspect(subject, &base, &sites)?),
                subject.package,
            ) {
                break;
            }
        }
        lines.with_context(|| {
            format!(
                "it needs a release of {} that is not recorded; record that first",
                base.iter().join(" or ")
            )
        })
    }

    /// With what it requires. Some packages import only with one of their extras, such as that for a
    /// CUDA version, so those are tried while modules are left that could not be loaded.
    fn introspect_alone(&self, subject: &Subject) -> Result<String> {
        let attempt = |extras: &[ExtraName]| {
            let mut lines = subject.requirements_with(extras);
            // Before Python 3.12 every environment had it, so packages import it without saying so.
            lines.push("setuptools".into());
            let shared = Site::shared(&self.installer, &self.installs, &lines)?;
            self.introspect(subject, &[], &[&subject.site, &shared])
        };
        let shortfall = |outcome: &Result<String>| {
            let lines = outcome.as_ref().ok().filter(|lines| is_importable(lines, subject.package));
            lines.map_or(usize::MAX, |lines| lines.matches("\tmodule\tlazy\tunloaded").count())
        };
        let extras = metadata::values(&subject.distribution.metadata, "Provides-Extra");
        let extras =
            extras.filter(|name| !subject.package.is_built_in() && !is_for_development(name));
        let mut best = attempt(&[]);
        for extra in extras.flat_map(ExtraName::new).take(ATTEMPTS) {
            if shortfall(&best) == 0 {
                break;
            }
            let next = attempt(&[extra]);
            if shortfall(&next) < shortfall(&best) {
                best = next;
            }
        }
        best
    }

    fn introspect(&self, subject: &Subject, base: &[Package], sites: &[&Site]) -> Result<String> {
        let each = subject
            .modules
            .iter()
            .map(|module| introspect(&self.installer.python, subject.package, module, base, sites));
        each.try_collect()
    }
}

impl Subject<'_> {
    fn range(&self) -> Range {
        Range::of_lines(
            &self.requirements.iter().filter(|line| !line.contains("extra")).cloned().collect_vec(),
        )
    }

    /// The base packages that it runs on.
    fn base_packages(&self) -> impl Iterator<Item = Package> {
        let range = self.range();
        let runs_on = move |base: &Package| {
            *base != self.package && (self.package.brings(*base) || range.declares(*base))
        };
        Package::BASE.into_iter().filter(runs_on)
    }

    /// The requirements that apply with some extras, as lines for an installer that knows of none.
    fn requirements_with(&self, extras: &[ExtraName]) -> Vec<String> {
        let parsed =
            self.requirements.iter().flat_map(|line| line.parse::<Requirement<VerbatimUrl>>());
        let applying = parsed.filter(|line| line.marker.evaluate_extras(extras));
        applying
            .map(|line| {
                Requirement { marker: line.marker.simplify_extras(extras), ..line }.to_string()
            })
            .collect()
    }
}
