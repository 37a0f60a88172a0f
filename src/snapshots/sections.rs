//! Finds the `[section]` lines of a snapshot file. The build script uses this too.

/// Each section's name, with the offsets at which its entries start and end.
pub(crate) fn scan(text: &str) -> impl Iterator<Item = (&str, usize, usize)> {
    let mut starts = text.match_indices("\n[").map(|(at, _)| at + 1).peekable();
    std::iter::from_fn(move || {
        let start = starts.next()?;
        // A blank line comes before each heading.
        let end = starts.peek().map_or(text.len(), |next| next - 1);
        let heading = text[start..end].lines().next()?;
        let name = heading[1..].trim_end_matches(']');
        Some((name, (start + heading.len() + 1).min(end), end))
    })
}
