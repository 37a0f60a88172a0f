//! `history`: what a name was in each release.

use itertools::Itertools;
use serde::Serialize;

use super::differences::Differences;
use super::form::{Form, Nature, absence, holding, spelled, viewpoint};
use super::lookup::{UnknownName, find, near_matches, parts};
use super::names::preference;
use crate::api::{SymbolId, Timeline};
use crate::packages::{Build, EnvSet, Flavor, Package, PerEnv, add_to, covered};
use crate::range::describe_releases;
use crate::snapshots::EnumMembers;

/// How many things of one bare name are told in full.
const STORY_LIMIT: usize = 4;

#[derive(Serialize)]
pub(crate) struct History {
    pub(crate) matches: Vec<NameHistory>,
    /// Less likely meanings of the name.
    pub(crate) other_matches: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct NameHistory {
    pub(crate) symbol: String,
    pub(crate) package: &'static str,
    pub(crate) eras: Vec<Era>,
    /// The modules that hold its definition.
    pub(crate) defined_in: Vec<Placed>,
    /// Other spellings, and successors.
    pub(crate) other_names: Vec<Placed>,
}

/// Releases that follow each other, in which the name is the same.
#[derive(Serialize)]
pub(crate) struct Era {
    #[serde(flatten)]
    pub(crate) extent: Extent,
    #[serde(flatten)]
    pub(crate) presence: Presence,
    /// How it differs from the last era that had the name.
    pub(crate) changes: Vec<String>,
}

#[derive(Default, PartialEq, Serialize)]
pub(crate) struct Presence {
    /// `None` if the snapshot cannot tell.
    pub(crate) exists: Option<bool>,
    pub(crate) kind: Option<Nature>,
    pub(crate) signatures: Vec<String>,
    pub(crate) value: Option<String>,
    pub(crate) deprecated: bool,
    /// What to write instead, where it is absent or deprecated.
    pub(crate) replacement: Option<String>,
    pub(crate) notes: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct Placed {
    pub(crate) name: String,
    #[serde(flatten)]
    pub(crate) extent: Extent,
}

#[derive(Serialize)]
pub(crate) struct Extent {
    /// In words.
    pub(crate) releases: String,
    builds: Vec<BuildName>,
}

#[derive(Serialize)]
struct BuildName {
    version: String,
    flavor: Option<&'static str>,
}

impl History {
    pub(crate) fn of(
        timeline: &Timeline,
        name: &str,
        prereleases: bool,
    ) -> Result<Self, UnknownName> {
        let parts = parts(name);
        let found = find(timeline, &parts);
        let Some(best) = found.first() else {
            return Err(UnknownName { name: name.into(), near: near_matches(timeline, &parts) });
        };
        // `cute.make_layout` means the nearest `cute`, but `fmax` alone may mean any.
        let depth = |id: &SymbolId| timeline[*id].path.matches('.').count();
        let told = found.iter().take(STORY_LIMIT);
        let told = told.take_while(|id| parts.len() == 1 || depth(id) == depth(best)).count();
        Ok(Self {
            matches: found[..told]
                .iter()
                .map(|id| HistoryReader::new(timeline, *id, prereleases).history())
                .collect(),
            other_matches: found[told..].iter().map(|id| timeline[*id].path.clone()).collect(),
        })
    }
}

struct HistoryReader<'a> {
    timeline: &'a Timeline,
    id: SymbolId,
    package: Package,
    /// The builds to tell of, each with where to look at it.
    builds: Vec<(&'a Build, EnvSet)>,
    /// Other names, each with where it exists.
    others: Vec<(String, EnvSet)>,
}

impl<'a> HistoryReader<'a> {
    fn new(timeline: &'a Timeline, id: SymbolId, prereleases: bool) -> Self {
        let (symbol, package) = (&timeline[id], timeline[id].package());
        let builds = timeline.universe().builds(package).iter();
        let mut builds =
            builds.map(|build| (build, viewpoint(timeline, package, build))).collect_vec();
        let is_final = |build: &Build| !build.version.any_prerelease();
        let known = covered(&symbol.raises) | &symbol.present;
        if !prereleases && builds.iter().any(|(build, at)| is_final(build) && known.intersects(at))
        {
            builds.retain(|(build, _)| is_final(build));
        }
        let others = timeline.replacements(id).map(|other| (other.path, other.available));
        let others = others.filter(|(path, _)| *path != symbol.path);
        let others = others.unique_by(|(path, _)| path.clone()).collect();
        Self { timeline, id, package, builds, others }
    }

    fn history(&self) -> NameHistory {
        let symbol = &self.timeline[self.id];
        let mut homes: PerEnv<&str> = Vec::new();
        for (_, at) in &self.builds {
            let key = Form::of(self.timeline, self.id, at).and_then(|form| form.definition);
            if let Some(module) = key.and_then(|key| key.split(':').next()) {
                add_to(&mut homes, at.clone(), module);
            }
        }
        // A thing that never left the module which it is spelled with has nothing to tell here.
        let own_module = self.timeline.module_of(self.id).0;
        let is_plain =
            homes.iter().all(|(_, home)| [&own_module, &symbol.path].iter().any(|own| own == home));
        homes.retain(|(_, home)| !is_plain && !home.starts_with('<'));
        // The name at a definition is told already, and one of the DSL's has another timeline.
        let is_news = |path: &str| {
            let is_definition = |(_, home): &(_, &str)| path == format!("{home}.{}", symbol.name());
            Package::from_path(path) == Some(self.package) && !homes.iter().any(is_definition)
        };
        let others = self.others.iter().filter(|(path, _)| is_news(path));
        let others = others.sorted_by_key(|(path, _)| preference(path));
        NameHistory {
            symbol: symbol.path.clone(),
            package: self.package.name(),
            eras: self.eras(),
            defined_in: homes.iter().filter_map(|(envs, home)| self.placed(home, envs)).collect(),
            other_names: others.filter_map(|(path, envs)| self.placed(path, envs)).collect(),
        }
    }

    fn eras(&self) -> Vec<Era> {
        // Each with its environments, and the number of the last release in it.
        let mut eras: Vec<(Presence, EnvSet, usize)> = Vec::new();
        for (number, release) in self.builds.chunk_by(|a, b| a.0.version == b.0.version).enumerate()
        {
            for (_, at) in release {
                let presence = self.presence(at);
                match eras.iter_mut().find(|era| era.2 + 1 >= number && era.0 == presence) {
                    Some((_, envs, last)) => (*envs, *last) = (&*envs | at, number),
                    None => eras.push((presence, at.clone(), number)),
                }
            }
        }
        let mut previous: Option<Form> = None;
        let era = |(presence, envs, _)| {
            let form = Form::of(self.timeline, self.id, &envs);
            let pair = previous.as_ref().zip(form.as_ref());
            // Values and overloads are shown whole, and need no second telling.
            let pair = pair.filter(|(_, new)| new.value.is_none() && new.signatures.len() < 2);
            let changes = pair.map(|(old, new)| Differences::between(old, new).into_words());
            previous = form.or(previous.take());
            Era { extent: self.extent(&envs), presence, changes: changes.unwrap_or_default() }
        };
        eras.into_iter().map(era).collect()
    }

    fn presence(&self, at: &EnvSet) -> Presence {
        let timeline = self.timeline;
        let Some(form) = Form::of(timeline, self.id, at) else { return self.gap(at) };
        let successor = form.deprecation.and_then(|deprecation| deprecation.replacement.as_ref());
        Presence {
            exists: Some(true),
            kind: Some(form.nature),
            signatures: form.signatures.iter().map(spelled).collect(),
            value: form.value.map(String::from),
            deprecated: form.deprecation.is_some(),
            replacement: successor.map(ToString::to_string),
            notes: notes(&form),
        }
    }

    /// A build without the name, or with nothing known about it.
    fn gap(&self, at: &EnvSet) -> Presence {
        let timeline = self.timeline;
        let mut ancestry = timeline.ancestry(self.id);
        let Some(missing) = ancestry.find(|id| absence(timeline, *id).intersects(at)) else {
            return Presence::default();
        };
        let path = &timeline[missing].path;
        let note = match holding(&timeline[missing].raises, at) {
            Some(exception) => Some(format!("importing `{path}` raises {exception}")),
            None => (missing != self.id).then(|| format!("there is no `{path}`")),
        };
        let other = self.others.iter().find(|(_, available)| available.intersects(at));
        Presence {
            exists: Some(false),
            replacement: other.map(|(path, _)| path.clone()),
            notes: note.into_iter().collect(),
            ..Presence::default()
        }
    }

    fn placed(&self, name: &str, envs: &EnvSet) -> Option<Placed> {
        let extent = self.extent(envs);
        (!extent.builds.is_empty()).then(|| Placed { name: name.into(), extent })
    }

    fn extent(&self, envs: &EnvSet) -> Extent {
        let all = EnvSet::union_of(self.builds.iter().map(|(_, at)| at));
        let builds = self.builds.iter().filter(|(_, at)| at.intersects(envs));
        let name = |(build, _): &(&Build, EnvSet)| BuildName {
            version: build.version.to_string(),
            flavor: build.flavor.map(Flavor::name),
        };
        Extent {
            releases: describe_releases(
                self.timeline.universe(),
                self.package,
                &(envs & &all),
                &all,
            ),
            builds: builds.map(name).collect(),
        }
    }
}

/// What a signature does not show.
fn notes(form: &Form) -> Vec<String> {
    let choices = form.choices.iter().map(|choices| {
        let enums = match choices.enum_members {
            EnumMembers::Accepted => "; or an enum",
            EnumMembers::Deprecated => "; an enum is deprecated",
            EnumMembers::Rejected => "; not an enum",
            EnumMembers::Unknown => "",
        };
        format!("`{}` takes '{}'{enums}", choices.parameter, choices.strings.join("', '"))
    });
    let parameters =
        form.deprecated_parameters.iter().map(|name| format!("`{name}` is deprecated"));
    let overloads = form.signatures.iter().positions(|signature| signature.deprecated);
    let overloads = overloads.map(|at| format!("form {} is deprecated", at + 1));
    choices.chain(parameters).chain(overloads).collect()
}
