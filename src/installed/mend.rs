//! The commands that mend a broken install.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::faults::Shadow;
use super::wheels::{Wheels, flavor_of};
use super::{Distribution, editable};
use crate::packages::{Flavor, Package};
use crate::source::{absolute, shown};

#[derive(Clone, Default)]
pub(crate) struct Mend {
    pub(crate) advice: String,
    /// For a shell, in order.
    pub(crate) commands: Vec<String>,
}

/// The tool that changes an environment, with the options that point it there.
enum Installer {
    Uv([String; 2]),
    Pip(Vec<String>),
    Conda(String),
}

impl Wheels<'_> {
    /// To reinstall one wheel would again delete or overwrite files of the others. So all go, and
    /// a flavor comes back in a command of its own, since uv writes wheels side by side.
    pub(super) fn mend(
        &self,
        installed: &[Distribution],
        has_faults: bool,
        shadow: Option<&Shadow>,
    ) -> Mend {
        let tool = Installer::of(self.all[0], installed);
        let mut commands = Vec::new();
        let mut advice = "to mend it, run".to_string();
        match shadow.map(|shadow| shadow.owner) {
            Some(Some(owner)) => commands.push(tool.uninstall(&[&owner.name])),
            Some(None) if has_faults => advice = "move that module away, and run".into(),
            Some(None) => advice = "move that module away".into(),
            None => {}
        }
        if has_faults {
            commands.extend(self.reinstall(&tool));
        }
        Mend { advice, commands }
    }

    fn reinstall(&self, tool: &Installer) -> Vec<String> {
        let names = self.all.iter().map(|wheel| Package::normalize(&wheel.name)).counts();
        let names_in = |round| {
            let left = names.iter().filter(|(_, count)| **count > round);
            left.map(|(name, _)| name.as_str()).sorted().collect_vec()
        };
        if let Installer::Conda(_) = tool {
            return vec![tool.install(&[&["--force-reinstall"], &names_in(0)[..]].concat())];
        }
        // Of two records with one name, pip removes one at a time.
        let most = names.values().copied().max().unwrap_or(1);
        let rounds = if matches!(tool, Installer::Pip(_)) { most } else { 1 };
        let mut commands = (0..rounds).map(|it| tool.uninstall(&names_in(it))).collect_vec();

        let own = self.named();
        let version =
            &own.or(self.loaded().map(|it| self.all[it.0])).unwrap_or(self.all[0]).version;
        let wanted = own.and_then(editable::origin);
        let wanted = wanted.unwrap_or_else(|| vec![format!("{}=={version}", self.package)]);
        let parts = own.map(|wheel| wheel.parts_required(self.package, true));
        let is_one_wheel = parts.as_ref().is_some_and(Vec::is_empty);
        // uv links files to its cache, so a change in place has reached the cache too.
        let is_cache_changed = matches!(tool, Installer::Uv(_)) && self.altered().is_some();
        let install = |is_alone: bool, wanted: &[String]| {
            let options =
                [is_cache_changed.then_some("--no-cache"), is_alone.then_some("--no-deps")];
            let arguments = options.into_iter().flatten().chain(wanted.iter().map(String::as_str));
            tool.install(&arguments.collect_vec())
        };
        commands.push(install(is_one_wheel, &wanted));

        let added = names_in(0).into_iter().filter(|name| {
            flavor_of(name) == Some(Flavor::Cu13)
                && parts.as_ref().is_none_or(|parts| parts.iter().any(|part| part == name))
        });
        let pins = added.map(|name| format!("{name}=={version}"));
        commands.extend(pins.map(|pin| install(true, &[pin])));
        commands
    }
}

impl Installer {
    /// The one that made the install, as far as the environment has it.
    fn of(wheel: &Distribution, installed: &[Distribution]) -> Self {
        let (site, maker) = (absolute(&wheel.site), wheel.installer());
        let Some((prefix, name)) = prefix_of(&site) else {
            // pip cannot uninstall from a folder that `--target` filled.
            return Self::Uv(["--target".into(), shown(&site)]);
        };
        if maker == "conda" {
            return Self::Conda(shown(&absolute(&prefix)));
        }
        let places = [format!("bin/{name}"), "Scripts/python.exe".into(), "python.exe".into()];
        let python = places.iter().map(|it| prefix.join(it)).find(|path| path.is_file());
        let python = python.map_or(name, |path| shown(&path));
        if maker.starts_with("uv") {
            Self::Uv(["--python".into(), python])
        } else if installed.iter().any(|other| other.name == "pip") {
            Self::Pip(vec![python, "-m".into(), "pip".into()])
        } else {
            Self::Pip(vec!["pip".into(), "--python".into(), python])
        }
    }

    fn install(&self, arguments: &[&str]) -> String {
        self.command("install", arguments)
    }

    fn uninstall(&self, names: &[&str]) -> String {
        self.command("uninstall", names)
    }

    fn command(&self, action: &str, arguments: &[&str]) -> String {
        let start = match self {
            Self::Uv([option, place]) => vec!["uv", "pip", action, option, place],
            Self::Conda(prefix) => vec!["conda", action, "-y", "--prefix", prefix],
            Self::Pip(pip) => {
                let confirmation = (action == "uninstall").then_some("-y");
                pip.iter().map(String::as_str).chain([action]).chain(confirmation).collect()
            }
        };
        // Quoting fails only for a NUL, which no path and no text that was read can hold.
        shlex::try_join(start.into_iter().chain(arguments.iter().copied())).unwrap_or_default()
    }
}

/// The environment that a `site-packages` folder belongs to, and the name of its interpreter.
fn prefix_of(site: &Path) -> Option<(PathBuf, String)> {
    let (folder, above) = (site.file_name()?, site.parent()?);
    let name = above.file_name()?.to_str()?;
    if folder != "site-packages" && folder != "dist-packages" {
        None
    } else if name == "Lib" {
        Some((above.parent()?.into(), "python".into()))
    } else {
        name.starts_with("python").then_some((above.parent()?.parent()?.into(), name.into()))
    }
}
