//! Tuples, lists and dicts.

use std::cmp::Ordering;
use std::sync::Arc;

use ruff_python_ast::name::Name;

use super::Evaluated;
use super::operators::equal;
use crate::analysis::value::{Atom, Dict, LENGTH_LIMIT};
use crate::snapshots::Exception;

/// An item as a container keeps it. Two levels are enough, and bound the size of any value.
pub(in crate::analysis) fn shallow(atom: &Atom) -> Atom {
    let is_container = |atom: &Atom| {
        matches!(
            atom,
            Atom::Tuple(_) | Atom::List(_) | Atom::Dict(_) | Atom::Partial(_) | Atom::Thunk(_)
        )
    };
    match atom {
        Atom::Tuple(items) | Atom::List(items) if items.iter().any(is_container) => Atom::Unknown,
        Atom::Thunk(result) if matches!(**result, Atom::Bool(_) | Atom::Opaque) => atom.clone(),
        Atom::Dict(_) | Atom::Partial(_) | Atom::Thunk(_) => Atom::Unknown,
        other => other.clone(),
    }
}

/// The items of a loop over it. An empty list that the packages did not make gets filled somewhere.
pub(in crate::analysis) fn iterate(atom: &Atom, is_trusted: bool) -> Option<Vec<Atom>> {
    match atom {
        Atom::List(items) if items.is_empty() && !is_trusted => None,
        Atom::Tuple(items) | Atom::List(items) => Some(items.to_vec()),
        Atom::Str(text) if is_trusted => {
            Some(text.chars().map(|letter| Atom::text(letter.encode_utf8(&mut [0; 4]))).collect())
        }
        Atom::Dict(dict) if is_trusted && !dict.open => {
            Some(dict.entries.iter().map(|(key, _)| Atom::Str(key.clone())).collect())
        }
        _ => None,
    }
}

/// `range(count)`, as far as it matters whether a loop runs at all.
pub(in crate::analysis) fn counted_range(count: &Atom) -> Atom {
    match count.truth() {
        Some(false) => Atom::Tuple(Arc::new([])),
        None if *count == Atom::Opaque => Atom::Opaque,
        _ => Atom::Unknown,
    }
}

pub(in crate::analysis) fn item(container: &Atom, key: &Atom, is_trusted: bool) -> Evaluated {
    let at = |items: &[Atom], index: i64| {
        let index =
            if index < 0 { index.checked_add_unsigned(items.len() as u64) } else { Some(index) };
        index
            .and_then(|index| items.get(usize::try_from(index).ok()?))
            .cloned()
            .ok_or(Exception::Other)
    };
    match (container, key) {
        (Atom::Tuple(items) | Atom::Match(items), Atom::Int(index)) => at(items, *index),
        (Atom::List(items), Atom::Int(index)) if is_trusted => at(items, *index),
        (Atom::Str(_), Atom::Int(index)) => {
            iterate(container, true).map_or(Ok(Atom::Unknown), |letters| at(&letters, *index))
        }
        (Atom::Dict(dict), Atom::Str(key)) if is_trusted && !dict.open => {
            dict.get(key).cloned().ok_or(Exception::Key)
        }
        (Atom::Dict(dict), Atom::Str(key)) if is_trusted => {
            Ok(dict.get(key).cloned().unwrap_or(Atom::Unknown))
        }
        (Atom::None, _) => Err(Exception::Type),
        _ => Ok(Atom::Unknown),
    }
}

/// `atoms` are the sequence, the two bounds and the step.
pub(in crate::analysis) fn slice(atoms: &[Atom]) -> Atom {
    let [sequence, lower, upper, Atom::None] = atoms else { return Atom::Unknown };
    let Some(items) = iterate(sequence, true).filter(|_| !matches!(sequence, Atom::Dict(_))) else {
        return Atom::Unknown;
    };
    let bound = |atom: &Atom, default: usize| match atom {
        Atom::None => Some(default),
        Atom::Int(at) => {
            let distance = usize::try_from(at.unsigned_abs()).ok()?;
            Some(if *at < 0 {
                items.len().saturating_sub(distance)
            } else {
                distance.min(items.len())
            })
        }
        _ => None,
    };
    let (Some(lower), Some(upper)) = (bound(lower, 0), bound(upper, items.len())) else {
        return Atom::Unknown;
    };
    let part = &items[lower..upper.max(lower)];
    match sequence {
        Atom::Tuple(_) => Atom::Tuple(part.into()),
        Atom::List(_) => Atom::List(part.into()),
        _ => Atom::text(&part.iter().filter_map(Atom::as_text).collect::<String>()),
    }
}

/// What one of `count` targets gets, where the one at `star` takes the rest.
pub(in crate::analysis) fn unpacked(
    sequence: &Atom,
    count: usize,
    star: Option<usize>,
    position: usize,
) -> Atom {
    match (sequence.items(), star) {
        (Some(items), None) if items.len() == count => items[position].clone(),
        (Some(items), Some(star)) if items.len() + 1 >= count => match position.cmp(&star) {
            Ordering::Less => items[position].clone(),
            Ordering::Equal => Atom::List(items[star..star + items.len() + 1 - count].into()),
            Ordering::Greater => items[items.len() + position - count].clone(),
        },
        _ if *sequence == Atom::Opaque => Atom::Opaque,
        _ => Atom::Unknown,
    }
}

/// The container after a method has changed it. `atoms` are it and the arguments, keywords last.
pub(in crate::analysis) fn mutated(method: &str, atoms: &[Atom], keywords: &[Name]) -> Atom {
    let (positional, named) = atoms.split_at(atoms.len().saturating_sub(keywords.len()));
    let changed = match (method, positional) {
        (_, [Atom::Opaque, ..]) => return Atom::Opaque,
        ("append" | "add", [Atom::List(items), item]) if items.len() < LENGTH_LIMIT => {
            return Atom::List(items.iter().cloned().chain([shallow(item)]).collect());
        }
        ("__setitem__", [Atom::Dict(dict), key, value]) => dict.with(key, &shallow(value)),
        ("setdefault", [Atom::Dict(dict), key, ..]) => dict.with(key, &Atom::Unknown),
        ("pop", [Atom::Dict(dict), Atom::Str(key), ..]) => Dict {
            entries: dict.entries.iter().filter(|(known, _)| known != key).cloned().collect(),
            ..(**dict).clone()
        },
        ("update", [Atom::Dict(dict), others @ ..]) => {
            let mut dict = (**dict).clone();
            for other in others {
                let entries = if let Atom::Dict(other) = other { &other.entries[..] } else { &[] };
                dict = entries
                    .iter()
                    .fold(dict, |dict, (key, value)| dict.with(&Atom::Str(key.clone()), value));
                dict.open |= !matches!(other, Atom::Dict(other) if !other.open);
            }
            keywords.iter().zip(named).fold(dict, |dict, (key, value)| {
                dict.with(&Atom::Str(key.clone()), &shallow(value))
            })
        }
        _ => return Atom::Unknown,
    };
    Atom::Dict(Arc::new(changed))
}

pub(super) fn method(name: &str, atoms: &[Atom], is_trusted: bool) -> Atom {
    let view = |dict: &Dict, pick: fn(&Name, &Atom) -> Atom| {
        Atom::List(dict.entries.iter().map(|(key, value)| pick(key, value)).collect())
    };
    match (name, atoms) {
        ("copy", [container]) => container.clone(),
        ("keys", [Atom::Dict(dict)]) if is_listable(dict, is_trusted) => {
            view(dict, |key, _| Atom::Str(key.clone()))
        }
        ("values", [Atom::Dict(dict)]) if is_trusted && !dict.open => {
            view(dict, |_, value| value.clone())
        }
        ("items", [Atom::Dict(dict)]) if is_listable(dict, is_trusted) => {
            view(dict, |key, value| Atom::Tuple(Arc::new([Atom::Str(key.clone()), value.clone()])))
        }
        ("get", [Atom::Dict(dict), Atom::Str(key), default @ ..]) if is_trusted && !dict.open => {
            dict.get(key).or(default.first()).cloned().unwrap_or(Atom::None)
        }
        ("index", [Atom::Tuple(items) | Atom::List(items), wanted]) if is_trusted => {
            let first = items
                .iter()
                .map(|item| equal(item, wanted))
                .enumerate()
                .find(|(_, same)| *same != Some(false));
            first
                .filter(|(_, same)| same.is_some())
                .map_or(Atom::Unknown, |(at, _)| Atom::count(at))
        }
        _ => Atom::Unknown,
    }
}

/// A table of names is looped over as it was written.
fn is_listable(dict: &Dict, is_trusted: bool) -> bool {
    if is_trusted {
        !dict.open
    } else {
        dict.entries
            .iter()
            .any(|(_, value)| value.symbol().is_some() || matches!(value, Atom::Function(_)))
    }
}
