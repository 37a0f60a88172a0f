//! Finds a file's imports without parsing it, which is many times faster.
//!
//! It also finds what only looks like an import, in a string or a comment. That costs no more than
//! the parsing of a file that was not needed.

use std::ops::Range;

use memchr::{memchr, memchr2_iter, memmem, memrchr2};

use super::words::{is_word_letter, words};

/// The statements whose blocks run when a module is imported.
const BLOCK_KEYWORDS: [&str; 10] =
    ["if", "elif", "else", "try", "except", "finally", "with", "for", "while", "match"];

/// An import that is more lines than this into its block is taken to be under a handler.
const BLOCK_SEARCH_LIMIT: usize = 256;

/// `from ..a import b, c` has the level 2, the path `a` and the names `b, c`. `import a, b` has
/// only names.
pub(crate) struct ScannedImport<'t> {
    pub(crate) level: u32,
    pub(crate) path: Option<&'t str>,
    /// It stands outside every function and class, and is not only for type checkers.
    pub(crate) is_eager: bool,
    /// It may stand under a handler.
    pub(crate) is_tried: bool,
    /// Where its names stand.
    pub(crate) span: Range<usize>,
    names: &'t str,
    /// The file's text up to the end of the statement's first word.
    lead: &'t str,
}

impl<'t> ScannedImport<'t> {
    /// Whether it stands under a top-level `if TYPE_CHECKING:`, and so never runs.
    pub(crate) fn is_for_checkers(&self) -> bool {
        let mut lines = lines_backwards(self.lead).take(BLOCK_SEARCH_LIMIT);
        let header = lines.find(|line| line.starts_with(is_word_letter)).map(str::trim_end);
        !self.is_eager && matches!(header, Some("if TYPE_CHECKING:" | "if typing.TYPE_CHECKING:"))
    }

    /// Each name, and what it is bound as.
    pub(crate) fn names(&self) -> impl Iterator<Item = (&'t str, &'t str)> + use<'t> {
        let lines = self.names.lines().map(|line| line.split('#').next().unwrap_or(line));
        lines.flat_map(|line| line.split(',')).filter_map(|alias| {
            let mut words =
                alias.split([' ', '\t', '(', ')', '\\']).filter(|word| !word.is_empty());
            let name = words.next()?;
            Some((name, words.next_back().unwrap_or(name)))
        })
    }
}

/// The places at which a text has the letters `import`, also within a longer word.
pub(crate) fn import_words(text: &str) -> Vec<usize> {
    memmem::find_iter(text.as_bytes(), "import").collect()
}

pub(crate) fn scan_imports(text: &str) -> Vec<ScannedImport<'_>> {
    scan_imports_at(text, &import_words(text))
}

/// `places` are the text's [`import_words`].
pub(crate) fn scan_imports_at<'t>(text: &'t str, places: &[usize]) -> Vec<ScannedImport<'t>> {
    let (bytes, mut found, mut done) = (text.as_bytes(), Vec::new(), 0);
    let (mut is_eager, mut classified) = (true, 0);
    for &at in places {
        let rest = at + "import".len();
        if at < done || !matches!(bytes.get(rest), Some(b' ' | b'\t' | b'(' | b'\\' | b'*')) {
            continue;
        }
        let before = text[statement_start(bytes, done, at)..at].trim_start_matches(is_gap);
        // The end of the statement's first word, whichever that is.
        let begun = at - before.len() + "from".len();
        let before = before.trim_end_matches(is_gap);
        let source = before.strip_prefix("from").map(|source| source.trim_matches(is_gap));
        if source.is_none() && !before.is_empty() {
            done = rest;
            continue;
        }
        done = rest + statement_length(&text[rest..]);
        let lead = &text[..text.ceil_char_boundary(begun)];
        let Blocks { is_tried, is_in_function } = Blocks::open_after(lead);
        if !is_in_function {
            is_eager = runs_on_import(text, classified, rest).unwrap_or(is_eager);
            classified = rest;
        }
        let path = source.map(|source| source.trim_start_matches('.'));
        let dots = source.map_or(0, str::len) - path.map_or(0, str::len);
        let level = u32::try_from(dots).unwrap_or(0);
        found.push(ScannedImport {
            level,
            path: path.map(str::trim),
            is_eager: is_eager && !is_in_function,
            is_tried,
            lead,
            span: rest..done,
            names: &text[rest..done],
        });
    }
    found
}

/// The strings that could be the name of a module, as `importlib.import_module` is given one.
pub(crate) fn quoted_paths(text: &str) -> impl Iterator<Item = &str> {
    let is_path =
        |piece: &&str| piece.chars().all(|letter| is_word_letter(letter) || letter == '.');
    // In `f"{__package__}.backend"`, the path starts after the field.
    text.split(['"', '\'', '}', ':']).filter(|piece| !piece.is_empty()).filter(is_path)
}

fn lines_backwards(text: &str) -> impl Iterator<Item = &str> {
    let starts = memchr2_iter(b'\n', b'\r', text.as_bytes()).rev().map(|at| at + 1).chain([0]);
    starts.scan(text.len(), |end, start| {
        Some(&text[start..std::mem::replace(end, start.saturating_sub(1))])
    })
}

fn is_gap(letter: char) -> bool {
    letter.is_ascii_whitespace() || letter == '\\'
}

fn statement_start(bytes: &[u8], least: usize, mut at: usize) -> usize {
    loop {
        let Some(distance) = bytes[least..at].iter().rposition(|byte| b"\n\r:;".contains(byte))
        else {
            return least;
        };
        at = least + distance;
        let through = &bytes[least..=at];
        let is_continued =
            ["\\\n", "\\\r", "\\\r\n"].iter().any(|end| through.ends_with(end.as_bytes()));
        // A backslash at the end of a comment continues nothing.
        let mut line = bytes[least..at].iter().rev().take_while(|byte| **byte != b'\n');
        if !is_continued || line.any(|byte| *byte == b'#') {
            return at + 1;
        }
    }
}

/// Up to a `;` or the end of the line, or of the last line that a bracket or a backslash continues.
fn statement_length(text: &str) -> usize {
    let is_bracketed = text.trim_start_matches([' ', '\t']).starts_with('(');
    let mut end = 0;
    while end < text.len() {
        let length = memchr(b'\n', &text.as_bytes()[end..]).unwrap_or(text.len() - end);
        let code = text[end..end + length].split('#').next().unwrap_or("").trim_end();
        // A comment may say `import (` and never close the bracket.
        if is_bracketed && end > 0 && !could_be_names(code.split(')').next().unwrap_or(code)) {
            return end;
        } else if let Some(last) = code.find(if is_bracketed { [')', ')'] } else { [';', '\r'] }) {
            return end + last;
        }
        end += length;
        if !is_bracketed && !code.ends_with('\\') {
            return end;
        }
        end += 1;
    }
    text.len()
}

fn could_be_names(line: &str) -> bool {
    line.chars().all(|letter| is_word_letter(letter) || is_gap(letter) || letter == ',')
        && words(line).all(|word| !["import", "from"].contains(&word))
}

/// Whether a `try` or a `with` is among the blocks that are open at the end of a text.
pub(crate) fn is_tried(text: &str) -> bool {
    Blocks::open_after(text).is_tried
}

/// What the nearest headers say of a line.
#[derive(Default)]
struct Blocks {
    is_tried: bool,
    /// It is `false` too if the function's header is out of sight.
    is_in_function: bool,
}

impl Blocks {
    fn open_after(text: &str) -> Self {
        let (mut blocks, mut least_indent) = (Self::default(), usize::MAX);
        for line in lines_backwards(text).take(BLOCK_SEARCH_LIMIT) {
            let code = line.trim_ascii_start();
            let indent = line.len() - code.len();
            if indent >= least_indent || !code.starts_with(is_word_letter) {
                continue;
            }
            match words(code).next() {
                Some("def" | "async") => return Self { is_in_function: true, ..blocks },
                Some("try" | "with") => blocks.is_tried = true,
                _ => {}
            }
            if indent == 0 {
                return blocks;
            }
            least_indent = indent;
        }
        Self { is_tried: true, ..blocks }
    }
}

/// What the last unindented statement between two offsets says of the code in it, if there is one.
fn runs_on_import(text: &str, start: usize, mut end: usize) -> Option<bool> {
    loop {
        let line_break = memrchr2(b'\n', b'\r', &text.as_bytes()[start..end]).map(|at| start + at);
        let line = &text[line_break.map(|at| at + 1).or((start == 0).then_some(0))?..end];
        if line.starts_with(is_word_letter) {
            match words(line).next() {
                Some("def" | "async" | "class") => return Some(false),
                Some("import" | "from") => return Some(true),
                Some(word) if BLOCK_KEYWORDS.contains(&word) => {
                    return Some(line.contains("not ") || !line.contains("TYPE_CHECKING"));
                }
                _ => {}
            }
        }
        end = line_break?;
    }
}

#[cfg(test)]
mod tests {
    use super::scan_imports;

    #[test]
    fn every_form_of_import_is_found() {
        let text = "import a.b as c, d; import l\ntry: from .. import (  # (x)\n e,\n f as g)\n\
            important = 1\n# we import nothing\ndef f():\n  # a comment \\\n  from h.i \\\n import j, \\\n k";
        let found = scan_imports(text);
        let tried: Vec<_> = found.iter().map(|import| import.is_tried).collect();
        assert_eq!(tried, [false, false, true, false]);
        let found: Vec<_> = found
            .iter()
            .map(|import| (import.level, import.path, import.is_eager, import.names().collect()))
            .collect();
        assert_eq!(
            found,
            [
                (0, None, true, vec![("a.b", "c"), ("d", "d")]),
                (0, None, true, vec![("l", "l")]),
                (2, Some(""), true, vec![("e", "e"), ("f", "g")]),
                (0, Some("h.i"), false, vec![("j", "j"), ("k", "k")]),
            ]
        );
    }
}
