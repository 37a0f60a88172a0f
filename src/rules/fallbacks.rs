//! A range has a release of each package that the code uses, but an install may lack one that nothing
//! requires. The code that runs then is judged too.
//!
//! ```python
//! try:
//!     from quack import copy_utils
//! except ImportError:
//!     fragment = cute.make_fragment   # must work on every DSL release of the range
//! ```

use itertools::Itertools;

use super::Context;
use crate::analysis::{DoubtSource, Extent, Node, Reason, Site, Use};
use crate::packages::{EnvSet, Package};

impl Context<'_> {
    /// Adds the environments that get to a use once an optional package is taken out of them.
    pub(super) fn with_fallbacks(&self, at: &Use, mut extent: Extent) -> Extent {
        let subject = self.timeline.entry(at.symbol);
        for (package, lacking) in self.optional.iter().filter(|(package, _)| *package != subject) {
            let without =
                |envs: &EnvSet| self.timeline.universe().whatever(*package, &(envs & lacking));
            if *package != Package::QUACK {
                extent.possible |= &without(&extent.possible);
                extent.certain |= &without(&extent.certain);
            } else if let Some(added) = (without(&extent.certain) - &extent.certain).non_empty() {
                // Where quack is missing, a test of one of its names has no answer. So what is only
                // possible there shows nothing.
                self.add_without_quack(at.site.node, &added, lacking, &mut extent);
            }
        }
        extent
    }

    /// A handler around an import from quack may be meant only for a release that lacks the name,
    /// in code that cannot run without quack at all.
    fn add_without_quack(&self, node: Node, added: &EnvSet, lacking: &EnvSet, extent: &mut Extent) {
        let universe = self.timeline.universe();
        let is_about_quack = |site: &&Site| {
            let others = site.reach.further().iter().map(|it| universe.with_package(*it));
            !others.fold(&site.reach & lacking, |envs, installed| envs & &installed).is_empty()
        };
        let mut needs = self.analysis.record.package_needs.iter().filter(is_about_quack);
        let tops = self.project.ancestry(node.module).map(Node::top).collect_vec();
        if needs.clone().any(|site| site.node == node || tops.contains(&site.node)) {
            return;
        }
        extent.possible |= added;
        match needs.find(|site| self.project.can_affect(site.node.module, node.module)) {
            Some(site) => {
                let (module, range) = (site.node.module, site.range);
                extent.doubted_by =
                    Some(DoubtSource { module, range, reason: Reason::MayNeedQuack });
            }
            None => extent.certain |= added,
        }
    }
}
