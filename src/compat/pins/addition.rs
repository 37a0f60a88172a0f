//! Adds a requirement after the one that brings its package, in the same form and with the same marker.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use ruff_python_ast::Expr;
use ruff_text_size::Ranged;

use super::files::{Edit, Splice};
use super::rewrite::whole_span;
use super::{Pin, Refusal};
use crate::packages::Package;
use crate::range::{Bounds, Notation, Requirement};
use crate::source::{Location, Source};
use crate::syntax::{self, Surroundings};

const QUOTES: [char; 2] = ['"', '\''];

pub(super) fn add(
    consumer: &Requirement,
    package: Package,
    bounds: &Bounds,
) -> Result<Edit, Refusal> {
    let (location, versions) = (&consumer.location, bounds.write_into(""));
    let requirement = format!("{package}{versions}");
    let extension = Path::new(&location.source.path).extension().unwrap_or_default();
    let splices = match (&consumer.notation, extension.to_ascii_lowercase().to_str()) {
        _ if consumer.is_override || consumer.is_locked() => {
            Err("an override or a lock gives the package that brings it")
        }
        _ if is_yaml(&location.source)
            && (!is_block_item(location) || location.text().contains("::")) =>
        {
            Err("the requirement that brings it is not a plain item on a line of its own")
        }
        (Notation::Poetry(_), _) => poetry_key(location, package, &versions),
        (_, Some("toml")) => list_item(location, &requirement, false),
        (_, Some("py")) => list_item(location, &requirement, true),
        (_, extension) => own_line(location, &requirement, extension == Some("cfg")),
    };
    let splices =
        splices.map_err(|reason| format!("{location}: {reason}; add `{requirement}` by hand"))?;
    let pin = Pin::new(location, None, &requirement);
    Ok(Edit { source: location.source.clone(), splices, pin })
}

pub(super) fn is_yaml(source: &Source) -> bool {
    Path::new(&source.path).extension().is_some_and(|ending| ending == "yml" || ending == "yaml")
}

/// Whether a value in YAML has a line and a dash of its own, and no quotes.
pub(super) fn is_block_item(location: &Location) -> bool {
    lead(&location.source, location.range.start().into()).trim() == "-"
}

/// The marker of a requirement, with the blanks and the semicolon before it.
fn marker(requirement: &str) -> &str {
    let requirement = requirement.split(" --").next().unwrap_or_default();
    requirement.split_once(';').map_or("", |(head, _)| &requirement[head.trim_end().len()..])
}

/// The offsets of the line that holds an offset, without its line break.
fn line_around(source: &Source, offset: usize) -> Range<usize> {
    let line = source.line_span(source.line_of(offset));
    line.start..line.start + source.text[line].trim_end_matches(['\r', '\n']).len()
}

/// What stands before a place on its line.
fn lead(source: &Source, offset: usize) -> &str {
    &source.text[line_around(source, offset).start..offset]
}

fn line_break(source: &Source) -> &'static str {
    let mut breaks = ["\r\n", "\n", "\r"].into_iter();
    breaks.find(|ending| source.text.contains(ending)).unwrap_or("\n")
}

/// A new line after the one on which a place ends.
fn line_after(location: &Location, line: &str) -> Vec<Splice> {
    let end = line_around(&location.source, whole_span(location).end).end;
    vec![(end..end, format!("{}{line}", line_break(&location.source)))]
}

/// In a requirements file, a `setup.cfg` or a distribution's metadata.
fn own_line(
    location: &Location,
    requirement: &str,
    is_cfg: bool,
) -> Result<Vec<Splice>, &'static str> {
    let (source, whole) = (&location.source, whole_span(location));
    let is_hashed = |line: &str| {
        let code = line.split('#').next().unwrap_or_default();
        code.contains("--hash") || code.contains("--require-hashes")
    };
    if source.text.lines().any(is_hashed) {
        return Err("the file has hashes, and a new line would need its own");
    }
    let (text, mut lead) = (&source.text[whole.clone()], lead(source, whole.start).to_string());
    if is_cfg && !lead.trim().is_empty() {
        // On the key's own line, a semicolon parts requirements.
        if text.contains(';') && !text.contains(QUOTES) {
            return Ok(vec![(whole.end..whole.end, format!("; {requirement}"))]);
        }
        lead = format!("{}    ", &lead[..lead.len() - lead.trim_start().len()]);
    }
    Ok(line_after(location, &format!("{lead}{requirement}{}", marker(text))))
}

fn poetry_key(
    location: &Location,
    package: Package,
    versions: &str,
) -> Result<Vec<Splice>, &'static str> {
    let (entry, lead) = (location.text(), lead(&location.source, location.range.start().into()));
    let is_conditional =
        ["optional", "markers", "python", "platform"].iter().any(|key| entry.contains(key));
    if is_conditional || entry.contains('\n') || !entry.contains('=') || !lead.trim().is_empty() {
        return Err(
            "the entry that brings it is optional, conditional or not on one line of its own",
        );
    }
    let quote = entry.chars().rfind(|letter| QUOTES.contains(letter)).unwrap_or('"');
    Ok(line_after(location, &format!("{lead}{package} = {quote}{versions}{quote}")))
}

/// In a list of strings, in TOML or in Python.
fn list_item(
    location: &Location,
    requirement: &str,
    is_python: bool,
) -> Result<Vec<Splice>, &'static str> {
    let source = &location.source;
    let literal = string_literal(location).filter(|span| !is_python || is_in_list(source, span));
    let literal =
        literal.ok_or("the requirement that brings it is not a plain string in a list")?;
    let old = &source.text[literal.clone()];
    let quote = &old[..1];
    let new = format!("{quote}{requirement}{}{quote}", marker(&old[1..old.len() - 1]));

    let lead = lead(source, literal.start);
    // In a setting, one string stands for a list of one.
    if lead.trim_end().ends_with('=') {
        let (start, end) = (literal.start, literal.end);
        return Ok(vec![(start..start, "[".into()), (end..end, format!(", {new}]"))]);
    }
    let line_end = line_around(source, literal.end).end;
    let rest = &source.text[literal.end..line_end];
    let next_line = format!("{}{lead}{new}", line_break(source));
    let is_alone = lead.trim().is_empty();
    let splice = match rest.split('#').next().unwrap_or_default().trim() {
        "," if is_alone => (line_end..line_end, format!("{next_line},")),
        "" if is_alone => (literal.end..line_end, format!(",{rest}{next_line}")),
        _ => (literal.end..literal.end, format!(", {new}")),
    };
    Ok(vec![splice])
}

/// The offsets of the string that is a requirement, with its single pair of quotes. The location
/// has those already if the string has an escape.
fn string_literal(location: &Location) -> Option<Range<usize>> {
    let (text, mut span) = (&location.source.text, Range::<usize>::from(location.range));
    if !location.text().starts_with(QUOTES) {
        span = span.start.checked_sub(1)?..span.end + 1;
    }
    let literal = text.get(span.clone())?;
    let quote = literal.chars().next().filter(|letter| QUOTES.contains(letter))?;
    let is_plain = literal.ends_with(quote)
        && !literal[1..].starts_with(quote)
        && !literal.contains('\n')
        && !text[..span.start].ends_with(quote);
    is_plain.then_some(span)
}

fn is_in_list(source: &Arc<Source>, literal: &Range<usize>) -> bool {
    let Ok(parsed) = syntax::parse(&source.text) else { return false };
    let range = Location::at(source, literal.clone()).range;
    let around = Surroundings::of(&parsed, range);
    around.expression(0).is_some_and(|string| string.range() == range)
        && match around.expression(1) {
            Some(Expr::List(_) | Expr::Set(_)) => true,
            Some(Expr::Tuple(tuple)) => tuple.parenthesized,
            _ => false,
        }
}
