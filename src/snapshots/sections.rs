//! Finds the `[section]` lines of a snapshot file. The build script uses this too.

/// A Bloom filter of the names that a section has lines about.
pub(crate) type NameFilter = [u64; 8];

/// Each section's name, the offsets at which its entries start and end, and its filter.
pub(crate) fn scan(text: &str) -> impl Iterator<Item = (&str, usize, usize, NameFilter)> {
    let mut starts = text.match_indices("\n[").map(|(at, _)| at + 1).peekable();
    std::iter::from_fn(move || {
        let start = starts.next()?;
        // A blank line comes before each heading.
        let end = starts.peek().map_or(text.len(), |next| next - 1);
        let heading = text[start..end].lines().next()?;
        let name = heading[1..].trim_end_matches(']');
        let start = (start + heading.len() + 1).min(end);
        let mut filter = NameFilter::default();
        let names = text[start..end].lines().filter_map(|line| line.split('\t').next());
        for (word, bit) in names.filter(|name| !name.contains('.')).map(place_in_filter) {
            filter[word] |= bit;
        }
        Some((name, start, end, filter))
    })
}

/// The word and the bit for a name with no dot. They are the same on the machine that builds.
pub(crate) fn place_in_filter(name: &str) -> (usize, u64) {
    let hash = name.bytes().fold(0, |hash, byte| (hash * 31 + usize::from(byte)) % 509);
    (hash / 64, 1 << (hash % 64))
}
