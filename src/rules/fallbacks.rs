//! A range has a release of each package that the code uses, but an install may lack one that nothing
//! requires. The code that runs then is judged too.
//!
//! ```python
//! try:
//!     from quack import copy_utils
//! except ImportError:
//!     fragment = cute.make_fragment   # must work on every DSL release of the range
//! ```

use std::sync::OnceLock;

use rustc_hash::FxHashSet;

use super::Context;
use crate::analysis::{Extent, Node, Use, UseKind};
use crate::closure::closure;
use crate::packages::{EnvSet, Package};
use crate::snapshots::Exception;

pub(super) struct OptionalPackage {
    package: Package,
    lacking: EnvSet,
    /// The nodes that cannot run without it.
    dependents: OnceLock<FxHashSet<Node>>,
}

impl From<(Package, EnvSet)> for OptionalPackage {
    fn from((package, lacking): (Package, EnvSet)) -> Self {
        Self { package, lacking, dependents: OnceLock::new() }
    }
}

impl Context<'_> {
    /// Adds the environments that get to a use once an optional package is taken out of them.
    pub(super) fn with_fallbacks(&self, at: &Use, mut extent: Extent) -> Extent {
        let universe = self.timeline.universe();
        for optional @ OptionalPackage { package, lacking, .. } in &self.optional {
            let without = |envs: &EnvSet| universe.whatever(*package, &(envs & lacking));
            // Where quack is missing, a test of one of its names has no answer, and guards nothing.
            let possible = if package.is_base() { &extent.certain } else { &extent.possible };
            if !extent.certain.is_all()
                && *package != self.timeline.entry(at.symbol)
                && let Some(added) = without(possible).non_empty()
                && !self.depends_on(at.site.node, optional)
            {
                extent.possible |= &added;
                extent.certain |= &without(&extent.certain);
            }
        }
        extent
    }

    fn depends_on(&self, node: Node, optional: &OptionalPackage) -> bool {
        let dependents = optional.dependents.get_or_init(|| self.dependents(optional));
        let mut tops = self.project.ancestry(node.module).map(Node::top);
        dependents.contains(&node) || tops.any(|top| dependents.contains(&top))
    }

    /// The nodes that always import a package with no handler, and the modules that so import those.
    fn dependents(&self, optional: &OptionalPackage) -> FxHashSet<Node> {
        let imports =
            self.analysis.record.uses.iter().filter(|Use { site, symbol, kind, .. }| {
                matches!(kind, UseKind::Import)
                    && self.timeline.entry(*symbol) == optional.package
                    && site.reach.intersects(&(&optional.lacking - &site.conditional))
                    && !site.caught.contains(Exception::ModuleNotFound)
            });
        closure(imports.map(|at| at.site.node), |node| {
            let imports = node.start.is_none().then(|| self.project.imports_running(node.module));
            let certain = imports.into_iter().flatten().filter(|it| it.is_eager && !it.is_tried);
            certain.map(|import| Node::top(import.importer))
        })
    }
}
