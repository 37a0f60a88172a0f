//! Reads pipenv's `Pipfile`.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::keyed::Dependencies;
use super::{poetry, typed};
use crate::config::Overlay;
use crate::range::declared::{Declared, Kind};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct File {
    packages: Dependencies,
    dev_packages: Dependencies,
}

pub(super) fn read(path: &Path, overlay: &Overlay) -> Result<Declared> {
    let source = overlay.read(path)?;
    let file: File = typed::toml(&source)?;
    let lines = |table: &Dependencies| table.lines(&source, poetry::alternatives);
    let mut declared = Declared::new(&source.path, lines(&file.packages));
    declared.add(Kind::Group, "dev", lines(&file.dev_packages))?;
    Ok(declared)
}
