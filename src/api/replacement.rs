//! Finds what to write instead of a missing name, from evidence in the timeline.

use std::sync::Arc;

use itertools::Itertools;

use super::{Link, Object, Symbol, SymbolId, Timeline};
use crate::packages::{EnvSet, Package, restricted};
use crate::snapshots::{Fact, witnessed};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Replacement {
    pub(crate) path: String,
    /// Where it exists.
    pub(crate) available: EnvSet,
    /// More than the name must change.
    pub(crate) partly: bool,
    pub(super) evidence: Evidence,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Evidence {
    /// A deprecation notice connects the two names.
    Notice,
    /// The snapshots or a witness show that the two are the same thing.
    Observation,
}

impl Timeline {
    /// The best name that exists in all of `broken`; better still if in all of `range`.
    pub(crate) fn replacement(
        &self,
        id: SymbolId,
        broken: &EnvSet,
        range: &EnvSet,
    ) -> Option<Replacement> {
        let usable = self.replacements(id).filter(|other| broken.is_subset(&other.available));
        // Finding other homes reads far more of the timeline, so stop at the first full cure.
        let mut best = None;
        for other in usable {
            if range.is_subset(&other.available) {
                return Some(other);
            }
            best.get_or_insert(other);
        }
        best
    }

    /// Every name for which there is evidence, the strongest first.
    pub(crate) fn replacements(&self, id: SymbolId) -> impl Iterator<Item = Replacement> {
        let homes = move || self.homes.get(&id, || id, || self.other_homes(id));
        let moved = std::iter::once_with(homes).flatten();
        let twin = std::iter::once_with(move || self.enum_twin(id)).flatten();
        self.named_replacements(id).into_iter().chain(moved).chain(twin)
    }

    fn candidate(&self, path: &str, evidence: Evidence) -> Replacement {
        let available = self[self.dotted(path)].present.clone();
        Replacement { path: path.to_string(), available, partly: false, evidence }
    }

    /// What a deprecation named, what the function only forwarded to, or a witnessed rename.
    fn named_replacements(&self, id: SymbolId) -> Vec<Replacement> {
        let symbol = &self[id];
        let mut found = self.successors(id);
        // A successor may have been deprecated in its turn.
        let whole = found.iter().filter(|successor| !successor.partly);
        let later = whole.flat_map(|successor| self.successors(self.dotted(&successor.path)));
        found.extend(later.collect_vec());
        for (envs, object) in symbol.objects.iter().rev() {
            let Some(key) = object.key() else { continue };
            for (_, fact) in restricted(&self.facts(key), envs) {
                if let Fact::Forwards(path) = fact
                    && !path.contains("._")
                {
                    found.push(self.candidate(path, Evidence::Observation));
                }
            }
        }
        found.extend(self.witnessed_renames(id, |old, new| (old, new)));
        found
    }

    fn successors(&self, id: SymbolId) -> Vec<Replacement> {
        let notices = self[id].deprecations.iter().rev();
        let named = notices.filter_map(|(_, notice)| {
            let successor = self.candidate(notice.replacement.as_ref()?, Evidence::Notice);
            Some(Replacement { partly: notice.partly, ..successor })
        });
        named.collect()
    }

    /// `direction` turns a row's old and new name into the one to look for and the one to offer.
    fn witnessed_renames(
        &self,
        id: SymbolId,
        direction: impl for<'t> Fn(&'t str, &'t str) -> (&'t str, &'t str),
    ) -> Vec<Replacement> {
        let mut found = Vec::new();
        for (name, row) in &witnessed::TABLE.witness {
            for (sought, offered) in row.renamed.iter().map(|(old, new)| direction(old, new)) {
                if self.is_named(id, sought) {
                    let mut renamed = self.candidate(offered, Evidence::Observation);
                    renamed.available &= &self.witness(name).0;
                    found.push(renamed);
                }
            }
        }
        found
    }

    /// Whether `path` is this symbol, or the same definition in another module.
    pub(crate) fn is_named(&self, id: SymbolId, path: &str) -> bool {
        let symbol = &self[id];
        symbol.path == path
            || path.rsplit('.').next() == Some(symbol.name())
                && self.shares_definition(id, self.dotted(path))
    }

    fn shares_definition(&self, a: SymbolId, b: SymbolId) -> bool {
        let mut pairs = self[a].objects.iter().cartesian_product(&self[b].objects);
        pairs.any(|((_, x), (_, y))| x.key().is_some() && x.key() == y.key())
    }

    /// The names that this one succeeded, for the releases that do not have it yet.
    pub(super) fn predecessors(&self, id: SymbolId) -> Vec<Replacement> {
        let mut found = self.witnessed_renames(id, |old, new| (new, old));
        let deprecated =
            self.deprecations().iter().filter(|(_, successor)| self.is_named(id, successor));
        let paths = deprecated.map(|(key, _)| self.shortest_path(key)).unique();
        let older = paths.map(|path| self.candidate(&path, Evidence::Notice)).collect_vec();
        // Where several classes were merged into one, nothing tells which of them is meant.
        let namesakes = older.iter().map(|other| self.dotted(&other.path));
        let namesakes = namesakes.filter(|other| self[*other].name() == self[id].name());
        let is_merger = namesakes
            .tuple_combinations()
            .any(|(a, b)| !self.distinct_classes(a, b).is_subset(&self[id].present));
        if !is_merger {
            found.extend(older);
        }
        found
    }

    /// A definition's dotted name through the outermost package that always offers it.
    fn shortest_path(&self, key: &str) -> String {
        let (module, name) = key.split_once(':').unwrap_or((key, ""));
        let definition = self.dotted(&format!("{module}.{name}"));
        let packages =
            module.match_indices('.').map(|(end, _)| format!("{}.{name}", &module[..end]));
        let mut offering = packages.filter(|path| {
            let other = self.dotted(path);
            self[definition].present.is_subset(&self[other].present)
                && self.shares_definition(definition, other)
                && self.distinct_classes(definition, other).is_empty()
        });
        offering.next().unwrap_or_else(|| self[definition].path.clone())
    }

    /// The one enum of the same module, with the same members, that arrives as this one leaves or
    /// leaves as this one arrives.
    fn enum_twin(&self, id: SymbolId) -> Option<Replacement> {
        let Object::Class(key) = &self[id].objects.last()?.1 else { return None };
        let members = Some(self.enum_members(key)).filter(|members| members.len() > 1)?;
        let (module, _) = key.split_once(':')?;
        let definition = &self[self.root(key)].present;
        let siblings = self.names_under(module).into_iter();
        let twins = siblings.filter(|name| {
            let other = format!("{module}:{name}");
            !self.facts(&format!("{other}.{}", members[0].0)).is_empty()
                && self.enum_members(&other) == members
                && self[self.root(&other)].present == !definition
        });
        let twin = self.root(&format!("{module}:{}", twins.exactly_one().ok()?));
        // Code names it through the module that offers it, not the one that defines it.
        let name = self[twin].path.rsplit(':').next()?;
        let homes = self
            .modules_with(&[Package::DSL, Package::QUACK, self[id].package()], name)
            .into_iter();
        let paths = homes.map(|home| format!("{home}.{name}")).filter(|path| {
            let other = self.dotted(path);
            self.shares_definition(twin, other) && self[other].present == self[twin].present
        });
        let (own_module, _) = self.module_of(id);
        let path = paths.min_by_key(|path| {
            (*path != format!("{own_module}.{name}"), path.matches("._").count(), path.len())
        })?;
        Some(self.candidate(&path, Evidence::Observation))
    }

    /// The names and strings of a class's members, in any release. Only an enum has any.
    pub(crate) fn enum_members(&self, class: &str) -> Vec<(String, Option<Arc<str>>)> {
        let members = self.names_under(class).into_iter().filter_map(|name| {
            let facts = self.facts(&format!("{class}.{name}"));
            facts.iter().rev().find_map(|(_, fact)| match fact {
                Fact::EnumMember { string, .. } => Some((name.clone(), string.clone())),
                _ => None,
            })
        });
        members.collect()
    }

    /// The same name in other modules, where it is the same thing. Public and short ones first.
    fn other_homes(&self, id: SymbolId) -> Vec<Replacement> {
        let symbol = &self[id];
        let Some((parent, Link::Attribute(name) | Link::Submodule(name))) = &symbol.parent else {
            return Vec::new();
        };
        if !self[*parent].is_module() || symbol.present.is_empty() {
            return Vec::new();
        }
        // quack builds on the DSL, so its names may have moved there, but not the other way.
        let packages = self.universe().packages().filter(|other| symbol.package().brings(*other));
        let homes = self.modules_with(&packages.collect_vec(), name).into_iter();
        let homes = homes.filter(|module| !module.contains("._") || symbol.path.contains("._"));
        homes
            .map(|module| (module, self.attribute(self.follow(module), name)))
            .filter(|(module, other)| self.exports(module, *other) && self.is_same(id, *other))
            .map(|(module, other)| {
                let other = &self[other];
                let rank = (
                    self.is_rebound(id, other),
                    module.contains("._"),
                    !other.deprecations.is_empty(),
                    module.matches('.').count(),
                );
                (rank, other.path.clone(), other.present.clone())
            })
            .sorted_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)))
            .map(|(_, path, available)| Replacement {
                path,
                available,
                partly: false,
                evidence: Evidence::Observation,
            })
            .collect()
    }

    /// Whether a name that shared the symbol's definition has left it for another thing, though
    /// that definition is still there.
    fn is_rebound(&self, id: SymbolId, other: &Symbol) -> bool {
        let Some(key) = self[id].objects.last().and_then(|(_, object)| object.key()) else {
            return false;
        };
        self[self.root(key)].objects.iter().any(|(envs, original)| {
            !envs.is_subset(&self[id].present)
                && restricted(&other.objects, envs).any(|(_, now)| now.key() != original.key())
        })
    }

    /// A module that only imports a name for its own use is no home for it.
    fn exports(&self, module: &str, id: SymbolId) -> bool {
        let keys = self[id].objects.iter().map(|(_, object)| object.key());
        keys.into_iter().any(|key| key.is_none_or(|key| key.starts_with(module)))
    }

    /// One definition, partials of one function, or a move: the one starts as the other ends.
    fn is_same(&self, a: SymbolId, b: SymbolId) -> bool {
        let (old, new) = (&self[a], &self[b]);
        // Unrelated classes may inherit one constructor.
        let is_class = old.objects.iter().any(|(_, object)| matches!(object, Object::Class(_)));
        let alike = self.callables(a).iter().cartesian_product(self.callables(b)).any(
            |((_, x), (_, y))| {
                let moved = !old.present.intersects(&new.present);
                x.signature.is_some()
                    && (!is_class && x.key.is_some() && x.key == y.key
                        || moved && x.signature == y.signature)
            },
        );
        let both_modules = |(_, object): &(EnvSet, Object)| matches!(object, Object::Module { .. });
        let moved_module = old.objects.iter().all(both_modules)
            && new.is_module()
            && !old.present.intersects(&new.present);
        self.shares_definition(a, b) || alike || moved_module
    }

    /// For a name that no release has: a sibling that is spelled nearly the same.
    pub(crate) fn near_miss(&self, id: SymbolId) -> Option<String> {
        let (parent, _) = self[id].parent.as_ref()?;
        let owner = match &self[*parent].objects.last()?.1 {
            Object::Instance { class, .. } => class,
            other => other.key()?,
        };
        let name = self[id].name();
        let scored = self.names_under(owner).into_iter().map(|other| {
            (strsim::damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase()), other)
        });
        let (distance, nearest) = scored.filter(|(_, other)| other != name).min()?;
        (distance <= (name.len() / 4).clamp(1, 3)).then_some(nearest)
    }
}
