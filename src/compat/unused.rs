//! Removes the imports that the repairs have left without a use.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use itertools::Itertools;
use rayon::prelude::*;
use ruff_python_ast::name::Name;
use ruff_python_ast::{Alias, Stmt};
use ruff_text_size::{Ranged, TextRange};
use rustc_hash::{FxHashMap, FxHashSet};

use super::editor::Editor;
use super::reliance::Reliance;
use crate::analysis::UseKind;
use crate::api::SymbolId;
use crate::project::ModuleId;
use crate::syntax::{self, Nodes, aliases, bound_name};

/// The symbols that the import of each dotted name loads, by its file and range.
type Loaded = FxHashMap<(ModuleId, TextRange), Vec<SymbolId>>;

/// What a file imported before any repair.
struct OriginalImports {
    /// For each name that an import bound, whether the file used it.
    is_used: FxHashMap<Name, bool>,
    /// What it imported without an `as`.
    paths: FxHashSet<Name>,
}

impl OriginalImports {
    fn of(text: &str) -> Option<Self> {
        let body = syntax::parse(text).ok()?;
        let nodes = Nodes::of(&body);
        let used = used_names(&nodes);
        let all = || nodes.statements.iter().flat_map(|statement| aliases(statement));
        let names = all().map(bound_name).map(|name| (Name::new(name), used.contains(name)));
        let plain = all().filter(|alias| alias.asname.is_none());
        Some(Self { is_used: names.collect(), paths: plain.map(|it| it.name.id.clone()).collect() })
    }
}

/// `originals` has the text that each edited file started with.
pub(super) fn remove_imports(
    reliance: &Reliance,
    originals: &BTreeMap<PathBuf, String>,
) -> Vec<(PathBuf, String)> {
    let checked = reliance.checked;
    let imports =
        checked.analysis.record.uses.iter().filter(|at| matches!(at.kind, UseKind::Import));
    let loaded = imports.map(|at| ((at.site.node.module, at.site.range), at.symbol));
    let loaded: Loaded = loaded.into_group_map().into_iter().collect();
    let edited = checked.project.files().filter(|(_, file)| !file.is_generated());
    edited
        .collect_vec()
        .into_par_iter()
        .filter_map(|(id, file)| remove_from(reliance, id, originals.get(&file.path)?, &loaded))
        .collect()
}

fn remove_from(
    reliance: &Reliance,
    module: ModuleId,
    original: &str,
    loaded: &Loaded,
) -> Option<(PathBuf, String)> {
    let (checked, file) = (reliance.checked, reliance.checked.project.file(module));
    let now = Nodes::of(file.body());
    let is_used = used_names(&now);
    // Most files use all that they import, and then the original need not be parsed.
    let before = LazyCell::new(|| OriginalImports::of(original));
    let loads_for_others = |range: TextRange| {
        let mut symbols = loaded.get(&(module, range)).into_iter().flatten();
        // Nothing can count on an import that fails.
        symbols.clone().all(|symbol| !checked.timeline[*symbol].absent.intersects(&checked.envs))
            && symbols.any(|symbol| reliance.counts_on_import(module, *symbol))
    };
    let is_spare = |statement: &Stmt, alias: &Alias| {
        let name = bound_name(alias);
        // An earlier round added `import cutlass.utils` for a use that has moved since.
        if alias.name.contains('.')
            && alias.asname.is_none()
            && before.as_ref().is_some_and(|it| !it.paths.contains(&alias.name.id))
        {
            let was_bound = before.as_ref().is_some_and(|it| it.is_used.contains_key(name));
            return !loads_for_others(alias.name.range) && was_bound;
        }
        let was_idle = || before.as_ref().is_none_or(|it| it.is_used.get(name) == Some(&false));
        let is_offered = file.is_init && !name.starts_with('_') && statement.is_import_from_stmt();
        // Of the names from a module that others count on being loaded, the first stays to load it.
        let source = statement.as_import_from_stmt().and_then(|node| node.module.as_ref());
        let is_last_hold = || {
            aliases(statement)[0].range == alias.range
                && source.is_some_and(|path| loads_for_others(path.range))
                && aliases(statement).iter().all(|other| !is_used.contains(bound_name(other)))
        };
        name != "*"
            && !is_used.contains(name)
            && !is_offered
            && !loads_for_others(alias.name.range)
            && !is_last_hold()
            && !was_idle()
            && !reliance.is_used_elsewhere(module, name)
    };
    let is_all_spare = |statement: &Stmt| {
        !aliases(statement).is_empty()
            && aliases(statement).iter().all(|alias| is_spare(statement, alias))
    };

    // An import under `try` may be there to see whether it fails.
    let tries = now.statements.iter().filter_map(|statement| statement.as_try_stmt());
    let guarded: FxHashSet<TextRange> =
        tries.flat_map(|node| &node.body).map(Ranged::range).collect();
    let imports = now.statements.iter().filter(|statement| {
        !aliases(statement).is_empty() && !guarded.contains(&statement.range())
    });
    let (spare, others): (Vec<&Stmt>, Vec<&Stmt>) =
        imports.partition(|statement| is_all_spare(statement));
    let mut editor = Editor::new(file);
    editor.apply(editor.deletions(&spare));
    for statement in others {
        let ranges = aliases(statement).iter().map(Ranged::range).collect_vec();
        editor.apply(editor.removals(&ranges, |at| is_spare(statement, &aliases(statement)[at])));
    }
    editor.finish()
}

/// A name in a string may be an annotation, or in `__all__`.
fn used_names<'a>(nodes: &Nodes<'a>) -> FxHashSet<&'a str> {
    let texts = nodes
        .expressions
        .iter()
        .filter_map(|part| Some(part.as_string_literal_expr()?.value.to_str()));
    let words = texts
        .filter(|text| !text.contains(". "))
        .flat_map(|text| text.split(['[', ']', '(', ')', ',', ' ', '|']));
    let names = nodes
        .expressions
        .iter()
        .filter_map(|part| part.as_name_expr())
        .filter(|name| !name.ctx.is_store());
    names
        .map(|name| name.id.as_str())
        .chain(words.filter_map(|word| word.split('.').next()))
        .collect()
}
