//! The end of a report: the grid, the fresh install, the range to paste, and what was checked.

use std::io::{self, Write};

use anstyle::Style;
use itertools::Itertools;

use super::{advice, grid};
use crate::check::{Checked, Hidden, Scope};
use crate::finding::Finding;
use crate::packages::{Package, Universe};
use crate::range::{self, Policy};
use crate::report::style::{BOLD, ERROR, GOOD, WARNING, tally};
use crate::report::text::{counted, paragraph, printable};
use crate::source::shown;
use crate::verdict::Verdict;

/// No release has a say in what is wrong with a CUDA source.
fn is_cuda_alone(checked: &Checked) -> bool {
    let count = checked.project.cuda_files.len();
    count > 0 && count == checked.project.count_reported()
}

pub(super) fn write_ranges(out: &mut impl Write, checked: &Checked) -> io::Result<()> {
    if is_cuda_alone(checked) {
        return Ok(());
    }
    for scope in checked.scopes.iter() {
        let is_new = |finding: &Finding| {
            (finding.is_error()
                || finding.further().next().is_some() && scope.verdict.advice.is_some())
                && finding.curable
                && std::ptr::eq(checked.scopes.at(&finding.location), scope)
        };
        // One release leaves nothing to choose, and what the baseline hides needs no advice.
        let is_fixed = scope.range.installed.is_some() || scope.range.is_locked();
        if !is_fixed && checked.findings.iter().any(is_new) {
            if checked.scopes.len() > 1 {
                let name = printable(scope.label.as_deref().unwrap_or("the root"));
                writeln!(out, "{BOLD}For {name}:{BOLD:#}\n")?;
            }
            if !scope.verdict.broken.is_empty() {
                grid::write(out, checked, scope)?;
            }
            write_fresh_install(out, checked, scope)?;
            write_locks(out, checked, scope)?;
            advice::write(out, checked, &scope.verdict, &scope.policy)?;
            writeln!(out)?;
        }
    }
    if let Some(stack) = &checked.stack {
        writeln!(out, "{BOLD}For all the wheels together:{BOLD:#}\n")?;
        advice::write(out, checked, &stack.verdict, &stack.policy)?;
        writeln!(out)?;
    }
    checked.scopes.iter().try_for_each(|scope| write_scope(out, checked, scope))
}

fn write_fresh_install(out: &mut impl Write, checked: &Checked, scope: &Scope) -> io::Result<()> {
    let Some(fresh) = &scope.verdict.fresh else { return Ok(()) };
    let universe = checked.timeline.universe();
    let builds = Universe::packages_of(fresh).filter_map(|package| {
        let (build, _) =
            universe.holders(package).find(|(_, holders)| holders.intersects(fresh))?;
        let flavor = build.flavor.map(|flavor| format!(" ({flavor})")).unwrap_or_default();
        Some(format!("{package} {}{flavor}", build.version))
    });
    let (outcome, style) =
        outcome(scope.verdict.fresh_fails, scope.verdict.risky.intersects(fresh));
    write_install(out, "A fresh install", outcome, style, builds.collect())
}

fn outcome(has_error: bool, is_risky: bool) -> (&'static str, Style) {
    match (has_error, is_risky) {
        (true, _) => ("fails", ERROR),
        (false, true) => ("may fail", WARNING),
        (false, false) => ("works", GOOD),
    }
}

fn write_install(
    out: &mut impl Write,
    install: &str,
    outcome: &str,
    style: Style,
    builds: Vec<String>,
) -> io::Result<()> {
    let line = paragraph("", "    ", &format!("{install} {outcome}: it gets {}.", listed(builds)));
    writeln!(
        out,
        "{}",
        line.replacen(&format!("{outcome}:"), &format!("{style}{outcome}{style:#}:"), 1)
    )
}

/// Whether the project's own tests, which run on the lock, can meet the errors.
fn write_locks(out: &mut impl Write, checked: &Checked, scope: &Scope) -> io::Result<()> {
    let universe = checked.timeline.universe();
    for lock in scope.range.locked() {
        let policy = Policy { prereleases: true, ..scope.policy.clone() };
        let has_quack = scope.envs.intersects(&universe.with_package(Package::QUACK));
        let in_range =
            Universe::packages_of(&scope.envs).filter(|it| has_quack || *it != Package::QUACK);
        let held = lock.clone().keeping(|package| in_range.clone().contains(&package));
        let envs = held.environments(&checked.timeline, &policy) & &scope.envs;
        if envs.is_empty() {
            continue;
        }
        let Verdict { broken, risky, .. } = &scope.verdict;
        let (outcome, style) = outcome(envs.intersects(broken), envs.intersects(risky));
        let held = in_range.filter_map(|package| {
            let releases = universe.releases_in(package, &envs);
            (!releases.is_empty()).then(|| format!("{package} {}", releases.iter().join(", ")))
        });
        let install = format!("An install from {}", lock.origin());
        write_install(out, &install, outcome, style, held.collect())?;
    }
    Ok(())
}

fn listed(mut items: Vec<String>) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

/// Where the range came from, and where an open one had to stop.
fn write_scope(out: &mut impl Write, checked: &Checked, scope: &Scope) -> io::Result<()> {
    let (universe, envs) = (checked.timeline.universe(), &scope.envs);
    let origins = scope.range.origin();
    let label = scope.label.as_ref().filter(|_| checked.scopes.len() > 1);
    let line =
        format!("Range{}: {origins}", label.map(|it| format!(" for {it}")).unwrap_or_default());
    writeln!(out, "{}", paragraph("", "    ", &line))?;
    for package in Universe::packages_of(envs) {
        let (Some(newest), [_, ..]) =
            (universe.newest(package), &universe.releases_in(package, envs)[..])
        else {
            continue;
        };
        let releases = range::describe_releases(universe, package, envs, envs);
        let flavors = universe
            .iter(envs)
            .map(|environment| environment.flavor)
            .sorted()
            .dedup()
            .join(" and ");
        let flavors = if package == Package::DSL { format!(", {flavors}") } else { String::new() };
        let limit = if scope.guessed().contains(&package) {
            "; a guess, since a URL or a path has no version".into()
        } else if scope.range.is_open(package) {
            format!("; open-ended, and snapshots end at {newest}")
        } else {
            format!("; snapshots end at {newest}")
        };
        writeln!(out, "  {package} {releases}{flavors}{limit}")?;
    }
    // Where the package is not required at all, the warning about that names them.
    for pin in scope.range.unread.iter().filter(|pin| scope.range.declares(pin.package)) {
        writeln!(out, "{}", paragraph("  ", "    ", &pin.to_string()))?;
    }
    if let Some(supported) =
        scope.policy.supported.as_ref().filter(|_| !scope.unsupported.is_empty())
    {
        let count = counted(universe.count(&scope.unsupported), "environment");
        let line =
            format!("narrowed by `supported` ({}), which leaves out {count}", supported.location);
        writeln!(out, "{}", paragraph("  ", "    ", &line))?;
    }
    Ok(())
}

pub(super) fn write_totals(out: &mut impl Write, checked: &Checked) -> io::Result<()> {
    let universe = checked.timeline.universe();
    let errors = checked.findings.iter().filter(|finding| finding.is_error()).count();
    let found = tally(errors, checked.findings.len() - errors);
    let files = checked.project.count_reported();
    let extent = if is_cuda_alone(checked) {
        counted(files, "CUDA file")
    } else {
        let envs = counted(universe.count(&checked.envs), "environment");
        format!("{} in {envs}", counted(files, "file"))
    };
    let broken = match universe.count(&checked.verdict.broken) {
        0 => String::new(),
        1 => "; 1 environment breaks".into(),
        count => format!("; {count} environments break"),
    };
    writeln!(out, "Checked {extent}: {found}{broken}.")?;
    write_hidden(out, &checked.hidden)
}

pub(in crate::report) fn write_hidden(out: &mut impl Write, hidden: &Hidden) -> io::Result<()> {
    let baseline = printable(&shown(&hidden.baseline.path));
    let by_baseline = format!("by {baseline}");
    let ways = [
        (hidden.baselined.len(), &*by_baseline),
        (hidden.old.len(), "by --since"),
        (hidden.warnings, "by --quiet"),
        (hidden.ignored, "by comments"),
        (hidden.turned_off, "by rules that are off"),
    ];
    let ways = ways.iter().filter(|(count, _)| *count > 0);
    let ways = ways.map(|(count, way)| format!("{} {way}", counted(*count, "finding"))).join(", ");
    if !ways.is_empty() {
        writeln!(out, "Hidden: {ways}.")?;
    }
    if hidden.stale > 0 {
        let stale = counted(hidden.stale, "finding");
        writeln!(out, "Fixed: {stale} in {baseline}; run with --write-baseline to update it.")?;
    }
    Ok(())
}
