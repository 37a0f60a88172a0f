//! `dslcheck compat [PATH...]`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use super::check::Selection;
use super::signals::HeldSignals;
use super::{Status, drop_in_background, print, print_to};
use crate::compat::{Change, Options, repair};
use crate::report::repair::{write_diff, write_outcome};

#[derive(Args)]
#[expect(clippy::struct_excessive_bools, reason = "independent flags")]
pub(super) struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// One module for all adapters [default: those generated before, or `_dsl_compat.py` in each
    /// shipped package that needs one]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also repair deprecations
    #[arg(long)]
    deprecated: bool,
    /// Also edit the requirements, for the errors that only a pin cures
    #[arg(long)]
    pin: bool,
    /// Change the files, rather than print a diff
    #[arg(long)]
    write: bool,
    /// Exit with 1 if anything would change, and with 0 otherwise
    #[arg(long, conflicts_with = "write")]
    check: bool,
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    let Arguments { output, deprecated, pin, .. } = arguments;
    let options = Options { output, deprecated, pin };
    let repair = repair(&arguments.selection.into(), &options)?;
    if arguments.write {
        // Ctrl-C waits until no draft is left beside the files.
        let signals = HeldSignals::hold().context("cannot watch for Ctrl-C")?;
        let written = Change::write_all(&repair.changes, &|| signals.has_arrived());
        signals.release();
        written?;
        print(|mut out| write_outcome(&mut out, &repair, &options, true))?;
    } else {
        print_to(io::stdout().lock(), |mut out| write_diff(&mut out, &repair.changes))?;
        let mut log = anstream::stderr();
        let _ = write_outcome(&mut log, &repair, &options, false).and_then(|()| log.flush());
    }
    let has_failed = if arguments.check {
        !repair.changes.is_empty()
    } else if arguments.write {
        repair.after.has_errors()
    } else {
        repair.had_errors
    };
    drop_in_background(repair);
    Ok(Status::of(has_failed))
}
