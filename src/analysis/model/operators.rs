//! Truth, comparisons and arithmetic.

use std::cmp::Ordering;

use pep440_rs::VersionSpecifiers;
use ruff_python_ast::name::Name;
use ruff_python_ast::{CmpOp, Operator, UnaryOp};

use super::{containers, text};
use crate::analysis::value::{Atom, LENGTH_LIMIT};
use crate::api::{Object, Timeline};
use crate::packages::Package;

/// Which operands were worked out from the packages.
#[derive(Clone, Copy)]
pub(in crate::analysis) struct Sources {
    pub(in crate::analysis) left: bool,
    pub(in crate::analysis) right: bool,
}

/// If it depends on the packages, a container is known to be as it was made, and a symbol was chosen by a guard.
pub(in crate::analysis) fn truth(
    timeline: &Timeline,
    atom: &Atom,
    depends_on_packages: bool,
) -> Option<bool> {
    match atom {
        Atom::List(items) if depends_on_packages => Some(!items.is_empty()),
        Atom::Dict(dict) if depends_on_packages && !dict.open => Some(!dict.entries.is_empty()),
        Atom::Api(id) => {
            let is_definition = |object: &Object| {
                matches!(object, Object::Module { .. } | Object::Class(_) | Object::Function { .. })
            };
            let objects = &timeline[*id].objects;
            (objects.iter().all(|(_, object)| is_definition(object)) && !objects.is_empty()
                || depends_on_packages && is_set(timeline, atom, depends_on_packages))
            .then_some(true)
        }
        other => other.truth(),
    }
}

/// Whether it is certainly not `None`. An annotation or a return type is not that certain.
fn is_set(timeline: &Timeline, atom: &Atom, depends_on_packages: bool) -> bool {
    match atom {
        Atom::Api(id) => {
            let is_literal = |(_, object): &(_, Object)| matches!(object, Object::Literal(_));
            (depends_on_packages || !timeline[*id].is_member)
                && !timeline[*id].objects.iter().any(is_literal)
        }
        Atom::Unknown
        | Atom::Choice(_)
        | Atom::Opaque
        | Atom::Falsy
        | Atom::Unbound
        | Atom::None
        | Atom::Optional(_)
        | Atom::Pending(..)
        | Atom::Instance(_)
        | Atom::External(_) => false,
        _ => true,
    }
}

pub(in crate::analysis) fn compare(
    timeline: &Timeline,
    operator: CmpOp,
    a: &Atom,
    b: &Atom,
    sources: Sources,
) -> Atom {
    // A search through what is imported or installed.
    if *b == Atom::External(Name::new_static("sys.modules"))
        && a.as_text().is_some_and(super::is_package_name)
        || *a == Atom::Unknown && b.as_text().and_then(Package::from_name).is_some()
    {
        return Atom::Opaque;
    }
    let identical = || match (a, b) {
        (Atom::None, other) if is_set(timeline, other, sources.right) => Some(false),
        (other, Atom::None) if is_set(timeline, other, sources.left) => Some(false),
        _ => equal(a, b),
    };
    let answer = match operator {
        CmpOp::Is | CmpOp::Eq => identical(),
        CmpOp::IsNot | CmpOp::NotEq => identical().map(|same| !same),
        CmpOp::In => contains(b, a, sources),
        CmpOp::NotIn => contains(b, a, sources).map(|found| !found),
        CmpOp::Lt => order(a, b).map(Ordering::is_lt),
        CmpOp::LtE => order(a, b).map(Ordering::is_le),
        CmpOp::Gt => order(a, b).map(Ordering::is_gt),
        CmpOp::GtE => order(a, b).map(Ordering::is_ge),
    };
    // A version in a cache key decides nothing about the code that fills the cache.
    let is_lookup = matches!(operator, CmpOp::In | CmpOp::NotIn)
        && (b.has_unknown() || !sources.right && a.has_unknown());
    let decides = |atom: &Atom, depends_on_packages: bool| {
        depends_on_packages && !atom.has_unknown() && atom.symbol().is_none() && *atom != Atom::None
    };
    match answer {
        Some(answer) => Atom::Bool(answer),
        None if !is_lookup && (decides(a, sources.left) || decides(b, sources.right)) => {
            Atom::Opaque
        }
        None => Atom::Unknown,
    }
}

pub(super) fn equal(a: &Atom, b: &Atom) -> Option<bool> {
    let is_scalar = |atom: &Atom| {
        matches!(atom, Atom::None | Atom::Bool(_) | Atom::Int(_) | Atom::Str(_) | Atom::Version(_))
    };
    let is_constant = |path: &str| path.starts_with("inspect.");
    match (a, b) {
        (Atom::Tuple(a), Atom::Tuple(b)) | (Atom::List(a), Atom::List(b)) if a.len() == b.len() => {
            let mut pairs = a.iter().zip(b.iter()).map(|(a, b)| equal(a, b));
            if pairs.clone().any(|pair| pair == Some(false)) {
                Some(false)
            } else {
                pairs.all(|pair| pair.is_some()).then_some(true)
            }
        }
        (Atom::Token(a), Atom::Token(b)) => Some(a == b),
        (Atom::Target(a), Atom::Target(b)) => Some(a == b),
        (Atom::Tuple(_), Atom::Tuple(_))
        | (Atom::Token(_), Atom::Api(_))
        | (Atom::Api(_), Atom::Token(_)) => Some(false),
        (Atom::External(a), Atom::External(b)) if is_constant(a) && is_constant(b) => Some(a == b),
        (Atom::External(path), other) | (other, Atom::External(path)) if is_constant(path) => {
            (!other.is_unknown() || *other == Atom::Truthy).then_some(false)
        }
        _ if is_scalar(a) && is_scalar(b) => {
            Some(number(a).zip(number(b)).map_or(a == b, |(a, b)| a == b))
        }
        _ => None,
    }
}

pub(super) fn number(atom: &Atom) -> Option<i64> {
    match atom {
        Atom::Int(value) => Some(*value),
        Atom::Bool(value) => Some(i64::from(*value)),
        _ => None,
    }
}

pub(super) fn order(a: &Atom, b: &Atom) -> Option<Ordering> {
    match (a, b) {
        (Atom::Str(a), Atom::Str(b)) => Some(a.as_str().cmp(b.as_str())),
        (Atom::Version(a), Atom::Version(b)) => Some(a.cmp(b)),
        (Atom::Target(a), Atom::Target(b)) => Some(a.number.cmp(&b.number)),
        (Atom::Tuple(a), Atom::Tuple(b)) | (Atom::List(a), Atom::List(b)) => {
            let first_difference = a.iter().zip(b.iter()).find(|(a, b)| equal(a, b) != Some(true));
            first_difference.map_or(Some(a.len().cmp(&b.len())), |(a, b)| order(a, b))
        }
        _ => Some(number(a)?.cmp(&number(b)?)),
    }
}

fn contains(container: &Atom, wanted: &Atom, sources: Sources) -> Option<bool> {
    match (container, wanted) {
        (Atom::Str(text), Atom::Str(part)) => Some(text.contains(part.as_str())),
        (Atom::Specifiers(range), _) => admits(range, wanted).truth(),
        (Atom::Dict(dict), Atom::Str(key)) if sources.right => {
            dict.get(key).map(|_| true).or((!dict.open).then_some(false))
        }
        (Atom::List(items), _) if items.is_empty() && !sources.right => None,
        (Atom::List(_), _) if !sources.left && !sources.right => None,
        (Atom::Tuple(items) | Atom::List(items), _) => {
            let mut answers = items.iter().map(|item| equal(item, wanted));
            if answers.clone().any(|answer| answer == Some(true)) {
                Some(true)
            } else {
                answers.all(|answer| answer.is_some()).then_some(false)
            }
        }
        _ => None,
    }
}

/// Whether a pre-release is admitted depends on the version of `packaging`.
pub(super) fn admits(range: &VersionSpecifiers, version: &Atom) -> Atom {
    let version = match version {
        Atom::Version(version) => Some(version.clone()),
        other => other.as_text().and_then(|text| text.parse().ok()),
    };
    match version {
        Some(version) if !version.any_prerelease() || !range.contains(&version) => {
            Atom::Bool(range.contains(&version))
        }
        _ => Atom::Unknown,
    }
}

pub(in crate::analysis) fn unary(operator: UnaryOp, operand: &Atom) -> Atom {
    match (operator, operand) {
        (UnaryOp::USub, Atom::Int(value)) => value.checked_neg().map_or(Atom::Unknown, Atom::Int),
        _ => Atom::Unknown,
    }
}

pub(in crate::analysis) fn binary(operator: Operator, a: &Atom, b: &Atom) -> Atom {
    let joined = |a: &[Atom], b: &[Atom]| {
        (a.len() + b.len() <= LENGTH_LIMIT).then(|| a.iter().chain(b).cloned().collect())
    };
    let repeated = |items: &[Atom], times: i64| {
        let length = usize::try_from(times.max(0))
            .ok()?
            .checked_mul(items.len())
            .filter(|length| *length <= LENGTH_LIMIT)?;
        Some(items.iter().cycle().take(length).cloned().collect())
    };
    let result = match (operator, a, b) {
        (Operator::BitAnd, Atom::Bool(a), Atom::Bool(b)) => Some(Atom::Bool(a & b)),
        (Operator::BitOr, Atom::Bool(a), Atom::Bool(b)) => Some(Atom::Bool(a | b)),
        (Operator::BitAnd, Atom::Bool(false), _) | (Operator::BitAnd, _, Atom::Bool(false)) => {
            Some(Atom::Falsy)
        }
        (Operator::Add, Atom::Str(_), _) | (Operator::Add, _, Atom::Str(_)) => {
            Some(text::concatenate(&[a.clone(), b.clone()]))
        }
        (Operator::Add, Atom::Tuple(a), Atom::Tuple(b)) => joined(a, b).map(Atom::Tuple),
        (Operator::Add, Atom::List(a), Atom::List(b)) => joined(a, b).map(Atom::List),
        (Operator::Mult, Atom::Tuple(items), Atom::Int(times)) => {
            repeated(items, *times).map(Atom::Tuple)
        }
        (Operator::Mult, Atom::List(items), Atom::Int(times)) => {
            repeated(items, *times).map(Atom::List)
        }
        (Operator::BitOr, Atom::Dict(_), _) => {
            Some(containers::mutated("update", &[a.clone(), b.clone()], &[]))
        }
        _ => number(a).zip(number(b)).and_then(|(a, b)| arithmetic(operator, a, b)).map(Atom::Int),
    };
    result.unwrap_or(Atom::Unknown)
}

fn arithmetic(operator: Operator, a: i64, b: i64) -> Option<i64> {
    match operator {
        Operator::Add => a.checked_add(b),
        Operator::Sub => a.checked_sub(b),
        Operator::Mult => a.checked_mul(b),
        Operator::FloorDiv if b > 0 => a.checked_div_euclid(b),
        Operator::Mod if b > 0 => a.checked_rem_euclid(b),
        _ => None,
    }
}
