//! Writes new bounds into a requirement, and touches nothing around its versions.

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use pep440_rs::{Operator, VersionSpecifiers};
use regex_lite::Regex;

use super::addition::{is_block_item, is_yaml};
use super::files::Edit;
use super::{Pin, Refusal};
use crate::packages::Universe;
use crate::range::{Bounds, Notation, Requirement, poetry_specifiers};
use crate::source::Location;

/// Blanks, and the backslash that continues a line of a requirements file.
const GAP: &str = r"(?:\s|\\\r?\n)*";

/// A list of versions, such as `>=4.4, <5`.
static LIST: LazyLock<Regex> = LazyLock::new(|| {
    let clause = r"[<>=!~]+[ \t]*v?[0-9][\w.*+!-]*";
    Regex::new(&format!("{clause}(?:{GAP},{GAP}{clause})*")).expect("the pattern is valid")
});

/// A name with its extras, and then its list of versions if it has one.
static NAMED_LIST: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(r"(\w[\w.-]*(?:{GAP}\[[^\]]*\])?)(?:{GAP}\(?{GAP}({}))?", LIST.as_str());
    Regex::new(&pattern).expect("the pattern is valid")
});

/// The lines that a backslash joins to the one before.
static CONTINUATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[ \t]*\\\r?\n(?:[^\r\n#]*[^\s\\#])?)*").expect("the pattern is valid")
});

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    /// Bounds are moved, and added where the requirement has none.
    Whole,
    /// Bounds are only moved.
    ExistingBounds,
}

pub(super) fn has_floor(specifiers: &VersionSpecifiers) -> bool {
    use Operator::{EqualStar, GreaterThan, GreaterThanEqual, TildeEqual};
    specifiers.iter().any(|specifier| {
        matches!(specifier.operator(), GreaterThan | GreaterThanEqual | TildeEqual | EqualStar)
    })
}

fn has_cap(specifiers: &VersionSpecifiers) -> bool {
    let is_cap = |operator| matches!(operator, Operator::LessThan | Operator::LessThanEqual);
    specifiers.iter().any(|specifier| is_cap(*specifier.operator()))
}

/// The offsets of a requirement, with the lines that continue it.
pub(super) fn whole_span(location: &Location) -> Range<usize> {
    let span = Range::<usize>::from(location.range);
    let continued = CONTINUATION.find(&location.source.text[span.end..]);
    span.start..span.end + continued.map_or(0, |lines| lines.end())
}

/// `None` if the requirement is within the bounds already.
pub(super) fn rewrite(
    line: &Requirement,
    bounds: &Bounds,
    extent: Extent,
    universe: &Universe,
) -> Result<Option<Edit>, Refusal> {
    let narrowing = Narrowing { line, bounds, extent, universe };
    let (source, whole) = (&line.location.source, whole_span(&line.location));
    let is_poetry = matches!(line.notation, Notation::Poetry(_));
    if !is_poetry && narrowing.missing(&line.specifiers).is_some_and(|missing| missing.is_empty()) {
        return Ok(None);
    }
    let span = match &line.notation {
        Notation::Standard => find_list(line, &whole),
        Notation::Nameless => find_list(line, &whole).or(Some(whole.clone())),
        Notation::Poetry(versions) => versions.as_ref().map(|versions| versions.range.into()),
        Notation::Locked { .. } => {
            return Err(narrowing.refusal("is in a lock, which is never edited"));
        }
    };
    let span = span.ok_or_else(|| narrowing.not_written_out())?;
    let old = &source.text[span.clone()];
    let new = if is_poetry {
        narrowing.alternatives(old)?
    } else {
        narrowing.list(old)?.ok_or_else(|| narrowing.shut_out())?
    };
    if new == old {
        return Ok(None);
    }
    let is_quoted = source.text[..whole.start].ends_with(['"', '\'']);
    if is_yaml(source) && !is_quoted && !is_block_item(&line.location) {
        return Err(narrowing.refusal("is in a list whose items a comma would part"));
    }
    if source.text[whole.clone()].contains("--hash") {
        return Err(narrowing.refusal("has hashes, which tie it to its present releases"));
    }

    // One of Poetry's tables may stand apart from its key, and then the versions alone are shown.
    let is_inside = whole.start <= span.start && span.end <= whole.end;
    let shown = if is_inside { whole } else { span.clone() };
    let (before, after) =
        (&source.text[shown.start..span.start], &source.text[span.end..shown.end]);
    let pin = Pin::new(
        &line.location,
        Some(&source.text[shown.clone()]),
        &format!("{before}{new}{after}"),
    );
    Ok(Some(Edit { source: source.clone(), splices: vec![(span, new)], pin }))
}

/// Where the versions of a requirement stand, or would stand if it has none.
fn find_list(line: &Requirement, whole: &Range<usize>) -> Option<Range<usize>> {
    let text = &line.location.source.text[whole.clone()];
    let named = NAMED_LIST.captures_iter(text).find_map(|parts| {
        let (name, list) = (parts.get(1)?, parts.get(2));
        let written = unfolded(&[name.as_str(), list.map_or("", |list| list.as_str())].concat());
        let written = Requirement::parse(&written, &line.location).ok()??;
        let is_this = written.package == line.package && written.specifiers == line.specifiers;
        is_this.then(|| list.map_or(name.end()..name.end(), |list| list.range()))
    });
    // A script may join the name and the versions, as in `f"{name}>=4.5"`.
    let span = named.or_else(|| {
        let is_this = |list: &regex_lite::Match| {
            unfolded(list.as_str())
                .parse::<VersionSpecifiers>()
                .is_ok_and(|read| read == line.specifiers)
        };
        Some(LIST.find_iter(text).filter(is_this).exactly_one().ok()?.range())
    })?;
    Some(whole.start + span.start..whole.start + span.end)
}

/// On one line, with single blanks.
pub(super) fn unfolded(text: &str) -> String {
    text.lines().map(|line| line.trim_end_matches('\\')).flat_map(str::split_whitespace).join(" ")
}

struct Narrowing<'a> {
    line: &'a Requirement,
    bounds: &'a Bounds,
    extent: Extent,
    universe: &'a Universe,
}

impl Narrowing<'_> {
    /// The bounds to write. `None` if they shut out every release that the specifiers allow.
    fn missing(&self, specifiers: &VersionSpecifiers) -> Option<Bounds> {
        let package = self.line.package;
        // Nothing is known of a requirement on releases that no snapshot covers.
        if !self.universe.releases(package).any(|known| specifiers.contains(known)) {
            return Some(Bounds::default());
        }
        let Bounds { floor, cap } = self.bounds.missing_from(specifiers, self.universe, package)?;
        let may_add = self.extent == Extent::Whole;
        Some(Bounds {
            floor: floor.filter(|_| may_add || has_floor(specifiers)),
            cap: cap.filter(|_| may_add || has_cap(specifiers)),
        })
    }

    /// The new text of one list of versions. `None` if the bounds leave nothing of it.
    fn list(&self, old: &str) -> Result<Option<String>, Refusal> {
        // Poetry's notation takes in the standard one, and the bare versions of a setting.
        let read =
            |list: &str| poetry_specifiers(&unfolded(list)).ok_or_else(|| self.not_written_out());
        let before = read(old)?;
        let Some(missing) = self.missing(&before) else { return Ok(None) };
        let new = missing.write_into(old);
        let after = read(&new)?;
        let is_exact = self.universe.releases(self.line.package).all(|known| {
            after.contains(known) == (before.contains(known) && missing.admits(known))
        });
        if is_exact { Ok(Some(new)) } else { Err(self.not_written_out()) }
    }

    /// Narrows each of Poetry's alternatives, and drops those of which nothing is left.
    fn alternatives(&self, old: &str) -> Result<String, Refusal> {
        let bar = if old.contains("||") { "||" } else { "|" };
        let lists = old.split(bar).map(|list| self.list(list));
        let kept: Vec<String> = lists.flatten_ok().try_collect()?;
        match kept.len() {
            0 => Err(self.shut_out()),
            count if count == old.split(bar).count() => Ok(kept.join(bar)),
            _ => Ok(kept.join(bar).trim().into()),
        }
    }

    fn refusal(&self, reason: &str) -> Refusal {
        let Requirement { location, package, .. } = self.line;
        let wanted = self.bounds.write_into("");
        format!("{location}: `{}` {reason}; change it to agree with `{package}{wanted}`", self.line)
    }

    fn not_written_out(&self) -> Refusal {
        self.refusal("does not have its versions written out in one piece")
    }

    fn shut_out(&self) -> Refusal {
        self.refusal("allows none of the releases that are left")
    }
}
