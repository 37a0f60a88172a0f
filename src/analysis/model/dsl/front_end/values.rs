//! The DSL's functions and values that take part in patterns.

use super::Pattern;
use crate::analysis::value::Atom;
use crate::api::{Link, Object, Symbol, SymbolId, Timeline};
use crate::packages::Package;

/// A function of the DSL whose calls have rules of their own.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::analysis) enum Callee {
    Compile,
    Printf,
    RangeConstexpr,
    Range,
    MakeCopyAtom,
    /// It takes a pointer, and the row says whether a struct's scalar field may stand for that.
    TakesPointer(Pattern),
    /// A function or class of MLIR's bindings.
    Binding,
}

impl Callee {
    pub(in crate::analysis) fn of(symbol: &Symbol) -> Option<Self> {
        let callee = match symbol.name() {
            _ if symbol.is_member => return None,
            _ if symbol.path.starts_with("cutlass._mlir.") => Self::Binding,
            "compile" if symbol.path == "cutlass.cute.compile" => Self::Compile,
            "printf" if symbol.path.starts_with("cutlass.cute.") => Self::Printf,
            "range_constexpr" => Self::RangeConstexpr,
            "range" | "range_dynamic" => Self::Range,
            "make_copy_atom" => Self::MakeCopyAtom,
            "make_tensor" | "recast_ptr" => Self::TakesPointer(Pattern::StructScalarAsPointer),
            "alloc_tmem" | "retrieve_tmem_ptr" | "TmemAllocator" => {
                Self::TakesPointer(Pattern::StructScalarAsTmemAddress)
            }
            name if name.starts_with("mbarrier_") => {
                Self::TakesPointer(Pattern::StructScalarAsBarrier)
            }
            _ => return None,
        };
        (symbol.package() == Package::DSL).then_some(callee)
    }
}

/// The keywords of a copy atom that describe global or shared memory.
pub(in crate::analysis) const MEMORY_KEYWORDS: [&str; 2] = ["memory_order", "memory_scope"];

/// What was called to give this value.
fn maker(timeline: &Timeline, id: SymbolId) -> Option<&Symbol> {
    match &timeline[id].parent {
        Some((callee, Link::Result)) => Some(&timeline[*callee]),
        _ => None,
    }
}

fn is_made_by(timeline: &Timeline, atom: &Atom, class: &str) -> bool {
    matches!(atom, Atom::Api(id) if maker(timeline, *id).is_some_and(|it| it.name() == class))
}

pub(in crate::analysis) fn is_int64(timeline: &Timeline, atom: &Atom) -> bool {
    is_made_by(timeline, atom, "Int64")
}

pub(in crate::analysis) fn is_universal_copy(timeline: &Timeline, atom: &Atom) -> bool {
    is_made_by(timeline, atom, "CopyUniversalOp")
}

pub(in crate::analysis) fn is_struct_scalar(timeline: &Timeline, atom: &Atom) -> bool {
    matches!(atom, Atom::Api(id) if timeline[*id].path == "<witness>:struct-scalar")
}

/// Whether it is one number: of Python's, of the DSL's, or the `ir_value()` of such.
pub(in crate::analysis) fn is_scalar(timeline: &Timeline, atom: &Atom) -> bool {
    let is_number = |id: SymbolId| {
        let is_typed = |(_, object): &(_, Object)| matches!(object, Object::Instance { class, .. } if class.contains("base_dsl.typing:"));
        timeline[id].objects.iter().any(is_typed)
            && !timeline[timeline.attribute(id, "width")].present.is_empty()
    };
    let Atom::Api(id) = atom else { return matches!(atom, Atom::Int(_)) };
    let method = maker(timeline, *id).filter(|method| method.name() == "ir_value");
    is_number(method.and_then(|method| method.parent.as_ref()).map_or(*id, |(owner, _)| *owner))
}

/// Whether it is a module such as `nvvm`, whose functions the preprocessor gives converted arguments.
/// It does not do so for a dialect that is a package.
pub(in crate::analysis) fn is_dialect(timeline: &Timeline, id: SymbolId) -> bool {
    timeline[id].objects.iter().any(|(_, object)| {
        let Object::Module { key, .. } = object else { return false };
        let is_inside =
            |other: &str| other.strip_prefix(&**key).is_some_and(|it| it.starts_with('.'));
        key.strip_prefix("cutlass._mlir.dialects.").is_some_and(|name| !name.contains('.'))
            && !timeline.modules().any(is_inside)
    })
}

/// The class whose parameters are the keywords that a dynamic loop takes.
pub(in crate::analysis) fn range_class(timeline: &Timeline) -> SymbolId {
    timeline.dotted("cutlass.range")
}

/// The pattern that a keyword of a dynamic loop may be.
pub(in crate::analysis) fn loop_keyword(name: &str) -> Option<Pattern> {
    match name {
        "unroll" | "unroll_full" => None,
        "pipelining" => Some(Pattern::LoopPipelining),
        _ => Some(Pattern::LoopKeyword),
    }
}
