//! The first lines of a snapshot file: its format, package, checksum and releases.

use std::fmt::Write;

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;

use crate::packages::{Build, Package};

const MAGIC: &str = "dslcheck-signatures";
/// Format 2 added the facts `refuses` and `sequences`.
const FORMAT: u32 = 2;

pub(super) struct Header {
    /// Sorted.
    pub(super) builds: Vec<Build>,
    checksum: u32,
    /// Where the text that the checksum covers begins.
    summed_from: usize,
}

impl Header {
    /// An error starts with its line number, for the caller to put a path before.
    pub(super) fn parse(text: &str, package: Package) -> Result<Self> {
        let mut lines = text.lines();
        let mut field = |name: &str| lines.next()?.strip_prefix(name)?.strip_prefix('\t');
        match field(MAGIC).and_then(|version| version.parse::<u32>().ok()) {
            Some(1..=FORMAT) => {}
            Some(newer) if newer > FORMAT => {
                bail!("1: format {newer} is newer than this dslcheck reads; upgrade dslcheck")
            }
            _ => bail!("1: expected `{MAGIC}` and a format version"),
        }
        if field("package") != Some(package.name()) {
            bail!("2: expected `package` and `{package}`");
        }
        let checksum = field("checksum")
            .and_then(|hex| u32::from_str_radix(hex, 16).ok())
            .ok_or_else(|| anyhow!("3: expected `checksum` and a number"))?;

        let mut builds = Vec::new();
        for (line, number) in lines.take_while(|line| !line.is_empty()).zip(4..) {
            let release = parse_release(line, package).ok_or_else(|| {
                anyhow!("{number}: expected `release`, a version and its flavors")
            })?;
            builds.extend(release);
            if !builds.is_sorted_by(|a, b| a < b) {
                bail!("{number}: the releases are out of order");
            }
        }
        let summed_from = text.split_inclusive('\n').take(3).map(str::len).sum();
        Ok(Self { builds, checksum, summed_from })
    }

    pub(super) fn matches(&self, text: &str) -> bool {
        crc32fast::hash(&text.as_bytes()[self.summed_from..]) == self.checksum
    }

    /// A whole file, given its sections.
    pub(super) fn prepend(package: Package, builds: &[Build], sections: &str) -> String {
        let mut body = String::new();
        for release in builds.chunk_by(|a, b| a.version == b.version) {
            let flavors = release.iter().filter_map(|build| build.flavor);
            let flavors = flavors.format_with("", |flavor, f| f(&format_args!("\t{flavor}")));
            let _ = writeln!(body, "release\t{}{flavors}", release[0].version);
        }
        body.push_str(sections);
        let checksum = crc32fast::hash(body.as_bytes());
        format!("{MAGIC}\t{FORMAT}\npackage\t{package}\nchecksum\t{checksum:08x}\n{body}")
    }
}

fn parse_release(line: &str, package: Package) -> Option<Vec<Build>> {
    let mut fields = line.strip_prefix("release\t")?.split('\t');
    let version: pep440_rs::Version = fields.next()?.parse().ok()?;
    let flavors: Vec<_> = fields.map(|name| name.parse().ok().map(Some)).collect::<Option<_>>()?;
    let flavors = match (package.has_flavors(), flavors.is_empty()) {
        (true, false) => flavors,
        (false, true) => vec![None],
        _ => return None,
    };
    let build = |flavor| Build { version: version.clone(), flavor };
    Some(flavors.into_iter().map(build).collect())
}
