//! The environments worth testing.

use std::io::{self, Write};

use clap::ValueEnum;
use itertools::Itertools;
use serde::Serialize;

use super::text::{counted, paragraph, shortened, write_json};
use crate::matrix::{Entry, Environment, Reason};
use crate::report::columns::Columns;

const SCHEMA: u32 = 1;
/// How many symbols the text names for one side of a change.
const NAMED: usize = 3;

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum Format {
    /// Each environment, and why it is there
    #[default]
    Full,
    /// One name on each line, for `verify --env`
    Concise,
    /// A GitHub Actions matrix
    Github,
    /// For programs
    Json,
}

#[derive(Serialize)]
struct Report<'a> {
    schema: u32,
    environments: Vec<&'a Environment>,
    matrix: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    environment: usize,
    name: String,
    reasons: Vec<String>,
    broken: bool,
}

#[derive(Serialize)]
struct Actions<'a> {
    include: Vec<Job<'a>>,
}

#[derive(Serialize)]
struct Job<'a> {
    env: String,
    slug: String,
    #[serde(flatten)]
    environment: &'a Environment,
    requirements: String,
}

/// `total` is the number of environments in the range.
pub(crate) fn write(
    out: &mut impl Write,
    format: Format,
    entries: &[Entry],
    total: usize,
) -> io::Result<()> {
    let environments = entries.iter().map(|entry| &entry.environment);
    match format {
        Format::Full => write_full(out, entries, total),
        Format::Concise => writeln!(out, "{}", environments.format("\n")),
        Format::Github => {
            let jobs = environments.map(|environment| Job {
                env: environment.to_string(),
                slug: environment.slug(),
                environment,
                requirements: environment.requirements().join(" "),
            });
            write_json(out, &Actions { include: jobs.collect() })
        }
        Format::Json => {
            let rows = entries.iter().enumerate().map(|(environment, entry)| Row {
                environment,
                name: entry.environment.to_string(),
                reasons: phrases(&entry.reasons, usize::MAX),
                broken: entry.is_broken,
            });
            let (environments, matrix) = (environments.collect(), rows.collect());
            write_json(out, &Report { schema: SCHEMA, environments, matrix })
        }
    }
}

fn write_full(out: &mut impl Write, entries: &[Entry], total: usize) -> io::Result<()> {
    let has_quack = entries.iter().any(|entry| entry.environment.quack.is_some());
    let heading = if has_quack { "DSL/flavor/quack" } else { "DSL/flavor" };
    // There is room for a mark after each name.
    let names = entries.iter().map(|entry| entry.environment.to_string()).chain([heading.into()]);
    let columns = Columns::fitting(names.map(|name| [name + " *"]));
    writeln!(out, "{}Why", columns.plain(0, heading))?;
    for entry in entries {
        let name = format!("{}{}", entry.environment, if entry.is_broken { " *" } else { "" });
        let (first, rest) = (columns.plain(0, &name), columns.margin());
        let reasons = phrases(&entry.reasons, NAMED).join("; ");
        let text = if reasons.is_empty() { name } else { paragraph(&first, &rest, &reasons) };
        writeln!(out, "{text}")?;
    }
    writeln!(out, "\n{} of the {} in the range.", entries.len(), counted(total, "environment"))?;
    if entries.iter().any(|entry| entry.is_broken) {
        writeln!(out, "* `dslcheck` already finds an error there.")?;
    }
    Ok(())
}

/// Reasons of one kind make one phrase, which names at most `most` of them.
fn phrases(reasons: &[Reason], most: usize) -> Vec<String> {
    let parts = reasons.iter().map(|reason| match reason {
        Reason::Oldest(package) => ("oldest ", shortened(package.name())),
        Reason::Newest(package) => ("newest ", shortened(package.name())),
        Reason::FreshInstall => ("a fresh ", "install".into()),
        Reason::NoQuack => ("without ", "quack".into()),
        Reason::Gap => ("fills a gap ", "between the others".into()),
        Reason::Flavor(flavor) => ("flavor ", flavor.to_string()),
        Reason::Minor(minor) => ("DSL ", minor.clone()),
        Reason::BeforeChange(name) => ("last before a change to ", format!("`{name}`")),
        Reason::AfterChange(name) => ("first after a change to ", format!("`{name}`")),
        Reason::OwnForm(name) => ("its own form of ", format!("`{name}`")),
    });
    let groups = parts.chunk_by(|(start, _)| *start);
    let phrases = groups.into_iter().map(|(start, group)| {
        let mut names = group.map(|(_, name)| name).collect_vec();
        if names.len() > most {
            let rest = names.split_off(most - 1).len();
            names.push(format!("{rest} more"));
        }
        let last = names.pop().unwrap_or_default();
        let joint = if names.is_empty() { "" } else { " and " };
        format!("{start}{}{joint}{last}", names.join(", "))
    });
    phrases.collect()
}
