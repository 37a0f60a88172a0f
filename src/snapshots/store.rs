//! Merges recorded releases into a snapshot file.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write as _;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use pep440_rs::Version;

use super::Fact;
use super::fact::abbreviate;
use super::header::Header;
use super::layer::{Layer, Line, split_key};
use crate::disk;
use crate::packages::{Build, Package, Spans};

/// What was seen in one build: lines of a key, a tab and a fact.
pub(crate) struct Recording {
    pub(crate) build: Build,
    pub(crate) lines: String,
}

/// A package's snapshot file in some folder.
pub(crate) struct Store {
    package: Package,
    path: PathBuf,
}

/// Section, name and fact, with a mark for each build in which it holds.
type Table<'a> = BTreeMap<(&'a str, &'a str, String), Vec<bool>>;

impl Store {
    pub(crate) fn new(folder: &Path, package: Package) -> Self {
        Self { package, path: folder.join(format!("{package}.txt")) }
    }

    pub(crate) fn read(&self) -> Result<Option<Layer>> {
        Layer::read(&self.path, self.package)
    }

    pub(crate) fn releases(&self) -> Result<Vec<Version>> {
        let builds = self.read()?.map(|layer| layer.builds).unwrap_or_default();
        Ok(builds.into_iter().map(|build| build.version).dedup().collect())
    }

    /// Adds or replaces one release. Readers see the old file or the new one, never a mixture.
    pub(crate) fn merge(&self, release: &[Recording]) -> Result<()> {
        let folder = self.path.parent().unwrap_or(Path::new("."));
        let cannot_write = || disk::cannot_write(&self.path);
        fs::create_dir_all(folder).with_context(cannot_write)?;
        // Another run may be merging another release. Windows cannot open a folder to lock it.
        let lock = File::open(folder).ok();
        if let Some(lock) = &lock {
            lock.lock().with_context(cannot_write)?;
        }
        let text = merged(self.package, self.read()?.as_ref(), release)?;
        disk::replace_all([(&*self.path, text.as_bytes())])
    }
}

pub(crate) fn merged(
    package: Package,
    old: Option<&Layer>,
    release: &[Recording],
) -> Result<String> {
    let is_kept = |build: &Build| release.iter().all(|new| new.build.version != build.version);
    let kept = old.iter().flat_map(|layer| &layer.builds).filter(|build| is_kept(build));
    let builds = kept.chain(release.iter().map(|new| &new.build)).cloned().sorted().collect_vec();

    let mut table = Table::new();
    let mut marks: HashMap<&str, Vec<bool>> = HashMap::new();
    for line in old.iter().flat_map(|layer| layer.lines()) {
        if !marks.contains_key(line.spans) {
            let spans = Spans::parse(line.spans).map_err(|cause| anyhow!(cause))?;
            let holds = builds.iter().map(|build| is_kept(build) && spans.contains(build));
            marks.insert(line.spans, holds.collect());
        }
        table.insert(
            (line.section, line.name, without_return(line.fact).into()),
            marks[line.spans].clone(),
        );
    }
    for recording in release {
        let position = builds.partition_point(|build| *build < recording.build);
        for text in recording.lines.lines() {
            let (key, fact) = text.split_once('\t').unwrap_or((text, ""));
            let (section, name) = split_key(key);
            let fact = abbreviate(section, name, without_return(fact));
            Fact::parse(&Line { section, name, spans: "", fact: &fact })
                .map_err(|cause| anyhow!("the recording of `{key}` is wrong: {cause}"))?;
            let holds = table.entry((section, name, fact));
            holds.or_insert_with(|| vec![false; builds.len()])[position] = true;
        }
    }
    Ok(Header::prepend(package, &builds, &render(&table, &builds)))
}

/// A reader would take it for a part of the line's end, and then find the checksum wrong.
fn without_return(fact: &str) -> &str {
    fact.trim_end_matches('\r')
}

fn render(table: &Table, builds: &[Build]) -> String {
    let mut spans: HashMap<&[bool], String> = HashMap::new();
    let mut text = String::new();
    let mut open_section = None;
    // The facts about one name read best from the oldest to the newest.
    let rows = table.iter().filter_map(|((section, name, fact), holds)| {
        Some((*section, *name, holds.iter().position(|holds| *holds)?, fact, holds))
    });
    for (section, name, _, fact, holds) in rows.sorted() {
        if open_section.replace(section) != Some(section) {
            let _ = writeln!(text, "\n[{section}]");
        }
        let spans = spans.entry(holds).or_insert_with(|| Spans::describe(builds, holds));
        let _ = writeln!(text, "{name}\t{spans}\t{fact}");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn release(version: &str, lines: &str) -> [Recording; 1] {
        let build = Build { version: version.parse().unwrap(), flavor: None };
        [Recording { build, lines: lines.into() }]
    }

    fn merge_all(releases: &[&[Recording; 1]]) -> String {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path(), Package::QUACK);
        for release in releases {
            store.merge(*release).unwrap();
        }
        fs::read_to_string(store.path).unwrap()
    }

    #[test]
    fn the_order_of_recording_leaves_no_trace() {
        let first = release("1.0", "quack\tmodule\nquack:f\tfunction\ta\nquack:g\tvalue");
        let second = release("1.1", "quack\tmodule\nquack:f\tfunction\tb");
        let third = release("2.0", "quack\tmodule\nquack:f\tfunction\ta");
        let stale = release("1.1", "quack\tmodule\nquack.gone\tmodule");
        let text = merge_all(&[&first, &second, &third]);
        assert_eq!(text, merge_all(&[&third, &stale, &first, &second]));
        assert!(text.ends_with(
            "[quack]\n<module>\t1.0..\tmodule\nf\t1.0 2.0..\tfunction\ta\n\
             f\t1.1\tfunction\tb\ng\t1.0\tvalue\n"
        ));
    }

    #[test]
    fn an_odd_recording_does_not_spoil_the_file() {
        for lines in [":f\tvalue", "quack:f\tvalue\ta\r"] {
            let text = merge_all(&[&release("1.0", lines)]);
            assert_eq!(Layer::parse(text.into(), Package::QUACK).unwrap().lines().count(), 1);
        }
    }

    #[test]
    fn no_damage_goes_unnoticed() {
        let text = merge_all(&[&release("1.0", "quack\tmodule\nquack:f\tfunction\ta\tb = 1")]);
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let mut bytes = text.clone().into_bytes();
            let at = random.usize(..bytes.len());
            match random.u8(..3) {
                0 => bytes.truncate(at),
                1 => bytes[at] ^= 1 << random.u8(..5),
                _ => drop(bytes.remove(at)),
            }
            assert!(Layer::parse(bytes, Package::QUACK).is_err(), "at {at}");
        }
    }
}
