//! Finds a file's imports without parsing it, which is many times faster.
//!
//! It also finds what only looks like an import, in a string or a comment. That costs no more than
//! the parsing of a file that was not needed.

use memchr::{memchr, memmem, memrchr};

/// `from ..a import b, c` has the level 2, the path `a` and the names `b, c`. `import a, b` has
/// only names.
pub(crate) struct ScannedImport<'t> {
    pub(crate) level: u32,
    pub(crate) path: Option<&'t str>,
    names: &'t str,
}

impl<'t> ScannedImport<'t> {
    /// Each name, and what it is bound as.
    pub(crate) fn names(&self) -> impl Iterator<Item = (&'t str, &'t str)> + use<'t> {
        let lines = self.names.lines().map(|line| line.split('#').next().unwrap_or(line));
        lines.flat_map(|line| line.split([',', ';'])).filter_map(|alias| {
            let mut words = alias
                .split([' ', '\t', '(', ')', '\\'])
                .filter(|word| !word.is_empty() && *word != "import");
            let name = words.next()?;
            Some((name, words.next_back().unwrap_or(name)))
        })
    }
}

pub(crate) fn scan_imports(text: &str) -> Vec<ScannedImport<'_>> {
    let (bytes, mut found, mut done) = (text.as_bytes(), Vec::new(), 0);
    for at in memmem::find_iter(bytes, "import") {
        let rest = at + "import".len();
        if at < done || !matches!(bytes.get(rest), Some(b' ' | b'\t' | b'(' | b'\\')) {
            continue;
        }
        let line_start =
            memrchr(b'\n', &bytes[done..at]).map_or(done, |newline| done + newline + 1);
        let before = text[line_start..at].rsplit([':', ';']).next().unwrap_or("").trim();
        done = rest + statement_length(&text[rest..]);
        let source = before.strip_prefix("from").map(str::trim);
        if source.is_some() || before.is_empty() {
            let path = source.map(|source| source.trim_start_matches('.'));
            let dots = source.map_or(0, str::len) - path.map_or(0, str::len);
            found.push(ScannedImport {
                level: u32::try_from(dots).unwrap_or(0),
                path,
                names: &text[rest..done],
            });
        }
    }
    found
}

/// Up to the end of the line, or of the last line that a bracket or a backslash continues.
fn statement_length(text: &str) -> usize {
    let is_bracketed = text.trim_start_matches([' ', '\t']).starts_with('(');
    let mut end = 0;
    while let Some(length) = memchr(b'\n', &text.as_bytes()[end..]) {
        let code = text[end..end + length].split('#').next().unwrap_or("").trim_end();
        end += length + 1;
        if if is_bracketed { code.contains(')') } else { !code.ends_with('\\') } {
            return end;
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::scan_imports;

    #[test]
    fn every_form_of_import_is_found() {
        let text = "import a.b as c, d\ntry: from .. import (  # (x)\n e,\n f as g)\nimportant = 1\n# we import nothing\nfrom h.i import j, \\\n k";
        let found = scan_imports(text);
        let found: Vec<_> = found
            .iter()
            .map(|one| (one.level, one.path, one.names().collect::<Vec<_>>()))
            .collect();
        assert_eq!(
            found,
            [
                (0, None, vec![("a.b", "c"), ("d", "d")]),
                (2, Some(""), vec![("e", "e"), ("f", "g")]),
                (0, Some("h.i"), vec![("j", "j"), ("k", "k")]),
            ]
        );
    }
}
