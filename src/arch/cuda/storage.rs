//! Where CUDA sources lie: in the project's folder, or among the files that a built package ships.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::project::{Listed, Project};

const SIZE_LIMIT: u64 = 32 << 20;

#[derive(Clone, Copy)]
pub(super) struct Storage<'a> {
    pub(super) root: &'a Path,
    /// Sorted by path. They are in a wheel, or in an environment that ignore files would hide.
    shipped: Option<&'a [Listed]>,
}

impl<'a> Storage<'a> {
    pub(super) fn of(project: &'a Project) -> Self {
        Self { root: &project.folder, shipped: project.shipped.as_deref() }
    }

    fn shipped(self, path: &Path) -> Option<&'a Listed> {
        let files = self.shipped?;
        Some(&files[files.binary_search_by(|file| file.path.as_path().cmp(path)).ok()?])
    }

    pub(super) fn has(self, path: &Path) -> bool {
        self.shipped(path).is_some() || path.is_file()
    }

    /// Every file, by its name.
    pub(super) fn list(self) -> FxHashMap<OsString, Vec<PathBuf>> {
        let paths = if let Some(files) = self.shipped {
            files.iter().map(|file| file.path.clone()).collect_vec()
        } else {
            let entries = WalkBuilder::new(self.root).build().flatten();
            entries.map(ignore::DirEntry::into_path).filter(|path| path.is_file()).collect()
        };
        let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for path in paths {
            by_name.entry(path.file_name().unwrap_or_default().into()).or_default().push(path);
        }
        by_name
    }

    /// The text of a file, or why there is none.
    pub(super) fn read(self, path: &Path) -> Result<String, String> {
        let unreadable = |error| format!("cannot read the file: {error}");
        let packed = self.shipped(path).and_then(Listed::in_wheel);
        let size = match packed {
            Some((_, member)) => member.size,
            None => fs::metadata(path).map_err(unreadable)?.len(),
        };
        if size > SIZE_LIMIT {
            return Err(format!("the file is over the limit of {} MiB", SIZE_LIMIT >> 20));
        }
        let bytes = packed.map_or_else(|| fs::read(path), |(wheel, member)| wheel.read(member));
        let bytes = bytes.map_err(unreadable)?;
        // Only a comment or a string could hold a character that is not ASCII.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        if text.contains('\0') { Err("the file is not text".into()) } else { Ok(text.into_owned()) }
    }
}
