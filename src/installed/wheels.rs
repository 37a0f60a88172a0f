//! The wheels that make up one tracked package, and whose copy of each file is on the disk.
//!
//! Installers let one wheel overwrite the files of another, and delete them when either is removed.
//! Each wheel's `RECORD` still lists its own copy, with a size and a hash.

use std::collections::BTreeMap;
use std::path::Path;

use data_encoding::{BASE64URL_NOPAD, HEXLOWER};
use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::Distribution;
use super::record::Row;
use crate::disk;
use crate::packages::{Flavor, Package};

/// In bytes. To hash the native libraries would take longer than the check, so a larger file is
/// hashed only if its size cannot tell two copies apart.
const HASH_LIMIT: u64 = 8 << 20;

pub(super) struct Wheels<'a> {
    pub(super) package: Package,
    /// All are in one folder. An upgrade that went wrong can leave two of one name.
    pub(super) all: Vec<&'a Distribution>,
    /// By their paths.
    pub(super) files: BTreeMap<String, File>,
}

pub(super) struct File {
    /// Each wheel that lists it, by its index.
    pub(super) claims: Vec<(usize, Row)>,
    /// The wheels whose copy is on the disk. `None` if there is no such file.
    pub(super) holders: Option<Vec<usize>>,
}

/// Whether a distribution is the package, or one of its `-libs-*` parts.
pub(super) fn is_part_of(package: Package, name: &str) -> bool {
    let name = Package::normalize(name);
    name.strip_prefix(package.name()).is_some_and(|it| it.is_empty() || it.starts_with("-libs-"))
}

pub(super) fn flavor_of(name: &str) -> Option<Flavor> {
    Package::normalize(name).split_once("-libs-")?.1.parse().ok()
}

/// Whether Python or the loader reads it.
pub(super) fn is_code(path: &str) -> bool {
    let ending = path.rsplit_once('.').map(|(_, ending)| ending);
    matches!(ending, Some("py" | "pth" | "so" | "pyd" | "dll")) || path.contains(".so.")
}

impl<'a> Wheels<'a> {
    /// Those in the first folder that has any. `installed` is in the order that Python searches.
    pub(super) fn find(package: Package, installed: &'a [Distribution]) -> Option<Self> {
        let mut all = installed.iter().filter(|it| is_part_of(package, &it.name)).collect_vec();
        let site = all.first()?.site.clone();
        all.retain(|wheel| wheel.site == site);
        let mut claims = BTreeMap::<String, Vec<_>>::new();
        for (index, wheel) in all.iter().enumerate() {
            for row in wheel.record().unwrap_or_default().into_iter().filter(Row::is_shipped) {
                claims.entry(row.path.clone()).or_default().push((index, row));
            }
        }
        // conda and Linux distributions change files after the record is written.
        let is_verbatim = all.iter().all(|wheel| wheel.is_from_wheel());
        let files = claims.into_iter().map(|(path, claims)| {
            let holders = holders(&site.join(&path), &claims, is_verbatim && is_code(&path));
            (path, File { claims, holders })
        });
        Some(Self { package, files: files.collect(), all })
    }

    pub(super) fn site(&self) -> &'a Path {
        &self.all[0].site
    }

    /// The one that has the package's own name. Of several, the one whose code is on the disk.
    pub(super) fn named(&self) -> Option<&'a Distribution> {
        let named = self.all.iter().filter(|it| Package::from_name(&it.name).is_some());
        let loaded = self.loaded().map(|(index, _)| &self.all[index].version);
        named.max_by_key(|wheel| Some(&wheel.version) == loaded).copied()
    }

    /// The wheel whose Python code an import would run, and the folder that holds the module.
    pub(super) fn loaded(&self) -> Option<(usize, &str)> {
        let start = format!("{}/__init__.py", self.package.module());
        let candidates = self.files.iter().filter_map(|(path, file)| {
            let folder = path.strip_suffix(&start)?;
            let is_whole = folder.is_empty() || folder.ends_with('/');
            is_whole.then(|| file.claims.iter().map(move |(index, _)| (*index, folder)))
        });
        // A folder deep inside the package may have the module's name too.
        let tops = candidates.flatten().sorted_by_key(|(index, folder)| (*index, folder.len()));
        tops.dedup_by(|a, b| a.0 == b.0).max_by_key(|(index, _)| {
            let version = &self.all[*index].version;
            let mut named = self.all.iter().filter(|it| Package::from_name(&it.name).is_some());
            (self.share_in_place(*index), named.any(|wheel| wheel.version == *version))
        })
    }

    /// How many in a thousand of a wheel's Python files are on the disk as it ships them.
    fn share_in_place(&self, wheel: usize) -> usize {
        let own = self.files.iter().filter(|(path, file)| {
            path.as_bytes().ends_with(b".py") && file.claims.iter().any(|(by, _)| *by == wheel)
        });
        let held = own.map(|(_, file)| file.holders.iter().flatten().contains(&wheel)).counts();
        1000 * held.get(&true).unwrap_or(&0) / held.values().sum::<usize>().max(1)
    }

    /// The flavors that can load. Where there are two, the driver decides.
    pub(super) fn flavors(&self) -> Vec<Flavor> {
        let Some((loaded, _)) = self.loaded() else {
            let named = self.all.iter().filter_map(|wheel| flavor_of(&wheel.name));
            return named.sorted().dedup().pad_using(1, |_| Flavor::Cu12).collect();
        };
        let loaded = self.all[loaded];
        // Where flavors can stand side by side, their libraries are named for them.
        let has_library = |flavor: &Flavor| {
            let mark = format!(".{flavor}.");
            self.files.iter().any(|(path, file)| {
                let is_current = |(by, _): &(usize, Row)| self.all[*by].version == loaded.version;
                path.contains(&mark) && file.holders.is_some() && file.claims.iter().any(is_current)
            })
        };
        let side_by_side = Flavor::ALL.into_iter().filter(has_library);
        side_by_side.pad_using(1, |_| flavor_of(&loaded.name).unwrap_or(Flavor::Cu12)).collect()
    }
}

fn holders(path: &Path, claims: &[(usize, Row)], is_compared: bool) -> Option<Vec<usize>> {
    let size = path.metadata().ok().filter(std::fs::Metadata::is_file)?.len();
    let fits = |row: &Row| !is_compared || row.size.is_none_or(|own| own == size);
    let mut fitting = claims.iter().filter(|(_, row)| fits(row)).collect_vec();
    let is_open = size <= HASH_LIMIT || !fitting.iter().map(|(_, row)| &row.sha256).all_equal();
    if is_compared && is_open && fitting.iter().any(|(_, row)| row.sha256.is_some()) {
        let digest = disk::read(path).map(Sha256::digest);
        // The standard has base64, but some tools that rebuild wheels write hexadecimal.
        let spellings = digest.map(|it| [&BASE64URL_NOPAD, &HEXLOWER].map(|way| way.encode(&it)));
        fitting.retain(|(_, row)| {
            row.sha256.as_ref().is_none_or(|own| spellings.iter().flatten().contains(own))
        });
    }
    Some(fitting.into_iter().map(|(index, _)| *index).collect())
}
