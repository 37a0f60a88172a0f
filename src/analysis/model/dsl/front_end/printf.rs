//! The format of `cute.printf`, which takes both Python's `{}` and C's `%d`.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::{Match, Pattern};

static CONVERSION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^%[-+ #0]*\d*(\.\d+)?(hh|ll|[hljztL])?[diouxXeEfFgGaAcsp]")
        .expect("the expression is well formed")
});

/// The first fault in a format that is given this many values.
pub(in crate::analysis) fn fault(format: &str, values: usize) -> Option<Match> {
    let (mut rest, mut placeholders) = (format, 0);
    while let Some(start) = rest.find(['{', '}', '%']) {
        rest = &rest[start..];
        let length = if rest.starts_with("%%") {
            rest = &rest[2..];
            continue;
        } else if rest.starts_with('%') {
            let Some(conversion) = CONVERSION.find(rest) else {
                return Some(Match::new(Pattern::PrintfPercent, ""));
            };
            conversion.end()
        } else {
            let is_field = rest.starts_with('{') && !rest.starts_with("{{");
            let Some(end) = rest.find('}').filter(|_| is_field) else {
                return Some(Match::new(Pattern::PrintfBrace, ""));
            };
            if let Some(pattern) = field_fault(&rest[1..end]) {
                return Some(Match::new(pattern, &rest[..=end]));
            }
            end + 1
        };
        (rest, placeholders) = (&rest[length..], placeholders + 1);
    }
    let count = |number, noun| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
    (placeholders != values).then(|| {
        let counts =
            format!("{} for {}", count(placeholders, "placeholder"), count(values, "value"));
        Match::new(Pattern::PrintfCount, &counts)
    })
}

/// `field` is what stands between the braces.
fn field_fault(field: &str) -> Option<Pattern> {
    let (name, specification) = field.split_once(':').unwrap_or((field, ""));
    if !name.is_empty() && !name.starts_with('!') {
        return Some(Pattern::PrintfNamedField);
    }
    let is_aligned = specification.chars().take(2).any(|letter| "<>^=".contains(letter));
    is_aligned.then_some(Pattern::PrintfAlignment)
}
