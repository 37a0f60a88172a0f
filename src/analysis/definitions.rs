//! The project's own functions and classes, as values refer to them.

use std::sync::{Arc, Mutex, OnceLock};

use ruff_python_ast::name::Name;
use ruff_text_size::TextRange;
use rustc_hash::FxHashMap;

use super::Node;
use super::inline_hints::{BodyHints, InlineHints};
use super::model::dsl::front_end::Treatment;
use super::scope::{Closure, Names};
use super::value::Value;
use crate::snapshots::{Catches, Exception};

/// Both kinds of id are numbered in an order that differs between runs: never sort by them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct FunctionId(pub(super) usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ClassId(pub(super) usize);

pub(super) struct Function {
    pub(super) node: Node,
    /// With its decorators.
    pub(super) range: TextRange,
    pub(super) name: Name,
    pub(super) owner: Option<ClassId>,
    pub(super) binding: Binding,
    /// Set for a function nested in a traced one too.
    pub(super) tracing: Option<Tracing>,
    pub(super) treatment: Treatment,
    /// How many decorators it has.
    pub(super) decorators: usize,
    /// It has a return annotation, and a call gives what that says.
    pub(super) declares_result: bool,
    /// It is declared to return `bool`.
    pub(super) is_predicate: bool,
    /// It ends in `raise` or `sys.exit`, and has no `return` and no decorator that could replace it.
    pub(super) never_returns: bool,
    pub(super) closure: Option<Arc<Closure>>,
    /// The names of its other parameters, if it has `**kwargs`.
    pub(super) named_parameters: Option<Box<[Name]>>,
    /// What its decorators catch and recover from.
    pub(super) recovered: Catches,
    pub(super) cache: FunctionCache,
}

/// What has been worked out about a function, once all top levels have run.
#[derive(Default)]
pub(super) struct FunctionCache {
    pub(super) body_hints: OnceLock<Arc<BodyHints>>,
    /// The same while top levels still run, until one that it waits for has.
    pub(super) early_body_hints: Mutex<Option<Arc<BodyHints>>>,
    pub(super) inline_hints: OnceLock<InlineHints>,
    /// Its text has a word with which code asks which GPU it has.
    pub(super) asks_about_gpu: OnceLock<bool>,
    /// What its return annotation promises.
    pub(super) result: OnceLock<Value>,
}

/// What a function becomes when it is read from a class or an instance.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Binding {
    Instance,
    Class,
    Static,
    Property,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tracing {
    Jit,
    Kernel,
    Nested,
}

pub(super) struct Class {
    pub(super) node: Node,
    pub(super) members: Names,
    /// The annotated names, with the type that each declares.
    pub(super) declared: Names,
    /// The attributes of instances, with the methods that assign them.
    pub(super) fields: FxHashMap<Name, Vec<FunctionId>>,
    /// The project's classes in lookup order, starting with this one.
    pub(super) lineage: Vec<ClassId>,
    pub(super) foreign: Foreign,
    pub(super) form: Form,
    /// The built-in exception that it derives from.
    pub(super) exception: Option<Exception>,
}

/// The bases that are not the project's own.
#[derive(Clone, PartialEq)]
pub(super) enum Foreign {
    None,
    /// One class of the packages, which comes after `after` classes of the lineage.
    Api {
        base: Value,
        after: usize,
    },
    Unknown {
        after: usize,
    },
}

/// What its decorators and bases have made of a class.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Plain,
    Dataclass,
    Struct,
    Enum,
    Other,
}

impl Class {
    /// Whether the class itself says anything about the name.
    pub(super) fn has(&self, name: &str) -> bool {
        self.members.contains_key(name)
            || self.declared.contains_key(name)
            || self.fields.contains_key(name)
    }

    pub(super) fn has_base_in_packages(&self) -> bool {
        matches!(self.foreign, Foreign::Api { .. })
    }

    /// How many classes of the lineage are certain to be searched before any other.
    pub(super) fn leading(&self) -> usize {
        match self.foreign {
            Foreign::None => self.lineage.len(),
            Foreign::Api { after, .. } | Foreign::Unknown { after } => after,
        }
    }
}
