//! Changes to one file's text. Whatever they do not touch stays as it is.

use std::collections::BTreeMap;
use std::path::PathBuf;

use itertools::Itertools;
use ruff_python_ast::Stmt;
use ruff_text_size::{Ranged, TextRange, TextSize};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::project::File;
use crate::syntax::{self, Surroundings};

pub(super) type Edit = (TextRange, String);

pub(super) struct Editor<'a> {
    file: &'a File,
    edits: Vec<Edit>,
    /// The start and end of each stretch of text that an edit touches. They do not overlap.
    touched: BTreeMap<TextSize, TextSize>,
    /// The names that new imports and adapters bind, each with the code that binds it.
    pub(super) added: FxHashMap<String, String>,
    /// Where those were put. A name that is imported lazily may be needed in several functions.
    pub(super) placed: FxHashSet<(String, TextSize)>,
}

impl<'a> Editor<'a> {
    pub(super) fn new(file: &'a File) -> Self {
        Self {
            file,
            edits: Vec::new(),
            touched: BTreeMap::new(),
            added: FxHashMap::default(),
            placed: FxHashSet::default(),
        }
    }

    pub(super) fn text(&self) -> &'a str {
        &self.file.source.text
    }

    /// Makes all of the edits, or none if one overlaps an earlier one; the next round then sees
    /// to it.
    pub(super) fn apply(&mut self, edits: Vec<Edit>) -> bool {
        if edits.iter().any(|(range, _)| self.is_touched(*range)) {
            return false;
        }
        for (range, _) in &edits {
            // The edits of one repair may overlap one another, as when two neighbours are removed.
            let mut whole = *range;
            while let Some(earlier) = self.overlapping(whole) {
                self.touched.remove(&earlier.start());
                whole = whole.cover(earlier);
            }
            let end = self.touched.entry(whole.start()).or_default();
            *end = whole.end().max(*end);
        }
        self.edits.extend(edits);
        true
    }

    pub(super) fn is_touched(&self, range: TextRange) -> bool {
        self.overlapping(range).is_some()
    }

    fn overlapping(&self, range: TextRange) -> Option<TextRange> {
        let (start, end) = self.touched.range(..range.end()).next_back()?;
        (range.start() < *end).then(|| TextRange::new(*start, *end))
    }

    pub(super) fn finish(mut self) -> Option<(PathBuf, String)> {
        self.edits.sort_by_key(|(range, _)| (range.start(), range.end()));
        let (mut text, mut copied) = (String::new(), 0);
        for (range, replacement) in &self.edits {
            text.push_str(&self.text()[copied..copied.max(range.start().into())]);
            text.push_str(replacement);
            copied = copied.max(range.end().into());
        }
        text.push_str(&self.text()[copied..]);
        (text != self.text()).then(|| (self.file.path.clone(), text))
    }

    pub(super) fn newline(&self) -> &'static str {
        let first = self.text().find(['\r', '\n']).map_or("", |at| &self.text()[at..]);
        ["\r\n", "\r"].into_iter().find(|newline| first.starts_with(newline)).unwrap_or("\n")
    }

    /// The whole lines that hold a range, with the last one's line break.
    pub(super) fn lines(&self, range: TextRange) -> TextRange {
        let source = &self.file.source;
        let span = |at: TextSize| source.line_span(source.line_of(at.into()));
        let size = |at: usize| TextSize::try_from(at).unwrap_or_default();
        TextRange::new(size(span(range.start()).start), size(span(range.end()).end))
    }

    /// What is before and after a range on its lines.
    pub(super) fn margins(&self, range: TextRange) -> (&'a str, &'a str) {
        let lines = self.lines(range);
        (
            &self.text()[TextRange::new(lines.start(), range.start())],
            &self.text()[TextRange::new(range.end(), lines.end())],
        )
    }

    pub(super) fn has_own_lines(&self, range: TextRange) -> bool {
        let (before, after) = self.margins(range);
        let after = after.trim().trim_start_matches(',').trim_start();
        before.trim().is_empty() && (after.is_empty() || after.starts_with('#'))
    }

    /// Lines of code as they are written in place of a statement, with its indentation.
    pub(super) fn indented(&self, code: &str, statement: TextRange) -> String {
        let (indent, newline) = (self.margins(statement).0, self.newline());
        let mut lines = code.lines();
        let first = lines.next().unwrap_or("").to_string();
        lines.fold(first, |text, line| {
            text + newline + if line.is_empty() { "" } else { indent } + line
        })
    }

    /// A new statement after another, in the same block.
    pub(super) fn insertion(&self, after: TextRange, statement: &str, blank_line: bool) -> Edit {
        if !self.has_own_lines(after) {
            return (TextRange::empty(after.end()), format!("; {statement}"));
        }
        let ((indent, rest), newline) = (self.margins(after), self.newline());
        let end = after.end() + TextSize::of(rest.trim_end_matches(['\r', '\n']));
        (
            TextRange::empty(end),
            format!(
                "{}{indent}{}",
                newline.repeat(1 + usize::from(blank_line)),
                self.indented(statement, after)
            ),
        )
    }

    /// Takes some of the items out of a list that commas separate. A comment among them stays.
    pub(super) fn removals(
        &self,
        items: &[TextRange],
        is_removed: impl Fn(usize) -> bool,
    ) -> Vec<Edit> {
        let last_kept = (0..items.len()).rfind(|at| !is_removed(*at));
        let removal = |at: usize| {
            let (item, (_, after)) = (items[at], self.margins(items[at]));
            let comma =
                TextSize::of(&after[..after.len() - after.trim_start_matches([' ', ',']).len()]);
            let range = match last_kept {
                _ if self.has_own_lines(item) && !after.contains('#') => self.lines(item),
                Some(kept) if kept < at && !self.text()[items[kept].cover(item)].contains('#') => {
                    TextRange::new(items[kept].end(), item.end())
                }
                _ => TextRange::new(item.start(), item.end() + comma),
            };
            (range, String::new())
        };
        (0..items.len()).filter(|at| is_removed(*at)).map(removal).collect()
    }

    /// Takes out whole statements, which are in the order of the source, and leaves their blocks valid.
    pub(super) fn deletions(&self, statements: &[&Stmt]) -> Vec<Edit> {
        let is_going =
            |other: &Stmt| statements.binary_search_by_key(&other.start(), Ranged::start).is_ok();
        let (mut edits, mut lines) = (Vec::new(), Vec::new());
        for range in statements.iter().map(Ranged::range) {
            let around = Surroundings::of(self.file.body(), range);
            let parent = around.statements.iter().rev().find(|outer| outer.range() != range);
            let mut blocks = parent.into_iter().flat_map(|parent| syntax::blocks(parent));
            let empties_block = blocks.any(|block| {
                block.first().is_some_and(|first| first.range() == range)
                    && block.iter().all(is_going)
            });
            if empties_block || !self.has_own_lines(range) {
                edits.push((range, "pass".into()));
            } else {
                lines.push(self.lines(range));
            }
        }
        let runs = lines
            .into_iter()
            .coalesce(|a, b| if a.end() == b.start() { Ok(a.cover(b)) } else { Err((a, b)) });
        edits.extend(runs.map(|run| (self.with_spare_blank_line(run), String::new())));
        edits
    }

    /// Lines that were a paragraph of their own take the blank line after them along.
    fn with_spare_blank_line(&self, lines: TextRange) -> TextRange {
        let (before, after) =
            (&self.text()[..lines.start().into()], &self.text()[lines.end().into()..]);
        let newline = self.newline();
        let above = before.strip_suffix(newline).unwrap_or(before);
        let is_alone = (above.is_empty() || above.ends_with(newline) || above.ends_with(':'))
            && after.starts_with(newline);
        if is_alone { lines.add_end(TextSize::of(newline)) } else { lines }
    }
}
