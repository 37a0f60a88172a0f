//! Tells whether someone has edited a generated module, which writing it again would undo.
//!
//! The range that the module was made for is not recorded. So each piece of it is held against all
//! that could be generated for any release. Layout does not count, since formatters change it.

use itertools::Itertools;
use ruff_python_ast::comparable::ComparableStmt;
use ruff_python_ast::{ExceptHandler, Expr, Stmt};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::module::blocks;
use super::render::{self, HELPERS};
use super::{Adapter, Resolved, Test};
use crate::check::Checked;
use crate::packages::EnvSet;
use crate::project::File;
use crate::project::generated::Imported;
use crate::syntax::{self, Nodes, aliases};

/// The line of the first thing in the module that dslcheck would not have written.
pub(super) fn first(checked: &Checked, file: &File) -> Option<usize> {
    let (body, adapters) = (file.body(), blocks(file));
    let (helpers, nodes) = (parse(&HELPERS.concat()), Nodes::of(body));
    let docstring = render::module(checked, &[]);
    let is_generated = |statement: &Stmt| {
        if let Some((adapter, _)) =
            adapters.iter().find(|(_, own)| own.range() == statement.range())
        {
            return Possible::of(checked, adapter).includes(statement);
        }
        match statement {
            // An import that the module has no use for was added for another file's sake.
            Stmt::Import(_) | Stmt::ImportFrom(_) => Imported::all(statement)
                .all(|imported| nodes.reads(imported.local).next().is_some()),
            Stmt::Assign(node) => {
                let listed = node.value.as_list_expr().map(|list| list.elts.len());
                file.source.text[node.targets[0].range()] == *"__all__"
                    && listed == Some(adapters.len())
            }
            // Git may have checked it out with CRLF.
            Stmt::Expr(_) => file.source.text[statement.range()].lines().eq(docstring.lines()),
            _ => helpers.iter().any(|known| is_same(known, statement)),
        }
    };
    let code = body.iter().find(|statement| !is_generated(statement)).map(Ranged::start);
    let headed = adapters.iter().map(|(_, statement)| statement.start()).collect_vec();
    let offset = code.into_iter().chain(first_foreign_comment(file, &headed)).min()?;
    Some(file.source.line_of(offset.into()))
}

pub(super) fn is_same_but_for_layout(a: &str, b: &str) -> bool {
    fn comments(text: &str) -> impl Iterator<Item = &str> {
        text.lines().filter_map(|line| line.strip_prefix('#')).flat_map(str::split_whitespace)
    }
    // Sorting imports is a formatter's job too.
    let parts = |text: &str| -> (Vec<Stmt>, Vec<Stmt>) {
        parse(text).into_iter().partition(|statement| !aliases(statement).is_empty())
    };
    let imported = |imports: &[Stmt]| {
        let all = imports.iter().flat_map(Imported::all);
        all.map(|imported| (imported.path, imported.local.to_string())).sorted().collect_vec()
    };
    a == b || {
        let ((a_imports, a_code), (b_imports, b_code)) = (parts(a), parts(b));
        comments(a).eq(comments(b))
            && imported(&a_imports) == imported(&b_imports)
            && a_code.iter().map(ComparableStmt::from).eq(b_code.iter().map(ComparableStmt::from))
    }
}

fn parse(code: &str) -> Vec<Stmt> {
    syntax::parse(code).map(|body| body.into_iter().collect()).unwrap_or_default()
}

fn is_same(a: &Stmt, b: &Stmt) -> bool {
    ComparableStmt::from(a) == ComparableStmt::from(b)
}

/// The pieces that an adapter has for some release.
struct Possible<'a> {
    path: &'a str,
    /// Functions, imports and assignments.
    statements: Vec<Stmt>,
    /// The strings in each call of `_takes` or `hasattr`.
    tests: Vec<Vec<Box<str>>>,
    exceptions: Vec<String>,
}

impl<'a> Possible<'a> {
    fn of(checked: &Checked, adapter: &'a Adapter) -> Self {
        let (timeline, symbol) = (&checked.timeline, checked.timeline.dotted(&adapter.path));
        let (mut code, mut tests, mut exceptions) = (String::new(), Vec::new(), Vec::new());
        for envs in adapter.variants(timeline) {
            let Ok(Resolved::Call(branches)) = adapter.resolve_in(checked, &envs) else { continue };
            for branch in &branches {
                tests.push(vec![timeline[branch.callee].name().into()]);
                if let Test::Takes(names) = &branch.test {
                    tests.push(names.clone());
                }
            }
            code += &render::module(checked, &[(adapter, Resolved::Call(branches))]);
        }
        if adapter.parameters.is_none() {
            let later = timeline.replacements(symbol).map(|other| timeline.dotted(&other.path));
            let earlier = timeline.candidates(symbol, &EnvSet::ALL).flatten().collect_vec();
            for other in later.chain(earlier).chain([symbol]) {
                code += &render::binding(timeline, other, &adapter.name, 0);
                code += &render::module(checked, &[(adapter, Resolved::Chain(vec![other]))]);
                exceptions
                    .extend(render::raised_by(timeline, other).iter().map(ToString::to_string));
            }
        }
        Self { path: &adapter.path, statements: parse(&code), tests, exceptions }
    }

    fn includes(&self, statement: &Stmt) -> bool {
        let is_frame = match statement {
            Stmt::Raise(node) => {
                let strings = node
                    .exc
                    .as_ref()
                    .and_then(|raised| strings_in_call(raised, &["_unsupported"], 0));
                return strings.is_some_and(|strings| {
                    strings.first().is_some_and(|first| **first == *self.path)
                });
            }
            Stmt::If(node) => {
                let later = node.elif_else_clauses.iter().filter_map(|clause| clause.test.as_ref());
                let mut tests = later
                    .chain([&*node.test])
                    .map(|test| strings_in_call(test, &["_takes", "hasattr"], 1));
                tests.all(|strings| strings.is_some_and(|strings| self.tests.contains(&strings)))
            }
            Stmt::Try(node) => {
                let [ExceptHandler::ExceptHandler(handler)] = &node.handlers[..] else {
                    return false;
                };
                let Some(caught) = handler.type_.as_deref() else { return false };
                let classes = caught
                    .as_tuple_expr()
                    .map_or(std::slice::from_ref(caught), |tuple| &tuple.elts);
                let mut names = classes
                    .iter()
                    .map(|class| class.as_name_expr().map(|name| name.id.to_string()));
                names.all(|name| name.is_some_and(|name| self.exceptions.contains(&name)))
            }
            _ => return self.statements.iter().any(|known| is_same(known, statement)),
        };
        is_frame
            && syntax::blocks(statement).into_iter().flatten().all(|inner| self.includes(inner))
    }
}

/// The arguments after the first `skipped`, if this calls one of `functions` and they are strings.
fn strings_in_call(expression: &Expr, functions: &[&str], skipped: usize) -> Option<Vec<Box<str>>> {
    let call = expression.as_call_expr()?;
    let is_expected = functions.contains(&call.func.as_name_expr()?.id.as_str());
    let arguments = call.arguments.args.iter().skip(skipped);
    let strings =
        arguments.map(|argument| Some(argument.as_string_literal_expr()?.value.to_str().into()));
    is_expected.then(|| strings.collect())?
}

/// The only comments below the docstring are the single sentences above the adapters.
fn first_foreign_comment(file: &File, adapters: &[TextSize]) -> Option<TextSize> {
    let (text, body) = (&file.source.text, file.body());
    let comments = syntax::parse_with_comments(text, "#").ok()?.comments.into_iter();
    let comments = comments.filter(|comment| comment.start() > body[0].start());
    let next_statement = |comment: &TextRange| {
        body.get(body.partition_point(|statement| statement.end() <= comment.start()))
            .map(Ranged::start)
    };
    let groups = comments.chunk_by(next_statement);
    groups.into_iter().find_map(|(next, group)| {
        let group = group.collect_vec();
        let words =
            group.iter().map(|comment| text[*comment].trim_start_matches('#').trim()).join(" ");
        let is_heading = next.is_some_and(|start| {
            adapters.contains(&start) && group.iter().all(|comment| comment.end() < start)
        });
        (!is_heading || !words.ends_with('.') || words.contains(". ")).then(|| group[0].start())
    })
}
