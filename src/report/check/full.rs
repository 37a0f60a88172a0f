//! The default format: each cause once, with its source and the requirement that admits it.

use std::io::{self, Write};

use annotate_snippets::{Annotation, AnnotationKind, Group, Level as Severity, Renderer, Snippet};
use itertools::Itertools;

use super::{deprecations, summary};
use crate::check::Checked;
use crate::finding::{Finding, Level, Role};
use crate::report::causes::Cause;
use crate::report::style::{GOOD, WARNING};
use crate::report::text::{HANGING, WIDTH, filled, headline, paragraph, printable, shortened};
use crate::source::Location;

/// What is left of a line after the gutter.
const CODE_WIDTH: usize = WIDTH - 8;
/// What is left of that after `= note: `.
const NOTE_WIDTH: usize = CODE_WIDTH - 6;
/// The renderer cuts a long line around its underline, but never within that.
const SPAN_WIDTH: usize = CODE_WIDTH - 12;
/// How much room a cause's sites may take.
const SITES_WIDTH: usize = NOTE_WIDTH - 22;
/// How many causes of one family a warning lists.
const MEMBER_LIMIT: usize = 6;

pub(super) fn write(out: &mut impl Write, checked: &Checked) -> io::Result<()> {
    let renderer = Renderer::styled().term_width(WIDTH);
    let mut causes = Cause::gather(&checked.findings);
    let folded = deprecations::take(&mut causes);
    for cause in causes {
        match cause.first().level {
            Level::Error => writeln!(out, "{}\n", renderer.render(&[error(checked, &cause)]))?,
            Level::Warning => write_warning(out, checked, &cause)?,
        }
        for command in &cause.first().commands {
            writeln!(out, "    {GOOD}{}{GOOD:#}", printable(command))?;
        }
        if cause.first().is_error() && !cause.first().commands.is_empty() {
            writeln!(out)?;
        }
    }
    deprecations::write(out, &folded)?;
    if checked.findings.iter().any(|finding| !finding.is_error()) {
        writeln!(out)?;
    }
    summary::write_ranges(out, checked)?;
    summary::write_totals(out, checked)
}

fn error<'a>(checked: &'a Checked, cause: &Cause<'a>) -> Group<'a> {
    let finding = cause.first();
    let title = filled(finding.title(), WIDTH - finding.rule.name().len() - "error[]: ".len());
    let mut notes = Vec::new();
    let mut site = snippet(&finding.location).annotation(mark(
        &finding.location,
        AnnotationKind::Primary,
        &finding.label,
        &mut notes,
    ));
    let mut elsewhere = None;
    if let Some((location, role)) = &finding.related {
        let related = mark(
            location,
            AnnotationKind::Context,
            &role_label(checked, finding, *role),
            &mut notes,
        );
        if *location.source.text == *finding.location.source.text {
            site = site.annotation(related);
        } else {
            elsewhere = Some(snippet(location).annotation(related));
        }
    }

    if finding.family.is_some() {
        notes.extend(cause.members().iter().map(|member| member_line(checked, member)));
    } else {
        notes.extend(finding.notes.iter().cloned().chain(admission(checked, cause)));
    }
    notes.extend(cause.sites(1, SITES_WIDTH).map(|sites| format!("also at {sites}")));
    Group::with_title(Severity::ERROR.secondary_title(title).id(finding.rule.name()))
        .element(site)
        .elements(elsewhere)
        .elements(notes.iter().map(|note| Severity::NOTE.message(filled(note, NOTE_WIDTH))))
        .elements(finding.help.iter().map(|help| Severity::HELP.message(filled(help, NOTE_WIDTH))))
}

fn snippet(location: &Location) -> Snippet<'_, Annotation<'_>> {
    Snippet::source(&*location.source.text).path(printable(&location.source.path))
}

/// Underlines the first line of a span. A label that has no room beside that becomes a note.
fn mark<'a>(
    location: &Location,
    kind: AnnotationKind,
    label: &str,
    notes: &mut Vec<String>,
) -> Annotation<'a> {
    let start = usize::from(location.range.start());
    let first_line = location.source.text[location.range].split(['\n', '\r']).next().unwrap_or("");
    let first_line = &first_line[..first_line.floor_char_boundary(SPAN_WIDTH)];
    let span = kind.span(start..start + first_line.len());
    if label.is_empty() {
        span
    } else if location.column() + first_line.len() + label.len() <= CODE_WIDTH {
        span.label(printable(label))
    } else {
        let subject = if kind == AnnotationKind::Primary {
            String::new()
        } else {
            format!("line {}: ", location.line())
        };
        notes.push(subject + label);
        span
    }
}

fn role_label(checked: &Checked, finding: &Finding, role: Role) -> String {
    let releases = shortened(&checked.describe(&finding.environments, finding.package));
    match role {
        Role::Guard(Some(outcome)) => format!("still {outcome} on {releases}"),
        Role::Guard(None) => format!("lets {releases} through"),
        Role::TracedTest => "the DSL traces both branches of this".into(),
        Role::Conflict => "conflicts with this".into(),
    }
}

/// Which requirement lets the breaking releases in.
fn admission(checked: &Checked, cause: &Cause) -> Option<String> {
    let finding = Some(cause.first()).filter(|finding| finding.curable)?;
    let scope = checked.scopes.at(&finding.location);
    let releases = checked.describe(&(cause.environments() & &scope.envs), finding.package);
    let named = scope
        .range
        .requirements
        .iter()
        .filter(|_| scope.range.installed.is_none())
        .filter_map(|line| Some((line, releases.strip_prefix(line.package.name())?)));
    // Of several ways to install the project, not each lets these releases in.
    let universe = checked.timeline.universe();
    let named = named.find_or_first(|(line, _)| {
        let broken = universe.releases_in(line.package, &cause.environments());
        broken.into_iter().any(|release| line.admits(release))
    });
    Some(match named {
        Some((line, releases)) if line.location.source.path == "--range" => {
            format!("`{line}` allows{}", shortened(releases))
        }
        Some((line, releases)) if line.is_locked() => {
            format!("{} holds {}{releases}", line.location, line.package)
        }
        Some((line, releases)) => {
            format!("`{line}` ({}) allows{}", line.location, shortened(releases))
        }
        None => format!("it breaks on {releases}"),
    })
}

fn releases(checked: &Checked, cause: &Cause) -> String {
    shortened(&checked.describe(&cause.environments(), cause.first().package))
}

/// One cause of a family, whose title its message repeats.
fn member_line(checked: &Checked, cause: &Cause) -> String {
    let message = &cause.first().message;
    format!(
        "{}: {}",
        releases(checked, cause),
        message.split_once(": ").map_or(&**message, |(_, own)| own)
    )
}

/// A warning takes a few lines, and leaves the room to the errors.
fn write_warning(out: &mut impl Write, checked: &Checked, cause: &Cause) -> io::Result<()> {
    let finding = cause.first();
    writeln!(out, "{}", headline(&format!("warning[{}]", finding.rule), WARNING, finding.title()))?;
    let sites = cause.sites(0, SITES_WIDTH + 14).unwrap_or_default();
    writeln!(out, "{}", paragraph("  --> ", HANGING, &sites))?;

    let members = cause.members();
    let details = if members.len() > 1 && finding.family.is_some() {
        family_details(checked, cause, members)
    } else {
        vec![details(checked, cause)]
    };
    let mut details = details.iter().filter(|text| !text.is_empty());
    details.try_for_each(|text| writeln!(out, "{}", paragraph("    = ", HANGING, text)))
}

fn details(checked: &Checked, cause: &Cause) -> String {
    let finding = cause.first();
    let place = match finding.family {
        Some(_) => Some(member_line(checked, cause)),
        None => finding.curable.then(|| format!("on {}", releases(checked, cause))),
    };
    let remarks = [&finding.label].into_iter().chain(&finding.notes).chain(&finding.help);
    let remarks = remarks
        .filter(|text| !text.is_empty())
        .map(|text| if finding.curable { shortened(text) } else { text.clone() });
    place.into_iter().chain(remarks).join("; ")
}

/// A line for each cause, first those that a fresh install meets, and then what they have to say.
fn family_details(checked: &Checked, family: &Cause, mut members: Vec<Cause>) -> Vec<String> {
    let fresh = checked.scopes.at(&family.first().location).verdict.fresh.as_ref();
    members.sort_by_key(|it| !fresh.is_some_and(|fresh| it.environments().intersects(fresh)));
    let lines = members.iter().take(MEMBER_LIMIT).map(|member| member_line(checked, member));
    let rest = (members.len() > MEMBER_LIMIT).then(|| {
        format!("and {} more, which --format concise lists", members.len() - MEMBER_LIMIT)
    });
    let remarks = family.findings.iter().flat_map(|it| it.notes.iter().chain(&it.help));
    let remarks = remarks.filter(|text| !text.starts_with(Finding::WAY_THERE)).unique();
    lines.chain(rest).chain(remarks.map(|text| shortened(text))).collect()
}
