//! One file's names and uses, indexed once, so that the cost of a repair does not grow with the file.

use std::cell::RefCell;
use std::collections::HashMap;

use itertools::Itertools;
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::{Ranged, TextRange, TextSize};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::Use;
use crate::project::File;
use crate::syntax::{self, Nodes, aliases, bound_name};

pub(super) struct FileIndex<'a> {
    /// How often each name is bound, in any scope.
    bindings: FxHashMap<&'a str, usize>,
    /// Where each scope binds each name. A scope is indexed when it is first asked about.
    scopes: RefCell<FxHashMap<TextSize, HashMap<&'a str, Vec<TextSize>>>>,
    /// Where each name is read, in the order of the source.
    reads: FxHashMap<&'a str, Vec<TextRange>>,
    /// The import statements that bind each name.
    imports: FxHashMap<&'a str, Vec<&'a Stmt>>,
    /// The imports above the file's first `def` or `class`.
    leading_imports: Vec<&'a Stmt>,
    /// The expressions that some object's class is tested for or compared with.
    class_tests: FxHashSet<TextRange>,
    /// The uses of the packages, by where they end. That is the same for a name and a call of it.
    uses: Vec<&'a Use>,
    /// Whether the file mentions a decorator that has the DSL trace a function.
    pub(super) may_be_traced: bool,
}

impl<'a> FileIndex<'a> {
    pub(super) fn new(file: &'a File, mut uses: Vec<&'a Use>) -> Self {
        uses.sort_by_key(|at| at.site.range.end());
        let nodes = Nodes::of(file.body());
        let names = nodes.expressions.iter().filter_map(|expression| expression.as_name_expr());
        let reads = names.filter(|name| name.ctx.is_load()).sorted_by_key(Ranged::start);
        let imports = nodes.statements.iter().flat_map(|statement| {
            aliases(statement).iter().map(move |alias| (bound_name(alias), *statement))
        });
        let is_definition =
            |statement: &&Stmt| statement.is_function_def_stmt() || statement.is_class_def_stmt();
        let leading = file.body().iter().take_while(|statement| !is_definition(statement));
        Self {
            bindings: bound_names(&nodes).counts().into_iter().collect(),
            reads: reads
                .map(|name| (name.id.as_str(), name.range))
                .into_group_map()
                .into_iter()
                .collect(),
            imports: imports.into_group_map().into_iter().collect(),
            leading_imports: leading.filter(|statement| !aliases(statement).is_empty()).collect(),
            class_tests: class_tests(&nodes),
            scopes: RefCell::default(),
            uses,
            may_be_traced: [".jit", ".kernel", "@jit", "@kernel"]
                .iter()
                .any(|mark| file.source.text.contains(mark)),
        }
    }

    pub(super) fn times_bound(&self, name: &str) -> usize {
        self.bindings.get(name).copied().unwrap_or(0)
    }

    pub(super) fn bindings_in(&self, scope: &'a [Stmt], name: &str) -> Vec<TextSize> {
        let mut scopes = self.scopes.borrow_mut();
        let bound = scopes.entry(scope[0].start()).or_insert_with(|| {
            let places = syntax::bindings(scope).into_iter();
            places
                .map(|(path, place)| (path.split('.').next().unwrap_or(path), place))
                .into_group_map()
        });
        bound.get(name).cloned().unwrap_or_default()
    }

    pub(super) fn reads(&self, name: &str) -> &[TextRange] {
        self.reads.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn reads_within(&self, name: &str, range: TextRange) -> &[TextRange] {
        let reads = self.reads(name);
        let before = |offset: TextSize| reads.partition_point(|read| read.start() < offset);
        &reads[before(range.start())..before(range.end())]
    }

    pub(super) fn is_free(&self, name: &str) -> bool {
        self.times_bound(name) == 0 && self.reads(name).is_empty()
    }

    pub(super) fn imports_of(&self, name: &str) -> &[&'a Stmt] {
        self.imports.get(name).map_or(&[], Vec::as_slice)
    }

    /// The imports at the top of the file that have run before the code at `offset` does.
    pub(super) fn leading_imports(&self, offset: TextSize) -> &[&'a Stmt] {
        &self.leading_imports
            [..self.leading_imports.partition_point(|import| import.end() <= offset)]
    }

    pub(super) fn is_class_tested(&self, expression: TextRange) -> bool {
        self.class_tests.contains(&expression)
    }

    pub(super) fn uses_within(&self, range: TextRange) -> &[&'a Use] {
        let until =
            |offset: TextSize| self.uses.partition_point(|at| at.site.range.end() <= offset);
        &self.uses[until(range.start())..until(range.end())]
    }

    /// The uses that end where a dotted name does.
    pub(super) fn uses_at(&self, name: TextRange) -> &[&'a Use] {
        let end = name.end();
        self.uses_within(TextRange::new(end.checked_sub(1.into()).unwrap_or(end), end))
    }
}

fn bound_names<'a>(nodes: &Nodes<'a>) -> impl Iterator<Item = &'a str> {
    let by_statement = nodes.statements.iter().flat_map(|statement| match statement {
        Stmt::FunctionDef(node) => {
            let parameters = node.parameters.iter().map(|parameter| parameter.name().as_str());
            parameters.chain([node.name.as_str()]).collect_vec()
        }
        Stmt::ClassDef(node) => vec![node.name.as_str()],
        Stmt::Try(node) => {
            let handlers = node.handlers.iter().filter_map(|handler| handler.as_except_handler());
            handlers.filter_map(|handler| Some(handler.name.as_ref()?.as_str())).collect()
        }
        Stmt::Match(node) => {
            let captures =
                node.cases.iter().flat_map(|case| syntax::pattern_bindings(&case.pattern));
            captures.map(|(name, _)| name.as_str()).collect()
        }
        other => aliases(other).iter().map(bound_name).collect(),
    });
    let by_expression = nodes.expressions.iter().flat_map(|expression| match expression {
        Expr::Name(name) if !name.ctx.is_load() => vec![name.id.as_str()],
        Expr::Lambda(node) => {
            let parameters = node.parameters.iter().flat_map(|parameters| parameters.iter());
            parameters.map(|parameter| parameter.name().as_str()).collect()
        }
        _ => Vec::new(),
    });
    by_statement.chain(by_expression)
}

fn class_tests(nodes: &Nodes) -> FxHashSet<TextRange> {
    let tests = nodes.expressions.iter().filter_map(|expression| match expression {
        Expr::Call(call)
            if ["isinstance", "issubclass"].contains(&call.func.as_name_expr()?.id.as_str()) =>
        {
            Some(call.arguments.args.get(1)?.range())
        }
        Expr::Compare(node) => Some(node.range),
        _ => None,
    });
    let cases = nodes
        .statements
        .iter()
        .filter_map(|statement| statement.as_match_stmt())
        .flat_map(|node| &node.cases);
    let tests = tests.chain(cases.map(|case| case.pattern.range()));
    // Of tests that lie within one another, the outermost is enough.
    let tests = tests.sorted_by_key(Ranged::start);
    let tests =
        tests.coalesce(|a, b| if a.contains_range(b) { Ok(a) } else { Err((a, b)) }).collect_vec();
    let ranges = nodes.expressions.iter().map(Ranged::range);
    let is_tested = |range: &TextRange| {
        let next = tests.partition_point(|test| test.end() < range.end());
        tests.get(next).is_some_and(|test| test.contains_range(*range))
    };
    ranges.filter(is_tested).collect()
}
