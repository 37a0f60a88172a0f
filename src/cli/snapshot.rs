//! `dslcheck snapshot [PACKAGE[==VERSION]]...`

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use clap::Args;
use itertools::Itertools;
use pep440_rs::Version;

use super::{Status, complain, find_package, print, progress};
use crate::api::Timeline;
use crate::config::{Overlay, Settings, find_root};
use crate::packages::Package;
use crate::range::{Listing, Range};
use crate::sandbox::{Installer, Installs, Python};
use crate::snapshots::Store;
use crate::snapshots::record::Recorder;
use crate::source::shown;

#[derive(Args)]
pub(super) struct Arguments {
    /// A package, for its releases that are not yet recorded, or one release, to record it anew
    /// [default: the built-in packages, and those of the `track` setting]
    #[arg(value_name = "PACKAGE[==VERSION]", value_parser = parse_target)]
    targets: Vec<(String, Option<Version>)>,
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

fn parse_target(text: &str) -> Result<(String, Option<Version>), String> {
    let (name, version) =
        text.split_once("==").map_or((text, None), |(name, version)| (name, Some(version)));
    let parse = |text: &str| text.trim().parse().map_err(|_| format!("`{text}` is not a version"));
    Ok((name.trim().into(), version.map(parse).transpose()?))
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
        tracked: &settings.tracked(),
    };

    let releases = plan(arguments, &recorder, &settings)?;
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

/// A package comes after those that it uses, since its uses are resolved with their snapshots.
fn plan(
    arguments: &Arguments,
    recorder: &Recorder,
    settings: &Settings,
) -> Result<Vec<(Package, Version)>> {
    let timeline = Timeline::load(recorder.folders, recorder.tracked)?;
    let named = arguments
        .targets
        .iter()
        .map(|(name, version)| anyhow::Ok((find_package(name, &timeline)?, version.clone())));
    let mut targets: Vec<_> = named.try_collect()?;
    if targets.is_empty() {
        targets.extend(timeline.universe().packages().map(|package| (package, None)));
    }
    // Another package may have hundreds of releases, so only those that the project allows are wanted.
    let range = Range::in_folder(&Listing::of(&settings.folder), &[], false, &Overlay::default());
    let range =
        range.unwrap_or_default().for_code_using(&timeline, recorder.tracked).unwrap_or_default();
    let mut releases = Vec::new();
    for (package, version) in &targets {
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
        let mut wanted = available()?;
        wanted.retain(|version| package.has_timeline_for(version));
        if !package.is_built_in() {
            wanted.retain(|version| range.admits(*package, version));
            if !settings.prereleases && !wanted.iter().all(Version::any_prerelease) {
                wanted.retain(|version| !version.any_prerelease());
            }
        }
        releases
            .extend(wanted.into_iter().filter(|it| !done.contains(it)).map(|it| (*package, it)));
    }
    let rank = |package: &Package| (!package.is_built_in(), package.brings(Package::DSL), *package);
    Ok(releases
        .into_iter()
        .sorted_by_key(|(package, it)| (rank(package), it.clone()))
        .dedup()
        .collect())
}
