//! Repairs a name or a module where an import statement asks for it.

use itertools::Itertools;
use ruff_python_ast::{Alias, Stmt};
use ruff_text_size::Ranged;

use super::adapting::IN_THE_FILE;
use super::names::Successor;
use crate::analysis::UseKind;
use crate::compat::adapters::{Adapter, inline};
use crate::compat::imports::import_statement;
use crate::compat::plan::{Fault, Plan, Refusal, Repaired};
use crate::syntax::{absolute_imports, aliases, bound_name};

/// Where one name of an import statement comes from after the repair.
enum Source {
    Path(String),
    /// The code of an adapter that binds it.
    Code(String),
}

impl<'a> Plan<'a> {
    pub(super) fn repair_import(&mut self, fault: &Fault<'a>, statement: &'a Stmt) -> Repaired {
        if self.editor(fault.module).is_touched(statement.range()) {
            return Ok(());
        }
        let names = aliases(statement);
        // A missing module takes with it all that the statement imports from it.
        let own = names.iter().position(|alias| alias.range.contains_range(fault.range));
        let (mut moves, mut adapters, mut done, mut outcome) =
            (Vec::new(), Vec::new(), Vec::new(), Ok(()));
        for (position, alias) in names.iter().enumerate() {
            let Some(at) = fault.index.uses_at(alias.name.range).last() else { continue };
            let name = fault.at(at.symbol, alias.name.range);
            let is_own = own.is_none_or(|own| own == position);
            if !is_own && !self.is_wanted_too(&name) {
                continue;
            }
            match self.new_source(&name, statement, alias) {
                Ok((Source::Path(path), what)) => {
                    moves.push((position, path));
                    done.push(what);
                }
                Ok((Source::Code(code), what)) => {
                    adapters.push((position, code));
                    done.push(what);
                }
                Err(why) if is_own => {
                    outcome = outcome
                        .and(self.repair_each_read(&name, statement, alias).unwrap_or(Err(why)));
                }
                Err(_) => {}
            }
        }

        let loaded = self.loaded_module(fault, statement).filter(|_| done.len() == names.len());
        let editor = self.editor(fault.module);
        let mut edits = if done.is_empty() {
            return outcome;
        } else if adapters.is_empty() {
            editor.moved_imports(statement, &moves)
        } else {
            let positions = moves.iter().chain(&adapters).map(|(at, _)| *at).collect_vec();
            let imports =
                moves.iter().map(|(at, path)| import_statement(path, bound_name(&names[*at])));
            editor.replaced_imports(
                statement,
                &positions,
                imports.chain(adapters.into_iter().map(|(_, code)| code)),
            )
        };
        edits.extend(
            loaded.map(|module| {
                editor.insertion(statement.range(), &format!("import {module}"), false)
            }),
        );
        if editor.apply(edits) {
            self.progress.done.append(&mut done);
        }
        outcome
    }

    /// Whether another name of the same statement is to be replaced in this round as well.
    fn is_wanted_too(&self, name: &Fault) -> bool {
        let symbol = &self.timeline[name.symbol];
        let is_deprecated = self.timeline.deprecated_in(name.symbol).intersects(&name.needed);
        symbol.absent.intersects(&(&name.needed & &self.checked.envs))
            || is_deprecated && self.deprecated.contains(&(name.module, symbol.path.as_str()))
    }

    /// The module that the statement imports from, if other code counts on that to load it.
    fn loaded_module(&self, fault: &Fault, statement: &Stmt) -> Option<String> {
        let path = statement.as_import_from_stmt()?.module.as_ref()?;
        let module = fault.index.uses_at(path.range).last()?.symbol;
        let top = path.split('.').next()?;
        let is_harmless = fault.index.times_bound(top) == fault.index.imports_of(top).len()
            && !fault.index.is_free(top)
            && fault.around.scopes(fault.file.body()).count() == 1;
        let is_loaded_anyway = fault
            .leading_imports()
            .iter()
            .flat_map(|import| absolute_imports(import))
            .any(|other| other.id == path.id);
        (is_harmless
            && !is_loaded_anyway
            && fault.needed.is_subset(&self.timeline[module].present)
            && self.reliance.counts_on_import(fault.module, module))
        .then(|| path.to_string())
    }

    /// Also returns what that is called in the summary.
    fn new_source(
        &mut self,
        name: &Fault<'a>,
        statement: &Stmt,
        alias: &Alias,
    ) -> Result<(Source, String), Refusal> {
        if alias.name.id == "*" {
            return Err("a star import is not rewritten".into());
        } else if alias.name.contains('.') && alias.asname.is_none() {
            return Err("nothing there is known to take its place".into());
        }
        let (local, path) = (bound_name(alias), &self.timeline[name.symbol].path);
        let adapter = match self.successor(name, name.index.reads(local))? {
            Successor::Spelling(new) => {
                let new = &self.timeline[new].path;
                return Ok((Source::Path(new.clone()), format!("`{path}` is now `{new}`")));
            }
            Successor::Chain(adapter) => adapter,
        };
        if let Some((module, own)) = self.add_to_module(name, &adapter) {
            return Ok((
                Source::Path(format!("{module}.{own}")),
                format!("`{path}` now comes from the adapter `{own}`"),
            ));
        } else if !self.editor(name.module).has_own_lines(statement.range()) {
            return Err(
                "the import shares its line with other code, so no adapter can take its place"
                    .into(),
            );
        }
        let resolved = self.resolve(&adapter)?;
        let code =
            inline::code(self.checked, name, &Adapter { name: local.into(), ..adapter }, &resolved);
        Ok((Source::Code(code), format!("`{path}` now comes from {IN_THE_FILE}")))
    }

    /// What has no successor as a whole may have one for each thing that is done with it. The
    /// import goes once nothing reads it. `None` if there is no such use to repair.
    fn repair_each_read(
        &mut self,
        name: &Fault<'a>,
        statement: &Stmt,
        alias: &Alias,
    ) -> Option<Repaired> {
        let local = bound_name(alias);
        if name.needed.is_subset(&self.timeline[name.symbol].present) {
            return None;
        } else if alias.name.contains('.') && alias.asname.is_none() {
            return self.shorten_import(name, statement, alias);
        } else if name.index.times_bound(local) != name.index.imports_of(local).len() {
            return None;
        }
        let scope = name.around.scopes(name.file.body()).next()?;
        let reads =
            name.index.reads_within(local, scope.first()?.range().cover(scope.last()?.range()));
        let outcomes = reads.iter().map(|read| {
            let read = name.at(name.symbol, *read);
            match self.attribute_of(&read).filter(|_| self.timeline[name.symbol].is_module()) {
                Some(attribute) => Some(self.repair_missing_name(&attribute)),
                None => self.rewrite_use(&read),
            }
        });
        let outcomes: Option<Vec<Repaired>> = outcomes.collect_vec().into_iter().collect();
        outcomes?.into_iter().reduce(Result::and)
    }

    /// `import a.b.gone` also binds `a`. Once the repairs have taken every use of the module away,
    /// only that is left for the statement to do.
    fn shorten_import(
        &mut self,
        name: &Fault<'a>,
        statement: &Stmt,
        alias: &Alias,
    ) -> Option<Repaired> {
        let (path, top) = (&self.timeline[name.symbol].path, bound_name(alias));
        let mut reads =
            self.uses[&name.module].iter().filter(|at| !matches!(at.kind, UseKind::Import));
        let had_uses = self
            .progress
            .emptied_modules
            .iter()
            .any(|(file, module)| *file == name.file.path && path.starts_with(module));
        if !had_uses || reads.any(|at| self.timeline[at.symbol].path == *path) {
            return None;
        }
        let is_bound_above = name
            .leading_imports()
            .iter()
            .flat_map(|import| aliases(import))
            .any(|other| other.name.id == top && other.asname.is_none());
        let edits = if is_bound_above && aliases(statement).len() == 1 {
            self.editor(name.module).deletions(&[statement])
        } else {
            vec![(alias.range, top.into())]
        };
        self.commit(name, edits, format!("`{path}` is no longer imported"));
        Some(Ok(()))
    }
}
