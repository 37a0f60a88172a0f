//! Finds the code that each `# dslcheck:` comment applies to.

use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;
use ruff_python_ast::Stmt;
use ruff_text_size::{Ranged, TextLen, TextRange, TextSize};

use crate::config::directive::{self, Directive};
use crate::finding::Rule;
use crate::gpu::Arch;
use crate::packages::{Build, EnvSet, Flavor, Package, Universe};
use crate::range::Requirement;
use crate::source::{Location, Source};
use crate::syntax::{self, Parsed};

/// Code that runs only where the requirements hold.
pub(crate) struct Narrowing {
    pub(crate) region: TextRange,
    pub(crate) requirements: Vec<Requirement>,
}

impl Narrowing {
    /// A requirement on quack says nothing about an environment that has none.
    pub(crate) fn allowed(&self, universe: &Universe) -> EnvSet {
        self.requirements.iter().fold(EnvSet::ALL, |allowed, line| {
            let is_refused = |build: &Build| {
                !line.admits(&build.version) || line.cu13 && build.flavor == Some(Flavor::Cu12)
            };
            allowed - &universe.with_builds(line.package, is_refused)
        })
    }
}

/// Code that is compiled only for these architectures.
pub(crate) struct Targeted {
    pub(crate) region: TextRange,
    pub(crate) architectures: Vec<Arch>,
}

/// Code in which some rules' findings are hidden.
pub(crate) struct Ignore {
    pub(crate) region: TextRange,
    /// Empty for every rule.
    pub(crate) rules: Vec<String>,
    pub(crate) location: Location,
}

impl Ignore {
    pub(crate) fn names(&self, rule: Rule) -> bool {
        self.rules.iter().any(|own| own == rule.name())
    }
}

/// Each list is in the order of the source.
#[derive(Default)]
pub(super) struct Comments {
    pub(super) narrowings: Vec<Narrowing>,
    pub(super) targeted: Vec<Targeted>,
    pub(super) ignores: Vec<Ignore>,
}

impl Comments {
    /// A faulty directive is an error only in a file that was asked about.
    pub(super) fn find(source: &Arc<Source>, parsed: &Parsed, is_strict: bool) -> Result<Self> {
        let mut found = Self::default();
        for &comment in &parsed.comments {
            let location = Location::new(source, comment);
            for directive in directive::parse(&source.text[comment]) {
                let added =
                    directive.and_then(|one| found.add(one, location.clone(), &parsed.body));
                if let (Err(cause), true) = (added, is_strict) {
                    bail!("{location}: {cause}");
                }
            }
        }
        Ok(found)
    }

    fn add(
        &mut self,
        directive: Directive,
        location: Location,
        body: &[Stmt],
    ) -> Result<(), String> {
        let whole = TextRange::up_to(location.source.text.text_len());
        match directive {
            Directive::Requires(texts) => {
                let read = |text: &str| {
                    Requirement::parse(text, &location)?.ok_or_else(|| {
                        format!("`{text}` names none of {}", Package::all().join(", "))
                    })
                };
                let requirements = texts.into_iter().map(read).try_collect()?;
                self.narrowings
                    .push(Narrowing { region: region(&location, body, whole), requirements });
            }
            Directive::Arch(architectures) => {
                let region = region(&location, body, whole);
                self.targeted.push(Targeted { region, architectures });
            }
            Directive::Ignore(rules) => {
                let region = ignored_region(&location, body, whole);
                let rules = rules.into_iter().map(String::from).collect();
                self.ignores.push(Ignore { region, rules, location });
            }
        }
        Ok(())
    }
}

fn follows_code(comment: &Location) -> bool {
    let start = comment.source.line_span(comment.line()).start;
    !comment.source.text[start..comment.range.start().into()].trim().is_empty()
}

/// An `ignore` hides as little as it can mean. After code that is its line, or the simple statement
/// that starts or ends there. Alone it is the next line or statement, unless a blank line follows.
fn ignored_region(comment: &Location, body: &[Stmt], whole: TextRange) -> TextRange {
    let source = &comment.source;
    let lines = source.line_of(source.text.len());
    let code = |line: &usize| source.text[source.line_span(*line)].trim();
    let is_beside = follows_code(comment);
    let first = comment.line() + usize::from(!is_beside);
    let Some(line) = (first..=lines).find(|line| !code(line).starts_with('#')) else {
        return comment.range;
    };
    if code(&line).is_empty() {
        return region(comment, body, whole);
    }
    let own = Location::at(source, source.line_span(line)).range;
    let is_on_line = |offset: TextSize| source.line_of(offset.into()) == line;
    let mut block = body;
    while let Some(statement) = block.get(block.partition_point(|one| one.end() <= own.start())) {
        let blocks = syntax::blocks(statement);
        let is_whole = if is_beside {
            blocks.is_empty() && (is_on_line(statement.start()) || is_on_line(statement.end()))
        } else {
            is_on_line(statement.start())
        };
        if is_whole {
            return own.cover(statement.range());
        }
        let reaches = |inner: &&[Stmt]| inner.last().is_some_and(|last| own.start() < last.end());
        block = blocks.into_iter().find(reaches).unwrap_or_default();
    }
    own
}

/// A comment after code covers that statement, or the block that the line opens. On a line of its
/// own it covers the next statement; or the whole block, if it comes first or a blank line follows.
fn region(comment: &Location, block: &[Stmt], whole: TextRange) -> TextRange {
    let (source, line) = (&comment.source, comment.line());
    let line_of = |offset: TextSize| source.line_of(offset.into());

    let position = block.partition_point(|statement| line_of(statement.end()) < line);
    let Some(statement) = block.get(position) else { return whole };
    if line < line_of(statement.start()) {
        let is_docstring =
            |one: &Stmt| one.as_expr_stmt().is_some_and(|e| e.value.is_string_literal_expr());
        let is_first = block[..position].iter().all(is_docstring);
        let is_attached = !source.text[source.line_span(line + 1)].trim().is_empty();
        let is_definition = statement.is_function_def_stmt() || statement.is_class_def_stmt();
        return if is_attached && (!is_first || is_definition) { statement.range() } else { whole };
    }

    let blocks = syntax::blocks(statement);
    let inner =
        blocks.iter().find(|inner| inner.last().is_some_and(|last| line <= line_of(last.end())));
    let Some(inner) = inner else { return statement.range() };
    let extent = match statement {
        Stmt::FunctionDef(_) | Stmt::ClassDef(_) => statement.range(),
        _ => inner[0].range().cover(inner[inner.len() - 1].range()),
    };
    if follows_code(comment) && line < line_of(inner[0].start()) {
        extent
    } else {
        region(comment, inner, extent)
    }
}
