//! The interpreter's state within one scope, and along one path.

use std::cell::OnceCell;
use std::sync::Arc;

use ruff_python_ast::name::Name;
use ruff_text_size::{TextRange, TextSize};
use rustc_hash::FxHashMap;

use super::tracing::Matching;
use crate::analysis::definitions::{ClassId, FunctionId};
use crate::analysis::scope::{Closure, Mark, Names, Scope};
use crate::analysis::uses::{Doubt, Guard};
use crate::analysis::value::{Atom, Value};
use crate::analysis::{Node, Site};
use crate::packages::EnvSet;

/// What a function, a loop or a `try` assigns is followed through this many ways out of it, each of
/// which copies it.
pub(super) const EXIT_LIMIT: usize = 64;

/// How the current line is reached. [`crate::analysis::Site`] explains the fields.
#[derive(Clone)]
pub(super) struct Flow {
    pub(super) reach: EnvSet,
    pub(super) doubt: Doubt,
    pub(super) conditional: EnvSet,
    pub(super) guard: Option<Guard>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Module,
    Class(ClassId),
    Function(FunctionId),
}

pub(super) struct Frame<'a> {
    pub(super) kind: Kind,
    /// The node that this code runs as part of. A class's body runs with the code around it.
    pub(super) node: Node,
    /// The node that holds what is defined here.
    pub(super) container: Node,
    pub(super) scope: Scope,
    pub(super) closure: Option<Arc<Closure>>,
    /// The DSL's preprocessor rewrites this code.
    pub(super) is_traced: bool,
    pub(super) matching: Matching<'a>,
    pub(super) loops: Vec<Loop>,
    pub(super) returns: Vec<Return>,
    /// Where a `return` may have been taken; likewise a `break` or `continue` of an open loop.
    pub(super) returned: EnvSet,
    pub(super) skipped: EnvSet,
    /// Where a way out was taken in doubt, which puts the rest in doubt too.
    pub(super) doubted: Doubt,
    /// Names in its `global` and `nonlocal` statements.
    pub(super) shared: Vec<Name>,
    /// Attributes that it has asked an object of unknown type for.
    pub(super) probed: Vec<Name>,
    /// Variables for some values of which it has left early, in only these environments.
    pub(super) validated: Vec<(&'a Name, EnvSet)>,
    /// It has assigned an attribute of `self`.
    pub(super) has_fields: bool,
    /// Annotated names of a class's body.
    pub(super) declared: Names,
    /// Where each of the function's names is bound last.
    pub(super) last_bindings: OnceCell<FxHashMap<&'a str, TextSize>>,
}

pub(super) struct Return {
    pub(super) path: PathEnd,
    pub(super) value: Value,
    /// Kept only if the value is an object of one of the project's classes.
    pub(super) site: Option<Site>,
    /// Where a test that could not be evaluated chooses between this return and another.
    pub(super) opaque: EnvSet,
}

pub(super) struct Loop {
    pub(super) mark: Mark,
    pub(super) breaks: Vec<PathEnd>,
    pub(super) continues: Vec<PathEnd>,
}

/// The end of one path: who takes it, and what it assigned.
#[derive(Clone, Default)]
pub(super) struct PathEnd {
    pub(super) reach: EnvSet,
    pub(super) assigned: Names,
    /// It is past the limit, so `assigned` was left empty.
    pub(super) is_partial: bool,
}

impl PathEnd {
    /// `earlier` counts the paths that have taken the same way out.
    pub(super) fn new(reach: EnvSet, scope: &Scope, mark: Mark, earlier: usize) -> Self {
        let is_partial = earlier >= EXIT_LIMIT;
        let assigned = if is_partial { Names::default() } else { scope.since(mark) };
        Self { reach, assigned, is_partial }
    }
}

impl Default for Flow {
    fn default() -> Self {
        Self {
            reach: EnvSet::ALL,
            doubt: Doubt::default(),
            conditional: EnvSet::EMPTY,
            guard: None,
        }
    }
}

impl Flow {
    /// Notes that something other than a test has narrowed the reach.
    pub(super) fn guard_by(&mut self, range: TextRange) {
        self.guard = Some(Guard { range, outcome: None, ignored: EnvSet::EMPTY });
    }
}

impl Frame<'_> {
    pub(super) fn new(kind: Kind, node: Node) -> Self {
        Self {
            kind,
            node,
            container: node,
            scope: Scope::default(),
            closure: None,
            is_traced: false,
            matching: Matching::default(),
            loops: Vec::new(),
            returns: Vec::new(),
            returned: EnvSet::EMPTY,
            skipped: EnvSet::EMPTY,
            doubted: Doubt::default(),
            shared: Vec::new(),
            probed: Vec::new(),
            validated: Vec::new(),
            has_fields: false,
            declared: Names::default(),
            last_bindings: OnceCell::new(),
        }
    }

    /// What the function returns, once it has run.
    pub(super) fn result(&self, outer_doubt: &EnvSet) -> Value {
        let opaque = self.returns.last().map_or(EnvSet::EMPTY, |last| &last.opaque - outer_doubt);
        let joined =
            Value::join(self.returns.iter().map(|end| (&end.path.reach, &end.value)), &opaque);
        if opaque.is_empty() {
            return joined;
        }
        // Where run-time conditions alone can already give any answer, the packages add no doubt.
        let clear: Vec<_> = self.returns.iter().map(|end| &end.path.reach - &end.opaque).collect();
        let ordinary = Value::join(
            clear.iter().zip(self.returns.iter().map(|end| &end.value)),
            &EnvSet::EMPTY,
        );
        let free = ordinary.select(|atom| *atom == Atom::Unknown) & &EnvSet::union_of(&clear);
        Value::gather([(!&free, joined), (free, Value::UNKNOWN)])
    }

    pub(super) fn function(&self) -> Option<FunctionId> {
        if let Kind::Function(id) = self.kind { Some(id) } else { None }
    }

    pub(super) fn class(&self) -> Option<ClassId> {
        if let Kind::Class(id) = self.kind { Some(id) } else { None }
    }
}
