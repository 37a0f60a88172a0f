//! The header of a distribution's `METADATA` or `PKG-INFO` file.

use std::ops::Range;

use itertools::Itertools;

pub(crate) struct Field<'t> {
    name: &'t str,
    /// On one line.
    pub(crate) value: String,
    /// Where the value stands, for messages to point at.
    pub(crate) span: Range<usize>,
}

impl Field<'_> {
    pub(crate) fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }
}

/// A blank line ends the header, and an indented one continues the last field.
pub(crate) fn fields(text: &str) -> impl Iterator<Item = Field<'_>> {
    let (mut spans, mut start) = (Vec::<Range<usize>>::new(), 0);
    for line in
        text.split_inclusive('\n').take_while(|line| !line.trim_matches(['\r', '\n']).is_empty())
    {
        match spans.last_mut() {
            Some(field) if line.starts_with([' ', '\t']) => field.end += line.len(),
            _ => spans.push(start..start + line.len()),
        }
        start += line.len();
    }
    spans.into_iter().filter_map(|span| {
        let (name, value) = text[span.clone()].split_once(':')?;
        let start = span.end - value.trim_start().len();
        Some(Field {
            name,
            value: value.split_whitespace().join(" "),
            span: start..start + value.trim().len(),
        })
    })
}

/// The values of the fields of one name.
pub(crate) fn values(text: &str, name: &str) -> impl Iterator<Item = String> {
    fields(text).filter(move |field| field.is(name)).map(|field| field.value)
}
