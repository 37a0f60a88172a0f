//! Attribute lookup on classes and their instances.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::resolve::{Via, is_dunder};
use super::{Object, Symbol, SymbolId, Timeline};
use crate::packages::{EnvSet, Package, PerEnv, add_to, covered, restricted};
use crate::snapshots::{CallShape, Fact, Key};

/// Far deeper than any real hierarchy; it bounds the walk over a damaged one.
const INHERITANCE_DEPTH: usize = 32;

type Traced = FxHashMap<(Key, usize), PerEnv<Lineage>>;

/// A class and what it inherits from, in some environments.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "independent marks")]
pub(crate) struct Lineage {
    /// In lookup order, starting with the class itself.
    pub(crate) classes: Vec<Key>,
    pub(super) metaclass: Option<Key>,
    /// The names of a base are not recorded in these environments, so it may have any attribute.
    pub(super) incomplete: bool,
    dynamic: bool,
    open: bool,
    wide: bool,
    foreign: bool,
}

impl Lineage {
    /// Whether the snapshot would list the attribute if the class had it.
    fn would_list(&self, name: &str) -> bool {
        !self.incomplete && !is_dunder(name)
    }
}

/// A class's key as a dotted name.
pub(super) fn display(class: &str) -> String {
    match class.split_once(':') {
        Some((section, path)) if section.starts_with("<hidden>") => path.replace('/', "."),
        Some(("<witness>", _)) => "cutlass.cute.kernel".to_string(),
        _ => class.replace(':', "."),
    }
}

impl Timeline {
    pub(crate) fn lineage(&self, class: &Key) -> Arc<PerEnv<Lineage>> {
        self.lineages.get(
            class,
            || class.clone(),
            || Arc::new(self.trace(class, INHERITANCE_DEPTH, &mut FxHashMap::default())),
        )
    }

    /// `known` keeps a base that is reached in many ways from being traced for each.
    fn trace(&self, key: &Key, depth: usize, known: &mut Traced) -> PerEnv<Lineage> {
        if let Some(found) = known.get(&(key.clone(), depth)) {
            return found.clone();
        }
        let mut found = Vec::new();
        for (envs, fact) in self.facts(key).iter() {
            let Fact::Class(class) = fact else { continue };
            let own = Lineage {
                classes: vec![key.clone()],
                metaclass: class.metaclass.clone(),
                incomplete: depth == 0 || class.foreign && class.dynamic,
                dynamic: class.dynamic,
                open: class.open,
                wide: class.wide,
                foreign: class.foreign,
            };
            let mut partial = vec![(envs.clone(), own)];
            for base in class.bases.iter().filter(|_| depth > 0) {
                let inherited = self.trace(base, depth - 1, known);
                partial = partial
                    .iter()
                    .flat_map(|(envs, own)| inherit(own, envs, &inherited, &class.bases))
                    .collect();
            }
            for (envs, lineage) in partial {
                add_to(&mut found, envs, lineage);
            }
        }
        known.insert((key.clone(), depth), found.clone());
        found
    }

    /// Looks through a lineage, and returns where no class in it has the name.
    pub(super) fn inherited(
        &self,
        symbol: &mut Symbol,
        lineage: &Lineage,
        name: &str,
        envs: &EnvSet,
        via: Via,
    ) -> EnvSet {
        lineage.classes.iter().fold(envs.clone(), |rest, class| {
            &rest - &self.define(symbol, &format!("{class}.{name}"), &rest, via)
        })
    }

    /// Whether it is an instance of a class with a `__getattr__`, of which no member can be missed.
    pub(crate) fn answers_any_name(&self, id: SymbolId) -> bool {
        let is_dynamic = |(envs, object): &(EnvSet, Object)| {
            matches!(object, Object::Instance { class, .. }
                if envs.is_subset(&self.marked(class, |lineage| lineage.dynamic)))
        };
        !self[id].objects.is_empty() && self[id].objects.iter().all(is_dynamic)
    }

    pub(super) fn class_attribute(
        &self,
        symbol: &mut Symbol,
        class: &Key,
        name: &str,
        envs: &EnvSet,
    ) {
        for (envs, lineage) in restricted(&self.lineage(class), envs) {
            let mut rest = self.inherited(symbol, lineage, name, &envs, Via::Class);
            if let Some(metaclass) = &lineage.metaclass {
                let mut listed = EnvSet::EMPTY;
                for (envs, meta) in restricted(&self.lineage(metaclass), &rest) {
                    let rest = self.inherited(symbol, meta, name, &envs, Via::Instance);
                    if meta.would_list(name) && !meta.dynamic {
                        listed |= &rest;
                    }
                }
                rest = listed;
            }
            if lineage.would_list(name) && name != "mro" {
                symbol.absent |= &(rest - &self.patched(name));
            }
        }
    }

    pub(super) fn member(
        &self,
        symbol: &mut Symbol,
        class: &Key,
        exact: bool,
        name: &str,
        envs: &EnvSet,
    ) {
        let mut unlisted = self.own_member(symbol, class, name, envs) - &self.patched(name);
        // What quack assigns on objects of its own says nothing about the DSL's classes.
        let key = format!("<assigned>:{name}");
        let assigned = match super::timeline::owner(class).unwrap_or(Package::DSL) {
            Package::DSL => covered(&self.facts_of(Package::DSL, &key)),
            Package::QUACK => covered(&self.facts(&key)),
            further => covered(&self.facts_of(further, &key)),
        };
        let open = self.marked(class, |lineage| lineage.open);
        if !exact && !unlisted.is_empty() {
            unlisted -= &self.marked(class, |lineage| lineage.wide);
            for (envs, other) in self.stand_ins(class) {
                let envs = &envs & &unlisted;
                let lacking = self.own_member(&mut Symbol::default(), &other, name, &envs);
                let lacking = lacking - &self.marked(&other, |lineage| lineage.open);
                unlisted -= &(&envs - &lacking);
            }
        }
        let settable = &open | &assigned;
        symbol.absent |= &(&unlisted - &settable);
        symbol.perhaps_absent |= &(unlisted & &settable);
        symbol.open_class |= &((open & envs) - &assigned);
    }

    /// Returns where exactly this class does not list the member for its instances.
    fn own_member(&self, symbol: &mut Symbol, class: &Key, name: &str, envs: &EnvSet) -> EnvSet {
        let mut unlisted = EnvSet::EMPTY;
        for (envs, lineage) in restricted(&self.lineage(class), envs) {
            let rest = self.inherited(symbol, lineage, name, &envs, Via::Instance);
            if lineage.would_list(name) && !lineage.dynamic {
                unlisted |= &rest;
            }
        }
        unlisted
    }

    /// The classes that the DSL may pass where an annotation names `class`.
    fn stand_ins(&self, class: &Key) -> PerEnv<Key> {
        let mut others = Vec::new();
        for (envs, fact) in self.facts(class).iter() {
            if let Fact::Subclass(child) = fact {
                others.push((envs.clone(), child.clone()));
            }
        }
        let is_number = |key: &Key| key.ends_with(":Numeric");
        if self.lineage(class).iter().any(|(_, lineage)| lineage.classes.iter().any(is_number)) {
            let raw = &self[self.root("<witness>:raw-scalar")].objects;
            others.extend(
                raw.iter().filter_map(|(envs, raw)| Some((envs.clone(), raw.key()?.clone()))),
            );
        }
        others
    }

    /// Whether a class, or an instance's, inherits private names that no snapshot lists.
    pub(super) fn has_foreign_base(&self, object: &Object) -> bool {
        let (Object::Class(class) | Object::Instance { class, .. }) = object else { return false };
        self.lineage(class).iter().any(|(_, lineage)| lineage.foreign)
    }

    /// Where the lineage of a class has a mark.
    fn marked(&self, class: &Key, has_mark: impl Fn(&Lineage) -> bool) -> EnvSet {
        let lineages = self.lineage(class);
        EnvSet::union_of(lineages.iter().filter(|(_, it)| has_mark(it)).map(|(envs, _)| envs))
    }

    /// Where quack puts its own version of this method, or of this dotted name, into the DSL.
    pub(crate) fn patched(&self, name: &str) -> EnvSet {
        covered(&self.facts(&format!("<patched>:{name}")))
    }

    /// The calls of a method that its class makes on `self`, each with the method that makes it.
    pub(crate) fn calls_on_self(&self, method: SymbolId) -> PerEnv<(Box<str>, CallShape)> {
        let Some((instance, _)) = &self[method].parent else { return Vec::new() };
        let mut found = Vec::new();
        for (envs, object) in &self[*instance].objects {
            let Object::Instance { class, .. } = object else { continue };
            for (envs, lineage) in restricted(&self.lineage(class), envs) {
                for class in &lineage.classes {
                    for (envs, fact) in
                        restricted(&self.facts(&format!("{class}.{}", self[method].name())), &envs)
                    {
                        let Fact::Called { by, shape } = fact else { continue };
                        // A nearer class may have replaced the caller.
                        let key = format!("{class}.{by}");
                        let callers =
                            restricted(&self[self.attribute(*instance, by)].objects, &envs);
                        for (envs, _) in callers
                            .filter(|(_, caller)| caller.key().is_some_and(|own| **own == key))
                        {
                            add_to(&mut found, envs, (by.clone(), shape.clone()));
                        }
                    }
                }
            }
        }
        found
    }

    /// What the method may be instead, if its object is of a subclass of the declared class.
    pub(crate) fn overrides(&self, method: SymbolId) -> Vec<SymbolId> {
        let Some((parent, _)) = &self[method].parent else { return Vec::new() };
        let mut found = Vec::new();
        for (_, object) in &self[*parent].objects {
            if let Object::Instance { class, exact: false } = object {
                for (_, other) in self.stand_ins(class) {
                    let instance = self.link(self.root(&other), super::Link::Instance);
                    found.push(self.attribute(instance, self[method].name()));
                }
            }
        }
        found
    }
}

/// Extends a lineage by one base. Classes that `listed` names keep their own place in the order.
fn inherit(
    own: &Lineage,
    envs: &EnvSet,
    base: &[(EnvSet, Lineage)],
    listed: &[Key],
) -> PerEnv<Lineage> {
    let mut extended = Vec::new();
    for (envs, base) in restricted(base, envs) {
        let mut lineage = own.clone();
        let further = base.classes[1..].iter().filter(|class| !listed.contains(class));
        let new = base.classes[..1].iter().chain(further).filter(|it| !own.classes.contains(it));
        lineage.classes.extend(new.cloned());
        lineage.incomplete |= base.incomplete;
        lineage.dynamic |= base.dynamic;
        lineage.open |= base.open;
        lineage.foreign |= base.foreign;
        extended.push((envs, lineage));
    }
    let unrecorded = envs - &covered(base);
    add_to(&mut extended, unrecorded, Lineage { incomplete: true, ..own.clone() });
    extended
}
