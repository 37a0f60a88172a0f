//! A generated module, and which adapters it holds.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;
use ruff_python_ast::{Stmt, StmtFunctionDef};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::render::{self, LOWERING};
use super::{Adapter, Resolved, hand_edits};
use crate::check::Checked;
use crate::compat::coverage::Coverage;
use crate::compat::files::foreign_owner;
use crate::compat::imports::split_last;
use crate::compat::reliance::Reliance;
use crate::packages::Package;
use crate::project::File;
use crate::project::generated::MARK;
use crate::snapshots::{Kind, Parameter};
use crate::source::shown;
use crate::syntax::{self, Nodes};

/// The names that the module's own code has a use for.
const RESERVED: [&str; 5] = ["version", "inspect", "cutlass", "Any", "Callable"];

pub(in crate::compat) struct Generated {
    path: PathBuf,
    /// Sorted by name.
    adapters: Vec<Adapter>,
    /// The text that the project has now, if it has the file.
    text: Option<String>,
    /// The comments above the docstring, such as a licence that a hook adds to every file.
    header: String,
    /// Why the file must stay as it is, if there is a reason.
    frozen: Option<String>,
    is_on_disk: bool,
}

impl Generated {
    /// The module at this path, which is empty if the project has none there.
    pub(in crate::compat) fn at(checked: &Checked, path: &Path) -> Self {
        let mut files = checked.project.files().map(|(_, file)| file);
        let found = files.find(|file| file.path == path);
        let file = found.filter(|file| file.is_generated());
        let is_broken =
            found.is_some_and(|file| file.source.text.contains(MARK) && !file.tree.is_valid());
        let edit = file.and_then(|file| hand_edits::first(checked, file));
        let frozen = foreign_owner(checked, path)
            .or(edit.map(|line| format!("its line {line} was edited by hand")))
            .or(is_broken.then(|| "it does not parse".into()));
        let header = file.map(|file| &file.source.text[..file.body()[0].start().into()]);
        Self {
            path: path.into(),
            adapters: file
                .into_iter()
                .flat_map(blocks)
                .map(|(adapter, _)| adapter)
                .sorted_by(|a, b| a.name.cmp(&b.name))
                .collect(),
            text: file.map(|file| file.source.text.clone()),
            header: header.unwrap_or("").into(),
            frozen,
            is_on_disk: file.is_some(),
        }
    }

    pub(in crate::compat) fn frozen(&self) -> Option<&str> {
        self.frozen.as_deref()
    }

    pub(in crate::compat) fn is_empty(&self) -> bool {
        self.adapters.is_empty()
    }

    pub(in crate::compat) fn is_on_disk(&self) -> bool {
        self.is_on_disk
    }

    pub(in crate::compat) fn adapts(&self, package: Package) -> bool {
        self.adapters.iter().any(|adapter| Package::from_path(&adapter.path) == Some(package))
    }

    /// The module's path and text, if it is on disk but was not read because git ignores it.
    pub(in crate::compat) fn overlooked(&self) -> Option<(PathBuf, String)> {
        let is_unread = self.text.is_none() && self.frozen.is_none();
        let (text, _) = is_unread.then(|| syntax::read(&self.path))?;
        text.contains(MARK).then(|| (self.path.clone(), text))
    }

    /// Drops the adapters that nothing uses, and says so. If one of the others cannot serve the
    /// range, the module stays as it is, and the check reports where it fails.
    pub(in crate::compat) fn prune(
        &mut self,
        reliance: &Reliance,
        coverage: &Coverage,
    ) -> Vec<String> {
        let checked = reliance.checked;
        let Some((module, _)) = checked.project.files().find(|(_, file)| file.path == self.path)
        else {
            return Vec::new();
        };
        let is_used = |adapter: &Adapter| reliance.is_used_elsewhere(module, &adapter.name);
        let (used, unused): (Vec<_>, Vec<_>) = self.adapters.iter().cloned().partition(is_used);
        let unfit = used.iter().find_map(|adapter| {
            let why = adapter.resolve(checked, coverage).err()?;
            Some(format!("its adapter `{}` cannot serve this range: {why}", adapter.name))
        });
        self.frozen = self.frozen.take().or(unfit);
        if let Some(why) = &self.frozen {
            return vec![format!("{} is left as it is, because {why}.", shown(&self.path))];
        }
        self.adapters = used;
        let removal = |adapter: &Adapter| {
            format!("The adapter `{}` is no longer used, and was removed.", adapter.name)
        };
        let mut remarks = unused.iter().map(removal).collect_vec();
        if self.adapters.is_empty() && self.text.is_some() {
            remarks.push(format!("{} has no adapter left, and can be deleted.", shown(&self.path)));
        }
        remarks
    }

    /// Names the adapters that have only one way left to work.
    pub(in crate::compat) fn needless(
        &self,
        checked: &Checked,
        coverage: &Coverage,
    ) -> Vec<String> {
        let remark = |adapter: &Adapter| {
            let direct = match adapter.resolve(checked, coverage).ok()? {
                Resolved::Chain(chain) => {
                    checked.timeline[chain.into_iter().exactly_one().ok()?].path.clone()
                }
                Resolved::Call(branches) => {
                    let only = branches.into_iter().exactly_one().ok()?;
                    let is_direct = checked.timeline[only.callee].path == adapter.path;
                    is_direct
                        .then(|| format!("{}({})", adapter.path, only.parameters().join(", ")))?
                }
            };
            Some(format!(
                "The adapter `{}` is no longer needed: `{direct}` works in the whole range.",
                adapter.name
            ))
        };
        self.adapters.iter().filter(|_| self.is_on_disk).filter_map(remark).collect()
    }

    /// Returns the adapter's name.
    pub(in crate::compat) fn add(&mut self, mut new: Adapter) -> String {
        if let Some(known) = self
            .adapters
            .iter_mut()
            .find(|known| known.path == new.path && known.parameters == new.parameters)
        {
            known.lowers |= new.lowers;
            return known.name.clone();
        }
        let (owner, last) = split_last(&new.path);
        let last = last.trim_start_matches('_');
        let choices = [last.to_string(), format!("{}_{last}", split_last(owner).1)]
            .into_iter()
            .chain((2..).map(|n| format!("{last}_{n}")));
        let is_free = |name: &String| {
            self.adapters.iter().all(|known| known.name != *name)
                && !RESERVED.contains(&name.as_str())
        };
        new.name = choices.into_iter().find(is_free).unwrap_or_default();
        let name = new.name.clone();
        self.adapters.insert(self.adapters.partition_point(|known| known.name < name), new);
        name
    }

    /// The module's path and text, if that is not what the project has.
    pub(in crate::compat) fn refresh(
        &mut self,
        checked: &Checked,
        coverage: &Coverage,
    ) -> Result<Option<(PathBuf, String)>> {
        if self.frozen.is_some() || self.text.is_none() && self.adapters.is_empty() {
            return Ok(None);
        } else if self.text.is_none() && self.path.symlink_metadata().is_ok() {
            bail!(
                "{} was not generated by dslcheck, so it is left alone; name another file with \
                 --output",
                shown(&self.path)
            );
        }
        let resolved = self.adapters.iter().map(|adapter| {
            let resolved = adapter.resolve(checked, coverage).map_err(|why| {
                anyhow!(
                    "the adapter `{}` in {} cannot serve this range: {why}",
                    adapter.name,
                    shown(&self.path)
                )
            });
            resolved.map(|resolved| (adapter, resolved))
        });
        let text = render::module(checked, &resolved.collect::<Result<Vec<_>>>()?);
        // Git may have checked it out with CRLF, and a formatter may have laid it out anew.
        let has_crlf = self.text.as_ref().is_some_and(|old| old.contains("\r\n"));
        let text = self.header.clone() + &if has_crlf { text.replace('\n', "\r\n") } else { text };
        if self.text.as_ref().is_some_and(|old| hand_edits::is_same_but_for_layout(old, &text)) {
            return Ok(None);
        }
        Ok(Some((self.path.clone(), self.text.insert(text).clone())))
    }
}

/// The adapters in a file, each with its statement. The comment above one starts with the name
/// that it stands for.
pub(super) fn blocks(file: &File) -> Vec<(Adapter, &Stmt)> {
    let (text, body) = (&file.source.text, file.body());
    let starts = [TextSize::default()].into_iter().chain(body.iter().map(Ranged::end));
    let adapters = body.iter().zip(starts).filter_map(|(statement, start)| {
        let path = text[TextRange::new(start, statement.start())]
            .trim_start()
            .strip_prefix("# `")?
            .split('`')
            .next()?;
        let block = std::slice::from_ref(statement);
        let function = Nodes::of(block).statements.into_iter().find_map(Stmt::as_function_def_stmt);
        let name = syntax::bindings(block)
            .into_iter()
            .map(|(name, _)| name)
            .find(|name| !name.starts_with('_'))?;
        let is_lowering = |function: &StmtFunctionDef| {
            function
                .decorator_list
                .iter()
                .any(|decorator| text[decorator.expression.range()] == *LOWERING)
        };
        let parameters = function.map(|function| read_parameters(function, text));
        Package::from_path(path)?;
        let adapter = Adapter {
            name: name.to_string(),
            path: path.into(),
            parameters,
            lowers: function.is_some_and(is_lowering),
        };
        Some((adapter, statement))
    });
    adapters.collect()
}

fn read_parameters(function: &StmtFunctionDef, text: &str) -> Vec<Parameter> {
    let lists = [
        (&function.parameters.args, Kind::PositionalOrKeyword),
        (&function.parameters.kwonlyargs, Kind::KeywordOnly),
    ];
    let parameters = lists.into_iter().flat_map(|(list, kind)| {
        list.iter().map(move |parameter| Parameter {
            name: parameter.name().as_str().into(),
            kind,
            default: parameter
                .default()
                .map(|default| text[default.range()].replace('"', "'").into()),
            annotation: None,
        })
    });
    parameters.collect()
}
