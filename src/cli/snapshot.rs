//! `dslcheck snapshot [PACKAGE[==VERSION]]...`

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use clap::Args;
use itertools::Itertools;
use pep440_rs::Version;

use super::{Status, complain, parse_package, print, progress};
use crate::api::Timeline;
use crate::config::{Settings, find_root};
use crate::packages::Package;
use crate::sandbox::{Installer, Installs, Python};
use crate::snapshots::Store;
use crate::snapshots::record::Recorder;
use crate::source::shown;

#[derive(Args)]
pub(super) struct Arguments {
    /// A package, for its releases that are not yet recorded, or one release, to record it anew
    /// [default: both packages]
    #[arg(value_name = "PACKAGE[==VERSION]", value_parser = parse_target)]
    targets: Vec<(Package, Option<Version>)>,
    /// The folder to record into [default: the `signatures` setting, or the cache]
    #[arg(long, value_name = "FOLDER")]
    signatures: Option<PathBuf>,
    /// Record every release that the folder lacks, even those that are built in
    #[arg(long)]
    all: bool,
    /// The interpreter to install for [default: Python 3.12, or else any from 3.10]
    #[arg(long, value_name = "PATH", env = "DSLCHECK_PYTHON")]
    python: Option<PathBuf>,
}

fn parse_target(text: &str) -> Result<(Package, Option<Version>), String> {
    let (name, version) =
        text.split_once("==").map_or((text, None), |(name, version)| (name, Some(version)));
    let package =
        parse_package(name.trim()).map_err(|why| format!("{why}, alone or with `==VERSION`"))?;
    let parse = |text: &str| text.trim().parse().map_err(|_| format!("`{text}` is not a version"));
    Ok((package, version.map(parse).transpose()?))
}

pub(super) fn run(arguments: &Arguments) -> Result<Status> {
    let settings = Settings::read(find_root(&[".".into()]).as_deref())?;
    let folders =
        arguments.signatures.iter().cloned().chain(settings.signature_folders()).collect_vec();
    let installs = Installs::open()?;
    let python = Python::find(arguments.python.as_deref())?;
    if !python.is_preferred() {
        progress(&format!(
            "Using Python {}; the built-in snapshots were recorded with 3.12.\n",
            python.version
        ));
    }
    let recorder = Recorder {
        installer: Installer::new(python),
        installs: installs.folder().into(),
        destination: &folders[0],
        folders: &folders,
    };

    let releases = plan(arguments, &recorder)?;
    let mut failures = 0;
    for (number, (package, version)) in (1..).zip(&releases) {
        progress(&format!("[{number}/{}] {package} {version} ... ", releases.len()));
        let start = Instant::now();
        match recorder.record(*package, version) {
            Ok(remark) => progress(&format!("{remark}, {:.0} s\n", start.elapsed().as_secs_f64())),
            Err(error) => {
                progress("failed\n");
                complain(&error);
                failures += 1;
            }
        }
    }
    if failures > 0 {
        bail!(
            "{failures} of {} could not be recorded; the others are kept, and a second run tries \
             only these",
            releases.len()
        );
    }
    print(|out| match releases.len() {
        0 => writeln!(out, "Every release is recorded already."),
        count => writeln!(out, "Recorded {count} in {}.", shown(recorder.destination)),
    })?;
    Ok(Status::Clean)
}

/// The DSL comes first, since quack is judged against it.
fn plan(arguments: &Arguments, recorder: &Recorder) -> Result<Vec<(Package, Version)>> {
    let timeline = Timeline::load(recorder.folders)?;
    let everything = Package::ALL.map(|package| (package, None));
    let mut releases = Vec::new();
    for (package, version) in
        if arguments.targets.is_empty() { &everything[..] } else { &arguments.targets }
    {
        let available = || recorder.installer.available(package.name());
        if let Some(version) = version {
            // The index's own spelling, so that `==4.5` is recorded as 4.5.0.
            let found = match timeline.universe().releases(*package).find(|it| *it == version) {
                Some(known) => Some(known.clone()),
                None => available()?.into_iter().find(|listed| listed == version),
            };
            let found =
                found.with_context(|| format!("the package index has no {package} {version}"));
            releases.push((*package, found?));
            continue;
        }
        let done = if arguments.all {
            Store::new(recorder.destination, *package).releases()?
        } else {
            timeline.universe().releases(*package).cloned().collect()
        };
        let is_wanted =
            |version: &Version| package.has_timeline_for(version) && !done.contains(version);
        releases
            .extend(available()?.into_iter().filter(is_wanted).map(|version| (*package, version)));
    }
    Ok(releases.into_iter().sorted().dedup().collect())
}
