//! Tests of the architecture. Nothing here acts unless the universe spans declared architectures.
//!
//! What cannot be evaluated is recognised by its name, and becomes opaque, so that the code under
//! it is in doubt.

use ruff_python_ast::{CmpOp, Expr, ExprCall, ExprDict, Stmt, StmtClassDef};
use ruff_text_size::{Ranged, TextRange};

use super::frame::Frame;
use super::{Activity, Interpreter, Reading};
use crate::analysis::Node;
use crate::analysis::definitions::{ClassId, FunctionId};
use crate::analysis::model::dsl::target;
use crate::analysis::model::hardware::{self, per_target};
use crate::analysis::targeting::{Comparison, Pin};
use crate::analysis::uses::Doubt;
use crate::analysis::value::{Atom, Truth, Value};
use crate::arch::names;
use crate::gpu::Arch;
use crate::packages::EnvSet;

/// The last name in `a.b`, `a.b(...)` and `a["b"]`.
fn last_name(expression: &Expr) -> &str {
    match expression {
        Expr::Name(name) => &name.id,
        Expr::Attribute(node) => &node.attr,
        Expr::Call(node) => last_name(&node.func),
        Expr::Subscript(node) => {
            node.slice.as_string_literal_expr().map_or("", |key| key.value.to_str())
        }
        _ => "",
    }
}

fn among(listed: &[Arch]) -> impl Fn(Arch) -> bool {
    |gpu| listed.iter().any(|one| one.capability() == gpu.capability())
}

impl<'a> Interpreter<'a> {
    pub(super) fn is_targeting(&self) -> bool {
        self.timeline.universe().spans_targets()
    }

    /// Adds what an expression's spelling says about the architecture to what its value does.
    pub(super) fn refine(&mut self, expression: &'a Expr, value: Value, before: Activity) -> Value {
        let name = last_name(expression);
        let known = target::asked(self.timeline, expression);
        let known = known.or_else(|| self.inquire(expression.as_call_expr()?, &value));
        if let Some(known) = known {
            // It was written for a machine with a GPU, where a handler around it does not run.
            self.activity = Activity { decisions: self.activity.decisions, ..before };
            return known;
        }
        match expression {
            Expr::Name(_) | Expr::Attribute(_) | Expr::Subscript(_) => self.named(name, value),
            // `os.environ.get("ARCH")` and `getattr(self, "arch", None)`.
            Expr::Call(call) if ["get", "getenv", "getattr"].contains(&name) => {
                let key = call.arguments.args.iter().find_map(Expr::as_string_literal_expr);
                self.named(key.map_or("", |key| key.value.to_str()), value)
            }
            Expr::Call(call) if name == "startswith" && value == Value::UNKNOWN => {
                let prefix = call.arguments.args.first().map(|first| self.declaration(first));
                self.tested_against(prefix.as_slice(), value)
            }
            _ => value,
        }
    }

    /// Whatever is held against the name of a GPU has to do with the architecture.
    pub(super) fn tested_against<'v>(
        &self,
        operands: impl IntoIterator<Item = &'v Value>,
        result: Value,
    ) -> Value {
        let is_gate = self.is_targeting()
            && result == Value::UNKNOWN
            && operands.into_iter().any(|operand| operand.any(hardware::spells_gpu));
        if is_gate { Atom::Opaque.into() } else { result }
    }

    /// A variable that is named for the architecture has something to do with it.
    pub(super) fn named(&self, name: &str, value: Value) -> Value {
        if !self.is_targeting() || !names::is_architectural(name) {
            return value;
        }
        match value.one() {
            Some(atom) if self.is_vague(atom) => Atom::Opaque.into(),
            Some(atom) => {
                let is_constant = hardware::is_telling(atom);
                value.probed(is_constant)
            }
            // `is_sm90 = major == 9 and enabled` has been evaluated as far as it can be.
            None if value.is_flag() => value,
            None => value.map(|atom| if self.is_vague(atom) { Atom::Opaque } else { atom.clone() }),
        }
    }

    fn is_vague(&self, atom: &Atom) -> bool {
        matches!(atom, Atom::Unknown | Atom::Truthy | Atom::Choice(_))
            || atom.symbol().is_some_and(|id| self.timeline[id].is_member)
    }

    /// What a call that asks about the GPU gives, if following it has not told.
    fn inquire(&mut self, call: &'a ExprCall, value: &Value) -> Option<Value> {
        let name = last_name(&call.func);
        let owner = call.func.as_attribute_expr().map(|method| last_name(&method.value));
        if (owner, name) == (Some("cuda"), "is_available") {
            return Some(Atom::Bool(true).into());
        } else if !hardware::is_inquiry(name) {
            return None;
        } else if value.any(|atom| !self.is_vague(atom) && *atom != Atom::Opaque) {
            return value.depends_on_packages.then(|| self.named(name, value.clone()));
        }
        let first = call.arguments.iter_source_order().next();
        let argument = first.map(|first| self.declaration(first.value()));
        let argument = argument.as_ref().and_then(Value::one);
        let answer =
            per_target(self.timeline.universe(), |gpu| hardware::inquiry(name, argument, gpu));
        if !name.starts_with("has_") && answer.any(|atom| *atom == Atom::Bool(false)) {
            let matched = answer.select(|atom| *atom != Atom::Bool(false));
            self.note_comparison(call.range(), matched, false);
        }
        Some(answer)
    }

    /// What a helper that is named for the architecture finds out. An override or a fallback that
    /// it may return instead stands for the same GPU.
    pub(super) fn discovered(
        &self,
        frame: &Frame,
        id: FunctionId,
        joined: &Value,
    ) -> Option<Value> {
        if !self.is_targeting() || !hardware::is_inquiry(&self.program[id].name) {
            return None;
        }
        let mut parts = Vec::new();
        let mut rest = EnvSet::ALL;
        for end in frame.returns.iter().rev().filter(|end| end.value.depends_on_packages) {
            let is_known = |atom: &Atom| !self.is_vague(atom) && *atom != Atom::Opaque;
            let known = end.value.select(is_known) & &end.path.reach & &rest;
            rest -= &known;
            parts.push((known, end.value.clone()));
        }
        (!rest.is_all()).then(|| Value::gather(parts.into_iter().chain([(rest, joined.clone())])))
    }

    /// A class's constant, such as `arch = 90`, holds unless a subclass has its own.
    pub(super) fn class_constant(
        &self,
        class: ClassId,
        name: &str,
        value: &Value,
    ) -> Option<Value> {
        value.one().filter(|atom| hardware::is_telling(atom))?;
        (self.is_targeting() && names::holds_architecture(name)).then(|| {
            if self.program.is_overridden(class, name) {
                Atom::Opaque.into()
            } else {
                value.clone().probed(true)
            }
        })
    }

    /// Such a constant also says which GPUs callers outside the project choose the class for.
    pub(super) fn note_class_family(&mut self, syntax: &'a StmtClassDef, node: Node) {
        if !self.is_targeting() || self.reading != Reading::Code {
            return;
        }
        for statement in &syntax.body {
            let (target, value) = match statement {
                Stmt::Assign(one) => (&one.targets[0], Some(&one.value)),
                Stmt::AnnAssign(one) => (&*one.target, one.value.as_ref()),
                _ => continue,
            };
            let Some(value) = value.filter(|_| names::holds_architecture(last_name(target))) else {
                continue;
            };
            if let Some(family) = self.declaration(value).one().and_then(hardware::family) {
                let envs = self.timeline.universe().with_targets(|arch| arch.family() != family);
                let test = Some(self.doubt_source(statement.range()));
                self.record.gates.presumptions.push((node, Doubt { envs, test }));
            }
        }
    }

    /// Where each value of a table such as `{90: Hopper, 100: Blackwell}` may be chosen.
    pub(super) fn table_rows(&mut self, table: &'a ExprDict) -> Option<Vec<EnvSet>> {
        let keys = table.items.iter().filter(|_| self.is_targeting()).map(|item| item.key.as_ref());
        let keys: Vec<&Expr> =
            keys.collect::<Option<_>>().filter(|keys: &Vec<_>| keys.len() > 1)?;
        let keys: Vec<Atom> = keys
            .into_iter()
            .map(|key| self.declaration(key).one().cloned())
            .collect::<Option<_>>()?;
        let universe = self.timeline.universe();
        // A number such as 120 may stand for its family, but a pair is one capability.
        let pair = |key: &Atom| hardware::capability(key).filter(|_| key.items().is_some());
        if let Some(listed) = keys.iter().map(pair).collect::<Option<Vec<_>>>() {
            self.note_comparison(table.range, universe.with_targets(among(&listed)), false);
        }
        let row = |key| {
            let family = hardware::family(key)?;
            Some(universe.with_targets(|arch| arch.family() == family))
        };
        keys.iter().map(row).collect()
    }

    pub(super) fn in_row(&mut self, row: &EnvSet, value: &'a Expr) -> Value {
        let chosen =
            Truth { yes: row.clone(), no: !row, opaque: EnvSet::EMPTY, depends_on_packages: true };
        self.on_side(&chosen, true, value.range(), |this| this.expression(value))
    }

    /// Settles one link of a comparison, and notes which architectures it picks out.
    pub(super) fn gate(
        &mut self,
        range: TextRange,
        subject: &Expr,
        operator: CmpOp,
        [left, right]: [&Value; 2],
        result: Value,
    ) -> Value {
        let name = last_name(subject);
        let is_membership = matches!(operator, CmpOp::In | CmpOp::NotIn);
        let constants = match right.one() {
            Some(list) if is_membership => list.items().unwrap_or_default(),
            one => one.map_or(&[][..], std::slice::from_ref),
        };
        let is_major = |atom: &Atom| matches!(atom, Atom::Int(n) if hardware::MAJORS.contains(n));
        let is_family = name.ends_with("major") && constants.iter().any(is_major);
        // Kernels make do with clusters of one where the GPU has none.
        let is_cluster = name.contains("cluster") && constants == [Atom::Int(1)];
        if (is_family || is_cluster) && result == Value::UNKNOWN {
            return Atom::Opaque.into();
        } else if !left.depends_on_packages && !right.depends_on_packages {
            return result;
        }

        let equal = if is_membership { CmpOp::In } else { CmpOp::Eq };
        let is_upper_bound = matches!(operator, CmpOp::LtE | CmpOp::Gt);
        if left.one() == Some(&Atom::Opaque) && names::holds_architecture(name) {
            let listed: Vec<Arch> = constants.iter().filter_map(hardware::capability).collect();
            if !matches!(operator, CmpOp::Lt | CmpOp::GtE) {
                let matched = self.timeline.universe().with_targets(among(&listed));
                self.note_comparison(range, matched, operator == CmpOp::Gt);
            }
        } else if result.one().is_none() {
            let matched = self.compare(equal, left, right).select(|atom| *atom == Atom::Bool(true));
            // In `100 <= arch`, the bound is a lower one.
            let is_ordering = is_upper_bound || matches!(operator, CmpOp::Lt | CmpOp::GtE);
            if !is_ordering || is_upper_bound == left.one().is_none() {
                self.note_comparison(range, matched, matches!(operator, CmpOp::Gt | CmpOp::Lt));
            }
        }
        if is_membership
            && left.depends_on_packages
            && left.parts().all(|(_, atom)| hardware::is_telling(atom))
        {
            return result.map(|atom| if atom.is_unknown() { Atom::Opaque } else { atom.clone() });
        }
        result
    }

    /// Whether raising under a test that could not be evaluated may be what keeps an architecture
    /// away. Kernels check many options that the architecture has a say in, which is no gate unless
    /// the test names the architecture, asks what is supported, or is one answer that may stand for it.
    pub(super) fn may_turn_away(&self, doubt: &Doubt) -> bool {
        let Some(gate) = doubt.test.filter(|_| self.is_targeting()) else { return true };
        let text = &self.program.project.file(gate.module).source.text[gate.range];
        let is_inside = |letter: char| letter.is_alphanumeric() || letter == '_';
        let is_named = |name: &str| {
            hardware::is_inquiry(name) && !name.contains("use_")
                || name.ends_with("major")
                || names::asks_for_support(name)
        };
        let is_answer = text.trim_start_matches("not ").chars().all(is_inside);
        is_answer || text.split(|letter| !is_inside(letter)).any(is_named)
    }

    /// Notes a condition that the packages alone do not decide.
    pub(super) fn note_test(&mut self, range: TextRange, truth: &Truth) {
        if self.is_targeting() && self.reading == Reading::Code && truth.depends_on_packages {
            let universe = self.timeline.universe();
            let is_even = |side: &EnvSet| universe.targets().all(|(_, own)| side.intersects(&own));
            if !(is_even(&truth.yes) && is_even(&truth.no) && truth.opaque.is_empty()) {
                self.record.gates.tests.push((self.module(), range));
            }
            self.note_flavored_gate(range, truth);
        }
    }

    pub(super) fn note_comparison(&mut self, range: TextRange, matched: EnvSet, is_beyond: bool) {
        if self.is_targeting() && self.reading == Reading::Code && !matched.is_empty() {
            let site = self.site(&EnvSet::ALL, range);
            self.record.gates.comparisons.push(Comparison { site, matched, is_beyond });
        }
    }

    /// Notes a `cute.compile` whose options name a target.
    pub(super) fn note_pin(&mut self, call: &'a ExprCall, kernel: &Atom, range: TextRange) {
        let kernel = match kernel {
            Atom::Instance(class) | Atom::Method(_, class) => {
                self.program.node_of(&Atom::Class(*class))
            }
            other => self.program.node_of(other),
        };
        for option in target::options(call) {
            for (envs, atom) in self.declaration(option).parts() {
                if let Some(target) = target::pinned(atom) {
                    let site = self.site(envs, range);
                    self.record.gates.pins.push(Pin { site, kernel, target });
                }
            }
        }
    }
}
