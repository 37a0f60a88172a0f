//! Gives a file an adapter: from a generated module if it can import one, and else in its own text.

use ruff_python_ast::Stmt;
use ruff_text_size::{Ranged, TextRange};

use crate::analysis::Construct;
use crate::api::Timeline;
use crate::compat::adapters::{Adapter, Resolved, inline};
use crate::compat::imports::split_last;
use crate::compat::plan::{Fault, Plan, Refusal};
use crate::packages::Package;
use crate::syntax;

/// How a file comes by an adapter.
pub(super) struct Adapted {
    /// What to write in place of the faulty name.
    pub(super) spelling: String,
    /// Such as ``the adapter `fmax` ``, for the summary.
    pub(super) description: String,
}

pub(super) const IN_THE_FILE: &str = "an adapter in the file that needs it";

const RELATIVE_IMPORTS: &str = "import-from-bare-dots";

impl Fault<'_> {
    /// To trace a function, early preprocessors run every import statement of its file again, even
    /// the one in an `except` that was never reached.
    pub(in crate::compat) fn replays_imports(&self, timeline: &Timeline) -> bool {
        self.index.may_be_traced && !self.kept.is_subset(&timeline.witness(RELATIVE_IMPORTS).0)
    }
}

impl<'a> Plan<'a> {
    pub(super) fn adapt(
        &mut self,
        fault: &Fault<'a>,
        adapter: Adapter,
    ) -> Result<Adapted, Refusal> {
        let resolved = self.resolve(&adapter)?;
        let package = Package::from_path(&adapter.path).unwrap_or(Package::DSL);
        let anchor = fault.anchor(package, true);
        let shared = anchor
            .as_ref()
            .ok()
            .and_then(|anchor| Some((*anchor, self.add_to_module(fault, &adapter)?)));
        if let Some((anchor, (module, name))) = shared {
            // Some releases cannot trace a file that has `from . import name`.
            let takes_name = split_last(&module).0.ends_with('.')
                && Construct::BareDots.failing(self.timeline).intersects(&fault.kept);
            let editor = self.editor(fault.module);
            let spelling = if takes_name {
                editor.import(fault, anchor, &format!("{module}.{name}"))
            } else {
                format!("{}.{name}", editor.import(fault, anchor, &module))
            };
            return Ok(Adapted { spelling, description: format!("the adapter `{name}`") });
        }
        let spelling = match *resolved {
            Resolved::Chain(_) => self.inline_chain(fault, adapter, &resolved, anchor?)?,
            Resolved::Call(_) => self.inline_function(fault, adapter, &resolved)?,
        };
        Ok(Adapted { spelling, description: IN_THE_FILE.into() })
    }

    /// Returns the module as the file would import it, and the adapter's name there.
    pub(super) fn add_to_module(
        &mut self,
        fault: &Fault,
        adapter: &Adapter,
    ) -> Option<(String, String)> {
        let package = Package::from_path(&adapter.path)?;
        let home = self.modules.home(&self.reliance, fault.module, package)?;
        // The first releases cannot trace a file with any relative import, so their witness fails in
        // a way of its own.
        let (works, fails) = self.timeline.witness(RELATIVE_IMPORTS);
        if home.import.starts_with('.')
            && fault.index.may_be_traced
            && !fault.kept.is_subset(&(works | &fails))
        {
            return None;
        }
        let name = self.modules.open(self.checked, &home.path).add(adapter.clone());
        Some((home.import, name))
    }

    /// A name for an adapter in the file, and its code. `None` for the code if the file has it.
    fn name_inline(
        &mut self,
        fault: &Fault,
        mut adapter: Adapter,
        resolved: &Resolved,
    ) -> (String, Option<String>) {
        let last = split_last(&adapter.path).1.trim_start_matches('_').to_string();
        // A function's name is private, so that `import *` brings nothing new.
        let plain = adapter.parameters.is_none().then(|| last.clone());
        let numbered = (2..).map(|number| format!("_{last}_{number}"));
        for name in plain.into_iter().chain([format!("_{last}")]).chain(numbered) {
            adapter.name.clone_from(&name);
            let (checked, editor) = (self.checked, self.editor(fault.module));
            let code = inline::code(checked, fault, &adapter, resolved);
            match editor.added.get(&name) {
                Some(added) if *added == code => return (name, Some(code)),
                None if fault.index.is_free(&name) => {
                    editor.added.insert(name.clone(), code.clone());
                    return (name, Some(code));
                }
                None if is_defined_above(fault, &name, &code) => return (name, None),
                _ => {}
            }
        }
        unreachable!("the numbers do not run out")
    }

    fn inline_chain(
        &mut self,
        fault: &Fault,
        adapter: Adapter,
        resolved: &Resolved,
        anchor: &Stmt,
    ) -> Result<String, Refusal> {
        if !self.editor(fault.module).has_own_lines(anchor.range()) {
            return Err(
                "the import that an adapter would follow shares its line with other code".into()
            );
        }
        let (name, code) = self.name_inline(fault, adapter, resolved);
        let editor = self.editor(fault.module);
        if let Some(code) = code.filter(|_| editor.placed.insert((name.clone(), anchor.end()))) {
            editor.apply(vec![editor.insertion(anchor.range(), &code, true)]);
        }
        Ok(name)
    }

    /// The function goes above the file's first definition, or above the fault if that comes first.
    fn inline_function(
        &mut self,
        fault: &Fault,
        adapter: Adapter,
        resolved: &Resolved,
    ) -> Result<String, Refusal> {
        let body = fault.file.body();
        let is_code = |statement: &Stmt| {
            statement.is_function_def_stmt()
                || statement.is_class_def_stmt()
                || statement.end() > fault.range.start()
        };
        let next = body.iter().position(is_code).unwrap_or(0);
        let editor = self.editor(fault.module);
        if !editor.margins(body[next].range()).0.is_empty() {
            return Err("an adapter would have to go into the middle of a line".into());
        }
        let (name, code) = self.name_inline(fault, adapter, resolved);
        let editor = self.editor(fault.module);
        let Some(code) = code.filter(|_| editor.placed.insert((name.clone(), 0.into()))) else {
            return Ok(name);
        };
        // It goes above the blank lines and comments that belong to what follows.
        let start =
            body[..next].last().map_or(body[next].start(), |last| editor.lines(last.range()).end());
        let gap = &editor.text()[TextRange::new(start, body[next].start())];
        let blank = gap.split_inclusive('\n').take_while(|line| line.trim().is_empty()).count();
        let before = "\n".repeat(if next == 0 { 0 } else { 2 });
        let text = format!("{before}{code}\n{}", "\n".repeat(2usize.saturating_sub(blank)));
        editor.apply(vec![(TextRange::empty(start), text.replace('\n', editor.newline()))]);
        Ok(name)
    }
}

/// Whether an earlier round or run put the same adapter at the top level of the file.
fn is_defined_above(fault: &Fault, name: &str, code: &str) -> bool {
    let squeezed = |text: &str| {
        let lines = text.lines().filter(|line| !line.starts_with('#'));
        lines.flat_map(str::split_whitespace).collect::<String>()
    };
    let above =
        fault.file.body().iter().take_while(|statement| statement.end() < fault.range.start());
    let mut candidates = above.filter(|statement| {
        statement.is_try_stmt()
            || statement.as_function_def_stmt().is_some_and(|node| node.name.id == name)
    });
    candidates.any(|statement| {
        let times = if statement.is_try_stmt() {
            syntax::bindings(std::slice::from_ref(statement)).len()
        } else {
            1
        };
        fault.index.times_bound(name) == times
            && squeezed(&fault.file.source.text[statement.range()]) == squeezed(code)
    })
}
