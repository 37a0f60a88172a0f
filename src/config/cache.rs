//! The user's cache folder.

use std::env;
use std::path::PathBuf;

/// `DSLCHECK_CACHE_DIR`, or `dslcheck` in the platform's usual place.
pub(crate) fn cache_folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let usual = variable("XDG_CACHE_HOME")
        .or_else(|| variable("LOCALAPPDATA"))
        .or_else(|| Some(variable("HOME")?.join(".cache")));
    variable("DSLCHECK_CACHE_DIR").or_else(|| Some(usual?.join("dslcheck")))
}
