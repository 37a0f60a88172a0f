//! `dslcheck._native`. Results cross as JSON, which `python/dslcheck/` turns into typed objects.

mod job;

use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use itertools::Itertools;
use pyo3::prelude::*;
use serde_json::json;

use self::job::{ArgumentError, UnknownNameError, run_job};
use crate::check::Request;
use crate::check::baseline::Choice;
use crate::compat::{Change, Options, repair};
use crate::gpu::{self, Declared, Driver};
use crate::history::{History, timeline};
use crate::installed::{self, Environment};
use crate::report;
use crate::source::shown;
use crate::wheel::{Installed, judge};

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{check, compat, history, main, wheel};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

/// The options that `check` and `compat` share.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Selection {
    paths: Vec<PathBuf>,
    ranges: Vec<String>,
    extras: Vec<String>,
    groups: Vec<String>,
    installed: Option<PathBuf>,
    flavors: Vec<String>,
    architectures: Vec<String>,
    pre: bool,
}

impl TryFrom<Selection> for Request {
    type Error = PyErr;

    fn try_from(selection: Selection) -> PyResult<Self> {
        let names_range = [&selection.ranges, &selection.extras, &selection.groups]
            .map(Vec::is_empty)
            .contains(&false);
        if selection.installed.is_some() && names_range {
            return Err(ArgumentError::new_err(
                "`installed` rules out `range`, `extras` and `groups`",
            ));
        }
        Ok(Self {
            paths: selection.paths,
            ranges: selection.ranges,
            extras: selection.extras,
            groups: selection.groups,
            installed: selection.installed,
            flavors: parsed(&selection.flavors)?,
            architectures: parsed::<Declared>(&selection.architectures)?
                .into_iter()
                .map(Into::into)
                .collect(),
            prereleases: selection.pre,
            ..Self::default()
        })
    }
}

fn parsed<T: FromStr<Err: Display>>(texts: &[String]) -> PyResult<Vec<T>> {
    let values = texts.iter().flat_map(|text| text.split(',')).map(str::parse);
    values.try_collect().map_err(|cause: T::Err| ArgumentError::new_err(cause.to_string()))
}

/// The command, with the program's name first. Returns its exit status.
#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| crate::cli::run(arguments)) as u8
}

#[pyfunction]
fn check(
    py: Python,
    selection: Selection,
    hides_known: bool,
    baseline: Option<PathBuf>,
    since: Option<String>,
    quiet: bool,
) -> PyResult<String> {
    let baseline = if hides_known { Choice::Apply(baseline) } else { Choice::None };
    let request =
        Request { baseline, since, is_quiet: quiet, notebooks: true, ..selection.try_into()? };
    run_job(py, move || {
        let mut checked = crate::check::check(&request)?;
        checked.advise();
        Ok(serde_json::to_string(&report::check::json::report(&checked))?)
    })
}

/// Returns the outcome, and the diff.
#[pyfunction]
fn compat(
    py: Python,
    selection: Selection,
    output: Option<PathBuf>,
    write: bool,
    pin: bool,
    deprecated: bool,
) -> PyResult<(String, Vec<u8>)> {
    let request = selection.try_into()?;
    let (outcome, changes) = run_job(py, move || {
        let mut repair = repair(&request, &Options { output, deprecated, pin })?;
        repair.after.advise();
        let outcome = json!({
            "files": repair.changes.iter().map(|change| shown(&change.path)).collect_vec(),
            "edits": repair.done,
            "remarks": repair.remarks,
            "pins": repair.pins.edits,
            "not_pinned": repair.pins.notes,
            "after": report::check::json::report(&repair.after),
        });
        Ok((outcome.to_string(), repair.changes))
    })?;
    // Outside the job, so that one which was interrupted never goes on to change files.
    let finish = || {
        let mut diff = Vec::new();
        report::repair::write_diff(&mut diff, &changes)?;
        if write {
            Change::write_all(&changes, &|| false)?;
        }
        Ok((outcome, diff))
    };
    py.detach(finish).map_err(job::exception)
}

#[pyfunction]
fn history(py: Python, name: String, pre: bool) -> PyResult<String> {
    run_job(py, move || Ok(serde_json::to_string(&History::of(&timeline()?, &name, pre)?)?))
}

/// With `sites`, which is `sys.path`, the targets are the names of installed packages.
#[pyfunction]
fn wheel(
    py: Python,
    targets: Vec<PathBuf>,
    sites: Option<Vec<PathBuf>>,
    gpus: Vec<String>,
    driver: Option<String>,
    allow: Vec<String>,
) -> PyResult<String> {
    // What `auto` finds is no fault of the arguments.
    for list in gpus.iter().filter(|list| !list.to_lowercase().contains("auto")) {
        let selection = gpu::Selection::parse(std::slice::from_ref(list));
        selection.map_err(|error| ArgumentError::new_err(error.to_string()))?;
    }
    parsed::<Driver>(driver.as_slice())?;
    run_job(py, move || {
        let mut request = crate::wheel::Request { gpus, driver, allow, ..Default::default() };
        match sites {
            Some(sites) => request.installed = Some(find_installed(sites, &targets)?),
            None => request.paths = targets,
        }
        Ok(serde_json::to_string(&judge(&request)?)?)
    })
}

fn find_installed(mut sites: Vec<PathBuf>, names: &[PathBuf]) -> anyhow::Result<Installed> {
    // Python passes over an entry that is not a folder which it can read.
    sites.retain(|site| site.read_dir().is_ok());
    let environment = Environment { sites };
    let packages = names.iter().map(|name| name.to_string_lossy().into_owned()).collect_vec();
    let all = environment.distributions()?;
    for name in &packages {
        installed::select(&all, name)
            .map_err(|error| UnknownNameError::new_err(error.to_string()))?;
    }
    Ok(Installed { environment, packages })
}
