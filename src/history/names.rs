//! Walks from a module or a class to its names, and tells the meant ones from the incidental.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::api::{Link, Object, SymbolId, Timeline};
use crate::packages::{EnvSet, Package, restricted};
use crate::snapshots::Key;

/// Kernels import the generated bindings all the time, in spite of the underscore.
pub(super) const BINDINGS: &str = "_mlir";

pub(super) fn is_private(path: &str) -> bool {
    path.split(['.', ':']).any(|part| part.starts_with('_') && part != BINDINGS)
}

/// Orders the spellings of one thing: the one that people would write comes first.
pub(super) fn preference(path: &str) -> (bool, Option<Package>, usize, &str) {
    (is_private(path), Package::from_path(path), path.matches('.').count(), path)
}

pub(super) fn exists(timeline: &Timeline, id: SymbolId) -> bool {
    !timeline[id].present.is_empty() || !timeline[id].raises.is_empty()
}

/// What `owner.name` may mean. It is two things where a package's function hides its module.
pub(super) fn step(timeline: &Timeline, owner: SymbolId, name: &str) -> Vec<SymbolId> {
    let attribute = timeline.attribute(owner, name);
    if timeline[owner].is_module() {
        let module = timeline.link(owner, Link::Submodule(name.into()));
        let is_hidden = restricted(&timeline[attribute].objects, &timeline[module].present)
            .any(|(_, object)| !matches!(object, Object::Module { .. }));
        return if is_hidden { vec![attribute, module] } else { vec![attribute] };
    }
    // An instance shows fields, and methods without `self`; only the class shows its metaclass.
    let member = timeline.attribute(timeline.link(owner, Link::Instance), name);
    let is_whole = timeline[attribute].present.is_subset(&timeline[member].present);
    vec![if is_whole { member } else { attribute }]
}

/// The classes that a class looks its names up in, itself first.
pub(super) fn ancestors(timeline: &Timeline, class: SymbolId, within: &EnvSet) -> Vec<Key> {
    let mut keys = Vec::new();
    for (envs, object) in restricted(&timeline[class].objects, within) {
        if let Object::Class(key) = object {
            for (_, lineage) in restricted(&timeline.lineage(key), &envs) {
                keys.extend(lineage.classes.iter().cloned());
            }
        }
    }
    keys.into_iter().unique().collect()
}

/// The modules that a name stands for, in one release or another.
pub(super) fn modules_behind(timeline: &Timeline, id: SymbolId) -> impl Iterator<Item = Key> {
    timeline[id].objects.iter().filter_map(|(_, object)| match object {
        Object::Module { key, .. } => Some(key.clone()),
        _ => None,
    })
}

/// The names that a module or a class has in some release.
pub(super) fn children(timeline: &Timeline, owner: SymbolId) -> BTreeSet<String> {
    let keys = modules_behind(timeline, owner).chain(ancestors(timeline, owner, &EnvSet::ALL));
    keys.flat_map(|key| timeline.names_under(&key)).collect()
}

/// A module, as a judge of which of its names it offers and which it only imports for itself.
pub(super) struct Home<'a> {
    timeline: &'a Timeline,
    module: &'a str,
    /// A package's imports are its interface.
    is_package: bool,
}

impl<'a> Home<'a> {
    pub(super) fn new(timeline: &'a Timeline, module: &'a str) -> Self {
        let is_package = timeline.modules().any(|other| is_inside(other, module));
        Self { timeline, module, is_package }
    }

    pub(super) fn offers(&self, id: SymbolId, within: &EnvSet) -> bool {
        let (symbol, module) = (&self.timeline[id], self.module);
        let name = symbol.name();
        let is_meant = |object: &Object| match (object, object.key()) {
            (Object::Module { key, .. }, _) => is_inside(key, module),
            // What comes from another library is a bare value too, so only the spelling tells
            // a constant or a type alias from it.
            (Object::Other(_), _) if name.contains(char::is_lowercase) => {
                self.is_package && name.starts_with(char::is_uppercase)
            }
            (Object::Other(_), _) | (_, None) => true,
            (_, Some(key)) if key.starts_with('<') => false,
            (_, Some(key)) => {
                let is_generated = is_private(key) && module.contains(BINDINGS);
                self.is_package || is_generated || is_inside(key, module)
            }
        };
        name != "TYPE_CHECKING"
            && restricted(&symbol.objects, within).any(|(_, object)| is_meant(object))
    }
}

fn is_inside(key: &str, module: &str) -> bool {
    key.strip_prefix(module).is_some_and(|rest| rest.starts_with(['.', ':']))
}
