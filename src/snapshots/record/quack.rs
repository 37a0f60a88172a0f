//! Records a release of quack: its names, and what it does with the DSL.

use anyhow::{Context, Result};
use itertools::Itertools;
use pep440_rs::Version;

use super::consumer::Consumer;
use super::introspector::introspect;
use super::{Recorder, is_importable, requirement_lines};
use crate::api::Timeline;
use crate::packages::{Build, Package};
use crate::range::Range;
use crate::sandbox::Site;
use crate::snapshots::Recording;

/// How many DSL builds are tried before a release is recorded as one that cannot be imported.
const ATTEMPTS: usize = 3;

impl Recorder<'_> {
    pub(super) fn record_quack(&self, version: &Version) -> Result<Vec<Recording>> {
        let site = Site::quack(&self.installer, &self.installs, version)?;
        let requirements = site.requirements(Package::Quack, version)?;
        let timeline = Timeline::load(self.folders)?;
        let consumer = Consumer::read(&timeline, &site.path().join(Package::Quack.module()))?;
        let shared = Site::shared(&self.installer, &self.installs, &site.needs_of_quack(version)?)?;

        // The newest DSL on which the analysis expects the most of it to import.
        let needed = Range::of_lines(
            &requirements.iter().filter(|line| !line.contains("extra")).cloned().collect_vec(),
        );
        let admitted = timeline
            .universe()
            .builds(Package::Dsl)
            .iter()
            .filter(|build| needed.admits(Package::Dsl, &build.version));
        let ranked = admitted.sorted_by_key(|build| {
            (consumer.importable_modules(build), !build.version.any_prerelease(), *build)
        });
        let mut lines = None;
        for build in ranked.rev().take(ATTEMPTS) {
            let dsl = Site::dsl(&self.installer, &self.installs, build)?;
            let seen = lines.insert(introspect(
                &self.installer.python,
                Package::Quack,
                &[&site, &dsl, &shared],
            )?);
            if is_importable(Package::Quack, seen) {
                break;
            }
        }
        let lines = lines.with_context(|| {
            format!(
                "it needs a release of {} that is not recorded; record that first",
                Package::Dsl
            )
        })?;
        let lines = lines + &consumer.steps() + &requirement_lines(&requirements);
        Ok(vec![Recording { build: Build { version: version.clone(), flavor: None }, lines }])
    }
}
