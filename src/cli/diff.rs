//! `dslcheck diff PACKAGE OLD NEW`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::{Status, find_package, print};
use crate::history::{Bump, Side, timeline};
use crate::packages::Flavor;
use crate::report::history::{Format, write_diff};

#[derive(Args)]
pub(super) struct Arguments {
    /// A tracked package, such as nvidia-cutlass-dsl or quack-kernels; for short, dsl or quack
    package: String,
    /// The release to start from, such as 4.5.2, or 4.5.2/cu12 for one flavor
    old: Side,
    /// The release to go to
    new: Side,
    /// Keep only the names that this file or folder uses, and say which lines break. May be
    /// repeated
    #[arg(long, value_name = "PATH")]
    used_by: Vec<PathBuf>,
    /// The CUDA flavors to compare: cu12, cu13 [default: both]
    #[arg(long = "flavor", value_name = "LIST", value_delimiter = ',')]
    flavors: Vec<Flavor>,
    /// List private names too, and those that a module only imports
    #[arg(long, conflicts_with = "used_by")]
    all: bool,
    /// How to report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    let Arguments { package, old, new, used_by, flavors, all, format } = arguments;
    let timeline = timeline()?;
    let bump = Bump { package: find_package(&package, &timeline)?, old, new, flavors };
    let diff =
        if used_by.is_empty() { bump.diff(&timeline, all)? } else { bump.diff_for(&used_by)? };
    print(|mut out| write_diff(&mut out, format, &diff))?;
    Ok(Status::Clean)
}
