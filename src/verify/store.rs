//! Records on disk: a folder for each, with `record.json` and the bytes of its outputs.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::{Output, Record, Run};
use crate::disk;
use crate::packages::Package;
use crate::source::shown;

const FORMAT: u32 = 1;
const INDEX: &str = "record.json";

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    #[serde(rename = "dslcheck-record")]
    format: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Deserialize)]
struct Anything {}

/// Into a folder named after the environment, so that many machines can share `parent`.
pub(crate) fn save(record: &Record, parent: &Path) -> Result<PathBuf> {
    let architectures = record.trials.iter().filter_map(|trial| trial.arch.clone());
    let folder =
        parent.join([record.environment.slug()].into_iter().chain(architectures).join("-"));
    let write = || -> Result<()> {
        let stale = read(&folder.join(INDEX)).map(|old| kept_digests(&old)).unwrap_or_default();
        fs::create_dir_all(&folder)?;
        let needed = kept_digests(record);
        // Each file appears whole, and the index last, so an interruption leaves the old record.
        let put = |name: &str, content: &mut dyn Read| -> Result<()> {
            let draft = folder.join(format!("{name}.{}.draft", std::process::id()));
            io::copy(content, &mut File::create(&draft)?)?;
            Ok(fs::rename(draft, folder.join(name))?)
        };
        for digest in &needed {
            put(digest, &mut File::open(record.folder.join(digest))?)?;
        }
        let index = serde_json::to_string_pretty(&Versioned { format: FORMAT, content: record })?;
        put(INDEX, &mut (index + "\n").as_bytes())?;
        let mut unused = stale.iter().filter(|digest| !needed.contains(digest));
        Ok(unused.try_for_each(|digest| fs::remove_file(folder.join(digest)))?)
    };
    write().with_context(|| format!("cannot save the record in {}", shown(&folder)))?;
    Ok(folder)
}

/// Every record in or below the folders, from the oldest environment to the newest.
pub(crate) fn load(folders: &[PathBuf]) -> Result<Vec<Record>> {
    let mut files = Vec::new();
    for folder in folders {
        let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
        let entries: Vec<_> =
            entries.try_collect().with_context(|| format!("cannot read {}", shown(folder)))?;
        let found = entries.into_iter().filter(|entry| entry.file_name() == INDEX).collect_vec();
        ensure!(!found.is_empty(), "{} holds no record; `--record` saves one", shown(folder));
        files.extend(found.into_iter().map(walkdir::DirEntry::into_path));
    }
    // A record that is named twice must not be compared with itself.
    let files = files.iter().unique_by(|file| file.canonicalize().ok());
    let records =
        files.map(|file| read(file).with_context(|| format!("cannot use {}", shown(file))));
    let mut records: Vec<Record> = records.try_collect()?;
    records.sort_by(|a, b| a.environment.cmp(&b.environment));
    ensure!(
        records
            .iter()
            .map(|one| (one.is_suite(), one.is_compile_only(), one.against.is_some()))
            .all_equal(),
        "the records were made with different options: `--pytest`, `--compile-only` and \
         `--against` must be given to all of them or to none"
    );
    Ok(records)
}

/// What makes a difference between the records mean something other than a change of release.
pub(crate) fn mismatches(records: &[Record]) -> Vec<String> {
    let mismatch = |what: &str, value: &dyn Fn(&Record) -> _| mismatch(records, what, value);
    let short = |digest: &str| digest.chars().take(8).collect::<String>();
    let gpu = |record: &Record| {
        let run = record.runs().find(|run| run.failure.is_none() && !record.is_compile_only())?;
        Some(run.gpu.clone().unwrap_or("none".into()))
    };
    let mut found = vec![
        mismatch("case sources", &|one| {
            Some(format!("{} ({})", one.case, short(&one.case_sha256)))
        })
        .filter(|_| !records.iter().map(|one| &one.case_sha256).all_equal()),
        mismatch("GPUs", &gpu),
        mismatch("old revisions", &|one| Some(short(&one.against.as_ref()?.commit))),
    ];
    let paths = records.iter().flat_map(|one| one.trials[0].runs[0].sources.keys()).unique();
    let mut texts = paths.filter_map(|path| {
        mismatch(&format!("texts of {path}"), &|one| {
            one.trials[0].runs[0].sources.get(path).map(|digest| short(digest))
        })
    });
    found.push(texts.next());
    found.into_iter().flatten().collect()
}

/// The packages, other than the environments' own, that were not the same release in every record.
pub(crate) fn version_mismatches(records: &[Record]) -> Vec<String> {
    let of_package = |name: &str| {
        mismatch(records, &format!("releases of {name}"), &|record| {
            let version = record.runs().find_map(|run| run.loaded.get(name))?;
            let parts = if name == "python" { 2 } else { usize::MAX };
            Some(version.split('.').take(parts).join("."))
        })
    };
    let names = records.iter().flat_map(Record::runs).flat_map(|run| run.loaded.keys()).unique();
    let is_own = |name: &str| {
        Package::from_name(name).is_some_and(Package::is_base)
            || records.iter().any(|record| record.environment.releases.contains_key(name))
            || ["flavor", "cuda"].contains(&name)
    };
    names.filter(|name| !is_own(name)).filter_map(|name| of_package(name)).collect()
}

fn mismatch(
    records: &[Record],
    what: &str,
    value: &dyn Fn(&Record) -> Option<String>,
) -> Option<String> {
    let known = records.iter().filter_map(|record| Some((value(record)?, &record.environment)));
    let distinct = known.unique_by(|(value, _)| value.clone()).collect_vec();
    let list = distinct.iter().map(|(value, environment)| format!("{value} in {environment}"));
    (distinct.len() > 1).then(|| format!("different {what}: {}", list.format(", ")))
}

fn read(file: &Path) -> Result<Record> {
    disk::require_regular(file)?;
    let text = fs::read(file)?;
    let Versioned { format, content: Anything {} } =
        serde_json::from_slice(&text).context("it is not a record")?;
    if format > FORMAT {
        bail!("it has format {format}, and this dslcheck reads up to {FORMAT}; upgrade dslcheck");
    }
    let mut record =
        serde_json::from_slice::<Versioned<Record>>(&text).context("it is damaged")?.content;
    record.folder = file.parent().unwrap_or(file).into();
    ensure!(
        !record.trials.is_empty() && record.trials.iter().all(|trial| !trial.runs.is_empty()),
        "it is damaged: it holds no run"
    );
    let tests = record.runs().flat_map(Run::test_results);
    ensure!(
        tests.flat_map(|test| &test.outputs).all(is_digest)
            && record.runs().flat_map(|run| &run.outputs).all(is_digest),
        "it is damaged: an output has no digest"
    );
    ensure!(
        record.runs().all(|run| run.test_results().is_sorted_by_key(|test| &test.id)),
        "it is damaged: its tests are out of order"
    );
    for digest in kept_digests(&record) {
        let actual = sha256_of_file(&record.folder.join(&digest));
        let actual = actual.with_context(|| format!("cannot read its output {digest}"))?;
        ensure!(actual == digest, "its output {digest} is damaged");
    }
    Ok(record)
}

fn is_digest(output: &Output) -> bool {
    output.sha256.len() == 64 && output.sha256.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A case keeps the bytes of all its outputs, and a test only those of its smaller tensors.
fn kept_digests(record: &Record) -> Vec<String> {
    let of_tests = record.runs().flat_map(Run::test_results).flat_map(|test| &test.outputs);
    let kept = of_tests.filter(|output| record.folder.join(&output.sha256).exists());
    let outputs = record.runs().flat_map(|run| &run.outputs).chain(kept);
    outputs.map(|output| output.sha256.clone()).unique().collect()
}

pub(super) fn sha256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

fn sha256_of_file(path: &Path) -> io::Result<String> {
    disk::require_regular(path)?;
    let (mut file, mut hasher, mut chunk) = (File::open(path)?, Sha256::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut chunk)? {
            0 => return Ok(hex(&hasher.finalize())),
            count => hasher.update(&chunk[..count]),
        }
    }
}

fn hex(bytes: &[u8]) -> String {
    format!("{:02x}", bytes.iter().format(""))
}
