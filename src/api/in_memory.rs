//! Snapshot files that are on no disk, for the fuzzer.

use anyhow::Result;

use super::Timeline;
use crate::packages::Package;
use crate::snapshots::{Layer, store};

pub(crate) struct Snapshot(Package, Layer);

impl Snapshot {
    pub(crate) fn parse(bytes: &[u8], package: Package) -> Result<Self> {
        Ok(Self(package, Layer::parse(bytes.into(), package)?))
    }

    /// Its text, as the store would write it again.
    pub(crate) fn rewritten(&self) -> Result<String> {
        store::merged(self.0, Some(&self.1), &[])
    }

    /// Of these alone, without the built-in releases.
    pub(crate) fn timeline(all: Vec<Self>) -> Timeline {
        let layers = all.into_iter().map(|Self(package, layer)| (package, layer));
        Timeline::of(&Package::BASE, layers.collect())
    }
}
