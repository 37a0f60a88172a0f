//! Records a release of the DSL, in each of its flavors.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail};
use pep440_rs::Version;

use super::consumer::Consumer;
use super::introspector::{introspect, lines_run};
use super::{Recorder, requirement_lines};
use crate::api::Timeline;
use crate::packages::{Build, Flavor, Package};
use crate::project::File;
use crate::sandbox::Site;
use crate::snapshots::{Recording, witnessed};

impl Recorder<'_> {
    pub(super) fn record_dsl(&self, version: &Version) -> Result<Vec<Recording>> {
        let mut recordings = Vec::new();
        for flavor in Flavor::ALL {
            let build = Build { version: version.clone(), flavor: Some(flavor) };
            let site = Site::dsl(&self.installer, &self.installs, &build)?;
            let requirements = site.requirements(Package::DSL, version)?;
            let mut lines = introspect(
                &self.installer.python,
                Package::DSL,
                Package::DSL.module(),
                &[],
                &[&site],
            )?;
            check_flavor(&lines, &build)?;
            lines.push_str(&self.option_steps(&site)?);
            lines.push_str(&requirement_lines(&requirements));
            recordings.push(Recording { build, lines });
            if !requirements.iter().any(|line| line.contains("-libs-cu13")) {
                break;
            }
        }
        Ok(recordings)
    }

    /// What the installed DSL does with another package, for each option that makes it use one.
    fn option_steps(&self, site: &Site) -> Result<String> {
        let timeline = Timeline::load(self.folders, &[])?;
        let mut steps = String::new();
        for option in witnessed::TABLE.option.values() {
            let package = Package::from_name(&option.package)
                .context("an option's package is not built in")?;
            let shared = Site::shared(&self.installer, &self.installs, &[package.to_string()])?;
            let text = lines_run(&self.installer.python, option, &[site, &shared])?;
            let places = text.lines().filter_map(|line| line.rsplit_once('\t'));
            let run: HashSet<(&Path, usize)> = places
                .filter_map(|(path, line)| Some((Path::new(path), line.parse().ok()?)))
                .collect();
            // The DSL is not at the top of its site, but in a folder that a `.pth` file adds.
            let Some((first, _)) = run.iter().min() else { continue };
            let top = first
                .ancestors()
                .filter(|it| it.ends_with(Package::DSL.module()) && it.starts_with(site.path()))
                .last();
            let folder = top.and_then(Path::parent).context("the DSL ran from another folder")?;
            let is_user = |file: &File| file.source.text.contains(package.module());
            let consumer = Consumer::read(&timeline, folder, Package::DSL.module(), is_user)?;
            steps
                .push_str(&consumer.option_steps(option, |path, line| run.contains(&(path, line))));
        }
        Ok(steps)
    }
}

/// From 4.6 both flavors are installed, and the driver decides which one loads.
fn check_flavor(lines: &str, build: &Build) -> Result<()> {
    let fact = lines.lines().find(|line| line.contains(":CUDA_VERSION\tversion\t"));
    let cuda = fact.and_then(|line| line.rsplit('\t').next());
    if let (Some(cuda), Some(flavor)) = (cuda, build.flavor)
        && !format!("cu{cuda}").starts_with(flavor.name())
    {
        bail!(
            "{build} was installed, but the library for CUDA {cuda} was loaded; \
             record it on a machine with a newer NVIDIA driver, or with none"
        );
    }
    Ok(())
}
