//! `signatures/tracing.toml`: the rules of the DSL's front end, with the programs that show them.
//!
//! The comments in that file explain the fields.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// The recorder is sent the programs, and the check reads the words.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Row {
    #[serde(skip_serializing)]
    pub(crate) rule: Option<String>,
    #[serde(skip_serializing)]
    pub(crate) message: String,
    #[serde(skip_serializing)]
    pub(crate) help: String,
    #[serde(default)]
    setup: String,
    #[serde(default)]
    place: Place,
    warning: Option<String>,
    witness: String,
    near_miss: String,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Place {
    #[default]
    Kernel,
    Launch,
    Host,
    Module,
}

pub(crate) static TABLE: LazyLock<BTreeMap<String, Row>> = LazyLock::new(|| {
    toml::from_str(include_str!("../../signatures/tracing.toml"))
        .expect("the table of tracing is well formed")
});
