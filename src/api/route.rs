//! Symbols as text, which is how the snapshot of one package names what it uses of another.

use super::{Link, SymbolId, Timeline};
use crate::packages::Package;

impl Timeline {
    /// A symbol as text: the imported module, then `:` and attributes, `()` for a call's
    /// result, `{}` for an instance, `[]` for a declared one and `<>` for a subclass.
    pub(crate) fn route(&self, id: SymbolId) -> String {
        let Some((parent, link)) = &self[id].parent else {
            return self[id].path.clone();
        };
        let route = self.route(*parent);
        match link {
            Link::Attribute(name) if !route.contains(':') => format!("{route}:{name}"),
            Link::Attribute(name) | Link::Submodule(name) => format!("{route}.{name}"),
            Link::Result => route + "()",
            Link::Instance => route + "{}",
            Link::Declared => route + "[]",
            Link::Subclass => route + "<>",
        }
    }

    /// The reverse of [`Self::route`].
    pub(crate) fn follow(&self, route: &str) -> SymbolId {
        let suffixes = [
            ("()", Link::Result),
            ("{}", Link::Instance),
            ("[]", Link::Declared),
            ("<>", Link::Subclass),
        ];
        for (suffix, link) in suffixes {
            if let Some(parent) = route.strip_suffix(suffix) {
                return self.link(self.follow(parent), link);
            }
        }
        let is_root = Package::module_of(route).is_some_and(|(module, _)| module == route);
        match route.rsplit_once(['.', ':']).filter(|_| !is_root) {
            Some((parent, name)) if route.contains(':') => {
                self.attribute(self.follow(parent), name)
            }
            Some((parent, name)) => self.link(self.follow(parent), Link::Submodule(name.into())),
            None => self.root(route),
        }
    }

    /// The symbol for a dotted name, read as a chain of attributes.
    pub(crate) fn dotted(&self, path: &str) -> SymbolId {
        match Package::module_of(path) {
            Some((module, _)) => {
                self.follow(&format!("{module}{}", path[module.len()..].replacen('.', ":", 1)))
            }
            None => self.follow(&path.replacen('.', ":", 1)),
        }
    }
}
