//! A folder of installed packages. A child process sees several, laid over each other.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use itertools::Itertools;
use pep440_rs::Version;
use pep508_rs::{Requirement, VerbatimUrl};
use tempfile::TempDir;

use super::installer::Dependencies;
use super::installs::{lock_file, scratch};
use super::{Installer, System, system};
use crate::installed::{Distribution, Environment};
use crate::metadata;
use crate::packages::{Build, Flavor, Package};

const BINDINGS: [&str; 2] = ["cuda-bindings", "cuda-python"];

pub(crate) struct Site {
    path: PathBuf,
    /// Removes the folder when the site is dropped, unless it is a kept one.
    _temporary: Option<TempDir>,
}

impl Site {
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    fn temporary(parent: &Path) -> Result<Self> {
        let folder = scratch(parent)?;
        Ok(Self { path: folder.path().into(), _temporary: Some(folder) })
    }

    /// One flavor of a DSL release, with its dependencies.
    pub(crate) fn dsl(installer: &Installer, parent: &Path, build: &Build) -> Result<Self> {
        let (name, version) = (Package::DSL.name(), &build.version);
        let site = Self::temporary(parent)?;
        site.install(installer, &[format!("{name}=={version}")], &[])?;
        // An installer's settings can replace a release, and the cache would keep it as this one.
        site.requirements(Package::DSL, version)?;
        if build.flavor == Some(Flavor::Cu13) {
            // Up to 4.5 this wheel overwrites files of the base wheel. Installers do not order
            // the two, so it is laid down separately.
            let overlay = Self::temporary(parent)?;
            let wheel = [format!("{name}-libs-cu13=={version}")];
            installer.install(&overlay.path, &wheel, Dependencies::Without)?;
            move_over(&overlay.path, &site.path).context("cannot lay down the cu13 wheel")?;
        }
        Ok(site)
    }

    /// One release, without what it requires.
    pub(crate) fn alone(
        installer: &Installer,
        parent: &Path,
        package: Package,
        version: &Version,
    ) -> Result<Self> {
        let site = Self::temporary(parent)?;
        installer.install(&site.path, &[format!("{package}=={version}")], Dependencies::Without)?;
        site.requirements(package, version)?;
        Ok(site)
    }

    /// Installs the requirements and what they need, less what the interpreter lends.
    fn install(&self, installer: &Installer, lines: &[String], limits: &[String]) -> Result<()> {
        let Some(system) = &installer.system else {
            return installer.install(&self.path, lines, Dependencies::With(limits));
        };
        // No installer can be told that another folder's packages are there, so the dependencies
        // are followed here, a level at a time.
        let (mut wanted, mut asked) = (system.lacking(lines, limits), lines.to_vec());
        while !wanted.is_empty() {
            let level = Self::temporary(self.path.parent().unwrap_or(&self.path))?;
            installer.install(&level.path, &wanted, Dependencies::Without)?;
            let needed = system::needed_by(&level.path, &wanted)?;
            move_over(&level.path, &self.path).context("cannot lay down the packages")?;
            let present = System::in_sites(vec![self.path.clone()])?;
            wanted = system.lacking(&needed, limits);
            wanted.retain(|line| !asked.contains(line) && !present.has_package_of(line));
            asked.extend(wanted.iter().cloned());
        }
        Ok(())
    }

    /// Everything besides the DSL and quack, such as torch. It is installed once, and serves every
    /// environment.
    pub(crate) fn shared(
        installer: &Installer,
        parent: &Path,
        requirements: &[String],
    ) -> Result<Self> {
        Self::shared_within(installer, parent, requirements, &[])
    }

    pub(crate) fn shared_within(
        installer: &Installer,
        parent: &Path,
        requirements: &[String],
        constraints: &[String],
    ) -> Result<Self> {
        // Each release of the DSL brings its own, unless a certain one is asked for.
        let mut names = requirements.iter().map(|line| Package::normalize(line));
        let keeps_bindings = names.any(|name| BINDINGS.iter().any(|one| name.starts_with(one)));
        let mut digest = crc32fast::Hasher::new();
        if keeps_bindings || !constraints.is_empty() {
            digest.update(format!("{keeps_bindings} {constraints:?}").as_bytes());
        }
        for line in requirements {
            digest.update(format!("{line}\n").as_bytes());
            // A local wheel may be built again under the same name.
            let path = line.rsplit("file://").next().unwrap_or(line);
            if let Some(wheel) = fs::metadata(path).ok().filter(fs::Metadata::is_file) {
                digest.update(format!("{} {:?}", wheel.len(), wheel.modified().ok()).as_bytes());
            }
        }
        let digest = digest.finalize();
        Self::kept(installer, parent, &format!("shared-{digest:08x}"), || {
            let site = Self::temporary(parent)?;
            site.install(installer, requirements, constraints)?;
            site.remove_what_environments_bring(keeps_bindings)
                .context("cannot tidy the shared packages")?;
            Ok(site)
        })
    }

    /// The site of this name, made by `install` unless it is there. It gets its name only once it
    /// is complete, and another run that wants it meanwhile waits.
    pub(crate) fn kept(
        installer: &Installer,
        parent: &Path,
        name: &str,
        install: impl FnOnce() -> Result<Self>,
    ) -> Result<Self> {
        // Machines of several kinds may share a home folder.
        let mut name = format!("{name}-python{}-{ARCH}", installer.python.version);
        // What came from a project's own index, or leans on an interpreter, serves no other run.
        if installer.system.is_some() || !installer.indexes.is_empty() {
            let lent = installer.system.as_ref().map(|system| &system.versions);
            let digest = crc32fast::hash(format!("{:?} {lent:?}", installer.indexes).as_bytes());
            name = format!("{name}-{digest:08x}");
        }
        // The DSL and quack tell installed code from their user's by this folder in its path.
        let path = parent.join(&name).join("site-packages");
        if !path.is_dir() {
            let lock = lock_file(&parent.join(format!("{name}.lock")))?;
            // Where locks do not work, two runs do the work twice and the first rename wins.
            let _ = lock.lock();
            if !path.is_dir()
                && let Err(error) = install()?.move_to(&path)
                && !path.is_dir()
            {
                return Err(error).with_context(|| format!("cannot create {}", path.display()));
            }
        }
        Ok(Self { path, _temporary: None })
    }

    fn move_to(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path.with_file_name(""))?;
        fs::rename(&self.path, path)
    }

    /// A dependency may itself require the DSL, whose copy would hide the release under test.
    fn remove_what_environments_bring(&self, keeps_bindings: bool) -> io::Result<()> {
        let mut prefixes = vec!["nvidia_cutlass_dsl", "quack_kernels-"];
        let mut unwanted = vec![self.path.join("quack")];
        if !keeps_bindings {
            prefixes.extend(["cuda_bindings-", "cuda_python-", "_cuda_bindings"]);
            unwanted.push(self.path.join("cuda/bindings"));
        }
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if prefixes.iter().any(|one| entry.file_name().to_string_lossy().starts_with(one)) {
                unwanted.push(entry.path());
            }
        }
        let mut present = unwanted.iter().filter(|path| path.exists());
        present.try_for_each(|path| {
            if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
        })
    }

    /// The names of everything besides the base packages that importing an installed package needs.
    /// With no versions, one shared install serves all its releases.
    pub(crate) fn needs(&self, package: Package, version: &Version) -> Result<Vec<String>> {
        let lines = self.requirements(package, version)?;
        let parsed = lines.iter().flat_map(|line| line.parse::<Requirement<VerbatimUrl>>());
        let names = parsed.filter(|line| line.marker.is_true()).map(|line| line.name.to_string());
        let others = names.filter(|name| !system::is_base(name));
        Ok(others.chain(package.undeclared_imports().iter().cloned()).sorted().dedup().collect())
    }

    pub(crate) fn distribution(&self, package: Package, version: &Version) -> Result<Distribution> {
        let installed = Environment { sites: vec![self.path.clone()] }.distributions()?;
        let is_it = |one: &Distribution| {
            Package::normalize(&one.name) == package.name()
                && one.version.parse().as_ref() == Ok(version)
        };
        installed.into_iter().find(is_it).with_context(|| {
            format!("{package} {version} was not installed as asked in {}", self.path.display())
        })
    }

    /// The `Requires-Dist` lines of an installed package.
    pub(crate) fn requirements(&self, package: Package, version: &Version) -> Result<Vec<String>> {
        Ok(metadata::values(&self.distribution(package, version)?.metadata, "Requires-Dist")
            .collect())
    }
}

/// Renames, never writes: uv's files are hard links into its cache.
fn move_over(from: &Path, onto: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = onto.join(entry.file_name());
        if entry.file_type()?.is_dir() && target.is_dir() {
            move_over(&entry.path(), &target)?;
        } else {
            fs::rename(entry.path(), target)?;
        }
    }
    Ok(())
}
