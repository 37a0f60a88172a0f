//! `signatures/witnessed.toml`: what introspection cannot see, with the programs that show it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Table {
    /// Modules under `cutlass` that another distribution installs, with its name.
    pub(crate) extensions: BTreeMap<String, String>,
    pub(crate) witness: BTreeMap<String, Row>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Row {
    program: String,
    failure: Option<String>,
    pub(crate) old: Option<String>,
    pub(crate) new: Option<String>,
    pub(crate) strings: Option<String>,
    #[serde(default)]
    pub(crate) results: BTreeMap<String, String>,
}

pub(crate) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../signatures/witnessed.toml"))
        .expect("the witnessed table is well formed")
});
