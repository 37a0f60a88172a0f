use std::fs;
use std::path::Path;

use super::{BUILT_IN, assert_in_source};
use crate::config::Overlay;
use crate::packages::{Flavor, Package};
use crate::range::{Choice, Kind, Policy, Range};

const NAMES: [&str; 14] = [
    "METADATA",
    "Pipfile",
    "Pipfile.lock",
    "conda-lock.yml",
    "environment.yml",
    "pixi.lock",
    "pixi.toml",
    "poetry.lock",
    "pylock.toml",
    "pyproject.toml",
    "requirements.txt",
    "setup.cfg",
    "setup.py",
    "uv.lock",
];

/// Reads the input as every kind of file. A range allows only releases that it admits, an empty
/// one has an explanation, and a requirement means the same when it is printed and read again.
pub fn requirements(input: &[u8]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("gpu.txt"), "nvidia-cutlass-dsl>=4.5.2,<4.6").unwrap();
    let mut is_accepted = false;
    for name in NAMES {
        fs::write(folder.join(name), input).unwrap();
        is_accepted |= judge(name, folder);
    }
    is_accepted
}

fn judge(name: &str, folder: &Path) -> bool {
    let chosen = [Choice::new(Kind::Extra, "cuda")];
    let range = Range::named(name, folder, None, &chosen, &Overlay::default())
        .and_then(|range| range.for_code_using(&BUILT_IN, &[Package::QUACK]));
    let Some(range) = range.ok().filter(Range::is_declared) else { return false };
    let universe = BUILT_IN.universe();
    for line in &range.requirements {
        assert_in_source(&line.location);
        let again = Range::of_lines(&[line.to_string()]);
        let [again] = &again.requirements[..] else { panic!("{line} cannot be read again") };
        assert!(universe.releases(line.package).all(|it| line.admits(it) == again.admits(it)));
    }
    let policy = Policy {
        flavors: Flavor::ALL.into(),
        prereleases: false,
        used: vec![Package::QUACK],
        is_installed: false,
        supported: None,
    };
    let envs = range.environments(&BUILT_IN, &policy);
    if let Some(release) = universe.releases_in(Package::DSL, &envs).first() {
        assert!(range.admits(Package::DSL, release));
    } else {
        range.conflict(&BUILT_IN, &policy);
    }
    true
}
