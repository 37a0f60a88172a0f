//! Writes the generated module, laid out as `ruff format` would.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::convention::Supply;
use super::{Adapter, Branch, Resolved, Test};
use crate::api::{SymbolId, Timeline};
use crate::check::Checked;
use crate::compat::imports::{import_statement, split_last};
use crate::packages::{EnvSet, Package, covered};
use crate::project::generated::MARK;
use crate::range;
use crate::snapshots::{Exception, Kind, Parameter};

/// The formatter's default. A line that is broken here ends in a comma, which keeps it broken
/// under a wider setting too.
const WIDTH: usize = 88;

const TAKES: &str = "\
def _takes(function: Callable[..., Any], *names: str) -> bool:
    parameters = inspect.signature(function).parameters
    return all(name in parameters for name in names)
";

const UNSUPPORTED: &str = "\
def _unsupported(symbol: str, *packages: str) -> ImportError:
    installed = \" and \".join(f\"{name} {version(name)}\" for name in packages)
    return ImportError(f\"no known form of {symbol} fits {installed}\")
";

pub(super) const LOWERING: &str = "_lowering";
const LOWERING_CODE: &str = "\
def _lowering(operation: Callable[..., Any]) -> Callable[..., Any]:
    \"\"\"Turns numbers into IR values, as the DSL does where traced code calls MLIR.\"\"\"

    def lower(value: Any) -> Any:
        return value.ir_value() if isinstance(value, cutlass.Numeric) else value

    def call(*args: Any, **kwargs: Any) -> Any:
        keywords = {name: lower(value) for name, value in kwargs.items()}
        return operation(*map(lower, args), **keywords)

    return call
";

pub(super) const HELPERS: [&str; 3] = [TAKES, UNSUPPORTED, LOWERING_CODE];

struct Writer<'a> {
    checked: &'a Checked,
    adapters: Vec<&'a Adapter>,
    /// The packages' modules that the adapters use, by the name that they get.
    modules: BTreeMap<String, String>,
    helpers: BTreeSet<&'static str>,
}

pub(super) fn module(checked: &Checked, resolved: &[(&Adapter, Resolved)]) -> String {
    let adapters = resolved.iter().map(|(adapter, _)| *adapter).collect_vec();
    let names = adapters.iter().map(|adapter| format!("\"{}\"", adapter.name)).collect_vec();
    let mut writer =
        Writer { checked, adapters, modules: BTreeMap::new(), helpers: BTreeSet::new() };
    let blocks = resolved.iter().map(|(adapter, resolved)| {
        let code = match resolved {
            Resolved::Chain(chain) => writer.chain(adapter, chain),
            Resolved::Call(branches) => writer.function(adapter, branches),
        };
        comment(&heading(checked, adapter, resolved)) + &code
    });
    let blocks = blocks.collect_vec();

    let code = writer.helpers.iter().map(ToString::to_string).chain(blocks).collect_vec();
    let docstring = format!(
        "\"\"\"Adapters between releases of the CuTe DSL and of quack.\n\n{MARK}\n\"\"\"\n"
    );
    let exports = (!names.is_empty()).then(|| bracketed(0, "__all__ = [", &names, "]"));
    let head =
        [docstring].into_iter().chain(writer.imports(&code.concat())).chain(exports).join("\n");
    [head].into_iter().chain(code).join("\n\n")
}

/// One sentence on what differs between the releases. It starts with the name that the adapter
/// stands for, which is how a later run learns that.
pub(super) fn heading(checked: &Checked, adapter: &Adapter, resolved: &Resolved) -> String {
    let (timeline, path) = (&checked.timeline, &adapter.path);
    let old = timeline.dotted(path);
    let releases = |envs: &EnvSet, symbol: SymbolId| {
        let package = timeline[symbol].package();
        match (envs & &checked.repairable()).non_empty() {
            Some(in_range) => checked.describe(&in_range, package),
            None => range::describe(timeline.universe(), envs, &EnvSet::ALL, package),
        }
    };
    match resolved {
        Resolved::Chain(chain) if chain[..] == [old] => format!("`{path}` is in every release."),
        Resolved::Chain(chain) if chain[0] == old => {
            format!("`{path}` is only in {}.", releases(&timeline[old].present, old))
        }
        Resolved::Chain(chain) => {
            let first = &timeline[chain[0]];
            format!("`{path}` is `{}` in {}.", first.path, releases(&first.present, chain[0]))
        }
        Resolved::Call(branches) => {
            let mut forms = branches.iter().map(|branch| {
                let other = (branch.callee != old)
                    .then(|| format!(" as `{}`", timeline[branch.callee].short_path()));
                let parameters = branch.parameters().join(", ");
                format!(
                    "({parameters}){} in {}",
                    other.unwrap_or_default(),
                    releases(&branch.envs, old)
                )
            });
            format!("`{path}` takes {}.", forms.join(", and "))
        }
    }
}

/// The adapter's parameters as a `def` lists them, each with this annotation.
pub(super) fn parameter_list(adapter: &Adapter, annotation: &str) -> Vec<String> {
    let mut list = Vec::new();
    for Parameter { name, kind, default, .. } in adapter.parameters.iter().flatten() {
        if *kind == Kind::KeywordOnly && !list.iter().any(|item| item == "*") {
            list.push("*".to_string());
        }
        let sign = if annotation.is_empty() { "=" } else { " = " };
        let default = default.as_ref().map(|text| format!("{sign}{}", text.replace('\'', "\"")));
        list.push(format!("{name}{annotation}{}", default.unwrap_or_default()));
    }
    list.push(format!("**kwargs{annotation}"));
    list
}

/// The arguments of a branch's call. `dsl` gives the name under which the DSL is imported.
pub(super) fn argument_list(branch: &Branch, mut dsl: impl FnMut() -> String) -> Vec<String> {
    let arguments = branch.passed.iter().enumerate().map(|(at, (target, supply))| {
        let value = match supply {
            Supply::Argument(name) => name.to_string(),
            Supply::TypeOf(name) => format!("{name}.type"),
            Supply::Scalar(name) => format!("{}.{name}.mlir_type", dsl()),
        };
        if at < branch.positional { value } else { format!("{target}={value}") }
    });
    arguments.chain(["**kwargs".into()]).collect()
}

/// The lines, indented by `indent`, that bind `name` to a symbol.
pub(super) fn binding(timeline: &Timeline, symbol: SymbolId, name: &str, indent: usize) -> String {
    let margin = " ".repeat(indent);
    let (module, inner) = timeline.module_of(symbol);
    let (top, rest) =
        inner.split_once('.').map_or((&*inner, None), |(top, rest)| (top, Some(rest)));
    let local = if rest.is_some() { format!("_{top}") } else { name.into() };
    let alias = if top == local { local.clone() } else { format!("{top} as {local}") };
    let mut code = format!("{margin}from {module} import {alias}\n");
    if code.len() > WIDTH + 1 {
        code = format!("{margin}from {module} import (\n{margin}    {alias},\n{margin})\n");
    }
    code + &rest.map(|rest| format!("\n{margin}{name} = {local}.{rest}\n")).unwrap_or_default()
}

/// What that binding raises where the symbol is missing. A module may raise on purpose.
pub(super) fn raised_by(timeline: &Timeline, symbol: SymbolId) -> Vec<Exception> {
    let is_attribute = timeline.module_of(symbol).1.contains('.');
    let modules = timeline.ancestry(symbol).map(|id| &timeline[id].raises);
    let deliberate = modules.filter(|raises| !covered(raises).is_empty()).flatten();
    let deliberate = deliberate
        .map(|(_, exception)| *exception)
        .filter(|exception| *exception != Exception::ModuleNotFound);
    let all = [Exception::Import].into_iter().chain(is_attribute.then_some(Exception::Attribute));
    all.chain(deliberate).sorted().dedup().collect()
}

/// One line if it fits, and else one item on each.
pub(super) fn bracketed(indent: usize, open: &str, items: &[String], close: &str) -> String {
    let margin = " ".repeat(indent);
    let line = format!("{margin}{open}{}{close}\n", items.join(", "));
    if line.len() <= WIDTH + 1 {
        return line;
    }
    let items = items.iter().format_with("", |item, f| f(&format_args!("{margin}    {item},\n")));
    format!("{margin}{open}\n{items}{margin}{close}\n")
}

pub(super) fn comment(text: &str) -> String {
    let options = textwrap::Options::new(WIDTH).initial_indent("# ").subsequent_indent("# ");
    textwrap::fill(
        text,
        options.word_splitter(textwrap::WordSplitter::NoHyphenation).break_words(false),
    ) + "\n"
}

impl Writer<'_> {
    /// The standard library's imports, then the packages', each group sorted as isort does.
    fn imports(&self, code: &str) -> impl Iterator<Item = String> {
        let standard = [
            ("inspect.signature(", "import inspect"),
            (": Callable[", "from collections.abc import Callable"),
            ("{version(", "from importlib.metadata import version"),
            (": Any", "from typing import Any"),
        ];
        let standard = standard
            .into_iter()
            .filter(|(sign, _)| code.contains(sign))
            .map(|(_, line)| line.to_string());
        let by_home = self.modules.iter().map(|(local, path)| {
            let (home, name) = split_last(path);
            (
                (
                    !home.is_empty(),
                    if home.is_empty() { name } else { home },
                    (local != name).then_some(name),
                ),
                (path, local),
            )
        });
        let packages = by_home.into_group_map().into_iter().sorted().map(
            |((is_from, home, renamed), modules)| match modules[..] {
                [_, _, ..] if is_from && renamed.is_none() => format!(
                    "from {home} import {}",
                    modules.iter().map(|(_, local)| local).join(", ")
                ),
                _ => import_statement(modules[0].0, modules[0].1),
            },
        );
        let groups = [standard.collect_vec(), packages.collect_vec()];
        groups.into_iter().filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n") + "\n")
    }

    /// An expression for a symbol, through its module.
    fn spell(&mut self, symbol: SymbolId) -> String {
        let (module, inner) = self.checked.timeline.module_of(symbol);
        format!("{}.{inner}", self.import(&module))
    }

    fn import(&mut self, module: &str) -> String {
        let last = split_last(module).1;
        let choices = [last.to_string(), module.replace('.', "_")];
        let is_taken = |local: &str| {
            let parameters =
                self.adapters.iter().flat_map(|adapter| adapter.parameters.iter().flatten());
            ["inspect", "version"].contains(&local)
                || self.adapters.iter().any(|adapter| adapter.name == local)
                || parameters.into_iter().any(|parameter| *parameter.name == *local)
                || self.modules.get(local).is_some_and(|other| other != module)
        };
        let local = choices[usize::from(is_taken(&choices[0]))].clone();
        self.modules.insert(local.clone(), module.into());
        local
    }

    fn refusal(&mut self, indent: usize, adapter: &Adapter, end: &str) -> String {
        self.helpers.insert(UNSUPPORTED);
        let packages = Package::all().filter(|package| {
            *package == Package::DSL || Package::from_path(&adapter.path) == Some(*package)
        });
        let arguments =
            [adapter.path.clone()].into_iter().chain(packages.map(|package| package.to_string()));
        bracketed(
            indent,
            "raise _unsupported(",
            &arguments.map(|text| format!("\"{text}\"")).collect_vec(),
            end,
        )
    }

    fn chain(&mut self, adapter: &Adapter, chain: &[SymbolId]) -> String {
        let timeline = &self.checked.timeline;
        if let [only] = chain {
            return format!("{} = {}\n", adapter.name, self.spell(*only));
        }
        let attempts = chain.iter().enumerate().map(|(depth, symbol)| {
            let margin = " ".repeat(4 * depth);
            let caught = match &raised_by(timeline, *symbol)[..] {
                [only] => only.to_string(),
                several => format!("({})", several.iter().join(", ")),
            };
            let attempt = binding(timeline, *symbol, &adapter.name, 4 * depth + 4);
            let end = if depth + 1 == chain.len() { " as error:" } else { ":" };
            format!("{margin}try:\n{attempt}{margin}except {caught}{end}\n")
        });
        attempts.collect_vec().concat() + &self.refusal(4 * chain.len(), adapter, ") from error")
    }

    fn function(&mut self, adapter: &Adapter, branches: &[Branch]) -> String {
        if let [only] = branches {
            return self.definition(0, adapter, only);
        }
        let mut code = String::new();
        for (at, branch) in branches.iter().enumerate() {
            let keyword = if at == 0 { "if" } else { "elif" };
            let (test, arguments) = match &branch.test {
                Test::Takes(names) => {
                    self.helpers.insert(TAKES);
                    let names = names.iter().map(|name| format!("\"{name}\""));
                    ("_takes", [self.spell(branch.callee)].into_iter().chain(names).collect_vec())
                }
                Test::Exists => {
                    let spelled = self.spell(branch.callee);
                    let (owner, name) = split_last(&spelled);
                    ("hasattr", vec![owner.into(), format!("\"{name}\"")])
                }
            };
            code += &bracketed(0, &format!("{keyword} {test}("), &arguments, "):");
            code += &["\n", &self.definition(4, adapter, branch), "\n"].concat();
        }
        code + "else:\n" + &self.refusal(4, adapter, ")")
    }

    fn definition(&mut self, indent: usize, adapter: &Adapter, branch: &Branch) -> String {
        let callee = self.spell(branch.callee);
        let arguments = argument_list(branch, || self.import(Package::DSL.module()));
        let mut code = String::new();
        if adapter.lowers {
            self.import(Package::DSL.module());
            self.helpers.insert(LOWERING_CODE);
            code = format!("{}@{LOWERING}\n", " ".repeat(indent));
        }
        let parameters = parameter_list(adapter, ": Any");
        code + &bracketed(indent, &format!("def {}(", adapter.name), &parameters, ") -> Any:")
            + &bracketed(indent + 4, &format!("return {callee}("), &arguments, ")")
    }
}
