//! Runs the binary on a project in a temporary folder, and reads its JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use tempfile::TempDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

pub(crate) fn repository() -> PathBuf {
    env!("CARGO_MANIFEST_DIR").into()
}

pub(crate) struct Run {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

const BINARY: &str = env!("CARGO_BIN_EXE_dslcheck");

fn started_in(folder: &Path, program: &str) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(folder)
        .env("DSLCHECK_CACHE_DIR", folder.join(".cache"))
        .env("NO_COLOR", "1");
    command
}

pub(crate) fn command(folder: &Path) -> Command {
    started_in(folder, BINARY)
}

/// The binary, after shell commands such as `ulimit`.
#[cfg(target_os = "linux")]
pub(crate) fn command_after(setup: &str, folder: &Path) -> Command {
    let mut command = started_in(folder, "sh");
    command.args(["-ec", &format!("{setup}; exec \"$0\" \"$@\""), BINARY]);
    command
}

impl Run {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let (stdout, stderr) = (text(output.stdout), text(output.stderr));
        let status = output.status.code().filter(|code| *code <= 2);
        let status = status.unwrap_or_else(|| panic!("{}: {stderr}", output.status));
        Self { status, stdout, stderr }
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, words: &str) {
        assert_eq!((self.status, &*self.stdout), (2, ""), "{words}");
        assert!(self.stderr.contains(words), "{words}: {}", self.stderr);
    }
}

pub(crate) fn run(folder: &Path, arguments: &[&str]) -> Run {
    Run::of(command(folder).args(arguments))
}

pub(crate) fn check(folder: &Path, arguments: &[&str]) -> Report {
    Report::of(command(folder).args(arguments))
}

pub(crate) fn project<T: AsRef<[u8]>>(files: &[(&str, T)]) -> TempDir {
    let folder = tempfile::Builder::new().prefix("project").tempdir().unwrap();
    // The search for the project's root ends here.
    fs::create_dir(folder.path().join(".git")).unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

pub(crate) fn write_wheel(path: &Path, members: &[(&str, &str)]) {
    let mut zip = ZipWriter::new(File::create(path).unwrap());
    for (name, text) in members {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
}

#[derive(Deserialize)]
pub(crate) struct Report {
    pub(crate) environments: Vec<Environment>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) advice: Option<Advice>,
    pub(crate) newest_advice: Option<Advice>,
    pub(crate) supported_advice: Option<Vec<Vec<String>>>,
    pub(crate) conflict: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Environment {
    #[serde(rename = "nvidia-cutlass-dsl")]
    pub(crate) dsl: String,
    pub(crate) flavor: String,
    #[serde(rename = "quack-kernels")]
    pub(crate) quack: Option<String>,
}

#[derive(Debug, Deserialize, PartialEq)]
pub(crate) struct Finding {
    pub(crate) rule: String,
    pub(crate) level: String,
    pub(crate) path: String,
    pub(crate) line: usize,
    pub(crate) column: usize,
    pub(crate) symbol: String,
    pub(crate) message: String,
    pub(crate) notes: Vec<String>,
    pub(crate) help: Option<String>,
    pub(crate) curable: bool,
    pub(crate) environments: Vec<usize>,
    #[serde(default)]
    pub(crate) releases: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Advice {
    pub(crate) requirements: Vec<String>,
    pub(crate) flavors: Vec<String>,
}

impl Environment {
    /// `DSL/FLAVOR[/QUACK]`, as the corpus writes it.
    pub(crate) fn name(&self) -> String {
        let parts = [&self.dsl, &self.flavor].into_iter().chain(&self.quack);
        parts.map(String::as_str).collect::<Vec<_>>().join("/")
    }
}

impl Report {
    pub(crate) fn of(command: &mut Command) -> Self {
        let run = Run::of(command.args(["--format", "json"]));
        let report: Self =
            serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{}", run.stderr));
        assert_eq!(run.status, i32::from(report.errors().next().is_some()));
        report
    }

    pub(crate) fn names(&self) -> BTreeSet<String> {
        self.environments.iter().map(Environment::name).collect()
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.level == "error")
    }

    /// The names of the environments that some findings touch.
    pub(crate) fn covered<'a>(
        &self,
        findings: impl IntoIterator<Item = &'a Finding>,
    ) -> BTreeSet<String> {
        let indexes = findings.into_iter().flat_map(|finding| &finding.environments);
        indexes.map(|index| self.environments[*index].name()).collect()
    }
}

impl Advice {
    /// The check again, with this range and these flavors.
    pub(crate) fn follow(&self, folder: &Path) -> Report {
        let flavors = self.flavors.join(",");
        let ranges = self.requirements.iter().flat_map(|line| ["--range", line]);
        check(folder, &ranges.chain(["--flavor", &flavors]).collect::<Vec<_>>())
    }
}
