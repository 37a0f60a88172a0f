//! Strings and regular expressions, as far as version numbers are parsed with them.

use itertools::Itertools;
use regex_lite::{Captures, Regex};

use crate::analysis::value::{Atom, LENGTH_LIMIT};

const TEXT_LIMIT: usize = 4 * LENGTH_LIMIT;

pub(super) fn as_string(atom: &Atom) -> Option<String> {
    match atom {
        Atom::Str(text) => Some(text.to_string()),
        Atom::Int(number) => Some(number.to_string()),
        Atom::Version(version) => Some(version.to_string()),
        _ => None,
    }
}

fn bounded(text: &str) -> Atom {
    if text.len() > TEXT_LIMIT { Atom::Truthy } else { Atom::text(text) }
}

/// The pieces of an f-string. One that is known not to be empty may serve as an error message.
pub(in crate::analysis) fn concatenate(pieces: &[Atom]) -> Atom {
    match pieces.iter().map(as_string).collect::<Option<String>>() {
        Some(text) => bounded(&text),
        None if pieces.contains(&Atom::Opaque)
            && pieces.iter().all(|piece| piece.as_text().is_none_or(|text| text.len() < 3)) =>
        {
            Atom::Opaque
        }
        None if pieces.iter().any(|piece| piece.as_text().is_some_and(|text| !text.is_empty())) => {
            Atom::Truthy
        }
        None => Atom::Unknown,
    }
}

fn list<'t>(parts: impl Iterator<Item = &'t str>) -> Atom {
    let parts = parts.map(Atom::text).collect_vec();
    if parts.len() > LENGTH_LIMIT { Atom::Unknown } else { Atom::List(parts.into()) }
}

pub(super) fn method(text: &str, name: &str, arguments: &[Atom]) -> Atom {
    let any = |affixes: &Atom, test: fn(&str, &str) -> bool| {
        let affixes = affixes.items().unwrap_or(std::slice::from_ref(affixes));
        let answers: Option<Vec<bool>> =
            affixes.iter().map(|affix| Some(test(text, affix.as_text()?))).collect();
        answers.map_or(Atom::Unknown, |answers| Atom::Bool(answers.contains(&true)))
    };
    let limit =
        |count: &i64| usize::try_from(*count).map_or(usize::MAX, |count| count.saturating_add(1));
    let triple = |parts: [&str; 3]| Atom::Tuple(parts.map(Atom::text).into());
    match (name, arguments) {
        ("startswith", [prefixes]) => any(prefixes, |text, prefix| text.starts_with(prefix)),
        ("endswith", [suffixes]) => any(suffixes, |text, suffix| text.ends_with(suffix)),
        ("isdigit" | "isdecimal" | "isnumeric", []) => {
            Atom::Bool(!text.is_empty() && text.chars().all(|c| c.is_ascii_digit()))
        }
        ("lower", []) => Atom::text(&text.to_lowercase()),
        ("upper", []) => Atom::text(&text.to_uppercase()),
        ("strip", []) => Atom::text(text.trim()),
        ("strip", [Atom::Str(set)]) => Atom::text(text.trim_matches(|c| set.contains(c))),
        ("lstrip", [Atom::Str(set)]) => Atom::text(text.trim_start_matches(|c| set.contains(c))),
        ("rstrip", [Atom::Str(set)]) => Atom::text(text.trim_end_matches(|c| set.contains(c))),
        ("removeprefix", [Atom::Str(prefix)]) => {
            Atom::text(text.strip_prefix(prefix.as_str()).unwrap_or(text))
        }
        ("removesuffix", [Atom::Str(suffix)]) => {
            Atom::text(text.strip_suffix(suffix.as_str()).unwrap_or(text))
        }
        ("replace", [Atom::Str(old), Atom::Str(new)]) => bounded(&text.replace(old.as_str(), new)),
        ("split", []) => list(text.split_whitespace()),
        ("split" | "rsplit", [Atom::Str(mark)]) if !mark.is_empty() => {
            list(text.split(mark.as_str()))
        }
        ("split", [Atom::Str(mark), Atom::Int(count)]) if !mark.is_empty() => {
            list(text.splitn(limit(count), mark.as_str()))
        }
        ("rsplit", [Atom::Str(mark), Atom::Int(count)]) if !mark.is_empty() => {
            list(text.rsplitn(limit(count), mark.as_str()).collect_vec().into_iter().rev())
        }
        ("partition", [Atom::Str(mark)]) => {
            triple(text.split_once(mark.as_str()).map_or([text, "", ""], |(a, b)| [a, mark, b]))
        }
        ("rpartition", [Atom::Str(mark)]) => {
            triple(text.rsplit_once(mark.as_str()).map_or(["", "", text], |(a, b)| [a, mark, b]))
        }
        ("join", [Atom::List(items) | Atom::Tuple(items)]) => {
            let parts: Option<Vec<&str>> = items.iter().map(Atom::as_text).collect();
            parts.map_or(Atom::Unknown, |parts| bounded(&parts.join(text)))
        }
        _ => Atom::Unknown,
    }
}

/// A function of `re`, or a method of a compiled pattern.
pub(super) fn search(pattern: &str, name: &str, arguments: &[Atom]) -> Atom {
    let anchored = match name {
        "match" => format!("^(?:{pattern})"),
        "fullmatch" => format!("^(?:{pattern})$"),
        _ => pattern.to_string(),
    };
    let (Some(Atom::Str(text)), Ok(regex)) = (arguments.last(), Regex::new(&anchored)) else {
        return Atom::Unknown;
    };
    let groups = |found: Captures| {
        Atom::Match(
            found
                .iter()
                .map(|group| group.map_or(Atom::None, |group| Atom::text(group.as_str())))
                .collect(),
        )
    };
    let has_groups = regex.captures_len() > 1;
    match (name, arguments) {
        ("match" | "fullmatch" | "search", [_]) => regex.captures(text).map_or(Atom::None, groups),
        ("findall", [_]) if !has_groups => list(regex.find_iter(text).map(|found| found.as_str())),
        ("split", [_]) if !has_groups => list(regex.split(text)),
        ("sub", [Atom::Str(new), _]) if !new.contains(['\\', '$']) => {
            bounded(&regex.replace_all(text, new.as_str()))
        }
        _ => Atom::Unknown,
    }
}

pub(super) fn group(groups: &[Atom], name: &str, arguments: &[Atom]) -> Atom {
    let numbered = |number: &Atom| match number {
        Atom::Int(at) => usize::try_from(*at)
            .ok()
            .and_then(|at| groups.get(at))
            .cloned()
            .unwrap_or(Atom::Unknown),
        _ => Atom::Unknown,
    };
    match (name, arguments) {
        ("group", []) => groups[0].clone(),
        ("group", [number]) => numbered(number),
        ("group", numbers) => Atom::Tuple(numbers.iter().map(numbered).collect()),
        ("groups", [] | [_]) => {
            let or_default = |group: &Atom| {
                arguments.first().filter(|_| *group == Atom::None).unwrap_or(group).clone()
            };
            Atom::Tuple(groups[1..].iter().map(or_default).collect())
        }
        _ => Atom::Unknown,
    }
}
