//! A name as code reaches it, such as `cutlass.cute.arch.fmax`, resolved in every environment.

use std::ops::Index;
use std::sync::{Arc, OnceLock};

use ruff_python_ast::name::Name;

use super::resolve::Via;
use super::{Callable, Timeline};
use crate::packages::{EnvSet, Package, PerEnv, add_to, covered};
use crate::snapshots::{Deprecation, Exception, Fact, Key};

/// Numbered in the order of first use, which differs between runs: never sort by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SymbolId(u32);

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
    Subclass,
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
    /// A member that the class lists in other releases only. Here it may be set in another way.
    pub(crate) perhaps_absent: EnvSet,
    /// Where a member's class sets attributes under computed names, and nothing else sets this one.
    pub(super) open_class: EnvSet,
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
        Package::from_path(&self.path).unwrap_or(Package::DSL)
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

impl Index<SymbolId> for Timeline {
    type Output = Symbol;

    fn index(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id.0 as usize]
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
                let recorded = self.define(&mut symbol, key, &EnvSet::ALL, Via::Module);
                // A release of a package with several modules may lack one.
                if let Some((_, package)) = Package::module_of(key).filter(|(it, _)| *it == key) {
                    symbol.absent |= &(self.universe().with_package(package) - &recorded);
                }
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

    /// The package by way of which code gets to it, even if it is another's.
    pub(crate) fn entry(&self, id: SymbolId) -> Package {
        self.ancestry(id).last().map_or(Package::DSL, |root| self[root].package())
    }

    /// Whether it is an instance of its class or of any subclass.
    pub(crate) fn is_declared(&self, id: SymbolId) -> bool {
        self[id]
            .objects
            .iter()
            .any(|(_, object)| matches!(object, Object::Instance { exact: false, .. }))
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
        SymbolId(self.symbols.push(symbol).try_into().expect("memory ends before the numbers do"))
    }
}
