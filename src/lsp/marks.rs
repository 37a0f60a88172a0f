//! Findings as diagnostics. Each keeps the text of its line, by which it is found again after an edit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use lsp_types::{Diagnostic, DiagnosticSeverity, DiagnosticTag, NumberOrString};
use rustc_hash::{FxHashMap, FxHashSet};

use super::NAME;
use super::documents::range_of;
use crate::check::Checked;
use crate::finding::{Finding, Rule};
use crate::report::check::details;
use crate::source::{Source, absolute};

#[derive(Clone)]
pub(super) struct Mark {
    pub(super) diagnostic: Diagnostic,
    pub(super) rule: Rule,
    line: String,
}

impl Mark {
    fn new(checked: &Checked, finding: &Finding) -> Self {
        let (source, rule) = (&finding.location.source, finding.rule);
        let severity = if finding.is_error() {
            DiagnosticSeverity::ERROR
        } else {
            DiagnosticSeverity::WARNING
        };
        let diagnostic = Diagnostic {
            range: range_of(source, finding.location.range),
            severity: Some(severity),
            code: Some(NumberOrString::String(rule.name().into())),
            source: Some(NAME.into()),
            message: details(checked, finding).join("\n"),
            tags: (rule == Rule::Deprecated).then(|| vec![DiagnosticTag::DEPRECATED]),
            ..Diagnostic::default()
        };
        let line = source.text[source.line_span(finding.location.line())].trim_end().into();
        Self { diagnostic, rule, line }
    }

    /// Whether `compat` takes on findings like this one.
    pub(super) fn is_repaired(&self) -> bool {
        self.rule == Rule::Deprecated || self.rule.has_repairs() && self.is_error()
    }

    fn is_error(&self) -> bool {
        self.diagnostic.severity == Some(DiagnosticSeverity::ERROR)
    }

    /// What stays the same while other lines change. Notes are left out, since they name lines.
    fn identity(&self) -> (Option<&str>, &str, u32, bool) {
        let Diagnostic { message, range, .. } = &self.diagnostic;
        (message.lines().next(), &self.line, range.start.character, self.is_error())
    }
}

/// By the absolute paths of their files.
pub(super) fn marks_of(checked: &Checked) -> BTreeMap<PathBuf, Vec<Mark>> {
    let path = |finding: &Finding| absolute(Path::new(&finding.location.source.path));
    let marks = checked.findings.iter().map(|finding| (path(finding), Mark::new(checked, finding)));
    marks.into_group_map().into_iter().collect()
}

/// The text is being typed, and the editor's own Python server says what is wrong with it.
pub(super) fn is_unreadable(marks: &[Mark]) -> bool {
    marks.iter().any(|mark| mark.rule == Rule::SyntaxError)
}

/// The marks that the others do not have.
pub(super) fn without(marks: &[Mark], others: &[Mark]) -> Vec<Mark> {
    let others: FxHashSet<_> = others.iter().map(Mark::identity).collect();
    marks.iter().filter(|mark| !others.contains(&mark.identity())).cloned().collect()
}

/// Puts each mark on the nearest line of a new text that equals its own. One with none is dropped.
pub(super) fn moved(marks: &[Mark], source: &Source) -> Vec<Mark> {
    let mut lines: FxHashMap<&str, Vec<u32>> =
        marks.iter().map(|it| (&*it.line, Vec::new())).collect();
    for (span, number) in source.lines().zip(0..) {
        lines.entry(source.text[span].trim_end()).and_modify(|numbers| numbers.push(number));
    }
    let place = |mark: &Mark| {
        let (mut mark, numbers) = (mark.clone(), &lines[&*mark.line]);
        let range = &mut mark.diagnostic.range;
        let line = *numbers.iter().min_by_key(|number| number.abs_diff(range.start.line))?;
        (range.start.line, range.end.line) = (line, line + range.end.line - range.start.line);
        Some(mark)
    };
    marks.iter().filter_map(place).collect()
}
