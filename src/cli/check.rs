//! `dslcheck [PATH...]`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::{Status, print};
use crate::check::{Request, check};
use crate::finding::Finding;
use crate::report::{self, Format};
use crate::signatures::Flavor;

#[derive(Args)]
pub(super) struct Arguments {
    /// Files and folders to check [default: the `paths` setting, or .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A requirements file, a pyproject.toml, or a requirement such as 'nvidia-cutlass-dsl>=4.5'.
    /// May be repeated [default: the project's pyproject.toml or requirements.txt]
    #[arg(long = "range", value_name = "FILE_OR_SPECIFIER")]
    ranges: Vec<String>,
    /// The CUDA flavors to check: cu12, cu13 [default: both]
    #[arg(long = "flavor", value_name = "LIST", value_delimiter = ',')]
    flavors: Vec<Flavor>,
    /// Check pre-releases too
    #[arg(long)]
    pre: bool,
    /// How to report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    let Arguments { paths, ranges, flavors, pre, format } = arguments;
    let checked = check(&Request { paths, ranges, flavors, prereleases: pre })?;
    print(|mut out| report::write(&mut out, format, &checked))?;
    Ok(if checked.findings.iter().any(Finding::is_error) { Status::Errors } else { Status::Clean })
}
