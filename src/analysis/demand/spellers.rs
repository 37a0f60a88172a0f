//! Finds the code that may refer to a name, from the imports and the text of the project's files.

use itertools::Itertools;
use ruff_python_ast::name::Name;
use ruff_text_size::TextSize;
use rustc_hash::FxHashSet;

use super::Exploration;
use crate::analysis::Record;
use crate::analysis::definitions::FunctionId;
use crate::analysis::program::Program;
use crate::project::{Import, ModuleId, Project};
use crate::syntax::{is_word_letter, occurrences};

/// A file that is searched more often than this is run whole, so that the cost stays linear.
const SEARCH_LIMIT: usize = 256;

/// A file that can see something, and the word with which it would refer to that.
pub(super) type Viewer = (ModuleId, Name);

/// The places at which a module spells a word. `None` if it has been searched so often that all its
/// functions should run instead.
pub(super) type Places = Option<Vec<TextSize>>;

/// The word under which an import makes a global of its target known, if it does.
pub(super) fn spelling_of(import: &Import, global: &Name) -> Option<Name> {
    match import.name.as_ref()? {
        name if name == global => Some(import.spelling.clone()),
        name if name == "*" => Some(global.clone()),
        _ => None,
    }
}

/// The files that import a module's global, however often it was passed on and renamed.
pub(super) fn viewers_of_global(project: &Project, module: ModuleId, global: &Name) -> Vec<Viewer> {
    let (mut found, mut done) = (vec![(module, global.clone())], 0);
    let mut seen: FxHashSet<Viewer> = found.iter().cloned().collect();
    while let Some((module, global)) = found.get(done).cloned() {
        let viewers = project
            .importers_of_name(module, &global)
            .filter_map(|import| Some((import.importer, spelling_of(import, &global)?)));
        found.extend(viewers.filter(|viewer| seen.insert(viewer.clone())));
        done += 1;
    }
    found
}

/// The same for a class and for all that inherit from it.
pub(super) fn viewers_of_class(project: &Project, module: ModuleId, class: &Name) -> Vec<Viewer> {
    let (mut found, mut done) = (viewers_of_global(project, module, class), 0);
    let mut seen: FxHashSet<Viewer> = found.iter().cloned().collect();
    while let Some((module, word)) = found.get(done).cloned() {
        let text = &project.file(module).source.text;
        for subclass in occurrences(text, &word).filter_map(|at| class_declared(&text[..at])) {
            let viewers = viewers_of_global(project, module, &Name::new(subclass));
            found.extend(viewers.into_iter().filter(|viewer| seen.insert(viewer.clone())));
        }
        done += 1;
    }
    found
}

/// The `Name` of a text that ends inside the brackets of `class Name(...)`.
fn class_declared(text: &str) -> Option<&str> {
    let is_in_bases = |it: char| is_word_letter(it) || it.is_whitespace() || ".,[]".contains(it);
    let header = text.trim_end_matches(is_in_bases).strip_suffix('(')?;
    let (keyword, name) = header.rsplit_once(' ')?;
    keyword.ends_with("class").then_some(name)
}

impl Exploration<'_> {
    /// Loads the files that may inherit from a class of the users', and compares the classes.
    pub(in crate::analysis) fn load_subclasses(&mut self) {
        let Program { project, seeds, .. } = self.program;
        let is_base = |import: &&Import| {
            let text = &project.file(import.importer).source.text;
            let mut places = occurrences(text, &import.spelling);
            import.takes_any_name() || places.any(|at| class_declared(&text[..at]).is_some())
        };
        let heirs = seeds.importers(project).filter(is_base).map(|import| import.importer);
        self.program.load_all(&heirs.sorted_unstable().dedup().collect_vec());
        self.program.settle_classes();
    }

    pub(super) fn search(&mut self, module: ModuleId, word: &str) -> Places {
        if self.exhausted.contains(&module) {
            return Some(Vec::new());
        }
        let searches = self.searches.entry(module).or_default();
        *searches += 1;
        if *searches > SEARCH_LIMIT {
            self.exhausted.insert(module);
            return None;
        }
        let text = &self.project().file(module).source.text;
        Some(occurrences(text, word).filter_map(|at| TextSize::try_from(at).ok()).collect())
    }

    /// Runs the functions that have these words in their text.
    pub(super) fn run_spellers(&mut self, viewers: &[Viewer], note: impl FnMut(&Record)) {
        let found = viewers.iter().map(|(module, word)| (*module, self.search(*module, word)));
        let found = found.collect_vec();
        self.run_functions_at(&found, note);
    }

    /// Runs the functions at some places, also those that ran before it was known what the words
    /// there stand for. A seed knew that.
    pub(super) fn run_anew_at(&mut self, found: &[(ModuleId, Places)], note: impl FnMut(&Record)) {
        let functions = self.load_functions_at(found);
        for node in functions.iter().map(|id| self.program[*id].node) {
            if !self.program.seeds.contains(node) {
                self.bodies.remove(&node);
            }
        }
        self.run_functions(&functions, note);
    }

    /// Runs the functions around what [`Self::search`] found.
    pub(super) fn run_functions_at(
        &mut self,
        found: &[(ModuleId, Places)],
        note: impl FnMut(&Record),
    ) {
        self.run_functions(&self.load_functions_at(found), note);
    }

    /// A module is loaded only if anything was found in it.
    fn load_functions_at(&self, found: &[(ModuleId, Places)]) -> Vec<FunctionId> {
        let program = &self.program;
        let found =
            found.iter().filter(|(_, places)| places.as_ref().is_none_or(|it| !it.is_empty()));
        program.load_all(&found.clone().map(|(module, _)| *module).collect_vec());
        let functions = found.flat_map(|(module, places)| match places {
            Some(places) => {
                places.iter().filter_map(|at| program.function_around(*module, *at)).collect()
            }
            None => program.functions_of(*module).to_vec(),
        });
        functions.collect()
    }
}
