//! `signatures/witnessed.toml`: what introspection cannot see, with the programs that show it.
//!
//! The comments in that file explain each kind of row.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Table {
    /// Modules under `cutlass` that another distribution installs, with its name.
    pub(crate) extensions: BTreeMap<String, String>,
    pub(crate) witness: BTreeMap<String, Row>,
    pub(crate) option: BTreeMap<String, CompileOption>,
}

/// An option of `cute.compile` with which the DSL uses another package.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CompileOption {
    /// As it is written in `options=`.
    pub(crate) flag: String,
    /// The class that stands for the flag in `cute.compile[...]`.
    pub(crate) class: String,
    pub(crate) package: String,
    program: String,
}

impl CompileOption {
    /// Its steps are filed as those of a function with this key.
    pub(crate) fn key(&self) -> String {
        format!("<option>:{}", self.flag)
    }
}

/// The recorder is sent only the program and its failure.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Row {
    program: String,
    failure: Option<String>,
    #[serde(default, skip_serializing)]
    pub(crate) renamed: BTreeMap<String, String>,
    #[serde(skip_serializing)]
    pub(crate) strings: Option<String>,
    #[serde(default, skip_serializing)]
    pub(crate) results: BTreeMap<String, String>,
    #[serde(default, skip_serializing)]
    pub(crate) templates: Vec<Template>,
    #[serde(default, skip_serializing)]
    pub(crate) setters: BTreeMap<String, String>,
    #[serde(default, skip_serializing)]
    pub(crate) lookups: Vec<Lookup>,
}

/// How a call of one function is written as a call of another, or in another form.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Template {
    pub(crate) old: String,
    /// `None` if only the form of the call changes.
    pub(crate) new: Option<String>,
    #[serde(default)]
    pub(crate) arguments: Vec<String>,
    #[serde(default)]
    pub(crate) drops: Vec<String>,
    /// It does not suit every operand, so it is used only where `old` is gone.
    #[serde(default)]
    pub(crate) fallback: bool,
}

/// Tables that gave way to a function.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Lookup {
    pub(crate) tables: Vec<String>,
    pub(crate) function: String,
    /// Each key of the tables, with the argument that stands for it.
    pub(crate) keys: BTreeMap<String, String>,
}

pub(crate) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../signatures/witnessed.toml"))
        .expect("the witnessed table is well formed")
});
