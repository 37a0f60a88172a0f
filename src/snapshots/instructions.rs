//! `signatures/instructions.toml`: instructions that only the backend refuses.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Table {
    candidates: Vec<String>,
    /// The names of the functions that take inline assembly.
    pub(crate) assemblers: Vec<String>,
    modules: BTreeMap<String, String>,
    instruction: BTreeMap<String, Row>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Row {
    program: String,
    operations: Vec<String>,
    except: Vec<String>,
    when: BTreeMap<String, Vec<String>>,
    issued_by: Option<String>,
    pure: bool,
    ptx: Vec<String>,
}

pub(crate) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../signatures/instructions.toml"))
        .expect("the table of instructions is well formed")
});

impl Table {
    /// The names of the rows that an instruction belongs to.
    pub(crate) fn spelled_as(&self, mnemonic: &str) -> impl Iterator<Item = &str> {
        let is_spelled = move |row: &Row| row.ptx.iter().any(|pattern| matches(pattern, mnemonic));
        self.instruction.iter().filter(move |(_, row)| is_spelled(row)).map(|(name, _)| &**name)
    }
}

/// Whether a text fits a pattern in which `*` is any text.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    let after = |text, part| Some(str::split_once(text, part)?.1);
    inner.and_then(|inner| middle.split('*').try_fold(inner, after)).is_some()
}

/// The dotted words of some assembly outside its comments, such as `tcgen05.wait::ld.sync`.
pub(crate) fn mnemonics(assembly: &str) -> impl Iterator<Item = &str> {
    let code = assembly.lines().filter_map(|line| line.split("//").next());
    let code = code.flat_map(|line| {
        line.split("/*").enumerate().filter_map(|(at, part)| match at {
            0 => Some(part),
            _ => Some(part.split_once("*/")?.1),
        })
    });
    let words =
        code.flat_map(|part| part.split(|c: char| !c.is_alphanumeric() && !"._:".contains(c)));
    words.filter(|word| word.contains('.'))
}
