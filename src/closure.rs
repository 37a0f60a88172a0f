//! The one walk over a graph.

use std::hash::Hash;

use rustc_hash::FxHashSet;

/// The starts, and all that repeated steps lead to.
pub(crate) fn closure<Vertex: Copy + Eq + Hash, Next: IntoIterator<Item = Vertex>>(
    starts: impl IntoIterator<Item = Vertex>,
    mut step: impl FnMut(Vertex) -> Next,
) -> FxHashSet<Vertex> {
    let mut seen: FxHashSet<Vertex> = starts.into_iter().collect();
    let mut work: Vec<Vertex> = seen.iter().copied().collect();
    while let Some(vertex) = work.pop() {
        work.extend(step(vertex).into_iter().filter(|next| seen.insert(*next)));
    }
    seen
}
