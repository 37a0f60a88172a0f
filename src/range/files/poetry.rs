//! Reads `[tool.poetry]`, by putting its constraints in the standard notation.

use anyhow::Result;
use itertools::Itertools;
use pep440_rs::{Version, VersionSpecifiers};

use crate::config::{Text, Value};
use crate::packages::Package;
use crate::range::declared::{Declared, Kind, Line};
use crate::range::{Notation, Requirement};
use crate::source::Location;

/// Where `[project]` lists the dependencies, Poetry's table only says where to get them.
pub(super) fn read(table: &Value, has_base: bool, declared: &mut Declared) -> Result<()> {
    let dependencies = entries(table, "dependencies")?;
    for (name, value) in dependencies.iter().filter(|_| has_base) {
        let is_optional =
            |one: &Value| one.get("optional").is_some_and(|it| it.flag().unwrap_or(false));
        if !value.items().iter().all(is_optional) {
            declared.base.extend(line(name, value)?);
        }
    }
    for (extra, members) in entries(table, "extras")? {
        let members =
            members.texts()?.iter().map(|name| Package::normalize(&name.text)).collect_vec();
        let listed = dependencies
            .iter()
            .filter(|(name, _)| members.contains(&Package::normalize(&name.text)));
        declared.add(Kind::Extra, &extra.text, lines(listed)?)?;
    }
    for (group, table) in entries(table, "group")? {
        declared.add(Kind::Group, &group.text, lines(entries(table, "dependencies")?)?)?;
    }
    if let Some(old) = table.get("dev-dependencies") {
        declared.add(Kind::Group, "dev", lines(old.entries()?)?)?;
    }
    Ok(())
}

fn entries<'a>(table: &'a Value, key: &str) -> Result<&'a [(Text, Value)]> {
    table.get(key).map_or(Ok(&[]), Value::entries)
}

fn lines<'a>(entries: impl IntoIterator<Item = &'a (Text, Value)>) -> Result<Vec<Line>> {
    entries.into_iter().map(|(name, value)| line(name, value)).flatten_ok().collect()
}

/// A list of constraints, or one with `||`, allows what any of them does.
fn line(name: &Text, value: &Value) -> Result<Option<Line>> {
    if name.text == "python" {
        return Ok(None);
    }
    let location =
        Location::new(&name.location.source, name.location.range.cover(value.location.range));
    let mut ways = Vec::new();
    for constraint in value.items() {
        let versions = constraint.get("version").unwrap_or(constraint).text().ok();
        let notation = Notation::Poetry(versions.map(|versions| versions.location));
        for text in standard_forms(&name.text, constraint)? {
            match Line::parse(&text, &location) {
                Line::Ours(requirement) => {
                    ways.push(vec![Requirement { notation: notation.clone(), ..requirement }]);
                }
                other => return Ok(Some(other)),
            }
        }
    }
    Ok(Some(Line::Either(ways)))
}

fn standard_forms(name: &str, constraint: &Value) -> Result<Vec<String>> {
    let field = |key| constraint.get(key).map(|value| value.text().map(|it| it.text)).transpose();
    let extras = constraint.get("extras").map_or(Ok(Vec::new()), Value::texts)?;
    let extras = extras.iter().map(|extra| &extra.text).join(",");
    let head = if extras.is_empty() { name.into() } else { format!("{name}[{extras}]") };
    if let Some(place) =
        field("git")?.map(|url| format!("git+{url}")).or(field("url")?).or(field("path")?)
    {
        return Ok(vec![format!("{head} @ {place}")]);
    }

    let python = field("python")?.map(|python| {
        let tests = |way: &Vec<(String, String)>| {
            way.iter()
                .map(|(operator, version)| format!("python_full_version {operator} '{version}'"))
                .join(" and ")
        };
        comparisons(&python).iter().map(tests).join(" or ")
    });
    let platform = field("platform")?.map(|platform| format!("sys_platform == '{platform}'"));
    let markers = [field("markers")?, python, platform].into_iter().flatten();
    let markers = markers
        .filter(|marker| !marker.is_empty())
        .map(|marker| format!("({marker})"))
        .join(" and ");
    let tail = if markers.is_empty() { markers } else { format!("; {markers}") };

    let version = if constraint.entries().is_ok() {
        field("version")?
    } else {
        Some(constraint.text()?.text)
    };
    let form = |way: &Vec<(String, String)>| format!("{head}{}{tail}", joined(way));
    Ok(comparisons(&version.unwrap_or_default()).iter().map(form).collect())
}

/// What one alternative of a constraint allows, such as `^4.5`.
pub(crate) fn specifiers(alternative: &str) -> Option<VersionSpecifiers> {
    joined(comparisons(alternative).first()?).parse().ok()
}

/// The standard specifiers for each alternative of a constraint.
pub(super) fn alternatives(constraint: &str) -> Vec<String> {
    comparisons(constraint).iter().map(|way| joined(way)).collect()
}

fn joined(comparisons: &[(String, String)]) -> String {
    comparisons.iter().map(|(operator, version)| format!("{operator}{version}")).join(",")
}

/// For each alternative, its operators and versions.
fn comparisons(constraint: &str) -> Vec<Vec<(String, String)>> {
    let way = |text: &str| {
        let (mut found, mut operator) = (Vec::new(), String::new());
        for word in text.split([',', ' ']) {
            let version = word.trim_start_matches(['<', '>', '=', '!', '~', '^']);
            operator.push_str(&word[..word.len() - version.len()]);
            if !version.is_empty() {
                found.extend(expand(&std::mem::take(&mut operator), version));
            }
        }
        found
    };
    constraint.replace("||", "|").split('|').map(way).collect()
}

fn expand(operator: &str, version: &str) -> Vec<(String, String)> {
    // `4.5.x` and `4.*.*` are `4.5.*` and `4.*`.
    let numbers = version.split('.').take_while(|part| !matches!(*part, "x" | "X" | "*"));
    let numbers = numbers.collect_vec();
    let version = &match operator {
        _ if numbers.len() == version.split('.').count() => version.into(),
        _ if numbers.is_empty() => "*".into(),
        "" | "=" | "==" | "!=" => format!("{}.*", numbers.join(".")),
        _ => numbers.join("."),
    };
    let plain = |operator: &str| (operator.to_string(), version.clone());
    let release = version.parse::<Version>().map(|it| it.release().to_vec());
    match (operator, release) {
        _ if version == "*" => Vec::new(),
        ("" | "=", _) => vec![plain("==")],
        ("^" | "~", Ok(mut release)) => {
            // `^` keeps the first number that is not zero, and `~` the minor version.
            let kept =
                if operator == "^" { release.iter().position(|part| *part != 0) } else { Some(1) };
            let last = kept.unwrap_or(usize::MAX).min(release.len() - 1);
            release[last] = release[last].saturating_add(1);
            vec![plain(">="), ("<".into(), release[..=last].iter().join("."))]
        }
        _ => vec![plain(operator)],
    }
}
