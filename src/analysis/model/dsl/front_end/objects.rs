//! The project's classes whose instances some releases cannot carry through a region.

use itertools::Itertools;
use memchr::memmem;

use super::{Match, Pattern};
use crate::analysis::definitions::{ClassId, Foreign, Form};
use crate::analysis::program::Program;
use crate::project::ModuleId;
use crate::syntax;

/// The method with which a class tells the DSL how to carry it.
const PROTOCOL: &str = "__extract_mlir_values__";

/// Why a region carries an object.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::analysis) enum Access {
    /// `name.field = ...`, or `name.field[i] = ...`
    Write,
    /// `name.method()`, or `name.field.method()`
    Call,
}

impl Access {
    /// Whether every preprocessor carries a variable of this name for it. Some exempt from calls not
    /// only `self`, but each name that is a part of that word.
    pub(in crate::analysis) fn carries(self, name: &str) -> bool {
        self == Self::Write || !"self".contains(name)
    }
}

/// Whether only a field of a struct has this method.
pub(in crate::analysis) fn is_field_method(name: &str) -> bool {
    ["get_tensor", "data_ptr"].contains(&name)
}

/// The method of an allocator that makes an instance of a struct.
pub(in crate::analysis) fn is_allocation(name: &str) -> bool {
    name == "allocate"
}

/// The match for carrying the variable `name`, which holds an instance of the class.
pub(in crate::analysis) fn carried(
    program: &Program,
    id: ClassId,
    name: &str,
    access: Access,
) -> Option<Match> {
    let class = program.class(id)?;
    if program.lineage(id).any(|class| class.has(PROTOCOL) || class.has("__getattr__")) {
        return None;
    }
    let text =
        &program.project.file(class.node.module).source.text[usize::from(class.node.start?)..];
    let (class_name, bases) = headers(text).next()?;
    let are_all = |form| program.lineage(id).all(|class| class.form == form);
    let pattern = match (class.form, &class.foreign, access) {
        (Form::Struct, _, Access::Write) => return Some(Match::new(Pattern::StructWritten, name)),
        (Form::Struct, _, Access::Call) => return Some(Match::new(Pattern::StructCalled, name)),
        (_, Foreign::None, Access::Write) if are_all(Form::Plain) => Pattern::ObjectWritten,
        (_, Foreign::None, Access::Call) if are_all(Form::Plain) => Pattern::ObjectCalled,
        (_, Foreign::None, Access::Call) if are_all(Form::Dataclass) => Pattern::DataclassCalled,
        (Form::Plain, _, Access::Call) if bases.ends_with("NamedTuple") && !bases.contains(',') => {
            Pattern::NamedTupleCalled
        }
        _ => return None,
    };
    let search = || may_be_taught(program, class.node.module, class_name);
    let is_unsure = program.taught_classes.get(&id, || id, search);
    let why = "a subclass or other code may tell the DSL how to carry it";
    Some(Match::new(pattern, name).unsure_if(is_unsure, why))
}

/// Whether a file that can see the class may register it with the DSL, or derive one that is carried.
fn may_be_taught(program: &Program, module: ModuleId, class: &str) -> bool {
    let importers = program.project.importers_of(module).map(|import| import.importer);
    importers.chain([module]).unique().any(|module| {
        let text: &str = &program.project.file(module).source.text;
        let is_derived = |bases: &&str| syntax::occurrences(bases, class).next().is_some();
        let has = |part: &str| memmem::find(text.as_bytes(), part.as_bytes()).is_some();
        let is_changed = |bases: &str| bases.contains(',') || has(PROTOCOL) || has("dataclass");
        has("register_pytree_node")
            || has(&format!("{class}.{PROTOCOL}"))
            || headers(text).map(|(_, bases)| bases).filter(is_derived).any(is_changed)
    })
}

/// The name and the bases of each `class` statement in a text.
fn headers(text: &str) -> impl Iterator<Item = (&str, &str)> {
    syntax::occurrences(text, "class").filter_map(|at| {
        let starts_line =
            text[..at].trim_end_matches([' ', '\t']).ends_with(['\n', '\r']) || at == 0;
        let rest = text[at + "class".len()..].trim_start();
        let (name, rest) = rest.split_at(rest.find(|letter| !syntax::is_word_letter(letter))?);
        let bases = rest.strip_prefix('(').and_then(|rest| Some(rest.split_once(')')?.0.trim()));
        starts_line.then_some((name, bases.unwrap_or_default()))
    })
}
