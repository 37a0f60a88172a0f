//! An `if` taken apart into its branches, and one branch put in place of the whole.

use itertools::Itertools;
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::{Ranged, TextRange, TextSize};

use crate::compat::editor::{Edit, Editor};
use crate::syntax::{self, Nodes, Surroundings};

/// An `if` statement or a conditional expression.
pub(super) struct Choice<'a> {
    pub(super) whole: TextRange,
    pub(super) tests: Vec<&'a Expr>,
    pub(super) branches: Vec<TextRange>,
    /// The statements that hold the branches.
    pub(super) block: &'a [Stmt],
    pub(super) is_expression: bool,
    /// A branch that only raises was left out. It must be one that no release takes.
    pub(super) has_refusal: bool,
}

impl<'a> Choice<'a> {
    /// The choice that has a test at `range`, if every way through it leads to one of its branches.
    pub(super) fn around(body: &'a [Stmt], range: TextRange) -> Option<Self> {
        let around = Surroundings::of(body, range);
        let statement = *around.statements.last()?;
        let mut conditionals =
            around.expressions.iter().rev().filter_map(|outer| outer.as_if_expr());
        if let Some(node) = conditionals.find(|node| node.test.range().contains_range(range)) {
            let (tests, branches) =
                (vec![&*node.test], vec![node.body.range(), node.orelse.range()]);
            let block = std::slice::from_ref(statement);
            return Some(Self {
                whole: node.range,
                tests,
                branches,
                block,
                is_expression: true,
                has_refusal: false,
            });
        }

        let node = statement.as_if_stmt()?;
        let parent = around.statements.iter().rev().nth(1);
        let mut siblings = parent.map_or(vec![body], |parent| syntax::blocks(parent)).into_iter();
        let from_here = siblings.find_map(|block| {
            Some(&block[block.binary_search_by_key(&node.start(), Ranged::start).ok()?..])
        })?;
        let later = node.elif_else_clauses.iter().filter_map(|clause| clause.test.as_ref());
        let tests = later.chain([&*node.test]).collect_vec();
        let (mut bodies, mut block) = (syntax::blocks(statement), &from_here[..1]);
        if bodies.len() == tests.len() {
            // With no `else`, what follows is the last branch, provided that the others return.
            if from_here.len() == 1
                || !bodies.iter().all(|body| body.last().is_some_and(Stmt::is_return_stmt))
            {
                return None;
            }
            bodies.push(&from_here[1..]);
            block = from_here;
        }
        let (count, span) =
            (bodies.len(), |body: &[Stmt]| Some(body.first()?.range().cover(body.last()?.range())));
        bodies.retain(|body| !matches!(body, [Stmt::Raise(_)]));
        let branches: Vec<TextRange> = bodies.into_iter().filter_map(span).collect();
        let (whole, has_refusal) = (span(block)?, branches.len() < count);
        (branches.len() > 1).then_some(Self {
            whole,
            tests,
            branches,
            block,
            is_expression: false,
            has_refusal,
        })
    }

    /// The edit that puts a branch, with its comments, in place of the whole choice.
    pub(super) fn unwrapped(&self, editor: &Editor, branch: TextRange) -> Option<Edit> {
        let text = editor.text();
        let indent = editor.margins(branch).0;
        if self.is_expression {
            // The branch may owe its line breaks to parentheses that its range leaves out.
            let is_bare = Nodes::of(self.block).expressions.iter().any(|expression| {
                expression.range() == branch
                    && (expression.is_call_expr() || expression.is_attribute_expr())
            });
            let code = if is_bare { text[branch].into() } else { format!("({})", &text[branch]) };
            return Some((self.whole, code));
        }
        let is_long_text = |expression: &&Expr| {
            (expression.is_string_literal_expr()
                || expression.is_f_string_expr()
                || expression.is_bytes_literal_expr())
                && text[expression.range()].contains('\n')
        };
        let has_long_text = Nodes::of(self.block).expressions.iter().any(is_long_text)
            || text[branch].contains("\"\"\"");
        if has_long_text || !editor.has_own_lines(self.whole) {
            return None;
        }
        // A comment at the end of a line is about that line, and goes where that goes.
        let to_line_end =
            |range: TextRange| range.add_end(TextSize::of(editor.margins(range).1.trim_end()));
        let (whole, own) = (to_line_end(self.whole), to_line_end(branch));
        if !indent.trim().is_empty() {
            return Some((whole, text[own].into()));
        }
        let is_comment =
            |line: &&str| line.strip_prefix(indent).is_some_and(|rest| rest.starts_with('#'));
        let lines = editor.lines(branch);
        let above =
            text[TextRange::new(whole.start(), lines.start())].lines().rev().take_while(is_comment);
        let below = text
            .get(lines.end().into()..whole.end().into())
            .unwrap_or("")
            .lines()
            .take_while(is_comment);
        let code = text[TextRange::new(lines.start(), own.end())].lines();
        let all = above.collect_vec().into_iter().rev().chain(code).chain(below);
        let code =
            all.map(|line| line.strip_prefix(indent).unwrap_or(line.trim_start())).join("\n");
        Some((whole, editor.indented(&code, self.whole)))
    }
}
