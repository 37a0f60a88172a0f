//! Reads a built distribution's `METADATA` or `PKG-INFO`.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use pep508_rs::ExtraName;

use crate::archive::Archive;
use crate::config::is_dist_info;
use crate::metadata;
use crate::range::declared::{Declared, Kind, Line};
use crate::range::{Requirement, pep508};
use crate::source::{Location, SIZE_LIMIT, Source, shown};

/// A marker is printed in a normal form, which grows exponentially with its comparisons.
const PRINTABLE: usize = 12;

pub(in crate::range) fn read(source: &Arc<Source>) -> Result<Declared> {
    let mut declared = Declared::new(&source.path, Vec::new());
    declared.is_built = true;
    for field in metadata::fields(&source.text) {
        if field.is("Name") {
            declared.project = field.value;
        } else if field.is("Provides-Extra") {
            declared.add(Kind::Extra, &field.value, Vec::new())?;
        } else if field.is("Requires-Dist") {
            add_requirement(&mut declared, &field.value, &Location::at(source, field.span))?;
        }
    }
    Ok(declared)
}

fn add_requirement(declared: &mut Declared, text: &str, location: &Location) -> Result<()> {
    let marker = text.split_once(';').map_or("", |(_, marker)| marker);
    let parsed = pep508::requirement(text).ok();
    let Some(parsed) = parsed.filter(|parsed| !parsed.marker.evaluate_extras(&[])) else {
        declared.base.push(Line::parse(text, location));
        return Ok(());
    };
    for extra in pep508::extras(marker).filter_map(|name| name.parse::<ExtraName>().ok()).unique() {
        let rest = parsed.marker.clone().simplify_extras(std::slice::from_ref(&extra));
        let line = match Line::parse(text, location) {
            Line::Ours(requirement) => Line::Ours(Requirement { marker: rest, ..requirement }),
            Line::Other(_) if rest.is_true() || pep508::count_comparisons(marker) <= PRINTABLE => {
                Line::Other(pep508_rs::Requirement { marker: rest, ..parsed.clone() }.to_string())
            }
            line => line,
        };
        declared.add(Kind::Extra, extra.as_ref(), vec![line])?;
    }
    Ok(())
}

pub(in crate::range) fn read_wheel(path: &Path, archive: &Archive) -> Result<Declared> {
    let mut members = archive.members().iter();
    let Some(member) = members.find(|member| {
        member
            .name
            .split_once('/')
            .is_some_and(|(info, name)| is_dist_info(info) && name == "METADATA")
    }) else {
        bail!("{} is not a wheel: it has no .dist-info/METADATA", shown(path));
    };
    let name = shown(&path.join(&member.name));
    if member.size > SIZE_LIMIT {
        bail!("{name} is over the limit of {} MiB", SIZE_LIMIT >> 20);
    }
    let bytes = archive.read(member).with_context(|| format!("cannot read {name}"))?;
    let mut declared = read(&Source::decode(name, &bytes)?)?;
    declared.file = "the wheel's metadata".into();
    Ok(declared)
}
