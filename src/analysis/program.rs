//! What the interpreters share: each module's outcome, and the functions and classes so far.

use std::ops::Index;
use std::sync::{Arc, OnceLock};

use ruff_python_ast::name::Name;
use ruff_python_ast::{Expr, Stmt, StmtFunctionDef};
use ruff_text_size::{TextRange, TextSize};
use rustc_hash::{FxHashMap, FxHashSet};

use super::definitions::{Class, ClassId, Function, FunctionId};
use super::run::PastCalls;
use super::scope::Names;
use super::targeting::Parameters;
use super::{Call, Construct, Node, model};
use crate::env_set::{EnvSet, PerEnv};
use crate::memo::Memo;
use crate::project::{File, ModuleId, Project};
use crate::signatures::{Exception, Timeline};
use crate::syntax::{Tree, function_at};
use crate::targets::names;

/// The module whose functions are being run, with its whole tree.
pub(super) type Open<'t> = Option<(ModuleId, &'t [Stmt])>;

pub(super) struct Program<'a> {
    pub(super) project: &'a Project,
    pub(super) timeline: &'a Timeline,
    summaries: Vec<OnceLock<Summary>>,
    functions: boxcar::Vec<Function>,
    /// A class has its id while its body runs, for its methods to refer to.
    classes: boxcar::Vec<OnceLock<Class>>,
    /// For each module, the regions under `# dslcheck: requires`, with what each allows.
    narrowings: Vec<Vec<(TextRange, EnvSet)>>,
    constructs: Vec<OnceLock<Vec<(TextRange, Construct)>>>,
    flags: FxHashSet<(Node, Name)>,
    /// For each module, the attributes in which code that it works with stores a guard's answer.
    flag_attributes: FxHashMap<ModuleId, FxHashSet<Name>>,
    pub(super) parameters: Parameters,
    /// The attributes of each class, named for the architecture, that a subclass also defines.
    overridden: FxHashSet<(ClassId, Name)>,
    /// What each function leaves in `self` and in the names that it declares `global`.
    pub(super) stores: Memo<FunctionId, Arc<Names>>,
    pub(super) past_calls: Memo<FunctionId, Arc<PastCalls>>,
    calls: Memo<Arc<Call>, Arc<Call>>,
}

/// What running a module's top level gave.
pub(super) struct Summary {
    pub(super) globals: Names,
    /// Where importing it fails, and with what.
    pub(super) raises: PerEnv<Exception>,
    /// Where it does not raise on purpose. A break does not count, lest it hide later ones.
    pub(super) completes: EnvSet,
    /// Where it may raise on purpose, under a test that could not be evaluated.
    pub(super) doubted: EnvSet,
    /// The functions and methods that it defined, in the order of the source.
    pub(super) functions: Vec<FunctionId>,
}

impl<'a> Program<'a> {
    pub(super) fn new(project: &'a Project, timeline: &'a Timeline) -> Self {
        let universe = timeline.universe();
        let narrowings = |id| {
            let written = project[id].file.iter().flat_map(|file: &File| &file.narrowings);
            written.map(|narrowing| (narrowing.region, narrowing.allowed(universe))).collect()
        };
        Self {
            project,
            timeline,
            summaries: project.ids().map(|_| OnceLock::new()).collect(),
            functions: boxcar::Vec::new(),
            classes: boxcar::Vec::new(),
            narrowings: project.ids().map(narrowings).collect(),
            constructs: project.ids().map(|_| OnceLock::new()).collect(),
            flags: FxHashSet::default(),
            flag_attributes: FxHashMap::default(),
            parameters: Parameters::default(),
            overridden: FxHashSet::default(),
            stores: Memo::default(),
            past_calls: Memo::default(),
            calls: Memo::default(),
        }
    }

    pub(super) fn summary(&self, module: ModuleId) -> Option<&Summary> {
        self.summaries[module.index()].get()
    }

    pub(super) fn finish_module(&self, module: ModuleId, summary: Summary) {
        self.summaries[module.index()].get_or_init(|| summary);
    }

    pub(super) fn add_function(&self, function: Function) -> FunctionId {
        FunctionId(self.functions.push(function))
    }

    pub(super) fn share(&self, call: Call) -> Arc<Call> {
        self.calls.intern(call)
    }

    pub(super) fn start_class(&self) -> ClassId {
        ClassId(self.classes.push(OnceLock::new()))
    }

    pub(super) fn finish_class(&self, id: ClassId, class: Class) {
        self.classes[id.0].get_or_init(|| class);
    }

    /// `None` while its body is still running.
    pub(super) fn class(&self, id: ClassId) -> Option<&Class> {
        self.classes[id.0].get()
    }

    /// The class and those that it inherits from in the project.
    pub(super) fn lineage(&self, id: ClassId) -> impl Iterator<Item = &Class> {
        let ids = self.class(id).into_iter().flat_map(|class| &class.lineage);
        ids.filter_map(|id| self.class(*id))
    }

    pub(super) fn syntax<'t>(&self, id: FunctionId, open: Open<'t>) -> &'t StmtFunctionDef
    where
        'a: 't,
    {
        self.find(id, open, Tree::function)
    }

    /// The same, but the body may be missing, which can save parsing it.
    pub(super) fn header<'t>(&self, id: FunctionId, open: Open<'t>) -> &'t StmtFunctionDef
    where
        'a: 't,
    {
        self.find(id, open, Tree::header)
    }

    pub(super) fn returns<'t>(&self, id: FunctionId, open: Open<'t>) -> Option<&'t Expr>
    where
        'a: 't,
    {
        let Node { module, start } = self[id].node;
        if open.is_some_and(|(own, _)| own == module) {
            return self.syntax(id, open).returns.as_deref();
        }
        let File { tree, source, .. } = self.project.file(module);
        tree.returns(&source.text, start?)
    }

    fn find<'t>(
        &self,
        id: FunctionId,
        open: Open<'t>,
        elsewhere: impl Fn(&'t Tree, &str, TextSize) -> Option<&'t StmtFunctionDef>,
    ) -> &'t StmtFunctionDef
    where
        'a: 't,
    {
        let Node { module, start } = self[id].node;
        let File { tree, source, .. } = self.project.file(module);
        let found = start.and_then(|start| match open {
            Some((own, body)) if own == module => function_at(body, start),
            _ => elsewhere(tree, &source.text, start),
        });
        found.expect("a function starts at its `def`")
    }

    /// The same as [`Self::syntax`], but what had to be parsed is seldom kept.
    pub(super) fn with_syntax<T>(
        &self,
        id: FunctionId,
        open: Open,
        work: impl FnOnce(&StmtFunctionDef) -> T,
    ) -> T {
        let Node { module, start } = self[id].node;
        if open.is_some_and(|(own, _)| own == module) {
            return work(self.syntax(id, open));
        }
        let File { tree, source, .. } = self.project.file(module);
        let done = start.and_then(|start| tree.with_function(&source.text, start, work));
        done.expect("a function starts at its `def`")
    }

    pub(super) fn note_constructs(&self, module: ModuleId, top: &[Stmt]) {
        self.constructs[module.index()].get_or_init(|| model::dsl::constructs(top));
    }

    pub(super) fn constructs(&self, module: ModuleId) -> &[(TextRange, Construct)] {
        self.constructs[module.index()].get().map_or(&[], Vec::as_slice)
    }

    /// The part of `reach` that the comments around a place allow.
    pub(super) fn narrow(&self, module: ModuleId, place: TextRange, reach: &EnvSet) -> EnvSet {
        let around = self.narrowings[module.index()]
            .iter()
            .filter(|(region, _)| region.contains(place.start()));
        around.fold(reach.clone(), |reach, (_, allowed)| reach & allowed)
    }

    pub(super) fn is_flag(&self, function: Node, parameter: &Name) -> bool {
        !self.flags.is_empty() && self.flags.contains(&(function, parameter.clone()))
    }

    pub(super) fn is_flag_attribute(&self, module: ModuleId, name: &str) -> bool {
        self.flag_attributes.get(&module).is_some_and(|names| names.contains(name))
    }

    /// Compares the classes, once the top levels have defined them.
    pub(super) fn settle_classes(&mut self) {
        for class in self.classes.iter().filter_map(|(_, class)| class.get()) {
            let own = class.members.keys().chain(class.fields.keys());
            for name in own.filter(|name| names::is_subject(name)) {
                self.overridden.extend(class.lineage[1..].iter().map(|base| (*base, name.clone())));
            }
        }
    }

    pub(super) fn is_overridden(&self, class: ClassId, name: &str) -> bool {
        self.overridden.contains(&(class, name.into()))
    }

    /// Returns what was known before.
    pub(super) fn learn_parameters(&mut self, parameters: Parameters) -> Parameters {
        self.forget_runs();
        std::mem::replace(&mut self.parameters, parameters)
    }

    pub(super) fn learn_flags(
        &mut self,
        flags: FxHashSet<(Node, Name)>,
        attributes: FxHashMap<ModuleId, FxHashSet<Name>>,
    ) {
        (self.flags, self.flag_attributes) = (flags, attributes);
        self.forget_runs();
    }

    fn forget_runs(&mut self) {
        (self.stores, self.past_calls) = (Memo::default(), Memo::default());
    }
}

impl Index<FunctionId> for Program<'_> {
    type Output = Function;

    fn index(&self, id: FunctionId) -> &Function {
        &self.functions[id.0]
    }
}
