//! Starts the embedded Python runner in one environment.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::json;

use super::layout::pyproject;
use super::record::{Cause, Failure, Kernel, Run};
use super::schedule::Job;
use super::subject::path_in;
use super::workspace::Workspace;
use super::{Experiment, Revision, Subject, crash};
use crate::config::boundary;
use crate::sandbox::{Script, supervise};
use crate::source::{absolute, shown};

/// A name that no project's module has.
const PACKAGE: &str = "_dslcheck_runner";

/// Importing the case's file may take this much longer than the limit, since the first import of
/// a fresh install compiles its bytecode.
const IMPORT_ALLOWANCE: Duration = Duration::from_mins(1);
/// For saving the outputs. The runner's own timer ends a case; ours is for when that fails.
const GRACE: Duration = Duration::from_mins(2);

/// The libraries' own compile caches, which could hand one release the code of another.
const CACHES_OFF: [(&str, &str); 3] = [
    ("CUTE_DSL_NO_CACHE", "1"),
    ("CUTE_DSL_DISABLE_FILE_CACHING", "1"),
    ("FLASH_ATTENTION_CUTE_DSL_CACHE_ENABLED", "0"),
];
const PRIVATE_FOLDERS: [&str; 6] = [
    "CUTE_DSL_CACHE_DIR",
    "CUTE_DSL_DUMP_DIR",
    "QUACK_CACHE_DIR",
    "FLASH_ATTENTION_CUTE_DSL_CACHE_DIR",
    "FLASHINFER_WORKSPACE_BASE",
    "TORCHINDUCTOR_CACHE_DIR",
];
/// Where the libraries look before they ask a GPU.
const ARCH_VARIABLES: [&str; 3] = ["CUTE_DSL_ARCH", "QUACK_ARCH", "FLASH_ATTENTION_ARCH"];

pub(super) struct Launch<'a> {
    pub(super) experiment: &'a Experiment<'a>,
    pub(super) job: &'a Job<'a>,
    /// The code to run, if it is not the working tree.
    pub(super) revision: Option<&'a Revision>,
    /// The copy of that code to run in, if it does not run in place.
    pub(super) workspace: Option<&'a Workspace>,
    /// Earlier ones hide later ones.
    pub(super) sites: &'a [PathBuf],
}

#[derive(Default, Deserialize)]
struct Report {
    is_complete: bool,
    #[serde(flatten)]
    run: Run,
}

impl Launch<'_> {
    pub(super) fn run_case(&self, home: &Path) -> Result<Run> {
        let start = Instant::now();
        Ok(self.run(home, home, |_| start.elapsed() < self.backstop())?.0)
    }

    /// How long a child may be silent before it is killed.
    pub(super) fn backstop(&self) -> Duration {
        self.experiment.limit * 2 + IMPORT_ALLOWANCE + GRACE
    }

    /// Runs one child, and says whether it came to its end. `home` is an empty folder, and
    /// `shared` is common to a suite's workers. An error means that it could not even be started.
    pub(super) fn run(
        &self,
        home: &Path,
        shared: &Path,
        may_go_on: impl FnMut(u32) -> bool,
    ) -> Result<(Run, bool)> {
        let command = self.prepare(home, shared);
        let command = command.with_context(|| format!("cannot write to {}", home.display()))?;
        let ending = supervise(command, may_go_on).context("cannot start Python")?;

        let report = fs::read(home.join("report.json")).unwrap_or_default();
        let Report { is_complete, mut run } = serde_json::from_slice(&report).unwrap_or_default();
        if !is_complete {
            let stack = fs::read(home.join("stack.txt")).unwrap_or_default();
            let stack = String::from_utf8_lossy(&stack);
            let mut failure = crash::failure(ending.status, &stack, self.experiment.limit);
            if self.job.arch.is_some() && crash::is_for_want_of_driver(&ending.log) {
                failure = Failure::new(Cause::Unavailable, "it needs a GPU, and aborted".into());
            }
            let mut foreign = self.sites.iter().chain(self.system_sites()).map(PathBuf::as_path);
            let foreign = foreign.by_ref().chain([home]).collect_vec();
            let root = self.place(&self.experiment.subject.layout().root);
            (failure.path, failure.line) = crash::frames(&stack)
                .filter(|(file, _)| !foreign.iter().any(|folder| file.starts_with(folder)))
                .find_map(|(file, line)| {
                    Some((file.strip_prefix(&root).ok()?.display().to_string(), line))
                })
                .unzip();
            run.failure = Some(failure);
            run.log = crash::log(&stack, home);
        }
        run.log.insert_str(0, &ending.log);
        let failures = run.failure.iter_mut().chain(&mut run.caught).chain(&mut run.stopped);
        self.show_paths(failures.chain(&mut run.ignored), &mut run.kernels);
        Ok((run, is_complete))
    }

    /// The runner gives paths from the project's root, and users see them from where they stand.
    pub(super) fn show_paths<'f>(
        &self,
        failures: impl Iterator<Item = &'f mut Failure>,
        kernels: &'f mut [Kernel],
    ) {
        let of_kernels = kernels.iter_mut().map(|kernel| &mut kernel.path);
        for path in failures.map(|failure| &mut failure.path).chain(of_kernels).flatten() {
            *path = shown(&self.experiment.subject.layout().root.join(&path));
        }
    }

    fn place(&self, path: &Path) -> PathBuf {
        match (self.workspace, self.revision) {
            (Some(workspace), _) => workspace.place(path),
            (None, Some(revision)) => revision.place(path),
            (None, None) => path.into(),
        }
    }

    fn system_sites(&self) -> &[PathBuf] {
        self.experiment.sites.installer.system.as_ref().map_or(&[], |system| &system.sites)
    }

    fn prepare(&self, home: &Path, shared: &Path) -> Result<Command> {
        Script::RUNNER.write_to(&home.join(PACKAGE))?;
        for project in &self.experiment.subject.layout().projects {
            write_metadata(&self.place(project), &home.join("metadata"))?;
        }
        fs::write(home.join("request.json"), self.request(home, shared)?)?;

        let mut command = self.experiment.sites.installer.python.bare();
        let start = format!(
            "import sys; sys.path.insert(0, sys.argv[1]); sys.path.remove(''); \
             from {PACKAGE}.__main__ import main; main(sys.argv[2])"
        );
        command.args(["-c", &start]).arg(home).arg(home.join("request.json"));
        let here = self.place(&env::current_dir()?);
        fs::create_dir_all(&here)?;
        command.env("PWD", &here).current_dir(here).envs(CACHES_OFF);
        command.envs(self.workspace.map(Workspace::variables).unwrap_or_default());
        command.envs(PRIVATE_FOLDERS.map(|name| (name, home)));
        if let Some(arch) = self.job.arch {
            command.envs(ARCH_VARIABLES.map(|name| (name, arch)));
            // With its cache, quack compiles in other processes, where no kernel would be seen.
            command.env("QUACK_CACHE_ENABLED", "0");
            // Every core has a worker of its own.
            command.env("OMP_NUM_THREADS", "1");
        }
        Ok(command)
    }

    fn request(&self, home: &Path, shared: &Path) -> Result<String> {
        let Experiment { subject, limit, memory, outputs, .. } = self.experiment;
        let placed = |path: &Path| text(&self.place(path));
        let inherited = env::var_os("PYTHONPATH").unwrap_or_default();
        let inherited = env::split_paths(&inherited).filter(|one| !one.as_os_str().is_empty());
        let inherited = inherited.map(|one| one.canonicalize().unwrap_or_else(|_| absolute(&one)));
        let layout = subject.layout();
        let search_path = layout.search_path.iter().cloned().chain(inherited).map(|it| placed(&it));
        let search_path = search_path.chain([text(&home.join("metadata"))]);
        let mounts = layout.mounts.iter().map(|(name, folder)| Ok((name, placed(folder)?)));
        let texts =
            |paths: &[PathBuf]| paths.iter().map(|one| text(one)).collect::<Result<Vec<_>>>();
        let (case, suite) = match subject {
            Subject::Case(case) => {
                let file = placed(&case.file)?;
                (
                    json!({ "file": file, "module": case.module, "function": case.function }),
                    json!(null),
                )
            }
            Subject::Suite(suite) => {
                let suite = json!({
                    "arguments": suite.arguments.iter().map(|one| self.argument(one)).collect_vec(),
                    "is_sampled": suite.is_sampled,
                    "only": self.job.only,
                    "also": self.job.also,
                    "shared": text(shared)?,
                    "events": text(&home.join("events.jsonl"))?,
                    "retire_above": memory.map(|limit| limit / 2),
                });
                (json!(null), suite)
            }
        };
        let workspace = self.workspace.map(|workspace| {
            let private = [&workspace.folder, workspace.temporary.path(), home, shared];
            anyhow::Ok(json!({
                "original": text(&workspace.original)?,
                "copy": text(&workspace.copy)?,
                "checkout": text(boundary(&layout.root).unwrap_or(&layout.root))?,
                "private": texts(&private.map(PathBuf::from))?,
                "stamp": text(&workspace.stamp())?,
            }))
        });
        let request = json!({
            "workspace": workspace.transpose()?,
            "case": case,
            "suite": suite,
            "root": placed(&layout.root)?,
            "search_path": search_path.collect::<Result<Vec<_>>>()?,
            "mounts": mounts.collect::<Result<BTreeMap<_, _>>>()?,
            "sites": texts(&[self.sites, self.system_sites()].concat())?,
            "system_sites": texts(self.system_sites())?,
            "checkout": self.revision.map(|revision| text(&revision.repository)).transpose()?,
            "dsl": self.job.environment.dsl,
            "flavor": self.job.environment.flavor.name(),
            "quack": self.job.environment.quack,
            "arch": self.job.arch,
            "seconds": limit.as_secs_f64(),
            "import_seconds": (*limit + IMPORT_ALLOWANCE).as_secs_f64(),
            "outputs": text(outputs)?,
            "report": text(&home.join("report.json"))?,
            "stack": text(&home.join("stack.txt"))?,
        });
        Ok(request.to_string())
    }

    /// An absolute path must lead to the copy of the tests.
    fn argument(&self, argument: &str) -> String {
        match path_in(argument).filter(|path| path.is_absolute()) {
            Some(path) => {
                let rest = &argument[path.as_os_str().len()..];
                format!("{}{rest}", self.place(path).display())
            }
            None => argument.into(),
        }
    }
}

fn text(path: &Path) -> Result<String> {
    path.to_str().map(String::from).with_context(|| format!("{} is not UTF-8", path.display()))
}

/// What installing the project would record: a library may ask for its own version, and pytest
/// finds the project's plugins by their entry points.
fn write_metadata(project: &Path, site: &Path) -> Result<()> {
    let Some(file) = pyproject(project) else { return Ok(()) };
    let field = |name| Some(file.get(name)?.text().ok()?.text);
    let Some(name) = field("project.name") else { return Ok(()) };
    let version = field("project.version").unwrap_or("0+unknown".into());
    let stem = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let folder = site.join(format!("{stem}.dist-info"));
    fs::create_dir_all(&folder)?;
    let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n");
    fs::write(folder.join("METADATA"), metadata)?;
    let plugins = file.get("project.entry-points.pytest11").and_then(|table| table.entries().ok());
    let plugins = plugins.unwrap_or_default().iter();
    let lines = plugins
        .filter_map(|(key, value)| Some(format!("{} = {}", key.text, value.text().ok()?.text)));
    Ok(fs::write(folder.join("entry_points.txt"), format!("[pytest11]\n{}", lines.format("\n")))?)
}
