//! What setuptools puts into a wheel, by `pyproject.toml`, `setup.cfg` and the literals in
//! `setup.py`.

use std::path::{Path, PathBuf};

use globset::Glob;
use itertools::Itertools;
use ruff_python_ast::{Expr, ExprCall};
use toml::Value;

use super::{Shipped, lookup, strings};
use crate::disk::read_source;
use crate::range::setup_cfg_values;
use crate::source::absolute;
use crate::syntax::{self, Nodes};

pub(super) struct Setuptools {
    folder: PathBuf,
    packages: Packages,
    /// Dotted names with their folders. The empty name is where top-level packages are.
    package_dirs: Vec<(String, String)>,
    /// Single modules, by their dotted names.
    modules: Vec<String>,
}

enum Packages {
    /// Nothing is said, so setuptools discovers what there is.
    Automatic,
    Listed(Vec<String>),
    Found(Search),
    /// `setup.py` works them out when it runs.
    Computed,
}

/// The arguments of `find_packages`.
struct Search {
    include: Vec<String>,
    exclude: Vec<String>,
    takes_namespaces: bool,
}

impl Setuptools {
    /// Each later file has the last word on what it mentions.
    pub(super) fn read(folder: &Path, pyproject: &Value) -> Self {
        let mut settings = Self {
            folder: folder.into(),
            packages: Packages::Automatic,
            package_dirs: Vec::new(),
            modules: Vec::new(),
        };
        settings.read_setup_cfg();
        if folder.join("setup.py").is_file() && settings.read_setup_py().is_none() {
            settings.packages = Packages::Computed;
        }
        settings.read_pyproject(pyproject);
        settings
    }

    fn read_pyproject(&mut self, pyproject: &Value) {
        let option = |key: &str| lookup(pyproject, &format!("tool.setuptools.{key}"));
        let folders = option("package-dir").and_then(Value::as_table).into_iter().flatten();
        self.package_dirs.extend(
            folders.filter_map(|(name, folder)| Some((name.clone(), folder.as_str()?.into()))),
        );
        self.modules.extend(strings(option("py-modules")));
        if let Some(find) = option("packages.find") {
            self.search_in(strings(find.get("where")));
            self.packages = Packages::Found(Search {
                include: strings(find.get("include")),
                exclude: strings(find.get("exclude")),
                takes_namespaces: find.get("namespaces").and_then(Value::as_bool).unwrap_or(true),
            });
        } else if let Some(names) = option("packages") {
            self.packages = Packages::Listed(strings(Some(names)));
        }
    }

    fn read_setup_cfg(&mut self) {
        let Ok(source) = read_source(&self.folder.join("setup.cfg")) else { return };
        let values = setup_cfg_values(&source);
        let list = |key: &str| {
            let items = values.get(key).into_iter().flatten().flat_map(|line| line.split(','));
            items.map(|item| item.trim().to_string()).filter(|item| !item.is_empty()).collect_vec()
        };
        let folders = list("options.package_dir");
        let folders = folders.iter().filter_map(|line| line.split_once('='));
        self.package_dirs
            .extend(folders.map(|(name, folder)| (name.trim().into(), folder.trim().into())));
        self.modules.extend(list("options.py_modules"));
        let packages = list("options.packages");
        match packages.first().map(String::as_str) {
            None => {}
            Some(finder @ ("find:" | "find_namespace:")) => {
                self.search_in(list("options.packages.find.where"));
                self.packages = Packages::Found(Search {
                    include: list("options.packages.find.include"),
                    exclude: list("options.packages.find.exclude"),
                    takes_namespaces: finder != "find:",
                });
            }
            Some(_) => self.packages = Packages::Listed(packages),
        }
    }

    /// `None` if what the script ships is not written out in its call of `setup`.
    fn read_setup_py(&mut self) -> Option<()> {
        let (text, _) = syntax::read(&self.folder.join("setup.py"));
        let script = syntax::parse(&text).ok()?;
        let calls = Nodes::of(&script).expressions.into_iter().filter_map(Expr::as_call_expr);
        let setup = calls.filter(|call| called_name(call) == "setup").exactly_one().ok()?;
        if setup.arguments.keywords.iter().any(|keyword| keyword.arg.is_none()) {
            return None;
        }
        let option = |name| setup.arguments.find_keyword(name).map(|keyword| &keyword.value);
        if let Some(folders) = option("package_dir") {
            for item in &folders.as_dict_expr()?.items {
                self.package_dirs.push((literal(item.key.as_ref()?)?, literal(&item.value)?));
            }
        }
        self.modules.extend(literals(option("py_modules"))?);
        match option("packages") {
            None => {}
            Some(Expr::Call(find)) => {
                let takes_namespaces = match called_name(find) {
                    "find_packages" => false,
                    "find_namespace_packages" => true,
                    _ => return None,
                };
                let argument = |name, at| literals(find.arguments.find_argument_value(name, at));
                self.search_in(argument("where", 0)?);
                let (exclude, include) = (argument("exclude", 1)?, argument("include", 2)?);
                self.packages = Packages::Found(Search { include, exclude, takes_namespaces });
            }
            names => self.packages = Packages::Listed(literals(names)?),
        }
        Some(())
    }

    /// The folders that are searched hold top-level packages, unless they were given a name.
    fn search_in(&mut self, folders: Vec<String>) {
        let unnamed = folders.into_iter().map(|folder| (String::new(), folder));
        self.package_dirs.splice(..0, unnamed);
    }

    pub(super) fn ships(&self, file: &Path) -> Shipped {
        let Some((base, package)) = self.package_of(file) else { return Shipped::No };
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        if self.modules.contains(&format!("{package}.{stem}").trim_start_matches('.').to_string()) {
            return Shipped::Yes(file.into());
        }
        let is_shipped = match &self.packages {
            Packages::Computed => return Shipped::Unknown,
            Packages::Automatic if !self.modules.is_empty() => false,
            // A lone module at the top is discovered, but a private one beside it is not.
            Packages::Automatic if package.is_empty() => return Shipped::Yes(file.into()),
            Packages::Automatic => true,
            Packages::Listed(names) => names.contains(&package),
            Packages::Found(search) => !package.is_empty() && search.finds(&package, &base, file),
        };
        if is_shipped { Shipped::Yes(base) } else { Shipped::No }
    }

    /// The innermost of the mapped folders around a file, and the dotted name of its package.
    fn package_of(&self, file: &Path) -> Option<(PathBuf, String)> {
        let default = [(String::new(), String::new())];
        let has_top = self.package_dirs.iter().any(|(name, _)| name.is_empty());
        let mapped = default.iter().filter(|_| !has_top).chain(&self.package_dirs);
        let mapped = mapped.map(|(name, folder)| (absolute(&self.folder.join(folder)), name));
        let around = mapped.filter(|(folder, _)| file.starts_with(folder));
        let (base, name) = around.max_by_key(|(folder, _)| folder.components().count())?;
        let inner =
            file.parent()?.strip_prefix(&base).ok()?.iter().map(|part| part.to_string_lossy());
        let package =
            [name.into()].into_iter().chain(inner).filter(|part| !part.is_empty()).join(".");
        Some((base, package))
    }
}

impl Search {
    fn finds(&self, package: &str, base: &Path, file: &Path) -> bool {
        let matches = |patterns: &[String]| {
            let mut globs = patterns.iter().filter_map(|pattern| Glob::new(pattern).ok());
            globs.any(|glob| glob.compile_matcher().is_match(package))
        };
        let mut folders = file.ancestors().skip(1).take_while(|folder| *folder != base);
        (self.takes_namespaces || folders.all(|folder| folder.join("__init__.py").is_file()))
            && (self.include.is_empty() || matches(&self.include))
            && !matches(&self.exclude)
    }
}

fn called_name(call: &ExprCall) -> &str {
    match &*call.func {
        Expr::Name(name) => &name.id,
        Expr::Attribute(node) => &node.attr,
        _ => "",
    }
}

fn literal(expression: &Expr) -> Option<String> {
    Some(expression.as_string_literal_expr()?.value.to_str().into())
}

/// The strings of an argument, which may be absent. `None` if they are computed.
fn literals(argument: Option<&Expr>) -> Option<Vec<String>> {
    let items = match argument {
        None => &[][..],
        Some(Expr::List(list)) => &list.elts,
        Some(Expr::Tuple(tuple)) => &tuple.elts,
        Some(single) => std::slice::from_ref(single),
    };
    items.iter().map(literal).collect()
}
