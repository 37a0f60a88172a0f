//! An environment by name, as commands take it and records keep it: `DSL/FLAVOR[/QUACK]`, and
//! then `/NAME==VERSION` for each further package.

use std::collections::BTreeMap;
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
    /// The further packages that it has a certain release of, by their names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) releases: BTreeMap<String, Version>,
}

impl Environment {
    pub(crate) fn at(universe: &Universe, index: usize) -> Self {
        let known = universe.environment(index);
        Self {
            dsl: known.dsl.clone(),
            flavor: known.flavor,
            quack: known.quack.cloned(),
            releases: BTreeMap::new(),
        }
    }

    /// That combination of the base packages, with the newest further releases that `envs` have.
    pub(crate) fn within(universe: &Universe, index: usize, envs: &EnvSet) -> Self {
        let point = universe.with_newest_of(envs.further(), &(universe.only(&[index]) & envs));
        let releases = envs.further().iter().filter_map(|package| {
            Some((package.name().into(), universe.releases_in(*package, &point).pop()?.clone()))
        });
        Self { releases: releases.collect(), ..Self::at(universe, index) }
    }

    fn pins(&self) -> impl Iterator<Item = String> {
        self.releases.iter().map(|(name, version)| format!("{name}=={version}"))
    }

    pub(crate) fn build(&self) -> Build {
        Build { version: self.dsl.clone(), flavor: Some(self.flavor) }
    }

    /// What to hand to an installer.
    pub(crate) fn requirements(&self) -> Vec<String> {
        let extra = if self.flavor == Flavor::Cu13 { "[cu13]" } else { "" };
        let quack = self.quack.iter().map(|version| format!("{}=={version}", Package::QUACK));
        [format!("{}{extra}=={}", Package::DSL, self.dsl)]
            .into_iter()
            .chain(quack)
            .chain(self.pins())
            .collect()
    }

    /// The name in a form that folders and CI artifacts can have.
    pub(crate) fn slug(&self) -> String {
        self.to_string().replace('/', "-").replace("==", "-")
    }
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let base = [self.dsl.to_string(), self.flavor.to_string()].into_iter();
        f.pad(&base.chain(self.quack.as_ref().map(Version::to_string)).chain(self.pins()).join("/"))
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
    releases: BTreeMap<String, Version>,
}

impl FromStr for Partial {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORM: &str = "DSL[/FLAVOR][/QUACK][/NAME==VERSION], as in 4.6.2/cu12/0.6.4";
        let version = |part: &str| {
            part.parse::<Version>()
                .map_err(|_| format!("`{part}` is not a version; expected {FORM}"))
        };
        let (pins, base): (Vec<_>, Vec<_>) = text.split('/').partition(|part| part.contains("=="));
        let releases =
            pins.into_iter().filter_map(|pin| pin.split_once("==")).map(|(name, release)| {
                if name.parse::<pep508_rs::PackageName>().is_err()
                    || name.is_empty()
                    || Package::from_name(name).is_some_and(Package::is_base)
                {
                    return Err(format!(
                        "`{name}` is not the name of a further package; expected {FORM}"
                    ));
                }
                Ok((Package::normalize(name), version(release)?))
            });
        let (dsl, flavor, quack) = match base[..] {
            [dsl] => (dsl, None, None),
            [dsl, flavor] if flavor.starts_with("cu") => (dsl, Some(flavor), None),
            [dsl, quack] => (dsl, None, Some(quack)),
            [dsl, flavor, quack] => (dsl, Some(flavor), Some(quack)),
            _ => (text, None, None),
        };
        Ok(Self {
            dsl: version(dsl)?,
            flavor: flavor.map(str::parse).transpose()?,
            quack: quack.map(version).transpose()?,
            releases: releases.try_collect()?,
        })
    }
}

impl Partial {
    pub(crate) fn admits(&self, environment: &Environment) -> bool {
        self.admits_base(environment)
            && self.releases.iter().all(|(name, it)| environment.releases.get(name) == Some(it))
    }

    fn admits_base(&self, environment: &Environment) -> bool {
        environment.dsl == self.dsl
            && self.flavor.is_none_or(|flavor| environment.flavor == flavor)
            && (self.quack.is_none() || environment.quack == self.quack)
    }

    /// The nearest environment to the range. It may lie outside it, or be newer than the snapshots.
    pub(crate) fn complete(&self, checked: &Checked) -> Result<Environment> {
        let universe = checked.timeline.universe();
        let has_quack = checked.envs.intersects(&universe.with_package(Package::QUACK));
        let all = universe.indexes(&EnvSet::ALL);
        let fitting = all.filter(|index| self.admits_base(&Environment::at(universe, *index)));
        let usable = checked.repairable();
        let best = fitting.max_by_key(|index| {
            let one = universe.environment(*index);
            let is_in_range = (usable.contains(*index), checked.envs.contains(*index));
            (is_in_range, one.flavor == Flavor::Cu12, one.quack.is_some() == has_quack, one.quack)
        });
        if let Some(index) = best {
            let releases = self.releases.clone();
            return Ok(Environment { releases, ..Environment::at(universe, index) });
        }

        let is_known = |package, version| universe.releases(package).contains(version);
        if is_known(Package::DSL, &self.dsl) {
            let build = Build { version: self.dsl.clone(), flavor: self.flavor };
            if let Some(flavor) = self.flavor
                && !universe.builds(Package::DSL).contains(&build)
            {
                bail!("{} {} has no {flavor} flavor", Package::DSL, self.dsl);
            }
        }
        if let Some(quack) = &self.quack
            && let Some(required) =
                universe.required_by(quack).filter(|one| !one.contains(&self.dsl))
        {
            bail!(
                "{} {quack} requires {}{required}, not {}",
                Package::QUACK,
                Package::DSL,
                self.dsl
            );
        }
        let newest = || universe.releases_in(Package::QUACK, &checked.envs).pop().cloned();
        Ok(Environment {
            dsl: self.dsl.clone(),
            flavor: self.flavor.unwrap_or(Flavor::Cu12),
            quack: self.quack.clone().or_else(newest),
            releases: self.releases.clone(),
        })
    }
}
