//! Finds the code that a `# dslcheck: requires` comment applies to.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use ruff_python_ast::Stmt;
use ruff_text_size::{Ranged, TextLen, TextRange};

use crate::config::directive::{self, Directive};
use crate::env_set::EnvSet;
use crate::range::Requirement;
use crate::signatures::{Build, Flavor, Package, Universe};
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

pub(super) fn find(source: &Arc<Source>, parsed: &Parsed) -> Result<Vec<Narrowing>> {
    let mut found = Vec::new();
    for &comment in &parsed.comments {
        let Some(directive) = directive::parse(&source.text[comment]) else { continue };
        let location = Location::new(source, comment);
        let read = |text: &str| {
            Requirement::parse(text, &location)?.ok_or_else(|| {
                format!("`{text}` names neither {} nor {}", Package::Dsl, Package::Quack)
            })
        };
        let requirements = directive
            .and_then(|Directive::Requires(texts)| texts.into_iter().map(read).collect())
            .map_err(|cause| anyhow!("{location}: {cause}"))?;
        let whole = TextRange::up_to(source.text.text_len());
        found.push(Narrowing { region: region(&location, &parsed.body, whole), requirements });
    }
    Ok(found)
}

/// A comment after code covers that statement, or the block that the line opens. On a line of its
/// own it covers the next statement; or the whole block, if it comes first or a blank line follows.
fn region(comment: &Location, block: &[Stmt], whole: TextRange) -> TextRange {
    let (source, line, at) = (&comment.source, comment.line(), comment.range.start());
    let line_of = |offset: ruff_text_size::TextSize| source.line_of(offset.into());
    let follows_code = !source.text[source.line_span(line).start..at.into()].trim().is_empty();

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
    if follows_code && line < line_of(inner[0].start()) {
        extent
    } else {
        region(comment, inner, extent)
    }
}
