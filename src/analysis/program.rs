//! What the interpreters share: each module's outcome, and the functions and classes so far.

use std::collections::HashMap;
use std::ops::Index;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ruff_python_ast::name::Name;
use ruff_python_ast::{Expr, Stmt, StmtFunctionDef};
use ruff_text_size::{TextRange, TextSize};
use rustc_hash::FxHashSet;

use super::definitions::{Class, ClassId, Function, FunctionId, Tracing};
use super::run::{PastCalls, Stores};
use super::scope::Names;
use super::targeting::{ParameterKey, Parameters};
use super::value::Atom;
use super::{Call, Construct, Node, Record, Seeds, model};
use crate::api::Timeline;
use crate::arch::names;
use crate::memo::Memo;
use crate::packages::{EnvSet, PerEnv, covered};
use crate::project::{File, ModuleId, Project};
use crate::snapshots::Exception;
use crate::syntax::{Tree, function_at};

/// In bytes of the seeds. Their whole trees would take about 200 MB.
const LARGE_PROJECT: usize = 16 << 20;

/// The function that is being run, if it was parsed only for that, and its module.
pub(super) type Open<'t> = Option<(ModuleId, &'t Stmt)>;

pub(super) struct Program<'a> {
    pub(super) project: &'a Project,
    pub(super) timeline: &'a Timeline,
    pub(super) seeds: &'a Seeds,
    /// The modules without seeds whose functions may have to do with the packages.
    pub(super) knowing: FxHashSet<ModuleId>,
    /// The environments that will be checked. A break in no such one is not followed to other files.
    pub(super) focus: EnvSet,
    /// The modules whose import may fail there because of the packages.
    pub(super) fragile: Mutex<FxHashSet<ModuleId>>,
    /// The modules whose import runs a user's, as long as it is not known whether that fails.
    pub(super) unexamined: Mutex<FxHashSet<ModuleId>>,
    /// Helpers are parsed again for each need, since their syntax would take too much memory.
    pub(super) is_large: bool,
    /// Only one thread is at work, so code that reads a module may load it.
    pub(super) may_load: bool,
    summaries: Vec<OnceLock<Summary>>,
    pub(super) top_records: Mutex<Vec<Record>>,
    functions: boxcar::Vec<Function>,
    /// A class has its id while its body runs, for its methods to refer to.
    classes: boxcar::Vec<OnceLock<Class>>,
    /// For each module, the regions under `# dslcheck: requires`, with what each allows.
    narrowings: Vec<Vec<(TextRange, EnvSet)>>,
    constructs: Vec<OnceLock<Vec<(TextRange, Construct)>>>,
    flags: FxHashSet<(Node, Name)>,
    /// The attributes that are assigned a guard's answer, with the modules that do so.
    flag_attributes: HashMap<Name, Vec<ModuleId>>,
    pub(super) parameters: Parameters,
    /// The attributes of each class, named for the architecture, that a subclass also defines.
    overridden: FxHashSet<(ClassId, Name)>,
    pub(super) stores: Memo<FunctionId, Arc<Stores>>,
    pub(super) past_calls: Memo<FunctionId, Arc<PastCalls>>,
    /// For a class, whether other code may tell the DSL how to carry its instances.
    pub(super) taught_classes: Memo<ClassId, bool>,
    calls: Memo<Arc<Call>, Arc<Call>>,
}

/// What running a module's top level gave.
pub(super) struct Summary {
    pub(super) globals: Names,
    /// Where importing it fails, and with what.
    pub(super) raises: PerEnv<Exception>,
    /// Where it fails too, since it needs a package that is not installed.
    pub(super) lacks_package: EnvSet,
    /// Where it does not raise on purpose. A break does not count, lest it hide later ones.
    pub(super) completes: EnvSet,
    /// Where it may raise on purpose, under a test that could not be evaluated.
    pub(super) doubted: EnvSet,
    /// The functions and methods that it defined, in the order of the source.
    pub(super) functions: Vec<FunctionId>,
}

impl<'a> Program<'a> {
    pub(super) fn new(
        project: &'a Project,
        timeline: &'a Timeline,
        seeds: &'a Seeds,
        focus: &EnvSet,
    ) -> Self {
        let universe = timeline.universe();
        let narrowings = |id| {
            let written = project[id].file.iter().flat_map(|file: &File| &file.narrowings);
            written.map(|narrowing| (narrowing.region, narrowing.allowed(universe))).collect()
        };
        Self {
            project,
            timeline,
            seeds,
            knowing: FxHashSet::default(),
            focus: focus.clone(),
            fragile: Mutex::default(),
            unexamined: project.importing_eagerly(project.eager_users()).into(),
            is_large: seeds.modules().iter().map(|seed| project.file(*seed).size).sum::<usize>()
                > LARGE_PROJECT,
            may_load: true,
            top_records: Mutex::default(),
            summaries: project.ids().map(|_| OnceLock::new()).collect(),
            functions: boxcar::Vec::new(),
            classes: boxcar::Vec::new(),
            narrowings: project.ids().map(narrowings).collect(),
            constructs: project.ids().map(|_| OnceLock::new()).collect(),
            flags: FxHashSet::default(),
            flag_attributes: HashMap::new(),
            parameters: Parameters::default(),
            overridden: FxHashSet::default(),
            stores: Memo::default(),
            past_calls: Memo::default(),
            taught_classes: Memo::default(),
            calls: Memo::default(),
        }
    }

    pub(super) fn summary(&self, module: ModuleId) -> Option<&Summary> {
        self.summaries[module.index()].get()
    }

    pub(super) fn is_loaded(&self, module: ModuleId) -> bool {
        self.summary(module).is_some()
    }

    pub(super) fn finish_module(&self, module: ModuleId, summary: Summary, record: Record) {
        if (covered(&summary.raises) | &summary.doubted).intersects(&self.focus) {
            self.mark_fragile(module);
        }
        self.summaries[module.index()].get_or_init(|| summary);
        self.top_records.lock().unwrap_or_else(PoisonError::into_inner).push(record.shrunk());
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

    /// The function or class of the project's that a value is.
    pub(super) fn node_of(&self, atom: &Atom) -> Option<Node> {
        match atom {
            Atom::Function(id) | Atom::OwnPartial(id) | Atom::Method(id, _) => Some(self[*id].node),
            Atom::Class(id) => Some(self.class(*id)?.node),
            _ => None,
        }
    }

    pub(super) fn is_user_module(&self, atom: &Atom) -> bool {
        matches!(atom, Atom::Module(id) if self.project[*id].file.as_ref().is_some_and(|it| it.is_user))
    }

    /// The `cute.kernel` functions that have been defined, in no order.
    pub(super) fn kernels(&self) -> impl Iterator<Item = Node> {
        let functions = self.functions.iter().map(|(_, function)| function);
        functions.filter(|it| it.tracing == Some(Tracing::Kernel)).map(|it| it.node)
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

    /// The same as [`Self::syntax`], but in a large project what had to be parsed is not kept.
    pub(super) fn with_syntax<T>(
        &self,
        id: FunctionId,
        open: Open,
        work: impl FnOnce(&StmtFunctionDef) -> T,
    ) -> T {
        let Function { node, range, .. } = &self[id];
        let (tree, is_open) =
            (&self.project.file(node.module).tree, self.within_open(id, open).is_some());
        // A top level that is still running may ask about its own functions many times.
        let is_apart = self.is_large && !is_open && self.is_loaded(node.module);
        match is_apart.then(|| tree.parse_apart(range.start())).flatten() {
            Some(Stmt::FunctionDef(syntax)) => work(&syntax),
            _ => work(self.syntax(id, open)),
        }
    }

    pub(super) fn returns<'t>(&self, id: FunctionId, open: Open<'t>) -> Option<&'t Expr>
    where
        'a: 't,
    {
        let Function { node, range, .. } = &self[id];
        match self.within_open(id, open) {
            Some(syntax) => syntax.returns.as_deref(),
            None => self.project.file(node.module).tree.returns(range.start()),
        }
    }

    fn within_open<'t>(&self, id: FunctionId, open: Open<'t>) -> Option<&'t StmtFunctionDef> {
        let (_, function) = open.filter(|(module, _)| *module == self[id].node.module)?;
        function_at(std::slice::from_ref(function), self[id].range.start())
    }

    fn find<'t>(
        &self,
        id: FunctionId,
        open: Open<'t>,
        elsewhere: impl Fn(&'t Tree, TextSize) -> Option<&'t StmtFunctionDef>,
    ) -> &'t StmtFunctionDef
    where
        'a: 't,
    {
        let (tree, start) = (&self.project.file(self[id].node.module).tree, self[id].range.start());
        let found = self.within_open(id, open).or_else(|| elsewhere(tree, start));
        found.expect("a function starts at its `def`")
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
        let mut writers = self.flag_attributes.get(name).into_iter().flatten();
        writers.any(|writer| self.project.can_affect(*writer, module))
    }

    /// Compares the classes, once the top levels have defined them.
    pub(super) fn settle_classes(&mut self) {
        for class in self.classes.iter().filter_map(|(_, class)| class.get()) {
            let own = class.members.keys().chain(class.fields.keys());
            for name in own.filter(|name| names::holds_architecture(name)) {
                self.overridden.extend(class.lineage[1..].iter().map(|base| (*base, name.clone())));
            }
        }
    }

    pub(super) fn is_overridden(&self, class: ClassId, name: &str) -> bool {
        self.overridden.contains(&(class, name.into()))
    }

    /// Returns those that are not as they were.
    pub(super) fn learn_parameters(&mut self, parameters: Parameters) -> FxHashSet<ParameterKey> {
        let changed = parameters.differences(&self.parameters);
        self.parameters = parameters;
        self.stores.retain(|stores| !stores.consulted.iter().any(|key| changed.contains(key)));
        self.past_calls.retain(|calls| calls.forget(&changed));
        changed
    }

    pub(super) fn learn_flags(
        &mut self,
        flags: FxHashSet<(Node, Name)>,
        attributes: HashMap<Name, Vec<ModuleId>>,
    ) {
        (self.flags, self.flag_attributes) = (flags, attributes);
        (self.stores, self.past_calls) = (Memo::default(), Memo::default());
    }
}

impl Index<FunctionId> for Program<'_> {
    type Output = Function;

    fn index(&self, id: FunctionId) -> &Function {
        &self.functions[id.0]
    }
}
