//! The names in other libraries that the analysis knows.

use ruff_python_ast::name::Name;

use ruff_python_ast::{Expr, ExprAttribute};

use super::dsl;
use crate::analysis::definitions::{Binding, Form};
use crate::analysis::value::{Atom, Value};
use crate::api::Timeline;
use crate::packages::Package;

const PROBING_LIBRARIES: [&str; 6] =
    ["importlib", "inspect", "packaging", "pkg_resources", "pkgutil", "contextlib"];
const OTHER_LIBRARIES: [&str; 12] = [
    "abc",
    "builtins",
    "dataclasses",
    "distutils",
    "enum",
    "functools",
    "pytest",
    "re",
    "sys",
    "types",
    "typing",
    "unittest",
];

pub(in crate::analysis) const SKIP: Atom = Atom::External(Name::new_static("pytest.mark.skip"));
/// A skip mark whose condition could not be evaluated.
pub(in crate::analysis) const MAY_SKIP: Atom =
    Atom::External(Name::new_static("pytest.mark.skipif()"));

/// What importing a module that is neither the project's nor the packages' gives.
pub(in crate::analysis) fn library(path: &str) -> Atom {
    let path =
        path.strip_prefix("pip._vendor.").or(path.strip_prefix("torch._vendor.")).unwrap_or(path);
    let path = match path {
        "importlib_metadata" => "importlib.metadata",
        "typing_extensions" => "typing",
        other => other,
    };
    let top = path.split('.').next().unwrap_or(path);
    if PROBING_LIBRARIES.contains(&top)
        || OTHER_LIBRARIES.contains(&top)
        || Package::is_namespace(path)
    {
        Atom::External(path.into())
    } else {
        Atom::Unknown
    }
}

pub(in crate::analysis) fn external_attribute(path: &str, name: &str) -> Atom {
    match (path, name) {
        ("typing", "TYPE_CHECKING") => Atom::Bool(false),
        ("builtins", _) => Atom::External(name.into()),
        ("sys", "exit" | "modules") => Atom::External(Name::join(&[path, name], ".")),
        ("inspect.Parameter" | "inspect.Signature" | "inspect._ParameterKind", _) => {
            super::inspection::class_constant(name)
        }
        ("sys", _) => Atom::Unknown,
        _ if Package::is_namespace(path) => library(&format!("{path}.{name}")),
        _ if path.len() < 64 && library(path) != Atom::Unknown => {
            Atom::External(Name::join(&[path, name], "."))
        }
        _ => Atom::Unknown,
    }
}

/// Methods of objects of unknown type, whose names leave little doubt about what they do.
pub(in crate::analysis) fn known_method(method: &ExprAttribute) -> Atom {
    let owner = match &*method.value {
        Expr::Name(name) => name.id.as_str(),
        Expr::Attribute(node) => node.attr.as_str(),
        _ => "",
    };
    Atom::External(Name::new_static(match (owner, method.attr.as_str()) {
        (_, "skipTest") => "pytest.skip",
        ("parser", "error") | ("os", "_exit") => "sys.exit",
        (_, "setattr") | ("patch", "object") => "setattr",
        ("torch", "_check" | "_assert") | (_, "assertTrue") => "assert",
        _ => return Atom::Unknown,
    }))
}

/// Whether code that uses this name may be asking about a package.
pub(in crate::analysis) fn is_probe(path: &str) -> bool {
    let top = path.split('.').next().unwrap_or(path);
    PROBING_LIBRARIES.contains(&top)
        || ["hasattr", "getattr", "dir", "vars", "__import__", "pytest"].contains(&top)
}

pub(in crate::analysis) fn binding(decorator: &Atom) -> Option<Binding> {
    let Atom::External(path) = decorator else { return None };
    match path.as_str() {
        "staticmethod" => Some(Binding::Static),
        "classmethod" => Some(Binding::Class),
        "property" | "functools.cached_property" => Some(Binding::Property),
        _ => None,
    }
}

pub(in crate::analysis) fn form(timeline: &Timeline, decorator: &Value) -> Form {
    match decorator.one() {
        Some(Atom::External(path)) if path == "dataclasses.dataclass" => Form::Dataclass,
        Some(Atom::Api(symbol)) if dsl::is_struct(&timeline[*symbol]) => Form::Struct,
        _ => Form::Other,
    }
}

/// A base that brings no attribute and no constructor.
pub(in crate::analysis) fn is_empty_base(base: &Atom) -> bool {
    matches!(base, Atom::External(path) if ["object", "abc.ABC", "typing.Generic"].contains(&path.as_str()))
}

pub(in crate::analysis) fn is_enum_base(base: &Atom) -> bool {
    matches!(base, Atom::External(path) if path.starts_with("enum.") && path.ends_with("Enum"))
}

/// What `skipif` gives for a condition.
pub(in crate::analysis) fn skip_mark(condition: &Atom) -> Atom {
    match condition {
        Atom::Bool(true) => SKIP,
        Atom::Opaque => MAY_SKIP,
        _ => Atom::None,
    }
}

/// Whether a mark, or one in a list of marks, skips the test.
pub(in crate::analysis) fn skips(mark: &Atom) -> bool {
    *mark == SKIP || mark.items().is_some_and(|marks| marks.contains(&SKIP))
}
