//! Repairs a call that does not bind: by arguments that suit every release, or else by an adapter.

use itertools::Itertools;
use ruff_python_ast::{Expr, ExprCall};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::strings::arguments;
use crate::analysis::Call;
use crate::api::{Link, SymbolId};
use crate::compat::adapters::convention::{Callee, Convention, Supply};
use crate::compat::adapters::template::Rewrite;
use crate::compat::adapters::{Adapter, is_literal};
use crate::compat::editor::Edit;
use crate::compat::plan::{Fault, Plan, Refusal, Repaired};
use crate::packages::{EnvSet, Package};
use crate::snapshots::{CallShape, Kind, Parameter, Signature};
use crate::syntax::absolute_imports;

/// A call, as the file has it and as it was meant.
pub(super) struct Written<'a> {
    pub(super) call: &'a Call,
    pub(super) syntax: &'a ExprCall,
    pub(super) callee: Callee<'a>,
    /// The parameter that each argument is for.
    pub(super) given: Vec<&'a str>,
}

impl<'a> Plan<'a> {
    pub(super) fn written(
        &self,
        fault: &Fault<'a>,
        call: &'a Call,
    ) -> Result<Written<'a>, Refusal> {
        let syntax = fault.around.expression(1).and_then(|outer| outer.as_call_expr());
        let syntax =
            syntax.filter(|node| node.func.end() == fault.range.end() && call.partial.is_none());
        let syntax = syntax.ok_or("the call is made indirectly")?;
        let mut shapes =
            fault.index.uses_at(fault.range).iter().filter_map(|at| Some(&at.call()?.shape));
        if !shapes.all_equal() {
            return Err("the arguments that it spreads differ between releases".into());
        } else if !self.is_method(fault.symbol) {
            fault.require_fixed_meaning(&syntax.func)?;
        }
        let fits = |signature: &Signature| signature.bind(&call.shape).is_ok();
        let callee = Callee::find(self.timeline, fault.symbol, &self.checked.envs, fits);
        let callee = callee.ok_or("no release takes these arguments")?;
        let given = callee
            .given(&call.shape)
            .ok_or("it passes arguments that have no names to match them by")?;
        Ok(Written { call, syntax, callee, given })
    }

    pub(in crate::compat) fn repair_call(&mut self, fault: &Fault<'a>, call: &'a Call) -> Repaired {
        let written = self.written(fault, call)?;
        let Written { syntax, callee, given, .. } = &written;
        if let Some(edits) = self.rewritten(fault, syntax, callee, given, &call.shape) {
            let name = self.timeline[fault.symbol].short_path();
            self.commit(
                fault,
                edits,
                format!("`{name}` now gets arguments that every release takes"),
            );
            return Ok(());
        }
        self.apply_template(fault, &written)
            .unwrap_or_else(|| self.call_through_adapter(fault, &written))
    }

    pub(super) fn call_through_adapter(
        &mut self,
        fault: &Fault<'a>,
        written: &Written,
    ) -> Repaired {
        let adapter = self.adapter_for(fault, written)?;
        let reference = self.adapt(fault, adapter)?;
        let name = self.timeline[fault.symbol].short_path();
        let what = format!("`{name}` is now called through {}", reference.description);
        self.commit(fault, vec![(written.syntax.func.range(), reference.spelling)], what);
        Ok(())
    }

    pub(super) fn adapter_for(
        &mut self,
        fault: &Fault,
        written: &Written,
    ) -> Result<Adapter, Refusal> {
        let Written { call, callee, given, .. } = written;
        let symbol = &self.timeline[fault.symbol];
        let is_through_class = self.timeline.module_of(fault.symbol).1.contains('.');
        let is_spelled =
            self.timeline[self.timeline.dotted(&symbol.path)].present == symbol.present;
        if self.is_method(fault.symbol)
            || !is_spelled
            || is_through_class && !self.is_read_here(fault)
        {
            callee.conventions(given, &fault.needed)?;
            return Err(
                "the releases need different calls, and a method cannot be given an adapter".into(),
            );
        }
        let consumed = Rewrite::all(self.timeline, fault.symbol)
            .flat_map(|rewrite| rewrite.consumed())
            .collect_vec();
        let plain = self
            .timeline
            .callables(fault.symbol)
            .iter()
            .filter(|(_, callable)| callable.overloads.is_empty());
        let required = self.coverage.required(self.checked, fault.symbol);
        let conventions = callee
            .conventions(given, &(EnvSet::union_of(plain.map(|(envs, _)| envs)) & &required))?;
        let is_kept = |name: &str| {
            !consumed.contains(&name)
                && conventions.iter().all(|convention| convention.target_of(name) == Some(name))
        };
        let parameters = explicit_parameters(callee, given, &call.shape, is_kept);
        let lowers = call.is_traced && symbol.path.contains("._mlir.dialects.");
        let adapter = Adapter::for_call(&symbol.path, parameters, lowers);
        self.resolve(&adapter)?;
        Ok(adapter)
    }

    /// Whether it is reached through an object, or through one of the project's subclasses.
    fn is_method(&self, symbol: SymbolId) -> bool {
        let mut links =
            self.timeline.ancestry(symbol).filter_map(|id| self.timeline[id].parent.as_ref());
        self.timeline[symbol].is_member || links.any(|(_, link)| *link == Link::Subclass)
    }

    /// Whether the file spells the owner of the called name as a name of the packages. A method
    /// that is called on one of the project's subclasses must stay on that subclass.
    fn is_read_here(&self, fault: &Fault) -> bool {
        let owner = fault.dotted_name().ok().and_then(|name| name.as_attribute_expr());
        let class = self.timeline[fault.symbol].parent.as_ref().map(|(class, _)| *class);
        owner.is_some_and(|node| match &*node.value {
            Expr::Name(name) => fault
                .index
                .imports_of(&name.id)
                .iter()
                .flat_map(|import| absolute_imports(import))
                .any(|path| Package::from_path(path).is_some()),
            other => fault.index.uses_at(other.range()).iter().any(|at| Some(at.symbol) == class),
        })
    }

    /// Edits that make the call itself suit every release, if one form does.
    fn rewritten(
        &mut self,
        fault: &Fault,
        syntax: &ExprCall,
        callee: &Callee,
        given: &[&str],
        shape: &CallShape,
    ) -> Option<Vec<Edit>> {
        let (positional, keywords) = (&syntax.arguments.args, &syntax.arguments.keywords);
        let values = arguments(syntax)?;
        let binds_names = fault.file.source.text[syntax.range()].contains(":=");
        if binds_names || values.len() != given.len() || shape.star {
            return None;
        }
        // An argument that only repeats its default says nothing, and may go if it must.
        let text = &fault.file.source.text;
        let is_default = |at: usize| {
            let default = callee
                .written
                .parameter(given[at])
                .and_then(|parameter| parameter.default.as_deref());
            default.is_some_and(|default| {
                is_literal(default) && default == text[values[at].range()].replace('"', "'")
            })
        };
        let telling =
            (0..given.len()).filter(|at| !is_default(*at)).map(|at| given[at]).collect_vec();
        let only = |given: &[&str]| {
            callee.conventions(given, &fault.needed).ok()?.into_iter().exactly_one().ok()
        };
        let convention: Convention = only(given).or_else(|| only(&telling))?;
        if convention.passed.iter().any(|(_, supply)| !matches!(supply, Supply::Argument(_))) {
            return None;
        }

        let ranges = argument_ranges(syntax, text)?;
        let mut edits = self
            .editor(fault.module)
            .removals(&ranges, |at| convention.target_of(given[at]).is_none());
        let kept = (0..given.len()).filter_map(|at| Some((at, convention.target_of(given[at])?)));
        for (place, (at, target)) in kept.enumerate() {
            match at.checked_sub(positional.len()) {
                Some(keyword) if place < convention.unnamed => {
                    let name = keywords[keyword].arg.as_ref()?.range;
                    let rest = &text[name.end().into()..];
                    let sign = rest.len() - rest.trim_start_matches([' ', '=']).len();
                    edits.push((name.add_end(TextSize::of(&rest[..sign])), String::new()));
                }
                Some(keyword) if target != given[at] => {
                    edits.push((keywords[keyword].arg.as_ref()?.range, target.into()));
                }
                None if place >= convention.positional => {
                    edits.push((TextRange::empty(ranges[at].start()), format!("{target}=")));
                }
                _ => {}
            }
        }
        Some(edits)
    }
}

/// The text of each argument. `None` if one is in parentheses, which its range leaves out.
pub(super) fn argument_ranges(call: &ExprCall, text: &str) -> Option<Vec<TextRange>> {
    let ranges = call
        .arguments
        .args
        .iter()
        .map(Ranged::range)
        .chain(call.arguments.keywords.iter().map(Ranged::range))
        .collect_vec();
    let ends = [call.arguments.start() + TextSize::of('(')]
        .into_iter()
        .chain(ranges.iter().copied().map(TextRange::end));
    let mut gaps = ends.zip(&ranges).map(|(end, range)| text.get(end.into()..range.start().into()));
    gaps.all(|gap| {
        gap.is_some_and(|gap| {
            gap.lines().all(|line| !line.split('#').next().unwrap_or("").contains('('))
        })
    })
    .then_some(ranges)
}

/// The parameters that an adapter must name. The others pass through `**kwargs` as they are.
fn explicit_parameters(
    callee: &Callee,
    given: &[&str],
    shape: &CallShape,
    is_kept: impl Fn(&str) -> bool,
) -> Vec<Parameter> {
    let mut explicit = Vec::new();
    for (at, parameter) in
        callee.written.parameters.iter().enumerate().filter(|(_, one)| !one.is_variadic())
    {
        let is_leading =
            parameter.is_positional() && (at < shape.positional || parameter.default.is_none());
        if is_leading || given.contains(&&*parameter.name) && !is_kept(&parameter.name) {
            explicit.push(Parameter {
                name: parameter.name.clone(),
                kind: if is_leading { Kind::PositionalOrKeyword } else { Kind::KeywordOnly },
                default: parameter
                    .default
                    .clone()
                    .filter(|default| !is_leading && is_literal(default)),
                annotation: None,
            });
        }
    }
    explicit
}
