//! `dslcheck cache [clean]`

use anyhow::Result;
use clap::{Args, Subcommand};

use super::{Status, print};
use crate::report::cache::{write, write_removal};
use crate::sandbox::{Installs, disk_use, linked_elsewhere};

#[derive(Args)]
pub(super) struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Remove every install. Recorded snapshots stay
    #[command(alias = "clear")]
    Clean,
}

pub(super) fn run(arguments: &Arguments) -> Result<Status> {
    let folder = Installs::location()?;
    let total = disk_use(&folder);
    if let Some(Action::Clean) = arguments.action {
        let kept = linked_elsewhere(&folder);
        Installs::clear()?;
        print(|mut out| write_removal(&mut out, &folder, total - kept.min(total), kept))?;
    } else {
        let installs = Installs::list()?.into_iter().map(|path| (disk_use(&path), path));
        print(|mut out| write(&mut out, &folder, &installs.collect::<Vec<_>>(), total))?;
    }
    Ok(Status::Clean)
}
