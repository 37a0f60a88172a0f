//! Records a release of the DSL, in each of its flavors.

use anyhow::{Result, bail};
use pep440_rs::Version;

use super::introspector::introspect;
use super::{Recorder, requirement_lines};
use crate::packages::{Build, Flavor, Package};
use crate::sandbox::Site;
use crate::snapshots::Recording;

impl Recorder<'_> {
    pub(super) fn record_dsl(&self, version: &Version) -> Result<Vec<Recording>> {
        let mut recordings = Vec::new();
        for flavor in Flavor::ALL {
            let build = Build { version: version.clone(), flavor: Some(flavor) };
            let site = Site::dsl(&self.installer, &self.installs, &build)?;
            let requirements = site.requirements(Package::Dsl, version)?;
            let mut lines = introspect(&self.installer.python, Package::Dsl, &[&site])?;
            check_flavor(&lines, &build)?;
            lines.push_str(&requirement_lines(&requirements));
            recordings.push(Recording { build, lines });
            if !requirements.iter().any(|line| line.contains("-libs-cu13")) {
                break;
            }
        }
        Ok(recordings)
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
