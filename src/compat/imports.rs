//! Spells a dotted name in a file, with the imports that it has or with a new one.

use itertools::Itertools;
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::{Ranged, TextRange};

use super::editor::{Edit, Editor};
use super::plan::{Fault, Plan, Refusal};
use super::spelled::first_name;
use crate::api::Link;
use crate::packages::{EnvSet, Package};
use crate::project::generated::Imported;
use crate::syntax::{self, Surroundings, absolute_imports, aliases, bound_name};

/// The statement that imports `path` as `local`. Leading dots make it relative.
pub(super) fn import_statement(path: &str, local: &str) -> String {
    let (module, name) = split_last(path);
    let rename = if name == local { String::new() } else { format!(" as {local}") };
    if module.is_empty() {
        format!("import {name}{rename}")
    } else {
        format!("from {module} import {name}{rename}")
    }
}

/// `..a` is `a` in `..`.
pub(super) fn split_last(path: &str) -> (&str, &str) {
    let name = path.rsplit('.').next().unwrap_or(path);
    let module = &path[..path.len() - name.len()];
    (if module.trim_matches('.').is_empty() { module } else { &module[..module.len() - 1] }, name)
}

impl<'a> Fault<'a> {
    /// The faulty expression, if it is written out as a dotted name.
    pub(super) fn dotted_name(&self) -> Result<&'a Expr, &'static str> {
        let expression = self.around.expression(0).filter(|inner| inner.is_attribute_expr());
        expression
            .filter(|inner| inner.end() == self.range.end())
            .ok_or("the name is not written out here")
    }

    /// The import that the faulty name starts from, if one statement of this file binds it.
    fn origin(&self) -> Option<&'a Stmt> {
        let name = first_name(self.around.expression(0)?)?;
        let (body, imports) = (self.file.body(), self.index.imports_of(name));
        self.around.scopes(body).find_map(|scope| {
            let (start, end) = (scope.first()?.start(), scope.last()?.end());
            let within = &imports[imports.partition_point(|import| import.start() < start)
                ..imports.partition_point(|import| import.start() < end)];
            let runs_in_scope = |statement: &&&Stmt| {
                let around = Surroundings::of(scope, statement.range()).statements;
                around.iter().all(|outer| match outer {
                    Stmt::If(node) => !syntax::is_type_checking(&node.test),
                    other => !other.is_function_def_stmt() && !other.is_class_def_stmt(),
                })
            };
            // `import cutlass` and `import cutlass.utils` bind the same name to the same thing.
            let is_plain =
                |statement: &&Stmt| statement.is_import_stmt() && self.is_leading(statement);
            match within.iter().filter(runs_in_scope).copied().collect_vec()[..] {
                [only] => Some(only),
                ref several => several.last().copied().filter(|_| several.iter().all(is_plain)),
            }
        })
    }

    pub(super) fn leading_imports(&self) -> &[&'a Stmt] {
        self.index.leading_imports(self.range.start())
    }

    /// Whether the top of the file imports `path` as `local`, and nothing binds that otherwise.
    pub(super) fn imports_as(&self, path: &str, local: &str) -> bool {
        let imports = self.index.imports_of(local);
        let mut names = imports
            .iter()
            .flat_map(|import| Imported::all(import))
            .filter(|name| name.local == local);
        // `import cutlass.cute` binds `cutlass` too.
        let is_same = |name: Imported| {
            name.path == path || path == local && name.prefixes().next() == Some(path)
        };
        imports.iter().any(|import| self.is_leading(import))
            && self.index.times_bound(local) == imports.len()
            && names.all(is_same)
    }

    fn is_leading(&self, statement: &Stmt) -> bool {
        self.leading_imports().binary_search_by_key(&statement.start(), Ranged::start).is_ok()
    }

    /// The statement after which code that imports the packages may go. In a file that imports them
    /// only lazily or under a guard, that is the import which the faulty name comes from.
    pub(super) fn anchor(&self, package: Package, prefers_last: bool) -> Result<&'a Stmt, Refusal> {
        let imports = |statement: &Stmt, wanted: Package| {
            absolute_imports(statement)
                .any(|path| Package::from_path(path).is_some_and(|found| found.brings(wanted)))
        };
        let is_eager = self.leading_imports().iter().any(|statement| imports(statement, package));
        let last = self.leading_imports().last().copied().filter(|_| is_eager);
        let origin = self.origin().filter(|origin| imports(origin, package));
        let anchor = match origin {
            Some(origin) if self.is_leading(origin) && !prefers_last => Some(origin),
            _ => last.or(origin),
        };
        anchor.ok_or_else(|| {
            "the file does not import the package itself, so a new import could fail where the file works now".into()
        })
    }
}

impl Editor<'_> {
    /// Imports a name after `anchor`, and returns what the file calls it.
    pub(super) fn import(&mut self, fault: &Fault, anchor: &Stmt, path: &str) -> String {
        let last = split_last(path).1;
        let top = path.trim_matches(['.', '_']).split('.').next().unwrap_or("");
        let qualified = (!last.starts_with('_')).then(|| format!("{top}_{last}"));
        let numbered = (2..).map(|number| format!("{last}{number}"));
        let is_same = |statement: &&Stmt, local: &str| {
            let mut imported = Imported::all(statement).filter(|name| name.local == local);
            imported.all(|name| {
                ".".repeat(name.level as usize) + &name.path == path
                    && (statement.is_import_from_stmt() || !path.contains('.'))
            })
        };
        let suits = |local: &String| {
            let imports = fault.index.imports_of(local);
            let is_bound_to_it = !imports.is_empty()
                && imports.len() == fault.index.times_bound(local)
                && imports.iter().all(|statement| is_same(statement, local));
            match self.added.get(local) {
                Some(added) => *added == import_statement(path, local),
                None => fault.index.is_free(local) || is_bound_to_it,
            }
        };
        let mut choices = [last.to_string()].into_iter().chain(qualified).chain(numbered);
        let local = choices.find(suits).expect("the numbers do not run out");

        let statement = import_statement(path, &local);
        let is_in_sight = |earlier: &&Stmt| {
            // An earlier round put it right after the same anchor.
            let is_next = earlier.start() > anchor.end()
                && self.text()[TextRange::new(anchor.end(), earlier.start())].trim().is_empty();
            fault.is_leading(earlier) || is_next
        };
        let imports = fault.index.imports_of(&local);
        let next = imports.partition_point(|earlier| earlier.start() < anchor.end());
        let is_imported = imports.first().into_iter().chain(imports.get(next)).any(is_in_sight);
        self.added.insert(local.clone(), statement.clone());
        let mut above = fault.leading_imports().iter().map(|import| (local.clone(), import.end()));
        let is_placed_above = above.any(|place| self.placed.contains(&place));
        if !is_imported && !is_placed_above && self.placed.insert((local.clone(), anchor.end())) {
            let is_own = Package::from_path(path).is_none();
            let starts_group = is_own
                && fault.is_leading(anchor)
                && !is_first_party(anchor, path)
                && self.placed.insert((String::new(), anchor.end()));
            self.apply(vec![self.insertion(anchor.range(), &statement, starts_group)]);
        }
        local
    }

    /// The edits that make an import statement take some of its names from elsewhere. `moves` has
    /// an alias's position and its new dotted name.
    pub(super) fn moved_imports(&self, statement: &Stmt, moves: &[(usize, String)]) -> Vec<Edit> {
        let aliases = aliases(statement);
        let homes = moves.iter().map(|(_, path)| split_last(path).0);
        let module = statement.as_import_from_stmt().and_then(|node| node.module.as_ref());
        if let (Some(module), Ok(home), true) =
            (module, homes.dedup().exactly_one(), moves.len() == aliases.len())
        {
            let mut edits = vec![(module.range, home.into())];
            for (alias, (_, path)) in aliases.iter().zip(moves) {
                let (name, local) = (split_last(path).1, bound_name(alias));
                edits.push((
                    alias.range,
                    if name == local { name.into() } else { format!("{name} as {local}") },
                ));
            }
            return edits;
        }
        let statements = moves.iter().sorted_by_key(|(_, path)| split_last(path).0);
        let statements =
            statements.map(|(at, path)| import_statement(path, bound_name(&aliases[*at])));
        let statements = statements.coalesce(|first, next| {
            match (first.split_once(" import "), next.split_once(" import ")) {
                (Some((home, _)), Some((same, name))) if home == same => {
                    Ok(format!("{first}, {name}"))
                }
                _ => Err((first, next)),
            }
        });
        let positions = moves.iter().map(|(at, _)| *at).collect_vec();
        self.replaced_imports(statement, &positions, statements)
    }

    /// The edits that take some names out of an import statement, and bind them by other code.
    pub(super) fn replaced_imports(
        &self,
        statement: &Stmt,
        positions: &[usize],
        mut code: impl Iterator<Item = String>,
    ) -> Vec<Edit> {
        let ranges = aliases(statement).iter().map(Ranged::range).collect_vec();
        let mut edits = if positions.len() == ranges.len() {
            Vec::from_iter(
                code.next()
                    .map(|first| (statement.range(), self.indented(&first, statement.range()))),
            )
        } else {
            self.removals(&ranges, |at| positions.contains(&at))
        };
        edits.extend(code.map(|new| self.insertion(statement.range(), &new, false)));
        edits
    }
}

fn is_first_party(statement: &Stmt, own_path: &str) -> bool {
    let top = |path: &str| path.split('.').next().map(String::from);
    match statement {
        Stmt::ImportFrom(node) => {
            node.level > 0
                || node.module.as_ref().is_some_and(|module| top(module) == top(own_path))
        }
        other => aliases(other).iter().any(|alias| top(&alias.name) == top(own_path)),
    }
}

impl<'a> Plan<'a> {
    /// What to write in place of the faulty name in order to reach `path`.
    pub(super) fn spell(&mut self, fault: &Fault<'a>, path: &str) -> Result<String, Refusal> {
        let mut starts = self.own_prefixes(fault);
        for statement in fault.leading_imports() {
            for (alias, imported) in aliases(statement).iter().zip(Imported::all(statement)) {
                let is_whole = statement.is_import_from_stmt() || alias.asname.is_some();
                let bound = if is_whole { &imported.path } else { imported.local };
                let imports = fault.index.imports_of(imported.local);
                let is_unambiguous = fault.index.times_bound(imported.local)
                    == if is_whole { 1 } else { imports.len() };
                if imported.level == 0 && Package::from_path(bound).is_some() && is_unambiguous {
                    starts.push((bound.to_string(), imported.local.to_string()));
                }
            }
        }
        let spellings = starts.iter().filter_map(|(start, text)| {
            let rest = path
                .strip_prefix(start.as_str())
                .filter(|rest| rest.is_empty() || rest.starts_with('.'))?;
            self.is_loaded(start, rest, &fault.needed).then(|| format!("{text}{rest}"))
        });
        if let Some(shortest) = spellings.min_by_key(|text| text.matches('.').count()) {
            return Ok(shortest);
        }
        let (module, inner) = self.timeline.module_of(self.timeline.dotted(path));
        let (top, rest) = inner
            .split_once('.')
            .map_or((&*inner, String::new()), |(top, rest)| (top, format!(".{rest}")));
        let target = format!("{module}.{top}");
        let (symbol, anchor) = (
            self.timeline.dotted(&target),
            fault.anchor(Package::from_path(path).unwrap_or(Package::DSL), false)?,
        );
        if !self.coverage.required(self.checked, symbol).is_subset(&self.timeline[symbol].present) {
            return Err(format!(
                "`{path}` would do, but importing it would fail in other releases"
            ));
        }
        // An operation of MLIR is known to the DSL's preprocessor by its dialect, as in `llvm.add`.
        let (target, rest) = if module.contains("._mlir.dialects.") {
            (module, format!(".{inner}"))
        } else {
            (target, rest)
        };
        Ok(self.editor(fault.module).import(fault, anchor, &target) + &rest)
    }

    /// The shorter dotted names within the faulty one, as paths and as they are written.
    fn own_prefixes(&self, fault: &Fault) -> Vec<(String, String)> {
        let Ok(mut expression) = fault.dotted_name() else { return Vec::new() };
        let (mut prefixes, mut symbol) = (Vec::new(), fault.symbol);
        while let (Expr::Attribute(node), Some((parent, Link::Attribute(_) | Link::Submodule(_)))) =
            (expression, &self.timeline[symbol].parent)
        {
            (expression, symbol) = (&node.value, *parent);
            prefixes.push((
                self.timeline[symbol].path.clone(),
                fault.file.source.text[expression.range()].to_string(),
            ));
        }
        prefixes
    }

    /// Whether the attributes in `rest` are there without a further import.
    fn is_loaded(&self, start: &str, rest: &str, envs: &EnvSet) -> bool {
        let chain = rest.split('.').skip(1).scan(self.timeline.dotted(start), |symbol, name| {
            *symbol = self.timeline.attribute(*symbol, name);
            Some(&self.timeline[*symbol])
        });
        chain.into_iter().all(|symbol| !symbol.lazy.intersects(envs))
    }
}
