//! `dslcheck matrix [PATH...]`

use anyhow::{Result, ensure};
use clap::Args;

use super::check::Selection;
use super::{Status, print};
use crate::check::{Checked, check};
use crate::matrix::{Entry, choose};
use crate::report::matrix::{Format, write};

#[derive(Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// List every environment of the range
    #[arg(long)]
    all: bool,
    /// How to report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    let checked = check(&arguments.selection.into())?;
    let entries = entries(&checked, arguments.all)?;
    let total = checked.timeline.universe().count(&checked.envs);
    print(|mut out| write(&mut out, arguments.format, &entries, total))?;
    Ok(Status::Clean)
}

pub(super) fn entries(checked: &Checked, all: bool) -> Result<Vec<Entry>> {
    let entries = choose(checked, all);
    ensure!(
        !entries.is_empty(),
        "no environment in the range can be installed; `dslcheck` says why"
    );
    Ok(entries)
}
