//! Splits Python text at the punctuation that gives it its structure, many times faster than a
//! parser can. It steps over strings, comments and brackets, and knows nothing else of the language.
//!
//! ```python
//! if ready: self.count = f(a=1)  # three clauses: `if ready`, `self.count` and `f(a=1)`
//! ```

use std::ops::Range;

use memchr::{memchr2, memchr3};

/// A stretch of code with no `:`, `;`, `=` or line break outside its brackets.
pub(super) struct Clause {
    pub(super) span: Range<usize>,
    /// The width of the indentation, if it starts a logical line.
    pub(super) indent: Option<usize>,
    pub(super) end: End,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Statement,
    Colon,
    /// The `=` of an assignment, or of an augmented one, whose operator is then part of the clause.
    Assignment,
}

pub(super) struct Clauses<'t> {
    bytes: &'t [u8],
    at: usize,
    starts_line: bool,
    /// It met text that only a parser can split with certainty.
    pub(super) is_unsure: bool,
}

/// How each byte changes the depth of brackets, or [`STOP`] if it needs a closer look.
static EFFECTS: [i8; 256] = {
    let mut table = [0; 256];
    let mut byte = 0;
    while byte < 128u8 {
        table[byte as usize] = match byte {
            b'(' | b'[' | b'{' => 1,
            b')' | b']' | b'}' => -1,
            b'\n' | b'\r' | b'#' | b'"' | b'\'' | b'\\' | b':' | b';' | b'=' => STOP,
            _ => 0,
        };
        byte += 1;
    }
    table
};
const STOP: i8 = 2;

impl<'t> Clauses<'t> {
    pub(super) fn new(text: &'t str) -> Self {
        Self { bytes: text.as_bytes(), at: 0, starts_line: true, is_unsure: false }
    }

    /// Just after the last clause and the punctuation that ended it.
    pub(super) fn position(&self) -> usize {
        self.at
    }

    /// Moves to the next code, and returns its indentation if it starts a line.
    fn skip_blanks(&mut self) -> Option<usize> {
        let mut line_start = self.at;
        while let Some(byte) = self.bytes.get(self.at) {
            match byte {
                b' ' | b'\t' => self.at += 1,
                b'#' => self.skip_comment(),
                b'\n' | b'\r' | b'\x0c' => {
                    self.at += 1;
                    self.starts_line |= *byte != b'\x0c';
                    line_start = self.at;
                }
                _ => break,
            }
        }
        std::mem::take(&mut self.starts_line).then_some(self.at - line_start)
    }

    fn skip_comment(&mut self) {
        let rest = &self.bytes[self.at..];
        self.at += memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
    }

    /// Steps over a backslash and what it escapes.
    fn skip_escape(&mut self) {
        let length = if self.bytes[self.at + 1..].starts_with(b"\r\n") { 3 } else { 2 };
        self.at = (self.at + length).min(self.bytes.len());
    }

    fn skip_string(&mut self) {
        let (start, quote) = (self.at, self.bytes[self.at]);
        let triple = [quote; 3];
        let quotes =
            if self.bytes[start..].starts_with(&triple) { &triple[..] } else { &triple[..1] };
        // A line break ends nothing in triple quotes.
        let line_break = if quotes.len() == 1 { b'\n' } else { quote };
        self.at += quotes.len();
        loop {
            let Some(distance) = memchr3(quote, b'\\', line_break, &self.bytes[self.at..]) else {
                (self.at, self.is_unsure) = (self.bytes.len(), true);
                return;
            };
            self.at += distance;
            match self.bytes[self.at] {
                b'\\' => self.skip_escape(),
                b'\n' => return self.is_unsure = true,
                _ if self.bytes[self.at..].starts_with(quotes) => break,
                _ => self.at += 1,
            }
        }
        self.at += quotes.len();
        self.is_unsure |= self.has_open_field(start);
    }

    /// Whether an f-string seems to end within a field, as `f"{names["x"]}"` does.
    fn has_open_field(&self, start: usize) -> bool {
        let prefix = self.bytes[..start].iter().rev().take(2);
        let mut prefix = prefix.take_while(|byte| byte.is_ascii_alphabetic());
        if !prefix.any(|letter| b"fFtT".contains(letter)) {
            return false;
        }
        let (mut depth, mut rest) = (0usize, &self.bytes[start..self.at]);
        while let Some(distance) = memchr2(b'{', b'}', rest) {
            let is_escaped = depth == 0 && rest.get(distance + 1) == Some(&rest[distance]);
            if !is_escaped {
                depth = if rest[distance] == b'{' { depth + 1 } else { depth.saturating_sub(1) };
            }
            rest = &rest[distance + 1 + usize::from(is_escaped)..];
        }
        depth > 0
    }

    /// Whether the current `=` assigns, rather than being part of a comparison.
    fn is_assignment(&self) -> bool {
        let before = &self.bytes[..self.at];
        let is_shift = before.ends_with(b"<<") || before.ends_with(b">>");
        self.bytes.get(self.at + 1) != Some(&b'=')
            && (is_shift || !matches!(before.last(), Some(b'=' | b'!' | b'<' | b'>' | b':')))
    }

    /// Moves to the byte that ends the current clause.
    fn find_end(&mut self) -> End {
        let mut depth = 0isize;
        loop {
            let rest = &self.bytes[self.at..];
            let distance = rest.iter().position(|byte| {
                let effect = EFFECTS[usize::from(*byte)];
                depth += isize::from(effect);
                effect == STOP
            });
            let Some(distance) = distance else {
                self.at = self.bytes.len();
                self.is_unsure |= depth != 0;
                return End::Statement;
            };
            (self.at, depth) = (self.at + distance, depth - isize::from(STOP));
            self.is_unsure |= depth < 0;
            match rest[distance] {
                b'"' | b'\'' => self.skip_string(),
                b'\\' => self.skip_escape(),
                b'#' if depth > 0 => self.skip_comment(),
                _ if depth > 0 => self.at += 1,
                b':' => return End::Colon,
                b'=' if self.is_assignment() => return End::Assignment,
                b'=' => self.at += 1,
                _ => return End::Statement,
            }
        }
    }
}

impl Iterator for Clauses<'_> {
    type Item = Clause;

    fn next(&mut self) -> Option<Clause> {
        let indent = self.skip_blanks();
        let start = Some(self.at).filter(|at| *at < self.bytes.len())?;
        let end = self.find_end();
        let span = start..start + self.bytes[start..self.at].trim_ascii_end().len();
        if matches!(self.bytes.get(self.at), Some(b':' | b';' | b'=')) {
            self.at += 1;
        }
        Some(Clause { span, indent, end })
    }
}
