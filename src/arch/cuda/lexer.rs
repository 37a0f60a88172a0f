//! Splits C++ into tokens, as far as the preprocessor tells them apart.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// A name or a number.
    Word,
    /// A string literal.
    Text,
    Mark,
    /// The `#` that starts a directive, and the end of its line.
    Directive,
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token {
    pub(super) kind: Kind,
    pub(super) span: Range<usize>,
}

const PAIRS: [&str; 9] = ["&&", "||", "==", "!=", "<=", ">=", "<<", ">>", "::"];
/// The standard's limit on the delimiter of a raw string.
const DELIMITER_LIMIT: usize = 16;

/// The tokens, and the comments.
pub(super) fn lex(text: &str) -> (Vec<Token>, Vec<Range<usize>>) {
    let (mut tokens, mut comments) = (Vec::new(), Vec::new());
    let (mut at, mut is_line_start, mut in_directive) = (0, true, false);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let (kind, length) = match first {
            '\n' => {
                is_line_start = true;
                (std::mem::take(&mut in_directive).then_some(Kind::End), 1)
            }
            '\\' => (None, 1 + line_break(&rest[1..])),
            '/' if rest.starts_with("//") || rest.starts_with("/*") => {
                comments.push(at..at + comment(rest));
                (None, comment(rest))
            }
            '#' if is_line_start && !in_directive => {
                in_directive = true;
                (Some(Kind::Directive), 1)
            }
            '"' => (Some(Kind::Text), quoted(rest, b'"')),
            '\'' => (Some(Kind::Mark), quoted(rest, b'\'')),
            _ if first.is_whitespace() || first == '\u{feff}' => (None, first.len_utf8()),
            _ if first.is_alphanumeric() || first == '_' => word(rest),
            _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => (Some(Kind::Mark), 2),
            _ => (Some(Kind::Mark), first.len_utf8()),
        };
        if let Some(kind) = kind {
            is_line_start &= kind == Kind::End;
            tokens.push(Token { kind, span: at..at + length });
        }
        at += length;
    }
    (tokens, comments)
}

fn line_break(text: &str) -> usize {
    ["\r\n", "\n"].iter().find(|end| text.starts_with(**end)).map_or(0, |end| end.len())
}

fn comment(text: &str) -> usize {
    if let Some(inside) = text.strip_prefix("/*") {
        return inside.find("*/").map_or(text.len(), |end| end + 4);
    }
    let mut ends = text.match_indices('\n').map(|(at, _)| at);
    ends.find(|at| !text[..*at].ends_with('\\') && !text[..*at].ends_with("\\\r"))
        .unwrap_or(text.len())
}

/// A literal that is never closed ends with its line.
fn quoted(text: &str, quote: u8) -> usize {
    let mut at = 1;
    while let Some(&byte) = text.as_bytes().get(at) {
        match byte {
            b'\\' => at += 1 + line_break(&text[at + 1..]).max(1),
            b'\n' => return at,
            _ if byte == quote => return at + 1,
            _ => at += 1,
        }
    }
    text.len()
}

fn word(text: &str) -> (Option<Kind>, usize) {
    let is_number = text.starts_with(|c: char| c.is_ascii_digit());
    let is_inside = |c: char| c.is_alphanumeric() || c == '_' || is_number && c == '\'';
    let length = text.find(|c| !is_inside(c)).unwrap_or(text.len());
    let raw = || {
        let inside = text[length..].strip_prefix('"')?;
        let open = inside.bytes().take(DELIMITER_LIMIT + 1).position(|byte| byte == b'(')?;
        let close = format!("){}\"", &inside[..open]);
        Some(inside.find(&close).map_or(text.len(), |end| length + 1 + end + close.len()))
    };
    let is_raw_prefix = ["R", "LR", "uR", "UR", "u8R"].contains(&&text[..length]);
    match is_raw_prefix.then(raw).flatten() {
        Some(length) => (Some(Kind::Text), length),
        None => (Some(Kind::Word), length),
    }
}
