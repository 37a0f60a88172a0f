//! `class`: the body, the order of its bases, and what it overrides in the packages.

use std::sync::Arc;

use itertools::Itertools;
use ruff_python_ast::name::Name;
use ruff_python_ast::{Expr, ParameterWithDefault, Parameters, StmtClassDef};
use ruff_text_size::Ranged;
use rustc_hash::FxHashMap;

use super::frame::{Frame, Kind};
use super::{Interpreter, Reading};
use crate::analysis::definitions::{Binding, Class, ClassId, Foreign, Form, Function, FunctionId};
use crate::analysis::uses::{HiddenMethod, Visibility};
use crate::analysis::value::{Atom, Value};
use crate::analysis::{Node, Replacement, UseKind, model};
use crate::api::Link;
use crate::packages::EnvSet;
use crate::snapshots::{Parameter, Signature};
use crate::syntax::occurrences;

/// Deeper hierarchies are not followed.
const LINEAGE_LIMIT: usize = 64;

impl<'a> Interpreter<'a> {
    pub(super) fn define_class(&mut self, syntax: &'a StmtClassDef) {
        let node = Node { module: self.module(), start: Some(syntax.start()) };
        let decoration = self.decorate(&syntax.decorator_list);
        let bases = syntax.bases().iter().map(|base| self.base(base, node)).collect_vec();
        syntax.keywords().iter().for_each(|keyword| drop(self.expression(&keyword.value)));
        self.record_definition(node, &syntax.name, &decoration, true);
        self.note_class_family(syntax, node);

        self.inline_stats.definitions += 1;
        let id = self.program.start_class();
        let mut frame = Frame::new(Kind::Class(id), self.frame().node);
        frame.container = node;
        frame.returned.clone_from(&self.frame().returned);
        self.frames.push(frame);
        self.block(&syntax.body);
        let Some(Frame { scope, declared, .. }) = self.frames.pop() else { return };

        let (lineage, foreign) = self.linearize(id, &bases);
        let forms = decoration.makers.iter().map(|maker| model::form(self.timeline, maker));
        let plain = if bases.iter().any(|base| base.any(model::is_enum_base)) {
            Form::Enum
        } else {
            Form::Plain
        };
        let mut class = Class {
            node,
            fields: FxHashMap::default(),
            members: scope.names,
            declared,
            lineage,
            foreign,
            form: forms.reduce(|a, b| if a == b { a } else { Form::Other }).unwrap_or(plain),
            exception: bases.iter().find_map(|base| self.exception_of(base.one()?)),
        };
        class.fields = self.fields(&class);
        self.program.finish_class(id, class);
        self.record_overrides(id);
        self.mark_overriding_methods(id);
        self.record_hidden_methods(id, syntax);
        self.bind(&syntax.name.id, Atom::Class(id).into());
    }

    /// A base is needed wherever its subclass is, not wherever that is defined.
    fn base(&mut self, expression: &'a Expr, class: Node) -> Value {
        let generic =
            expression.as_subscript_expr().inspect(|node| drop(self.expression(&node.slice)));
        let base = self.unmentioned(generic.map_or(expression, |node| &node.value));
        for (envs, atom) in base.parts() {
            if let Some(target) = self.program.node_of(atom) {
                let mut site = self.site(envs, expression.range());
                site.node = class;
                self.record_edge(site, target, false);
            } else if let Some(symbol) = atom.symbol() {
                self.record_use(envs, expression.range(), symbol, UseKind::Subclass);
            }
        }
        base
    }

    /// Left to right, with a shared base after all its subclasses, as Python orders most cases.
    fn linearize(&self, id: ClassId, bases: &[Value]) -> (Vec<ClassId>, Foreign) {
        let (mut lineage, mut foreign) = (vec![id], Foreign::None);
        for base in bases {
            let own = if let Some(Atom::Class(base)) = base.one() {
                self.program.class(*base)
            } else {
                None
            };
            let start = lineage.len();
            let brought = match own.filter(|base| start + base.lineage.len() <= LINEAGE_LIMIT) {
                Some(class) => {
                    lineage.retain(|known| !class.lineage.contains(known));
                    let start = lineage.len();
                    lineage.extend(&class.lineage);
                    match &class.foreign {
                        Foreign::None => Foreign::None,
                        Foreign::Api { base, after } => {
                            Foreign::Api { base: base.clone(), after: start + after }
                        }
                        Foreign::Unknown { after } => Foreign::Unknown { after: start + after },
                    }
                }
                None if base.one().is_some_and(model::is_empty_base) => Foreign::None,
                None if base.parts().all(|(_, atom)| matches!(atom, Atom::Api(_))) => {
                    Foreign::Api { base: base.clone(), after: start }
                }
                None => Foreign::Unknown { after: start },
            };
            foreign = match (foreign, brought) {
                (Foreign::None, only) | (only, Foreign::None) => only,
                (Foreign::Api { base, after }, Foreign::Api { base: same, .. }) if base == same => {
                    Foreign::Api { base, after }
                }
                (Foreign::Api { after, .. } | Foreign::Unknown { after }, _) => {
                    Foreign::Unknown { after }
                }
            };
        }
        (lineage, foreign)
    }

    fn methods(class: &Class) -> impl Iterator<Item = (&Name, &EnvSet, FunctionId)> {
        let parts = class
            .members
            .iter()
            .flat_map(|(name, value)| value.parts().map(move |part| (name, part)));
        parts.filter_map(
            |(name, (envs, atom))| {
                if let Atom::Function(id) = atom { Some((name, envs, *id)) } else { None }
            },
        )
    }

    fn fields(&self, class: &Class) -> FxHashMap<Name, Vec<FunctionId>> {
        let mut fields: FxHashMap<Name, Vec<FunctionId>> = FxHashMap::default();
        for (.., method) in Self::methods(class) {
            let Function { node, range, .. } = &self.program[method];
            for name in self.program.project.file(node.module).tree.outline().fields_in(*range) {
                let methods = fields.entry(name.clone()).or_default();
                if !methods.contains(&method) {
                    methods.push(method);
                }
            }
        }
        fields
    }

    /// Where the method that a function overrides lacks a parameter which it has in other
    /// releases. The base class cannot be passing it there.
    pub(super) fn never_passed(&self, id: FunctionId, parameter: &str) -> EnvSet {
        let class = self.program[id].owner.and_then(|class| self.program.class(class));
        let Some(Foreign::Api { base, .. }) = class.map(|class| &class.foreign) else {
            return EnvSet::EMPTY;
        };
        let Some(base) = base.one().and_then(Atom::symbol) else { return EnvSet::EMPTY };
        let method = self
            .timeline
            .attribute(self.timeline.link(base, Link::Instance), &self.program[id].name);
        let with = |wanted: bool| {
            let has = |signature: &Signature| {
                signature.parameter(parameter).is_some() || signature.takes_anything()
            };
            let callables = self.timeline.callables(method).iter();
            EnvSet::union_of(
                callables
                    .filter(|(_, one)| one.signature.as_ref().map(has) == Some(wanted))
                    .map(|(envs, _)| envs),
            )
        };
        if with(true).is_empty() { EnvSet::EMPTY } else { with(false) }
    }

    /// A base class calls the methods that override its own, whatever their names.
    fn mark_overriding_methods(&mut self, id: ClassId) {
        let Some(class) = self.program.class(id).filter(|_| self.reading == Reading::Code) else {
            return;
        };
        let own = self
            .record
            .definitions
            .iter_mut()
            .rev()
            .take_while(|definition| definition.node != class.node);
        for method in own.filter(|method| {
            method.site.node == class.node && !method.is_class && method.name != "__init__"
        }) {
            if self.program.lineage(id).skip(1).any(|base| base.members.contains_key(&method.name))
            {
                method.visibility = Visibility::Registered;
            }
        }
    }

    /// Notes the methods of the bases that a class replaces whole.
    ///
    /// ```python
    /// class GeForce(Hopper):
    ///     def wait(self): sync_threads()   # `Hopper.wait` runs only where `Hopper` itself is used
    /// ```
    fn record_hidden_methods(&mut self, id: ClassId, syntax: &StmtClassDef) {
        let (Some(class), Reading::Code) = (self.program.class(id), self.reading) else { return };
        let project = self.program.project;
        let text = &project.file(class.node.module).source.text[syntax.range];
        // A bracket before the name may be that of `super()`, and so may a variable if one holds that.
        let stores_super = text.contains("= super()\n") || text.contains("= super()\r");
        for (name, ..) in Self::methods(class).filter(|(_, envs, _)| envs.is_all()) {
            let mut bases = self.program.lineage(id).skip(1);
            let Some(base) = bases.find(|base| base.members.contains_key(name)) else { continue };
            let is_inherited_call = |at: usize| {
                let owner = text[..at].strip_suffix('.');
                owner.is_some_and(|it| it.ends_with(')') || stores_super && !it.ends_with("self"))
            };
            if let Some(Atom::Function(method)) = base.members[name].one()
                && self.program[*method]
                    .owner
                    .and_then(|owner| self.program.class(owner))
                    .is_some_and(|owner| owner.node == base.node)
                && project.file(base.node.module).is_user
                && !occurrences(text, name).any(is_inherited_call)
            {
                let (method, subclass) = (self.program[*method].node, class.node);
                self.record.hidden_methods.push(HiddenMethod { method, base: base.node, subclass });
            }
        }
    }

    fn record_overrides(&mut self, id: ClassId) {
        let (Some(class), Reading::Code) = (self.program.class(id), self.reading) else { return };
        let Foreign::Api { base, .. } = &class.foreign else { return };
        let names = |class: &'a Class| {
            class.members.keys().chain(class.declared.keys()).chain(class.fields.keys())
        };
        let siblings: Arc<[Name]> = self.program.lineage(id).flat_map(names).cloned().collect();
        self.record
            .added_members
            .extend(siblings.iter().map(|name| (class.node.module, name.clone())));

        for ((envs, base), (name, defined, method)) in
            itertools::iproduct!(base.parts(), Self::methods(class).collect_vec())
        {
            let (function, syntax) = (&self.program[method], self.header(method));
            // Any other decorator may change what the method takes.
            let is_plain = syntax.decorator_list.is_empty()
                || function.tracing.is_some() && syntax.decorator_list.len() == 1;
            if let (Some(base), true) = (
                base.symbol(),
                is_plain && function.binding == Binding::Instance && function.owner == Some(id),
            ) {
                let symbol =
                    self.timeline.attribute(self.timeline.link(base, Link::Instance), name);
                let signature = signature(&syntax.parameters).after(1);
                self.record_use(
                    &(envs & defined),
                    syntax.name.range,
                    symbol,
                    UseKind::Override(Box::new(Replacement {
                        signature,
                        siblings: siblings.clone(),
                    })),
                );
            }
        }
    }
}

fn signature(parameters: &Parameters) -> Signature {
    use crate::snapshots::Kind;
    let named = |list: &[ParameterWithDefault], kind| {
        let parameter = |one: &ParameterWithDefault| Parameter {
            name: one.name().as_str().into(),
            kind,
            default: one.default().map(|_| "...".into()),
            annotation: None,
        };
        list.iter().map(parameter).collect_vec()
    };
    let rest = |one: &Option<Box<ruff_python_ast::Parameter>>, kind| {
        one.iter()
            .map(|one| Parameter {
                name: one.name.as_str().into(),
                kind,
                default: None,
                annotation: None,
            })
            .collect_vec()
    };
    let groups = [
        named(&parameters.posonlyargs, Kind::PositionalOnly),
        named(&parameters.args, Kind::PositionalOrKeyword),
        rest(&parameters.vararg, Kind::VarPositional),
        named(&parameters.kwonlyargs, Kind::KeywordOnly),
        rest(&parameters.kwarg, Kind::VarKeyword),
    ];
    Signature { parameters: groups.concat(), ..Signature::default() }
}
