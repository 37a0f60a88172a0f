//! The one look that every file gets: whether it names the packages, and what it takes from the
//! project's other modules. Nothing is parsed for that.

use std::ops::Range;

use itertools::Itertools;
use ruff_python_ast::name::Name;

use super::naming::{
    OWN_MARKS, RareWords, SEARCH_PATH, contains, imported_package, leads_to_package, names_packages,
};
use super::{ModuleId, Project};
use crate::syntax::{
    ScannedImport, import_words, is_tried, is_word_letter, occurrences, quoted_paths,
    scan_imports_at,
};

/// The functions that import a module by a name which they are given.
const IMPORTERS: [&str; 2] = ["import_module", "__import__"];
const CONFTEST: &str = "conftest";

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent marks")]
pub(super) struct Survey {
    pub(super) is_user: bool,
    /// It imports one of the packages when it is itself imported.
    pub(super) is_eager_user: bool,
    /// It has a directive, or refers to the adapters.
    pub(super) has_own_marks: bool,
    pub(super) edits_path: bool,
    pub(super) imports: Vec<Import>,
    /// The globals of other modules that it assigns, as in `settings.FAST = True`.
    pub(super) assigned: Vec<(ModuleId, Name)>,
    /// One of the [`IMPORTERS`], if the file calls that under a handler.
    tried_importer: Option<&'static str>,
}

/// Something that a file takes from a module of the project: by an import statement, or as an
/// attribute of a module that it has imported.
pub(crate) struct Import {
    pub(crate) importer: ModuleId,
    pub(crate) target: ModuleId,
    /// `None` for the module itself, and `*` if it may take any name.
    pub(crate) name: Option<Name>,
    /// The word with which the importer's code refers to it.
    pub(crate) spelling: Name,
    /// It happens when the importer is itself imported.
    pub(crate) is_eager: bool,
    /// It may stand under a handler.
    pub(crate) is_tried: bool,
}

impl Import {
    /// The importer holds the module as a value, under this word, and may read any attribute of it.
    ///
    /// ```python
    /// backend = _kernels if is_fast else _reference
    /// ```
    pub(super) fn of_any_name(importer: ModuleId, target: ModuleId, word: &str) -> Self {
        let (name, spelling) = (Some(Name::new("*")), Name::new(word));
        Self { importer, target, name, spelling, is_eager: false, is_tried: false }
    }

    /// The function with this name is given the module's name as a text.
    fn by_name(importer: ModuleId, target: ModuleId, function: &str) -> Self {
        let spelling = Name::new(function);
        Self { importer, target, name: None, spelling, is_eager: false, is_tried: true }
    }

    /// Whether [`Self::of_any_name`] describes it.
    pub(crate) fn holds_module(&self) -> bool {
        self.takes_any_name() && self.spelling != "*" && self.spelling != CONFTEST
    }

    pub(crate) fn takes_any_name(&self) -> bool {
        self.name.as_ref().is_some_and(|name| name == "*")
    }
}

impl Survey {
    pub(super) fn of(
        project: &Project,
        importer: ModuleId,
        text: &str,
        rare_words: &RareWords,
    ) -> Self {
        let is_special = rare_words.are_in(text);
        let edits_path = is_special && contains(text, SEARCH_PATH);
        let resolve = project.resolver(importer, edits_path);
        let has_own_marks = is_special && OWN_MARKS.iter().any(|mark| contains(text, mark));
        let is_user = has_own_marks || is_special && names_packages(text);
        let mut survey = Self { is_user, has_own_marks, edits_path, ..Self::default() };
        let places = import_words(text);
        let (mut bound_modules, statements) = (Vec::new(), scan_imports_at(text, &places));
        for statement in &statements {
            let parent = statement.path.and_then(|path| resolve(statement.level, path));
            let is_foreign = statement.path.is_some_and(|path| !leads_to_package(path));
            if is_foreign && parent.is_none() {
                continue;
            }
            for (name, bound) in statement.names() {
                if !is_foreign && is_tracked(statement, name, |it| resolve(0, it)) {
                    survey.is_user = true;
                    survey.is_eager_user |= statement.is_eager;
                }
                let module = match statement.path {
                    Some(_) => parent.and_then(|parent| project[parent].child(name)),
                    None => resolve(0, name),
                };
                let spelling = Name::new(bound.rsplit('.').next().unwrap_or(bound));
                let import = |target, name| Import {
                    importer,
                    target,
                    name,
                    spelling: spelling.clone(),
                    is_eager: statement.is_eager,
                    is_tried: statement.is_tried,
                };
                // A package may define the name of one of its modules as something else.
                survey.imports.extend(parent.map(|parent| import(parent, Some(Name::new(name)))));
                survey.imports.extend(module.map(|module| import(module, None)));
                // `import a.b` binds `a`.
                bound_modules.extend(match bound.split_once('.') {
                    Some((first, _)) => resolve(0, first).map(|module| (first, module)),
                    None => module.map(|module| (bound, module)),
                });
            }
        }
        for (word, module) in bound_modules.into_iter().unique() {
            let is_imported = |at: usize| {
                let next = statements.partition_point(|statement| statement.span.end <= at);
                statements.get(next).is_some_and(|statement| statement.span.contains(&at))
            };
            let places = occurrences(text, word).filter(|at| !is_imported(*at));
            let mentions = places.map(|at| at..at + word.len());
            survey.add_attributes(project, importer, text, mentions, module);
        }
        // pytest hands a test the fixtures of every `conftest.py` above it.
        let name = &project[importer].name;
        if name.starts_with("test_") || name.ends_with("_test") {
            let conftests = project.conftests_above(importer);
            survey.imports.extend(conftests.map(|it| Import::of_any_name(importer, it, CONFTEST)));
        }
        survey.add_named_modules(importer, text, &places, resolve);
        survey
    }

    /// Adds the modules that are imported by a name in a string. `places` are those of `import`.
    ///
    /// ```python
    /// importlib.import_module(BACKENDS[name])   # any string of the file may be meant
    /// try_import("library.kernels")
    /// ```
    fn add_named_modules(
        &mut self,
        importer: ModuleId,
        text: &str,
        places: &[usize],
        resolve: impl Fn(u32, &str) -> Option<ModuleId>,
    ) {
        let mut standard = Vec::new();
        for &at in places {
            let before = text[..at].trim_end_matches(is_word_letter);
            let after = text[at..].trim_start_matches(is_word_letter);
            let function = &text[before.len()..text.len() - after.len()];
            if let Some(function) = IMPORTERS.into_iter().find(|known| *known == function) {
                standard.push(function);
                if after.starts_with('(') && is_tried(&text[..at]) {
                    self.tried_importer = Some(function);
                }
            } else if let Some(arguments) = after.strip_prefix('(')
                && let Some(quoted) = arguments.trim_start().strip_prefix(['"', '\''])
                && let Some(target) = quoted.split(['"', '\'']).next().and_then(|it| resolve(0, it))
            {
                self.imports.push(Import::by_name(importer, target, function));
            }
        }
        for function in standard.into_iter().unique() {
            let paths = quoted_paths(text).unique().flat_map(|path| {
                let name = path.trim_start_matches('.');
                let dots = u32::try_from(path.len() - name.len()).unwrap_or(0);
                [resolve(dots, name), resolve(dots.max(1), name)]
            });
            let targets = paths.flatten().unique();
            self.imports.extend(targets.map(|target| Import::by_name(importer, target, function)));
        }
    }

    /// Adds the modules whose names a file takes from another, to import them under a handler.
    ///
    /// ```python
    /// from .names import BACKENDS
    /// for name in BACKENDS:
    ///     try: importlib.import_module(name)
    /// ```
    pub(super) fn add_listed_modules(&mut self, project: &Project) {
        let Some(function) = self.tried_importer else { return };
        let is_constant = |name: &Name| name != "*" && !name.contains(char::is_lowercase);
        let lists = self.imports.iter().filter(|it| it.name.as_ref().is_some_and(is_constant));
        for (importer, list) in lists.map(|it| (it.importer, it.target)).unique().collect_vec() {
            let texts = project[list].file.iter().map(|file| &*file.source.text);
            let paths = texts.flat_map(|text| quoted_paths(text)).filter(|it| it.contains('.'));
            let targets = paths.filter_map(|path| project.imported(importer, 0, path)).unique();
            self.imports.extend(targets.map(|target| Import::by_name(importer, target, function)));
        }
    }

    /// Follows each `word.a.b` through the project's modules, to the first name that is not one.
    fn add_attributes(
        &mut self,
        project: &Project,
        importer: ModuleId,
        text: &str,
        mentions: impl Iterator<Item = Range<usize>>,
        module: ModuleId,
    ) {
        let (mut taken, mut held) = (Vec::new(), Vec::new());
        'mentions: for Range { start: at, end } in mentions {
            let (mut target, mut rest) = (module, &text[end..]);
            while let Some(dotted) = rest.strip_prefix('.') {
                rest = dotted.trim_start_matches(is_word_letter);
                let name = &dotted[..dotted.len() - rest.len()];
                if let Some(child) = project[target].child(name) {
                    target = child;
                    continue;
                }
                if is_assigned(&text[..at], rest) {
                    self.assigned.push((target, Name::new(name)));
                }
                if !rest.trim_start().starts_with("import") {
                    taken.push((target, name));
                }
                continue 'mentions;
            }
            self.assigned
                .extend(set_attribute(&text[..at], rest).map(|it| (target, Name::new(it))));
            held.extend(is_value(&text[..at], rest).then(|| (target, &text[at..end])));
        }
        let held = held.into_iter().unique();
        self.imports.extend(held.map(|(target, word)| Import::of_any_name(importer, target, word)));
        self.imports.extend(taken.into_iter().unique().map(|(target, name)| Import {
            importer,
            target,
            name: Some(Name::new(name)),
            spelling: Name::new(name),
            is_eager: false,
            is_tried: false,
        }));
    }
}

/// Whether `import name` or `from path import name` takes something from a tracked package.
fn is_tracked(
    statement: &ScannedImport,
    name: &str,
    resolve: impl Fn(&str) -> Option<ModuleId>,
) -> bool {
    // The files of a further package's own repository import each other by its name. Only the DSL
    // evaluates annotations, so the others' names do not matter in those.
    imported_package(statement, name).is_some_and(|(module, package)| {
        package.is_base() || !statement.is_for_checkers() && resolve(module).is_none()
    })
}

/// Whether the dotted name between two stretches of text is handed on, and is not a word of prose,
/// a keyword argument or a parameter.
fn is_value(before: &str, after: &str) -> bool {
    let (before, after) = (before.trim_end(), after.trim_start_matches([' ', '\t']));
    let is_given = before.ends_with(['=', '(', '[', ',', ':'])
        || ["return", "else", " or"].iter().any(|word| before.ends_with(word));
    let is_whole = after.is_empty()
        || after.starts_with(['\n', '\r', ',', ')', ']', '}', '#', ';'])
        || after.starts_with("if ");
    is_given && is_whole
}

/// Whether the dotted name between two stretches of text is the target of an assignment.
fn is_assigned(before: &str, after: &str) -> bool {
    let is_in_list = |letter: char| is_word_letter(letter) || " \t.,".contains(letter);
    let starts_statement = || {
        before
            .trim_end_matches(is_in_list)
            .chars()
            .next_back()
            .is_none_or(|last| "\n\r:;".contains(last))
    };
    let after = after.trim_start_matches([' ', '\t']);
    let operator = match after.chars().next() {
        Some(',') if starts_statement() => after.trim_start_matches(is_in_list),
        Some(':') if before.trim_end_matches([' ', '\t']).ends_with('\n') => {
            after[1..].trim_start_matches(is_in_list)
        }
        _ => after.trim_start_matches(['+', '-', '*', '/', '|', '&', '^']),
    };
    operator.starts_with('=') && !operator.starts_with("==")
}

/// The `FAST` of `setattr(settings, "FAST", True)`, from the text before and after the module's name.
fn set_attribute<'t>(before: &str, after: &'t str) -> Option<&'t str> {
    let quoted = after.strip_prefix(',')?.trim_start().strip_prefix(['"', '\''])?;
    before.trim_end().ends_with("setattr(").then(|| quoted.split(['"', '\'']).next())?
}
