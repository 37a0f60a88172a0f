//! Pure functions of the builtins, `re` and `packaging`.

use std::sync::Arc;

use pep440_rs::Version;
use ruff_python_ast::name::Name;
use ruff_python_stdlib::builtins::is_python_builtin;

use super::operators::{number, order};
use super::{Evaluated, containers, text};
use crate::analysis::value::{Atom, Dict};
use crate::api::Timeline;
use crate::snapshots::Exception;

const PURE: [&str; 20] = [
    "all",
    "any",
    "callable",
    "dict",
    "enumerate",
    "frozenset",
    "int",
    "isinstance",
    "iter",
    "len",
    "list",
    "map",
    "max",
    "min",
    "next",
    "repr",
    "set",
    "str",
    "sum",
    "tuple",
];
/// The builtins are those of Python 3.12, which every release of the DSL supports.
const PYTHON_MINOR: u8 = 12;

const VERSION_PARSERS: [&str; 4] = [
    "packaging.version.Version",
    "packaging.version.parse",
    "pkg_resources.parse_version",
    "distutils.version.StrictVersion",
];
const SUPPRESSORS: [&str; 2] = ["contextlib.suppress", "pytest.raises"];

pub(in crate::analysis) fn is_builtin(name: &str) -> bool {
    is_python_builtin(name, PYTHON_MINOR, false)
}

pub(in crate::analysis) fn is_pure_function(path: &str) -> bool {
    PURE.contains(&path)
        || VERSION_PARSERS.contains(&path)
        || SUPPRESSORS.contains(&path)
        || path.starts_with("re.")
        || path == "packaging.specifiers.SpecifierSet"
}

/// `atoms` are the arguments, keywords last. Containers are trusted if the packages made them.
pub(in crate::analysis) fn function(
    timeline: &Timeline,
    path: &str,
    atoms: &[Atom],
    keywords: &[Name],
    is_trusted: bool,
) -> Evaluated {
    let positional = &atoms[..atoms.len() - keywords.len()];
    Ok(match (path, positional) {
        ("dict", _) => containers::mutated(
            "update",
            &[&[Atom::Dict(Arc::new(Dict::default()))], atoms].concat(),
            keywords,
        ),
        (_, classes) if SUPPRESSORS.contains(&path) => Atom::Suppress(classes.into()),
        _ if !keywords.is_empty() => Atom::Unknown,
        (_, [Atom::Str(text)]) if VERSION_PARSERS.contains(&path) => {
            Atom::Version(text.parse().map_err(|_| Exception::Value)?)
        }
        ("packaging.specifiers.SpecifierSet", [Atom::Str(text)]) => {
            text.parse().map_or(Atom::Unknown, |range| Atom::Specifiers(Arc::new(range)))
        }
        ("re.compile", [Atom::Str(pattern)]) => Atom::Pattern(pattern.clone()),
        (_, [Atom::Str(pattern) | Atom::Pattern(pattern), rest @ ..])
            if path.starts_with("re.") && is_trusted =>
        {
            text::search(pattern, &path["re.".len()..], rest)
        }
        ("str" | "repr", [Atom::Truthy]) => Atom::Truthy,
        ("int", [value]) => return integer(value),
        ("str", [value]) => text::as_string(value).map_or(Atom::Unknown, |text| Atom::text(&text)),
        ("callable", [Atom::None]) => Atom::Bool(false),
        ("callable", [Atom::Api(id)]) if !timeline.callables(*id).is_empty() => Atom::Bool(true),
        ("isinstance", [Atom::None, Atom::External(class)]) if class != "object" => {
            Atom::Bool(false)
        }
        ("isinstance", [Atom::Str(_), Atom::External(class)]) if class == "str" => Atom::Bool(true),
        ("set" | "frozenset" | "list" | "tuple", [names @ Atom::Names(_)]) => names.clone(),
        ("list" | "set", []) => Atom::List(Arc::new([])),
        ("map", [Atom::External(inner), sequence]) if inner != "map" => {
            let Some(items) = containers::iterate(sequence, is_trusted) else {
                return Ok(Atom::Unknown);
            };
            let mapped =
                items.chunks(1).map(|item| function(timeline, inner, item, &[], is_trusted));
            Atom::List(mapped.collect::<Result<_, _>>()?)
        }
        ("min" | "max", [_, _, ..]) => extreme(positional, path == "max"),
        (_, [sequence, rest @ ..])
            if is_trusted
                || matches!(sequence, Atom::Tuple(_))
                || ["tuple", "list", "set", "frozenset"].contains(&path) =>
        {
            let Some(items) = containers::iterate(sequence, is_trusted) else {
                return Ok(Atom::Unknown);
            };
            return of_sequence(
                path,
                &items,
                rest,
                is_trusted || matches!(sequence, Atom::Tuple(_)),
            );
        }
        _ => Atom::Unknown,
    })
}

fn of_sequence(function: &str, items: &[Atom], rest: &[Atom], is_whole: bool) -> Evaluated {
    Ok(match (function, rest) {
        ("tuple", []) if is_whole => Atom::Tuple(items.into()),
        // A list that other code may have changed stays a list, which is not trusted.
        ("tuple" | "list" | "set" | "frozenset" | "iter", []) => Atom::List(items.into()),
        ("len", []) => Atom::count(items.len()),
        ("any" | "all", []) => any_or_all(items, function == "any"),
        ("sum", []) => items
            .iter()
            .try_fold(0i64, |sum, item| sum.checked_add(number(item)?))
            .map_or(Atom::Unknown, Atom::Int),
        ("min" | "max", []) => extreme(items, function == "max"),
        ("next", [] | [_]) => items.first().or(rest.first()).cloned().ok_or(Exception::Other)?,
        ("enumerate", []) => {
            let pair =
                |(at, item)| Atom::Tuple(Arc::new([Atom::count(at), containers::shallow(item)]));
            Atom::List(items.iter().enumerate().map(pair).collect())
        }
        _ => Atom::Unknown,
    })
}

fn integer(value: &Atom) -> Evaluated {
    match value {
        Atom::Str(text) => text.trim().parse().map(Atom::Int).map_err(|_| Exception::Value),
        Atom::None => Err(Exception::Type),
        other => Ok(number(other).map_or(Atom::Unknown, Atom::Int)),
    }
}

fn extreme(items: &[Atom], is_largest: bool) -> Atom {
    let better = |best: &'_ Atom, item: &'_ Atom| {
        Some(if order(item, best)?.is_gt() == is_largest { item.clone() } else { best.clone() })
    };
    let found = items.split_first().and_then(|(first, rest)| {
        rest.iter().try_fold(first.clone(), |best, item| better(&best, item))
    });
    found.unwrap_or(Atom::Unknown)
}

/// `any` looks for a true item, and `all` for a false one.
pub(in crate::analysis) fn any_or_all(items: &[Atom], decisive: bool) -> Atom {
    if items.iter().any(|item| item.truth() == Some(decisive)) {
        Atom::Bool(decisive)
    } else if items.contains(&Atom::Opaque) {
        Atom::Opaque
    } else if items.iter().all(|item| item.truth().is_some()) {
        Atom::Bool(!decisive)
    } else {
        Atom::Unknown
    }
}

pub(super) fn version_attribute(version: &Version, name: &str) -> Atom {
    let part = |number: &u64| i64::try_from(*number).map_or(Atom::Unknown, Atom::Int);
    let at = |position: usize| version.release().get(position).map_or(Atom::Int(0), part);
    match name {
        "major" => at(0),
        "minor" => at(1),
        "micro" => at(2),
        "release" => Atom::Tuple(version.release().iter().map(part).collect()),
        "base_version" => Atom::text(&version.only_release().to_string()),
        "public" => Atom::text(&version.clone().without_local().to_string()),
        "is_prerelease" => Atom::Bool(version.any_prerelease()),
        "is_devrelease" => Atom::Bool(version.is_dev()),
        _ => Atom::Opaque,
    }
}
