//! Tells which globals and members of a loaded module are carriers.

use itertools::Itertools;
use ruff_python_ast::name::Name;
use ruff_text_size::Ranged;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::definitions::{Class, ClassId, Tracing};
use crate::analysis::program::Program;
use crate::analysis::value::{Atom, Value};
use crate::analysis::{Node, Record};
use crate::closure::closure;
use crate::project::ModuleId;
use crate::syntax::words;

/// How many steps from one object to another are followed for a class, so that the cost stays linear.
const HELD_LIMIT: usize = 64;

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
    /// What each method stores in `self` that tells of the packages, or is an object of the project's.
    fields: FxHashMap<Node, Vec<(Name, Value)>>,
}

impl Carrying {
    pub(super) fn note(&mut self, record: &Record) {
        self.deciding.extend(&record.deciding);
        for (method, name, value) in &record.stored_fields {
            self.fields.entry(*method).or_default().push((name.clone(), value.clone()));
        }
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

    /// The carriers among the attributes of a class's objects, and of the objects that those hold.
    ///
    /// ```python
    /// Config().backend.dsl   # `dsl` counts as a member of `Config` too
    /// ```
    pub(super) fn members<'p>(&'p self, program: &'p Program, id: ClassId) -> Vec<&'p Name> {
        let own = |id| {
            let attributes = self.attributes(program, id);
            attributes.filter(|(_, value)| self.is_carrier(program, value)).map(|(name, _)| name)
        };
        // Most classes are far from any user, and hold many others.
        let is_near = |class: &Class| program.seeds.has_any_in(class.node.module);
        if own(id).next().is_none() && !program.class(id).is_some_and(is_near) {
            return Vec::new();
        }
        let mut room = HELD_LIMIT;
        let held = |id| {
            let values = self.attributes(program, id).map(|(_, value)| value);
            let held = values.flat_map(|it| classes(it).chain(returned_classes(program, it)));
            let held = held.unique().take(room).collect_vec();
            room -= held.len();
            held
        };
        closure([id], held).into_iter().flat_map(own).collect()
    }

    /// What is known of the attributes of a class's objects, also of those that it inherits.
    fn attributes<'p>(
        &'p self,
        program: &'p Program,
        id: ClassId,
    ) -> impl Iterator<Item = (&'p Name, &'p Value)> {
        program.lineage(id).flat_map(|class| {
            let methods = class.members.values().filter_map(|member| member.one()?.function());
            let stored = methods.filter_map(|method| self.fields.get(&program[method].node));
            let fields = stored.flatten().map(|(name, value)| (name, value));
            class.members.iter().chain(&class.declared).chain(fields)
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

/// The project's classes that a method's return annotation names.
fn returned_classes(program: &Program, method: &Value) -> Vec<ClassId> {
    let Some(id) = method.one().and_then(Atom::function) else { return Vec::new() };
    let module = program[id].node.module;
    let text = &program.project.file(module).source.text;
    let names = program.returns(id, None).into_iter().flat_map(|it| words(&text[it.range()]));
    let values = names.filter_map(|name| program.follow_reexports(module, name, |_| {}));
    values.flat_map(|value| classes(&value).collect_vec()).collect()
}
