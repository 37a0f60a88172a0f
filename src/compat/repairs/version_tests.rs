//! Removes a test of the release whose branches all do the same, once one of them has an error.
//!
//! ```python
//! if CUDA_VERSION.major == 12:
//!     return nvvm.fmax(T.f32(), a, b)
//! else:
//!     return nvvm.fmax(a, b)
//! ```
//!
//! The test is the bug here: it picks the wrong branch on some releases. Written as they would be
//! for the newest release, the branches are equal. So one of them is kept, and the next round gives
//! that one the spelling or the adapter that serves the whole range.

use std::cmp::Reverse;

use itertools::Itertools;
use ruff_python_ast::comparable::ComparableStmt;
use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::{Ranged, TextRange};

use super::choice::Choice;
use super::strings::arguments;
use crate::analysis::UseKind;
use crate::api::SymbolId;
use crate::compat::plan::{Fault, Plan};
use crate::finding::Finding;
use crate::packages::{EnvSet, Package, restricted};
use crate::project::ModuleId;
use crate::syntax::{self, Nodes, absolute_imports, aliases, bound_name};

impl<'a> Plan<'a> {
    pub(in crate::compat) fn remove_version_test(
        &mut self,
        module: ModuleId,
        finding: &Finding,
    ) -> Option<()> {
        let at = self.use_behind(module, finding).ok()?;
        let guard = at.site.guard.as_ref().filter(|guard| guard.outcome.is_some())?;
        let mut fault = self.fault(at).ok()?;
        let is_new = self.version_tests.insert((module, guard.range));
        let choice = Choice::around(fault.file.body(), guard.range)
            .filter(|choice| is_new && choice.whole.contains_range(fault.range))?;

        let reaches = choice.branches.iter().map(|branch| {
            let uses = fault.index.uses_within(*branch).iter();
            uses.fold(EnvSet::EMPTY, |all, at| all | &self.reach(at)) & &fault.kept
        });
        let reaches = reaches.collect_vec();
        // If no environment can take two branches, then only the release decides, and the test has
        // no other purpose. In traced code a plain `if` takes both, whatever it gives.
        let is_decided = !guard.ignored.is_empty()
            || reaches.iter().tuple_combinations().all(|(a, b)| !a.intersects(b));
        fault.needed = EnvSet::union_of(&reaches);
        let binds_names =
            choice.tests.iter().any(|test| any_over_expr(test, |part: &Expr| part.is_named_expr()));
        // A branch that only raises may go if the release alone decides that nothing gets there.
        let may_raise = choice.has_refusal
            && (fault.needed != fault.kept
                || !choice.tests.iter().all(|test| reads_only_packages(&fault, test)));
        if !is_decided || binds_names || may_raise {
            return None;
        }

        let universe = self.timeline.universe();
        let newest = EnvSet::of(
            universe.count(&EnvSet::ALL),
            &[universe.indexes(&fault.needed).next_back()?],
        );
        let meanings =
            choice.branches.iter().map(|branch| self.meaning(&fault, &choice, *branch, &newest));
        let meanings: Vec<Vec<Stmt>> = meanings.collect::<Option<_>>()?;
        if !meanings
            .iter()
            .map(|body| body.iter().map(ComparableStmt::from).collect_vec())
            .all_equal()
        {
            return None;
        }
        // Of branches that need as much repair, the longer says more, such as a result type.
        let repairable = choice
            .branches
            .iter()
            .filter_map(|branch| Some((self.repairs_needed(&fault, *branch)?, *branch)));
        let (_, kept) =
            repairable.min_by_key(|(repairs, branch)| (*repairs, Reverse(branch.len())))?;
        let edit = choice.unwrapped(self.editor(module), kept)?;
        self.commit(
            &fault,
            vec![edit],
            "a test of the release is gone, since its branches do the same".into(),
        );
        Some(())
    }

    /// The branch as it would be written for one release.
    fn meaning(
        &mut self,
        fault: &Fault<'a>,
        choice: &Choice<'a>,
        branch: TextRange,
        release: &EnvSet,
    ) -> Option<Vec<Stmt>> {
        let nodes = Nodes::of(choice.block);
        let mut text = self.translated(fault, &nodes, branch, release);
        let indent = self
            .editor(fault.module)
            .margins(branch)
            .0
            .replace(|letter: char| !letter.is_whitespace(), " ");
        if choice.is_expression {
            text = format!("({text})");
        }
        let code = if indent.is_empty() {
            format!("if 1:\n {}", text.replace('\n', "\n "))
        } else {
            format!("if 1:\n{indent}{text}")
        };
        Some(syntax::parse(&code).ok()?.into_iter().collect())
    }

    /// The text of `range`, with each name, import and call of the packages in a standard form.
    fn translated(
        &mut self,
        fault: &Fault<'a>,
        nodes: &Nodes<'a>,
        range: TextRange,
        release: &EnvSet,
    ) -> String {
        let imports = nodes
            .statements
            .iter()
            .filter(|statement| statement.is_import_from_stmt())
            .map(|statement| (statement.range(), Err(*statement)));
        let parts = nodes
            .expressions
            .iter()
            .map(|expression| (expression.range(), Ok(*expression)))
            .chain(imports);
        let parts = parts
            .filter(|(own, _)| range.contains_range(*own))
            .sorted_by_key(|(own, _)| (own.start(), Reverse(own.end())));
        let (source, mut text, mut copied) =
            (&fault.file.source.text, String::new(), range.start());
        for (own, part) in parts {
            let standard = match part {
                _ if own.start() < copied => continue,
                Ok(expression) => self.standard_form(fault, nodes, expression, release),
                Err(statement) => {
                    let bindings = aliases(statement).iter().map(|alias| {
                        let symbol = fault.index.uses_at(alias.name.range).last()?.symbol;
                        Some(format!("{} = {}", bound_name(alias), self.identity(symbol, release)?))
                    });
                    bindings.collect::<Option<Vec<_>>>().map(|bindings| bindings.join("; "))
                }
            };
            if let Some(standard) = standard {
                text = text + &source[TextRange::new(copied, own.start())] + &standard;
                copied = own.end();
            }
        }
        text + &source[TextRange::new(copied, range.end())]
    }

    fn standard_form(
        &mut self,
        fault: &Fault<'a>,
        nodes: &Nodes<'a>,
        expression: &'a Expr,
        release: &EnvSet,
    ) -> Option<String> {
        let Expr::Call(syntax) = expression else {
            let at = fault.index.uses_at(expression.range()).iter().find(|at| {
                matches!(at.kind, UseKind::Read) && at.site.range == expression.range()
            })?;
            return self
                .identity(at.symbol, release)
                .filter(|_| !self.timeline[at.symbol].is_member);
        };
        let (symbol, call) = fault.call_at(syntax.func.range())?;
        let written = self.written(&fault.at(symbol, syntax.func.range()), call).ok()?;
        let convention = written
            .callee
            .conventions(&written.given, release)
            .ok()?
            .into_iter()
            .exactly_one()
            .ok();
        let mut passed = Vec::new();
        for (name, value) in written
            .given
            .iter()
            .zip_eq(arguments(syntax).filter(|values| values.len() == written.given.len())?)
        {
            if let Some(target) =
                convention.as_ref().map_or(Some(*name), |known| known.target_of(name))
            {
                passed.push(format!(
                    "{target}={}",
                    self.translated(fault, nodes, value.range(), release)
                ));
            }
        }
        let callee = self.translated(fault, nodes, syntax.func.range(), release);
        Some(format!("{callee}({})", passed.iter().sorted().join(", ")))
    }

    /// A string that is equal for the names that stand for one thing in a release.
    fn identity(&mut self, symbol: SymbolId, release: &EnvSet) -> Option<String> {
        let timeline = self.timeline;
        let successor = self.substitutes(symbol, release).ok().and_then(|all| all.first().copied());
        let successor = successor.filter(|new| timeline.distinct_classes(symbol, *new).is_empty());
        let current = &timeline[successor.unwrap_or(symbol)];
        let (_, object) = restricted(&current.objects, release).next()?;
        Some(format!("{:?}", object.key().map_or(current.path.as_str(), |key| key)))
    }

    /// How many uses in a branch need a repair to serve every release. `None` if one has none.
    fn repairs_needed(&mut self, fault: &Fault<'a>, branch: TextRange) -> Option<usize> {
        let mut count = 0;
        for at in fault.index.uses_within(branch) {
            let own = fault.at(at.symbol, at.site.range);
            let symbol = &self.timeline[at.symbol];
            match at.call() {
                Some(call)
                    if self.timeline.rejecting(at.symbol, &call.shape).intersects(&own.needed) =>
                {
                    let written = self.written(&own, call).ok()?;
                    self.adapter_for(&own, &written).ok()?;
                }
                None if symbol.absent.intersects(&own.needed) => {
                    self.choose_successor(&own).ok()?;
                }
                _ => continue,
            }
            count += 1;
        }
        Some(count)
    }
}

/// Whether every name in a test is a builtin, or is imported from the packages.
fn reads_only_packages(fault: &Fault, test: &Expr) -> bool {
    !any_over_expr(test, |part: &Expr| {
        let Expr::Name(name) = part else { return false };
        let imports = fault.index.imports_of(&name.id);
        let is_ours = |import: &&Stmt| {
            absolute_imports(import).any(|path| Package::from_path(path).is_some())
        };
        fault.index.times_bound(&name.id) != imports.len() || !imports.iter().all(is_ours)
    })
}
