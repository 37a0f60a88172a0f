//! Decides which declarations a cure changes.

use itertools::Itertools;

use super::files::{Edit, EditedFiles};
use super::install::{Install, place};
use super::rewrite::{Extent, has_floor, rewrite};
use super::{Pin, Refusal, addition};
use crate::packages::Package;
use crate::range::{Bounds, Requirement};
use crate::verdict::Cure;

/// A cure, written into the files.
pub(super) struct Proposal {
    /// Only those that it changes.
    pub(super) files: EditedFiles,
    pub(super) pins: Vec<Pin>,
    /// The other declarations that could not be kept in step.
    pub(super) notes: Vec<String>,
}

impl Proposal {
    /// `installs` are all the ways to install the project, and `earlier` the edits so far.
    pub(super) fn new(
        cure: &Cure,
        install: &Install,
        installs: &[Install],
        earlier: &EditedFiles,
    ) -> Result<Self, Refusal> {
        let universe = install.universe();
        let (mut edits, mut notes) = (Vec::<Edit>::new(), Vec::new());
        let mut kept = installs.iter().map(|other| other.envs.clone()).collect_vec();
        for (package, bounds) in cure.bounds() {
            let leader = leader(install, package);
            let (line, edit) = match leader {
                Some(line) => (line, rewrite(line, bounds, Extent::Whole, universe)?),
                None => add_beside_consumer(install, package, bounds)?,
            };
            let mut changed = vec![line];
            edits.extend(edit);
            for follower in leader.into_iter().flat_map(|line| followers(line, install, installs)) {
                let is_copy = follower.specifiers == line.specifiers;
                let extent = if is_copy { Extent::Whole } else { Extent::ExistingBounds };
                let edit = rewrite(follower, bounds, extent, universe);
                let is_writable = |edit: &Edit| earlier.with_edits(install, &[edit]).map(drop);
                match edit.and_then(|edit| edit.iter().try_for_each(is_writable).map(|()| edit)) {
                    Ok(None) => {}
                    Ok(Some(edit)) => {
                        changed.push(follower);
                        edits.push(edit);
                    }
                    Err(refusal) => notes.push(refusal),
                }
            }

            let excluded = bounds.excluded(universe, package);
            for (other, kept) in installs.iter().zip(&mut kept) {
                if changed.iter().any(|line| other.has(line)) {
                    *kept -= &excluded;
                }
                if kept.is_empty() && !other.envs.is_empty() {
                    return Err(format!(
                        "{}: `{package}{}` would leave nothing to install with `{}`",
                        line.location,
                        bounds.write_into(""),
                        other.lines().iter().join("` and `")
                    ));
                }
            }
        }
        if edits.is_empty() {
            return Err(format!("no requirement of {} can say that", install.scope.range.origin()));
        }
        notes.extend(stranded(cure, install));
        let files = earlier.with_edits(install, &edits.iter().collect_vec())?;
        Ok(Self { files, pins: edits.into_iter().map(|edit| edit.pin).collect(), notes })
    }
}

/// A bound on one package may rule out every release that an extra or a group allows of the other.
fn stranded(cure: &Cure, install: &Install) -> Vec<String> {
    let universe = install.universe();
    let kept = cure.kept(universe, &install.envs);
    let is_stranded = |line: &&Requirement| {
        let fitting = universe.with_builds(line.package, |build| line.admits(&build.version));
        cure.bounds().all(|(package, _)| package != line.package)
            && fitting.intersects(&install.envs)
            && !fitting.intersects(&kept)
    };
    let lines = install.scope.range.declarations.iter().filter(is_stranded);
    lines
        .map(|line| format!("{}: `{line}` fits none of the releases that are left", line.location))
        .collect()
}

/// The line that takes the new bounds: the one in which the project already keeps its versions.
fn leader<'a>(install: &'a Install, package: Package) -> Option<&'a Requirement> {
    let lines = install.lines().iter().filter(|line| line.package == package && !line.is_direct);
    lines.min_by_key(|line| {
        (line.specifiers.is_empty(), !line.is_needed(), !has_floor(&line.specifiers))
    })
}

/// The other declarations of the leader's package, such as in a `cu13` extra. One that belongs to
/// another way to install the project is pinned for its own errors, or not at all.
fn followers<'a>(
    leader: &'a Requirement,
    install: &'a Install,
    installs: &[Install],
) -> Vec<&'a Requirement> {
    let unchosen = install.scope.range.declarations.iter();
    let unchosen = unchosen.filter(|line| !installs.iter().any(|other| other.has(line)));
    let lines = install.lines().iter().chain(unchosen);
    let lines = lines.filter(|line| line.package == leader.package && !line.is_direct);
    lines.filter(|line| place(line) != place(leader)).unique_by(|line| place(line)).collect()
}

/// A package that comes only through another gets a requirement of its own.
fn add_beside_consumer<'a>(
    install: &'a Install,
    package: Package,
    bounds: &Bounds,
) -> Result<(&'a Requirement, Option<Edit>), Refusal> {
    let is_named = install.lines().iter().any(|line| line.package == package);
    match install.lines().iter().find(|line| line.package.brings(package) && line.is_needed()) {
        Some(consumer) if !is_named => {
            Ok((consumer, Some(addition::add(consumer, package, bounds)?)))
        }
        _ => Err(format!("no requirement names releases of {package}, and none is made up")),
    }
}
