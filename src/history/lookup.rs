//! From a name as people write it, such as `nvvm.fmax`, to the symbols that it may mean.

use std::collections::BTreeSet;
use std::error::Error;
use std::fmt;

use itertools::Itertools;

use super::names::{Home, children, exists, modules_behind, preference, step};
use crate::api::{Object, SymbolId, Timeline};
use crate::packages::{EnvSet, Package};
use crate::spelling::nearest;

/// The `import ... as` names that kernels inherit from NVIDIA's examples.
const NICKNAMES: [(&str, &str); 4] = [
    ("blockscaled_utils", "cutlass.utils.blockscaled_layout"),
    ("cutlass_torch", "cutlass.torch"),
    ("sm100_utils", "cutlass.utils.blackwell_helpers"),
    ("sm90_utils", "cutlass.utils.hopper_helpers"),
];

const SUGGESTION_LIMIT: usize = 8;
/// Modules import each other, so a name could go on for ever.
const PART_LIMIT: usize = 32;
/// A member of more classes than this is too common to look for each one's best spelling.
const RESPELLING_LIMIT: usize = 64;

#[derive(Debug)]
pub(crate) struct UnknownName {
    pub(super) name: String,
    pub(crate) near: Vec<String>,
}

impl fmt::Display for UnknownName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "no known release has `{}`", self.name)?;
        match &self.near[..] {
            [] => write!(f, ", or a name like it"),
            near => write!(f, "; did you mean:\n  {}", near.join("\n  ")),
        }
    }
}

impl Error for UnknownName {}

/// The parts of a name, which may have been pasted with its call or from a report.
pub(super) fn parts(text: &str) -> Vec<&str> {
    let name = text.split('(').next().unwrap_or(text).trim().trim_matches(['`', '@']);
    name.split(['.', ':']).filter(|part| !part.is_empty()).collect()
}

/// Each thing that the name may mean, under its best spelling, the likeliest first.
pub(super) fn find(timeline: &Timeline, parts: &[&str]) -> Vec<SymbolId> {
    let own = parts.join(".");
    let (head, rest) = match (Package::module_of(&own), parts.split_first()) {
        _ if parts.len() > PART_LIMIT => return Vec::new(),
        (Some((module, _)), _) => (module, &parts[module.split('.').count()..]),
        (None, Some((head, rest))) => (*head, rest),
        (None, None) => return Vec::new(),
    };
    // Kernel libraries reuse the DSL's names, and a short name most likely means the DSL's own.
    let is_base = |id: &SymbolId| timeline.entry(*id).is_base();
    let readings = [as_module, as_module_alias, as_offered_name, as_any_name, as_member];
    let mut further = Vec::new();
    let mut found = readings.into_iter().map(|read| {
        let (base, others): (Vec<_>, Vec<_>) =
            walk(timeline, read(timeline, head), rest).into_iter().partition(is_base);
        if further.is_empty() {
            further = others;
        }
        base
    });
    let mut found = found.find(|found| !found.is_empty()).unwrap_or_default();
    if found.is_empty() {
        found = further;
    } else if rest.is_empty() && Package::from_path(head).is_none() {
        found.extend(as_offered_name(timeline, head).into_iter().filter(is_base));
    }
    found.sort_by_key(|id| preference(&timeline[*id].path));

    let mut distinct: Vec<SymbolId> = Vec::new();
    for id in found {
        if !distinct.iter().any(|known| is_same(timeline, *known, id)) {
            distinct.push(id);
        }
    }
    distinct
}

/// For a name that no release has: the same one elsewhere, and those that are spelled like it.
pub(super) fn near_matches(timeline: &Timeline, parts: &[&str]) -> Vec<String> {
    let Some((last, owner)) = parts.split_last() else { return Vec::new() };
    let mut found = Vec::new();
    for owner in find(timeline, owner) {
        let names = children(timeline, owner);
        for name in nearest(last, names.iter().map(String::as_str)) {
            found.extend(walk(timeline, vec![owner], &[name]));
        }
    }
    // A slip in the first part, as in `nvmm.fmax`.
    let names = timeline.modules().flat_map(|module| timeline.names_under(module));
    let names = names
        .chain(timeline.universe().packages().map(|package| package.module().into()))
        .collect::<BTreeSet<_>>();
    let respelled = nearest(parts[0], names.iter().map(String::as_str));
    let respelled =
        respelled.iter().flat_map(|head| find(timeline, &[&[*head], &parts[1..]].concat()));
    found.extend(respelled);
    found.splice(0..0, find(timeline, &[last]));
    found.iter().map(|id| timeline[*id].path.clone()).unique().take(SUGGESTION_LIMIT).collect()
}

fn walk(timeline: &Timeline, starts: Vec<SymbolId>, names: &[&str]) -> Vec<SymbolId> {
    names.iter().fold(starts, |owners, name| {
        let next = owners.into_iter().flat_map(|owner| step(timeline, owner, name));
        next.filter(|id| exists(timeline, *id)).collect()
    })
}

fn as_module(timeline: &Timeline, head: &str) -> Vec<SymbolId> {
    if Package::from_path(head).is_some() {
        return vec![timeline.root(head)];
    }
    let named = timeline.modules().filter(|module| module.rsplit('.').next() == Some(head));
    let nicknamed = NICKNAMES.iter().filter(|(nickname, _)| *nickname == head);
    let modules = named.chain(nicknamed.map(|(_, module)| *module));
    modules.map(|module| timeline.follow(module)).filter(|id| exists(timeline, *id)).collect()
}

/// A module by a name that the packages import it under, such as `T`.
fn as_module_alias(timeline: &Timeline, head: &str) -> Vec<SymbolId> {
    let aliases = as_any_name(timeline, head).into_iter();
    let modules = aliases.flat_map(|id| modules_behind(timeline, id)).unique();
    modules.map(|module| timeline.follow(&module)).collect()
}

fn as_any_name(timeline: &Timeline, head: &str) -> Vec<SymbolId> {
    let homes =
        timeline.modules().filter(|module| !timeline.facts(&format!("{module}:{head}")).is_empty());
    walk(timeline, homes.map(|module| timeline.follow(module)).collect(), &[head])
}

fn as_offered_name(timeline: &Timeline, head: &str) -> Vec<SymbolId> {
    let mut found = as_any_name(timeline, head);
    found.retain(|id| Home::new(timeline, &timeline.module_of(*id).0).offers(*id, &EnvSet::ALL));
    found
}

/// A method without its class.
fn as_member(timeline: &Timeline, head: &str) -> Vec<SymbolId> {
    let mut classes = Vec::new();
    for module in timeline.modules() {
        for class in timeline.names_under(module) {
            if !timeline.facts(&format!("{module}:{class}.{head}")).is_empty() {
                classes.push(timeline.attribute(timeline.follow(module), &class));
            }
        }
    }
    if classes.len() <= RESPELLING_LIMIT {
        for class in &mut classes {
            let spellings = as_offered_name(timeline, timeline[*class].name()).into_iter();
            let same = spellings.filter(|other| is_same(timeline, *class, *other));
            *class = same.min_by_key(|id| preference(&timeline[*id].path)).unwrap_or(*class);
        }
    }
    walk(timeline, classes, &[head])
}

/// Whether two spellings lead to one definition in some release. What has no definition of its
/// own, such as a property, is told by its owner.
fn is_same(timeline: &Timeline, a: SymbolId, b: SymbolId) -> bool {
    let (one, other) = (&timeline[a], &timeline[b]);
    let pairs = || one.objects.iter().cartesian_product(&other.objects);
    let is_alike = |x: &Object, y: &Object| match (&one.parent, &other.parent) {
        _ if x.key().is_some() || !one.is_member => x == y,
        (Some((a, _)), Some((b, _))) => {
            timeline[*a].objects.iter().any(|own| timeline[*b].objects.contains(own))
        }
        _ => false,
    };
    a == b || pairs().any(|((p, x), (q, y))| p.intersects(q) && is_alike(x, y))
}
