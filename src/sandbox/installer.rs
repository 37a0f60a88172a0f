//! Lists and installs releases with uv or pip, so that the user's index settings apply.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use pep440_rs::Version;

use super::python::PREFERRED;
use super::{Python, System, run, uv_settings};

pub(crate) struct Installer {
    pub(crate) python: Python,
    has_uv: bool,
    /// The only place to take wheels from, if there is one.
    wheels: Option<PathBuf>,
    /// Options such as `--extra-index-url=URL`, from the project's requirements files.
    pub(super) indexes: Vec<String>,
    /// The interpreter's own packages, if they are to be used.
    pub(crate) system: Option<System>,
}

#[derive(Clone, Copy)]
pub(super) enum Dependencies<'a> {
    /// Within these constraints.
    With(&'a [String]),
    Without,
}

impl Installer {
    pub(crate) fn new(python: Python) -> Self {
        let is_set = |names: &[&str]| names.iter().any(|name| env::var_os(name).is_some());
        // uv ignores pip's variables, and would go to an index that the user has ruled out.
        let is_meant_for_pip = is_set(&["PIP_NO_INDEX", "PIP_INDEX_URL"])
            && !is_set(&["UV_OFFLINE", "UV_FIND_LINKS", "UV_DEFAULT_INDEX", "UV_INDEX_URL"])
            && has_pip(&python);
        let has_uv =
            !is_meant_for_pip && run(Command::new("uv").arg("--version"), "find uv").is_ok();
        Self { python, has_uv, wheels: None, indexes: Vec::new(), system: None }
    }

    pub(crate) fn only_from(self, wheels: Option<PathBuf>) -> Self {
        Self { wheels, ..self }
    }

    pub(crate) fn with_indexes(self, indexes: Vec<String>) -> Self {
        Self { indexes: if self.wheels.is_some() { Vec::new() } else { indexes }, ..self }
    }

    pub(crate) fn beside(self, system: Option<System>) -> Self {
        Self { system, ..self }
    }

    /// An interpreter that uv manages may have no pip; then uv provides one.
    fn pip(&self) -> Command {
        let mut own = Command::new(&self.python.executable);
        own.args(["-m", "pip", "--disable-pip-version-check"]);
        if !self.has_uv || has_pip(&self.python) {
            return own;
        }
        let mut borrowed = Command::new("uv");
        borrowed.args(["tool", "run", "pip", "--disable-pip-version-check"]);
        borrowed
    }

    /// Every release, oldest first. uv has no command for this.
    pub(crate) fn available(&self, name: &str) -> Result<Vec<Version>> {
        let purpose = format!("list the releases of {name}");
        let arguments = ["index", "versions", "--pre", "--python-version", PREFERRED, name];
        let answer = run(self.pip().args(arguments), &purpose)?;
        let list = answer.lines().find_map(|line| line.strip_prefix("Available versions: "));
        let list = list.with_context(|| format!("cannot {purpose}: pip printed `{answer}`"))?;
        let mut versions: Vec<Version> = list.split(", ").flat_map(str::parse).collect();
        versions.sort();
        Ok(versions)
    }

    /// Installs wheels into a folder. Source distributions would run code, so they are refused.
    pub(super) fn install(
        &self,
        folder: &Path,
        requirements: &[String],
        dependencies: Dependencies,
    ) -> Result<()> {
        let settings = tempfile::tempdir().context("cannot create a temporary folder")?;
        let mut command = if self.has_uv {
            let mut uv = Command::new("uv");
            uv_settings::drop_overrides(&mut uv, settings.path())?;
            uv.args(["pip", "install", "--python"]).arg(&self.python.executable);
            // A pre-release pins its own parts, which are pre-releases too.
            if requirements.iter().any(|line| pins_prerelease(line)) {
                uv.arg("--prerelease=if-necessary");
            }
            uv
        } else {
            let mut pip = self.pip();
            pip.args(["install", "--no-compile"]);
            pip
        };
        command.args(["--quiet", "--only-binary", ":all:", "--target"]).arg(folder);
        match dependencies {
            Dependencies::Without => drop(command.arg("--no-deps")),
            Dependencies::With([]) => {}
            Dependencies::With(constraints) => {
                let file = settings.path().join("constraints.txt");
                fs::write(&file, constraints.join("\n")).context("cannot write the constraints")?;
                command.arg("--constraint").arg(file);
            }
        }
        command.args(&self.indexes);
        if let Some(wheels) = &self.wheels {
            command.args(["--no-index", "--find-links"]).arg(wheels);
        }
        let purpose = format!("install {}", requirements.join(" "));
        match run(command.args(requirements), &purpose) {
            // A company's index is often signed by a certificate that only the machine knows.
            Err(error) if self.has_uv && error.to_string().contains("certificate") => {
                run(command.env("UV_SYSTEM_CERTS", "1"), &purpose).map(drop)
            }
            outcome => outcome.map(drop),
        }
    }
}

fn pins_prerelease(requirement: &str) -> bool {
    let pin = requirement.split_once("==").and_then(|(_, pin)| pin.trim().parse::<Version>().ok());
    pin.is_some_and(|pin| pin.any_prerelease())
}

fn has_pip(python: &Python) -> bool {
    run(Command::new(&python.executable).args(["-c", "import pip"]), "find pip").is_ok()
}
