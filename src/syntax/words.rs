//! Names as they stand in a text, whether in code, a string or a comment.

use memchr::memmem;

pub(crate) fn is_word_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(|letter| !is_word_letter(letter)).filter(|word| !word.is_empty())
}

/// The offsets at which a word stands, other than as a part of a longer one.
pub(crate) fn occurrences<'t>(text: &'t str, word: &'t str) -> impl Iterator<Item = usize> {
    memmem::find_iter(text.as_bytes(), word).filter(|at| {
        !word.is_empty()
            && !text[..*at].ends_with(is_word_letter)
            && !text[at + word.len()..].starts_with(is_word_letter)
    })
}
