//! Finds what a name means, by Python's scoping rules.

use std::sync::Arc;

use ruff_python_ast::Identifier;
use ruff_python_ast::name::Name;
use ruff_text_size::{TextRange, TextSize};

use super::frame::{Frame, Kind};
use super::{Interpreter, Phase};
use crate::analysis::UseKind;
use crate::analysis::loading::REEXPORT_DEPTH;
use crate::analysis::scope::{Closure, Names};
use crate::analysis::value::{Atom, Dict, Value};
use crate::project::ModuleId;
use crate::snapshots::Exception;
use crate::syntax;

/// Stands for the name of the current package, which depends on how it was installed.
pub(super) const OWN_PACKAGE: &str = "<package>";

impl<'a> Interpreter<'a> {
    pub(super) fn read_name(&mut self, name: &Name, range: TextRange) -> Value {
        let value = self.lookup(name);
        let value = self.load_pending(value);
        if value.one().is_none() {
            self.note_unbound(name, &value, range);
            self.check_fallback(&value, &Atom::Unbound, Exception::Name, range);
        }
        value
    }

    fn lookup(&self, name: &Name) -> Value {
        for frame in self.visible_frames() {
            if let Some(value) = frame.scope.get(name).filter(|value| **value != Value::UNBOUND) {
                let mut value = self.resolve_pending(value);
                // Where a guard kept a local import from running, the global of that name is meant.
                if frame.kind != Kind::Module
                    && value.any(|atom| *atom == Atom::Unbound)
                    && let Some(global) = self.global(frame.node.module, name)
                {
                    value = value.zip(&global, |own, global| {
                        if *own == Atom::Unbound { global } else { own }.clone()
                    });
                }
                return match self.rebinders(frame.node.module, name) {
                    [_, ..] if !frame.shared.contains(name) && !value.has_symbol() => {
                        value.forgotten()
                    }
                    _ => value,
                };
            }
            if let Some(value) = frame.closure.as_ref().and_then(|closure| closure.get(name)) {
                return from_afar(self.resolve_pending(value));
            }
        }
        let global =
            self.global(self.module(), name).or_else(|| self.star_imported(self.module(), name));
        global.unwrap_or_else(|| match name.as_str() {
            "__package__" => Atom::text(OWN_PACKAGE).into(),
            "__name__" if self.program.project[self.module()].is_package() => {
                Atom::text(OWN_PACKAGE).into()
            }
            _ => Atom::External(name.clone()).into(),
        })
    }

    /// The current frame, and for a class's body the frame around it.
    fn visible_frames(&self) -> impl Iterator<Item = &Frame<'a>> {
        let mut outer = self.frames.iter().rev().skip(1).filter(|frame| frame.class().is_none());
        let around = self.frame().class().and_then(|_| outer.next());
        [self.frame()].into_iter().chain(around)
    }

    /// A global as other modules and this module's functions see it.
    pub(super) fn global(&self, module: ModuleId, name: &str) -> Option<Value> {
        let stored = self.globals_of(module)?.get(name).filter(|value| **value != Value::UNBOUND);
        let initial = stored.map(|value| self.resolve_pending(value));
        let stored = match self.rebinders(module, name) {
            [] => {
                return initial.map(|value| {
                    self.replaced(module, name, &value).unwrap_or_else(|| from_afar(value))
                });
            }
            [only] => self.stored_by(module, *only, name),
            _ => None,
        };
        let kept = initial.as_ref().filter(|value| value.has_symbol()).cloned();
        stored.or(kept).or_else(|| Some(initial.map_or(Value::UNKNOWN, |value| value.forgotten())))
    }

    /// What stands for a constant that other code may change with no `global` statement.
    fn replaced(&self, module: ModuleId, name: &str, value: &Value) -> Option<Value> {
        let constant = value.one().filter(|_| !value.depends_on_packages)?;
        if !matches!(constant, Atom::None | Atom::Bool(_) | Atom::Int(_) | Atom::Str(_)) {
            return None;
        } else if self.program.project.is_assigned_elsewhere(module, name) {
            return Some(if self.frames.is_empty() {
                Value::UNKNOWN
            } else {
                self.unknown_attribute(name)
            });
        }
        let all = &self.program.project.file(module).tree.outline().namespace_writes;
        // A number or a text may be a guard's threshold, so it takes a write that names it.
        let is_switch = matches!(constant, Atom::Bool(_)) && name != "TYPE_CHECKING";
        let bulk = if is_switch { &all.bulk[..] } else { &[] };
        let mut writes = all.of(name).iter().chain(bulk).copied().peekable();
        writes.peek()?;
        // What a function that inspects the packages writes may be a guard's answer.
        let is_probe = |at| {
            self.program
                .function_around(module, at)
                .is_none_or(|id| self.inline_hints(id).inspects_packages())
        };
        Some(if writes.any(is_probe) { Atom::Opaque.into() } else { Value::UNKNOWN })
    }

    pub(super) fn globals_of(&self, module: ModuleId) -> Option<&Names> {
        let own = self
            .frames
            .first()
            .filter(|frame| frame.kind == Kind::Module && frame.node.module == module);
        let waiting = || self.importers.iter().find(|(importer, _)| *importer == module);
        let finished = self.program.summary(module).map(|summary| &summary.globals);
        finished
            .or_else(|| Some(&own.map(|frame| &frame.scope).or_else(|| Some(&waiting()?.1))?.names))
    }

    pub(super) fn stored_global(&self, module: ModuleId, name: &str) -> Option<&Value> {
        self.globals_of(module)?.get(name).filter(|value| **value != Value::UNBOUND)
    }

    /// A global, followed through the modules that only import it, with its last module and name.
    pub(super) fn defining_global<'n>(
        &'n self,
        module: ModuleId,
        name: &'n str,
    ) -> Option<(ModuleId, &'n str, &'n Value)> {
        let find = |module, name| Some((module, name, self.stored_global(module, name)?));
        let chain = std::iter::successors(find(module, name), |(.., value)| match value.one()? {
            Atom::Pending(module, name) => find(*module, name),
            _ => None,
        });
        chain.take(REEXPORT_DEPTH).last()
    }

    pub(super) fn resolve_pending(&self, value: &Value) -> Value {
        let Some(Atom::Pending(module, name)) = value.one() else { return value.clone() };
        match self.defining_global(*module, name) {
            Some((.., last)) if matches!(last.one(), Some(Atom::Pending(..))) => last.clone(),
            Some((module, name, _)) => self.global(module, name).unwrap_or(Value::UNKNOWN),
            None => value.clone(),
        }
    }

    /// Loads the modules that an imported name comes from, if that is due, and gives its value.
    pub(super) fn load_pending(&mut self, mut value: Value) -> Value {
        for _ in 0..REEXPORT_DEPTH {
            match value.one() {
                Some(Atom::Pending(module, _)) if self.load_for_reading(*module) => {
                    value = self.resolve_pending(&value);
                }
                _ => break,
            }
        }
        value
    }

    /// The statements that declare the name `global` or `nonlocal`.
    fn rebinders(&self, module: ModuleId, name: &str) -> &'a [TextSize] {
        let file = self.program.project[module].file.as_ref();
        file.and_then(|file| file.tree.outline().rebound.get(name)).map_or(&[], Vec::as_slice)
    }

    /// What a function puts in a global, if that is a lazy import or a cached probe.
    fn stored_by(&self, module: ModuleId, place: TextSize, name: &str) -> Option<Value> {
        let function = self.program.function_around(module, place)?;
        if self.phase == Phase::TopLevels {
            return self.inline_hints(function).inspects_packages().then(|| Atom::Opaque.into());
        }
        let value = self
            .stores(function)?
            .names
            .get(name)
            .filter(|value| value.depends_on_packages || value.has_symbol())?
            .clone();
        Some(value.map(|atom| atom.symbol().map_or_else(|| atom.clone(), Atom::Optional)))
    }

    /// A function that alone fills a cache is run as on its first call.
    pub(super) fn share(&mut self, names: &[Identifier]) {
        for Identifier { id, .. } in names {
            self.frame_mut().shared.push(id.clone());
            let initial = self.stored_global(self.module(), id).cloned();
            let is_empty =
                |value: &Value| matches!(value.one(), Some(Atom::None | Atom::Bool(false)));
            let is_nonlocal =
                self.frame().closure.as_ref().is_some_and(|closure| closure.get(id).is_some());
            if let ([_], Some(initial), false) =
                (self.rebinders(self.module(), id), initial.filter(is_empty), is_nonlocal)
            {
                self.bind(id, initial);
            }
        }
    }

    pub(super) fn bind(&mut self, name: &Name, value: Value) {
        self.frame_mut().scope.set(name, value);
    }

    /// What a function that is defined here will see, of the words in its text. It runs later, so
    /// it cannot rely on a name that is assigned again.
    pub(super) fn capture(&self, definition: TextRange) -> Option<Arc<Closure>> {
        let frame = self.frames.iter().rfind(|frame| frame.class().is_none())?;
        let function = frame.function()?;
        let bindings = frame.last_bindings.get_or_init(|| {
            let mut all = syntax::bindings(&self.syntax(function).body);
            all.sort_unstable_by_key(|(_, at)| *at);
            all.into_iter().map(|(name, at)| (name.as_str(), at)).collect()
        });
        let file = self.program.project.file(frame.node.module);
        let is_gap = |letter: char| letter.is_ascii() && letter != '_' && !letter.is_alphanumeric();
        let mut names = Names::default();
        for word in file.source.text[definition].split(is_gap).filter(|word| !word.is_empty()) {
            let is_later = bindings.get(word).is_some_and(|at| *at >= definition.start());
            let value = match frame.scope.get(word) {
                Some(value) if is_later || file.tree.outline().rebound.contains_key(word) => {
                    value.forgotten()
                }
                Some(value) => value.clone(),
                None if is_later => Value::UNKNOWN,
                None => continue,
            };
            names.insert(Name::new(word), value);
        }
        Some(Arc::new(Closure { names, outer: frame.closure.clone() }))
    }

    /// Notices a use of the placeholder that a guard left where a symbol is missing.
    pub(super) fn check_fallback(
        &mut self,
        value: &Value,
        placeholder: &Atom,
        exception: Exception,
        range: TextRange,
    ) {
        let mut unset = value.select(|atom| atom == placeholder) & &self.flow.reach;
        for symbol in value.parts().filter_map(|(_, atom)| atom.symbol()) {
            let envs = &unset & &self.timeline.lacking(symbol);
            if !envs.is_empty() && !self.protection().caught.contains(exception) {
                self.record_use(&envs, range, symbol, UseKind::Fallback);
            }
            self.fail(&envs, exception);
            unset -= &envs;
        }
        // What is left may stand for a function or a module of the project's that failed to import.
        if *placeholder == Atom::None && !unset.is_empty() {
            let text = &self.program.project.file(self.module()).source.text[range];
            for word in syntax::words(text) {
                self.note_dead_end(&Name::new(word), &unset, range);
            }
        }
    }
}

/// Code out of sight may have added keys to a dict that is not local.
fn from_afar(value: Value) -> Value {
    match value.one() {
        Some(Atom::Dict(dict)) if !value.depends_on_packages && !dict.open => {
            Atom::Dict(Arc::new(Dict { open: true, ..(**dict).clone() })).into()
        }
        _ => value,
    }
}
