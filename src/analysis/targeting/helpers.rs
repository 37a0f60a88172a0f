//! Finds the **device helpers**: code that other modules import, and that leads to no kernel. It is
//! compiled only as a part of someone's kernel, so it is for whichever GPUs that kernel is for.
//!
//! ```python
//! def relu(x):
//!     if const_expr(isinstance(x, tuple)):   # only the kernels for sm_100 pass pairs
//!         return cute.arch.fma_packed_f32x2(...)
//! ```

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::program::Program;
use crate::analysis::{Definition, Node, Record};
use crate::closure::closure;

pub(super) fn device_helpers(
    program: &Program,
    records: &[&Record],
    definitions: &[&Definition],
) -> FxHashSet<Node> {
    let project = program.project;
    let definitions = || definitions.iter();
    let inner = definitions().filter(|definition| definition.site.node.start.is_some());
    let containers: FxHashMap<Node, Node> = inner.map(|it| (it.node, it.site.node)).collect();

    let edges = records.iter().flat_map(|record| &record.edges);
    let edges = edges.filter(|edge| edge.site.node.start.is_some() && edge.target.start.is_some());
    let mut referrers = edges.map(|edge| (edge.target, edge.site.node)).into_group_map();
    let compiled = records.iter().flat_map(|record| &record.compiled).copied();
    // An object that can be called as traced code is meant for `cute.compile`.
    let launchers =
        definitions().filter(|it| it.is_traced && it.name == "__call__").map(|it| it.node);
    let launching = closure(program.kernels().chain(compiled).chain(launchers), |node| {
        referrers.remove(&node).into_iter().flatten().chain(containers.get(&node).copied())
    });

    let mut imported = FxHashMap::default();
    let mut is_imported = |module| {
        *imported.entry(module).or_insert_with(|| {
            let mut importers = project.importers_of(module).map(|import| import.importer);
            importers.any(|importer| importer != module && project.binds(importer, module))
        })
    };
    let is_helper = |node: &Node| {
        let mut outward = std::iter::successors(Some(*node), |node| containers.get(node).copied());
        is_imported(node.module) && !outward.any(|node| launching.contains(&node))
    };
    definitions().map(|definition| definition.node).filter(is_helper).collect()
}
