//! Works out from the recorded facts what a symbol is in each environment.

use super::{Link, Object, Symbol, SymbolId, Timeline};
use crate::packages::{EnvSet, add_to, covered, restricted};
use crate::snapshots::{Fact, Key, Receiver, Trigger, witnessed};

/// Aliases lead straight to a definition; a second step crosses from quack to the DSL.
const ALIAS_DEPTH: usize = 4;

/// Through what an attribute is read, which decides what is bound to a function.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Via {
    Module,
    Class,
    Instance,
}

impl Timeline {
    pub(super) fn resolve(&self, id: SymbolId, link: &Link) -> Symbol {
        let parent = &self[id];
        let mut symbol = Symbol {
            path: parent.path.clone(),
            parent: Some((id, link.clone())),
            is_member: true,
            ..Symbol::default()
        };
        match link {
            Link::Attribute(name) | Link::Submodule(name) => {
                symbol.path = format!("{}.{name}", self.owner_path(parent));
                symbol.is_member = parent.is_member;
                for (envs, object) in &parent.objects {
                    match (link, object) {
                        (Link::Submodule(_), Object::Module { key, .. }) => {
                            self.submodule(&mut symbol, key, name, envs, true);
                        }
                        _ => self.attribute_of(&mut symbol, object, name, envs),
                    }
                }
                settle_unlisted(&mut symbol);
                forgive_loose_annotations(&mut symbol, parent);
                let is_foreign = |(_, owner): &(EnvSet, Object)| self.has_foreign_base(owner);
                if symbol.objects.is_empty()
                    && name.starts_with('_')
                    && parent.objects.iter().any(is_foreign)
                {
                    symbol.absent = EnvSet::EMPTY;
                }
            }
            Link::Result => {
                for (envs, callable) in self.callables(id) {
                    if let Some(object) = &callable.returns {
                        add_to(&mut symbol.objects, envs.clone(), object.clone());
                    }
                }
            }
            Link::Subclass => symbol.objects.clone_from(&parent.objects),
            Link::Instance | Link::Declared => {
                for (envs, object) in &parent.objects {
                    if let Object::Class(class) = object {
                        let (class, exact) = (class.clone(), *link == Link::Instance);
                        add_to(
                            &mut symbol.objects,
                            envs.clone(),
                            Object::Instance { class, exact },
                        );
                    }
                }
            }
        }
        symbol
    }

    /// A member is named after its class, not after the call that gave the instance.
    fn owner_path(&self, parent: &Symbol) -> String {
        let spelled_as_class = parent.parent.as_ref().is_some_and(|(maker, link)| {
            let is_class = |(_, object): &(EnvSet, Object)| matches!(object, Object::Class(_));
            !matches!(link, Link::Attribute(_))
                && self[*maker].objects.iter().any(is_class)
                && !parent.path.starts_with('<')
        });
        match parent.objects.last() {
            Some((_, Object::Instance { class, .. })) if parent.is_member && !spelled_as_class => {
                super::classes::display(class)
            }
            _ => parent.path.clone(),
        }
    }

    fn attribute_of(&self, symbol: &mut Symbol, owner: &Object, name: &str, envs: &EnvSet) {
        match owner {
            Object::Module { key, open } => {
                let rest = envs - &self.define(symbol, &format!("{key}:{name}"), envs, Via::Module);
                let listed = !open && (!is_dunder(name) || name == "__version__");
                self.submodule(symbol, key, name, &rest, listed);
            }
            Object::Class(class) => self.class_attribute(symbol, class, name, envs),
            Object::Instance { class, exact } => self.member(symbol, class, *exact, name, envs),
            _ => {}
        }
    }

    fn submodule(
        &self,
        symbol: &mut Symbol,
        parent: &str,
        name: &str,
        envs: &EnvSet,
        listed: bool,
    ) {
        let key = format!("{parent}.{name}");
        let rest = envs - &self.define(symbol, &key, envs, Via::Module);
        if listed && !rest.is_empty() && !witnessed::TABLE.extensions.contains_key(&key) {
            symbol.absent |= &(rest - &self.patched(&key));
        }
    }

    /// Adds what `key` is to the symbol, and returns the part of `envs` in which it is recorded.
    pub(super) fn define(&self, symbol: &mut Symbol, key: &str, envs: &EnvSet, via: Via) -> EnvSet {
        self.define_through(symbol, &key.into(), envs, via, ALIAS_DEPTH)
    }

    fn define_through(
        &self,
        symbol: &mut Symbol,
        key: &Key,
        envs: &EnvSet,
        via: Via,
        depth: usize,
    ) -> EnvSet {
        let mut recorded = EnvSet::EMPTY;
        if envs.is_empty() || depth == 0 {
            return recorded;
        }
        for (envs, fact) in restricted(&self.facts(key), envs) {
            // A class lacks the fields of its instances, unless some code assigns one on it.
            if via == Via::Class && matches!(fact, Fact::Field(_)) {
                let name = key.rsplit('.').next().unwrap_or(key);
                recorded |= &(covered(&self.facts(&format!("<assigned>:{name}"))) & &envs);
            } else if fact.is_definition() {
                recorded |= &envs;
            }
            let declared = |class: &Option<Key>| match class {
                Some(class) if via == Via::Instance => {
                    Object::Instance { class: class.clone(), exact: false }
                }
                _ => Object::Other(None),
            };
            let object = match fact {
                Fact::Alias(target) => {
                    // quack was recorded on one DSL release; others may keep the target elsewhere.
                    let lost = &envs - &self.define_through(symbol, target, &envs, via, depth - 1);
                    add_to(&mut symbol.objects, lost, Object::Other(None));
                    continue;
                }
                Fact::Raises(exception) => {
                    symbol.absent |= &envs;
                    add_to(&mut symbol.raises, envs, *exception);
                    continue;
                }
                Fact::Deprecated(deprecation) => {
                    let warns_here = deprecation.trigger == Trigger::Use || depth == ALIAS_DEPTH;
                    if warns_here {
                        add_to(&mut symbol.deprecations, envs, deprecation.clone());
                    }
                    continue;
                }
                Fact::Module { lazy, open } => {
                    if *lazy && depth == ALIAS_DEPTH {
                        symbol.lazy |= &envs;
                    }
                    Object::Module { key: key.clone(), open: *open }
                }
                Fact::Class(_) => Object::Class(key.clone()),
                Fact::Function { receiver, .. } => {
                    let is_bound = match receiver {
                        Receiver::Instance => via == Via::Instance,
                        Receiver::Class => true,
                        Receiver::Nothing => false,
                    };
                    Object::Function { key: key.clone(), bound: usize::from(is_bound) }
                }
                Fact::Partial { .. } => Object::Function { key: key.clone(), bound: 0 },
                Fact::Instance(class) => Object::Instance { class: class.clone(), exact: true },
                Fact::EnumMember { class, string } => {
                    Object::EnumMember { class: class.clone(), string: string.clone() }
                }
                Fact::Version(text) => Object::Version(text.clone()),
                Fact::Value(Some(text)) if via == Via::Module => Object::Literal(text.clone()),
                Fact::Value(_) => Object::Other(Some(key.clone())),
                Fact::Property(class) => declared(class),
                Fact::Field(class) if via == Via::Instance => declared(class),
                _ => continue,
            };
            add_to(&mut symbol.objects, envs, object);
        }
        recorded
    }
}

pub(super) fn is_dunder(name: &str) -> bool {
    name.starts_with("__") && name.ends_with("__")
}

/// Decides about a member that is not listed, where something could set it all the same.
///
/// If no release lists it, nothing is known. If the class computed the names of some attributes
/// even while it listed this one, those are other names, and the member was dropped. Otherwise the
/// assignment may only have moved.
fn settle_unlisted(member: &mut Symbol) {
    let listed = covered(&member.objects);
    if listed.is_empty() {
        member.perhaps_absent = EnvSet::EMPTY;
    } else if listed.intersects(&member.open_class) {
        member.absent |= &(&member.perhaps_absent & &member.open_class);
        member.perhaps_absent -= &member.open_class;
    }
}

/// Annotations are loose, in kernel code and in the DSL. One that names a class which never
/// had the member tells nothing.
fn forgive_loose_annotations(member: &mut Symbol, owner: &Symbol) {
    let class_name = |object: &Object| match object {
        Object::Instance { class, .. } => class.rsplit([':', '.']).next().map(String::from),
        _ => None,
    };
    let having = covered(&member.objects);
    for (envs, object) in owner
        .objects
        .iter()
        .filter(|(_, object)| matches!(object, Object::Instance { exact: false, .. }))
    {
        let mut same_class =
            owner.objects.iter().filter(|(_, other)| class_name(other) == class_name(object));
        if !same_class.any(|(envs, _)| envs.intersects(&having)) {
            member.absent -= envs;
            member.perhaps_absent -= envs;
        }
    }
}
