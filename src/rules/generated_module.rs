//! The module that `compat` generated is missing, lacks an adapter, or was made for another range.

use itertools::Itertools;
use ruff_python_ast::Stmt;
use ruff_text_size::{Ranged, TextRange};
use rustc_hash::FxHashSet;

use super::Context;
use crate::finding::{Finding, Level, Rule};
use crate::packages::Universe;
use crate::project::generated::{DEFAULT_NAME, Imported};
use crate::project::{File, ModuleId, Project};
use crate::source::{Location, shown};
use crate::syntax::{self, Nodes, occurrences};

const REGENERATE: &str = "run `dslcheck compat --write`, and commit the result";
const RESTORE: &str = "commit and ship the module that `dslcheck compat --write` generated with \
                       this code";

pub(super) fn missing_or_stale(context: &Context, rule: Rule) -> Vec<Finding> {
    let project = context.project;
    let mut findings = Vec::new();
    for (id, file) in mentioning_default(project) {
        for imported in unguarded(file.body()).into_iter().flat_map(Imported::all) {
            findings.extend(missing(context, rule, id, &imported));
        }
    }
    for (id, file) in project.files().filter(|(id, _)| is_failing(context, *id)) {
        findings.extend(stale(context, rule, id, file));
    }
    findings
}

pub(super) fn missing_adapters(context: &Context, rule: Rule) -> Vec<Finding> {
    let project = context.project;
    let modules = project.files().filter(|(_, file)| file.is_generated()).collect_vec();
    let mut findings = Vec::new();
    for (module, generated) in modules {
        let bound =
            syntax::bindings(generated.tree.top()).into_iter().map(|(name, _)| name.as_str());
        let bound: FxHashSet<&str> = bound.collect();
        for (id, file) in importers(project, module) {
            let wanted = names_taken(project, id, module).into_iter();
            for (name, range) in wanted.filter(|(name, _)| !bound.contains(name.as_str())) {
                let message = format!("{} has no adapter `{name}`", generated.source.path);
                let symbol = format!("{}.{name}", project[module].name);
                findings.push(finding(
                    context,
                    rule,
                    Location::new(&file.source, range),
                    symbol,
                    message,
                ));
            }
        }
    }
    findings
}

/// The files that were asked about, and may import a generated module by its usual name.
fn mentioning_default(project: &Project) -> impl Iterator<Item = (ModuleId, &File)> {
    project.files().filter(|(_, file)| {
        let mentions = || occurrences(&file.source.text, DEFAULT_NAME).next().is_some();
        file.is_reported && file.is_user && mentions()
    })
}

/// The files that were asked about, and import a module.
fn importers(project: &Project, module: ModuleId) -> impl Iterator<Item = (ModuleId, &File)> {
    let importers = project.importers_of(module).map(|import| import.importer).dedup();
    importers.map(|id| (id, project.file(id))).filter(|(_, file)| file.is_reported)
}

/// The statements that no handler protects from a failed import.
fn unguarded(block: &[Stmt]) -> Vec<&Stmt> {
    let nested = block.iter().flat_map(|statement| {
        let skipped = usize::from(statement.as_try_stmt().is_some_and(|node| node.body.len() == 1));
        let blocks = syntax::blocks(statement).into_iter().skip(skipped);
        blocks.flat_map(unguarded).chain([statement])
    });
    nested.collect()
}

fn finding(
    context: &Context,
    rule: Rule,
    location: Location,
    symbol: String,
    message: String,
) -> Finding {
    Finding {
        symbol,
        environments: context.envs.clone(),
        help: Some(RESTORE.into()),
        ..Finding::new(rule, location, message)
    }
}

fn missing(context: &Context, rule: Rule, id: ModuleId, imported: &Imported) -> Option<Finding> {
    let (project, level) = (context.project, imported.level);
    let path = imported.prefixes().find(|path| path.rsplit('.').next() == Some(DEFAULT_NAME))?;
    if project.imported(id, level, path).is_some() {
        return None;
    }
    let file = project.file(id);
    // A package that is not in the project is another distribution's business.
    let folder = match path.strip_suffix(DEFAULT_NAME)? {
        "" if level == 0 => file.path.with_file_name(""),
        package => project.path(project.imported(id, level, package)?),
    };
    let expected = folder.join(format!("{DEFAULT_NAME}.py"));
    let location = Location::new(&file.source, imported.range);
    let report = |message| finding(context, rule, location, DEFAULT_NAME.into(), message);
    Some(if expected.is_file() {
        let message = format!("git ignores {}, so it was not checked", shown(&expected));
        Finding { level: Level::Warning, ..report(message) }
    } else {
        report(format!("the generated module {} does not exist", shown(&expected)))
    })
}

fn is_failing(context: &Context, id: ModuleId) -> bool {
    context.analysis.import_failures.get(&id).is_some_and(|envs| envs.intersects(context.envs))
        && context.project.file(id).is_generated()
}

/// The module raises on purpose in a release that was not in the range when it was generated.
fn stale(context: &Context, rule: Rule, id: ModuleId, file: &File) -> Vec<Finding> {
    let (project, timeline) = (context.project, context.timeline);
    // Where a package itself cannot be imported, that is the cause, and it has its own finding.
    let roots = Universe::packages_of(context.envs).map(|package| timeline.root(package.module()));
    let failing = &context.analysis.import_failures[&id] & context.envs;
    let failures = roots.flat_map(|root| timeline.import_failures(root));
    let envs = failures.fold(failing, |envs, failure| envs - &context.settled(&failure.envs));
    let raises =
        Nodes::of(file.body()).statements.into_iter().find(|statement| statement.is_raise_stmt());
    let (Some(envs), Some(raise)) = (envs.non_empty(), raises) else { return Vec::new() };

    let places = if file.is_reported {
        vec![Location::new(&file.source, raise.range())]
    } else {
        let users = importers(project, id);
        let first_uses = users.filter_map(|(user, file)| {
            Some(Location::new(&file.source, names_taken(project, user, id).first()?.1))
        });
        first_uses.collect()
    };
    let message = format!("{} was generated for another range", file.source.path);
    let report = |location| Finding {
        environments: envs.clone(),
        curable: true,
        label: "importing the module fails".into(),
        help: Some(REGENERATE.into()),
        ..finding(context, rule, location, project[id].name.clone(), message.clone())
    };
    places.into_iter().map(report).collect()
}

/// The names that a file imports from a module, or reads as its attributes.
fn names_taken(project: &Project, user: ModuleId, module: ModuleId) -> Vec<(String, TextRange)> {
    let nodes = Nodes::of(project.file(user).body());
    let (mut taken, mut locals) = (Vec::new(), FxHashSet::default());
    for imported in nodes.statements.iter().flat_map(|statement| Imported::all(statement)) {
        let (owner, name) = imported.path.rsplit_once('.').unwrap_or(("", &imported.path));
        if project.imported(user, imported.level, &imported.path) == Some(module) {
            locals.insert(imported.local);
        } else if name != "*" && project.imported(user, imported.level, owner) == Some(module) {
            taken.push((name.to_string(), imported.range));
        }
    }
    let attributes = nodes.expressions.iter().filter_map(|part| part.as_attribute_expr());
    let read = attributes.filter(|node| {
        let owner = node.value.as_name_expr();
        node.ctx.is_load()
            && !node.attr.starts_with("__")
            && owner.is_some_and(|owner| locals.contains(owner.id.as_str()))
    });
    taken.extend(read.map(|node| (node.attr.to_string(), node.range)));
    taken
}
