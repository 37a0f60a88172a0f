//! Tells which globals and members of a loaded module are carriers.

use itertools::Itertools;
use ruff_python_ast::name::Name;
use rustc_hash::FxHashSet;

use crate::analysis::definitions::{Class, ClassId, Tracing};
use crate::analysis::program::Program;
use crate::analysis::value::{Atom, Value};
use crate::analysis::{Node, Record};
use crate::project::ModuleId;

/// A word that stands for a carrier in a module.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Carrier {
    pub(super) module: ModuleId,
    pub(super) word: Name,
    /// The word is a class or an object, and only code that spells this member too gets anything.
    pub(super) member: Option<Name>,
}

impl Carrier {
    pub(super) fn whole(module: ModuleId, word: &Name) -> Self {
        Self { module, word: word.clone(), member: None }
    }
}

/// What the functions that have run were seen to pass on.
#[derive(Default)]
pub(super) struct Carrying {
    /// The functions whose result or effect tells of the packages.
    deciding: FxHashSet<Node>,
    /// The attributes of `self` in which those store such a thing.
    fields: FxHashSet<(Node, Name)>,
}

impl Carrying {
    pub(super) fn note(&mut self, record: &Record) {
        self.deciding.extend(&record.deciding);
        self.fields.extend(record.telling_fields.iter().cloned());
    }

    /// The carriers among a module's globals, in order.
    pub(super) fn globals(&self, program: &Program, module: ModuleId) -> Vec<Carrier> {
        let globals = program.summary(module).into_iter().flat_map(|summary| &summary.globals);
        let mut found = Vec::new();
        for (word, value) in globals {
            let members = classes(value).flat_map(|id| self.members(program, id)).collect_vec();
            // Python calls a special method for code that does not spell it.
            if self.is_carrier(program, value)
                || classes(value).any(|id| inherits_from_packages(program, id))
                || members.iter().any(|member| member.starts_with("__"))
            {
                found.push(Carrier::whole(module, word));
            } else {
                let members = members.into_iter().map(|member| Some(member.clone()));
                found.extend(members.map(|member| Carrier { module, word: word.clone(), member }));
            }
        }
        let rebound = program.project.file(module).tree.outline().rebound.iter();
        let set_by_guards = rebound.filter(|(_, places)| {
            let mut setters = places.iter().filter_map(|at| program.function_around(module, *at));
            setters.any(|id| self.deciding.contains(&program[id].node))
        });
        found.extend(set_by_guards.map(|(word, _)| Carrier::whole(module, word)));
        found.sort_unstable();
        found
    }

    /// The carriers among the attributes of a class's objects, also those that it inherits.
    pub(super) fn members<'p>(
        &self,
        program: &'p Program,
        id: ClassId,
    ) -> impl Iterator<Item = &'p Name> {
        program.lineage(id).flat_map(|class| {
            let members = class.members.iter().chain(&class.declared);
            let members = members.filter(|(_, value)| self.is_carrier(program, value));
            let fields = class.fields.iter().filter(|(name, writers)| {
                let mut writers = writers.iter().map(|id| program[*id].node);
                writers.any(|writer| self.fields.contains(&(writer, (*name).clone())))
            });
            members.map(|(name, _)| name).chain(fields.map(|(name, _)| name))
        })
    }

    fn is_carrier(&self, program: &Program, value: &Value) -> bool {
        // Only the DSL's wrapper can take some of the keywords that a kernel is called with.
        let gives_any = |atom: &Atom| {
            atom.function().map(|id| &program[id]).is_some_and(|function| {
                self.deciding.contains(&function.node) || function.tracing == Some(Tracing::Kernel)
            })
        };
        value.tells_of_packages() || value.any(gives_any)
    }
}

/// Any attribute of such a class may be a part of the packages.
pub(super) fn inherits_from_packages(program: &Program, id: ClassId) -> bool {
    program.lineage(id).any(Class::has_base_in_packages)
}

/// The project's classes that a value is, or is an object of.
fn classes(value: &Value) -> impl Iterator<Item = ClassId> {
    value.parts().filter_map(|(_, atom)| match atom {
        Atom::Class(id) | Atom::Instance(id) => Some(*id),
        _ => None,
    })
}
