//! Walks over a graph that is given as a function.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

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

/// Numbers vertices as they are asked for. Outside a cycle, each comes after all that it leads to.
pub(crate) struct PostOrder<Vertex, Step> {
    step: Step,
    ranks: FxHashMap<Vertex, usize>,
    finished: usize,
}

impl<Vertex: Copy + Eq + Hash, Next: Iterator<Item = Vertex>, Step: Fn(Vertex) -> Next>
    PostOrder<Vertex, Step>
{
    pub(crate) fn new(step: Step) -> Self {
        Self { step, ranks: FxHashMap::default(), finished: 0 }
    }

    pub(crate) fn rank(&mut self, start: Vertex) -> usize {
        let (mut path, mut next) = (Vec::new(), Some(start));
        loop {
            if let Some(vertex) = next.filter(|it| !self.ranks.contains_key(it)) {
                self.ranks.insert(vertex, 0);
                path.push((vertex, (self.step)(vertex)));
            }
            let Some((last, rest)) = path.last_mut() else { return self.ranks[&start] };
            next = rest.next();
            if next.is_none() {
                self.ranks.insert(*last, self.finished);
                self.finished += 1;
                path.pop();
            }
        }
    }
}
