//! Where the project is, and what it says about itself.

mod cache;
pub(crate) mod directive;
mod document;
mod globs;
mod overlay;
mod root;
mod settings;
mod tree;

use std::path::Path;

use itertools::Itertools;

pub(crate) use cache::cache_folder;
pub(crate) use document::{Text, Value};
pub(crate) use overlay::Overlay;
pub(crate) use root::{
    BASELINE_FILE, boundary, find_root, is_declaration, is_dist_info, is_environment_file, is_lock,
    names_a_package, names_any, package_folders,
};
pub(crate) use settings::{Override, Settings};
pub(crate) use tree::SettingsTree;

use crate::spelling::nearest;

pub(crate) fn is_cuda(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "cu" || extension == "cuh")
}

/// The complaint about a word that is none of the `known` ones, with the likely meaning.
pub(crate) fn unknown(kind: &str, word: &str, known: &[impl AsRef<str>]) -> String {
    let known = known.iter().map(AsRef::as_ref);
    let quoted = |name: &str| format!("`{name}`");
    let is_ours = matches!(kind, "setting" | "rule" | "directive");
    let later = if is_ours { "; if a later release added it, upgrade dslcheck" } else { "" };
    let advice = match &nearest(word, known.clone())[..] {
        [] if known.len() == 0 => "there are none".into(),
        [] => format!("expected one of {}{later}", known.map(quoted).join(", ")),
        likely => format!("did you mean {}?", likely.iter().copied().map(quoted).join(" or ")),
    };
    format!("unknown {kind} `{word}`; {advice}")
}
