//! `diff`: what changed between two releases.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};
use itertools::Itertools;
use pep440_rs::Version;
use rayon::prelude::*;
use serde::Serialize;

use super::change::{Change, changes};
use super::form::viewpoint;
use super::names::{BINDINGS, Home, ancestors, is_private, preference, step};
use super::usage::Usage;
use crate::api::{Link, SymbolId, Timeline};
use crate::packages::{Build, EnvSet, Flavor, Package, restricted};

/// A release, as the command line gives it: `4.5.2`, or `4.5.2/cu13` for one flavor.
#[derive(Clone)]
pub(crate) struct Side {
    version: Version,
    flavor: Option<Flavor>,
}

impl FromStr for Side {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (version, flavor) = text.split_once('/').map_or((text, None), |(a, b)| (a, Some(b)));
        Ok(Self {
            version: version.parse().map_err(|_| format!("`{version}` is not a version"))?,
            flavor: flavor.map(str::parse).transpose()?,
        })
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Build { version: self.version.clone(), flavor: self.flavor }.fmt(f)
    }
}

/// What was asked for.
pub(crate) struct Bump {
    pub(crate) package: Package,
    pub(crate) old: Side,
    pub(crate) new: Side,
    /// Empty for all.
    pub(crate) flavors: Vec<Flavor>,
}

/// The two builds that the users of one flavor go between.
pub(super) struct Passage {
    pub(super) flavor: Option<Flavor>,
    pub(super) old: Build,
    pub(super) new: Build,
}

#[derive(Serialize)]
pub(crate) struct Diff {
    pub(crate) package: &'static str,
    pub(crate) old: String,
    pub(crate) new: String,
    /// Those that were compared.
    pub(crate) flavors: Vec<&'static str>,
    pub(crate) notes: Vec<String>,
    pub(crate) changes: Vec<Change>,
    pub(crate) usage: Option<Usage>,
}

impl Bump {
    /// The changes to the package's public names, or with `is_thorough` to all of them.
    pub(crate) fn diff(&self, timeline: &Timeline, is_thorough: bool) -> Result<Diff> {
        let passages = self.passages(timeline)?;
        let ends = |passage: &Passage| {
            [&passage.old, &passage.new].map(|build| viewpoint(timeline, self.package, build))
        };
        let ends = passages.iter().map(ends).collect_vec();
        let [old, new] = [0, 1].map(|side| EnvSet::union_of(ends.iter().map(|pair| &pair[side])));
        let surface = Surface { timeline, old, new, is_thorough };
        let mut diff = self.compare(timeline, &passages, &surface.symbols(self.package));
        diff.changes = fold_aliases(diff.changes);
        Ok(diff)
    }

    pub(super) fn compare(
        &self,
        timeline: &Timeline,
        passages: &[Passage],
        symbols: &[SymbolId],
    ) -> Diff {
        let mut found: Vec<Change> = Vec::new();
        for passage in passages {
            let [old, new] =
                [&passage.old, &passage.new].map(|build| viewpoint(timeline, self.package, build));
            let flavors = Vec::from_iter(passage.flavor.map(Flavor::name));
            let own = symbols.par_iter().flat_map_iter(|id| changes(timeline, *id, &old, &new));
            found.par_extend(own.map(|change| Change { flavors: flavors.clone(), ..change }));
        }
        found.sort_by(|a, b| identity(a).cmp(&identity(b)));
        found.dedup_by(|next, first| {
            let is_same = identity(first) == identity(next);
            if is_same {
                first.flavors =
                    first.flavors.iter().chain(&next.flavors).copied().unique().collect();
            }
            is_same
        });
        let named = |side: &Side, build: &Build| {
            Side { version: build.version.clone(), ..*side }.to_string()
        };
        let (old, new) = (&passages[0].old, &passages[0].new);
        Diff {
            package: self.package.name(),
            old: named(&self.old, old),
            new: named(&self.new, new),
            flavors: passages
                .iter()
                .filter_map(|passage| passage.flavor)
                .map(Flavor::name)
                .collect(),
            notes: self.changed_requirements(timeline, old, new),
            changes: found,
            usage: None,
        }
    }

    /// A sentence on each tracked package that both releases require, but not alike.
    fn changed_requirements(&self, timeline: &Timeline, old: &Build, new: &Build) -> Vec<String> {
        let lines = timeline.requirements(self.package);
        let [old, new] = [old, new].map(|build| {
            let holders = timeline.universe().with_builds(self.package, |other| other == build);
            restricted(&lines, &holders)
                .map(|(_, line)| line)
                .sorted_by_key(|line| line.0)
                .collect_vec()
        });
        let pairs = old.into_iter().cartesian_product(new);
        let changed = pairs.filter(|(a, b)| a.0 == b.0 && a.1 != b.1);
        changed
            .map(|((name, a), (_, b))| format!("It required `{name}{a}`, and now `{name}{b}`."))
            .collect()
    }

    /// Never empty. A release from before the flavors stands for both.
    pub(super) fn passages(&self, timeline: &Timeline) -> Result<Vec<Passage>> {
        let (old, new) = (self.builds(timeline, &self.old)?, self.builds(timeline, &self.new)?);
        let is_asked = |flavor: &Flavor| self.flavors.is_empty() || self.flavors.contains(flavor);
        let longer = if old.len() > new.len() { &old } else { &new };
        let flavors = longer.iter().map(|build| build.flavor);
        let passages =
            flavors.filter(|flavor| flavor.as_ref().is_none_or(is_asked)).map(|flavor| {
                let pick = |builds: &[&Build]| {
                    (*builds.iter().find(|build| build.flavor == flavor).unwrap_or(&builds[0]))
                        .clone()
                };
                Passage { flavor, old: pick(&old), new: pick(&new) }
            });
        let passages = passages.collect_vec();
        if passages.is_empty() {
            bail!(
                "neither {} nor {} has the flavor {}",
                self.old,
                self.new,
                self.flavors.iter().join(" or ")
            );
        }
        Ok(passages)
    }

    fn builds<'a>(&self, timeline: &'a Timeline, side: &Side) -> Result<Vec<&'a Build>> {
        let (universe, package, version) = (timeline.universe(), self.package, &side.version);
        let mut builds =
            universe.builds(package).iter().filter(|build| build.version == *version).collect_vec();
        if builds.is_empty() {
            let below = universe.releases(package).filter(|known| *known < version).last();
            let above = universe.releases(package).find(|known| *known > version);
            bail!(
                "no snapshot covers {package} {version}; the nearest known: {}\n\
                 If it exists, `dslcheck snapshot {package}=={version}` records it.",
                below.into_iter().chain(above).join(" and ")
            );
        }
        builds.retain(|build| side.flavor.is_none() || build.flavor == side.flavor);
        if let (Some(flavor), []) = (side.flavor, &builds[..]) {
            bail!("{package} {version} has no flavor {flavor}");
        }
        Ok(builds)
    }
}

/// The order of a diff. The generated bindings change the most and matter the least.
fn identity(change: &Change) -> impl Ord {
    let Change { kind, breaking, symbol, details, replacement, .. } = change;
    (kind, !breaking, symbol.contains(BINDINGS), symbol.rsplit_once('.'), details, replacement)
}

/// Tells a change once, under the best of the spellings that it happened to.
fn fold_aliases(changes: Vec<Change>) -> Vec<Change> {
    let spellings = changes.into_iter().into_group_map_by(|change| {
        let thing = change.definition.clone().unwrap_or_else(|| change.symbol.as_str().into());
        let name = change.symbol.rsplit('.').next().map(String::from);
        (
            change.kind,
            thing,
            name,
            change.flavors.clone(),
            change.details.clone(),
            change.replacement.clone(),
        )
    });
    let folded = spellings.into_values().filter_map(|same| {
        let mut same =
            same.into_iter().sorted_by(|a, b| preference(&a.symbol).cmp(&preference(&b.symbol)));
        let best = same.next()?;
        Some(Change { aliases: same.map(|other| other.symbol).collect(), ..best })
    });
    folded.sorted_by(|a, b| identity(a).cmp(&identity(b))).collect()
}

/// The names of two releases.
struct Surface<'a> {
    timeline: &'a Timeline,
    old: EnvSet,
    new: EnvSet,
    is_thorough: bool,
}

impl Surface<'_> {
    /// What is in a module or class that came or went is left out: that is one change.
    fn symbols(&self, package: Package) -> Vec<SymbolId> {
        let timeline = self.timeline;
        let modules = timeline
            .modules()
            .filter(|module| Package::from_path(module) == Some(package) && self.is_wanted(module));
        let modules = modules.map(|module| timeline.follow(module)).collect_vec();
        let mut symbols: Vec<SymbolId> =
            modules.par_iter().flat_map_iter(|id| self.names_in(*id)).collect();

        // A class's members are told under one spelling of the class.
        let lasting = symbols.iter().filter(|id| self.is_in_both(**id));
        let lasting = lasting.sorted_by_cached_key(|id| preference(&timeline[**id].path));
        let lineages = lasting
            .map(|id| (*id, [&self.old, &self.new].map(|side| ancestors(timeline, *id, side))));
        let classes = lineages.filter(|(_, both)| both.iter().all(|keys| !keys.is_empty()));
        let classes = classes.unique_by(|(_, both)| both.clone()).collect_vec();
        symbols.par_extend(classes.par_iter().flat_map_iter(|(class, [old, new])| {
            // What it inherits is told at the base, unless that base came or went.
            let name = |key: &str| key.rsplit([':', '.']).next().map(String::from);
            let is_shared = |key: &str| {
                [old, new].iter().all(|keys| keys[1..].iter().any(|other| name(other) == name(key)))
            };
            let owners = old.iter().chain(new).filter(|key| !is_shared(key));
            let names: BTreeSet<String> =
                owners.flat_map(|key| timeline.names_under(key)).collect();
            let names = names.into_iter().filter(|name| self.is_wanted(name) || name == "__call__");
            names.flat_map(|name| step(timeline, *class, &name))
        }));
        symbols.extend(modules);
        symbols
    }

    fn names_in(&self, module: SymbolId) -> Vec<SymbolId> {
        let (timeline, either) = (self.timeline, &self.old | &self.new);
        if !self.is_in_both(module) {
            return Vec::new();
        }
        let home = Home::new(timeline, &timeline[module].path);
        let names = timeline.names_under(&timeline[module].path);
        let names = names.iter().filter(|name| self.is_wanted(name));
        let symbols = names.map(|name| (timeline.attribute(module, name), name));
        let is_submodule = |id: SymbolId, name: &str| {
            timeline[id].objects
                == timeline[timeline.link(module, Link::Submodule(name.into()))].objects
        };
        let symbols = symbols.filter(|(id, name)| !is_submodule(*id, name)).map(|(id, _)| id);
        symbols.filter(|id| self.is_thorough || home.offers(*id, &either)).collect()
    }

    fn is_wanted(&self, path: &str) -> bool {
        self.is_thorough || !is_private(path)
    }

    fn is_in_both(&self, id: SymbolId) -> bool {
        [&self.old, &self.new].iter().all(|side| self.timeline[id].present.intersects(side))
    }
}
