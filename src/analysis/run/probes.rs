//! The functions of the standard library and of pytest that guards are written with.

use itertools::Itertools;
use ruff_text_size::TextRange;

use super::Interpreter;
use super::names::OWN_PACKAGE;
use crate::analysis::value::{Arguments, Atom, Value};
use crate::analysis::{UseKind, model};
use crate::api::Link;
use crate::packages::{EnvSet, covered};
use crate::snapshots::Exception;

impl Interpreter<'_> {
    pub(super) fn call_external(
        &mut self,
        envs: &EnvSet,
        path: &str,
        arguments: &Arguments,
        range: TextRange,
    ) -> Value {
        let positional = if arguments.star.is_none() { &arguments.positional[..] } else { &[] };
        match (path, positional) {
            ("hasattr", [owner, name]) => self.has_attribute(owner, name, range),
            ("getattr", [owner, name]) => name.flat_map(|_, name| match name {
                Atom::Str(name) => self.attribute(owner, name, range),
                other => Value::from(other.clone()).forgotten(),
            }),
            ("getattr", [owner, name, default]) => self.attribute_or(owner, name, default, range),
            ("setattr" | "unittest.mock.patch.object", [owner, name, rest @ ..]) => {
                if let (Some(Atom::Str(name)), [value]) = (name.one(), rest) {
                    self.note_flag(name, value);
                }
                self.patch(owner, name, range);
                Value::UNKNOWN
            }
            ("sys.modules.setdefault", [name, _]) => {
                self.install_module(name, range);
                Value::UNKNOWN
            }
            ("assert", [condition, ..]) => {
                let truth = self.truth(condition);
                self.on_side(&truth, false, range, |this| this.throw(envs, Exception::Other));
                Value::UNKNOWN
            }
            ("object", []) => Atom::Token(format!("{:?}:{range:?}", self.module()).into()).into(),
            ("globals", []) => Atom::Module(self.module()).into(),
            ("range", [count]) if count.depends_on_packages => count.map(model::counted_range),
            ("pytest.mark.skip", _) => model::SKIP.into(),
            ("sys.modules.get", [name, ..])
                if name.any(|atom| atom.as_text().is_some_and(model::is_package_name)) =>
            {
                Atom::Opaque.into()
            }
            ("bool", [value]) => self.truth(value).value(false),
            ("typing.cast", [_, value]) | ("inspect.unwrap", [value]) => value.clone(),
            ("super", _) => {
                let owner = self
                    .frames
                    .iter()
                    .rev()
                    .find_map(|frame| self.program[frame.function()?].owner);
                let is_own = |class: &Value| {
                    owner.is_some_and(|owner| class.one() == Some(&Atom::Class(owner)))
                };
                owner
                    .filter(|_| positional.first().is_none_or(is_own))
                    .map_or(Atom::Unknown, Atom::Super)
                    .into()
            }
            ("staticmethod", [function]) if function.has_symbol() => {
                function.map(|atom| Atom::choice(atom.symbol().into_iter()))
            }
            ("types.SimpleNamespace", [])
                if arguments
                    .values()
                    .any(|it| it.is_flag() || it.any(|atom| self.is_module(atom))) =>
            {
                self.record_of(arguments)
            }
            ("functools.partial", _) => self.partial(envs, arguments, range),
            ("importlib.import_module" | "__import__", _)
                if let Some(name) = arguments.get(0, "name") =>
            {
                self.import_by_name(envs, path, name, arguments, range)
            }
            ("pytest.importorskip", [name, ..]) => self.import_or_skip(name, arguments, range),
            ("importlib.util.find_spec" | "pkgutil.find_loader", [name]) => {
                name.flat_map(|part, name| self.find_spec(part, name, range))
            }
            (
                "pytest.skip" | "pytest.xfail" | "pytest.fail" | "pytest.exit" | "sys.exit"
                | "exit",
                _,
            ) => {
                self.throw(envs, Exception::Exit);
                Value::UNKNOWN
            }
            (
                "pytest.mark.skipif"
                | "pytest.mark.xfail"
                | "unittest.skipIf"
                | "unittest.skipUnless",
                _,
            ) => {
                let Some(condition) =
                    arguments.get(0, "condition").filter(|condition| condition.depends_on_packages)
                else {
                    return Value::UNKNOWN;
                };
                self.truth(condition).value(path.ends_with("Unless")).map(model::skip_mark)
            }
            _ => self.call_library(envs, path, arguments, range),
        }
    }

    fn call_library(
        &mut self,
        envs: &EnvSet,
        path: &str,
        arguments: &Arguments,
        range: TextRange,
    ) -> Value {
        if let Some(subject) = arguments.positional.first().filter(|_| model::is_inspection(path)) {
            return subject.flat_map(|part, atom| {
                let (value, failure) = model::inspect(self.timeline, path, atom);
                self.activity.other_calls += usize::from(!value.depends_on_packages);
                self.activity.package_calls += usize::from(value.any(|atom| *atom == Atom::Opaque));
                self.miss_package(&(failure & envs & part), range);
                value
            });
        }
        if !arguments.is_complete() || !model::is_pure_function(path) {
            return self.call_unknown(arguments);
        }
        let keywords = arguments.keywords.iter().map(|(name, _)| name.clone()).collect_vec();
        let is_trusted = arguments.values().any(|value| value.depends_on_packages);
        let operands = arguments.values().cloned().collect_vec();
        let timeline = self.timeline;
        let result = self.compute(&operands, |atoms| {
            model::function(timeline, path, atoms, &keywords, is_trusted)
        });
        self.activity.other_calls += usize::from(result == Value::UNKNOWN);
        result
    }

    pub(super) fn is_module(&self, atom: &Atom) -> bool {
        atom.symbol().is_some_and(|id| self.timeline[id].is_module())
    }

    pub(super) fn has_attribute(&mut self, owner: &Value, name: &Value, range: TextRange) -> Value {
        Value::combine(&[owner.clone(), name.clone()], |envs, atoms| match atoms {
            [Atom::Api(owner) | Atom::Optional(owner), Atom::Str(name)] => {
                let id = self.timeline.attribute(*owner, name);
                let symbol = &self.timeline[id];
                if symbol.is_member && symbol.absent.is_empty() {
                    // The object may be of another type than its annotation says.
                    return Value::UNKNOWN;
                }
                self.record_use(envs, range, id, UseKind::Probe);
                // A submodule is an attribute only once something has imported it.
                let present = &symbol.present - &symbol.lazy;
                let unknown = !&self.timeline.lacking(id) - &present;
                Value::per_env([
                    (present, Atom::Bool(true)),
                    (symbol.absent.clone(), Atom::Bool(false)),
                    (unknown, Atom::Opaque),
                ])
            }
            [Atom::Api(owner), _] if !self.timeline[*owner].is_member => {
                model::has_some_member(self.timeline, *owner)
            }
            [Atom::Module(module), Atom::Str(name)] => {
                match self.global(*module, name).filter(|value| value.depends_on_packages) {
                    Some(value) => value.map(|atom| Atom::Bool(*atom != Atom::Unbound)),
                    None => Value::UNKNOWN,
                }
            }
            [Atom::Function(id) | Atom::Method(id, _), _] => {
                match model::dsl::traced_function(self.timeline, &self.program[*id]) {
                    Some(wrapper) => self.has_attribute(&Atom::Api(wrapper).into(), name, range),
                    None => Value::UNKNOWN,
                }
            }
            [Atom::None, Atom::Str(name)] if !name.starts_with("__") => Atom::Bool(false).into(),
            [Atom::Fields(fields), Atom::Str(name)]
                if fields.iter().any(|(known, _)| name == known) =>
            {
                Atom::Bool(true).into()
            }
            [Atom::Opaque | Atom::Fields(_), _] => Atom::Opaque.into(),
            [_, Atom::Str(name)] => {
                self.frame_mut().probed.push(name.clone());
                Value::UNKNOWN
            }
            _ => Value::UNKNOWN,
        })
    }

    /// `getattr` with a default.
    pub(super) fn attribute_or(
        &mut self,
        owner: &Value,
        name: &Value,
        default: &Value,
        range: TextRange,
    ) -> Value {
        // A name that is chosen at run time, such as a dtype's, makes it a lookup and not a guard.
        let Some(text) = name.one().and_then(Atom::as_text) else { return name.forgotten() };
        let has = self.has_attribute(owner, name, range);
        if has == Value::UNKNOWN {
            return has;
        }
        let truth = self.truth(&has);
        let found = self.on_side(&truth, true, range, |this| this.attribute(owner, text, range));
        Value::join([(&truth.yes, &found), (&truth.no, default)], &truth.opaque)
            .decided(truth.depends_on_packages)
    }

    /// `Arch["sm_107"]`, `vars(cute)["name"]`, and the types that `cute.struct` takes.
    pub(super) fn symbol_item(
        &mut self,
        container: &Value,
        key: &Value,
        range: TextRange,
    ) -> Value {
        Value::combine(&[container.clone(), key.clone()], |envs, atoms| {
            let owner = match &atoms[0] {
                Atom::Names(owner) => *owner,
                Atom::Api(owner) if model::is_enum(self.timeline, *owner) => *owner,
                Atom::Api(owner) => {
                    return model::dsl::subscripted(self.timeline, *owner, &atoms[1]).into();
                }
                _ => return Value::UNKNOWN,
            };
            let Atom::Str(name) = &atoms[1] else {
                let truth = self.truth(&model::has_some_member(self.timeline, owner));
                self.on_side(&truth, false, range, |this| {
                    this.fail_if_caught(envs, Exception::Key);
                });
                return Value::UNKNOWN;
            };
            let member = self.timeline.attribute(owner, name);
            let kind = if self.protection().caught.contains(Exception::Key) {
                UseKind::Probe
            } else {
                UseKind::Item
            };
            self.record_use(envs, range, member, kind);
            self.fail(&(&self.timeline[member].absent & envs), Exception::Key);
            if self.is_targeting() {
                model::dsl::value_of(self.timeline, member)
            } else {
                Atom::Api(member).into()
            }
        })
    }

    fn import_by_name(
        &mut self,
        envs: &EnvSet,
        function: &str,
        name: &Value,
        arguments: &Arguments,
        range: TextRange,
    ) -> Value {
        let wants_first = function == "__import__" && arguments.get(3, "fromlist").is_none();
        name.flat_map(|part, name| {
            let Atom::Str(name) = name else { return self.call_unknown(arguments) };
            let name = name.strip_prefix(OWN_PACKAGE).unwrap_or(name);
            let path = name.trim_start_matches('.');
            let level = u32::try_from(name.len() - path.len()).unwrap_or(0);
            let package = arguments
                .get(1, "package")
                .and_then(|package| package.one()?.as_text())
                .filter(|package| level == 1 && *package != OWN_PACKAGE);
            let (level, path) = package
                .map_or((level, path.to_string()), |package| (0, format!("{package}.{path}")));
            let (first, last) =
                self.only_in(&(envs & part), |this| this.import(level, &path, range));
            if wants_first { first } else { last }.into()
        })
    }

    /// Evaluates something in part of the reach.
    pub(super) fn only_in<T>(&mut self, envs: &EnvSet, work: impl FnOnce(&mut Self) -> T) -> T {
        let elsewhere = &self.flow.reach - envs;
        self.flow.reach &= envs;
        let result = work(self);
        self.flow.reach |= &elsewhere;
        result
    }

    fn import_or_skip(&mut self, name: &Value, arguments: &Arguments, range: TextRange) -> Value {
        let Some(path) = name.one().and_then(Atom::as_text).filter(|path| self.is_installed(path))
        else {
            return Value::UNKNOWN;
        };
        let module = self.timeline.follow(path);
        let mut skipped = self.timeline.lacking(module) - &covered(&self.timeline[module].raises);
        if let Some(least) = arguments.get(1, "minversion") {
            skipped |= &model::older_than(self.timeline, module, least);
        }
        self.activity.decisions += 1;
        self.throw(&skipped, Exception::Exit);
        self.flow.guard_by(range);
        self.import(0, path, range).1.into()
    }

    pub(super) fn is_installed(&self, path: &str) -> bool {
        !path.contains(':') && self.tracked_module(path).is_some()
    }

    /// It imports the parents, and finds a module even if that would raise.
    fn find_spec(&mut self, envs: &EnvSet, name: &Atom, range: TextRange) -> Value {
        let Some(path) = name.as_text().filter(|path| self.is_installed(path)) else {
            return Value::UNKNOWN;
        };
        let id = self.timeline.follow(path);
        let module = &self.timeline[id];
        if let (Some((parent, _)), Some((_, Link::Submodule(_)))) =
            (path.rsplit_once('.'), &module.parent)
        {
            self.only_in(envs, |this| this.import(0, parent, range));
        }
        self.record_use(envs, range, id, UseKind::Probe);
        let found = &module.present | &covered(&module.raises);
        let missing =
            (&module.absent - &found) | &!&self.timeline.universe().with_package(module.package());
        let unknown = !&self.timeline.lacking(id) - &found - &missing;
        Value::per_env([(found, Atom::Truthy), (missing, Atom::None), (unknown, Atom::Opaque)])
    }
}
