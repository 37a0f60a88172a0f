//! An environment by name, as commands take it and records keep it: `DSL/FLAVOR[/QUACK]`.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};
use itertools::Itertools;
use pep440_rs::Version;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::check::Checked;
use crate::packages::{Build, EnvSet, Flavor, Package, Universe};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Environment {
    #[serde(rename = "nvidia-cutlass-dsl")]
    pub(crate) dsl: Version,
    #[serde(serialize_with = "write_flavor", deserialize_with = "read_flavor")]
    pub(crate) flavor: Flavor,
    #[serde(rename = "quack-kernels", default, skip_serializing_if = "Option::is_none")]
    pub(crate) quack: Option<Version>,
}

impl Environment {
    pub(crate) fn at(universe: &Universe, index: usize) -> Self {
        let known = universe.environment(index);
        Self { dsl: known.dsl.clone(), flavor: known.flavor, quack: known.quack.cloned() }
    }

    pub(crate) fn build(&self) -> Build {
        Build { version: self.dsl.clone(), flavor: Some(self.flavor) }
    }

    /// What to hand to an installer.
    pub(crate) fn requirements(&self) -> Vec<String> {
        let extra = if self.flavor == Flavor::Cu13 { "[cu13]" } else { "" };
        let quack = self.quack.iter().map(|version| format!("{}=={version}", Package::Quack));
        [format!("{}{extra}=={}", Package::Dsl, self.dsl)].into_iter().chain(quack).collect()
    }

    /// The name in a form that folders and CI artifacts can have.
    pub(crate) fn slug(&self) -> String {
        self.to_string().replace('/', "-")
    }
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let quack = self.quack.as_ref().map(|version| format!("/{version}"));
        f.pad(&format!("{}/{}{}", self.dsl, self.flavor, quack.unwrap_or_default()))
    }
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
fn write_flavor<S: Serializer>(flavor: &Flavor, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(flavor.name())
}

fn read_flavor<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Flavor, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}

/// An environment as a user names it, who may leave the flavor and quack to the range.
#[derive(Clone, Debug)]
pub(crate) struct Partial {
    dsl: Version,
    flavor: Option<Flavor>,
    quack: Option<Version>,
}

impl FromStr for Partial {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORM: &str = "DSL[/FLAVOR][/QUACK], as in 4.6.2/cu12/0.6.4";
        let version = |part: &str| {
            part.parse::<Version>()
                .map_err(|_| format!("`{part}` is not a version; expected {FORM}"))
        };
        let (dsl, flavor, quack) = match text.split('/').collect_vec()[..] {
            [dsl, flavor] if flavor.starts_with("cu") => (dsl, Some(flavor), None),
            [dsl, quack] => (dsl, None, Some(quack)),
            [dsl, flavor, quack] => (dsl, Some(flavor), Some(quack)),
            _ => (text, None, None),
        };
        Ok(Self {
            dsl: version(dsl)?,
            flavor: flavor.map(str::parse).transpose()?,
            quack: quack.map(version).transpose()?,
        })
    }
}

impl Partial {
    pub(crate) fn admits(&self, environment: &Environment) -> bool {
        environment.dsl == self.dsl
            && self.flavor.is_none_or(|flavor| environment.flavor == flavor)
            && (self.quack.is_none() || environment.quack == self.quack)
    }

    /// The nearest environment to the range. It may lie outside it, or be newer than the snapshots.
    pub(crate) fn complete(&self, checked: &Checked) -> Result<Environment> {
        let universe = checked.timeline.universe();
        let has_quack = checked.envs.intersects(&universe.with_package(Package::Quack));
        let all = universe.indexes(&EnvSet::ALL);
        let fitting = all.filter(|index| self.admits(&Environment::at(universe, *index)));
        let usable = checked.repairable();
        let best = fitting.max_by_key(|index| {
            let one = universe.environment(*index);
            let is_in_range = (usable.contains(*index), checked.envs.contains(*index));
            (is_in_range, one.flavor == Flavor::Cu12, one.quack.is_some() == has_quack, one.quack)
        });
        if let Some(index) = best {
            return Ok(Environment::at(universe, index));
        }

        let is_known = |package, version| universe.releases(package).contains(version);
        if is_known(Package::Dsl, &self.dsl) {
            let build = Build { version: self.dsl.clone(), flavor: self.flavor };
            if let Some(flavor) = self.flavor
                && !universe.builds(Package::Dsl).contains(&build)
            {
                bail!("{} {} has no {flavor} flavor", Package::Dsl, self.dsl);
            }
        }
        if let Some(quack) = &self.quack
            && let Some(required) =
                universe.required_by(quack).filter(|one| !one.contains(&self.dsl))
        {
            bail!(
                "{} {quack} requires {}{required}, not {}",
                Package::Quack,
                Package::Dsl,
                self.dsl
            );
        }
        let newest = || universe.releases_in(Package::Quack, &checked.envs).pop().cloned();
        Ok(Environment {
            dsl: self.dsl.clone(),
            flavor: self.flavor.unwrap_or(Flavor::Cu12),
            quack: self.quack.clone().or_else(newest),
        })
    }
}
