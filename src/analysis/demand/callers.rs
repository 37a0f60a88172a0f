//! Runs as much of the code around the uses as it takes to tell where each is reached.
//!
//! A node is **open** if it runs in every environment. One unguarded way to it shows that, so the
//! search for its callers stops at the first.
//!
//! ```python
//! def fast(x):
//!     if NEW: return _fused(x)   # `_fused` is open only if some other file calls it
//! def _fused(x): return kernels.launch(x)   # and if it is not, the same holds for `launch`
//! ```
//!
//! Every guard on the packages is in code that has run already. So a node to which no guard leads is
//! open, and the search goes forward from the guards. A gate on the architecture may be in any file,
//! so that search goes back from the code that an architecture may refuse.

use std::collections::VecDeque;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Exploration;
use super::call_graph::CallGraph;
use super::spellers::Viewer;
use crate::analysis::reach::is_outsider;
use crate::analysis::{Node, Use, UseKind};
use crate::project::ModuleId;

/// A gate is looked for this many calls or imports before a use.
pub(in crate::analysis) const GATE_DISTANCE: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Open,
    /// It hangs on a node that is still being judged, at this depth of the search.
    Waiting(usize),
    /// A guard leads to it, and no open way does.
    Guarded,
}

pub(super) struct Search<'s, 'a> {
    pub(super) exploration: &'s mut Exploration<'a>,
    pub(super) graph: CallGraph<'a>,
    /// For each node whose search has begun, the files that may still refer to it.
    unsearched: FxHashMap<Node, VecDeque<Viewer>>,
    /// The verdict on each node, and for what distance that was worked out.
    known: FxHashMap<Node, (Verdict, usize)>,
    /// The nodes that were found not to be open, perhaps for want of one that was still undecided.
    provisional: Vec<Node>,
    /// The nodes that were taken to be open because nothing referred to them.
    entries: FxHashSet<Node>,
}

impl Exploration<'_> {
    /// Runs the code between the guards on the packages and the uses.
    pub(in crate::analysis) fn follow_guards(&mut self) {
        let project = self.project();
        let firsts = self.records().filter_map(|record| record.uses.iter().next());
        let modules = firsts.map(|at| at.site.node.module).dedup();
        let leading = project.leading_to(modules.filter(|it| project.file(*it).is_reported));
        // A patch of an unknown name casts doubt only if something runs it.
        let depends_on_callers = |at: &&Use| {
            matches!(at.kind, UseKind::UnknownPatch)
                || at.assumes_empty_keywords() && project.file(at.site.node.module).is_reported
        };
        let uses = self.records().flat_map(|record| &record.uses).filter(depends_on_callers);
        let wanted = uses.map(|at| at.site.node).chain(self.partly_hidden()).collect_vec();
        let mut search = Search::new(self);
        search.find_referrers(&wanted);
        search.follow_patches();
        let mut guarded = Vec::new();
        loop {
            guarded.append(&mut search.graph.guarded);
            search.go_forward(&guarded, &leading);
            if !search.forget_if_stale() && search.graph.guarded.is_empty() {
                break;
            }
        }
    }

    /// Runs the code that leads to some nodes, for the gates in it.
    pub(in crate::analysis) fn find_gates(&mut self, suspects: &[Node]) {
        let mut bases = self.partly_hidden();
        let leading = self.project().leading_to(suspects.iter().map(|node| node.module));
        bases.retain(|base| leading.contains(&base.module));
        self.find_referrers(&bases);
        let edges = self.records().flat_map(|record| &record.edges);
        let to_bases = edges.filter(|edge| bases.binary_search(&edge.target).is_ok());
        let nodes = suspects.iter().copied().chain(to_bases.map(|edge| edge.site.node));
        let nodes = nodes.sorted_unstable().dedup().collect_vec();
        // Code that is declared for some architectures passes those on to all that it calls.
        let files = self.project().files();
        let declared =
            files.filter(|(_, file)| file.has_own_architectures).map(|(id, _)| id).collect_vec();
        self.program.load_all(&declared);
        let functions = declared.iter().flat_map(|module| self.program.functions_of(*module));
        self.run_functions(&functions.copied().collect_vec(), |_| {});
        let mut search = Search::new(self);
        loop {
            for node in &nodes {
                search.is_open(*node, GATE_DISTANCE);
            }
            if !search.forget_if_stale() {
                break;
            }
        }
    }

    /// Runs all code that may refer to some nodes. Returns whether there was any.
    pub(in crate::analysis) fn find_referrers(&mut self, nodes: &[Node]) -> bool {
        let before = self.bodies.len();
        if nodes.iter().any(|node| !self.fully_searched.contains(node)) {
            Search::new(self).find_referrers(nodes);
        }
        self.bodies.len() > before
    }

    /// The classes of which a subclass hides a method, in order. Such a class may be open by way of
    /// the subclass while the method is not, so one open way to it settles nothing.
    fn partly_hidden(&self) -> Vec<Node> {
        let hidden = self.records().flat_map(|record| &record.hidden_methods);
        hidden.map(|hidden| hidden.base).sorted_unstable().dedup().collect()
    }
}

impl<'s, 'a> Search<'s, 'a> {
    fn new(exploration: &'s mut Exploration<'a>) -> Self {
        exploration.collect_tops(|_| {});
        Self {
            graph: CallGraph::new(exploration.project(), exploration.records()),
            exploration,
            unsearched: FxHashMap::default(),
            known: FxHashMap::default(),
            provisional: Vec::new(),
            entries: FxHashSet::default(),
        }
    }

    fn find_referrers(&mut self, nodes: &[Node]) {
        let mut viewers = Vec::new();
        for node in nodes {
            if self.exploration.fully_searched.insert(*node) {
                viewers.extend(std::mem::take(self.unsearched(*node)));
            }
        }
        let viewers = viewers.into_iter().unique().collect_vec();
        self.exploration.run_spellers(&viewers, |record| self.graph.add(record));
    }

    /// Returns whether something that was taken for an entry point has been referred to since.
    fn forget_if_stale(&mut self) -> bool {
        let is_stale = self.graph.referred.drain(..).any(|node| self.entries.contains(&node));
        if is_stale {
            self.known.clear();
            self.entries.clear();
        }
        is_stale
    }

    /// Runs the nodes that are not open, and goes on to what they refer to.
    fn go_forward(&mut self, starts: &[Node], leading: &FxHashSet<ModuleId>) {
        let (mut work, mut seen) = (starts.to_vec(), FxHashSet::default());
        while let Some(node) = work.pop() {
            if !leading.contains(&node.module) || !seen.insert(node) || self.is_open(node, 0) {
                continue;
            }
            let Exploration { program, .. } = &*self.exploration;
            program.load(node.module);
            let function = program.function_at(node);
            // Everything in a library is inside its top package, so that narrows no way to a use.
            let is_subpackage =
                node.start.is_none() && !program.project.is_top_package(node.module);
            let inside = is_subpackage.then(|| program.project.descendants(node.module));
            work.extend(inside.into_iter().flatten().map(Node::top));
            self.exploration.run_functions(function.as_slice(), |record| self.graph.add(record));
            let successors = self.graph.vertex(node).successors.clone();
            // One that was found open may have been so only by way of this node.
            for next in &successors {
                if self.known.get(next).is_some_and(|(verdict, _)| *verdict == Verdict::Open) {
                    self.known.remove(next);
                    seen.remove(next);
                }
            }
            work.extend(successors);
        }
    }

    fn is_open(&mut self, node: Node, distance: usize) -> bool {
        self.judge(node, distance, 0) == Verdict::Open
    }

    /// Within `distance`, callers are looked for even where none is known yet. `depth` counts the
    /// nodes that are waiting for this verdict.
    fn judge(&mut self, node: Node, distance: usize, depth: usize) -> Verdict {
        match self.known.get(&node) {
            Some(&(verdict, searched)) if searched + GATE_DISTANCE / 2 > distance => {
                return verdict;
            }
            _ => self.known.insert(node, (Verdict::Waiting(depth), GATE_DISTANCE)),
        };
        let earlier = self.provisional.len();
        let container =
            self.graph.container(node).map(|outer| self.judge(outer, distance, depth + 1));
        let verdict =
            match self.judge_ways(node, distance, depth).max(container.unwrap_or(Verdict::Open)) {
                _ if self.graph.vertex(node).is_narrowed => Verdict::Guarded,
                // No guard leads into the cycle, so it is taken for an entry point.
                Verdict::Waiting(outermost) if outermost >= depth => {
                    self.entries.insert(node);
                    Verdict::Open
                }
                verdict => verdict,
            };
        self.known.insert(node, (verdict, distance));
        if !matches!(verdict, Verdict::Waiting(_)) {
            for other in self.provisional.split_off(earlier) {
                let is_final = |(own, _): &(Verdict, usize)| *own == verdict;
                if self.known.get(&other).is_some_and(is_final) {
                    self.provisional.push(other);
                } else {
                    self.known.remove(&other);
                }
            }
        }
        self.provisional.extend((verdict != Verdict::Open && depth > 0).then_some(node));
        if depth == 0 {
            self.provisional.clear();
        }
        verdict
    }

    /// A node has an open way if nothing refers to it, or an open node does so under no guard.
    fn judge_ways(&mut self, node: Node, distance: usize, depth: usize) -> Verdict {
        let (mut tried, mut guarded, mut worst) = (0, Vec::new(), Verdict::Open);
        // A table or a fixed target narrows some of the edges into a definition, not all.
        let needs_all = self.graph.vertex(node).is_narrowed && node.start.is_some();
        let farther = distance.saturating_sub(1);
        loop {
            while let Some(&(from, is_unguarded)) = self.graph.vertex(node).referrers.get(tried) {
                tried += 1;
                if self.graph.is_within(from, node) {
                    continue;
                }
                let way = if is_unguarded {
                    self.judge(from, farther, depth + 1)
                } else {
                    Verdict::Guarded
                };
                worst = match (worst, way) {
                    (_, Verdict::Open) if !needs_all => return Verdict::Open,
                    (Verdict::Waiting(first), Verdict::Waiting(second)) => {
                        Verdict::Waiting(first.min(second))
                    }
                    _ if needs_all => Verdict::Guarded,
                    _ => worst.max(way),
                };
                guarded.extend((!is_unguarded && distance > 0).then_some(from));
            }
            // Nearly every file spells a method such as `forward`, so only its own is asked.
            let is_near = distance > 0
                && !(self.graph.is_plain_method(node) && self.unsearched.contains_key(&node));
            if !(worst == Verdict::Guarded || is_near) || !self.search_next_file(node) {
                break;
            }
        }
        for from in guarded {
            self.judge(from, farther, depth + 1);
        }
        if worst == Verdict::Open {
            self.entries.insert(node);
        }
        worst
    }

    /// Runs the code of one more file that may refer to a node. Returns whether there was one.
    pub(super) fn search_next_file(&mut self, node: Node) -> bool {
        let Some(viewer) = self.unsearched(node).pop_front() else { return false };
        self.exploration.run_spellers(&[viewer], |record| self.graph.add(record));
        true
    }

    fn unsearched(&mut self, node: Node) -> &mut VecDeque<Viewer> {
        if !self.unsearched.contains_key(&node) {
            self.exploration.program.load(node.module);
            self.exploration.collect_tops(|record| self.graph.add(record));
            self.unsearched.insert(node, self.files_to_search(node));
        }
        self.unsearched.entry(node).or_default()
    }

    /// The node's own file comes first, and then the cheapest.
    fn files_to_search(&self, node: Node) -> VecDeque<Viewer> {
        let Exploration { program, exhausted, .. } = &*self.exploration;
        let viewers = self.graph.viewers(node).into_iter().filter(|(file, _)| {
            (*file == node.module || !exhausted.contains(file))
                && !is_outsider(program.project, Node::top(*file), node)
        });
        let cost = |(file, _): &Viewer| {
            (
                *file != node.module,
                program.summary(*file).is_none(),
                program.project.file(*file).size,
            )
        };
        viewers.unique().sorted_by_key(cost).collect()
    }
}
