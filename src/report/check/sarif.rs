//! SARIF 2.1.0, which code scanning services and editors read.

use std::io::{self, Write};

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::details;
use super::place::Place;
use crate::check::Checked;
use crate::finding::Finding;
use crate::report::manual::Section;
use crate::report::text::{printable, write_json};
use crate::source::Location;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub(super) fn write(out: &mut impl Write, checked: &Checked) -> io::Result<()> {
    let rules = Section::all().collect_vec();
    let results = checked.findings.iter().map(|finding| result(checked, finding, &rules));
    let log = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "dslcheck",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules.iter().map(rule).collect_vec(),
            }},
            "columnKind": "unicodeCodePoints",
            "results": results.collect_vec(),
        }],
    });
    write_json(out, &log)
}

fn rule(section: &Section) -> Value {
    json!({
        "id": section.rule,
        "shortDescription": {"text": section.summary()},
        "fullDescription": {"text": section.first_paragraph()},
        "help": {"text": section.text(), "markdown": section.text()},
        "defaultConfiguration": {"level": section.level().to_string()},
    })
}

fn result(checked: &Checked, finding: &Finding, rules: &[Section]) -> Value {
    // In a message, `[text](target)` is a link.
    let text = details(checked, finding)
        .iter()
        .map(|line| printable(line).replace("](", "\\]("))
        .join("\n");
    let related = finding.related.iter().filter_map(|(related, _)| location(related));
    // Code scanning rejects a whole upload if one result has no place. A requirement from the
    // command line is in no file, so it stands at the top of the first one that it applies to.
    let place = location(&finding.location).or_else(|| {
        let files = checked.project.files().map(|(_, file)| file).filter(|file| file.is_reported);
        location(&Location::at(&files.find_or_first(|file| file.is_user)?.source, 0..0))
    });
    let mut result = json!({
        "ruleId": finding.rule.name(),
        "level": finding.level.to_string(),
        "message": {"text": text},
        "locations": place.as_slice(),
        "relatedLocations": related.collect_vec(),
        "properties": {"symbol": finding.symbol},
    });
    if let Some(index) = rules.iter().position(|section| section.rule == finding.rule.name()) {
        result["ruleIndex"] = index.into();
    }
    result
}

fn location(location: &Location) -> Option<Value> {
    let Place { path, line, column, end_column } = Place::of(location)?;
    Some(json!({"physicalLocation": {
        "artifactLocation": {"uri": utf8_percent_encode(&path, ESCAPED).to_string()},
        "region": {"startLine": line, "startColumn": column, "endColumn": end_column},
    }}))
}

/// What a path must escape to be a relative reference of RFC 3986.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');
