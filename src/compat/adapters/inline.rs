//! Writes an adapter into the file that needs it, where no generated module is sure to be importable.
//!
//! From then on it is the project's own code. It needs no helper. What the top of the file does not
//! import, a function imports when it is called, so that it suits a file that loads the DSL lazily.

use itertools::Itertools;

use super::render::{
    argument_list, binding, bracketed, comment, heading, parameter_list, raised_by,
};
use super::{Adapter, Branch, Resolved, Test};
use crate::api::{SymbolId, Timeline};
use crate::check::Checked;
use crate::compat::imports::{import_statement, split_last};
use crate::compat::plan::Fault;
use crate::packages::Package;

/// The code that binds the adapter's name in the fault's file, with the comment that explains it.
pub(in crate::compat) fn code(
    checked: &Checked,
    fault: &Fault,
    adapter: &Adapter,
    resolved: &Resolved,
) -> String {
    let timeline = &checked.timeline;
    let code = match resolved {
        Resolved::Chain(chain) if fault.replays_imports(timeline) => {
            format!("import importlib\n\n{}", lookups(timeline, &adapter.name, chain, 0))
        }
        Resolved::Chain(chain) => attempts(timeline, &adapter.name, chain, 0),
        Resolved::Call(branches) => function(timeline, fault, adapter, branches),
    };
    comment(&heading(checked, adapter, resolved)) + code.trim_end()
}

fn attempts(timeline: &Timeline, name: &str, chain: &[SymbolId], indent: usize) -> String {
    let (first, rest) = (chain[0], &chain[1..]);
    if rest.is_empty() {
        return binding(timeline, first, name, indent);
    }
    // Some releases cannot trace a file that has a tuple after a top-level `except`.
    let caught = match &raised_by(timeline, first)[..] {
        [only] => only.to_string(),
        _ => "Exception".into(),
    };
    let margin = " ".repeat(indent);
    let attempt = binding(timeline, first, name, indent + 4);
    format!(
        "{margin}try:\n{attempt}{margin}except {caught}:\n{}",
        attempts(timeline, name, rest, indent + 4)
    )
}

/// A chain with no import statement of the packages, which a preprocessor could run again.
fn lookups(timeline: &Timeline, name: &str, chain: &[SymbolId], indent: usize) -> String {
    let (module, inner) = timeline.module_of(chain[0]);
    let value = if timeline[chain[0]].is_module() {
        format!("importlib.import_module(\"{module}.{inner}\")")
    } else {
        format!("importlib.import_module(\"{module}\").{inner}")
    };
    let margin = " ".repeat(indent);
    if chain.len() == 1 {
        return format!("{margin}{name} = {value}\n");
    }
    let rest = lookups(timeline, name, &chain[1..], indent + 4);
    format!("{margin}try:\n{margin}    {name} = {value}\n{margin}except Exception:\n{rest}")
}

fn function(timeline: &Timeline, fault: &Fault, adapter: &Adapter, branches: &[Branch]) -> String {
    let parameters = adapter
        .parameters
        .iter()
        .flatten()
        .map(|parameter| parameter.name.to_string())
        .collect_vec();
    let mut imports = Vec::new();
    let mut import = |module: &str| {
        let last = split_last(module).1;
        let local = if parameters.iter().any(|name| name == last) {
            format!("{last}_module")
        } else {
            last.into()
        };
        if !fault.imports_as(module, &local) {
            imports.push(import_statement(module, &local));
        }
        local
    };

    let mut body = String::new();
    if adapter.lowers {
        let dsl = import(Package::DSL.module());
        let lines = [
            "    # In traced code, the DSL does this for each call of an MLIR operation.\n".into(),
            "    def lower(value):\n".into(),
            format!(
                "        return value.ir_value() if isinstance(value, {dsl}.Numeric) else value\n\n"
            ),
        ];
        let lowered = parameters.iter().map(|name| format!("    {name} = lower({name})\n"));
        body.extend(lines.into_iter().chain(lowered));
        body += "    kwargs = {name: lower(value) for name, value in kwargs.items()}\n";
    }
    let mut has_parameters = false;
    for (at, branch) in branches.iter().enumerate() {
        let (module, inner) = timeline.module_of(branch.callee);
        let callee = format!("{}.{inner}", import(&module));
        let later = &branches[at + 1..];
        match &branch.test {
            _ if later.is_empty() => {}
            Test::Exists => {
                let (owner, name) = split_last(&callee);
                body.extend([format!("    if hasattr({owner}, \"{name}\"):\n")]);
            }
            Test::Takes(names) => {
                if !std::mem::replace(&mut has_parameters, true) {
                    body.extend([format!(
                        "    parameters = inspect.signature({callee}).parameters\n"
                    )]);
                }
                let is_shared = |name: &str| {
                    later.iter().all(|other| match &other.test {
                        Test::Takes(theirs) => theirs.iter().any(|their| **their == *name),
                        Test::Exists => false,
                    })
                };
                let mut telling = names
                    .iter()
                    .filter(|name| !is_shared(name))
                    .map(|name| format!("\"{name}\" in parameters"));
                body.extend([format!("    if {}:\n", telling.join(" and "))]);
            }
        }
        let arguments = argument_list(branch, || import(Package::DSL.module()));
        body += &bracketed(
            if later.is_empty() { 4 } else { 8 },
            &format!("return {callee}("),
            &arguments,
            ")",
        );
    }

    let packages = imports.iter().sorted_by_key(|line| (line.starts_with("from"), *line)).dedup();
    let mut packages = packages.map(|line| format!("    {line}\n")).join("");
    if !packages.is_empty() {
        packages.push('\n');
    }
    let standard = if has_parameters { "    import inspect\n\n" } else { "" };
    let head = bracketed(0, &format!("def {}(", adapter.name), &parameter_list(adapter, ""), "):");
    format!("{head}{standard}{packages}{body}")
}
