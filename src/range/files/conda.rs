//! Reads conda's `environment.yml`, and puts conda's versions in the standard notation.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::requirements_file;
use super::typed::{self, TextOr};
use crate::config::Overlay;
use crate::range::declared::{Declared, Line};
use crate::range::requirement::{leading_name, names_a_package};
use crate::source::Location;

#[derive(Deserialize)]
struct File {
    /// An item is empty where only a comment follows the dash.
    dependencies: Option<Vec<Option<Spanned<TextOr<Section>>>>>,
}

#[derive(Deserialize)]
struct Section {
    /// The lines of a requirements file.
    pip: Option<Vec<Option<Spanned<String>>>>,
}

pub(super) fn read(path: &Path, overlay: &Overlay) -> Result<Declared> {
    let source = overlay.read(path)?;
    let file: File = typed::yaml(&source)?;
    let mut lines = Vec::new();
    for item in file.dependencies.iter().flatten().flatten() {
        match &item.value {
            TextOr::Text(text) => {
                lines.extend(line(text, &typed::place(&source, typed::yaml_span(item), text)));
            }
            TextOr::Table(Section { pip }) => {
                let listed = pip.iter().flatten().flatten().map(|line| {
                    let location = typed::place(&source, typed::yaml_span(line), &line.value);
                    (line.value.as_str(), location)
                });
                lines.extend(requirements_file::read_lines(listed, path, overlay));
            }
        }
    }
    Ok(Declared::new(&source.path, lines))
}

/// A line such as `conda-forge::name=4.5=build` or `name[version='>=4.5']`. Other packages are left
/// out, since pip could not install them by their conda names.
fn line(text: &str, location: &Location) -> Option<Line> {
    let text = text.rsplit("::").next()?.trim();
    let name = Some(leading_name(text)).filter(|name| names_a_package(name))?;
    let rest = &text[name.len()..];
    let versions = match rest.split_once("version=") {
        Some((_, quoted)) if quoted.starts_with(['\'', '"']) => quoted.split(['\'', '"']).nth(1)?,
        Some((_, bare)) => bare.split([',', ']']).next()?,
        None => rest.split('[').next()?,
    };
    let ways = alternatives(versions).into_iter();
    Some(Line::either(ways.map(|way| Line::parse(&format!("{name}{way}"), location))))
}

/// The standard specifiers for each side of a `|`.
pub(super) fn alternatives(versions: &str) -> Vec<String> {
    let is_joint = |letter| "<>=!~,|".contains(letter);
    // A blank beside an operator means nothing, and any other parts the versions from the build.
    let words = versions.split_whitespace().map(String::from).coalesce(|left, right| {
        if left.ends_with(is_joint) || right.starts_with(is_joint) {
            Ok(left + &right)
        } else {
            Err((left, right))
        }
    });
    let versions = words.into_iter().next().unwrap_or_default();
    versions.split('|').map(|way| way.split(',').filter_map(specifier).join(",")).collect()
}

fn specifier(clause: &str) -> Option<String> {
    let rest = clause.trim_start_matches(['<', '>', '=', '!', '~']);
    let operator = &clause[..clause.len() - rest.len()];
    let (version, has_build) = rest.split_once('=').map_or((rest, false), |(it, _)| (it, true));
    let bare = version.trim_end_matches(['*', '.']);
    // `=4.5` means `4.5.*`, unless a build follows it.
    let is_prefix = version.ends_with('*') || operator == "=" && !has_build;
    let is_final = bare.chars().all(|letter| letter.is_ascii_digit() || letter == '.');
    let star = if is_prefix && is_final { ".*" } else { "" };
    match operator {
        _ if bare.is_empty() => None,
        "" | "=" | "==" => Some(format!("=={bare}{star}")),
        "!=" => Some(format!("!={bare}{star}")),
        _ => Some(format!("{operator}{bare}")),
    }
}
