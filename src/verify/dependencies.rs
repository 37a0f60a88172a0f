//! What is installed besides the DSL and quack.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use pep508_rs::{Requirement, VerbatimUrl, VersionOrUrl};

use super::case::imported_modules;
use super::{Declarations, Subject};
use crate::packages::Package;
use crate::project::Project;

/// Modules that kernel code often imports without requiring them, and their packages. Any other
/// name may not be the package that it seems, so the project must declare it or the user add it.
const USUAL: [(&str, &str); 7] = [
    ("einops", "einops"),
    ("ml_dtypes", "ml-dtypes"),
    ("numpy", "numpy"),
    ("packaging", "packaging"),
    ("pytest", "pytest"),
    ("torch", "torch"),
    ("tvm_ffi", "apache-tvm-ffi"),
];
/// Common modules whose packages have other names.
const RENAMED: [(&str, &str); 5] = [
    ("PIL", "pillow"),
    ("cv2", "opencv-python"),
    ("sklearn", "scikit-learn"),
    ("xdist", "pytest-xdist"),
    ("yaml", "pyyaml"),
];
/// From 2.11, torch's default build is for CUDA 13.
const TORCH_FOR_CUDA_12: &str = "torch<2.11";
/// From 4.4 the DSL refuses bindings that are newer than the driver.
const BINDINGS_FOR_CUDA_12: &str = "cuda-bindings<13";

/// Requirement lines, in a fixed order so that equal sets share an install.
pub(crate) struct Dependencies {
    lines: BTreeSet<String>,
    /// These are given up if they cannot be installed.
    for_tests: BTreeSet<String>,
    for_driver: Option<String>,
    constraints: BTreeSet<String>,
    /// What the project declares, but does not always need.
    optional: Vec<String>,
}

impl Dependencies {
    /// `added` lines replace the `declared` ones for their packages.
    pub(crate) fn new(declared: &Declarations, added: &[String]) -> Result<Self> {
        let mut replaced = Vec::new();
        for line in added.iter().filter(|line| !is_wheel(line)) {
            let requirement = parse(line).filter(|one| !is_url(one));
            let name = requirement
                .with_context(|| format!("--with: `{line}` is neither a requirement nor a wheel"))?
                .name;
            ensure!(
                !Package::from_name(name.as_ref()).is_some_and(Package::is_base),
                "--with: each environment has its own {name}; choose releases with --env or --range"
            );
            replaced.push(name);
        }
        // A URL that is not a wheel would be built, which runs code.
        let is_kept = |line: &&String| {
            parse(line).is_some_and(|one| {
                (!is_url(&one) || is_wheel(line)) && !replaced.contains(&one.name)
            })
        };
        let kept = |lines: &[String]| lines.iter().filter(is_kept).cloned().collect::<Vec<_>>();
        let mut dependencies = Self {
            lines: kept(&declared.required).into_iter().chain(added.iter().cloned()).collect(),
            for_tests: kept(&declared.for_tests).into_iter().collect(),
            for_driver: None,
            constraints: kept(&declared.constraints).into_iter().collect(),
            optional: kept(&declared.optional),
        };
        // A constraint must also hold for the packages that the DSL brings, so they are shared.
        for package in ["cuda-bindings", "cuda-python", "numpy", "protobuf", "typing-extensions"] {
            if dependencies.constraints.iter().any(|line| is_on(line, package)) {
                dependencies.add(package);
            }
        }
        Ok(dependencies)
    }

    /// Adds what can be seen to be needed, which saves a run that would only find it missing.
    pub(crate) fn add_imports(&mut self, subject: &Subject, project: &Project) {
        let named = project.files().filter(|(_, file)| subject.names(&file.path));
        let mut texts: Vec<&str> = named.map(|(_, file)| file.source.text.as_str()).collect();
        match subject {
            Subject::Case(case) => texts = vec![&case.text],
            Subject::Suite(_) => {
                let is_plugin = |line: &&String| Package::normalize(line).starts_with("pytest");
                self.for_tests.extend(self.optional.iter().filter(is_plugin).cloned());
                self.add("pytest");
                // Libraries look for it without importing it, and skip their kernels if it is absent.
                if project.files().any(|(_, file)| file.source.text.contains("tvm_ffi")) {
                    self.add_module("tvm_ffi");
                }
            }
        }
        let modules = texts.into_iter().flat_map(imported_modules);
        let modules: BTreeSet<_> = modules.filter_map(|name| name.split('.').next()).collect();
        for (module, _) in USUAL.iter().filter(|(module, _)| modules.contains(module)) {
            self.add_module(module);
        }
    }

    /// Chooses builds that the driver can run, unless the user has chosen them.
    pub(crate) fn suit_driver(&mut self, cuda: u32, indexes: &[String]) {
        if cuda != 12 {
            return;
        }
        let mut chosen = self.lines.iter().chain(&self.constraints);
        if !chosen.any(|line| line.starts_with("cuda") && line.contains(['<', '='])) {
            self.lines.insert(BINDINGS_FOR_CUDA_12.into());
        }
        // PyTorch's own indexes have CUDA 12 builds of later releases.
        if !indexes.iter().any(|option| option.contains("/whl/")) {
            self.for_driver = Some(TORCH_FOR_CUDA_12.into());
        }
    }

    /// Adds a package at any version, unless a line names it already.
    pub(super) fn add(&mut self, package: &str) {
        if !has(&self.lines, package) {
            self.lines.insert(package.into());
        }
    }

    pub(super) fn add_module(&mut self, module: &str) {
        let line = self.remedy(module);
        self.lines.extend(line);
        // torch does not require numpy, but tests pass tensors to it.
        if module == "torch" && has(&self.lines, "pytest") {
            self.add("numpy");
        }
    }

    /// The requirement that would supply a missing module, if it is not here yet.
    pub(super) fn remedy(&self, module: &str) -> Option<String> {
        let find = |table: &[(&str, &'static str)]| {
            table.iter().find(|(known, _)| *known == module).map(|(_, package)| *package)
        };
        let usual = find(&USUAL);
        let package = usual.or(find(&RENAMED)).map_or(Package::normalize(module), String::from);
        let declared = self.optional.iter().find(|line| is_on(line, &package));
        let line = declared.map(String::as_str).or(usual)?;
        let is_there = self.lines.contains(line) || has(&self.lines, &package);
        (!is_there).then(|| line.into())
    }

    /// Gives up the least needed part, and names it.
    pub(super) fn relax(&mut self) -> Option<String> {
        let is_plugin = |line: &String| Package::normalize(line).starts_with("pytest");
        if !self.for_tests.iter().all(is_plugin) {
            self.for_tests.retain(is_plugin);
            return Some("the tests' requirements, until they are imported".into());
        }
        if let Some(limit) = self.for_driver.take() {
            return Some(format!("`{limit}`, which this driver needs"));
        }
        let had_plugins = !std::mem::take(&mut self.for_tests).is_empty();
        had_plugins.then(|| "pytest's plugins".into())
    }

    pub(super) fn lines(&self) -> Vec<String> {
        self.lines.union(&self.for_tests).cloned().collect()
    }

    pub(super) fn constraints(&self) -> Vec<String> {
        self.constraints.iter().chain(&self.for_driver).cloned().collect()
    }
}

fn has(lines: &BTreeSet<String>, package: &str) -> bool {
    let mut parsed = lines.iter().filter_map(|line| parse(line));
    parsed.any(|line| line.name.as_ref() == package && line.marker.is_true())
}

fn is_on(line: &str, package: &str) -> bool {
    parse(line).is_some_and(|line| line.name.as_ref() == package)
}

fn parse(line: &str) -> Option<Requirement<VerbatimUrl>> {
    line.parse().ok()
}

fn is_url(requirement: &Requirement<VerbatimUrl>) -> bool {
    matches!(requirement.version_or_url, Some(VersionOrUrl::Url(_)))
}

fn is_wheel(line: &str) -> bool {
    line.contains(".whl")
}
