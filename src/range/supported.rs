//! The `supported` setting: the combinations within a range that a project stands behind.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::Requirement;
use super::pep508::abridged;
use super::read::with_package_name;
use crate::config::Text;
use crate::packages::{EnvSet, Flavor, Package, Universe};
use crate::source::Location;

#[derive(Clone)]
pub(crate) struct Supported {
    /// The environments that fit some alternative.
    pub(crate) envs: EnvSet,
    pub(crate) location: Location,
}

impl Supported {
    pub(crate) fn new(
        universe: &Universe,
        alternatives: &[Vec<Text>],
        location: &Location,
    ) -> Result<Self> {
        let mut envs = EnvSet::EMPTY;
        for alternative in alternatives {
            let requirements: Vec<_> = alternative.iter().map(parse).try_collect()?;
            envs |= &fitting(universe, &requirements);
        }
        Ok(Self { envs, location: location.clone() })
    }
}

/// The environments that fit one alternative. It limits a package only where that is installed.
pub(crate) fn fitting(universe: &Universe, alternative: &[Requirement]) -> EnvSet {
    alternative.iter().fold(EnvSet::ALL, |envs, line| {
        envs - &universe.with_builds(line.package, |build| {
            !line.admits(&build.version) || line.cu13 && build.flavor == Some(Flavor::Cu12)
        })
    })
}

fn parse(Text { text, location }: &Text) -> Result<Requirement> {
    let quoted = abridged(text);
    match Requirement::parse(&with_package_name(text), location) {
        Ok(Some(line)) if line.is_direct => {
            bail!("{location}: `{quoted}` in `supported` must name releases, not a URL or a path")
        }
        Ok(Some(line)) if !line.marker.is_true() => {
            bail!("{location}: `{quoted}` in `supported` cannot have a marker")
        }
        Ok(Some(line)) => Ok(line),
        Err(cause) => bail!("{location}: in `supported`, {cause}"),
        Ok(None) => bail!(
            "{location}: `{quoted}` in `supported` is not a requirement on any of {}",
            Package::all().join(", ")
        ),
    }
}
