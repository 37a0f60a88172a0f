//! `compat`'s repair of one file, as a quick fix.

use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;
use lsp_types::{
    CodeAction, CodeActionKind, CreateFile, DocumentChangeOperation, DocumentChanges, OneOf,
    OptionalVersionedTextDocumentIdentifier, Range, ResourceOp, TextDocumentEdit, TextEdit, Uri,
    WorkspaceEdit,
};
use serde::{Deserialize, Serialize};
use similar::{DiffTag, TextDiff};

use super::documents::{Documents, range_of};
use super::marks::Mark;
use crate::compat::{Options, repair};
use crate::finding::Rule;
use crate::source::{Location, Source, shown};

/// What an action carries until the user chooses it. Only then is the repair worked out.
#[derive(Serialize, Deserialize)]
pub(super) struct Fix {
    pub(super) uri: Uri,
    deprecated: bool,
}

/// The actions for the marks on some lines.
pub(super) fn offer(uri: &Uri, marks: &[Mark], lines: Range) -> Result<Vec<CodeAction>> {
    let is_on_lines = |mark: &&Mark| {
        let own = mark.diagnostic.range;
        own.start.line <= lines.end.line && lines.start.line <= own.end.line
    };
    let marks = marks.iter().filter(is_on_lines).filter(|mark| mark.is_repaired());
    let kinds = marks.into_group_map_by(|mark| mark.rule == Rule::Deprecated);
    let action = |(deprecated, marks): (bool, Vec<&Mark>)| {
        let what = if deprecated { "errors and deprecations" } else { "errors" };
        Ok(CodeAction {
            title: format!("dslcheck: repair this file's {what}"),
            kind: Some(CodeActionKind::QUICKFIX),
            diagnostics: Some(marks.iter().map(|mark| mark.diagnostic.clone()).collect()),
            data: Some(serde_json::to_value(Fix { uri: uri.clone(), deprecated })?),
            ..CodeAction::default()
        })
    };
    kinds.into_iter().sorted_by_key(|(deprecated, _)| *deprecated).map(action).collect()
}

impl Fix {
    pub(super) fn edit(&self, documents: &Documents, path: &Path) -> Result<WorkspaceEdit> {
        let options = Options { output: None, deprecated: self.deprecated, pin: false };
        let repair = repair(&documents.request(&[path.into()]), &options)?;
        if repair.rewrites.is_empty() {
            bail!("nothing can be repaired here: {}", repair.refusals.values().unique().join("; "));
        }
        let mut operations = Vec::new();
        for rewrite in &repair.rewrites {
            if rewrite.path != path && documents.is_unsaved(&rewrite.path) {
                bail!("the repair also changes {}; save that first", shown(&rewrite.path));
            }
            let uri = documents.uri_of(&rewrite.path)?;
            if rewrite.before.is_none() {
                let file = CreateFile { uri: uri.clone(), options: None, annotation_id: None };
                operations.push(DocumentChangeOperation::Op(ResourceOp::Create(file)));
            }
            // With the version, the editor refuses edits to a text that has changed since.
            let version = documents.0.get(&rewrite.path).map(|document| document.version);
            let edits = line_edits(rewrite.before.as_deref().unwrap_or(""), &rewrite.after);
            operations.push(DocumentChangeOperation::Edit(TextDocumentEdit {
                text_document: OptionalVersionedTextDocumentIdentifier { uri, version },
                edits: edits.into_iter().map(OneOf::Left).collect(),
            }));
        }
        let document_changes = Some(DocumentChanges::Operations(operations));
        Ok(WorkspaceEdit { document_changes, ..WorkspaceEdit::default() })
    }
}

/// Only the lines that differ are replaced, so that the cursor and the folds stay.
fn line_edits(before: &str, after: &str) -> Vec<TextEdit> {
    let (old, new) = (Source::new("", before.into()), Source::new("", after.into()));
    let (old_lines, new_lines) = (old.lines().collect_vec(), new.lines().collect_vec());
    let span = |lines: &[std::ops::Range<usize>], numbers: std::ops::Range<usize>| {
        let end = lines.last().map_or(0, |last| last.end);
        let start_of = |number: usize| lines.get(number).map_or(end, |line| line.start);
        start_of(numbers.start)..start_of(numbers.end)
    };
    let diff = TextDiff::from_lines(before, after);
    let changes = diff.ops().iter().filter(|change| change.tag() != DiffTag::Equal);
    let edits = changes.map(|change| TextEdit {
        range: range_of(&old, Location::at(&old, span(&old_lines, change.old_range())).range),
        new_text: after[span(&new_lines, change.new_range())].into(),
    });
    edits.collect()
}
