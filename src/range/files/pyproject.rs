//! Reads the dependencies in a `pyproject.toml`.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::{poetry, requirements_file};
use crate::config::{Overlay, Value};
use crate::range::declared::{Declared, Deferral, Kind, Line};

/// Tables of named lists.
const PARTS: [(Kind, &str); 3] = [
    (Kind::Extra, "project.optional-dependencies"),
    (Kind::Group, "dependency-groups"),
    (Kind::Group, "tool.pdm.dev-dependencies"),
];

pub(super) fn read(path: &Path, overlay: &Overlay) -> Result<Declared> {
    let source = overlay.read(path)?;
    let file = Value::parse(&source)?;
    let entries = |table| file.get(table).map_or(Ok(&[][..]), Value::entries);
    let mut declared = Declared::new(&source.path, Vec::new());
    if let Some(name) = file.get("project.name") {
        declared.project = name.text()?.text;
    }

    if let Some(list) = file.get("project.dependencies") {
        declared.base = lines(list)?;
    }
    let dynamic = file.get("project.dynamic").and_then(|list| list.texts().ok());
    if dynamic.iter().flatten().any(|field| field.text == "dependencies") {
        declared.defers_to = Deferral::Any;
    }
    for (kind, table) in PARTS {
        for (name, list) in entries(table)? {
            declared.add(kind, &name.text, lines(list)?)?;
        }
    }
    if let Some(list) = file.get("tool.uv.dev-dependencies") {
        declared.add(Kind::Group, "dev", lines(list)?)?;
    }

    // Build backends that take the lists from files.
    let from_files = |names: Option<&Value>| -> Result<Vec<Line>> {
        let names = names.map_or(Ok(Vec::new()), Value::texts)?.into_iter();
        Ok(requirements_file::read(
            names.map(|name| path.with_file_name("").join(name.text)),
            overlay,
        ))
    };
    declared.base.extend(from_files(file.get("tool.setuptools.dynamic.dependencies.file"))?);
    declared.base.extend(from_files(file.get("tool.hatch.metadata.hooks.requirements_txt.files"))?);
    for (name, table) in entries("tool.setuptools.dynamic.optional-dependencies")? {
        declared.add(Kind::Extra, &name.text, from_files(table.get("file"))?)?;
    }
    for (name, list) in entries("tool.hatch.metadata.hooks.requirements_txt.optional-dependencies")?
    {
        declared.add(Kind::Extra, &name.text, from_files(Some(list))?)?;
    }

    if let Some(table) = file.get("tool.poetry") {
        poetry::read(table, file.get("project.dependencies").is_none(), &mut declared)?;
    }
    Ok(declared)
}

fn lines(list: &Value) -> Result<Vec<Line>> {
    let line = |item: &Value| -> Result<Line> {
        Ok(match item.get("include-group") {
            Some(group) => Line::Group(group.text()?.text),
            None => Line::parse(&item.text()?.text, &item.location),
        })
    };
    list.items().iter().map(line).try_collect()
}
