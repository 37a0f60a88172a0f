//! The default format: each cause once, with its source and the requirement that admits it.

use std::io::{self, Write};

use annotate_snippets::{Annotation, AnnotationKind, Group, Level as Severity, Renderer, Snippet};
use itertools::Itertools;

use super::causes::Cause;
use super::{WIDTH, printable, summary};
use crate::check::Checked;
use crate::finding::Level;
use crate::range;
use crate::source::Location;

/// What is left of a line after the gutter and `= note: `.
const NOTE_WIDTH: usize = WIDTH - 14;
/// How much room a cause's other sites may take.
const SITES_WIDTH: usize = 2 * NOTE_WIDTH - 36;

pub(super) fn write(out: &mut impl Write, checked: &Checked) -> io::Result<()> {
    let renderer = Renderer::styled().term_width(WIDTH);
    for cause in Cause::gather(&checked.findings) {
        match cause.first().level {
            Level::Error => writeln!(out, "{}\n", renderer.render(&[error(checked, &cause)]))?,
            Level::Warning => write_warning(out, checked, &cause)?,
        }
    }
    if checked.findings.iter().any(|finding| !finding.is_error()) {
        writeln!(out)?;
    }
    summary::write(out, checked)
}

fn error<'a>(checked: &'a Checked, cause: &Cause<'a>) -> Group<'a> {
    let finding = cause.first();
    let title = printable(finding.family.as_ref().unwrap_or(&finding.message));
    let title = textwrap::fill(&title, WIDTH - finding.rule.len() - "error[]: ".len());
    let mut group = Group::with_title(Severity::ERROR.secondary_title(title).id(finding.rule));

    let mut site = snippet(&finding.location).annotation(mark(
        &finding.location,
        AnnotationKind::Primary,
        &finding.label,
    ));
    let mut elsewhere = None;
    if let Some((location, label)) = &finding.guard {
        let guard = mark(location, AnnotationKind::Context, label);
        if location.source.path == finding.location.source.path {
            site = site.annotation(guard);
        } else {
            elsewhere = Some(snippet(location).annotation(guard));
        }
    }
    group = group.element(site).elements(elsewhere);

    let note = |text: &str| Severity::NOTE.message(textwrap::fill(&printable(text), NOTE_WIDTH));
    if finding.family.is_some() {
        group = group
            .elements(cause.members().iter().map(|member| note(&member_line(checked, member))));
    } else {
        group = group.elements(
            admission(checked, cause).iter().chain(&finding.notes).map(|text| note(text)),
        );
    }
    let others = cause.sites(1, SITES_WIDTH).map(|sites| note(&format!("also at {sites}")));
    let help = finding
        .help
        .as_ref()
        .map(|help| Severity::HELP.message(textwrap::fill(&printable(help), NOTE_WIDTH)));
    group.elements(others).elements(help)
}

fn snippet(location: &Location) -> Snippet<'_, Annotation<'_>> {
    Snippet::source(&location.source.text).path(printable(&location.source.path))
}

/// Only the first line of a span is underlined.
fn mark<'a>(location: &Location, kind: AnnotationKind, label: &str) -> Annotation<'a> {
    let (start, end) = (usize::from(location.range.start()), usize::from(location.range.end()));
    let first_line = location.source.text[start..end].split(['\n', '\r']).next().unwrap_or("");
    kind.span(start..start + first_line.len()).label((!label.is_empty()).then(|| printable(label)))
}

/// Which requirement lets the breaking releases in.
fn admission(checked: &Checked, cause: &Cause) -> Option<String> {
    let finding = Some(cause.first()).filter(|finding| finding.curable)?;
    let releases = range::describe(
        checked.timeline.universe(),
        &cause.environments(),
        &checked.envs,
        finding.package,
    );
    let named =
        checked.range.requirements.iter().find(|line| releases.starts_with(line.package.name()));
    Some(match named {
        Some(line) => {
            let place = if line.location.source.path == "--range" {
                "--range".into()
            } else {
                line.location.to_string()
            };
            format!(
                "`{line}` ({place}) allows {}",
                releases[line.package.name().len()..].trim_start()
            )
        }
        None => format!("it breaks on {releases}"),
    })
}

/// One cause of a family, whose title its message repeats.
fn member_line(checked: &Checked, cause: &Cause) -> String {
    let finding = cause.first();
    let own = finding.message.split_once(": ").map_or(&*finding.message, |(_, own)| own);
    format!(
        "{own}, for {}",
        summary::short_releases(checked, &cause.environments(), finding.package)
    )
}

/// A warning takes a few lines, and leaves the room to the errors.
fn write_warning(out: &mut impl Write, checked: &Checked, cause: &Cause) -> io::Result<()> {
    let finding = cause.first();
    let (style, head) = (summary::style(finding.level), format!("warning[{}]", finding.rule));
    let wrapped = |text: &str, first: &str| {
        textwrap::fill(
            &printable(text),
            textwrap::Options::new(WIDTH).initial_indent(first).subsequent_indent("      "),
        )
    };
    let title = wrapped(finding.family.as_ref().unwrap_or(&finding.message), &format!("{head}: "));
    writeln!(out, "{style}{head}{style:#}{}", &title[head.len()..])?;
    let sites = cause.sites(0, SITES_WIDTH / 2).unwrap_or_default();
    writeln!(out, "{}", wrapped(&sites, "  --> "))?;

    let releases = finding.curable.then(|| {
        format!("on {}", summary::short_releases(checked, &cause.environments(), finding.package))
    });
    let members = cause
        .members()
        .into_iter()
        .filter(|_| finding.family.is_some())
        .map(|member| member_line(checked, &member));
    let label = Some(finding.label.clone()).filter(|label| !label.is_empty());
    let details = releases
        .into_iter()
        .chain(members)
        .chain(label)
        .chain(finding.notes.clone())
        .chain(finding.help.clone())
        .join("; ");
    if !details.is_empty() {
        writeln!(out, "{}", wrapped(&details, "    = "))?;
    }
    Ok(())
}
