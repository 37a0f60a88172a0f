//! Asking the packages about themselves: signatures, lists of names and installed versions.

use std::sync::Arc;

use itertools::Itertools;
use pep440_rs::Version;
use ruff_python_ast::name::Name;

use crate::analysis::value::{Atom, Dict, Value};
use crate::api::{Object, Symbol, SymbolId, Timeline};
use crate::packages::{EnvSet, Package, covered};
use crate::snapshots::{Kind, Parameter, Signature};

const KINDS: [(Kind, &str); 5] = [
    (Kind::PositionalOnly, "POSITIONAL_ONLY"),
    (Kind::PositionalOrKeyword, "POSITIONAL_OR_KEYWORD"),
    (Kind::VarPositional, "VAR_POSITIONAL"),
    (Kind::KeywordOnly, "KEYWORD_ONLY"),
    (Kind::VarKeyword, "VAR_KEYWORD"),
];

const VERSION_READERS: [&str; 4] = [
    "importlib.metadata.version",
    "importlib.metadata.distribution",
    "importlib.metadata.metadata",
    "pkg_resources.get_distribution",
];

pub(in crate::analysis) fn is_inspection(path: &str) -> bool {
    path.starts_with("inspect.")
        || ["dir", "vars", "dataclasses.fields"].contains(&path)
        || VERSION_READERS.contains(&path)
}

/// The answer, and where the call raises because the distribution is not installed.
pub(in crate::analysis) fn inspect(
    timeline: &Timeline,
    path: &str,
    subject: &Atom,
) -> (Value, EnvSet) {
    let value = match (path, subject) {
        (_, Atom::Str(name)) if VERSION_READERS.contains(&path) => {
            return installed(timeline, path, name);
        }
        ("inspect.signature", Atom::Api(id)) => signatures(timeline, *id),
        ("dir" | "vars", Atom::Api(id)) if path == "dir" || !timeline[*id].is_member => {
            Value::from(Atom::Names(*id)).probed(true)
        }
        (_, Atom::Api(id)) if !timeline[*id].is_member || is_function(&timeline[*id]) => {
            Atom::Opaque.into()
        }
        (_, Atom::None) if path.starts_with("inspect.is") => Atom::Bool(false).into(),
        (_, Atom::Opaque | Atom::Partial(_)) => Atom::Opaque.into(),
        _ => Value::UNKNOWN,
    };
    (value, EnvSet::EMPTY)
}

fn installed(timeline: &Timeline, reader: &str, name: &str) -> (Value, EnvSet) {
    let universe = timeline.universe();
    let Some(package) = Package::from_name(name).filter(|it| universe.is_recorded(*it)) else {
        // Which of the DSL's own wheels are installed differs between releases.
        let is_part = Package::normalize(name).starts_with(Package::DSL.name());
        return (if is_part { Atom::Opaque.into() } else { Value::UNKNOWN }, EnvSet::EMPTY);
    };
    let describe = |version: &Version| {
        let text = Atom::text(&version.to_string());
        match reader.rsplit('.').next() {
            Some("version") => text,
            Some("metadata") => mapping([("Version".into(), text)]),
            _ => Atom::fields([
                ("version", text),
                ("parsed_version", Atom::Version(version.clone())),
            ]),
        }
    };
    let releases = universe
        .releases(package)
        .map(|version| (universe.with_release(package, version), describe(version)));
    (Value::per_env(releases), !&universe.with_package(package))
}

fn mapping(entries: impl IntoIterator<Item = (Name, Atom)>) -> Atom {
    Atom::Dict(Arc::new(Dict {
        entries: entries.into_iter().collect(),
        open: false,
        is_read_only: true,
    }))
}

fn signatures(timeline: &Timeline, id: SymbolId) -> Value {
    let known = timeline.callables(id).iter().filter_map(|(envs, callable)| {
        let signature = callable.signature.as_ref().filter(|_| callable.overloads.is_empty())?;
        Some((envs.clone(), signature_object(signature)))
    });
    let known = known.collect_vec();
    let unknown = !&timeline.lacking(id) - &covered(&known);
    Value::per_env(known.into_iter().chain([(unknown, Atom::Opaque)]))
}

fn signature_object(signature: &Signature) -> Atom {
    let object = |Parameter { name, kind, default, .. }: &Parameter| {
        let default = match default.as_deref() {
            None => class_constant("empty"),
            Some("None") => Atom::None,
            Some(flag @ ("True" | "False")) => Atom::Bool(flag == "True"),
            Some(_) => Atom::Opaque,
        };
        let fields = [
            ("name", Atom::text(name)),
            ("kind", class_constant(KINDS[*kind as usize].1)),
            ("default", default),
        ];
        (Name::new(name), Atom::fields(fields))
    };
    Atom::fields([("parameters", mapping(signature.parameters.iter().map(object)))])
}

/// A constant of `inspect.Parameter`, which its instances have too.
pub(super) fn class_constant(name: &str) -> Atom {
    let is_constant = name == "empty" || KINDS.iter().any(|(_, known)| *known == name);
    if is_constant {
        Atom::External(Name::concat(&["inspect.Parameter.", name]))
    } else {
        Atom::Opaque
    }
}

/// The special attributes through which code looks inside a module, class or function.
pub(in crate::analysis) fn reflection(
    timeline: &Timeline,
    owner: SymbolId,
    name: &str,
) -> Option<Value> {
    let is_instance = || timeline[owner].is_member && !is_function(&timeline[owner]);
    match name {
        _ if !name.starts_with("__") || is_instance() => None,
        "__members__" => Some(Atom::Names(owner).into()),
        "__dict__" if timeline[owner].is_module() => Some(Atom::Names(owner).into()),
        "__dict__"
        | "__all__"
        | "__code__"
        | "__annotations__"
        | "__dataclass_fields__"
        | "__defaults__"
        | "__kwdefaults__"
        | "__doc__"
        | "__mro__"
        | "__signature__" => Some(Atom::Opaque.into()),
        _ => None,
    }
}

pub(in crate::analysis) fn is_function(symbol: &Symbol) -> bool {
    symbol.objects.iter().any(|(_, object)| matches!(object, Object::Function { .. }))
}

pub(in crate::analysis) fn is_enum(timeline: &Timeline, id: SymbolId) -> bool {
    timeline[id].objects.iter().any(|(_, object)| {
        let Object::Class(class) = object else { return false };
        timeline
            .lineage(class)
            .iter()
            .any(|(_, lineage)| lineage.classes.iter().any(|base| base.ends_with(":enum/Enum")))
    })
}

/// Whether it has an attribute whose name is not known. For an enum, such as the architectures,
/// that depends on the release only where members are missing that the newest one has.
pub(in crate::analysis) fn has_some_member(timeline: &Timeline, id: SymbolId) -> Value {
    let newest = timeline.universe().indexes(&timeline[id].present).next_back();
    let class = timeline[id]
        .objects
        .iter()
        .find(|(envs, _)| newest.is_some_and(|newest| envs.contains(newest)));
    let (Some(newest), Some((_, Object::Class(class))), true) =
        (newest, class, is_enum(timeline, id))
    else {
        return Atom::Opaque.into();
    };
    let members = timeline
        .names_under(class)
        .into_iter()
        .map(|name| &timeline[timeline.attribute(id, &name)]);
    let is_current = |member: &&Symbol| {
        member.objects.iter().any(|(envs, object)| {
            envs.contains(newest) && matches!(object, Object::EnumMember { .. })
        })
    };
    let fewer = EnvSet::union_of(members.filter(is_current).map(|member| &member.absent));
    Value::per_env([(!&fewer, Atom::Unknown), (fewer, Atom::Opaque)])
}

/// Where `pytest.importorskip` finds a module's `__version__` missing or too low.
pub(in crate::analysis) fn older_than(
    timeline: &Timeline,
    module: SymbolId,
    least: &Value,
) -> EnvSet {
    let parse = |atom: &Atom| atom.as_text()?.parse::<Version>().ok();
    let version = timeline.attribute(module, "__version__");
    let least = least.one().and_then(parse);
    let is_older =
        |atom: &Atom| parse(atom).zip(least.as_ref()).is_some_and(|(own, least)| own < *least);
    super::dsl::value_of(timeline, version).select(is_older) | &timeline[version].absent
}
