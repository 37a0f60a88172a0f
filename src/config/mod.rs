//! Where the project is, and what it says about itself.

mod cache;
pub(crate) mod directive;
mod root;
mod settings;

pub(crate) use cache::cache_folder;
pub(crate) use root::{RANGE_FILES, find_root};
pub(crate) use settings::{Settings, toml_error};
