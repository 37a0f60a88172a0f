//! The machines that markers are judged on.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use itertools::{Itertools, iproduct};
use pep508_rs::{MarkerEnvironment, MarkerEnvironmentBuilder, MarkerTree, MarkerTreeKind};

use super::{Range, Requirement};

/// Each Python that markers tell apart multiplies the work.
const PYTHON_LIMIT: usize = 64;

/// The minor and the patch number of a Python 3.
type Python = (u64, u64);

const OLDEST: Python = (10, 0);
const NEWEST_MINOR: u64 = 15;

static USUAL: LazyLock<Vec<MarkerEnvironment>> =
    LazyLock::new(|| machines_with((OLDEST.0..=NEWEST_MINOR).map(|minor| (minor, 0))));

impl Range {
    /// Windows counts only if some line is meant for it. Otherwise `; sys_platform == "linux"` on a
    /// pin would open the range to every release.
    pub(super) fn machines(&self) -> Vec<MarkerEnvironment> {
        if self.requirements.iter().all(|line| line.marker.is_true()) {
            return USUAL[..1].into();
        }
        let all = USUAL.iter().cloned().chain(machines_with(self.unusual_pythons()));
        let (linux, windows): (Vec<_>, Vec<_>) =
            all.partition(|machine| machine.sys_platform() == "linux");
        let is_for_windows = |line: &Requirement| {
            let applies = |machine: &MarkerEnvironment| line.marker.evaluate(machine, &[]);
            !linux.iter().any(applies) && windows.iter().any(applies)
        };
        if self.requirements.iter().any(is_for_windows) { [linux, windows].concat() } else { linux }
    }

    pub(crate) fn check_markers(&self) -> Result<()> {
        if self.unusual_pythons().len() > PYTHON_LIMIT {
            bail!(
                "{}: the markers are over the limit of {PYTHON_LIMIT} releases of Python",
                self.origin()
            );
        }
        Ok(())
    }

    /// The releases at which some marker changes its answer, other than the first of each series.
    fn unusual_pythons(&self) -> BTreeSet<Python> {
        let mut found = BTreeSet::new();
        for line in &self.requirements {
            add_turning_points(&line.marker, &mut found);
        }
        found.retain(|python| *python > OLDEST && python.1 > 0 && python.0 <= NEWEST_MINOR);
        found
    }
}

impl Requirement {
    /// Whether its marker holds on any machine.
    pub(super) fn can_apply(&self) -> bool {
        let machines = Range::of(vec![self.clone()]).machines();
        machines.iter().any(|machine| self.marker.evaluate(machine, &[]))
    }
}

/// A marker is a decision diagram, in which the tests of versions come first.
fn add_turning_points(marker: &MarkerTree, found: &mut BTreeSet<Python>) {
    let MarkerTreeKind::Version(test) = marker.kind() else { return };
    for (versions, rest) in test.edges() {
        for (start, _) in versions.iter() {
            let (first, step) = match start {
                Bound::Included(first) => (first, 0),
                Bound::Excluded(last_before) => (last_before, 1),
                Bound::Unbounded => continue,
            };
            let numbers = first.release().iter().copied().pad_using(3, |_| 0).collect_vec();
            if numbers[0] == 3 {
                found.insert((numbers[1], numbers[2].saturating_add(step)));
            }
        }
        add_turning_points(&rest, found);
    }
}

fn machines_with(pythons: impl IntoIterator<Item = Python>) -> Vec<MarkerEnvironment> {
    let platforms = [
        ("linux", "Linux", "posix", "x86_64"),
        ("linux", "Linux", "posix", "aarch64"),
        ("win32", "Windows", "nt", "AMD64"),
    ];
    let pairs = iproduct!(platforms, pythons.into_iter().collect_vec());
    let machines = pairs.map(|((platform, system, os, machine), (minor, patch))| {
        let (short, full) = (format!("3.{minor}"), format!("3.{minor}.{patch}"));
        MarkerEnvironment::try_from(MarkerEnvironmentBuilder {
            implementation_name: "cpython",
            implementation_version: &full,
            os_name: os,
            platform_machine: machine,
            platform_python_implementation: "CPython",
            platform_release: "",
            platform_system: system,
            platform_version: "",
            python_full_version: &full,
            python_version: &short,
            sys_platform: platform,
        })
    });
    machines.flatten().collect()
}
