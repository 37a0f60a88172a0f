//! Finds the handlers in other files that may catch a user's failure. They name nothing of the
//! packages, so only what they import or call gives them away.
//!
//! ```python
//! def _launch(x): return kernels.softmax(x)   # a wrapper of a user's function
//! def softmax(x):
//!     try: return _launch(x)
//!     except AttributeError: return torch.softmax(x)
//! ```

use std::cell::LazyCell;
use std::collections::BTreeSet;

use itertools::Itertools;
use ruff_python_ast::name::Name;
use ruff_text_size::TextRange;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Exploration;
use super::spellers::{Places, Viewer, spelling_of, viewers_of_global};
use crate::analysis::Node;
use crate::analysis::inline_hints::CALL_DEPTH;
use crate::analysis::value::Atom;
use crate::closure::closure;
use crate::project::{Import, ModuleId, Project};
use crate::syntax::{is_word_letter, occurrences};

/// A call of a function with more bytes than this would not be followed.
const WRAPPER_LENGTH: u32 = 16 << 10;

/// How many lines of a table are searched for its name.
const ASSIGNMENT_LINES: usize = 256;

/// A word in a file that leads to a user's code.
#[derive(Clone)]
struct Step {
    module: ModuleId,
    word: Name,
    /// Through how many wrappers.
    calls: usize,
    /// The index of the step that led here.
    previous: Option<usize>,
}

impl Step {
    fn first(module: ModuleId, word: Name) -> Self {
        Self { module, word, calls: 0, previous: None }
    }
}

/// What the search of one file for one word gave.
#[derive(Default)]
struct Mentions {
    /// The places in functions that may have a handler.
    tried: Places,
    wrappers: Vec<Wrapper>,
}

/// A function that spells the word, and so may be called in its place.
#[derive(PartialEq)]
struct Wrapper {
    name: Name,
    class: Option<Name>,
}

impl Wrapper {
    /// The other files that may call a method, each with the word that it would use.
    fn callers_elsewhere(&self, project: &Project, module: ModuleId) -> Vec<Viewer> {
        let viewers = self.class.iter().flat_map(|class| viewers_of_global(project, module, class));
        let is_special = self.name.starts_with("__");
        let word = |class| if is_special { class } else { self.name.clone() };
        viewers.map(|(file, class)| (file, word(class))).collect()
    }
}

impl Exploration<'_> {
    /// Runs the code that imports or calls something of a user's where a handler may be open.
    pub(in crate::analysis) fn follow_handlers(&mut self) {
        let project = self.project();
        let mut tried_imports = FxHashSet::default();
        let mut found = self.search_tried_imports(&mut tried_imports);

        let seeds = self.program.seeds;
        let breaking = LazyCell::new(|| self.breaking_functions());
        let imports = seeds.importers(project).filter(|import| !seeds.is_whole(import.importer));
        let first_steps = imports.flat_map(|import| {
            let words = self.breaking_words(import, &breaking).into_iter();
            words.map(|word| Step::first(import.importer, word))
        });
        let mut steps = first_steps.collect_vec();
        let (mut seen, mut ways, mut next) = (FxHashSet::default(), BTreeSet::new(), 0);
        while let Some(Step { module, word, calls, .. }) = steps.get(next).cloned() {
            let previous = Some(next);
            next += 1;
            if seeds.is_whole(module) || !seen.insert((module, word.clone())) {
                continue;
            }
            let Mentions { tried, wrappers } = self.mentions(module, &word, calls);
            if tried.as_ref().is_none_or(|places| !places.is_empty()) {
                ways.extend(std::iter::successors(previous, |index| steps[*index].previous));
                found.push((module, tried));
            }
            let viewers = project.importers_of_name(module, &word).filter_map(|import| {
                Some(Step {
                    module: import.importer,
                    word: spelling_of(import, &word)?,
                    calls,
                    previous,
                })
            });
            steps.extend(viewers);
            // Most files spell a method such as `forward`, so the search ends at those that see its class.
            let methods = wrappers.iter().filter(|_| calls == 0);
            let callers = methods.flat_map(|method| method.callers_elsewhere(project, module));
            steps.extend(callers.map(|(module, word)| Step {
                module,
                word,
                calls: CALL_DEPTH,
                previous,
            }));
            if calls < CALL_DEPTH {
                let step = |it: Wrapper| Step { module, word: it.name, calls: calls + 1, previous };
                steps.extend(wrappers.into_iter().map(step));
            }
        }

        // The modules nearest to the users come first, so that each sees through those before it.
        let modules = ways.into_iter().map(|index| steps[index].module);
        let modules = modules.chain(found.iter().map(|(module, _)| *module)).unique().collect_vec();
        self.program.knowing.extend(&modules);
        self.program.load_all(&modules);
        // A top level that has just run may have turned out to fail, in a function that it calls.
        while !found.is_empty() {
            self.program.knowing.extend(found.iter().map(|(module, _)| module));
            self.run_functions_at(&found, |_| {});
            found = self.search_tried_imports(&mut tried_imports);
        }
    }

    /// The places at which a module that may fail is imported under a handler, but for those `seen`.
    fn search_tried_imports(&mut self, seen: &mut FxHashSet<Viewer>) -> Vec<(ModuleId, Places)> {
        let project = self.project();
        let fragile = project.ids().filter(|module| self.program.is_fragile(*module));
        let imports = fragile.flat_map(|module| project.imports_running(module));
        let tried = imports.filter(|it| it.is_tried).map(|it| (it.importer, it.spelling.clone()));
        let new = tried.filter(|viewer| seen.insert(viewer.clone())).collect_vec();
        new.into_iter().map(|(module, word)| (module, self.search(module, &word))).collect()
    }

    /// The functions of the seeds that break, or call one that does.
    fn breaking_functions(&self) -> FxHashSet<Node> {
        let compiled: FxHashSet<_> = self.records().flat_map(|record| &record.compiled).collect();
        let edges = self.records().flat_map(|record| &record.edges);
        let calls = edges.filter(|edge| edge.runs || compiled.contains(&edge.target));
        let mut callers: FxHashMap<Node, Vec<Node>> = FxHashMap::default();
        for edge in calls.filter(|edge| edge.target.start.is_some()) {
            callers.entry(edge.target).or_default().push(edge.site.node);
        }
        // Outside a handler, the interpreter leaves the calls of the packages to the rules.
        let (timeline, mut verdicts) = (self.program.timeline, FxHashMap::default());
        let refused = self.records().flat_map(|record| &record.uses).filter(|at| {
            at.call().is_some_and(|call| {
                let is_refused = || {
                    !timeline
                        .breaking_symbols(at.symbol, Some(&call.shape), &self.program.focus)
                        .is_empty()
                };
                *verdicts.entry((at.symbol, std::ptr::from_ref(call))).or_insert_with(is_refused)
            })
        });
        let failing = self.records().flat_map(|record| &record.breaking).copied();
        let starts = refused.map(|at| at.site.node).dedup().chain(failing);
        closure(starts, |node| callers.remove(&node).into_iter().flatten())
    }

    /// The words for those things that an import takes from a seed which can fail, or whose call can.
    fn breaking_words(&self, import: &Import, breaking: &FxHashSet<Node>) -> Vec<Name> {
        let is_breaking =
            |atom: &Atom| self.program.node_of(atom).is_some_and(|node| breaking.contains(&node));
        let has_breaking = |atom: &Atom| match atom {
            Atom::Class(id) => {
                let mut members = self.program.lineage(*id).flat_map(|it| it.members.values());
                members.any(|member| member.any(is_breaking))
            }
            other => is_breaking(other),
        };
        let breaks = |name: &Name| {
            let value = self.program.follow_reexports(import.target, name, |_| {});
            value.is_some_and(|value| value.any(has_breaking))
        };
        if import.takes_any_name() {
            let summary = self.program.summary(import.target).into_iter();
            let globals = summary.flat_map(|summary| summary.globals.keys());
            return globals.filter(|name| breaks(name)).sorted().cloned().collect();
        }
        let may_fail = !import.is_eager && self.program.is_fragile(import.target)
            || import.name.as_ref().is_some_and(breaks);
        may_fail.then(|| import.spelling.clone()).into_iter().collect()
    }

    /// Goes by the file's outline, so that it need not be parsed.
    fn mentions(&mut self, module: ModuleId, word: &str, calls: usize) -> Mentions {
        let Some(places) = self.search(module, word) else { return Mentions::default() };
        let file = self.project().file(module);
        let (text, outline) = (&file.source.text, file.tree.outline());
        if !outline.has_functions() {
            return Mentions { tried: Some(places), wrappers: Vec::new() };
        }
        let (mut tried, mut wrappers) = (Vec::new(), Vec::new());
        for place in places {
            let (before, after) = text.split_at(place.into());
            let after = after.trim_start_matches(|it| is_word_letter(it) || it == '.');
            let Some((range, name)) = outline.function_around(text, place) else {
                // A top level can call it under a handler too, or give it another name.
                tried.extend(after.starts_with('(').then_some(place));
                let alias = assigned_global(before).filter(|_| !after.starts_with('('));
                wrappers.extend(alias.map(|name| Wrapper { name: Name::new(name), class: None }));
                continue;
            };
            // What is passed on as a value may be called under a later handler, or under a helper's.
            let is_passed = calls == 0
                && after.starts_with([',', ')', '\n', '\r'])
                && before.trim_end().ends_with(['=', '(']);
            if is_passed || may_catch(&text[TextRange::new(range.start(), place)], calls) {
                tried.push(place);
            }
            let class = outline.class_around(text, place).map(Name::new);
            let wrapper = Wrapper { name: Name::new(name), class };
            wrappers.extend((range.len() < WRAPPER_LENGTH.into()).then_some(wrapper));
        }
        wrappers.dedup();
        Mentions { tried: Some(tried), wrappers }
    }
}

/// Whether a function that starts with this text may have opened a handler. The project's own
/// decorators and context managers are looked for only within two calls of the user's code.
fn may_catch(start: &str, calls: usize) -> bool {
    let has = |word| occurrences(start, word).next().is_some();
    has("try") || has("suppress") || calls <= 1 && (start.starts_with('@') || has("with"))
}

/// The global that is being assigned where this text ends, as `TABLE` is in `TABLE = {"a": `.
fn assigned_global(before: &str) -> Option<&str> {
    let mut lines = before.rsplit('\n').take(ASSIGNMENT_LINES);
    let line = lines.find(|line| line.starts_with(is_word_letter))?;
    let rest = line.trim_start_matches(is_word_letter);
    let is_assignment = rest.trim_start().starts_with(['=', ':', '[']) && rest.contains('=');
    is_assignment.then(|| &line[..line.len() - rest.len()])
}
