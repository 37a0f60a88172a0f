//! The ways in which the installed files of a package differ from what its wheels say.

use itertools::Itertools;

use super::wheels::{File, Wheels, flavor_of, is_code};
use super::{Distribution, text_of};
use crate::packages::Package;
use crate::source::{Location, Source, shown};

#[derive(Clone)]
pub(crate) struct Fault {
    pub(crate) message: String,
    pub(crate) location: Location,
    /// Otherwise the files are ones that an import does not read.
    pub(crate) is_harmful: bool,
}

/// Another module of the package's name, which Python finds first.
pub(super) struct Shadow<'a> {
    pub(super) fault: Fault,
    pub(super) owner: Option<&'a Distribution>,
}

type Files<'a> = Vec<(&'a String, &'a File)>;

impl Fault {
    fn new(location: &Location, message: String) -> Self {
        Self { message, location: location.clone(), is_harmful: true }
    }

    /// `files` must not be empty.
    fn at_first(files: &Files, message: String) -> Self {
        Self::new(&files[0].1.claims[0].1.location, message)
    }
}

impl Wheels<'_> {
    /// Causes come before their effects. `installed` is all that the environment holds.
    pub(super) fn faults(&self, installed: &[Distribution]) -> Vec<Fault> {
        let mixed_releases = self.mixed_releases();
        // Copies from different releases differ as a matter of course.
        let overwritten = self.overwritten().filter(|_| mixed_releases.is_none());
        let faults = [
            mixed_releases,
            self.absent_wheels(installed),
            self.lost_path(),
            self.missing(true),
            overwritten,
            self.altered(),
            self.missing(false),
        ];
        faults.into_iter().flatten().collect()
    }

    fn select(&self, wanted: impl Fn(&str, &File) -> bool) -> Files<'_> {
        self.files.iter().filter(|(path, file)| wanted(path, file)).collect()
    }

    /// Such as `a/b.py and 3 more files of NAME 4.5.2`.
    fn named_files(&self, files: &Files) -> String {
        let owners = files.iter().flat_map(|(_, file)| &file.claims).map(|(by, _)| *by);
        let owners = owners.sorted().dedup().map(|index| self.all[index].release()).join(" and ");
        match files.len() - 1 {
            0 => format!("{} of {owners}", files[0].0),
            1 => format!("{} and 1 more file of {owners}", files[0].0),
            more => format!("{} and {more} more files of {owners}", files[0].0),
        }
    }

    fn mixed_releases(&self) -> Option<Fault> {
        let expected = self.named().unwrap_or(self.all[0]);
        let odd = self.all.iter().find(|it| it.public_version() != expected.public_version())?;
        let all = self.all.iter().map(|wheel| wheel.release()).join(", ");
        let message = format!("the wheels of {} are of different releases: {all}", self.package);
        Some(Fault::new(&odd.version_location(), message))
    }

    /// One flavor can stand in for another, and for the wheel whose files it would overwrite.
    fn absent_wheels(&self, installed: &[Distribution]) -> Option<Fault> {
        let has_flavor = self.all.iter().any(|wheel| flavor_of(&wheel.name).is_some());
        let is_whole = self.loaded().is_some_and(|(it, _)| flavor_of(&self.all[it].name).is_some());
        let is_absent = |name: &String| {
            !(is_whole || has_flavor && flavor_of(name).is_some())
                && installed.iter().all(|other| Package::normalize(&other.name) != *name)
        };
        let lacking = self.all.iter().map(|wheel| {
            (wheel, wheel.parts_required(self.package, false).into_iter().filter(is_absent))
        });
        let (wheel, names) = lacking
            .map(|(wheel, mut names)| (wheel, names.join(" and ")))
            .find(|(_, names)| !names.is_empty())?;
        let message = format!("{} needs {names}, which is not installed", wheel.release());
        Some(Fault::new(&wheel.version_location(), message))
    }

    /// The module lies in a folder of its own, which a `.pth` file puts on Python's path.
    fn lost_path(&self) -> Option<Fault> {
        let module = self.package.module();
        let recorded = self.select(|path, _| is_path_file(path));
        let lost = self.select(|path, file| is_path_file(path) && file.holders.is_none());
        if let Some((path, _)) = lost.first() {
            let effect = if lost.len() < recorded.len() {
                String::new()
            } else {
                format!(", so `import {module}` fails")
            };
            return Some(Fault::at_first(&lost, format!("{path} is missing{effect}")));
        }
        let (loaded, folder) = self.loaded()?;
        (recorded.is_empty() && !folder.is_empty() && self.named().is_none()).then(|| {
            let message = format!(
                "{} is not installed, and only its .pth file lets `import {module}` find {folder}",
                self.package
            );
            Fault::new(&self.all[loaded].version_location(), message)
        })
    }

    fn missing(&self, of_code: bool) -> Option<Fault> {
        let files = self.select(|path, file| {
            file.holders.is_none() && !is_path_file(path) && is_code(path) == of_code
        });
        let verb = if files.get(1).is_some() { "are" } else { "is" };
        files.first()?;
        let message = format!("{} {verb} missing", self.named_files(&files));
        Some(Fault { is_harmful: of_code, ..Fault::at_first(&files, message) })
    }

    pub(super) fn altered(&self) -> Option<Fault> {
        let files = self.select(|_, file| file.holders.as_ref().is_some_and(Vec::is_empty));
        let verb = if files.get(1).is_some() { "were" } else { "was" };
        files.first()?;
        let message = format!("{} {verb} changed after the install", self.named_files(&files));
        Some(Fault::at_first(&files, message))
    }

    /// A flavor's wheel is meant to overwrite every file that it shares with another.
    fn overwritten(&self) -> Option<Fault> {
        let contested = self.select(|_, file| {
            file.holders.as_ref().is_some_and(|it| !it.is_empty() && it.len() < file.claims.len())
        });
        let has_lost = |file: &File, wheel: usize| {
            file.claims.iter().any(|(by, _)| *by == wheel)
                && !file.holders.iter().flatten().contains(&wheel)
        };
        let (wheel, lost) = (0..self.all.len())
            .filter(|index| flavor_of(&self.all[*index].name).is_some())
            .map(|index| {
                let lost = contested.iter().copied().filter(|(_, file)| has_lost(file, index));
                (self.all[index], lost.collect_vec())
            })
            .find(|(_, lost)| !lost.is_empty())?;
        let winner = self.all[*lost[0].1.holders.as_ref()?.first()?];
        let (count, total, name) = (lost.len(), contested.len(), &wheel.name);
        let message = if count < total {
            format!(
                "the install mixes two flavors: of {total} files that differ, {count} are from {} \
                 and the others from {name}",
                winner.name
            )
        } else {
            format!("{} has overwritten {name}, in all {total} files that differ", winner.name)
        };
        Some(Fault::at_first(&lost, message))
    }

    pub(super) fn shadow<'d>(&self, installed: &'d [Distribution]) -> Option<Shadow<'d>> {
        self.loaded().filter(|(_, folder)| !folder.is_empty())?;
        // A `.pth` file that names a folder adds it last. One that runs code puts it first.
        let texts = self.files.keys().filter(|path| is_path_file(path));
        let mut texts = texts.filter_map(|path| text_of(&self.site().join(path)));
        if texts.any(|text| text.contains("sys.path.insert")) {
            return None;
        }
        let module = self.package.module();
        let names = [format!("{module}/__init__.py"), format!("{module}.py")];
        let name = names.into_iter().find(|name| self.site().join(name).is_file())?;
        let mut neighbours = installed.iter().filter(|other| other.site == self.site());
        let owner = neighbours.find(|it| it.recorded().is_some_and(|all| all.contains(&name)));
        let location = owner.map_or_else(
            || Location::at(&Source::new(shown(&self.site().join(&name)), String::new()), 0..0),
            Distribution::version_location,
        );
        let whose = owner.map(|owner| format!(" of {}", owner.release())).unwrap_or_default();
        let message =
            format!("`import {module}` finds {name}{whose}, which hides {}", self.package);
        Some(Shadow { fault: Fault::new(&location, message), owner })
    }
}

fn is_path_file(path: &str) -> bool {
    !path.contains('/') && path.as_bytes().ends_with(b".pth")
}
