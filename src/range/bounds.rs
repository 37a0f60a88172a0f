//! A floor and a cap, and how they are written into a requirement's list of versions.

use std::sync::LazyLock;

use itertools::Itertools;
use pep440_rs::{Version, VersionSpecifier, VersionSpecifiers};
use regex_lite::Regex;

use crate::packages::{EnvSet, Package, Universe};

/// One comparison, such as `>= 4.5`. Poetry adds `^`, `~` and `=`, and lets `==` be left out.
static CLAUSE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"([<>=!~^]*)([ \t]*)(v?[0-9][\w.*+!-]*)").expect("the pattern is valid")
});

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Bounds {
    /// The oldest release to keep.
    pub(crate) floor: Option<Version>,
    pub(crate) cap: Option<VersionSpecifier>,
}

impl Bounds {
    /// The cap that keeps a release and shuts out the next. `<4.6` also shuts out the pre-releases
    /// of 4.6, and leaves room for a later patch of 4.5.
    pub(crate) fn cap_after(
        universe: &Universe,
        package: Package,
        last: &Version,
    ) -> VersionSpecifier {
        let next = universe.releases(package).find(|known| *known > last);
        match next.map(Version::only_release) {
            Some(limit) if limit > *last && last.only_release() != limit => {
                VersionSpecifier::less_than_version(match limit.release() {
                    [major, minor, 0] => Version::new([major, minor]),
                    _ => limit,
                })
            }
            _ => VersionSpecifier::less_than_equal_version(last.clone()),
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.specifiers().count()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.count() == 0
    }

    pub(crate) fn specifiers(&self) -> impl Iterator<Item = VersionSpecifier> {
        let floor = self.floor.clone().map(VersionSpecifier::greater_than_equal_version);
        floor.into_iter().chain(self.cap.clone())
    }

    pub(crate) fn admits(&self, version: &Version) -> bool {
        self.specifiers().all(|bound| bound.contains(version))
    }

    /// The environments that hold a release which these bounds shut out.
    pub(crate) fn excluded(&self, universe: &Universe, package: Package) -> EnvSet {
        universe.with_builds(package, |build| !self.admits(&build.version))
    }

    /// The bounds that `specifiers` lack. `None` if the two have no known release in common.
    pub(crate) fn missing_from(
        &self,
        specifiers: &VersionSpecifiers,
        universe: &Universe,
        package: Package,
    ) -> Option<Self> {
        let allowed = universe.releases(package).filter(|known| specifiers.contains(known));
        let allowed = allowed.collect_vec();
        allowed.iter().any(|known| self.admits(known)).then(|| Self {
            floor: self.floor.clone().filter(|floor| allowed.iter().any(|known| *known < floor)),
            cap: self.cap.clone().filter(|cap| allowed.iter().any(|known| !cap.contains(known))),
        })
    }

    /// Moves the bounds of a list such as `>= 4.4, < 5`, or adds them. The rest stays as it is.
    pub(crate) fn write_into(&self, list: &str) -> String {
        let indent = &list[..list.len() - list.trim_start().len()];
        let mut list = list.trim_start().to_string();
        if let Some(floor) = &self.floor {
            list = with_compatible_floor(&list, floor)
                .unwrap_or_else(|| with_clause(&list, ">=", floor));
        }
        if let Some(cap) = &self.cap {
            list = with_clause(&list, &cap.operator().to_string(), cap.version());
        }
        format!("{indent}{list}")
    }
}

/// Replaces the clause that faces the same way as `operator`, or else adds one in the list's style.
fn with_clause(list: &str, operator: &str, version: &Version) -> String {
    let clauses = CLAUSE.captures_iter(list).collect_vec();
    let span = |clause: &regex_lite::Captures| clause.get(0).map_or(0..0, |whole| whole.range());
    if let Some(old) = clauses.iter().find(|clause| clause[1].starts_with(&operator[..1])) {
        let (before, after) = (&list[..span(old).start], &list[span(old).end..]);
        return format!("{before}{operator}{}{version}{after}", &old[2]);
    }
    let (Some(first), Some(final_clause)) = (clauses.first(), clauses.last()) else {
        return format!("{operator}{version}");
    };
    let gap = &first[2];
    let separator = match clauses.get(1) {
        Some(second) => &list[span(first).end..span(second).start],
        None if gap.is_empty() => ",",
        None => ", ",
    };
    let added = format!("{operator}{gap}{version}");
    if operator == ">=" && first[1].starts_with(['<', '!']) {
        let (before, after) = list.split_at(span(first).start);
        return format!("{before}{added}{separator}{after}");
    }
    // A bare `4.6.*` means `==4.6.*` only while it stands alone.
    let equals = if clauses.len() == 1 && first[1].is_empty() { "==" } else { "" };
    let (before, after) = list.split_at(span(final_clause).end);
    format!("{equals}{before}{separator}{added}{after}")
}

/// Raises `~=4.5`, `^4.5` or `~4.5` in place, if the cap that it implies stays where it is.
fn with_compatible_floor(list: &str, floor: &Version) -> Option<String> {
    let clause = CLAUSE.captures_iter(list).find(|clause| clause[1].starts_with(['~', '^']))?;
    let old = clause.get(3)?;
    let parts = old.as_str().parse::<Version>().ok()?.release().len();
    let raised = match &clause[1] {
        // These take their cap from how many numbers they have.
        "~=" => Version::new(floor.release().iter().take(parts)),
        "~" if parts == 1 => Version::new(floor.release().iter().take(parts)),
        _ if old.as_str().starts_with('0') && parts == 1 => return None,
        _ => floor.clone(),
    };
    (raised == *floor).then(|| format!("{}{raised}{}", &list[..old.start()], &list[old.end()..]))
}
