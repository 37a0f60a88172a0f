//! What a value is within one set of environments.

use std::sync::Arc;

use itertools::Itertools;
use pep440_rs::{Version, VersionSpecifiers};
use ruff_python_ast::name::Name;

use super::{LENGTH_LIMIT, Partial};
use crate::analysis::definitions::{ClassId, FunctionId};
use crate::api::SymbolId;
use crate::gpu::Arch;
use crate::project::ModuleId;

#[derive(Clone, Debug, PartialEq)]
pub(in crate::analysis) enum Atom {
    /// Decided at run time, by something other than the packages.
    Unknown,
    /// Decided by the packages, in a way that could not be evaluated.
    Opaque,
    Truthy,
    Falsy,
    Unbound,

    None,
    Bool(bool),
    Int(i64),
    Str(Name),
    Tuple(Arc<[Atom]>),
    /// A list or a set, which code that we do not follow may have changed.
    List(Arc<[Atom]>),
    Dict(Arc<Dict>),
    Version(Version),
    Specifiers(Arc<VersionSpecifiers>),
    /// A member of the DSL's enum of architectures.
    Target(Arch),
    /// The properties of a GPU.
    Device(Arch),
    /// A compiled regular expression, and the groups of a match.
    Pattern(Name),
    Match(Arc<[Atom]>),
    /// An object that is only its attributes, such as `CUDA_VERSION` or a signature.
    Fields(Arc<[(Name, Atom)]>),
    /// A context manager that swallows these exception classes.
    Suppress(Arc<[Atom]>),
    /// A sentinel or a member of the project's own enum, equal only to itself.
    Token(Name),
    /// The function that a decorator is tried on.
    StandIn,
    /// A lambda or a partial, and what it returns.
    Thunk(Arc<Atom>),
    /// A dotted name in the builtins or in a library that guards are written with.
    External(Name),

    Api(SymbolId),
    /// The symbol, or `None`.
    Optional(SymbolId),
    /// One of several symbols, as in `nvvm.fmax if is_max else nvvm.fmin`.
    Choice(Arc<[SymbolId]>),
    /// The names of a symbol's attributes, as `dir` or `vars` gives them.
    Names(SymbolId),
    Partial(Arc<Partial>),

    Module(ModuleId),
    /// A name imported from a module that was not loaded, or in an import cycle had not defined it.
    Pending(ModuleId, Name),
    Function(FunctionId),
    /// A partial of one of the project's functions. Its arguments are not kept.
    OwnPartial(FunctionId),
    /// A function bound to an instance of the class, or to the class itself.
    Method(FunctionId, ClassId),
    Class(ClassId),
    Instance(ClassId),
    Super(ClassId),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::analysis) struct Dict {
    pub(in crate::analysis) entries: Vec<(Name, Atom)>,
    /// It may have other keys too.
    pub(in crate::analysis) open: bool,
    /// Nobody can change it, as with the parameters of a signature.
    pub(in crate::analysis) is_read_only: bool,
}

impl Atom {
    pub(in crate::analysis) fn text(text: &str) -> Self {
        Self::Str(Name::new(text))
    }

    pub(in crate::analysis) fn fields<'n>(
        fields: impl IntoIterator<Item = (&'n str, Self)>,
    ) -> Self {
        Self::Fields(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    pub(in crate::analysis) fn count(count: usize) -> Self {
        i64::try_from(count).map_or(Self::Unknown, Self::Int)
    }

    pub(in crate::analysis) fn as_text(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    pub(in crate::analysis) fn symbol(&self) -> Option<SymbolId> {
        if let Self::Api(id) | Self::Optional(id) = self { Some(*id) } else { None }
    }

    pub(in crate::analysis) fn choice(symbols: impl Iterator<Item = SymbolId>) -> Self {
        let symbols: Arc<[SymbolId]> = symbols.unique().take(LENGTH_LIMIT).collect();
        if symbols.is_empty() { Self::Unknown } else { Self::Choice(symbols) }
    }

    /// The symbols that it may be.
    pub(in crate::analysis) fn alternatives(&self) -> &[SymbolId] {
        match self {
            Self::Api(id) => std::slice::from_ref(id),
            Self::Choice(ids) => ids,
            _ => &[],
        }
    }

    /// Whether it is a part of the packages, or a table that has one.
    pub(in crate::analysis) fn holds_symbol(&self) -> bool {
        match self {
            Self::Api(_) | Self::Optional(_) | Self::Choice(_) | Self::Partial(_) => true,
            Self::Tuple(items) | Self::List(items) => items.iter().any(Self::holds_symbol),
            Self::Dict(dict) => dict.entries.iter().any(|(_, value)| value.holds_symbol()),
            Self::Fields(fields) => fields.iter().any(|(_, value)| value.holds_symbol()),
            _ => false,
        }
    }

    pub(in crate::analysis) fn function(&self) -> Option<FunctionId> {
        if let Self::Function(id) = self { Some(*id) } else { None }
    }

    pub(in crate::analysis) fn items(&self) -> Option<&[Self]> {
        if let Self::Tuple(items) | Self::List(items) = self { Some(items) } else { None }
    }

    pub(in crate::analysis) fn is_unknown(&self) -> bool {
        matches!(
            self,
            Self::Unknown
                | Self::Truthy
                | Self::Falsy
                | Self::Unbound
                | Self::Pending(..)
                | Self::Choice(_)
        )
    }

    /// Whether anything in it is decided at run time.
    pub(in crate::analysis) fn has_unknown(&self) -> bool {
        match self {
            Self::Tuple(items) | Self::List(items) => items.iter().any(Self::has_unknown),
            Self::Dict(dict) => {
                dict.open || dict.entries.iter().any(|(_, value)| value.has_unknown())
            }
            Self::Instance(_) | Self::Optional(_) => true,
            other => other.is_unknown(),
        }
    }

    /// Whether an equal atom may yet act otherwise: versions `4.5` and `4.5.0` are equal.
    pub(in crate::analysis) fn has_spelling(&self) -> bool {
        match self {
            Self::Version(_) | Self::Specifiers(_) => true,
            Self::Tuple(items) | Self::List(items) => items.iter().any(Self::has_spelling),
            Self::Dict(dict) => dict.entries.iter().any(|(_, value)| value.has_spelling()),
            Self::Fields(fields) => fields.iter().any(|(_, value)| value.has_spelling()),
            Self::Thunk(result) => result.has_spelling(),
            Self::Partial(partial) => {
                partial.arguments.values().any(|it| it.any(Self::has_spelling))
            }
            _ => false,
        }
    }

    /// The truth value, as far as the atom alone tells it.
    pub(in crate::analysis) fn truth(&self) -> Option<bool> {
        match self {
            Self::None | Self::Falsy => Some(false),
            Self::Bool(value) => Some(*value),
            Self::Int(value) => Some(*value != 0),
            Self::Str(text) => Some(!text.is_empty()),
            Self::Tuple(items) => Some(!items.is_empty()),
            Self::Truthy
            | Self::Version(_)
            | Self::Target(_)
            | Self::Device(_)
            | Self::Match(_)
            | Self::Fields(_)
            | Self::Partial(_)
            | Self::Module(_)
            | Self::Function(_)
            | Self::OwnPartial(_)
            | Self::Method(..)
            | Self::Class(_) => Some(true),
            _ => None,
        }
    }

    /// What is known of a value that is one or the other.
    pub(super) fn or(&self, other: &Self, opaque: bool) -> Self {
        match (self, other) {
            (a, b) if a == b => a.clone(),
            (Self::Unbound, known) | (known, Self::Unbound) => known.clone(),
            (Self::None, Self::Api(id) | Self::Optional(id))
            | (Self::Api(id) | Self::Optional(id), Self::None)
                if !opaque =>
            {
                Self::Optional(*id)
            }
            (Self::Api(a), Self::Optional(b)) | (Self::Optional(b), Self::Api(a)) if a == b => {
                Self::Optional(*a)
            }
            (Self::Api(_) | Self::Choice(_), Self::Api(_) | Self::Choice(_)) if !opaque => {
                Self::choice(self.alternatives().iter().chain(other.alternatives()).copied())
            }
            (Self::Dict(a), Self::Dict(b)) => {
                let shared = a
                    .entries
                    .iter()
                    .filter_map(|(key, value)| Some((key.clone(), value.or(b.get(key)?, opaque))));
                Self::Dict(Arc::new(Dict {
                    entries: shared.collect(),
                    open: true,
                    is_read_only: false,
                }))
            }
            (a, b) => match (a.truth(), b.truth()) {
                (Some(true), Some(true)) if !opaque => Self::Truthy,
                (Some(false), Some(false)) => Self::Falsy,
                _ if opaque || *a == Self::Opaque || *b == Self::Opaque => Self::Opaque,
                _ => Self::Unknown,
            },
        }
    }
}

impl Dict {
    pub(in crate::analysis) fn get(&self, key: &str) -> Option<&Atom> {
        self.entries.iter().find(|(known, _)| known == key).map(|(_, value)| value)
    }

    /// The text under which the key `True` or `False` is kept.
    pub(in crate::analysis) fn flag_key(flag: bool) -> &'static str {
        if flag { "<True>" } else { "<False>" }
    }

    /// A key that is not a known string leaves the dict open.
    pub(in crate::analysis) fn insert(&mut self, key: &Atom, value: Atom) {
        match key {
            Atom::Str(key) if self.entries.len() < LENGTH_LIMIT => {
                self.entries.retain(|(known, _)| known != key);
                self.entries.push((key.clone(), value));
            }
            Atom::Bool(key) => {
                self.insert(&Atom::text(Self::flag_key(*key)), value);
                self.open = true;
            }
            _ => self.open = true,
        }
    }

    pub(in crate::analysis) fn with(&self, key: &Atom, value: &Atom) -> Self {
        let mut dict = self.clone();
        dict.insert(key, value.clone());
        dict
    }
}
