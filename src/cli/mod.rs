//! The command line. One file per command.

mod cache;
mod check;
mod compat;
mod completions;
mod diff;
mod explain;
mod history;
mod matrix;
mod signals;
mod snapshot;
mod verify;
mod wheel;

use std::ffi::OsString;
use std::io::{self, BufWriter, ErrorKind, Write};

use anstyle::AnsiColor;
use anyhow::{Context, Result, anyhow};
use clap::{CommandFactory, Parser, Subcommand};
use itertools::Itertools;

use crate::api::Timeline;
use crate::lsp;
use crate::packages::Package;
use crate::report::printable;
use crate::spelling::nearest;
use crate::workers::with_workers;

/// Here rather than in `main.rs`, so that the Python module has it too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Checks CuTe DSL kernels against every release that their requirements allow.
#[derive(Parser)]
#[command(
    name = "dslcheck",
    version,
    args_conflicts_with_subcommands = true,
    disable_help_subcommand = true,
    after_help = "Exit status: 0 with no errors, 1 with errors, 2 if the job could not be done."
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    check: check::Arguments,
}

#[derive(Subcommand)]
enum Command {
    /// Find the lines that break in some allowed release (the default)
    Check(check::Arguments),
    /// Repair the breaks, with edits and generated adapters
    Compat(compat::Arguments),
    /// Record releases, so that checks know them
    Snapshot(snapshot::Arguments),
    /// Run or compile a case on real releases, and compare the results
    Verify(Box<verify::Arguments>),
    /// List the few environments that are worth testing
    Matrix(matrix::Arguments),
    /// Check that built code has an image for each GPU
    Wheel(wheel::Arguments),
    /// Show a name's signatures across releases
    History(history::Arguments),
    /// List what changed between two releases
    Diff(diff::Arguments),
    /// Serve an editor, through the Language Server Protocol
    Lsp,
    /// Explain a rule
    Explain(explain::Arguments),
    /// Show or clear the installed environments
    Cache(cache::Arguments),
    /// Print the completions for a shell
    Completions(completions::Arguments),
}

/// How a command ended. The numbers are its exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// No error was found.
    Clean = 0,
    /// Errors were found.
    Errors = 1,
    /// The job could not be done.
    Failure = 2,
}

impl Status {
    fn of(has_errors: bool) -> Self {
        if has_errors { Self::Errors } else { Self::Clean }
    }
}

/// Runs `dslcheck` with these arguments, of which the first is the program's name.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> Status {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { Status::Failure } else { Status::Clean };
        }
    };
    if let Some(error) = cli.check.missing_path().and_then(mistaken_command) {
        complain(&error);
        return Status::Failure;
    }
    let command = cli.command.unwrap_or(Command::Check(cli.check));
    // Some systems hand out huge pages unasked, which nearly doubles the memory of a short run.
    // Children would inherit the setting.
    #[cfg(target_os = "linux")]
    if !matches!(command, Command::Snapshot(_) | Command::Verify(_)) {
        let _ = rustix::thread::disable_transparent_huge_pages(true);
    }
    let outcome = with_workers(|| match command {
        Command::Check(arguments) => check::run(arguments),
        Command::Compat(arguments) => compat::run(arguments),
        Command::Snapshot(arguments) => snapshot::run(&arguments),
        Command::Verify(arguments) => verify::run(*arguments),
        Command::Matrix(arguments) => matrix::run(arguments),
        Command::Wheel(arguments) => wheel::run(arguments),
        Command::History(arguments) => history::run(&arguments),
        Command::Diff(arguments) => diff::run(arguments),
        Command::Lsp => lsp::serve().map(|()| Status::Clean),
        Command::Explain(arguments) => explain::run(arguments),
        Command::Cache(arguments) => cache::run(&arguments),
        Command::Completions(arguments) => completions::run(&arguments),
    });
    outcome.unwrap_or_else(|error| {
        complain(&error);
        Status::Failure
    })
}

/// A command that is misspelled, or stands after a flag, is taken for a path.
fn mistaken_command(word: &str) -> Option<anyhow::Error> {
    let cli = Cli::command();
    let known = cli.get_subcommands().map(clap::Command::get_name).chain(["--help", "--version"]);
    let meant = *nearest(word, known).first()?;
    Some(anyhow!("there is no file or folder `{word}`; did you mean `dslcheck {meant}`?"))
}

/// A built-in or tracked package, by the name of its distribution or of its module, or a short one.
fn find_package(text: &str, timeline: &Timeline) -> Result<Package> {
    let mut packages = timeline.universe().packages();
    let known = packages.clone().join(", ");
    let found = packages.find(|package| {
        package.name() == Package::normalize(text)
            || package.short_name().eq_ignore_ascii_case(text)
            || package.modules().any(|module| module == text)
    });
    found.with_context(|| {
        format!("`{text}` is not a tracked package; expected one of {known}, or add it to the `track` setting")
    })
}

/// Freeing every syntax tree takes about as long as parsing did, and need not delay the exit.
fn drop_in_background(result: impl Send + 'static) {
    std::thread::spawn(move || drop(result));
}

fn complain(error: &anyhow::Error) {
    let style = AnsiColor::BrightRed.on_default().bold();
    let message = format!("{error:#}").lines().map(printable).join("\n");
    let _ = writeln!(anstream::stderr(), "{style}error{style:#}: {message}");
}

/// Tells stderr how the work goes. That nobody listens is no reason to stop it.
fn progress(text: &str) {
    let _ = write!(anstream::stderr(), "{text}");
}

fn progress_line(text: &str) {
    progress(&format!("{text}\n"));
}

/// Writes results to stdout. A reader that stops early, such as `head`, is no error.
fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    print_to(anstream::stdout().lock(), write)
}

fn print_to(
    stdout: impl Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, stdout);
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write the report"),
    }
}
