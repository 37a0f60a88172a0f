//! Reads the Python that builds CUDA sources, for the GPUs that it offers them to.
//!
//! A **build** is a call that is given both the names of `.cu` files and a list of GPUs, directly or
//! through variables.
//!
//! ```python
//! sources = [CSRC / "fmha.cu"]
//! flags = context.get_nvcc_flags_list(supported_major_versions=[10, 11, 12])
//! build("fmha", sources, extra_cuda_cflags=flags)
//! ```

mod scopes;

use std::rc::Rc;

use itertools::Itertools;
use rayon::prelude::*;
use ruff_python_ast::{Expr, ExprCall, Keyword, Stmt};
use ruff_text_size::{Ranged, TextRange};
use rustc_hash::{FxHashMap, FxHashSet};

use self::scopes::{Variables, calls, variables};
use crate::gpu::{Arch, Suffix};
use crate::project::{File, ModuleId, Project};
use crate::source::Location;
use crate::syntax::Nodes;

/// Through how many variables and imports an argument is followed.
const DEPTH_LIMIT: usize = 8;

pub(crate) struct Build {
    pub(crate) module: ModuleId,
    pub(crate) sources: Vec<Listed<String>>,
    pub(crate) targets: Vec<Listed<Arch>>,
}

/// A source or a GPU that a build names.
#[derive(Clone)]
pub(crate) struct Listed<T> {
    pub(crate) item: T,
    /// In the file of the build: the literal, or the imported name that holds it.
    pub(crate) location: Location,
    /// It is added under a condition, which may depend on the other items.
    pub(crate) is_conditional: bool,
}

/// An entry of a list of GPUs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Offer {
    Major(u32),
    Target(Arch),
}

/// What an expression holds.
#[derive(Default)]
struct Contents {
    sources: Vec<Listed<String>>,
    offers: Vec<Listed<Offer>>,
}

/// The builds in the reported files, each with those of its targets that the check is asked about.
pub(crate) fn find(project: &Project) -> Vec<Build> {
    let asked = project.files().filter(|(_, it)| it.is_reported && !it.architectures.is_empty());
    let names_source =
        |file: &File| [".cu\"", ".cu'"].iter().any(|end| file.source.text.contains(end));
    let asked = asked.collect_vec().into_par_iter().filter(|(_, file)| names_source(file));
    asked.flat_map_iter(|(module, _)| Reader::new(project).builds_in(module)).collect()
}

struct Reader<'a> {
    project: &'a Project,
    globals: FxHashMap<ModuleId, Rc<Variables<'a>>>,
    /// The values that have been read for the current call.
    seen: FxHashSet<(ModuleId, TextRange)>,
}

/// Where an expression stands.
#[derive(Clone, Copy)]
struct Place<'v, 'a> {
    module: ModuleId,
    locals: Option<&'v Variables<'a>>,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn new(project: &'a Project) -> Self {
        Self { project, globals: FxHashMap::default(), seen: FxHashSet::default() }
    }

    fn builds_in(&mut self, module: ModuleId) -> Vec<Build> {
        let body = self.project.file(module).body();
        let functions = Nodes::of(body).statements.into_iter();
        let functions = functions.filter_map(Stmt::as_function_def_stmt).map(|it| &it.body[..]);
        self.globals(module);
        let mut builds = self.builds_in_scope(module, body, None);
        for block in functions {
            builds.extend(self.builds_in_scope(module, block, Some(&variables(block))));
        }
        builds
    }

    fn builds_in_scope(
        &mut self,
        module: ModuleId,
        block: &'a [Stmt],
        locals: Option<&Variables<'a>>,
    ) -> Vec<Build> {
        let mut builds = Vec::new();
        let mut finished = FxHashSet::default();
        for call in calls(block) {
            // A call that is handed a build, as `setup` is, mixes nothing of it with the others.
            self.seen.clone_from(&finished);
            let mut contents = Contents::default();
            self.read_call(call, Place { module, locals, depth: 0 }, &mut contents);
            if !contents.sources.is_empty() && !contents.offers.is_empty() {
                finished.insert((module, call.range()));
                let asked = &self.project.file(module).architectures;
                let targets = contents.offers.iter().flat_map(|offer| offer.targets(asked));
                builds.push(Build {
                    module,
                    targets: targets.collect(),
                    sources: contents.sources,
                });
            }
        }
        builds
    }

    fn read_call(&mut self, call: &'a ExprCall, place: Place<'_, 'a>, into: &mut Contents) {
        for keyword in &call.arguments.keywords {
            let listed = offers_of(keyword, &|name| self.only_value(name, place));
            let location = self.location(place.module, keyword.range());
            into.offers.extend(listed.into_iter().map(|offer| Listed::new(offer, &location)));
        }
        for argument in call.arguments.iter_source_order() {
            self.read(argument.value(), place, into);
        }
    }

    fn read(&mut self, expression: &'a Expr, place: Place<'_, 'a>, into: &mut Contents) {
        if !self.seen.insert((place.module, expression.range())) {
            return;
        }
        let parts: Vec<&Expr> = match expression {
            Expr::StringLiteral(literal) => {
                let (text, location) =
                    (literal.value.to_str(), self.location(place.module, literal.range));
                if text.strip_suffix(".cu").is_some_and(|stem| !stem.is_empty()) {
                    into.sources.push(Listed::new(text.into(), &location));
                }
                let targets = targets_of_flag(text).map(Offer::Target);
                return into.offers.extend(targets.map(|it| Listed::new(it, &location)));
            }
            Expr::Name(name) => return self.read_variable(&name.id, name.range, place, into),
            Expr::Call(call) => return self.read_call(call, place, into),
            Expr::If(choice) => {
                let mut either = Contents::default();
                self.read(&choice.body, place, &mut either);
                self.read(&choice.orelse, place, &mut either);
                return into.absorb(either, true, None);
            }
            Expr::BinOp(node) => vec![&node.left, &node.right],
            Expr::List(node) => node.elts.iter().collect(),
            Expr::Tuple(node) => node.elts.iter().collect(),
            Expr::Dict(node) => node.iter_values().collect(),
            Expr::Starred(node) => vec![&node.value],
            Expr::ListComp(node) if node.generators.iter().all(|it| it.ifs.is_empty()) => {
                node.generators.iter().map(|generator| &generator.iter).collect()
            }
            _ => Vec::new(),
        };
        for part in parts {
            self.read(part, place, into);
        }
    }

    fn read_variable(
        &mut self,
        name: &str,
        range: TextRange,
        place: Place<'_, 'a>,
        into: &mut Contents,
    ) {
        if place.depth == DEPTH_LIMIT {
            return;
        }
        let inner = Place { depth: place.depth + 1, ..place };
        let globals = self.globals(place.module);
        let (assignments, inner) = match place.locals.and_then(|locals| locals.get(name)) {
            Some(assignments) => (Some(assignments), inner),
            None => (globals.get(name), Place { locals: None, ..inner }),
        };
        let Some(assignments) = assignments else {
            return self.read_imported(name, range, inner, into);
        };
        // A function sees all that the top level has assigned, and other code what came before it.
        let is_later = place.locals.is_some() && inner.locals.is_none() || range.is_empty();
        let before = assignments.iter().filter(|it| is_later || it.value.end() <= range.start());
        for assignment in before.rev() {
            let is_certain = assignment.branch.is_none_or(|branch| branch.contains_range(range));
            let mut contents = Contents::default();
            self.read(assignment.value, inner, &mut contents);
            into.absorb(contents, !is_certain, None);
            if assignment.replaces && is_certain {
                break;
            }
        }
    }

    fn read_imported(
        &mut self,
        name: &str,
        range: TextRange,
        place: Place<'_, 'a>,
        into: &mut Contents,
    ) {
        let imports = self.project.imports_of(place.module).iter();
        let Some((target, Some(original))) =
            imports.filter(|it| it.spelling == name).map(|it| (it.target, &it.name)).next()
        else {
            return;
        };
        let mut contents = Contents::default();
        if self.project[target].file.is_some() {
            let place = Place { module: target, ..place };
            self.read_variable(original, TextRange::default(), place, &mut contents);
        }
        into.absorb(contents, false, Some(&self.location(place.module, range)));
    }

    /// The value of a variable that is assigned once.
    fn only_value(&self, name: &str, place: Place<'_, 'a>) -> Option<&'a Expr> {
        let local = place.locals.and_then(|locals| locals.get(name));
        let assignments = local.or_else(|| self.globals.get(&place.module)?.get(name))?;
        assignments.iter().exactly_one().ok().map(|assignment| assignment.value)
    }

    fn globals(&mut self, module: ModuleId) -> Rc<Variables<'a>> {
        let read = || variables(self.project.file(module).tree.top()).into();
        self.globals.entry(module).or_insert_with(read).clone()
    }

    fn location(&self, module: ModuleId, range: TextRange) -> Location {
        Location::new(&self.project.file(module).source, range)
    }
}

impl<T> Listed<T> {
    fn new(item: T, location: &Location) -> Self {
        Self { item, location: location.clone(), is_conditional: false }
    }

    fn passed_on(self, is_conditional: bool, location: Option<&Location>) -> Self {
        Self {
            item: self.item,
            location: location.cloned().unwrap_or(self.location),
            is_conditional: self.is_conditional || is_conditional,
        }
    }
}

impl Listed<Offer> {
    /// What the sources are compiled for, to serve the GPUs that were asked about.
    fn targets(&self, asked: &[Arch]) -> Vec<Listed<Arch>> {
        let target = |gpu: &Arch| match self.item {
            // Such a build compiles for the GPU that it finds, with all of its features.
            Offer::Major(major) if major == gpu.family() && major >= 9 => {
                Some(Arch { suffix: Suffix::Specific, ..*gpu })
            }
            Offer::Major(major) => (major == gpu.family()).then_some(*gpu),
            Offer::Target(target) => target.runs_on(*gpu).then_some(target),
        };
        let Self { location, is_conditional, .. } = self;
        let listed =
            |item| Listed { item, location: location.clone(), is_conditional: *is_conditional };
        asked.iter().filter_map(target).map(listed).collect()
    }
}

impl Contents {
    fn absorb(&mut self, other: Self, is_conditional: bool, location: Option<&Location>) {
        let Self { sources, offers } = other;
        self.sources.extend(sources.into_iter().map(|it| it.passed_on(is_conditional, location)));
        self.offers.extend(offers.into_iter().map(|it| it.passed_on(is_conditional, location)));
    }
}

/// The GPUs of `supported_major_versions=[10, 11]` or `cuda_archs=["9.0a", "10.0a"]`.
fn offers_of<'a>(keyword: &'a Keyword, value_of: &dyn Fn(&str) -> Option<&'a Expr>) -> Vec<Offer> {
    let name = keyword.arg.as_ref().map_or("", |name| name.as_str());
    let named = keyword.value.as_name_expr().and_then(|variable| value_of(&variable.id));
    let items = match named.unwrap_or(&keyword.value) {
        Expr::List(node) => &node.elts[..],
        Expr::Tuple(node) => &node.elts[..],
        Expr::Set(node) => &node.elts[..],
        _ => &[],
    };
    let offer = |item: &Expr| {
        let number = item.as_number_literal_expr().and_then(|it| it.value.as_int()?.as_u8());
        match (number, item.as_string_literal_expr()) {
            (Some(major), _) if name.contains("major") => Some(Offer::Major(major.into())),
            (_, Some(text)) if name.contains("arch") => {
                text.value.to_str().parse().ok().map(Offer::Target)
            }
            _ => None,
        }
    };
    let is_refusal = ["unsupported", "exclude", "skip"].iter().any(|word| name.contains(word));
    items.iter().filter(|_| !is_refusal).filter_map(offer).collect()
}

/// The targets of nvcc's `-gencode arch=compute_90a,code=sm_90a` and `-arch=sm_90a`.
fn targets_of_flag(flag: &str) -> impl Iterator<Item = Arch> {
    let values = flag.split("arch=").skip(1).filter_map(|rest| rest.split([',', ' ']).next());
    let numbers = values.filter_map(|it| it.strip_prefix("compute_").or(it.strip_prefix("sm_")));
    numbers.filter_map(|number| number.parse().ok())
}
