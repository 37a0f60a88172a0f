//! The architecture that the DSL compiles for: its `Arch` enum, and the ways to ask for and set it.

use std::sync::Arc;

use ruff_python_ast::{Expr, ExprCall};

use super::{called_name, is_named};
use crate::analysis::model::hardware::{self, per_target};
use crate::analysis::value::{Arguments, Atom, Value};
use crate::api::{Symbol, SymbolId, Timeline};
use crate::gpu::{Arch, Suffix};
use crate::packages::Universe;

/// `sm_101` is another name of `sm_110`.
fn member(arch: Arch) -> Atom {
    Atom::Target(Arch { number: arch.capability(), ..arch })
}

fn member_named(name: &str) -> Option<Atom> {
    name.strip_prefix("sm_")?.parse().ok().map(member)
}

fn is_in_enum(timeline: &Timeline, symbol: &Symbol) -> bool {
    symbol.parent.as_ref().is_some_and(|(owner, _)| is_named(&timeline[*owner], &["Arch"]))
}

/// The value of `Arch.sm_90a`.
pub(super) fn value_of(timeline: &Timeline, id: SymbolId) -> Option<Value> {
    let symbol = Some(&timeline[id]).filter(|symbol| is_in_enum(timeline, symbol))?;
    Some(Value::from(member_named(symbol.name())?).probed(true))
}

/// The result of a class method of `Arch`.
pub(super) fn call(timeline: &Timeline, symbol: &Symbol, arguments: &Arguments) -> Option<Value> {
    let generation = |capabilities: std::ops::Range<u32>| {
        let declared = timeline.universe().targets().map(|(arch, _)| arch);
        let members = declared.filter(|arch| capabilities.contains(&arch.capability())).map(member);
        Value::from(Atom::Tuple(members.collect())).probed(true)
    };
    is_in_enum(timeline, symbol).then(|| match (symbol.name(), arguments.positional.first()) {
        ("from_string", Some(name)) => name
            .map(|name| name.as_text().and_then(member_named).unwrap_or(Atom::Opaque))
            .probed(true),
        ("AmpereArchs", _) => generation(80..89),
        ("AdaArchs", _) => generation(89..90),
        ("HopperArchs", _) => generation(90..100),
        ("BlackwellArchs", _) => generation(100..130),
        _ => Atom::Opaque.into(),
    })
}

/// The value of an expression that asks the DSL for its target. It goes by the spelling, since
/// few releases say what `_get_dsl()` returns.
pub(in crate::analysis) fn asked(universe: &Universe, expression: &Expr) -> Option<Value> {
    match expression {
        Expr::Call(call) if called_name(call) == Some("get_arch_enum") => {
            Some(per_target(universe, member))
        }
        Expr::Attribute(node) if node.attr.id == "arch" => {
            node.value.as_attribute_expr().filter(|owner| owner.attr.id == "envar")?;
            Some(per_target(universe, |arch| Atom::text(&arch.to_string())))
        }
        _ => None,
    }
}

/// Whether `owner.arch` is the module of that name, which tells nothing about the target.
pub(in crate::analysis) fn is_module_owner(owner: &str) -> bool {
    owner == "cute"
}

pub(in crate::analysis::model) fn attribute(arch: Arch, name: &str) -> Atom {
    let text = arch.to_string();
    let suffix = Atom::text(text.rsplit(|c: char| c.is_ascii_digit()).next().unwrap_or(""));
    match name {
        "major" => hardware::major(arch),
        "minor" => hardware::minor(arch),
        "suffix" => suffix,
        "name" => Atom::text(&text),
        "value" => Atom::Tuple(Arc::new([hardware::major(arch), hardware::minor(arch), suffix])),
        _ => Atom::Opaque,
    }
}

pub(in crate::analysis::model) fn method(arch: Arch, name: &str, arguments: &[Atom]) -> Atom {
    match (name, arguments) {
        ("is_family_of", [Atom::Target(first)]) => {
            Atom::Bool(arch.suffix != Suffix::None && Arch::plain(first.number).runs_on(arch))
        }
        ("can_run_binary_built_for", [Atom::Target(built)]) => {
            Atom::Bool(arch == *built || built.suffix != Suffix::Specific && built.runs_on(arch))
        }
        ("to_string", []) => attribute(arch, "name"),
        _ => Atom::Opaque,
    }
}

/// The expressions that may fix the target of a `cute.compile`: its options as a text, and what
/// `GPUArch` is given.
pub(in crate::analysis) fn options(call: &ExprCall) -> Vec<&Expr> {
    let text = call.arguments.find_keyword("options").map(|keyword| &keyword.value);
    let objects = call.func.as_subscript_expr().map(|node| &*node.slice);
    let objects = objects.into_iter().chain(text).flat_map(|one| match one {
        Expr::Tuple(several) => &several.elts[..],
        one => std::slice::from_ref(one),
    });
    let chosen = objects.filter_map(|one| {
        let made = one.as_call_expr().filter(|made| called_name(made) == Some("GPUArch"))?;
        made.arguments.args.first()
    });
    chosen.chain(text).collect()
}

/// The target that one of those names.
pub(in crate::analysis) fn pinned(option: &Atom) -> Option<Arch> {
    let text = option.as_text()?;
    let after = text.split_once("--gpu-arch").map_or(text, |(_, after)| after);
    let name = after.split([' ', '=']).find(|word| !word.is_empty())?;
    name.starts_with("sm_").then(|| name.parse().ok())?
}
