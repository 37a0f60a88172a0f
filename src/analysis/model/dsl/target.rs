//! The architecture that the DSL compiles for: its `Arch` enum, and the ways to ask for and set it.

use std::sync::Arc;

use itertools::Itertools;
use ruff_python_ast::{Expr, ExprCall};

use super::{called_name, is_named};
use crate::analysis::model::hardware::per_target;
use crate::analysis::value::{Arguments, Atom, Value};
use crate::api::{Object, Symbol, SymbolId, Timeline};
use crate::gpu::{Arch, Suffix};
use crate::packages::{EnvSet, Flavor};

/// The modules in which the enum has been defined.
const ENUM_HOMES: [&str; 2] = ["cutlass.base_dsl.arch", "cutlass.base_dsl.enums"];

/// Jetson Thor has two names. These are the environments in which the enum makes both of them
/// `sm_101`, and those in which it makes both `sm_110`. Elsewhere it has two members.
fn thor_aliases(timeline: &Timeline) -> [EnvSet; 2] {
    let aliased = |name: &str, meant: &str| {
        let members =
            ENUM_HOMES.map(|home| &timeline[timeline.dotted(&format!("{home}.Arch.{name}"))]);
        let objects = members.iter().flat_map(|member| &member.objects);
        let is_meant = |object: &Object| matches!(object, Object::EnumMember { string: Some(own), .. } if **own == *meant);
        EnvSet::union_of(objects.filter(|(_, object)| is_meant(object)).map(|(envs, _)| envs))
    };
    // This metaclass keeps both members, and gives the one that the CUDA version knows.
    let redirected = &timeline[timeline.dotted("cutlass.base_dsl.arch.ArchMeta")].present;
    let redirected = |flavor| timeline.universe().with_flavor(flavor) & redirected;
    [
        aliased("sm_110f", "sm_101f") | &redirected(Flavor::Cu12),
        aliased("sm_101f", "sm_110f") | &redirected(Flavor::Cu13),
    ]
}

/// The member of the enum that a name gives.
fn member(timeline: &Timeline, arch: Arch) -> Value {
    let Some([old, new]) = arch.names_of_thor() else {
        return Value::from(Atom::Target(arch)).probed(true);
    };
    let [is_old, is_new] = thor_aliases(timeline);
    let as_named = !&is_old - &is_new;
    Value::per_env(
        [(is_old, old), (is_new, new), (as_named, arch)].map(|(envs, it)| (envs, Atom::Target(it))),
    )
}

fn member_named(timeline: &Timeline, name: &str) -> Option<Value> {
    Some(member(timeline, name.strip_prefix("sm_")?.parse().ok()?))
}

/// The member that the DSL compiles for. For Thor it takes a name that its compiler knows.
fn own_member(timeline: &Timeline, arch: Arch) -> Value {
    let Some([old, new]) = arch.names_of_thor() else { return member(timeline, arch) };
    let targets = timeline.targets();
    let knowing = targets.iter().filter(|(_, known)| known.targets.contains(&new));
    let knowing = EnvSet::union_of(knowing.map(|(envs, _)| envs));
    Value::gather([(!&knowing, member(timeline, old)), (knowing, member(timeline, new))])
}

fn is_in_enum(timeline: &Timeline, symbol: &Symbol) -> bool {
    symbol.parent.as_ref().is_some_and(|(owner, _)| is_named(&timeline[*owner], &["Arch"]))
}

/// The value of `Arch.sm_90a`.
pub(super) fn value_of(timeline: &Timeline, id: SymbolId) -> Option<Value> {
    let symbol = Some(&timeline[id]).filter(|symbol| is_in_enum(timeline, symbol))?;
    member_named(timeline, symbol.name())
}

/// The result of a class method of `Arch`.
pub(super) fn call(timeline: &Timeline, symbol: &Symbol, arguments: &Arguments) -> Option<Value> {
    let generation = |capabilities: std::ops::Range<u32>| {
        let declared = timeline.universe().targets().map(|(arch, _)| arch);
        let members = declared.filter(|arch| capabilities.contains(&arch.capability()));
        let members = members
            .flat_map(|arch| arch.names_of_thor().unwrap_or([arch; 2]))
            .dedup()
            .map(Atom::Target);
        Value::from(Atom::Tuple(members.collect())).probed(true)
    };
    is_in_enum(timeline, symbol).then(|| match (symbol.name(), arguments.positional.first()) {
        ("from_string", Some(name)) => name
            .flat_map(|_, name| {
                name.as_text()
                    .and_then(|it| member_named(timeline, it))
                    .unwrap_or(Atom::Opaque.into())
            })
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
pub(in crate::analysis) fn asked(timeline: &Timeline, expression: &Expr) -> Option<Value> {
    let universe = timeline.universe();
    match expression {
        Expr::Call(call) if called_name(call) == Some("get_arch_enum") => Some(Value::gather(
            universe.targets().map(|(arch, envs)| (envs, own_member(timeline, arch))),
        )),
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
    let [major, minor] = [arch.number / 10, arch.number % 10].map(|part| Atom::Int(part.into()));
    match name {
        "major" => major,
        "minor" => minor,
        "suffix" => suffix,
        "name" => Atom::text(&text),
        "value" => Atom::Tuple(Arc::new([major, minor, suffix])),
        _ => Atom::Opaque,
    }
}

pub(in crate::analysis::model) fn method(arch: Arch, name: &str, arguments: &[Atom]) -> Atom {
    match (name, arguments) {
        ("is_family_of", [Atom::Target(first)]) => {
            // The enum goes by the numbers, so it takes `sm_103a` for a later member of `sm_101f`'s family.
            let is_kin = if arch.number == arch.capability() {
                arch.number / 10 == first.number / 10 && arch.number >= first.number
            } else {
                arch.family() == first.family()
            };
            Atom::Bool(arch.suffix != Suffix::None && is_kin)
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
