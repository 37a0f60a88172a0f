//! What one walk over a file finds: how deep it is, and who assigns what.

use ruff_python_ast::name::{Name, UnqualifiedName};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Pattern, Stmt};
use ruff_text_size::{Ranged, TextSize};
use rustc_hash::FxHashMap;

use super::Problem;
use super::depth::{DEPTH_LIMIT, too_deep};

/// Functions are identified by the offset at which they start.
#[derive(Default)]
pub(crate) struct Outline {
    /// `from __future__ import annotations`
    pub(crate) postpones_annotations: bool,
    /// It mentions `sys.path`.
    pub(crate) edits_path: bool,
    /// Names in `global` and `nonlocal` statements, with the functions that have them.
    pub(crate) rebound: FxHashMap<Name, Vec<TextSize>>,
    /// The attributes that it assigns on dotted names other than `self`, each after that name.
    pub(crate) stored: Vec<(String, Name)>,
    /// Every name that it imports, at the top level or in a function.
    pub(crate) imports: Vec<Import>,
    /// For each method, the attributes that it assigns on `self`.
    pub(crate) fields: FxHashMap<TextSize, Vec<Name>>,
}

/// `from ..a import b as c` has the level 2 and the path `a.b`, and binds `c`.
pub(crate) struct Import {
    pub(crate) level: u32,
    pub(crate) path: String,
    /// `None` for a plain `import a.b`, whose path is how the code spells it.
    pub(crate) bound: Option<Name>,
}

impl Outline {
    pub(super) fn of(body: &[Stmt]) -> Result<Self, Problem> {
        let mut walk = Walk::default();
        walk.visit_body(body);
        match walk.too_deep {
            Some(at) => Err(too_deep(at)),
            None => Ok(walk.outline),
        }
    }
}

#[derive(Default)]
struct Walk {
    outline: Outline,
    /// The enclosing functions, outermost first.
    functions: Vec<TextSize>,
    depth: usize,
    too_deep: Option<TextSize>,
}

impl Walk {
    fn nested(&mut self, at: TextSize, visit: impl FnOnce(&mut Self)) {
        if self.depth == DEPTH_LIMIT {
            self.too_deep.get_or_insert(at);
            return;
        }
        self.depth += 1;
        visit(self);
        self.depth -= 1;
    }

    fn rebinds(&mut self, names: &[ruff_python_ast::Identifier]) {
        for name in names {
            self.outline.rebound.entry(name.id.clone()).or_default().extend(self.functions.last());
        }
    }
}

impl<'a> Visitor<'a> for Walk {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let from = statement.as_import_from_stmt();
        for alias in super::aliases(statement) {
            let module = from.and_then(|node| node.module.as_ref());
            self.outline.imports.push(Import {
                level: from.map_or(0, |node| node.level),
                path: module.map_or_else(
                    || alias.name.to_string(),
                    |module| format!("{module}.{}", alias.name),
                ),
                bound: alias
                    .asname
                    .as_ref()
                    .or(from.and(Some(&alias.name)))
                    .map(|name| name.id.clone()),
            });
        }
        match statement {
            Stmt::ImportFrom(node)
                if node.module.as_ref().is_some_and(|name| name == "__future__") =>
            {
                self.outline.postpones_annotations |=
                    node.names.iter().any(|alias| &alias.name == "annotations");
            }
            Stmt::Global(node) => self.rebinds(&node.names),
            Stmt::Nonlocal(node) => self.rebinds(&node.names),
            Stmt::FunctionDef(node) => self.functions.push(node.start()),
            _ => {}
        }
        self.nested(statement.start(), |walk| visitor::walk_stmt(walk, statement));
        if statement.is_function_def_stmt() {
            self.functions.pop();
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(_) | Expr::NumberLiteral(_) | Expr::StringLiteral(_) => return,
            Expr::Attribute(node)
                if node.ctx.is_store()
                    && node.value.as_name_expr().is_some_and(|name| name.id == "self") =>
            {
                for function in &self.functions {
                    self.outline.fields.entry(*function).or_default().push(node.attr.id.clone());
                }
            }
            Expr::Attribute(node) if node.ctx.is_store() => {
                let owner = UnqualifiedName::from_expr(&node.value);
                self.outline
                    .stored
                    .extend(owner.map(|owner| (owner.to_string(), node.attr.id.clone())));
            }
            Expr::Attribute(node) if node.attr.id == "path" => {
                self.outline.edits_path |=
                    node.value.as_name_expr().is_some_and(|name| name.id == "sys");
            }
            _ => {}
        }
        self.nested(expression.start(), |walk| visitor::walk_expr(walk, expression));
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        self.nested(pattern.start(), |walk| visitor::walk_pattern(walk, pattern));
    }
}
