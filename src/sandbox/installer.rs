//! Lists and installs releases with uv or pip, so that the user's index settings apply.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use pep440_rs::Version;

use super::python::PREFERRED;
use super::{Python, run};

pub(crate) struct Installer {
    pub(crate) python: Python,
    has_uv: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dependencies {
    With,
    Without,
}

impl Installer {
    pub(crate) fn new(python: Python) -> Self {
        let has_uv = run(Command::new("uv").arg("--version"), "find uv").is_ok();
        Self { python, has_uv }
    }

    /// An interpreter that uv manages may have no pip; then uv provides one.
    fn pip(&self) -> Command {
        let mut own = Command::new(&self.python.executable);
        own.args(["-m", "pip", "--disable-pip-version-check"]);
        let mut probe = Command::new(&self.python.executable);
        if !self.has_uv || run(probe.args(["-c", "import pip"]), "find pip").is_ok() {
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
        let mut command = if self.has_uv {
            let mut uv = Command::new("uv");
            uv.args(["pip", "install", "--python"]).arg(&self.python.executable);
            // A pre-release pins its own parts, which are pre-releases too.
            if requirements.iter().any(|line| line.contains(".dev") || line.contains("rc")) {
                uv.arg("--prerelease=if-necessary");
            }
            uv
        } else {
            let mut pip = self.pip();
            pip.args(["install", "--no-compile"]);
            pip
        };
        command.args(["--quiet", "--only-binary", ":all:", "--target"]).arg(folder);
        if dependencies == Dependencies::Without {
            command.arg("--no-deps");
        }
        run(command.args(requirements), &format!("install {}", requirements.join(" "))).map(drop)
    }
}
