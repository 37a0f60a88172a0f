//! Follows the project's own functions and modules where they are handed on as values.

use itertools::Itertools;
use ruff_text_size::TextRange;

use super::frame::Frame;
use super::{Interpreter, Reading};
use crate::analysis::Node;
use crate::analysis::definitions::FunctionId;
use crate::analysis::uses::{DoubtSource, Reason};
use crate::analysis::value::{Arguments, Atom, Truth, Value};
use crate::packages::{EnvSet, covered};
use crate::snapshots::Exception;

/// Of a longer table, the functions are only mentioned.
const ROWS_CALLED: usize = 16;

impl Interpreter<'_> {
    /// An object that could not be followed may be a module that this file holds as a value.
    ///
    /// ```python
    /// backend = _kernels if is_fast else _reference
    /// backend.run(x)
    /// ```
    pub(super) fn note_held_attribute(&mut self, name: &str, range: TextRange) {
        if self.reading != Reading::Code {
            return;
        }
        for module in self.program.project.held_by(self.module()) {
            let value = self.global(*module, name);
            if let Some(target) = value.and_then(|value| self.program.node_of(value.one()?)) {
                self.record.possible_calls.push((self.site(&EnvSet::ALL, range), target));
            }
        }
    }

    /// Whoever gets an object from a function that has just run may call any method of it.
    pub(super) fn note_returned_objects(&mut self, frame: &Frame) {
        for end in &frame.returns {
            if let (Some(Atom::Instance(id)), Some(site)) = (end.value.one(), &end.site) {
                // A class that returns its own objects says nothing of who else has them.
                let owner = frame.function().and_then(|function| self.program[function].owner);
                let classes = self.program.lineage(*id).filter(|_| owner != Some(*id));
                self.record.possible_calls.extend(classes.map(|class| (site.clone(), class.node)));
            }
        }
    }

    /// Calls the functions that may be taken from a table, so that a handler around the call sees
    /// them fail. Returns whether it did.
    ///
    /// ```python
    /// try: return BACKENDS[name](x)
    /// except AttributeError: return reference(x)
    /// ```
    pub(super) fn call_rows(&mut self, rows: &[&Atom], lookup: TextRange) -> bool {
        let is_called = !self.try_frames.is_empty() && self.is_called_at(lookup);
        let functions: Option<Vec<_>> = rows.iter().map(|row| row.function()).collect();
        let Some(functions) = functions.filter(|all| is_called && all.len() <= ROWS_CALLED) else {
            return false;
        };
        for function in functions {
            self.on_side(&Truth::ORDINARY, true, lookup, |this| {
                this.call_function(&EnvSet::ALL, function, None, &Arguments::ANY, lookup)
            });
        }
        true
    }

    pub(super) fn is_called_at(&self, callee: TextRange) -> bool {
        let text = &self.program.project.file(self.module()).source.text;
        text.get(callee.end().into()..).is_some_and(|rest| rest.starts_with('('))
    }

    /// Puts a function in doubt if the helper that it is passed to calls it under a handler.
    ///
    /// ```python
    /// with_fallback(_fused, x)
    /// ```
    pub(super) fn doubt_tried_callbacks(
        &mut self,
        helper: FunctionId,
        arguments: &Arguments,
        callee: TextRange,
    ) {
        let functions = arguments.values().filter_map(|value| value.one()?.function());
        let nodes = functions.map(|id| self.program[id].node);
        let callbacks = nodes.filter(|node| self.program.knows_packages(node.module)).collect_vec();
        if self.reading != Reading::Code || callbacks.is_empty() {
            return;
        }
        let recovered = self.recovered_by(helper);
        if !recovered.contains(Exception::Attribute) && !recovered.contains(Exception::Type) {
            return;
        }
        let (node, source) = (self.frame().node, self.handed_at(callee));
        let latest = self.record.edges.iter_mut().rev();
        let in_arguments = latest
            .take_while(|edge| edge.site.node == node && edge.site.range.start() >= callee.end());
        for edge in in_arguments.filter(|edge| callbacks.contains(&edge.target)) {
            edge.site.doubt.raise(&EnvSet::ALL, source);
        }
    }

    /// Notes the import of a module whose name is given to a helper that has a handler.
    ///
    /// ```python
    /// kernels = try_import("library.kernels")
    /// ```
    pub(super) fn note_tried_import(
        &mut self,
        helper: FunctionId,
        arguments: &Arguments,
        callee: TextRange,
    ) {
        let (project, function) = (self.program.project, &self.program[helper]);
        let path = arguments.positional.first().and_then(Value::one).and_then(Atom::as_text);
        let path = path.filter(|_| function.name.contains("import"));
        let Some(module) = path.and_then(|path| project.imported(self.module(), 0, path)) else {
            return;
        };
        let mut site = self.site(&EnvSet::ALL, callee);
        let has_handler =
            project.file(function.node.module).source.text[function.range].contains("except");
        if let Some(summary) = self.program.summary(module).filter(|_| has_handler) {
            site.doubt.raise(&covered(&summary.raises), self.handed_at(callee));
        }
        self.record_edge(site, Node::top(module), true);
    }

    fn handed_at(&self, callee: TextRange) -> DoubtSource {
        DoubtSource { reason: Reason::HandedToHandler, ..self.doubt_source(callee) }
    }
}
