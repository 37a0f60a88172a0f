//! The Python packages that are embedded in the binary, to be run inside a sandbox.

use std::path::Path;
use std::{fs, io};

/// The paths and texts of its files.
pub(crate) struct Script(&'static [(&'static str, &'static str)]);

impl Script {
    pub(crate) const INTROSPECT: Self = Self(include!(concat!(env!("OUT_DIR"), "/introspect.rs")));
    pub(crate) const RUNNER: Self = Self(include!(concat!(env!("OUT_DIR"), "/runner.rs")));

    /// The folder's name becomes the package's.
    pub(crate) fn write_to(&self, folder: &Path) -> io::Result<()> {
        self.0.iter().try_for_each(|(name, text)| {
            let file = folder.join(name);
            fs::create_dir_all(file.with_file_name(""))?;
            fs::write(file, text)
        })
    }
}
