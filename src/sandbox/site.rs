//! A folder of installed packages. A child process sees several, laid over each other.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pep440_rs::Version;
use tempfile::TempDir;

use super::Installer;
use super::installer::Dependencies;
use crate::signatures::{Build, Flavor, Package};

pub(crate) struct Site {
    path: PathBuf,
    /// Removes the folder when the site is dropped, unless it is a shared one.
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
        let (name, version) = (Package::Dsl.name(), &build.version);
        let site = Self::temporary(parent)?;
        installer.install(&site.path, &[format!("{name}=={version}")], Dependencies::With)?;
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

    /// quack alone.
    pub(crate) fn quack(installer: &Installer, parent: &Path, version: &Version) -> Result<Self> {
        let site = Self::temporary(parent)?;
        let wheel = [format!("{}=={version}", Package::Quack)];
        installer.install(&site.path, &wheel, Dependencies::Without)?;
        Ok(site)
    }

    /// Packages that are too large to install twice, such as torch. The folder is kept, and
    /// gets its name only once it is complete.
    pub(crate) fn shared(
        installer: &Installer,
        parent: &Path,
        requirements: &[String],
    ) -> Result<Self> {
        let digest = crc32fast::hash(requirements.join("\n").as_bytes());
        let path = parent.join(format!("shared-{}-{digest:08x}", installer.python.version));
        if !path.is_dir() {
            let draft = scratch(parent)?;
            installer.install(draft.path(), requirements, Dependencies::With)?;
            // The rename fails if another run got there first, which is as good.
            if let Err(error) = fs::rename(draft.path(), &path)
                && !path.is_dir()
            {
                return Err(error).with_context(|| format!("cannot create {}", path.display()));
            }
        }
        Ok(Self { path, _temporary: None })
    }

    /// The `Requires-Dist` lines of an installed package.
    pub(crate) fn requirements(&self, package: Package, version: &Version) -> Result<Vec<String>> {
        let folder = format!("{}-{version}.dist-info", package.name().replace('-', "_"));
        let path = self.path.join(folder).join("METADATA");
        let text = fs::read_to_string(&path).with_context(|| {
            format!("{package} {version} was not installed as asked: no {}", path.display())
        })?;
        let header = text.lines().take_while(|line| !line.is_empty());
        Ok(header
            .filter_map(|line| Some(line.strip_prefix("Requires-Dist:")?.trim().into()))
            .collect())
    }
}

fn scratch(parent: &Path) -> Result<TempDir> {
    fs::create_dir_all(parent)
        .and_then(|()| tempfile::Builder::new().prefix("install-").tempdir_in(parent))
        .with_context(|| format!("cannot create a folder in {}", parent.display()))
}

/// Renames, never writes: uv's files are hard links into its cache.
fn move_over(from: &Path, onto: &Path) -> std::io::Result<()> {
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
