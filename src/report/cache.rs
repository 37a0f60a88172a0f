//! What the installed environments take on disk.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::counted;

/// Installs share files, so `total` may be less than their sum.
pub(crate) fn write(
    out: &mut impl Write,
    folder: &Path,
    installs: &[(u64, PathBuf)],
    total: u64,
) -> io::Result<()> {
    for (size, path) in installs {
        writeln!(out, "{:>9}  {}", bytes(*size), path.file_name().unwrap_or_default().display())?;
    }
    writeln!(
        out,
        "{} in {}: {}.",
        counted(installs.len(), "install"),
        folder.display(),
        bytes(total)
    )
}

/// `kept` bytes are in files that have other links.
pub(crate) fn write_removal(
    out: &mut impl Write,
    folder: &Path,
    freed: u64,
    kept: u64,
) -> io::Result<()> {
    writeln!(out, "Removed the installs from {}, which freed {}.", folder.display(), bytes(freed))?;
    if kept > 0 {
        let kept = bytes(kept);
        writeln!(out, "uv's cache holds the other {kept} too; `uv cache clean` frees them.")?;
    }
    Ok(())
}

pub(crate) fn bytes(count: u64) -> String {
    match count.div_ceil(1_000_000) {
        small @ ..1000 => format!("{small} MB"),
        large => format!("{}.{} GB", large / 1000, large % 1000 / 100),
    }
}
