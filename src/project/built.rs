//! Lists the files of packages that are already built: in wheels, or installed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ignore::WalkBuilder;
use itertools::Itertools;

use super::{Found, Listed};
use crate::archive::Archive;
use crate::gpu::Arch;
use crate::installed::Distribution;
use crate::source::{absolute, shown};

impl Found {
    /// A wheel stands for a folder of its name.
    pub(crate) fn in_wheels(
        wheels: &[(PathBuf, Arc<Archive>)],
        architectures: &[Arch],
    ) -> Result<Self> {
        let mut files = Vec::new();
        for (path, archive) in wheels {
            let members = archive.members().iter().enumerate();
            files.extend(members.map(|(index, member)| Listed {
                member: Some((archive.clone(), index)),
                ..Listed::new(absolute(&path.join(&member.name)), architectures)
            }));
        }
        let paths = || wheels.iter().map(|(path, _)| path);
        ensure!(
            files.iter().any(|file| is_python(&file.path)),
            "found no Python file in {}",
            paths().map(|it| shown(it)).join(", ")
        );
        let holds_all = |folder: &&Path| paths().all(|path| path.starts_with(folder));
        Ok(Self::of(wheels[0].0.ancestors().find(holds_all).unwrap_or(&wheels[0].0), files))
    }

    pub(crate) fn in_distributions(
        distributions: &[&Distribution],
        architectures: &[Arch],
    ) -> Self {
        let files = distributions.iter().flat_map(|one| one.files());
        // Scripts are recorded too, from outside the site.
        let files = files.filter(|(name, _)| !name.starts_with("..")).collect_vec();
        let root =
            files.first().and_then(|(name, path)| path.ancestors().nth(name.split('/').count()));
        let listed = files.iter().map(|(_, path)| Listed::new(absolute(path), architectures));
        Self::of(&absolute(root.unwrap_or(Path::new("."))), listed.collect())
    }

    /// A package whole, whatever ignore files lie above it.
    pub(super) fn in_package(site: &Path, package: &Path) -> Result<Self> {
        let entries = WalkBuilder::new(package).standard_filters(false).build();
        let paths = entries.map_ok(ignore::DirEntry::into_path).filter_ok(|path| is_python(path));
        let files: Result<_, _> = paths.map_ok(|path| Listed::new(path, &[])).collect();
        let files = files.with_context(|| format!("cannot read {}", shown(package)))?;
        Ok(Self::of(site, files))
    }

    #[cfg(any(test, fuzzing))]
    pub(crate) fn alone(file: &Path) -> Self {
        Self::of(&file.with_file_name(""), vec![Listed::new(file.into(), &[])])
    }

    fn of(root: &Path, mut files: Vec<Listed>) -> Self {
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files.dedup_by(|a, b| a.path == b.path);
        let (files, others) = files.into_iter().partition(|file| is_python(&file.path));
        let shipped = Some(others);
        Self { root: root.into(), files, cuda_files: Vec::new(), shipped, mounts: Vec::new() }
    }
}

pub(super) fn is_python(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "py")
}
