//! Reads requirements files, in pip's format.

use std::env;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;
use regex_lite::{Captures, Regex};
use rustc_hash::FxHashSet;

use crate::config::Overlay;
use crate::disk;
use crate::range::Requirement;
use crate::range::declared::Line;
use crate::range::requirement::{Role, names_a_package};
use crate::source::{Location, shown};

const INCLUDE_LIMIT: usize = 32;

/// The one form that pip fills in from the environment.
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([A-Z0-9_]+)\}").expect("the pattern is valid"));

/// What cannot be read becomes a faulty line, which is an error if the file turns out to matter.
pub(super) fn read(paths: impl IntoIterator<Item = PathBuf>, overlay: &Overlay) -> Vec<Line> {
    let mut reader = Reader::new(overlay);
    for path in paths {
        if let Err(error) = reader.include(&path, Role::Required) {
            reader.lines.push(Line::Faulty { cause: format!("{error:#}"), is_ours: false });
        }
    }
    reader.lines
}

/// The file itself must be readable. It may be a pipe, as in `--range <(uv export)`.
pub(super) fn read_named(path: &Path, overlay: &Overlay) -> Result<Vec<Line>> {
    let mut reader = Reader::new(overlay);
    reader.read(path, Role::Required)?;
    Ok(reader.lines)
}

/// Lines in this format that stand in a file of another, at `path`.
pub(super) fn read_lines<'t>(
    lines: impl Iterator<Item = (&'t str, Location)>,
    path: &Path,
    overlay: &Overlay,
) -> Vec<Line> {
    let mut reader = Reader::new(overlay);
    for (line, location) in lines {
        reader.add(without_comment(line).trim(), path, &location, Role::Required);
    }
    reader.lines
}

struct Reader<'a> {
    overlay: &'a Overlay,
    lines: Vec<Line>,
    including: Vec<PathBuf>,
    /// A file that many others include is read once.
    done: FxHashSet<(PathBuf, Role)>,
}

impl<'a> Reader<'a> {
    fn new(overlay: &'a Overlay) -> Self {
        Self { overlay, lines: Vec::new(), including: Vec::new(), done: FxHashSet::default() }
    }

    fn include(&mut self, path: &Path, role: Role) -> Result<()> {
        disk::require_regular(path).with_context(|| disk::cannot_read(path))?;
        self.read(path, role)
    }

    fn read(&mut self, path: &Path, role: Role) -> Result<()> {
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_path_buf());
        if self.including.contains(&identity) {
            let cycle = self.including.iter().skip_while(|open| **open != identity);
            bail!(
                "the includes form a cycle: {}",
                cycle.chain([&identity]).map(|p| shown(p)).join(" -> ")
            );
        }
        if self.including.len() > INCLUDE_LIMIT {
            bail!("the includes are nested deeper than the limit of {INCLUDE_LIMIT}");
        }
        if !self.done.insert((identity.clone(), role)) {
            return Ok(());
        }
        let source = self.overlay.read(path)?;
        self.including.push(identity);
        for (line, span) in logical_lines(&source.text) {
            self.add(&line, path, &Location::at(&source, span), role);
        }
        self.including.pop();
        Ok(())
    }

    fn add(&mut self, written: &str, path: &Path, location: &Location, role: Role) {
        let value = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        let fill = |found: &Captures| value(&found[1]).unwrap_or_else(|| found[0].into());
        // A variable in an address is a password, which must reach no message.
        let line = if written.contains("${") && !written.contains("://") {
            VARIABLE.replace_all(written, fill)
        } else {
            written.into()
        };
        let Err(error) = self.line(&line, path, location, role) else { return };
        let cause = match VARIABLE.captures(&line).filter(|_| !line.contains("://")) {
            Some(unset) => {
                format!("`{written}` needs the variable {}, which is not set", &unset[1])
            }
            None if line == written => format!("{error:#}"),
            None => format!("cannot read `{written}` with its variables filled in"),
        };
        let cause = format!("{location}: {cause}");
        self.lines.push(Line::Faulty { cause, is_ours: names_a_package(&line) });
    }

    fn line(&mut self, line: &str, path: &Path, location: &Location, role: Role) -> Result<()> {
        for (short, long, inner) in
            [("-r", "--requirement", role), ("-c", "--constraint", Role::Constraint)]
        {
            if let Some(target) = option_value(line, short, long) {
                if target.contains("://") {
                    bail!("cannot read {target}: dslcheck does not use the network");
                }
                let target = path.with_file_name("").join(target.replace('\\', "/"));
                return self.include(&target, inner);
            }
        }
        let editable = option_value(line, "-e", "--editable");
        if line.starts_with('-') && editable.is_none() {
            self.lines
                .extend(line.split_whitespace().contains("--pre").then_some(Line::Prereleases));
            return Ok(());
        }
        // Options such as `--hash` follow the requirement.
        let text = editable.unwrap_or(line).replace('\t', " ");
        let text = text.split(" --").next().unwrap_or("").trim();
        let head = text.split(['@', ';']).next().unwrap_or("");
        let is_archive =
            [".whl", ".zip", ".tar.gz"].iter().any(|suffix| head.trim_end().ends_with(suffix));
        let found = if is_archive
            || head.starts_with('.')
            || head.contains(['/', '\\'])
            || head.contains('$') && !names_a_package(head)
        {
            Requirement::parse_direct(text, location)
        } else {
            let ours = Requirement::parse(text, location).map_err(|cause| anyhow!(cause))?;
            if ours.is_none() && role == Role::Required && editable.is_none() {
                self.lines.push(Line::Other(text.into()));
            }
            ours
        };
        self.lines.extend(found.map(|one| Line::Ours(Requirement { role, ..one })));
        Ok(())
    }
}

fn option_value<'a>(line: &'a str, short: &str, long: &str) -> Option<&'a str> {
    let value = line.strip_prefix(long).or_else(|| line.strip_prefix(short))?;
    Some(value.trim_start_matches('=').trim().trim_matches(['"', '\'']))
}

/// A `#` starts a comment only at the start of a word, since a URL may have one.
pub(super) fn without_comment(line: &str) -> &str {
    let mut marks = line.match_indices('#').map(|(at, _)| at);
    let start = marks.find(|at| line[..*at].chars().next_back().is_none_or(char::is_whitespace));
    line[..start.unwrap_or(line.len())].trim_end()
}

/// Each line without its comment and joined to its continuations, and the span of its first part.
fn logical_lines(text: &str) -> Vec<(String, Range<usize>)> {
    let mut lines: Vec<(String, Range<usize>)> = Vec::new();
    let (mut offset, mut continued) = (0, false);
    for raw in text.replace("\r\n", " \n").split_inclusive(['\n', '\r']) {
        let code = without_comment(raw);
        let part = code.trim_end_matches('\\');
        match lines.last_mut() {
            Some((line, _)) if continued => line.push_str(part),
            _ => {
                let start = offset + part.len() - part.trim_start().len();
                lines.push((part.into(), start..start + part.trim().len()));
            }
        }
        continued = part.len() < code.len();
        offset += raw.len();
    }
    let trimmed = lines.into_iter().map(|(line, span)| (line.trim().to_string(), span));
    trimmed.filter(|(line, _)| !line.is_empty()).collect()
}
