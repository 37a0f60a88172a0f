//! Replaces a `range_constexpr` that no preprocessor sees with Python's `range`.
//!
//! Outside the header of a traced `for`, Python itself runs the loop, so the two mean the same:
//!
//! ```python
//! offsets = [k * stride for k in cutlass.range_constexpr(4)]
//! ```

use ruff_python_ast::Expr;
use ruff_text_size::Ranged;

use crate::analysis::{Pattern, Use, UseKind};
use crate::compat::plan::{Plan, Repaired, by_hand};
use crate::finding::Finding;
use crate::project::ModuleId;
use crate::syntax::Surroundings;

impl Plan<'_> {
    /// `finding` is any refusal of the front end. Most of those need an edit by hand.
    pub(in crate::compat) fn repair_static_range(
        &mut self,
        module: ModuleId,
        finding: &Finding,
    ) -> Repaired {
        let is_marker = |at: &&Use| {
            matches!(&at.kind, UseKind::Tracing(found)
                if found.pattern == Pattern::RangeConstexprOutsideLoop)
        };
        let (index, file) = (self.index(module)?, self.checked.project.file(module));
        let around = Surroundings::of(file.body(), finding.location.range);
        let is_meant = index.uses_at(finding.location.range).iter().any(is_marker);
        let (true, Some(Expr::Call(call))) = (is_meant, around.expression(0)) else {
            return Err(by_hand(finding));
        };
        // Under an alias it may stand in the header of a traced loop, which `range` makes dynamic.
        let text = &file.source.text;
        if !text[call.func.range()].ends_with("range_constexpr")
            || !call.arguments.keywords.is_empty()
        {
            return Err(by_hand(finding));
        } else if index.times_bound("range") > 0 || text.contains("import *") {
            return Err("`range` may not be Python's own in this file".into());
        }
        let callee = index.uses_at(call.func.range()).iter().find(|at| at.call().is_some());
        let fault = self.fault(callee.ok_or_else(|| by_hand(finding))?)?;
        let what = "`range_constexpr` outside the header of a traced loop is now `range`";
        self.commit(&fault, vec![(call.func.range(), "range".into())], what.into());
        Ok(())
    }
}
