//! What Python, its libraries and the DSL do with values that are known. Nothing here has state.
//!
//! An operation that is not modelled gives [`Atom::Unknown`]. The interpreter turns that into
//! `Opaque` if only the packages went into it.

mod builtins;
mod containers;
pub(crate) mod dsl;
pub(super) mod hardware;
mod inspection;
mod libraries;
mod operators;
mod text;

pub(super) use builtins::{any_or_all, function, is_builtin, is_pure_function};
pub(super) use containers::{counted_range, item, iterate, mutated, shallow, slice, unpacked};
pub(super) use inspection::{
    has_some_member, inspect, is_enum, is_function, is_inspection, older_than, reflection,
};
pub(super) use libraries::{
    MAY_SKIP, SKIP, binding, external_attribute, form, is_empty_base, is_enum_base, is_probe,
    known_method, library, skip_mark, skips,
};
pub(super) use operators::{Sources, binary, compare, truth, unary};
pub(super) use text::concatenate;

use pep440_rs::VersionSpecifiers;

use super::value::Atom;
use crate::api::{Symbol, Timeline};
use crate::packages::Package;
use crate::snapshots::Exception;

type Evaluated = Result<Atom, Exception>;

/// Whether a loop over it may be a loop over names, and so is worth unrolling.
pub(super) fn could_name_symbol(atom: &Atom) -> bool {
    match atom {
        Atom::Str(text) => !text.is_empty() && !text.contains(' '),
        Atom::Tuple(items) => items.iter().any(could_name_symbol),
        other => other.symbol().is_some(),
    }
}

/// Whether it is part of the packages, or the name of a part.
pub(super) fn names_package(timeline: &Timeline, atom: &Atom) -> bool {
    match atom {
        Atom::Str(text) => is_package_name(text),
        Atom::Tuple(items) | Atom::List(items) => {
            items.iter().any(|item| names_package(timeline, item))
        }
        other => other
            .symbol()
            .is_some_and(|id| !timeline[id].objects.is_empty() || !timeline[id].absent.is_empty()),
    }
}

pub(super) fn is_package_name(text: &str) -> bool {
    text.len() < 80
        && (Package::from_path(text).is_some()
            || text.starts_with("nvidia")
            || text.starts_with("quack")
            || text.contains('-') && Package::all().any(|package| package.name() == text))
}

/// Such as `nvidia-cutlass-dsl>=4.8`, which a function is only given in order to test it.
pub(super) fn is_requirement(atom: &Atom) -> bool {
    let parts =
        atom.as_text().and_then(|text| Some(text.split_at(text.find(['<', '>', '=', '!', '~'])?)));
    parts.is_some_and(|(name, range)| {
        Package::from_name(name.trim()).is_some() && range.parse::<VersionSpecifiers>().is_ok()
    })
}

pub(super) fn is_version_name(name: &str) -> bool {
    name == "__version__" || dsl::VERSION_NAMES.contains(&name)
}

pub(super) fn is_version(symbol: &Symbol) -> bool {
    dsl::is_called(symbol, &["__version__"]) || dsl::is_called(symbol, &dsl::VERSION_NAMES)
}

/// Whether [`method`] and [`mutated`] know its methods.
pub(super) fn has_methods(atom: &Atom) -> bool {
    use Atom::{Dict, List, Match, Names, Pattern, Specifiers, Str, Target, Tuple};
    matches!(
        atom,
        Str(_)
            | Tuple(_)
            | List(_)
            | Dict(_)
            | Pattern(_)
            | Match(_)
            | Specifiers(_)
            | Names(_)
            | Target(_)
    )
}

pub(super) fn is_pure_method(name: &str) -> bool {
    const MUTATORS: [&str; 15] = [
        "",
        "add",
        "append",
        "clear",
        "discard",
        "extend",
        "insert",
        "pop",
        "popitem",
        "remove",
        "reverse",
        "setdefault",
        "sort",
        "update",
        "__setitem__",
    ];
    !MUTATORS.contains(&name)
}

/// `atoms` are the object and then the arguments. A container is trusted if the packages made it.
pub(super) fn method(name: &str, atoms: &[Atom], is_trusted: bool) -> Evaluated {
    match atoms {
        [Atom::Str(text), arguments @ ..] => Ok(text::method(text, name, arguments)),
        [Atom::Pattern(pattern), arguments @ ..] => Ok(text::search(pattern, name, arguments)),
        [Atom::Match(groups), arguments @ ..] => Ok(text::group(groups, name, arguments)),
        [Atom::Specifiers(range), version, ..] if name == "contains" => {
            Ok(operators::admits(range, version))
        }
        [Atom::Target(arch), arguments @ ..] => Ok(dsl::target::method(*arch, name, arguments)),
        [capability] if name == "to_int" => Ok(hardware::capability(capability)
            .map_or(Atom::Unknown, |gpu| Atom::Int(gpu.number.into()))),
        [Atom::Names(_)] if name == "keys" => Ok(atoms[0].clone()),
        [Atom::None, ..] => Err(Exception::Attribute),
        _ => Ok(containers::method(name, atoms, is_trusted)),
    }
}

pub(super) fn data_attribute(owner: &Atom, name: &str) -> Atom {
    match owner {
        Atom::Fields(fields) => match fields.iter().find(|(known, _)| *known == name) {
            Some((_, value)) => value.clone(),
            None => inspection::class_constant(name),
        },
        Atom::Version(version) => builtins::version_attribute(version, name),
        Atom::Target(arch) => dsl::target::attribute(*arch, name),
        Atom::Device(_) | Atom::Tuple(_) => hardware::attribute(owner, name),
        Atom::Opaque => Atom::Opaque,
        _ => Atom::Unknown,
    }
}
