//! The statements with which functions write into their module's namespace.
//!
//! ```python
//! globals()["FAST"] = True
//! globals().update(FAST=True)
//! setattr(sys.modules[__name__], "FAST", True)
//! ```

use ruff_python_ast::name::Name;
use ruff_text_size::TextSize;
use rustc_hash::FxHashMap;

use super::clauses::End;
use super::words::is_word_letter;

const UPDATE: &str = "globals().update(";

/// Each is known by the place at which it starts.
#[derive(Default)]
pub(crate) struct NamespaceWrites {
    by_name: FxHashMap<Name, Vec<TextSize>>,
    /// Those that write names which they do not spell, as `globals().update(options)` does.
    pub(crate) bulk: Vec<TextSize>,
}

impl NamespaceWrites {
    pub(crate) fn of(&self, name: &str) -> &[TextSize] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn named(&self) -> impl Iterator<Item = (&str, TextSize)> {
        let all = self.by_name.iter();
        all.flat_map(|(name, places)| places.iter().map(move |place| (name.as_str(), *place)))
    }

    /// Notes a clause of a function, if it is such a write.
    pub(super) fn note(&mut self, code: &str, end: End, place: TextSize) {
        let is_own = |arguments: &str| arguments.trim_start().starts_with("sys.modules[__name__]");
        let after_key: &[char] = if code.strip_prefix("setattr(").is_some_and(is_own) {
            &[',']
        } else if code.starts_with("globals()[") && end == End::Assignment {
            &[']']
        } else if code.starts_with(UPDATE) {
            self.bulk.extend((code.contains("**") || !code.contains(['=', ':'])).then_some(place));
            &[':']
        } else {
            return;
        };
        for key in keys(code, after_key) {
            self.by_name.entry(Name::new(key)).or_default().push(place);
        }
    }
}

/// The keywords in a write, and the quoted words that come before one of `after_key`.
fn keys<'t>(code: &'t str, after_key: &[char]) -> impl Iterator<Item = &'t str> {
    let gaps = code.match_indices(|letter| !is_word_letter(letter));
    gaps.filter_map(move |(end, _)| {
        let (before, after) = code.split_at(end);
        let word = &before[before.trim_end_matches(is_word_letter).len()..];
        let is_key = || match after.strip_prefix(['"', '\'']) {
            Some(rest) => rest.trim_start().starts_with(after_key),
            None => after.trim_start().strip_prefix('=').is_some_and(|it| !it.starts_with('=')),
        };
        (!word.is_empty() && is_key()).then_some(word)
    })
}
