//! Lays text out, and keeps what comes from the user's files from driving their terminal.

use std::io::{self, Write};

use anstyle::Style;
use serde::Serialize;

use crate::packages::Package;

/// The width that reports are laid out for.
pub(super) const WIDTH: usize = 100;

/// What the later lines of a finding's title and details start with.
pub(super) const HANGING: &str = "      ";

/// A control character, a line separator, or a mark that reorders the text around it.
fn is_active(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub(crate) fn printable(text: &str) -> String {
    text.replace(is_active, "\u{fffd}")
}

/// For a report that quotes source lines. Their renderer replaces only ASCII's controls and some
/// of the marks, so an escape or a line break that is left is the report's own.
pub(super) fn write_inert(
    out: &mut impl Write,
    write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>,
) -> io::Result<()> {
    let mut report = Vec::new();
    write(&mut report)?;
    let is_foreign = |letter: char| !letter.is_ascii() && is_active(letter);
    out.write_all(String::from_utf8_lossy(&report).replace(is_foreign, "\u{fffd}").as_bytes())
}

/// One line of JSON. The format allows some characters bare that a terminal would act on.
pub(super) fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let text = serde_json::to_string(value)?;
    let mut written = 0;
    for (at, letter) in text.char_indices().filter(|(_, letter)| is_active(*letter)) {
        write!(out, "{}\\u{:04x}", &text[written..at], u32::from(letter))?;
        written = at + letter.len_utf8();
    }
    writeln!(out, "{}", &text[written..])
}

/// Package names and paths have hyphens, and must stay whole.
fn wrapping<'a>(width: usize) -> textwrap::Options<'a> {
    textwrap::Options::new(width)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false)
}

/// Printable lines of at most `width`, for a caller that indents them itself.
pub(super) fn filled(text: &str, width: usize) -> String {
    textwrap::fill(&printable(text), wrapping(width))
}

/// Printable lines, of which the first starts with `first` and the others with `later`.
pub(super) fn paragraph(first: &str, later: &str, text: &str) -> String {
    let layout = wrapping(WIDTH).initial_indent(first).subsequent_indent(later);
    textwrap::fill(&printable(text), layout)
}

/// Such as `warning[deprecated]: TITLE`. Only the head has the style.
pub(super) fn headline(head: &str, style: Style, title: &str) -> String {
    let text = paragraph(&format!("{head}: "), HANGING, title);
    format!("{style}{head}{style:#}{}", text.strip_prefix(head).unwrap_or(&text))
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// For lines where the full names of the packages would leave no room.
pub(super) fn shortened(text: &str) -> String {
    Package::built_in().fold(text.into(), |text, it| text.replace(it.name(), it.short_name()))
}
