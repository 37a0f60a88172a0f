//! `dslcheck [PATH...]`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::{Status, drop_in_background, print, progress_line};
use crate::archive::Archive;
use crate::check::baseline::{Choice, can_hold};
use crate::check::{Checked, Request, check};
use crate::disk;
use crate::gpu::{Arch, Declared};
use crate::installed::Environment;
use crate::packages::Flavor;
use crate::report::check::{Format, guards, write};
use crate::report::counted;
use crate::source::shown;

#[derive(Args)]
#[expect(clippy::struct_excessive_bools, reason = "independent flags")]
pub(super) struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// How to report
    #[arg(long, alias = "output-format", value_enum, default_value_t)]
    format: Format,
    /// Hide the findings that this file lists [default: the project's dslcheck-baseline.json]
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Record the findings in the baseline, so that only new ones fail a check
    #[arg(long)]
    write_baseline: bool,
    /// Show the findings in the baseline too
    #[arg(long, conflicts_with_all = ["baseline", "write_baseline"])]
    no_baseline: bool,
    /// Report only what is new since the work branched off from this commit, such as origin/main
    #[arg(long, value_name = "GIT_REV", conflicts_with = "write_baseline")]
    since: Option<String>,
    /// Report errors only
    #[arg(long, short, conflicts_with = "write_baseline")]
    quiet: bool,
    /// Say on stderr what each test of the packages gave, or why it could not be evaluated
    #[arg(long, short)]
    verbose: bool,
}

impl Arguments {
    /// The first path, if nothing has that name.
    pub(super) fn missing_path(&self) -> Option<&str> {
        let first = self.selection.paths.first().filter(|_| self.selection.installed.is_none())?;
        first.to_str().filter(|_| !first.exists())
    }
}

// The code and the range, which every command that reads a project takes.
#[derive(Args, Default)]
pub(super) struct Selection {
    /// Files, folders or wheels to check [default: the `paths` setting, or .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A requirements file, a pyproject.toml, or a requirement such as 'nvidia-cutlass-dsl>=4.5'.
    /// May be repeated [default: the project's own requirements]
    #[arg(long = "range", value_name = "FILE_OR_SPECIFIER")]
    ranges: Vec<String>,
    /// Add the requirements of these extras, or of files such as requirements/NAME.txt
    #[arg(long = "extra", value_name = "NAME", value_delimiter = ',')]
    extras: Vec<String>,
    /// Add the requirements of these dependency groups
    #[arg(long = "group", value_name = "NAME", value_delimiter = ',')]
    groups: Vec<String>,
    /// Check against the releases in a Python environment [default: the active one]. PATH may then
    /// be the name of an installed package
    #[arg(long, value_name = "ENVIRONMENT", num_args = 0..=1, default_missing_value = "")]
    #[arg(conflicts_with_all = ["ranges", "extras", "groups"])]
    installed: Option<OsString>,
    /// The CUDA flavors to check: cu12, cu13 [default: both]
    #[arg(long = "flavor", value_name = "LIST", value_delimiter = ',')]
    flavors: Vec<Flavor>,
    /// Check pre-releases too
    #[arg(long)]
    pre: bool,
    /// The architectures that the code is compiled for, such as `sm_90a,sm_100a`
    #[arg(long = "arch", value_name = "LIST", value_delimiter = ',')]
    architectures: Vec<Declared>,
    /// Of the named files, check only those that a run with no PATH would check. For pre-commit
    #[arg(long)]
    force_exclude: bool,
}

impl From<Selection> for Request {
    fn from(selection: Selection) -> Self {
        let (mut paths, mut installed) = (selection.paths, selection.installed.map(PathBuf::from));
        if let Some(word) = installed.as_mut().filter(|word| is_code_to_check(word, &paths)) {
            paths.insert(0, std::mem::take(word));
        }
        Self {
            paths,
            ranges: selection.ranges,
            extras: selection.extras,
            groups: selection.groups,
            installed,
            flavors: selection.flavors,
            prereleases: selection.pre,
            architectures: selection.architectures.into_iter().map(Arch::from).collect(),
            force_exclude: selection.force_exclude,
            ..Self::default()
        }
    }
}

/// Whether the word after `--installed` is something to check, rather than the environment.
fn is_code_to_check(word: &Path, paths: &[PathBuf]) -> bool {
    let is_code = word.extension().is_some_and(|end| end == "py") || Archive::has_extension(word);
    let is_name = word.components().count() == 1 && !word.exists();
    is_code
        || paths.is_empty() && (is_name || word.is_dir() && Environment::find(Some(word)).is_err())
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    let baseline = match arguments {
        Arguments { no_baseline: true, .. } => Choice::None,
        Arguments { write_baseline: true, .. } => Choice::Rewrite(arguments.baseline),
        _ => Choice::Apply(arguments.baseline),
    };
    let mut checked = check(&Request {
        baseline,
        since: arguments.since,
        is_quiet: arguments.quiet,
        notebooks: true,
        ..arguments.selection.into()
    })?;
    if arguments.verbose {
        for line in guards::explain(&checked) {
            progress_line(&line);
        }
    }
    if arguments.write_baseline && checked.findings.iter().all(|it| it.rule.can_be_hidden()) {
        return write_baseline(&checked);
    }
    checked.advise();
    print(|mut out| write(&mut out, arguments.format, &checked))?;
    let has_errors = checked.has_errors();
    drop_in_background(checked);
    Ok(Status::of(has_errors))
}

fn write_baseline(checked: &Checked) -> Result<Status> {
    let Checked { hidden, findings, timeline, .. } = checked;
    let after = hidden.baseline.rewritten(findings, timeline.universe())?.into_bytes();
    disk::replace_all([(&*hidden.baseline.path, &*after)])?;
    let (held, unread): (Vec<_>, Vec<_>) = findings.iter().partition(|finding| can_hold(finding));
    let (count, path) = (counted(held.len(), "finding"), shown(&hidden.baseline.path));
    progress_line(&format!("Recorded {count} in {path}."));
    for file in unread.iter().map(|finding| &finding.location.source.path) {
        progress_line(&format!("Not recorded: {file} cannot be read. Repair it, or exclude it."));
    }
    Ok(Status::Clean)
}
