//! `dslcheck compat [PATH...]`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::check::Subject;
use super::{Status, print, print_to};
use crate::compat::{Change, pins, repair};
use crate::report::repair::{write_diff, write_outcome};

#[derive(Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    subject: Subject,
    /// One module for all adapters [default: those generated before, or `_dsl_compat.py` in each
    /// top-level package that needs one]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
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
    let request = arguments.subject.into();
    let repair_code = |request| repair(request, arguments.output.as_deref());
    let repair = if arguments.pin {
        pins::repair_and_pin(request, &repair_code)
    } else {
        repair_code(request)
    }?;
    if arguments.write {
        Change::write_all(&repair.changes)?;
        print(|mut out| write_outcome(&mut out, &repair, true))?;
    } else {
        print_to(io::stdout().lock(), |mut out| write_diff(&mut out, &repair.changes))?;
        let mut log = anstream::stderr();
        let _ = write_outcome(&mut log, &repair, false).and_then(|()| log.flush());
    }
    let has_failed = if arguments.check {
        !repair.changes.is_empty()
    } else if arguments.write {
        repair.after.has_errors()
    } else {
        repair.had_errors
    };
    Ok(Status::of(has_failed))
}
