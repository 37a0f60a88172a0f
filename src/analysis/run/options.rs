//! The options of `cute.compile` with which the DSL uses another package.
//!
//! ```python
//! cute.compile(launch, x, options="--enable-tvm-ffi")
//! cute.compile(launch, x, options=f"--enable-tvm-ffi --opt-level {level}")
//! cute.compile[cute.EnableTVMFFI](launch, x)
//! ```

use ruff_python_ast::{Expr, ExprCall};
use ruff_text_size::{Ranged, TextRange};

use super::Interpreter;
use crate::analysis::uses::DoubtSource;
use crate::analysis::value::{Arguments, Atom};
use crate::analysis::{Reason, UseKind};
use crate::api::SymbolId;
use crate::packages::EnvSet;
use crate::snapshots::witnessed;

impl Interpreter<'_> {
    /// `node` is a call of `cute.compile`, which is the symbol, and `range` is its name.
    pub(super) fn record_options(
        &mut self,
        envs: &EnvSet,
        node: &ExprCall,
        symbol: SymbolId,
        arguments: &Arguments,
        range: TextRange,
    ) {
        let (text, given) = (self.text(), arguments.keyword("options"));
        let written = node.arguments.find_keyword("options").map(|keyword| &keyword.value);
        for option in witnessed::TABLE.option.values() {
            let flag = option.flag.as_str();
            let is_spelled = text[node.func.range()].contains(&option.class)
                || written.is_some_and(|it| always_has(it, flag));
            let has_flag = |atom: &Atom| atom.as_text().is_some_and(|it| it.contains(flag));
            let passing = match given {
                _ if is_spelled => EnvSet::ALL,
                // Both branches of an ordinary condition can run.
                Some(value) if written.is_some_and(|it| a_branch_has(it, flag)) => {
                    value.select(|atom| has_flag(atom) || *atom == Atom::Unknown)
                }
                Some(value) => value.select(has_flag),
                None => EnvSet::EMPTY,
            };
            if let Some(passing) = (envs & &passing).non_empty() {
                self.record_use(&passing, range, symbol, UseKind::Option(option));
            }

            let unknown = given.map(|value| value.select(|atom| atom.as_text().is_none()));
            let unknown = (unknown.unwrap_or_default() - &passing) & envs;
            if !unknown.is_empty() && text.contains(flag) {
                let source =
                    DoubtSource { module: self.module(), range, reason: Reason::UnknownOptions };
                let doubt = self.flow.doubt.clone();
                self.flow.doubt.raise(&unknown, source);
                self.record_use(&unknown, range, symbol, UseKind::Option(option));
                self.flow.doubt = doubt;
            }
        }
    }
}

/// Whether it is a string with the flag in its fixed text.
fn always_has(options: &Expr, flag: &str) -> bool {
    match options {
        Expr::StringLiteral(node) => node.value.to_str().contains(flag),
        Expr::FString(node) => {
            let parts = node.value.elements().filter_map(|part| part.as_literal());
            let plain = node.value.literals().map(|part| &part.value);
            parts.map(|part| &part.value).chain(plain).any(|text| text.contains(flag))
        }
        _ => false,
    }
}

fn a_branch_has(options: &Expr, flag: &str) -> bool {
    let conditional = options.as_if_expr();
    conditional.is_some_and(|node| always_has(&node.body, flag) || always_has(&node.orelse, flag))
}
