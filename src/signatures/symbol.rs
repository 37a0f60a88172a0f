//! A name as code reaches it, such as `cutlass.cute.arch.fmax`, resolved in every environment.

use std::ops::Index;
use std::sync::{Arc, OnceLock};

use ruff_python_ast::name::Name;

use super::fact::Receiver;
use super::{Callable, Deprecation, Exception, Fact, Key, Package, Timeline, Trigger, witnessed};
use crate::env_set::{EnvSet, PerEnv, add_to, covered, restricted};

/// Aliases lead straight to a definition; a second step crosses from quack to the DSL.
const ALIAS_DEPTH: usize = 4;

/// Numbered in the order of first use, which differs between runs: never sort by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SymbolId(usize);

/// How a symbol is reached from its parent.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Link {
    Attribute(Name),
    /// `import parent.name`, which ignores an attribute of that name.
    Submodule(Name),
    /// What a call of the parent returns.
    Result,
    /// An instance of exactly the parent class.
    Instance,
    /// What an annotation with the parent class promises: it, or a subclass.
    Declared,
    /// A class of the project's that inherits from the parent class.
    Heir,
}

/// What a name is, in some environments.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Object {
    Module {
        key: Key,
        open: bool,
    },
    Class(Key),
    /// `bound` counts the leading arguments that Python supplies.
    Function {
        key: Key,
        bound: usize,
    },
    Instance {
        class: Key,
        exact: bool,
    },
    EnumMember {
        class: Key,
        string: Option<Arc<str>>,
    },
    Version(Arc<str>),
    Literal(Arc<str>),
    /// It exists, and that is all we know.
    Other(Option<Key>),
}

/// Where a name is neither present nor absent, nothing is known about it. That includes the
/// environments where its parent is absent, so one break is reported once.
#[derive(Default)]
pub(crate) struct Symbol {
    /// The dotted name, for people.
    pub(crate) path: String,
    pub(crate) parent: Option<(SymbolId, Link)>,
    pub(crate) objects: PerEnv<Object>,
    pub(crate) present: EnvSet,
    /// Includes `raises`.
    pub(crate) absent: EnvSet,
    /// A module that is there, but fails when imported.
    pub(crate) raises: PerEnv<Exception>,
    /// A submodule that is an attribute only after something has imported it.
    pub(crate) lazy: EnvSet,
    pub(crate) deprecations: PerEnv<Deprecation>,
    /// Reached through an instance, not only through modules and classes.
    pub(crate) is_member: bool,
    pub(super) callables: OnceLock<PerEnv<Callable>>,
}

impl Symbol {
    pub(crate) fn package(&self) -> Package {
        Package::from_path(&self.path).unwrap_or(Package::Dsl)
    }

    pub(crate) fn name(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or(&self.path)
    }

    /// The last two parts of the path, which is how code usually spells it.
    pub(crate) fn short_path(&self) -> &str {
        let start = self.path.rmatch_indices('.').nth(1).map_or(0, |(at, _)| at + 1);
        &self.path[start..]
    }

    pub(crate) fn is_module(&self) -> bool {
        self.objects.iter().any(|(_, object)| matches!(object, Object::Module { .. }))
    }

    /// How `import` or `from ... import` fails, where the name is absent.
    pub(crate) fn import_failures(&self) -> PerEnv<Exception> {
        let exception = match self.parent {
            Some((_, Link::Attribute(_))) => Exception::Import,
            _ => Exception::ModuleNotFound,
        };
        let mut failures = self.raises.clone();
        add_to(&mut failures, &self.absent - &covered(&self.raises), exception);
        failures
    }
}

impl Object {
    /// The key of its definition.
    pub(crate) fn key(&self) -> Option<&Key> {
        match self {
            Self::Module { key, .. } | Self::Class(key) | Self::Function { key, .. } => Some(key),
            Self::Other(key) => key.as_ref(),
            _ => None,
        }
    }
}

/// Through what an attribute is read, which decides what is bound to a function.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Via {
    Module,
    Class,
    Instance,
}

impl Index<SymbolId> for Timeline {
    type Output = Symbol;

    fn index(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id.0]
    }
}

impl Timeline {
    /// The symbol that starts at a key: a package's top module, or a witness's outcome.
    pub(crate) fn root(&self, key: &str) -> SymbolId {
        self.roots.get(
            key,
            || key.into(),
            || {
                let mut symbol = Symbol { path: key.to_string(), ..Symbol::default() };
                self.define(&mut symbol, key, &EnvSet::ALL, Via::Module);
                self.intern(symbol)
            },
        )
    }

    pub(crate) fn attribute(&self, parent: SymbolId, name: &str) -> SymbolId {
        self.link(parent, Link::Attribute(name.into()))
    }

    pub(crate) fn link(&self, parent: SymbolId, link: Link) -> SymbolId {
        let key = (parent, link);
        self.links.get(&key, || key.clone(), || self.intern(self.resolve(parent, &key.1)))
    }

    /// The symbol, its parent, and so on up to its root.
    pub(crate) fn ancestry(&self, id: SymbolId) -> impl Iterator<Item = SymbolId> {
        std::iter::successors(Some(id), |id| self[*id].parent.as_ref().map(|(parent, _)| *parent))
    }

    /// The innermost module on the way to a symbol, and the rest of its dotted name.
    pub(crate) fn module_of(&self, id: SymbolId) -> (String, String) {
        let module = self.ancestry(id).skip(1).find(|owner| self[*owner].is_module()).unwrap_or(id);
        let (module, path) = (&self[module].path, &self[id].path);
        (
            module.clone(),
            path.strip_prefix(module.as_str()).unwrap_or(path).trim_start_matches('.').into(),
        )
    }

    /// Whether code gets to it by way of quack, even if it is one of the DSL's.
    pub(crate) fn is_reached_through_quack(&self, id: SymbolId) -> bool {
        self.ancestry(id).last().is_some_and(|root| self[root].path == Package::Quack.module())
    }

    /// Whether it is an instance of its class or of any subclass.
    pub(crate) fn is_declared(&self, id: SymbolId) -> bool {
        self[id]
            .objects
            .iter()
            .any(|(_, object)| matches!(object, Object::Instance { exact: false, .. }))
    }

    /// A symbol as text: the imported module, then `:` and attributes, `()` for a call's
    /// result, `{}` for an instance, `[]` for a declared one and `<>` for a subclass.
    pub(crate) fn route(&self, id: SymbolId) -> String {
        let Some((parent, link)) = &self[id].parent else {
            return self[id].path.clone();
        };
        let route = self.route(*parent);
        match link {
            Link::Attribute(name) if !route.contains(':') => format!("{route}:{name}"),
            Link::Attribute(name) | Link::Submodule(name) => format!("{route}.{name}"),
            Link::Result => route + "()",
            Link::Instance => route + "{}",
            Link::Declared => route + "[]",
            Link::Heir => route + "<>",
        }
    }

    /// The reverse of [`Self::route`].
    pub(crate) fn follow(&self, route: &str) -> SymbolId {
        let suffixes = [
            ("()", Link::Result),
            ("{}", Link::Instance),
            ("[]", Link::Declared),
            ("<>", Link::Heir),
        ];
        for (suffix, link) in suffixes {
            if let Some(parent) = route.strip_suffix(suffix) {
                return self.link(self.follow(parent), link);
            }
        }
        match route.rsplit_once(['.', ':']) {
            Some((parent, name)) if route.contains(':') => {
                self.attribute(self.follow(parent), name)
            }
            Some((parent, name)) => self.link(self.follow(parent), Link::Submodule(name.into())),
            None => self.root(route),
        }
    }

    /// The symbol for a dotted name, read as a chain of attributes.
    pub(crate) fn dotted(&self, path: &str) -> SymbolId {
        self.follow(&path.replacen('.', ":", 1))
    }

    /// Where a witness's program showed its row to hold, and where it showed the opposite.
    pub(crate) fn witness(&self, name: &str) -> (EnvSet, EnvSet) {
        let facts = self.facts(&format!("<witness>:{name}"));
        let with = |text: &str| {
            let outcome = Fact::Value(Some(text.into()));
            EnvSet::union_of(
                facts.iter().filter(|(_, fact)| *fact == outcome).map(|(envs, _)| envs),
            )
        };
        (with("True"), with("False"))
    }

    fn intern(&self, mut symbol: Symbol) -> SymbolId {
        symbol.present = covered(&symbol.objects);
        SymbolId(self.symbols.push(symbol))
    }

    fn resolve(&self, id: SymbolId, link: &Link) -> Symbol {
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
            Link::Heir => symbol.objects.clone_from(&parent.objects),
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
        }
    }
}
